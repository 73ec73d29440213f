import json
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.stats import binomtest
from sklearn import metrics

import deciban as db
from deciban.classify.evaluation import evaluate
from deciban.classify.evaluation.copies import deal
from deciban.classify.rows import Labelled, Rows
from deciban.tables import streams

EXAMPLES = Path(__file__).parents[2] / "examples"
TICKETS = EXAMPLES / "tickets.csv"


def texts(count, seed, classes=3):
    """Texts that say something of their class, but not everything."""
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=count)
    words = random.zipf(1.4, (count, 8)) % 5000
    words[:, :2] += labels[:, np.newaxis]
    return [" ".join(f"w{word}" for word in row) for row in words], [f"c{label}" for label in labels]


@pytest.fixture(scope="module")
def model():
    return db.Classifier().fit(*texts(600, 0))


@pytest.mark.parametrize("weighted", [False, True])
def test_figures_are_scikit_learns(model, weighted):
    rows, labels = texts(500, 1)
    weights = np.random.default_rng(0).integers(0, 4, 500) * 0.7 if weighted else np.ones(500)
    found, said = evaluate(model, rows, labels, weights), model.predict(rows)
    given = {"sample_weight": weights}
    assert found.accuracy == pytest.approx(metrics.accuracy_score(labels, said, **given))
    assert found.log_loss == pytest.approx(metrics.log_loss(labels, model.predict_proba(rows), **given))
    assert found.macro_f1 == pytest.approx(metrics.f1_score(labels, said, average="macro", **given))
    precision, recall, _, support = metrics.precision_recall_fscore_support(
        labels, said, average=None, **given
    )
    ours = [(score.precision, score.recall, score.rows) for score in found.classes.values()]
    assert np.allclose(ours, np.stack([precision, recall, support], axis=1))
    matrix = metrics.confusion_matrix(labels, said, **given)
    assert len(found.confusions) == np.count_nonzero(matrix) - 3
    for label, prediction, count in found.confusions:
        assert count == pytest.approx(matrix[int(label[1]), int(prediction[1])])
    assert not found.seems_learnt


def test_interval_calibration_coverage_and_mistakes(model):
    rows, labels = texts(500, 1)
    found, sureness = evaluate(model, rows, labels, mistakes=3), model.predict_proba(rows).max(axis=1)
    right = model.predict(rows) == labels
    assert found.accuracy_interval == pytest.approx(
        binomtest(right.sum(), 500).proportion_ci(method="wilson")
    )
    assert sum(band.rows for band in found.calibration) == 500
    for band in found.calibration:
        inside = (sureness >= band.low) & (sureness < band.high)
        assert band[2:5] == pytest.approx((inside.sum(), sureness[inside].mean(), right[inside].mean()))
    for threshold, share, accuracy in found.coverage:
        decided = sureness >= threshold
        assert (share, accuracy) == pytest.approx((decided.mean(), right[decided].mean()))
    worst = np.argsort(-np.where(right, 0, sureness))[:3]
    assert [(m.row, *m.cells.values()) for m in found.mistakes] == [
        (f"row {at + 1}", rows[at]) for at in worst
    ]


def test_copies_do_not_narrow_the_interval(model):
    rows, labels = texts(200, 1)
    once, thrice = evaluate(model, rows, labels), evaluate(model, rows * 3, labels * 3)
    assert thrice.accuracy_interval == pytest.approx(once.accuracy_interval)
    assert thrice.mistakes == once.mistakes


def test_labels_that_the_model_never_saw(model):
    rows, labels = texts(100, 1)
    known, found = evaluate(model, rows, labels), evaluate(model, [*rows, "w1"], [*labels, "a new one"])
    assert found.accuracy == pytest.approx(known.accuracy * 100 / 101)
    assert found.log_loss == pytest.approx(known.log_loss)
    assert found.classes["a new one"][:4] == (1, 0, None, 0)
    assert "'a new one'" in found.notes[0]
    with pytest.raises(db.DecibanError, match="None of the labels"):
        evaluate(model, rows, ["x"] * 100)
    with pytest.raises(db.DecibanError, match="another type"):
        evaluate(model, rows, [1] * 100)


def test_training_rows_are_noticed(model):
    (rows, labels), (new_rows, new_labels) = texts(600, 0), texts(50, 1)
    assert evaluate(model, rows, labels).seems_learnt
    assert evaluate(model, rows[:200] + new_rows, labels[:200] + new_labels).seems_learnt
    assert "flatter" in str(evaluate(model, rows[:100], labels[:100]))


def test_a_table_is_the_training_data_only_if_its_counts_are():
    def table(seed):
        return pl.DataFrame(np.random.default_rng(seed).choice(list("abc"), (200, 3)).tolist(), orient="row")

    labels = ["x", "y"] * 100
    model = db.Classifier().fit(table(0), labels)
    assert evaluate(model, table(0), labels).seems_learnt
    assert not evaluate(model, table(1), labels).seems_learnt


def test_copies_never_vouch_for_each_other():
    rows, _ = texts(300, 0)
    noise = np.random.default_rng(1).choice(["a", "b"], 300).tolist()
    frame = pl.DataFrame({"id": range(900), "text": rows * 3})
    model = db.Classifier("multinomial", alpha=0.01)
    assert evaluate(model, frame, noise * 3).accuracy < 0.6
    assert model.fit(frame, noise * 3).score(frame, noise * 3) > 0.85


@pytest.mark.parametrize("kind", ["default", "multinomial"])
def test_a_text_is_a_copy_beside_another_timestamp(kind):
    random = np.random.default_rng(1)
    rows = [" ".join(f"w{word}" for word in row) for row in random.integers(5000, size=(200, 6))]
    noise, frame = random.choice(["a", "b"], 200).tolist() * 3, {"text": rows * 3, "at": random.random(600)}
    assert evaluate(db.Classifier(kind), frame, noise).accuracy < 0.65
    assert db.Classifier(kind).fit(frame, noise).report_.accuracy < 0.65


def test_inevitable_copies_are_rows_in_their_own_right():
    codes = [{"code": f"k{at % 200}"} for at in range(1000)]
    assert evaluate(db.Classifier(roles={"code": "category"}), codes, [0, 1] * 500).accuracy == 1
    counted = evaluate(db.Classifier(), [{"c": "red"}, {"c": "blue"}] * 2, list("abba"), [90, 90, 10, 10])
    assert counted.accuracy == pytest.approx(0.9)
    assert counted.accuracy_interval == pytest.approx(binomtest(180, 200).proportion_ci(method="wilson"))


@given(
    st.lists(st.tuples(st.integers(0, 30), st.integers(0, 2), st.integers(1, 9)), min_size=1, max_size=60),
    st.integers(2, 5),
    st.booleans(),
)
def test_folds_hold_all_the_weight_and_keep_copies_together(rows, count, inevitable):
    values, labels, weights = np.array([*rows, *((100 + at, 0, 1) for at in range(5))]).T
    batch = Labelled(
        Rows({"x": values * 1.0}, len(values)), (0, 1, 2), labels.astype(np.int32), weights * 1.0
    )
    dealt = deal(batch, batch.rows.digests(), count, inevitable=inevitable)
    assert np.array_equal(np.bincount(dealt.rows, dealt.weights), weights)
    assert set(dealt.folds) == set(range(count))
    if inevitable:
        assert np.ptp(np.bincount(dealt.folds, dealt.weights)) <= 1
    else:
        for value in (value for value, copies in Counter(values).items() if copies <= 5):
            assert len(set(dealt.folds[values[dealt.rows] == value])) == 1


def test_cross_validation_is_training_on_the_other_folds():
    rows, labels = texts(40, 2, classes=2)
    found = evaluate(db.Classifier("multinomial"), rows, labels, folds=40)
    losses = []
    for at, (row, label) in enumerate(zip(rows, labels, strict=True)):
        others = db.Classifier("multinomial").fit(rows[:at] + rows[at + 1 :], labels[:at] + labels[at + 1 :])
        losses.append(-np.log(others.explain(row)[label]))
    assert found.log_loss == pytest.approx(np.mean(losses))


def test_the_order_of_rows_makes_no_difference_and_the_model_is_untouched(model):
    rows, labels = texts(200, 3)
    before = model.model_
    one, two = (evaluate(model, rows[::step], labels[::step], folds=3) for step in (1, -1))
    assert (one.method, one.accuracy) == ("cross-validation", two.accuracy)
    assert one.log_loss == pytest.approx(two.log_loss)
    assert model.model_ is before


def test_arrays_and_sparse_counts():
    labels = np.arange(90) % 3
    counts = np.random.default_rng(0).poisson(1 + 4 * np.eye(6)[labels])
    for rows in (counts, csr_array(counts)):
        found = evaluate(db.Classifier("multinomial"), rows, labels)
        assert found.accuracy > 0.8
        assert found.mistakes[0].row in str(found)


def test_latest_rows_are_scored_by_a_model_of_the_earlier():
    rows, labels = texts(200, 4)
    days = np.random.default_rng(0).permutation(200)
    frame = pl.DataFrame({"text": rows, "day": np.datetime64("2025-01-01") + days, "y": labels})
    undated = pl.concat([frame, frame.head(2).with_columns(day=None)], how="vertical_relaxed")
    found = evaluate(db.Classifier(), undated.drop("y"), undated["y"], latest="DAY", latest_share="25%")
    early, late = frame.filter(days < 150), frame.filter(days >= 150)
    direct = evaluate(db.Classifier().fit(early.drop("y"), early["y"]), late.drop("y"), late["y"])
    assert (found.rows, found.accuracy) == (50, direct.accuracy)
    assert found.log_loss == pytest.approx(direct.log_loss)
    assert "from 2025-05-31." in found.summary
    assert "Left out 2 rows with no value in 'DAY'." in found.notes


def test_many_classes_are_cut_short_in_views_but_not_in_data(tmp_path):
    labels = np.arange(3000) % 1000
    rows = [f"a{label if at % 7 else 0} b{at}" for at, label in enumerate(labels)]
    found = evaluate(db.Classifier("multinomial"), rows, labels, folds=3)
    assert len(json.loads(json.dumps(found.to_dict()))["classes"]) == 1000
    assert "20 of 1,000 classes" in str(found)
    assert len(str(found).splitlines()) < 80


def test_a_file_in_many_pieces_is_the_file_in_one(tmp_path, monkeypatch):
    model = db.Classifier("multinomial").fit(db.LabelledFile(TICKETS, "team"))

    def both():
        found = [evaluate(model, db.LabelledFile(TICKETS, "team"), folds=folds) for folds in (None, 2)]
        return [(one.accuracy, one.confusions, one.mistakes, one.seems_learnt) for one in found]

    whole = both()
    monkeypatch.setattr(streams, "BLOCK_BYTES", 8000)
    assert len(list(db.TableFile(TICKETS).batches())) > 2
    assert both() == whole


def test_command_names_rows_as_a_spreadsheet_does(cli, tmp_path):
    trained, file = tmp_path / "model.bin", tmp_path / "checked.csv"
    db.Classifier("multinomial").fit(["cheap pills", "team meeting"], ["spam", "ham"]).save(trained)
    file.write_text("text;n;label\nskipped;1;\n\ncheap;0;ham\nmeeting;3;HAM \ncheap pills;1;ham\n")
    found = cli("evaluate", trained, file, "--weight", "n", "--json").json
    assert (found["rows"], found["skipped"], found["accuracy"]) == (2, 1, 0.75)
    assert [(m["row"], m["cells"]["text"]) for m in found["mistakes"]] == [
        (f"row 6 of {file}", "cheap pills")
    ]


def test_command_cross_validates_with_a_policy(cli):
    found = cli("evaluate", TICKETS, "--label", "team", "--min-accuracy", "85%", "--json").json
    assert found["accuracy_interval"][0] < found["accuracy"] < found["accuracy_interval"][1]
    assert found["policy"]["accuracy"] >= 0.85
    assert found["policy"]["share_decided"] > 0.5
    costs = "--costs", EXAMPLES / "costs.csv"
    assert "Cost a row" in cli("evaluate", TICKETS, "--label", "team", "--latest", "created", *costs).out


def test_report_is_one_page_in_which_text_stays_text(cli, tmp_path):
    file, page = tmp_path / "rows.csv", tmp_path / "report.html"
    rows, labels = texts(150, 0, classes=25)
    marked = {"text": [f"<script>{row}" for row in rows], "label": [f"<b>${label}$" for label in labels]}
    pl.DataFrame(marked).write_csv(file)
    assert cli("evaluate", file, "--folds", 2, "--min-accuracy", "99%", "--report", page).status == 0
    html = page.read_text()
    assert html.count("<svg") == 3
    assert "&lt;script&gt;" in html
    assert not any(part in html for part in ("<script", "<b>", 'src="http', "<img"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "No file was given"),
        ([TICKETS], "no column 'label'"),
        (["absent.deciban", TICKETS], "absent.deciban"),
        (["a.deciban", "b.deciban", TICKETS], "one at a time"),
        (["a.deciban", TICKETS, "--folds", 3], "scored as it stands"),
        (["a.deciban", TICKETS, "--min-accuracy", "90%"], "deciban calibrate"),
        ([TICKETS, "--folds", 1], "from 2 to 100"),
        ([TICKETS, "--folds", 3, "--latest", "created"], "Choose one"),
        ([TICKETS, "--latest-share", "10%"], "needs --latest"),
        ([TICKETS, "--latest", "created", "--latest-share", "100%"], "below 100%"),
        ([TICKETS, "--label", "team", "--latest", "craeted"], "Did you mean 'created'"),
        ([TICKETS, "--label", "team", "--latest", "channel"], "neither dates nor numbers"),
        ([TICKETS, "--label", "team", "--report", TICKETS], "End its name in .html"),
        ([TICKETS, "--label", "team", "--report", "absent/report.html"], "no folder"),
    ],
)
def test_bad_usage(cli, arguments, message):
    status, out, err = cli("evaluate", *arguments)
    assert (status, out) == (2, "")
    assert message in err


def test_too_little_to_cross_validate():
    with pytest.raises(db.DecibanError, match="3 distinct rows there cannot be 5 folds"):
        evaluate(db.Classifier(), ["a b", "a c", "d e"], list("xxy"))
    with pytest.raises(db.DecibanError, match="only one class"):
        evaluate(db.Classifier(), ["a b", "a c", "d e"], list("xxx"))
    assert evaluate(db.Classifier(), ["a b", "a c", "d e"], list("xxy"), folds=3).classes["y"].recall == 0
