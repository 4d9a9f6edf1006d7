#!/usr/bin/env python3
"""Run the 99 TPC-DS queries in skep and in DuckDB, and compare the answers.

    pip install duckdb==1.5.5 duckdb-extension-tpcds==1.5.5 duckdb-extensions
    tpcds.py --skep target/release/skep [--scale 1] [QUERY ...]

DuckDB's extension makes the data and gives the queries. skep reads its own tables, with sales and returns
bucketed on the item, and is timed as a whole process. DuckDB reads the Parquet files, and is timed inside
a warm process. Exit 1: an answer differs, or skep failed.
"""

import argparse
import csv
import io
import math
import re
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import duckdb
from tpch import fastest, is_same

BUCKET_KEYS = {
    f"{channel}_{kind}": f"{channel[0]}{kind[0]}_item_sk"
    for channel in ("store", "catalog", "web")
    for kind in ("sales", "returns")
}


def prepare(skep: list[str], home: Path, scale: float) -> None:
    """Makes the data, the queries and the warehouse, unless an earlier run has."""
    if (home / "ready").exists():
        return
    from duckdb_extensions import import_extension

    shutil.rmtree(home, ignore_errors=True)
    home.mkdir(parents=True)
    import_extension("tpcds")
    db = duckdb.connect()
    db.sql(f"LOAD tpcds; CALL dsdgen(sf = {scale})")
    for number, text in db.sql("FROM tpcds_queries()").fetchall():
        (home / f"{number}.sql").write_text(text)
    for (table,) in db.sql("SHOW TABLES").fetchall():
        file, key = str(home / f"{table}.parquet"), BUCKET_KEYS.get(table)
        db.table(table).to_parquet(file)
        layout = ["--bucket-by", key, "--sort-by", key, "--buckets", "8"] if key else ["--stored-as", "parquet"]
        subprocess.run([*skep, "load", table, file, *layout], check=True)
        subprocess.run([*skep, "sql", "-e", f"ANALYZE TABLE {table} COMPUTE STATISTICS FOR COLUMNS"], check=True)
    (home / "ready").touch()


def is_near(ours: str, theirs: object) -> bool:
    """Hive rounds each quotient of decimals, and some queries go on to divide or add those."""
    is_close = isinstance(theirs, float) and ours != "" and math.isclose(float(ours), theirs, rel_tol=1e-6)
    return is_close or bool(is_same(ours, theirs))


def fault(run: subprocess.CompletedProcess[str], expected: list[tuple[object, ...]]) -> str:
    if run.returncode != 0:
        return run.stderr.strip() or f"exit {run.returncode}"
    rows = [row or [""] for row in csv.reader(io.StringIO(run.stdout))][1:]
    if len(rows) != len(expected):
        return f"skep has {len(rows)} rows, DuckDB {len(expected)}"
    # Rows that tie in the ORDER BY may come in either order.
    for theirs in expected:
        same = next((ours for ours in rows if all(map(is_near, ours, theirs))), None)
        if same is None:
            return f"only DuckDB has {theirs}"
        rows.remove(same)
    return ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("queries", nargs="*", type=int, metavar="QUERY", default=range(1, 100))
    parser.add_argument("--skep", required=True, type=Path)
    parser.add_argument("--scale", default=1.0, type=float)
    parser.add_argument("--runs", default=2, type=int, help="the fastest counts")
    parser.add_argument("--dir", default=Path(tempfile.gettempdir(), "skep-tpcds"), type=Path, help="keeps the data")
    options = parser.parse_args()
    home = options.dir / f"scale-{options.scale:g}"
    skep = [str(options.skep.resolve()), "-q", "-w", str(home / "warehouse")]
    prepare(skep, home, options.scale)
    db = duckdb.connect()
    db.sql("SET enable_external_file_cache = false; SET enable_progress_bar = false")
    db.sql("SET default_null_order = 'nulls_first_on_asc_last_on_desc'")
    for file in home.glob("*.parquet"):
        db.read_parquet(str(file)).create_view(file.stem)

    def report(name: object, ours: float, theirs: float, verdict: str) -> None:
        print(f"{name!s:>5} {ours:8.3f} {theirs:8.3f} {theirs / ours:6.2f}  {verdict}", flush=True)

    print("query   skep s DuckDB s  ratio")
    results = []
    for number in options.queries:
        text = (home / f"{number}.sql").read_text()
        # Hive quotes names with backticks.
        hive = re.sub(r'"([^"]*)"', r"`\1`", text)
        command = partial(subprocess.run, [*skep, "sql", "--format", "csv"], input=hive, capture_output=True, text=True)
        ours, run = fastest(options.runs, command)
        theirs, expected = fastest(options.runs, lambda text=text: db.sql(text).fetchall())
        results.append((ours, theirs, fault(run, expected)))
        report(number, ours, theirs, results[-1][2] or f"equal, {len(expected)} rows")
    all_ours, all_theirs, faults = zip(*results, strict=True)
    report("all", sum(all_ours), sum(all_theirs), f"{faults.count('')} of {len(faults)} equal")
    return int(any(faults))


if __name__ == "__main__":
    sys.exit(main())
