#!/usr/bin/env python3
"""Writes real Hive's answers into scripts: record.py peers/run-hive tests/scripts/hive/*.sql"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

MARK = "#statement "


def statements(script):
    """Each statement with the comments before it, and without its answer."""
    lines = [line for line in script.read_text().splitlines(True) if not line.startswith("-->")]
    return re.findall(r".*?;\n", "".join(lines), re.S)


def without_comments(text):
    # Hive's shell takes an apostrophe in a comment for a quote.
    return re.sub(r"(?m)^--.*\n", "", text)


def main(run_hive, *paths):
    scripts = {path: statements(path) for path in map(Path, paths)}
    everything = [statement for script in scripts.values() for statement in script]
    tables = Path(__file__).with_name("tables.sql").read_text()
    marked = "".join(f"SELECT '{MARK}';\n{statement}" for statement in everything)
    with tempfile.TemporaryDirectory() as work:
        sql = Path(work, "all.sql")
        sql.write_text(without_comments(tables + marked))
        output = subprocess.run([run_hive, "sql", work, sql], stdout=subprocess.PIPE, text=True)
    answers = output.stdout.split(MARK + "\n")[1:]
    if output.returncode != 0:
        answers = answers[:-1]
    for path, script in scripts.items():
        if len(answers) < len(script):
            sys.exit(f"{path} is unchanged, as Hive failed at:\n{script[len(answers)]}")
        with path.open("w") as file:
            for statement in script:
                rows = (row.replace("\t", " | ") for row in answers.pop(0).splitlines())
                file.write(statement + "".join(f"--> {row}".rstrip() + "\n" for row in rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
