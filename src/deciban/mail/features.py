"""Messages as the classifier's bags: the text's tokens and pairs, and the same under each field's name."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np

from deciban.classify.arrays import Floats, offsets
from deciban.classify.bags import FAMILY_MASK, HEADERS, ONCE, TOKENS, Bag
from deciban.classify.hashing import chained
from deciban.classify.strings import Strings
from deciban.classify.tokens import scan_text, text_features, traced_features
from deciban.mail.passages import BODY_FIELDS, TEXT

Passages = dict[str, str]


def message_features(messages: Sequence[Passages]) -> Bag:
    """A row for each message."""
    names = [name for message in messages for name in message]
    texts = Strings.of([text for message in messages for text in message.values()])
    bag = text_features(texts, rich=True, grams=False)
    salts = {name: 0 if name == TEXT else crc32(name.encode()) for name in set(names)}
    salt = np.repeat(np.array([salts[name] for name in names], np.uint64), bag.sizes())
    named, keys = np.flatnonzero(salt), bag.keys.copy()
    in_body = np.repeat([name in BODY_FIELDS for name in names], bag.sizes())[named]
    families = np.where(in_body, keys[named] & FAMILY_MASK, np.uint64(HEADERS))
    keys[named] = chained(salt[named], keys[named]) & ~FAMILY_MASK | families
    return Bag(keys, ONCE, bag.starts[offsets(np.array([len(message) for message in messages]))])


def word_scores(message: Passages, feature_scores: Floats) -> list[tuple[str, Floats]]:
    """The scores along one message's features, by word. Each word of a pair gets half of the pair's."""
    texts = Strings.of(list(message.values()))
    bag, origins = traced_features(texts, rich=True, grams=False)
    totals = np.zeros_like(feature_scores)
    for side in origins.T:
        np.add.at(totals, side, feature_scores / 2)
    steps = []
    for row, name in enumerate(message):
        tokens, span = scan_text(texts, row), slice(*bag.starts[row : row + 2])
        words = dict(zip(tokens.keys.tolist(), tokens.words(), strict=True))
        for key, scores in zip(bag.keys[span], totals[span], strict=True):
            if key & FAMILY_MASK == TOKENS and scores.any():
                steps.append((words[key] if name == TEXT else f"{name}: {words[key]}", scores))
    return steps
