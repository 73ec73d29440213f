"""A Bayesian network, and every question that can be put to it by name."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np

from deciban.belief import Belief
from deciban.errors import DecibanError, listing
from deciban.files import StrPath
from deciban.network.answers import Answer, Explanation, Summary
from deciban.network.engine import MEMORY_LIMIT, Engine
from deciban.network.findings import Findings, Likelihoods, encode, situation
from deciban.network.graph import children_of, d_connected
from deciban.network.joint import JointTable, Names, as_names, full_joint
from deciban.network.names import find
from deciban.network.nodes import Floats, Node, check_distinct, checked, parents_first
from deciban.network.reasons import impossible, likeliest, weigh
from deciban.network.spec import read_spec
from deciban.views import Block, Viewable

if TYPE_CHECKING:
    import polars as pl

    from deciban.network.decisions import Ranking
    from deciban.network.learning.em import Limits
    from deciban.network.learning.report import Report

Method = Literal["exact", "weighting", "rejection", "gibbs"]
Structure = Literal["search", "chow-liu", "tan", "given"]
Arcs = Iterable[tuple[str, str]]


class Network(Viewable):
    """Discrete variables, each with a table of probabilities given its parents. It never changes.

    >>> network = Network({
    ...     "cavity": {"probabilities": {"yes": 0.2, "no": 0.8}},
    ...     "toothache": {"states": ["yes", "no"], "parents": ["cavity"], "rows": [
    ...         {"when": {"cavity": "yes"}, "then": {"yes": 0.6, "no": 0.4}},
    ...         {"when": {"cavity": "no"}, "then": {"yes": 0.1, "no": 0.9}}]}})
    >>> round(network.query("cavity", given={"toothache": "yes"})["cavity"]["yes"], 3)
    0.6

    Questions take findings as `given={variable: state}`, uncertain ones as
    `soft={variable: {state: likelihood}}`, and interventions as `do={variable: state}`.
    """

    def __init__(
        self, variables: Mapping[Any, Any] | Iterable[Node], *, memory_limit: float = MEMORY_LIMIT
    ) -> None:
        nodes = read_spec(variables) if isinstance(variables, Mapping) else list(variables)
        if not all(isinstance(node, Node) for node in nodes):
            raise DecibanError(
                "A network is built from a mapping of variables. For a file, use Network.load."
            )
        if not memory_limit > 0:
            raise DecibanError(f"The memory limit is {memory_limit}. It must be above 0.")
        self._adopt(checked(nodes), memory_limit)
        parents_first(nodes)

    def _adopt(self, nodes: Sequence[Node], memory_limit: float) -> "Network":
        self.nodes, self.memory_limit = tuple(nodes), memory_limit
        self.variables = tuple([node.name for node in nodes])
        self.states = {node.name: node.states for node in nodes}
        self.parents = {node.name: node.parents for node in nodes}
        #: What the file held besides the network.
        self.notes: tuple[str, ...] = ()
        #: How it was learnt, for a network that `learn` or `from_records` returned.
        self.report: Report | None = None
        self.places = {name: place for place, name in enumerate(self.variables)}
        return self

    def with_checked(self, nodes: Sequence[Node]) -> "Network":
        """Another network, from nodes that are already shaped and normalised. Nothing is checked again."""
        return object.__new__(Network)._adopt(nodes, self.memory_limit)

    @classmethod
    def load(cls, path: StrPath, *, memory_limit: float = MEMORY_LIMIT) -> "Network":
        """Read YAML, BIF, XMLBIF, Hugin NET, GeNIe XDSL or UAI, gzipped or not."""
        from deciban.network.formats import naming_the_file, read_nodes

        with naming_the_file(path):
            nodes, notes = read_nodes(path)
            network = cls(nodes, memory_limit=memory_limit)
        network.notes = tuple(notes)
        return network

    def save(self, path: StrPath) -> list[str]:
        """Write the format that the name ends in. Returns, and warns of, what had to be renamed.

        Only YAML keeps the counts of a learnt network; any other format warns that it drops them.
        """
        from deciban.network.formats import write_nodes

        if renamed := write_nodes(self.nodes, path):
            warnings.warn(f"Renamed to suit {path}: {listing(renamed)}.", stacklevel=2)
        is_yaml = str(path).lower().removesuffix(".gz").endswith((".yaml", ".yml"))
        if not is_yaml and any(node.weights is not None for node in self.nodes):
            loss = f"{path} drops the counts, which updates and credible intervals need. YAML keeps them."
            warnings.warn(loss, stacklevel=2)
        return renamed

    def __repr__(self) -> str:
        return f"<Network of {listing(self.variables)}>"

    def view(self) -> list[Block]:
        return self.summary().view()

    def to_dict(self) -> dict[str, Any]:
        return self.summary().to_dict()

    def index(self, variable: object) -> int:
        """A variable's place in `variables`, `nodes` and the engine."""
        place = self.places.get(str(variable))
        return find(variable, self.variables, "variable") if place is None else place

    @cached_property
    def families(self) -> list[tuple[int, ...]]:
        """The places of each variable's parents, and then its own."""
        place = self.places.__getitem__
        return [(*map(place, node.parents), at) for at, node in enumerate(self.nodes)]

    @cached_property
    def children(self) -> dict[str, list[str]]:
        return children_of(self.parents)

    @cached_property
    def engine(self) -> Engine:
        """The junction-tree engine, whose variable and factor i are `nodes[i]`."""
        factors = zip(self.families, [node.table for node in self.nodes], strict=True)
        sizes = [len(node.states) for node in self.nodes]
        return Engine(sizes, factors, conditional=True, memory_limit=self.memory_limit)

    def _spans(self, variables: Iterable[int]) -> dict[str, tuple[Sequence[str], slice]]:
        bounds, nodes = self.engine.offsets, self.nodes
        return {nodes[at].name: (nodes[at].states, slice(bounds[at], bounds[at + 1])) for at in variables}

    @cached_property
    def _all_spans(self) -> dict[str, tuple[Sequence[str], slice]]:
        return self._spans(range(len(self.nodes)))

    # Structure

    def summary(self) -> Summary:
        """The variables, arcs and free parameters."""
        return Summary.of(self.nodes)

    def _indices(self, names: Names) -> list[int]:
        if isinstance(names, str):
            return [self.index(names)]
        return list(dict.fromkeys(map(self.index, as_names(names))))

    def _names(self, names: Names) -> set[str]:
        typed = set(as_names(names))
        return typed if typed <= self.places.keys() else {self.variables[self.index(name)] for name in typed}

    def d_separated(self, first: Names, second: Names, given: Names = ()) -> bool:
        """Whether the arcs alone make `first` and `second` independent, once `given` is known."""
        sources, goals, known = map(self._names, (first, second, given))
        if not (known.isdisjoint(sources | goals) and sources.isdisjoint(goals)):
            check_distinct([*sources, *goals, *known], "the variables asked about")
        return goals.isdisjoint(d_connected(self.parents, self.children, sources, known))

    def markov_blanket(self, variable: str) -> list[str]:
        """A variable's parents, children and children's other parents."""
        name = self.variables[self.index(variable)]
        families = [(head, *self.parents[head]) for head in (name, *self.children[name])]
        return sorted(set().union(*families) - {name}, key=self.index)

    def do(self, interventions: Mapping[str, object]) -> "Network":
        """The network in which some variables are set from outside, and so cut from their parents."""
        nodes, states = list(self.nodes), encode(self, interventions)
        for at in np.flatnonzero(states >= 0):
            certain = np.eye(1, len(nodes[at].states), states[at])[0]
            nodes[at] = nodes[at]._replace(parents=(), table=certain, weights=None)
        return self.with_checked(nodes)

    # Learning

    @property
    def counts(self) -> dict[str, Floats]:
        """Each table's Dirichlet counts, the prior's included. A row that has no weight is NaN."""
        return {
            node.name: node.table * (math.nan if node.weights is None else node.weights[..., None])
            for node in self.nodes
        }

    def learn(
        self,
        records: Any,
        *,
        row_weight: float | None = None,
        total_weight: float | None = None,
        alpha: float | None = None,
        **effort: "Unpack[Limits]",
    ) -> "Network":
        """A new network with these arcs, whose tables join these numbers with a data frame or a table's file.

        The numbers count as `row_weight` cases a row, or as `total_weight` cases in all; with `alpha` they
        give way to so many cases a cell. By default each row keeps its own weight, or else counts as 10.
        Blank cells and absent columns are learnt by EM, whose `effort` is set by `iterations` (1,000),
        `tolerance` (1e-6), `restarts`, `seed` and `progress`. The result has a `report`.

        >>> expert = Network({"coin": {"probabilities": {"heads": 0.9, "tails": 0.1}}})
        >>> learnt = expert.learn({"coin": ["heads", "tails"] * 5}, row_weight=10)
        >>> learnt.nodes[0].table.tolist(), learnt.counts["coin"].tolist()
        ([0.7, 0.3], [14.0, 6.0])
        """
        from deciban.network.learning import Effort, Prior, learn_tables

        return learn_tables(self, records, Prior(row_weight, total_weight, alpha), Effort(**effort))

    @staticmethod
    def from_records(
        records: Any,
        structure: Structure = "search",
        *,
        score: Literal["bic", "bdeu"] = "bic",
        target: str | None = None,
        require: Arcs = (),
        forbid: Arcs = (),
        most_parents: int | None = None,
        ignore: Names = (),
        row_weight: float | None = None,
        total_weight: float | None = None,
        alpha: float | None = None,
        **effort: "Unpack[Limits]",
    ) -> "Network":
        """Learn the arcs as well as the tables, with a variable for each column. An arc is not a cause.

        `search` looks for the graph with the best `score`; `chow-liu` finds the likeliest tree, rooted at any
        `target`; `tan` adds such a tree to naive Bayes for the `target`; `given` takes only the required
        arcs. An arc is (parent, child), with "*" for any. Tables start flat, by default with `alpha=1`.
        See `learn` for the `effort`.

        >>> records = {"rain": ["yes", "no"] * 20, "grass": ["wet", "dry"] * 20}
        >>> Network.from_records(records, forbid=[("*", "rain")]).parents
        {'rain': (), 'grass': ('rain',)}
        """
        from deciban.network.learning import Effort, Prior
        from deciban.network.learning.structure import Wishes, learn_structure

        prior = Prior(row_weight, total_weight, alpha)
        wishes = Wishes(structure, score, target, require, forbid, most_parents)
        prior = Prior(alpha=1) if prior == Prior() else prior
        return learn_structure(records, ignore, wishes, prior, Effort(**effort))

    # Questions

    def query(
        self,
        targets: Names | None = None,
        given: Findings = None,
        *,
        soft: Likelihoods = None,
        do: Findings = None,
        method: Method = "exact",
        samples: int = 100_000,
        seed: int = 0,
        interval: float | None = None,
    ) -> Answer:
        """Each target's posterior (by default every variable's): exact, or by a sampling `method`.

        In a learnt network, `interval=0.95` adds `intervals`: how far its counts pin each answer down.
        """
        network, states, log_scale = situation(self, given, soft, do)
        wanted = None if targets is None else self._indices(targets)
        spans = self._spans(wanted) if wanted else self._all_spans
        if method != "exact":
            from deciban.network.sampling import estimate

            if interval is not None:
                raise DecibanError(f"A credible interval needs the exact method, not {method!r}.")
            log_evidence, flat, sampling = estimate(network, states, method, samples, seed)
            if sampling.problems:
                warnings.warn(f"This answer is not trusted. {' '.join(sampling.problems)}", stacklevel=2)
            return Answer(self, spans, flat, log_evidence + log_scale, sampling)
        log_evidence, flat = network.engine.marginals(states, wanted or None)
        if log_evidence == -math.inf:
            raise impossible(network, states)
        if interval is None:
            return Answer(self, spans, flat, log_evidence + log_scale)
        from deciban.network.learning.intervals import credible_bounds

        bounds = credible_bounds(network, len(self.nodes), states, wanted or None, interval, seed)
        return Answer(self, spans, flat, log_evidence + log_scale, bounds=bounds)

    def joint(
        self, targets: Names, given: Findings = None, *, soft: Likelihoods = None, do: Findings = None
    ) -> JointTable:
        """The posterior of every combination of the targets' states."""
        network, states, _ = situation(self, given, soft, do)
        wanted = self._indices(targets)
        log_evidence, (table,) = network.engine.joints([wanted], states)
        if log_evidence == -math.inf:
            raise impossible(network, states)
        return JointTable({self.variables[at]: self.nodes[at].states for at in wanted}, table)

    def most_probable(
        self,
        targets: Names | None = None,
        given: Findings = None,
        *,
        soft: Likelihoods = None,
        do: Findings = None,
    ) -> Explanation:
        """The most probable explanation; or, with targets, their marginal MAP with the rest summed out."""
        network, states, log_scale = situation(self, given, soft, do)
        wanted = self._indices(() if targets is None else targets) or np.flatnonzero(states < 0).tolist()
        log_evidence, log_chance, best = likeliest(network, states, wanted)
        named = {self.variables[at]: self.nodes[at].states[one] for at, one in zip(wanted, best, strict=True)}
        return Explanation(named, math.exp(log_chance), log_chance, log_evidence + log_scale)

    def explain(
        self,
        target: str,
        given: Findings = None,
        *,
        state: object = None,
        against: object = None,
        soft: Likelihoods = None,
        do: Findings = None,
    ) -> Belief:
        """The target's posterior, with each finding's weight for `state`, given the findings before it."""
        network, states, _ = situation(self, given, soft, do)
        order = [at for at in self._indices(given or ()) if states[at] >= 0]
        belief = weigh(network, self.index(target), states, [*order, *range(len(self.nodes), len(states))])
        own = self.nodes[self.index(target)].states
        pair = [None if name is None else own[find(name, own, "state")] for name in (state, against)]
        return belief.explain(*pair)

    def next_tests(self, target: str, given: Findings = None, **options: Any) -> "Ranking":
        """Rank the unobserved variables as tests. The options: `costs`, `prices`, `tests`, `soft`, `do`."""
        from deciban.network.decisions import next_tests

        return next_tests(self, target, given, **options)

    def enumerate(self) -> JointTable:
        """The full joint table, for a small network."""
        return full_joint(self.nodes, self.families)

    def query_table(self, cases: Any, targets: Names | None = None) -> "pl.DataFrame":
        """For each row of any data frame, `log_evidence` and a column `P(variable=state)` a target's state.

        Columns are matched to variables by name, and others ignored, with a warning if one looks misspelt.
        A blank is unobserved.
        """
        from deciban.network.cases import query_table

        return query_table(self, cases, () if targets is None else targets)

    def sample(self, count: int, *, do: Findings = None, seed: int = 0) -> "pl.DataFrame":
        """Independent cases drawn from the network, a column a variable."""
        from deciban.network.cases import sample_frames

        return next(sample_frames(self.do(do) if do else self, count, seed, count))

    def draw(
        self, path: StrPath, given: Findings = None, *, soft: Likelihoods = None, do: Findings = None
    ) -> None:
        """Write an SVG or PNG picture of the arcs, with each variable's posterior as bars."""
        from deciban.network.picture import draw

        draw(self, path, given, soft, do)
