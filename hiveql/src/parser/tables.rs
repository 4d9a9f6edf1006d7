//! `CREATE` of tables, views and databases.

use skep_layout::property::DEFAULT_OF;
use skep_layout::read_options::SPARK_COMMENT;
use skep_layout::{Column, Direction, Format, MAX_BUCKETS, Skew, SortColumn};

use super::formats::StorageClauses;
use crate::cursor::{Cursor, Seen};
use crate::definition::TABLE_TYPE;
use crate::error::{Fault, Result};
use crate::storage::provided_format;
use crate::{
    BucketClause, CreateDatabase, CreateTable, CreateView, Statement, TableDefinition, ViewMode,
};

/// The first word of each clause after the columns. Spark takes them in any order, and so do we.
const CLAUSES: [&str; 11] = [
    "COMMENT",
    "PARTITIONED",
    "CLUSTERED",
    "SKEWED",
    "ROW",
    "STORED",
    "LOCATION",
    "TBLPROPERTIES",
    "USING",
    "OPTIONS",
    "WITH",
];

impl Cursor<'_, '_> {
    pub(super) fn create(&mut self, text: &str) -> Result<Statement> {
        let (or_replace, temporary) =
            (self.eat("OR REPLACE"), self.eat_any(&["TEMPORARY", "TEMP"]));
        for word in ["TRANSACTIONAL", "MATERIALIZED", "FUNCTION", "MACRO"] {
            if self.at(word) {
                return Err(self.unsupported(&format!("CREATE {word}")));
            }
        }
        let kinds = ["TABLE", "EXTERNAL TABLE", "VIEW", "INDEX", "DATABASE", "SCHEMA"];
        let kind = self.one_of(if or_replace || temporary { &kinds[..3] } else { &kinds })?;
        if or_replace && self.at("IF NOT EXISTS") {
            return Err(Fault::new(
                self.offset(),
                "OR REPLACE and IF NOT EXISTS contradict each other",
            ));
        }
        match kind {
            "TABLE" | "EXTERNAL TABLE" => {
                let table = self.create_table(text, kind != "TABLE")?;
                Ok(Statement::CreateTable(Box::new(CreateTable { temporary, or_replace, ..table })))
            }
            "VIEW" if or_replace => self.create_view(text, ViewMode::OrReplace, temporary),
            "VIEW" if self.eat("IF NOT EXISTS") => {
                self.create_view(text, ViewMode::IfNotExists, temporary)
            }
            "VIEW" => self.create_view(text, ViewMode::Create, temporary),
            "INDEX" => self.create_index(),
            _ => Ok(Statement::CreateDatabase(CreateDatabase {
                if_not_exists: self.eat("IF NOT EXISTS"),
                name: self.database_name()?,
                comment: self.comment()?,
                location: self.location()?,
                properties: self
                    .after("WITH DBPROPERTIES", Cursor::properties)?
                    .unwrap_or_default(),
            })),
        }
    }

    fn create_view(&mut self, text: &str, mode: ViewMode, temporary: bool) -> Result<Statement> {
        let name = self.table_name()?;
        let mut seen = Seen::default();
        let mut columns = match self.at("(") {
            true => self.list(|cursor| Ok((seen.column(cursor)?, cursor.comment()?)))?,
            false => Vec::new(),
        };
        let comment = self.comment()?;
        // It names the last columns of the query, and changes no row of the view.
        let partitioned = |cursor: &mut Cursor| cursor.list(|cursor| cursor.name("a column"));
        let last = self.after("PARTITIONED ON", partitioned)?.unwrap_or_default();
        if !columns.is_empty() {
            let unlisted =
                last.into_iter().filter(|name| columns.iter().all(|(listed, _)| listed != name));
            columns.extend(unlisted.map(|name| (name, None)).collect::<Vec<_>>());
        }
        let properties = self.after("TBLPROPERTIES", Cursor::properties)?.unwrap_or_default();
        self.expect("AS")?;
        let query = self.query(text)?;
        Ok(Statement::CreateView(CreateView {
            name,
            mode,
            temporary,
            columns,
            comment,
            properties,
            query,
        }))
    }

    fn create_table(&mut self, text: &str, external: bool) -> Result<CreateTable> {
        let mut table = CreateTable {
            if_not_exists: self.eat("IF NOT EXISTS"),
            name: self.table_name()?,
            like: self.after("LIKE", Cursor::table_name)?,
            external,
            temporary: false,
            or_replace: false,
            location: None,
            definition: TableDefinition::default(),
            query: None,
        };
        let after_name = self.clone();
        if table.like.is_none() && self.at("(") {
            self.list(|cursor| cursor.table_element(text, &mut table.definition))?;
        }
        self.table_clauses(text, &mut table)?;
        let has_columns = !table.definition.columns.is_empty();
        if self.at("AS") && (has_columns || table.like.is_some()) {
            let message = "a table takes its columns from a list, from LIKE or from AS, not two";
            return Err(Fault::new(self.offset(), message));
        }
        table.query = self.after("AS", |cursor| cursor.query(text))?;
        if !self.at_end() {
            return Err(self.expected_among("a clause of CREATE TABLE", &CLAUSES));
        }
        table.external |= table.definition.is_lakehouse();
        if !has_columns
            && table.like.is_none()
            && table.query.is_none()
            && !table.definition.is_lakehouse()
        {
            return Err(after_name.expected("columns in brackets, LIKE or AS"));
        }
        let marked = table.definition.properties.get("EXTERNAL");
        table.external |= marked.is_some_and(|value| value.eq_ignore_ascii_case("true"));
        Ok(table)
    }

    fn table_element(&mut self, text: &str, definition: &mut TableDefinition) -> Result<()> {
        if self.at_constraint() {
            definition.constraints.push(self.constraint()?);
        } else {
            let column = self.constrained_column(text, definition)?;
            definition.columns.push(column);
        }
        Ok(())
    }

    fn constrained_column(
        &mut self,
        text: &str,
        definition: &mut TableDefinition,
    ) -> Result<Column> {
        let mut column = self.column()?;
        loop {
            if self.eat("DEFAULT") {
                let ends = [
                    ",",
                    "COMMENT",
                    "NOT NULL",
                    "PRIMARY KEY",
                    "UNIQUE",
                    "REFERENCES",
                    "CONSTRAINT",
                    "ENABLE",
                    "DISABLE",
                ];
                let missing = self.expected("a value");
                let tokens = self.take_until(&ends);
                let (first, last) = tokens.first().zip(tokens.last()).ok_or(missing)?;
                if !first.is("NULL") {
                    definition.properties.insert(
                        format!("{DEFAULT_OF}{}", column.name),
                        text[first.at..last.end()].to_owned(),
                    );
                }
            } else if let Some(constraint) = self.column_constraint(&column.name)? {
                definition.constraints.push(constraint);
            } else if column.comment.is_none() && self.at("COMMENT") {
                column.comment = self.comment()?;
            } else {
                return Ok(column);
            }
        }
    }

    fn table_clauses(&mut self, text: &str, table: &mut CreateTable) -> Result<()> {
        let definition = &mut table.definition;
        let mut storage = StorageClauses::default();
        let (mut seen, mut transforms) = (Vec::new(), None);
        while let Some(word) = CLAUSES.into_iter().find(|word| self.at(word)) {
            if self.eat_iceberg_handler() {
                definition.properties.insert(TABLE_TYPE.to_owned(), "ICEBERG".to_owned());
                continue;
            }
            let refuse = |message: String| Err(Fault::new(self.offset(), message));
            let other = if word == "USING" { ["ROW", "STORED"] } else { ["USING"; 2] };
            if seen.contains(&word) && !self.at("STORED AS DIRECTORIES") {
                return refuse(format!("this statement already has a {word} clause"));
            } else if table.like.is_some()
                && ["PARTITIONED", "CLUSTERED", "SKEWED", "USING"].contains(&word)
            {
                return refuse(format!("LIKE copies the layout, so {word} cannot follow it"));
            } else if ["USING", "ROW", "STORED"].contains(&word)
                && seen.iter().any(|w| other.contains(w))
            {
                return refuse("USING cannot be combined with ROW FORMAT or STORED AS".to_owned());
            }
            seen.push(word);
            self.advance();
            match word {
                "COMMENT" => definition.comment = Some(self.text("a comment")?),
                "PARTITIONED" if let Some(after) = self.after_transforms() => {
                    transforms = Some(self.offset());
                    *self = after;
                }
                "PARTITIONED" => self.partitioned_by(text, definition)?,
                "CLUSTERED" => definition.buckets = Some(self.clustered_by()?),
                "SKEWED" => definition.skew = Some(self.skewed_by()?),
                "ROW" => self.row_format(&mut storage)?,
                "STORED" => self.stored_as(&mut storage)?,
                "LOCATION" => table.location = Some(self.path()?),
                "TBLPROPERTIES" => definition.properties.extend(self.properties()?),
                "USING" => match self.name("a format, such as parquet")?.as_str() {
                    "hive" => definition.format = Some(Format::Text(Default::default())),
                    // So Spark prints Hive's text tables. Its own text has one column.
                    "text" if definition.columns.len() > 1 => {
                        definition.format = Some(Format::Text(Default::default()))
                    }
                    provider => {
                        (definition.format, definition.spark) =
                            (Some(provided_format(provider)), true)
                    }
                },
                "WITH" => {
                    if let Some((location, is_external)) = self.trino_properties(definition)? {
                        (table.location, table.external) =
                            (Some(location), table.external || is_external);
                    }
                }
                _ => {
                    let mut options = self.properties()?;
                    table.location = options.remove("path").or(table.location.take());
                    if let Some((_, name)) = options
                        .extract_if(.., |key, _| key.eq_ignore_ascii_case("fileformat"))
                        .next()
                        .filter(|(_, name)| name != "textfile")
                    {
                        definition.format = Some(provided_format(&name));
                    }
                    let comment =
                        options.remove("comment").map(|mark| (SPARK_COMMENT.to_owned(), mark));
                    definition.properties.extend(options.into_iter().chain(comment));
                }
            }
        }
        let serde = storage.serde_properties();
        // Spark gives Hive a placeholder as the location, and keeps the real one here.
        if table.location.as_ref().is_some_and(|location| location.ends_with("__PLACEHOLDER__")) {
            table.location = serde.get("path").cloned().or(table.location.take());
        }
        definition.format = storage.format()?.or(definition.format.take());
        definition.adopt(&serde);
        match transforms.filter(|_| !definition.is_lakehouse()) {
            Some(at) => Err(Fault::new(
                at,
                "only an Iceberg table is partitioned by transforms; add USING iceberg, or name columns",
            )),
            None => Ok(()),
        }
    }

    /// Hive's `STORED BY ICEBERG`, which may name the class instead.
    fn eat_iceberg_handler(&mut self) -> bool {
        let mut after = self.clone();
        let is_iceberg = after.eat("STORED BY")
            && (after.eat("ICEBERG")
                || after.text("").is_ok_and(|class| class.ends_with("HiveIcebergStorageHandler")));
        if is_iceberg {
            *self = after;
        }
        is_iceberg
    }

    /// Passes over `BY (bucket(16, id), dt)`. The table's own log has these.
    fn after_transforms(&self) -> Option<Self> {
        let mut after = self.clone();
        let is_spec = after.eat("BY SPEC");
        let is_call = |cursor: &mut Self| {
            let is_call = cursor.name("").map(|_| cursor.at("("))?;
            cursor.take_until(&[","]);
            Ok(is_call)
        };
        let calls = (is_spec || after.eat("BY")).then(|| after.list(is_call).ok())??;
        (is_spec || calls.contains(&true)).then_some(after)
    }

    fn partitioned_by(&mut self, text: &str, definition: &mut TableDefinition) -> Result<()> {
        self.expect("BY")?;
        let is_untyped = self.clone().column_names().is_ok();
        if is_untyped {
            definition.partition_names = self.column_names()?;
        } else {
            definition.partition_columns =
                self.list(|cursor| cursor.constrained_column(text, definition))?;
        }
        Ok(())
    }

    /// What follows `CLUSTERED`.
    pub(crate) fn clustered_by(&mut self) -> Result<BucketClause> {
        self.expect("BY")?;
        let columns = self.column_names()?;
        let sort = self.after("SORTED BY", |cursor| cursor.list(Cursor::sort_column))?;
        self.expect("INTO")?;
        let at = self.offset();
        let count = self.number(&format!("a bucket count of 1 to {MAX_BUCKETS}"))?;
        if !(1..=MAX_BUCKETS).contains(&count) {
            return Err(Fault::new(
                at,
                format!("a table has 1 to {MAX_BUCKETS} buckets, not {count}"),
            ));
        }
        self.expect("BUCKETS")?;
        Ok(BucketClause { columns, sort: sort.unwrap_or_default(), count })
    }

    fn sort_column(&mut self) -> Result<SortColumn> {
        let name = self.name("a column name")?;
        let descending = !self.eat("ASC") && self.eat("DESC");
        let stated = self.after("NULLS", |cursor| cursor.one_of(&["FIRST", "LAST"]))?;
        let direction =
            Direction::new(descending, stated.map_or(!descending, |end| end == "FIRST"));
        Ok(SortColumn { name, direction })
    }

    /// What follows `SKEWED`.
    pub(super) fn skewed_by(&mut self) -> Result<Skew> {
        self.expect("BY")?;
        let columns = self.column_names()?;
        self.expect("ON")?;
        let values = self.list(|cursor| match cursor.at("(") {
            true => cursor.list(Cursor::value),
            false => Ok(vec![cursor.value()?]),
        })?;
        Ok(Skew { columns, values })
    }
}
