//! Random joins and groupings, in Hive's words and in SQLite's.

use fastrand::Rng;
use itertools::Itertools;

use super::pick;
use super::tables::{TABLES, World};

pub struct Query {
    pub hive: String,
    pub sqlite: String,
}

struct Maker<'a> {
    rng: &'a mut Rng,
    world: &'a World,
    tables: Vec<&'static str>,
    /// The aliases whose columns are in sight.
    aliases: Vec<&'static str>,
}

impl Query {
    pub fn new(rng: &mut Rng, world: &World) -> Self {
        let mut tables = TABLES.to_vec();
        rng.shuffle(&mut tables);
        if !world.is_large && rng.u8(..8) == 0 {
            tables[1] = tables[2];
        }
        let mut maker = Maker { rng, world, tables, aliases: vec!["x"] };
        let (mut from, mut conditions) = (maker.source("x"), Vec::new());
        let (mut semi_join, mut as_exists) = (String::new(), String::new());
        let others = pick(maker.rng, &[0, 1, 1, 1, 2, 2]);
        for alias in ["y", "z"].into_iter().take(others) {
            let (source, on) = (maker.source(alias), maker.on(alias));
            let not = pick(maker.rng, &["", "NOT "]);
            match maker.rng.u8(..12) {
                0 if alias == "z" || others == 1 => {
                    semi_join = format!(" LEFT SEMI JOIN {source} ON {on}");
                    as_exists = format!(" AND EXISTS (SELECT 1 FROM {source} WHERE {on})");
                }
                0..=2 => {
                    conditions.push(format!("{not}EXISTS (SELECT 1 FROM {source} WHERE {on})"))
                }
                3 | 4 => {
                    let (key, filter) = (maker.column(&["k"]), maker.filter(alias));
                    let correlated = format!("{alias}.j = {}", maker.column(&["j"]));
                    let filter = if world.is_large {
                        &filter
                    } else {
                        pick(maker.rng, &[&filter, &correlated])
                    };
                    let test = format!("{key} {not}IN (SELECT k FROM {source} WHERE {filter})");
                    conditions.push(match maker.rng.u8(..6) {
                        0 => format!("NOT ({test} OR x.v < 20)"),
                        1 => format!("({test}) IS NULL"),
                        _ => test,
                    });
                }
                _ => {
                    let kind = pick(maker.rng, &["", "", "LEFT", "LEFT", "RIGHT", "FULL OUTER"]);
                    from += &format!(" {kind} JOIN {source} ON {on}");
                    maker.aliases.push(alias);
                }
            }
        }
        for _ in 0..pick(maker.rng, &[0, 0, 1, 1, 2]) {
            let alias = maker.alias();
            conditions.push(maker.filter(alias));
        }
        let hint = format!("/*+ MAPJOIN({}) */", maker.alias());
        let hint = if maker.rng.u8(..8) == 0 { &hint } else { "" };
        let (select, rest) = maker.shape();
        let filter = conditions.iter().map(|condition| format!(" AND {condition}")).join("");
        let sqlite = format!("SELECT {select} FROM {from} WHERE 1 = 1{filter}{as_exists} {rest}");
        Self {
            hive: format!(
                "SELECT {hint} {select} FROM {from}{semi_join} WHERE 1 = 1{filter} {rest}"
            ),
            sqlite: sqlite.replace("<=>", "IS"),
        }
    }
}

impl Maker<'_> {
    fn alias(&mut self) -> &'static str {
        pick(self.rng, &self.aliases)
    }

    fn column(&mut self, names: &[&str]) -> String {
        format!("{}.{}", self.alias(), pick(self.rng, names))
    }

    fn source(&mut self, alias: &str) -> String {
        let table = self.tables.pop().unwrap();
        let filter = self.filter(table);
        let source = match self.rng.u8(..14) {
            0 => format!("(SELECT * FROM {table} WHERE {filter})"),
            1 => format!(
                "(SELECT k, min(j) j, max(v) v, min(s) s, max(p) p FROM {table} GROUP BY k)"
            ),
            2 => format!("(SELECT DISTINCT k, j, j + 40 v, s, p FROM {table})"),
            3 => format!(
                "(SELECT * FROM {table} WHERE {filter} UNION ALL SELECT * FROM {table} WHERE v < 9)"
            ),
            _ => table.to_owned(),
        };
        format!("{source} {alias}")
    }

    fn on(&mut self, alias: &str) -> String {
        let other = self.alias();
        let keys: &[&str] = match self.rng.u8(..12) {
            0 if !self.world.is_large => &["p"],
            1 if !self.world.is_large => &["j"],
            2..=4 => &["k", "j"],
            5 => &["k", "p"],
            _ => &["k"],
        };
        let equals = if !self.world.is_large && self.rng.u8(..12) == 0 { "<=>" } else { "=" };
        let mut terms =
            keys.iter().map(|key| format!("{other}.{key} {equals} {alias}.{key}")).collect_vec();
        match self.rng.u8(..12) {
            0 | 1 => terms.push(format!("{other}.v < {alias}.v")),
            2 => terms.push(self.filter(alias)),
            3 => terms.push(self.filter(other)),
            4 if !self.world.is_large => terms = vec![format!("{other}.v < {alias}.v - 80")],
            _ => {}
        }
        self.rng.shuffle(&mut terms);
        terms.join(" AND ")
    }

    fn filter(&mut self, of: &str) -> String {
        let [one, other] =
            [(); 2].map(|()| self.world.key.literal(self.rng.u32(..self.world.keys)));
        let (small, v) = (self.rng.u8(..3), self.rng.u8(..100));
        match self.rng.u8(..12) {
            0 => format!("{of}.k = {one}"),
            1 => format!("{of}.k IN ({one}, {other})"),
            2 => format!("{of}.k >= {one}"),
            3 => format!("{of}.k IS NULL"),
            4 => format!("{of}.k IS NOT NULL"),
            5 => format!("{of}.p = {small}"),
            6 => format!("({of}.p <> {small} OR {of}.v > {v})"),
            7 => format!("({of}.k = {one} OR {of}.k IS NULL)"),
            8 => format!("{of}.j = {small}"),
            9 => format!("{of}.s <> 'x'"),
            _ => format!("{of}.v < {v}"),
        }
    }

    /// The select list, and what follows WHERE.
    fn shape(&mut self) -> (String, String) {
        let any = ["k", "j", "v", "s", "p"];
        let mut keys = vec![self.column(&["k", "k", "k", "s", "j", "p"])];
        keys.extend(self.rng.bool().then(|| self.column(&any)));
        keys.dedup();
        let plain = [keys.clone(), vec![self.column(&any), self.column(&any)]].concat();
        let measures = [self.measure(), self.measure()];
        let (mut distinct, mut rest) = ("", String::new());
        let columns = match self.rng.u8(..10) {
            0..=2 => plain,
            3 => {
                distinct = "DISTINCT ";
                plain
            }
            4 => {
                let (value, order) = (self.column(&["v"]), self.column(&any));
                let window =
                    format!("sum({value}) OVER (PARTITION BY {} ORDER BY {order})", keys[0]);
                [plain, vec![window]].concat()
            }
            5 => measures.to_vec(),
            _ => {
                rest = format!("GROUP BY {}", keys.join(", "));
                [keys, measures.to_vec()].concat()
            }
        };
        if self.rng.u8(..4) == 0 {
            let mut order = (0..columns.len())
                .map(|at| format!("c{at} {}", pick(self.rng, &["ASC", "ASC", "DESC"])));
            rest += &format!(" ORDER BY {}", order.join(", "));
            rest += &format!(" LIMIT {}", pick(self.rng, &[1, 5, 20]));
        }
        let mut named = columns.iter().enumerate().map(|(at, column)| format!("{column} AS c{at}"));
        (format!("{distinct}{}", named.join(", ")), rest)
    }

    fn measure(&mut self) -> String {
        let (any, number) = (self.column(&["k", "v", "s", "p"]), self.column(&["v", "j"]));
        match self.rng.u8(..8) {
            0 | 1 => "count(*)".to_owned(),
            2 => format!("count({any})"),
            3 => format!("count(DISTINCT {any})"),
            4 => format!("min({any})"),
            5 => format!("max({any})"),
            6 => format!("sum(DISTINCT {number})"),
            _ => format!("sum({number})"),
        }
    }
}
