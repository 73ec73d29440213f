"""The No-U-Turn sampler (Hoffman and Gelman 2014; multinomial, as in Betancourt 2017) as one program.

It is small so that it compiles fast: the gradient appears once, the metric and every setting are arguments,
momenta come from NumPy, and uniforms from a hash. It works in whitened coordinates, where the mass is one.

A trajectory's points are numbered in the order of their making, from 0. Points 2^j to 2^(j+1) − 1 are the
j-th doubling. To grow the other end, the two ends swap places and their momenta change sign.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from deciban.program.metric import Dense, Metric

MAX_DEPTH = 12
DIVERGENT_ENERGY = 1000.0
NO_DENSITY = -1e300  # stands for the log density of a point that has not been evaluated, or has none
# Weights are plain numbers, which spares six exponentials and logarithms a step. Only a chain that is still
# far from the posterior loses this much energy in one trajectory.
_MOST_LOG_WEIGHT = 690.0

Gradient = Callable[[Array], tuple[Array, Array]]


class Plan(NamedTuple):
    """The columns of the settings that each transition is given."""

    stretch: Any  # of the step size
    most_steps: Any
    gain: Any  # how fast the step size follows the acceptance rate
    target: Any  # that rate's goal
    seed: Any


class Record(NamedTuple):
    """The columns of what each transition reports."""

    log_density: Any
    energy: Any
    acceptance: Any
    steps: Any
    diverged: Any
    step_size: Any  # for the next transition


class _Point(NamedTuple):
    position: Array
    gradient: Array
    log_density: Array
    energy: Array


class _Tree(NamedTuple):
    tip: tuple[Array, Array, Array]  # position, momentum and gradient of the growing end
    far: tuple[Array, Array, Array]  # and of the other end
    firsts: Array  # (level, position or momentum, coordinate): the first point of each open subtree
    chosen: _Point  # among the finished doublings
    candidate: _Point  # within the current one
    weight: Array  # of the finished doublings, where the start's is 1
    new_weight: Array
    acceptance: Array
    steps: Array
    diverged: Array
    done: Array


def _uniform(seed: Array, counter: Array) -> Any:
    """SplitMix64's output at a place in its stream, within (0, 1)."""
    bits = seed + counter.astype(jnp.uint64) * jnp.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * jnp.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * jnp.uint64(0x94D049BB133111EB)
    return (((bits ^ (bits >> 31)) >> 12).astype(jnp.float64) + 0.5) * 2.0**-52


def _pick(condition: Array, first: Any, second: Any) -> Any:
    return [lax.select(condition, one, other) for one, other in zip(first, second, strict=True)]


def _turned(first: Any, position: Array, momentum: Array) -> Array:
    span = position - first[0]
    return (jnp.sum(span * first[1]) < 0) | (jnp.sum(span * momentum) < 0)


def _subtree_turned(firsts: Array, number: Array, position: Array, momentum: Array) -> Any:
    """Whether any subtree that ends at this point makes a U-turn, the whole trajectory aside."""
    deepest = lax.population_count(number >> 1)
    ending = lax.population_count(number & ~(number + 1))
    shallowest = lax.max(deepest - ending + 1, jnp.int64(1))

    def check(state: tuple[Array, Array]) -> tuple[Array, Array]:
        level, turned = state
        first = lax.dynamic_index_in_dim(firsts, level, keepdims=False, allow_negative_indices=False)
        return level - 1, turned | _turned(first, position, momentum)

    return lax.while_loop(lambda state: state[0] >= shallowest, check, (deepest, jnp.bool(False)))[1]


def _grow(tree: _Tree, gradient_at: Gradient, step: Array, energy: Array, plan: Plan) -> _Tree:
    """Add one point to the trajectory."""
    number = tree.steps + 1
    opens, closes = number & (number - 1) == 0, number & (number + 1) == 0
    seed = plan.seed.astype(jnp.uint64)

    swaps = opens & (_uniform(seed, 3 * number) < 0.5)
    tip, far = tree.tip, tree.far
    position, momentum, gradient = _pick(swaps, (far[0], -far[1], far[2]), tip)
    far = tuple(_pick(swaps, (tip[0], -tip[1], tip[2]), far))

    momentum = momentum + 0.5 * step * gradient
    position = position + step * momentum
    log_density, gradient = gradient_at(position)
    momentum = momentum + 0.5 * step * gradient
    point = _Point(position, gradient, log_density, 0.5 * jnp.sum(momentum * momentum) - log_density)

    diverged = ~(point.energy - energy < DIVERGENT_ENERGY) | (log_density == jnp.inf)
    weight = lax.select(diverged, jnp.float64(0), jnp.exp(lax.min(energy - point.energy, _MOST_LOG_WEIGHT)))
    new_weight = lax.select(opens, weight, tree.new_weight + weight)
    replaces = _uniform(seed, 3 * number + 1) * new_weight < weight
    candidate = _Point(*_pick(replaces, point, tree.candidate))

    # Even points open subtrees. Odd ones go to level 0, which is never read.
    level = lax.population_count(number >> 1) * (1 - (number & 1))
    firsts = lax.dynamic_update_index_in_dim(
        tree.firsts, jnp.stack([position, momentum]), level, 0, allow_negative_indices=False
    )
    failed = diverged | _subtree_turned(firsts, number, position, momentum)
    # Favouring the new half over the old one is valid too, and moves further.
    moves = closes & ~failed & (_uniform(seed, 3 * number + 2) * tree.weight < new_weight)
    return _Tree(
        tip=(position, momentum, gradient),
        far=far,
        firsts=firsts,
        chosen=_Point(*_pick(moves, candidate, tree.chosen)),
        candidate=candidate,
        weight=lax.select(closes, tree.weight + new_weight, tree.weight),
        new_weight=new_weight,
        acceptance=tree.acceptance + lax.min(weight, 1.0),
        steps=number,
        diverged=diverged,
        done=failed | (closes & (_turned(far, position, momentum) | (number >= plan.most_steps))),
    )


def _transition(
    start: _Point, momentum: Array, firsts: Array, gradient_at: Gradient, step: Array, plan: Plan
) -> _Tree:
    start = start._replace(energy=0.5 * jnp.sum(momentum * momentum) - start.log_density)
    end = (start.position, momentum, start.gradient)
    zero, no = jnp.float64(0), jnp.bool(False)
    seedling = _Tree(end, end, firsts, start, start, jnp.float64(1), zero, zero, jnp.int64(0), no, no)
    return lax.while_loop(
        lambda tree: ~tree.done, lambda tree: _grow(tree, gradient_at, step, start.energy, plan), seedling
    )


def run_chains(gradient_at: Gradient, metric: Metric | Dense, count: Array, rows: Array) -> Any:
    """Work through `count` of the `rows`, each a `Plan` and then a momentum, making one transition for each.

    A row with no steps instead starts a chain: its stretch is the step size, and its vector the position.
    Returns for each row a `Record`, then the position and the gradient, whitened about the chain's start.
    """
    settings = len(Plan._fields)
    size = rows.shape[1] - settings
    nowhere = _Point(jnp.zeros(size), jnp.zeros(size), jnp.float64(NO_DENSITY), jnp.float64(0))

    def advance(index: Array, state: tuple[_Point, Array, Array, Array, Array]) -> Any:
        point, start, step, firsts, results = state
        row = lax.dynamic_index_in_dim(rows, index, keepdims=False, allow_negative_indices=False)
        plan, vector = Plan(*(row[column] for column in range(settings))), row[settings:]
        # A start is evaluated by one step of size zero away from nowhere, which is always accepted.
        starting = plan.most_steps == 0
        point = _Point(*_pick(starting, nowhere, point))
        start, step, stretch = _pick(
            starting, (vector, plan.stretch, jnp.float64(0)), (start, step, plan.stretch)
        )

        def whitened(position: Array) -> tuple[Array, Array]:
            log_density, gradient = gradient_at(start + metric.colour(position))
            return log_density, metric.pull_back(gradient)

        tree = _transition(point, vector, firsts, whitened, step * stretch, plan)
        point, steps = tree.chosen, tree.steps.astype(jnp.float64)
        acceptance = tree.acceptance / steps
        step = step * jnp.exp(plan.gain * (acceptance - plan.target))
        diverged = tree.diverged.astype(jnp.float64)
        record = Record(point.log_density, point.energy, acceptance, steps, diverged, step)
        result = jnp.concatenate([jnp.stack(record), point.position, point.gradient])
        results = lax.dynamic_update_index_in_dim(results, result, index, 0, allow_negative_indices=False)
        return point, start, step, tree.firsts, results

    results = jnp.zeros((len(rows), len(Record._fields) + 2 * size))
    state = (nowhere, jnp.zeros(size), jnp.float64(0), jnp.zeros((MAX_DEPTH, 2, size)), results)
    return lax.fori_loop(jnp.int64(0), count, advance, state)[-1]
