#!/usr/bin/env python3
"""Draw the last line of race.py's output.

    pip install matplotlib
    race.py --skep target/release/skep | chart.py docs/race.png
"""

import re
import sys

import matplotlib.pyplot as plt

results = re.findall(r"([a-z-]+) ([\d.]+)x/([\d.]+)", sys.stdin.read())
jobs = [job for job, _, _ in results]
ratios = [float(ratio) for _, ratio, _ in results]
targets = [float(target) for _, _, target in results]

figure, axes = plt.subplots(figsize=(8, 4.5), layout="constrained")
axes.barh(jobs, [ratio - 1 for ratio in ratios], left=1, color="#7aa6d6")
axes.scatter(targets, jobs, marker="|", s=220, color="black", label="target", zorder=3)
for job, ratio, target in zip(jobs, ratios, targets):
    label = f"{ratio:.2f}×" + (" (short)" if ratio < target else "")
    axes.annotate(label, (max(ratio, target), job), xytext=(6, 0), textcoords="offset points", va="center")
axes.axvline(1, color="grey")
axes.set_xscale("log")
axes.set_xlim(min(0.9, *ratios) * 0.9, max(ratios + targets) * 1.8)
axes.set_xticks([tick for tick in (0.5, 1, 2, 5, 10, 20, 50) if axes.get_xlim()[0] <= tick <= axes.get_xlim()[1]])
axes.xaxis.set_major_formatter("{x:g}×")
axes.minorticks_off()
axes.invert_yaxis()
axes.set_xlabel("The fastest of DuckDB, Polars and ClickHouse, divided by skep's time")
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False)
figure.savefig(sys.argv[1], dpi=100)
