//! A load on a cluster gives the files, counts, rejects and errors of a local one.

use itertools::Itertools;

use super::nodes::Nodes;
use crate::support::{Run, Sandbox};

const ORDERS: &str =
    "CREATE TABLE t (id BIGINT PRIMARY KEY, version INT, note STRING) PARTITIONED BY (dt INT)
    CLUSTERED BY (id) SORTED BY (id) INTO 4 BUCKETS";

/// The same commands, with a cluster and without.
struct Twins {
    nodes: Nodes,
    remote: Sandbox,
    local: Sandbox,
}

impl Twins {
    fn with(script: &str) -> Self {
        Self { nodes: Nodes::start(2), remote: Sandbox::with(script), local: Sandbox::with(script) }
    }

    fn write(&self, name: &str, content: &str) {
        self.remote.write(name, content);
        self.local.write(name, content);
    }

    /// Both must say the same, and leave the same rows in files of the same names.
    #[track_caller]
    fn load(&mut self, line: &str, kinds: &[&str]) -> Run {
        let words = shlex::split(&format!("load t {line}")).unwrap();
        let words = words.iter().map(String::as_str).collect_vec();
        let (ours, theirs) = (
            self.nodes.run(self.nodes.command(&self.remote, &words), kinds),
            self.local.run(&words),
        );
        let said = |run: &Run| {
            format!("{}{}", run.stdout, run.stderr).lines().map(without_time).collect_vec()
        };
        assert_eq!((ours.code, said(&ours)), (theirs.code, said(&theirs)));
        assert_eq!(self.remote.files("warehouse/t"), self.local.files("warehouse/t"));
        let rows = |sandbox: &Sandbox| sandbox.try_sql("SELECT * FROM t ORDER BY 1, 2, 3").stdout;
        assert!(rows(&self.remote) == rows(&self.local), "the rows differ after {line}");
        assert_eq!(
            self.remote
                .files("warehouse/.skep/spill")
                .into_iter()
                .filter(|file| !file.ends_with("/name"))
                .collect_vec(),
            [""; 0]
        );
        ours
    }
}

fn without_time(line: &str) -> String {
    line.split(' ')
        .filter(|word| {
            word.trim_end_matches(['m', 's', ',', ')']).parse::<f64>().is_err()
                || !word.contains(['.', 's'])
        })
        .join(" ")
}

/// Most of the line breaks lie inside quotes, where a cut is guessed wrong.
fn orders(ids: impl Iterator<Item = u64>, version: u32) -> String {
    let row = |id| {
        format!(
            "{id},{version},\"a \"\"note\"\"\n{id},0,on four,1\nlines, of which\nthis is the last\",{}\n",
            id % 3
        )
    };
    ids.map(row).collect()
}

const HEADER: &str = "id,version,note,dt\n";

#[test]
fn records_of_several_lines_are_cut_between_and_errors_name_their_lines() {
    let mut twins = Twins::with(ORDERS);
    let (first, second) = (orders(0..9_000, 1), orders(9_000..20_000, 1));
    // The header, and then four lines for each record.
    for (odd, code, said) in [
        ("x,1,bad,1\n", 2, "in.csv line 36002"),
        (",1,null,1\n", 1, "in.csv line 36002"),
        ("19999,2,twice,1\n", 1, "in.csv line 79999"),
    ] {
        twins.write("in.csv", &format!("{HEADER}{first}{odd}{second}"));
        twins.load("in.csv", &["cut", "load"]).exits(code).says(said);
    }
    twins.write(
        "in.csv",
        &format!("\u{feff}A title\n\n{HEADER}x,1,bad,1\n{first}1,2\n{second}7,y,bad,1"),
    );
    twins
        .load("in.csv --rejects bad.csv --max-rejects 2", &["load"])
        .exits(2)
        .says("more than 2 rows are bad");
    twins
        .load(
            "in.csv --rejects bad.csv --load-id one",
            &["hash", "cut", "load", "load-keys", "write", "key-summary"],
        )
        .exits(0);
    let [ours, theirs] = [&twins.remote, &twins.local]
        .map(|side| std::fs::read_to_string(side.path("bad.csv")).unwrap());
    assert_eq!((ours.lines().count(), ours), (4, theirs));
    assert_eq!(twins.remote.rows("SELECT count(*), sum(id) FROM t"), ["20000,199990000"]);
    twins.load("in.csv --rejects bad.csv --load-id one", &["hash"]).exits(0);
    twins.load("in.csv --rejects bad.csv", &["load"]).exits(2).says("already has rows");
    twins.remote.check(&["--full"]).exits(0);
}

#[test]
fn a_change_feed_moves_replaces_and_deletes_rows() {
    let mut twins = Twins::with(ORDERS);
    twins.write("in.csv", &format!("{HEADER}{}{}", orders(0..6_000, 1), orders(3_000..9_000, 2)));
    twins
        .load("in.csv --keep-latest version", &["load-keys", "load-suspects", "load-duplicates"])
        .exits(0);
    assert_eq!(twins.remote.rows("SELECT count(*), sum(version) FROM t"), ["9000,15000"]);
    // Of each three, one is deleted, one moves to a new partition, and one is older than its stored row.
    let change = |id: u64| {
        format!(
            r#"{{"id":{id},"version":{},"note":"n","day":9,"op":"{}"}}"#,
            [5, 5, 0][id as usize % 3],
            ["d", "u", "u"][id as usize % 3]
        )
    };
    twins.write("feed.jsonl", &(0..9_000).map(change).join("\n"));
    let feed = "feed.jsonl --upsert --keep-latest version --delete-when \"op = 'd'\" --derive 'dt=day+1' --ignore-columns op,day";
    twins.load(feed, &["infer", "load-duplicates", "key-lookup"]).exits(0);
    assert_eq!(
        twins.remote.rows("SELECT dt, count(*) FROM t GROUP BY dt ORDER BY dt"),
        ["2,3000", "10,3000"]
    );
    twins.write("clash.csv", &format!("{HEADER}1,5,other,10\n"));
    twins
        .load("clash.csv --append --keep-latest version", &["load-duplicates"])
        .exits(1)
        .says("dt=10/");
    twins.load("clash.csv --append", &["key-summary"]).exits(1).says("duplicate key");
    twins.remote.check(&["--full"]).exits(0);
}

#[test]
fn a_new_table_takes_its_types_from_every_portion_and_others_keep_their_layouts() {
    let mut twins = Twins::with("SELECT 1");
    let row = |id: u64| {
        format!(
            "{id};{};{}/02/2024\r\n",
            if id == 59_000 { "0.5".to_owned() } else { id.to_string() },
            1 + id / 3_000
        )
    };
    twins.write("in.csv", &format!("id;amount;day\r\n{}", (0..60_000).map(row).join("")));
    twins
        .load(
            "in.csv --partition-by day --bucket-by id --buckets 2 --date-format %d/%m/%Y",
            &["cut", "infer", "load"],
        )
        .exits(0);
    assert_eq!(
        twins
            .remote
            .rows("SELECT count(*), min(amount + 1), count(DISTINCT day) FROM t WHERE id >= 59000"),
        ["1000,1.5,1"]
    );
    for side in [&twins.remote, &twins.local] {
        side.sql("ALTER TABLE t CLUSTERED BY (id) INTO 3 BUCKETS");
        side.run(&[
            "sql",
            "--output",
            "all.parquet",
            "-e",
            "SELECT id, amount, date_add(day, 7) AS day FROM t",
        ])
        .exits(0);
    }
    twins.load("all.parquet --append", &["load", "write"]).exits(0);
    twins.remote.check(&["--full"]).exits(0);
    let piped = twins.remote.run_with_input(
        &["load", "t", "-", "--append", "--cluster", &twins.nodes.url],
        "id,amount,day\n1,2,2025-01-01\n",
    );
    piped.exits(0).says("pass through this machine");
    assert_eq!(twins.remote.rows("SELECT count(*) FROM t"), ["120001"]);
}
