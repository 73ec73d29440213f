"""Forwards and backwards along one block of links: the kernels' arrays, and when logarithms are needed."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from deciban.network.nodes import Floats
from deciban.network.temporal import kernels
from deciban.network.temporal.kernels import Links, Wanted
from deciban.network.temporal.slices import log

_SAFE = math.log(1e-270)  # while every product is above it, nothing underflows

NO_BELIEF = np.empty(0)
_NO_PAIRS, _NO_READINGS, _NO_FURTHER = np.empty((0, 0, 0)), np.empty((0, 0)), np.empty((0, 0, 0, 0))


class Filtered(NamedTuple):
    beliefs: Floats
    logs: Floats  # of the beliefs; empty unless some were too small to hold
    log_totals: Floats

    @property
    def last(self) -> Floats:
        return self.logs[-1].copy() if len(self.logs) else log(self.beliefs[-1])


def filter_links(
    links: Links, log_least: float, log_belief: Floats | None, impossible: Callable[[int], Exception]
) -> Filtered:
    """In plain probabilities where that provably loses nothing, and else in logarithms.

    No step weighs a move by less than exp(`log_least`), other than by 0. With no belief, a sequence starts.
    """
    size, room = links.moves.shape[1], _SAFE - log_least
    beliefs, totals = np.empty((len(links.codes) + 1, size)), np.empty(len(links.codes))
    if log_belief is None:
        beliefs[0], least = 1 / size, -math.log(size)
    else:
        beliefs[0], least = np.exp(log_belief), log_belief.min(where=log_belief > -math.inf, initial=0)
    if len(totals) > 1 and least > room and kernels.forward(links, beliefs, totals) > math.exp(room):
        return Filtered(beliefs, beliefs[:0], np.log(totals, out=totals))
    logs, with_logs = np.empty_like(beliefs), links._replace(likelihoods=log(links.likelihoods))
    logs[0] = least if log_belief is None else log_belief
    if (step := kernels.forward_logs(with_logs, beliefs, logs, totals)) >= 0:
        raise impossible(step)
    return Filtered(beliefs, logs, totals)


def look_back(
    links: Links, found: Filtered, after: Floats, given_pair: Floats = _NO_FURTHER, counting: bool = False
) -> Wanted:
    """Smooth what was `found` in place, unless the belief `after` is empty, and add up what is wanted."""
    wanted = Wanted(
        given_pair,
        np.zeros((len(links.codes), given_pair.shape[3])),
        np.zeros(links.moves.shape) if counting else _NO_PAIRS,
        np.zeros(links.likelihoods.shape) if counting else _NO_READINGS,
    )
    if len(after) or given_pair.size:
        reverse, work = links.moves.transpose(0, 2, 1).copy(), np.empty((3, links.moves.shape[1]))
        kernels.look_back(links, reverse, found.beliefs, found.logs, after, wanted, work)
    return wanted
