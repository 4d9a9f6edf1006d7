//! Keys at the door, and upserts.

use std::collections::BTreeMap;

use super::*;

const HEADER: &str = "id,version,v,dt";

fn table(key: &str) -> Sandbox {
    Sandbox::with(&format!(
        "CREATE TABLE t (id INT, version INT, v STRING, {key}) PARTITIONED BY (dt INT)
         CLUSTERED BY (id) SORTED BY (id) INTO 2 BUCKETS"
    ))
}

fn filled(key: &str) -> Sandbox {
    let sandbox = table(key);
    load(&sandbox, csv(HEADER, ["1,5,a,1", "2,5,b,1", "3,5,c,2"]), "").exits(0);
    sandbox
}

#[test]
fn duplicates_within_the_input_refuse_the_load_and_name_their_lines() {
    let sandbox = table("PRIMARY KEY (id)");
    let refused = load(&sandbox, csv(HEADER, ["7,1,a,1", "8,1,b,1", "7,1,c,2"]), "").exits(1);
    let refused =
        refused.says("duplicate-key: 1 key").says("in.csv line 2: id=7, version=1, v=a, dt=1");
    refused.says("in.csv line 4: id=7, version=1, v=c, dt=2");
    assert_eq!((stored(&sandbox), leftovers(&sandbox)), (vec![], vec![]));
}

#[test]
fn a_null_key_refuses_the_load() {
    let sandbox = table("PRIMARY KEY (id, dt)");
    load(&sandbox, csv(HEADER, ["1,1,a,1", ",1,b,1"]), "")
        .exits(1)
        .says("null-key")
        .says("line 3: id=NULL, version=1, v=b");
    load(&sandbox, csv(HEADER, ["1,1,a,"]), "").exits(1).says("`dt` is NULL");
    sandbox.try_sql("INSERT INTO t VALUES (NULL, 1, 'a', 1)").exits(1).says("null-key");
    assert_eq!(stored(&sandbox), [""; 0]);
}

#[test]
fn a_duplicate_of_a_stored_row_in_any_partition_refuses_the_load() {
    let sandbox = filled("PRIMARY KEY (id)");
    let before = contents(&sandbox);
    for flags in ["--append", "--append --dry-run"] {
        load(&sandbox, csv(HEADER, ["9,1,x,3", "2,1,y,3"]), flags).exits(1).says("dt=1/");
    }
    load(&sandbox, csv(HEADER, ["3,1,y,2"]), "--append").exits(1);
    sandbox.try_sql("INSERT INTO t VALUES (1, 1, 'z', 4)").exits(1);
    assert_eq!((contents(&sandbox), leftovers(&sandbox)), (before, vec![]));
}

#[test]
fn an_overwrite_clashes_only_with_the_rows_that_stay() {
    let sandbox = filled("PRIMARY KEY (id)");
    load(&sandbox, csv(HEADER, ["3,1,x,1"]), "--overwrite").exits(1);
    load(&sandbox, csv(HEADER, ["3,1,x,1", "1,1,y,2"]), "--overwrite").exits(0);
    load(&sandbox, csv(HEADER, ["3,0,z,1"]), "--overwrite --keep-latest version").exits(0);
    assert_eq!(stored(&sandbox), ["dt=1/3,0,z", "dt=2/1,1,y"]);
}

#[test]
fn a_disabled_key_lets_anything_land_and_a_unique_one_lets_nulls() {
    let rows = csv(HEADER, [",1,a,1", ",1,a,1", "1,1,b,1"]);
    load(&table("PRIMARY KEY (id) DISABLE NOVALIDATE"), rows.clone() + "1,1,b,1\n", "")
        .exits(0)
        .says("4 rows");
    load(&table("UNIQUE (id)"), &rows, "").exits(0).says("3 rows");
    load(&table("UNIQUE (id)"), &rows, "--keep-latest version").exits(0).says("3 rows");
}

#[test]
fn a_key_with_the_partition_column_reads_no_other_partition() {
    let sandbox = filled("PRIMARY KEY (dt, id)");
    sandbox.write("warehouse/t/dt=1/000000_0", "not Parquet");
    load(&sandbox, csv(HEADER, ["1,1,x,2"]), "--append").exits(0);
    load(&sandbox, csv(HEADER, ["3,9,y,2"]), "--append --keep-latest version")
        .exits(0)
        .says("1 stored row replaced");
    load(&sandbox, csv(HEADER, ["3,9,y,2"]), "--append").exits(1);
}

#[test]
fn an_upsert_moves_a_row_between_partitions_and_an_older_row_loses() {
    let sandbox = filled("PRIMARY KEY (id)");
    let rows = ["1,6,new,3", "2,4,late,4", "3,,undated,2", "4,1,first,3", "4,2,second,3"];
    let loaded = load(&sandbox, csv(HEADER, rows), "--append --keep-latest version").exits(0);
    loaded.says("loaded 2 rows").says("1 stored row replaced, 3 input rows superseded");
    assert_eq!(stored(&sandbox), ["dt=1/2,5,b", "dt=2/3,5,c", "dt=3/1,6,new", "dt=3/4,2,second"]);
    assert_eq!(sandbox.files("warehouse/t").len(), 6);
    assert_eq!(sandbox.check(&["t"]).exits(0).json()["summary"]["files_read"], 0);
    assert_clean(&sandbox);
}

#[test]
fn a_tie_is_refused_only_between_latest_rows_that_differ() {
    let sandbox = filled("PRIMARY KEY (id)");
    let before = contents(&sandbox);
    let upsert =
        |rows: &[&str]| load(&sandbox, csv(HEADER, rows), "--append --keep-latest version");
    upsert(&["1,5,other,1"]).exits(1).says("same latest `version`").says("v=other").says("v=a");
    upsert(&["1,5,a,2"]).exits(1);
    upsert(&["8,1,x,1", "8,1,y,1"]).exits(1).says("line 2").says("line 3");
    upsert(&["1,5,a,1", "1,5,a,1", "2,4,x,1", "2,4,y,1"]).exits(0).says("0 rows").says("0 files");
    assert_eq!(contents(&sandbox), before);
}

#[test]
fn an_upsert_needs_a_key_and_a_column() {
    let rows = csv(HEADER, ["1,1,a,1"]);
    load(&table("PRIMARY KEY (id)"), &rows, "--keep-latest verison")
        .exits(2)
        .says("did you mean `version`");
    load(&table("extra INT"), &rows, "--keep-latest version").exits(2).says("no primary key");
}

#[test]
fn random_upserts_agree_with_a_map() {
    let layouts = [
        ("CLUSTERED BY (id) SORTED BY (id) INTO 3 BUCKETS", 40, "2G"),
        (
            "CLUSTERED BY (version) SORTED BY (version DESC) INTO 2 BUCKETS TBLPROPERTIES ('skep.append'='copy')",
            40,
            "2G",
        ),
        ("", 40, "2G"),
        // More keys than have their hashes kept, so that every row is a suspect and spills.
        ("CLUSTERED BY (id) SORTED BY (id) INTO 2 BUCKETS", 17_000, "1M"),
    ];
    for (seed, (layout, rows, memory)) in layouts.into_iter().enumerate() {
        let mut rng = fastrand::Rng::with_seed(seed as u64);
        let sandbox = Sandbox::with(&format!(
            "CREATE TABLE t (id INT, version INT, PRIMARY KEY (id)) PARTITIONED BY (dt INT) {layout}"
        ));
        let rounds = if rows > 1000 { 2 } else { 4 };
        let mut versions: Vec<usize> = (0..rounds * rows).collect();
        rng.shuffle(&mut versions);
        let mut latest = BTreeMap::new();
        for versions in versions.chunks(rows) {
            let mut lines = Vec::new();
            for &version in versions {
                let (id, dt) = (if rng.bool() { 0 } else { rng.usize(..rows) }, rng.u8(..3));
                lines.push(format!("{id},{version},{dt}"));
                let best = latest.entry(id).or_insert((version, dt));
                *best = (version, dt).max(*best);
            }
            let flags = format!("--append --keep-latest version --memory {memory} --threads 2");
            load(&sandbox, csv("id,version,dt", lines), &flags).exits(0);
        }
        let mut expected: Vec<_> =
            latest.iter().map(|(id, (version, dt))| format!("dt={dt}/{id},{version}")).collect();
        expected.sort();
        assert_eq!(stored(&sandbox), expected, "{layout}");
        sandbox.check(&["t", "--full"]).exits(0);
    }
}
