"""How far to trust a posterior, in plain words."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from deciban.views import Block, Facts, Text, Viewable, number, percent


class UntrustedWarning(UserWarning):
    """A posterior failed its diagnostics."""


class Problem(NamedTuple):
    """One failed check. `variable` is the worst affected, where there is one."""

    check: str
    variable: str | None
    cause: str
    cure: str

    def __str__(self) -> str:
        return f"{self.cause} {self.cure}"


@dataclass(frozen=True, repr=False)
class Verdict(Viewable):
    """The diagnostics of a fit. A figure that does not apply to the engine is None.

    >>> Verdict(rhat=1.002).trusted
    True
    """

    problems: tuple[Problem, ...] = ()
    repairs: tuple[str, ...] = ()  # what the engine did on its own
    notes: tuple[str, ...] = ()
    rhat: float | None = None  # the largest rank-normalised split R-hat
    ess_bulk: float | None = None  # the least effective sample sizes
    ess_tail: float | None = None
    divergences: int | None = None
    transitions: int | None = None  # after warm-up, over all chains, before any thinning
    tree_depth: int | None = None  # the deepest tree
    at_max_depth: int | None = None  # how many trees were cut short
    bfmi: float | None = None  # the least energy fraction of missing information
    converged: bool | None = None
    steps: int | None = None
    pareto_k: float | None = None

    @property
    def trusted(self) -> bool:
        return not self.problems

    def __repr__(self) -> str:
        return f"<Verdict: {'trusted' if self.trusted else 'not trusted'}>"

    def _figures(self) -> list[tuple[str, str]]:
        figures = []
        if self.rhat is not None:
            figures.append(("Largest R-hat", f"{self.rhat:.3f}"))
        if self.ess_bulk is not None:
            tail = "" if self.ess_tail is None else f" bulk, {self.ess_tail:,.0f} tail"
            figures.append(("Least effective draws", f"{self.ess_bulk:,.0f}{tail}"))
        if self.divergences is not None and self.transitions:
            share = percent(self.divergences / self.transitions)
            figures.append(("Divergences", f"{self.divergences:,} of {self.transitions:,} ({share})"))
        if self.tree_depth is not None:
            figures.append(("Deepest tree", f"{self.tree_depth}, with {self.at_max_depth:,} cut short"))
        if self.bfmi is not None:
            figures.append(("Least energy BFMI", f"{self.bfmi:.2f}"))
        if self.converged is not None:
            figures.append(("Converged", f"{'yes' if self.converged else 'no'}, after {self.steps:,} steps"))
        if self.pareto_k is not None:
            figures.append(("Pareto k", number(self.pareto_k, 2)))
        return figures

    def view(self) -> list[Block]:
        blocks: list[Block] = [Text("Trusted." if self.trusted else "Not trusted.", "headline")]
        blocks += [Text(str(problem), "warning") for problem in self.problems]
        if figures := self._figures():
            blocks.append(Facts(figures))
        if self.repairs:
            blocks.append(Text(f"Repairs: {'; '.join(self.repairs)}.", "note"))
        return blocks + [Text(note, "note") for note in self.notes]

    def to_dict(self) -> dict[str, Any]:
        listed = {
            "problems": [problem._asdict() for problem in self.problems],
            "repairs": list(self.repairs),
            "notes": list(self.notes),
        }
        return {"trusted": self.trusted} | asdict(self) | listed
