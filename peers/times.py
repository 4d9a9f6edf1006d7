"""Has Hive or Spark, in a zone other than UTC, read its own table again after skep has rewritten it."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

ZONES = {"hive": "Asia/Shanghai", "spark": "America/Los_Angeles"}
TIMES = ["0001-01-01 00:00:00", "1753-01-01 12:00:00.5", "1900-01-01 23:00:00", "1988-07-01 12:00:00",
         "2100-07-01 12:00:00.000001", "9999-12-31 23:59:59"]
COLUMNS = "id INT, ts TIMESTAMP, d DATE"
LEGACY = [f"spark.sql.parquet.{kind}RebaseModeInWrite=LEGACY" for kind in ["datetime", "int96"]]
# Each table's format, and the settings under which it and those after it are written.
TABLES: dict[str, list[tuple[str, list[str]]]] = {
    "hive": [("parquet", []), ("orc", [])],
    "spark": [("parquet", []), ("orc", []), ("parquet", LEGACY),
              ("parquet", ["spark.sql.parquet.outputTimestampType=TIMESTAMP_MICROS"])],
}


def values(first: int) -> str:
    rows = (f"SELECT {n} AS id, CAST('{time}' AS TIMESTAMP) AS ts, CAST('{time[:10]}' AS DATE) AS d"
            for n, time in enumerate(TIMES, first))
    return f"SELECT * FROM ({' UNION ALL '.join(rows)}) v"


def expected(batches: int) -> list[str]:
    return [f"{n}\t{time}\t{time[:10]}" for n, time in enumerate(TIMES * batches)]


def run_engine(engine: str, home: Path, statements: list[str]) -> list[list[str]]:
    script = home / "times.sql"
    script.write_text("".join(f"{statement};\n" for statement in statements))
    done = subprocess.run([Path(__file__).with_name(f"run-{engine}"), "sql", home / "engine", script], text=True,
                          env=os.environ | {f"SKEP_{engine.upper()}_TZ": ZONES[engine]}, capture_output=True,
                          check=False)
    if done.returncode != 0:
        raise SystemExit(f"{engine} failed:\n{done.stderr[-3000:]}")
    return [output.splitlines() for output in done.stdout.split("#next\n")[1:]]


def check_times(engine: str, skep: Path, home: Path) -> Iterator[tuple[str, str | None]]:
    """Gives the title of each check, and what was wrong if anything was."""
    home.mkdir()

    def declare(name: str, storage: str) -> str:
        kind, stored = ("EXTERNAL TABLE", "STORED AS") if engine == "hive" else ("TABLE", "USING")
        return f"CREATE {kind} {name} ({COLUMNS}) {stored} {storage} LOCATION '{home / name}'"

    def run_skep(*arguments: str) -> list[str]:
        command = [str(skep), "-q", "-w", str(home / "warehouse"), *arguments]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()

    def fault(found: list[str], batches: int) -> str | None:
        right = expected(batches)
        return None if found == right else str([row for row in found if row not in right] or found)

    writing: list[str] = []
    for number, (storage, settings) in enumerate(TABLES[engine]):
        writing += [*(f"SET {setting}" for setting in settings), declare(f"t{number}", storage),
                    f"INSERT INTO t{number} {values(0)}"]
    run_engine(engine, home, writing)

    reading: list[str] = []
    wanted: list[tuple[str, int]] = []
    for number, (storage, settings) in enumerate(TABLES[engine]):
        name, title = f"t{number}", f"{storage} {' '.join(settings[:1])} in {ZONES[engine]}".replace("  ", " ")
        run_skep("sql", "-e", f"CREATE EXTERNAL TABLE {name} ({COLUMNS}) CLUSTERED BY (id) SORTED BY (id DESC)"
                              f" INTO 1 BUCKETS STORED AS {storage} LOCATION '{home / name}' TBLPROPERTIES"
                              f" ('bucketing_version'='1', 'skep.timestamp.zone'='{ZONES[engine]}')")
        rows = run_skep("sql", "--format", "csv", "-e", f"SELECT * FROM {name} ORDER BY id")[1:]
        yield f"{title}: skep reads the engine's times", fault([row.replace(",", "\t") for row in rows], 1)
        steps = [("before", [], 1), ("repair", ["repair", name, "--accept"], 1),
                 ("append", ["sql", "-e", f"INSERT INTO {name} {values(len(TIMES))}"], 2)]
        for step, arguments, batches in steps:
            if arguments:
                run_skep(*arguments)
            shutil.copytree(home / name, home / f"{name}_{step}")
            reading += [declare(f"{name}_{step}", storage), "SELECT '#next'",
                        f"SELECT id, CAST(ts AS STRING), CAST(d AS STRING) FROM {name}_{step}"]
            wanted.append((f"{title}: the engine reads them {'after the ' * bool(arguments)}{step}", batches))
    for (title, batches), rows in zip(wanted, run_engine(engine, home, reading), strict=True):
        yield title, fault(sorted(rows, key=lambda row: int(row.split("\t")[0])), batches)
