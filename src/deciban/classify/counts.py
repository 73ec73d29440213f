"""How much of each feature each class has had. Learning adds, forgetting subtracts, merging sums."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deciban.classify.arrays import Codes, Flags, Floats, Keys, Places, even_slices
from deciban.classify.bags import FAMILIES, FAMILY_MASK, Bag
from deciban.compiled import kernel, prefetch
from deciban.threads import map_threads

#: What is left of a count after subtracting is taken as nothing, below this share of the count.
ROUNDING = 1e-9
AHEAD = 16  # how many look-ups early the memory is asked for
_MERGED_AT_ONCE = 1 << 19


class Totals(NamedTuple):
    """What smoothing needs to know about all of a column's features."""

    amounts: Floats  # (family, class)
    features: Floats  # (family,): how many distinct ones there are


@dataclass(frozen=True)
class Counts:
    """The counts that are not zero, sorted by key and then by class, so equal counts are equal arrays."""

    keys: Keys
    classes: Codes
    values: Floats

    @classmethod
    def blank(cls, size: int = 0) -> "Counts":
        return cls(np.empty(size, np.uint64), np.empty(size, np.int32), np.empty(size))

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, entries: slice | Flags) -> "Counts":
        return Counts(self.keys[entries], self.classes[entries], self.values[entries])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Counts) and all(map(np.array_equal, self.arrays, other.arrays))

    def __getstate__(self) -> dict[str, object]:
        return {"keys": self.keys, "classes": self.classes, "values": self.values}

    @property
    def arrays(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        return self.keys, self.classes, self.values

    def renumbered(self, places: Codes) -> "Counts":
        """The same counts with class c as `places[c]`, which must keep the classes' order."""
        return Counts(self.keys, places[self.classes], self.values)

    def totals(self, class_count: int) -> Totals:
        totals = Totals(np.zeros((FAMILIES, class_count)), np.zeros(FAMILIES))
        _sum_families(*self.arrays, *totals)
        return totals

    def firsts(self) -> Places:
        """Each feature's first entry."""
        return np.flatnonzero(np.concatenate([[len(self) > 0], self.keys[1:] != self.keys[:-1]]))

    @cached_property
    def directory(self) -> Codes:
        """For each value of a key's top bits, the first entry that has it."""
        return _bucket_starts(self.keys)

    def locate(self, keys: Keys) -> Codes:
        """Each key's first entry, or -1."""
        entries = np.empty(len(keys), np.int32)
        _locate(keys, self.directory, bucket_shift(self.directory), self.keys, entries)
        return entries

    def pick(self, keys: Keys, classes: Places, values: Floats | None = None) -> Floats:
        """Each key's counts in its own row of `classes`; or other `values` that run along the entries."""
        found = np.zeros(classes.shape)
        chosen = self.values if values is None else values
        _pick(keys, classes, self.locate(keys), self.keys, self.classes, chosen, found)
        return found

    def feature_totals(self, keys: Keys) -> Floats:
        """The counts of some features, summed over the classes."""
        running: Floats = np.concatenate([[0], np.cumsum(self.values)])
        return running[np.searchsorted(self.keys, keys, "right")] - running[np.searchsorted(self.keys, keys)]

    def dense(self, keys: Keys, class_count: int) -> Floats:
        """The counts of some features, by (feature, class)."""
        table = np.zeros((len(keys), class_count))
        _spread_out(keys, self.locate(keys), *self.arrays, table)
        return table


@kernel()
def _sum_families(keys: Keys, classes: Codes, values: Floats, amounts: Floats, features: Floats) -> None:
    for entry in range(len(keys)):
        family = keys[entry] & FAMILY_MASK
        amounts[family, np.uint64(classes[entry])] += values[entry]
        features[family] += (entry == 0) | (keys[entry] != keys[entry - 1])


# Keys are hashes, so their top bits spread them evenly. That sorts them and finds them in constant time.


def bucket_shift(starts: Codes) -> int:
    return 65 - (len(starts) - 1).bit_length()


def _bucket_starts(keys: Keys) -> Codes:
    starts = np.zeros((1 << max(1, len(keys).bit_length() - 1)) + 1, np.int32)
    _count_buckets(keys, bucket_shift(starts), starts)
    return starts


@kernel()
def _count_buckets(keys: Keys, shift: int, starts: Codes) -> None:
    for key in keys:
        starts[(key >> np.uint64(shift)) + np.uint64(1)] += 1
    for bucket in range(1, len(starts)):
        starts[bucket] += starts[bucket - 1]


@kernel(inner=True)
def find_entry(key: np.uint64, entry: int, keys: Keys) -> int:
    """The key's first entry, searching from its bucket's; or -1."""
    while entry < len(keys) and keys[np.uint64(entry)] < key:
        entry += 1
    return entry if entry < len(keys) and keys[np.uint64(entry)] == key else -1


@kernel()
def _locate(wanted: Keys, directory: Codes, shift: int, keys: Keys, entries: Codes) -> None:
    for at in range(len(wanted)):
        entries[at] = directory[wanted[at] >> np.uint64(shift)]
    for at in range(len(wanted)):
        prefetch(keys, entries[min(at + AHEAD, len(wanted) - 1)])
        entries[at] = find_entry(wanted[at], entries[at], keys)


@kernel()
def _spread_out(
    wanted: Keys, entries: Codes, keys: Keys, classes: Codes, values: Floats, table: Floats
) -> None:
    for at in range(len(wanted)):
        entry = entries[at]
        while 0 <= entry < len(keys) and keys[entry] == wanted[at]:
            table[at, classes[entry]] = values[entry]
            entry += 1


@kernel()
def _pick(
    wanted: Keys, labels: Places, entries: Codes, keys: Keys, classes: Codes, values: Floats, found: Floats
) -> None:
    for at in range(len(wanted)):
        for choice in range(labels.shape[1] if entries[at] >= 0 else 0):
            label = labels[at, choice]
            low, high = np.int64(entries[at]), min(len(keys) - 1, entries[at] + label)
            while low < high:
                middle = (low + high) // 2
                if keys[middle] == wanted[at] and classes[middle] < label:
                    low = middle + 1
                else:
                    high = middle
            if keys[low] == wanted[at] and classes[low] == label:
                found[at, choice] = values[low]


@kernel()
def _add_up(
    features: Keys, amounts: Floats, starts: Places, labels: Codes, weights: Floats,
    slots: Codes, keys: Keys, classes: Codes, values: Floats,
) -> int:  # fmt: skip
    """One entry for each feature of each class. A slot holds the latest entry of its key."""
    mask = np.uint64(len(slots) - 1)
    count = first = 1  # entry 0 stays unused, so that a zeroed slot is free
    for row in range(len(labels)):
        if row and labels[row] != labels[row - 1]:
            first = count
        for at in range(starts[row], starts[row + 1]):
            prefetch(slots, (features[min(at + AHEAD, len(features) - 1)] >> np.uint64(8)) & mask)
            key = features[np.uint64(at)]
            slot = (key >> np.uint64(8)) & mask
            while (slots[slot] >= first) & (keys[np.uint64(slots[slot])] != key):
                slot = (slot + np.uint64(1)) & mask
            entry = slots[slot] if slots[slot] >= first else count
            keys[count], classes[count], values[count] = key, labels[row], 0
            values[np.uint64(entry)] += weights[row] * (amounts[at] if len(amounts) else 1)
            slots[slot] = entry
            count += entry == count
    return count


@kernel()
def _sort(
    keys: Keys, classes: Codes, values: Floats, starts: Codes, shift: int,
    sorted_keys: Keys, sorted_classes: Codes, sorted_values: Floats, order: Codes,
) -> None:  # fmt: skip
    """Deal the entries into buckets, then finish by insertion. Equal keys keep their order."""
    for entry in range(len(keys)):
        bucket = keys[entry] >> np.uint64(shift)
        order[np.uint64(starts[bucket])] = entry
        starts[bucket] += 1
    for place in range(len(keys)):
        sorted_keys[place] = keys[np.uint64(order[place])]
    for place in range(1, len(keys)):
        key, entry, at = sorted_keys[place], order[place], place
        while at and sorted_keys[at - 1] > key:
            sorted_keys[at], order[at] = sorted_keys[at - 1], order[at - 1]
            at -= 1
        sorted_keys[at], order[at] = key, entry
    for place in range(len(keys)):
        source = np.uint64(order[place])
        sorted_classes[place], sorted_values[place] = classes[source], values[source]


def count_bag(bag: Bag, labels: Codes, weights: Floats) -> Counts:
    """Count rows that come in the order of their classes."""
    size = len(bag.keys)
    found = Counts.blank(size + 2)
    slots = np.zeros(1 << (size + size // 4).bit_length(), np.int32)
    found = found[1 : _add_up(bag.keys, bag.amounts, bag.starts, labels, weights, slots, *found.arrays)]
    starts, ordered = _bucket_starts(found.keys), Counts.blank(len(found))
    _sort(*found.arrays, starts, bucket_shift(starts), *ordered.arrays, np.empty(len(found), np.int32))
    return ordered


@kernel()
def _merge(
    keys_a: Keys, classes_a: Codes, values_a: Floats, keys_b: Keys, classes_b: Codes, values_b: Floats,
    sign: float, keys: Keys, classes: Codes, values: Floats,
) -> int:  # fmt: skip
    """a + sign·b, without a branch on which side is next. Returns the entries' number, or -1 if negative."""
    one = np.uint64(1)
    a = b = count = np.uint64(0)
    negative = False
    while a < np.uint64(len(keys_a)) and b < np.uint64(len(keys_b)):
        same_key = keys_a[a] == keys_b[b]
        from_a = (keys_a[a] < keys_b[b]) | (same_key & (classes_a[a] <= classes_b[b]))
        from_b = (keys_b[b] < keys_a[a]) | (same_key & (classes_b[b] <= classes_a[a]))
        held = values_a[a] * from_a
        value = held + sign * values_b[b] * from_b
        keys[count], values[count] = min(keys_a[a], keys_b[b]), value
        classes[count] = classes_b[b] + (classes_a[a] - classes_b[b]) * from_a
        negative |= value < -ROUNDING * held
        count += np.uint64(value > ROUNDING * held)
        a += np.uint64(from_a)
        b += np.uint64(from_b)
    while a < np.uint64(len(keys_a)):
        keys[count], classes[count], values[count] = keys_a[a], classes_a[a], values_a[a]
        a, count = a + one, count + one
    while b < np.uint64(len(keys_b)):
        keys[count], classes[count], values[count] = keys_b[b], classes_b[b], values_b[b]
        b, count = b + one, count + one
        negative |= sign < 0
    return -1 if negative else np.int64(count)  # type: ignore[return-value]


def _combined(first: Counts, second: Counts, sign: float) -> Counts | None:
    """Ranges of keys merge side by side, and then close up."""
    result = Counts.blank(len(first) + len(second))
    larger = max(first, second, key=len)
    cuts = larger.keys[[part.start for part in even_slices(len(larger), _MERGED_AT_ONCE)][1:]]
    a, b = ([0, *np.searchsorted(side.keys, cuts), len(side)] for side in (first, second))

    def merge_range(at: int) -> int:
        sides = *first[a[at] : a[at + 1]].arrays, *second[b[at] : b[at + 1]].arrays
        return _merge(*sides, sign, *result[a[at] + b[at] :].arrays)

    sizes = map_threads(merge_range, range(len(cuts) + 1))
    if min(sizes) < 0:
        return None

    def close_up(array: Keys | Codes | Floats) -> None:
        used = sizes[0]
        for at, size in enumerate(sizes[1:], 1):
            array[used : used + size] = array[a[at] + b[at] :][:size]
            used += size

    if len(sizes) > 1:
        map_threads(close_up, result.arrays)
    return result[: sum(sizes)]


def add(parts: Sequence[Counts]) -> Counts:
    """The sum of several counts."""
    parts = [part for part in parts if len(part)] or [Counts.blank()]
    while len(parts) > 1:
        parts = map_threads(_add_two, [parts[at : at + 2] for at in range(0, len(parts), 2)])
    return parts[0]


def _add_two(parts: Sequence[Counts]) -> Counts:
    both = _combined(parts[0], parts[1], 1.0) if len(parts) == 2 else parts[0]
    assert both is not None
    return both


def subtract(whole: Counts, part: Counts) -> Counts | None:
    """What is left, or None if a count would be negative."""
    return _combined(whole, part, -1.0)


def without_rarest(counts: Counts, size: int) -> Counts:
    """About `size` entries: those of the commonest features. A key's own bits break ties."""
    parts = [counts[part] for part in whole_features(counts)]

    def ranks(part: Counts) -> Floats:
        firsts = part.firsts()
        luck = (part.keys[firsts] >> np.uint64(8) & np.uint64(0xFFFFF)) * 2.0**-40
        return np.repeat(np.add.reduceat(part.values, firsts) * (1 + luck), np.diff(firsts, append=len(part)))

    # Keys are hashes, so any one range of them is a fair sample.
    least = np.quantile(ranks(parts[0]), 1 - size / len(counts), method="lower")
    kept = np.concatenate(map_threads(lambda part: ranks(part) > least, parts))
    return Counts(*map_threads(lambda array: array[kept], counts.arrays))


def whole_features(counts: Counts) -> list[slice]:
    """Cut the entries into ranges that split no feature."""
    starts = [part.start for part in even_slices(len(counts), _MERGED_AT_ONCE)]
    cuts = [*dict.fromkeys(np.searchsorted(counts.keys, counts.keys[starts]).tolist()), len(counts)]
    return [slice(start, stop) for start, stop in pairwise(cuts)]
