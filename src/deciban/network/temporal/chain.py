"""Inference where the carried variables have few enough joint states for a matrix from one step to the next.

The junction tree works out that matrix once for each distinct pattern of findings, and compiled passes
then multiply along the chain. Long chains go a block at a time. On the way back a block's beliefs are
worked out again from the one before it, so only those are kept.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from deciban.network.engine import Engine, Factor
from deciban.network.network import Network
from deciban.network.nodes import Floats
from deciban.network.temporal import kernels
from deciban.network.temporal.kernels import Links, Wanted
from deciban.network.temporal.passes import NO_BELIEF, Filtered, filter_links, look_back
from deciban.network.temporal.slices import Codes, Slices, Steps, log, log_least

Found = TypeVar("Found")

MOST_ENTRIES = 2**22  # of one pattern's tables
_BLOCK_ENTRIES, _CACHED_ENTRIES = 2**24, 2**18
_REMEMBERED, _REMEMBERED_ENTRIES = 64, 2**16


class Tables(NamedTuple):
    """For each pattern of findings, what happens between a state before (i) and a state now (j)."""

    patterns: Codes
    moves: Floats  # P(j, findings | i), divided by exp(log_scales)
    log_scales: Floats
    given_pair: Floats  # P(x | i, j, findings), for each state x of each further scope
    log_least: float  # of the moves above 0


class Chain:
    """Questions about some steps. `targets` are wanted one by one or, if `jointly`, together."""

    def __init__(self, model: Slices, steps: Steps, targets: Sequence[int], jointly: bool = False) -> None:
        self.model, self.steps, self.targets = model, steps, targets
        self.sensors = [at for at in model.sensors if not (jointly and at in targets)]
        self.further = [at for at in targets if at not in model.carried and at not in self.sensors]
        self.scopes = [self.further] if jointly and self.further else [[at] for at in self.further]
        self.width = sum(math.prod(model.sizes[at] for at in scope) for scope in self.scopes)
        #: The size of one pattern's tables.
        self.entries = model.size**2 * (1 + self.width)

    # Tables

    def _by_network(self, patterns: Codes) -> Iterator[tuple[Network, Codes]]:
        for is_start, network in enumerate((self.model.later, self.model.first)):
            if len(rows := np.flatnonzero(patterns[:, 0] == is_start)):
                yield network, rows.astype(np.int32)

    def _tabulate(self, patterns: Codes) -> Tables:
        model, size = self.model, self.model.size
        key = (repr(self.scopes), patterns.tobytes()) if len(patterns) <= 2 else None
        if (known := model.remembered.get(key)) is not None:
            return cast(Tables, known)
        joints, log_scales = np.empty((len(patterns), size, size, 1 + self.width)), np.empty(len(patterns))
        scopes = [[*model.past, *model.carried, *scope] for scope in ([], *self.scopes)]
        for network, rows in self._by_network(patterns):
            log_scales[rows], parts = network.engine.batch(patterns[rows, 1:], scopes)
            joints[rows] = np.concatenate([part.reshape(len(rows), size, size, -1) for part in parts], axis=3)
        given_pair = joints[..., 1:] / np.where(joints[..., :1] > 0, joints[..., :1], 1)
        log_scales += math.log(size)
        absorbed = np.where(log_scales > -30, log_scales, 0)  # which saves adding them at every step
        moves = joints[..., 0] * np.exp(absorbed)[:, None, None]
        tables = Tables(patterns, moves, log_scales - absorbed, given_pair, log_least(moves))
        if key:
            if len(model.remembered) >= _REMEMBERED or joints.size > _REMEMBERED_ENTRIES:
                model.remembered.clear()
            model.remembered[key] = tables
        return tables

    @cached_property
    def _shared(self) -> tuple[Tables, Codes] | None:
        """The tables of all the steps, if they fit in memory at once."""
        patterns, codes = self.model.patterns(self.steps, slice(None), self.sensors)
        return (self._tabulate(patterns), codes) if len(patterns) * self.entries <= _BLOCK_ENTRIES else None

    def _blocks(self, entries: int) -> list[slice]:
        length = max(1, entries // (self.model.size + self.width if self._shared else self.entries))
        count = len(self.steps.cases)
        return [slice(begin, min(begin + length, count)) for begin in range(0, count, length)]

    def _links(self, block: slice) -> tuple[Links, Tables]:
        if self._shared:
            tables, codes = self._shared[0], self._shared[1][block]
        else:
            patterns, codes = self.model.patterns(self.steps, block, self.sensors)
            tables = self._tabulate(patterns)
        readings = self.model.reading_rows(self.steps.cases[block], self.sensors)
        return Links(tables.moves, codes, self.model.readings.likelihoods, readings), tables

    # Passes

    def _filter(self, block: slice, links: Links, tables: Tables, log_belief: Floats | None) -> Filtered:
        model, least = self.model, tables.log_least + self.model.readings.log_least
        found = filter_links(
            links, least, log_belief, lambda at: model.impossible(self.steps, block.start + at)
        )
        if np.count_nonzero(tables.log_scales):
            np.add(found.log_totals, tables.log_scales.take(links.codes), out=found.log_totals)
        return found

    def _there_and_back(
        self, go: Callable[[slice, Links, Tables, Floats | None], Found], last: Callable[[Found], Floats]
    ) -> Iterator[tuple[slice, Links, Tables, Found]]:
        """The blocks, last first. `go` takes one from the `last` belief of the block before it, if any."""
        befores: list[Floats | None] = [None]
        blocks = self._blocks(_BLOCK_ENTRIES)
        for block in blocks[:-1]:
            befores.append(last(go(block, *self._links(block), befores[-1])))
        for block in reversed(blocks):
            links, tables = self._links(block)
            yield block, links, tables, go(block, links, tables, befores.pop())

    def _smoothed(self, counting: bool = False) -> Iterator[tuple[slice, Tables, Filtered, Wanted]]:
        later = None
        for block, links, tables, found in self._there_and_back(self._filter, lambda found: found.last):
            after = found.beliefs[-1] if later is None else later / later.sum()
            yield block, tables, found, look_back(links, found, after, tables.given_pair, counting)
            later = found.beliefs[0].copy() if block.start else None

    def _marginals(self, block: slice, found: Filtered, further: Floats) -> list[Floats]:
        """Each target's probabilities in a block, and then the log totals."""
        model, beliefs, arrays, begin = self.model, found.beliefs[1:], [], 0
        for target in self.targets:
            size = model.sizes[target]
            if model.carried == [target]:
                arrays.append(beliefs)
            elif target in model.carried:
                arrays.append(beliefs @ np.eye(size)[model.places([target])])
            elif target in self.sensors:
                arrays.append(beliefs @ model.likelihoods[target].T)
                seen = np.flatnonzero(self.steps.cases[block, target] >= 0)
                arrays[-1][seen] = self.steps.cases[block, target][seen, None] == np.arange(size)
            else:
                arrays.append(further[:, begin : begin + size])
                begin += size
        return [*arrays, found.log_totals]

    @staticmethod
    def _joined(parts: Sequence[list[Floats]]) -> list[Floats]:
        return parts[0] if len(parts) == 1 else [np.concatenate(one) for one in zip(*parts, strict=True)]

    # Questions

    def filter(self, log_belief: Floats | None = None) -> tuple[list[Floats], Callable[[], Floats]]:
        """Each target's probabilities by (step, state), then the steps' log totals; and the last belief."""
        parts = []
        # Beliefs that nobody keeps may as well stay in the cache.
        for block in self._blocks(_BLOCK_ENTRIES if self.targets or not self._shared else _CACHED_ENTRIES):
            links, tables = self._links(block)
            found = self._filter(block, links, tables, log_belief)
            further = (
                look_back(links, found, NO_BELIEF, tables.given_pair).further if self.width else NO_BELIEF
            )
            parts.append(self._marginals(block, found, further))
            log_belief = found.last if block.stop < len(self.steps.cases) else None
        return self._joined(parts), lambda: found.last

    def smooth(self) -> list[Floats]:
        parts = [
            self._marginals(block, found, wanted.further) for block, _, found, wanted in self._smoothed()
        ]
        return self._joined(parts[::-1])

    def path(self) -> tuple[float, list[Codes]]:
        """log P(the best path, findings), and each target's states along it."""

        def go(block: slice, links: Links, tables: Tables, before: Floats | None) -> tuple[Links, Floats]:
            moves = log(links.moves) + tables.log_scales[:, None, None]
            if self.width:
                moves += log(tables.given_pair.max(axis=3))
            in_logs = Links(moves, links.codes, self.model.readings.logs, links.readings)
            scores = np.empty((len(links.codes) + 1, self.model.size))
            scores[0] = 0 if before is None else before
            kernels.best_scores(in_logs, scores)
            return in_logs, scores

        model, count = self.model, len(self.steps.cases)
        path, further, log_joint = np.empty(count + 1, np.int32), np.empty(count, np.intp), 0.0
        for block, links, tables, (in_logs, scores) in self._there_and_back(
            go, lambda found: found[1][-1].copy()
        ):
            if block.stop == count:
                path[-1] = scores[-1].argmax()
                log_joint = float(scores[-1, path[-1]])
            part = path[block.start : block.stop + 1]
            kernels.trace_back(in_logs, scores, part)
            if self.width:
                further[block] = tables.given_pair.argmax(axis=3)[links.codes, part[:-1], part[1:]]
        carried = np.unravel_index(path[1:], model.shape) if len(model.shape) > 1 else [path[1:]]
        states: dict[int, Any] = dict(zip(model.carried, carried, strict=True))
        if self.width:
            shape = [model.sizes[at] for at in self.further]
            states.update(zip(self.further, np.unravel_index(further, shape), strict=True))
        return log_joint, [states[at].astype(np.int32, copy=False) for at in self.targets]

    def _family_counts(self, network: Network, patterns: Codes, pairs: Floats, moves: Floats) -> list[Floats]:
        """Share the counts of pairs out among the tables, in one query where the pattern is a variable.

        `moves` holds log P(j, findings | i). A sensor gets a single 0.
        """
        model, pattern = self.model, len(self.model.sizes)
        weights = log(pairs) - np.where(pairs > 0, moves, 0)
        scopes = network.families
        factors = [Factor(scope, log(node.table)) for scope, node in zip(scopes, network.nodes, strict=True)]
        factors.append(Factor([pattern], np.full(len(pairs), -math.log(len(pairs)))))
        factors.append(Factor([pattern, *model.past, *model.carried], weights))
        for at in np.flatnonzero(patterns.max(axis=0) >= 0).tolist():
            agrees = (patterns[:, at, None] < 0) | (patterns[:, at, None] == np.arange(model.sizes[at]))
            factors.append(Factor([pattern, at], np.where(agrees, 0, -math.inf)))
        sizes = [*model.sizes, len(pairs)]
        engine = Engine(sizes, factors, logs=True, conditional=True, memory_limit=model.memory_limit)
        asked = [at for at in range(model.count) if at not in self.sensors]
        shares = dict(zip(asked, engine.joints([scopes[at] for at in asked])[1], strict=True))
        return [shares.get(at, np.zeros(1)) * pairs.sum() for at in range(model.count)]

    def counts(self) -> tuple[float, list[Floats], list[Floats]]:
        """log P(findings), and each table's expected counts in first steps and in later ones."""
        model, counts, log_evidence = self.model, self.model.no_counts(), 0.0
        for _, tables, found, wanted in self._smoothed(counting=True):
            log_evidence += float(found.log_totals.sum())
            for network, rows in self._by_network(tables.patterns):
                entries = model.size**2 + (network.engine.tree_size() if len(rows) > 1 else 0)
                for some in np.array_split(
                    rows, min(len(rows), math.ceil(len(rows) * entries / MOST_ENTRIES))
                ):
                    moves = log(tables.moves[some]) + tables.log_scales[some, None, None]
                    shares = self._family_counts(
                        network, tables.patterns[some, 1:], wanted.pairs[some], moves
                    )
                    for total, share in zip(counts[network], shares, strict=True):
                        total += share
            for at in self.sensors:  # a missing reading says nothing of its table
                by_state = wanted.readings[model.first_rows[at] :][: model.sizes[at]].T
                places = model.places(model.first.families[at][:-1])
                np.add.at(counts[model.later][at].reshape(-1, model.sizes[at]), places, by_state)
        return log_evidence, counts[model.first], counts[model.later]
