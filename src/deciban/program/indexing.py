"""Finding the constant arrays that a traced model uses as indices. JAX never refuses one."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from deciban.program.graph import Graph, Operation

_RESHAPING = ("broadcast_in_dim", "convert_element_type", "reshape", "squeeze")
_PICKING = ("gather", "dynamic_slice")
_TESTS = ("eq", "ne", "ge", "gt", "le")  # JAX's own wrapping of negative indices uses lt


def constant_indices(
    graph: Graph, given: Mapping[int, Any] | None = None
) -> Iterator[tuple[np.ndarray, int]]:
    """Each such array, with the length of the axis that it picks from. `given` are inputs' values."""
    makers, constants = graph.makers(), {**graph.constants, **(given or {})}

    def origin(number: int) -> Any:
        number, is_picked = _as_given(number, makers)
        # Of a table that is picked from, only some columns may be indices.
        return None if is_picked and np.ndim(constants.get(number, 0)) != 1 else constants.get(number)

    for operation in graph.operations:
        if operation.primitive.name == "scan":
            body = graph.inside(operation)
            sources = dict(zip(body.inputs, map(origin, operation.inputs), strict=True))
            yield from constant_indices(body, sources)
        for index, axis in _indices(operation, makers):
            if (values := origin(index)) is not None and np.size(values):
                yield np.asarray(values), graph.types[operation.inputs[0]].shape[axis]


def is_guarded(graph: Graph, index: np.ndarray, strays: np.ndarray, has_masks: bool) -> bool:
    """Whether the model sets the stray places of an index apart, as it would padding."""
    tested = {number for step in graph.operations if step.primitive.name in _TESTS for number in step.inputs}
    makers = graph.makers()
    read = {
        number
        for step in graph.operations
        if not (step.primitive.name == "select_n" and _is_wrapping(step, makers))
        for number in step.inputs
    }
    for number, constant in graph.data.items():
        if number not in read or np.shape(constant) != index.shape:
            continue
        values = np.asarray(constant)
        if number in tested and np.array_equal(values, index):
            return True
        if values.dtype == bool and (
            np.ptp(np.int8(values ^ strays)) == 0 or (has_masks and not values[strays].any())
        ):
            return True
    return False


def _indices(operation: Operation, makers: Mapping[int, Operation]) -> list[tuple[int, int]]:
    """The values by which an operation picks elements, each with its axis."""
    if operation.primitive.name == "dynamic_slice":
        sizes = operation.params["slice_sizes"]
        return [(index, axis) for axis, index in enumerate(operation.inputs[1:]) if sizes[axis] == 1]
    if operation.primitive.name != "gather" or operation.params["mode"].name != "PROMISE_IN_BOUNDS":
        return []
    index = operation.inputs[1]
    is_joined = index in makers and makers[index].primitive.name == "concatenate"
    parts = makers[index].inputs if is_joined else [index]
    return list(zip(parts, operation.params["dimension_numbers"].start_index_map, strict=False))


def _as_given(number: int, makers: Mapping[int, Operation]) -> tuple[int, bool]:
    """The index before JAX reshaped it and wrapped its negative entries around; and if only part is used."""
    is_picked = False
    while maker := makers.get(number):
        if maker.primitive.name in _RESHAPING + _PICKING:
            number, is_picked = maker.inputs[0], is_picked or maker.primitive.name in _PICKING
        elif maker.primitive.name == "select_n" and _is_wrapping(maker, makers):
            number = maker.inputs[1]
        else:
            break
    return number, is_picked


def _is_wrapping(choice: Operation, makers: Mapping[int, Operation]) -> bool:
    if (shift := makers.get(choice.inputs[-1])) is None or shift.primitive.name != "add":
        return False
    uses = {shift.inputs[0], choice.inputs[1]}
    return len(uses) == 1 or uses.isdisjoint(makers)  # each use of a literal is a value of its own
