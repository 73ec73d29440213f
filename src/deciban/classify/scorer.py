"""From a prior and sources of evidence to probabilities, and to the steps that explain them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deciban.classify.arrays import Flags, Floats, Places, offsets
from deciban.classify.evidence import BagEvidence, Evidence, Scoring, Steps
from deciban.classify.rows import Rows
from deciban.compiled import kernel
from deciban.errors import DecibanError
from deciban.tables.names import Where, row_name
from deciban.threads import map_threads
from deciban.views import decibans

_TEXT_AT_ONCE = 1 << 18
_SCORES_AT_ONCE = 1 << 16
_CELLS_AT_ONCE = 1 << 22
_FEWEST_ROWS_AT_ONCE, _ROWS_OF_A_WIDE_TABLE = 64, 2048
_BLOCKS_IN_BULK = 12
_DECIBANS = 10 / np.log(10)  # in a natural-log unit


class Answers(NamedTuple):
    probabilities: Floats  # (row, class)
    informed: Flags  # whether each row had any evidence that the model knows


@kernel()
def _normalise(scores: Floats, informed: Flags, prior: Floats, bias: Floats) -> int:
    """Add the prior, and any informed row's bias; then the softmax. Returns an impossible row, or -1."""
    for row in range(len(scores)):
        best, total = -np.inf, 0.0
        for label in range(len(prior)):
            scores[row, label] += prior[label] + bias[label] * informed[row]
            best = max(best, scores[row, label])
        if best == -np.inf:
            return row
        for label in range(len(prior)):
            scores[row, label] = np.exp(scores[row, label] - best)
            total += scores[row, label]
        for label in range(len(prior)):
            scores[row, label] /= total
    return -1


@dataclass(frozen=True)
class Scorer:
    prior: Floats  # log probabilities
    bias: Floats
    evidence: Sequence[Evidence]
    zeros: Sequence[Evidence] = ()  # without smoothing: how many factors are 0

    def _gather(self, evidence: Sequence[Evidence], rows: Rows, in_bulk: bool = False) -> Scoring:
        scoring = Scoring(rows, len(self.prior), in_bulk)
        for source in _for_columns(evidence, rows):
            source.add_to(scoring)
        return scoring

    def _answer(self, rows: Rows, prior: Floats, where: Where, first: int, in_bulk: bool = False) -> Answers:
        scoring = self._gather(self.evidence, rows, in_bulk)
        if self.zeros:
            scoring.scores[self._gather(self.zeros, rows).scores > 0] = -np.inf
        if (row := _normalise(scoring.scores, scoring.informed, prior, self.bias)) >= 0:
            raise DecibanError(
                f"The evidence in {row_name(where, first + row)} is impossible under every class, because "
                "nothing is smoothed. Train with an alpha above 0."
            )
        return Answers(scoring.scores, scoring.informed)

    def answers(self, rows: Rows, prior: Floats, where: Where = "") -> Answers:
        """`prior` is log probabilities: the model's own, or others in their place."""
        if rows.count <= 1:
            return self._answer(rows, prior, where, 0)
        found = Answers(np.empty((rows.count, len(prior))), np.empty(rows.count, np.bool_))

        blocks = self._blocks(rows)
        in_bulk = len(blocks) >= _BLOCKS_IN_BULK

        def answer(block: slice) -> None:
            found.probabilities[block], found.informed[block] = self._answer(
                rows[block], prior, where, block.start, in_bulk
            )

        map_threads(answer, blocks)
        return found

    def _blocks(self, rows: Rows) -> list[slice]:
        texts = [source.column.name for source in self.evidence if isinstance(source, BagEvidence)]
        most_rows = min(
            _SCORES_AT_ONCE // len(self.prior), max(_ROWS_OF_A_WIDE_TABLE, _CELLS_AT_ONCE // len(rows.cells))
        )
        return rows.blocks(texts, _TEXT_AT_ONCE, max(_FEWEST_ROWS_AT_ONCE, most_rows))

    def _steps(self, evidence: Sequence[Evidence], rows: Rows, compared: Places) -> list[Steps]:
        scoring = Scoring(rows, len(self.prior))
        return [steps for source in _for_columns(evidence, rows) for steps in source.steps(scoring, compared)]

    def _named_steps(self, evidence: Sequence[Evidence], row: Rows) -> list[tuple[str, Floats]]:
        found = self._steps(evidence, row, np.arange(len(self.prior))[np.newaxis])
        return [(steps.name(at), scores) for steps in found for at, scores in enumerate(steps.scores)]

    def explain(self, row: Rows) -> tuple[list[tuple[str, Floats]], bool]:
        """One row's steps, which add up to its log scores less the prior; and whether it has any evidence."""
        steps, informed = (
            self._named_steps(self.evidence, row),
            bool(self._gather(self.evidence, row).informed[0]),
        )
        if self.zeros:
            ruled_out, zeros = (
                self._gather(self.zeros, row).scores[0] > 0,
                dict(self._named_steps(self.zeros, row)),
            )
            steps = [(name, np.where(ruled_out & (zeros.get(name, 0) > 0), -np.inf, s)) for name, s in steps]
        if informed and self.bias.any():
            steps.append(("(calibration)", self.bias))
        return steps, informed

    def reasons(self, rows: Rows, probabilities: Floats, count: int) -> list[str]:
        """For each row, the few steps that speak most for the winner against the runner-up."""
        everyone, others = np.arange(rows.count), probabilities.copy()
        winners = others.argmax(axis=1)
        others[everyone, winners] = -1
        compared = np.stack([winners, others.argmax(axis=1)], axis=1)
        blocks = map_threads(
            lambda block: self._reasons(rows[block], compared[block], count), self._blocks(rows)
        )
        return [reasons for block in blocks for reasons in block]

    def _reasons(self, rows: Rows, compared: Places, count: int) -> list[str]:
        found = self._steps(self.evidence, rows, compared)
        owners = np.concatenate([np.empty(0, np.int64), *(steps.rows for steps in found)])
        weights = (
            np.concatenate([[], *(steps.scores[:, 0] - steps.scores[:, 1] for steps in found)]) * _DECIBANS
        )
        chosen = np.flatnonzero(weights >= 0.05)
        chosen = chosen[np.lexsort((-weights[chosen], owners[chosen]))]
        chosen = chosen[np.arange(len(chosen)) - np.searchsorted(owners[chosen], owners[chosen]) < count]
        firsts = offsets(np.array([len(steps.rows) for steps in found], np.int64))
        sources = np.searchsorted(firsts, chosen, side="right") - 1
        reasons: list[list[str]] = [[] for _ in range(rows.count)]
        picked = owners[chosen], sources, chosen - firsts[sources], weights[chosen]
        for row, source, step, weight in zip(*(part.tolist() for part in picked), strict=True):
            reasons[row].append(f"{found[source].name(step)} ({decibans(weight)})")
        return list(map("; ".join, reasons))


def _for_columns(evidence: Sequence[Evidence], rows: Rows) -> list[Evidence]:
    """A bare text leaves out a model's other columns, and with them their evidence."""
    return [source for source in evidence if all(map(rows.cells.__contains__, source.columns))]
