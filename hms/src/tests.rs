use skep_hiveql::{Statement, parse_statement};
use skep_layout::{TableName, TableSpec};

use crate::{Error, Registration, pull, push, records};

fn registration(ddl: &str) -> Registration {
    let Statement::CreateTable(create) = parse_statement(ddl).unwrap() else { panic!() };
    let (name, spec) = (TableName::new("default", "t"), create.spec("default", false).unwrap());
    Registration {
        lists_partitions: true,
        knows_version_2: true,
        name,
        spec,
        location: "file:/data/t".into(),
        totals: None,
        partitions: Vec::new(),
    }
}

#[test]
fn a_table_comes_back_from_its_record() {
    for ddl in [
        "CREATE TABLE t (a int UNIQUE COMMENT 'x', m map<string,struct<b:char(2)>>) COMMENT 'c' PARTITIONED BY (dt date)
         CLUSTERED BY (a) SORTED BY (a DESC) INTO 3 BUCKETS SKEWED BY (a) ON (7) STORED AS ORC TBLPROPERTIES ('k'='v')",
        "CREATE TABLE t (a int) ROW FORMAT DELIMITED FIELDS TERMINATED BY '49' COLLECTION ITEMS TERMINATED BY '|'",
        "CREATE TABLE t (a int, b int) USING parquet CLUSTERED BY (b, a) SORTED BY (a) INTO 2 BUCKETS",
    ] {
        let table = registration(ddl);
        assert_eq!(pull::spec(&table.name, &records::table(&table).unwrap()).unwrap(), table.spec);
    }
}

#[test]
fn hive_is_never_told_of_sparks_buckets() {
    let record = records::table(&registration(
        "CREATE TABLE t (a int) USING orc CLUSTERED BY (a) INTO 2 BUCKETS",
    ));
    assert_eq!(record.unwrap().sd.unwrap().num_buckets, Some(-1));
}

#[test]
fn a_table_that_is_more_than_its_files_is_refused() {
    for property in ["'transactional'='true'", "'table_type'='PAIMON'", "'storage_handler'='x'"] {
        let table = registration(&format!("CREATE TABLE t (a int) TBLPROPERTIES ({property})"));
        let pulled = pull::spec(&table.name, &records::table(&table).unwrap());
        assert!(matches!(pulled, Err(Error::Unsupported { .. })), "{property}");
    }
}

#[test]
fn a_table_may_grow_but_not_become_another() {
    let theirs: TableSpec =
        registration("CREATE TABLE t (a int) CLUSTERED BY (a) INTO 2 BUCKETS").spec;
    let conflicts = |rest: &str, location, is_ours| {
        push::difference(
            &registration(&format!("CREATE TABLE t {rest}")),
            &theirs,
            location,
            is_ours,
        )
        .is_some()
    };
    assert!(!conflicts("(a int, b int) CLUSTERED BY (a) INTO 2 BUCKETS", "file:///data/t/", false));
    assert!(!conflicts("(a int) CLUSTERED BY (a) INTO 4 BUCKETS", "file:/data/t", true));
    assert!(conflicts("(a int) CLUSTERED BY (a) INTO 4 BUCKETS", "file:/data/t", false));
    assert!(conflicts("(a int) CLUSTERED BY (a) INTO 2 BUCKETS", "file:/data/u", true));
    assert!(conflicts("(a string) CLUSTERED BY (a) INTO 2 BUCKETS", "file:/data/t", true));
    assert!(conflicts(
        "(a int) CLUSTERED BY (a) INTO 2 BUCKETS STORED AS ORC",
        "file:/data/t",
        true
    ));
}

#[test]
fn a_push_takes_away_sparks_buckets_once_the_table_has_none() {
    let record = |rest: &str| {
        records::table(&registration(&format!("CREATE TABLE t (a int) USING orc {rest}"))).unwrap()
    };
    let (old, new) = (record("CLUSTERED BY (a) INTO 2 BUCKETS"), record(""));
    let (_, parameters) = push::merged((&old.sd, &old.parameters), (new.sd, new.parameters));
    assert_eq!(records::properties(&parameters).into_keys().collect::<Vec<_>>(), ["EXTERNAL"]);
}
