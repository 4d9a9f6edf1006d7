"""Python values as the parameters of a statement, each with its Hive type."""

import numbers
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timezone
from decimal import Decimal

Typed = tuple[str, object]
MOST_DIGITS = 38


def typed_all(parameters: Sequence[object] | Mapping[str, object]) -> object:
    if isinstance(parameters, Mapping):
        return {name: _one_or_list(value) for name, value in parameters.items()}
    if isinstance(parameters, str | bytes):
        raise TypeError("parameters are a list or a dict; put a single value in a list")
    return [_one_or_list(value) for value in parameters]


def _one_or_list(value: object) -> Typed | list[Typed]:
    return [_typed(item) for item in value] if isinstance(value, list | tuple | set | frozenset) else _typed(value)


def _typed(value: object) -> Typed:
    match value:
        case None:
            return "null", None
        case bool():
            return "boolean", value
        case numbers.Integral():
            return ("bigint", int(value)) if -(2**63) <= int(value) < 2**63 else _decimal(Decimal(int(value)))
        case numbers.Real():
            return "double", float(value)
        case Decimal():
            return _decimal(value)
        case str():
            return "string", value
        case bytes() | bytearray() | memoryview():
            return "binary", bytes(value)
        case datetime():
            # As in a load, a time with a zone is taken in UTC.
            local = value.astimezone(timezone.utc).replace(tzinfo=None) if value.tzinfo else value
            return "timestamp", local.isoformat(" ")
        case date():
            return "date", value.isoformat()
    raise TypeError(f"a parameter cannot be a {type(value).__name__}; give a number, text, bytes, a date or a time")


def _decimal(value: Decimal) -> Typed:
    whole, _, fraction = f"{value:f}".partition(".")
    if not value.is_finite() or len(whole.lstrip("-0") + fraction) > MOST_DIGITS:
        raise ValueError(f"{value} does not fit a DECIMAL, which has {MOST_DIGITS} digits")
    return "decimal", (int(whole + fraction), len(fraction))
