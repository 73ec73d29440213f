"""A posterior as a table, with a row for each scalar."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from deciban.errors import unknown_name
from deciban.program.diagnostics import label
from deciban.program.mixing import Mixing
from deciban.views import Block, Table, Text, Viewable, number

_ROWS_SHOWN = 60
_LEAST_ROWS_A_VARIABLE = 4
QUANTILES = (0.05, 0.5, 0.95)


class Row(NamedTuple):
    """One scalar. The diagnostics are NaN where it is fixed, or where the draws are not a Markov chain's."""

    mean: float
    sd: float
    q05: float
    q50: float
    q95: float
    ess_bulk: float
    ess_tail: float
    rhat: float


def figures_of(draws: np.ndarray, mixing: Mixing | None) -> np.ndarray:
    """A `Row`'s figures for each element of (chain, draw, …), along a last axis."""
    pooled = draws.reshape(-1, *draws.shape[2:]).astype(float, copy=False)
    blank = np.full(draws.shape[2:], np.nan)
    checks = (blank,) * 3 if mixing is None else (mixing.ess_bulk, mixing.ess_tail, mixing.rhat)
    with np.errstate(all="ignore"):
        moments = pooled.mean(axis=0), pooled.std(axis=0, ddof=1)
        return np.stack([*moments, *np.quantile(pooled, QUANTILES, axis=0), *checks], axis=-1)


def exact_figures(probabilities: np.ndarray, states: range) -> np.ndarray:
    """The same from marginals, (…, state)."""
    values = np.array(states, float)
    mean = probabilities @ values
    sd = np.sqrt((probabilities * (values - mean[..., None]) ** 2).sum(axis=-1))
    below = probabilities.cumsum(axis=-1)
    quantiles = [values[(below < share).sum(axis=-1)] for share in QUANTILES]
    return np.stack([mean, sd, *quantiles, *[np.full(mean.shape, np.nan)] * 3], axis=-1)


def _cells(row: Row) -> list[str]:
    # As many digits as it takes to show the spread.
    is_spread = 0 < row.sd < np.inf and row.mean != 0 and np.isfinite(row.mean)
    digits = int(np.clip(np.log10(abs(row.mean) / row.sd) + 3, 3, 12)) if is_spread else 3
    mean, low, middle, high = (_figure(value, digits) for value in (row.mean, row.q05, row.q50, row.q95))
    checks = [f"{row.ess_bulk:,.0f}", f"{row.ess_tail:,.0f}", f"{row.rhat:.3f}"]
    return [mean, number(row.sd, 3), low, middle, high, *(cell.replace("nan", "") for cell in checks)]


def _figure(value: float, digits: int) -> str:
    return number(value, digits) if abs(value) < 1000 or abs(value) >= 10**digits else f"{value:,.{digits}g}"


class Summary(Viewable, Mapping[str, Row]):
    """Rows by name, such as `summary["theta[0]"].mean`. Printed, long variables are cut short."""

    def __init__(self, figures: Mapping[str, np.ndarray]) -> None:
        self._variables = {
            name: {label(name, index): Row(*table[index].tolist()) for index in np.ndindex(table.shape[:-1])}
            for name, table in figures.items()
        }
        self._rows = {name: row for rows in self._variables.values() for name, row in rows.items()}

    def __getitem__(self, name: str) -> Row:
        if name not in self._rows:
            raise unknown_name("row", name, self._rows, "in the summary")
        return self._rows[name]

    def __contains__(self, name: object) -> bool:
        return name in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return str(self)

    def view(self) -> list[Block]:
        share = max(_ROWS_SHOWN // max(len(self._variables), 1), _LEAST_ROWS_A_VARIABLE)
        most = len(self) if len(self) <= _ROWS_SHOWN else share
        shown = [item for rows in self._variables.values() for item in list(rows.items())[:most]]
        has_checks = any(not np.isnan(row.rhat) for _, row in shown)
        columns = ["", "mean", "sd", "5%", "50%", "95%", "ESS bulk", "ESS tail", "R-hat"][
            : 9 if has_checks else 6
        ]
        blocks: list[Block] = [Table(columns, [[name, *_cells(row)][: len(columns)] for name, row in shown])]
        if len(shown) < len(self):
            blocks.append(
                Text(f"{len(shown):,} of {len(self):,} rows. The JSON form holds them all.", "note")
            )
        return blocks

    def to_dict(self) -> dict[str, Any]:
        return {name: row._asdict() for name, row in self._rows.items()}
