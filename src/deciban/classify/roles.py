"""Telling text from categories, and both from identifiers, by a sample of the rows."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from deciban.classify.arrays import Floats
from deciban.classify.layout import Column
from deciban.classify.sample import Sample
from deciban.classify.tokens import tokenize
from deciban.errors import DecibanError, listing

_IDENTIFIER = "an identifier"
_SURE_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^(#|index|key)$|^unnamed)|[a-z]I[dD]$")
_ID_NAME = re.compile(r"(?i)(^|[\W_])(no|nr|num|number|key|ref)\.?$")
_TEXT_NAME = re.compile(r"(?i)\s*(text|message|body|comment|review|description)\s*")
_CODE = re.compile(r"(?!-?\d+\.\d+$)(?=.*\d)[\w.:#+={}-]{1,64}")
_AMOUNT = re.compile(r"[-+$€£]{0,2}\d[\d.,]* ?[%€]?")
_DECIMALS = re.compile(r"(^| )[-+$€£]{0,2}\d+[.,]\d+( |$)")
_NEARLY_ALL = 0.95
_ENOUGH_ROWS = 20
_VALUES_READ = 200
_WORDS_IN_A_SENTENCE = 5
_MANY_PHRASES = 200


def _is_serial(name: str, numbers: Floats) -> bool:
    """Whole numbers that avoid repeating far more than chance allows, or that are named as an identifier."""
    numbers = numbers[np.isfinite(numbers)]
    if len(numbers) < 2 or (numbers != np.floor(numbers)).any():
        return False
    repeats = len(numbers) - len(np.unique(numbers))
    if _SURE_ID_NAME.search(name.strip()):
        return repeats < len(numbers) / 2
    if repeats > (1 - _NEARLY_ALL) * len(numbers):
        return False
    by_chance = len(numbers) ** 2 / (2 * (float(numbers.max()) - float(numbers.min()) + 1))
    return bool(_ID_NAME.search(name.strip())) or by_chance > 10 * (repeats + 2)


def _string_role(column: Column, sample: Sample, alone: bool) -> Column:
    strings = sample.kept.rows.strings(column.name)
    digests = strings.digests[strings.codes]
    found, firsts = np.unique(digests, return_index=True)
    firsts = firsts[found != 0]
    if not len(firsts):
        return column
    rows = sample.kept.weights[digests != 0].sum() / sample.unit
    values = [strings.value(strings.codes[row]).strip()[:1000] for row in firsts[:_VALUES_READ]]
    words = np.mean([_word_count(value) for value in values])
    is_code = np.mean([bool(_CODE.fullmatch(value)) for value in values]) >= 0.9
    unique = len(firsts) >= _NEARLY_ALL * (digests != 0).sum() and len(firsts) > rows / 4
    strays = [value for value in values if not _AMOUNT.fullmatch(value)]
    if (
        len(values) > _ENOUGH_ROWS
        and 0 < len(strays) <= len(values) / 10
        and _DECIMALS.search(" ".join(values))
    ):
        raise DecibanError(
            f"The column {column.name!r} holds numbers, but also {listing(strays[:3])}. Correct those cells, "
            "leave them empty, or give the column a role with --role."
        )
    if _TEXT_NAME.fullmatch(column.name):
        return replace(column, role="text")
    if alone and is_code and sample.kept.weights[digests != 0].sum() >= 2 * len(firsts):
        return column  # codes that come again are categories, even if all come equally often
    varied, name = len(firsts) > rows / 2, column.name.strip()
    looks_it = _ID_NAME.search(name) or (is_code and rows >= _ENOUGH_ROWS and not _has_kinds(values))
    if (
        not alone
        and words < 3
        and ((unique and looks_it) or ((unique or varied) and _SURE_ID_NAME.search(name)))
    ):
        return replace(column, role="ignored", reason=_IDENTIFIER)
    is_text = (
        (words >= _WORDS_IN_A_SENTENCE and (alone or len(firsts) > _ENOUGH_ROWS))
        or (words >= 2 and (varied or alone or len(firsts) > _MANY_PHRASES) and not is_code)
        or (varied and (alone or rows >= _ENOUGH_ROWS))
    )
    return replace(column, role="text") if is_text else column


def _has_kinds(codes: list[str]) -> bool:
    """Whether codes start with one of a few prefixes, as AB-123 and XY-456 do."""
    prefixes = {match and match[0] for match in map(re.compile(r"[A-Za-z]+[-_.:#]").match, codes)}
    return None not in prefixes and 1 < len(prefixes) <= len(codes) / 5


def _word_count(value: str) -> float:
    """Words between spaces; or, in a script without spaces, two characters to a word."""
    unspaced = 0 if value.isascii() else sum(len(t) == 1 and t.isalpha() for t in tokenize(value)) / 2
    return max(len(value.split()), unspaced)


def infer_roles(
    columns: Sequence[Column], chosen: Collection[str], sample: Sample, named: bool
) -> list[Column]:
    """Settle the roles that the cells' types leave open. Those of the `chosen` columns stand."""

    def settle(column: Column, alone: bool) -> Column:
        if column.name in chosen:
            return column
        if column.role == "category":
            return _string_role(column, sample, alone)
        if column.role == "number" and named and not alone:
            serial = _is_serial(column.name, sample.kept.rows.numbers(column.name))
            return replace(column, role="ignored", reason=_IDENTIFIER) if serial else column
        return column

    def in_use(some: Sequence[Column]) -> int:
        return sum(column.role != "ignored" for column in some)

    alone = in_use(columns) == 1
    settled = [settle(column, alone) for column in columns]
    if not in_use(settled):
        reasons = listing(f"{column.name} is {column.reason or 'ignored'}" for column in settled)
        raise DecibanError(
            f"There is no column to learn from{': ' if settled else ' beside the label'}{reasons}. "
            "Add a column of text, categories or numbers, or give one of these a role."
        )
    return [replace(column, exact=False) if column.role == "text" else column for column in settled]
