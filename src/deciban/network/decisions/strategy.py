"""A solved influence diagram: what to choose, given what is known by then."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deciban.errors import DecibanError, listing
from deciban.network.names import find
from deciban.network.nodes import Floats, Node
from deciban.network.spec import mapping
from deciban.views import Block, Table, Text, Viewable, number, percent

_RULES_SHOWN = 40


def _tidy(value: float) -> float:
    """Without the last digits, which are rounding."""
    return float(f"{value:.14g}")


class Rule(NamedTuple):
    """What to choose in one situation."""

    when: dict[str, str]
    then: str
    probability: float  # of the situation, if the whole policy is followed
    utilities: dict[str, float]  # by option: the expected sum of the utilities that the decision affects


class Stage(NamedTuple):
    """One decision's solution. Each array has an axis for each of the `known` variables that matter."""

    decision: Node
    known: tuple[Node, ...]
    best: NDArray[np.intp]
    utilities: Floats  # with a last axis of options
    possible: NDArray[np.bool_]
    chances: Floats

    def rule(self, place: Sequence[int]) -> Rule:
        at, options = tuple(place), self.decision.states
        when = {node.name: node.states[state] for node, state in zip(self.known, at, strict=True)}
        utilities = dict(zip(options, map(_tidy, self.utilities[at]), strict=True))
        return Rule(when, options[self.best[at]], _tidy(self.chances[at]), utilities)

    def view(self) -> list[Block]:
        reached = np.argwhere(self.chances > 0)
        likeliest = np.sort(np.argsort(-self.chances[self.chances > 0], kind="stable")[:_RULES_SHOWN])
        rows = [
            (
                ", ".join(f"{name}={state}" for name, state in rule.when.items()) or "always",
                percent(rule.probability),
                rule.then,
                ", ".join(f"{option}: {number(amount, 5)}" for option, amount in rule.utilities.items()),
            )
            for rule in map(self.rule, reached[likeliest].tolist())
        ]
        table = Table(("when", "chance", "choose", "expected from it"), rows, self.decision.name, "lrll")
        rest = f"The likeliest {len(rows)} of {len(reached):,} situations. `policy` (--json) has them all."
        return [table, Text(rest, "note")] if len(reached) > len(rows) else [table]


class Strategy(Viewable):
    """The best policy and its expected utility. `utilities` has each utility node's expected share."""

    def __init__(
        self, stages: Sequence[Stage], utilities: dict[str, float], notes: Sequence[str] = ()
    ) -> None:
        self._stages, self.notes = tuple(stages), tuple(notes)
        self.utilities = {name: _tidy(amount) for name, amount in utilities.items()}
        self.expected_utility = _tidy(sum(utilities.values()))

    @cached_property
    def policy(self) -> dict[str, list[Rule]]:
        """For each decision in turn, a rule for each situation that any earlier choices can lead to."""
        return {
            stage.decision.name: list(map(stage.rule, np.argwhere(stage.possible).tolist()))
            for stage in self._stages
        }

    def choose(self, decision: str, known: Mapping[str, object] | None = None) -> str:
        """The best option, given the findings and choices so far. Those that do not matter are ignored."""
        names = [stage.decision.name for stage in self._stages]
        stage = self._stages[find(decision, names, "open decision")]
        found = list(mapping({} if known is None else known, "what is known").items())
        place = []
        for node in stage.known:
            try:
                _, state = found[find(node.name, [str(name) for name, _ in found], "finding")]
            except DecibanError:
                needed = listing(node.name for node in stage.known)
                raise DecibanError(f"{stage.decision.name!r} depends on {needed}. Give each.") from None
            place.append(find(state, node.states, "state", f"of {node.name!r}"))
        rule = stage.rule(place)
        if not stage.possible[tuple(place)]:
            raise DecibanError(f"{rule.when} cannot happen in this diagram. Correct a finding.")
        return rule.then

    def __repr__(self) -> str:
        decisions = listing(stage.decision.name for stage in self._stages)
        return f"<Strategy for {decisions or 'no decision'}, of expected utility {self.expected_utility:g}>"

    def to_dict(self) -> dict[str, Any]:
        return {
            "expected_utility": self.expected_utility,
            "policy": {name: [rule._asdict() for rule in rules] for name, rules in self.policy.items()},
            "utilities": self.utilities,
            "notes": list(self.notes),
        }

    def view(self) -> list[Block]:
        blocks: list[Block] = [Text(f"Expected utility: {number(self.expected_utility, 6)}", "headline")]
        blocks += [block for stage in self._stages for block in stage.view()]
        if len(self.utilities) > 1:
            shares = [(name, number(amount, 6)) for name, amount in self.utilities.items()]
            blocks.append(Table(("utility", "expected"), shares))
        return blocks + [Text(note, "note") for note in self.notes]
