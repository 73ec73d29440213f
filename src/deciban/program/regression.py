"""Normal likelihoods whose cost does not grow with the rows.

Where a mean is linear in a few coefficients c and the noise has one scale, the residuals are A·(c, 1) for a
fixed matrix A. With A = QR, their sum of squares is |R·(c, 1)|², and R has only as many rows as columns.
The coefficients may be any function of the model's variables.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import ExpandedDistribution, Independent, Normal

from deciban.program.checks import check_indices
from deciban.program.density import Density
from deciban.program.graph import Graph, Operation
from deciban.program.model import Message
from deciban.program.runtime import data_of, float64, lower, tracing

_LEAST_ROWS_A_COEFFICIENT = 4
_MOST_CELLS = 2**25
_MOST_COEFFICIENTS = 1500
_FEW, _FEW_NEIGHBOURS, _SPARSE = 48, 16, 0.1
_LINEAR = {
    "add",
    "broadcast_in_dim",
    "concatenate",
    "neg",
    "reduce_sum",
    "reshape",
    "slice",
    "squeeze",
    "sub",
    "transpose",
}


def _plain_normal(message: Message) -> Any:
    distribution = message["fn"]
    while isinstance(distribution, ExpandedDistribution | Independent):
        distribution = distribution.base_dist
    is_plain = type(distribution) is Normal and message["scale"] is None and np.size(distribution.scale) == 1
    return distribution if is_plain else None


def _is_linear(operation: Operation, varying: list[bool]) -> bool:
    name = operation.primitive.name
    if name in ("mul", "dot_general"):
        return sum(varying) == 1
    if name in ("div", "gather"):
        return not varying[1]
    if name == "convert_element_type":
        return bool(operation.params["new_dtype"] == np.float64)
    return name in _LINEAR


def _coefficients(graph: Graph, residuals: int) -> list[int] | None:
    """The small values in which the residuals are linear, if there are few enough to gain by it."""
    rows, varying, makers = graph.size(residuals), graph.varying(), graph.makers()
    found, seen, waiting = [], {residuals}, [residuals]
    while waiting:
        number = waiting.pop()
        if number not in varying:
            continue
        if graph.size(number) * _LEAST_ROWS_A_COEFFICIENT <= rows:
            found.append(number)
            continue
        maker = makers.get(number)
        if maker is None or not _is_linear(maker, [read in varying for read in maker.inputs]):
            return None
        waiting += sorted(set(maker.inputs) - seen)
        seen.update(maker.inputs)
    count = sum(map(graph.size, found))
    are_floats = all(graph.types[number].dtype == np.float64 for number in found)
    is_few = 0 < count * _LEAST_ROWS_A_COEFFICIENT <= rows and rows * count <= _MOST_CELLS
    return found if is_few and are_floats and count <= _MOST_COEFFICIENTS else None


def _design(graph: Graph, coefficients: list[int], residuals: int) -> np.ndarray:
    """The matrix A."""
    linear = graph.between(coefficients, [residuals])
    zeros = [np.zeros(graph.types[number].shape) for number in coefficients]
    data, rows = data_of(linear), graph.size(residuals)

    def matrix(data: Any) -> Any:
        def at(values: list[Any]) -> Any:
            return linear.bind(data)(values)[0].ravel()

        return jnp.column_stack([*(part.reshape(rows, -1) for part in jax.jacfwd(at)(zeros)), at(zeros)])

    with float64():
        return np.asarray(lower(matrix, data)()(data))


def _sum_of_squares(design: np.ndarray) -> Callable[[Any], Any] | None:
    """|A·(c, 1)|² as a function of c, if that is cheaper than a pass over the rows."""
    rows, count = len(design), design.shape[1] - 1
    if not np.isfinite(design).all():
        return None
    if count > _FEW and np.count_nonzero(design) < _SPARSE * design.size:
        return _sparse_squares(design[:, :-1], design[:, -1], rows)
    triangle: Any = np.linalg.qr(design, mode="r")
    return lambda coefficients: jnp.sum((triangle @ jnp.append(coefficients, 1.0)) ** 2)


def _sparse_squares(columns: np.ndarray, offset: np.ndarray, budget: int) -> Callable[[Any], Any] | None:
    """Effects of groups: most coefficients share rows with few others, so AᵀA is kept by its non-zeros."""
    gram = columns.T @ columns
    # The quadratic is expanded about its minimum, so that nothing large cancels.
    centre = np.linalg.solve(gram + np.diag(1e-9 * np.diag(gram) + 1e-300), -columns.T @ offset)
    residuals = columns @ centre + offset
    least, slope = residuals @ residuals, columns.T @ residuals
    widths = np.count_nonzero(gram, axis=1)
    narrow, wide = np.flatnonzero(widths <= _FEW_NEIGHBOURS), np.flatnonzero(widths > _FEW_NEIGHBOURS)
    if len(wide) * len(gram) > 8 * budget:
        return None
    places = np.argsort(gram[narrow] == 0, axis=1, kind="stable")[:, : widths[narrow].max(initial=1)].T
    weights, order = gram[narrow, places], np.argsort(np.concatenate([narrow, wide]))

    def squares(coefficients: Any) -> Any:
        step = coefficients - centre
        fixed = jax.lax.stop_gradient(step)
        pull = jnp.sum(weights * fixed[places], axis=0)
        if len(wide):
            pull = jnp.concatenate([pull, gram[wide] @ fixed])[order]
        # This is stepᵀ·gram·step, written so that its gradient reuses `pull` and needs no scatter.
        return least + jnp.sum(2 * step * (pull + slope) - fixed * pull)

    return squares


def fast_log_density(density: Density) -> Callable[[Any], Any]:
    """`density.log_density`, with each linear normal likelihood reduced to its sufficient statistics."""
    model = density.model
    if model.having("discrete"):
        check_indices(model, density.factors.graph)
        return density.log_density

    def parts(position: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        trace = density.run(position, {})
        normals = {
            site.name: [jnp.asarray(trace[site.name]["value"]) - normal.loc, jnp.reshape(normal.scale, ())]
            for site in model.having("observed")
            if (normal := _plain_normal(trace[site.name])) and site.size > 1
        }
        return {name: jnp.sum(term) for name, term in density.terms(trace).items()}, normals

    with tracing():
        graph = Graph(parts, np.zeros(density.size), differentiable=True)
    check_indices(model, graph)
    terms, normals = graph.arranged(graph.outputs)
    reduced = []
    for name, (residuals, scale) in normals.items():
        rows = graph.size(residuals)
        inputs = _coefficients(graph, residuals) if rows == model.sites[name].size else None
        if inputs and (squares := _sum_of_squares(_design(graph, inputs, residuals))):
            reduced.append((rows, squares, [scale, *inputs]))
            del terms[name]
    rest = graph.between(graph.inputs, [list(terms.values()), [needed for _, _, needed in reduced]])

    def log_density(position: Any) -> Any:
        others, regressions = rest.bind(rest.data)(position)
        total = sum(others)
        for (rows, squares, _), (scale, *coefficients) in zip(reduced, regressions, strict=True):
            misfit = squares(jnp.concatenate([part.ravel() for part in coefficients])) / scale**2
            total += -0.5 * misfit - rows * (jnp.log(scale) + 0.5 * math.log(2 * math.pi))
        return total

    return log_density
