"""Laws that every kind keeps, on text and on tables."""

import pickle
from functools import partial

import numpy as np
import pytest

import deciban as db
from deciban.classify import sample
from deciban.classify.layout import KINDS
from tests.classify.made_up import log_loss, same_counts, tickets, topics

pytestmark = [pytest.mark.parametrize("kind", KINDS), pytest.mark.parametrize("make", [topics, tickets])]


def pick(rows, places):
    return [rows[at] for at in places] if isinstance(rows, list) else rows[list(places)]


def stored(model, path):
    model.save(path)
    return path.read_bytes()


def test_order_and_threads_make_no_difference(kind, make, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 100)
    rows, labels = make(300)
    first, order = db.Classifier(kind).fit(rows, labels), np.random.default_rng(0).permutation(300)
    monkeypatch.setenv("DECIBAN_THREADS", "3")
    second = db.Classifier(kind).fit(pick(rows, order), pick(labels, order))
    assert same_counts(first, second)
    assert first.predict_proba(rows) == pytest.approx(second.predict_proba(rows), abs=1e-12)
    if not first.layout_.gaussians:  # whose sums depend on the order in their last bits
        assert stored(first, tmp_path / "a") == stored(second, tmp_path / "b")


def test_updating_forgetting_and_merging_are_exact(kind, make):
    rows, labels = make(150)
    labels = [*labels[:140], *["a new class"] * 10]
    whole = db.Classifier(kind).fit(rows, labels)
    like = partial(db.Classifier, kind, layout=whole.layout_)
    head, tail = (rows[:100], labels[:100]), (rows[100:], labels[100:])
    assert same_counts(like().fit(*head).partial_fit(*tail), whole)
    assert same_counts(like().fit(*head).merge(like().fit(*tail)), whole)
    assert same_counts(
        like().partial_fit(rows[140:], labels[140:]).partial_fit(rows[:140], labels[:140]), whole
    )
    assert same_counts(whole.forget(*tail), like().fit(*head))
    if kind != "default":
        assert whole.predict_proba(rows) == pytest.approx(like().fit(*head).predict_proba(rows), abs=1e-9)


def test_fractional_weights_are_forgotten_whole(kind, make):
    (rows, labels), weights = make(80), np.random.default_rng(0).random(80)
    model = db.Classifier(kind).fit(rows, labels, weights)
    expected = (
        db.Classifier(kind, layout=model.layout_).fit(rows[:50], labels[:50], weights[:50]).model_.tally
    )
    left = model.forget(rows[50:], labels[50:], weights[50:]).model_.tally
    for ours, theirs in zip(left.counts, expected.counts, strict=True):
        assert np.array_equal(ours.keys, theirs.keys)
        assert ours.values == pytest.approx(theirs.values, abs=1e-9)


def test_forgetting_what_was_not_learnt_is_refused_whole(kind, make):
    (rows, labels), strangers = make(60), make(30, seed=5)
    model = db.Classifier(kind).fit(rows, labels)
    before = model.model_
    for wrong in (strangers, (rows[:1], ["nobody"]), (rows, labels, 2)):
        with pytest.raises(db.DecibanError, match="Nothing was forgotten"):
            model.forget(*wrong)
    assert model.model_ is before
    with pytest.raises(db.DecibanError, match="forgotten all"):
        model.forget(rows, labels).predict(rows)
    assert model.partial_fit(rows, labels).model_.tally.counts == before.tally.counts


def test_a_weight_counts_as_copies(kind, make):
    (rows, labels), weights = make(90), np.random.default_rng(0).integers(4, size=90)
    copies = np.repeat(np.arange(90), weights)
    weighted = db.Classifier(kind).fit(rows, labels, weights)
    copied = db.Classifier(kind).fit(pick(rows, copies), pick(labels, copies))
    assert weighted.predict_proba(rows) == pytest.approx(copied.predict_proba(rows), abs=1e-9)


def test_saving_and_pickling_are_exact(kind, make, tmp_path):
    rows, labels = make(100)
    model = db.Classifier(kind, min_accuracy=0.6).fit(rows, labels, np.linspace(1, 2, 100))
    expected = model.predict_proba(rows)
    model.save(tmp_path / "model")
    for copy in (db.Classifier.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.predict_proba(rows), expected)
        assert copy.inspect() == model.inspect()
        assert stored(copy, tmp_path / "again") == (tmp_path / "model").read_bytes()


def test_explanations_add_up(kind, make):
    (rows, labels), (new, _) = make(100), make(5, seed=1)
    model = db.Classifier(kind).fit(rows, labels)
    for prior in (None, {"c0": 0.9}):
        for at, expected in enumerate(model.predict_proba(new, prior)):
            belief = model.explain(new[at], prior)
            assert list(belief.values()) == pytest.approx(expected, abs=1e-12)
            assert sum(step.decibans for step in belief.steps) == pytest.approx(belief.decibans)


def test_calibrating_on_the_learnt_rows_restores_one_fit(kind, make):
    (rows, labels), new = make(300), make(300, seed=1)
    whole = db.Classifier(kind).fit(rows, labels)
    halves = [
        db.Classifier(kind, layout=whole.layout_).fit(rows[at : at + 150], labels[at : at + 150])
        for at in (0, 150)
    ]
    merged = halves[0].merge(halves[1])
    assert merged.calibrate(rows, labels).predict_proba(rows) == pytest.approx(
        whole.predict_proba(rows), abs=1e-9
    )
    assert log_loss(merged.calibrate(*new), *new) <= log_loss(whole, *new) + 0.005
    assert same_counts(merged, whole)
