"""The textbook kinds: known answers, and equality with scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import naive_bayes
from sklearn.feature_extraction.text import CountVectorizer

import deciban as db
from deciban.classify import scorer, tally, tokenize
from tests.classify.made_up import columns, labelled_texts, tickets, topics

PEERS = {
    "multinomial": naive_bayes.MultinomialNB,
    "bernoulli": naive_bayes.BernoulliNB,
    "complement": naive_bayes.ComplementNB,
}
G = [[0], [2], [4], [6]], list("AABB")


def textbook(rows, labels, **parameters):
    return db.Classifier("multinomial", **parameters).fit(rows, labels)


def chance_of_a(model, row, **options):
    assert model.explain(row, **options)["A"] == pytest.approx(model.predict_proba([row], **options)[0, 0])
    return model.predict_proba([row], **options)[0, 0]


def test_spam():
    model = textbook(["cheap meds now", "cheap pills", "meeting now", "project meeting notes"], list("AABB"))
    assert chance_of_a(model, "cheap meds now") == pytest.approx(6 / 7)


def test_an_unseen_value_is_skipped():
    model = textbook([("red", "s"), ("red", "s"), ("blue", "l")], list("AAB"))
    assert chance_of_a(model, ("green", "s")) == pytest.approx(9 / 11)


def test_gaussians():
    assert chance_of_a(textbook(*G), [2]) == pytest.approx(0.98201, abs=1e-5)
    coloured = textbook([(0, "red"), (2, "red"), (4, "blue"), (6, "blue")], G[1])
    assert chance_of_a(coloured, (2, "red")) == pytest.approx(0.99393, abs=1e-5)
    useless = textbook([(0, 0), (2, 1e9), (4, 0), (6, 1e9)], G[1])
    assert chance_of_a(useless, (2, 5e8)) == pytest.approx(0.98201, abs=1e-5)


def test_a_missing_number():
    model = textbook([*G[0], [None]], [*G[1], "A"])
    assert chance_of_a(model, [2]) == pytest.approx(0.98794, abs=1e-5)
    assert chance_of_a(model, [None]) == chance_of_a(model, [np.inf]) == pytest.approx(3 / 5)


@pytest.mark.parametrize("value", [5, 0.1, 1e9 + 0.1])
def test_a_constant_column(value):
    model = textbook([[value]] * 3, list("ABB"))
    assert chance_of_a(model, [value]) == chance_of_a(model, [7]) == pytest.approx(1 / 3)
    assert "Constant" in model.report_.notes[0]


def test_a_new_class():
    model = textbook(["x", "y"], ["A", "B"]).partial_fit(["z"], ["C"])
    assert model.explain("z")["C"] == pytest.approx(1 / 2)


@pytest.mark.parametrize("prior", [{"A": 0.01}, {"A": "1/100", "B": "99%"}, [0.01, 0.99]])
def test_a_new_prior(prior):
    assert chance_of_a(textbook(["x x", "y y"], ["A", "B"]), "x", prior=prior) == pytest.approx(1 / 34)


@pytest.mark.parametrize("kind", ["multinomial", "bernoulli"])
def test_without_smoothing(kind):
    model = db.Classifier(kind, alpha=0).fit(["x x", "y y"], ["A", "B"])
    assert model.predict_proba(["x"]).tolist() == [[1, 0]]
    assert model.explain("x")["A"] == 1
    with pytest.raises(db.DecibanError, match=r"row 2 is impossible under every class"):
        model.predict_proba(["x", "x y"])
    with pytest.raises(db.DecibanError, match="impossible"):
        model.explain("x y")


@pytest.mark.parametrize("kind", PEERS)
@given(labelled_texts, st.sampled_from([0.01, 1, 2.5]), st.booleans())
def test_equal_to_scikit_learn(kind, rows, alpha, weighted):
    texts, labels = columns(rows)
    weights, asked = np.linspace(0.3, 2, len(rows)) if weighted else None, [*texts, "", "cheap unknown cheap"]
    vectorizer = CountVectorizer(analyzer=tokenize).fit(texts)
    expected = PEERS[kind](alpha=alpha).fit(vectorizer.transform(texts), labels, weights)
    model = db.Classifier(kind, alpha=alpha).fit(texts, labels, weights)
    assert model.predict_proba(asked) == pytest.approx(
        expected.predict_proba(vectorizer.transform(asked)), abs=1e-9
    )


@pytest.mark.parametrize("kind", PEERS)
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array, sparse.csc_array])
def test_sparse_counts(kind, form):
    rng = np.random.default_rng(0)
    counts, labels, asked = rng.poisson(0.3, (60, 30)), rng.integers(4, size=60), rng.poisson(0.5, (20, 30))
    counts[:, :3] = 0  # columns that training never has still belong to the vocabulary
    model = db.Classifier(kind).fit(form(counts), labels)
    expected = PEERS[kind]().fit(counts, labels).predict_proba(asked)
    assert model.predict_proba(form(asked)) == pytest.approx(expected, abs=1e-9)
    assert model.predict_proba(asked) == pytest.approx(expected, abs=1e-9)
    assert list(model.explain(form(asked[:1])).values()) == pytest.approx(expected[0])


@pytest.mark.parametrize("kind", ["default", *PEERS])
def test_sparse_counts_in_bulk_and_with_a_column_named_twice(kind, monkeypatch):
    rng = np.random.default_rng(0)
    labels, columns = rng.integers(3, size=200), rng.integers(40, size=(200, 6))
    columns[:, 0] = labels
    matrix = sparse.csr_array((np.ones(1200), columns.ravel(), np.arange(0, 1201, 6)), (200, 50))
    summed = sparse.csr_array(matrix.toarray())
    asked = summed + sparse.eye_array(200, 50)  # with columns that training never has
    expected = db.Classifier(kind).fit(summed, labels).predict_proba(asked)
    monkeypatch.setattr(scorer, "_TEXT_AT_ONCE", 100)
    monkeypatch.setattr(tally, "MOST_TABLED", 0)
    assert db.Classifier(kind).fit(matrix, labels).predict_proba(asked) == pytest.approx(expected, abs=1e-6)
    assert matrix.nnz == 1200


@pytest.mark.parametrize("kind", PEERS)
def test_equal_to_scikit_learn_in_bulk(kind):
    texts, labels = topics(3000, classes=8, words=300)
    counts = CountVectorizer(analyzer=str.split).fit_transform(texts)
    expected = PEERS[kind]().fit(counts, labels).predict_proba(counts)
    assert np.abs(db.Classifier(kind).fit(texts, labels).predict_proba(texts) - expected).max() < 1e-9


def test_tables_equal_scikit_learn():
    rng = np.random.default_rng(0)
    labels, numbers, codes = (
        rng.integers(3, size=200),
        rng.normal(size=(200, 3)),
        rng.integers(4, size=(200, 2)),
    )
    gaussian = naive_bayes.GaussianNB(var_smoothing=0).fit(numbers, labels).predict_proba(numbers)
    assert textbook(numbers, labels).predict_proba(numbers) == pytest.approx(gaussian, abs=1e-9)
    categorical = naive_bayes.CategoricalNB().fit(codes, labels).predict_proba(codes)
    model = textbook(codes, labels, roles={0: "category", 1: "category"})
    assert model.predict_proba(codes) == pytest.approx(categorical, abs=1e-9)


@pytest.mark.parametrize("kind", PEERS)
def test_leave_one_out_equals_really_leaving_out(kind):
    rows, labels = tickets(25)
    model, losses = db.Classifier(kind).fit(rows, labels), []
    for row, label in enumerate(labels):
        model.forget(rows[row], [label])
        losses.append(-np.log(model.explain(rows[row])[label]))
        model.partial_fit(rows[row], [label])
    assert model.fit(rows, labels).report_.log_loss == pytest.approx(np.mean(losses))
