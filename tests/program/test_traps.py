"""Models and data on which a plausible but wrong answer is easy to give."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpyro import plate, sample
from numpyro.contrib.control_flow import scan
from scipy import stats

import deciban as db
from deciban.program import compare

pytestmark = pytest.mark.filterwarnings("ignore::deciban.program.UntrustedWarning")


def test_hmc_has_the_right_spread():
    draws = db.Inference(method="hmc").run(lambda: sample("x", dist.Normal())).draws["x"]
    assert (draws.mean(), draws.std()) == pytest.approx((0, 1), abs=0.07)


def test_a_rare_total_over_a_plate_is_not_overlooked():
    def lamps(count):
        with plate("lamps", count):
            failed = sample("failed", dist.Bernoulli(0.1))
            chance = jnp.where(failed.sum() == 1, 0.9, jnp.where(failed, 0.6, 0.3))
            sample("lit", dist.Bernoulli(chance), obs=np.ones(count, int))

    k = np.arange(11)
    weights = stats.binom.pmf(k, 10, 0.1) * np.where(k == 1, 0.9**10, 0.6**k * 0.3 ** (10 - k))
    assert db.infer(lamps, 10).log_evidence == pytest.approx(np.log(weights.sum()))
    with pytest.raises(db.DecibanError, match="too many elements"):
        db.infer(lamps, 300)


@pytest.mark.parametrize(("centre", "spread", "noise"), [(0, 0.001, 0.2), (100, 1, 100)])
def test_a_lump_of_the_prior_that_no_gradient_leads_to(centre, spread, noise):
    def model(centres, spreads, noise):
        is_lump = sample("is_lump", dist.Bernoulli(0.5))
        effect = sample("effect", dist.Normal(centres[is_lump], spreads[is_lump]))
        sample("y", dist.Normal(effect, noise), obs=0.5)

    arguments = (jnp.array(values, float) for values in ([0, centre], [1, spread], [noise]))
    assert not db.Inference(repairs=0).run(model, *arguments).verdict.trusted


def test_a_mixture_prior_that_is_covered_raises_no_alarm():
    def model():
        sample(
            "x", dist.MixtureSameFamily(dist.Categorical(np.array([0.5, 0.5])), dist.Normal(np.arange(2.0)))
        )

    assert db.infer(model).verdict.trusted


def test_a_comparison_needs_the_whole_likelihood():
    def censored(times, survivors, prior):
        rate = sample("rate", dist.Gamma(prior[0], prior[1]))
        sample("times", dist.Exponential(rate), obs=times)
        numpyro.factor("survivors", -rate * survivors)

    times = np.random.default_rng(0).exponential(2, 60)
    data = times[times < 1.5], np.full(np.sum(times >= 1.5), 1.5)
    fits = {"right": jnp.ones(2), "wrong": jnp.array([1500.0, 1000.0])}
    fits = {name: db.infer(censored, *data, prior) for name, prior in fits.items()}
    with pytest.raises(db.DecibanError, match="may be prior or likelihood"):
        compare(fits)
    assert compare({name: fit.loo("times", "survivors") for name, fit in fits.items()}).best == "right"


def test_masked_rows_are_not_observed():
    def masked(y, mask):
        mean = sample("mean", dist.Normal())
        sample("y", dist.Normal(mean).expand([3]).mask(mask), obs=y)

    y = np.array([0.5, 9.0, -0.5])
    some, every = db.infer(masked, y, y < 1), db.infer(masked, y, y < 99)
    np.testing.assert_array_equal(some.observed["y"], [0.5, np.nan, -0.5])
    with pytest.raises(db.DecibanError, match="same mask"):
        compare(some=some, every=every)


def test_the_non_centred_form_is_not_a_prior_to_scale():
    def model(y):
        spread = sample("spread", dist.HalfNormal(100))
        with plate("groups", len(y)):
            sample("y", dist.Normal(spread * sample("z", dist.Normal())), obs=y)

    assert db.infer(model, np.linspace(-4, 4, 20)).sensitivity("spread").prior_driven == []


def test_a_scan_that_is_given_all_its_observations_still_predicts():
    def model(x, y=None):
        slope = sample("slope", dist.Normal())
        scan(lambda _, row: (None, sample("y", dist.Normal(slope * row[0]), obs=row[1])), None, (x, y))

    x = np.arange(5.0)
    assert db.infer(model, x, x).predict(x + 1, x)["y"].std(axis=0).min() > 0.9


def plain(effects, groups, y):
    sample("y", dist.Normal(effects[groups]), obs=y)


def scanned(effects, groups, y):
    scan(lambda _, row: (None, plain(effects, *row)), None, (groups, y))


def subsampled(effects, groups, y):
    with plate("rows", 3, subsample_size=2) as rows:
        plain(effects, groups[rows], y[rows])


@pytest.mark.parametrize("observe", [plain, scanned, subsampled])
@pytest.mark.parametrize("bad", [-1, 2])
def test_indices_outside_the_groups(observe, bad):
    def model(groups, y):
        observe(sample("effects", dist.Normal().expand([2])), groups, y)

    with pytest.raises(db.DecibanError, match=f"'groups' is {bad} in row 3"):
        db.infer(model, np.array([0, 1, bad]), np.zeros(3))


def test_a_literal_index_past_the_end():
    with pytest.raises(db.DecibanError, match="picks from only 2"):
        db.infer(lambda: plain(sample("effects", dist.Normal().expand([2])), 2, 0.0))


def test_a_masked_array_has_gaps():
    with pytest.raises(db.DecibanError, match=r"row 2 .* is missing"):
        db.infer(
            lambda y: sample("y", dist.Normal(sample("a", dist.Normal())), obs=y),
            np.ma.masked_less([1, -9], 0),
        )


def test_a_model_may_use_a_column_as_pandas_gives_it():
    def model(y):
        sample("y", dist.Bernoulli(0.2 + 0.6 * sample("a", dist.Bernoulli(y.std()))), obs=y.values[:1])

    deviation = 0.5**0.5  # pandas divides by n - 1
    expected = 0.8 * deviation / (0.2 + 0.6 * deviation)
    assert db.infer(model, pd.Series([1, 0]))["a"][1] == pytest.approx(expected)


def test_python_may_read_what_jax_computes_from_the_data_alone():
    def model(counts):
        sample("successes", dist.Binomial(int(jnp.max(counts)), 0.5))

    assert db.infer(model, np.array([1, 2]))["successes"][2] == pytest.approx(0.25)


def test_a_report_skips_what_varies_only_by_rounding(tmp_path):
    def model():
        angle = sample("angle", dist.Normal())
        numpyro.deterministic("one", jnp.sin(angle) ** 2 + jnp.cos(angle) ** 2)

    db.infer(model).report(tmp_path / "page.html")
    assert "one, by chain" not in (page := (tmp_path / "page.html").read_text())
    assert "angle, by chain" in page


@pytest.mark.parametrize(
    ("rows", "message"), [("x,outcome\n1,yes\n", "observes nothing"), ("x,y\n1,dead\n2,NA\n", "marks a gap")]
)
def test_an_outcome_that_is_misnamed_or_missing(cli, tmp_path, rows, message):
    (tmp_path / "model.py").write_text(
        "import numpyro, numpyro.distributions as dist\n"
        "def model(x, y=None):\n"
        "    numpyro.factor('doubt', -1.0 * numpyro.sample('a', dist.Bernoulli(0.5)))\n"
        "    numpyro.sample('y', dist.Bernoulli(0.5), obs=y)\n"
    )
    (tmp_path / "rows.csv").write_text(rows)
    outcome = cli("infer", tmp_path / "model.py", "--data", tmp_path / "rows.csv")
    assert outcome.status == 2
    assert message in outcome.err


@pytest.mark.parametrize(("y", "method", "is_trusted"), [(0.045, "meanfield", False), (0.5, "nuts", True)])
def test_a_state_that_was_never_drawn_is_weighed(y, method, is_trusted):
    def model():
        effect = sample("is_on", dist.Bernoulli(0.5)) * sample("size", dist.Normal(0, 10))
        sample("y", dist.Normal(effect, 0.01), obs=y)

    assert db.Inference(method=method).run(model).verdict.trusted == is_trusted


def test_groups_that_are_also_measured_keep_their_effects():
    def model(groups, y=None, noise=1.0):
        with plate("groups", 2):
            effects = sample("effects", dist.Normal(0, 10))
            sample("survey", dist.Normal(effects, 50), obs=np.zeros(2))
        with plate("rows", len(groups)):
            sample("y", dist.Normal(effects[groups], noise), obs=y)

    posterior = db.infer(model, pd.Series([0, 1]), pd.Series([-8.0, 8.0]))
    np.testing.assert_allclose(posterior.predict(np.array([1, 0]))["y"].mean(axis=0), [8, -8], atol=0.3)


def test_padding_is_neither_a_fault_nor_an_observation():
    def model(groups, y):
        effects = sample("effects", dist.Normal().expand([2]))
        sample("y", dist.Normal(effects[groups]).mask(groups >= 0), obs=y)

    assert db.infer(model, np.array([0, 0, 1, 1, -1]), np.zeros(5)).loo().pointwise.shape == (4,)


def test_a_column_as_the_observations_of_a_normal():
    posterior = db.infer(
        lambda y: sample("y", dist.Normal(sample("a", dist.Normal())), obs=y), pd.Series([2.0] * 9)
    )
    assert posterior.draws["a"].mean() == pytest.approx(1.8, abs=0.05)
