//! Random joins, groupings, windows and subqueries. Where Hive's words and SQLite's differ, the text
//! has both, as `«Hive's¦SQLite's»`.

use fastrand::Rng;
use itertools::Itertools;

use super::pick;
use super::tables::{Key, TABLES, World};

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
                    let name = pick(
                        maker.rng,
                        &["k", "k", "k", "f", "t"][..if world.is_large { 1 } else { 5 }],
                    );
                    let (key, filter) = (maker.column(&[name]), maker.filter(alias));
                    let correlated = format!("{alias}.j = {}", maker.column(&["j"]));
                    let filter = if world.is_large {
                        &filter
                    } else {
                        pick(maker.rng, &[&filter, &correlated])
                    };
                    let test =
                        format!("{key} {not}IN (SELECT {name} FROM {source} WHERE {filter})");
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
        if !world.is_large && maker.rng.u8(..6) == 0 {
            conditions.push(format!(
                "{} {} {}",
                maker.column(&["v"]),
                pick(maker.rng, &["<", ">="]),
                maker.scalar_subquery()
            ));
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
            hive: in_words(
                0,
                &format!(
                    "SELECT {hint} {select} FROM {from}{semi_join} WHERE 1 = 1{filter} {rest}"
                ),
            ),
            sqlite: in_words(1, &sqlite).replace("<=>", "IS"),
        }
    }
}

fn in_words(engine: usize, text: &str) -> String {
    text.split(['«', '»']).map(|part| part.split('¦').nth(engine).unwrap_or(part)).collect()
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
                "(SELECT k, min(j) j, max(v) v, min(s) s, max(f) f, min(d) d, max(t) t, max(p) p FROM {table} GROUP BY k)"
            ),
            2 => format!(
                "(SELECT DISTINCT k, j, j + 40 v, s, «-f¦iif(f = 'NaN', f, -f)» f, d, t, p FROM {table})"
            ),
            4 => format!(
                "(SELECT * FROM {table} {} SELECT * FROM {table} WHERE {filter})",
                pick(self.rng, &["EXCEPT", "INTERSECT", "UNION"])
            ),
            3 => format!(
                "(SELECT * FROM {table} WHERE {filter} UNION ALL SELECT * FROM {table} WHERE v < 9)"
            ),
            _ => table.to_owned(),
        };
        format!("{source} {alias}")
    }

    fn on(&mut self, alias: &str) -> String {
        let other = self.alias();
        let keys: &[&str] = match self.rng.u8(..16) {
            6 if !self.world.is_large => &["f"],
            7 if !self.world.is_large => &["t", "j"],
            8 if !self.world.is_large => &["d"],
            0 if !self.world.is_large => &["p"],
            1 if !self.world.is_large => &["j"],
            2..=4 => &["k", "j"],
            5 => &["k", "p"],
            _ => &["k"],
        };
        let mut term = |key: &&str| {
            let equals = if !self.world.is_large && self.rng.u8(..8) == 0 { "<=>" } else { "=" };
            let form = if !self.world.is_large && self.rng.u8(..4) == 0 {
                self.function_of(key)
            } else {
                "#"
            };
            format!(
                "{} {equals} {}",
                form.replace('#', &format!("{other}.{key}")),
                form.replace('#', &format!("{alias}.{key}"))
            )
        };
        let mut terms = keys.iter().map(&mut term).collect_vec();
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

    /// An expression on the column that `#` stands for.
    fn function_of(&mut self, column: &str) -> &'static str {
        let forms: &[&str] = match (column, self.world.key) {
            ("k", Key::Text) | ("s", _) => &[
                "substr(#, 1, 1)",
                "length(#)",
                "«concat(#, 'x')¦(# || 'x')»",
                "lower(#)",
                "coalesce(#, 'x')",
                "«right(#, 1)¦substr(#, -1)»",
            ],
            ("k", Key::Date) => &[
                "«year(#)¦cast(substr(#, 1, 4) AS int)»",
                "«date_add(#, 1)¦date(#, '+1 day')»",
                "«cast(# AS string)¦#»",
                "«to_date(#)¦#»",
                "«cast(# AS timestamp)¦datetime(#)»",
            ],
            ("k", Key::Decimal | Key::Double) | ("d", _) => {
                &["abs(#)", "cast(# AS int)", "(# * 2)", "«cast(# AS double)¦#»", "nullif(#, 0.5)"]
            }
            ("f", _) => &[
                "«-#¦iif(# = 'NaN', #, -#)»",
                "«(# - #)¦iif(# IS NULL, NULL, iif(# = 'NaN' OR abs(#) > 9, 'NaN', 0))»",
                "«cast(# AS float)¦#»",
                "«greatest(-#, 1.5D)¦max(iif(# = 'NaN', #, -#), 1.5)»",
            ],
            ("t", _) => &[
                "«to_date(#)¦date(#)»",
                "«hour(#)¦cast(substr(#, 12, 2) AS int)»",
                "«(# + 2 hours)¦datetime(#, '+2 hours')»",
                "«unix_timestamp(#)¦unixepoch(#)»",
                "«date_trunc('DAY', #)¦datetime(date(#))»",
            ],
            _ => &[
                "abs(#)",
                "(# % 3)",
                "cast(# AS bigint)",
                "«cast(# AS string)¦cast(# AS text)»",
                "coalesce(#, 1)",
                "«pmod(#, 2)¦abs(# % 2)»",
            ],
        };
        pick(self.rng, forms)
    }

    /// A column, or sometimes a function of one.
    fn value(&mut self, names: &[&str]) -> String {
        let name = pick(self.rng, names);
        let form = if self.rng.u8(..5) == 0 { self.function_of(name) } else { "#" };
        form.replace('#', &self.column(&[name]))
    }

    fn scalar_subquery(&mut self) -> String {
        let (table, total) = (
            pick(self.rng, &TABLES),
            pick(
                self.rng,
                &[
                    "max(q.v)",
                    "count(*)",
                    "sum(q.j) * 9",
                    "coalesce(min(q.v), 50)",
                    "count(q.f) + 40",
                ],
            ),
        );
        let name = pick(self.rng, &["k", "k", "j", "f", "t"]);
        let correlated = format!("q.{name} = {}", self.column(&[name]));
        let condition = if self.rng.u8(..4) == 0 { self.filter("q") } else { correlated };
        format!("(SELECT {total} FROM {table} q WHERE {condition})")
    }

    /// Tied rows get the same value from each of these, so their order does not show.
    fn window(&mut self, key: &str) -> String {
        let (order, by_number) =
            (self.column(&["k", "v", "s", "f", "t", "d"]), self.column(&["v"]));
        let direction = pick(self.rng, &["", "DESC", "NULLS LAST"]);
        let (number, any) = (self.column(&["v", "d"]), self.column(&["f", "s", "t"]));
        let total = pick(
            self.rng,
            &[
                "sum(@)",
                "sum(cast(@ AS double))",
                "avg(cast(@ AS double))",
                "count(#)",
                "min(#)",
                "max(#)",
            ],
        )
        .replace('@', &number)
        .replace('#', &any);
        match self.rng.u8(..4) {
            0 => format!(
                "{}() OVER (PARTITION BY {key} ORDER BY {order} {direction})",
                pick(self.rng, &["rank", "dense_rank"])
            ),
            1 => format!(
                "{total} OVER (PARTITION BY {key} ORDER BY {by_number} {direction} RANGE BETWEEN 20 PRECEDING AND 5 FOLLOWING)"
            ),
            2 => format!("{total} OVER (PARTITION BY {key})"),
            _ => format!("{total} OVER (PARTITION BY {key} ORDER BY {order} {direction})"),
        }
    }

    fn filter(&mut self, of: &str) -> String {
        let [one, other] =
            [(); 2].map(|()| self.world.key.literal(self.rng.u32(..self.world.keys)));
        let (small, v) = (self.rng.u8(..3), self.rng.u8(..100));
        match self.rng.u8(..20) {
            12..=14 => {
                let name = pick(self.rng, &["k", "k", "k", "f", "t", "j"]);
                let form = self.function_of(name);
                let (left, constant) = (
                    form.replace('#', &format!("{of}.{name}")),
                    match name {
                        "k" if self.world.key == Key::Date => format!("«date {one}¦{one}»"),
                        "k" => format!("({one})"),
                        "f" => "«(1.5D)¦(1.5)»".to_owned(),
                        "t" => "«timestamp ¦»'2024-03-05 11:30:00'".to_owned(),
                        _ => small.to_string(),
                    },
                );
                // The form may itself have both engines' words, so each gets its own copy.
                let [hive, sqlite] = [0, 1].map(|engine| {
                    in_words(engine, form).replace('#', &in_words(engine, &constant))
                });
                format!("{left} {} «{hive}¦{sqlite}»", pick(self.rng, &["=", "<", ">=", "<=>"]))
            }
            15 => format!("«cast({of}.k AS string) RLIKE '1'¦instr({of}.k, '1') > 0»"),
            16 => format!(
                "{of}.f {} {}",
                pick(self.rng, &["=", "<", ">=", "<>"]),
                pick(
                    self.rng,
                    &[
                        "0",
                        "«-0.0D¦0»",
                        "«cast('NaN' AS double)¦'NaN'»",
                        "«cast('Infinity' AS double)¦9e999»"
                    ]
                )
            ),
            17 => format!(
                "{of}.f {}IN (0, «-cast('NaN' AS double)¦'NaN'», 1.5, 7)",
                pick(self.rng, &["", "NOT "])
            ),
            18 => format!("{of}.d BETWEEN -1.25 AND {small}"),
            19 => format!("{of}.t > «'2024-03-05T12:30:00+01:00'¦'2024-03-05 11:30:00'»"),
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
        let any = ["k", "j", "v", "s", "f", "d", "t", "p"];
        let mut keys = vec![self.value(&["k", "k", "k", "k", "s", "j", "f", "t", "p"])];
        keys.extend(self.rng.bool().then(|| self.column(&any)));
        keys.dedup();
        let plain = [keys.clone(), vec![self.value(&any), self.column(&any)]].concat();
        let measures = [self.measure(), self.measure()];
        let (mut distinct, mut rest) = ("", String::new());
        let columns = match self.rng.u8(..12) {
            0..=2 => plain,
            10 if !self.world.is_large => [plain, vec![self.scalar_subquery()]].concat(),
            3 => {
                distinct = "DISTINCT ";
                plain
            }
            4 | 11 => [plain, vec![self.window(&keys[0])]].concat(),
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
        let (any, number) =
            (self.value(&["k", "v", "s", "f", "t", "p"]), self.column(&["v", "j", "d"]));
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
