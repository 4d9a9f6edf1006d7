#!/usr/bin/env python3
"""Measure what writing costs: peak memory, growth with the rows, threads, ORC and the limits.

    pip install duckdb
    load.py --skep target/release/skep [--rows 5000000] [--memory 32] [PART ...]

Every write is read back with DuckDB, or with skep where DuckDB cannot, and compared with its input.
Exit 1: a missed target. Exit 2: a wrong result.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20
ALLOWANCE_MIB = 128
COLUMNS = ("id BIGINT, user_id BIGINT, amount DECIMAL(10,2), created TIMESTAMP, status STRING,"
           " note STRING")
TOTALS = "SELECT count(*), sum(id), sum(user_id), sum(amount), max(note) FROM {}"
# The user of row i, and its partition. Ids are scattered, so that no input arrives in order.
SHAPES = {
    "plain": ("hash(i) % 1000000", "i * 10 // {rows}"),
    "hot": ("if(i % 2 = 0, 7, hash(i) % 1000000)", "0"),
    "spread": ("hash(i) % 1000000", "hash(i + 1) % 3000"),
}


def in_duckdb(sql: str) -> list[tuple]:
    import duckdb
    return duckdb.execute(f"SET enable_progress_bar = false; {sql}").fetchall()


@dataclass
class Cost:
    seconds: float
    peak_mib: float
    stdout: str


class Bench:
    def __init__(self, options: argparse.Namespace):
        self.options = options
        self.warehouse = options.dir / "warehouse"
        self.missed = False
        # A child's peak starts at its parent's, so DuckDB stays out of this process.
        self.helper = ProcessPoolExecutor(1)

    def duckdb(self, sql: str) -> list[tuple]:
        return self.helper.submit(in_duckdb, sql).result()

    def source(self, shape: str, rows: int, suffix: str = "parquet") -> Path:
        path = self.options.dir / f"{shape}-{rows}.{suffix}"
        if not path.exists():
            user, day = SHAPES[shape]
            self.duckdb(f"""COPY (SELECT i * 15485863 % {rows} AS id, ({user})::BIGINT AS user_id,
                (hash(i + 2) % 100000 / 100)::DECIMAL(10,2) AS amount,
                TIMESTAMP '2024-01-01' + to_seconds(i) AS created, 'status ' || i % 5 AS status,
                md5(i::VARCHAR) AS note, ({day.format(rows=rows)})::INT AS day
                FROM range({rows}) t(i)) TO '{path}' (USE_TMP_FILE)""")
        return path

    def skep(self, *arguments: object, expect: int = 0, says: str = "") -> Cost:
        command = [self.options.skep, "-w", self.warehouse, *map(str, arguments)]
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            start = time.perf_counter()
            _, status, usage = os.wait4(subprocess.Popen(command, stdout=out, stderr=err).pid, 0)
            seconds = time.perf_counter() - start
            out.seek(0), err.seek(0)
            stdout, stderr = out.read(), err.read()
        if os.waitstatus_to_exitcode(status) != expect or says not in stderr:
            wrong(f"skep {arguments[0]} exited {os.waitstatus_to_exitcode(status)}: {stderr[-300:]}")
        return Cost(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / MIB, stdout)

    def bounded(self, *arguments: object, **expected) -> Cost:
        return self.skep("--memory", f"{self.options.memory}M", *arguments, **expected)

    def create(self, buckets: int = 16, key: str = "", stored_as: str = "PARQUET") -> None:
        shutil.rmtree(self.warehouse, ignore_errors=True)
        self.skep("sql", "-e", f"CREATE TABLE t ({COLUMNS}{key}) PARTITIONED BY (day INT) CLUSTERED BY (user_id)"
                               f" SORTED BY (user_id) INTO {buckets} BUCKETS STORED AS {stored_as}")

    def verify(self, table: str, *sources: Path, is_parquet: bool = True) -> None:
        given = " UNION ALL ".join(f"FROM '{source}'" for source in sources)
        [want] = self.duckdb(TOTALS.format(f"(SELECT * REPLACE (amount::DECIMAL(10,2) AS amount) FROM ({given}))"))
        if is_parquet:
            [got] = self.duckdb(TOTALS.format(f"read_parquet('{self.warehouse}/{table}/*/*')"))
        else:
            got = self.skep("sql", "--format", "csv", "-e", TOTALS.format(table)).stdout.splitlines()[1].split(",")
        if list(map(str, got)) != list(map(str, want)):
            wrong(f"{table} holds {got}, and its input {want}")
        self.skep("check", table, "--full")

    def best(self, rows: int, *flags: object, stored_as: str = "PARQUET") -> float:
        """The quickest of several loads into an empty table."""
        source, seconds = self.source("plain", rows), []
        for _ in range(self.options.runs):
            self.create(stored_as=stored_as)
            seconds.append(self.skep("load", "t", source, *flags).seconds)
        self.verify("t", source, is_parquet=stored_as == "PARQUET")
        return min(seconds)

    def report(self, name: str, figures: str, is_met: bool) -> None:
        self.missed |= not is_met
        print(f"{name:44} {figures}{'' if is_met else '  MISSED'}", flush=True)

    def report_peak(self, name: str, cost: Cost) -> None:
        bound = self.options.memory + ALLOWANCE_MIB
        self.report(name, f"{cost.seconds:6.2f} s {cost.peak_mib:5.0f} MiB of {bound}", cost.peak_mib <= bound)

    # ---- parts

    def memory(self) -> None:
        rows = self.options.rows
        text = self.source("plain", rows, "csv")
        print(f"{rows:,} rows are {text.stat().st_size / MIB / self.options.memory:.1f} times the memory as CSV")
        for name, source, buckets in [("CSV", text, 16), ("half the rows on one key", self.source("hot", rows), 16),
                                      ("3,000 partitions of 4 buckets", self.source("spread", rows), 4)]:
            self.create(buckets)
            self.report_peak(name, self.bounded("load", "t", source))
            self.verify("t", source)

    def rewrites(self) -> None:
        source = self.source("plain", self.options.rows)
        self.create()
        self.report_peak("Parquet", self.bounded("load", "t", source))
        self.report_peak("CREATE TABLE AS", self.bounded(
            "sql", "-e", "CREATE TABLE u PARTITIONED BY (day) CLUSTERED BY (id) SORTED BY (id) INTO 4 BUCKETS"
                         " AS SELECT * FROM t"))
        self.report_peak("INSERT INTO a filled table", self.bounded("sql", "-e", "INSERT INTO u SELECT * FROM t"))
        self.verify("u", source, source)

    def keys(self) -> None:
        source, other = (self.source(shape, self.options.rows) for shape in ("plain", "hot"))
        self.create(key=", PRIMARY KEY (id)")
        self.report_peak("primary key", self.bounded("load", "t", source))
        self.report_peak("refusal: every key is stored already",
                         self.bounded("load", "t", other, "--append", expect=1, says="duplicate"))
        self.report_peak("upsert of every row", self.bounded("load", "t", source, "--append", "--keep-latest", "created"))
        self.verify("t", source)

    def growth(self) -> None:
        memory = "--memory", f"{self.options.memory}M"
        few, many = (self.best(rows, *memory) for rows in (self.options.rows // 10, self.options.rows))
        self.report("ten times the rows", f"{few:.2f} s to {many:.2f} s: {many / few:.1f} times, of 13", many <= 13 * few)

    def threads(self) -> None:
        one, two = (self.best(self.options.rows, "--threads", count) for count in (1, 2))
        self.report("two threads", f"{one:.2f} s to {two:.2f} s: {one / two:.2f} times as fast, of 1.7", one >= 1.7 * two)

    def orc(self) -> None:
        parquet, orc = (self.best(self.options.rows, stored_as=name) for name in ("PARQUET", "ORC"))
        self.report("ORC", f"{parquet:.2f} s to {orc:.2f} s: {orc / parquet:.2f} times, of 1.5", orc <= 1.5 * parquet)

    def limits(self) -> None:
        shutil.rmtree(self.warehouse, ignore_errors=True)
        keys, unclosed = self.options.dir / "keys.parquet", self.options.dir / "unclosed.csv"
        self.duckdb(f"COPY (SELECT i AS k, i AS p FROM range(200000) t(i)) TO '{keys}'")
        with unclosed.open("w") as file:
            file.write('k,v\n1,a\n2,"')
            file.writelines("x" * MIB for _ in range(256))
        deep = 10_000
        for name, says, *arguments in [
            ("100,000 buckets", "100000", "load", "t", keys, "--bucket-by", "k", "--buckets", 100_001),
            ("100,000 partitions", "partitions", "load", "t", keys, "--partition-by", "p"),
            ("10 million files", "files", "load", "t", keys, "--partition-by", "p", "--bucket-by", "k", "--buckets", 1000),
            ("a record of 64 MiB", "64 MiB", "load", "t", unclosed, "--stored-as", "parquet"),
            ("SQL nested 100 deep", "deep", "sql", "-e", f"SELECT {'(' * deep}1{')' * deep}"),
            ("types nested 100 deep", "deep", "sql", "-e", f"CREATE TABLE t (a {'ARRAY<' * deep}INT{'>' * deep})"),
        ]:
            self.report_peak(f"refusal: past {name}", self.bounded(*arguments, expect=2, says=says))


PARTS = ["memory", "rewrites", "keys", "growth", "threads", "orc", "limits"]


def wrong(what: str) -> None:
    print(f"wrong: {what}", file=sys.stderr)
    sys.exit(2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: all of {', '.join(PARTS)}")
    parser.add_argument("--skep", type=Path, required=True, help="a release build")
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--memory", type=int, default=32, help="skep's --memory, in MiB")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--dir", type=Path, default=Path(tempfile.gettempdir()) / "skep-load")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    options.dir.mkdir(parents=True, exist_ok=True)
    bench = Bench(options)
    for part in options.parts or PARTS:
        getattr(bench, part)()
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
