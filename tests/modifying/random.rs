//! Random loads, feeds and statements, applied to skep and to SQLite.

use fastrand::Rng;
use itertools::Itertools;
use rusqlite::Connection;

use crate::support::Sandbox;

const KEYS: i64 = 60;
const COLUMNS: &str = "id, u, n, dt";

struct Pair {
    skep: Sandbox,
    sqlite: Connection,
    random: Rng,
}

impl Pair {
    /// Rows with distinct keys, in SQLite's table `s`. Some are marked as gone.
    fn source(&mut self) -> Vec<[i64; 5]> {
        let ids = self.random.choose_multiple(0..KEYS, 12);
        let rows = ids
            .into_iter()
            .map(|id| {
                [
                    id,
                    self.random.i64(0..9),
                    self.random.i64(0..6),
                    self.random.i64(0..3),
                    self.random.i64(0..4) / 3,
                ]
            })
            .collect_vec();
        self.sqlite
            .execute_batch(&format!("DELETE FROM s; INSERT INTO s VALUES {}", values(&rows)))
            .unwrap();
        rows
    }

    fn load(&mut self, flags: &str, in_sqlite: &str) -> String {
        let lines = self.source().iter().map(|row| row.iter().join(",")).join("\n");
        self.skep.write("in.csv", format!("id,u,n,dt,gone\n{lines}\n"));
        self.skep.line(&format!("load t in.csv {flags}")).exits(0);
        self.sqlite.execute_batch(in_sqlite).unwrap();
        flags.to_owned()
    }

    fn statement(&mut self, in_skep: String, in_sqlite: Option<&str>) -> String {
        self.skep.sql(&in_skep);
        self.sqlite.execute_batch(in_sqlite.unwrap_or(&in_skep)).unwrap();
        in_skep
    }

    fn step(&mut self, kind: usize) -> String {
        let (a, b) = (self.random.i64(0..9), self.random.i64(0..3));
        let conditions = [
            format!("u = {a}"),
            format!("dt = {b} AND id % 3 = {b}"),
            format!("n = {b}"),
            format!("id IN (SELECT id + {a} FROM t WHERE u < 2)"),
        ];
        let condition = self.random.choice(&conditions).unwrap();
        let put = format!("REPLACE INTO t SELECT {COLUMNS} FROM s");
        match kind {
            0 => self.load("--upsert --ignore-columns gone", &put),
            1 => self.load("--upsert --delete-when gone=1", &format!("{put}; DELETE FROM t WHERE id IN (SELECT id FROM s WHERE gone)")),
            2 => self.load(
                "--upsert --keep-latest n --delete-when gone=1 --where 'u > 0'",
                &format!("DELETE FROM s WHERE u = 0 OR n < (SELECT n FROM t WHERE t.id = s.id); {put}; DELETE FROM t WHERE id IN (SELECT id FROM s WHERE gone)"),
            ),
            3 => self.statement(format!("DELETE FROM t WHERE {condition}"), None),
            4 => self.statement(format!("UPDATE t SET u = (u + n) % 9, n = u, dt = (dt + {b}) % 3 WHERE {condition}"), None),
            _ => {
                let merge = format!(
                    "MERGE INTO t USING (VALUES {}) s ({COLUMNS}, gone) ON t.id = s.id WHEN MATCHED AND gone = 1 THEN DELETE
                     WHEN MATCHED AND s.n > 1 THEN UPDATE SET n = t.n + s.n, dt = s.dt WHEN NOT MATCHED AND gone = 0 THEN INSERT *",
                    values(&self.source())
                );
                let plainly = format!(
                    "DELETE FROM t WHERE id IN (SELECT id FROM s WHERE gone); DELETE FROM s WHERE gone;
                     UPDATE t SET n = t.n + s.n, dt = s.dt FROM s WHERE s.id = t.id AND s.n > 1; INSERT OR IGNORE INTO t SELECT {COLUMNS} FROM s"
                );
                self.statement(merge, Some(&plainly))
            }
        }
    }
}

fn values(rows: &[[i64; 5]]) -> String {
    rows.iter().map(|row| format!("({})", row.iter().join(", "))).join(", ")
}

fn agree(seed: u64, layout: &str) {
    let skep = Sandbox::with(&format!(
        "CREATE TABLE t (id INT PRIMARY KEY, u INT, n INT) PARTITIONED BY (dt INT) {layout}; CREATE INDEX by_n ON TABLE t (n) AS 'BITMAP'"
    ));
    let sqlite = Connection::open_in_memory().unwrap();
    sqlite.execute_batch("CREATE TABLE t (id INT PRIMARY KEY, u INT, n INT, dt INT); CREATE TABLE s (id, u, n, dt, gone)").unwrap();
    let mut pair = Pair { skep, sqlite, random: Rng::with_seed(seed) };
    let mut kinds = (0..12).map(|step| step % 6).collect_vec();
    pair.random.shuffle(&mut kinds);
    for kind in [0, 0].into_iter().chain(kinds) {
        let step = pair.step(kind);
        let mut query =
            pair.sqlite.prepare("SELECT concat_ws(',', id, u, n, dt) FROM t ORDER BY id").unwrap();
        let expected: Vec<String> =
            query.query_map([], |row| row.get(0)).unwrap().try_collect().unwrap();
        assert_eq!(pair.skep.rows("SELECT * FROM t ORDER BY id"), expected, "after {step}");
        let check = pair.skep.check(&["--full"]).exits(0);
        assert!(
            check.rules().iter().all(|rule| rule == "several-runs" && layout.contains("copy")),
            "after {step}: {check}"
        );
    }
}

#[test]
fn parquet_agrees_with_sqlite() {
    agree(1, "CLUSTERED BY (u) SORTED BY (u) INTO 3 BUCKETS STORED AS PARQUET");
    agree(2, "STORED AS PARQUET");
}

#[test]
fn orc_agrees_with_sqlite() {
    agree(
        3,
        "CLUSTERED BY (id) SORTED BY (n DESC) INTO 2 BUCKETS STORED AS ORC TBLPROPERTIES ('skep.append'='copy')",
    );
}

#[test]
fn text_agrees_with_sqlite() {
    agree(4, "CLUSTERED BY (id) SORTED BY (id) INTO 2 BUCKETS STORED AS TEXTFILE");
}
