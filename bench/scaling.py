#!/usr/bin/env python3
"""How the heavy jobs of race.py grow with ten times the rows, and with a second thread.

    scaling.py --skep target/release/skep [--rows 50000000] [--memory 2048]

Exit 1: time grew over 13 times, memory passed its bound, or two threads gained under 1.7 times.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from race import QUERIES, Race, wrong

MOST_GROWTH, LEAST_SPEED_UP, ALLOWANCE_MIB = 13, 1.7, 128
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


class Tables(Race):
    def __init__(self, options: argparse.Namespace, rows: int):
        super().__init__(argparse.Namespace(**vars(options) | {"rows": rows, "key": "BIGINT", "seed": 1}))
        self.generate()
        self.fill_warehouse()

    def duckdb_load(self, *_) -> None:
        """No peer runs here, so none needs a copy."""

    def cost(self, job: str, threads: int) -> tuple[float, float, float]:
        """The seconds of the fastest run and the cores that it kept busy, and the most MiB of any."""
        key, arguments = JOBS[job]
        if key:
            self.skep("sql", "-e", f"ALTER TABLE orders ADD CONSTRAINT pk PRIMARY KEY ({key}) DISABLE NOVALIDATE")
        command = [sys.executable, "-c", STOPWATCH, self.options.skep, "-w", "warehouse",
                   f"--threads={threads}", f"--memory={self.options.memory}M", *arguments]
        runs = []
        for _ in range(self.options.runs):
            done = subprocess.run(command, cwd=self.home, capture_output=True, text=True)
            if done.returncode:
                wrong(f"{job}: {done.stderr}")
            runs.append([float(number) for number in done.stdout.split()])
        if key:
            self.skep("sql", "-e", "ALTER TABLE orders DROP CONSTRAINT pk")
        seconds, cores, _ = min(runs)
        return seconds, cores, max(peak for *_, peak in runs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--skep", type=lambda path: Path(path).resolve(), required=True, help="a release build")
    parser.add_argument("--rows", type=int, default=50_000_000, help="the larger size")
    parser.add_argument("--memory", type=int, default=2048, help="skep's --memory, in MiB")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--dir", type=Path, default=Path(tempfile.gettempdir()) / "skep-scaling")
    options = parser.parse_args()

    few, many = Tables(options, options.rows // 10), Tables(options, options.rows)
    print(f"{'job':18} {'a tenth':>8} {'all':>8} {'growth':>7} {'MiB':>6} {'1 thread':>9} {'speed-up':>9} {'cores':>6}")
    missed = False
    for job in JOBS:
        (small, *_), (large, cores, peak), (alone, *_) = few.cost(job, 2), many.cost(job, 2), many.cost(job, 1)
        growth, speed_up = large / small, alone / large
        print(f"{job:18} {small:8.3f} {large:8.3f} {growth:7.1f} {peak:6.0f} {alone:9.3f} {speed_up:9.2f} {cores:6.2f}",
              flush=True)
        missed |= growth > MOST_GROWTH or speed_up < LEAST_SPEED_UP or peak > options.memory + ALLOWANCE_MIB
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
