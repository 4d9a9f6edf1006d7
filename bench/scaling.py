#!/usr/bin/env python3
"""How the heavy jobs of race.py grow with ten times the rows, and with a second thread.

    scaling.py --skep target/release/skep [--rows 50000000] [--memory 2048]

The machine's speed drifts, so the small, large and one-thread runs of a job take turns, and each
ratio is the median over those rounds. "pair" is what the machine's second core gives to two
one-thread processes that share nothing, each doing the whole job in a warehouse of its own.
Exit 1: time grew over 13 times, memory passed its bound, or two threads gained under 1.7 times.
"""

import argparse
import contextlib
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from race import QUERIES, Race, wrong

MOST_GROWTH, LEAST_SPEED_UP, ALLOWANCE_MIB = 13, 1.7, 128
WAREHOUSES = OWN, TWIN = "warehouse", "twin"
KEY_CHECK = ["check", "orders", "--full", "--only", "keys"]
# Each job's primary key on orders, if it needs one, and its arguments.
JOBS = {
    "load": ("", ["load", "orders", "orders.parquet", "--overwrite"]),
    "audit": ("", ["check", "orders", "--full", "--only", "files,placement,order"]),
    "unique-bucket-key": ("user_id, order_id", KEY_CHECK),
    "unique-other-key": ("order_id", KEY_CHECK),
    "join-big": ("", ["sql", "-e", QUERIES["join-big"].sql]),
}
# A child's peak memory starts at its parent's, so a bare interpreter starts skep.
STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(seconds, (usage.ru_utime + usage.ru_stime) / seconds, usage.ru_maxrss / 1024)
"""


class Cost(NamedTuple):
    seconds: float
    busy_cores: float
    peak_mib: float


class Tables(Race):
    def __init__(self, options: argparse.Namespace, rows: int):
        super().__init__(argparse.Namespace(**vars(options) | {"rows": rows, "key": "BIGINT", "seed": 1}))
        self.generate()
        shutil.rmtree(self.home / TWIN, ignore_errors=True)
        self.fill_warehouse()
        (self.home / OWN).rename(self.home / TWIN)
        self.fill_warehouse()

    def duckdb_load(self, *_) -> None:
        """No peer runs here, so none needs a copy."""

    @contextlib.contextmanager
    def keyed(self, key: str):
        if key:
            self.in_both(["sql", "-e", f"ALTER TABLE orders ADD CONSTRAINT pk PRIMARY KEY ({key}) DISABLE NOVALIDATE"])
        yield
        if key:
            self.in_both(["sql", "-e", "ALTER TABLE orders DROP CONSTRAINT pk"])

    def in_both(self, arguments: list[str]) -> float:
        """The mean seconds of two one-thread processes that run side by side."""
        with ThreadPoolExecutor() as pool:
            return mean(pool.map(lambda warehouse: self.cost(arguments, 1, warehouse).seconds, WAREHOUSES))

    def cost(self, arguments: list[str], threads: int, warehouse: str = OWN) -> Cost:
        command = [sys.executable, "-c", STOPWATCH, self.options.skep, "-w", warehouse,
                   f"--threads={threads}", f"--memory={self.options.memory}M", *arguments]
        done = subprocess.run(command, cwd=self.home, capture_output=True, text=True)
        if done.returncode:
            wrong(f"{' '.join(arguments)}: {done.stderr}")
        return Cost(*map(float, done.stdout.split()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--skep", type=lambda path: Path(path).resolve(), required=True, help="a release build")
    parser.add_argument("--rows", type=int, default=50_000_000, help="the larger size")
    parser.add_argument("--memory", type=int, default=2048, help="skep's --memory, in MiB")
    parser.add_argument("--runs", type=int, default=3, help="rounds of the load; the short jobs get five times as many")
    parser.add_argument("--dir", type=Path, default=Path(tempfile.gettempdir()) / "skep-scaling")
    options = parser.parse_args()

    few, many = Tables(options, options.rows // 10), Tables(options, options.rows)
    print(f"{'job':18} {'a tenth':>8} {'all':>8} {'growth':>7} {'MiB':>6} {'1 thread':>9} {'speed-up':>9} {'cores':>6}"
          f" {'pair':>6}")
    missed = False
    for job, (key, arguments) in JOBS.items():
        with few.keyed(key), many.keyed(key):
            rounds, pair_gains = [], []
            for _ in range(options.runs * (1 if job == "load" else 5)):
                small, large, alone = few.cost(arguments, 2), many.cost(arguments, 2), many.cost(arguments, 1)
                rounds.append((small, large, alone))
                pair_gains.append(2 * alone.seconds / many.in_both(arguments))
        growth = median(large.seconds / small.seconds for small, large, _ in rounds)
        speed_up = median(alone.seconds / large.seconds for _, large, alone in rounds)
        peak = max(large.peak_mib for _, large, _ in rounds)
        cores = median(large.busy_cores for _, large, _ in rounds)
        small, large, alone = (median(cost.seconds for cost in costs) for costs in zip(*rounds))
        print(f"{job:18} {small:8.3f} {large:8.3f} {growth:7.1f} {peak:6.0f} {alone:9.3f} {speed_up:9.2f} {cores:6.2f}"
              f" {median(pair_gains):6.2f}", flush=True)
        missed |= growth > MOST_GROWTH or speed_up < LEAST_SPEED_UP or peak > options.memory + ALLOWANCE_MIB
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
