"""What queries return."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from deciban.belief import Belief
from deciban.errors import DecibanError
from deciban.network.nodes import Floats, Node
from deciban.views import Bar, Block, Cell, Facts, Table, Text, Viewable, number, percent

if TYPE_CHECKING:
    from deciban.network.network import Network


class NotAsked(DecibanError, KeyError):
    """Both a user's error, and what a mapping must raise for a missing key."""

    __str__ = BaseException.__str__


class Verdict(NamedTuple):
    """How far to trust a sampled answer."""

    trusted: bool
    problems: tuple[str, ...]


class Sampling(NamedTuple):
    """How an answer was estimated. `errors` is laid out as the probabilities are."""

    method: str
    samples: int
    effective_samples: float
    errors: Floats
    problems: tuple[str, ...]


class Bounds(NamedTuple):
    """Equal-tailed credible intervals, laid out as the probabilities are."""

    level: float
    low: Floats
    high: Floats


def _probability(log: float) -> str:
    return number(math.exp(log)) if abs(log) < 700 else f"10^{log / math.log(10):.1f}"


class Answer(Viewable, Mapping[str, Belief]):
    """Each target's posterior, as a `Belief` that is built when it is asked for.

    `log_evidence` is the natural logarithm of P(findings); Gibbs sampling leaves it NaN.
    """

    __slots__ = (
        "_beliefs",
        "_bounds",
        "_flat",
        "_marginals",
        "_network",
        "_sampling",
        "_spans",
        "log_evidence",
    )

    def __init__(
        self,
        network: "Network",
        spans: Mapping[str, tuple[Sequence[str], slice]],
        flat: Floats,
        log_evidence: float,
        sampling: Sampling | None = None,
        bounds: Bounds | None = None,
    ) -> None:
        self._network, self._spans, self._flat, self._sampling = network, spans, flat, sampling
        self.log_evidence, self._bounds = log_evidence, bounds
        self._beliefs: dict[str, Belief] = {}
        self._marginals: dict[str, dict[str, float]] | None = None

    def __getitem__(self, variable: str) -> Belief:
        if variable in self._beliefs:
            return self._beliefs[variable]
        try:
            states, span = self._spans[variable]
        except KeyError:
            try:
                name = self._network.variables[self._network.index(variable)]
            except DecibanError as error:
                raise NotAsked(str(error)) from None
            if name not in self._spans:
                raise NotAsked(f"{name!r} was not a target of this query. Add it to the targets.") from None
            states, span = self._spans[name]
        notes = (
            (f"Estimated by sampling ({self.method}).", *self._sampling.problems) if self._sampling else ()
        )
        belief = self._beliefs[variable] = Belief.from_probabilities(states, self._flat[span].tolist(), notes)
        return belief

    def __iter__(self) -> Iterator[str]:
        return iter(self._spans)

    def __len__(self) -> int:
        return len(self._spans)

    def __repr__(self) -> str:
        return f"Answer({self.marginals}, method={self.method!r}, trusted={self.verdict.trusted})"

    def _named(self, flat: Floats) -> dict[str, dict[str, float]]:
        values, named = flat.tolist(), {}
        for name, (states, span) in self._spans.items():
            at, count = span.start, len(states)
            # Displays are built three times as fast as dict(zip(…)), which would outlast the inference.
            if count == 2:
                named[name] = {states[0]: values[at], states[1]: values[at + 1]}
            elif count == 3:
                named[name] = {states[0]: values[at], states[1]: values[at + 1], states[2]: values[at + 2]}
            elif count == 4:
                a, b, c, d = states
                named[name] = {a: values[at], b: values[at + 1], c: values[at + 2], d: values[at + 3]}
            else:
                named[name] = dict(zip(states, values[span], strict=True))
        return named

    @property
    def marginals(self) -> dict[str, dict[str, float]]:
        """{variable: {state: probability}}."""
        if self._marginals is None:
            self._marginals = self._named(self._flat)
        return self._marginals

    @property
    def intervals(self) -> dict[str, dict[str, tuple[float, float]]]:
        """{variable: {state: (low, high)}}, for a query with an `interval`."""
        if self._bounds is None:
            raise DecibanError("This query asked for no credible interval. Give it interval=0.95.")
        highs = self._named(self._bounds.high)
        return {
            name: {state: (low, highs[name][state]) for state, low in lows.items()}
            for name, lows in self._named(self._bounds.low).items()
        }

    @property
    def method(self) -> str:
        return self._sampling.method if self._sampling else "exact"

    @property
    def standard_errors(self) -> dict[str, dict[str, float]]:
        return self._named(self._sampling.errors if self._sampling else 0 * self._flat)

    @property
    def effective_samples(self) -> float:
        """How many independent draws from the posterior would be as precise."""
        return self._sampling.effective_samples if self._sampling else math.inf

    @property
    def verdict(self) -> Verdict:
        problems = self._sampling.problems if self._sampling else ()
        return Verdict(not problems, problems)

    def to_dict(self) -> dict[str, Any]:
        data = {"marginals": self.marginals, "log_evidence": self.log_evidence, "method": self.method}
        if self._sampling:
            data["standard_errors"], data["effective_samples"] = self.standard_errors, self.effective_samples
            data["verdict"] = self.verdict._asdict()
        if self._bounds:
            data["intervals"] = self.intervals
        return data

    def view(self) -> list[Block]:
        rows: list[list[Cell]] = []
        errors, sampling = self.standard_errors, self._sampling
        intervals = self.intervals if self._bounds else {}
        for name, marginal in self.marginals.items():
            for place, (state, chance) in enumerate(marginal.items()):
                error = [f"± {errors[name][state] * 100:.2g}%"] if sampling else []
                if intervals:
                    error = [" to ".join(map(percent, intervals[name][state]))]
                rows.append(["" if place else name, state, percent(chance), *error, Bar(chance)])
        columns = ["variable", "state", "probability", *(["standard error"] if sampling else []), ""]
        if self._bounds:
            columns.insert(3, f"{self._bounds.level * 100:g}% interval")
        facts = [("method", f"{self.method}, {sampling.samples:,} samples" if sampling else "exact")]
        if not math.isnan(self.log_evidence):
            facts.append(("P(evidence)", _probability(self.log_evidence)))
        if sampling:
            facts.append(("effective samples", number(sampling.effective_samples, 3)))
            facts.append(("verdict", "not trusted" if sampling.problems else "trusted"))
        warnings = [Text(problem, "warning") for problem in self.verdict.problems]
        return [Table(columns, rows, align="llrrl"), Facts(facts), *warnings]


@dataclass(frozen=True)
class Explanation(Viewable):
    """The jointly most probable states, with their probability given the findings."""

    states: dict[str, str]
    probability: float
    log_probability: float
    log_evidence: float

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def view(self) -> list[Block]:
        chance = Facts([("P(all of these | evidence)", _probability(self.log_probability))])
        return [Table(["variable", "most probable state"], list(self.states.items()), align="ll"), chance]


@dataclass(frozen=True)
class Summary(Viewable):
    """A network's structure, and its free parameters against those of the full joint table."""

    states: dict[str, list[str]]
    parents: dict[str, list[str]]
    arcs: int
    parameters: int
    log10_joint_parameters: float

    @classmethod
    def of(cls, nodes: Sequence[Node]) -> "Summary":
        combinations = math.prod(len(node.states) for node in nodes)
        return cls(
            states={node.name: list(node.states) for node in nodes},
            parents={node.name: list(node.parents) for node in nodes},
            arcs=sum(len(node.parents) for node in nodes),
            parameters=sum(node.table[..., 1:].size for node in nodes),
            log10_joint_parameters=math.log10(combinations - 1) if combinations > 1 else -math.inf,
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def view(self) -> list[Block]:
        power = self.log10_joint_parameters
        joint = f"{10**power:,.0f}" if power < 12 else f"10^{power:.1f}"
        rows = [(name, ", ".join(own), ", ".join(self.parents[name])) for name, own in self.states.items()]
        counts = {"variables": len(rows), "arcs": self.arcs, "parameters": self.parameters}
        facts = [
            *((name, f"{count:,}") for name, count in counts.items()),
            ("full joint's parameters", joint),
        ]
        return [Table(["variable", "states", "parents"], rows, align="lll"), Facts(facts)]
