#!/usr/bin/env python3
"""Run the 22 TPC-H queries in skep and in DuckDB, and compare the answers.

    pip install duckdb tpchgen-cli
    tpch.py --skep target/release/skep [--scale 1] [QUERY ...]

skep reads its own tables, with orders and lineitem bucketed on the order key, and is timed as a
whole process. DuckDB reads the generator's Parquet files, and is timed inside a warm process.
Exit 1: an answer differs, or skep failed.
"""

import argparse
import csv
import io
import math
import shutil
import subprocess
import sys
import tempfile
import time
from decimal import Decimal
from pathlib import Path

import duckdb

TABLES = ["region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem"]
BUCKET_KEYS = {"orders": "o_orderkey", "lineitem": "l_orderkey"}
QUERIES = dict(enumerate(Path(__file__).with_suffix(".sql").read_text().split(";")[:-1], 1))


def prepare(skep: list, home: Path, scale: float) -> None:
    """Makes the data and the warehouse, unless an earlier run has."""
    if (home / "ready").exists():
        return
    shutil.rmtree(home, ignore_errors=True)
    generator = shutil.which("tpchgen-cli") or Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run([generator, "parquet", "-q", "-s", str(scale), "-o", home], check=True)
    for table in TABLES:
        key = BUCKET_KEYS.get(table)
        layout = ["--bucket-by", key, "--sort-by", key, "--buckets", "16"] if key else ["--stored-as", "parquet"]
        subprocess.run([*skep, "load", table, home / f"{table}.parquet", *layout], check=True)
    analyze = "".join(f"ANALYZE TABLE {table} COMPUTE STATISTICS FOR COLUMNS;" for table in TABLES)
    subprocess.run([*skep, "sql", "-e", analyze], check=True)
    (home / "ready").touch()


def is_same(ours: str, theirs) -> bool:
    if isinstance(theirs, float) and ours:
        # DuckDB divides decimals as doubles, where Hive rounds to six places or more.
        last_place = 10.0 ** min(Decimal(ours).as_tuple().exponent, -6)
        return math.isclose(float(ours), theirs, rel_tol=1e-12, abs_tol=last_place * 0.51)
    if isinstance(theirs, Decimal) and ours:
        return Decimal(ours) == theirs
    return ours == ("" if theirs is None else str(theirs))


def fault(run: subprocess.CompletedProcess, expected: list) -> str:
    if run.returncode != 0:
        return run.stderr.strip() or f"exit {run.returncode}"
    rows = [row or [""] for row in csv.reader(io.StringIO(run.stdout))][1:]
    for ours, theirs in zip(rows, expected):
        if len(ours) != len(theirs) or not all(map(is_same, ours, theirs)):
            return f"skep has {ours} where DuckDB has {theirs}"
    return "" if len(rows) == len(expected) else f"skep has {len(rows)} rows, DuckDB {len(expected)}"


def fastest(runs: int, work):
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("queries", nargs="*", type=int, metavar="QUERY", default=list(QUERIES))
    parser.add_argument("--skep", required=True, type=Path)
    parser.add_argument("--scale", default=1.0, type=float)
    parser.add_argument("--runs", default=2, type=int, help="the fastest counts")
    parser.add_argument("--dir", default=Path(tempfile.gettempdir(), "skep-tpch"), type=Path, help="keeps the data")
    options = parser.parse_args()
    if unknown := set(options.queries) - set(QUERIES):
        parser.error(f"there is no query {min(unknown)}")
    home = options.dir / f"scale-{options.scale:g}"
    skep = [options.skep.resolve(), "-q", "-w", home / "warehouse"]
    prepare(skep, home, options.scale)
    db = duckdb.connect()
    db.sql("SET enable_external_file_cache = false; SET enable_progress_bar = false")
    for table in TABLES:
        db.read_parquet(str(home / f"{table}.parquet")).create_view(table)

    def report(name, ours, theirs, verdict):
        print(f"{name:>5} {ours:8.3f} {theirs:8.3f} {theirs / ours:6.2f}  {verdict}", flush=True)

    print("query   skep s DuckDB s  ratio")
    results = []
    for number in options.queries:
        command = [*skep, "sql", "--format", "csv"]
        ours, run = fastest(options.runs, lambda: subprocess.run(command, input=QUERIES[number], capture_output=True, text=True))
        theirs, expected = fastest(options.runs, lambda: db.sql(QUERIES[number]).fetchall())
        results.append((ours, theirs, fault(run, expected)))
        report(number, ours, theirs, results[-1][2] or f"equal, {len(expected)} rows")
    ours, theirs, faults = zip(*results)
    report("all", sum(ours), sum(theirs), f"{faults.count('')} of {len(faults)} equal")
    return int(any(faults))


if __name__ == "__main__":
    sys.exit(main())
