"""Draw the README's chart from the table in docs/performance.md: `python -m benchmarks.chart`."""

from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"
HEADLINES = [
    ("check --skip color", "capture"),
    ("check", "16 SpatialVID clips"),
    ("check --quick", "16 SpatialVID clips"),
    ("covisibility", "capture"),
    ("fuse --no-color", "capture"),
    ("clips in a DataLoader", "64 of 16 frames"),
    ("controls build", "200 sources"),
    ("score", "2,400 cases"),
    ("normalize", "2,912 pairs of 360 kB"),
]


def main() -> None:
    lines = (DOCS / "performance.md").read_text(encoding="utf-8").splitlines()
    cells = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    table = {tuple(row[:2]): row for row in cells}
    rows = [table[headline] for headline in HEADLINES]
    ratios = [float(row[5].strip("*x")) for row in rows]
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "chart", "font.size": 9}
    figure, axes = plt.subplots(figsize=(9, 3), layout="constrained")
    bars = axes.barh([f"{job}: {size}" for job, size in HEADLINES], ratios, color="#2f7de1", height=0.6)
    labels = [f"{ratio}x {row[4].rpartition(',')[0]}, in {row[2]}" for ratio, row in zip(ratios, rows, strict=True)]
    axes.bar_label(bars, labels, padding=4, bbox={"facecolor": "white", "linewidth": 0, "pad": 1})
    axes.axvline(1, color="grey", linewidth=0.8, zorder=0)
    axes.set(xlim=(0, 1.6 * max(ratios)), xlabel="times as fast as the fastest peer, on two cores")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "images/speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
