"""The default kind against its definition, and its behaviour where naive Bayes usually goes wrong."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

import deciban as db
from deciban.classify import cell_evidence, scorer, tally
from deciban.classify.bins import Bins, quantile_edges
from deciban.classify.design import left_out_design
from deciban.classify.fitting import as_point
from deciban.classify.loss import Loss
from deciban.classify.sources import InMemory
from tests.classify.made_up import columns, labelled_texts, log_loss, short_texts, tickets, topics
from tests.classify.twins import slow_table_terms, slow_text_probabilities, slow_text_terms, softmax

cells = st.tuples(st.sampled_from("pq"), st.sampled_from("rst"), st.sampled_from("uvwx"))
labelled_cells = st.lists(st.tuples(cells, st.sampled_from("abc")), min_size=5, max_size=19).filter(
    lambda rows: len({label for _, label in rows}) > 1
)
AS_CATEGORIES = dict.fromkeys(range(3), "category")


def design_of(model, rows, labels):
    batch = InMemory(rows, labels).batch(model.layout_)
    once = np.ones((1 + len(model.layout_.bags), len(labels)))
    return left_out_design(model.layout_, model.model_.tally, batch, once[0], 1.0, once[1:])


def relative(terms, label):
    """From terms by (term, class), each other class's less that of the label."""
    return np.delete(terms, label, axis=1) - terms[:, [label]]


def others(items, left_out):
    return [item for at, item in enumerate(items) if at != left_out]


@given(labelled_texts, short_texts)
def test_text_scores_follow_the_definition(rows, asked):
    texts, labels = columns(rows)
    model = db.Classifier().fit(texts, labels)
    for text in (asked, "refunded", "zzzzzzz cheapzzzzzzzzzz"):
        expected = slow_text_probabilities(texts, labels, model.model_.weights, text)
        assert model.predict_proba([text])[0] == pytest.approx(expected)


@given(labelled_texts)
@settings(max_examples=25)
def test_left_out_text_terms_equal_really_leaving_out(rows):
    texts, labels = columns(rows)
    design = design_of(db.Classifier().fit(texts, labels), texts, labels)
    for row, text in enumerate(texts):
        terms, known = slow_text_terms(others(texts, row), others(labels, row), sorted(set(labels)), text)
        expected = relative(terms.transpose(0, 2, 1).reshape(9, -1), design.labels[row])
        assert pytest.approx(expected, abs=1e-4) == design.terms[:, row]
        assert design.known[row].tolist() == known.tolist()


@given(labelled_cells, cells)
@settings(max_examples=20)
def test_table_scores_follow_the_definition(labelled, asked):
    rows, labels = columns(labelled)
    model, classes = db.Classifier(roles=AS_CATEGORIES).fit(rows, labels), sorted(set(labels))
    weights, design, pairs = model.model_.weights, design_of(model, rows, labels), model.layout_.pairs
    scores = (
        np.log([labels.count(label) + 1 for label in classes])
        + weights.bias * model.answers([asked]).informed
    )
    expected = softmax(scores + weights.terms @ slow_table_terms(rows, labels, classes, asked, pairs))
    assert model.predict_proba([asked])[0] == pytest.approx(expected)
    terms = slow_table_terms(rows[1:], labels[1:], classes, rows[0], pairs)
    assert pytest.approx(relative(terms, design.labels[0]), abs=1e-5) == design.terms[:, 0]


def test_the_gradient_is_that_of_the_loss():
    rows, labels = tickets(60)
    model = db.Classifier().fit(rows, labels)
    loss = Loss(design_of(model, rows, labels), np.linspace(0.5, 2, 60), model.model_.weights.lengths)
    point = as_point(model.model_.weights) + 0.1
    assert loss(point)[1] == pytest.approx(
        approx_fprime(point, lambda at: loss(at)[0], 5e-4), abs=0.08, rel=0.02
    )


def test_scoring_in_bulk_changes_nothing(monkeypatch):
    texts, labels = topics(400, classes=7)
    model = db.Classifier().fit(texts, labels)
    expected = model.predict_proba(texts)
    monkeypatch.setattr(scorer, "_TEXT_AT_ONCE", 500)
    assert model.predict_proba(texts) == pytest.approx(expected, abs=1e-12)


@given(st.lists(st.integers(1, 1000), min_size=1, max_size=80), st.sampled_from([4, 6, 16]))
def test_bins_are_even_and_heavy_values_stand_alone(weights, bins):
    weights = np.array(weights, float)
    places = np.searchsorted(
        quantile_edges(np.arange(len(weights), dtype=float), weights, bins)[0], np.arange(len(weights))
    )
    assert min(bins, len(weights)) / 2 <= places.max() + 1 <= 2 * bins
    assert all(
        (places == places[at]).sum() == 1 for at in np.flatnonzero(weights > 1.001 * weights.sum() / bins)
    )


def test_it_is_calibrated_on_new_rows():
    model, (rows, labels) = db.Classifier().fit(*tickets(3000)), tickets(4000, seed=1)
    confidence = model.predict_proba(rows).max(axis=1)
    assert confidence.mean() == pytest.approx(model.score(rows, labels), abs=0.025)
    assert model.report_.accuracy == pytest.approx(model.score(rows, labels), abs=0.04)


def one_clue():
    """Right in four rows of five."""
    labels = np.arange(2000) % 2
    return np.array(["low", "high"])[labels ^ (np.arange(2000) % 5 == 0)], labels


def test_a_clue_copied_into_five_columns():
    clue, labels = one_clue()
    one, five = (
        db.Classifier().fit(pl.DataFrame({f"c{at}": clue for at in range(n)}), labels) for n in (1, 5)
    )
    asked = pl.DataFrame({f"c{at}": ["low", "high"] for at in range(5)})
    assert one.predict_proba(asked)[:, 1] == pytest.approx([0.2, 0.8], abs=0.03)
    assert five.predict_proba(asked) == pytest.approx(one.predict_proba(asked), abs=0.02)


def test_a_few_texts_that_repeat_very_often():
    clue, labels = one_clue()
    assert db.Classifier().fit(clue, labels).predict_proba(["low", "high"])[:, 1] == pytest.approx(
        [0.2, 0.8], abs=0.03
    )


def test_many_codes_with_a_few_rows_each():
    codes, truth = {"code": [f"k{at % 200}" for at in range(1000)]}, np.arange(1000) % 2
    labels = np.where(np.random.default_rng(0).random(1000) < 0.15, 1 - truth, truth)
    model = db.Classifier().fit(codes, labels)
    assert model.roles_ == db.Classifier().fit(codes, truth).roles_ == {"code": "category"}
    assert 0.7 < model.predict_proba(codes)[np.arange(1000), truth].mean() < 0.85


def test_pairs_that_suit_the_sample_by_chance_are_left_out():
    rng = np.random.default_rng(0)
    labels, rows = rng.integers(2, size=400), rng.normal(size=(400, 40))
    rows[:, 1] += 2 * rows[:, 0] * (2 * labels - 1)
    assert db.Classifier().fit(rows, labels).layout_.pairs == ((0, 1),)


def test_two_columns_that_only_speak_together():
    bits = np.random.default_rng(0).integers(2, size=(1000, 2))
    assert db.Classifier().fit(bits, bits[:, 0] ^ bits[:, 1]).score(bits, bits[:, 0] ^ bits[:, 1]) == 1


@pytest.mark.parametrize(
    "rows",
    [
        [[n] for n in [*range(10), *range(100, 110), 200, 201]],
        [("red", "s")] * 10 + [("blue", "m")] * 10 + [("green", "l")] * 2,
        [f"apple pie {n}" for n in range(10)]
        + [f"car wash {n}" for n in range(10)]
        + ["rare bird", "rare egg"],
    ],
)
def test_a_rare_class_wins_on_its_own_examples(rows):
    labels = ["a"] * 10 + ["b"] * 10 + ["c"] * 2
    assert db.Classifier().fit(rows, labels).predict(rows).tolist() == labels


@pytest.mark.parametrize("text", ["", "zzzz qqqq", "entirely different"])
def test_no_known_word_gives_the_prior(text):
    texts = [f"the entire meeting {n}" for n in range(190)] + [f"cheap meds {n}" for n in range(10)]
    model = db.Classifier(min_accuracy=0.8).fit(texts, ["ham"] * 190 + ["spam"] * 10)
    belief = model.explain(text)
    assert belief["ham"] == pytest.approx(191 / 202)
    assert "no evidence" in belief.notes[0]
    assert model.decide([text, "the entire meeting"]).tolist() == ["review", "ham"]
    assert model.explain(text, prior={"ham": 0.3})["ham"] == pytest.approx(0.3)


@pytest.mark.parametrize("make", [topics, tickets])
def test_repeating_every_row_changes_nothing(make):
    rows, labels = make(200)
    thrice = rows * 3 if isinstance(rows, list) else pl.concat([rows] * 3)
    expected = db.Classifier().fit(rows, labels).predict_proba(rows)
    assert db.Classifier().fit(thrice, labels * 3).predict_proba(rows) == pytest.approx(expected, abs=1e-3)
    assert db.Classifier().fit(rows, labels, [0.001] * 200).predict_proba(rows) == pytest.approx(
        expected, abs=1e-3
    )


def test_copies_that_the_sample_does_not_show():
    (texts, labels), new = topics(400, signal=0.1), topics(600, seed=1, signal=0.1)
    most = 1.15 * log_loss(db.Classifier().fit(texts, labels), *new)
    again = db.Classifier().fit(texts, labels).partial_fit(texts, labels)
    assert log_loss(again, *new) < most
    assert log_loss(again.calibrate(texts, labels), *new) < most
    noise = np.random.default_rng(0).random(800)
    stamped = db.Classifier().fit({"text": texts * 2, "at": noise}, labels * 2)
    assert log_loss(stamped, {"text": new[0], "at": noise[:600]}, new[1]) < most
    uneven = db.Classifier().fit(texts, labels, np.ceil(noise[:400] * 30))
    assert uneven.report_.accuracy < uneven.score(*new) + 0.08


def test_ten_thousand_classes_take_little_memory():
    texts = [f"item{n} kind{n % 97} {word}" for n in range(10_000) for word in ("new", "used")]
    model = db.Classifier().fit(texts, np.repeat(np.arange(10_000), 2))
    assert model.model_.tally.size() < 30 * len(texts)
    assert model.predict(["item4321 kind53", "item7 new"]).tolist() == [4321, 7]


def test_past_the_cap_the_rarest_features_go(monkeypatch):
    (texts, labels), new = topics(2000), topics(500, seed=1)
    whole = db.Classifier().fit(texts, labels)
    monkeypatch.setattr(tally, "MOST_COUNTS", whole.model_.tally.size() // 2)
    model = db.Classifier().fit(texts[:1500], labels[:1500]).partial_fit(texts[1500:], labels[1500:])
    assert model.model_.tally.size() <= tally.MOST_COUNTS
    assert "rarest features were dropped" in model.report_.notes[0]
    assert log_loss(model, *new) < 1.1 * log_loss(whole, *new)
    with pytest.raises(db.DecibanError, match="cannot forget"):
        model.forget(texts[:1], labels[:1])


@given(
    st.lists(
        st.lists(st.floats(allow_nan=False, allow_infinity=False) | st.floats(0, 1), max_size=20),
        min_size=1,
        max_size=3,
    ),
    st.lists(st.floats() | st.floats(0, 1), max_size=20),
)
def test_bins_are_found_as_a_plain_search_finds_them(sets, values):
    sets = [np.unique(edges) for edges in sets]
    values = np.concatenate([values, *sets])
    found = Bins.of(sets).find(np.tile(values, (len(sets), 1)))
    for edges, codes in zip(sets, found, strict=True):
        expected = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values, side="right"))
        assert codes.tolist() == expected.tolist()


def test_a_category_scores_the_same_without_a_table_of_all_its_levels(monkeypatch):
    rows, labels = tickets(60)
    expected = db.Classifier().fit(rows[:20], labels[:20]).predict_proba(rows)
    monkeypatch.setattr(cell_evidence, "_MOST_TABLED", 0)
    assert db.Classifier().fit(rows[:20], labels[:20]).predict_proba(rows) == pytest.approx(expected)
