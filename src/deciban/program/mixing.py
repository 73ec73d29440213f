"""Rank R-hat and effective sample sizes (Vehtari, Gelman, Simpson, Carpenter and Bürkner 2021).

The figures are those of arviz-stats, to which the tests hold them. Every fit needs them, and importing that
package takes longer than most fits do; here, too, all of a variable's elements are ranked once and together.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from deciban.threads import map_threads

_CELLS_AT_ONCE = 2**17


def elements(draws: np.ndarray) -> np.ndarray:
    """(chain, draw, …) as (element, chain, draw)."""
    return np.ascontiguousarray(np.moveaxis(draws.reshape(*draws.shape[:2], -1), -1, 0), dtype=float)


def is_fixed(series: np.ndarray) -> np.ndarray:
    """Which of (element, chain, draw) never vary by more than rounding."""
    with np.errstate(invalid="ignore"):
        fixed: np.ndarray = np.ptp(series, axis=(1, 2)) <= 4e-15 * np.abs(series[:, 0, 0])
    return fixed


class Mixing(NamedTuple):
    """A variable's diagnostics, in its own shape. They are NaN for an element that is fixed."""

    rhat: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray


def mixing_of(draws: np.ndarray) -> Mixing:
    """The diagnostics of (chain, draw, …).

    >>> bool(mixing_of(np.random.default_rng(0).normal(size=(4, 500))).rhat < 1.01)
    True
    """
    series = elements(draws)
    figures = np.full((3, len(series)), np.nan)
    varying = np.flatnonzero(~is_fixed(series) & np.isfinite(series).all(axis=(1, 2)))
    batch = max(_CELLS_AT_ONCE // (draws.shape[0] * draws.shape[1]), 1)

    def fill(start: int) -> None:
        places = varying[start : start + batch]
        with np.errstate(all="ignore"):
            figures[:, places] = _diagnose(series[places])

    map_threads(fill, range(0, len(varying), batch))
    return Mixing(*(row.reshape(draws.shape[2:]) for row in figures))


def _diagnose(series: np.ndarray) -> Mixing:
    half = series.shape[2] // 2
    split = np.concatenate([series[..., :half], series[..., -half:]], axis=1)
    scores, ordered = _normal_scores(split)
    low, middle, high = (_quantile(ordered, share) for share in (0.05, 0.5, 0.95))
    rhat = np.fmax(_rhat(scores), _rhat(_normal_scores(np.abs(split - middle))[0]))
    return Mixing(
        rhat,
        _effective_size(scores),
        np.minimum(_effective_size(split <= low), _effective_size(split <= high)),
    )


def _quantile(ordered: np.ndarray, share: float) -> np.ndarray:
    below, beyond = divmod(share * (ordered.shape[1] - 1), 1)
    lower, upper = ordered[:, int(below)], ordered[:, int(below) + 1]
    between: np.ndarray = lower + beyond * (upper - lower)
    return between[:, None, None]


def _normal_scores(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each draw's rank as a normal score, with ties sharing their mean rank; and the draws in order."""
    rows = series.reshape(len(series), -1)
    count = rows.shape[1]
    order = (np.argsort(rows, axis=1) + count * np.arange(len(rows))[:, None]).ravel()
    ordered = rows.ravel()[order]
    is_new = np.concatenate([[True], ordered[1:] != ordered[:-1], [True]])
    is_new[::count] = True
    edges = np.flatnonzero(is_new)
    by_half_rank = ndtri((np.arange(1, count + 0.5, 0.5) - 0.375) / (count + 0.25))
    scores = np.empty(rows.size)
    scores[order] = np.repeat(by_half_rank[(edges[:-1] + edges[1:] - 1) % (2 * count)], np.diff(edges))
    return scores.reshape(series.shape), ordered.reshape(rows.shape)


def _variances(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean variance within chains, and the whole variance, which counts their disagreement."""
    length = series.shape[2]
    within = series.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (length - 1) / length + series.mean(axis=2).var(axis=1, ddof=1)


def _rhat(series: np.ndarray) -> np.ndarray:
    within, whole = _variances(series)
    rhat: np.ndarray = np.sqrt(whole / within)
    return rhat


def _effective_size(series: np.ndarray) -> np.ndarray:
    """Autocorrelations are summed in pairs, while those are positive, and kept from rising (Geyer 1992)."""
    _, chains, length = series.shape
    within, whole = _variances(series)
    padded = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(series - series.mean(axis=2, keepdims=True), padded)
    covariance = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), padded)[:, :length] / length
    correlation = 1 - (within[:, None] - covariance) / whole[:, None]
    correlation[:, 0] = 1
    end = (length - 1) // 2 * 2
    pairs = correlation[:, 0:end:2] + correlation[:, 1:end:2]
    is_counted = np.logical_and.accumulate(pairs > 0, axis=1)
    is_counted[:, -1] = False
    first_left_out = correlation[np.arange(len(series)), 2 * is_counted.sum(axis=1)]
    time = (
        2 * (np.minimum.accumulate(pairs, axis=1) * is_counted).sum(axis=1)
        - 1
        + np.maximum(first_left_out, 0)
    )
    count = chains * length
    size: np.ndarray = np.where(whole > 0, count / np.maximum(time, 1 / np.log10(count)), count)
    return size


def energy_fraction(energy: np.ndarray) -> np.ndarray:
    """Each chain's Bayesian fraction of missing information (Betancourt 2016), from (chain, transition)."""
    with np.errstate(all="ignore"):
        fraction: np.ndarray = np.nan_to_num(
            np.mean(np.diff(energy) ** 2, axis=1) / energy.var(axis=1, ddof=1)
        )
    return fraction
