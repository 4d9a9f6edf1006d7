//! Other SerDes, codecs and properties. The expected rows are those of Hive 2.3.9 and Spark 4.0.5.

use std::fs;
use std::sync::Arc;

use arrow::array::Float64Array;

use super::{declare, from_hive, integers, parquet, set};
use crate::support::Sandbox;

fn over(content: impl AsRef<[u8]>, definition: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("x/000000_0", content);
    declare(&sandbox, definition);
    sandbox
}

/// The rows with `|` between their values, so that quotes and NULLs show.
fn shown(sandbox: &Sandbox, columns: &str) -> Vec<String> {
    let values: Vec<_> =
        columns.split(' ').map(|name| format!("nvl(CAST({name} AS STRING), 'NULL')")).collect();
    let query = format!("SELECT concat_ws('|', {}) AS v FROM t", values.join(", "));
    let rows = sandbox.run(&["sql", "--format", "json", "-e", &query]).exits(0).json();
    rows.as_array().unwrap().iter().map(|row| row["v"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn opencsv_is_read_as_hive_reads_it() {
    let cases = [
        (r#""a,1","say ""hi""","x\"y""#, r#"a,1|say "hi"|x"y"#),
        (r#","","#, "||"),
        ("only", "only|NULL|NULL"),
        ("", "NULL|NULL|NULL"),
        (r#"ab"c"d,e\f,"g\\h""#, r#"abc"d|ef|g\h"#),
        (r#"  "padded",x y ,"q" "#, r#"  padded|x y |q" "#),
        ("1,2,3,4", "1|2|3"),
    ];
    let text = format!("a,b,c\n{}", cases.map(|(line, _)| line).join("\n"));
    let sandbox = over(
        text,
        "(a STRING, b STRING, c STRING) ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'",
    );
    set(&sandbox, "skip.header.line.count", "1");
    assert_eq!(shown(&sandbox, "a b c"), cases.map(|(_, row)| row));
    sandbox.check(&[]).exits(0);
    sandbox.try_sql("INSERT INTO t VALUES ('a', 'b', 'c')").exits(2).says("does not write CSV");
    sandbox.write("x/000000_0", "a,b,c\n1,\"two\nlines\",3\n");
    sandbox.try_sql("SELECT a FROM t").exits(2).says("line 2").says("cannot span lines");
}

#[test]
fn sparks_csv_and_json_are_read_as_spark_reads_them() {
    let text = "id,s,ts\n1,\"a,\\\"b\\\"\",2024-01-02T03:04:05.678+01:00\n\n2,,2024-01-02 03:04:05\n3,\"\",\n4,NA,\n5, x\\y ,\n6\n";
    let sandbox = over(
        text,
        "(id INT, s STRING, ts TIMESTAMP) USING csv OPTIONS (header 'true', nullValue 'NA')",
    );
    let rows = [
        "1|a,\"b\"|2024-01-02 02:04:05.678",
        "2|NULL|2024-01-02 03:04:05",
        "3||NULL",
        "4|NULL|NULL",
        "5| x\\y |NULL",
        "6|NULL|NULL",
    ];
    assert_eq!(shown(&sandbox, "id s ts"), rows);
    set(&sandbox, "multiLine", "true");
    assert_eq!(sandbox.check(&[]).exits(1).prints("multiLine").rules(), ["unsupported-layout"]);

    let text = r#"{"id":1,"m":{"b":1.50,"a":null},"p":{"x":[1,null],"z":0},"ts":"2024-01-02T03:04:05.678Z","s":"\u00e9"}

{"id":2,"ts":1700000000,"s":{"k":1},"other":3}"#;
    let sandbox = over(
        text,
        "(id INT, m MAP<STRING,DECIMAL(5,2)>, p STRUCT<x:ARRAY<INT>>, ts TIMESTAMP, s STRING) USING json",
    );
    let rows =
        ["1|1.5|2|1|2024-01-02 03:04:05.678|é", "2|NULL|-1|NULL|2023-11-14 22:13:20|{\"k\":1}"];
    assert_eq!(shown(&sandbox, "id m['b'] nvl(size(p.x),-1) p.x[0] ts s"), rows);
}

#[test]
fn json_keys_are_mapped_and_a_bad_line_is_an_error_unless_the_table_allows_it() {
    let serde = "ROW FORMAT SERDE 'org.openx.data.jsonserde.JsonSerDe' WITH SERDEPROPERTIES ('mapping.ts'='timestamp')";
    let sandbox =
        over("{\"ID\":1,\"timestamp\":7}\n{broken\n", &format!("(id INT, ts INT) {serde}"));
    sandbox.try_sql("SELECT * FROM t").exits(2).says("line 2");
    set(&sandbox, "ignore.malformed.json", "true");
    assert_eq!(shown(&sandbox, "id ts"), ["1|7", "NULL|NULL"]);
    assert_eq!(sandbox.check(&[]).exits(1).rules(), ["schema-mismatch"]);
}

#[test]
fn avro_is_a_table_and_an_input_and_is_not_read_in_part() {
    let columns = "id INT, t TINYINT, s VARCHAR(5), m DECIMAL(9,2), d DATE, ts TIMESTAMP, a ARRAY<INT>, k MAP<STRING,STRING>, p STRUCT<x:DOUBLE>";
    let sandbox = from_hive("avro", &format!("({columns}) STORED AS AVRO"));
    set(&sandbox, "skep.timestamp.zone", "Asia/Shanghai");
    set(&sandbox, "skep.calendar", "julian");
    assert_eq!(
        shown(&sandbox, "id t s m d ts a[1] k['k'] p.x"),
        ["1|2|abc|1.5|0001-01-01|2024-07-01 12:00:00.123|2|v|0.5"]
    );
    sandbox.check(&[]).exits(0);
    sandbox.run(&["load", "copy", "x", "--stored-as", "orc"]).exits(0);
    assert_eq!(
        sandbox.rows("SELECT s, m, a[0], ts FROM copy"),
        ["abc,1.50,1,2024-07-01 04:00:00.123"]
    );
    let whole = fs::read(sandbox.path("x/000000_0")).unwrap();
    sandbox.write("x/000000_0", &whole[..whole.len() - 20]);
    sandbox.try_sql("SELECT count(*) FROM t").exits(2).says("cut short");
}

#[test]
fn every_stream_of_each_of_hadoops_codecs_is_read() {
    let sandbox = from_hive("codecs", "(id INT) PARTITIONED BY (codec STRING)");
    for name in sandbox.files("x") {
        let path = format!("x/{name}");
        sandbox.write(&path, fs::read(sandbox.path(&path)).unwrap().repeat(2));
    }
    assert_eq!(
        sandbox.sorted_rows("SELECT codec, sum(id) FROM t GROUP BY codec"),
        ["bzip2,12", "deflate,12", "lz4,12", "snappy,12"]
    );
    for name in sandbox.files("x") {
        let (path, whole) = (format!("x/{name}"), fs::read(sandbox.path("x").join(&name)).unwrap());
        sandbox.write(&path, &whole[..whole.len() - 3]);
    }
    assert_eq!(sandbox.check(&[]).exits(1).findings("unreadable-file").len(), 4);
}

#[test]
fn text_is_read_and_written_in_its_declared_encoding() {
    let text = b"1,caf\xe9,25/03/2024 10:00,a,b\n2,\x80,2024-03-26 11:00:00,\n";
    let sandbox = over(
        text,
        "(id INT, s STRING, ts TIMESTAMP, rest STRING) ROW FORMAT DELIMITED FIELDS TERMINATED BY ','",
    );
    sandbox.try_sql("SELECT count(DISTINCT s) FROM t").exits(2).says("line 1 is not UTF-8");
    set(&sandbox, "serialization.encoding", "ISO-8859-1");
    set(&sandbox, "timestamp.formats", "dd/MM/yyyy HH:mm");
    set(&sandbox, "serialization.last.column.takes.rest", "true");
    assert_eq!(
        shown(&sandbox, "id hex(s) ts rest"),
        ["1|636166C3A9|2024-03-25 10:00:00|a,b", "2|C280|2024-03-26 11:00:00|"]
    );
    sandbox.sql("INSERT INTO t VALUES (3, 'ÿ', NULL, '')");
    assert_eq!(fs::read(sandbox.path("x/000000_0_copy_1")).unwrap(), b"3,\xff,\\N,\n");
    sandbox.try_sql("INSERT INTO t VALUES (4, '€', NULL, '')").exits(2).says("has no '€'");
}

#[test]
fn columns_match_by_position_when_the_table_says_so() {
    let sandbox = over(
        parquet(&[("a", integers(&[1])), ("b", integers(&[2]))], &[]),
        "(b BIGINT, c BIGINT) STORED AS PARQUET",
    );
    assert_eq!(sandbox.check(&[]).exits(0).rules(), ["missing-column"]);
    set(&sandbox, "parquet.column.index.access", "true");
    assert_eq!(sandbox.rows("SELECT * FROM t"), ["1,2"]);
    assert_eq!(sandbox.check(&[]).exits(0).rules(), [""; 0]);
}

#[test]
fn integers_and_floats_read_as_each_other_only_while_no_value_changes() {
    let sandbox =
        over(parquet(&[("a", integers(&[5, (1 << 53) + 1]))], &[]), "(a DOUBLE) STORED AS PARQUET");
    sandbox.try_sql("SELECT a FROM t").exits(2).says("9007199254740993");
    let floats =
        |value| parquet(&[("a", Arc::new(Float64Array::from(vec![Some(value), None])))], &[]);
    let sandbox = over(floats(5.0), "(a BIGINT) STORED AS PARQUET");
    assert_eq!(sandbox.rows("SELECT a FROM t"), ["5", ""]);
    sandbox.write("x/000000_0", floats(5.5));
    sandbox.try_sql("SELECT a FROM t").exits(2).says("5.5");
}
