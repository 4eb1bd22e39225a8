"""Runs jobs on this machine's cores or on a Dask cluster. A job that fails, or kills its process, harms no other."""

import os
import pickle
import subprocess
import sys
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

from lifelong.comparison.plan import Job
from lifelong.comparison.serving import packed, train_job, train_remotely
from lifelong.core.errors import LifelongError
from lifelong.core.files import appearing_whole
from lifelong.core.interrupts import DeferredInterrupt
from lifelong.evaluation.study import Failure

CONNECT_SECONDS = 10
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
_PROGRAM = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGTERM, signal.SIG_DFL)
sys.path[:] = sys.argv[1:]
del sys.argv[1:]
from lifelong.comparison.serving import serve
serve()
"""
"""Ctrl-C is for the caller to answer, also while a worker is still importing."""

Outcomes = Generator[tuple[Job, Failure | None]]
"""Each job as it ends, and why it failed, if it did. Closing it stops the rest."""


class _Worker:
    """A process that trains jobs in turn. A pool would not say which job killed it, nor let the others save."""

    def __init__(self) -> None:
        command = [sys.executable, "-P", "-c", _PROGRAM, *sys.path]
        self.process: Any = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | _ONE_THREAD
        )

    def send(self, order: Any) -> None:
        with suppress(OSError):  # `answer` tells of its death.
            pickle.dump(order, self.process.stdin)
            self.process.stdin.flush()

    def answer(self, job: Job) -> Failure | None:
        try:
            return pickle.load(self.process.stdout)
        except EOFError:
            status = self.process.wait()
        how = f"signal {-status}" if status < 0 else f"status {status}"
        causes = "a crash in the environment or the agent, or too little memory"
        return Failure(job.name, job.seed, f"Its process died with {how}: {causes}.")


def run_locally(jobs: Sequence[Job], processes: int) -> Outcomes:
    """Each job trains straight into its store, so an interrupted one resumes."""
    waiting, workers, idle = list(reversed(jobs)), [], list[_Worker]()
    busy: dict[Future[Failure | None], tuple[_Worker, Job]] = {}
    with ThreadPoolExecutor(processes) as readers:
        try:
            while waiting or busy:
                while waiting and len(busy) < processes:
                    if not idle:
                        workers.append(_Worker())
                    worker, job = idle.pop() if idle else workers[-1], waiting.pop()
                    worker.send((job.name, job.seed, job.store, packed(job)))
                    busy[readers.submit(worker.answer, job)] = worker, job
                for future in wait(busy, return_when=FIRST_COMPLETED).done:
                    worker, job = busy.pop(future)
                    if worker.process.poll() is None:
                        idle.append(worker)
                    yield job, future.result()
        finally:
            for worker in idle:
                worker.send(None)
            _stop([worker.process for worker in workers])
    for worker in workers:
        worker.process.stdout.close()


def _stop(processes: list[Any]) -> None:
    """Wait until all have saved and ended, unless Ctrl-C comes once more."""
    try:
        with DeferredInterrupt() as interrupt:
            interrupt.asked = True
            for process in processes:
                with suppress(OSError):
                    process.stdin.close()
            for process in processes:
                process.wait()
    finally:
        for process in processes:
            process.kill()
            process.wait()


def run_here(jobs: Sequence[Job]) -> Outcomes:
    """For jobs that cannot be sent to another process."""
    for job in jobs:
        yield job, train_job(job)


def run_on_cluster(jobs: Sequence[Job], scheduler: str) -> Outcomes:
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise LifelongError("--scheduler needs Dask. In lifelong's checkout, run: pip install '.[cluster]'") from error
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LifelongError(f"Cannot reach a Dask scheduler at {scheduler!r}: {error}") from error
    with client:
        waiting = {client.submit(train_remotely, packed(job), pure=False): job for job in jobs}
        for future in as_completed(list(waiting), loop=client.loop):
            job = waiting.pop(future)
            try:
                result = future.result()
            except Exception as error:
                result = job.failure(error)
            future.release()
            if isinstance(result, bytes):
                with appearing_whole(job.store) as draft:
                    draft.write_bytes(result)
            yield job, result if isinstance(result, Failure) else None
