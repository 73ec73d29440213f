"""What the counts show that the user should be told."""

from collections.abc import Iterator

import numpy as np

from deciban.classify.counts import Counts
from deciban.classify.layout import Layout
from deciban.classify.level_terms import is_varied
from deciban.classify.tally import MOST_COUNTS, Tally
from deciban.classify.textbook import gaussian_shapes
from deciban.errors import listing
from deciban.views import percent

_ROWS_TO_SUSPECT = 20
_ROWS_A_LEVEL = 4
_SUSPECT_ERRORS = 0.03  # as a share of the errors that guessing the commonest class makes
_SEPARATED = 6  # standard deviations


def _accuracy_alone(counts: Counts, total: float) -> float:
    """The share of rows whose level's commonest class is their own, even without them."""
    firsts = counts.firsts()
    if len(firsts) * _ROWS_A_LEVEL > total:  # a few heavy rows could vouch for themselves
        return 0.0
    best = np.maximum.reduceat(counts.values, firsts)
    return float(best[best - 1 > np.add.reduceat(counts.values, firsts) - best].sum() / total)


def _give_away(layout: Layout, tally: Tally) -> dict[str, str]:
    total, found = tally.class_rows.sum(), {}
    guessing_errors = 1 - tally.class_rows.max() / total
    for field, counts in zip(layout.fields, tally.fields, strict=True):
        # The bin that a cut falls in is mixed, however sharp the cut.
        allowed = _SUSPECT_ERRORS * guessing_errors + (len(field.edges) > 60) * min(0.01, guessing_errors / 4)
        if len(counts) and (accuracy := _accuracy_alone(counts, total)) >= 1 - allowed:
            found[field.column] = f"alone gets {percent(accuracy)} of the labels right"
    for column, means, deviations, varies in zip(
        layout.gaussians, *gaussian_shapes(tally.moments), strict=True
    ):
        order = np.argsort(means)
        if (
            varies
            and (
                np.diff(means[order]) > _SEPARATED / 2 * (deviations[order][1:] + deviations[order][:-1])
            ).all()
        ):
            found[column.name] = "alone tells the classes apart"
    return found


def findings(layout: Layout, tally: Tally) -> Iterator[str]:
    if tally.pruned:
        yield f"The rarest features were dropped to stay within {MOST_COUNTS:,} counts, so it cannot forget."
    if len(tally.classes) < 2:
        return
    fields = zip(layout.fields, tally.fields, strict=True)
    constant = [field.column for field, counts in fields if not field.aspect and not is_varied(counts)]
    constant += [
        c.name
        for c, varies in zip(layout.gaussians, gaussian_shapes(tally.moments)[2], strict=True)
        if not varies
    ]
    if constant:
        yield f"Constant, and so no evidence: the column{'s' * (len(constant) > 1)} {listing(constant)}."
    rows = tally.class_rows.sum()
    if rows >= _ROWS_TO_SUSPECT and len(layout.used) > 1:
        for name, sign in _give_away(layout, tally).items():
            yield (
                f"The column {name!r} gives the label away: it {sign}. If it is filled in only once "
                "the label is known, give it the role 'ignored'."
            )
    if len(tally.classes) > max(_ROWS_TO_SUSPECT, rows / 2):
        yield "Most classes have only one row. Check that the label is the right column."
