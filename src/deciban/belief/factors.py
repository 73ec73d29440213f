"""What Bayes' rule multiplies: priors, likelihoods and scores, each checked as it comes in."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from deciban.belief import logs
from deciban.belief.typed import Number, Typed, are_exact, as_number, as_probability
from deciban.errors import DecibanError, listing, unknown_name

PRIOR = "prior"
_ROUNDING = 1.0001e-3  # three priors of 0.333 were meant as thirds


class Factor(NamedTuple):
    """One number for each hypothesis, in the hypotheses' order."""

    name: str
    log_scores: Sequence[float]
    values: Sequence[Number] | None = None  # the numbers themselves, where a person gave them
    is_ratio: bool = False  # the values are only in proportion to the likelihoods

    @classmethod
    def of(cls, name: str, values: Sequence[Number], is_ratio: bool = False) -> "Factor":
        return cls(name, list(map(logs.log, values)), values, is_ratio)

    @property
    def is_exact(self) -> bool:
        return self.values is not None and all(type(value) is Fraction for value in self.values)


def _probabilities(given: Mapping[Any, Typed], what: str) -> list[Number]:
    return [
        value
        if type(value) is float and 0.0 <= value <= 1.0  # the usual case, without wording a message
        else as_probability(Fraction(value) if type(value) is int else value, f"{what} {name!r}")
        for name, value in given.items()
    ]


def prior_factor(prior: Mapping[Any, Typed]) -> tuple[Factor, tuple[str, ...]]:
    """The prior, and a note if it had to be rescaled."""
    if not hasattr(prior, "items") or not len(prior):
        raise DecibanError(f"The prior is {prior!r}. Give hypotheses, like {{'ill': 0.2, 'well': 0.8}}.")
    values = _probabilities(prior, "The prior of")
    exact = are_exact([value for _, value in prior.items()])
    values = values if exact else list(map(float, values))
    total: Any = sum(values) if exact else math.fsum(values)
    if abs(total - 1) > _ROUNDING:
        cure = "Add the hypothesis that is missing" if total < 1 else "Hypotheses must exclude each other"
        raise DecibanError(f"The priors sum to {float(total):.6g}, not 1. {cure}, or correct the numbers.")
    if abs(total - 1) <= (0 if exact else 1e-12):
        return Factor.of(PRIOR, values), ()
    notes = (f"The priors summed to {float(total):.6g}, and were rescaled.",) if abs(total - 1) > 1e-6 else ()
    return Factor.of(PRIOR, [value / total for value in values]), notes


def _ratio(value: Typed, what: str) -> Number:
    ratio = as_number(Fraction(value) if type(value) is int else value, what)
    if ratio < 0:
        raise DecibanError(f"{what} is {value}, but cannot be negative. Evidence against lies from 0 to 1.")
    return ratio


def _evidence_factor(name: str, likelihoods: Any, hypotheses: Mapping[Any, int], is_ratio: bool) -> Factor:
    if not hasattr(likelihoods, "items"):
        raise DecibanError(
            f"The evidence {name!r} is {likelihoods!r}. Give its probability under each hypothesis, "
            f"as a mapping with the keys {listing(hypotheses)}."
        )
    given = dict(likelihoods.items())
    if given.keys() != hypotheses.keys():
        for stranger in given:
            if stranger not in hypotheses:
                raise unknown_name("hypothesis", stranger, hypotheses, f"for the evidence {name!r}")
        missing = listing(hypothesis for hypothesis in hypotheses if hypothesis not in given)
        raise DecibanError(
            f"The evidence {name!r} has no likelihood for {missing}. Each hypothesis needs one."
        )
    in_order = {hypothesis: given[hypothesis] for hypothesis in hypotheses}
    if is_ratio:
        ratios = [_ratio(value, f"The ratio of {name!r} under {key!r}") for key, value in in_order.items()]
        return Factor.of(name, ratios, is_ratio)
    return Factor.of(name, _probabilities(in_order, f"The likelihood of {name!r} under"))


def evidence_factors(
    evidence: Any, named: Mapping[str, Any], hypotheses: Mapping[Any, int], is_ratio: bool = False
) -> list[Factor]:
    """Each piece's likelihoods, for exactly these hypotheses. A lone piece needs no name."""
    if evidence is not None and not hasattr(evidence, "items"):
        raise DecibanError(f"The evidence is {evidence!r}. Write it as name={{hypothesis: likelihood}}.")
    pieces = list(evidence.items()) if evidence is not None else []
    if pieces and not any(hasattr(likelihoods, "items") for _, likelihoods in pieces):
        pieces = [("evidence", evidence)]
    pieces += named.items()
    return [_evidence_factor(str(name), given, hypotheses, is_ratio) for name, given in pieces]


def score_factor(name: str, scores: Sequence[float], count: int) -> Factor:
    """An engine's log scores, copied."""
    copied = scores.tolist() if hasattr(scores, "tolist") else list(scores)
    if len(copied) != count:
        raise DecibanError(f"The step {name!r} has {len(copied)} log scores for {count} hypotheses.")
    if not sum(copied) < math.inf:
        raise DecibanError(f"The step {name!r} has a log score of NaN or +inf. Each must be finite or -inf.")
    return Factor(name, copied)


def impossible(factors: Sequence[Factor]) -> DecibanError:
    """The error for factors whose product is 0 everywhere, naming those that make it so."""
    alive = set(range(len(factors[0].log_scores)))
    culprits = []
    for factor in factors:
        ruled_out = {place for place, score in enumerate(factor.log_scores) if score == -math.inf}
        if len(ruled_out) == len(factor.log_scores):
            culprits = [factor.name]
            break
        if ruled_out & alive:
            culprits.append(factor.name)
            alive -= ruled_out
    cause = "gives each of them" if len(culprits) == 1 else "between them give each"
    return DecibanError(
        f"The evidence is impossible under every hypothesis: {listing(culprits)} {cause} a probability "
        "of 0. Add a hypothesis that allows it, or use a small number for what is rare but possible."
    )
