"""round_trip.py SKEP: loads seeded random tables as ORC and Parquet, and reads the files with pyarrow."""

import random
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.orc as orc
import pyarrow.parquet as parquet

from support import columns, skep

POINT = pa.struct([("x", pa.float64()), ("at", pa.timestamp("ns")), ("tags", pa.list_(pa.string()))])
TYPES = [pa.bool_(), pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.float32(), pa.float64(),
         pa.decimal128(1, 0), pa.decimal128(9, 2), pa.decimal128(18, 18), pa.decimal128(38, 10), pa.string(),
         pa.binary(), pa.date32(), pa.timestamp("ns"), pa.list_(pa.list_(pa.int32())),
         pa.map_(pa.string(), pa.decimal128(20, 3)), POINT]
BOUNDED = {"fixed": "CHAR(30)", "bounded": "VARCHAR(30)"}
# One table is long enough for several pages and row index entries of the default size.
TABLES = [("ORC", 21_000, "'orc.compress'='snappy'"),
          ("ORC", 2500, "'orc.compress'='zlib', 'orc.stripe.size'='70000', 'orc.row.index.stride'='1000'"),
          ("ORC", 1000, "'orc.compress'='zstd'"),
          ("ORC", 1000, "'orc.compress'='none'"),
          ("PARQUET", 17_000, "'parquet.compression'='snappy'"),
          ("PARQUET", 2500, "'parquet.compression'='gzip', 'parquet.block.size'='70000', 'parquet.page.size'='2000'"),
          ("PARQUET", 1000, "'parquet.compression'='uncompressed'"),
          ("PARQUET", 2500, "'parquet.compression'='zstd', 'skep.parquet.encodings'='modern'")]


def integers(rng: random.Random, count: int, low: int, high: int) -> list[int]:
    """Stretches of repeats, steps, skew, extremes and noise."""
    values = []
    while len(values) < count:
        start, step = rng.randint(low, high) >> rng.randrange(high.bit_length()), rng.randint(-50, 50)
        shape = rng.choice([lambda i: start, lambda i: start + i * step, lambda i: int(rng.paretovariate(0.3)),
                            lambda i: rng.choice([low, high, 0, 5, -1]), lambda i: rng.randint(low, high)])
        values += (min(max(shape(i), low), high) for i in range(rng.choice([3, 12, 600, count // 2 + 1])))
    return values[:count]


def values(rng: random.Random, kind: pa.DataType, count: int) -> list:
    share = rng.choice([0, 0.02, 0.5])
    return [None if rng.random() < share else value for value in present(rng, kind, count)]


def present(rng: random.Random, kind: pa.DataType, count: int) -> list:
    def within(most: int) -> list[int]:
        return integers(rng, count, -most, most)

    def lists(item: pa.DataType) -> list[list]:
        items = iter(values(rng, item, 3 * count))
        return [[next(items) for _ in range(rng.randrange(4))] for _ in range(count)]

    if pa.types.is_struct(kind):
        return list(zip(*(values(rng, field.type, count) for field in kind)))
    if pa.types.is_map(kind):
        return [[(f"key {at}", item) for at, item in enumerate(items)] for items in lists(kind.item_type)]
    if pa.types.is_list(kind):
        return lists(kind.value_type)
    if pa.types.is_integer(kind):
        return integers(rng, count, -2 ** (kind.bit_width - 1), 2 ** (kind.bit_width - 1) - 1)
    if pa.types.is_floating(kind):
        odd = dict(enumerate([-0.0, float("nan"), float("inf"), float("-inf"), 5e-324, 0.0]))
        return [odd.get(n, n / 7) for n in within(2 ** 100)]
    if pa.types.is_decimal(kind):
        return [Decimal(f"{n}e-{kind.scale}") for n in within(10 ** kind.precision - 1)]
    if pa.types.is_timestamp(kind):
        # ORC has no fractions of the last second before 1970.
        nanos = (n - n % 10 ** rng.randrange(10) for n in within(9 * 10 ** 18))
        return [-10 ** 9 if -10 ** 9 < n < 0 else n for n in nanos]
    if pa.types.is_date(kind):
        return integers(rng, count, -719_162, 2_932_896)
    if pa.types.is_boolean(kind):
        return [n % 3 == 0 for n in within(9)]
    texts = [f"{'é😀'[:n % 3]}{n}" if n else "" for n in within(rng.choice([40, 2 ** 70]))]
    return texts if kind == pa.string() else [b"\xff\0" + text.encode() for text in texts]


def random_table(rng: random.Random, rows: int) -> pa.Table:
    kinds = {f"c{at}": kind for at, kind in enumerate(TYPES)} | dict.fromkeys(BOUNDED, pa.string())
    arrays = {name: pa.array(values(rng, kind, rows), kind) for name, kind in kinds.items()}
    return pa.table({"id": pa.array(range(rows))} | arrays)


def comparable(column: pa.ChunkedArray) -> list[str]:
    """As text, so that NaN equals itself and the two zeros differ. Python's times have no nanoseconds."""
    if column.type == POINT:
        column = column.cast(pa.struct([POINT[0], ("at", pa.int64()), POINT[2]]))
    elif pa.types.is_timestamp(column.type):
        column = column.cast(pa.int64())
    return list(map(repr, column.to_pylist()))


def main() -> None:
    for seed, (storage, rows, properties) in enumerate(TABLES):
        table = random_table(random.Random(seed), rows)
        parquet.write_table(table, "input.parquet")
        declared = [columns(table.drop_columns(list(BOUNDED)).schema), *map(" ".join, BOUNDED.items())]
        skep("sql", "-e", f"CREATE TABLE t{seed} ({', '.join(declared)}) CLUSTERED BY (id) SORTED BY (id) INTO 1"
                          f" BUCKETS STORED AS {storage} TBLPROPERTIES ('skep.timestamp.unit'='ns', {properties})")
        skep("load", f"t{seed}", "input.parquet")
        found = (orc if storage == "ORC" else parquet).read_table(Path(f"warehouse/t{seed}/000000_0"))
        if storage == "ORC":
            padded = pa.array([text if text is None else text.ljust(30) for text in table["fixed"].to_pylist()])
            table = table.set_column(table.column_names.index("fixed"), "fixed", padded)
        assert found.column_names == table.column_names and found.num_rows == rows
        for field in table.schema:
            ours, theirs = comparable(found[field.name].cast(field.type)), comparable(table[field.name])
            for row, (got, wanted) in enumerate(zip(ours, theirs)):
                assert got == wanted, f"{storage} {properties}, {field}, row {row}: {got} for {wanted}"


main()
