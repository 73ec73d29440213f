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


@cache  # once: compiling resets the record of the warnings shown
def _warn_uncached() -> None:
    advice = "No folder can hold deciban's compiled code, so each run compiles it. Set NUMBA_CACHE_DIR."
    warnings.warn(advice, stacklevel=1)


class _Loader:
    """Numba's target context, for loading a cached kernel without first importing all that compiling needs.

    Those imports, SciPy's linear algebra among them, would be a third of a short command's time.
    """

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def refresh(self) -> None:
        from numba.core.runtime import nrt

        cast(Any, nrt.rtsys).initialize(self._context)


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
                load = dispatcher._cache.load_overload
                dispatcher._cache.load_overload = lambda types, context: load(types, _Loader(context))
            except RuntimeError:
                _warn_uncached()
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


class _Prefetch:
    """`prefetch(array, index)` asks early for an item, counted in memory's order, so that misses overlap."""

    def __call__(self, array: Any, index: Any) -> None:
        """Plain Python has nothing to gain."""

    @cached_property
    def _numba_type_(self) -> Any:
        from llvmlite import ir

        numba = _numba()

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
            index = context.cast(builder, arguments[1], signature.args[1], numba.intp)
            byte_pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
            shape = ir.FunctionType(ir.VoidType(), [byte_pointer, word, word, word])
            function = builder.module.declare_intrinsic("llvm.prefetch", [byte_pointer], shape)
            read, keep_close, is_data = word(0), word(3), word(1)
            address = builder.bitcast(builder.gep(data, [index]), byte_pointer)
            builder.call(function, [address, read, keep_close, is_data])
            return context.get_dummy_value()

        def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
            return numba.void(array, index), emit

        self._intrinsic = numba.extending.intrinsic(prefetch)  # Numba holds it only weakly
        typing = numba.core.registry.cpu_target.typing_context
        typing.refresh()
        return typing.resolve_value_type(self._intrinsic)


prefetch = _Prefetch()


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
