"""The words and categories that a model can spell out: only those that several rows share.

Counts know their features by hash alone. These spellings serve only to show a model's strongest evidence.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from deciban.classify.arrays import Keys
from deciban.classify.counts import Counts
from deciban.classify.hashing import distinct
from deciban.classify.layout import Column, Layout
from deciban.classify.sample import Sample
from deciban.classify.strings import Strings
from deciban.classify.tally import Tally
from deciban.classify.tokens import scan_text, text_features

SEVERAL = 3  # rows
_LONGEST = 80  # characters

#: For each column, each spelling with the number of rows that were seen to hold it.
Words = dict[str, dict[str, int]]


def _text_words(texts: Strings, least: int) -> dict[str, int]:
    bag = text_features(texts, rich=False)
    codes, firsts = distinct(bag.keys)
    rows = np.bincount(codes)
    firsts, rows = firsts[rows >= least], rows[rows >= least]
    owners = bag.owners()[firsts]
    found: dict[str, int] = {}
    for row, start, size in zip(*np.unique(owners, return_index=True, return_counts=True), strict=True):
        tokens = scan_text(texts, row)
        order = np.argsort(tokens.keys)
        places = order[np.searchsorted(tokens.keys, bag.keys[firsts[start : start + size]], sorter=order)]
        found.update(zip(map(tokens.word, places.tolist()), rows[start : start + size].tolist(), strict=True))
    return found


def _category_words(strings: Strings, sample: Sample) -> dict[str, int]:
    """Each category in its commonest spelling."""
    weights = np.bincount(strings.codes, sample.kept.weights / sample.unit, len(strings.starts))
    spellings: dict[int, Counter[str]] = {}
    for code in np.flatnonzero((weights > 0) & (strings.level_keys != 0)).tolist():
        spellings.setdefault(int(strings.level_keys[code]), Counter())[strings.value(code).strip()] += (
            weights[code]
        )
    return {max(sorted(seen), key=seen.__getitem__): round(seen.total()) for seen in spellings.values()}


def sample_words(layout: Layout, sample: Sample, least: int = SEVERAL) -> Words:
    words = {}
    for column in layout.used:
        if column.role in ("text", "category", "boolean"):
            strings = sample.kept.rows.strings(column.name)
            found = _text_words(strings, least) if column.role == "text" else _category_words(strings, sample)
            words[column.name] = {
                word: rows for word, rows in found.items() if rows >= least and len(word) <= _LONGEST
            }
    return words


def word_keys(column: Column, words: list[str]) -> Keys:
    """The key under which each spelling is counted."""
    if column.role != "text":
        return replace(Strings.of(words), exact=column.exact).level_keys
    bag = text_features(Strings.of(words), rich=False)
    return np.append(bag.keys, np.uint64(0))[bag.starts[:-1]]


def add_words(first: Words, second: Words) -> Words:
    return {name: dict(Counter(words) + Counter(second.get(name))) for name, words in first.items()}


def column_counts(layout: Layout, tally: Tally) -> dict[str, Counts]:
    """The counts of each column of text or categories."""
    names = [column.name for column in layout.bags] + [field.column for field in layout.fields]
    return dict(zip(names, tally.bags + tally.fields, strict=True))


def without_words(words: Words, forgotten: Words, layout: Layout, tally: Tally) -> Words:
    """The spellings that several rows still share."""
    counts, left = column_counts(layout, tally), {}
    for column in (column for column in layout.used if column.name in words):
        kept, gone = list(words[column.name]), forgotten[column.name]
        keys, lost = (
            word_keys(column, kept),
            dict(zip(word_keys(column, list(gone)).tolist(), gone.values(), strict=True)),
        )
        rows = np.array(
            [
                words[column.name][word] - lost.get(key, 0)
                for word, key in zip(kept, keys.tolist(), strict=True)
            ]
        )
        # The forgotten rows were only sampled, so the counts have the last word.
        rows = np.minimum(rows, counts[column.name].feature_totals(keys))
        left[column.name] = {
            word: int(count) for word, count in zip(kept, rows, strict=True) if count >= SEVERAL
        }
    return left
