"""Saying what is wrong with a model or its data, by variable and row."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from numpyro.distributions import MaskedDistribution, constraints

from deciban.errors import DecibanError
from deciban.program.density import Density
from deciban.program.graph import Graph
from deciban.program.indexing import constant_indices, is_guarded
from deciban.program.model import Message, Model, layers, log_density_of
from deciban.program.runtime import tracing


def _where(index: tuple[int, ...]) -> str:
    if not index:
        return ""
    return f" in row {index[0] + 1:,} (index {index[0] if len(index) == 1 else list(index)})"


def _first(faults: Any) -> tuple[int, ...]:
    return tuple(map(int, np.argwhere(np.asarray(faults))[0]))


def check_indices(model: Model, graph: Graph) -> None:
    """JAX reads an index past the end as the last element, which would fit the wrong model in silence."""
    has_masks = any(site.is_masked for site in model.sites.values())
    for index, length in constant_indices(graph):
        strays = (index < 0) | (index >= length)
        if not strays.any() or is_guarded(graph, index, strays, has_masks):
            continue
        name = next((f" {key!r}" for key, array in model.arrays.items() if np.array_equal(array, index)), "")
        if index.max() >= length:
            place = _first(index >= length)
            raise DecibanError(
                f"The index{name} is {index[place]}{_where(place)}, but it picks from only {length:,} "
                "elements. Indices count from 0: if yours count from 1, subtract 1."
            )
        # Codes of groups repeat, while a lag that wraps around does not.
        if index.ndim and (name or len(np.unique(index)) < index.size):
            place = _first(strays)
            raise DecibanError(
                f"The index{name} is {index[place]}{_where(place)}, which would count from the end. If that "
                f"is the code of a missing category, drop the row or mask it. If you mean it, add {length:,}."
            )


def _counted(distribution: Any, faults: Any) -> Any:
    """The faults that no mask excuses."""
    faults = np.asarray(faults)
    for layer in layers(distribution):
        if isinstance(layer, MaskedDistribution) and faults.shape == np.shape(layer._mask):
            faults = faults & np.asarray(layer._mask)
    return faults


def _kind(distribution: Any) -> str:
    wrappers = ("Expanded", "Masked", "Independent")
    names = (type(layer).__name__ for layer in layers(distribution))
    return (
        next(name for name in names if not name.startswith(wrappers))
        .removesuffix("Probs")
        .removesuffix("Logits")
    )


def _shown(value: Any, index: tuple[int, ...]) -> str:
    cell = np.asarray(value)[index] if np.ndim(value) >= len(index) else np.asarray(value)
    return (
        f"{cell:g}".replace("nan", "NaN")
        if cell.ndim == 0
        else np.array2string(cell, threshold=6, precision=4)
    )


def _bad_observation(message: Message) -> str | None:
    name, value, distribution = message["name"], np.asarray(message["value"]), message["fn"]
    if (faults := _counted(distribution, np.isnan(value))).any():
        return (
            f"The observation of {name!r}{_where(_first(faults))} is missing (NaN). Drop that row, or leave "
            "it out with numpyro.handlers.mask."
        )
    if not value.size or constraints.is_dependent(distribution.support):
        return None
    if (faults := _counted(distribution, ~np.asarray(distribution.support(value)))).any():
        return (
            f"The observation of {name!r}{_where(_first(faults))} is {_shown(value, _first(faults))}, which "
            f"a {_kind(distribution)} distribution cannot give: its support is {distribution.support}. "
            "Correct the data, or choose another distribution."
        )
    return None


def _bad_argument(message: Message, model: Model) -> str | None:
    for layer in layers(message["fn"]):
        for argument, value in layer.get_args().items():
            constraint = layer.arg_constraints[argument]
            if constraints.is_dependent(constraint) or (fine := np.asarray(constraint(value))).all():
                continue
            place = _first(~fine)
            return (
                f"The argument {argument!r} of {message['name']!r} ({_kind(layer)}) is {_shown(value, place)}"
                f"{_where(place) if fine.size > 1 else ''} at every start, but must be {constraint}. "
                f"{_missing_data(model) or 'Correct what it is computed from.'}"
            )
    return None


def _missing_data(model: Model) -> str:
    for name, array in model.arrays.items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            place = _first(~np.isfinite(array))
            return f"The data {name!r} holds {_shown(array, place)}{_where(place)}: drop that row or fill it."
    return ""


def _zero_density(message: Message, model: Model) -> str | None:
    if (fine := np.isfinite(log_density_of(message))).all():
        return None
    return (
        f"The density of {message['name']!r}{_where(_first(~fine)) if fine.size > 1 else ''} is zero or "
        "undefined at every start. "
        f"{_missing_data(model) or 'Check that the model can give this value at all.'}"
    )


def find_fault(model: Model) -> DecibanError | None:
    """Why a model has no density, found by running it eagerly at an ordinary point."""
    density = Density(model)
    discrete: Mapping[str, Any] = {
        site.name: jnp.full(site.shape, site.states.start) for site in model.having("discrete")
    }
    with tracing(validate=False):
        trace = density.run(jnp.asarray(np.random.default_rng(0).uniform(-1, 1, density.size)), discrete)
        for site in model.having("continuous", "discrete", "observed", "factor"):
            message = trace[site.name]
            fault = _bad_observation(message) if site.role == "observed" else None
            fault = fault or (None if site.role == "factor" else _bad_argument(message, model))
            # With discrete variables, a zero at one of their values proves nothing.
            if fault := fault or (None if discrete else _zero_density(message, model)):
                return DecibanError(fault)
    return None


def no_start(density: Density) -> DecibanError:
    """The error for a model whose density, or its gradient, is nowhere finite."""
    return find_fault(density.model) or DecibanError(
        "No start has a finite density and gradient. "
        + (
            _missing_data(density.model)
            or "Look for data that the model cannot give, and for a square root, logarithm or division that "
            "meets zero, even in the unused branch of a jnp.where."
        )
    )
