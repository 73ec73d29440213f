"""A NumPyro model with its arguments: what variables it has, and how to run it at chosen values.

The model is only ever traced. Run eagerly, each of its operations would be compiled on its own.
"""

import inspect
import math
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.distributions import (
    MaskedDistribution,
    MixtureGeneral,
    MixtureSameFamily,
    Normal,
    Unit,
    biject_to,
    constraints,
)
from numpyro.primitives import Messenger

from deciban.errors import DecibanError
from deciban.program.arguments import as_columns, as_given, as_jax, as_numpy, is_column, without_columns
from deciban.program.runtime import tracing

Message = dict[str, Any]
Trace = dict[str, Message]
Role = Literal["continuous", "discrete", "observed", "factor", "derived", "param"]

_NUMERIC = (jax.Array, np.ndarray, np.generic, int, float)
_LIBRARIES = ("jax", "jaxlib", "numpy", "numpyro", "scipy", "deciban", "contextlib")


class Scan(NamedTuple):
    """The `scan` that a site is in. Time is the first axis of the site's value."""

    number: int
    history: int
    reverse: bool


class Site(NamedTuple):
    """One named variable of a model."""

    name: str
    role: Role
    shape: tuple[int, ...]
    batch_shape: tuple[int, ...] = ()  # of its log density
    free_shape: tuple[int, ...] = ()  # of a continuous variable's unconstrained value
    states: range = range(0)  # of a discrete variable
    plates: tuple[tuple[str, int], ...] = ()  # each one's name and axis of the batch, counted from the right
    scan: Scan | None = None
    is_masked: bool = False
    is_mixture: bool = False
    is_bounded: bool = False
    is_standard: bool = False  # normal, with mean 0 and scale 1
    is_factor: bool = False  # made by `numpyro.factor`, not by a reparameteriser

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class _Structure(Messenger):  # type: ignore[misc]
    """Notes plates and scans, and gives a subsampled plate the rows asked for, or all of its rows."""

    def __init__(self, rows: Mapping[str, Any]) -> None:
        super().__init__()
        self.rows = rows
        self.subsampled: dict[str, tuple[int, int]] = {}
        self.scans: dict[str, Scan] = {}
        self._scan = Scan(0, 0, False)

    def process_message(self, msg: Message) -> None:
        if msg["type"] == "control_flow":
            is_scan = "history" in msg["kwargs"]
            history, reverse = (msg["kwargs"]["history"], msg["args"][4]) if is_scan else (-1, False)
            self._scan = Scan(self._scan.number + 1, history, reverse)
        elif msg.get("_control_flow_done") and self._scan.history >= 0:
            self.scans[msg["name"]] = self._scan
        elif msg["type"] == "plate" and msg["value"] is None:
            size, _ = self.subsampled[msg["name"]] = msg["args"]
            rows = self.rows[msg["name"]] if msg["name"] in self.rows else jnp.arange(size)
            msg["value"], msg["args"] = rows, (size, len(rows))


@contextmanager
def blaming_the_model() -> Iterator[None]:
    """Turn a failure of the user's code into one message with its file and line."""
    try:
        yield
    except DecibanError:
        raise
    except Exception as error:
        own = [
            f" at line {line} of {frame.f_code.co_filename}"
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES
        ]
        if isinstance(error, jax.errors.ConcretizationTypeError | jax.errors.TracerIntegerConversionError):
            cause = (
                "it uses a random variable where Python needs a plain value, as in `if` or a list's index. "
                "Use jnp.where(condition, a, b), or index a jnp array."
            )
        elif isinstance(error, jax.errors.TracerArrayConversionError):
            cause = "it hands a random variable to NumPy. Use jax.numpy's functions and arrays there."
        else:
            cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        if isinstance(error, TypeError) and "unexpected keyword argument" in cause and not own:
            cause += ". Every argument goes to the model; options go to db.Inference(seed=…).run(model, …)."
        raise DecibanError(f"The model failed{own[-1] if own else ''}: {cause}") from error


class Model:
    """A model function and its arguments, surveyed."""

    def __init__(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> None:
        if not callable(function):
            raise DecibanError(f"The model must be a function, not {type(function).__name__}.")
        self.function = function
        self.params: dict[str, Any] = {}  # values for `numpyro.param` sites, where they have been learnt
        self.sites: dict[str, Site] = {}
        self.subsampled: dict[str, tuple[int, int]] = {}  # plate → its size, and a minibatch's
        # Arguments stay as they are if the model can use them so.
        forms = [as_given] if any(map(is_column, [*args, *kwargs.values()])) else []
        with blaming_the_model(), tracing(validate=False):
            for form in [*forms, without_columns, as_numpy, as_jax, as_columns]:
                with suppress(Exception):
                    self._try(form, args, kwargs, computes_data=False)
                    if all(site.states for site in self.having("discrete")):
                        return
            self._try(as_jax, args, kwargs, computes_data=True)

    def _try(
        self,
        form: Callable[[Any], Any],
        args: tuple[Any, ...],
        kwargs: Mapping[str, Any],
        computes_data: bool,
    ) -> None:
        """With `computes_data`, work on the data alone is done at once, so that Python can read it."""
        self.args, self.kwargs = tuple(map(form, args)), {name: form(value) for name, value in kwargs.items()}
        self._computes_data = computes_data
        jax.make_jaxpr(lambda: self._survey(tries_densities=form is as_given))()

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """What the model is given, defaults included, by name."""
        parameters = inspect.signature(self.function).parameters
        defaults = {name: one.default for name, one in parameters.items() if one.default is not one.empty}
        names = [*parameters, *(f"#{place + 1}" for place in range(len(self.args)))]
        return defaults | dict(zip(names, self.args, strict=False)) | self.kwargs

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """The arguments that are arrays."""
        return {
            name: np.asarray(value)
            for name, value in self.arguments.items()
            if isinstance(value, np.ndarray | jax.Array) or is_column(value)
        }

    def having(self, *roles: Role) -> list[Site]:
        return [site for site in self.sites.values() if site.role in roles]

    def run(
        self,
        choose: Callable[[Message], Any],
        key: Any = None,
        rows: Mapping[str, Any] | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> Trace:
        """Run the model, with each sample site taking the value that `choose` returns unless that is None."""
        return self._run(choose, key, _Structure(rows or {}), self.params if params is None else params)

    def _run(
        self, choose: Callable[[Message], Any], key: Any, structure: _Structure, params: Mapping[str, Any]
    ) -> Trace:
        def substitute(message: Message) -> Any:
            if message["type"] == "param":
                return params.get(message["name"])
            if message["type"] != "sample":
                return None
            chosen = choose(message)
            is_foreign = isinstance(message["value"], list | tuple) or is_column(message["value"])
            return as_given(np.asarray(message["value"])) if chosen is None and is_foreign else chosen

        with (
            handlers.block(),
            handlers.trace() as trace,
            handlers.seed(rng_seed=0 if key is None else key),
            handlers.substitute(substitute_fn=substitute),
            structure,
            warnings.catch_warnings(),
            jax.ensure_compile_time_eval() if self._computes_data else nullcontext(),
        ):
            warnings.filterwarnings("ignore", "Out-of-support values")
            self.function(*self.args, **self.kwargs)
        return dict(trace)

    def share(self, values: Mapping[str, Any], message: Message) -> Any:
        """The part of a site's whole value that this message is about: inside a scan, one step's."""
        name = message["name"]
        if name not in values or (scan := self.sites[name].scan) is None:
            return values.get(name)
        step = message["infer"]["_scan_current_index"]
        return jnp.asarray(values[name])[-1 - step if scan.reverse else step]

    def at(self, values: Mapping[str, Any]) -> Trace:
        """The trace with the latent variables at these values."""
        return self.run(lambda message: self.share(values, message))

    def _survey(self, tries_densities: bool) -> None:
        latent: set[str] = set()
        states: dict[str, range] = {}

        def placeholder(message: Message) -> Any:
            if message["value"] is not None:
                return None
            latent.add(message["name"])
            distribution = message["fn"]
            shape = distribution.shape(message["kwargs"]["sample_shape"])
            if distribution.support.is_discrete:
                states[message["name"]] = _states(distribution)
                return jnp.zeros(shape, int)
            return jnp.zeros(shape)

        structure = _Structure({})
        trace = self._run(placeholder, None, structure, {})
        self.subsampled = structure.subsampled
        for message in trace.values() if tries_densities else ():
            if message["type"] == "sample":
                log_density_of(message)
        self.sites = {
            name: _describe(message, name in latent, states.get(name))._replace(
                scan=structure.scans.get(name)
            )
            for name, message in trace.items()
            if message["type"] in ("sample", "param")
            or (message["type"] == "deterministic" and isinstance(message["value"], _NUMERIC))
        }


def layers(distribution: Any) -> Iterator[Any]:
    """A distribution and those inside it."""
    yield distribution
    for field in ("base_dist", "mixing_distribution", "component_distribution"):
        if (inner := getattr(distribution, field, None)) is not None:
            yield from layers(inner)


def _states(distribution: Any) -> range:
    """The values of a finite variable. None, for one that is unbounded or takes vectors."""
    support = distribution.support
    if distribution.event_shape:
        return range(0)
    if type(support).__name__ == "_Boolean":
        return range(2)
    bounds = getattr(support, "lower_bound", None), getattr(support, "upper_bound", None)
    if any(bound is None or isinstance(bound, jax.core.Tracer) for bound in bounds):
        return range(0)
    return range(int(np.asarray(bounds[0]).min()), int(np.asarray(bounds[1]).max()) + 1)


def _is_standard(layer: Any) -> bool:
    if type(layer) is not Normal or any(
        isinstance(part, jax.core.Tracer) for part in (layer.loc, layer.scale)
    ):
        return False
    return bool(np.all(np.asarray(layer.loc) == 0) and np.all(np.asarray(layer.scale) == 1))


def _describe(message: Message, is_latent: bool, states: range | None) -> Site:
    name, value = message["name"], message["value"]
    plates = tuple((frame.name, frame.dim) for frame in message.get("cond_indep_stack", ()))
    if message["type"] == "param":
        return Site(name, "param", ())
    if message["type"] == "deterministic":
        return Site(name, "derived", jnp.shape(value), plates=plates)
    distribution, shape = message["fn"], jnp.shape(value)
    site = Site(name, "observed", shape, shape[: len(shape) - distribution.event_dim], plates=plates)
    site = site._replace(
        is_masked=any(isinstance(layer, MaskedDistribution) for layer in layers(distribution)),
        is_bounded=not isinstance(
            getattr(distribution.support, "base_constraint", distribution.support), type(constraints.real)
        ),
        is_standard=any(map(_is_standard, layers(distribution))),
        is_factor=any(isinstance(layer, Unit) for layer in layers(distribution)),
        is_mixture=any(
            isinstance(layer, MixtureSameFamily | MixtureGeneral) for layer in layers(distribution)
        ),
    )
    if states is not None:
        return site._replace(role="discrete", states=states)
    if is_latent:
        try:
            free_shape = biject_to(distribution.support).inverse_shape(shape)
        except NotImplementedError:
            raise DecibanError(
                f"The variable {name!r} lives on {distribution.support}, which has no unconstrained form. "
                "Give it a reparameterizer from numpyro.infer.reparam."
            ) from None
        return site._replace(role="continuous", free_shape=tuple(free_shape))
    if site.is_factor or not message["is_observed"] or message["infer"].get("is_auxiliary"):
        return site._replace(
            role="factor", batch_shape=np.broadcast_shapes(site.batch_shape, distribution.batch_shape)
        )
    return site._replace(batch_shape=_matched_shape(name, value, distribution))


def _matched_shape(name: str, value: Any, distribution: Any) -> tuple[int, ...]:
    """The shape of an observed site's log density, if each observation is counted once."""
    if isinstance(value, np.ndarray | str) and np.asarray(value).dtype.kind not in "biuf":
        raise DecibanError(f"The observations of {name!r} are not all numbers. Code them as numbers from 0.")
    shape, expected = jnp.shape(value), tuple(distribution.shape())
    problem = f"The observations of {name!r} have the shape {shape}, but its distribution has {expected}"
    try:
        joint = np.broadcast_shapes(shape, expected)
    except ValueError:
        raise DecibanError(f"{problem}. Give both the same shape.") from None
    if shape and math.prod(joint) > math.prod(shape):
        raise DecibanError(
            f"{problem}, so each would be counted {math.prod(joint) // math.prod(shape):,} times, in a "
            f"likelihood of shape {joint}. Give both the same shape, with .ravel() or, if you mean it, "
            "jnp.broadcast_to."
        )
    return joint[: len(joint) - distribution.event_dim]


def log_density_of(message: Message) -> Any:
    """A sample site's log density, element by element."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Out-of-support values")
        log_density = message["fn"].log_prob(jnp.asarray(message["value"]))
    return log_density if message["scale"] is None else message["scale"] * log_density
