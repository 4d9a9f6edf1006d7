#!/usr/bin/env python3
"""Time each join shortcut against the same query with that shortcut off.

    pip install duckdb
    joins.py --skep target/release/skep [--rows 20000000] [JOB ...]

Exit 1: a missed target. Exit 2: the two answers differ, or the shortcut was not planned.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import duckdb

BY_ID = ["--bucket-by", "id", "--sort-by", "id", "--buckets", "16"]
BY_USER = ["--bucket-by", "user_id", "--sort-by", "user_id", "--buckets", "16"]
EVENTS = ("SELECT CASE WHEN r(i, 1, 10) < {tenths} THEN 7 ELSE r(i, 2, {rows} // 5) END AS user_id,"
          " r(i, 3, 1000)::INT AS amount FROM range({rows}) t(i)")
# Each table's rows, and the flags of its load.
TABLES = {
    "invoices": ("SELECT i * 13 + r(i, 4, 13) AS id, r(i, 5, 100000) AS total,"
                 " md5(i::VARCHAR)[:12] AS code FROM range({rows}) t(i)", BY_ID),
    "shipments": ("SELECT i * 13 + r(i, 4, 13) AS id, r(i, 6, 30000) AS grams,"
                  " md5((-i)::VARCHAR)[:12] AS tracking FROM range({rows}) t(i)", BY_ID),
    "sales": ("SELECT r(i, 7, 100000) AS amount, r(i, 8, 5000) AS shop, r(i, 9, 10)::INT AS day"
              " FROM range({rows}) t(i)", ["--partition-by", "day"]),
    "days": ("SELECT i::INT AS day, i = 3 AS is_holiday FROM range(10) t(i)", []),
    "users": ("SELECT i AS user_id, 'city ' || r(i, 10, 300) AS city FROM range({rows} // 5) t(i)",
              [*BY_USER, "--primary-key", "user_id"]),
    "raw_users": ("SELECT i AS user_id, 'city ' || r(i, 10, 300) AS city FROM range({rows} // 5) t(i)", []),
    "events": (EVENTS.replace("{tenths}", "9"), BY_USER),
    "raw_events": (EVENTS.replace("{tenths}", "9"), []),
    "mild_events": (EVENTS.replace("{tenths}", "5"), BY_USER),
    "raw_mild_events": (EVENTS.replace("{tenths}", "5"), []),
}
BY_CITY = "SELECT city, count(*), sum(amount) FROM {} e JOIN users u ON e.user_id = u.user_id GROUP BY city"


@dataclass
class Job:
    tables: list[str]
    sql: str
    setting: str  # switches the shortcut off
    word: str  # shows in EXPLAIN ANALYZE when it is on
    speedup: float = 0
    before: str = ""
    tenth_of_the_memory: bool = False


JOBS = {
    "bucket-join": Job(
        ["invoices", "shipments"],
        "SELECT count(*), sum(total), sum(grams), max(code), max(tracking)"
        " FROM invoices i JOIN shipments s ON i.id = s.id",
        "hive.optimize.bucketmapjoin", "strategy=sort-merge-bucket", speedup=5, tenth_of_the_memory=True),
    "dynamic-pruning": Job(
        ["sales", "days"],
        "SELECT shop, sum(amount) FROM sales s JOIN days d ON s.day = d.day WHERE d.is_holiday GROUP BY shop",
        "hive.tez.dynamic.partition.pruning", "partitions_skipped=9", speedup=4),
    "rely": Job(
        ["raw_events", "users"],
        "SELECT sum(amount) FROM raw_events e LEFT JOIN users u ON e.user_id = u.user_id",
        "skep.optimize.rely", "rely=", speedup=2),
    "hot-bucket": Job(
        ["events", "users"], BY_CITY.format("events"), "hive.optimize.skewjoin", "was split", speedup=1,
        before="SET skep.optimize.rely=false;"),
    "hot-key": Job(
        ["raw_events", "users"], BY_CITY.format("raw_events"), "hive.optimize.skewjoin", "was split", speedup=1,
        before="SET skep.optimize.rely=false; SET hive.auto.convert.join=false;"),
    "hot-key-raw": Job(
        ["raw_events", "raw_users"], BY_CITY.format("raw_events").replace(" users", " raw_users"),
        "hive.optimize.skewjoin", "strategy=skew", speedup=1, before="SET hive.auto.convert.join=false;"),
    "warm-bucket": Job(
        ["mild_events", "users"], BY_CITY.format("mild_events"), "hive.optimize.skewjoin", "Join", speedup=0.9,
        before="SET skep.optimize.rely=false;"),
    "warm-key": Job(
        ["raw_mild_events", "users"], BY_CITY.format("raw_mild_events"), "hive.optimize.skewjoin", "strategy=shuffle",
        speedup=0.9, before="SET skep.optimize.rely=false; SET hive.auto.convert.join=false;"),
}


class Bench:
    def __init__(self, options: argparse.Namespace, home: Path):
        self.options = options
        self.warehouse = home / f"joins-{options.rows}"

    def skep(self, *arguments: str | Path) -> str:
        command = [self.options.skep, "-q", "-w", self.warehouse, "--threads", "2", *arguments]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout

    def load(self, table: str) -> None:
        if (self.warehouse / table).exists():
            return
        select, flags = TABLES[table]
        with tempfile.NamedTemporaryFile(suffix=".parquet") as source, duckdb.connect() as db:
            db.sql("CREATE MACRO r(i, salt, n) AS (hash(i * 31 + salt) % n)::BIGINT")
            db.sql(f"COPY ({select.format(rows=self.options.rows)}) TO '{source.name}'")
            self.skep("load", table, source.name, "--stored-as", "parquet", *flags)
        if table.startswith("raw_"):
            self.skep("sql", "-e", f"ANALYZE TABLE {table} COMPUTE STATISTICS FOR COLUMNS user_id")

    def size(self, table: str) -> int:
        return sum(file.stat().st_size for file in (self.warehouse / table).rglob("*"))

    def clock(self, *arguments: str) -> tuple[list[str], float, float]:
        """The rows, the median seconds and the cores in use, after a run that warms the page cache."""
        rows, seconds, before = sorted(self.skep(*arguments).splitlines()), [], cpu_seconds()
        for _ in range(self.options.runs):
            start = time.perf_counter()
            self.skep(*arguments)
            seconds.append(time.perf_counter() - start)
        return rows, statistics.median(seconds), (cpu_seconds() - before) / sum(seconds)

    def run(self, name: str, job: Job) -> bool:
        for table in job.tables:
            self.load(table)
        memory = str(min(map(self.size, job.tables)) // 10) if job.tenth_of_the_memory else "2G"
        sql = "sql", "--memory", memory, "--format", "csv", "-e"
        rows, on, cores = self.clock(*sql, job.before + job.sql)
        plain_rows, off, plain_cores = self.clock(*sql, f"{job.before} SET {job.setting}=false; {job.sql}")
        plan = self.skep(*sql, f"{job.before} EXPLAIN ANALYZE {job.sql}")
        if rows != plain_rows or job.word not in plan:
            print(f"{name}: the answers differ, or the plan lacks {job.word!r}\n{plan}", file=sys.stderr)
            sys.exit(2)
        is_met = off / on >= job.speedup
        target = f"{job.speedup}x"
        print(f"{name:<16}{on:8.3f}{off:8.3f}{off / on:8.1f}x{cores:10.2f}{plain_cores:11.2f}"
              f"  {target} {'met' if is_met else 'MISSED'}", flush=True)
        return is_met


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--skep", required=True)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--dir", type=Path, help="keeps the tables for another run")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"no such job: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, options.dir or Path(scratch))
        print(f"{'job':<16}{'on, s':>8}{'off, s':>8}{'speedup':>9}{'cores on':>10}{'cores off':>11}  target")
        met = [bench.run(name, JOBS[name]) for name in options.jobs or JOBS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
