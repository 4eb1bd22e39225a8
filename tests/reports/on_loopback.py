"""Runs a Dask cluster, or the `lifelong` command, in a process that can use no address but 127.0.0.1.

python on_loopback.py cluster        prints the scheduler's address, and serves until its input ends
python on_loopback.py compare ...
"""

import asyncio
import os
import socket
import sys


def guard(event, arguments):
    """Runs before the call that it is told of, so that nothing is sent."""
    if event in ("socket.bind", "socket.connect", "socket.sendto") and arguments[0].family != socket.AF_UNIX:
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0]
    else:
        return
    if host != "127.0.0.1":
        print(f"Stopped before {event} on {host!r}", file=sys.stderr, flush=True)
        os._exit(70)


async def serve():
    from distributed import Scheduler, Worker

    local = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    async with (
        Scheduler(port=0, **local) as scheduler,
        Worker(scheduler.address, nthreads=1, **local),
        Worker(scheduler.address, nthreads=1, **local),
    ):
        print(scheduler.address, flush=True)
        await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    sys.addaudithook(guard)
    if sys.argv[1] == "cluster":
        asyncio.run(serve())
    else:
        from lifelong.cli import main

        main()
