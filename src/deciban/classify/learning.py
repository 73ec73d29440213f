"""Each way in which a model changes: it starts, learns more, forgets, merges or is calibrated."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from deciban.belief import Costs
from deciban.classify.arrays import Floats
from deciban.classify.calibration import first_weights, recalibrated_weights, seem_learnt, updated_weights
from deciban.classify.findings import findings
from deciban.classify.layout import Kind, Layout
from deciban.classify.model import Later, Model
from deciban.classify.pairing import with_fields
from deciban.classify.policy import LeastCost, find_threshold
from deciban.classify.quality import LeftOut
from deciban.classify.report import Report
from deciban.classify.roles import infer_roles
from deciban.classify.sample import Sample
from deciban.classify.sources import Source
from deciban.classify.strings import Strings
from deciban.classify.tally import Tally, add_tallies, count_rows, featurized, subtract_tally
from deciban.classify.textbook_left_out import textbook_left_out
from deciban.classify.weights import Weights, blend
from deciban.classify.words import add_words, sample_words, without_words
from deciban.errors import DecibanError, listing

_TOO_MANY_TO_FLATTER = 3000  # rows
_LONG_TEXT = 8192  # bytes a row
_TEXT_KEPT_AS_FEATURES = 32 << 20  # bytes


@dataclass(frozen=True)
class Settings:
    """A classifier's parameters, checked."""

    kind: Kind
    alpha: float
    roles: Mapping[str, str] | None
    layout: Layout | None
    min_accuracy: float | None
    costs: Costs | None


class Outcome(NamedTuple):
    model: Model
    report: Later[Report]


def _is_lopsided(added: Floats, now: Floats) -> bool:
    """Whether many rows came, but none of classes that make up much of the model."""
    return bool(min(added.sum(), now[added == 0].sum()) > now.sum() / 20)


def _report(
    action: str, model: Model, source: Source, sample: Sample, left_out: Later[LeftOut] | None
) -> Outcome:
    (skipped, notes), rows = source.remarks(model.layout), sample.count
    if model.policy and action in ("Added", "Forgot"):
        model = replace(model, policy=model.policy.after_change())

    if action == "Added" and model.weights and _is_lopsided(sample.class_rows, model.tally.class_rows):
        notes.append(
            "These rows lack some classes, so the weights may be off. Calibrate on rows of all classes."
        )

    def make() -> Report:
        judged = left_out.get() if left_out and len(model.tally.classes) > 1 else None
        return Report.of(action, model, rows, skipped, judged, [*notes, *findings(model.layout, model.tally)])

    return Outcome(model, Later(make))


def _judged(
    fit: Callable[..., tuple[Weights, LeftOut]], settings: Settings, sample: Sample
) -> tuple[Weights, Later[LeftOut]]:
    """Weights flatter their own rows. That matters for a promise, and in the report on a few rows."""
    texts = [name for name, cells in sample.kept.rows.cells.items() if isinstance(cells, Strings)]
    is_few = len(sample) < _TOO_MANY_TO_FLATTER
    # Scoring long texts again for the report would cost far more than the further fits do now.
    is_dear = is_few and sample.kept.rows.sizes(texts).sum() > _LONG_TEXT * len(sample)
    weights, left_out = fit(crossed=(crossed := bool(is_dear) or settings.min_accuracy is not None))
    if crossed or not is_few:
        return weights, Later(lambda: left_out)
    return weights, Later(lambda: fit(crossed=True)[1])


def _with_policy(model: Model, settings: Settings, left_out: Later[LeftOut]) -> Model:
    if settings.costs is not None:
        settings.costs.matrix(model.tally.classes)
        return replace(model, policy=LeastCost(settings.costs))
    if settings.min_accuracy is not None:
        return replace(model, policy=find_threshold(left_out.get(), settings.min_accuracy))
    return replace(model, policy=None)


def lay_out(settings: Settings, source: Source) -> tuple[Layout, Sample]:
    typed = source.survey((), settings.roles, typing=settings.layout is None)
    if typed is None:
        assert settings.layout is not None
        return settings.layout, source.sample(settings.layout)
    first = Layout(settings.kind, tuple(typed.columns), typed.named)
    sample = source.sample(first)
    layout = replace(first, columns=tuple(infer_roles(typed.columns, typed.chosen, sample, typed.named)))
    if [(c.name, c.exact) for c in layout.used] != [(c.name, c.exact) for c in first.used]:
        sample = source.sample(layout)  # rows that differ only in an identifier are copies
    return with_fields(layout, sample), sample


def _count(source: Source, layout: Layout, sample: Sample) -> tuple[Tally, Sample]:
    """The counts, and the sample ready to be scored. One that holds all the rows spares a pass over them."""
    text = sample.kept.rows.sizes([column.name for column in layout.bags]).sum()
    if layout.kind != "default" or not sample.is_whole() or text > _TEXT_KEPT_AS_FEATURES:
        return source.tally(layout), sample
    sample = replace(sample, kept=featurized(layout, sample.kept))
    return count_rows(layout, sample.kept), sample


def start(settings: Settings, source: Source, *, refuse_one_class: bool) -> Outcome:
    layout, sample = lay_out(settings, source)
    if refuse_one_class and len(sample.kept.classes) < 2:
        raise DecibanError(
            f"The rows have only one class, {listing(sample.kept.classes)}. Add rows of at least one more."
        )
    (tally, scored), weights = _count(source, layout, sample), None
    if layout.kind == "default":
        weights, left_out = _judged(partial(first_weights, layout, tally, scored), settings, sample)
    else:
        left_out = Later(
            lambda: textbook_left_out(layout, tally, settings.alpha, sample, np.ones(len(sample), np.bool_))
        )
    model = Model(
        layout,
        settings.alpha,
        tally,
        weights,
        Later(lambda: sample_words(layout, sample)),
        None,
        source.label,
        source.weight,
    )
    return _report("Learnt", _with_policy(model, settings, left_out), source, sample, left_out)


def learn(model: Model, source: Source) -> Outcome:
    layout, weights, words = model.layout, model.weights, model.words.get()
    source.survey(model.tally.classes, None, typing=False)
    sample = source.sample(layout)
    tally = add_tallies(model.tally, source.tally(layout))
    sample = sample.renamed({}, tally.classes)
    if weights is not None:
        weights, judged = updated_weights(
            layout, tally, sample, weights.among(model.tally.classes, tally.classes)
        )
        left_out = Later(lambda: judged)
    else:
        left_out = Later(
            lambda: textbook_left_out(layout, tally, model.alpha, sample, np.ones(len(sample), np.bool_))
        )
    more_words = Later(lambda: add_words(words, sample_words(layout, sample)))
    return _report(
        "Added", replace(model, tally=tally, weights=weights, words=more_words), source, sample, left_out
    )


def forget(model: Model, source: Source) -> Outcome:
    layout = model.layout
    source.survey(model.tally.classes, None, typing=False)
    sample = source.sample(layout)
    tally = subtract_tally(model.tally, source.tally(layout))
    weights = model.weights and model.weights.among(model.tally.classes, tally.classes)
    words = without_words(model.words.get(), sample_words(layout, sample, least=1), layout, tally)
    return _report(
        "Forgot",
        replace(model, tally=tally, weights=weights, words=Later(lambda: words)),
        source,
        sample,
        None,
    )


def calibrate(model: Model, settings: Settings, source: Source) -> Outcome:
    layout, tally = model.layout, model.tally
    source.survey(tally.classes, None, typing=False)
    sample = source.sample(layout)
    if strangers := [label for label in sample.kept.classes if label not in set(tally.classes)]:
        raise DecibanError(
            f"The model has no class {listing(strangers)}. Update it with those rows, or leave them out."
        )
    sample = sample.renamed({}, tally.classes)
    if model.weights is not None:
        fit = partial(recalibrated_weights, layout, tally, sample, model.weights)
        weights, left_out = _judged(fit, settings, sample)
        model = replace(model, weights=weights)
    else:
        learnt = seem_learnt(layout, tally, sample)
        left_out = Later(partial(textbook_left_out, layout, tally, model.alpha, sample, learnt))
    return _report("Calibrated on", _with_policy(model, settings, left_out), source, sample, left_out)


def merge(first: Model, second: Model) -> Model:
    difference = first.layout.difference(second.layout)
    if not difference and first.weights is None and first.alpha != second.alpha:
        difference = f"one has alpha {first.alpha:g} and one {second.alpha:g}"
    if difference:
        raise DecibanError(
            f"These models cannot merge: {difference}. Train the second like the first, with --like or "
            "Classifier(layout=first.layout_)."
        )
    tally, weights = add_tallies(first.tally, second.tally), None
    if first.weights and second.weights:
        weights = blend(
            first.weights.among(first.tally.classes, tally.classes),
            second.weights.among(second.tally.classes, tally.classes),
        )
    words, policy = add_words(first.words.get(), second.words.get()), first.policy or second.policy
    return replace(
        first,
        tally=tally,
        weights=weights,
        words=Later(lambda: words),
        policy=policy and policy.after_change(),
    )
