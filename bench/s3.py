#!/usr/bin/env python3
"""Join two tables of 365 days and 8 buckets through an S3 server that waits before each answer, against Polars.

    pip install polars
    s3.py --skep target/release/skep [--delay 0.03]

The server is this script's own, on 127.0.0.1, and serves tables that skep has written. Exit 1: skep is under
1.5 times as fast as Polars. Exit 2: the answers differ.
"""

import argparse
import asyncio
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
import time
from bisect import bisect_left
from collections.abc import Callable
from multiprocessing.sharedctypes import Synchronized
from pathlib import Path
from typing import TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit

import polars as pl

T = TypeVar("T")
TARGET = 1.5
DAYS = 365
PAGE = 1000
COLUMNS = {"orders": "id BIGINT, amount BIGINT", "payments": "id BIGINT, fee BIGINT"}
LAYOUT = "PARTITIONED BY (dt INT) CLUSTERED BY (id) SORTED BY (id) INTO 8 BUCKETS STORED AS PARQUET"
JOIN = "SELECT count(*), sum(amount + fee) FROM s3_orders o JOIN s3_payments p ON o.id = p.id"


def listing(objects: dict[str, bytes], keys: list[str], query: dict[str, str]) -> bytes:
    prefix, entries = query.get("prefix", ""), dict[str, str]()
    at = bisect_left(keys, max(prefix, query.get("continuation-token", "")))
    while at < len(keys) and keys[at].startswith(prefix) and len(entries) < int(query.get("max-keys", PAGE)):
        key = keys[at]
        if "delimiter" in query and "/" in key[len(prefix) :]:
            folder = key[: key.index("/", len(prefix))]
            entries[folder] = f"<CommonPrefixes><Prefix>{folder}/</Prefix></CommonPrefixes>"
            # "0" follows "/".
            at = bisect_left(keys, folder + "0")
        else:
            stamp = '<ETag>"e"</ETag><LastModified>2024-01-01T00:00:00Z</LastModified>'
            entries[key] = f"<Contents><Key>{key}</Key><Size>{len(objects[key])}</Size>{stamp}</Contents>"
            at += 1
    has_more = at < len(keys) and keys[at].startswith(prefix)
    token = f"<NextContinuationToken>{keys[at]}</NextContinuationToken>" if has_more else ""
    return f"<ListBucketResult>{''.join(entries.values())}{token}</ListBucketResult>".encode()


def answer(objects: dict[str, bytes], keys: list[str], request: str) -> bytes:
    (method, target, _), *lines = (line.split(" ") for line in request.strip().split("\r\n"))
    url, headers = urlsplit(target), {line[0].lower(): line[-1] for line in lines}
    key, status, more = unquote(url.path).removeprefix("/lake/"), 200, ""
    if "list-type" in url.query:
        body = listing(objects, keys, dict(parse_qsl(url.query)))
    else:
        body, status = (objects[key], 200) if key in objects else (b"", 404)
    if body and "range:" in headers:
        first, last = headers["range:"].removeprefix("bytes=").split("-")
        start = int(first) if first else max(0, len(body) - int(last))
        end = min(len(body), int(last) + 1) if first and last else len(body)
        status, more, body = 206, f"Content-Range: bytes {start}-{end - 1}/{len(body)}\r\n", body[start:end]
    stamp = 'ETag: "e"\r\nLast-Modified: Mon, 01 Jan 2024 00:00:00 GMT\r\n'
    head = f"HTTP/1.1 {status} \r\n{stamp}{more}Content-Length: {len(body)}\r\n\r\n"
    return head.encode() + (b"" if method == "HEAD" else body)


def serve(listener: socket.socket, warehouse: Path, delay: float, requests: "Synchronized[int]") -> None:
    files = (file for table in COLUMNS for file in warehouse.glob(f"{table}/*/*"))
    objects = {str(file.relative_to(warehouse)): file.read_bytes() for file in files}
    keys = sorted(objects)

    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while request := await reader.readuntil(b"\r\n\r\n"):
                requests.value += 1
                await asyncio.sleep(delay)
                writer.write(answer(objects, keys, request.decode()))
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def run() -> None:
        await (await asyncio.start_server(talk, sock=listener, backlog=1024)).serve_forever()

    asyncio.run(run())


def polars_join() -> str:
    orders, payments = (pl.scan_parquet(f"s3://lake/{table}/*/*", hive_partitioning=False) for table in COLUMNS)
    totals = orders.join(payments, on="id").select(pl.len(), (pl.col("amount") + pl.col("fee")).sum())
    return ",".join(map(str, totals.collect().row(0)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--skep", required=True, type=Path)
    parser.add_argument("--rows", type=int, default=3_650_000)
    parser.add_argument("--delay", type=float, default=0.03, help="seconds before each answer")
    options = parser.parse_args()
    listener, processes = socket.create_server(("127.0.0.1", 0)), multiprocessing.get_context("spawn")
    endpoint, requests = f"http://127.0.0.1:{listener.getsockname()[1]}", processes.Value("q", 0)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(AWS_ENDPOINT_URL=endpoint, AWS_ACCESS_KEY_ID="dummy", AWS_SECRET_ACCESS_KEY="dummy")
    os.environ.update(AWS_REGION="us-east-1", AWS_ALLOW_HTTP="true", NO_PROXY="127.0.0.1")

    def clock(name: str, work: Callable[[], T]) -> tuple[float, T]:
        start, before = time.perf_counter(), requests.value
        result, seconds = work(), time.perf_counter() - start
        print(f"{name:<20}{seconds:8.2f} s{requests.value - before:8} requests", flush=True)
        return seconds, result

    with tempfile.TemporaryDirectory() as home:

        def skep(*arguments: str) -> str:
            command = [str(options.skep.resolve()), "-q", *arguments]
            return subprocess.run(command, cwd=home, stdout=subprocess.PIPE, text=True, check=True).stdout

        ids = pl.int_range(options.rows, eager=True)
        for salt, (table, columns) in enumerate(COLUMNS.items()):
            values = (ids.hash(salt) % 1000).cast(pl.Int64)
            rows = {"id": ids, columns.split()[2]: values, "dt": ids * DAYS // options.rows}
            pl.DataFrame(rows).write_parquet(Path(home, "in.parquet"))
            skep("sql", "-e", f"CREATE TABLE {table} ({columns}) {LAYOUT}")
            skep("load", table, "in.parquet")
        server = processes.Process(target=serve, args=(listener, Path(home, "warehouse"), options.delay, requests))
        server.daemon = True
        server.start()
        for table, columns in COLUMNS.items():
            place = f"LOCATION 's3://lake/{table}' TBLPROPERTIES ('bucketing_version'='2')"
            skep("sql", "-e", f"CREATE EXTERNAL TABLE s3_{table} ({columns}) {LAYOUT} {place}")
        clock("skep check --full", lambda: skep("check", "s3_orders", "s3_payments", "--full"))
        ours, found = clock("skep join", lambda: skep("sql", "--format", "csv", "-e", JOIN).splitlines()[1])
        theirs, expected = min(clock("Polars join", polars_join) for _ in range(2))
    print(f"s3-join {theirs / ours:.2f}x/{TARGET}")
    return 2 if found != expected else int(theirs / ours < TARGET)


if __name__ == "__main__":
    sys.exit(main())
