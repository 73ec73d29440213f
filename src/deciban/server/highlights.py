"""Where an explanation's steps stand in the row as it was typed."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

from deciban.classify.characters import fold_text
from deciban.classify.layout import Layout
from deciban.classify.rows import Rows
from deciban.classify.strings import Strings
from deciban.classify.tokens import tokenize


def _clusters(text: str) -> Iterator[tuple[int, int]]:
    """The shortest runs of characters that fold the same alone as in the text."""
    start = 0
    for at, character in enumerate(text):
        if at and (character.isascii() or not _joins(text[start:at], character)):
            yield start, at
            start = at
    if text:
        yield start, len(text)


def _joins(before: str, character: str) -> bool:
    folded = fold_text(character)
    is_mark = unicodedata.category(folded[0])[0] == "M"
    return is_mark or fold_text(before + character) != fold_text(before) + folded


def token_spans(text: str) -> list[tuple[str, int, int]]:
    """Each token with its start and end in the text, which folding may have lengthened or shortened.

    >>> token_spans("Straße, ﬁn")
    [('strasse', 0, 6), (',', 6, 7), ('fin', 8, 10)]
    """
    kept = cache(lambda cluster: sum(map(len, tokenize(cluster))))
    sources = [span for span in _clusters(text) for _ in range(kept(text[slice(*span)]))]
    tokens, bounds = tokenize(text), [0]
    for token in tokens:
        bounds.append(min(bounds[-1] + len(token), len(sources)))
    return [
        (token, sources[first][0], sources[last - 1][1])
        for token, (first, last) in zip(tokens, pairwise(bounds), strict=True)
        if last > first
    ]


def highlights(layout: Layout, row: Rows, names: Sequence[str]) -> list[dict[str, Any]]:
    """The place of each step, by the steps' names: the words of a text, or else whole cells."""
    steps = {name: at for at, name in enumerate(names) if at}  # the first is the prior, whatever its name
    found: list[dict[str, Any]] = []
    for column in layout.bags:
        if isinstance(text := row.cells.get(column.name), Strings):
            found += [
                {"step": steps[name], "column": column.name, "start": start, "end": end}
                for token, start, end in token_spans(text.value(text.codes[0]))
                if (name := layout.prefix(column) + token) in steps
            ]
    owners = {f"{field.name} = ": field.column for field in layout.fields}
    owners |= {f"{column.name} = ": column.name for column in layout.gaussians}
    openings = sorted(owners, key=len, reverse=True)
    for name, step in steps.items():
        if " = " in name and (opening := next(filter(name.startswith, openings), None)):
            found.append({"step": step, "column": owners[opening]})
    return found
