#!/usr/bin/env python3
"""Run each operator and command at a usual size and at ten times it, in rows, columns, value length, files and tables.

    growth.py --skep target/release/skep [DIMENSION ...]

Everything runs under --memory 64M on two threads. Time is the processor's, which a busy disk does not move.
Exit 1: a peak over 192 MiB, a time that grows over 13 times, or a command that fails.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

MOST_MIB = 192
MOST_GROWTH = 13
# Shorter times are mostly those of starting a process.
LEAST_SECONDS = 0.05


@dataclass(frozen=True)
class Size:
    rows: int = 4_000
    columns: int = 1
    length: int = 12
    files: int = 8
    tables: int = 1


USUAL = {
    "rows": Size(rows=500_000),
    "columns": Size(columns=500, rows=1_000),
    "length": Size(length=10_000),
    "files": Size(files=2_000, rows=100_000),
    "tables": Size(tables=100),
}
LAYOUT = "--partition-by p --bucket-by id --sort-by id --buckets 4 --primary-key id"
QUERIES = {
    "scan": "SELECT * FROM t",
    "filter": "SELECT count(*) FROM t WHERE s LIKE '%77%' AND k > 3",
    "group-key": "SELECT count(*), max(m) FROM (SELECT id, max(length(s)) m FROM t GROUP BY id) x",
    "group-text": "SELECT count(*) FROM (SELECT s, count(*) FROM t GROUP BY s) x",
    "distinct": "SELECT k % 5, count(DISTINCT s) FROM t GROUP BY k % 5",
    "rollup": "SELECT k, p, sum(c0) FROM t GROUP BY k, p WITH ROLLUP",
    "bucket-join": "SELECT sum(length(a.s) + length(b.s)) FROM t a JOIN t b ON a.id = b.id",
    "shuffle-join": "SELECT count(*), max(a.id + b.k) FROM t a JOIN t b ON a.s = b.s",
    "wide-join": "SELECT * FROM t a JOIN t b ON a.id = b.id WHERE a.id % 10 = 3",
    "map-join": "SELECT sum(length(b.s) + a.id) FROM t a JOIN (SELECT * FROM t WHERE id < 9) b ON a.k % 9 = b.id",
    "sort": "SELECT * FROM t ORDER BY s",
    "top": "SELECT * FROM t ORDER BY k DESC, id LIMIT 10",
    "window": "SELECT max(length(l)) FROM (SELECT lag(s) OVER (PARTITION BY k ORDER BY id) l FROM t) x",
    "explode": "SELECT sum(length(s) + e) FROM t LATERAL VIEW explode(array(1, 2, 3)) v AS e",
    "union": "SELECT count(*) FROM (SELECT s FROM t UNION SELECT s FROM t) x",
    "except": "SELECT count(*) FROM (SELECT * FROM t EXCEPT SELECT * FROM t WHERE k > 3) x",
    "distinct-rows": "SELECT DISTINCT * FROM t",
    "union-all": "SELECT * FROM t UNION ALL SELECT * FROM t WHERE k < 9",
    "subquery": "SELECT * FROM t WHERE k IN (SELECT k FROM (SELECT * FROM t) x WHERE id < 99)",
}
# Each has a term for every column, joined by the last text.
FOR_EACH_COLUMN = {
    "compute": ("SELECT {} FROM t", "{} + k", ", "),
    "aggregates": ("SELECT k % 5, {} FROM t GROUP BY k % 5", "max({})", ", "),
    "distincts": ("SELECT {} FROM t", "count(DISTINCT {} % 7)", ", "),
    "windows": ("SELECT {} FROM t", "lag({}) OVER (PARTITION BY k ORDER BY id)", ", "),
    "conditions": ("SELECT count(*) FROM t WHERE {}", "{} > 3", " AND "),
    "not-exists": ("SELECT count(*) FROM t WHERE NOT EXISTS (SELECT 1 FROM t u WHERE {})", "u.{0} = t.{0}", " AND "),
    "correlated": ("SELECT id, (SELECT count(*) FROM t u WHERE u.k = t.k AND {}) FROM t", "u.{} > 3", " AND "),
    "equal-rows": ("SELECT id, (SELECT count(*) FROM t u WHERE {}) FROM t", "u.{0} = t.{0}", " AND "),
    "sort-keys": ("SELECT id FROM t ORDER BY {}", "{}", ", "),
}
# One statement for every table, in one script.
FOR_EACH_TABLE = {
    "create": "CREATE TABLE other{0} (a INT);",
    "fill": "INSERT INTO other{0} VALUES (1);",
    "rename": "ALTER TABLE other{0} RENAME TO renamed{0};",
    "overwrite": "INSERT OVERWRITE TABLE renamed{0} VALUES (2);",
}
STATEMENTS = {
    "analyze": "ANALYZE TABLE t COMPUTE STATISTICS FOR COLUMNS",
    "insert": "CREATE TABLE copy STORED AS PARQUET AS SELECT * FROM t",
    "write-orc": "CREATE TABLE in_orc STORED AS ORC AS SELECT * FROM t",
    "scan-orc": "SELECT * FROM in_orc ORDER BY k, id LIMIT 3",
    "write-text": "CREATE TABLE in_text STORED AS TEXTFILE AS SELECT * FROM t",
    "scan-text": "SELECT * FROM in_text ORDER BY k, id LIMIT 3",
    "index": "CREATE INDEX by_k ON TABLE t (k) AS 'COMPACT'",
    "update": "UPDATE t SET c0 = 0 WHERE id % 3 = 1",
    "delete": "DELETE FROM t WHERE id % 1000 = 7",
}


def jobs(size: Size) -> dict[str, list[str]]:
    """In an order in which each finds what it needs."""
    columns = [f"c{column}" for column in range(size.columns)]
    wide = {name: text.format(by.join(map(term.format, columns))) for name, (text, term, by) in FOR_EACH_COLUMN.items()}

    def script(statement: str) -> list[str]:
        return ["sql", "-e", "".join(map(statement.format, range(size.tables)))]

    return {
        **{name: script(statement) for name, statement in FOR_EACH_TABLE.items()},
        "load": shlex.split(f"load t in.csv {LAYOUT}"),
        "check": ["check", "--full"],
        **{name: ["sql", "--format", "csv", "-e", text] for name, text in (QUERIES | wide).items()},
        "table-output": ["sql", "-e", "SELECT * FROM t LIMIT 20000"],
        "upsert": ["load", "t", "few.csv", "--upsert"],
        **{name: ["sql", "-e", text] for name, text in STATEMENTS.items()},
        "check-orc": ["check", "in_orc", "--full"],
        "undo": ["undo", "t"],
        "repair": ["repair", "t"],
        "inspect": ["inspect", "warehouse/t"],
        "report": ["report", "-o", "report.html"],
        "history": ["history"],
        "gc": ["gc", "--all"],
        "drop": ["sql", "-e", "DROP TABLE t"],
        "drop-each": script("DROP TABLE renamed{0};"),
    }


def write_input(path: Path, size: Size, rows: int, salt: int) -> None:
    with path.open("w") as file:
        file.write(",".join(["id", "k", "p", "s", *(f"c{column}" for column in range(size.columns))]) + "\n")
        for row in range(rows):
            text = f"x{row * 2654435761 % 2**40:011x}" * (size.length // 12)
            numbers = f",{row + salt}" * size.columns
            file.write(f"{row},{row * 7919 % 1009},{row % (size.files // 4)},{text}{numbers}\n")


def measure(skep: Path, size: Size) -> dict[str, tuple[float, int]]:
    """The seconds and MiB of each job."""
    found = {}
    with tempfile.TemporaryDirectory() as home:
        write_input(Path(home, "in.csv"), size, size.rows, 0)
        write_input(Path(home, "few.csv"), size, 10, 1)
        for name, arguments in jobs(size).items():
            if "-e" in arguments:
                # A query of thousands of columns is too long for an argument.
                Path(home, "job.sql").write_text(arguments[-1])
                arguments[-2:] = ["-f", "job.sql"]
            command = [str(skep), "-q", "--memory", "64M", "--threads", "2", *arguments]
            process = subprocess.Popen(command, cwd=home, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode != 0:
                sys.exit(f"{name} failed at {size}")
            found[name] = (usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10)
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dimensions", nargs="*", metavar="DIMENSION", default=list(USUAL), help=", ".join(USUAL))
    parser.add_argument("--skep", required=True, type=Path)
    options = parser.parse_args()
    print(f"{'dimension':<10}{'job':<14}{'usual, s':>9}{'ten times':>10}{'growth':>8}{'peak, MiB':>10}")
    misses = []
    for dimension in options.dimensions:
        usual = USUAL[dimension]
        large = replace(usual, **{dimension: 10 * getattr(usual, dimension)})
        before, after = (measure(options.skep.resolve(), size) for size in (usual, large))
        for job, (seconds, peak) in after.items():
            growth = seconds / max(before[job][0], LEAST_SECONDS)
            is_met = growth <= MOST_GROWTH and peak <= MOST_MIB
            misses += [] if is_met else [f"{job} by {dimension}"]
            figures = f"{before[job][0]:9.2f}{seconds:10.2f}{growth:8.1f}{peak:10}"
            print(f"{dimension:<10}{job:<14}{figures}{'' if is_met else '  MISSED'}", flush=True)
    print("missed: " + ", ".join(misses) if misses else "all within the bounds")
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(main())
