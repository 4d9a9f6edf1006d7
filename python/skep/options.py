"""The keywords of `load` and `check`. Each is the command's flag of the same name."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypedDict

Path = str | os.PathLike[str]
Names = str | Sequence[str]


class _Reading(TypedDict, total=False):
    null: Names
    delimiter: str
    quote: str
    no_quotes: bool
    escape: str
    no_header: bool
    header_line: int
    encoding: str
    date_format: str
    decimal_comma: bool
    decimal_point: bool
    ignore_columns: Names


class LoadOptions(_Reading, total=False):
    partition: Mapping[str, object]
    append: bool
    overwrite: bool
    keep_latest: str
    upsert: bool
    delete_when: str
    load_id: str
    dry_run: bool
    force: bool
    rejects: Path
    max_rejects: int
    allow_missing_columns: bool
    rename: Mapping[str, str]
    derive: Mapping[str, str]
    where: str
    add_columns: bool
    partition_by: Names
    bucket_by: Names
    sort_by: Names
    buckets: int
    primary_key: Names
    stored_as: str


class CheckOptions(_Reading, total=False):
    unique: Sequence[Names]
    """Several keys, each a column or a list of columns."""
    primary_key: Names
    not_null: Names
    references: Names
    dbt: Path | Sequence[Path]
    ddl: Path | Sequence[Path]
    hivevar: Mapping[str, object]
    where: str
    full: bool
    only: Names
    rows_to: Path
    state: Path
    snapshot: int | str
    baseline: Path
    allow: Names
    deny: Names


def flags(options: Mapping[str, object], known: Iterable[str]) -> Iterator[str]:
    """Each value is joined to its flag, so that none can pass for another flag."""
    for name, value in options.items():
        if name not in known:
            raise TypeError(f"there is no option {name!r}")
        flag = "--" + name.replace("_", "-")
        if value is True:
            yield flag
        elif isinstance(value, Mapping):
            yield from (f"{flag}={key}={_text(item)}" for key, item in value.items())
        elif isinstance(value, list | tuple) and name != "primary_key":
            yield from (f"{flag}={_text(item)}" for item in value)
        elif value is not None and value is not False and value != []:
            yield f"{flag}={_text(value)}"


def _text(value: object) -> str:
    if value is None:
        return "__HIVE_DEFAULT_PARTITION__"
    if isinstance(value, list | tuple):
        return ",".join(value)
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
