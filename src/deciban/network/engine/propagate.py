"""Three ways to run a plan: one case, many cases side by side, and one case in logarithms.

The first two never rescale. With no factor above one, whatever underflows on the way is negligible
unless the total itself is tiny, and then the caller runs the third.
"""

import math

import numpy as np
from numpy.typing import NDArray

from deciban.compiled import kernel
from deciban.network.engine.plan import (
    ACTION,
    ARGUMENT,
    BIG,
    DIVIDE,
    INNER,
    LINK,
    LOAD,
    MAP,
    MAXIMISE,
    NORMALISE,
    OBSERVE,
    OUTER,
    SMALL,
    SMALL_SIZE,
    STRIDE,
    SUM,
    TOTAL,
)
from deciban.network.engine.triangulate import Floats, Ints

Maps = NDArray[np.uint32]


@kernel(inner=True)
def _multiply(big: Floats, small: Floats, inner: Maps, stride: int) -> None:
    if stride == 0:
        value = small[0]
        for entry in range(len(inner)):
            big[entry] *= value
    elif stride == 1:
        for entry in range(len(inner)):
            big[entry] *= small[entry]
    else:
        for entry in range(len(inner)):
            big[entry] *= small[inner[entry]]


@kernel(inner=True, fastmath={"reassoc"})
def _add(big: Floats, small: Floats, inner: Maps, stride: int) -> None:
    if stride == 0:
        total = 0.0
        for entry in range(len(inner)):
            total += big[entry]
        small[0] += total
    elif stride == 1:
        for entry in range(len(inner)):
            small[entry] += big[entry]
    else:
        for entry in range(len(inner)):
            small[inner[entry]] += big[entry]


@kernel(inner=True)
def _maximise(big: Floats, small: Floats, inner: Maps) -> None:
    for entry in range(len(inner)):
        small[inner[entry]] = max(small[inner[entry]], big[entry])


@kernel()
def run(steps: Ints, links: Ints, maps: Maps, values: Floats, states: Ints, work: Floats) -> float:
    """Run the steps on the workspace, and return the total."""
    total = 0.0
    for index in range(len(steps)):
        step = steps[index]
        action, size = step[ACTION], step[SMALL_SIZE]
        small = values[step[SMALL] :] if action == LOAD else work[step[SMALL] :]
        if action == TOTAL:
            total, small[0] = small[0], 1.0
        elif action == DIVIDE:
            fresh = work[step[ARGUMENT] :]
            for entry in range(size):
                small[entry] = fresh[entry] / small[entry] if small[entry] > 1e-300 else 0.0
        elif action == NORMALISE:
            mass = 1e-300
            for entry in range(size):
                mass += small[entry]
            for entry in range(size):
                small[entry] /= mass
        elif action != OBSERVE or states[step[ARGUMENT]] >= 0:
            if action in (OBSERVE, SUM, MAXIMISE):
                for entry in range(size):
                    small[entry] = 0.0
            if action == OBSERVE:
                small[states[step[ARGUMENT]]] = 1.0
            link = links[step[LINK]]
            inner, outer = maps[link[MAP] : link[MAP] + link[INNER]], maps[link[MAP] + link[INNER] :]
            for block in range(link[OUTER]):
                big = work[link[BIG] + block * len(inner) :]
                if action == SUM:
                    _add(big, small[outer[block] :], inner, link[STRIDE])
                elif action == MAXIMISE:
                    _maximise(big, small[outer[block] :], inner)
                else:
                    _multiply(big, small[outer[block] :], inner, link[STRIDE])
    return total


@kernel(inner=True)
def _run_lanes(
    steps: Ints, links: Ints, maps: Maps, states: NDArray[np.int32], first: int, work: Floats, totals: Floats
) -> None:
    """As `run`, for the cases from `first` on. The workspace is (entry, case), so every loop is SIMD."""
    lanes, cases = work.shape[1], min(work.shape[1], len(totals) - first)
    for index in range(len(steps)):
        step = steps[index]
        action, size, small = step[ACTION], step[SMALL_SIZE], work[step[SMALL] :]
        if action == TOTAL:
            for lane in range(cases):
                totals[first + lane], small[0, lane] = small[0, lane], 1.0
        elif action == DIVIDE:
            for entry in range(size):
                old, fresh = small[entry], work[step[ARGUMENT] + entry]
                for lane in range(lanes):
                    old[lane] = fresh[lane] / max(old[lane], 1e-300)
        elif action == NORMALISE:
            mass = work[len(work) - 1]  # the scratch table is free by now
            for lane in range(lanes):
                mass[lane] = 1e-300
            for entry in range(size):
                for lane in range(lanes):
                    mass[lane] += small[entry, lane]
            for entry in range(size):
                for lane in range(lanes):
                    small[entry, lane] /= mass[lane]
        else:
            if action == SUM:
                for entry in range(size):
                    for lane in range(lanes):
                        small[entry, lane] = 0.0
            elif action == OBSERVE:
                found = states[step[ARGUMENT]][first:]
                for entry in range(size):
                    for lane in range(cases):
                        small[entry, lane] = (found[lane] < 0) | (found[lane] == entry)
            link = links[step[LINK]]
            inner, outer = maps[link[MAP] : link[MAP] + link[INNER]], maps[link[MAP] + link[INNER] :]
            for block in range(link[OUTER]):
                big = work[link[BIG] + block * len(inner) :]
                for entry in range(len(inner)):
                    mapped = outer[block] + inner[entry]
                    if action == SUM:
                        for lane in range(lanes):
                            small[mapped, lane] += big[entry, lane]
                    else:
                        for lane in range(lanes):
                            big[entry, lane] *= small[mapped, lane]


@kernel()
def run_cases(
    steps: Ints,
    links: Ints,
    maps: Maps,
    loaded: Floats,
    states: NDArray[np.int32],
    begin: int,
    end: int,
    work: Floats,
    totals: Floats,
    answers: Floats,
) -> None:
    """Answer the cases from `begin` to `end`. `states` is (variable, case), `answers` (entry, case)."""
    lanes = work.shape[1]
    for first in range(begin, end, lanes):
        for entry in range(len(answers), len(loaded)):
            value = loaded[entry]
            for lane in range(lanes):
                work[entry, lane] = value
        _run_lanes(steps, links, maps, states, first, work, totals[:end])
        for entry in range(len(answers)):
            target = answers[entry][first:]
            for lane in range(min(lanes, end - first)):
                target[lane] = work[entry, lane]


@kernel(inner=True)
def log_add(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high + math.log1p(math.exp(low - high)) if low > high - 40.0 else high


@kernel(inner=True)
def across_logs(action: int, link: Ints, maps: Maps, small: Floats, size: int, work: Floats) -> None:
    """Sum or maximise a bucket onto a small table, or multiply that into the bucket: in logarithms."""
    if action in (SUM, MAXIMISE):
        for entry in range(size):
            small[entry] = -math.inf
    inner, outer = maps[link[MAP] : link[MAP] + link[INNER]], maps[link[MAP] + link[INNER] :]
    for block in range(link[OUTER]):
        big, part = work[link[BIG] + block * len(inner) :], small[outer[block] :]
        if action == MAXIMISE:
            _maximise(big, part, inner)
        elif action == SUM:
            for entry in range(len(inner)):
                part[inner[entry]] = log_add(part[inner[entry]], big[entry])
        else:
            for entry in range(len(inner)):
                big[entry] += part[inner[entry]]


@kernel()
def run_logs(steps: Ints, links: Ints, maps: Maps, values: Floats, work: Floats) -> float:
    """As `run`, with every number a logarithm, and with no findings but those that were cut out."""
    total = 0.0
    for index in range(len(steps)):
        step = steps[index]
        action, size = step[ACTION], step[SMALL_SIZE]
        small = values[step[SMALL] :] if action == LOAD else work[step[SMALL] :]
        if action == TOTAL:
            total, small[0] = small[0], 0.0
            if total == -math.inf:
                break
        elif action == DIVIDE:
            for entry in range(size):
                if small[entry] > -math.inf:
                    small[entry] = work[step[ARGUMENT] + entry] - small[entry]
        elif action == NORMALISE:
            mass = -math.inf
            for entry in range(size):
                mass = log_add(mass, small[entry])
            for entry in range(size):
                small[entry] -= mass
        elif action != OBSERVE:
            across_logs(action, links[step[LINK]], maps, small, size, work)
    return total
