"""The 64-bit hashes that stand for features, values and rows. Stored models depend on every constant."""

import numpy as np

from deciban.classify.arrays import Bytes, Codes, Keys, Places
from deciban.compiled import kernel

SEED = np.uint64(0x243F6A8885A308D3)
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_FINISH = np.uint64(0xD6E8FEB86659FD93)
_HALF = np.uint64(32)


@kernel(inner=True)
def mix(value: np.uint64) -> np.uint64:
    """Spread every bit of a value over all 64, one to one."""
    value = (value ^ (value >> _HALF)) * _FINISH
    value = (value ^ (value >> _HALF)) * _FINISH
    return value ^ (value >> _HALF)


@kernel(inner=True)
def chain(first: np.uint64, second: np.uint64) -> np.uint64:
    """The hash of two values in order."""
    return mix(first * MULTIPLIER + second)


@kernel()
def _chain_into(running: Keys, values: Keys) -> None:
    for at in range(len(running)):
        running[at] = chain(running[at], values[at])


def chained(*columns: Keys) -> Keys:
    """The hash of each row of equally long columns."""
    running = np.full(len(columns[0]), SEED)
    for column in columns:
        _chain_into(running, np.require(column, np.uint64, ["C", "W"]))
    return running


@kernel()
def hash_spans(data: Bytes, starts: Places, ends: Places, translation: Bytes, hashes: Keys) -> None:
    """Hash each span's translated bytes, less the spaces around them. An empty span gives 0."""
    for span in range(len(starts)):
        at, end = starts[span], ends[span]
        while at < end and translation[data[at]] == 0:
            at += 1
        while at < end and translation[data[end - 1]] == 0:
            end -= 1
        running = np.uint64(end - at)
        while at < end:
            word = np.uint64(0)
            if end - at >= 8:  # a fixed count unrolls
                for byte in range(8):
                    word |= np.uint64(translation[data[np.uint64(at + byte)]]) << np.uint64(8 * byte)
            else:
                for byte in range(end - at):
                    word |= np.uint64(translation[data[np.uint64(at + byte)]]) << np.uint64(8 * byte)
            running = (running ^ (running >> _HALF) ^ word) * MULTIPLIER + SEED
            at += 8
        hashes[span] = mix(running)


@kernel()
def _number_distinct(hashes: Keys, slots: Codes, codes: Codes, firsts: Places, seen: Keys) -> int:
    mask = np.uint64(len(slots) - 1)
    count = 0
    for at in range(len(hashes)):
        value = hashes[at]
        slot = (value * MULTIPLIER >> _HALF) & mask
        while slots[slot] and seen[slots[slot] - 1] != value:
            slot = (slot + np.uint64(1)) & mask
        if not slots[slot]:
            seen[count], firsts[count] = value, at
            count += 1
            slots[slot] = count
        codes[at] = slots[slot] - 1
    return count


def distinct(hashes: Keys) -> tuple[Codes, Places]:
    """Number the distinct values as they first appear: each item's number, and each number's first item."""
    size = len(hashes)
    codes, firsts = np.empty(size, np.int32), np.empty(size, np.int64)
    slots = np.zeros(1 << (size + size // 2).bit_length(), np.int32)
    # One signature serves Polars' read-only arrays and our own.
    frozen = hashes.view()
    frozen.flags.writeable = False
    return codes, firsts[: _number_distinct(frozen, slots, codes, firsts, np.empty(size, np.uint64))].copy()
