"""From buckets to a plan: a list of steps that multiply and sum tables laid out in one flat array.

Every step works across a *link*, which maps each entry of a bucket to an entry of a smaller table.
A map has two levels, `outer[i] + inner[j]`, so that it is about the square root of its bucket in size.
"""

from collections.abc import Sequence
from itertools import accumulate, chain
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from deciban.compiled import kernel
from deciban.errors import DecibanError
from deciban.network.engine.triangulate import HOPELESS, Buckets, Ints, Mask, triangulate

# What a step does.
LOAD = 0  # multiply a factor into a bucket
OBSERVE = 1  # multiply in a finding on the variable ARGUMENT, if there is one
ABSORB = 2  # multiply a message into a bucket
SUM = 3  # sum a bucket onto the small table
MAXIMISE = 4  # likewise, taking the largest
DIVIDE = 5  # the small table becomes the one at ARGUMENT divided by itself
NORMALISE = 6
TOTAL = 7  # the small table is the total: note it, and set it to one so that what follows is normalised

# The columns of `steps`, `links` and the buckets' table.
ACTION, LINK, SMALL, SMALL_SIZE, ARGUMENT = range(5)
BIG, MAP, OUTER, INNER, STRIDE, _BUCKET, _FROM, _TO = range(8)
START, SIZE, _INNER, _MESSAGE, PARENT, _NEEDED, _SURPLUS, _CHILD, _SIBLING = range(9)
IRREGULAR = -1  # a link's STRIDE, unless its inner map is 0, 0, 0… or 0, 1, 2…

_BYTES_PER_ENTRY = 12  # a bucket's entry, and at most half as many again in its message
_ADDRESSABLE = 8 << 32  # maps hold 32 bits
_WORTH_SPARING = 128  # entries of a bucket whose work may be handed down to a smaller one
_CHILDREN_TRIED = 16


class TooLarge(DecibanError):
    """An exact answer would take more memory than the limit allows."""

    def __init__(self, needed: float, limit: float) -> None:
        super().__init__(needed, limit)
        self.needed, self.limit = needed, limit

    def __str__(self) -> str:
        about = "more than" if self.needed >= HOPELESS else "about"
        return (
            f"An exact answer needs {about} {_gibibytes(self.needed)} of memory, and the limit is "
            f"{_gibibytes(self.limit)}. Ask about fewer variables, raise the memory limit, or sample "
            'with method="weighting" (--method weighting).'
        )


def _gibibytes(size: float) -> str:
    return f"{size / 2**30:.3g} GiB"


class Scopes(NamedTuple):
    """The variables of each factor, then of each table that may be asked for."""

    sizes: Ints
    starts: Ints
    members: Ints
    offsets: Ints  # a factor's place among the values; an answer's place in the workspace
    factors: int
    answer_size: int

    def asking(self, scopes: Sequence[Sequence[int]], limit: float) -> "Scopes":
        """The same factors, with other tables to ask for."""
        sizes, end = self.sizes.tolist(), self.starts[self.factors]
        offsets = [0, *accumulate(prod([sizes[variable] for variable in scope]) for scope in scopes)]
        if 8 * offsets[-1] > limit:
            raise TooLarge(min(8 * offsets[-1], HOPELESS), limit)
        starts = np.array(list(accumulate(map(len, scopes), initial=end)), np.int64)
        return self._replace(
            starts=np.concatenate([self.starts[: self.factors], starts]),
            members=np.concatenate([self.members[:end], np.fromiter(chain(*scopes), np.int64)]),
            offsets=np.concatenate([self.offsets[: self.factors], np.array(offsets, np.int64)]),
            answer_size=offsets[-1],
        )


def with_singles(sizes: Sequence[int], scopes: Sequence[Sequence[int]], entries: Sequence[int]) -> Scopes:
    """Factors with so many entries, and each variable's marginal to ask for."""
    count, ends = len(sizes), [0, *accumulate(map(len, scopes))]
    return Scopes(
        np.array(sizes, np.int64),
        np.array([*ends, *range(ends[-1] + 1, ends[-1] + count + 1)], np.int64),
        np.fromiter(chain(*scopes, range(count)), np.int64),
        np.array([*[0, *accumulate(entries)][:-1], 0, *accumulate(sizes)], np.int64),
        len(scopes),
        sum(sizes),
    )


class Plan(NamedTuple):
    loads: Ints  # the steps that need no findings
    steps: Ints
    links: Ints
    maps: NDArray[np.uint32]
    size: int  # of the workspace, which starts with the answers
    answer_size: int
    buckets: Buckets
    table: Ints  # a row a bucket, and one for the root


@kernel()
def _select(starts: Ints, members: Ints, conditionals: int, used: Mask, relevant: Mask, stack: Ints) -> None:
    """Use the conditional tables of the relevant variables and their ancestors: the others sum to one."""
    height = 0
    for scope in range(len(used)):
        if scope < conditionals:
            used[scope] = relevant[scope]
        if used[scope]:
            stack[height] = scope
            height += 1
    while height:
        height -= 1
        scope = stack[height]
        for at in range(starts[scope], starts[scope + 1]):
            variable = members[at]
            relevant[variable] = True
            if variable < conditionals and not used[variable]:
                used[variable] = True
                stack[height] = variable
                height += 1


@kernel(inner=True)
def _smallest_home(scope: Ints, starts: Ints, members: Ints, turn: Ints, table: Ints) -> int:
    """A bucket that holds the scope's free variables: that of the first to go, or a smaller one below it.

    Each table that meets a bucket costs a pass over it. `_CHILD` and `_SIBLING` list the much smaller
    children, counted from 1.
    """
    top = len(starts) - 1
    home, best = -1, top
    for variable in scope:
        best = min(best, turn[variable])
    while best != home:
        home, child, tried = best, table[best, _CHILD] - 1, 0
        while child >= 0 and tried < _CHILDREN_TRIED:
            fits = table[child, SIZE] < table[best, SIZE]
            for variable in scope:
                if fits and turn[variable] < top:
                    fits = False
                    for at in range(starts[child], starts[child + 1]):
                        fits |= members[at] == variable
            if fits:
                best = child
            child, tried = table[child, _SIBLING] - 1, tried + 1
    return home


@kernel()
def _place_buckets(
    sizes: Ints, starts: Ints, members: Ints, turn: Ints, table: Ints, end: int
) -> tuple[int, int]:
    """Sort each bucket by turn, and give it a place and a parent. The last holds no variable.

    Returns the workspace's size, and the place of a scratch table as large as any message.
    """
    top = len(starts) - 1
    for bucket in range(top):
        turn[members[starts[bucket]]] = bucket
    largest = 1
    for bucket in range(top):
        begin, stop = starts[bucket], starts[bucket + 1]
        size = 1
        for at in range(begin, stop):
            size *= sizes[members[at]]
            while at > begin and turn[members[at - 1]] > turn[members[at]]:
                members[at - 1], members[at] = members[at], members[at - 1]
                at -= 1
        inner, at = 1, stop
        while at > begin and (inner < 64 or inner * inner < size):
            at -= 1
            inner *= sizes[members[at]]
        table[bucket, START], table[bucket, SIZE], table[bucket, _INNER] = end, size, inner
        table[bucket, _MESSAGE] = end + size
        end += size + size // sizes[members[begin]]
        largest = max(largest, size // sizes[members[begin]], sizes[members[begin]])
    table[top, START], table[top, SIZE], table[top, _INNER] = end, 1, 1
    for bucket in range(top - 1, -1, -1):  # so that only later buckets are on offer
        parent = _smallest_home(
            members[starts[bucket] + 1 : starts[bucket + 1]], starts, members, turn, table
        )
        table[bucket, PARENT] = parent
        if table[parent, SIZE] >= max(_WORTH_SPARING, 2 * table[bucket, SIZE]):
            table[bucket, _SIBLING], table[parent, _CHILD] = table[parent, _CHILD], bucket + 1
    return end + 1 + largest, end + 1


@kernel(inner=True)
def _put(steps: Ints, count: int, action: int, link: int, small: int, size: int, argument: int) -> int:
    step = steps[count]
    step[ACTION], step[LINK], step[SMALL], step[SMALL_SIZE] = action, link, small, size
    step[ARGUMENT] = argument
    return count + 1


@kernel(inner=True)
def _link(links: Ints, link: int, bucket: int, begin: int, end: int) -> None:
    links[link, _BUCKET], links[link, _FROM], links[link, _TO] = bucket, begin, end


@kernel()
def _write_steps(
    scopes: Scopes,
    used: Mask,
    starts: Ints,
    members: Ints,
    turn: Ints,
    table: Ints,
    watched: Mask,
    late: Mask,
    conditional: bool,
    scratch: int,
    steps: Ints,
    links: Ints,
) -> tuple[int, int, int]:
    """Load, collect, distribute and read off. Returns the counts of loads, steps and map entries."""
    top, count = len(starts) - 1, 0
    for scope in range(len(used)):
        if used[scope]:
            begin, end = scopes.starts[scope], scopes.starts[scope + 1]
            home = _smallest_home(members[begin:end], starts, members, turn, table)
            _link(links, scope, home, begin, end)
            if scope < scopes.factors:
                count = _put(steps, count, LOAD, scope, scopes.offsets[scope], 0, 0)
                table[home, _SURPLUS] += 1
            else:
                table[home, _NEEDED] = 1
    loads = count
    for bucket in range(top):
        variable, parent, message = members[starts[bucket]], table[bucket, PARENT], table[bucket, _MESSAGE]
        own, size = len(used) + 3 * bucket, table[bucket, SIZE] // scopes.sizes[variable]
        _link(links, own, bucket, starts[bucket] + 1, starts[bucket + 1])
        _link(links, own + 1, parent, starts[bucket] + 1, starts[bucket + 1])
        if watched[variable]:
            _link(links, own + 2, bucket, starts[bucket], starts[bucket] + 1)
            count = _put(steps, count, OBSERVE, own + 2, scratch, scopes.sizes[variable], variable)
        # A branch that holds only its own variables' conditional tables would send nothing but ones.
        table[bucket, _SURPLUS] += 0 if watched[variable] or late[variable] else -1
        if table[bucket, _SURPLUS] or not conditional:
            count = _put(steps, count, SUM + late[variable], own, message, size, 0)
            count = _put(steps, count, ABSORB, own + 1, message, size, 0)
        table[parent, _SURPLUS] += table[bucket, _SURPLUS]
        table[parent, _NEEDED] |= table[bucket, _NEEDED]
    count = _put(steps, count, TOTAL, 0, table[top, START], 1, 0)
    for bucket in range(top - 1, -1, -1):
        if table[bucket, _NEEDED]:
            own, message = len(used) + 3 * bucket, table[bucket, _MESSAGE]
            size = table[bucket, SIZE] // scopes.sizes[members[starts[bucket]]]
            count = _put(steps, count, SUM, own + 1, scratch, size, 0)
            count = _put(steps, count, DIVIDE, 0, message, size, scratch)
            count = _put(steps, count, ABSORB, own, message, size, 0)
    for scope in range(scopes.factors, len(used)):
        if used[scope]:
            size = scopes.offsets[scope + 1] - scopes.offsets[scope]
            count = _put(steps, count, SUM, scope, scopes.offsets[scope], size, 0)
            count = _put(steps, count, NORMALISE, 0, scopes.offsets[scope], size, 0)
    entries = 0
    for link in range(len(links)):
        bucket = links[link, _BUCKET]
        if bucket >= 0:
            links[link, BIG], links[link, MAP] = table[bucket, START], entries
            links[link, INNER] = table[bucket, _INNER]
            links[link, OUTER] = table[bucket, SIZE] // table[bucket, _INNER]
            entries += links[link, INNER] + links[link, OUTER]
    return loads, count, entries


@kernel()
def _write_maps(
    sizes: Ints,
    states: Ints,
    starts: Ints,
    members: Ints,
    strides: Ints,
    links: Ints,
    maps: NDArray[np.uint32],
) -> None:
    """Fill each link's inner map and then its outer one, which also selects the observed states."""
    for link in range(len(links)):
        bucket = links[link, _BUCKET]
        if bucket < 0:
            continue
        stride, observed = 1, 0
        for at in range(links[link, _TO] - 1, links[link, _FROM] - 1, -1):
            strides[members[at]] = stride
            observed += stride * max(states[members[at]], 0)
            stride *= sizes[members[at]]
        at = starts[min(bucket + 1, len(starts) - 1)]
        begin, constant, consecutive = links[link, MAP], True, True
        for level in range(2):
            wanted = links[link, OUTER] if level else links[link, INNER]
            part, filled = maps[begin:], 1
            part[0] = observed * level
            while filled < wanted:
                at -= 1
                stride = strides[members[at]]
                if level == 0:
                    constant &= stride == 0
                    consecutive &= stride == filled
                later = part[filled:]
                for entry in range(filled * (sizes[members[at]] - 1)):
                    later[entry] = part[entry] + stride
                filled *= sizes[members[at]]
            begin += wanted
        links[link, STRIDE] = 0 if constant else 1 if consecutive else IRREGULAR
        for at in range(links[link, _FROM], links[link, _TO]):
            strides[members[at]] = 0


class Sketch(NamedTuple):
    """A question with its buckets: enough to know its cost, with no table allocated yet."""

    scopes: Scopes
    used: Mask
    states: Ints
    watched: Mask
    late: Mask
    conditional: bool
    buckets: Buckets

    @property
    def memory(self) -> float:
        return _BYTES_PER_ENTRY * self.buckets.entries + 8 * self.scopes.answer_size


def sketch(
    scopes: Scopes, conditionals: int, asked: Mask, states: Ints, watched: Mask, late: Mask, uses: float
) -> Sketch:
    """Prune and triangulate.

    Variables with `states` are cut out of the graph; `watched` ones may get findings when the plan
    is run; `late` ones are maximised over. Factor i < `conditionals` is variable i's conditional table.
    """
    used = np.ones(scopes.factors + len(asked), np.bool_)
    used[scopes.factors :] = asked
    unobserved = states < 0
    relevant = watched | late | ~unobserved
    _select(scopes.starts, scopes.members, conditionals, used, relevant, np.empty(len(used), np.int64))
    free = relevant & unobserved & (scopes.sizes > 1)
    buckets = triangulate(scopes.starts, scopes.members, used, scopes.sizes, free, late, uses)
    return Sketch(scopes, used, states, watched, late, conditionals > 0, buckets)


def make_plan(question: Sketch, limit: float) -> Plan:
    """The steps that answer a question, unless they need more than `limit` bytes."""
    scopes, used, states, watched, late, conditional, buckets = question
    if question.memory > min(limit, _ADDRESSABLE):
        raise TooLarge(question.memory, min(limit, _ADDRESSABLE))
    count = len(buckets.starts) - 1
    turn, table = np.full(len(states), count), np.zeros((count + 1, 9), np.int64)
    size, scratch = _place_buckets(
        scopes.sizes, buckets.starts, buckets.members, turn, table, scopes.answer_size
    )
    starts, members = buckets.starts + len(scopes.members), np.concatenate((scopes.members, buckets.members))
    steps = np.empty((2 * len(used) + 6 * count + 1, 5), np.int64)
    links = np.full((len(used) + 3 * count, 8), -1)
    loads, end, entries = _write_steps(
        scopes, used, starts, members, turn, table, watched, late, conditional, scratch, steps, links
    )
    maps = np.empty(entries, np.uint32)
    _write_maps(scopes.sizes, states, starts, members, np.zeros(len(states), np.int64), links, maps)
    return Plan(steps[:loads], steps[loads:end], links, maps, size, scopes.answer_size, buckets, table)
