"""Write, audit, index and join bucketed Hive tables, with no JVM. `docs/python.md` is the manual."""

from skep._skep import VERSION as __version__
from skep.errors import BadRequest, BrokenClaim, Bug, Error, Transient
from skep.options import CheckOptions, LoadOptions
from skep.results import Finding, LoadReport, Report, Result
from skep.warehouse import Warehouse, check, connect

__all__ = [
    "BadRequest",
    "BrokenClaim",
    "Bug",
    "CheckOptions",
    "Error",
    "Finding",
    "LoadOptions",
    "LoadReport",
    "Report",
    "Result",
    "Transient",
    "Warehouse",
    "__version__",
    "check",
    "connect",
]
