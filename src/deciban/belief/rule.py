"""Bayes' rule from P(evidence), and how much an answer owes to its prior."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from deciban.belief import logs
from deciban.belief.belief import Belief
from deciban.belief.show import plain
from deciban.belief.typed import Typed, are_exact, as_decimal, as_level, as_probability
from deciban.errors import DecibanError
from deciban.views import Bar, Block, Table, Text, Viewable, percent

if TYPE_CHECKING:
    from deciban.views.charts import Chart

USUAL_PRIORS = (0.0001, 0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99)
_ROUNDING = Fraction(1, 10**12)


def bayes(
    prior: Typed,
    likelihood: Typed,
    evidence_probability: Typed,
    hypothesis: str = "H",
    name: str = "evidence",
) -> Belief:
    """P(H | E) = P(E | H) · P(H) / P(E), as a belief over `hypothesis` and "not `hypothesis`".

    >>> belief = bayes("1/50000", 0.7, 0.01, "meningitis", "stiff neck")
    >>> round(belief["meningitis"], 10)
    0.0014
    """
    given = (
        as_probability(prior, f"The prior of {hypothesis!r}"),
        as_probability(likelihood, f"The likelihood of {name!r}"),
        as_probability(evidence_probability, f"The probability of {name!r}"),
    )
    before, if_true, overall = map(as_decimal, given)
    least, most = before * if_true, before * if_true + 1 - before
    if not least * (1 - _ROUNDING) <= overall <= most * (1 + _ROUNDING):
        raise DecibanError(
            f"The numbers are inconsistent: with a prior of {prior} and a likelihood of {likelihood}, the "
            f"probability of {name!r} must lie from {float(least):.6g} to {float(most):.6g}, but it is "
            f"{evidence_probability}. Check that all three describe the same population."
        )
    if_false: Any = min(max((overall - least) / (1 - before), 0), 1) if before < 1 else if_true
    kind = Fraction if are_exact([prior, likelihood, evidence_probability]) else float
    other = f"not {hypothesis}"
    belief = Belief({hypothesis: kind(before), other: kind(1 - before)})
    return belief.update({name: {hypothesis: kind(if_true), other: kind(if_false)}}).explain(hypothesis)


@dataclass(frozen=True)
class PriorSweep(Viewable):
    """One hypothesis's posterior as its prior varies, while the others keep their proportions."""

    hypothesis: Any
    prior: float
    log_bayes_factor: float  # log P(evidence | hypothesis) / P(evidence | any other)
    threshold: float | None  # None: the conclusion is "it is the most probable"
    flips_at: float | None  # the conclusion holds above this prior; None if no prior changes it
    priors: tuple[float, ...]

    def posterior(self, prior: float) -> float:
        """The hypothesis's posterior at another prior."""
        if prior in (0, 1):
            return prior
        return logs.logistic(logs.logit(prior) + self.log_bayes_factor)

    @property
    def posteriors(self) -> tuple[float, ...]:
        return tuple(map(self.posterior, self.priors))

    def summary(self) -> str:
        """The flip, in a sentence."""
        if self.flips_at is None:
            return "Taken at face value, these likelihoods settle the matter, whatever the prior."
        goal = (
            "is the most probable"
            if self.threshold is None
            else f"is over {percent(self.threshold)} probable"
        )
        return (
            f"The conclusion flips at a prior of {percent(self.flips_at)}: above that, "
            f"{str(self.hypothesis)!r} {goal}. Its prior here is {percent(self.prior)}."
        )

    def view(self) -> list[Block]:
        remarks = {self.flips_at: "flips here", self.prior: "as given"}
        priors = sorted({prior for prior in (*self.priors, *remarks) if prior is not None})
        rows = [
            (percent(prior), percent(after), Bar(after), remarks.get(prior, ""))
            for prior, after in zip(priors, map(self.posterior, priors), strict=True)
        ]
        title = f"How much the prior of {self.hypothesis} matters"
        return [Table(("prior", "posterior", "", ""), rows, title, "rrll"), Text(self.summary())]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"hypothesis": plain(self.hypothesis), "posteriors": self.posteriors}

    def chart(self) -> "Chart":
        from deciban.belief.pictures import sweep_curve

        return sweep_curve(self)


def vary_prior(
    belief: Belief,
    hypothesis: Hashable = None,
    threshold: Typed | None = None,
    priors: Iterable[Typed] = USUAL_PRIORS,
) -> PriorSweep:
    """The posterior across priors, and the prior at which the conclusion flips.

    The conclusion is that the hypothesis is the most probable or, with a threshold, more probable than that.

    >>> belief = Belief({"ill": 0.01, "well": 0.99}).update(test={"ill": 0.9, "well": 0.1})
    >>> sweep = vary_prior(belief, "ill")
    >>> round(sweep.flips_at, 6), round(sweep.posterior(0.5), 6)
    (0.1, 0.9)
    """
    if len(belief) < 2:
        raise DecibanError("A prior can vary only against another hypothesis. Add one.")
    place = (belief if hypothesis is None else belief.explain(hypothesis)).compared[0]
    prior, *steps = (factor.log_scores for factor in belief.factors)
    likelihoods = [math.fsum(scores[at] for scores in steps) for at in range(len(belief))]
    own = likelihoods.pop(place)
    shares = [score for at, score in enumerate(prior) if at != place]
    if max(shares) == -math.inf:
        shares = [0.0] * len(shares)
    whole = logs.log_sum(shares)
    rivals = [share - whole + likelihood for share, likelihood in zip(shares, likelihoods, strict=True)]
    log_bayes_factor = own - logs.log_sum(rivals)
    level = None if threshold is None else as_level(threshold, "The threshold")
    log_odds = max(rivals) - own if level is None else logs.logit(level) - log_bayes_factor
    return PriorSweep(
        hypothesis=list(belief)[place],
        prior=_round_off(logs.softmax(prior)[place]),
        log_bayes_factor=log_bayes_factor,
        threshold=level,
        flips_at=_round_off(logs.logistic(log_odds)) if math.isfinite(log_odds) else None,
        priors=tuple(float(as_probability(value, "A prior")) for value in priors),
    )


def _round_off(probability: float) -> float:
    """Drop the last digits, which the trip through logarithms has disturbed."""
    return float(f"{probability:.14g}") if probability < 0.999 else probability
