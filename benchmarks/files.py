"""Reading, typing and writing tables, beside Polars and pandas.

Run `python -m benchmarks.files [read] [small] [typing] [frames] [write] [memory]`.
"""

import gzip
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.timing import best_time, report
from deciban.tables import TableFile, as_frame, convert, infer_type, read_table, write_table


def tickets(rows, words=20):
    """Generated tickets. Most texts hold a comma, so they are quoted."""
    random = np.random.default_rng(0)
    vocabulary = pl.Series([f"w{index:x}{',' * (index % 7 == 0)}" for index in range(50_000)])
    text = vocabulary.gather(random.integers(0, 50_000, rows * words)).reshape((rows, words)).arr.join(" ")
    seconds = random.integers(1_600_000_000, 1_700_000_000, rows)
    return pl.DataFrame(
        {
            "text": text,
            "team": pl.Series(["billing", "tech", "sales"]).gather(random.integers(0, 3, rows)),
            "amount": (random.random(rows) * 9000).round(2),
            "count": random.integers(0, 500, rows),
            "opened": pl.Series(seconds * 1_000_000).cast(pl.Datetime),
        }
    )


def compare(job, ours, peers):
    our_time = best_time(ours, 3, 1.5)
    for name, peer in peers.items():
        report(job, our_time, name, best_time(peer, 3, 1.5))


def stream(path):
    return sum(batch.height for batch in TableFile(path).batches())


def read(folder):
    def polars_csv(path):
        return pl.read_csv(path, infer_schema=False)

    def pandas_csv(path):
        return pd.read_csv(path, dtype=str)

    frame = tickets(600_000)
    for suffix, rows, peers in [
        ("csv", 600_000, {"Polars": polars_csv, "pandas": pandas_csv}),
        ("csv.gz", 200_000, {"Polars": polars_csv, "pandas": pandas_csv}),
        ("parquet", 600_000, {"Polars": pl.read_parquet, "pandas": pd.read_parquet}),
        ("jsonl", 200_000, {"Polars": pl.read_ndjson, "pandas": lambda path: pd.read_json(path, lines=True)}),
        ("xlsx", 20_000, {"Polars": pl.read_excel}),
    ]:
        path = folder / f"tickets.{suffix}"
        write_table(frame.head(rows), path)
        jobs = {name: lambda peer=peer, path=path: peer(path) for name, peer in peers.items()}
        compare(f"read {rows:,} rows, {suffix}", lambda path=path: stream(path), jobs)


def small(folder):
    path = folder / "small.csv"
    write_table(tickets(5_000), path)

    def typed():
        table = TableFile(path)
        return [convert(column, infer_type(column, table.options)) for column in pl.concat(table.batches())]

    compare("read 5,000 rows", lambda: read_table(path), {"pandas": lambda: pd.read_csv(path, dtype=str)})
    compare("read and type them", typed, {"pandas": lambda: pd.read_csv(path, parse_dates=["opened"])})


def typing(folder):
    frame = tickets(1_000_000, words=1)
    plain, european = frame["amount"].cast(pl.String), "%d.%m.%Y %H:%M"
    for job, cells, peer in [
        ("plain numbers", plain, pd.to_numeric),
        (
            "decimal commas",
            plain.str.replace(".", ",", literal=True),
            lambda s: s.str.replace(",", ".").astype(float),
        ),
        ("amounts in $", "$" + plain, lambda s: s.str.lstrip("$").astype(float)),
        ("ISO times", frame["opened"].dt.to_string("%Y-%m-%d %H:%M:%S"), pd.to_datetime),
        (
            "day-first times",
            frame["opened"].dt.to_string(european),
            lambda s: pd.to_datetime(s, format=european),
        ),
    ]:
        column = cells.to_pandas()
        compare(
            f"infer and convert 1,000,000 {job}",
            lambda cells=cells: convert(cells, infer_type(cells)),
            {"pandas, told the form": lambda peer=peer, column=column: peer(column)},
        )


def frames(folder):
    base = tickets(1_000_000, words=1).drop("opened").to_pandas()
    for kind in ["str", "category", "object"]:
        frame = base.astype({"text": kind, "team": kind})
        peer = {"polars.from_pandas": lambda frame=frame: pl.from_pandas(frame)}
        compare(f"1,000,000 pandas rows, {kind}", lambda frame=frame: as_frame(frame), peer)
    array = base.to_numpy()
    peer = {"pandas infer_objects": lambda: pd.DataFrame(array).infer_objects()}
    compare("1,000,000 rows of an object array", lambda: as_frame(array), peer)


def write(folder):
    frame, path = tickets(200_000), folder / "out.csv"
    foreign = frame.to_pandas()
    peers = {"Polars": lambda: frame.write_csv(path), "pandas": lambda: foreign.to_csv(path, index=False)}
    compare("write 200,000 rows, csv", lambda: write_table(frame, path), peers)
    few, book = frame.head(10_000), folder / "out.xlsx"
    compare(
        "write 10,000 rows, xlsx", lambda: write_table(few, book), {"Polars": lambda: few.write_excel(book)}
    )


def memory(folder):
    """Peak memory while streaming 2 GB, in a process of its own."""
    header, rows = tickets(100_000).write_csv().encode().split(b"\n", 1)
    script = (
        "import re, sys, time; from deciban.tables import TableFile; start = time.perf_counter();"
        "rows = sum(batch.height for batch in TableFile(sys.argv[1]).batches());"
        "peak = int(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1]) >> 10;"
        "print(f'{rows:,} rows in {time.perf_counter() - start:.1f} s, peak memory {peak} MB')"
    )
    for name, pack in [("big.csv", bytes), ("big.csv.gz", lambda data: gzip.compress(data, 1))]:
        (folder / name).write_bytes(pack(header + b"\n"))
        with (folder / name).open("ab") as file:
            file.writelines([pack(rows)] * (2 * 10**9 // len(rows) + 1))
        print(name, subprocess.check_output([sys.executable, "-c", script, folder / name], text=True), end="")
        (folder / name).unlink()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (read, small, typing, frames, write, memory)}
    scratch = Path(tempfile.mkdtemp())
    try:
        for name in sys.argv[1:] or parts:
            parts[name](scratch)
    finally:
        shutil.rmtree(scratch)
