"""The installed wheel, used as `docs/python.md` shows."""

import logging
import re
import signal
import subprocess
import sys
import threading
import time
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas
import polars
import pyarrow
import pytest

import skep

REPOSITORY = Path(__file__).parents[2]
ROWS = {"id": [1, 2, 3], "name": ["a", None, "ü"], "at": [datetime(2024, 1, 1, 12), None, datetime(2024, 1, 2)]}
MANY = "(SELECT explode(sequence(1, {})) AS n)"
ENDLESS = f"FROM {MANY.format(100_000)} a, {MANY.format(100_000)} b"


@pytest.fixture
def w(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with skep.connect() as warehouse:
        yield warehouse


def rows(result):
    return pyarrow.table(result).to_pydict()


@pytest.mark.parametrize(
    "make",
    [
        polars.DataFrame,
        lambda rows: polars.DataFrame(rows).cast({"name": polars.Categorical}),
        pyarrow.table,
        lambda rows: pandas.DataFrame(rows, index=[7, 3, 9]),
        lambda rows: duckdb.from_arrow(pyarrow.table(rows)),
    ],
)
def test_frames_go_in_and_come_out(w, make):
    report = w.load("t", make(ROWS), bucket_by=["id"], buckets=2, primary_key="id")
    assert (report.rows, report.files) == (3, 2)
    result = w.sql("SELECT * FROM t ORDER BY id")
    assert rows(result) == ROWS
    assert polars.DataFrame(result).to_dict(as_series=False) == ROWS
    assert duckdb.sql("SELECT sum(id) FROM result").fetchall() == [(6,)]
    assert list(pandas.DataFrame.from_arrow(result).id) == [1, 2, 3]
    assert w.check("t", full=True).ok


def test_loads_take_paths_and_the_commands_options(w):
    Path("-a,b.csv").write_text("ID;who;ts;op\n1;x;2024-01-01 10:00:00;U\n2;-;2024-01-02 10:00:00;U\n")
    shaping = {"rename": {"who": "name"}, "derive": {"dt": "to_date(ts)"}, "ignore_columns": ["ts", "op"], "null": "-"}
    w.load("t", Path("-a,b.csv"), partition_by="dt", primary_key=["id"], **shaping)
    feed = polars.DataFrame({"id": [1, 3], "who": [None, "z"], "ts": [None, datetime(2024, 1, 3)], "op": ["D", "I"]})
    options = {"upsert": True, "delete_when": "op = 'D'", "load_id": "day 3", **shaping}
    assert w.load("t", feed, **options).rows_deleted == 1
    assert w.load("t", polars.concat([feed[:1], feed[1:]]), **options).already_landed
    with pytest.raises(skep.BadRequest, match="day 3"):
        w.load("t", feed[1:], **options)
    expected = {"id": [2, 3], "name": [None, "z"], "dt": [date(2024, 1, 2), date(2024, 1, 3)]}
    assert rows(w.sql("SELECT * FROM t ORDER BY id")) == expected
    with pytest.raises(TypeError, match="bucket"):
        w.load("t", feed, bucket=2)


def test_parameters_stay_values(w):
    texts = ["'; DROP TABLE t; --", "a\\' ${env:HOME} ? :x \0 \n \\%", ""]
    values = [*texts, None, True, -(2**63), 2**70, -1.5e-300, float("inf"), Decimal("-0.25"), b"\xff\0"]
    for value in [*values, date(1, 1, 1), datetime(9999, 12, 31, 1, 2, 3, 4)]:
        assert rows(w.sql("SELECT ? AS v, '?' AS q", [value])) == {"v": [value], "q": ["?"]}
    noon = datetime(2024, 1, 1, 12, tzinfo=timezone(timedelta(hours=2)))
    named = w.sql("SELECT 1-:n AS a, hour(:t) AS b, 2 IN :ids AS c", {"n": -1, "t": noon, "ids": [1, 2]})
    assert rows(named) == {"a": [2], "b": [10], "c": [True]}
    assert rows(w.sql("SELECT 1 AS n WHERE 1 IN ?", [[]])) == {"n": []}
    for parameters in [[], [1, 2]]:
        with pytest.raises(skep.BadRequest, match="parameters"):
            w.sql("SELECT ?", parameters)


def test_errors_have_kinds_and_the_session_lasts(w, caplog):
    w.sql("CREATE DATABASE d; USE d; CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    w.sql("CREATE TEMPORARY TABLE gone AS SELECT 2 AS id")
    with pytest.raises(skep.BrokenClaim, match="Arrow stream row 2"):
        w.load("t", polars.DataFrame({"id": [5, 5]}), append=True)
    with pytest.raises(skep.BadRequest, match="nothing"):
        w.sql("SELECT * FROM nothing")
    with caplog.at_level(logging.INFO, "skep"):
        assert w.sql("DELETE FROM t WHERE id IN (SELECT id FROM gone)").rows_deleted == 1
    assert "skep undo d.t" in caplog.text
    holder = subprocess.Popen([Path(sys.prefix, "bin/skep"), "-v", "load", "d.t", "-"], stdin=-1, stderr=-1)
    with holder, pytest.raises(skep.Transient):
        for _ in range(100):
            w.sql("SET skep.lock.timeout=0; DELETE FROM t WHERE false")
            time.sleep(0.1)


def test_a_failing_stream_loads_nothing(w):
    def batches():
        yield pyarrow.record_batch({"id": [1]})
        raise OSError("the line went dead")

    w.sql("CREATE TABLE t (id BIGINT)")
    with pytest.raises(skep.BadRequest, match="the line went dead"):
        w.load("t", pyarrow.RecordBatchReader.from_batches(pyarrow.schema({"id": pyarrow.int64()}), batches()))
    assert rows(w.sql("SELECT id FROM t")) == {"id": []}


def test_files_are_checked_with_no_warehouse(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    polars.DataFrame({"id": [1, 1], "n": [1, 2]}).write_parquet("a.parquet")
    report = skep.check("a.parquet", unique=[["id"], ["id", "n"]])
    assert not report.ok
    assert [(finding.rule, finding.count) for finding in report.findings] == [("duplicate-key", 1)]
    assert [path.name for path in tmp_path.iterdir()] == ["a.parquet"]


def test_results_stream_and_an_unread_one_blocks_no_write(w):
    assert pyarrow.RecordBatchReader.from_stream(w.sql(f"SELECT a.n {ENDLESS}")).read_next_batch().num_rows > 0
    small = skep.connect(memory="8M", threads=1)
    small.load("t", small.sql(f"SELECT n, repeat('x', 20) AS s FROM {MANY.format(200_000)} v"), stored_as="parquet")
    unread = small.sql("SELECT * FROM t")
    small.sql("SET skep.lock.timeout=60; TRUNCATE TABLE t")
    assert sum(rows(unread)["n"]) == 200_000 * 200_001 // 2
    large = small.sql(f"SELECT a.n FROM {MANY.format(1000)} a, {MANY.format(1000)} b")
    assert pyarrow.table(large).num_rows == 1_000_000
    with pytest.raises(pyarrow.ArrowException, match="read twice"):
        rows(large)


@pytest.mark.parametrize("query", [f"SELECT sum(hash(a.n, b.n)) {ENDLESS}", f"SELECT a.n {ENDLESS}"])
def test_other_threads_run_and_ctrl_c_stops_the_work(w, query):
    # A shell starts a background job with this signal ignored, and Python then sets no handler.
    handler = signal.default_int_handler
    signal.signal(signal.SIGINT, handler)
    threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        try:
            for _ in pyarrow.RecordBatchReader.from_stream(w.sql(query)):
                pass
        except pyarrow.ArrowException:
            time.sleep(1)
    assert signal.getsignal(signal.SIGINT) is handler
    assert rows(w.sql("SELECT 1 AS n")) == {"n": [1]}


def test_the_manual_runs(w):
    examples = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs/python.md").read_text(), re.DOTALL)
    names = {}
    exec("\n".join(examples), names)
    assert names["report"].ok
