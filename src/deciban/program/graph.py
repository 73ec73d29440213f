"""A traced function as one flat list of operations, which is easy to inspect, split and replay."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import Literal

# Operations that only wrap others, and the parameter that holds the wrapped ones.
_WRAPPERS = {"jit": "jaxpr", "closed_call": "call_jaxpr"}
_CUSTOM_DERIVATIVES = {"custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}


class Operation(NamedTuple):
    """One primitive, with the numbers of the values that it reads and writes."""

    primitive: Any
    params: dict[str, Any]
    inputs: list[int]
    outputs: list[int]


class Graph:
    """What `function` computes from arguments like `examples`. Nothing is run or compiled.

    Custom derivatives are dropped, unless the graph is to be `differentiable`.

    >>> graph = Graph(lambda a, b: (a + 1, a * b), 1.0, 2.0)
    >>> graph.sources()
    [{0}, {0, 1}]
    """

    def __init__(self, function: Callable[..., Any], *examples: Any, differentiable: bool = False) -> None:
        traced, results = jax.make_jaxpr(function, return_shape=True)(*examples)
        self._structure = jax.tree.structure(results)
        self._wrappers = _WRAPPERS if differentiable else _WRAPPERS | _CUSTOM_DERIVATIVES
        self._read(traced)

    def _read(self, traced: Any) -> None:
        self.operations: list[Operation] = []
        self.constants: dict[int, Any] = {}
        self.types: list[Any] = []  # each value's shape and dtype
        self.inputs = [self._name(variable) for variable in getattr(traced, "jaxpr", traced).invars]
        self.outputs = self._unwrap(traced, self.inputs)
        self._drop_unused()

    def _name(self, variable: Any) -> int:
        self.types.append(variable.aval)
        return len(self.types) - 1

    def _constant(self, variable: Any, value: Any) -> int:
        number = self._name(variable)
        self.constants[number] = value
        return number

    def _unwrap(self, traced: Any, inputs: Sequence[int]) -> list[int]:
        body = getattr(traced, "jaxpr", traced)
        known = dict(zip(body.invars, inputs, strict=True))
        for variable, value in zip(body.constvars, getattr(traced, "consts", ()), strict=True):
            known[variable] = self._constant(variable, value)

        def read(atom: Any) -> int:
            return self._constant(atom, atom.val) if isinstance(atom, Literal) else known[atom]

        for equation in body.eqns:
            reads = [read(atom) for atom in equation.invars]
            if inner := equation.params.get(self._wrappers.get(equation.primitive.name)):
                writes = self._unwrap(inner, reads)
            else:
                writes = [self._name(variable) for variable in equation.outvars]
                self.operations.append(Operation(equation.primitive, equation.params, reads, writes))
            known.update(zip(equation.outvars, writes, strict=True))
        return [read(atom) for atom in body.outvars]

    def _drop_unused(self) -> None:
        needed, kept = set(self.outputs), []
        for operation in reversed(self.operations):
            if any(number in needed and number not in self.inputs for number in operation.outputs):
                needed.update(operation.inputs)
                kept.append(operation)
        self.operations = kept[::-1]
        self.constants = {number: value for number, value in self.constants.items() if number in needed}

    def size(self, number: int) -> int:
        return math.prod(getattr(self.types[number], "shape", ()))

    def arranged(self, by_output: Sequence[Any]) -> Any:
        """One item for each output, nested as the function's results are."""
        return jax.tree.unflatten(self._structure, by_output)

    def between(self, inputs: list[int], outputs: Any) -> "Graph":
        """The part that leads from some values to others, which may be nested in lists."""
        part = copy.copy(self)
        part.inputs, (part.outputs, part._structure) = inputs, jax.tree.flatten(outputs)
        part._drop_unused()
        return part

    def inside(self, scan: Operation) -> "Graph":
        """One step of a scan. Its inputs stand in the order of the scan's."""
        body = copy.copy(self)
        body._read(scan.params["jaxpr"])
        body._structure = jax.tree.structure(body.outputs)
        return body

    def makers(self) -> dict[int, Operation]:
        return {number: operation for operation in self.operations for number in operation.outputs}

    def varying(self) -> dict[int, set[int]]:
        """The values that depend on inputs, each with the places of those inputs."""
        sources = {number: {place} for place, number in enumerate(self.inputs)}
        for operation in self.operations:
            if found := set().union(*(sources.get(number, ()) for number in operation.inputs)):
                sources.update(dict.fromkeys(operation.outputs, found))
        return sources

    def sources(self) -> list[set[int]]:
        """For each output, the places of the inputs that it may depend on."""
        sources = self.varying()
        return [sources.get(number, set()) for number in self.outputs]

    @property
    def data(self) -> dict[int, Any]:
        """The constant arrays. As arguments they compile faster, and other data can reuse the program."""
        return {number: value for number, value in self.constants.items() if self.types[number].shape}

    def bind(
        self, data: Mapping[int, Any], stand_ins: Mapping[str, Callable[..., Any]] | None = None
    ) -> Callable[..., Any]:
        """The function again, reading `data`. Work on the data alone is done now, and so only once.

        A stand-in is tried first for the primitive that it is named after, and declines with None.
        """
        varying = self.varying()
        fixed = self.constants | dict(data)
        _run([step for step in self.operations if step.outputs[0] not in varying], fixed, {})
        rest = [step for step in self.operations if step.outputs[0] in varying]

        def replay(*arguments: Any) -> Any:
            values = fixed | dict(zip(self.inputs, jax.tree.leaves(arguments), strict=True))
            _run(rest, values, stand_ins or {})
            results = [values[number] for number in self.outputs]
            return self.arranged(results)

        return replay

    def step_by_step(self, data: Mapping[int, Any], rows: Any) -> Any:
        """Run on a batch of arguments, compiling each kind of operation once rather than the whole graph."""
        varying = self.varying()
        values = self.constants | dict(data) | dict(zip(self.inputs, jax.tree.leaves(rows), strict=True))
        for primitive, params, inputs, outputs in self.operations:
            axes = tuple(0 if number in varying else None for number in inputs)
            result = _compiled_step(primitive, tuple(params.items()), axes)(*map(values.get, inputs))
            values.update(zip(outputs, result if primitive.multiple_results else [result], strict=True))
        count = len(values[self.inputs[0]])
        return self.arranged(
            [
                values[number] if number in varying else np.repeat(np.asarray(values[number])[None], count, 0)
                for number in self.outputs
            ]
        )


@lru_cache(maxsize=512)
def _compiled_step(primitive: Any, params: tuple[tuple[str, Any], ...], axes: tuple[int | None, ...]) -> Any:
    def step(*arguments: Any) -> Any:
        return primitive.bind(*arguments, **primitive.get_bind_params(dict(params)))

    return jax.jit(jax.vmap(step, axes) if 0 in axes else step)


def _run(
    operations: Sequence[Operation], values: dict[int, Any], stand_ins: Mapping[str, Callable[..., Any]]
) -> None:
    for primitive, params, inputs, outputs in operations:
        arguments = [values[number] for number in inputs]
        result = stand_ins[primitive.name](*arguments, **params) if primitive.name in stand_ins else None
        if result is None:
            result = primitive.bind(*arguments, **primitive.get_bind_params(params))
        values.update(zip(outputs, result if primitive.multiple_results else [result], strict=True))
