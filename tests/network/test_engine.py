"""The engine against the full product of its factors."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban.network.engine import Engine, Factor, TooLarge


def random_factors(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 5, random.integers(1, 10)).tolist()
    factors = []
    for _ in range(random.integers(0, 14)):
        scope = random.permutation(len(sizes))[: random.integers(0, 5)].tolist()
        shape = [sizes[variable] for variable in scope]
        factors.append(Factor(scope, np.asarray(5 * random.random(shape) * (random.random(shape) > 0.08))))
    return random, sizes, factors


def random_findings(random, sizes):
    return np.where(random.random(len(sizes)) < 0.3, random.integers(sizes), -1)


def product(sizes, factors, states):
    operands = [part for factor in factors for part in (factor.table, factor.variables)]
    for variable, size in enumerate(sizes):
        operands += [np.eye(size)[states[variable]] if states[variable] >= 0 else np.ones(size), [variable]]
    return np.einsum(*operands, range(len(sizes)))


def summed_to(joint, scope):
    return np.einsum(joint, range(joint.ndim), scope)


seeds = given(st.integers(0, 10**6))


@seeds
def test_marginals_and_joints(seed):
    random, sizes, factors = random_factors(seed)
    engine = Engine(sizes, factors)
    for _ in range(3):  # the first is planned afresh, the others use the standing tree
        states = random_findings(random, sizes)
        joint = product(sizes, factors, states)
        log_total, flat = engine.marginals(states)
        assert math.exp(log_total) == pytest.approx(joint.sum(), rel=1e-12)
        if joint.sum():
            joint /= joint.sum()
            assert flat == pytest.approx(np.concatenate([summed_to(joint, [v]) for v in range(len(sizes))]))
            scope = random.permutation(len(sizes))[:3].tolist()
            assert engine.joints([scope], states)[1][0] == pytest.approx(summed_to(joint, scope))


@seeds
def test_most_probable(seed):
    random, sizes, factors = random_factors(seed)
    states = random_findings(random, sizes)
    for variables in (list(range(len(sizes))), random.permutation(len(sizes))[:2].tolist()):
        table = summed_to(product(sizes, factors, states), variables)
        log_best, best = Engine(sizes, factors).most_probable(states, variables)
        assert math.exp(log_best) == pytest.approx(table.max())
        assert table[tuple(best[variables])] == pytest.approx(table.max())


@seeds
def test_batches_equal_single_cases(seed):
    random, sizes, factors = random_factors(seed)
    engine = Engine(sizes, [Factor(scope, np.ones_like(table)) for scope, table in factors])
    cases = np.array([random_findings(random, sizes) for _ in range(70)])
    engine.batch(cases, engine.factor_scopes)
    engine = engine.with_tables([factor.table for factor in factors])
    log_totals, tables = engine.batch(cases, engine.factor_scopes)
    for case in (0, 33, 69):
        joint = product(sizes, factors, cases[case])
        assert math.exp(log_totals[case]) == pytest.approx(joint.sum())
        for factor, table in zip(factors, tables, strict=True):
            assert table[case] == pytest.approx(summed_to(joint, factor.variables) / (joint.sum() or 1))
    weights = random.random(70)
    for counts, table in zip(engine.expected_counts(cases, weights=weights)[1], tables, strict=True):
        assert counts == pytest.approx(np.tensordot(weights, table, 1))


def test_logarithms_far_outside_the_range_of_floats():
    factors = [Factor([0], np.array([0.0, -5000])), Factor([0, 1], np.array([[-5001.0, -5000], [0, -1]]))]
    engine = Engine([2, 2], factors, logs=True)
    log_total, flat = engine.marginals()
    assert log_total == pytest.approx(-5000 + math.log(2 + 2 / math.e))
    assert flat == pytest.approx([0.5] * 4)
    assert engine.batch([[1, -1]], [[1]])[1][0][0, 0] == pytest.approx(1 / (1 + 1 / math.e))


def test_draws_follow_the_joint():
    table = np.arange(1.0, 13).reshape(2, 3, 2)
    engine = Engine([2, 3, 2], [Factor([0, 1, 2], table)])
    _, draws = engine.draw(40_000, np.random.default_rng(0), np.array([-1, -1, 1]))
    counts = np.zeros(table.shape)
    np.add.at(counts, tuple(draws.T), 1 / 40_000)
    assert counts[..., 1] == pytest.approx(table[..., 1] / table[..., 1].sum(), abs=0.01)


@pytest.mark.parametrize("count", [40, 200])
def test_a_dense_graph_is_refused_before_any_table_is_made(count):
    factors = [Factor([a, b], np.ones((2, 2))) for a in range(count) for b in range(a)]
    with pytest.raises(TooLarge, match=r"GiB of memory.*sample"):
        Engine([2] * count, factors).marginals()
