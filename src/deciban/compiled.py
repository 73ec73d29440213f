"""Numba kernels that cost nothing until called, and that can also run as plain Python."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, cached_property, update_wrapper
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_uncompiled = ContextVar("uncompiled", default=False)

#: Called whenever a kernel is compiled rather than loaded from the disk cache.
compile_listeners: list[Callable[[], None]] = []


@cache
def _numba() -> Any:
    import numba
    from numba.core import event

    class Listener(event.Listener):
        def on_start(self, event: Any) -> None:
            for listener in compile_listeners:
                listener()

        def on_end(self, event: Any) -> None:
            pass

    cast(Any, event).register("numba:compile", Listener())
    return numba


class _Kernel:
    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        update_wrapper(self, function)
        self._function = function
        self._options = options

    @cached_property
    def _dispatcher(self) -> Any:
        dispatcher = _numba().njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **self._options)(
            self._function
        )
        if not self._options.get("no_cpython_wrapper"):
            try:
                dispatcher.enable_caching()
            except RuntimeError:
                warnings.warn(
                    "No folder can hold deciban's compiled code. Set NUMBA_CACHE_DIR to a writable one.",
                    stacklevel=1,
                )
        return dispatcher

    @property
    def _numba_type_(self) -> Any:
        """How Numba types this object when another kernel calls it."""
        return self._dispatcher._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return (self._function if _uncompiled.get() else self._dispatcher)(*arguments)


def kernel(
    *, allocates: bool = False, inner: bool = False, fastmath: bool | set[str] = False
) -> Callable[[Function], Function]:
    """Compile a function on first call, cache it on disk, and run it without the interpreter lock.

    A kernel that neither `allocates` nor returns arrays is built without reference counting, which
    makes it faster to compile and to run. An `inner` kernel is called only by other kernels, and is
    inlined into them. Numba's cache notices a change only in the file of the outermost kernel.
    """
    options = {"_nrt": allocates, "fastmath": fastmath, "forceinline": inner, "no_cpython_wrapper": inner}

    def decorate(function: Function) -> Function:
        return cast(Function, _Kernel(function, options))

    return decorate


@contextmanager
def uncompiled() -> Iterator[None]:
    """Run this thread's kernels as plain Python: for one small input that beats loading Numba."""
    import numpy as np

    token = _uncompiled.set(True)
    try:
        with np.errstate(over="ignore"):  # hashes wrap around by design
            yield
    finally:
        _uncompiled.reset(token)
