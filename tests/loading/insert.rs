//! `INSERT`, `CREATE TABLE AS` and `LOAD DATA`.

use super::*;

fn tables() -> Sandbox {
    Sandbox::with(
        "CREATE TABLE t (k INT, v STRING) PARTITIONED BY (dt STRING) CLUSTERED BY (k) SORTED BY (k) INTO 2 BUCKETS;
         CREATE TABLE s (n BIGINT, text STRING, day STRING);
         INSERT INTO s VALUES (1, 'a', 'x'), (2, 'b', 'y')",
    )
}

#[test]
fn columns_go_by_position_or_by_the_list() {
    let sandbox = tables();
    sandbox.sql(
        "INSERT INTO t PARTITION (dt) SELECT * FROM s;
         INSERT INTO TABLE t PARTITION (dt='x') VALUES (3, 'c');
         INSERT INTO t (dt, k) VALUES ('z', 4);
         INSERT OVERWRITE TABLE t PARTITION (dt='y') SELECT n + 10, NULL FROM s",
    );
    assert_eq!(
        stored(&sandbox),
        ["dt=x/1,a", "dt=x/3,c", "dt=y/11,NULL", "dt=y/12,NULL", "dt=z/4,NULL"]
    );
    assert_clean(&sandbox);
}

#[test]
fn a_query_that_does_not_fit_the_table_is_refused() {
    let sandbox = tables();
    let refused = |statement| sandbox.try_sql(statement).exits(2);
    refused("INSERT INTO t SELECT n, text FROM s")
        .says("fills 3 columns of default.t (k, v, dt), but its query gives 2");
    refused("INSERT INTO t SELECT n * 2000000000, text, day FROM s").says("`k`").says("4000000000");
    refused("INSERT INTO t VALUES (1.5, 'a', 'x')").says("1.5");
    refused("INSERT INTO t (kk, dt) VALUES (1, 'x')").says("no column `kk`");
    refused("INSERT INTO t (k, v) VALUES (1, 'a')").says("partition column `dt`");
    refused("INSERT INTO t PARTITION (dt='x') (k, dt) VALUES (1, 'y')").says("has its value in");
    refused("CREATE TABLE u AS SELECT n, n FROM s").says("two columns named `n`");
    refused("CREATE TABLE u PARTITIONED BY (dt INT) AS SELECT n FROM s").says("no column `dt`");
    refused(
        "CREATE TABLE u (k INT) PARTITIONED BY (a INT, b INT);
         INSERT INTO u PARTITION (b, a) VALUES (1, 2, 3)",
    )
    .says("in the order of default.u");
    assert_eq!(stored(&sandbox), [""; 0]);
}

#[test]
fn create_table_as_keeps_nanoseconds() {
    let sandbox = Sandbox::with(
        "CREATE TABLE s (at TIMESTAMP) TBLPROPERTIES ('skep.timestamp.unit'='ns');
         INSERT INTO s VALUES ('2024-01-01 00:00:00.123456789');
         CREATE TABLE t AS SELECT * FROM s",
    );
    assert_eq!(sandbox.rows("SELECT * FROM t"), ["2024-01-01 00:00:00.123456789"]);
}

#[test]
fn an_insert_may_read_its_own_table() {
    let sandbox = tables();
    sandbox.sql(
        "INSERT INTO t SELECT * FROM s;
         INSERT INTO t SELECT k + 2, v, dt FROM t;
         INSERT OVERWRITE TABLE t PARTITION (dt='x') SELECT k, v FROM t WHERE k > 2",
    );
    assert_eq!(stored(&sandbox), ["dt=x/3,a", "dt=x/4,b", "dt=y/2,b", "dt=y/4,b"]);
}

#[test]
fn if_not_exists_leaves_a_partition_alone() {
    let sandbox = tables();
    for k in [1, 2] {
        sandbox.sql(&format!(
            "INSERT OVERWRITE TABLE t PARTITION (dt='x') IF NOT EXISTS SELECT {k}, 'a'"
        ));
    }
    assert_eq!(stored(&sandbox), ["dt=x/1,a"]);
}

#[test]
fn the_settings_for_dynamic_partitions_are_honoured() {
    let sandbox = tables();
    let insert = |setting| {
        sandbox.try_sql(&format!("SET hive.exec.{setting}; INSERT INTO t SELECT * FROM s"))
    };
    insert("dynamic.partition=false").exits(2).says("dynamic partitions are off");
    insert("dynamic.partition.mode=strict").exits(2).says("nonstrict");
    insert("max.dynamic.partitions=1").exits(2).says("more than 1 partitions");
    assert_eq!(stored(&sandbox), [""; 0]);
    insert("max.dynamic.partitions=2").exits(0);
    sandbox.sql(
        "SET hive.exec.dynamic.partition=false; INSERT INTO t PARTITION (dt='z') VALUES (1, 'a')",
    );
}

#[test]
fn the_branches_of_a_multi_insert_see_the_old_rows_and_land_together() {
    let sandbox = tables();
    let branches = "FROM s INSERT OVERWRITE TABLE s SELECT n + 10, text, day
                    INSERT INTO t PARTITION (dt='low') SELECT n, text WHERE n = 1";
    sandbox
        .try_sql(&format!("{branches} INSERT INTO t PARTITION (dt='high') SELECT text, text"))
        .exits(2);
    sandbox
        .try_sql(&format!("{branches} INSERT INTO t PARTITION (dt='low') SELECT n, text"))
        .exits(2)
        .says("UNION ALL");
    assert_eq!(stored(&sandbox), [""; 0]);
    sandbox
        .sql(&format!("{branches} INSERT INTO t PARTITION (dt='high') SELECT n, text WHERE n = 2"));
    assert_eq!(stored(&sandbox), ["dt=high/2,b", "dt=low/1,a"]);
    assert_eq!(sandbox.sorted_rows("SELECT n FROM s"), ["11", "12"]);
}

#[test]
fn create_table_as_takes_a_layout_and_fails_whole() {
    let sandbox = tables();
    let create = "CREATE TABLE IF NOT EXISTS t PARTITIONED BY (day) CLUSTERED BY (n) SORTED BY (n) INTO 2 BUCKETS AS";
    sandbox
        .try_sql(&format!("DROP TABLE t; {create} SELECT n, repeat(day, 300) AS day FROM s"))
        .exits(2)
        .says("too long");
    assert_eq!(sandbox.rows("SHOW TABLES").len(), 1);
    sandbox.sql(&format!(
        "{create} SELECT day, n, upper(text) AS text FROM s; {create} SELECT * FROM s"
    ));
    assert_eq!(stored(&sandbox), ["day=x/1,A", "day=y/2,B"]);
    assert_clean(&sandbox);
}

#[test]
fn load_data_buckets_a_text_tables_own_format_and_leaves_the_source() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t (k INT, v STRING) PARTITIONED BY (dt INT) CLUSTERED BY (k) SORTED BY (k) INTO 2 BUCKETS
         ROW FORMAT DELIMITED FIELDS TERMINATED BY '|' STORED AS TEXTFILE TBLPROPERTIES ('bucketing_version'='1')",
    );
    sandbox.write("rows/a", "3|\"c\n1|\\N\n");
    sandbox.write("rows/b", "2|b\n");
    sandbox.write("bad", "4|d\nfive|e\n");
    sandbox.write("dated", "6|f|2\n");
    sandbox.sql("LOAD DATA LOCAL INPATH 'rows' INTO TABLE t PARTITION (dt=1); LOAD DATA INPATH 'dated' INTO TABLE t");
    sandbox
        .try_sql("LOAD DATA INPATH 'bad' OVERWRITE INTO TABLE t PARTITION (dt=1)")
        .exits(2)
        .says("five");
    let expected = ["2|b\n", "1|\\N\n3|\"c\n", "6|f\n", ""].map(Vec::from);
    assert!(contents(&sandbox).into_iter().map(|(_, rows)| rows).eq(expected));
    assert_eq!(sandbox.files("rows"), ["a", "b"]);
}

#[test]
fn load_data_reads_other_files_by_their_column_names() {
    let sandbox = tables();
    sandbox.write("in.csv", "v,k\na,1\n");
    sandbox.sql(
        "LOAD DATA INPATH 'in.csv' INTO TABLE t PARTITION (dt='x');
         LOAD DATA INPATH 'warehouse/t/dt=x/*' OVERWRITE INTO TABLE t PARTITION (dt='y')",
    );
    assert_eq!(stored(&sandbox), ["dt=x/1,a", "dt=y/1,a"]);
}
