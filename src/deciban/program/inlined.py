"""Stand-ins for the operations that are slow inside a compiled loop on a CPU.

Some call a library, which splits the loop into separately dispatched parts; others are not vectorised.
Each takes its primitive's arguments, and returns None for cases that it leaves to XLA.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

_LONG = 64  # elements from which vector instructions pay
_SMALL_MATRIX = 24


def _is_long(array: Array) -> bool:
    return np.size(array) >= _LONG and array.dtype == np.float64


def _divide(top: Array, bottom: Array) -> Array | None:
    return top * (1 / bottom) if np.size(bottom) == 1 and _is_long(top) else None


def _sum(array: Array, axes: tuple[int, ...], **_: Any) -> Array | None:
    if not _is_long(array) or len(axes) != array.ndim:
        return None
    ones = lax.optimization_barrier(jnp.ones(array.size))  # type: ignore[no-untyped-call]
    return jnp.dot(array.reshape(1, -1), ones)[0]


def _log(array: Array, **_: Any) -> Array | None:
    """x = 2^e · m with m near 1, and log m = 2 artanh((m − 1) / (m + 1)) by its series."""
    if not _is_long(array):
        return None
    bits = lax.bitcast_convert_type(array, jnp.int64)
    exponent = (bits - np.float64(0.5**0.5).view(np.int64)) >> 52
    near_one = lax.bitcast_convert_type(bits - (exponent << 52), jnp.float64)
    ratio = (near_one - 1) / (near_one + 1)
    square, series = ratio * ratio, jnp.float64(2 / 19)
    for power in range(17, 0, -2):
        series = series * square + 2 / power
    regular = exponent.astype(jnp.int32).astype(jnp.float64) * np.log(2) + ratio * series
    special = jnp.where(array == 0, -jnp.inf, jnp.where(array < 0, jnp.nan, array))
    return jnp.where((array > 0) & (array < jnp.inf), regular, special)


def _log1p(array: Array, **_: Any) -> Array | None:
    if (logarithm := _log(total := 1 + array)) is None:
        return None
    # What the sum lost to rounding is put back, to first order. The maximum keeps XLA from cancelling it.
    lost = (array - (lax.max(total, 0.0) - 1)) / total
    return logarithm + jnp.where(jnp.isfinite(lost), lost, 0)


def _scatter_add(
    totals: Array, places: Array, values: Array, dimension_numbers: Any, mode: Any, **_: Any
) -> Any:
    """The gradient of `vector[places]`."""
    if totals.ndim != 1 or dimension_numbers.update_window_dims or mode.name != "PROMISE_IN_BOUNDS":
        return None
    places, values = places.reshape(-1), values.reshape(-1)

    def at(array: Array, index: Array) -> Array:
        return lax.dynamic_slice(array, [index], [1], allow_negative_indices=False)

    def add(row: Array, totals: Array) -> Array:
        place = at(places, row)[0]
        total = at(totals, place) + at(values, row)
        return lax.dynamic_update_slice(totals, total, [place], allow_negative_indices=False)

    return lax.fori_loop(0, len(places), add, totals) if len(places) else None


def _product(left: Array, right: Array, dimension_numbers: Any, **_: Any) -> Array | None:
    (left_axes, right_axes), (batch_axes, _right_batch) = dimension_numbers
    if (
        batch_axes
        or len(left_axes) != 1
        or not all(_is_small(side) and min(side.shape) > 1 for side in (left, right))
    ):
        return None
    left, right = jnp.moveaxis(left, left_axes[0], 0), jnp.moveaxis(right, right_axes[0], 0)
    return jnp.sum(left[:, :, None] * right[:, None, :], axis=0)


def _is_small(matrix: Array) -> bool:
    return matrix.ndim == 2 and 0 < max(matrix.shape) <= _SMALL_MATRIX and matrix.dtype == np.float64


def _cholesky(matrix: Array, **_: Any) -> Any:
    if not _is_small(matrix):
        return None
    order = jnp.arange(len(matrix))

    def add_column(column: Array, upper: Array) -> Any:
        rest = _row(matrix.T, column) - jnp.sum(_row(upper.T, column)[:, None] * upper, axis=0)
        return _with_row(upper, column, jnp.where(order >= column, rest / jnp.sqrt(_row(rest, column)), 0))

    return lax.fori_loop(0, len(matrix), add_column, jnp.zeros_like(matrix)).T


def _row(array: Array, index: Array) -> Any:
    return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def _with_row(array: Array, index: Array, row: Array) -> Any:
    return lax.dynamic_update_index_in_dim(array, row, index, 0, allow_negative_indices=False)


def _triangular_solve(
    matrix: Array,
    known: Array,
    left_side: bool,
    lower: bool,
    transpose_a: bool,
    unit_diagonal: bool,
    **_: Any,
) -> Array | None:
    if not _is_small(matrix) or known.ndim != 2 or unit_diagonal:
        return None
    matrix = jnp.tril(matrix) if lower else jnp.triu(matrix)
    if transpose_a == left_side:
        matrix, lower = matrix.T, not lower
    known = known if left_side else known.T

    def substitute(step: Array, solved: Array) -> Any:
        index = step if lower else len(matrix) - 1 - step
        weights = _row(matrix, index)
        rest = _row(known, index) - jnp.sum(weights[:, None] * solved, axis=0)
        return _with_row(solved, index, rest / _row(weights, index))

    solved: Array = lax.fori_loop(0, len(matrix), substitute, jnp.zeros_like(known))
    return solved if left_side else solved.T


STAND_INS: dict[str, Callable[..., Any]] = {
    "cholesky": _cholesky,
    "div": _divide,
    "dot_general": _product,
    "log": _log,
    "log1p": _log1p,
    "reduce_sum": _sum,
    "scatter-add": _scatter_add,
    "triangular_solve": _triangular_solve,
}
