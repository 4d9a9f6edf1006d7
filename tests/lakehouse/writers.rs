//! What real writers wrote.

use std::fs;

use itertools::Itertools;

use super::{declare, files_read, forging, with_fixtures};
use crate::support::{Sandbox, fixture};

/// As the engine read them back, in CSV.
fn recorded(table: &str) -> Vec<String> {
    let all = ["spark", "trino"]
        .map(|engine| fs::read_to_string(fixture(&format!("iceberg/{engine}.rows.tsv"))).unwrap())
        .concat();
    let cells =
        |line: &str| line.split('\t').map(|cell| if cell == "NULL" { "" } else { cell }).join(",");
    all.lines().filter_map(|line| line.strip_prefix(table)?.strip_prefix('\t')).map(cells).collect()
}

#[test]
fn tables_of_spark_and_trino_give_their_writers_rows_and_check_clean() {
    let sandbox = with_fixtures();
    for (table, columns) in [
        (
            "evolved",
            "id, label, CAST(CAST(at AS DECIMAL(20,6)) * 1000000 AS BIGINT), price, gone, s.z, s.b, size(l), m['k']",
        ),
        ("transforms", "i, s, d, CAST(t AS STRING), c, hex(b), CAST(f AS STRING), y"),
        ("vectors", "id, v"),
        (
            "typed",
            "id, u, tm, date_format(z, 'yyyy-MM-dd HH:mm:ss'), CAST(if(r = CAST('NaN' AS FLOAT), -1, r) AS DECIMAL(4,1)), s",
        ),
    ] {
        let (path, expected) = (format!("lake/{table}"), recorded(table));
        let query = |from: &str| sandbox.rows(&format!("SELECT {columns} FROM {from} ORDER BY 1"));
        assert!(expected.len() > 2);
        assert_eq!(query(&format!("'{path}'")), expected);
        assert_eq!(sandbox.check(&[&path]).exits(0).rules(), [""; 0]);
        sandbox.sql(&declare(table, "iceberg", &path));
        sandbox.check(&[table]).exits(0);
        assert_eq!(query(table), expected);
        assert_eq!(
            sandbox.rows(&format!("SELECT count(*) FROM {table}")),
            [expected.len().to_string()]
        );
        assert_eq!(files_read(&sandbox.check(&[table])), 0);
        sandbox.run(&["load", &format!("{table}_copy"), &path, "--stored-as", "parquet"]).exits(0);
        assert_eq!(query(&format!("{table}_copy")), expected);
    }
}

#[test]
fn a_branch_is_checked_before_it_is_published() {
    let sandbox = with_fixtures();
    // The MERGE left a deleted twin of every fourth key.
    sandbox.line("check lake/vectors --unique id").exits(0);
    let audit =
        sandbox.check(&["lake/vectors", "--snapshot", "audit", "--rows-to", "rows"]).exits(1);
    assert_eq!(
        (audit.rules(), &audit.findings("duplicate-key")[0]["count"]),
        (vec!["duplicate-key".to_owned()], &1.into())
    );
    assert_eq!(sandbox.sorted_rows("SELECT id, v FROM 'rows/*.parquet'"), ["1,again", "1,old"]);
    sandbox.line("check lake/vectors --snapshot 12").exits(2).says("12");
    sandbox.write("plain/rows.csv", "a\n1\n");
    sandbox.line("check plain/rows.csv --snapshot 1").exits(2).says("has no snapshots");
}

#[test]
fn buckets_pair_only_under_a_proof_and_keys_are_used() {
    let sandbox = with_fixtures();
    sandbox.sql(
        &[declare("a", "iceberg", "lake/vectors"), declare("b", "iceberg", "lake/vectors")]
            .concat(),
    );
    sandbox.sql("CREATE TABLE h CLUSTERED BY (id) INTO 4 BUCKETS AS SELECT * FROM a");
    let join = |other: &str| {
        format!(
            "SET hive.auto.convert.join=false; SELECT count(*) FROM a JOIN {other} ON a.id = {other}.id"
        )
    };
    let plan = || sandbox.sql(&join("b").replace("SELECT", "EXPLAIN SELECT"));
    assert!(plan().contains("no current proof"), "{}", plan());
    sandbox.line("check").exits(0);
    assert!(
        plan().contains("strategy=sort-merge-bucket") && !plan().contains("Shuffle"),
        "{}",
        plan()
    );
    for other in ["b", "h"] {
        assert_eq!(sandbox.rows(&join(other)), ["54"]);
    }
    assert!(sandbox.sql("EXPLAIN SELECT * FROM a WHERE id > 60").contains("files=0"));
    assert!(sandbox.sql("EXPLAIN SELECT * FROM a WHERE id = 5").contains("buckets=1/2"));
    sandbox.sql("ALTER TABLE a ADD CONSTRAINT k PRIMARY KEY (id) DISABLE VALIDATE RELY; ALTER TABLE h ADD CONSTRAINT f FOREIGN KEY (id) REFERENCES a (id)");
    assert!(sandbox.sql("SHOW CONSTRAINTS ON a").contains("proven"));
    // Key 3 is stored, but deleted.
    sandbox.sql("ALTER TABLE h DROP CONSTRAINT f; INSERT INTO h VALUES (3, 'x'); ANALYZE TABLE a COMPUTE STATISTICS FOR COLUMNS");
    assert_eq!(
        sandbox.check(&["h", "--references", "id=a(id)"]).findings("orphan-key")[0]["count"],
        1
    );
    assert_eq!(sandbox.rows("SELECT count(*), min(id), max(id) FROM a"), ["54,0,59"]);
    sandbox.line("advise").exits(0);
    sandbox.line("report -o report.html").exits(0);
    assert!(fs::read_to_string(sandbox.path("report.html")).unwrap().contains("ICEBERG"));
}

#[test]
fn nothing_writes_to_such_a_table() {
    let sandbox = with_fixtures();
    sandbox.sql(&declare("t", "iceberg", "lake/vectors"));
    let before = sandbox.files("lake");
    for statement in [
        "INSERT INTO t VALUES (99, 'x')",
        "DELETE FROM t",
        "TRUNCATE TABLE t",
        "ALTER TABLE t ADD COLUMNS (c INT)",
        "CREATE INDEX i ON TABLE t (v) AS 'COMPACT'",
        "CREATE TABLE u USING iceberg AS SELECT 1 AS a",
        "CREATE TABLE u (a INT) USING delta",
    ] {
        sandbox.try_sql(statement).exits(2).says("only reads");
    }
    sandbox.write("rows.csv", "id,v\n99,x\n");
    for line in ["load t rows.csv", "repair t"] {
        sandbox.line(line).exits(2).says("only reads");
    }
    sandbox.line("export t --for trino").exits(2).says("its own engine");
    let printed = sandbox.sql("SHOW CREATE TABLE t");
    sandbox.sql(&format!("ALTER TABLE t RENAME TO old; DROP TABLE old; {printed}; CREATE TABLE copy LIKE t; INSERT INTO copy SELECT * FROM t"));
    assert_eq!(sandbox.rows("SELECT count(*) FROM copy"), ["54"]);
    assert_eq!(sandbox.files("lake"), before);
}

#[test]
fn the_ddl_of_each_engine_names_the_table() {
    let sandbox = with_fixtures();
    sandbox.sql(&sandbox.line("inspect lake/vectors").exits(0).stdout);
    for ddl in [
        "CREATE TABLE lake.db.t (id BIGINT NOT NULL, v STRING) USING iceberg PARTITIONED BY (bucket(2, id)) LOCATION 'lake/vectors'",
        "CREATE TABLE t (id bigint, v string) PARTITIONED BY (bucket(2, `id`), v) LOCATION 'lake/vectors' TBLPROPERTIES ('table_type'='iceberg')",
        "CREATE TABLE iceberg.db.t (id bigint, v varchar) WITH (format = 'PARQUET', format_version = 2, location = 'lake/vectors', partitioning = ARRAY['bucket(id, 2)'], sorted_by = ARRAY['id ASC NULLS FIRST'])",
        "CREATE EXTERNAL TABLE t (id bigint) PARTITIONED BY SPEC (bucket(2, id)) STORED BY ICEBERG STORED AS ORC LOCATION 'lake/vectors'",
    ] {
        sandbox.write("t.sql", ddl);
        sandbox.line("lint t.sql").exits(0);
        assert_eq!(
            sandbox.check(&["--ddl", "t.sql", "--unique", "v"]).exits(1).findings("duplicate-key")
                [0]["count"],
            2,
            "{ddl}"
        );
    }
}

#[test]
fn a_damaged_or_missing_file_of_the_log_is_a_finding() {
    let damages: [fn(&std::path::Path); 3] = [
        |path| fs::remove_file(path).unwrap(),
        |path| fs::write(path, b"Obj\x01 and then nonsense").unwrap(),
        |path| {
            fs::write(path, fs::read(path).map(|bytes| bytes[..bytes.len() - 40].to_vec()).unwrap())
                .unwrap()
        },
    ];
    let expected = recorded("vectors");
    for (damage, rule) in
        damages.into_iter().zip(["missing-file", "unreadable-file", "unreadable-file"])
    {
        let (sandbox, mut found) = (with_fixtures(), 0);
        for file in sandbox
            .files("lake/vectors")
            .iter()
            .filter(|file| file.ends_with(".avro") || file.ends_with(".parquet"))
        {
            let path = sandbox.path(&format!("lake/vectors/{file}"));
            let sound = fs::read(&path).unwrap();
            damage(&path);
            let (check, query) = (
                sandbox.check(&["lake/vectors"]),
                sandbox.try_sql("SELECT * FROM 'lake/vectors' ORDER BY id"),
            );
            if check.code == Some(0) {
                // It is of another snapshot.
                assert_eq!(query.stdout.lines().skip(1).collect_vec(), expected);
            } else {
                assert_eq!(check.findings(rule)[0]["file"], *file);
                query.exits(2);
                found += 1;
            }
            fs::write(path, sound).unwrap();
        }
        assert!(found >= 7, "{found}");
    }
}

#[test]
#[ignore = "needs the Python packages pyiceberg and polars"]
fn tables_of_pyiceberg_and_polars_are_read_and_check_clean() {
    let sandbox = Sandbox::new();
    let printed = forging(
        &sandbox,
        r#"
import polars as pl
frame = pa.table({"id": range(50), "day": [n % 2 for n in range(50)], "v": ["é" * 40 + str(n) for n in range(50)]}, schema=files.schema_to_pyarrow(SCHEMA))
own, polars = create("own"), create("polars")
own.append(frame)
own.delete("id < 5")
pl.from_arrow(frame).lazy().sink_iceberg(polars, mode="append")
# Files with no field ids, and a column that only the partition has.
named = catalog().create_table("db.named", pa.schema([("id", pa.int64()), ("f", pa.binary(2))]))
pq.write_table(pa.table({"f": pa.array([b"ab"], pa.binary(2)), "id": [7]}), "old.parquet")
named.add_files([f"file://{os.getcwd()}/old.parquet"])
named.update_schema().rename_column("id", "key").add_column("n", LongType(), default_value=5).commit()
for table in own, polars, named:
    table.refresh()
    read = table.scan().to_arrow()
    print(table.metadata_location, read.num_rows, sum(read[0].to_pylist()))
"#,
    );
    for (metadata, rows, sum) in
        printed.lines().map(|line| line.split(' ').collect_tuple().unwrap())
    {
        assert_eq!(sandbox.check(&[metadata]).exits(0).rules(), [""; 0]);
        let key = if metadata.contains("named") { "key" } else { "id" };
        assert_eq!(
            sandbox.rows(&format!("SELECT count(*), sum({key}) FROM '{metadata}'")),
            [format!("{rows},{sum}")]
        );
    }
    let named = printed.lines().last().unwrap().split(' ').next().unwrap();
    assert_eq!(sandbox.rows(&format!("SELECT key, hex(f), n FROM '{named}'")), ["7,6162,5"]);
    sandbox.line("check lake/db/own").exits(2).says("does not show which snapshot is committed");
}

#[test]
#[ignore = "needs the Python package deltalake"]
fn tables_of_deltalake_give_their_live_rows() {
    let sandbox = Sandbox::new();
    let expected = sandbox.python(r#"
import datetime as dt, pyarrow as pa
from deltalake import DeltaTable, write_deltalake
rows = lambda ids, v: pa.table({"Id": list(ids), "v": [v * 50] * len(ids), "at": [dt.datetime(2024, 1, 1, 0, 0, 0, 123456 + n, dt.UTC) for n in ids], "city": [["São/Paulo", None, "a b"][n % 3] for n in ids]})
write_deltalake("d", rows(range(30), "x"), partition_by=["city"])
table = DeltaTable("d")
table.merge(rows(range(20, 40), "y"), "s.`Id` = t.`Id`", "s", "t").when_matched_update_all().when_not_matched_insert_all().execute()
table.create_checkpoint()
table.delete("`Id` < 4")
write_deltalake("mapped", rows(range(9), "z"), configuration={"delta.columnMapping.mode": "name"})
for row in table.to_pyarrow_table().sort_by("Id").to_pylist():
    print(row["Id"], row["v"], row["at"].microsecond, row["city"] or "", sep=",")
"#);
    let query = "SELECT id, v, CAST(substr(rpad(CAST(at AS STRING), 26, '0'), 21) AS INT), city FROM d ORDER BY id";
    sandbox.sql(&declare("d", "delta", "d"));
    assert_eq!(sandbox.check(&["d", "./mapped", "--primary-key", "id"]).exits(0).rules(), [""; 0]);
    assert_eq!(sandbox.rows(query), expected.lines().collect_vec());
    assert_eq!(sandbox.rows("SELECT count(*) FROM d WHERE city IS NULL"), ["12"]);
    assert_eq!(sandbox.rows("SELECT sum(id), count(city) FROM './mapped'"), ["36,6"]);
    assert_eq!(sandbox.check(&["./d", "--snapshot", "0"]).json()["summary"]["rows_read"], 30);

    let log = sandbox.path("mapped/_delta_log/00000000000000000000.json");
    fs::write(
        &log,
        fs::read_to_string(&log).unwrap().replace(r#"numRecords\":9"#, r#"numRecords\":8"#),
    )
    .unwrap();
    assert_eq!(sandbox.check(&["./mapped"]).exits(1).rules(), ["wrong-statistics"]);
    let data = sandbox.files("mapped").into_iter().find(|file| file.ends_with(".parquet")).unwrap();
    fs::remove_file(sandbox.path(&format!("mapped/{data}"))).unwrap();
    assert_eq!(sandbox.check(&["./mapped"]).exits(1).findings("missing-file")[0]["file"], data);
}

#[test]
#[ignore = "needs the Python packages deltalake and duckdb"]
fn a_deletion_vector_of_delta_hides_its_rows() {
    let sandbox = Sandbox::new();
    // deltalake writes none, so this follows the protocol, and deltalake then reads it.
    let expected = sandbox.python(r#"
import json, os, struct, zlib, pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake
write_deltalake("d", pa.table({"id": [1, 2, 2, 3, 4]}), configuration={"delta.enableDeletionVectors": "true"})
add = next(line["add"] for line in map(json.loads, open("d/_delta_log/00000000000000000000.json")) if "add" in line)
bitmap = struct.pack("<IQI", 1681511377, 1, 0) + struct.pack("<IIHHIHH", 12346, 1, 0, 1, 16, 2, 4)
open("d/vector.bin", "wb").write(b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap)))
vector = {"storageType": "p", "pathOrInlineDv": f"file://{os.getcwd()}/d/vector.bin", "offset": 1, "sizeInBytes": len(bitmap), "cardinality": 2}
stats = json.dumps(json.loads(add["stats"]) | {"tightBounds": False})
actions = [{"remove": {"path": add["path"], "dataChange": True}}, {"add": add | {"deletionVector": vector, "stats": stats}}]
open("d/_delta_log/00000000000000000001.json", "w").write("\n".join(map(json.dumps, actions)))
print(*pa.table(QueryBuilder().register("d", DeltaTable("d")).execute("SELECT id FROM d ORDER BY id"))["id"].to_pylist())
"#);
    assert_eq!(
        [sandbox.sorted_rows("SELECT id FROM './d'").join(" "), expected.trim().to_owned()],
        ["1 2 3"; 2]
    );
    sandbox.line("check ./d --unique id").exits(0);
    sandbox.line("check ./d --unique id --snapshot 0").exits(1);
}
