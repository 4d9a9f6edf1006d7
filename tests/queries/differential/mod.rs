//! Random queries over random layouts. With every shortcut on, with all off and with a random
//! choice, the rows must be those that SQLite finds in a plain scan of the files.

mod queries;
mod tables;

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use itertools::Itertools;
use rusqlite::Connection;
use rusqlite::types::Value;

use self::queries::Query;
use self::tables::{COLUMNS, TABLES, World};
use crate::support::copy_tree;

const QUERIES_PER_WORLD: usize = 20;
const SHORTCUTS: [&str; 15] = [
    "hive.optimize.shared.work",
    "hive.optimize.bucketmapjoin",
    "hive.optimize.bucketmapjoin.sortedmerge",
    "hive.auto.convert.join",
    "hive.optimize.skewjoin",
    "hive.map.aggr",
    "hive.groupby.skewindata",
    "hive.optimize.correlation",
    "hive.optimize.ppd",
    "hive.tez.bucket.pruning",
    "hive.map.groupby.sorted",
    "hive.tez.dynamic.partition.pruning",
    "hive.cbo.enable",
    "hive.compute.query.using.stats",
    "skep.optimize.rely",
];

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// With one spelling for each number, and one zero.
fn normal(line: &str) -> String {
    let field = |text: &str| {
        text.parse::<f64>().map_or(text.to_owned(), |number| (number + 0.0).to_string())
    };
    line.split(',').map(field).join(",")
}

/// The sorted lines of each result of a script. Every header starts with `c0`.
fn results(csv: &str) -> Vec<Vec<String>> {
    let mut results: Vec<Vec<String>> = Vec::new();
    for line in csv.lines() {
        match line.starts_with("c0,") {
            true => results.push(Vec::new()),
            false => results.last_mut().unwrap().push(normal(line)),
        }
    }
    results.iter_mut().for_each(|rows| rows.sort());
    results
}

/// A damaged table may have lost a file.
const READ_THE_REST: &str = "SET skep.read.partial=true;";

fn reference(world: &World) -> Connection {
    let database = Connection::open_in_memory().unwrap();
    let scans = TABLES.map(|table| format!("SELECT k AS c0, j, v, s, f, d, t, p FROM {table};"));
    let scanned = results(&world.sandbox.sql(&(READ_THE_REST.to_owned() + &scans.concat())));
    for ((table, rows), loaded) in TABLES.iter().zip(scanned).zip(&world.loaded) {
        assert!(loaded.as_ref().is_none_or(|loaded| *loaded == rows), "{table} of\n{world}");
        let key = world.key.sqlite_type();
        let create = format!(
            "CREATE TABLE {table} (k {key}, j INT, v INT, s TEXT, f REAL, d REAL, t TEXT, p INT); CREATE INDEX {table}_k ON {table} (k)"
        );
        database.execute_batch(&create).unwrap();
        let insert = format!("INSERT INTO {table} ({COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)");
        let mut insert = database.prepare(&insert).unwrap();
        for row in rows {
            // SQLite has no NaN. As text it equals itself and follows every number, as Hive's does.
            let fields = row.split(',').map(|field| match field {
                "" => Value::Null,
                "inf" | "-inf" => Value::Real(field.parse().unwrap()),
                _ => Value::Text(field.to_owned()),
            });
            insert.execute(rusqlite::params_from_iter(fields)).unwrap();
        }
    }
    database
}

fn expected(database: &Connection, query: &Query) -> Vec<String> {
    let mut statement = database.prepare(&query.sqlite).expect(&query.sqlite);
    let width = statement.column_count();
    let text = |value| match value {
        Value::Integer(number) => number.to_string(),
        Value::Real(number) => number.to_string(),
        Value::Text(text) => text,
        _ => String::new(),
    };
    let line =
        |row: &rusqlite::Row| Ok(normal(&(0..width).map(|at| text(row.get_unwrap(at))).join(",")));
    statement.query_map([], line).unwrap().map(Result::unwrap).sorted().collect()
}

fn settings(mut is_on: impl FnMut() -> bool) -> String {
    SHORTCUTS.iter().map(|name| format!("SET {name}={};", is_on())).join(" ")
}

/// Gives the plans that were compared.
fn compare(seed: u64, is_large: bool) -> String {
    compare_with(seed, is_large, &[])
}

pub fn compare_with(seed: u64, is_large: bool, options: &[&str]) -> String {
    let rng = &mut Rng::with_seed(seed);
    let world = World::new(rng, is_large);
    let database = reference(&world);
    let threads = rng.usize(1..=4).to_string();
    let memory = pick(rng, &["1M", "4M", "2G"]);
    let run = |script: &str| {
        let arguments = ["sql", "--format", "csv", "--threads", &threads, "--memory", memory];
        world
            .sandbox
            .run_with_input(&[&arguments, options].concat(), READ_THE_REST.to_owned() + script)
    };
    let mut cases = Vec::new();
    let mut explained = String::new();
    for _ in 0..QUERIES_PER_WORLD {
        let query = Query::new(rng, &world);
        let rows = expected(&database, &query);
        let hot = format!("SET hive.skewjoin.key={};", pick(rng, &[1, 5, 100_000]));
        let wide = format!("SET skep.optimize.wide.columns={};", pick(rng, &[1, 2, 4, 200]));
        let some = settings(|| rng.u8(..3) > 0) + &hot + &wide;
        explained += &format!("{some} EXPLAIN {};\n", query.hive);
        for settings in [format!("RESET; {READ_THE_REST}"), settings(|| false), some] {
            cases.push((format!("{settings}\n{};\n", query.hive), rows.clone()));
        }
    }
    let answers = run(&cases.iter().map(|(script, _)| script).join(""));
    let found = results(&answers.stdout);
    for (position, (script, rows)) in cases.iter().enumerate() {
        let found = found.get(position).map_or(&[][..], Vec::as_slice);
        if found != rows || answers.code != Some(0) && run(script).code != Some(0) {
            let plan = run(&script.replacen('\n', " EXPLAIN ", 1)).stdout;
            // For a look at the tables.
            let kept = world.sandbox.path("").with_extension("kept");
            copy_tree(&world.sandbox.path("warehouse"), &kept);
            let first = found
                .iter()
                .zip_longest(rows)
                .find(|pair| pair.clone().both().is_none_or(|(a, b)| a != b));
            panic!(
                "seed {seed}, -w {kept:?} --threads {threads} --memory {memory}\n{world}\n{script}{plan}{}\n\
                 {} rows for {}; the first to differ: {first:?}",
                run(script).stderr,
                found.len(),
                rows.len(),
            );
        }
    }
    answers.exits(0);
    run(&explained).exits(0).stdout
}

/// How often each way of joining and grouping was planned.
fn ways_compared(seeds: Range<u64>, is_large: impl Fn(u64) -> bool) -> BTreeMap<String, usize> {
    let plans = seeds.map(|seed| compare(seed, is_large(seed))).join("\n");
    let is_way = |word: &&str| word.starts_with("strategy=") || word.starts_with("grouping=");
    plans.split_whitespace().filter(is_way).map(str::to_owned).counts().into_iter().collect()
}

#[test]
fn shortcuts_change_no_rows() {
    let ways = ways_compared(0..4, |_| false);
    assert!(ways.len() >= 7, "{ways:?}");
}

mod long {
    use super::*;

    /// `SKEP_SEEDS=7..9` picks other worlds than the first 1,000.
    #[test]
    #[ignore = "takes minutes; docs/queries.md has the command"]
    fn shortcuts_change_no_rows_in_twenty_thousand_queries() {
        let seeds = std::env::var("SKEP_SEEDS").unwrap_or("0..1000".to_owned());
        let (first, end) =
            seeds.split("..").map(|seed| seed.parse().unwrap()).collect_tuple().unwrap();
        println!("{:#?}", ways_compared(first..end, |seed| seed % 25 == 24));
    }
}
