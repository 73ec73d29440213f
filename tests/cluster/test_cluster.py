import os
import signal
import socket
from functools import partial

import dask
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import polars as pl
import psutil
import pytest

import deciban as db
from deciban.cluster.connection import check_workers
from deciban.cluster.tree import reduce_in_tree, task
from deciban.tables import streams
from tests.cluster.conftest import assert_same, tickets

NEW = tickets(300, 99)


@pytest.fixture(scope="module")
def alone(files):
    return db.Classifier().fit(db.LabelledFile(files, "team", weight="copies"))


def test_everything_listens_on_loopback_and_only_to_its_owner(cluster):
    workers = set(cluster.client.run(os.getpid).values())
    assert len(workers - {os.getpid()}) == 2
    sockets = [found for pid in (os.getpid(), *workers) for found in psutil.Process(pid).net_connections()]
    assert {found.laddr.ip for found in sockets} == {"127.0.0.1"}
    assert {found.raddr.ip for found in sockets if found.raddr} == {"127.0.0.1"}
    assert cluster.client.scheduler.address.startswith("tls://127.0.0.1:")
    assert "MALLOC_TRIM_THRESHOLD_" not in os.environ


def test_files_give_the_model_of_one_process(cluster, files, alone):
    stages = []
    rows = db.LabelledFile(files, "team", weight="copies", progress=lambda *told: stages.append(told))
    model = db.Classifier().fit(rows, client=cluster)
    assert_same(model, alone, NEW)
    assert model.report_.to_dict() == alone.report_.to_dict()
    assert ("Counting", 1.0) in stages


def test_a_textbook_model_learns_forgets_and_calibrates(cluster, files):
    def changed(client):
        model = db.Classifier("multinomial", min_accuracy=0.8)
        model.fit(db.LabelledFile(files[:2], "team"), client=client)
        model.partial_fit(db.LabelledFile(files[2:], "team"), client=client)
        model.forget(db.LabelledFile(files[3:5], "team"), client=client)
        return model.calibrate(db.LabelledFile(files[5:], "team"), client=client)

    ours, theirs = changed(cluster.client), changed(None)
    assert_same(ours, theirs, NEW)
    assert ours.policy_.threshold == pytest.approx(theirs.policy_.threshold)


def test_untidy_files_are_read_as_by_one_process(cluster, tmp_path):
    first, second = tmp_path / "a.csv", tmp_path / "b.csv"
    first.write_text("Export\n\nday;colour;label\n" + "25/01/2025;red;Yes\n02/03/2025;blue;no\n" * 9)
    # Alone, the second file's dates could be read in two ways.
    second.write_text(
        "Colour ,day,label\n" + "RED,01/02/2025,yes\nblue,03/04/2025,\nred,02/02/2025,Yes\n" * 9
    )
    ours, theirs = (db.Classifier().fit(db.LabelledFile([first, second]), client=c) for c in (cluster, None))
    assert_same(ours, theirs, [{"day": "2025-02-01", "colour": "red"}])
    assert ours.report_.notes == theirs.report_.notes
    assert ours.report_.skipped == 9


def test_a_workers_error_names_the_file_and_the_row(cluster, files, tmp_path):
    bad = tmp_path / "bad.csv"
    bad.write_text("id,text,channel,amount,copies,team\n1,a,web,1,1,legal\n2,b,web,lots,1,legal\n")
    for path, message in [(bad, "'lots' in row 3 of .*bad.csv"), ("absent.csv", "no file .*absent.csv")]:
        with pytest.raises(db.DecibanError, match=message):
            db.Classifier().fit(db.LabelledFile([files[0], path], "team"), client=cluster)


def test_a_dask_frame_gives_the_model_of_its_pandas_frame(cluster):
    table = tickets(3000, 0).to_pandas().set_axis([0, 1] * 1500)
    table.iloc[-50:, [2, 5]] = "Mail", "Billing"
    table["size"] = pd.Categorical(np.arange(3000) % 4)
    parts = [table[:1000], table[:0], table[1000:]]
    frame, evidence = (
        dd.from_map(lambda at: parts[at], range(3), meta=table[:0]),
        table.columns.drop(["team", "copies"]),
    )
    theirs = db.Classifier().fit(table[evidence], table["team"], table["copies"])
    assert "Billing" in theirs.classes_
    for given in ((frame, "team", "copies"), (frame[evidence], frame["team"], frame["copies"])):
        ours = db.Classifier().fit(*given, client=cluster.client)
        assert_same(ours, theirs, table)
        assert ours.report_.notes == theirs.report_.notes


def test_a_dask_series_and_labels_that_are_numbers(cluster):
    table = tickets(500, 0).to_pandas()
    frame = dd.from_pandas(table, npartitions=3)
    ours = db.Classifier().fit(frame["text"], frame["copies"], client=cluster)
    assert_same(ours, db.Classifier().fit(table["text"], table["copies"]), ["w1 w2"])
    assert np.array_equal(ours.predict(frame["text"], client=cluster), ours.predict(table["text"]))


@pytest.mark.parametrize("prior", [None, "estimate"])
def test_predicting_a_dask_frame(cluster, alone, prior):
    table = NEW.to_pandas()
    frame, expected = dd.from_pandas(table, npartitions=3), alone.predict_proba(table, prior)
    assert np.abs(alone.predict_proba(frame, prior, client=cluster) - expected).max() < 1e-6
    lazy = cluster.with_predictions(alone, frame, prior=prior, probabilities=True, reasons=1)
    found = cluster.client.compute(lazy).result()
    assert list(found.columns) == list(lazy.columns)
    assert found["id"].tolist() == table["id"].tolist()
    assert np.abs(found.filter(like="p(").to_numpy() - expected).max() < 1e-6


def test_predicting_a_file_keeps_its_order_and_names_a_bad_row(cluster, alone, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 2000)
    NEW.write_csv(path := tmp_path / "new.csv")
    ours = list(cluster.predictions(alone, db.TableFile(path), reasons=2))
    assert len(ours) > 6
    assert pl.concat(ours).equals(pl.concat(db.Predictions(alone, db.TableFile(path), reasons=2)))
    path.write_text(path.read_text() + "T,w1,web,lots,1,legal\n")
    with pytest.raises(db.DecibanError, match="'lots' in row 302 of"):
        list(cluster.predictions(alone, db.TableFile(path)))


def test_results_merge_in_order_in_a_tree_on_the_workers(cluster):
    def merge(one, two):
        distributed.get_worker()  # which fails anywhere else
        return one, two

    leaves = [task(partial(int, at)) for at in range(5)]
    assert reduce_in_tree(cluster.client, leaves, merge, lambda share: None) == (((0, 1), (2, 3)), 4)


def test_a_worker_of_another_release_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(db, "__version__", "99.0")
    with pytest.raises(db.DecibanError, match=r"lack deciban 99\.0"):
        check_workers(cluster.client)


def test_bad_arguments(cluster, files):
    frame = dd.from_pandas(NEW.to_pandas(), npartitions=2)
    for given, client, message in [
        ((["a", "b"], [0, 1]), cluster, "need no client"),
        ((frame, "taem"), cluster, "Did you mean 'team'"),
        ((frame, NEW["team"]), cluster, "a column's name, or a Dask series"),
        ((frame, frame["team"][frame["copies"] > 0]), cluster, "Give one for each row"),
        ((db.LabelledFile("-"),), cluster, "cannot read standard input"),
        ((db.LabelledFile(files), "team"), cluster, "its own labels"),
        ((frame, "team"), "local", "with Cluster"),
        ((frame, "team"), 5, "or a Dask client"),
    ]:
        with pytest.raises(db.DecibanError, match=message):
            db.Classifier().fit(*given, client=client)


def test_the_model_is_the_same_when_a_worker_is_killed(cluster, files, alone):
    client, killed = cluster.client, []

    def kill_one(stage, share):
        """Once some part is counted, and while there are others to do."""
        if stage == "Counting" and 0 < share < 0.5 and not killed:
            busy = max(client.processing().items(), key=lambda item: len(item[1]))[0]
            killed.append(client.run(os.getpid, workers=[busy])[busy])
            os.kill(killed[0], signal.SIGKILL)

    rows = db.LabelledFile(files, "team", weight="copies", progress=kill_one)
    assert_same(db.Classifier().fit(rows, client=cluster), alone, NEW)
    assert killed[0] not in client.run(os.getpid, on_error="ignore").values()


def test_commands(cli, files, tmp_path):
    ours, theirs, few = tmp_path / "ours.deciban", tmp_path / "theirs.deciban", [files[1], files[6]]
    before = set(psutil.Process().children())
    done = cli("train", *few, "--label", "team", "-o", ours, "--cluster", "local:1")
    assert done[:2] == cli("train", *few, "--label", "team", "-o", theirs)[:2]
    assert_same(db.Classifier.load(ours), db.Classifier.load(theirs), NEW)
    assert not [
        child for child in set(psutil.Process().children()) - before if "spawn_main" in str(child.cmdline())
    ]
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1,
        host="127.0.0.1",
        protocol="tcp",
        processes=False,
        dashboard_address=None,
        scheduler_kwargs=quiet,
    ) as theirs_to_keep:
        for _ in range(2):
            routed = cli("predict", ours, files[6], "--cluster", theirs_to_keep.scheduler_address)
            assert routed[:2] == cli("predict", ours, files[6])[:2]


def test_bad_addresses(cli, files, tmp_path):
    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        unused.bind(("127.0.0.1", 0))
        closed = f"127.0.0.1:{unused.getsockname()[1]}"
        for address, message in [(closed, "Cannot reach"), ("lokal", "Give local"), ("local:0", "from 1 to")]:
            status, _, err = cli("train", files[0], "-o", tmp_path / "m.deciban", "--cluster", address)
            assert status == 2
            assert message in err
    assert not list(tmp_path.iterdir())
