"""The samplers' loops. Random numbers are a hash of a counter, so threads do not change the result."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deciban.compiled import kernel
from deciban.network.engine.triangulate import Floats, Ints

Codes = NDArray[np.uint16]


class Families(NamedTuple):
    """Each variable's parents and then itself, and where its table starts."""

    sizes: Ints
    starts: Ints
    members: Ints
    offsets: Ints


@kernel(inner=True)
def _uniform(key: Any, counter: int) -> Any:
    """SplitMix64 (Steele, Lea and Flood, 2014), as a float in [0, 1)."""
    bits = key + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel()
def accumulate_rows(families: Families, tables: Floats) -> None:
    """Turn each row into its running sums, which end at exactly 1."""
    for variable in range(len(families.sizes)):
        size = families.sizes[variable]
        for start in range(families.offsets[variable], families.offsets[variable + 1], size):
            row = tables[start : start + size]
            for state in range(1, size):
                row[state] += row[state - 1]
            for state in range(size):
                row[state] /= row[size - 1]


@kernel()
def forward(
    families: Families,
    order: Ints,
    cumulative: Floats,
    log_ratios: Floats,
    weighed: NDArray[np.bool_],
    states: Ints,
    keys: NDArray[np.uint64],
    first: int,
    codes: Codes,
    column: int,
    rows: NDArray[np.uint32],
    log_weights: Floats,
    best_seen: Floats,
) -> None:
    """Draw a block of samples into `codes` from `column` on, a variable at a time to stay in cache."""
    count = len(log_weights)
    for variable in order:
        own, size, key = codes[variable][column:], families.sizes[variable], keys[variable]
        for sample in range(count):
            rows[sample] = 0
        for at in range(families.starts[variable], families.starts[variable + 1] - 1):
            parent, scale = codes[families.members[at]][column:], families.sizes[families.members[at + 1]]
            for sample in range(count):
                rows[sample] = (rows[sample] + parent[sample]) * scale
        table, observed = cumulative[families.offsets[variable] :], states[variable]
        if observed >= 0:
            for sample in range(count):
                own[sample] = observed
        else:
            for sample in range(count):
                draw, state = _uniform(key, first + sample), 0
                for below in range(size - 1):
                    state += table[np.uint32(rows[sample] + below)] <= draw
                own[sample] = state
        if weighed[variable]:
            table, best = log_ratios[families.offsets[variable] :], -math.inf
            for sample in range(count):
                ratio = table[rows[sample] + own[sample]]
                log_weights[sample] += ratio
                if ratio > best:
                    best = ratio
            best_seen[variable] = best


@kernel()
def tally(codes: Codes, weights: Floats, offsets: Ints, sums: Floats) -> None:
    """Add each sample's weight, and its square, to each of its states: `sums` is (state, 2)."""
    for variable in range(len(codes)):
        own, part = codes[variable], sums[offsets[variable] :]
        for sample in range(len(weights)):
            part[own[sample], 0] += weights[sample]
            part[own[sample], 1] += weights[sample] * weights[sample]


@kernel()
def gibbs(
    families: Families,
    log_tables: Floats,
    touching: Ints,
    touch_starts: Ints,
    free: Ints,
    state: Ints,
    rows: Ints,
    keys: NDArray[np.uint64],
    first: int,
    sweeps: int,
    scores: Floats,
    offsets: Ints,
    counts: Floats,
) -> None:
    """Redraw each free variable given its Markov blanket. `touching` is (table, the variable's stride in
    it), and `rows` each table's current entry."""
    for sweep in range(first, first + sweeps):
        for variable in free:
            size, top, total = families.sizes[variable], -math.inf, 0.0
            for option in range(size):
                scores[option] = 0.0
                for at in range(touch_starts[variable], touch_starts[variable + 1]):
                    shift = (option - state[variable]) * touching[at, 1]
                    scores[option] += log_tables[rows[touching[at, 0]] + shift]
                top = max(top, scores[option])
            for option in range(size):
                total += math.exp(scores[option] - top)
                scores[option] = total
            draw, chosen = _uniform(keys[variable], sweep) * total, 0
            for option in range(size - 1):
                chosen += scores[option] <= draw
            for at in range(touch_starts[variable], touch_starts[variable + 1]):
                rows[touching[at, 0]] += (chosen - state[variable]) * touching[at, 1]
            state[variable] = chosen
        for variable in range(len(state)):
            counts[offsets[variable] + state[variable]] += 1
