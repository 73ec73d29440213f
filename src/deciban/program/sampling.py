"""Running a Markov chain sampler, judging its draws, and repairing what can be repaired."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, Protocol

import jax
import numpy as np

from deciban.program import warmup
from deciban.program.chains import Chain, Kernel, Pace, Walk
from deciban.program.checks import no_start
from deciban.program.density import Density
from deciban.program.diagnostics import MOST_DIVERGENT, Run, judge, needs_shorter_steps
from deciban.program.graph import Graph
from deciban.program.lumps import missed_mass
from deciban.program.mixing import Mixing, mixing_of
from deciban.program.recording import Recorder
from deciban.program.regression import fast_log_density
from deciban.program.runtime import tracing
from deciban.program.settings import Fit, Settings
from deciban.program.verdict import Verdict
from deciban.views import plural

_TARGETS = (0.95, 0.99)
MOST_THINNING = 16
_MOST_CHECKED = 200  # elements of a derived variable; larger ones follow from the latent ones
_TRIAL_DRAWS = 250
_MOST_STEPS_A_DRAW = 4096  # on average, once thinned


class Effort(NamedTuple):
    """How hard a sampler works for each draw."""

    target: float
    thin: int = 1


class Sampler(Protocol):
    most_thinning: int
    repairs: list[str]

    def compile(self) -> object: ...

    def sample(self, effort: Effort, may_give_up: bool) -> Run:
        """Warm up, further than before, and draw. It `may_give_up` early if too many transitions diverge."""


class Nuts:
    """deciban's own sampler. Each run continues from the last, with a metric refitted to its draws."""

    def __init__(self, density: Density, settings: Settings, random: np.random.Generator) -> None:
        self._density, self._settings, self._random = density, settings, random
        log_density = fast_log_density(density)
        with tracing():
            gradient = Graph(jax.value_and_grad(log_density), np.zeros(density.size))
        self._kernel = Kernel(gradient, density.size)
        self._chains: list[Chain] = []
        self._last: Walk | None = None
        self.most_thinning = MOST_THINNING
        self.repairs: list[str] = []

    def compile(self) -> object:
        return self._kernel.compile()

    def _start(self) -> None:
        kernel, count = self._kernel, self._settings.chains
        starts = warmup.find_starts(
            lambda points: kernel.evaluate(points)[0], kernel.size, count, self._random
        )
        if not starts:
            raise no_start(self._density)
        self._chains = list(map(Chain, starts, self._random.spawn(count)))
        if moved := warmup.search(kernel, self._chains):
            self.repairs.append(f"moved {plural(moved, 'chain')} out of a region with next to no mass")

    def _warm_up(self, target: float) -> None:
        kernel, settings = self._kernel, self._settings
        stretch = max(1, 4 // settings.chains)  # fewer chains pool less
        settings.report("Warming up", 0.0)
        if self._last is None:
            self._start()
            settings.report("Warming up", 0.2)
            warmup.learn_shape(kernel, self._chains, stretch, settings.max_depth, target)
        else:
            kernel.refit(self._last)
            warmup.shorten_steps(self._chains, 1 - target, 1 - self._last.record.acceptance.mean())
        settings.report("Warming up", 0.7)
        draws = 40 * stretch if self._last is None else 100 * stretch
        warmup.tune_step(kernel, self._chains, draws, settings.max_depth, target)

    def sample(self, effort: Effort, may_give_up: bool) -> Run:
        self._warm_up(effort.target)
        settings, made = self._settings, 0

        def tick(transitions: int) -> None:
            nonlocal made
            made += transitions
            settings.report("Sampling", made / (settings.chains * settings.draws * effort.thin))

        trial = min(settings.draws, _TRIAL_DRAWS) if may_give_up else settings.draws
        pace = Pace(trial, settings.max_depth, thin=effort.thin)
        walk = self._kernel.walk(self._chains, pace, tick)
        if trial < settings.draws and walk.record.diverged.mean() <= 2 * MOST_DIVERGENT:
            rest = self._kernel.walk(self._chains, pace._replace(draws=settings.draws - trial), tick)
            walk = Walk(*(np.concatenate(parts, axis=1) for parts in zip(walk, rest, strict=True)))
        self._last, record = walk, walk.record
        self.most_thinning = int(np.clip(_MOST_STEPS_A_DRAW // record.steps.mean(), 1, MOST_THINNING))
        is_sound = record.diverged.mean() <= MOST_DIVERGENT
        missed = warmup.scout(self._kernel, walk, self._chains[0].step, self._random) if is_sound else None
        return Run(
            walk.positions,
            record.log_density,
            record.diverged > 0,
            record.energy,
            record.acceptance,
            np.ceil(np.log2(record.steps + 1)).astype(int),
            record.steps >= 2**settings.max_depth - 1,
            None if missed is None else self._density.owners[missed],
        )


def _higher_target(effort: Effort) -> float | None:
    return next((target for target in _TARGETS if target > effort.target), None)


def _longer(verdict: Verdict, effort: Effort, most_thinning: int) -> Effort | None:
    """More transitions for each draw, if more could help."""
    failed = {problem.check for problem in verdict.problems}
    is_hopeless = effort.thin > 1 and ((verdict.rhat or 0) > 1.2 or bool(failed - {"rhat", "ess"}))
    if (
        not failed & {"rhat", "ess", "stuck"}
        or "modes" in failed
        or is_hopeless
        or effort.thin >= most_thinning
    ):
        return None
    shortfall = 1000 / max(min(verdict.ess_bulk or 1, verdict.ess_tail or 1), 1)
    thin = effort.thin * int(np.clip(np.ceil(shortfall), 2, 4 if most_thinning <= MOST_THINNING else 8))
    return effort._replace(thin=min(thin, most_thinning))


def _check(density: Density, run: Run, draws: dict[str, np.ndarray]) -> tuple[Verdict, dict[str, Mixing]]:
    mixing = {
        site.name: mixing_of(draws[site.name])
        for site in density.model.having("continuous", "derived")
        if site.name in draws and (site.role == "continuous" or site.size <= _MOST_CHECKED)
    }
    checked = dict(mixing)
    for name, span in density.spans.items():
        # An element that looks fixed may be so by construction, or may have run off to its bound.
        if np.isnan(mixing[name].rhat).any():
            checked[f"{name} (unconstrained)"] = mixing_of(run.positions[..., span])
    return judge(run, checked, density.owners), mixing


def sample(
    density: Density, settings: Settings, kind: Callable[[Density, Settings, np.random.Generator], Sampler]
) -> Fit:
    """Draw from a density until the draws pass their checks or the repairs are spent."""
    seconds: Counter[str] = Counter()

    @contextmanager
    def timed(stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        seconds[stage] += time.perf_counter() - start  # type: ignore[assignment]

    random = np.random.default_rng(settings.seed)
    settings.report("Compiling", 0.0)
    with timed("compiling"), ThreadPoolExecutor(1) as compiler:
        # XLA compiles on another core while Python traces on this one.
        sampler = kind(density, settings, random)
        job = compiler.submit(sampler.compile)
        recorder = Recorder(density, settings)
        recorder.compile()
        job.result()

    effort, repairs = Effort(settings.target_accept), sampler.repairs
    for left in range(settings.repairs, -1, -1):
        higher = _higher_target(effort) if left else None
        with timed("sampling"):
            run = sampler.sample(effort, may_give_up=higher is not None)
            if higher and needs_shorter_steps(run):
                effort = effort._replace(target=higher)
                repairs.append(f"raised the acceptance target to {higher}")
                continue
            draws = recorder.record(run.positions, random)
        settings.report("Checking", 1.0)
        with timed("checking"):
            if run.other_mode is None:
                run = run._replace(other_mode=missed_mass(density, run.positions, draws, random))
            verdict, mixing = _check(density, run, draws)
        if not left or (longer := _longer(verdict, effort, sampler.most_thinning)) is None:
            break
        effort = longer
        repairs.append(f"warmed up again, and made {effort.thin} transitions for each draw")

    verdict = replace(verdict, repairs=tuple(repairs), notes=verdict.notes + recorder.notes)
    stats = {
        "lp": run.log_density,
        "diverging": run.diverged,
        "energy": run.energy,
        "tree_depth": run.tree_depth,
    }
    kept = {name: run.kept(values) for name, values in stats.items() if values is not None}
    return Fit(draws, verdict, mixing, kept, seconds=dict(seconds))
