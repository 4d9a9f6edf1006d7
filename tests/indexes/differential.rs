//! Indexed against plain answers, over random predicates and files that change behind skep's back.

use std::fs::{self, File};
use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;
use itertools::Itertools;

use super::NO_INDEXES;
use crate::support::Sandbox;

const COLUMNS: &str =
    "(id INT, k INT, s STRING, b TINYINT, c STRING, d DATE, f DOUBLE, m DECIMAL(8,2))";
const INDEXES: &str = "
    CREATE INDEX on_s ON TABLE t (s, d) AS 'COMPACT';
    CREATE INDEX on_f ON TABLE t (f) AS 'COMPACT';
    CREATE INDEX on_k ON TABLE t (k) AS 'AGGREGATE'
        IDXPROPERTIES ('AGGREGATES'='count(k),avg(m),avg(id),min(s),max(m)');
    CREATE INDEX on_b ON TABLE t (b) AS 'BITMAP';
    CREATE INDEX on_c ON TABLE t (c) AS 'BITMAP';";
const SPARE_FILES: usize = 8;
const QUERIES: usize = 24;

fn literal(column: &str, random: &mut Rng) -> String {
    match column {
        _ if random.u8(..12) == 0 => "NULL".to_owned(),
        "id" => random.u32(..1000).to_string(),
        "k" => random.i32(-3..12).to_string(),
        "s" => format!("'{}{}'", ["", "a", "é"][random.usize(..3)], random.u8(..9)),
        "b" => random.u8(..5).to_string(),
        "c" => ["''", "'x'", "'y'", "'z'"][random.usize(..4)].to_owned(),
        "d" => format!("DATE '2024-01-0{}'", random.u8(1..6)),
        "f" => format!(
            "CAST('{}' AS DOUBLE)",
            ["0.0", "-0.0", "NaN", "1.5", "-2", "7", "8"][random.usize(..7)]
        ),
        "m" => format!("{}.25", random.i32(-50..50)),
        _ => random.u8(..3).to_string(),
    }
}

fn predicate(columns: &[&str], depth: u8, random: &mut Rng) -> String {
    if depth > 0 && random.bool() {
        let [left, right] = [(); 2].map(|()| predicate(columns, depth - 1, random));
        return match random.u8(..5) {
            0 => format!("NOT ({left})"),
            1 | 2 => format!("({left} AND {right})"),
            _ => format!("({left} OR {right})"),
        };
    }
    let column = columns[random.usize(..columns.len())];
    let [a, b] = [(); 2].map(|()| literal(column, random));
    match random.u8(..11) {
        0 => format!("{column} IS NULL"),
        1 => format!("{column} IS NOT NULL"),
        2 => format!("{column} IN ({a}, {b})"),
        3 => format!("{column} NOT IN ({a}, {b})"),
        4 => format!("{column} BETWEEN {a} AND {b}"),
        other => {
            format!("{column} {} {a}", ["=", "=", "<>", "<", ">=", "<=>"][usize::from(other) - 5])
        }
    }
}

fn query(random: &mut Rng) -> String {
    let (select, columns, groups): (_, &[&str], _) = match random.u8(..6) {
        0 => ("count(*)", &["b", "c", "p"], ""),
        1 => ("p, count(*)", &["b", "c", "s", "d", "f", "k"], "GROUP BY p"),
        2 => (
            "k, count(*), count(k), count(m), sum(m), avg(m), min(s), max(m)",
            &["k", "p"],
            "GROUP BY k",
        ),
        3 => ("count(*), sum(id), avg(id), count(DISTINCT k), min(k)", &["k", "p"], ""),
        _ => ("*", &["id", "k", "s", "b", "c", "d", "f", "p"], ""),
    };
    format!("SELECT {select} FROM t WHERE {} {groups}", predicate(columns, 3, random))
}

/// The sorted rows of each query.
fn answers(sandbox: &Sandbox, settings: &str, queries: &[String]) -> Vec<Vec<String>> {
    let output =
        sandbox.sql(&format!("{settings} {}", queries.iter().format("; SELECT 'end' AS `end`;")));
    let rows = |answer: &str| answer.lines().map(str::to_owned).sorted().collect();
    output.split("end\nend\n").map(rows).collect()
}

fn compare_in(format: &str, seed: u64) {
    let random = &mut Rng::with_seed(seed);
    let mut row = |n: usize| {
        let cells = ["id", "k", "s", "b", "c", "d", "f", "m"].map(|column| literal(column, random));
        format!("({}, {})", cells.join(", "), n % SPARE_FILES)
    };
    let rows = (0..40 * SPARE_FILES).map(&mut row).join(", ");
    let sandbox = Sandbox::with(&format!(
        "CREATE TABLE spare {COLUMNS} PARTITIONED BY (n INT) STORED AS {format};
         INSERT INTO spare PARTITION (n) VALUES {rows}"
    ));
    let spares = sandbox.files("warehouse/spare");
    let put = |name: &str, random: &mut Rng| {
        let spare =
            sandbox.path(&format!("warehouse/spare/{}", spares[random.usize(..spares.len())]));
        let file =
            File::open(sandbox.write(&format!("t/{name}"), fs::read(spare).unwrap())).unwrap();
        file.set_modified(UNIX_EPOCH + Duration::from_secs(1_000_000_000)).unwrap();
    };
    for name in ["p=0/a", "p=0/b", "p=0/c", "p=1/a", "p=1/b", "p=__HIVE_DEFAULT_PARTITION__/a"] {
        put(name, random);
    }
    sandbox.sql(&format!(
        "CREATE EXTERNAL TABLE t {COLUMNS} PARTITIONED BY (p INT) STORED AS {format} LOCATION '{}'; {INDEXES}",
        sandbox.path("t").display()
    ));

    let mut indexed = 0;
    for round in 0..4 {
        if round > 0 {
            let files = sandbox.files("t");
            put(&files[random.usize(..files.len())], random);
            put(&format!("p={}/new{round}", random.u8(..3)), random);
            fs::remove_file(sandbox.path("t").join(&files[random.usize(..files.len())])).unwrap();
        }
        if round == 2 {
            let names =
                ["s", "f", "k", "b", "c"].map(|key| format!("ALTER INDEX on_{key} ON t REBUILD;"));
            sandbox.sql(&names.concat());
        }
        let queries = (0..QUERIES).map(|_| query(random)).collect_vec();
        let (ours, plain) =
            (answers(&sandbox, "", &queries), answers(&sandbox, NO_INDEXES, &queries));
        assert_eq!(ours.len(), QUERIES);
        for (query, (ours, plain)) in queries.iter().zip(ours.iter().zip(&plain)) {
            assert_eq!(ours, plain, "seed {seed}, round {round}: {query}");
        }
        let explained = queries.iter().map(|query| format!("EXPLAIN {query};")).join("");
        indexed += sandbox.sql(&explained).matches(" index=").count();
    }
    assert!(indexed > QUERIES, "only {indexed} scans used an index");
    assert_eq!(sandbox.check(&["t", "--full"]).exits(0).rules(), ["stale-index"]);
}

#[test]
fn indexes_change_no_answer_on_parquet() {
    compare_in("PARQUET", 1);
}

#[test]
fn indexes_change_no_answer_on_orc() {
    compare_in("ORC", 2);
}

#[test]
fn indexes_change_no_answer_on_text() {
    compare_in("TEXTFILE", 3);
}

mod long {
    #[test]
    #[ignore = "takes minutes in a debug build"]
    fn indexes_change_no_answer_under_many_seeds() {
        (10..100).for_each(|seed| {
            super::compare_in(["PARQUET", "ORC", "TEXTFILE"][seed % 3], seed as u64)
        });
    }
}
