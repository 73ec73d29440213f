"""A store's counts and weights as the classifier's own tally and scorer."""

from dataclasses import dataclass

import numpy as np

from deciban.classify.arrays import Floats, Keys, spread
from deciban.classify.bags import Bag
from deciban.classify.counts import Counts, Totals
from deciban.classify.default import default_evidence
from deciban.classify.rows import Rows
from deciban.classify.scorer import Scorer
from deciban.classify.tally import Tally
from deciban.mail.database import FEWEST_MESSAGES, HAM, LAYOUT, SPAM, Database, Summary, buckets_of

CLASSES = ("ham", "spam")
_SPAM_SHARES = 0.25, 0.5


@dataclass(frozen=True)
class _StoredTally(Tally):
    """Its counts may be only some of the store's, so its totals are given."""

    given: Totals | None = None

    @property
    def totals(self) -> list[Totals]:
        assert self.given is not None
        return [self.given]


def tally_of(summary: Summary, counts: Counts) -> Tally:
    return _StoredTally(
        CLASSES, summary.messages, (counts,), (), (), np.zeros((3, 0, 2)), given=summary.totals
    )


def rows_of(bag: Bag) -> Rows:
    return Rows({LAYOUT.columns[0].name: bag}, len(bag))


def too_young(summary: Summary) -> str:
    """Why the store can give no verdict yet, or nothing if it can."""
    if summary.messages.min() >= FEWEST_MESSAGES:
        return ""
    spam, ham = summary.messages[[SPAM, HAM]]
    return f"the store has learnt {spam:,.0f} spam and {ham:,.0f} ham, and needs {FEWEST_MESSAGES} of each"


def prior(summary: Summary) -> Floats:
    """The classes' shares, within bounds: lopsided folders show what people keep, not what they get."""
    spam = float(np.clip(summary.messages[SPAM] / summary.messages.sum(), *_SPAM_SHARES))
    return np.array([1 - spam, spam])


def counts_of(database: Database, keys: Keys) -> Counts:
    """The counts of just these distinct features."""
    near, wanted = database.counts(buckets_of(keys)), np.sort(keys)
    firsts, ends = np.searchsorted(near.keys, wanted), np.searchsorted(near.keys, wanted, "right")
    entries = spread(firsts, ends - firsts)
    return Counts(*(array[entries] for array in near.arrays))


def scorer_of(summary: Summary, counts: Counts) -> Scorer:
    assert summary.weights is not None
    evidence = list(default_evidence(LAYOUT, tally_of(summary, counts), summary.weights))
    return Scorer(np.log(prior(summary)), summary.weights.bias, evidence)
