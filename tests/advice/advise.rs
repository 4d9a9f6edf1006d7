use std::fs;
use std::os::unix::fs::FileExt;

use serde_json::Value;

use super::fill;
use crate::support::Sandbox;

const MB: u64 = 1_000_000;

fn advice(sandbox: &Sandbox, kind: &str) -> Vec<Value> {
    let all = sandbox.run(&["advise", "--format", "json"]).exits(0).json();
    all["advice"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|piece| piece["kind"] == kind)
        .cloned()
        .collect()
}

fn texts<'a>(piece: &'a Value, field: &str) -> Vec<&'a str> {
    piece[field].as_array().unwrap().iter().map(|text| text.as_str().unwrap()).collect()
}

/// Does what the one piece of advice of a kind says, after checking that it has the phrases.
#[track_caller]
fn follow(sandbox: &Sandbox, kind: &str, phrases: &[&str]) {
    let pieces = advice(sandbox, kind);
    let [piece] = &pieces[..] else { panic!("{kind}: {pieces:#?}") };
    for phrase in phrases {
        assert!(piece.to_string().contains(phrase), "{phrase:?} is not in {piece:#}");
    }
    sandbox.sql(&texts(piece, "statements").join(";"));
    for command in texts(piece, "commands") {
        sandbox.run(&command.split(' ').skip(1).collect::<Vec<_>>()).exits(0);
    }
}

/// Grows every Parquet file of a table by a hole before its footer, which takes no space.
fn inflate(sandbox: &Sandbox, table: &str, size: u64) {
    sandbox.sql(&format!("ALTER TABLE {table} SET TBLPROPERTIES ('EXTERNAL'='TRUE')"));
    let table = table.replace('.', ".db/");
    for name in sandbox.files(&format!("warehouse/{table}")) {
        let path = sandbox.path(&format!("warehouse/{table}/{name}"));
        let bytes = fs::read(&path).unwrap();
        let file = fs::OpenOptions::new().write(true).open(path).unwrap();
        file.write_all_at(&bytes, size - bytes.len() as u64).unwrap();
    }
}

#[test]
fn the_bucket_count_follows_the_size() {
    for (buckets, file_size, advised) in
        [(32, 64 * MB, Some(4)), (1, 3000 * MB, Some(8)), (3, 500 * MB, None)]
    {
        let sandbox = Sandbox::with(&format!(
            "CREATE TABLE t (id INT) CLUSTERED BY (id) SORTED BY (id) INTO {buckets} BUCKETS"
        ));
        fill(&sandbox, "t", "id", 500, |n| n.to_string());
        inflate(&sandbox, "t", file_size);
        let statement = |count| format!("SORTED BY (`id` ASC) INTO {count} BUCKETS\n");
        let run = sandbox.run(&["advise", "t"]).exits(0);
        match advised {
            Some(count) => drop(run.prints(&statement(count)).says("1 piece of advice")),
            None => assert_eq!(run.says("nothing to advise").stdout, ""),
        }
    }
}

#[test]
fn a_new_layout_is_not_done_until_it_is_repaired() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t (id INT) PARTITIONED BY (p INT) CLUSTERED BY (id) INTO 4 BUCKETS",
    );
    fill(&sandbox, "t", "id,p", 50, |n| format!("{n},1"));
    sandbox.sql("ALTER TABLE t CLUSTERED BY (id) INTO 1 BUCKETS");
    follow(&sandbox, "old-layout", &["1 partition"]);
    assert_eq!(sandbox.run(&["advise"]).exits(0).stdout, "");
}

#[test]
fn small_partitions_are_merged_and_large_ones_split() {
    let days = |days: usize, size: Option<u64>| {
        let sandbox =
            Sandbox::with("CREATE TABLE t (id INT, region STRING) PARTITIONED BY (dt DATE)");
        let day = |n: usize| format!("2024-{:02}-{:02}", 1 + n % days / 25, 1 + n % days % 25);
        fill(&sandbox, "t", "id,region,dt", 500, |n| format!("{n},r{},{}", n % 7, day(n)));
        size.into_iter().for_each(|size| inflate(&sandbox, "t", size));
        sandbox
    };
    for (sandbox, kind, phrase, copy, partitions) in [
        (
            days(125, None),
            "small-partitions",
            "125 of 125 partitions hold under 50.0 MB",
            "t_merged",
            None,
        ),
        (
            days(50, Some(45 * MB)),
            "small-partitions",
            "2 partitions of 1.1 GB",
            "t_merged",
            Some(2),
        ),
        (
            days(2, Some(7000 * MB)),
            "large-partitions",
            "region has about 7 values",
            "t_split",
            Some(14),
        ),
    ] {
        follow(&sandbox, kind, &[phrase]);
        let rows = |table| sandbox.sorted_rows(&format!("SELECT id, region, dt FROM {table}"));
        assert_eq!(rows(copy), rows("t"));
        assert_eq!(sandbox.files(&format!("warehouse/{copy}")).len(), partitions.unwrap_or(1));
    }
}

#[test]
fn a_poor_bucket_key_is_named_with_its_figures() {
    let keyed = |key: fn(usize) -> String| {
        let sandbox = Sandbox::with(
            "CREATE TABLE t (id INT, k STRING) PARTITIONED BY (p STRING) CLUSTERED BY (k) INTO 8 BUCKETS",
        );
        fill(&sandbox, "t", "id,k,p", 1000, |n| format!("{n},{},it's", key(n)));
        sandbox
    };
    let hot = keyed(|n| if n < 600 { "o'hot".into() } else { n.to_string() });
    follow(&hot, "hot-key", &["600 rows (60%)", "SKEWED BY (k)"]);
    let nulls = keyed(|n| if n < 600 { String::new() } else { n.to_string() });
    follow(&nulls, "hot-key", &["NULL has 600 rows", "CLUSTERED BY (id)"]);
    let few = keyed(|n| (n % 3).to_string());
    follow(&few, "few-values", &["only 3 values for 8 buckets", "id has at least 1,000 values"]);
    for sandbox in [hot, nulls, few, keyed(|n| n.to_string())] {
        assert_eq!([advice(&sandbox, "hot-key"), advice(&sandbox, "few-values")].concat(), [""; 0]);
    }
}

#[test]
fn tables_that_share_a_key_are_made_to_pair() {
    for (definition, reason, table) in [
        (
            "(a BIGINT, b INT) CLUSTERED BY (a, b) INTO 6 BUCKETS",
            "neither bucket count divides",
            "small",
        ),
        ("(a BIGINT, b INT) CLUSTERED BY (b, a) INTO 4 BUCKETS", "key order differs", "small"),
        (
            "(a BIGINT, b INT) CLUSTERED BY (a, b) INTO 2 BUCKETS TBLPROPERTIES ('bucketing_version'='1')",
            "hashes differ",
            "small",
        ),
        (
            "(a BIGINT, b INT) USING parquet CLUSTERED BY (a, b) INTO 4 BUCKETS",
            "Spark",
            "small_paired",
        ),
        ("(a INT, b INT) CLUSTERED BY (a, b) INTO 4 BUCKETS", "key types differ", "small_paired"),
    ] {
        let sandbox = Sandbox::with(&format!(
            "CREATE TABLE big (a BIGINT, b INT) CLUSTERED BY (a, b) SORTED BY (a, b) INTO 4 BUCKETS;
             CREATE TABLE small {definition}; INSERT INTO small VALUES (1, 1), (2, 2)"
        ));
        fill(&sandbox, "big", "a,b", 2000, |n| format!("{n},{n}"));
        sandbox.run(&["advise", "big"]).prints(reason);
        follow(&sandbox, "unpaired", &[reason]);
        let plan = sandbox
            .sql(&format!("EXPLAIN SELECT * FROM big x JOIN {table} y ON x.a = y.a AND x.b = y.b"));
        assert!(
            plan.contains("strategy=sort-merge-bucket") || plan.contains("strategy=bucket-map"),
            "{definition}: {plan}"
        );
    }
}

#[test]
fn keys_and_indexes_are_brought_into_use() {
    let sandbox = Sandbox::with(
        "CREATE DATABASE ods; CREATE TABLE ods.t (id INT, `a b` INT); INSERT INTO ods.t VALUES (1, 1), (2, 2);
         ALTER TABLE ods.t ADD CONSTRAINT pk PRIMARY KEY (id) DISABLE NOVALIDATE RELY;
         ALTER TABLE ods.t ADD CONSTRAINT other UNIQUE (`a b`) DISABLE NOVALIDATE NORELY;
         CREATE INDEX i ON TABLE ods.t (id) AS 'COMPACT' WITH DEFERRED REBUILD",
    );
    follow(&sandbox, "stale-index", &["not built", "ALTER INDEX i ON ods.t REBUILD"]);
    follow(&sandbox, "unproven-key", &["pk", "skep check ods.t"]);
    follow(&sandbox, "unused-key", &["other", "DISABLE VALIDATE RELY"]);
    assert_eq!(sandbox.run(&["advise", "ods.*"]).exits(0).stdout, "");

    sandbox.sql("INSERT INTO ods.t VALUES (1, 3)");
    sandbox.check(&[]).exits(1);
    sandbox.run(&["advise"]).exits(0).prints("is RELY but false").prints("NORELY;");
    sandbox.run(&["advise", "ods.u"]).exits(2).says("ods.u");
}

#[test]
fn only_what_pays_is_advised_and_the_most_valuable_first() {
    let sandbox = Sandbox::with("CREATE DATABASE ods;
         CREATE TABLE ods.big (user_id INT, name STRING) CLUSTERED BY (user_id) INTO 4 BUCKETS;
         CREATE TABLE flat (user_id INT, name STRING);
         CREATE TABLE days (id INT) PARTITIONED BY (p INT) CLUSTERED BY (id) INTO 8 BUCKETS;
         CREATE TABLE cities (name STRING) CLUSTERED BY (name) INTO 3 BUCKETS;
         CREATE TABLE rivers (name STRING) CLUSTERED BY (name) INTO 4 BUCKETS;
         CREATE TABLE huge (id INT) CLUSTERED BY (id) INTO 2 BUCKETS;
         FROM (SELECT explode(sequence(1, 99)) AS n) numbers
         INSERT INTO ods.big SELECT n, n INSERT INTO flat SELECT n, n INSERT INTO days SELECT n, n % 5
         INSERT INTO cities SELECT n INSERT INTO rivers SELECT n INSERT INTO huge SELECT n");
    assert_eq!(sandbox.line("advise").exits(0).stdout, "");
    inflate(&sandbox, "ods.big", 30 * MB);
    inflate(&sandbox, "flat", 30 * MB);
    inflate(&sandbox, "huge", 4000 * MB);
    let advised =
        sandbox.line("advise").exits(0).prints("flat is not bucketed by (user_id)").stdout;
    let kinds: Vec<_> = advised
        .lines()
        .filter_map(|line| line.strip_prefix("advice[")?.split(':').next())
        .collect();
    assert_eq!(kinds, ["bucket-count] default.huge", "unpaired] default.flat"]);
    // Other catalogs may declare the buckets of an external table, so it is copied.
    assert!(
        advised.contains("CREATE TABLE `huge_rebucketed`") && !advised.contains("ALTER TABLE huge"),
        "{advised}"
    );
}
