#!/usr/bin/env python3
"""Measure indexes on the race's orders: size, build time, and speed-up over skep's own scan.

    pip install duckdb polars pyarrow
    indexes.py --skep target/release/skep [--rows 20000000]

Every indexed answer is compared with DuckDB's. The limits on size hold for the default rows: a much
smaller table has more entries for each row. Exit 1: an index is too large. Exit 2: a wrong answer.
"""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

from race import QUERIES, Race, index, wrong

PLAIN = "SET hive.optimize.index.filter=false; SET hive.optimize.index.groupby=false;"
# Each index's key, kind, properties, and largest size as a percentage of the table's.
INDEXES = {
    "by_tracking": ("tracking", "COMPACT", "", 30),
    "by_shop": ("shop_id", "AGGREGATE", "IDXPROPERTIES ('AGGREGATES'='count(*),sum(amount)')", 10),
    "by_status": ("status", "BITMAP", "", 3),
    "by_channel": ("channel", "BITMAP", "", 3),
}
CASES = {
    "one tracking code": QUERIES["index-compact"].sql,
    "a range of codes": "SELECT count(*), sum(amount) FROM orders WHERE tracking BETWEEN 'ABCD' AND 'ABCE'",
    "totals by shop": QUERIES["index-aggregate"].sql,
    "one shop's totals": "SELECT dt, count(*), sum(amount) FROM orders WHERE shop_id = 7 GROUP BY dt",
    "one shop's rows": "SELECT max(order_id), max(tracking) FROM orders WHERE shop_id = 7",
    "count on two bitmaps": QUERIES["index-bitmap"].sql,
    "rows on two bitmaps": "SELECT sum(amount) FROM orders WHERE status = 'returned' AND channel = 'app'",
}


class Orders(Race):
    def duckdb_load(self, *_) -> None:
        """No peer is timed, so none needs a copy that is laid out."""

    def bytes_of(self, table: str) -> int:
        return sum(file.stat().st_size for file in (self.home / "warehouse" / table).rglob("*") if file.is_file())

    def fill_warehouse(self) -> None:
        shutil.rmtree(self.home / "warehouse", ignore_errors=True)
        self.create("orders", "orders")
        self.skep("load", "orders", self.home / "orders.parquet")

    def build_indexes(self) -> bool:
        """Whether all are within their limits."""
        table, are_small = self.bytes_of("orders"), True
        print(f"{'index':22} {'MB':>7} {'%':>6} {'limit':>6} {'build s':>8}   (table: {table / 1e6:.0f} MB)")
        for name, (key, kind, properties, limit) in INDEXES.items():
            start = time.perf_counter()
            self.skep("sql", "-e", index(name, key, kind, properties))
            seconds, size = time.perf_counter() - start, self.bytes_of(f"default__orders_{name}__")
            print(f"{name:22} {size / 1e6:7.1f} {100 * size / table:6.1f} {limit:6} {seconds:8.1f}", flush=True)
            are_small &= 100 * size <= limit * table
        return are_small

    def time_queries(self) -> None:
        self.db.sql(f"CREATE OR REPLACE VIEW orders AS FROM '{self.home}/orders.parquet'")
        [(tracking,)] = self.db.sql(f"SELECT tracking FROM orders LIMIT 1 OFFSET {self.options.rows // 3}").fetchall()
        print(f"\n{'query':22} {'index s':>8} {'scan s':>8} {'speed-up':>9}")
        for name, sql in CASES.items():
            sql = sql.format(tracking=tracking)
            self.compare(sql)
            is_used = " index=" in self.skep("sql", "-e", f"EXPLAIN {sql}")
            indexed, plain = (self.clock_skep("sql", "--format", "csv", "-e", each) for each in (sql, PLAIN + sql))
            print(f"{name:22} {indexed:8.3f} {plain:8.3f} {plain / indexed:9.1f}"
                  f"{'' if is_used else '  (the planner scans)'}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--skep", type=Path, required=True, help="a release build")
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--dir", type=Path, default=Path(tempfile.gettempdir()) / "skep-indexes")
    parser.set_defaults(key="BIGINT")
    orders = Orders(parser.parse_args())
    orders.generate()
    orders.fill_warehouse()
    are_small = orders.build_indexes()
    orders.time_queries()
    return int(not are_small)


if __name__ == "__main__":
    sys.exit(main())
