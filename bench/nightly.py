#!/usr/bin/env python3
"""Time a nightly check against a full one, on a year of daily partitions.

    pip install duckdb
    nightly.py --skep target/release/skep [--days 365] [--buckets 32] [--rows-per-day 100000]

The key, order_id, has neither the partition nor the bucket column in it, so each new day is held
against the whole year. Each time is the median of whole processes. The slowest night, which packs
the summaries of those before it, has no target. Exit 1: a nightly check was under the target.
Exit 2: a check opened other files than it should, or missed a planted clash.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

TARGET = 20
IDS = {"rising": "i", "random": "(i::HUGEINT * 6364136223846793005 % 9223372036854775783)::BIGINT"}
TABLE = """CREATE TABLE orders (order_id BIGINT, user_id BIGINT, amount DECIMAL(10,2), order_time TIMESTAMP,
    status STRING, tracking STRING, CONSTRAINT pk PRIMARY KEY (order_id) DISABLE NOVALIDATE RELY)
    PARTITIONED BY (dt STRING) CLUSTERED BY (user_id) SORTED BY (user_id) INTO {buckets} BUCKETS"""


class Nightly:
    def __init__(self, options: argparse.Namespace, home: Path):
        self.options, self.home = options, home
        self.db = duckdb.connect()
        self.db.sql("SET enable_progress_bar = false")

    def skep(self, *arguments: str | Path, expect: int = 0) -> str:
        done = subprocess.run([self.options.skep, "-w", self.home / "warehouse", *arguments],
                              capture_output=True, text=True)
        if done.returncode != expect:
            wrong(f"skep {arguments[0]} exited {done.returncode}: {done.stderr.strip()}")
        return done.stdout

    def load(self, first_day: int, days: int, clash: bool = False) -> None:
        """Loads whole days. With `clash`, the first row takes an id of the oldest day."""
        each, source = self.options.rows_per_day, self.home / "days.parquet"
        start = first_day * each
        day = f"(DATE '2024-01-01' + (n // {each})::INT)"
        self.db.sql(f"""COPY (SELECT {IDS[self.options.ids]} AS order_id, (hash(n) % 2000000)::BIGINT AS user_id,
            (hash(n, 1) % 100000 / 100)::DECIMAL(10,2) AS amount,
            {day}::TIMESTAMP + to_seconds((hash(n, 2) % 86400)::INT) AS order_time,
            ['paid', 'shipped', 'open', 'returned'][1 + (hash(n, 3) % 4)::INT] AS status,
            hex(hash(n, 4)) AS tracking, {day}::VARCHAR AS dt
            FROM (SELECT n, if({clash} AND n = {start}, 7, n) AS i FROM range({start}, {start + days * each}) t(n))
            ) TO '{source}'""")
        self.skep("load", "orders", source)

    def check(self, *flags: str, files: int, expect: int = 0) -> float:
        start = time.perf_counter()
        report = self.skep("check", "orders", "--format", "json", *flags, expect=expect)
        seconds = time.perf_counter() - start
        if (read := json.loads(report)["summary"]["files_read"]) != files:
            wrong(f"check {' '.join(flags)} opened {read} files, not {files}")
        return seconds

    def measure(self) -> dict[str, float]:
        days, buckets, runs = self.options.days, self.options.buckets, range(self.options.runs)
        self.skep("sql", "-e", TABLE.format(buckets=buckets))
        self.load(0, days)
        self.check(files=days * buckets)
        times = {"full": [self.check("--full", files=days * buckets) for _ in runs],
                 "unchanged": [self.check(files=0) for _ in runs],
                 "one new day": []}
        for night in range(self.options.nights):
            self.load(days + night, 1)
            times["one new day"].append(self.check(files=buckets))
        self.load(days + self.options.nights, 1, clash=True)
        self.check(files=buckets + 1, expect=1)
        medians = {name: statistics.median(seconds) for name, seconds in times.items()}
        return medians | {"slowest night": max(times["one new day"])}


def wrong(what: str) -> None:
    print(f"wrong: {what}", file=sys.stderr)
    sys.exit(2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--skep", type=Path, required=True, help="a release build")
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--buckets", type=int, default=32)
    parser.add_argument("--rows-per-day", type=int, default=100_000)
    parser.add_argument("--ids", choices=IDS, default="random", help="how order_id runs from day to day")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--nights", type=int, default=20, help="how many new days are checked one by one")
    parser.add_argument("--dir", type=Path, help="where the scratch directory is made")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=options.dir) as home:
        times = Nightly(options, Path(home)).measure()
    full, slowest = times.pop("full"), times.pop("slowest night")
    print(f"{'check':13} {'seconds':>8} {'ratio':>6} {'target':>6}\n{'full':13} {full:8.3f}")
    for name, seconds in times.items():
        print(f"{name:13} {seconds:8.3f} {full / seconds:6.1f} {TARGET:6}")
    print(f"slowest night {slowest:8.3f} {full / slowest:6.1f}")
    return int(full / max(times.values()) < TARGET)


if __name__ == "__main__":
    sys.exit(main())
