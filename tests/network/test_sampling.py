import math
import warnings

import pytest

from deciban.network import Network
from tests.network.builders import CAR, binary, copying, random_network, xor_network


@pytest.mark.parametrize("method", ["rejection", "weighting", "gibbs"])
def test_estimates_lie_within_their_errors(method):
    for seed in range(4):
        network, given = random_network(seed)
        exact, answer = network.query(given=given), network.query(given=given, method=method)
        assert answer.verdict.trusted and answer.method == method
        for name, errors in answer.standard_errors.items():
            for state, error in errors.items():
                assert abs(answer[name][state] - exact[name][state]) <= 4.5 * error + 1e-12
                assert error < 0.03
        assert method == "gibbs" or answer.log_evidence == pytest.approx(exact.log_evidence, abs=0.1)


def test_forward_samples_follow_the_network_on_any_cores(monkeypatch):
    network = Network.load(CAR)
    frame = network.sample(50_000, seed=3)
    for name, marginal in network.query().marginals.items():
        for state, chance in marginal.items():
            assert (frame[name] == state).mean() == pytest.approx(chance, abs=0.007)
    monkeypatch.setenv("DECIBAN_THREADS", "1")
    assert network.sample(9000, seed=3).equals(frame.head(9000))
    assert not network.sample(9000, seed=4).equals(frame.head(9000))


def test_gibbs_on_deterministic_tables_is_not_trusted():
    with pytest.warns(UserWarning, match="'D' are deterministic"):
        assert not xor_network().query("D", method="gibbs").verdict.trusted


def test_collapsed_weights_are_not_trusted():
    causes = [binary(f"c{at}", [0.5, 0.5]) for at in range(30)]
    network = Network([*causes, *(copying(f"e{at}", f"c{at}", 0.999) for at in range(30))])
    with pytest.warns(UserWarning, match="not trusted"):
        answer = network.query(given={f"e{at}": 1 for at in range(30)}, method="weighting", samples=5000)
    assert answer.effective_samples < 20


@pytest.mark.parametrize("method", ["rejection", "weighting", "gibbs"])
def test_a_rare_cause_never_gives_a_confident_wrong_number(method):
    network = Network([binary("ill", [1 - 1e-6, 1e-6]), binary("sign", [[1 - 1e-7, 1e-7], [0, 1]], "ill")])
    with warnings.catch_warnings(action="ignore"):
        answer = network.query("ill", {"sign": 1}, method=method)
    assert answer.verdict.trusted == (method != "rejection")
    if answer.verdict.trusted:
        assert math.isclose(answer["ill"]["1"], 10 / 11, abs_tol=4 * answer.standard_errors["ill"]["1"])
