use crate::support::Sandbox;

const ORDERS: &str = "CREATE TABLE orders (id BIGINT COMMENT 'the key', amount DECIMAL(10,2),
        CONSTRAINT pk PRIMARY KEY (id))
    COMMENT 'all orders' PARTITIONED BY (dt STRING)
    CLUSTERED BY (id) SORTED BY (id DESC) INTO 4 BUCKETS STORED AS ORC TBLPROPERTIES ('team'='a;b')";

#[test]
fn describe_formatted_uses_hives_labels() {
    let sandbox = Sandbox::with(ORDERS);
    sandbox.sql("INSERT INTO orders VALUES (1, 2.5, 'x'), (2, 1, 'x')");
    let page = sandbox.sql("DESCRIBE FORMATTED orders").replace("\"\"", "");
    for line in [
        "id,bigint,the key",
        "# Partition Information,,",
        "Table Type:,MANAGED_TABLE,",
        ",bucketing_version,2",
        ",comment,all orders",
        ",numFiles,4",
        ",numRows,2",
        "Num Buckets:,4,",
        "Bucket Columns:,[id],",
        "Sort Columns:,\"[Order(col:id, order:0)]\",",
        "SerDe Library:,org.apache.hadoop.hive.ql.io.orc.OrcSerde,",
        "Modifiers:,ENABLE VALIDATE RELY,",
        "State:,proven,",
    ] {
        assert!(page.lines().any(|own| own == line), "no {line:?} in\n{page}");
    }
    assert_eq!(sandbox.rows("SHOW TBLPROPERTIES orders ('team')"), ["a;b"]);
}

#[test]
fn show_create_table_makes_the_same_table_again() {
    let sandbox = Sandbox::with(ORDERS);
    let statement = sandbox.sql("SHOW CREATE TABLE orders");
    sandbox.sql(&format!("DROP TABLE orders; {statement}"));
    assert_eq!(sandbox.sql("SHOW CREATE TABLE orders"), statement);
    sandbox.try_sql("INSERT INTO orders VALUES (1, 1, 'x'), (1, 2, 'y')").exits(1);
}

#[test]
fn databases_hold_their_own_tables_and_go_only_when_empty_or_cascaded() {
    let sandbox = Sandbox::with(
        "CREATE DATABASE ods; CREATE DATABASE IF NOT EXISTS ods; CREATE TABLE plain (a INT);
         USE ods; CREATE TABLE users (id INT); INSERT INTO users VALUES (7)",
    );
    assert_eq!(sandbox.rows("SHOW DATABASES"), ["default", "ods"]);
    assert_eq!(sandbox.rows("SHOW TABLES"), ["plain"]);
    assert_eq!(sandbox.rows("SHOW TABLES IN ods LIKE 'u*'"), ["users"]);
    assert_eq!(sandbox.files("warehouse/ods.db"), ["users/000000_0"]);

    sandbox.try_sql("DROP DATABASE ods").exits(2).says("CASCADE");
    sandbox.try_sql("DROP DATABASE default CASCADE").exits(2).says("cannot be dropped");
    assert_eq!(sandbox.rows("USE ods; DROP DATABASE ods CASCADE; SHOW TABLES"), ["plain"]);
    assert!(sandbox.files("warehouse/ods.db").is_empty());
}

#[test]
fn a_table_laid_over_files_is_external_and_leaves_them_when_dropped() {
    let sandbox = Sandbox::new();
    sandbox.write("theirs/000000_0", "1\n2\n");
    sandbox.try_sql("CREATE TABLE t (a INT) LOCATION 'theirs'").exits(0).says("external");
    assert_eq!(sandbox.rows("SELECT sum(a) FROM t"), ["3"]);
    sandbox.try_sql("TRUNCATE TABLE t").exits(2).says("external");
    sandbox.try_sql("ALTER TABLE t SET TBLPROPERTIES ('EXTERNAL'='FALSE')").exits(2);
    sandbox.sql("DROP TABLE t");
    assert_eq!(sandbox.files("theirs"), ["000000_0"]);
}

#[test]
fn a_foreign_key_follows_a_rename_and_goes_with_its_parent() {
    let sandbox = Sandbox::with(
        "CREATE TABLE users (id INT PRIMARY KEY); INSERT INTO users VALUES (1);
         CREATE TABLE visits (who INT, CONSTRAINT fk FOREIGN KEY (who) REFERENCES users (id));
         ALTER TABLE users RENAME TO people; INSERT INTO visits VALUES (1)",
    );
    sandbox.try_sql("INSERT INTO visits VALUES (2)").exits(1).says("people");
    sandbox.try_sql("DROP TABLE people").exits(0).says("foreign key fk of default.visits");
    sandbox.sql("INSERT INTO visits VALUES (2)");
}

#[test]
fn a_script_with_a_syntax_error_runs_no_statement() {
    let sandbox = Sandbox::new();
    sandbox
        .try_sql("CREATE TABLE t (a INT);\nCREATE TABEL u (a INT)")
        .exits(2)
        .says("line 2")
        .says("^");
    assert!(sandbox.rows("SHOW TABLES").is_empty());
}

#[test]
fn a_failing_statement_names_its_line_and_stops_the_script() {
    let sandbox = Sandbox::new();
    let script = "CREATE TABLE t (a INT);\n\nTRUNCATE TABLE nothing;\nCREATE TABLE u (a INT)";
    sandbox.try_sql(script).exits(2).says("line 3").says("nothing");
    assert_eq!(sandbox.rows("SHOW TABLES"), ["t"]);
}

#[test]
fn mistyped_names_get_the_near_one() {
    let sandbox = Sandbox::with(ORDERS);
    sandbox.try_sql("DESCRIBE ordres").exits(2).says("did you mean").says("orders");
    sandbox.try_sql("SELECT amuont FROM orders").exits(2).says("did you mean `amount`");
    sandbox.try_sql("SHOW PARTITIONS orders PARTITION (td='x')").exits(2).says("did you mean `dt`");
    sandbox.try_sql("SET skep.froce=true").exits(2).says("did you mean `skep.force`");
    sandbox.run(&["check", "--ful"]).exits(2).says("--full");
    sandbox.run(&["check", "--allow", "stray-fiel"]).exits(2).says("stray-file");
}
