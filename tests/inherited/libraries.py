"""libraries.py SKEP: each library writes a partitioned table, which skep reads, checks and repairs."""

import json
import subprocess
import sys
import uuid
from datetime import date, datetime
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds

CITIES = ["São Paulo", "a/b=c%20+?:", "", None, "NULL", " 日本😀 "]
ROWS = [{"id": n, "seen": datetime(9999 if n % 2 else 1753, 12, 31, 23, 59, 59, n), "city": city,
         "day": [date(2024, 1, 2), None][n % 2]} for n, city in enumerate(CITIES * 2)]
TWICE = pa.Table.from_pylist(ROWS * 2)
LEVELS = ["city", "day"]

WRITERS = {
    "duckdb": lambda path: duckdb.from_arrow(TWICE).write_parquet(path, partition_by=LEVELS),
    "pyarrow": lambda path: ds.write_dataset(TWICE, path, format="parquet", partitioning=LEVELS,
                                             partitioning_flavor="hive"),
    "polars": lambda path: pl.from_arrow(TWICE).write_parquet(path, partition_by=LEVELS),
    "pandas": lambda path: TWICE.to_pandas().to_parquet(path, partition_cols=LEVELS, index=False),
}


def skep(*arguments, code=0):
    done = subprocess.run([sys.argv[1], *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == code, f"{arguments}: {done.stdout}{done.stderr}"
    return done.stdout


def query(sql):
    return json.loads(skep("sql", "--format", "json", "-e", sql))


def skeps_rows(table):
    return [row | {"seen": datetime.fromisoformat(row["seen"]), "day": row["day"] and date.fromisoformat(row["day"])}
            for row in query(f"SELECT * FROM {table} ORDER BY id")]


def own_rows(name):
    if name == "polars":
        return pl.scan_parquet(f"{name}/**/0*", hive_partitioning=True).sort("id").collect().to_dicts()
    if name == "duckdb":
        return duckdb.sql(f"SELECT id, seen FROM read_parquet('{name}/*/*/*') ORDER BY id").fetchall()
    levels = ds.partitioning(pa.schema([("city", pa.string()), ("day", pa.date32())]), flavor="hive")
    return ds.dataset(name, partitioning=levels).to_table().sort_by("id").to_pylist()


def round_trip(name):
    WRITERS[name](name)
    before = own_rows(name)
    skep("sql", "-e", f"CREATE EXTERNAL TABLE {name} (id BIGINT, seen TIMESTAMP, PRIMARY KEY (id) DISABLE NOVALIDATE)"
                      f" PARTITIONED BY (city STRING, day DATE) STORED AS PARQUET LOCATION '{name}'")
    assert skeps_rows(name)[::2] == ROWS, skeps_rows(name)
    findings = json.loads(skep("check", name, "--format", "json", code=1))["findings"]
    assert [(found["rule"], found["count"]) for found in findings] == [("duplicate-key", len(ROWS))], findings
    skep("repair", name, "--drop-identical")
    skep("check", name, "--full")
    assert skeps_rows(name) == ROWS, skeps_rows(name)
    assert own_rows(name) == before[::2], (name, own_rows(name))


def odd_files():
    Path("days").mkdir()
    pd.DataFrame({"id": pd.Series([], dtype="int64")}).to_parquet("days/0.parquet", engine="fastparquet")
    pd.DataFrame({"id": [5, 6]}).to_parquet("days/1.parquet", engine="fastparquet")
    pd.DataFrame({"id": [5, None]}).to_parquet("days/2.parquet")
    skep("sql", "-e", skep("inspect", "days"))
    skep("load", "loaded", "days", "--stored-as", "orc")
    skep("check", "days")
    for table in ["days", "loaded"]:
        assert query(f"SELECT count(*) n, count(DISTINCT id) k, sum(id) s FROM {table}") == [{"n": 4, "k": 2, "s": 16}]

    value = str(uuid.UUID(int=0x0123456789ABCDEF0123456789ABCDEF))
    duckdb.sql(f"COPY (SELECT '{value}'::UUID v, ['{value}'::UUID] vs) TO 'ids.parquet'")
    skep("load", "ids", "ids.parquet", "--stored-as", "parquet")
    assert query("SELECT * FROM ids") == [{"v": value, "vs": [value]}]


for library in WRITERS:
    round_trip(library)
odd_files()
