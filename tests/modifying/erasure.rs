use std::fs;

use crate::support::Sandbox;

const EMAIL: &str = "zz-erase-me@example.com";

#[test]
fn after_a_delete_and_gc_no_file_holds_the_users_values() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t (user_id INT, email STRING, UNIQUE (email) DISABLE NOVALIDATE) PARTITIONED BY (dt INT)
         CLUSTERED BY (user_id) SORTED BY (user_id) INTO 4 BUCKETS TBLPROPERTIES ('parquet.compression'='none');
         CREATE INDEX by_email ON TABLE t (email) AS 'COMPACT'",
    );
    let others = (0..60).map(|n| format!("({}, 'u{n}', {})", 100 + n, n % 3));
    let own = (0..4).map(|dt| format!("(42, '{EMAIL}', {dt})"));
    sandbox.sql(&format!(
        "INSERT INTO t VALUES {}; ANALYZE TABLE t COMPUTE STATISTICS FOR COLUMNS",
        others.chain(own).collect::<Vec<_>>().join(", ")
    ));
    sandbox.check(&["t"]).exits(1).prints(EMAIL);
    let holders = || {
        let holds = |file: &String| {
            fs::read(sandbox.path("warehouse").join(file))
                .unwrap()
                .windows(EMAIL.len())
                .any(|bytes| bytes == EMAIL.as_bytes())
        };
        sandbox.files("warehouse").into_iter().filter(holds).collect::<Vec<_>>()
    };
    assert!(holders().iter().any(|file| file.starts_with(".skep/metastore")));

    sandbox
        .try_sql("EXPLAIN ANALYZE DELETE FROM t WHERE user_id = 42")
        .prints("partitions_read=4 files_read=4");
    sandbox.try_sql("DELETE FROM t WHERE user_id = 42").exits(0).says("deleted 4 rows");
    sandbox.line("gc --all").exits(0);
    assert_eq!(holders(), [""; 0]);
    assert_eq!(sandbox.rows("SELECT count(*), max(email) FROM default__t_by_email__"), ["60,u9"]);
    sandbox.check(&["--full"]).exits(0);
}

#[test]
fn gc_leaves_no_hash_of_a_deleted_key() {
    let sandbox = Sandbox::with("CREATE TABLE t (id BIGINT PRIMARY KEY) PARTITIONED BY (dt INT)");
    let rows = (0..400).map(|id| format!("({id}, {})", id % 20)).collect::<Vec<_>>();
    sandbox.sql(&format!("INSERT INTO t VALUES {}", rows.join(", ")));
    sandbox.check(&["--full"]).exits(0);
    let hashes = || {
        let files =
            sandbox.files("warehouse/.skep").into_iter().filter(|file| file.contains("/keys/"));
        let mut homes = files
            .map(|file| sandbox.path("warehouse/.skep").join(file).parent().unwrap().to_owned());
        let resources = skep_runtime::Resources::default();
        let store =
            skep_keystore::Store::open(homes.next().map(skep_storage::Location::local), &resources)
                .unwrap();
        store.stored_hashes()
    };
    sandbox.sql("DELETE FROM t WHERE id = 42");
    sandbox.line("gc t --all").exits(0);
    assert_eq!(hashes(), 399);
}
