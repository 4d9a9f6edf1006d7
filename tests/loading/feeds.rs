//! `--upsert`, `--delete-when`, and the settings that give SQL what a load has.

use super::*;

const HEADER: &str = "op,id,version,v,dt";
const FEED: &str = r#"--delete-when "op = 'D'""#;

fn filled() -> Sandbox {
    Sandbox::with(
        "CREATE TABLE t (id INT, version INT, v STRING, PRIMARY KEY (id)) PARTITIONED BY (dt INT)
         CLUSTERED BY (v) SORTED BY (v) INTO 2 BUCKETS;
         INSERT INTO t VALUES (1, 5, 'a', 1), (2, 5, 'b', 1), (3, 5, 'c', 2)",
    )
}

#[test]
fn an_upsert_moves_rows_and_deletes_keys_in_one_commit() {
    let sandbox = filled();
    let rows =
        csv(HEADER, ["U,1,0,z,3", "U,1,0,z,3", "D,3,junk,,", "D,3,,,", "D,9,,,", "I,4,1,d,1"]);
    load(&sandbox, rows, &format!("--upsert {FEED}"))
        .exits(0)
        .says("1 stored row replaced, 1 stored row deleted");
    assert_eq!(stored(&sandbox), ["dt=1/2,5,b", "dt=1/4,1,d", "dt=3/1,0,z"]);
    assert_clean(&sandbox);
    sandbox.line("undo t").exits(0);
    assert_eq!(stored(&sandbox), stored(&filled()));
}

#[test]
fn versions_order_rows_and_tombstones() {
    for (rows, left) in [
        (&["U,1,5,new,1"][..], Some("dt=1/1,5,new")),
        (&["U,1,4,late,1"], Some("dt=1/1,5,a")),
        (&["D,1,4,,"], Some("dt=1/1,5,a")),
        (&["D,1,5,,"], None),
        (&["D,1,,,"], None),
        (&["U,1,6,x,1", "D,1,7,,"], None),
        (&["U,1,8,back,2", "D,1,7,,"], Some("dt=2/1,8,back")),
    ] {
        let sandbox = filled();
        load(&sandbox, csv(HEADER, rows), &format!("--upsert --keep-latest version {FEED}"))
            .exits(0);
        assert_eq!(
            stored(&sandbox).iter().find(|row| row.contains("/1,")).map(String::as_str),
            left,
            "{rows:?}"
        );
    }
}

#[test]
fn rows_that_nothing_orders_are_refused() {
    let sandbox = filled();
    for (rows, flags) in [
        (&["U,1,6,x,1", "U,1,7,y,1"][..], "--upsert"),
        (&["U,1,6,x,1", "D,1,7,,"], "--upsert"),
        (&["U,1,6,x,1", "U,1,6,y,1"], "--upsert --keep-latest version"),
        (&["U,1,6,x,1", "D,1,,,", "U,1,7,y,1"], "--upsert --keep-latest version"),
        (&["U,1,6,x,1"], ""),
        (&["D,,6,x,1"], "--upsert"),
    ] {
        load(&sandbox, csv(HEADER, rows), &format!("{flags} {FEED}"))
            .exits(1)
            .says("in.csv line 2");
    }
    assert_eq!(stored(&sandbox), stored(&filled()));
}

#[test]
fn a_file_of_tombstones_needs_only_the_key() {
    let sandbox = filled();
    load(&sandbox, "id\n1\n", "--delete-when true").exits(0);
    load(&sandbox, "id,op\n2,D\n3,U\n", FEED).exits(2).says("no column `version`");
    load(&sandbox, "op\nD\n", FEED).exits(2).says("no column `id`");
    load(&sandbox, "id,version,v,dt,gone\n4,1,d,1,\n", "--delete-when gone").exits(0);
    assert_eq!(stored(&sandbox), ["dt=1/2,5,b", "dt=1/4,1,d", "dt=2/3,5,c"]);
}

#[test]
fn a_key_that_is_referred_to_is_not_deleted() {
    let sandbox = filled();
    sandbox.sql("CREATE TABLE c (id INT REFERENCES t (id)); INSERT INTO c VALUES (2)");
    load(&sandbox, "id\n2\n", "--delete-when true").exits(1).says("nothing was changed");
    load(&sandbox, "id\n1\n", "--delete-when true").exits(0);
}

#[test]
fn statements_keep_the_latest_and_land_once() {
    let sandbox = filled();
    sandbox
        .sql("SET skep.keep.latest=version; INSERT INTO t VALUES (1, 6, 'x', 2), (2, 4, 'y', 2)");
    sandbox.sql("SET skep.upsert=true; INSERT INTO t VALUES (3, 0, 'z', 2)");
    sandbox.write("more.csv", "id,version,v,dt\n5,1,e,1\n");
    let script = "SET skep.load.id=a; UPDATE t SET version = version + 1; CREATE TABLE copy AS SELECT id FROM t;
        SET skep.load.id=b; INSERT INTO t VALUES (4, 1, 'd', 1); SET skep.load.id=c; LOAD DATA INPATH 'more.csv' INTO TABLE t";
    sandbox.sql(script);
    sandbox.try_sql(script).exits(0).says("load \"c\" has already landed");
    assert_eq!(
        stored(&sandbox),
        ["dt=1/2,6,b", "dt=1/4,1,d", "dt=1/5,1,e", "dt=2/1,7,x", "dt=2/3,1,z"]
    );
    sandbox
        .try_sql("SET skep.load.id=b; INSERT INTO t VALUES (6, 1, 'f', 1)")
        .exits(2)
        .says("an id of its own");
}
