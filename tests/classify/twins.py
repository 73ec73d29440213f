"""Slow, obvious versions of the classifier's fast algorithms."""

import math
import unicodedata
from collections import Counter, defaultdict

import numpy as np

from deciban.classify import characters
from deciban.classify.characters import fold_text


def slow_tokens(text):
    tokens, in_word = [], False
    for character in fold_text(text):
        code, category = ord(character), unicodedata.category(character)
        if character == "\u200b" or category[0] == "Z" or category == "Cc":
            in_word = False
        elif category != "Cf" and not characters._within(code, characters._VARIATION_SELECTORS):
            is_letter = category[0] in "LMN" and not characters._within(
                code, characters._WRITTEN_WITHOUT_SPACES
            )
            if is_letter and in_word:
                tokens[-1] += character
            else:
                tokens.append(character)
            in_word = is_letter
    return tokens


def slow_families(text):
    """The sets of tokens, pairs and 4-grams."""
    tokens = slow_tokens(text)
    marked = [f"\0{token}\0" for token in tokens if 3 <= len(token) <= 24]
    pairs = set(zip([None, *tokens], [*tokens, None], strict=True)) if tokens else set()
    return [set(tokens), pairs, {word[at : at + 4] for word in marked for at in range(len(word) - 3)}]


def slow_text_terms(texts, labels, classes, text):
    """The default kind's unscaled scores by (family, class, score), and each family's known features."""
    scores, known = np.zeros((3, len(classes), 3)), [0, 0, 0]
    learnt = [slow_families(each) for each in texts]
    for family, features in enumerate(slow_families(text)):
        counts = defaultdict(Counter)
        for families, label in zip(learnt, labels, strict=True):
            for feature in families[family]:
                counts[feature][label] += 1
        totals = sum(counts.values(), Counter())
        seen = features & set(counts)
        if family == 2 and not known[0] and 2 * len(seen) < len(features):
            continue
        known[family] = len(seen)
        for feature in seen:
            for at, label in enumerate(classes):
                own, others = counts[feature][label], counts[feature].total() - counts[feature][label]
                scores[family, at] += [
                    math.log((own + 0.03) / (totals[label] + 0.03 * len(counts))),
                    math.log((own + 1) / (totals[label] + len(counts))),
                    -math.log((others + 0.3) / (totals.total() - totals[label] + 0.3 * len(counts))),
                ]
    return scores, np.array(known)


def slow_text_probabilities(texts, labels, weights, text):
    classes = sorted(set(labels))
    terms, known = slow_text_terms(texts, labels, classes, text)
    scales = weights.lengths**-0.5 * ((1 + known) / weights.lengths) ** -weights.gamma
    scores = np.log([labels.count(label) + 1 for label in classes])
    if known.any():
        scores += weights.bias + np.einsum("fcs,fs,f->c", terms, weights.terms.reshape(3, 3), scales)
    return softmax(scores)


def slow_table_terms(rows, labels, classes, row, pairs):
    """The default kind's terms by (term, class), for rows that are tuples of categories."""

    def count(label=None, **cells):
        chosen = (r for r, own in zip(rows, labels, strict=True) if label in (None, own))
        return sum(all(r[int(name[1:])] == cell for name, cell in cells.items()) for r in chosen)

    def cell(*columns):
        return {f"x{at}": row[at] for at in columns}

    def chance(at, label):
        return (count(label, **cell(at)) + 5 * count(**cell(at)) / len(rows)) / (count(label) + 5)

    def lift(a, b, label):
        given = (count(label, **cell(a, b)) + 5 * chance(b, label)) / (count(label, **cell(a)) + 5)
        return math.log(given / chance(b, label))

    seen = [count(**cell(at)) > 0 for at in range(len(row))]
    singles = [[math.log(chance(at, c)) if seen[at] else 0 for c in classes] for at in range(len(row))]
    both = [
        [(lift(a, b, c) + lift(b, a, c)) / 2 if seen[a] and seen[b] else 0 for c in classes] for a, b in pairs
    ]
    return np.array(singles + both)


def softmax(scores):
    shifted = np.exp(scores - np.max(scores))
    return shifted / shifted.sum()
