"""Inference where a matrix from one step to the next would be too large: a junction-tree query a step."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from deciban.errors import DecibanError
from deciban.network.engine import Engine, Factor
from deciban.network.network import Network
from deciban.network.nodes import Floats
from deciban.network.temporal.passes import NO_BELIEF
from deciban.network.temporal.slices import Codes, Slices, Steps, log, unrolled


class Stepwise:
    """The same questions as a `Chain` answers."""

    def __init__(self, model: Slices, steps: Steps, targets: Sequence[int]) -> None:
        self.model, self.steps, self.targets = model, steps, targets

    def _network(self, step: int) -> Network:
        return self.model.first if self.steps.starts[step] else self.model.later

    def _ask(
        self, step: int, before: Floats, weights: Floats | None, scopes: Sequence[Sequence[int]]
    ) -> tuple[float, list[Floats]]:
        """One step's joints, given the belief before it and perhaps weights on the states that it ends in."""
        model, network = self.model, self._network(step)
        tables = (node.table for node in network.nodes)
        factors = list(map(Factor, network.families, tables))
        factors += [] if self.steps.starts[step] else [Factor(model.past, before * model.size)]
        factors += [] if weights is None else [Factor(model.carried, weights)]
        states = network.engine.blank()
        states[: model.count] = self.steps.cases[step]
        engine = Engine(model.sizes, factors, conditional=True, memory_limit=model.memory_limit)
        log_total, joints = engine.joints(scopes, states)
        if log_total == -math.inf:
            raise model.impossible(self.steps, step)
        return log_total, joints

    def _outputs(self) -> list[Floats]:
        count = len(self.steps.cases)
        return [*(np.empty((count, self.model.sizes[at])) for at in self.targets), np.empty(count)]

    def filter(self, log_belief: Floats | None = None) -> tuple[list[Floats], Callable[[], Floats]]:
        outputs, belief = self._outputs(), NO_BELIEF if log_belief is None else np.exp(log_belief)
        scopes = [self.model.carried, *([at] for at in self.targets)]
        for step in range(len(self.steps.cases)):
            outputs[-1][step], (belief, *marginals) = self._ask(step, belief, None, scopes)
            for output, marginal in zip(outputs, marginals, strict=False):
                output[step] = marginal
        return outputs, lambda: log(belief.ravel())

    def _smoothed(self, families: bool) -> Iterator[tuple[int, float, list[Floats]]]:
        """From the last step to the first: its log total, and its families' or else targets' posteriors."""
        model, count = self.model, len(self.steps.cases)
        if (needed := 8 * count * model.size) > model.memory_limit:
            raise DecibanError(
                f"Looking back over {count:,} steps of {model.size:,} joint states needs "
                f"{needed / 2**30:.3g} GiB, past the memory limit. Take fewer steps, or raise the limit."
            )
        beliefs, log_totals = [NO_BELIEF], np.empty(count)
        for step in range(count):
            log_totals[step], (belief,) = self._ask(step, beliefs[-1], None, [model.carried])
            beliefs.append(belief.copy())
        after = beliefs[-1]
        for step in reversed(range(count)):
            filtered = beliefs.pop()
            weights = after / np.where(filtered > 1e-300, filtered, math.inf)
            own = self._network(step).families[: model.count]
            scopes = own if families else [(at,) for at in self.targets]
            _, (after, *joints) = self._ask(step, beliefs[-1], weights, [model.past, *scopes])
            after = beliefs[-1] if self.steps.starts[step] else after
            yield step, float(log_totals[step]), joints

    def smooth(self) -> list[Floats]:
        outputs = self._outputs()
        for step, log_total, marginals in self._smoothed(families=False):
            outputs[-1][step] = log_total
            for output, marginal in zip(outputs, marginals, strict=False):
                output[step] = marginal
        return outputs

    def counts(self) -> tuple[float, list[Floats], list[Floats]]:
        counts, log_evidence = self.model.no_counts(), 0.0
        for step, log_total, joints in self._smoothed(families=True):
            log_evidence += log_total
            for total, joint in zip(counts[self._network(step)], joints, strict=True):
                total += joint
        return log_evidence, counts[self.model.first], counts[self.model.later]

    def path(self) -> tuple[float, list[Codes]]:
        cases, width = self.steps.cases, self.model.count
        chosen = sorted({*self.model.carried, *self.targets})
        wanted = [step * width + at for step in range(len(cases)) for at in chosen]
        engine = unrolled(self.model, self.steps.starts.tolist()).engine
        log_joint, states = engine.most_probable(cases.astype(np.int64).ravel(order="C"), wanted)
        return log_joint, [states[at::width].astype(np.int32) for at in self.targets]
