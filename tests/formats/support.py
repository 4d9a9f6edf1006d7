"""Running skep in the current directory, and naming Arrow's types as Hive does."""

import subprocess
import sys

import pyarrow as pa

PRIMITIVES = {"bool": "BOOLEAN", "int8": "TINYINT", "int16": "SMALLINT", "int32": "INT", "int64": "BIGINT",
              "float": "FLOAT", "double": "DOUBLE", "string": "STRING", "binary": "BINARY", "date32[day]": "DATE",
              "null": "INT"}


class Refused(Exception):
    pass


def skep(*arguments: str) -> str:
    """The binary is the script's last argument."""
    done = subprocess.run([sys.argv[-1], *arguments], capture_output=True, text=True)
    if done.returncode != 0:
        raise Refused(f"{done.stderr}{done.stdout}")
    return done.stdout


def hive_type(kind: pa.DataType) -> str:
    if pa.types.is_timestamp(kind):
        return "TIMESTAMP"
    if pa.types.is_decimal(kind):
        return f"DECIMAL({kind.precision},{kind.scale})"
    if pa.types.is_map(kind):
        return f"MAP<{hive_type(kind.key_type)},{hive_type(kind.item_type)}>"
    if pa.types.is_list(kind):
        return f"ARRAY<{hive_type(kind.value_type)}>"
    if pa.types.is_struct(kind):
        return f"STRUCT<{','.join(f'`{field.name}`:{hive_type(field.type)}' for field in kind)}>"
    return PRIMITIVES[str(kind)]


def columns(schema: pa.Schema) -> str:
    return ", ".join(f"`{field.name}` {hive_type(field.type)}" for field in schema)
