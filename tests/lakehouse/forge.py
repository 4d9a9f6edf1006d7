"""Commits to Iceberg tables through pyiceberg, which takes any claim on trust."""

import json
import os
import random
import uuid
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg import manifest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.conversions import to_bytes
from pyiceberg.io import pyarrow as files
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table.sorting import SortField, SortOrder
from pyiceberg.transforms import BucketTransform, IdentityTransform
from pyiceberg.typedef import Record
from pyiceberg.types import IntegerType, ListType, LongType, NestedField, StringType

SCHEMA = Schema(
    NestedField(1, "id", LongType(), required=True),
    NestedField(2, "day", LongType()),
    NestedField(3, "v", StringType()),
    identifier_field_ids=[1],
)
BUCKETS = 4
SPEC = PartitionSpec(
    PartitionField(2, 1000, IdentityTransform(), "day"),
    PartitionField(1, 1001, BucketTransform(BUCKETS), "id_bucket"),
)


def catalog():
    made = SqlCatalog("c", uri="sqlite:///catalog.db", warehouse=f"file://{os.getcwd()}/lake")
    made.create_namespace_if_not_exists("db")
    return made


def create(name):
    order = SortOrder(SortField(1, IdentityTransform()))
    return catalog().create_table(f"db.{name}", SCHEMA, partition_spec=SPEC, sort_order=order)


def bucket(key, count=BUCKETS):
    return BucketTransform(count).transform(LongType())(key)


def write(table, columns, place, schema=SCHEMA, **claims):
    """A file with true statistics, but for those in `claims`."""
    folder = f"{table.location()}/data/day={place[0]}/id_bucket={place[1]}"
    path = f"{folder}/{uuid.uuid4()}.parquet".removeprefix("file://")
    os.makedirs(os.path.dirname(path), exist_ok=True)
    stored = pa.schema(field.with_nullable(True) for field in files.schema_to_pyarrow(schema))
    pq.write_table(pa.table(columns, schema=stored), path)
    statistics = files.data_file_statistics_from_parquet_metadata(
        pq.read_metadata(path),
        files.compute_statistics_plan(schema, {}),
        files.parquet_path_to_id_mapping(schema),
    )
    true = {
        "content": manifest.DataFileContent.DATA,
        "file_path": f"file://{path}",
        "file_format": manifest.FileFormat.PARQUET,
        "partition": Record(*place),
        "file_size_in_bytes": os.path.getsize(path),
    }
    made = manifest.DataFile.from_args(**true | statistics.to_serialized_dict() | claims)
    made.spec_id = 0
    return made


def rows(table, keys, day, own, **claims):
    columns = {"id": keys, "day": [day] * len(keys), "v": [f"v{key}" for key in keys]}
    return write(table, columns, (day, own), **{"sort_order_id": 1} | claims)


def commit(table, added):
    with table.transaction() as changes, changes.update_snapshot().fast_append() as append:
        for file in added:
            append.append_data_file(file)
    return table.current_snapshot().snapshot_id


def append(table, keys, day):
    by_bucket = [sorted(key for key in keys if bucket(key) == own) for own in range(BUCKETS)]
    added = [rows(table, keys, day, own) for own, keys in enumerate(by_bucket) if keys]
    commit(table, added)
    return added


def delete_equal(table, keys, day):
    """Equality deletes on `id`, which reach only the earlier rows of that day."""
    claims = {"content": manifest.DataFileContent.EQUALITY_DELETES, "equality_ids": [1]}
    schema = Schema(SCHEMA.fields[0])
    added = [write(table, {"id": [key]}, (day, bucket(key)), schema, **claims) for key in keys]
    writer = manifest.ManifestWriterV2
    with mock.patch.object(writer, "content", lambda _: manifest.ManifestContent.DELETES):
        commit(table, added)
    return added


def write_equality_ids_as_int():
    """The specification says int, and Trino insists. pyiceberg writes long."""
    for struct in manifest.DATA_FILE_TYPE.values():
        if field := struct.field(135):
            object.__setattr__(field, "field_type", ListType(136, IntegerType(), element_required=True))


def path_of(table, file):
    return file.file_path.removeprefix(table.location() + "/")


def forge(kind, seed):
    """Two sound days, and then a file with one false claim. Prints what a check should find."""
    chance, table = random.Random(f"{kind} {seed}"), create(f"{kind}_{seed}")
    sound = append(table, range(100), 0) + append(table, range(100, 200), 1)
    own, day, count = chance.randrange(BUCKETS), chance.randrange(3), chance.randrange(1, 6)
    pool = range(1000, 1400)
    keys = sorted(chance.sample([key for key in pool if bucket(key) == own], 30))
    rule, claims, says, file = "wrong-statistics", {}, "", None
    if kind == "strays":
        keys = sorted(keys + chance.sample([key for key in pool if bucket(key) != own], count))
        rule, says = "misplaced-row", f"{count} of {30 + count} rows"
    elif kind == "bucket":
        rule, count, says = "misplaced-row", 30, f"the file fits id_bucket={own}"
        claims = {"partition": Record(day, (own + chance.randrange(1, BUCKETS)) % BUCKETS)}
    elif kind == "count":
        keys = [key for key in pool if bucket(key, 7) == own]
        rule, says = "misplaced-row", "the file fits bucket[7](id)"
        count = sum(bucket(key) != own for key in keys)
    elif kind == "day":
        rule, count, says = "misplaced-row", 30, f"the file fits day={day}"
        claims = {"partition": Record(day + 5, own)}
    elif kind == "order":
        rule = "unsorted-file"
        for at in chance.sample(range(0, 30, 3), count):
            keys[at : at + 2] = keys[at + 1], keys[at]
    elif kind == "bounds":
        ends = {"lower_bounds": keys[count], "upper_bounds": keys[-count - 1]}
        count, claims = 2, {end: {1: to_bytes(LongType(), key)} for end, key in ends.items()}
    elif kind == "rows":
        count, claims = 1, {"record_count": 30 + count}
    elif kind == "nulls":
        count, claims = 1, {"null_value_counts": {3: 30}}
    elif kind == "size":
        count, claims = 1, {"file_size_in_bytes": count}
    elif kind == "repeated":
        rule, count, keys, file = "repeated-file", 1, [], chance.choice(sound)
    elif kind == "duplicate":
        rule = "duplicate-key"
        keys = sorted(keys + chance.sample([key for key in range(200) if bucket(key) == own], count))
    file = file or rows(table, keys, day, own, **claims)
    snapshot = commit(table, [file])
    expected = {"rule": rule, "count": count, "says": says, "snapshot": str(snapshot)}
    place = {"metadata": table.metadata_location, "file": path_of(table, file)}
    print(json.dumps(expected | place | {"keys": [*range(200), *keys]}))
