"""A column of strings as one UTF-8 buffer, so that kernels can read it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from deciban.classify.arrays import Bytes, Codes, Keys, Places, offsets, slices
from deciban.classify.hashing import distinct, hash_spans
from deciban.compiled import kernel
from deciban.threads import map_threads

if TYPE_CHECKING:
    import polars as pl

_ENCODED_AT_ONCE = 1 << 16  # characters: small enough for the copies to stay in cache
_HASHED_AT_ONCE = 1 << 21

_AS_THEY_ARE = np.arange(256, dtype=np.uint8)
_CASE_AND_SPACE_IGNORED = np.frombuffer(bytes(range(256)).lower(), np.uint8).copy()
_CASE_AND_SPACE_IGNORED[list(b" \t\n\r\v\f")] = 0


@kernel()
def _flag_beyond_ascii(data: Bytes, starts: Places, ends: Places, flags: Bytes) -> None:
    for span in range(len(starts)):
        bits = np.uint8(0)
        for at in range(np.uint64(starts[span]), np.uint64(ends[span])):
            bits |= data[at]
        flags[span] = bits >> 7


@kernel()
def _copy_spans(data: Bytes, starts: Places, ends: Places, copy: Bytes, places: Places) -> None:
    for span in range(len(starts)):
        source, target = np.uint64(starts[span]), np.uint64(places[span])
        for byte in range(np.uint64(ends[span] - starts[span])):
            copy[target + np.uint64(byte)] = data[source + np.uint64(byte)]


@dataclass(frozen=True)
class Strings:
    """Row r holds the value `codes[r]`, which is `data[starts[v]:ends[v]]`. A gap is an empty value.

    Unless `exact` is set, values that differ only in letter case or outer spaces get the same hashes.
    """

    data: Bytes
    starts: Places
    ends: Places
    codes: Codes
    exact: bool = False

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Strings":
        """Raises TypeError if any item is not a string."""
        if len(texts) == 1:
            data = np.frombuffer(bytearray(texts[0], "utf-8", "replace"), np.uint8)
            bounds = np.array([0, len(data)])
            return cls(data, bounds[:1], bounds[1:], np.zeros(1, np.int32))
        sizes = np.fromiter(map(len, texts), np.int64, len(texts))
        data = np.empty(4 * int(sizes.sum()), np.uint8)  # pages that stay untouched cost nothing
        used = 0
        for part in slices(sizes, _ENCODED_AT_ONCE):
            joined = "".join(texts[part])
            if joined.isascii():
                encoded = joined.encode()
            else:
                each = [text.encode(errors="replace") for text in texts[part]]
                sizes[part], encoded = list(map(len, each)), b"".join(each)
            data[used : used + len(encoded)] = np.frombuffer(encoded, np.uint8)
            used += len(encoded)
        data.resize(used, refcheck=False)
        return cls._packed(data, sizes, np.arange(len(texts), dtype=np.int32))

    @classmethod
    def of_series(cls, series: "pl.Series", spell: "Callable[[pl.Series], pl.Series]") -> "Strings":
        """Each distinct cell once, as `spell` turns it into text."""
        import polars as pl

        cells = spell(series) if series.dtype.is_nested() or series.dtype == pl.Object else series
        codes, firsts = distinct(cells.hash().to_numpy())
        values = spell(cells.gather(firsts)).fill_null("")
        data = np.frombuffer(values.str.join("").cast(pl.Binary).item(), np.uint8).copy()
        return cls._packed(data, values.str.len_bytes().to_numpy().astype(np.int64), codes)

    @classmethod
    def joined(cls, parts: Sequence["Strings"]) -> "Strings":
        """The rows of all the parts, in a buffer of their own."""
        sizes = np.concatenate([part.ends - part.starts for part in parts])
        firsts = offsets(np.array([len(part.starts) for part in parts]))
        codes = [part.codes + first for part, first in zip(parts, firsts, strict=False)]
        packed = cls._packed(np.empty(sizes.sum(), np.uint8), sizes, np.concatenate(codes).astype(np.int32))
        for part, first in zip(parts, firsts, strict=False):
            _copy_spans(part.data, part.starts, part.ends, packed.data, packed.starts[first:])
        return replace(packed, exact=parts[0].exact)

    @classmethod
    def _packed(cls, data: Bytes, sizes: Places, codes: Codes) -> "Strings":
        bounds = offsets(sizes)
        return cls(data, bounds[:-1], bounds[1:], codes)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Places) -> "Strings":
        codes = self.codes[rows]
        if len(codes) >= len(self.starts):
            return replace(self, codes=codes)
        own = np.arange(len(codes), dtype=np.int32)
        return replace(self, starts=self.starts[codes], ends=self.ends[codes], codes=own)

    def spans(self) -> tuple[Places, Places]:
        """Where each row starts and ends in `data`."""
        return self.starts[self.codes], self.ends[self.codes]

    def sizes(self) -> Places:
        return (self.ends - self.starts)[self.codes]

    def longest(self) -> int:
        return int((self.ends - self.starts).max(initial=0))

    def value(self, code: int) -> str:
        return self.data[self.starts[code] : self.ends[code]].tobytes().decode()

    def values(self) -> list[str]:
        return [self.value(code) for code in range(len(self.starts))]

    def beyond_ascii(self) -> Places:
        """The values that hold other characters than ASCII's."""
        flags = np.empty(len(self.starts), np.uint8)
        _flag_beyond_ascii(self.data, self.starts, self.ends, flags)
        return flags.nonzero()[0]

    def rewritten(self, values: Places, rewrite: Callable[[str], str]) -> "Strings":
        """The column with a function applied to some of its values."""
        if not len(values):
            return self
        new = Strings.of([rewrite(self.value(code)) for code in values])
        both = Strings.joined([self, new])
        current = np.arange(len(self.starts))
        current[values] = len(self.starts) + np.arange(len(values))
        return replace(self, data=both.data, starts=both.starts[current], ends=both.ends[current])

    @cached_property
    def digests(self) -> Keys:
        """A quick hash of each value, which folds the case of ASCII letters only. A gap's is 0."""
        hashes = np.empty(len(self.starts), np.uint64)
        table = _AS_THEY_ARE if self.exact else _CASE_AND_SPACE_IGNORED
        map_threads(
            lambda part: hash_spans(self.data, self.starts[part], self.ends[part], table, hashes[part]),
            slices(self.ends - self.starts, _HASHED_AT_ONCE),
        )
        return hashes

    @cached_property
    def level_keys(self) -> Keys:
        """The hash of each value as a category. A gap's is 0."""
        from deciban.tables import fold_one

        return self.digests if self.exact else self.rewritten(self.beyond_ascii(), fold_one).digests
