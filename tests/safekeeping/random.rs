//! Random statements among foreign files, links and overlapping tables, each of them then undone.

use std::collections::BTreeMap;
use std::fs;

use fastrand::Rng;

use crate::support::{Run, Sandbox};

/// Where the tables lie: on a local disk or in S3.
pub trait Site {
    fn skep(&self, arguments: &[&str]) -> Run;
    fn address(&self, path: &str) -> String;
    fn plant(&self, path: &str, content: &str);
    /// Does nothing where there are no links.
    fn plant_link(&self, _link: &str, _target: &str) {}
    /// Every file, by its path.
    fn contents(&self) -> BTreeMap<String, Vec<u8>>;
}

impl Site for Sandbox {
    fn skep(&self, arguments: &[&str]) -> Run {
        self.run(arguments)
    }

    fn address(&self, path: &str) -> String {
        self.path(path).display().to_string()
    }

    fn plant(&self, path: &str, content: &str) {
        self.write(path, content);
    }

    fn plant_link(&self, link: &str, target: &str) {
        super::link(self, link, target);
    }

    fn contents(&self) -> BTreeMap<String, Vec<u8>> {
        let read = |name: String| Some((name.clone(), fs::read(self.path(&name)).ok()?));
        self.files("").into_iter().filter_map(read).collect()
    }
}

#[test]
fn no_statement_loses_what_is_not_its_own_and_each_can_be_undone() {
    let commits: usize = (0..6).map(|seed| play(&Sandbox::new(), seed)).sum();
    assert!(commits >= 20, "only {commits} statements were not refused");
}

const TABLES: [&str; 4] = ["text", "keyed", "inherited", "overlap"];

/// Gives the number of statements that made a commit.
pub fn play(site: &impl Site, seed: u64) -> usize {
    let mut random = Rng::with_seed(seed);
    let foreign = set_up(site, &mut random);
    let mut before = State::of(site);
    let mut commits = 0;
    for step in 0..8 {
        let table = TABLES[random.usize(..3)];
        let command = statement(site, &mut random, table, 100 + step);
        let run = site.skep(&command.iter().map(String::as_str).collect::<Vec<_>>());
        let context = format!("seed {seed}, step {step}: {run}");
        assert!(matches!(run.code, Some(0..=2)), "{context}");
        let after = State::of(site);
        foreign.assert_intact(site, &context);
        for other in TABLES.into_iter().filter(|other| *other != table) {
            // A second declaration of the same files sees the rows that are appended to them.
            let may_grow = other == "overlap" && command[2].starts_with("INSERT INTO");
            let (old, new) = (&before.rows[other], &after.rows[other]);
            assert!(
                old == new || (may_grow && old.iter().all(|row| new.contains(row))),
                "{context}"
            );
        }
        if after.latest == before.latest {
            assert_eq!(after, before, "{context}");
            continue;
        }
        commits += 1;
        let undo = |expected: &State| {
            let undone = site.skep(&["undo", table]);
            assert_eq!(undone.code, Some(0), "{context}\n{undone}");
            let now = State::of(site);
            assert_eq!(now.rows, expected.rows, "{context}");
            foreign.assert_intact(site, &context);
            now
        };
        let faults = std::mem::take(&mut before.faults);
        before = undo(&before);
        // A second declaration of the same files has seen the undone ones, and misses them.
        let is_expected =
            |fault: &String| faults.contains(fault) || fault.contains("overlap\" \"changed-file");
        assert!(before.faults.iter().all(is_expected), "{before:?}: {context}");
        if random.bool() && !command[2].starts_with("DROP") {
            before = undo(&after);
        }
    }
    commits
}

/// Files of other people, by their contents.
struct Foreign {
    /// These may move to `kept/` with a replaced partition.
    strays: Vec<String>,
    /// These stay at their paths.
    fixed: Vec<(String, String)>,
}

impl Foreign {
    fn assert_intact(&self, site: &impl Site, context: &str) {
        let mut contents = site.contents();
        contents.retain(|path, _| !path.contains("trash"));
        for stray in &self.strays {
            assert!(contents.values().any(|it| it == stray.as_bytes()), "{stray}: {context}");
        }
        for (path, content) in &self.fixed {
            assert_eq!(contents.get(path), Some(&content.clone().into()), "{path}: {context}");
        }
    }
}

fn set_up(site: &impl Site, random: &mut Rng) -> Foreign {
    let mut foreign = Foreign { strays: Vec::new(), fixed: Vec::new() };
    let mut fix = |path: &str, content: &str| {
        site.plant(path, content);
        foreign.fixed.push((path.to_owned(), content.to_owned()));
    };
    site.plant("lake/inherited/p=1/000000_0", "1\x01a\n");
    site.plant("lake/inherited/p=2/part-00000", "2\x01b\n");
    let table = "(id INT, v STRING) PARTITIONED BY (p INT)";
    let at = |name: &str| format!("LOCATION '{}'", site.address(&format!("lake/{name}")));
    let overlaps = ["text/p=2", "inherited/p=1", "keyed/p=1/inner", "inherited/inner", "apart"];
    let overlap = overlaps[random.usize(..overlaps.len())];
    let script = format!(
        "CREATE TABLE text {table} STORED AS TEXTFILE {};
         CREATE TABLE keyed {table} CLUSTERED BY (id) SORTED BY (id) INTO 2 BUCKETS {};
         ALTER TABLE keyed ADD CONSTRAINT k PRIMARY KEY (id);
         CREATE INDEX i ON TABLE keyed (v) AS 'COMPACT';
         INSERT INTO text VALUES (1, 'a', 1), (2, 'b', 2);
         INSERT INTO keyed VALUES (1, 'a', 1), (2, 'b', 2), (3, 'c', 2);
         CREATE EXTERNAL TABLE inherited {table} {};
         CREATE EXTERNAL TABLE overlap (id INT, v STRING) {}",
        at("text"),
        at("keyed"),
        at("inherited"),
        at(overlap),
    );
    site.skep(&["sql", "-e", &script]).exits(0);
    if !overlap.ends_with(char::is_numeric) {
        fix(&format!("lake/{overlap}/000000_0"), "50\x01inner\n");
    }
    fix("elsewhere/000000_0", "60\x01linked\n");
    fix("elsewhere/in.csv", "id,v,p\n70,loaded,1\n");
    if random.bool() {
        site.plant_link(["lake/text/p=3", "lake/inherited/p=3"][random.usize(..2)], "elsewhere");
    }
    let places = ["notes.md", "p=1/_mine", "p=2/.mine", "p=2/old/q3.xlsx", "reports/q3.xlsx"];
    for place in &places[..random.usize(..=places.len())] {
        let path = format!("lake/{}/{place}", TABLES[random.usize(..3)]);
        let content = format!("the document {path}");
        site.plant(&path, &content);
        foreign.strays.push(content);
    }
    foreign
}

fn statement(site: &impl Site, random: &mut Rng, table: &str, id: u32) -> Vec<String> {
    let p = random.u32(1..=3);
    let sql = |text: String| vec!["sql".into(), "-e".into(), text];
    match random.u32(..9) {
        0 | 1 => sql(format!("INSERT INTO {table} VALUES ({id}, 'new', {p})")),
        2 => sql(format!("INSERT OVERWRITE TABLE {table} PARTITION (p={p}) VALUES ({id}, 'new')")),
        3 => sql(format!("TRUNCATE TABLE {table}")),
        4 => sql(format!("TRUNCATE TABLE {table} PARTITION (p={p})")),
        5 => sql(format!("ALTER TABLE {table} DROP PARTITION (p >= {p})")),
        6 => sql(format!("DROP TABLE {table}")),
        7 => vec!["repair".into(), table.into(), "--quarantine".into()],
        _ => vec![
            "load".into(),
            table.into(),
            site.address("elsewhere/in.csv"),
            "--overwrite".into(),
        ],
    }
}

#[derive(Debug, PartialEq)]
struct State {
    /// A table that cannot be read has its error for a row.
    rows: BTreeMap<&'static str, Vec<String>>,
    /// Each finding's table and rule.
    faults: Vec<String>,
    latest: Option<u64>,
}

impl State {
    fn of(site: &impl Site) -> Self {
        let rows = |table| {
            let run = site.skep(&[
                "sql",
                "-q",
                "--format",
                "csv",
                "-e",
                &format!("SET skep.read.partial=true; SELECT * FROM {table}"),
            ]);
            let mut rows: Vec<_> = (run.stdout + &run.stderr).lines().map(str::to_owned).collect();
            rows.sort();
            (table, rows)
        };
        let report = site.skep(&["check", "--full", "--format", "json"]).json();
        let findings = report["findings"].as_array().unwrap().iter();
        let mut faults: Vec<_> =
            findings.map(|it| format!("{} {}", it["table"], it["rule"])).collect();
        faults.sort();
        let latest = site.skep(&["history", "--format", "json"]).json()[0]["id"].as_u64();
        Self { rows: TABLES.map(rows).into(), faults, latest }
    }
}
