"""A distribution over named hypotheses, with the steps that led to it."""

import heapq
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

from deciban.belief import logs
from deciban.belief.factors import (
    PRIOR,
    Factor,
    evidence_factors,
    impossible,
    prior_factor,
    score_factor,
)
from deciban.belief.typed import Number, Typed
from deciban.errors import DecibanError, unknown_name
from deciban.views import Block, Viewable

if TYPE_CHECKING:
    from deciban.views.charts import Chart

_TIE = 1e-12
_FEW = 16

# The newest factors, and a link to the earlier ones: an update never copies its history.
_Trail = tuple[Sequence[Factor], "_Trail | None"]


class Step(NamedTuple):
    """The prior, or one piece of evidence."""

    name: str
    log_scores: Mapping[Any, float]  # natural logs, by hypothesis
    decibans: float  # for the belief's `hypothesis`, against its `against`


class UnknownHypothesis(DecibanError, KeyError):
    """Both a user's error, and what a mapping must raise for a missing key."""

    __str__ = BaseException.__str__


class Belief(Viewable, Mapping[Any, float]):
    """An immutable mapping from hypotheses to probabilities, which knows why.

    Probabilities may be numbers or typed text ("2%", "1 in 500"). Fractions give fractions back.

    >>> belief = Belief({"cavity": 0.2, "none": 0.8}).update(
    ...     toothache={"cavity": 0.6, "none": 0.1}, catch={"cavity": 0.9, "none": 0.2})
    >>> belief.most_probable, round(belief["cavity"], 3), round(belief.odds("cavity"), 2)
    ('cavity', 0.871, 6.75)
    >>> [(step.name, round(step.decibans, 1)) for step in belief.steps]
    [('prior', -6.0), ('toothache', 7.8), ('catch', 6.5)]
    """

    __slots__ = ("_hypotheses", "_joint", "_log_joint", "_notes", "_pair", "_places", "_posterior", "_trail")

    _hypotheses: Sequence[Any]
    _posterior: Sequence[Any]
    _notes: Sequence[str]
    _trail: _Trail | None  # None where only the probabilities are known
    _log_joint: Sequence[float] | None  # the sum of all factors' log scores
    _joint: Sequence[Fraction] | None  # their product, while every number is exact
    _places: dict[Any, int] | None  # built on first use
    _pair: tuple[int, int] | None  # the two hypotheses that decibans compare

    def __init__(self, prior: Mapping[Any, Typed]) -> None:
        factor, notes = prior_factor(prior)
        values: Sequence[Any] = factor.values or ()
        self._hypotheses, self._posterior, self._notes = tuple(prior.keys()), values, notes
        self._trail, self._log_joint = ((factor,), None), factor.log_scores
        self._joint = values if factor.is_exact else None
        self._places = self._pair = None

    @classmethod
    def from_probabilities(
        cls, hypotheses: Sequence[Hashable], probabilities: Sequence[float], notes: Sequence[str] = ()
    ) -> "Belief":
        """A belief with no history, for engines. Nothing is checked or copied: pass lists or tuples."""
        belief = object.__new__(cls)
        belief._hypotheses, belief._posterior, belief._notes = hypotheses, probabilities, notes
        belief._trail = belief._log_joint = belief._joint = belief._places = belief._pair = None
        return belief

    @classmethod
    def from_log_scores(
        cls,
        hypotheses: Sequence[Hashable],
        log_prior: Sequence[float],
        steps: Iterable[tuple[str, Sequence[float]]] = (),
        notes: Sequence[str] = (),
    ) -> "Belief":
        """The softmax of a prior plus named steps: natural logs, unnormalised, -inf allowed.

        >>> belief = Belief.from_log_scores(["spam", "ham"], [0, 0], [("cheap", [math.log(3), 0])])
        >>> round(belief["spam"], 2), [step.name for step in belief.steps]
        (0.75, ['prior', 'cheap'])
        """
        names = tuple(hypotheses.tolist() if hasattr(hypotheses, "tolist") else hypotheses)
        if not names or len(set(names)) < len(names):
            raise DecibanError("A belief needs at least one hypothesis, and a different name for each.")
        factors = [score_factor(name, scores, len(names)) for name, scores in ((PRIOR, log_prior), *steps)]
        log_joint = list(map(math.fsum, zip(*(factor.log_scores for factor in factors), strict=True)))
        if max(log_joint) == -math.inf:
            raise impossible(factors)
        belief = cls.from_probabilities(names, logs.softmax(log_joint), tuple(notes))
        belief._trail, belief._log_joint = (factors, None), log_joint
        return belief

    def update(self, evidence: Mapping[Any, Any] | None = None, /, **named: Mapping[Any, Typed]) -> "Belief":
        """The belief after evidence: each piece maps every hypothesis to P(evidence | hypothesis).

        Pieces are taken as independent given the hypothesis. A mapping allows names with spaces.

        >>> half = Fraction(1, 2)
        >>> Belief({"fair": half, "two-headed": half}).update({"a head": {"fair": half, "two-headed": 1}})
        Belief({'fair': Fraction(1, 3), 'two-headed': Fraction(2, 3)})
        """
        return self.with_factors(evidence_factors(evidence, named, self._index()))

    def weigh(self, evidence: Mapping[Any, Any] | None = None, /, **named: Mapping[Any, Typed]) -> "Belief":
        """As `update`, for numbers that are only in proportion to the likelihoods: ratios or densities.

        >>> round(Belief({"ill": 0.2, "well": 0.8}).weigh(scan={"ill": 12, "well": 1})["ill"], 2)
        0.75
        """
        return self.with_factors(evidence_factors(evidence, named, self._index(), is_ratio=True))

    def with_factors(self, factors: Sequence[Factor], notes: Sequence[str] = ()) -> "Belief":
        """Bayes' rule itself: multiply by factors that are already checked, and normalise."""
        before = self._logs()
        columns = zip(before, *(factor.log_scores for factor in factors), strict=True)
        log_joint = list(map(math.fsum, columns))
        if max(log_joint) == -math.inf:
            raise impossible([*self.factors, *factors])
        after = self.from_probabilities(self._hypotheses, (), (*self._notes, *notes))
        after._trail = (factors, self._trail or (self.factors, None))
        after._log_joint, after._places = log_joint, self._places
        if self._joint is not None and all(factor.is_exact for factor in factors):
            exact: list[Any] = [self._joint, *(factor.values for factor in factors)]
            after._joint = [Fraction(math.prod(column)) for column in zip(*exact, strict=True)]
            total = sum(after._joint)
            after._posterior = [joint / total for joint in after._joint]
        else:
            after._posterior = logs.softmax(log_joint)
        return after

    def explain(self, hypothesis: Hashable = None, against: Hashable = None) -> "Belief":
        """The same belief, with its decibans and its view weighing `hypothesis` against another.

        Each defaults to the most probable one that is left.

        >>> Belief({"a": 0.8, "b": 0.12, "c": 0.08}).explain(against="c").decibans
        10.0
        """
        first, second = (None if name is None else self._place(name) for name in (hypothesis, against))
        if first is not None and first == second:
            raise DecibanError(f"{against!r} cannot be weighed against itself. Name another hypothesis.")
        leaders = self._leaders(2)
        if first is None:
            first = next((place for place in leaders if place != second), leaders[0])
        if second is None:
            second = next((place for place in leaders if place != first), first)
        twin = object.__new__(type(self))
        twin.__setstate__(self.__getstate__() | {"_pair": (first, second)})
        return twin

    # What it says

    @property
    def most_probable(self) -> Any:
        """The hypothesis of greatest probability: the first of them, if there are `ties`."""
        return self._hypotheses[self._winners()[0]]

    @property
    def ties(self) -> tuple[Any, ...]:
        """The hypotheses that share first place, if there are several."""
        winners = self._winners()
        return tuple(self._hypotheses[place] for place in winners) if len(winners) > 1 else ()

    @property
    def probabilities(self) -> dict[Any, float]:
        return dict(zip(self._hypotheses, self._posterior, strict=True))

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of this answer should know."""
        return tuple(self._notes)

    def top(self, count: int) -> list[tuple[Any, float]]:
        """The most probable hypotheses, in order, with their probabilities."""
        return [(self._hypotheses[place], self._posterior[place]) for place in self._leaders(count)]

    def odds(self, hypothesis: Hashable, against: Hashable = None) -> Number:
        """The odds on a hypothesis, against one other or by default against all the rest."""
        place = self._place(hypothesis)
        everyone = range(len(self))
        rivals = [self._place(against)] if against is not None else [at for at in everyone if at != place]
        if self._joint is not None:
            return logs.ratio(self._joint[place], sum(self._joint[at] for at in rivals))
        scores = self._logs()
        difference = scores[place] - logs.log_sum([scores[at] for at in rivals] or [-math.inf])
        return difference if math.isnan(difference) else logs.exp(difference)

    @property
    def log_evidence(self) -> float | None:
        """log P(all the evidence). None if a step is a score or a ratio, which leave it unknown."""
        known = all(factor.values is not None and not factor.is_ratio for factor in self.factors)
        return min(0.0, logs.log_sum(self._logs())) if known else None

    @property
    def evidence_probability(self) -> Number | None:
        """P(all the evidence), where that is known."""
        log_evidence = self.log_evidence
        if log_evidence is None:
            return None
        return math.exp(log_evidence) if self._joint is None else sum(self._joint)

    # Why

    @property
    def hypothesis(self) -> Any:
        """The hypothesis that decibans speak for: the winner, unless `explain` chose another."""
        return self._hypotheses[self.compared[0]]

    @property
    def against(self) -> Any:
        """The hypothesis that decibans speak against: the runner-up, unless `explain` chose another."""
        return self._hypotheses[self.compared[1]]

    @property
    def decibans(self) -> float:
        """10·log10 of the odds on `hypothesis` against `against`: the sum of the steps' decibans."""
        first, second = self.compared
        scores = self._logs()
        return logs.weight(scores[first], scores[second])

    @property
    def steps(self) -> tuple[Step, ...]:
        """The prior and then each piece of evidence. Their log scores add up to the answer."""
        first, second = self.compared
        return tuple(
            Step(
                name,
                dict(zip(self._hypotheses, scores, strict=True)),
                logs.weight(scores[first], scores[second]),
            )
            for name, scores, *_ in self.factors
        )

    @property
    def factors(self) -> list[Factor]:
        """The steps in their compact form, with scores in the hypotheses' order."""
        if self._trail is None:
            return [Factor(PRIOR, self._logs(), self._posterior)]
        batches = []
        trail: _Trail | None = self._trail
        while trail is not None:
            batch, trail = trail
            batches.append(batch)
        return [factor for batch in reversed(batches) for factor in batch]

    @property
    def log_scores(self) -> tuple[float, ...]:
        """The sum of the steps' log scores, in the hypotheses' order. It is -inf only for the impossible."""
        return tuple(self._logs())

    @property
    def compared(self) -> tuple[int, int]:
        """The positions of `hypothesis` and `against`."""
        if self._pair is None:
            leaders = self._leaders(2)
            self._pair = leaders[0], leaders[-1]
        return self._pair

    def view(self, against: Hashable = None) -> list[Block]:
        from deciban.belief.show import belief_blocks

        return belief_blocks(self if against is None else self.explain(against=against))

    def to_dict(self, against: Hashable = None) -> dict[str, Any]:
        from deciban.belief.show import belief_data

        return belief_data(self if against is None else self.explain(against=against))

    def chart(self) -> "Chart":
        """The waterfall of decibans, from the prior to the answer."""
        from deciban.belief.pictures import waterfall

        return waterfall(self)

    # The mapping

    def __getitem__(self, hypothesis: Hashable) -> float:
        names = self._hypotheses
        is_near = len(names) <= _FEW and hypothesis in names  # quicker than building the index
        probability: float = self._posterior[names.index(hypothesis) if is_near else self._place(hypothesis)]
        return probability

    def __contains__(self, hypothesis: object) -> bool:
        return hypothesis in self._index()

    def get(self, hypothesis: Hashable, default: Any = None) -> Any:
        return self._posterior[self._place(hypothesis)] if hypothesis in self else default

    def __iter__(self) -> Iterator[Any]:
        return iter(self._hypotheses)

    def __len__(self) -> int:
        return len(self._hypotheses)

    def __repr__(self) -> str:
        return f"Belief({self.probabilities})"

    def __getstate__(self) -> dict[str, Any]:
        flat = self._trail and (self.factors, None)  # pickle would recurse down a long trail
        return {name: getattr(self, name) for name in Belief.__slots__} | {"_trail": flat}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)

    def _index(self) -> dict[Any, int]:
        if self._places is None:
            self._places = {name: place for place, name in enumerate(self._hypotheses)}
        return self._places

    def _place(self, hypothesis: Hashable) -> int:
        try:
            return self._index()[hypothesis]
        except KeyError:
            raise UnknownHypothesis(str(unknown_name("hypothesis", hypothesis, self))) from None

    def _logs(self) -> Sequence[float]:
        if self._log_joint is None:
            self._log_joint = list(map(logs.log, self._posterior))
        return self._log_joint

    def _winners(self) -> list[int]:
        best = max(self._posterior)
        least = best if self._joint is not None else best * (1 - _TIE)
        return [place for place, probability in enumerate(self._posterior) if probability >= least]

    def _leaders(self, count: int) -> list[int]:
        # Ranked by log score, which still orders probabilities that have underflowed to 0.
        ranked = heapq.nlargest(count, range(len(self)), key=self._logs().__getitem__)
        return list(dict.fromkeys([*self._winners(), *ranked]))[:count]
