"""Base rates other than the training rows': given, or estimated from unlabelled rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from deciban.belief import as_probability
from deciban.classify.arrays import Floats
from deciban.classify.labels import label_text
from deciban.classify.rows import Label
from deciban.errors import DecibanError, listing, unknown_name
from deciban.tables import fold_one

_SLACK = 1e-3  # for shares that were typed rounded
_MOST_ROUNDS, _SETTLED = 100, 1e-8


def given_prior(prior: Any, classes: Sequence[Label], usual: Floats) -> Floats:
    """Probabilities along the classes. Those that a mapping leaves out share the rest as they `usual`ly do.

    >>> given_prior({"a": "50%"}, ["a", "b", "c"], np.array([0.2, 0.2, 0.6])).round(3).tolist()
    [0.5, 0.125, 0.375]
    """
    if not isinstance(prior, Mapping):
        if isinstance(prior, str) or np.ndim(prior) != 1 or len(prior) != len(classes):
            raise DecibanError(
                f"The prior is {prior!r}. Give a probability for each of {listing(classes)}, a mapping from "
                "some of them to probabilities, or 'estimate'."
            )
        prior = dict(zip(classes, prior, strict=True))
    exact = {label: at for at, label in enumerate(classes)}
    spelt = {fold_one(label_text(label)): at for label, at in exact.items()}
    shares = np.full(len(classes), np.nan)
    for name, share in prior.items():
        if (at := exact.get(name, spelt.get(fold_one(str(name))))) is None:
            raise unknown_name("class", name, classes, "to give a prior")
        if not np.isnan(shares[at]):
            raise DecibanError(f"The prior of {classes[at]!r} is given twice. Give it once.")
        shares[at] = as_probability(share, f"The prior of {name!r}")
    rest, total = np.isnan(shares), float(np.nansum(shares))
    if total > 1 + _SLACK or (not rest.any() and total < 1 - _SLACK):
        raise DecibanError(f"The priors add up to {total:.4g}. Make them add up to 1, or leave out a class.")
    shares[rest] = max(0.0, 1 - total) * usual[rest] / (usual[rest].sum() or 1)
    return shares / shares.sum()  # type: ignore[no-any-return]


def estimated_prior(probabilities: Floats, usual: Floats) -> Floats:
    """The shares under which the rows are likeliest, by EM.

    `probabilities` are by (row, class) under the `usual` prior, which also counts as one more row, so that
    no class is ever ruled out. EM crawls where the evidence is weak, so each round leaps ahead along two of
    its steps (SQUAREM), if that makes the rows likelier.
    """
    ratios = probabilities / usual

    def step(shares: Floats) -> tuple[Floats, float]:
        """The next shares, and the log-likelihood of these."""
        likelihoods = ratios @ shares
        expected = shares * ((1 / likelihoods) @ ratios)
        return (expected + usual) / (len(ratios) + 1), np.log(likelihoods).sum() + usual @ np.log(shares)

    shares = usual
    for _ in range(_MOST_ROUNDS):
        first, _ = step(shares)
        second, likelihood = step(first)
        change, bend = first - shares, second - 2 * first + shares
        if np.abs(change).max() < _SETTLED or not bend.any():
            return second
        reach = max(1.0, float(np.linalg.norm(change) / np.linalg.norm(bend)))
        leap = np.maximum(shares + 2 * reach * change + reach**2 * bend, second / 10)
        after, leapt = step(leap / leap.sum())
        shares = after if leapt >= likelihood else second
    return shares
