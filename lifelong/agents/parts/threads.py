"""Keeps linear algebra on one thread: faster on small matrices, and the same result on any number of cores."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[Any]:
    return _controller().limit(limits=1, user_api="blas")
