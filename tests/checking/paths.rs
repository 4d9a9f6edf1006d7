//! A path in place of a table, claims in flags, and `--rows-to`.

use std::collections::HashMap;

use super::{VERSION_1, files_read, found, table_over, text_table};
use crate::support::Sandbox;

const USERS: &str = "id,Full Name\n1,Ann\n2,Bo\n2,Cy\n,Di\n";

/// The same orders as Parquet in `lake/orders/dt=…`, as ORC, as Hive's text, and in a CSV.
fn lake() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("users.csv", USERS);
    sandbox.write(
        "orders.csv",
        "id,user,dt\n10,1,2024-01-01\n11,2,2024-01-01\n10,7,2024-01-02\n12,,2024-01-02\n",
    );
    for (name, format) in [("orders", "parquet"), ("orc", "orc"), ("text", "textfile")] {
        sandbox
            .line(&format!("-w lake load {name} orders.csv --partition-by dt --stored-as {format}"))
            .exits(0);
    }
    sandbox
}

#[test]
fn one_line_gives_a_verdict_on_a_folder_a_file_or_a_glob() {
    let sandbox = lake();
    for path in ["lake/orders", "lake/orc/", "lake/orders/*/0*", "./orders.csv", "./ord*.csv"] {
        let checked = sandbox
            .check(&[
                path,
                "--unique",
                "id",
                "--unique",
                "id,dt",
                "--not-null",
                "user,dt",
                "--references",
                "user=./users.csv(id)",
            ])
            .exits(1);
        let counts = ["duplicate-key", "null-key", "orphan-key"].map(|rule| {
            checked
                .findings(rule)
                .iter()
                .map(|found| found["count"].as_u64().unwrap())
                .collect::<Vec<_>>()
        });
        assert_eq!(counts, [[1]; 3], "{checked}");
        assert_eq!(
            sandbox.rows(&format!("SELECT sum(id), max(o.dt) FROM '{path}' o")),
            ["43,2024-01-02"]
        );
    }
    sandbox
        .line("check lake/text --primary-key c1")
        .exits(1)
        .prints("c1=10 is at dt=2024-01-01/000000_0 row 1 and dt=2024-01-02/000000_0 row 1");
    sandbox
        .line("check lake/orders/dt=2024-01-02/000000_0 --primary-key id")
        .exits(0)
        .prints("2 rows in 1 file");
    sandbox.check(&["lake/orders", "--unique", "id", "--where", "dt = '2024-01-02'"]).exits(0);
    sandbox.check(&["./users.csv", "--unique", "Full Name"]).exits(0);
    assert_eq!(sandbox.rows("SELECT count(*) FROM 'lake/orders' o JOIN 'users.csv' u ON o.`user` = u.id WHERE dt = '2024-01-01'"), ["3"]);
    assert!(!sandbox.path("warehouse").exists());
}

#[test]
fn a_claim_that_cannot_be_made_exits_2() {
    let sandbox = lake();
    sandbox.line("check ./users.csv --unique idd").exits(2).says("did you mean `id`");
    sandbox.line("check ./user.csv --unique id").exits(2).says("did you mean `users.csv`");
    sandbox.line("check ./users.csv ./gone.csv --unique id").exits(2).prints("duplicate-key");
    sandbox.line("check ./users.csv --references id").exits(2).says("COLUMNS=PARENT(COLUMNS)");
    sandbox
        .line("check ./users.csv --references full_name=lake/orders(id)")
        .exits(2)
        .says("give them one type");
    sandbox
        .line("check lake/orders --unique id --rows-to lake/orders/bad")
        .exits(2)
        .says("lies in the table");
}

#[test]
fn a_claim_on_a_named_table_lasts_one_run_and_its_proof_longer() {
    let sandbox = lake();
    let check = |flags: &str| sandbox.line(&format!("-w lake check orders --format json{flags}"));
    assert_eq!(files_read(&check(" --unique user").exits(0)), 2);
    assert_eq!(found(&check(" --unique id --references user=./users.csv(id)").exits(1)).len(), 2);
    check(" --references id=orc(id)").exits(0);
    assert!(found(&check("").exits(0)).is_empty());
    assert_eq!(files_read(&check(" --unique user").exits(0)), 0);
    sandbox.write("more.csv", "id,user,dt\n13,9,2024-01-03\n");
    sandbox.line("-w lake load orders more.csv").exits(0);
    check("").exits(0);
    assert_eq!(files_read(&check(" --unique user").exits(0)), 1);
}

#[test]
fn every_kind_of_offending_row_is_written_with_its_place() {
    let ddl = text_table(
        "k INT, v INT",
        "PARTITIONED BY (p INT) CLUSTERED BY (k) SORTED BY (k) INTO 2 BUCKETS",
        VERSION_1,
    );
    let sandbox =
        table_over(&ddl, &[("p=1/000000_0", "2,1 4,\\N 5,1"), ("p=1/000001_0", "3,9 1,2")]);
    sandbox.write("known.csv", "v\n1\n2\n");
    sandbox
        .line("check t --unique v --not-null v --references v=./known.csv --rows-to bad")
        .exits(1)
        .says("wrote 6 rows");
    let written =
        "SELECT skep_rule, skep_file, skep_row, k, p FROM 'bad/offending-default.t.parquet'";
    assert_eq!(
        sandbox.sorted_rows(written),
        [
            "duplicate-key,p=1/000000_0,1,2,1",
            "duplicate-key,p=1/000000_0,3,5,1",
            "misplaced-row,p=1/000000_0,3,5,1",
            "null-key,p=1/000000_0,2,4,1",
            "orphan-key,p=1/000001_0,1,3,1",
            "unsorted-file,p=1/000001_0,2,1,1"
        ]
    );
    sandbox.line("check t --only files --rows-to bad").exits(0);
    assert_eq!(sandbox.rows(written), [""; 0]);
}

#[test]
fn the_rows_of_repeated_keys_are_those_of_a_plain_count_within_little_memory() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(19));
    let keys: Vec<_> = (0..60_000).map(|_| (random.u32(..300), random.u32(..300))).collect();
    for (file, keys) in keys.chunks(25_000).enumerate() {
        sandbox.write(
            &format!("in/{file}.csv"),
            keys.iter().fold("a,b\n".to_owned(), |text, (a, b)| text + &format!("{a},b{b}\n")),
        );
    }
    let mut counts = HashMap::new();
    keys.iter().for_each(|key| *counts.entry(key).or_insert(0) += 1);
    let repeated = keys.iter().enumerate().filter(|(_, key)| counts[key] > 1);
    let expected: Vec<_> = repeated
        .map(|(at, (a, b))| format!("{}.csv,{},{a},b{b}", at / 25_000, at % 25_000 + 1))
        .collect();
    sandbox.line("check in/ --unique a,b --rows-to bad --memory 1M").exits(1);
    assert_eq!(
        sandbox.rows("SELECT skep_file, skep_row, a, b FROM 'bad/' ORDER BY 1, 2"),
        expected
    );
}
