import gzip
import io
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import deciban as db
from deciban.classify import labelled_file, sample
from tests.classify.made_up import same_counts, tickets, topics


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(count=200, seed=0):
    rows, labels = tickets(count, seed)
    return rows.with_columns(team=pl.Series(labels))


def write(name, content):
    with open(name, "w", encoding="utf-8") as file:
        file.write(content)
    return name


def train(cli, *arguments, output="model"):
    outcome = cli("train", *arguments, "-o", output, "--json")
    assert outcome.status == 0, outcome.err
    return db.Classifier.load(output), outcome.json


def as_table(outcome):
    assert outcome.status == 0, outcome.err
    return pl.read_csv(io.StringIO(outcome.out), infer_schema=False)


def piped(*arguments, lines):
    done = subprocess.run(
        [sys.executable, "-m", "deciban", *arguments], input=lines, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def gzipped(rows, path):
    with gzip.open(path, "wt") as file:
        file.write(rows.write_ndjson())


def untidy(rows, path):
    rows = rows.with_columns(
        pl.when(pl.col("id") % 5 == 0).then(pl.col(name).str.to_uppercase() + " ").otherwise(name).alias(name)
        for name in ("team", "channel")
    )
    text = rows.write_csv(separator=";", decimal_comma=True, date_format="%d.%m.%Y")
    with open(path, "w", encoding="utf-16") as file:
        file.write("Ticket export\n\n" + text.replace("\n", ";\n\n"))


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("rows.csv", pl.DataFrame.write_csv),
        ("rows.tsv", lambda rows, path: rows.write_csv(path, separator="\t")),
        ("rows.parquet", pl.DataFrame.write_parquet),
        ("rows.xlsx", pl.DataFrame.write_excel),
        ("rows.jsonl.gz", gzipped),
        ("untidy.csv", untidy),
    ],
)
def test_every_format_gives_the_model_that_python_does(cli, name, save):
    save(rows := table(), name)
    expected = db.Classifier().fit(rows.drop("team"), rows["team"])
    model, report = train(cli, name, "--label", "Team")
    assert same_counts(model, expected)
    assert model.predict_proba(rows) == pytest.approx(expected.predict_proba(rows))
    assert (report["rows"], report["accuracy"]) == (200, pytest.approx(expected.report_.accuracy))
    assert ("Merged spellings in 'channel'" in " ".join(report["notes"])) == (save is untidy)


def test_streaming_gives_the_same_model(cli, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 90)
    monkeypatch.setattr(labelled_file, "_KEPT_IN_MEMORY", 0)
    rows = table(400).sort("team")
    rows.write_csv("all.csv")
    for at, part in enumerate(rows.iter_slices(70)):
        part.write_csv(f"{at}.csv")
    whole, parts = (
        train(cli, *files, "--label", "team")[0] for files in (["all.csv"], [f"{at}.csv" for at in range(6)])
    )
    assert same_counts(whole, parts)
    assert np.array_equal(whole.predict_proba(rows), parts.predict_proba(rows))


def test_files_must_have_the_same_columns(cli):
    files = write("a.csv", "text,label\na b,x\nc d,y\n"), write("b.csv", "text,n,label\na,1,x\n")
    assert all("'n'" in cli("train", *order, "-o", "model").err for order in (files, files[::-1]))


def test_folders(cli, tmp_path):
    texts, labels = topics(30)
    for at, (text, label) in enumerate(zip(texts, labels, strict=True)):
        (tmp_path / "mail" / label).mkdir(parents=True, exist_ok=True)
        write(f"mail/{label}/{at}.txt", text)
    assert same_counts(train(cli, "mail")[0], db.Classifier().fit(texts, labels))
    assert as_table(cli("predict", "model", "mail/c0"))["prediction"].unique().to_list() == ["c0"]


def test_cells_that_readers_like_to_change(cli):
    write("rows.csv", "code,team,\n" + "007,NA,\n7,None,\n070,EU,\n" * 3 + "8,,\n")
    model, report = train(cli, "rows.csv", "--label", "team")
    assert (model.classes_.tolist(), report["skipped"]) == (["EU", "NA", "None"], 1)
    assert "Skipped 1 row with no label" in report["notes"][-1]
    answers = as_table(cli("predict", "model", write("new.csv", "note,CODE\n=1+1,007\nNA,7\n")))
    assert answers.drop("probability").rows() == [("'=1+1", "007", "NA"), ("NA", "7", "None")]


def test_update_forget_merge_and_calibrate(cli):
    table(150).write_csv("first.csv")
    table(60, seed=1).with_columns(pl.col("team").replace({"c1": "C1 ", "c2": "new"})).write_csv("second.csv")
    first, _ = train(cli, "first.csv", "--label", "team", "--min-accuracy", "60%")
    assert cli("update", "model", "second.csv", "-o", "both", "--json").json["policy"]["stale"]
    assert db.Classifier.load("both").classes_.tolist() == ["c0", "c1", "c2", "new"]
    assert "stale" in cli("predict", "both", "first.csv").err
    assert cli("forget", "both", "second.csv").status == 0
    assert same_counts(db.Classifier.load("both"), first)
    assert "Nothing was forgotten" in cli("forget", "both", "second.csv").err
    assert not cli("calibrate", "both", "first.csv", "--json").json["policy"]["stale"]
    train(cli, "second.csv", "--label", "team", output="other")
    assert "cannot merge" in cli("merge", "model", "other", "-o", "sum").err
    train(cli, "second.csv", "--label", "team", "--like", "model", output="other")
    assert sum(cli("merge", "model", "other", "-o", "sum", "--json").json["classes"].values()) == 210


def test_updates_at_once_lose_nothing(cli):
    train(cli, write("rows.csv", "text,label\ncheap meds,spam\nmeeting notes,ham\n"))
    assert cli("update", "model", "rows.csv").status == 0
    command = [sys.executable, "-m", "deciban", "update", "model", "rows.csv"]
    assert [
        job.wait() for job in [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3)]
    ] == [0] * 3
    assert db.Classifier.load("model").class_count_.tolist() == [5, 5]


def test_typed_labels_and_weights(cli):
    pl.DataFrame({"text": ["a b", "c d"], "label": [10, 2], "n": [3, 1]}).write_parquet("rows.parquet")
    train(cli, "rows.parquet", "--weight", "n")
    assert cli("update", "model", write("more.csv", "text,label\ne f,7\na,10\n")).status == 0
    model = db.Classifier.load("model")
    assert (model.classes_.tolist(), model.class_count_.tolist()) == ([2, 7, 10], [1, 1, 4])
    assert cli("forget", "model", "rows.parquet").status == 0
    assert db.Classifier.load("model").class_count_.tolist() == [1, 1]


def test_predicting_and_explaining(cli):
    table().write_csv("rows.csv")
    model, _ = train(cli, "rows.csv", "--label", "team")
    answers = as_table(
        cli("predict", "model", "rows.csv", "--probabilities", "--reasons", 2, "--prior", "c0=50%,c1=0.1")
    )
    assert answers.columns == [
        *table().columns,
        "prediction",
        "probability",
        "p(c0)",
        "p(c1)",
        "p(c2)",
        "reasons",
    ]
    assert answers[:, -4:-1].cast(float).to_numpy() == pytest.approx(
        model.predict_proba(table(), [0.5, 0.1, 0.4])
    )
    belief = model.explain(table()[2], [0.5, 0.1, 0.4])
    best = sorted(
        (s for s in belief.steps[1:] if s.name != "(calibration)"), key=lambda step: -step.decibans
    )[:2]
    assert answers["reasons"][2] == "; ".join(f"{step.name} ({step.decibans:+.1f} db)" for step in best)
    explained = cli("explain", "model", "rows.csv", "--row", 3, "--json").json["probabilities"]
    assert explained == pytest.approx(dict(model.explain(table()[2])))
    assert "channel = chat" in str(cli("explain", "model", "--cell", "Channel=chat", "--json").json["steps"])
    assert set(cli("inspect", "model", "--json").json["strongest"]) == {"c0", "c1", "c2"}


def test_standard_input_takes_lines_or_a_table():
    piped("train", "-", "-o", "model", lines="message,label\ncheap meds,spam\nmeeting notes,ham\n")
    answers = piped("predict", "model", lines="cheap, label, cheap\n\nnotes\n").splitlines()
    assert [line.split(",")[-2] for line in answers] == ["prediction", "spam", "ham", "ham"]
    assert (
        piped("predict", "model", lines="id,message\n1,cheap\n").splitlines()[1].startswith("1,cheap,spam,")
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("text,label\n", "no rows"),
        ("text,lable\na,b\n", "Did you mean 'lable'"),
        ("text,label\na,b\nc,B\n", "only one class"),
        ("text,label\na,\nc,\n", "No row has a label"),
        ("n,label\n" + "".join(f"{n}.5,{n % 2}\n" for n in range(90)) + "tbd,1\nsoon,0\n" * 3, "'tbd'"),
        ("label\na\nb\n", "no column to learn from"),
        ("n,label\n" + "".join(f"{n}.5,{n % 2}\n" for n in range(40)) + "twelve,1\n", "'twelve' in row 42"),
    ],
)
def test_bad_files_are_named_and_nothing_is_written(cli, tmp_path, content, message):
    outcome = cli("train", write("rows.csv", content), "-o", "model")
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]


def test_inputs_are_never_overwritten(cli, tmp_path):
    content = "text,label\ncheap meds,spam\nmeeting notes,ham\n"
    train(cli, write("rows.csv", content))
    assert cli("train", "rows.csv", "-o", "rows.csv").status == 2
    assert cli("predict", "model", "rows.csv", "-o", "rows.csv").status == 2
    assert (tmp_path / "rows.csv").read_text() == content
