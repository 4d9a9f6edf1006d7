#!/usr/bin/env python3
"""ORC against Parquet, and against pyarrow's ORC, on the orders table of race.py.

    formats.py --skep target/release/skep [--rows 20000000] [size] [speed]

size: our bytes divided by pyarrow's, for the same rows in the same files and order, with each codec.
speed: ORC's time divided by Parquet's, for a load and for checks. Exit 1: a missed target.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.orc as orc

from race import COLUMNS, Race

SIZE_TARGET, SPEED_TARGET = 1.1, 1.5


def create(race: Race, name: str, storage: str) -> None:
    race.skep("sql", "-e", f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name}"
                           f" ({COLUMNS['orders'].format(key=race.options.key)}) PARTITIONED BY (dt STRING)"
                           f" CLUSTERED BY (user_id) SORTED BY (user_id) INTO {race.options.buckets} BUCKETS"
                           f" STORED AS {storage}")


def pyarrow_bytes(file: Path, codec: str) -> int:
    sink = pa.BufferOutputStream()
    orc.write_table(orc.read_table(file), sink, compression=codec)
    return sink.tell()


def size(race: Race) -> bool:
    print(f"{'codec':14} {'skep':>12} {'pyarrow':>12} {'ratio':>6}")
    ratios = []
    for codec in ["snappy", "zlib", "zstd", "uncompressed"]:
        create(race, "sized", f"ORC TBLPROPERTIES ('orc.compress'='{codec}')")
        race.skep("load", "sized", race.home / "orders.parquet")
        files = list(race.home.glob("warehouse/sized/*/*"))
        ours, theirs = sum(file.stat().st_size for file in files), sum(pyarrow_bytes(file, codec) for file in files)
        ratios.append(ours / theirs)
        print(f"{codec:14} {ours:12} {theirs:12} {ratios[-1]:6.2f}", flush=True)
    return max(ratios) <= SIZE_TARGET


def speed(race: Race) -> bool:
    jobs = {"load": ["load", race.home / "orders.parquet", "--overwrite"],
            "audit": ["check", "--full", "--only", "files,placement,order"],
            "check --full": ["check", "--full"]}
    for storage in ["parquet", "orc"]:
        create(race, f"as_{storage}", storage)
    print(f"{'job':14} {'parquet':>8} {'orc':>8} {'ratio':>6}")
    ratios = []
    for job, (command, *arguments) in jobs.items():
        base, ours = (race.clock_skep(command, table, *arguments) for table in ["as_parquet", "as_orc"])
        ratios.append(ours / base)
        print(f"{job:14} {base:8.3f} {ours:8.3f} {ratios[-1]:6.2f}", flush=True)
    return max(ratios) <= SPEED_TARGET


def main() -> int:
    parts = {"size": size, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="size or speed; default: both")
    parser.add_argument("--skep", type=Path, required=True, help="a release build")
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--buckets", type=int, default=32)
    parser.add_argument("--key", choices=["BIGINT", "STRING"], default="BIGINT", help="the type of user_id")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--dir", type=Path, default=Path(tempfile.gettempdir()) / "skep-race")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    race = Race(options)
    race.generate()
    return int(not all([parts[name](race) for name in options.parts or parts]))


if __name__ == "__main__":
    sys.exit(main())
