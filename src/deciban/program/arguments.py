"""The forms in which a model's arguments are offered to it, from the user's own to JAX's arrays."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def is_column(value: Any) -> bool:
    return hasattr(value, "to_numpy") and not hasattr(value, "columns")


def as_given(value: Any) -> Any:
    """A copy of an array, with floats in double precision and NaN for what is masked."""
    if isinstance(value, dict):
        return {key: as_given(item) for key, item in value.items()}
    if isinstance(value, np.ma.MaskedArray):
        value = np.where(value.mask, np.nan, value.data) if np.ma.is_masked(value) else value.data
    if isinstance(value, np.ndarray | jax.Array) and jnp.issubdtype(value.dtype, jnp.floating):
        wide = np.array(value, dtype=np.float64)
        return jax.device_put(wide) if isinstance(value, jax.Array) else wide
    return value.copy() if isinstance(value, np.ndarray) else value


def without_columns(value: Any) -> Any:
    """A data frame's column as an array."""
    if isinstance(value, dict):
        return {key: without_columns(item) for key, item in value.items()}
    return as_given(value.to_numpy() if is_column(value) else value)


def as_numpy(value: Any) -> Any:
    """Lists and frames of numbers as arrays too."""
    value = without_columns(value)
    if isinstance(value, list | tuple) or hasattr(value, "to_numpy"):
        try:
            array = np.asarray(value)
        except ValueError:
            return value
        return array if array.dtype.kind in "biuf" else value
    return value


def as_columns(value: Any) -> Any:
    """A data frame as a dict of arrays, for a model that reads `frame["x"]`."""
    return as_jax({name: value[name] for name in value.columns} if hasattr(value, "columns") else value)


def as_jax(value: Any) -> Any:
    """Only JAX's arrays can be indexed by a variable."""
    if isinstance(value, dict):
        return {key: as_jax(item) for key, item in value.items()}
    value = as_numpy(value)
    return jax.device_put(value) if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" else value
