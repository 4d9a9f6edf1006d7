//! Three tables with random layouts, rows and damage.

use std::{fmt, fs};

use fastrand::Rng;
use itertools::Itertools;

use super::pick;
use crate::queries::swap;
use crate::support::Sandbox;

pub const TABLES: [&str; 3] = ["a", "b", "c"];
pub const COLUMNS: &str = "k, j, v, s, f, d, t, p";

#[derive(Clone, Copy, PartialEq)]
pub enum Key {
    Integer,
    Text,
    Date,
    Decimal,
    Double,
}

impl Key {
    pub fn sqlite_type(self) -> &'static str {
        match self {
            Self::Integer => "INT",
            Self::Text | Self::Date => "TEXT",
            Self::Decimal | Self::Double => "REAL",
        }
    }

    fn hive_type(self, rng: &mut Rng) -> &'static str {
        match self {
            Self::Integer => pick(rng, &["INT", "INT", "INT", "INT", "INT", "BIGINT"]),
            Self::Text => "STRING",
            Self::Date => "DATE",
            Self::Decimal => "DECIMAL(12,1)",
            Self::Double => "DOUBLE",
        }
    }

    fn text(self, n: u32) -> String {
        match self {
            Self::Integer => (i64::from(n) * 7 - 20).to_string(),
            Self::Text => format!("{}{n}", ["", "é", "a long common prefix "][n as usize % 3]),
            Self::Date => format!("{}-{:02}-{:02}", 1969 + n / 24, 1 + n / 2 % 12, 1 + n % 2),
            Self::Decimal | Self::Double => format!("{}.5", i64::from(n) - 3),
        }
    }

    pub fn literal(self, n: u32) -> String {
        match self {
            Self::Text | Self::Date => format!("'{}'", self.text(n)),
            _ => self.text(n),
        }
    }
}

pub struct World {
    pub sandbox: Sandbox,
    pub key: Key,
    /// The keys are made of the numbers below this.
    pub keys: u32,
    /// Large enough to spill, and too large for a join that is not on `k`.
    pub is_large: bool,
    /// Each table's sorted lines, unless damage has changed them.
    pub loaded: Vec<Option<Vec<String>>>,
    history: Vec<String>,
}

impl World {
    pub fn new(rng: &mut Rng, is_large: bool) -> Self {
        use Key::*;
        let mut world = Self {
            sandbox: Sandbox::new(),
            key: pick(rng, &[Integer, Integer, Integer, Text, Text, Date, Decimal, Double]),
            keys: if is_large { 20_000 } else { pick(rng, &[4, 12, 40]) },
            is_large,
            loaded: Vec::new(),
            history: Vec::new(),
        };
        // Tables that choose independently would seldom pair.
        let usual = Layout::new(rng);
        for table in TABLES {
            let layout = if rng.u8(..4) == 0 { Layout::new(rng) } else { usual };
            world.add(rng, table, layout);
        }
        world
    }

    fn sql(&mut self, script: String) {
        self.sandbox.sql(&script);
        self.history.push(script);
    }

    fn add(&mut self, rng: &mut Rng, table: &str, layout: Layout) {
        let (is_partitioned, is_unique) = (rng.bool(), table != "a" && rng.u8(..3) == 0);
        let columns = format!(
            "k {}, j INT, v INT, s STRING, f DOUBLE, d DECIMAL(6,2), t TIMESTAMP",
            self.key.hive_type(rng)
        );
        let columns = match is_partitioned {
            true => format!("({columns}) PARTITIONED BY (p INT)"),
            false => format!("({columns}, p INT)"),
        };
        let clusters = layout.clause(rng);
        let skew = format!("SKEWED BY (k) ON ({}, {})", self.key.literal(0), self.key.literal(2));
        let skew = if rng.u8(..4) == 0 { &skew } else { "" };
        let format = pick(rng, &["PARQUET", "PARQUET", "ORC", "TEXTFILE"]);
        let append = if rng.bool() { ", 'skep.append'='copy'" } else { "" };
        self.sql(format!(
            "CREATE TABLE {table} {columns} {clusters} {skew} STORED AS {format} \
             TBLPROPERTIES ('bucketing_version'='{}'{append})",
            layout.version
        ));
        let rows = self.rows(rng, table, is_unique);
        let (early, late): (Vec<_>, Vec<_>) =
            rows.iter().partition(|row| !row.ends_with('2') && rng.u8(..4) > 0);
        self.load(table, &early);
        if is_partitioned && !clusters.is_empty() && rng.u8(..4) == 0 {
            self.sql(format!("ALTER TABLE {table} {}", layout.clause(rng)));
        }
        self.load(table, &late);
        if is_unique {
            self.sql(format!("ALTER TABLE {table} ADD CONSTRAINT {table}_key PRIMARY KEY (k)"));
        }
        if rng.u8(..3) == 0 {
            self.sql(format!("ANALYZE TABLE {table} COMPUTE STATISTICS FOR COLUMNS"));
        }
        let is_damaged = rng.u8(..6) == 0 && self.damage(rng, table);
        self.loaded.push(
            (!is_damaged).then(|| rows.iter().map(|row| super::normal(row)).sorted().collect()),
        );
    }

    fn rows(&self, rng: &mut Rng, table: &str, is_unique: bool) -> Vec<String> {
        let count = match self.is_large {
            true => pick(rng, &[3_000, 30_000, 40_000]),
            false => pick(rng, &[0, 1, 8, 8, 30, 30, 30, 70, 70]),
        };
        // Two large hot sides would multiply.
        let hot_share = if self.is_large && table != "a" { 0.0 } else { pick(rng, &[0.0, 0.5]) };
        let null_share = pick(rng, &[0.0, 0.1]);
        let row = |n: u32| {
            let drawn = if rng.f32() < hot_share { 0 } else { rng.u32(..self.keys) };
            let fields = [
                self.key.text(if is_unique { n } else { drawn }),
                rng.u8(..3).to_string(),
                rng.u8(..100).to_string(),
                pick(rng, &["x", "y", "z", "longer than twelve"]).to_owned(),
                pick(rng, &["NaN", "Infinity", "-Infinity", "-0.0", "0.0", "1.5", "-2.0"])
                    .to_owned(),
                format!("{:.2}", f64::from(rng.i8(-9..9)) / 4.0),
                format!(
                    "{} {:02}:30:00",
                    pick(rng, &["1969-12-31", "2024-03-05"]),
                    rng.u8(..3) * 11
                ),
                rng.u8(..3).to_string(),
            ];
            let or_null = |(at, field): (usize, &String)| {
                let is_null = rng.f32() < null_share && !(is_unique && at == 0);
                if is_null { String::new() } else { field.clone() }
            };
            fields.iter().enumerate().map(or_null).join(",")
        };
        let rows = (0..if is_unique { count.min(self.keys) } else { count }).map(row);
        // A load takes a line of only separators for an empty one.
        rows.filter(|row| row != ",,,,,,,").collect()
    }

    fn load(&mut self, table: &str, rows: &[&String]) {
        if !rows.is_empty() {
            self.sandbox
                .write("rows.csv", format!("k,j,v,s,f,d,t,p\n{}\n", rows.iter().join("\n")));
            self.sandbox.run(&["load", table, "rows.csv", "--append"]).exits(0);
            self.history.push(format!("-- {} rows loaded", rows.len()));
        }
    }

    /// Changes files behind skep's back, and sometimes lets a check see it.
    fn damage(&mut self, rng: &mut Rng, table: &str) -> bool {
        let directory = format!("warehouse/{table}");
        let files = self.sandbox.files(&directory);
        let mut any = || Some(format!("{directory}/{}", rng.choice(&files)?));
        let (Some(one), Some(other)) = (any(), any()) else { return false };
        let path = |file: &str| self.sandbox.path(file);
        let what = pick(rng, &["swap", "copy", "remove"]);
        match what {
            "swap" if one != other => swap(&self.sandbox, &one, &other),
            "remove" => fs::remove_file(path(&one)).unwrap(),
            _ => {
                let (bucket, _) = other.split_once("_0").unwrap();
                fs::copy(path(&one), path(&format!("{bucket}_0_copy_9"))).unwrap();
            }
        }
        let checked = rng.bool().then(|| self.sandbox.check(&[table]).code);
        self.history.push(format!("-- {what} {one} {other}; checked: {checked:?}"));
        true
    }
}

impl fmt::Display for World {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.history.join(";\n"))
    }
}

#[derive(Clone, Copy)]
struct Layout {
    key: &'static str,
    order: &'static str,
    version: u8,
}

impl Layout {
    fn new(rng: &mut Rng) -> Self {
        Self {
            key: pick(rng, &["k", "k", "k", "k", "k", "k, j", "j, k", "j", "f", "t", ""]),
            order: pick(
                rng,
                &["k", "k", "k", "k DESC", "k, j", "j, k", "k, v DESC", "v", "f", "t DESC", ""],
            ),
            version: rng.u8(1..=2),
        }
    }

    fn clause(self, rng: &mut Rng) -> String {
        let Self { key, order, .. } = self;
        let count = pick(rng, &[1, 2, 2, 4, 4, 4, 8, 3]);
        match (key, order) {
            ("", _) => String::new(),
            (_, "") => format!("CLUSTERED BY ({key}) INTO {count} BUCKETS"),
            _ => format!("CLUSTERED BY ({key}) SORTED BY ({order}) INTO {count} BUCKETS"),
        }
    }
}
