"""A screening result in a clinician's words: the answer, the people behind it, then the measures."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from deciban.belief import logs
from deciban.belief.screening import Screening, Stage
from deciban.belief.show import in_words, level_text, span
from deciban.belief.typed import Number
from deciban.views import Bar, Block, Table, Text, decibans, number, percent

_FIGURES = ("ppv", "npv", "probability", "sensitivity", "specificity", "lr_positive", "lr_negative")


def outcome(stage: Stage) -> str:
    return "negative" if stage.result is False else "positive"


def _chance(answer: Screening, probability: Number, key: str) -> str:
    text = percent(probability)
    if key in answer.intervals:
        return f"{text} ({level_text(answer.level)} {span(answer.intervals[key], percent)})"
    if 1e-12 < probability < 0.2:
        return f"{text} (about 1 in {number(float(f'{float(1 / probability):.2g}'))})"
    return text


def _answer(answer: Screening) -> list[Block]:
    stages = answer.stages
    results = f"a {outcome(stages[0])} result" if len(stages) == 1 else in_words(list(map(outcome, stages)))
    chance = _chance(answer, answer.probability, "probability")
    lead = f"After {results}{' results' if len(stages) > 1 else ''}, the chance of the condition is {chance}."
    source = "the study's own prevalence" if answer.prevalence_from_study else "the prevalence that you gave"
    context = f"Before testing it was {percent(answer.prevalence)}, {source}."
    if stages[0].result is None:
        negative = _chance(answer, stages[0].after_negative, "after_negative")
        context += f" After a negative result it is {negative}."
    return [Text(lead, "headline"), Text(context)]


def _one_test(answer: Screening) -> list[Block]:
    counts, stage = answer.frequencies, answer.stages[0]
    rows = [
        ("with the condition", counts.true_positives, counts.false_negatives, counts.ill),
        ("without it", counts.false_positives, counts.true_negatives, counts.well),
        ("all", sum(counts.having(True)), sum(counts.having(False)), answer.people),
    ]
    table = [(label, *(f"{count:,}" for count in row)) for label, *row in rows]
    ill, well = counts.having(stage.result is not False)
    basis = ", on the study's best estimate" if stage.study else ""
    return [
        Table(("", "test positive", "test negative", "all"), table, f"Of {answer.people:,} people"),
        Text(f"So {ill:,} of the {ill + well:,} who test {outcome(stage)} have the condition{basis}."),
    ]


def _several_tests(answer: Screening) -> list[Block]:
    first, start = answer.stages[0].frequencies, float(answer.prevalence)
    rows = [("before testing", "", "", f"{first.ill:,}", f"{first.well:,}", percent(start), Bar(start))]
    for count, stage in enumerate(answer.stages, 1):
        ratio = stage.assumed.ratio(bool(stage.result))
        ill, well = stage.frequencies.having(bool(stage.result))
        figures = number(ratio, 3), _weight(ratio), f"{ill:,}", f"{well:,}", percent(stage.after)
        rows.append((f"test {count} {outcome(stage)}", *figures, Bar(float(stage.after))))
    columns = ("", "ratio", "weight", "with it", "without", "chance", "")
    return [Table(columns, rows, f"Of {answer.people:,} people, those who get these results", "lrrrrrl")]


def _weight(ratio: Number) -> str:
    return "" if math.isnan(ratio) else decibans(logs.log(ratio) * logs.DECIBANS_PER_NAT)


def _measures(answer: Screening) -> Table:
    def ratio(value: float) -> str:
        return number(value, 3)

    measures: list[tuple[str, str, Callable[[float], str], str]] = [
        ("sensitivity", "sensitivity", percent, ""),
        ("specificity", "specificity", percent, ""),
        ("positive predictive value", "ppv", percent, ""),
        ("negative predictive value", "npv", percent, ""),
        ("likelihood ratio if positive", "lr_positive", ratio, _weight(answer.lr_positive)),
        ("likelihood ratio if negative", "lr_negative", ratio, _weight(answer.lr_negative)),
    ]
    rows = []
    for label, key, spell, weight in measures:
        value = getattr(answer, key)
        interval = [span(answer.intervals[key], spell)] if answer.intervals else []
        rows.append((label, "cannot occur" if math.isnan(value) else spell(value), *interval, weight))
    title = "The test" if len(answer.stages) == 1 else "The last test, given the results before it"
    columns = ("", "estimate", level_text(answer.level), "") if answer.intervals else ("", "", "")
    return Table(columns, rows, title)


def _empty_cells(stage: Stage) -> list[str]:
    """Why the chances do not follow from a study's 0 or 100%."""
    if not (study := stage.study):
        return []
    sides = [
        ("sensitivity", study.true_positives, study.ill, stage.assumed_sensitivity),
        ("specificity", study.true_negatives, study.well, stage.assumed_specificity),
    ]
    return [
        f"{right:,} of {total:,} does not prove a {measure} of {percent(right / total)}. The chances here "
        f"take it as {percent(assumed)}, as if the study had one more right result and one more wrong."
        for measure, right, total, assumed in sides
        if right in (0, total)
    ]


def _cautions(answer: Screening) -> list[Block]:
    cautions = []
    if answer.prevalence_from_study:
        cautions.append(
            "A study that chose how many cases to include says nothing about prevalence. "
            "Give the prevalence among people like the one tested."
        )
    cautions += dict.fromkeys(caution for stage in answer.stages for caution in _empty_cells(stage))
    if any(stage.assumed.ratio(True) < 1 for stage in answer.stages):
        cautions.append(
            "Here a positive result counts against the condition. "
            "Check that the specificity is not the false positive rate."
        )
    if len(answer.stages) > 1:
        cautions.append(
            "This takes the tests' errors as independent. Tests that fail for the same reason, "
            "such as a repeat of one test, prove less than this."
        )
    return [Text(caution, "warning") for caution in cautions]


def screening_blocks(answer: Screening) -> list[Block]:
    people = _one_test(answer) if len(answer.stages) == 1 else _several_tests(answer)
    return [*_answer(answer), *people, _measures(answer), *_cautions(answer)]


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return {name: _plain(item) for name, item in value._asdict().items()}
    return float(value) if isinstance(value, Fraction) else value


def screening_data(answer: Screening) -> dict[str, Any]:
    names = (*_FIGURES, "prevalence", "prevalence_from_study", "people", "frequencies", "level", "intervals")
    data = {name: _plain(getattr(answer, name)) for name in names}
    return data | {"stages": list(map(_plain, answer.stages))}
