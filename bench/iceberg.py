"""Times a key's proof, a night's check and a bucket join on Iceberg tables that Polars wrote.

python bench/iceberg.py --skep target/release/skep
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import polars as pl
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import Table
from pyiceberg.transforms import BucketTransform, IdentityTransform

DAYS, BUCKETS = 100, 8


def median(work: Callable[[], object], reset: Callable[[], object] = lambda: None) -> float:
    times = []
    for _ in range(3):
        reset()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def write(catalog: SqlCatalog, name: str, rows: pl.DataFrame) -> Table:
    table = catalog.create_table_if_not_exists(f"db.{name}", rows.head(0).to_arrow().schema)
    if table.spec().is_unpartitioned():
        with table.update_spec() as spec:
            if "day" in rows.columns:
                spec.add_identity("day")
            spec.add_field("user_id", BucketTransform(BUCKETS))
        table.update_sort_order().asc("user_id", IdentityTransform()).commit()
    rows.lazy().sink_iceberg(table, mode="append")
    return table.refresh()


def race(skep: str, home: Path, rows: int) -> bool:
    def run(*arguments: str) -> str:
        return subprocess.run([skep, *arguments], cwd=home, check=True, capture_output=True, text=True).stdout

    catalog = SqlCatalog("c", uri=f"sqlite:///{home}/catalog.db", warehouse=f"file://{home}")
    catalog.create_namespace("db")
    duck, people = duckdb.connect(), rows // 10
    made = duck.sql(f"""
        SELECT i * 7919 % {rows} AS id, (hash(i) % {people})::BIGINT AS user_id, (hash(i, 1) % 100000)::INT AS cents,
               'status ' || hash(i, 2) % 9 AS status, (i * {DAYS} // {rows})::INT AS day FROM range({rows}) r(i)""")
    frame = made.pl()
    yesterday = write(catalog, "orders", frame.filter(pl.col("day") < DAYS - 1)).metadata_location
    orders = write(catalog, "orders", frame.filter(day=DAYS - 1))
    users = write(catalog, "users", duck.sql(f"SELECT i AS user_id, i % 50 AS city FROM range({people}) r(i)").pl())
    del frame
    today, files = orders.metadata_location, [f"{home}/db/{name}/data/**/*.parquet" for name in ("orders", "users")]
    plain = [pl.scan_parquet(path, hive_partitioning=False) for path in files]

    distinct = min(
        median(lambda: duck.sql(f"SELECT count(DISTINCT id) FROM '{files[0]}'").fetchall()),
        median(lambda: plain[0].select(pl.col("id").n_unique()).collect(engine="streaming")),
    )
    results = [("first proof", median(lambda: run("check", today, "--unique", "id", "--only", "keys")), distinct, 1)]

    def restore() -> None:
        shutil.rmtree(home / "state", ignore_errors=True)
        shutil.copytree(home / "kept", home / "state")

    run("check", yesterday, "--unique", "id", "--state", "kept")
    night = ["check", today, "--unique", "id", "--state", "state"]
    results.append(("night", median(lambda: run(*night), restore), median(lambda: run(*night, "--full"), restore), 10))

    for name, table in ("orders", orders), ("users", users):
        run("sql", "-e", f"CREATE EXTERNAL TABLE {name} USING iceberg LOCATION '{table.metadata_location}'")
    run("check")
    join = "SELECT city, sum(cents) FROM orders o JOIN users u ON o.user_id = u.user_id GROUP BY city ORDER BY city"

    def joined(left: pl.LazyFrame, right: pl.LazyFrame) -> pl.DataFrame:
        totals = left.join(right, on="user_id").group_by("city").agg(pl.col("cents").cast(pl.Int64).sum())
        return totals.sort("city").collect(engine="streaming")

    if run("sql", "--format", "csv", "-e", join).split("\n", 1)[1] != joined(*plain).write_csv(include_header=False):
        sys.exit("the answers differ")
    peer = min(median(lambda: joined(*plain)), median(lambda: joined(pl.scan_iceberg(orders), pl.scan_iceberg(users))))
    results.append(("bucket join", median(lambda: run("sql", "-e", join)), peer, 2))
    for name, ours, theirs, target in results:
        print(f"| {name} | {ours:.3f} | {theirs:.3f} | {theirs / ours:.2f} | {target} |")
    return all(theirs / ours >= target for _, ours, theirs, target in results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skep", type=Path, default=Path("target/release/skep"))
    parser.add_argument("--rows", type=int, default=20_000_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        sys.exit(not race(str(arguments.skep.resolve()), Path(directory), arguments.rows))


if __name__ == "__main__":
    main()
