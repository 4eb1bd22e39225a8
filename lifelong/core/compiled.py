"""Compiles kernels with numba, once for each machine."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pickle import UnpicklingError
from typing import Any

from numba import njit
from numba.core.caching import CompileResultCacheImpl, FunctionCache, UserWideCacheLocator
from numba.core.event import Event, Listener, install_listener

from lifelong.core.fingerprints import fingerprint
from lifelong.core.folders import cache_folder


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, or load what an earlier process compiled from the same code and constants."""
    # Without inlining, a kernel rounds differently when it has just been compiled than when it is loaded.
    compiled: Any = njit(
        function, error_model="numpy", forceinline=True, fastmath={"reassoc", "contract", "nsz", "arcp"}
    )
    if compiled is not function:  # NUMBA_DISABLE_JIT gives the function back.
        with suppress(RuntimeError):  # Where no folder can be written to, each process compiles for itself.
            compiled._cache = _KernelCache(compiled)
    return compiled


class _LastResortLocator(UserWideCacheLocator):
    """For a read-only install and home, where numba's own places fail."""

    def get_cache_path(self) -> str:
        if (folder := cache_folder()) is None:
            raise OSError("no folder can be written to")
        return str(folder / "kernels" / self.get_suitable_cache_subpath(self._py_file))


class _KernelFiles(CompileResultCacheImpl):
    _locator_classes = [*CompileResultCacheImpl._locator_classes, _LastResortLocator]


class _KernelCache(FunctionCache):
    """numba's cache watches only the kernel's own file, yet compiles in whatever the kernel takes from others."""

    _impl_class = _KernelFiles

    def __init__(self, compiled: Any) -> None:
        super().__init__(compiled.py_func)
        self._compiled = compiled

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        return *super()._index_key(signature, codegen), fingerprint(self._compiled, _fields(signature))

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        # A power cut can leave a file short, and an earlier version may have had other classes.
        except EOFError, UnpicklingError, AttributeError, ImportError:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):  # A full disk costs the next process a compilation, and this one nothing.
            super().save_overload(signature, result)


def _fields(types: Any) -> list[Any]:
    """The order of the fields of named tuples among a kernel's arguments, which numba takes for granted."""
    return [(getattr(each, "fields", None), _fields(getattr(each, "types", ()))) for each in types]


class _FirstCompilation(Listener):
    def __init__(self, notify: Callable[[], None], package: str) -> None:
        self.pending, self.package = [notify], package

    def on_start(self, event: Event) -> None:
        if self.pending and str(event.data["dispatcher"].py_func.__module__).startswith(self.package):
            self.pending.pop()()

    def on_end(self, event: Event) -> None:
        pass


@contextmanager
def announcing_compilation(notify: Callable[[], None], package: str = "") -> Iterator[None]:
    """Call `notify` once if a kernel, of this package or of any, has to be compiled inside, and not merely loaded."""
    with install_listener("numba:compile", _FirstCompilation(notify, package)):
        yield
