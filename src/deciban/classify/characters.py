"""What each character is to the tokenizer, and its folded form.

A table answers for most characters one at a time. It is filled a block at a time, as texts need it. Only a
text with a character that expands, or that combines with its neighbour, goes through `fold_text`.
"""

import unicodedata

import numpy as np
from numpy.typing import NDArray

from deciban.classify.arrays import Bytes, Places
from deciban.classify.strings import Strings
from deciban.compiled import kernel

# An entry of the table: the folded code point, then these bits.
VISIBLE = 1  # part of a token
LETTER = 2  # runs of these make one token
SKIPPED = 4  # neither part of a token, nor the end of one
_NEEDS_CONTEXT = 8
_FILLED = 16
FLAG_BITS = 5

_BLOCK_BITS = 7
_LAST_CODE_POINT = 0x10FFFF
_ZERO_WIDTH_SPACE = "\u200b"
_VARIATION_SELECTORS = ((0xFE00, 0xFE0F), (0xE0100, 0xE01EF))
_JOINING_JAMO = ((0x1160, 0x11FF),)
_WRITTEN_WITHOUT_SPACES = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x0F00, 0x109F),  # Tibetan, Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x1950, 0x19DF),  # Tai Le, New Tai Lue
    (0x1A20, 0x1AAF),  # Tai Tham
    (0x1B00, 0x1B7F),  # Balinese
    (0x2E80, 0x312F),  # radicals, kana, bopomofo
    (0x31A0, 0x9FFF),  # Han
    (0xA000, 0xA4CF),  # Yi
    (0xA980, 0xA9FF),  # Javanese, more Myanmar
    (0xAA60, 0xAADF),  # more Myanmar, Tai Viet
    (0xF900, 0xFAFF),  # more Han
    (0x1AFF0, 0x1B16F),  # more kana
    (0x20000, 0x3FFFF),  # more Han
)

TABLE: NDArray[np.int32] = np.zeros(_LAST_CODE_POINT + 1, np.int32)


def fold_text(text: str) -> str:
    """NFKC with case folding.

    >>> fold_text("Straße ﬁn Ｘ")
    'strasse fin x'
    """
    normal = unicodedata.normalize("NFKC", text)
    folded = normal.casefold()
    return normal if folded == normal else unicodedata.normalize("NFKC", folded)


def _within(code: int, ranges: tuple[tuple[int, int], ...]) -> bool:
    return any(first <= code <= last for first, last in ranges)


def _entry(code: int) -> int:
    if 0x3400 <= code <= 0x9FFF:  # the many Han characters need no look-up
        return code << FLAG_BITS | _FILLED | VISIBLE
    folded = fold_text(chr(code))
    character = folded if len(folded) == 1 else chr(code)
    code, category = ord(character), unicodedata.category(character)
    if character == _ZERO_WIDTH_SPACE or category[0] == "Z" or category == "Cc":
        flags = 0
    elif category == "Cf" or _within(code, _VARIATION_SELECTORS):
        flags = SKIPPED
    else:
        in_words = category[0] in "LMN" and not _within(code, _WRITTEN_WITHOUT_SPACES)
        flags = VISIBLE | (LETTER if in_words else 0)
        if len(folded) > 1 or category[0] == "M" or _within(code, _JOINING_JAMO):
            flags |= _NEEDS_CONTEXT
    return code << FLAG_BITS | _FILLED | flags


def _fill(block: int) -> None:
    codes = range(block << _BLOCK_BITS, (block + 1) << _BLOCK_BITS)
    TABLE[codes.start : codes.stop] = [_entry(code) for code in codes]


_fill(0)


@kernel(inner=True)
def decode(data: Bytes, at: int) -> tuple[int, int]:
    """The code point that starts at a byte beyond ASCII, and where the next one starts."""
    lead = int(data[at])
    size = 2 + int(lead >= 0xE0) + int(lead >= 0xF0)
    code = np.int64(lead) & (0x7F >> size)
    for byte in range(1, size):
        code = code << 6 | (np.int64(data[at + byte]) & 0x3F)
    return code, at + size  # type: ignore[return-value]


@kernel()
def _survey(
    data: Bytes, starts: Places, ends: Places, table: NDArray[np.int32], unfilled: Bytes, needs_context: Bytes
) -> bool:
    complete = True
    for span in range(len(starts)):
        at, flags = starts[span], 0
        while at < ends[span]:
            if data[at] < 0x80:
                at += 1
                continue
            code, at = decode(data, at)
            flags |= table[code]
            if not table[code]:
                unfilled[code >> _BLOCK_BITS] = 1
                complete = False
        needs_context[span] = flags & _NEEDS_CONTEXT
    return complete


def _needing_context(texts: Strings, values: Places) -> Places:
    """Fill the table for these values, and pick those that it cannot fold."""
    unfilled = np.zeros(len(TABLE) >> _BLOCK_BITS, np.uint8)
    flags = np.empty(len(values), np.uint8)
    while not _survey(texts.data, texts.starts[values], texts.ends[values], TABLE, unfilled, flags):
        for block in unfilled.nonzero()[0].tolist():
            _fill(block)
    return values[flags.nonzero()[0]]


def scannable(texts: Strings) -> Strings:
    """The texts in a form in which `TABLE` folds every character rightly."""
    foreign = texts.beyond_ascii()
    if len(foreign) and len(hard := _needing_context(texts, foreign)):
        texts = texts.rewritten(hard, fold_text)
        _needing_context(texts, hard)  # folding can bring in new characters
    return texts
