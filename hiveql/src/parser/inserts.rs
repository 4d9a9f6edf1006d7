//! `INSERT`, in all its forms, and the `PARTITION` clause.

use skep_layout::{Format, TextOptions};

use crate::cursor::{Cursor, Seen};
use crate::error::{Fault, Result};
use crate::lexer::{Kind, Token, find_outermost};
use crate::{Insert, InsertTarget, PartitionSpec, PartitionValue, Statement, TableTarget, query};

const INSERT: [&str; 2] = ["INSERT INTO", "INSERT OVERWRITE"];

impl Cursor<'_, '_> {
    pub(super) fn query_or_insert(&mut self, text: &str) -> Result<Statement> {
        if !self.at("INSERT") && find_outermost(self.rest(), &INSERT).is_none() {
            return self.query(text).map(Statement::Query);
        }
        let with =
            if self.at("WITH") { self.take_until(&["FROM", "SELECT", "INSERT"]) } else { &[] };
        let from = if self.at("FROM") { self.take_until(&["SELECT", "INSERT"]) } else { &[] };
        if !self.at("INSERT") {
            self.take_until(&INSERT);
            return Err(self.expected("`;`"));
        }
        let mut inserts = Vec::new();
        while self.at("INSERT") && (inserts.is_empty() || !from.is_empty()) {
            let target = self.insert_target()?;
            if self.at_end() || !(from.is_empty() || self.at("SELECT")) {
                return Err(self.expected(if from.is_empty() {
                    "SELECT or VALUES"
                } else {
                    "SELECT"
                }));
            }
            let query = query::parse(text, &[with, from, self.take_until(&INSERT)])?;
            inserts.push(Insert { target, query });
        }
        Ok(Statement::Insert(inserts))
    }

    fn insert_target(&mut self) -> Result<InsertTarget> {
        self.expect("INSERT")?;
        let overwrite = self.one_of(&["INTO", "OVERWRITE"])? == "OVERWRITE";
        if overwrite && self.eat_any(&["LOCAL DIRECTORY", "DIRECTORY"]) {
            let path = self.path()?;
            let format = self.format()?.unwrap_or(Format::Text(TextOptions::default()));
            return Ok(InsertTarget::Directory { path, format });
        }
        self.eat("TABLE");
        let name = self.table_name()?;
        let partition = self.open_partition()?;
        let at = self.offset();
        let if_not_exists = self.eat("IF NOT EXISTS");
        if if_not_exists && (partition.is_empty() || partition.iter().any(|p| p.value.is_none())) {
            return Err(Fault::new(at, "IF NOT EXISTS needs a value for every partition column"));
        }
        let starts_query = ["( SELECT", "( WITH", "( VALUES", "( FROM", "( ("];
        let has_columns = self.at("(") && !starts_query.iter().any(|start| self.at(start));
        let columns = if has_columns { self.column_names()? } else { Vec::new() };
        Ok(InsertTarget::Table(TableTarget { name, overwrite, partition, if_not_exists, columns }))
    }

    /// `[PARTITION (column=value, …)]`
    pub(super) fn partition(&mut self) -> Result<PartitionSpec> {
        self.partition_clause(true)
    }

    /// `[PARTITION (column[=value], …)]`
    pub(super) fn open_partition(&mut self) -> Result<PartitionSpec> {
        self.partition_clause(false)
    }

    pub(super) fn partition_clause(&mut self, needs_values: bool) -> Result<PartitionSpec> {
        let mut seen = Seen::default();
        let entry = |cursor: &mut Cursor| {
            let column = seen.column(cursor)?;
            if needs_values && !cursor.at("=") {
                return Err(cursor.expected("`=` and a value"));
            }
            let at = cursor.rest().get(1).map_or(0, |value| value.at);
            let value = cursor.after("=", Cursor::value)?;
            if matches!(cursor.rest(), [minus, Token { kind: Kind::Number, .. }, ..] if minus.is("-"))
            {
                return Err(Fault::new(at, "a date needs quotes, as in dt='2024-01-01'"));
            }
            Ok(PartitionValue { column, value })
        };
        Ok(self.after("PARTITION", |cursor| cursor.list(entry))?.unwrap_or_default())
    }
}
