import numpy as np
import polars as pl
import pytest

import deciban as db


@pytest.fixture(scope="package")
def cluster():
    """A real scheduler, and two workers in processes of their own."""
    with db.Cluster("local:2") as started:
        yield started


def tickets(count, seed):
    random = np.random.default_rng(seed)
    teams = random.integers(3, size=count)
    words = random.zipf(1.5, (count, 5)) % 500 + teams[:, np.newaxis] * [1, 1, 0, 0, 0]
    return pl.DataFrame(
        {
            "id": [f"T-{seed}-{at}" for at in range(count)],
            "text": [" ".join(f"w{word}" for word in row) for row in words.tolist()],
            "channel": np.array(["mail", "chat", "phone", "web"])[teams + random.integers(2, size=count)],
            "amount": pl.Series(np.where(random.random(count) < 0.1, np.nan, random.normal(teams))).fill_nan(
                None
            ),
            "copies": random.integers(4, size=count),
            "team": np.array(["billing", "shipping", "technical"])[teams],
        }
    )


@pytest.fixture(scope="package")
def files(tmp_path_factory):
    """More rows than the sample holds, as CSV and Parquet. One file has its own class, and one no rows."""
    folder, paths = tmp_path_factory.mktemp("parts"), []
    for seed, count in enumerate([6000, 6000, 0, 6000, 6000, 6000, 300]):
        part = tickets(max(1, count), seed).head(count)
        part = part.with_columns(team=pl.lit("legal")) if count == 300 else part
        paths.append(folder / f"{seed}.{'parquet' if seed % 2 else 'csv'}")
        (part.write_parquet if seed % 2 else part.write_csv)(paths[-1])
    return paths


def assert_same(ours, theirs, rows):
    one, two = ours.model_.tally, theirs.model_.tally
    assert ours.layout_ == theirs.layout_
    assert one.classes == two.classes
    assert np.array_equal(one.class_rows, two.class_rows)
    for first, second in zip(one.counts, two.counts, strict=True):
        for part in ("keys", "classes", "values"):
            assert np.array_equal(getattr(first, part), getattr(second, part))
    assert np.abs(ours.predict_proba(rows) - theirs.predict_proba(rows)).max() < 1e-6
