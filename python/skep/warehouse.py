"""Warehouses, and checks of files that are in none."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

from skep import _skep
from skep._parameters import typed_all
from skep.options import CheckOptions, LoadOptions, Path, flags
from skep.results import Finding, LoadReport, Report, Result

if TYPE_CHECKING:
    from typing_extensions import Unpack


class ArrowStream(Protocol):
    """A frame, table or reader of pandas, Polars, DuckDB or pyarrow, or a `Result`."""

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object: ...


class Warehouse:
    """An open warehouse, with a current database and settings. `connect` makes one."""

    def __init__(self, connection: _skep.Connection) -> None:
        self._connection = connection
        self._is_open = True

    def sql(self, script: str, parameters: Sequence[object] | Mapping[str, object] | None = None) -> Result:
        """Runs statements. Each `?`, or each `:name`, takes a parameter as a value."""
        return Result(self._connection.sql(script, None if parameters is None else typed_all(parameters)))

    def load(self, table: str, data: ArrowStream | Path | Sequence[Path], **options: Unpack[LoadOptions]) -> LoadReport:
        """Loads an Arrow stream, or files, globs and folders, wholly or not at all."""
        words = [*flags(options, LoadOptions.__annotations__), "--", table]
        if hasattr(data, "__arrow_c_stream__"):
            return LoadReport(**json.loads(self._connection.load([*words, "-"], data)))
        if not isinstance(data, str | os.PathLike | list | tuple):
            raise TypeError(f"a {type(data).__name__} is no path and no Arrow stream; collect it into a frame")
        paths = [data] if isinstance(data, str | os.PathLike) else data
        return LoadReport(**json.loads(self._connection.load([*words, *(os.fspath(path) for path in paths)], None)))

    def check(self, *tables: Path, **options: Unpack[CheckOptions]) -> Report:
        """Checks the named tables or paths, or all tables. A broken claim is a finding, not an exception."""
        if not self._is_open:
            raise ValueError("the warehouse is closed")
        names = [table if isinstance(table, str) else _as_path(table) for table in tables]
        return _check(self._connection, names, options)

    def close(self) -> None:
        """Drops the temporary tables. A warehouse that is never closed loses nothing."""
        self._is_open = False
        self._connection.close()

    def __enter__(self) -> Warehouse:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(warehouse: Path = "warehouse", *, memory: str | int | None = None, threads: int | None = None) -> Warehouse:
    """Opens the warehouse in a directory, which is made on first use. `memory` is bytes, or such as "512M"."""
    return Warehouse(_skep.Connection(os.fspath(warehouse), None if memory is None else str(memory), threads))


def check(
    *paths: Path, memory: str | int | None = None, threads: int | None = None, **options: Unpack[CheckOptions]
) -> Report:
    """Checks folders, files, globs or S3 addresses, with no warehouse."""
    if not paths and not options.get("ddl"):
        raise TypeError("give a path, or ddl=; to check a warehouse, use skep.connect(…).check()")
    connection = _skep.Connection(None, None if memory is None else str(memory), threads)
    return _check(connection, [_as_path(path) for path in paths], options)


def _as_path(path: Path) -> str:
    """The command tells a path from a table by its slash."""
    text = os.fspath(path)
    return text if "/" in text else f"./{text}"


def _check(connection: _skep.Connection, subjects: list[str], options: CheckOptions) -> Report:
    report = json.loads(connection.check([*flags(options, CheckOptions.__annotations__), "--", *subjects]))
    findings = [Finding(**finding) for finding in report["findings"]]
    return Report(findings, report["failures"], report["skipped"], report["summary"])
