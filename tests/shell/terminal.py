"""Types at `skep sql` through a pseudo-terminal, in an empty directory: terminal.py SKEP"""

import os
import re
import sys
from pathlib import Path

import pexpect

COLUMNS = 60
UP, INTERRUPT, END = "\x1b[A", "\x03", "\x04"
RED = "\x1b[31m"


class Shell:
    def __init__(self, **environment: str):
        environment = {"TERM": "xterm", "SKEP_HISTORY": "history", "PATH": os.defpath, **environment}
        self.process = pexpect.spawn(sys.argv[1], ["sql"], env=environment, encoding="utf-8",
                                     dimensions=(40, COLUMNS), timeout=120)
        self.process.expect_exact("default> ")

    def enter(self, keys: str, prompt: str = "default> ") -> str:
        """What is printed between the typed statement and the next prompt."""
        self.process.send(keys + "\r")
        return self.answer(prompt)

    def answer(self, prompt: str = "default> ") -> str:
        self.process.expect(r"(Time: [\d.]+ s|error:.*?)\r\n")
        printed = self.process.before + self.process.after
        self.process.expect_exact(prompt)
        return printed

    def leave(self, keys: str) -> None:
        self.process.send(keys)
        self.process.expect(pexpect.EOF)
        assert self.process.wait() == 0


def holds(printed: str, *texts: str) -> None:
    assert all(text in printed for text in texts), (texts, printed)


Path("numbers").mkdir()
Path("numbers/000000_0").write_text("".join(f"{n}\n" for n in range(5000)))
shell = Shell()
shell.enter("CREATE EXTERNAL TABLE quantities (magnitude INT) LOCATION 'numbers';")

# Several lines, with a keyword, a column and a table completed by Tab.
holds(shell.enter("SELE\t sum(magn\t)\rFROM quant\t\r;"), "12497500")

holds(shell.enter("SELECT * FROM quantities;"), "100 of 5,000 rows shown")

wide = shell.enter("SELECT " + ", ".join(f"repeat('界', 30) AS c{n}" for n in range(5)) + ";")
holds(wide, "2 of 5 columns shown")
for line in re.findall("│.*│", wide):
    assert len(line) + line.count("界") <= COLUMNS, line

assert "\x1b]0;" not in shell.enter(r"SELECT '\u001b]0;title\u0007' AS a;")
holds(shell.enter("SELECT * FROM quantitees;"), RED, "did you mean")

# Ctrl-C at the prompt clears the line, and during a query ends only that query.
shell.process.send("half a line" + INTERRUPT)
shell.process.expect(r"\n.*default> ")
shell.process.send("SELECT 6 * 7 AS a; SELECT count(*) FROM quantities a, quantities b, quantities c"
                   " WHERE a.magnitude * b.magnitude % 7 > c.magnitude;\r")
shell.process.expect_exact("42")
shell.process.send(INTERRUPT)
holds(shell.answer(), "interrupted")

shell.enter("CREATE DATABASE ods; USE ods;", prompt="ods> ")
shell.enter("SELECT 111 * 3 AS a;", prompt="ods> ")
shell.leave(END)

shell = Shell(NO_COLOR="1")
holds(shell.enter(UP), "333")
assert RED not in shell.enter("SELECT nothing;")
shell.leave("quit\r")
