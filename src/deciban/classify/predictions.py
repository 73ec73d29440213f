"""A file's rows, each followed by what a classifier says of it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from deciban.belief import Belief
from deciban.classify.arrays import Floats, even_slices
from deciban.classify.classifier import Classifier, Prior
from deciban.classify.frames import IN_MEMORY, Piece
from deciban.classify.labelled_file import read_pieces
from deciban.classify.labels import label_text
from deciban.classify.policy import STALE, Threshold
from deciban.classify.priors import estimated_prior
from deciban.classify.rows import Rows
from deciban.classify.scorer import Answers
from deciban.classify.sources import Progress, Unlabelled
from deciban.errors import DecibanError
from deciban.tables import ReadOptions, TableFile, append_columns
from deciban.views import percent, plural

NO_EVIDENCE = "(no evidence)"
_PROBABILITIES_AT_ONCE = 1 << 24
_SHARES_NAMED = 8


@dataclass(frozen=True)
class Columns:
    """Which columns to add after `prediction` and `probability`, and the prior to use."""

    model: Classifier
    log_prior: Floats
    probabilities: bool = False
    reasons: int = 0

    def _for(self, rows: Rows, answers: Answers) -> dict[str, pl.Series]:
        classes, policy, chances = self.model.model_.tally.classes, self.model.policy_, answers.probabilities
        labels = pl.Series(classes)
        added = {
            "prediction": labels.gather(chances.argmax(axis=1)),
            "probability": pl.Series(chances.max(axis=1)),
        }
        if policy is not None:
            added["decision"] = _as_texts(policy.decide(answers, classes))
        if self.probabilities:
            added |= {f"p({label_text(c)})": pl.Series(chances[:, at]) for at, c in enumerate(classes)}
        if self.reasons:
            reasons = pl.Series(
                self.model.model_.scorer.reasons(rows, chances, self.reasons), dtype=pl.String
            )
            added["reasons"] = reasons.scatter(np.flatnonzero(~answers.informed), NO_EVIDENCE)
        return added

    def added_to(self, piece: Piece, rows: Rows) -> tuple[pl.DataFrame, int]:
        """The piece with its answers, and how many of its rows had no evidence."""
        scorer, frames, uninformed = self.model.model_.scorer, [], 0
        for block in even_slices(rows.count, _PROBABILITIES_AT_ONCE // len(scorer.prior)) or [slice(0, 0)]:
            answers = scorer.answers(rows[block], self.log_prior, piece.rows_from(block.start))
            frames.append(append_columns(piece.frame[block], self._for(rows[block], answers)))
            uninformed += int((~answers.informed).sum())
        return pl.concat(frames), uninformed


def _as_texts(decisions: NDArray[np.object_]) -> pl.Series:
    texts = {decision: label_text(decision) for decision in set(decisions)}
    return pl.Series([texts[decision] for decision in decisions], dtype=pl.String)


class Predictions:
    """Iterate for data frames, in the input's order. `notes` is complete after that."""

    def __init__(
        self,
        model: Classifier,
        table: TableFile | list[str],
        *,
        prior: Prior = None,
        probabilities: bool = False,
        reasons: int = 0,
        progress: Progress | None = None,
    ) -> None:
        """`table` is a file, or bare texts. `probabilities` adds every class's; `reasons` adds so many."""
        self._model, self._table, self._progress = model, table, progress
        self.notes: list[str] = []
        if isinstance(prior, str) and prior == "estimate":
            prior = self._estimate()
        self.columns = Columns(model, model.model_.log_prior(prior), probabilities, reasons)
        if isinstance(policy := model.policy_, Threshold):
            self.notes += [STALE] if policy.stale else []
            self.notes += (
                ["The threshold's promise was made for other base rates."] if prior is not None else []
            )

    def pieces(self, stage: str) -> Iterator[tuple[Piece, Rows]]:
        layout, progress = self._model.layout_, self._progress
        if isinstance(self._table, list):
            rows = Unlabelled(self._table).rows(layout)
            yield Piece(pl.DataFrame({next(iter(rows.cells)): self._table})), rows
            return
        for piece in read_pieces(self._table, progress and (lambda share: progress(stage, share))):
            yield piece, piece.rows(layout)

    def _estimate(self) -> Belief:
        """From every row, or from every n-th of a file with very many."""
        scorer, stride = self._model.model_.scorer, 1
        kept = np.empty((0, len(scorer.prior)))
        for _, rows in self.pieces("Estimating the prior"):
            while (len(kept) + rows.count // stride) * len(scorer.prior) > _PROBABILITIES_AT_ONCE:
                kept, stride = kept[::2], stride * 2
            some = rows[np.arange(0, rows.count, stride)]
            kept = np.concatenate([kept, scorer.answers(some, scorer.prior).probabilities])
        shares = estimated_prior(kept, np.exp(scorer.prior)).tolist()
        prior = Belief.from_probabilities(self._model.model_.tally.classes, shares)
        named = ", ".join(f"{label} {percent(share)}" for label, share in prior.top(_SHARES_NAMED))
        self.notes.append(f"Estimated base rates: {named}{', …' if len(prior) > _SHARES_NAMED else '.'}")
        return prior

    def answered(self) -> Iterable[tuple[pl.DataFrame, int]]:
        for piece, rows in self.pieces("Predicting"):
            partial = self._model.model_.notes_on(rows)
            self.notes += partial + ["The policy was set on whole rows."] * bool(
                partial and self._model.policy_
            )
            yield self.columns.added_to(piece, rows)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        uninformed = 0
        for frame, count in self.answered():
            uninformed += count
            yield frame
        self.notes += getattr(self._table, "notes", [])
        if uninformed:
            self.notes.append(
                f"{plural(uninformed, 'row')} had no evidence that the model knows, and got the prior."
            )


def explain_row(
    model: Classifier, table: TableFile | list[str], row: int | None = None, prior: Prior = None
) -> Belief:
    """Explain one of a file's rows, counting from 1 under the header; or its only row."""
    predictions, start, found = Predictions(model, table, prior=prior), 0, None
    for _, rows in predictions.pieces("Reading"):
        if 0 <= (at := (row or 1) - 1 - start) < rows.count:
            found = rows[at : at + 1]
        start += rows.count
    if found is None or (row is None and start > 1):
        raise DecibanError(f"The input has {plural(start, 'row')}. Choose one of them with --row.")
    return model.model_.explain(found, predictions.columns.log_prior)


def explain_cells(
    model: Classifier, cells: Mapping[str, str | None], options: ReadOptions, prior: Prior = None
) -> Belief:
    """Explain typed cells, which are spelt as the `options` say, or else as in training."""
    if not options.decimal:
        options = replace(IN_MEMORY, date_order=options.date_order)
    rows = Piece({name: [cell] for name, cell in cells.items()}, options).rows(model.layout_)
    return model.model_.explain(rows, model.model_.log_prior_for(rows, prior))
