"""What users hand to the classifier in Python: labels, frames, roles and mistakes."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import deciban as db
from tests.classify.made_up import tickets, topics

TEXTS = ["cheap meds now", "cheap pills", "meeting now", "project meeting notes"]


@pytest.mark.parametrize("wrap", [list, tuple, np.array, pd.Series, pl.Series, iter])
@pytest.mark.parametrize("two", [("NA", "None"), ("a", "A "), (10, 9), (True, False), ("007", "7")])
def test_labels_come_back_as_given(wrap, two):
    labels = [two[0], two[0], two[1], two[1]]
    predicted = db.Classifier().fit(TEXTS, wrap(labels)).predict(TEXTS).tolist()
    assert predicted == labels
    assert type(predicted[0]) is type(two[0])


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.to_pandas,
        pl.DataFrame.to_arrow,
        pl.DataFrame.to_dicts,
        pl.DataFrame.lazy,
        lambda frame: frame.to_pandas().astype({"channel": "category", "subject": object}),
        lambda frame: frame.select(reversed(frame.columns)),
        lambda frame: frame.cast(pl.String),
    ],
)
def test_every_kind_of_frame_gives_the_same_model(convert):
    rows, labels = tickets(150)
    expected = db.Classifier().fit(rows, labels)
    assert expected.predict_proba(convert(rows)) == pytest.approx(expected.predict_proba(rows))
    if not isinstance(convert(rows), pl.DataFrame) or convert(rows)["urgent"].dtype != pl.String:
        assert db.Classifier().fit(convert(rows), labels).predict_proba(rows) == pytest.approx(
            expected.predict_proba(rows)
        )


def test_roles_are_inferred_and_can_be_overridden():
    rows, labels = tickets(300)
    rows = rows.with_columns(
        ref=pl.format("T-{}", pl.col("id") * 7919),
        nothing=None,
        serial=pl.col("id") * 2 + 5,
        answer=pl.Series(labels),
    )
    model = db.Classifier().fit(rows, labels)
    assert model.roles_ == {
        "id": "ignored", "subject": "text", "channel": "category", "amount": "number", "urgent": "boolean",
        "created": "date", "ref": "ignored", "nothing": "ignored", "serial": "ignored", "answer": "category",
    }  # fmt: skip
    assert [note[:19] for note in model.report_.notes] == ["The column 'answer'"]
    overridden = db.Classifier(roles={"ID": "number", "answer": "ignored", "amount": "category"}).fit(
        rows, labels
    )
    assert [overridden.roles_[name] for name in ("id", "answer", "amount")] == [
        "number",
        "ignored",
        "category",
    ]
    assert overridden.predict(rows.drop("answer", "ref")).shape == (300,)


def test_identifiers_go_by_their_cells_as_well_as_their_names():
    rng, (texts, labels) = np.random.default_rng(0), topics(300)
    rows = {
        "reason for no": texts,
        "price index": rng.integers(200_000, size=300),
        "sku": [f"{'XY' if label == 'c0' else 'AB'}-{n}" for n, label in enumerate(labels)],
        "ticket_id": np.arange(300) * 9 // 10,
    }
    assert list(db.Classifier().fit(rows, labels).roles_.values()) == ["text", "number", "text", "ignored"]


def test_letter_case_counts_only_where_training_told_categories_apart_by_it():
    def trained(first, second):
        return db.Classifier("multinomial").fit([{"c": first}] * 3 + [{"c": second}] * 3, list("aaabbb"))

    assert trained("Rød", "blue").predict([{"C ": " RØD"}, {"C ": "Blue"}]).tolist() == ["a", "b"]
    assert trained("m", "M").predict([{"c": "m"}, {"c": "M"}]).tolist() == ["a", "b"]


def test_a_bare_text_for_a_table_model_says_what_it_leaves_out():
    model = db.Classifier().fit(*tickets(100))
    assert "text alone" in model.explain("w1 w1008").notes[0]


def test_no_rows_give_no_answers():
    rows, labels = tickets(50)
    assert db.Classifier().fit(rows, labels).predict_proba(rows[:0]).shape == (0, 3)
    assert db.Classifier().fit(TEXTS, list("aabb")).predict([]).shape == (0,)
    assert db.Classifier().fit([*TEXTS, None], list("aabba")).predict_proba([None, float("nan")])[
        :, 0
    ] == pytest.approx(4 / 7)


def fitted():
    return db.Classifier().fit(TEXTS, list("aabb"))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: db.Classifier().fit(TEXTS, ["a"] * 4), "only one class, 'a'"),
        (lambda: db.Classifier().fit([], []), "no rows"),
        (lambda: db.Classifier().fit(TEXTS, list("ab")), "4 rows but 2 labels"),
        (lambda: db.Classifier().fit(TEXTS, ["a", None, "b", "b"]), "Row 2 has no label"),
        (lambda: db.Classifier().fit(TEXTS, pd.Series(["a", "a", None, "b"])), "Row 3 has no label"),
        (lambda: db.Classifier().fit(TEXTS, ["a", 1, "b", "b"]), "Unknown label type"),
        (lambda: db.Classifier().fit(TEXTS, [True, 1, 0, 0]), "Unknown label type"),
        (lambda: db.Classifier().fit(TEXTS, [0.5, 1, 0, 0]), "continuous"),
        (lambda: db.Classifier().fit(TEXTS, list("aabb"), [1, -1, 1, 1]), "weight in row 2 is -1"),
        (lambda: db.Classifier("multinomal").fit(TEXTS, list("aabb")), "Did you mean 'multinomial'"),
        (lambda: db.Classifier("bernoulli", alpha=-1).fit(TEXTS, list("aabb")), "alpha is -1"),
        (lambda: db.Classifier(roles={"amont": "number"}).fit(*tickets(9)), "Did you mean 'amount'"),
        (lambda: db.Classifier(roles={"channel": "number"}).fit(*tickets(9)), "'channel' has .* in row 1"),
        (
            lambda: db.Classifier().fit(*tickets(30)).predict(tickets(9)[0].drop("amount")),
            "no column 'amount'",
        ),
        (lambda: db.Classifier("bernoulli").fit([[1], [np.inf]], [0, 1]), "infinite"),
        (lambda: db.Classifier().fit(sparse.csr_array([[1], [-1]]), [0, 1]), "-1 in row 2"),
        (lambda: db.Classifier().predict(TEXTS), "learnt nothing"),
        (lambda: fitted().predict("cheap"), "one string"),
        (lambda: fitted().partial_fit(["x"], [1]), "another type"),
        (lambda: fitted().calibrate(["x"], ["c"]), "no class 'c'"),
        (lambda: fitted().predict(TEXTS, {"c": 0.5}), "no class 'c'"),
        (lambda: fitted().predict(TEXTS, {"a": 0.5, "b": 0.6}), "add up to 1.1"),
        (lambda: fitted().merge(db.Classifier("bernoulli").fit(TEXTS, list("aabb"))), "cannot merge"),
        (
            lambda: db.Classifier().fit(*tickets(99)).merge(db.Classifier().fit(*tickets(99, 1))),
            "different bins",
        ),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(db.DecibanError, match=message):
        mistake()


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_s_own_checks():
    results = check_estimator(db.Classifier(), on_fail=None)
    assert len(results) > 40
    assert {
        result["check_name"]: result["exception"] for result in results if result["status"] == "failed"
    } == {}


def test_it_works_among_scikit_learn_s_tools():
    texts, labels = topics(150, signal=0.4)
    search = GridSearchCV(db.Classifier(), {"kind": ["default", "multinomial"]}, scoring="neg_log_loss", cv=3)
    assert search.fit(texts, labels).best_score_ > np.log(1 / 3)
    assert (
        clone(make_pipeline(CountVectorizer(), db.Classifier())).fit(texts, labels).score(texts, labels) > 0.8
    )


def test_text_needs_no_other_library():
    program = (
        "import sys, deciban as db; assert 'numpy' not in sys.modules;"
        "db.Classifier().fit(['a b', 'c'], [0, 1]).predict(['a']);"
        "print({'sklearn', 'polars', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "set()\n"
