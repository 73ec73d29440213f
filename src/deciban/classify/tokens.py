"""Texts become tokens, and tokens become features.

A token is a run of letters, marks and digits; or one character of a script that is written without
spaces; or one other visible character. The features are the tokens, the pairs of neighbouring tokens with
the text's start and end, and the character 4-grams of `<token>`.
"""

from typing import NamedTuple

import numpy as np

from deciban.classify.arrays import Bytes, Codes, Floats, Keys, Places
from deciban.classify.bags import FAMILY_MASK, GRAMS, ONCE, PAIRS, Bag
from deciban.classify.characters import FLAG_BITS, LETTER, SKIPPED, TABLE, VISIBLE, decode, scannable
from deciban.classify.hashing import MULTIPLIER, chain, mix
from deciban.classify.strings import Strings
from deciban.compiled import kernel

_SHORTEST_SPLIT, _LONGEST_SPLIT = 3, 24  # the tokens that give 4-grams, in characters
_EDGE = np.uint64(1)  # stands before the first token or character, and after the last
_ZERO, _ONE = np.uint64(0), np.uint64(1)
_CHARACTER_BITS = np.uint64(21)
_THREE_CHARACTERS = np.uint64((1 << 63) - 1)
_FEATURES_A_BYTE = 2  # at most: a token and a pair for each of "!?!?"
_UNTRACED: Codes = np.empty((0, 2), np.int32)


@kernel()
def _scan(data: Bytes, at: int, stop: int, table: Codes, letters: Codes, hashes: Keys, ends: Codes) -> int:
    """Token t, from 1, gets `hashes[t]` and the folded `letters[ends[t - 1]:ends[t]]`. Returns their number.

    Fast because no branch depends on where a token ends: every character writes out the token so far.
    """
    token, kept, previous, running = _ONE, _ZERO, _ZERO, _ZERO
    ends[0] = 0
    while at < stop:
        code = np.int64(data[np.uint64(at)])
        if code < 0x80:
            at += 1
        else:
            code, at = decode(data, at)  # type: ignore[assignment]
            if table[code] & SKIPPED:
                continue
        entry = np.uint64(table[np.uint64(code)])
        letter = entry >> np.uint64(FLAG_BITS)
        continues = (previous & entry & np.uint64(LETTER)) >> _ONE
        hashes[token], ends[token], letters[kept] = running, kept, letter
        token += (previous & np.uint64(VISIBLE)) - continues
        kept += entry & np.uint64(VISIBLE)
        running = (running & (_ZERO - continues) ^ letter) * MULTIPLIER
        previous = entry
    hashes[token], ends[token] = running, kept
    token += previous & np.uint64(VISIBLE)
    for finished in range(_ONE, token):
        hashes[finished] = mix(hashes[finished]) & ~FAMILY_MASK
    return int(np.int64(token)) - 1


@kernel(inner=True)
def _slot_of(key: np.uint64, slots: Codes, mask: np.uint64, keys: Keys, first: int) -> np.uint64:
    """Where this row has the key, or else a free slot. Entries of earlier rows count as free."""
    slot = (key >> np.uint64(8)) & mask
    while (slots[slot] >= first) & (keys[np.uint64(max(slots[slot], first))] != key):
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel(inner=True)
def _put(key: np.uint64, slots: Codes, mask: np.uint64, keys: Keys, first: int, count: int) -> int:
    """The key's place among the row's features: `count` if it is new."""
    slot = _slot_of(key, slots, mask, keys, first)
    place: int = slots[slot] if slots[slot] >= first else count
    keys[np.uint64(count)] = key
    slots[slot] = place
    return place


@kernel()
def _extract(
    data: Bytes, starts: Places, stops: Places, table: Codes, rich: bool, grams: bool,
    letters: Codes, hashes: Keys, ends: Codes, slots: Codes,
    keys: Keys, amounts: Floats, origins: Codes, places: Codes, bounds: Places,
) -> None:  # fmt: skip
    """Each row's distinct features. `amounts` and `origins` are filled unless they are empty."""
    count = 1  # place 0 stays unused, so that a zeroed slot is free
    for row in range(len(starts)):
        tokens = _scan(data, starts[row], stops[row], table, letters, hashes, ends)
        first, size = count, 16
        while size < 4 * tokens + 2 * grams * (stops[row] - starts[row]) and size < len(slots):
            size *= 2
        mask = np.uint64(size - 1)
        hashes[0] = hashes[tokens + 1] = _EDGE
        for token in range(1, tokens + 1):
            place = _put(hashes[token], slots, mask, keys, first, count)
            is_new = place == count
            if len(amounts):
                amounts[np.uint64(count)] = 0
                amounts[np.uint64(place)] += 1
            if len(origins):
                places[token] = origins[count, 0] = origins[count, 1] = place - 1
            count += is_new
            if grams and is_new and _SHORTEST_SPLIT <= ends[token] - ends[token - 1] <= _LONGEST_SPLIT:
                at, end = ends[token - 1], ends[token]
                window = (_EDGE << _CHARACTER_BITS | np.uint64(letters[at])) << _CHARACTER_BITS
                window |= np.uint64(letters[at + 1])
                for position in range(at + 2, end + 1):
                    letter = np.uint64(letters[position]) if position < end else _EDGE
                    gram = chain(window, letter) & ~FAMILY_MASK | np.uint64(GRAMS)
                    if len(origins):
                        origins[count, 0] = origins[count, 1] = place - 1
                    count += _put(gram, slots, mask, keys, first, count) == count
                    window = (window << _CHARACTER_BITS | letter) & _THREE_CHARACTERS
        pairs = tokens + 1 if rich and tokens else 0
        for token in range(pairs):  # in a loop of their own, the hashes do not wait for the look-ups
            hashes[token] = chain(hashes[token], hashes[token + 1]) & ~FAMILY_MASK | np.uint64(PAIRS)
        for token in range(pairs):
            if len(origins):
                origins[count, 0], origins[count, 1] = places[max(token, 1)], places[min(token + 1, tokens)]
            count += _put(hashes[token], slots, mask, keys, first, count) == count
        bounds[row + 1] = count - 1


def _scratch(size: int) -> tuple[Codes, Keys, Codes]:
    return np.empty(size + 2, np.int32), np.empty(size + 2, np.uint64), np.empty(size + 2, np.int32)


def _features(texts: Strings, rich: bool, grams: bool, counted: bool, traced: bool) -> tuple[Bag, Codes]:
    texts = scannable(texts)
    starts, stops = texts.spans()
    if len(starts) == 1:  # NumPy's reductions would take longer than a short text does
        longest = total = int(stops[0] - starts[0])
    else:
        longest, total = int((stops - starts).max(initial=0)), int((stops - starts).sum())
    most = _FEATURES_A_BYTE if rich else 1
    room = most * total + len(starts) + 2
    keys, bounds = np.empty(room, np.uint64), np.zeros(len(starts) + 1, np.int64)
    amounts = np.empty(room) if counted else ONCE
    origins = np.empty((room, 2), np.int32) if traced else _UNTRACED
    places = np.empty(longest + 2 if traced else 0, np.int32)
    slots = np.zeros(1 << (2 * most * longest + 16).bit_length(), np.int32)
    letters, hashes, ends = _scratch(longest)
    outputs = keys, amounts, origins, places, bounds
    _extract(texts.data, starts, stops, TABLE, rich, rich and grams, letters, hashes, ends, slots, *outputs)
    used = slice(1, bounds[-1] + 1)
    return Bag(keys[used], amounts[used], bounds), origins[used]


def text_features(texts: Strings, *, rich: bool, counted: bool = False, grams: bool = True) -> Bag:
    """Each text's tokens, `counted` or just present; or, if `rich`, their pairs and `grams` too."""
    return _features(texts, rich, grams, counted, False)[0]


def traced_features(
    texts: Strings, *, rich: bool, counted: bool = False, grams: bool = True
) -> tuple[Bag, Codes]:
    """The features, and for each the places in the bag of the two tokens that it came from.

    All but a pair of tokens name the same one twice.
    """
    return _features(texts, rich, grams, counted, True)


class Tokens(NamedTuple):
    """The tokens of one text, in order."""

    keys: Keys
    letters: str
    ends: Codes

    def word(self, token: int) -> str:
        return self.letters[self.ends[token] : self.ends[token + 1]]

    def words(self) -> list[str]:
        return [self.word(token) for token in range(len(self.keys))]


def scan_text(texts: Strings, row: int = 0) -> Tokens:
    text = scannable(texts[row : row + 1])
    start, stop = (int(bound[0]) for bound in text.spans())
    letters, hashes, ends = _scratch(stop - start)
    count = _scan(text.data, start, stop, TABLE, letters, hashes, ends)
    folded = letters[: ends[count]].tobytes().decode("utf-32-le")
    return Tokens(hashes[1 : count + 1], folded, ends[: count + 1])


def tokenize(text: str) -> list[str]:
    """The tokens that the classifier sees in a text.

    >>> tokenize("Ünïcode C++ 退款 👍")
    ['ünïcode', 'c', '+', '+', '退', '款', '👍']
    """
    return scan_text(Strings.of([text])).words()
