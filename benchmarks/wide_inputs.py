"""Generated inputs of many shapes, which no part of deciban was developed on."""

from pathlib import Path

import numpy as np
import polars as pl

import deciban as db

LATIN, CYRILLIC = "abcdefghijklmnopqrstuvwxyz", "абвгдежзиклмнопрстуфхцчшэюя"
CJK = "".join(map(chr, range(0x4E00, 0x4E00 + 3000)))


def texts(rows, words=30, classes=5, letters=LATIN):
    """Words of Zipf's law, a tenth of them leaning to the row's class."""
    random, size = np.random.default_rng(rows), 100_000
    lengths = random.integers(1, 3, size) if letters is CJK else random.integers(2, 10, size)
    vocabulary = pl.Series(
        ["".join(letters[at] for at in random.integers(len(letters), size=length)) for length in lengths]
    )
    labels = random.integers(classes, size=rows)
    ranks = (size ** random.random((rows, words))).astype(int)
    ranks += (random.random(ranks.shape) < 0.1) * (labels[:, None] * 53 + 200)
    joined = (
        vocabulary.gather(ranks.ravel() % size).reshape(ranks.shape).arr.join("" if letters is CJK else " ")
    )
    return pl.DataFrame({"text": joined, "label": [f"class {label}" for label in labels]})


def table(rows, numbers=6, categories=6):
    """Numbers with gaps and categories, all of which depend a little on the label."""
    random = np.random.default_rng(rows)
    labels = random.integers(3, size=rows)
    columns = {}
    for place in range(numbers):
        values = (random.normal(size=rows) + labels * random.normal(0, 2 / numbers**0.5)).round(3)
        columns[f"n{place}"] = pl.Series(np.where(random.random(rows) < 0.03, np.nan, values)).fill_nan(None)
    for place in range(categories):
        levels = random.integers(8, size=rows) + labels * (random.random(rows) < 0.3)
        columns[f"c{place}"] = pl.Series(list(LATIN)).gather(levels) + "_kind"
    return pl.DataFrame(columns | {"label": [f"class {label}" for label in labels]})


def network(variables, parents, reach):
    """BIF text of two-state variables, each with parents among the `reach` that come before it."""
    random, declared, tables = np.random.default_rng(variables), [], []
    for child in range(variables):
        near = range(max(child - reach, 0), child)
        chosen = [f"v{other}" for other in random.choice(near, min(parents, len(near)), replace=False)]
        rows = [
            f"({', '.join('ab'[state] for state in states)})" if chosen else "table"
            for states in np.ndindex(*[2] * len(chosen))
        ]
        shares = random.integers(5, 96, len(rows)) / 100
        body = "".join(
            f"  {row} {share:.2f}, {1 - share:.2f};\n" for row, share in zip(rows, shares, strict=True)
        )
        declared.append(f"variable v{child} {{\n  type discrete [ 2 ] {{ a, b }};\n}}\n")
        tables.append(f"probability ( v{child}{' | ' * bool(chosen)}{', '.join(chosen)} ) {{\n{body}}}\n")
    return "network generated {\n}\n" + "".join(declared + tables)


def records(path, rows):
    return db.Network.load(path).sample(rows, seed=1)


def mailbox(rows, label):
    bodies = texts(2 * rows, words=200, classes=2).filter(label=f"class {label}")["text"]
    return "".join(
        f"From a@example.org Mon Jan  1 00:00:00 2024\nFrom: {body[:5].strip()}@example.org\n"
        f"Subject: {body[:40]}\n\n{body}\n\n"
        for body in bodies
    )


def pump_log(rows):
    random = np.random.default_rng(rows)
    return pl.DataFrame(
        {"vibration": random.choice(["low", "high"], rows), "heat": random.choice(["normal", "hot"], rows)}
    )


def logistic_rows(rows):
    random = np.random.default_rng(rows)
    x = random.normal(size=rows).round(3)
    return pl.DataFrame({"hours": x, "passed": (random.logistic(size=rows) < 0.5 + x).astype(int)})


def write(content, name):
    if isinstance(content, str):
        Path(name).write_text(content)
    else:
        (content.write_excel if name.endswith(".xlsx") else content.write_csv)(name)
