"""Requests a second under 64 connections, with wrk. Parts: short, long, table, network; and, if named, batch.

The peer is scikit-learn's plain pipeline behind the same routes, guard, JSON library and uvicorn.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import joblib
import polars as pl
import psutil

import deciban as db
from benchmarks.text import lists, plain_pipeline
from benchmarks.timing import DECIBAN, data_folder
from deciban.server.classifiers import ClassifierService

CONNECTIONS = 64
SECONDS = int(os.environ.get("LOAD_SECONDS", 30))
BODIES = 2000
SCRIPT = """
local requests, turn = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
"""


class PipelineService:
    """Answered on the event loop, as ours is: a thread would only slow it."""

    kind, endpoints = "classifier", ClassifierService.endpoints

    def __init__(self, path):
        self.pipeline = joblib.load(path)
        self.classes = self.pipeline.classes_.tolist()

    def is_quick(self, endpoint):
        return True

    def predict(self, rows):
        if isinstance(rows[0], dict):
            import pandas

            rows = pandas.DataFrame(rows)
        chances = self.pipeline.predict_proba(rows)
        pairs = zip(chances.argmax(axis=1).tolist(), chances.max(axis=1).tolist(), strict=True)
        return [{"prediction": self.classes[best], "probability": chance} for best, chance in pairs]


def serve_peer(path):
    from deciban.server.app import build_app
    from deciban.server.guard import Access
    from deciban.server.live import LiveModel
    from deciban.server.running import listen, server_for, url_of

    app = build_app(LiveModel(path, PipelineService), Access())
    with listen("127.0.0.1", 0) as listener:
        print(url_of(listener), file=sys.stderr, flush=True)
        server_for(app).run([listener])


@contextmanager
def started(*command):
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as server:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+/", line) for line in server.stderr)
            yield next(filter(None, found))[0], psutil.Process(server.pid)
        finally:
            server.terminate()


def load(command, route, bodies, folder):
    """Requests a second; and in words, with the 99th percentile, errors, and memory early and late."""
    (folder / "post.lua").write_text(SCRIPT)
    (folder / "bodies").write_text("\n".join(map(json.dumps, bodies)))
    with started(*command) as (url, server):
        options = ["-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}s", "--latency", "--timeout", "10s"]
        arguments = ["wrk", *options, "-s", folder / "post.lua", url + route, "--", folder / "bodies"]
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as wrk:
            time.sleep(2)
            early = server.memory_info().rss / 2**20
            printed = wrk.communicate()[0]
        late = server.memory_info().rss / 2**20
    failures = "".join(re.findall(r"(?:Socket errors|responses):(.*)", printed))
    errors = sum(map(int, re.findall(r"\d+", failures)))
    rate, slowest = (
        float(re.search(r"Requests/sec:\s*(\S+)", printed)[1]),
        re.search(r"99%\s+(\S+)", printed)[1],
    )
    return rate, f"{rate:,.0f} | {slowest} | {errors} | {early:.1f} → {late:.1f} MiB"


def compare(job, ours, theirs, bodies, folder):
    ours.save(folder / "model.deciban")
    joblib.dump(theirs, folder / "model.joblib")
    rate, words = load([DECIBAN, "serve", folder / "model.deciban", "--port", 0], "predict", bodies, folder)
    peer = [sys.executable, "-m", "benchmarks.server", "--peer", folder / "model.joblib"]
    peer_rate, _ = load(peer, "predict", bodies, folder)
    print(f"| {job} | {words} | {peer_rate:,.0f} | {rate / peer_rate:.1f}× |", flush=True)


def texts(name, folder, size=1):
    known, labels, new = lists(name)
    bodies = [{"rows": new[at : at + size]} for at in range(0, min(BODIES, len(new)) - size + 1, size)]
    models = db.Classifier().fit(known, labels), plain_pipeline().fit(known, labels)
    compare(f"{name}, {size} a request", *models, bodies, folder)


def table(folder):
    from sklearn.compose import make_column_transformer
    from sklearn.naive_bayes import BernoulliNB
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder

    rows = pl.read_parquet(data_folder() / "tables" / "adult.parquet").drop("split", strict=False)
    cells, labels = rows.drop("label"), rows["label"].to_list()
    numbers = [name for name, kind in cells.schema.items() if kind.is_numeric()]
    encoder = make_column_transformer(
        (KBinsDiscretizer(strategy="uniform"), numbers), remainder=OneHotEncoder(handle_unknown="ignore")
    )
    theirs = make_pipeline(encoder, BernoulliNB()).fit(cells.to_pandas(), labels)
    bodies = [{"rows": [row]} for row in cells.drop_nulls().tail(BODIES).to_dicts()]
    compare("adult, 1 a request", db.Classifier().fit(cells, labels), theirs, bodies, folder)


def network(folder):
    path = data_folder() / "networks" / "alarm.bif.gz"
    cases = db.Network.load(path).sample(BODIES).select("BP", "HRBP", "SAO2", "CVP", "PRESS")
    bodies = [{"given": case} for case in cases.to_dicts()]
    _, words = load([DECIBAN, "serve", path, "--port", 0], "query", bodies, folder)
    print(f"| alarm, all 37 posteriors | {words} | | |", flush=True)


PARTS = {
    "short": lambda folder: texts("sms_spam", folder),
    "long": lambda folder: texts("newsgroups20", folder),
    "table": table,
    "network": network,
    "batch": lambda folder: texts("banking77", folder, 100),
}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--peer"]:
        serve_peer(sys.argv[2])
    else:
        for part in sys.argv[1:] or list(PARTS)[:-1]:
            with tempfile.TemporaryDirectory() as scratch:
                PARTS[part](Path(scratch))
