"""Draw every ratio in the tables of docs/benchmarks.md: `python -m benchmarks.chart`."""

import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"


def ratios_by_section():
    found = {}
    for section in (DOCS / "benchmarks.md").read_text(encoding="utf-8").split("\n## ")[1:]:
        title, *lines = section.splitlines()
        rows = "\n".join(line for line in lines if line.startswith("|") and "Geometric mean" not in line)
        if ratios := re.findall(r"(\d[\d,]*\.?\d*)×", rows):
            found[title] = np.array([float(ratio.replace(",", "")) for ratio in ratios])
    return found


def draw(sections):
    figure = Figure(figsize=(8, 0.42 * len(sections) + 1), layout="constrained")
    axes, random = figure.subplots(), np.random.default_rng(0)
    for place, ratios in enumerate(sections.values()):
        heights = place + random.uniform(-0.25, 0.25, len(ratios))
        axes.scatter(ratios, heights, s=16, c=np.where(ratios < 1, "#c2410c", "#1d4ed8"), alpha=0.6, lw=0)
    axes.axvline(1, color="#1f2933", lw=0.8)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:,g}×")
    axes.set_xlabel("The peer's time over deciban's. Each dot is a job; left of the line is a loss.")
    axes.set_yticks(range(len(sections)), sections)
    axes.invert_yaxis()
    axes.grid(axis="x", color="#e5e7eb")
    axes.set_axisbelow(True)
    axes.tick_params(which="both", length=0)
    axes.spines[:].set_visible(False)
    return figure


if __name__ == "__main__":
    draw(ratios_by_section()).savefig(DOCS / "images" / "ratios.png", dpi=110)
