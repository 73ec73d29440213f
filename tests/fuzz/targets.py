"""What is fuzzed: for each reader, its good files, how to damage them, and what a user does with one."""

import contextlib
import io
import json
import os
import random
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple
from unittest import mock

import numpy as np
import polars as pl

import deciban as db
from deciban import tables
from deciban.belief import read_hypotheses
from deciban.cli.app import run
from deciban.tables import streams
from tests.fuzz import mutations, seeds


def each(*uses):
    """A refusal of one use must not hide the others. Says whether any succeeded."""
    done = False
    for use in uses:
        with contextlib.suppress(db.DecibanError):
            result, done = use(), True
            str(result).encode()
            if hasattr(result, "to_dict") and not isinstance(result, pl.DataFrame):
                json.dumps(result.to_dict(), default=str)
    return done


def _run(*arguments):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        if run(list(map(str, arguments))):
            raise db.DecibanError(errors.getvalue())


def _convert(column, options):
    return tables.convert(column, tables.infer_type(column, options)).to_list()


def use_table(path):
    # Some files are read a few bytes at a time, to cross the borders of batches.
    with mock.patch.object(streams, "BLOCK_BYTES", 24 if path.stat().st_size % 4 == 1 else 1 << 24):
        table = db.TableFile(path)
        frame = pl.concat(table.batches())
    assert frame.columns == table.columns
    each(*(partial(_convert, column, table.options) for column in frame.get_columns()[:10]))
    tables.write_table(frame, path.with_name("out.csv"))


def use_training_file(path):
    _run("train", path, "-o", model := path.with_name("model"))
    _run("predict", model, path, "--reasons=1", "-o", path.with_name("out.csv"))
    _run("explain", model, path, "--row=1")


def use_cells(path):
    column = pl.Series("cells", path.read_text("utf-8", "replace").split("|"))
    known = [partial(tables.infer_as, column, kind) for kind in ("number", "date", "boolean")]
    each(*(lambda infer=infer: tables.convert(column, infer()).to_list() for infer in known))
    _convert(column, db.ReadOptions())


def use_calculator(path):
    _run(path.name, *os.fsdecode(path.read_bytes().replace(b"\0", b"")).split("|")[:50])


def use_hypotheses(path):
    belief = read_hypotheses(path)
    each(lambda: belief, lambda: read_hypotheses(path, ["clicks"], ["dim lights"]))
    assert np.isclose(sum(belief.values()), 1)


def use_costs(path):
    costs = db.Costs.read(path)
    each(lambda: costs, lambda: costs.choose(db.Belief(dict.fromkeys(costs.states, 1 / len(costs.states)))))


def _query(path):
    network = db.Network.load(path)
    answer = network.query()
    assert all(np.isclose(sum(answer[name].values()), 1) for name in network.variables)
    network.save(path.with_name("out.yaml"))
    assert db.Network.load(path.with_name("out.yaml")).states == network.states
    return answer


def use_network(path):
    if not each(lambda: _query(path)):
        diagram = db.InfluenceDiagram.load(path)
        each(diagram.solve)


def use_dynamic(path):
    network, findings = db.DynamicNetwork.load(path), {"vibration": ["low", "high"], "heat": [None, "hot"]}
    each(lambda: network.filter(findings), lambda: network.smooth(findings), lambda: network.unroll(2))


def use_model(path):
    model, (rows, labels) = db.Classifier.load(path), seeds.labelled(path.name)

    def predict():
        assert np.allclose(model.predict_proba(rows).sum(axis=1), 1)

    change = [
        lambda: model.partial_fit(rows, labels).report_,
        lambda: model.forget(rows[:3], labels[:3]).report_,
        lambda: model.calibrate(rows, labels).report_,
        lambda: model.merge(model).predict(rows),
    ][sum(path.read_bytes()) % 4]
    uses = predict, lambda: model.decide(rows), lambda: model.explain(rows[:1]), model.inspect
    each(*uses, lambda: model.policy_, change, predict, lambda: model.save(path.with_name("out")))


def use_messages(path):
    ((name, content),) = seeds.store()
    path.with_name(name).write_bytes(content)
    mail = db.SpamFilter(path.parent)
    each(*(lambda verdict=verdict: verdict for verdict in mail.check_all([path], explain=True)))
    mail.filter(io.BytesIO(path.read_bytes()), io.BytesIO())
    list(mail.check_all([path] * 9))  # enough for the compiled path


def use_store(path):
    mail, new = db.SpamFilter(path.parent), seeds.EXAMPLES / "mail/prize.eml"
    old = seeds.EXAMPLES / "mail/spam.mbox"

    def check(source):
        assert all(0 <= verdict.probability <= 1 for verdict in mail.check_all(source))

    each(lambda: check(new), lambda: check(old), lambda: mail.learn(spam=new), lambda: mail.forget(old))
    str(mail.status())


def use_program_data(path):
    from deciban.program.loading import load_data

    load_data(path, lambda y, x=None, **others: None)


class Target(NamedTuple):
    seeds: Callable  # gives (file name, content) pairs
    mutations: tuple[Callable, ...]
    use: Callable


_TEXT, _JSON = (mutations.text,), (mutations.text, mutations.structure)
TARGETS = {
    "delimited": Target(seeds.delimited, _TEXT, use_table),
    "jsonl": Target(seeds.json_lines, _JSON, use_table),
    "gzip": Target(seeds.packed, (mutations.gzipped,), use_table),
    "excel": Target(seeds.workbooks, (mutations.zipped,), use_table),
    "parquet": Target(seeds.parquet, (mutations.binary,), use_table),
    "training": Target(seeds.training_files, _TEXT, use_training_file),
    "cells": Target(seeds.cells, _TEXT, use_cells),
    "typed": Target(seeds.typed_numbers, _TEXT, use_calculator),
    "hypotheses": Target(partial(seeds.examples, "car-faults.csv"), _TEXT, use_hypotheses),
    "costs": Target(seeds.costs, _TEXT, use_costs),
    **{
        suffix: Target(partial(seeds.networks, f".{suffix}"), _TEXT, use_network)
        for suffix in ("bif", "xml", "net", "xdsl", "uai", "yaml")
    },
    "diagram": Target(partial(seeds.examples, "test-then-treat.yaml"), _TEXT, use_network),
    "dynamic": Target(partial(seeds.examples, "pump.yaml"), _TEXT, use_dynamic),
    "model": Target(seeds.models, (mutations.model,), use_model),
    "messages": Target(seeds.messages, _TEXT, use_messages),
    "store": Target(seeds.store, (mutations.store,), use_store),
    "data": Target(seeds.program_data, _JSON, use_program_data),
}


@cache
def good_files(target):
    return TARGETS[target].seeds()


def damaged_file(target, number):
    """The name and content of a case, which its number fixes."""
    rng = random.Random(f"{target} {number}")
    name, content = rng.choice(good_files(target))
    for _ in range(rng.choice([1, 1, 1, 2, 2, 4])):
        content = rng.choice(TARGETS[target].mutations)(content, rng)
    return name, content


def use(target, folder, name, content):
    folder.mkdir()
    (folder / name).write_bytes(content)
    TARGETS[target].use(folder / name)
