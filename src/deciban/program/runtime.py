"""Compiling and running JAX code in float64, without a trace left in anyone's settings."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, Literal

import jax
import numpy as np
from numpyro.distributions import Distribution

from deciban.program.graph import Graph

Progress = Callable[[str, float], None]
Work = Literal["light", "plain", "loops"]

_PROGRAMS_KEPT = 32
_LONG_GRAPH = 1000  # operations
_CELLS_AT_ONCE = 2**22
_FOR_ANY_PROGRAM: dict[str, Any] = {"xla_cpu_experimental_ynn_fusion_type": ""}
# Chains already fill the cores, and sums that are split for threads are not vectorised.
_FOR_LOOPS: dict[str, Any] = {
    "xla_cpu_use_fusion_emitters": False,
    "xla_cpu_prefer_vector_width": 512,
    "xla_disable_hlo_passes": "tree_reduction_rewriter,cpu-parallel-task-assigner",
}
# Light work takes longer to compile than to run.
_FOR_LIGHT_WORK: dict[str, Any] = {"xla_backend_optimization_level": 1}
_LIGHT_CELLS = 4096
_LOOP_BYTES = 2**28
_LARGE_LOOPS_FROM = (0, 12)

_programs: OrderedDict[bytes, Any] = OrderedDict()
_unknown_options: set[str] = set()
_programs_lock = threading.Lock()
_tracing_lock = threading.RLock()


def no_progress(stage: str, share: float) -> None:
    pass


@contextmanager
def float64() -> Iterator[None]:
    """Double precision for this thread. JAX arrays made inside fall to single precision outside."""
    with jax.enable_x64(True):
        yield


@contextmanager
def tracing(validate: bool = True) -> Iterator[None]:
    """Sole use of NumPyro, whose handlers and validation switch are shared by all threads.

    Validation is what gives a value outside a distribution's support the density zero.
    """
    with _tracing_lock, float64():
        before = Distribution._validate_args
        Distribution.set_default_validate_args(validate)
        try:
            yield
        finally:
            Distribution.set_default_validate_args(before)


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def _with_options(compile_with: Callable[[dict[str, Any]], Any], wanted: dict[str, Any]) -> Any:
    """Options come and go with JAX's versions. They only affect speed, so a refused one is left out."""
    while True:
        options = {name: value for name, value in wanted.items() if name not in _unknown_options}
        try:
            return compile_with(options)
        except jax.errors.JaxRuntimeError as error:
            if not (refused := [name for name in options if name in str(error)]):
                raise
            _unknown_options.update(refused)


def _field(number: int, payload: bytes) -> bytes:
    """One length-delimited field of a protocol buffer, numbered below 2,048 and under 128 bytes long."""
    tag = number << 3 | 2
    return bytes([tag] if tag < 128 else [tag & 127 | 128, tag >> 7]) + bytes([len(payload)]) + payload


def _compile_as_one_loop(lowered: Any, module: str, wanted: dict[str, Any]) -> Callable[..., Any]:
    """XLA makes a loop that it thinks small into one piece of machine code, with no dispatch inside.

    The threshold is in a map that `lowered.compile` cannot set and that XLA_FLAGS would set for the whole
    process. So it is appended to this one compilation's serialised options.
    """
    from jax.extend.backend import get_compile_options
    from jaxlib.xla_client import DeviceList

    entry = _field(1, b"xla_cpu_small_while_loop_byte_threshold") + _field(2, b"%d" % _LOOP_BYTES)
    appended = _field(3, _field(3, _field(500, entry)))  # build options, debug options, backend's extras
    options = get_compile_options(1, 1, env_options_overrides=wanted)
    options = options.ParseFromString(options.SerializeAsString() + appended)
    device = jax.devices()[0]
    executable = device.client.compile_and_load(module, DeviceList((device,)), options)

    def run(*arguments: Any) -> Any:
        leaves = jax.tree.leaves(arguments)
        placed = [leaf if isinstance(leaf, jax.Array) else jax.device_put(leaf) for leaf in leaves]
        return jax.tree.unflatten(lowered.out_tree, executable.execute(placed))

    return run


def _compile(lowered: Any, module: str, work: Work) -> Any:
    if not on_cpu():
        return lowered.compile()
    options = _FOR_ANY_PROGRAM | {"loops": _FOR_LOOPS, "light": _FOR_LIGHT_WORK, "plain": {}}[work]
    if work == "loops" and jax.__version_info__ < _LARGE_LOOPS_FROM:
        with suppress(Exception):  # what these versions of JAX lack is only speed
            return _with_options(partial(_compile_as_one_loop, lowered, module), options)
    return _with_options(lowered.compile, options)


def lower(function: Callable[..., Any], *examples: Any, work: Work = "plain") -> Callable[[], Any]:
    """Trace `function` now, and return the job of compiling it, which needs no interpreter lock.

    The latest programs are kept, so fitting a model again, even to other data, compiles nothing.
    """
    with tracing():
        lowered = jax.jit(function, keep_unused=True).lower(*examples)
    module = lowered.as_text()
    key = hashlib.sha256(f"{lowered.in_tree}{lowered.out_tree}{module}".encode()).digest()

    @cache
    def compiled() -> Any:
        with _programs_lock:
            program = _programs.pop(key, None)
        if program is None:
            with float64():
                program = _compile(lowered, module, work)
        with _programs_lock:
            _programs[key] = program
            if len(_programs) > _PROGRAMS_KEPT:
                _programs.popitem(last=False)
        return program

    return compiled


def data_of(graph: Graph) -> dict[int, Any]:
    """A graph's constant arrays, on the device."""
    with float64():
        return {
            number: value if isinstance(value, jax.Array) else jax.device_put(np.asarray(value))
            for number, value in graph.data.items()
        }


class PerDraw:
    """A function of one draw, applied to many: in batches that are small enough to keep memory flat."""

    def __init__(self, function: Callable[..., Any] | Graph, *examples: Any, most: int = 1000) -> None:
        with tracing():
            graph = function if isinstance(function, Graph) else Graph(function, *examples)
        widest = max(1, *map(graph.size, [*graph.inputs, *graph.outputs, *graph.varying()]))
        self._batch = int(np.clip(_CELLS_AT_ONCE // widest, 1, most))
        self._data = data_of(graph)
        self.compile: Callable[[], Any] = lambda: graph.step_by_step
        if len(graph.operations) > _LONG_GRAPH:  # a Python loop made it, so its operations are of few kinds
            return
        batches = jax.tree.map(lambda one: np.broadcast_to(one, (self._batch, *np.shape(one))), examples)
        work: Work = "light" if widest < _LIGHT_CELLS else "plain"
        self.compile = lower(
            lambda data, rows: jax.vmap(graph.bind(data))(*rows), self._data, batches, work=work
        )

    def __call__(self, *columns: Any) -> Any:
        """Each argument, and each result, has the draws along its first axis."""
        program = self.compile()
        total = len(jax.tree.leaves(columns)[0])
        results = None
        for start in range(0, total, self._batch):
            rows = np.minimum(np.arange(start, start + self._batch), total - 1)
            with float64():
                done = program(self._data, jax.tree.map(lambda column, rows=rows: column[rows], columns))
            if results is None:
                results = jax.tree.map(lambda part: np.empty((total, *part.shape[1:]), part.dtype), done)
            for whole, part in zip(jax.tree.leaves(results), jax.tree.leaves(done), strict=True):
                whole[start : start + self._batch] = np.asarray(part)[: total - start]
        return results
