"""The rows that the engines are asked about, and the tables that skep writes them to."""

import json
import random
import subprocess
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

random.seed(1)
START = datetime(2024, 1, 1)
USERS = [{"user_id": n * 1_000_000_007 - 7, "name": f"{random.choice(['ann', 'zoë', '李', 'bo'])} {n}"} for n in range(30)]
ORDERS = [{"order_id": n,
           "user_id": random.choice([*(user["user_id"] for user in USERS), 404, None]),
           "amount": Decimal(random.randint(-10 ** 9, 10 ** 9)).scaleb(-2),
           "placed": START + timedelta(microseconds=random.randrange(10 ** 13))} for n in range(400)]
JOINED = [(order["order_id"], user["name"], order["amount"], order["placed"])
          for order in ORDERS for user in USERS if order["user_id"] == user["user_id"]]


def sample(n: int) -> dict:
    """A row of every type. Each column is NULL in rows of its own."""
    row = {"flag": n % 3 == 0, "tiny": n % 256 - 128, "small": [0, 5, 32767, -32768][n // 7 % 4], "mid": n // 40,
           "big": random.getrandbits(64) - 2 ** 63 >> n % 64, "ratio": n / 4, "wide": -n / 8,
           "price": Decimal(n * 37 - 9999).scaleb(-2), "huge": Decimal(f"{random.randint(-10 ** 37, 10 ** 37)}e-10"),
           "note": f"é {random.getrandbits(40):x}", "word": ["ant", "bee", "😀"][n % 3], "code": f"c{n % 11}",
           "raw": f"b{n}", "born": date(1970, 1, 1) + timedelta(days=n * 7 - 30_000),
           "seen": datetime(1960, 1, 1) + timedelta(seconds=n * 99_991, microseconds=n % 4 * 250_001),
           "items": [n, None, 7][:n % 4], "attrs": {"k": n}, "point": {"x": n, "y": f"p{n % 5}"}}
    return {"id": n} | {name: None if (n + at) % 23 == 0 else value for at, (name, value) in enumerate(row.items())}


# More than one page and one entry of the row index, so that a filter makes readers seek.
SAMPLES = [sample(n) for n in range(21_000)]

ROWS = {"users": USERS, "names": USERS, "orders": ORDERS, "samples": SAMPLES}
COLUMNS = {
    "users": "user_id BIGINT, name STRING",
    "names": "user_id BIGINT, name STRING",
    "orders": "order_id INT, user_id BIGINT, amount DECIMAL(12,2), placed TIMESTAMP",
    "samples": "id INT, flag BOOLEAN, tiny TINYINT, small SMALLINT, mid INT, big BIGINT, ratio FLOAT, wide DOUBLE,"
               " price DECIMAL(9,2), huge DECIMAL(38,10), note STRING, word VARCHAR(9), code CHAR(5), raw BINARY,"
               " born DATE, seen TIMESTAMP, items ARRAY<INT>, attrs MAP<STRING,INT>, point STRUCT<x:INT,y:STRING>",
}
# There are more buckets than some need, so that empty files are read too.
LAYOUTS = {"users": ("user_id", 4), "names": ("name", 32), "orders": ("user_id", 4), "samples": ("id", 1)}
CODEC_PROPERTY = {"orc": "orc.compress", "parquet": "parquet.compression", "textfile": "skep.text.compression"}


@dataclass(frozen=True)
class Table:
    rows: str
    storage: str
    hash: str = "1"  # a bucketing version, or "spark"
    codec: str = "snappy"

    def __str__(self) -> str:
        return f"{self.rows}_{self.storage}_{self.hash}_{self.codec}"

    def ddl(self) -> str:
        key, buckets = LAYOUTS[self.rows]
        layout = f"CLUSTERED BY ({key}) SORTED BY ({key}) INTO {buckets} BUCKETS"
        codec = f"'{CODEC_PROPERTY[self.storage]}'='{self.codec}'"
        clauses = (f"USING {self.storage} {layout} TBLPROPERTIES ({codec})" if self.hash == "spark" else
                   f"{layout} STORED AS {self.storage} TBLPROPERTIES ('bucketing_version'='{self.hash}', {codec})")
        return f"CREATE TABLE {self} ({COLUMNS[self.rows]}) {clauses}"


class Warehouse:
    def __init__(self, skep: Path, home: Path):
        self.skep, self.home = skep, home
        for name, rows in ROWS.items():
            (home / f"{name}.jsonl").write_text("".join(json.dumps(row, default=str) + "\n" for row in rows))
            self.run("sql", "-e", f"CREATE TABLE {name} ({COLUMNS[name].replace('BINARY', 'STRING')})")
            self.run("load", name, home / f"{name}.jsonl")

    def run(self, *arguments: str | Path) -> str:
        command = [self.skep, "-q", "-w", self.home / "warehouse", *arguments]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout

    def path(self, table: Table) -> Path:
        return self.home / "warehouse" / str(table)

    def write(self, table: Table) -> str:
        """Gives what SHOW CREATE TABLE prints, which other engines must take as it is."""
        if not self.path(table).exists():
            select = ", ".join("CAST(raw AS BINARY)" if name == "raw" else name for name in ROWS[table.rows][0])
            self.run("sql", "-e", f"{table.ddl()}; INSERT INTO {table} SELECT {select} FROM {table.rows}")
        return self.run("sql", "-e", f"SHOW CREATE TABLE {table}").strip().rstrip(";")
