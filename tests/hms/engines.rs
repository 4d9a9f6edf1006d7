//! Against Hive 2.3.9's metastore, with Hive and Trino as its other clients. See `docs/hive-metastore.md`.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use super::{SPENDING, SPENT, export, shop};
use crate::support::{Run, Sandbox, repository};

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

struct Metastore {
    uri: String,
    _server: Server,
    home: Sandbox,
}

impl Metastore {
    fn start() -> Self {
        let home = Sandbox::new();
        let mut command = peer(&home, "hive", &["metastore", "metastore", "0"]);
        let mut server =
            Server(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        let mut lines =
            BufReader::new(server.0.stdout.take().unwrap()).lines().map_while(Result::ok);
        let address = lines.find_map(|line| Some(line.strip_prefix("listening on ")?.to_owned()));
        Self {
            uri: format!("thrift://{}", address.expect("peers/run-hive did not start")),
            _server: server,
            home,
        }
    }

    fn skep(&self, sandbox: &Sandbox, direction: &str, arguments: &[&str]) -> Run {
        sandbox.run(&[&["hms", direction, &self.uri, "--timeout", "120"], arguments].concat())
    }

    fn hive(&self, script: &str) -> Vec<String> {
        self.home.write("script.sql", script);
        let metastore = format!("hive.metastore.uris={}", self.uri);
        rows(&mut peer(
            &self.home,
            "hive",
            &["sql", "client", "script.sql", "--hiveconf", &metastore],
        ))
    }
}

fn peer(home: &Sandbox, name: &str, arguments: &[&str]) -> Command {
    let mut command = home.program(repository(&format!("peers/run-{name}")));
    command.args(arguments);
    command
}

fn rows(command: &mut Command) -> Vec<String> {
    Run::of(command).exits(0).stdout.lines().map(|line| line.replace('\t', ",")).collect()
}

#[test]
#[ignore = "needs Java and Hive"]
fn a_push_can_be_repeated_and_pulled_back() {
    let (metastore, ours, theirs) = (Metastore::start(), shop(), Sandbox::new());
    let push = |arguments: &[&str]| metastore.skep(&ours, "push", arguments).exits(0).stdout;
    let pull = || metastore.skep(&theirs, "pull", &["shop.*"]);
    let planned = push(&["shop.*", "--dry-run"]);
    pull().exits(2).says("no table matches");
    assert_eq!(push(&["shop.*"]), planned);
    assert!(
        planned.contains("shop.orders: created, 3 partitions added")
            && planned.contains("set RELY"),
        "{planned}"
    );
    assert_eq!(push(&["shop.*"]), "shop.orders: unchanged\nshop.users: unchanged\n");

    let days: Vec<_> = (0..301).map(|day| format!("(0, NULL, 0, 'day {day}')")).collect();
    ours.sql(&format!(
        "USE shop; ALTER TABLE orders CLUSTERED BY (user_id) INTO 1 BUCKETS; ALTER TABLE users ADD COLUMNS (age int);
         INSERT INTO orders PARTITION (dt) VALUES {}",
        days.join(", ")
    ));
    metastore
        .skep(&ours, "push", &["shop.users"])
        .exits(2)
        .says("key shop_orders_user_id_fk of shop.orders");
    assert!(push(&["shop.*"]).contains("shop.orders: updated, 301 partitions added"));

    pull().exits(0).prints("shop.orders: created, 304 partitions");
    pull().exits(0).prints("shop.orders: unchanged");
    assert!(!theirs.sql(&format!("EXPLAIN {SPENDING}")).contains("strategy=sort-merge-bucket"));
    theirs.check(&[]).exits(0);
    assert_eq!(theirs.rows(SPENDING), SPENT);
    let created = theirs.sql("SHOW CREATE TABLE shop.orders");
    assert!(created.contains("REFERENCES `shop`.`users` (`id`) DISABLE NOVALIDATE"), "{created}");

    let table = ours.path("warehouse/shop.db/users");
    std::fs::copy(table.join("000000_0"), table.join("000000_0_copy_1")).unwrap();
    assert!(push(&["shop.users"]).contains("set NORELY"));
    assert!(!push(&["shop.users"]).contains("key"));

    let other = Sandbox::with(
        "CREATE DATABASE shop; CREATE TABLE shop.aside (a int); CREATE TABLE shop.users (id int)",
    );
    metastore
        .skep(&other, "push", &["shop.*"])
        .exits(2)
        .says("shop.users differs in the metastore");
    metastore.skep(&theirs, "pull", &["shop.aside"]).exits(2).says("no table matches");
    metastore.skep(&ours, "pull", &["shop.users"]).exits(2).says("this warehouse's own");
}

#[test]
#[ignore = "needs Java and Hive"]
fn what_hive_wrote_is_pulled_checked_and_joined() {
    let (metastore, ours) = (Metastore::start(), shop());
    ours.sql(
        "USE shop; ALTER TABLE orders CLUSTERED BY (user_id) INTO 8 BUCKETS;
         INSERT INTO orders PARTITION (dt='new') VALUES (13, NULL, 0);
         CREATE TABLE days (id int, PRIMARY KEY (id, day) DISABLE) PARTITIONED BY (day int);
         INSERT INTO days PARTITION (day) VALUES (1, NULL), (2, 7)",
    );
    let exported = export(&ours, "shop.days", "hive")
        + &export(&ours, "shop.users", "hive")
        + &export(&ours, "shop.orders", "hive");
    let elsewhere = metastore.home.path("elsewhere");

    let answer = metastore.hive(&format!(
        "{exported} {SPENDING}; SELECT sum(id) FROM shop.days;
         CREATE TABLE people (id int, name string, PRIMARY KEY (id) DISABLE NOVALIDATE)
         CLUSTERED BY (id) SORTED BY (id) INTO 2 BUCKETS ROW FORMAT DELIMITED FIELDS TERMINATED BY '|';
         
         INSERT INTO people SELECT id, name FROM shop.users;
         CREATE TABLE sales (user_id int, amount decimal(10,2)) PARTITIONED BY (hour int)
         CLUSTERED BY (user_id) SORTED BY (user_id) INTO 4 BUCKETS STORED AS ORC;
         ALTER TABLE sales ADD PARTITION (hour=2) LOCATION '{}';
         INSERT INTO sales PARTITION (hour=1) SELECT user_id, amount FROM shop.orders WHERE id <= 6;
         INSERT INTO sales PARTITION (hour=2) SELECT user_id, amount FROM shop.orders WHERE id > 6;
         CREATE VIEW names AS SELECT name FROM people;",
        elsewhere.display()
    ));
    assert_eq!(answer, [&SPENT[..], &["3"]].concat());

    let theirs = Sandbox::new();
    metastore.skep(&ours, "push", &["shop.*"]).exits(0);
    metastore.skep(&theirs, "pull", &["shop.*"]).exits(0);
    metastore
        .skep(&theirs, "pull", &["default.*"])
        .exits(0)
        .says("default.names is a view")
        .prints("2 partitions");
    assert_eq!(theirs.check(&["sales", "people", "shop.orders"]).exits(0).rules(), [""; 0]);
    let query = SPENDING.replace("shop.orders", "sales").replace("shop.users", "people");
    assert!(theirs.sql(&format!("EXPLAIN {query}")).contains("strategy=sort-merge-bucket"));
    assert_eq!(theirs.rows(&query), SPENT);
    theirs.sql("DROP TABLE sales");
    assert!(elsewhere.join("000003_0").exists());
}

#[test]
#[ignore = "needs Java, Hive and Trino"]
fn trino_answers_from_pushed_and_exported_tables() {
    let (metastore, ours) = (Metastore::start(), shop());
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let trino = |arguments: &[&str]| peer(&metastore.home, "trino", arguments);
    let _server = Server(
        trino(&["serve", "trino", &port, &metastore.uri])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    metastore.skep(&ours, "push", &["shop.*", "--for", "trino"]).exits(0);
    rows(&mut trino(&["wait", &port, "500"]));
    let sql = |statement: &str| rows(&mut trino(&["sql", &port, statement]));
    let check = || {
        assert_eq!(sql(SPENDING), SPENT);
        // A look-up reads one bucket, so it finds only the rows that are in their place.
        assert_eq!(
            sql("SELECT id FROM shop.orders WHERE user_id = 1 ORDER BY id"),
            ["1", "5", "9"]
        );
        assert_eq!(sql("SELECT sum(id) FROM shop.orders WHERE dt = 'a/b 10:02 50%'"), ["22"]);
        assert_eq!(sql("SELECT sum(id) FROM shop.orders WHERE dt IS NULL"), ["26"]);
    };
    check();
    assert_eq!(
        sql("SHOW STATS FOR shop.orders").last().unwrap(),
        "NULL,NULL,NULL,NULL,12.0,NULL,NULL"
    );

    sql("DROP TABLE shop.orders");
    for statement in export(&ours, "shop.orders", "trino").split_terminator(";\n") {
        sql(statement);
    }
    check();
}

#[test]
#[ignore = "needs Java and Hive"]
fn sparks_own_tables_are_pulled_by_the_schema_in_their_properties() {
    let (metastore, ours) = (Metastore::start(), Sandbox::new());
    let data = ours
        .write("data/day=1/part-00000.csv", "id\n7\n")
        .parent()
        .unwrap()
        .parent()
        .unwrap()
        .to_owned();
    let field =
        |name, of| format!(r#"{{"name":"{name}","type":"{of}","nullable":true,"metadata":{{}}}}"#);
    let schema = format!(
        r#"{{"type":"struct","fields":[{},{}]}}"#,
        field("Id", "long"),
        field("day", "integer")
    );
    let (first, second) = schema.split_at(40);
    metastore.hive(&format!(
        "CREATE EXTERNAL TABLE t (col array<string>)
         ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe' WITH SERDEPROPERTIES ('header'='true', 'path'='{}')
         STORED AS SEQUENCEFILE LOCATION '{}' TBLPROPERTIES ('spark.sql.sources.provider'='csv',
         'spark.sql.sources.schema.part.0'='{first}', 'spark.sql.sources.schema.part.1'='{second}', 'spark.sql.sources.schema.partCol.0'='day');",
        data.display(),
        ours.path("t-__PLACEHOLDER__").display()
    ));
    metastore.skep(&ours, "pull", &["t"]).exits(0);
    assert_eq!(ours.rows("SELECT id + day FROM t"), ["8"]);
}

/// Each engine writes a table of every type for each type of key, and prints its DDL.
#[test]
#[ignore = "needs Java, Hive, Spark and Trino"]
fn the_ddl_that_each_engine_prints_checks_its_files() {
    let keys = [
        "tinyint",
        "smallint",
        "int",
        "bigint",
        "float",
        "double",
        "string",
        "varchar(9)",
        "boolean",
        "date",
    ];
    let value = |of: &str| match of {
        "boolean" => "n % 2 = 0".to_owned(),
        "date" => "cast(concat('2024-01-1', cast(n % 9 AS string)) AS date)".to_owned(),
        _ => format!("cast(n AS {of})"),
    };
    let rest = "cast(n AS decimal(9,2)) AS d, cast('x' AS char(2)) AS c, cast('2024-01-01 10:00:00' AS timestamp) AS t";
    let columns = keys
        .iter()
        .enumerate()
        .map(|(at, of)| format!("k{at} {of}, "))
        .collect::<String>()
        + "d decimal(9,2), c char(2), t timestamp, b binary, a array<int>, m map<string,int>, s struct<x:int>";
    let values = keys
        .iter()
        .enumerate()
        .map(|(at, of)| format!("{} AS k{at}, ", value(of)))
        .collect::<String>()
        + rest;
    let nested = "cast('x' AS binary), array(n), map('k', n), named_struct('x', n)";
    let numbers = (1..=40).map(|n| n.to_string()).collect::<Vec<_>>().join(", ");
    let script = |format: &dyn Fn(usize) -> &'static str| {
        (0..keys.len()).map(|at| format!(
"CREATE TABLE t{at} ({columns}) {};\nINSERT INTO t{at} SELECT {values}, {nested} FROM (SELECT explode(array({numbers})) AS n) x;\nSHOW CREATE TABLE t{at};\n",
format(at).replace("BUCKETS", &format!("CLUSTERED BY (k{at}) SORTED BY (k{at} , k3) INTO 4 BUCKETS").replace("k3 , ", "")))).collect::<String>()
    };
    let check = |home: &Sandbox, printed: &str, directory: &str| {
        home.write("printed.sql", printed.replace("CREATE TABLE", ";\nCREATE TABLE"));
        home.run(&["check", "--ddl", "printed.sql", directory])
            .exits(0)
            .prints("checked 10 tables")
            .prints("read 400 rows");
    };

    let home = Sandbox::new();
    home.write(
        "script.sql",
        script(&|at| {
            ["BUCKETS STORED AS ORC", "BUCKETS STORED AS PARQUET", "BUCKETS STORED AS TEXTFILE"]
                [at % 3]
        }),
    );
    check(
        &home,
        &Run::of(&mut peer(&home, "hive", &["sql", "hive", "script.sql"])).exits(0).stdout,
        "hive/warehouse",
    );
    home.write("script.sql", script(&|at| ["USING orc BUCKETS", "USING parquet BUCKETS"][at % 2]));
    check(
        &home,
        &Run::of(&mut peer(&home, "spark", &["sql", "spark", "script.sql"])).exits(0).stdout,
        "spark/spark-warehouse",
    );

    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let trino = |arguments: &[&str]| peer(&home, "trino", arguments);
    let _server = Server(
        trino(&["serve", "trino", &port])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    Run::of(&mut trino(&["wait", &port, "240"])).exits(0);
    let sql = |statement: &str| Run::of(&mut trino(&["sql", &port, statement])).exits(0).stdout;
    sql("CREATE SCHEMA hive.s");
    let values = values
        .replace("string", "varchar")
        .replace("float", "real")
        .replace("cast(n AS varchar(9))", "cast(cast(n AS varchar) AS varchar(9))");
    let printed = (0..keys.len()).map(|at| {
let format = ["ORC", "PARQUET", "TEXTFILE"][at % 3];
sql(&format!("CREATE TABLE hive.s.t{at} WITH (format = '{format}', bucketed_by = ARRAY['k{at}'], bucket_count = 4, bucketing_version = {},
            sorted_by = ARRAY['k{at} DESC'], partitioned_by = ARRAY['p']) AS SELECT {values}, cast('x' AS varbinary) AS b, ARRAY[n] AS a,
            map(ARRAY['k'], ARRAY[n]) AS m, cast(ROW(n) AS ROW(x integer)) AS s, n % 2 AS p FROM UNNEST(ARRAY[{numbers}]) AS x(n)", 1 + at % 2));
sql(&format!("SHOW CREATE TABLE hive.s.t{at}"))
});
    check(&home, &printed.collect::<String>(), "trino/metastore/s");
}

#[test]
#[ignore = "needs Java, Hive, Trino and the Python package pyiceberg"]
fn iceberg_tables_of_trino_are_pulled_and_followed() {
    let (metastore, sandbox) = (Metastore::start(), Sandbox::new());
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let trino = |arguments: &[&str]| peer(&metastore.home, "trino", arguments);
    let _server = Server(
        trino(&["serve", "trino", &port, &metastore.uri])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    rows(&mut trino(&["wait", &port, "300"]));
    let ask = |sql: &str| rows(&mut trino(&["sql", &port, sql]));
    ask(
        "CREATE TABLE iceberg.default.t WITH (partitioning = ARRAY['bucket(id, 4)']) AS SELECT * FROM UNNEST(sequence(1, 100)) n(id)",
    );
    metastore.skep(&sandbox, "pull", &["t"]).exits(0);
    sandbox.line("check t --unique id").exits(0);
    ask("UPDATE iceberg.default.t SET id = 1 WHERE id = 2");
    sandbox.line("check t --unique id").exits(1).prints("id=1 is at");
    assert_eq!(
        sandbox.rows("SELECT count(*), sum(id) FROM t"),
        ask("SELECT count(*), sum(id) FROM iceberg.default.t")
    );

    // Trino writes no equality deletes, but it can judge those that the other tests forge.
    let script = "write_equality_ids_as_int(); t = create('e'); append(t, range(50), 0); append(t, range(50, 99), 1); delete_equal(t, [1, 2, 60], 0); append(t, [2], 0); print(t.metadata_location)";
    let metadata = crate::lakehouse::forging(&sandbox, script);
    let (folder, file) = metadata.trim().split_once("/metadata/").unwrap();
    ask(&format!("CALL iceberg.system.register_table('default', 'e', '{folder}', '{file}')"));
    metastore.skep(&sandbox, "pull", &["e"]).exits(0);
    assert_eq!(
        sandbox.rows("SELECT id FROM e ORDER BY id"),
        ask("SELECT id FROM iceberg.default.e ORDER BY id")
    );
}
