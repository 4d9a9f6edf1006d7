//! Every command on tables and inputs in S3.

use super::{Lake, noise, table};

#[test]
#[ignore = "needs SeaweedFS"]
fn the_main_job_runs_with_awkward_partition_values() {
    let lake = Lake::new();
    let values = ["10:02", "50%", "a b", "a+b", "a/b", "é"];
    let lines = (0..60).map(|id| format!("{id},{},{}\n", id % 5, values[id % 6]));
    lake.put("in/orders.csv", format!("id,shop,dt\n{}", lines.collect::<String>()));
    lake.rows(
        "CREATE DATABASE d LOCATION 's3a://LAKE/d'; USE d;
         CREATE TABLE orders (id INT, shop INT, PRIMARY KEY (id)) PARTITIONED BY (dt STRING)
           CLUSTERED BY (id) SORTED BY (id) INTO 2 BUCKETS;
         CREATE TABLE notes (id INT, note STRING) CLUSTERED BY (id) SORTED BY (id) INTO 4 BUCKETS STORED AS ORC;
         INSERT INTO notes VALUES (1, 'one'), (4, 'four'), (99, 'none');
         CREATE INDEX by_shop ON TABLE orders (shop) AS 'COMPACT'",
    );
    lake.run("load d.orders s3://LAKE/in").exits(0);
    let names = ["10%3A02", "50%25", "a b", "a%2Fb", "a+b", "é"];
    let keys = names.map(|name| [0, 1].map(|bucket| format!("dt={name}/00000{bucket}_0")));
    assert_eq!(lake.keys("d/orders"), keys.concat());

    let join = "SELECT dt, note FROM d.orders o JOIN d.notes n ON o.id = n.id ORDER BY 1";
    assert_eq!(lake.rows(join), ["50%,one", "a/b,four"]);
    lake.try_sql(&format!("EXPLAIN {join}")).prints("strategy=sort-merge-bucket");
    let lookup = "SELECT id FROM d.orders WHERE shop = 4 AND dt = 'a/b' ORDER BY 1";
    assert_eq!(lake.rows(lookup), ["4", "34"]);
    lake.try_sql("SHOW CREATE TABLE d.orders").prints(&format!("s3a://{}/d/orders", lake.bucket));

    lake.try_sql("INSERT INTO d.orders VALUES (4, 0, 'new')").exits(1);
    lake.rows("INSERT INTO d.orders VALUES (60, 4, 'a/b'); ALTER TABLE d.orders DROP PARTITION (dt='50%')");
    assert_eq!(lake.rows(lookup), ["4", "34", "60"]);
    assert_eq!(lake.rows("SHOW PARTITIONS d.orders").len(), 5);
    assert_eq!(lake.run("check d.orders d.notes --full --format json").exits(0).rules(), [""; 0]);
    lake.run("inspect s3://LAKE/d/orders").exits(0).prints("INTO 2 BUCKETS");

    lake.rows("DROP DATABASE d CASCADE");
    lake.run("gc --all").exits(0);
    assert_eq!(lake.keys("d"), [""; 0]);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn an_unchanged_table_of_over_a_thousand_objects_is_checked_by_listing_alone() {
    let lake = Lake::new();
    let lines = (0..2200).map(|id| format!("{id}\n"));
    lake.sandbox.write("in.csv", format!("id\n{}", lines.collect::<String>()));
    let layout =
        "t (id INT) CLUSTERED BY (id) INTO 1100 BUCKETS STORED AS TEXTFILE LOCATION 's3://LAKE/t'";
    lake.rows(&format!("CREATE TABLE {layout}"));
    lake.run("load t in.csv").exits(0);
    assert_eq!(lake.keys("t").len(), 1100);

    let neighbour = lake.neighbour();
    neighbour
        .rows(&format!("CREATE EXTERNAL TABLE {layout} TBLPROPERTIES ('bucketing_version'='2')"));
    assert_eq!(
        neighbour.run("check t --format json").exits(0).json()["summary"]["rows_read"],
        2200
    );
    for warehouse in [&lake, &neighbour] {
        warehouse.proxy.take_requests();
        assert_eq!(
            warehouse.run("check t --format json").exits(0).json()["summary"]["files_reused"],
            1100
        );
        let requests = warehouse.proxy.take_requests();
        assert!(requests.iter().all(|(line, _)| line.contains("list-type=2")), "{requests:?}");
    }
    lake.rows("DROP TABLE t PURGE");
    assert_eq!(lake.keys("t"), [""; 0]);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_large_file_goes_up_in_parts_and_a_query_fetches_only_its_columns() {
    let (lake, text) = (Lake::new(), noise(10_000));
    let lines = (0..1000).map(|id| format!("{id},{id}{text}\n"));
    lake.put("in.csv", format!("id,v\n{}", lines.collect::<String>()));
    lake.rows(
        "CREATE TABLE t (id INT, v STRING) LOCATION 's3://LAKE/t'
         TBLPROPERTIES ('parquet.compression'='uncompressed')",
    );
    lake.run("load t s3://LAKE/in.csv --threads 1").exits(0);
    assert!(lake.proxy.take_requests().iter().any(|(line, _)| line.contains("partNumber=2")));
    assert_eq!(lake.rows("SELECT sum(id) FROM t"), ["499500"]);
    assert!(lake.proxy.take_requests().iter().map(|(_, bytes)| bytes).sum::<usize>() < 500_000);
    assert_eq!(lake.rows("SELECT v FROM t WHERE id = 999"), [format!("999{text}")]);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn parts_that_are_fetched_ahead_give_the_rows_of_a_local_file_and_come_once() {
    fetch_ahead(
        "TBLPROPERTIES ('parquet.compression'='uncompressed', 'parquet.block.size'='7000000')",
    );
    fetch_ahead("STORED AS ORC TBLPROPERTIES ('orc.compress'='NONE', 'orc.stripe.size'='7000000')");
    fetch_ahead("STORED AS TEXTFILE");
}

fn fetch_ahead(format: &str) {
    let (lake, text) = (Lake::new(), noise(6_000));
    let lines = (0..3000).map(|id| format!("{id},{id}{text},{}\n", &text[id..id + 900]));
    lake.sandbox.write("in.csv", format!("id,v,w\n{}", lines.collect::<String>()));
    for (table, place) in [("near", ""), ("far", "LOCATION 's3://LAKE/t'")] {
        lake.rows(&format!("CREATE TABLE {table} (id INT, v STRING, w STRING) {place} {format}"));
        lake.run(&format!("load {table} in.csv --threads 1")).exits(0);
    }
    lake.sandbox.write("far.sql", "SELECT count(*), sum(id * hash(v, w)) FROM far");
    let expected = lake.rows("SELECT count(*), sum(id * hash(v, w)) FROM near");
    // The less memory has no room for a whole row group.
    for memory in ["1G", "32M"] {
        lake.proxy.take_requests();
        let run = lake.run(&format!("sql -f far.sql --format csv --threads 1 --memory {memory}"));
        run.exits(0).prints(&expected[0]);
        let fetched: usize = lake.proxy.take_requests().iter().map(|(_, bytes)| bytes).sum();
        assert!((3000 * 6900..3000 * 8500).contains(&fetched), "{fetched} with {memory}, {format}");
    }
    let chosen = "SELECT count(*), sum(id * hash(w)) FROM @ WHERE id BETWEEN 300 AND 2100";
    assert_eq!(lake.rows(&chosen.replace('@', "far")), lake.rows(&chosen.replace('@', "near")));
}

#[test]
#[ignore = "needs SeaweedFS"]
fn foreign_objects_are_checked_and_repaired_and_strays_are_kept() {
    let lake = Lake::new();
    lake.put("t/dt=1/000000_0", "2\x01b\n3\x01misplaced\n");
    lake.put("t/dt=1/000001_0", "1\x01a\n");
    lake.put("t/dt=1/_SUCCESS", "");
    lake.put("t/dt=1_$folder$", "");
    lake.put("t/notes.txt", "theirs");
    lake.sandbox.write("t.sql", table("EXTERNAL").replace("LAKE", &lake.bucket));
    assert_eq!(
        lake.run("check --ddl t.sql --format json").exits(1).rules(),
        ["misplaced-row", "stray-file"]
    );

    lake.rows(&table("EXTERNAL"));
    lake.run("repair t --quarantine").exits(0).says("_skep-kept");
    assert_eq!(lake.keys("t/dt=1"), ["000000_0", "000001_0"]);
    assert_eq!(lake.get("t/dt=1/000001_0"), b"1\x01a\n3\x01misplaced\n");
    assert_eq!(lake.get(&format!("t/_skep-kept/{}", lake.keys("t/_skep-kept")[0])), b"theirs");
    assert_eq!(lake.run("check t --format json").exits(0).rules(), [""; 0]);
    lake.rows("DROP TABLE t");
    assert_eq!(lake.keys("t/dt=1").len(), 2);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn an_object_that_another_program_replaced_loses_its_proof() {
    let lake = Lake::new();
    lake.rows(&format!("{} INSERT INTO t VALUES (2, 'b', '1')", table("")));
    lake.put("t/dt=1/000000_0", "3\x01c\n");
    assert_eq!(lake.rows("SELECT v FROM t WHERE id = 3"), ["c"]);
    assert_eq!(
        lake.run("check t --format json").exits(1).rules(),
        ["changed-file", "misplaced-row"]
    );
}
