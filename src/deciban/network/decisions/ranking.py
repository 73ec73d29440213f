"""Which test to run next: expected information, and the value of information less the test's price."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from deciban.belief import Belief, Costs
from deciban.belief.costs import Choice
from deciban.errors import DecibanError
from deciban.network.decisions.prices import checked_prices
from deciban.network.findings import Findings, Likelihoods, States, situation
from deciban.network.joint import Names, as_names
from deciban.network.names import find
from deciban.network.nodes import Floats
from deciban.network.reasons import impossible
from deciban.views import Bar, Block, Cell, Facts, Table, Text, Viewable, number, percent

if TYPE_CHECKING:
    from deciban.network.network import Network

_NO_BITS = 1e-13  # less is rounding
_NO_VALUE = 1e-12  # as a share of the costs at stake


@dataclass(frozen=True)
class RankedTest:
    """One variable that could be observed. Without costs, the fields after `outcomes` are None."""

    variable: str
    information: float  # expected bits about the target
    outcomes: dict[str, float]  # each result's probability
    value: float | None = None  # the expected cost that knowing the result saves
    price: float | None = None
    net_value: float | None = None
    actions: dict[str, Any] | None = None  # the best action after each possible result


@dataclass(frozen=True)
class Ranking(Viewable):
    """The tests, best first. `best` names the one to run, or is None if it is better to stop."""

    target: str
    belief: Belief
    entropy: float  # the bits that are still unknown about the target
    tests: tuple[RankedTest, ...]
    best: str | None
    choice: Choice | None = None  # what to do on stopping now
    perfect_value: float | None = None  # of learning the target itself, which no tests can exceed

    @property
    def stop(self) -> bool:
        return self.best is None

    def __getitem__(self, variable: str) -> RankedTest:
        return self.tests[find(variable, [test.variable for test in self.tests], "test", "in this ranking")]

    def to_dict(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "belief": dict(self.belief.probabilities),
            "entropy": self.entropy,
            "best": self.best,
            "stop": self.stop,
            "tests": [dict(vars(test)) for test in self.tests],
            "choice": self.choice and self.choice.to_dict(),
            "perfect_value": self.perfect_value,
        }

    def _information_table(self) -> Table:
        scale = self.entropy or 1
        rows: list[list[Cell]] = [
            [test.variable, number(test.information), Bar(test.information / scale)] for test in self.tests
        ]
        return Table(("test", "bits", ""), rows, align="lrl")

    def _value_table(self, choice: Choice) -> Table:
        rows = [
            [
                test.variable,
                *(number(figure or 0) for figure in (test.information, test.value, test.price)),
                number(test.net_value or 0),
                _in_words(test.actions or {}, choice.action),
            ]
            for test in self.tests
        ]
        worthwhile = sum((test.net_value or 0) > 0 for test in self.tests)
        rows.insert(worthwhile, ["(stop and act)", "", "", "", "0", str(choice.action)])
        return Table(("test", "bits", "value", "price", "net value", "then"), rows, align="lrrrrl")

    def view(self) -> list[Block]:
        leader = self.belief.most_probable
        facts = [
            ("most probable", f"{self.target}={leader}, {percent(self.belief[leader])}"),
            ("still unknown", f"{number(self.entropy)} bits"),
        ]
        if self.choice is None:
            stopping, table = f"No single test tells more about {self.target}.", self._information_table()
        else:
            stopping, table = f"Stop and act: {self.choice.action}", self._value_table(self.choice)
            facts.append(("cost of acting now", number(self.choice.expected_cost)))
            facts.append(("value of certainty", number(self.perfect_value or 0)))
        blocks: list[Block] = [Text(stopping if self.stop else f"Next test: {self.best}", "headline")]
        blocks += [table, Facts(facts)] if table.rows else [Facts(facts)]
        cheapest_pair = sorted(test.price or 0 for test in self.tests if test.information)[:2]
        if self.stop and len(cheapest_pair) == 2 and sum(cheapest_pair) < (self.perfect_value or 0):
            blocks.append(Text("Each test is weighed alone. Several together might still pay.", "note"))
        return blocks


def _in_words(actions: Mapping[str, Any], usual: object) -> str:
    """The results that change the action, and then the action otherwise."""
    changes = [f"{action} if {result}" for result, action in actions.items() if action != usual]
    if not changes:
        return f"{usual} anyway"
    return ", ".join(changes + [f"else {usual}"] * (len(changes) < len(actions)))


def _likelihoods(network: "Network", states: States, target: int, prior: Floats, tests: list[int]) -> Floats:
    """P(result | the target's state, findings), with all the tests' results side by side in a row."""
    engine = network.engine
    columns = [at for test in tests for at in range(*engine.offsets[test : test + 2])]
    rows, supposed = np.zeros((len(prior), len(columns))), states.copy()
    for state in np.flatnonzero(prior) if tests else ():
        supposed[target] = state
        rows[state] = engine.marginals(supposed, tests)[1][columns]
    return rows


def _bits(weights: Floats, ratios: Floats) -> Floats:
    """Each column's sum of weight × log2(ratio), to which a weight of 0 adds nothing."""
    return np.asarray((weights * np.log2(np.where(weights > 0, ratios, 1))).sum(axis=0))


def _sorted(ranking: Ranking, gain: Callable[[RankedTest], float]) -> Ranking:
    tests = sorted(ranking.tests, key=lambda test: (-gain(test), -round(test.information, 13)))
    best = tests[0].variable if tests and gain(tests[0]) > 0 else None
    return replace(ranking, tests=tuple(tests), best=best)


def _by_value(
    ranking: Ranking, joint: Floats, starts: States, costs: Costs, prices: Mapping[str, float]
) -> Ranking:
    """Rank by what a result saves, from P(target's state, result) with each test's columns at its start."""
    chances = ranking.belief.probabilities
    choice, matrix = costs.choose(ranking.belief), np.array(costs.matrix(list(chances)))
    now = costs.actions.index(choice.action)
    savings = (matrix[now] - matrix) @ joint  # by (action, result)
    savings[savings <= _NO_VALUE * ((abs(matrix[now]) + abs(matrix)) @ joint)] = 0
    picks = np.where(savings.any(axis=0), savings.argmax(axis=0), now).tolist()
    values, tests = np.add.reduceat(savings.max(axis=0), starts).tolist(), []
    for test, start, value in zip(ranking.tests, starts.tolist(), values, strict=True):
        price, results = prices.get(test.variable, 0.0), enumerate(test.outcomes.items(), start)
        net = 0.0 if math.isclose(value, price) else value - price
        actions = {result: costs.actions[picks[place]] for place, (result, chance) in results if chance}
        tests.append(RankedTest(test.variable, test.information, test.outcomes, value, price, net, actions))
    perfect = float((matrix[now] - matrix.min(axis=0)) @ list(chances.values()))
    valued = replace(ranking, tests=tuple(tests), choice=choice, perfect_value=perfect)
    return _sorted(valued, lambda test: test.net_value or 0)


def next_tests(
    network: "Network",
    target: str,
    given: Findings = None,
    *,
    costs: Costs | Mapping[Any, Any] | None = None,
    prices: Mapping[str, Any] | None = None,
    tests: Names | None = None,
    soft: Likelihoods = None,
    do: Findings = None,
) -> Ranking:
    """Rank the unobserved variables, or those among `tests`, by their expected information on the target.

    With `costs`, {action: {target's state: cost}}, rank them by the expected cost that their result saves,
    less their `prices`; a test with no price is free. Each is weighed as the last one before acting.

    >>> from deciban.network import Network
    >>> network = Network({
    ...     "ill": {"probabilities": {"yes": 0.1, "no": 0.9}},
    ...     "scan": {"states": ["+", "-"], "parents": ["ill"], "rows": [
    ...         {"when": {"ill": "yes"}, "then": {"+": 0.9}}, {"otherwise": {"+": 0.2}}]}})
    >>> costs = {"treat": {"yes": 0, "no": 40}, "wait": {"yes": 100, "no": 0}}
    >>> ranking = next_tests(network, "ill", costs=costs, prices={"scan": 2})
    >>> round(ranking["scan"].information, 4), round(ranking["scan"].value, 2), ranking.stop
    (0.1448, 1.8, True)
    """
    if prices and costs is None:
        raise DecibanError("Prices are weighed against what a wrong action costs. Give the costs as well.")
    at, price_of = network.index(target), checked_prices(network, prices or {})
    asked, states, _ = situation(network, given, soft, do)
    log_evidence, flat = asked.engine.marginals(states, [at])
    if log_evidence == -math.inf:
        raise impossible(asked, states)
    prior = flat[slice(*asked.engine.offsets[at : at + 2])]
    belief = Belief.from_probabilities(network.nodes[at].states, prior.tolist())

    offered = range(len(network.nodes)) if tests is None else sorted(set(map(network.index, as_names(tests))))
    known = set(map(network.index, do or ()))
    if tests is None and network.variables[at] not in price_of:  # unless it can be observed itself
        known.add(at)
    places = [test for test in offered if states[test] < 0 and test not in known]
    nodes = [network.nodes[test] for test in places]
    starts = np.cumsum([0, *(len(node.states) for node in nodes)])[:-1]
    likelihoods = _likelihoods(asked, states, at, prior, places)
    joint = prior[:, None] * likelihoods
    chances = joint.sum(axis=0)
    bits = np.add.reduceat(_bits(joint, likelihoods / np.where(chances > 0, chances, 1)), starts)
    bits[bits < _NO_BITS] = 0
    entropy = abs(float(_bits(prior, prior)))
    results = iter(chances.tolist())
    outcomes = [{state: next(results) for state in node.states} for node in nodes]
    ranked = tuple(map(RankedTest, (node.name for node in nodes), bits.tolist(), outcomes))
    ranking = Ranking(network.variables[at], belief, entropy, ranked, None)
    if costs is None:
        return _sorted(ranking, lambda test: round(test.information, 13))
    costs = costs if isinstance(costs, Costs) else Costs(costs)
    return _by_value(ranking, joint, starts, costs, price_of)
