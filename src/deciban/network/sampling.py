"""Forward samples, and posteriors estimated by rejection, likelihood weighting or Gibbs sampling."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, chain
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from deciban.errors import DecibanError, listing, unknown_name
from deciban.network.answers import Sampling
from deciban.network.engine.triangulate import Floats, Ints
from deciban.network.graph import ancestors
from deciban.network.layout import flatten
from deciban.network.nodes import check_whole, parents_first
from deciban.network.sampling_kernels import Codes, Families, accumulate_rows, forward, gibbs, tally
from deciban.threads import map_threads

if TYPE_CHECKING:
    from deciban.network.network import Network

_BLOCK = 4096
_SHARES = 8  # of the blocks, for threads: fixed, so that sums do not depend on the cores
_ENOUGH = 100  # effective samples
_CHAINS, _BATCHES = 16, 10
_LOG_OF_ZERO = -1e4  # lets a Gibbs chain leave an impossible start
_CURE = "Use the exact method, or more samples."
Estimate = tuple[float, Floats, Sampling]


def _check(count: int, seed: int) -> None:
    check_whole("number of samples", count, 1)
    check_whole("seed", seed, 0)


def _families(network: "Network") -> Families:
    scopes = network.families
    return Families(
        np.array(network.engine.sizes),
        np.array([0, *accumulate(map(len, scopes))]),
        np.array(list(chain(*scopes))),
        np.array([0, *accumulate(node.table.size for node in network.nodes)]),
    )


def _keys(generator: np.random.Generator, count: int) -> NDArray[np.uint64]:
    return generator.integers(2**64, size=count, dtype=np.uint64)


class _Forward:
    """Draws parents first, with the findings fixed and weighed.

    The findings' ancestors draw their rare states more often, at a lower weight. Otherwise a rare cause
    that explains the findings would never appear, and nothing in the weights would show it.
    """

    def __init__(self, network: "Network", states: Ints, seed: int) -> None:
        self.families, self.states = _families(network), states
        self.order = np.array([network.index(name) for name in parents_first(network.nodes)])
        self.keys = _keys(np.random.default_rng(seed), len(states))
        self.weighed = states >= 0
        seen = {network.variables[at] for at in np.flatnonzero(self.weighed).tolist()}
        above = [network.index(name) for name in ancestors(network.parents, seen) - seen]
        least = min(0.02, 0.5 / max(1, self.families.sizes[above].sum()))
        proposals = [node.table for node in network.nodes]
        ratios = proposals.copy()
        for variable in above:
            table = proposals[variable]
            if table[table > 0].min() < least:
                raised = np.where(table > 0, np.maximum(table, least), 0)
                proposals[variable] = raised = raised / raised.sum(axis=-1, keepdims=True)
                ratios[variable], self.weighed[variable] = table / np.maximum(raised, 1e-300), True
        self.cumulative = flatten(proposals)
        accumulate_rows(self.families, self.cumulative)
        with np.errstate(divide="ignore"):
            self.log_ratios = np.log(flatten(ratios)) if seen else np.empty(0)

    def draw(self, codes: Codes, column: int, first: int, count: int) -> tuple[Floats, Floats]:
        """Fill columns of `codes`. Returns the log weights, and each finding's best log likelihood."""
        log_weights, best = np.zeros(count), np.zeros(len(self.states))
        model = (self.families, self.order, self.cumulative, self.log_ratios, self.weighed, self.states)
        forward(*model, self.keys, first, codes, column, np.empty(count, np.uint32), log_weights, best)
        return log_weights, best


def forward_samples(network: "Network", count: int, seed: int, rows: int) -> Iterator[Codes]:
    """States as (variable, sample), so many `rows` at a time."""
    _check(count, seed)
    if 3 * min(rows, count) * len(network.nodes) > network.memory_limit:
        raise DecibanError(f"{count:,} samples are past the memory limit. Write them with `network sample`.")
    sampler = _Forward(network, network.engine.blank(), seed)

    def fill(codes: Codes, first: int, column: int) -> None:
        sampler.draw(codes, column, first + column, min(_BLOCK, codes.shape[1] - column))

    for first in range(0, count, rows):
        codes = np.empty((len(network.nodes), min(rows, count - first)), np.uint16)
        map_threads(partial(fill, codes, first), range(0, codes.shape[1], _BLOCK))
        yield codes


def _pool(parts: list[tuple[float, Floats, Floats]]) -> tuple[float, Floats, Floats]:
    """Add tallies, each (the log of its unit of weight, sums, best log likelihoods)."""
    unit = max(part[0] for part in parts)
    sums = np.sum([part[1] * math.exp(part[0] - unit) ** np.array([1, 2]) for part in parts], axis=0)
    return unit, sums, np.max([part[2] for part in parts], axis=0)


def _weighted(network: "Network", states: Ints, method: str, samples: int, seed: int) -> Estimate:
    sampler = _Forward(network, states if method == "weighting" else network.engine.blank(), seed)
    offsets, observed = np.array(network.engine.offsets), np.flatnonzero(states >= 0)

    def run_share(share: int) -> tuple[float, Floats, Floats]:
        codes = np.empty((len(states), _BLOCK), np.uint16)
        pooled = (-1e300, np.zeros((offsets[-1], 2)), np.full(len(states), -math.inf))
        for first in range(share * _BLOCK, samples, _SHARES * _BLOCK):
            logs, best = sampler.draw(codes, 0, first, min(_BLOCK, samples - first))
            if method == "rejection":
                logs[(codes[observed, : len(logs)] != states[observed, None]).any(axis=0)] = -math.inf
            unit, sums = max(logs.max(), -1e300), np.zeros((offsets[-1], 2))
            tally(codes, np.exp(logs - unit), offsets, sums)
            pooled = _pool([pooled, (unit, sums, best)])
        return pooled

    unit, sums, best = _pool(map_threads(run_share, range(_SHARES)))
    total, squares = sums[: offsets[1]].sum(axis=0)
    if total == 0:
        none = (
            f"None of the {samples:,} samples agrees with the evidence, which is rare or impossible. {_CURE}"
        )
        unknown = np.full(len(sums), math.nan)
        return math.nan, unknown, Sampling(method, samples, 0.0, unknown, (none,))
    chances, effective = np.minimum(sums[:, 0] / total, 1), float(total**2 / squares)
    variances = (sums[:, 1] * (1 - 2 * chances) + chances**2 * squares) / total**2
    problems = []
    if effective < _ENOUGH:
        problems.append(f"The samples are worth {effective:.3g} independent ones, under {_ENOUGH}. {_CURE}")
    unexplained = [
        network.variables[at]
        for at in observed
        if math.log(network.nodes[at].table[..., states[at]].max()) - best[at] > math.log(1 + samples / 100)
    ]
    if unexplained:
        problems.append(f"No sample reached the causes that best explain {listing(unexplained)}. {_CURE}")
    sampling = Sampling(
        method, samples, effective, _errors(network, states, variances, effective), tuple(problems)
    )
    return unit + math.log(total / samples), chances, sampling


def _errors(network: "Network", states: Ints, variances: Floats, effective: float) -> Floats:
    """Standard errors, which a state that was never drawn does not bring down to zero."""
    errors = np.minimum(np.sqrt(np.maximum(variances, 0) + effective**-2), 0.5)
    return np.where(np.repeat(states < 0, network.engine.sizes), errors, 0)


def _gibbs(network: "Network", states: Ints, samples: int, seed: int) -> Estimate:
    families, scopes, offsets = _families(network), network.families, np.array(network.engine.offsets)
    tables = flatten([node.table for node in network.nodes])
    log_tables = np.log(tables, out=np.full(len(tables), _LOG_OF_ZERO), where=tables > 0)
    touches = np.array(
        sorted(
            (member, table, math.prod(network.nodes[table].table.shape[axis + 1 :]))
            for table, scope in enumerate(scopes)
            for axis, member in enumerate(scope)
        )
    )
    touching, starts = touches[:, 1:].copy(), np.searchsorted(touches[:, 0], np.arange(len(states) + 1))
    sweeps, free = -(-samples // (_CHAINS * _BATCHES)), np.flatnonzero(states < 0)

    def run_chain(generator: np.random.Generator) -> Floats:
        state = np.where(states < 0, generator.integers(families.sizes), states)
        rows = families.offsets[:-1].copy()
        np.add.at(rows, touching[:, 0], state[touches[:, 0]] * touching[:, 1])
        keys, counts = _keys(generator, len(states)), np.zeros((_BATCHES + 2, offsets[-1]))
        model = (families, log_tables, touching, starts, free, state, rows, keys)
        for batch, tallies in enumerate(counts):
            gibbs(*model, batch * sweeps, sweeps, np.empty(offsets[-1]), offsets, tallies)
        return counts[2:] / sweeps  # the first batches are warm-up

    means = np.array(map_threads(run_chain, np.random.default_rng(seed).spawn(_CHAINS)))
    chances, drawn = means.mean(axis=(0, 1)), sweeps * _CHAINS * _BATCHES
    within = means.var(axis=(0, 1), ddof=1) / (_CHAINS * _BATCHES)
    variances = np.maximum(within, means.mean(axis=1).var(axis=0, ddof=1) / _CHAINS)
    moving = variances > 0
    effective = float(np.min((chances * (1 - chances))[moving] / variances[moving], initial=drawn))
    problems = []
    if effective < _ENOUGH or (variances > 4 * within).any():
        problems.append(
            f"The chains have not mixed: they are worth {effective:.3g} independent samples. {_CURE}"
        )
    rigid = [
        node.name
        for node, scope in zip(network.nodes, scopes, strict=True)
        if (part := node.table[tuple(slice(None) if states[at] < 0 else states[at] for at in scope)]).max()
        == 0
        or (part.ndim > 1 and part.min() < part.max() * 10 / drawn)
    ]
    if rigid:
        problems.append(
            f"The tables of {listing(rigid)} are deterministic or nearly so, which can trap Gibbs sampling. "
            "Use the exact method, or weighting."
        )
    errors = _errors(network, states, variances, effective)
    return math.nan, chances, Sampling("gibbs", drawn, effective, errors, tuple(problems))


def estimate(network: "Network", states: Ints, method: str, samples: int, seed: int) -> Estimate:
    """Log P(findings), every marginal as the engine lays them out, and the diagnostics."""
    _check(samples, seed)
    if method == "gibbs":
        return _gibbs(network, states, samples, seed)
    if method in ("weighting", "rejection"):
        return _weighted(network, states, method, samples, seed)
    raise unknown_name("method", method, ["exact", "weighting", "rejection", "gibbs"])
