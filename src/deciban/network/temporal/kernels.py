"""The passes along a chain. Beliefs have a row a step, after a row 0 for the belief before them."""

import math
from typing import NamedTuple

import numpy as np

from deciban.compiled import kernel
from deciban.network.nodes import Floats
from deciban.network.temporal.slices import Codes

_at = np.uintp  # an index that need not be checked for being negative
_LONG = 24
_TINY = 1e-280  # a sum below it may have lost terms to underflow


class Links(NamedTuple):
    """Step t weighs state i → j by `moves[codes[t], i, j]` and each sensor's `likelihoods[reading, j]`."""

    moves: Floats
    codes: Codes
    likelihoods: Floats
    readings: Codes  # (sensor, step)


@kernel(inner=True, fastmath={"contract"})
def _push(belief: Floats, move: Floats, out: Floats) -> None:
    """out = belief @ move. Short rows are summed in registers, four columns at a time."""
    size = len(out)
    if size < _LONG:
        for block in range(size // 4):
            a = b = c = d = 0.0
            for i in range(size):
                share, row = belief[i], move[i]
                a, b = a + share * row[_at(4 * block)], b + share * row[_at(4 * block + 1)]
                c, d = c + share * row[_at(4 * block + 2)], d + share * row[_at(4 * block + 3)]
            out[_at(4 * block)], out[_at(4 * block + 1)] = a, b
            out[_at(4 * block + 2)], out[_at(4 * block + 3)] = c, d
        for j in range(size - size % 4, size):
            a = 0.0
            for i in range(size):
                a += belief[i] * move[i, _at(j)]
            out[_at(j)] = a
        return
    for j in range(size):
        out[j] = 0
    for i in range(0, size - 3, 4):
        a, b, c, d = belief[i], belief[i + 1], belief[i + 2], belief[i + 3]
        first, second, third, fourth = move[i], move[i + 1], move[i + 2], move[i + 3]
        for j in range(size):
            out[j] += (a * first[j] + b * second[j]) + (c * third[j] + d * fourth[j])
    for i in range(size - size % 4, size):
        a, first = belief[i], move[i]
        for j in range(size):
            out[j] += a * first[j]


@kernel()
def forward(links: Links, beliefs: Floats, totals: Floats) -> float:
    """Filter, noting each step's total. Returns the least probability above 0 that any state had."""
    least = 1.0
    for t in range(len(totals)):
        now = beliefs[t + 1]
        _push(beliefs[t], links.moves[links.codes[t]], now)
        for sensor in range(len(links.readings)):
            row = links.likelihoods[links.readings[sensor, t]]
            for j in range(len(now)):
                now[j] *= row[j]
        total, smallest = 0.0, 1.0
        for j in range(len(now)):
            total += now[j]
            smallest = now[j] if (now[j] > 0) & (now[j] < smallest) else smallest
        if not total > _TINY:
            return 0.0
        totals[t], scale = total, 1 / total
        least = smallest * scale if smallest * scale < least else least
        for j in range(len(now)):
            now[j] *= scale
    return least


@kernel(inner=True)
def _log_arrivals(logs: Floats, move: Floats, j: int) -> float:
    """log Σ exp(logs[i]) × move[i, j], however small."""
    top, total = -math.inf, 0.0
    for i in range(len(logs)):
        if move[i, j] > 0 and logs[i] > -math.inf:
            term = logs[i] + math.log(move[i, j])
            total = total * math.exp(top - term) + 1 if term > top else total + math.exp(term - top)
            top = max(top, term)
    return top + math.log(total) if total > 0 else top


@kernel()
def forward_logs(links: Links, beliefs: Floats, logs: Floats, log_totals: Floats) -> int:
    """`forward` that keeps the beliefs' logarithms too, and takes those of the likelihoods.

    Returns the first impossible step, or -1.
    """
    for t in range(len(log_totals)):
        now, log_now, move = beliefs[t + 1], logs[t + 1], links.moves[links.codes[t]]
        _push(beliefs[t], move, now)
        for j in range(len(now)):
            log_now[j] = math.log(now[j]) if now[j] > _TINY else _log_arrivals(logs[t], move, j)
        for sensor in range(len(links.readings)):
            row = links.likelihoods[links.readings[sensor, t]]
            for j in range(len(now)):
                log_now[j] += row[j]
        top, total = -math.inf, 0.0
        for j in range(len(now)):
            top = max(top, log_now[j])
        if top == -math.inf:
            return t
        for j in range(len(now)):
            now[j] = math.exp(log_now[j] - top) if log_now[j] - top > -700 else 0.0
            total += now[j]
        log_totals[t] = top + math.log(total)
        for j in range(len(now)):
            now[j] /= total
            log_now[j] -= log_totals[t]
    return -1


class Wanted(NamedTuple):
    """What looking back adds up, besides the beliefs. Arrays with no entries are not wanted."""

    given_pair: Floats  # P(x | code, state before, state now), for further variables' states x
    further: Floats  # (step, x)
    pairs: Floats  # expected counts by (code, state before, state now)
    readings: Floats  # expected counts, laid out as the likelihoods are


@kernel(inner=True)
def _note(wanted: Wanted, t: int, code: int, i: int, j: int, chance: float) -> None:
    if len(wanted.pairs):
        wanted.pairs[code, i, j] += chance
    for x in range(wanted.further.shape[1]):
        wanted.further[t, x] += chance * wanted.given_pair[code, i, j, x]


@kernel()
def look_back(
    links: Links, reverse: Floats, beliefs: Floats, logs: Floats, after: Floats, wanted: Wanted, work: Floats
) -> None:
    """From the last step to the first, share each state's probability out among the states before it.

    With `after`, the smoothed belief of the last step, every belief is replaced by its smoothed one.
    `reverse` holds the moves transposed. `logs` is empty if filtering needed none.
    """
    size, ratios, back, rescued = beliefs.shape[1], work[0], work[1], work[2]
    for j in range(len(after)):
        beliefs[len(links.codes), j] = after[j]
    for t in range(len(links.codes) - 1, -1, -1):
        code, before, now = links.codes[t], beliefs[t], beliefs[t + 1]
        move, any_rescued = links.moves[code], False
        _push(before, move, ratios)
        for j in range(size if len(logs) else 0):
            if ratios[j] <= _TINY and now[j] > 0:  # it came from states that only the logarithms hold
                for i in range(0 if any_rescued else size):
                    rescued[i] = 0
                arrivals, any_rescued, ratios[j] = _log_arrivals(logs[t], move, j), True, 0
                for i in range(size):
                    if move[i, j] > 0:
                        chance = now[j] * math.exp(logs[t, i] + math.log(move[i, j]) - arrivals)
                        rescued[i] += chance
                        _note(wanted, t, code, i, j, chance)
        for j in range(size):
            ratios[j] = now[j] / ratios[j] if ratios[j] > 0 else 0.0
        if wanted.further.shape[1]:
            for i in range(size):
                for j in range(size):
                    _note(wanted, t, code, i, j, before[i] * move[i, j] * ratios[j])
        elif len(wanted.pairs):
            for i in range(size):
                share, row, counts = before[i], move[i], wanted.pairs[code, i]
                for j in range(size):
                    counts[j] += share * row[j] * ratios[j]
            for sensor in range(len(links.readings)):
                counts = wanted.readings[links.readings[sensor, t]]
                for j in range(size):
                    counts[j] += now[j]
        if len(after):
            _push(ratios, reverse[code], back)
            for i in range(size):
                before[i] *= back[i]
            for i in range(size if any_rescued else 0):
                before[i] += rescued[i]


@kernel(inner=True)
def _max(first: float, second: float) -> float:
    """One instruction, where `max` also looks out for NaN."""
    return first if first > second else second


@kernel(inner=True)
def _push_best(scores: Floats, move: Floats, out: Floats) -> None:
    """`_push` with maxima for sums, and sums for products."""
    size = len(out)
    if size < _LONG:
        for block in range(size // 4):
            a = b = c = d = -math.inf
            for i in range(size):
                score, row = scores[i], move[i]
                a, b = _max(a, score + row[_at(4 * block)]), _max(b, score + row[_at(4 * block + 1)])
                c, d = _max(c, score + row[_at(4 * block + 2)]), _max(d, score + row[_at(4 * block + 3)])
            out[_at(4 * block)], out[_at(4 * block + 1)] = a, b
            out[_at(4 * block + 2)], out[_at(4 * block + 3)] = c, d
        for j in range(size - size % 4, size):
            a = -math.inf
            for i in range(size):
                a = _max(a, scores[i] + move[i, _at(j)])
            out[_at(j)] = a
        return
    for j in range(size):
        out[j] = -math.inf
    for i in range(0, size, 4):
        at = min(i, size - 4)  # the last rows may be taken twice
        a, b, c, d = scores[at], scores[at + 1], scores[at + 2], scores[at + 3]
        first, second, third, fourth = move[at], move[at + 1], move[at + 2], move[at + 3]
        for j in range(size):
            best = _max(_max(a + first[j], b + second[j]), _max(c + third[j], d + fourth[j]))
            out[j] = _max(best, out[j])


@kernel()
def best_scores(links: Links, scores: Floats) -> None:
    """Viterbi's pass, on logarithms: the best path's score to each state. The way there is found later."""
    size = scores.shape[1]
    for t in range(len(links.codes)):
        now = scores[t + 1]
        _push_best(scores[t], links.moves[links.codes[t]], now)
        for sensor in range(len(links.readings)):
            row = links.likelihoods[links.readings[sensor, t]]
            for j in range(size):
                now[j] += row[j]


@kernel()
def trace_back(links: Links, scores: Floats, path: Codes) -> None:
    """Fill in the states that lead to the last one in `path`, which is laid out as the scores are."""
    for t in range(len(links.codes) - 1, -1, -1):
        move, j, best, top = links.moves[links.codes[t]], path[t + 1], 0, -math.inf
        for i in range(scores.shape[1]):
            score = scores[t, i] + move[i, j]
            if score > top:
                best, top = i, score
        path[t] = best
