"""Times DELETE and MERGE against DuckDB's rewrite of the same partitions, and a frame's load against its file's.

Run it with a release wheel installed: python bench/modify.py
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import polars

import skep

BUCKETS = 32


def best(runs: int, work: Callable[[], object], reset: Callable[[], object]) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
        reset()
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--days", type=int, default=20)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        race(Path(directory), arguments.rows, arguments.days, arguments.runs)


def race(home: Path, rows: int, days: int, runs: int) -> None:
    duck, w = duckdb.connect(), skep.connect(home / "warehouse")
    frame = duck.sql(f"""
        SELECT i AS id, (hash(i) % {rows // days // 10})::BIGINT AS user_id, (hash(i, 1) % 100000)::INT AS cents,
               'status ' || hash(i, 2) % 9 AS status, md5(i::TEXT)[:12] AS note, (i * {days} // {rows})::INT AS dt
        FROM range({rows}) r(i)""").pl()
    frame.write_parquet(home / "all.parquet")
    layout: skep.LoadOptions = {"partition_by": "dt", "bucket_by": "user_id", "sort_by": "user_id", "buckets": BUCKETS}

    def load(data: polars.DataFrame | Path) -> float:
        return best(runs, lambda: w.load("copy", data, **layout), lambda: w.sql("DROP TABLE copy PURGE"))

    results = [("load a frame; its Parquet file", load(frame), load(home / "all.parquet"))]
    w.load("t", frame, **layout)
    day = frame.filter(dt=days - 1).sample(fraction=0.01, seed=1).with_columns(cents=-1)
    changes = polars.concat([day[::2], day[1::2].with_columns(id=polars.col("id") + rows)])
    changes.write_parquet(home / "changes.parquet")
    w.load("changes", changes, stored_as="parquet")
    del frame

    table = f"read_parquet('{home}/warehouse/t/*/*', hive_partitioning = true)"
    source = f"'{home}/changes.parquet'"
    key = "t.dt = s.dt AND t.user_id = s.user_id AND t.id = s.id"
    merged = f"FROM {table} t ANTI JOIN {source} s ON {key} WHERE t.dt = {days - 1} UNION ALL BY NAME FROM {source}"
    merge = f"MERGE INTO t USING changes s ON {key} WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
    totals = "SELECT count(*) AS n, sum(cents) AS total FROM"
    concerned = f"dt IN (SELECT dt FROM {table} WHERE user_id = 42)"
    for name, statement, rewritten, scope in [
        ("DELETE of one user", "DELETE FROM t WHERE user_id = 42", f"FROM {table} WHERE user_id <> 42", concerned),
        ("MERGE of 1% of a day", merge, merged, f"dt = {days - 1}"),
    ]:
        listed = ", ".join(str(dt) for (dt,) in duck.sql(f"SELECT DISTINCT dt FROM {table} WHERE {scope}").fetchall())
        # DuckDB's own hash stands in for Hive's, which it lacks, and is cheaper.
        copy = f"""COPY (SELECT *, hash(user_id) % {BUCKETS} AS bucket FROM ({rewritten}) WHERE dt IN ({listed})
                   ORDER BY dt, bucket, user_id) TO '{home}/out' (FORMAT parquet, PARTITION_BY (dt, bucket))"""
        ours, theirs = [], []
        for _ in range(runs):
            theirs.append(timed(duck.execute, copy))
            ours.append(timed(w.sql, statement))
            expected = duck.sql(f"{totals} '{home}/out/*/*/*.parquet'").fetchall()
            assert polars.DataFrame(w.sql(f"{totals} t WHERE dt IN ({listed})")).rows() == expected
            shutil.rmtree(home / "out")
            subprocess.run([sys.executable, "-m", "skep", "-q", "-w", home / "warehouse", "undo", "t"], check=True)
        results.append((f"{name}; DuckDB's rewrite", min(ours), min(theirs)))
    for name, ours_best, theirs_best in results:
        print(f"{name}: {ours_best:.2f} s; {theirs_best:.2f} s; ratio {theirs_best / ours_best:.2f}")


def timed(run: Callable[[str], object], statement: str) -> float:
    return best(1, lambda: run(statement), lambda: None)


if __name__ == "__main__":
    main()
