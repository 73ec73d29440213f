"""A NumPyro model with its arguments: what variables it has, and how to run it at chosen values.

The model is only ever traced. Run eagerly, each of its operations would be compiled on its own.
"""

import math
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.distributions import Unit, biject_to
from numpyro.primitives import Messenger

from deciban.errors import DecibanError
from deciban.program.runtime import float64, tracing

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


def _plain(value: Any) -> Any:
    """A data frame's column as an array, and floats in double precision."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if hasattr(value, "to_numpy") and not hasattr(value, "columns"):
        value = value.to_numpy()
    if isinstance(value, np.ndarray | jax.Array) and jnp.issubdtype(value.dtype, jnp.floating):
        wide = np.array(value, dtype=np.float64)
        return jax.device_put(wide) if isinstance(value, jax.Array) else wide
    return value.copy() if isinstance(value, np.ndarray) else value


def _unchanged(value: Any) -> Any:
    return value


def _numpy_arrays(value: Any) -> Any:
    if isinstance(value, list | tuple) or hasattr(value, "to_numpy"):
        try:
            array = np.asarray(value)
        except ValueError:
            return value
        return array if array.dtype.kind in "biuf" else value
    return value


def _jax_arrays(value: Any) -> Any:
    """Only JAX's arrays can be indexed by a variable."""
    if isinstance(value, dict):
        return {key: _jax_arrays(item) for key, item in value.items()}
    value = _numpy_arrays(value)
    return jax.device_put(value) if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" else value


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
        with blaming_the_model(), float64():
            args, kwargs = tuple(map(_plain, args)), _plain(dict(kwargs))
            # Arguments stay as they are if the model can use them so.
            for convert in (_unchanged, _numpy_arrays, _jax_arrays):
                self.args = tuple(map(convert, args))
                self.kwargs = {name: convert(value) for name, value in kwargs.items()}
                try:
                    with tracing(validate=False):
                        jax.make_jaxpr(self._survey)()
                    break
                except DecibanError:
                    raise
                except Exception:
                    if convert is _jax_arrays:
                        raise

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
            is_typed_in = chosen is None and isinstance(message["value"], list | tuple)
            return np.asarray(message["value"]) if is_typed_in else chosen

        with (
            handlers.block(),
            handlers.trace() as trace,
            handlers.seed(rng_seed=0 if key is None else key),
            handlers.substitute(substitute_fn=substitute),
            structure,
            warnings.catch_warnings(),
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

    def _survey(self) -> None:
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
        self.sites = {
            name: _describe(message, name in latent, states.get(name))._replace(
                scan=structure.scans.get(name)
            )
            for name, message in trace.items()
            if message["type"] in ("sample", "param")
            or (message["type"] == "deterministic" and isinstance(message["value"], _NUMERIC))
        }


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


def _describe(message: Message, is_latent: bool, states: range | None) -> Site:
    name, value = message["name"], message["value"]
    plates = tuple((frame.name, frame.dim) for frame in message.get("cond_indep_stack", ()))
    if message["type"] == "param":
        return Site(name, "param", ())
    if message["type"] == "deterministic":
        return Site(name, "derived", jnp.shape(value), plates=plates)
    distribution, shape = message["fn"], jnp.shape(value)
    site = Site(name, "observed", shape, shape[: len(shape) - distribution.event_dim], plates=plates)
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
    base = distribution
    while hasattr(base, "base_dist"):
        base = base.base_dist
    if isinstance(base, Unit) or not message["is_observed"] or message["infer"].get("is_auxiliary"):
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
