"""What statements, loads and checks give back."""

from dataclasses import dataclass

from skep import _skep


class Result:
    """The last result of a script, as an Arrow stream, with the counts of its DELETEs, UPDATEs and MERGEs."""

    def __init__(self, outcome: _skep.Outcome) -> None:
        self._outcome = outcome
        self.columns = outcome.columns
        self.rows_inserted, self.rows_updated, self.rows_deleted = outcome.counts

    def __arrow_c_schema__(self) -> object:
        return self._outcome.export_schema()

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self._outcome.export_stream()

    def __repr__(self) -> str:
        return f"<skep.Result with columns {self.columns}>"


@dataclass(frozen=True)
class LoadReport:
    """What a load did, or in a dry run would do."""

    table: str
    already_landed: bool
    created: str | None
    """The CREATE TABLE of a table that the load made."""
    rows: int
    files: int
    partitions: list[str]
    rows_replaced: int
    rows_deleted: int
    rows_superseded: int
    rows_skipped: int
    rows_rejected: int
    columns_added: list[str]
    commit: int | None


@dataclass(frozen=True)
class Finding:
    """One way in which a table breaks a rule of `docs/rules.md`."""

    rule: str
    severity: str
    table: str
    partition: str | None
    file: str | None
    constraint: str | None
    count: int
    message: str
    help: str
    examples: list[str]
    ddl: dict[str, str | int] | None = None


@dataclass(frozen=True)
class Report:
    """What a check found."""

    findings: list[Finding]
    failures: list[str]
    """Why part of a table could not be checked."""
    skipped: list[dict[str, str]]
    summary: dict[str, int]

    @property
    def ok(self) -> bool:
        """Whether all was checked, and nothing worse than a warning found."""
        return not self.failures and all(finding.severity != "error" for finding in self.findings)

    def __bool__(self) -> bool:
        return self.ok
