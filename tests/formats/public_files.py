"""public_files.py PUBLIC SKEP: queries the test files of the ORC and Parquet projects where they lie."""

import gzip
import json
import math
import struct
import sys
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.orc as orc
import pyarrow.parquet as parquet

from support import Refused, columns, skep


def plain(value, kind: pa.DataType):
    """One form for a value of skep's JSON, of ORC's JSON and of pyarrow."""
    if value is None:
        return None
    if pa.types.is_struct(kind):
        fields = {name.lower(): field for name, field in value.items()}
        return [plain(fields[field.name.lower()], field.type) for field in kind]
    if pa.types.is_map(kind):
        pairs = value.items() if isinstance(value, dict) else (p.values() if isinstance(p, dict) else p for p in value)
        return [(str(key), plain(item, kind.item_type)) for key, item in pairs]
    if pa.types.is_list(kind):
        return [plain(item, kind.value_type) for item in value]
    if pa.types.is_binary(kind):
        return bytes.fromhex(value) if isinstance(value, str) else bytes(value)
    if pa.types.is_floating(kind):
        return "NaN" if math.isnan(float(value)) else struct.pack("f" if kind.bit_width == 32 else "d", float(value))
    if pa.types.is_timestamp(kind):
        return datetime.fromisoformat(str(value))
    return value


def query(file: Path, schema: pa.Schema) -> list[dict]:
    folder = Path("links", file.name)
    folder.mkdir(parents=True)
    (folder / "000000_0").symlink_to(file)
    return json.loads(skep("sql", "--format", "json", "-e",
                           f"DROP TABLE IF EXISTS t; CREATE EXTERNAL TABLE t ({columns(schema)})"
                           f" STORED AS {file.suffix[1:]} LOCATION '{folder}'; SELECT * FROM t"),
                      parse_float=Decimal)


def compare(file: Path, schema: pa.Schema, expected: list[dict]) -> None:
    found, row_type = query(file, schema), pa.struct(schema)
    assert len(found) == len(expected), f"{file.name}: {len(found)} rows for {len(expected)}"
    for got, wanted in zip(found, expected):
        assert plain(got, row_type) == plain(wanted, row_type), f"{file.name}: {got} for {wanted}"


def main() -> None:
    public = Path(sys.argv[1]).resolve()
    orc_files, parquet_files = sorted(public.glob("orc/*.orc")), sorted(public.glob("parquet/*.parquet"))
    assert orc_files and parquet_files
    for file in orc_files:
        with gzip.open(public / "orc/expected" / f"{file.stem}.jsn.gz") as lines:
            compare(file, orc.ORCFile(file).schema, [json.loads(line, parse_float=Decimal) for line in lines])
    for file in parquet_files:
        if file.stem == "int96_from_spark":
            # Its last value overflowed in Spark, and lies beyond any 64-bit unit. pyarrow wraps it.
            try:
                sys.exit(f"{file.name} was not refused: {query(file, parquet.read_schema(file))}")
            except Refused as refusal:
                assert file.name in str(refusal) and "column `a`" in str(refusal), refusal
        else:
            table = parquet.read_table(file)
            compare(file, table.schema, table.to_pylist())


main()
