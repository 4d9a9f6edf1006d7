//! `ALTER` of tables and views.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use skep_layout::Format;

use super::formats::StorageClauses;
use crate::cursor::Cursor;
use crate::error::Result;
use crate::{
    ColumnPosition, CreateView, NewPartition, PartitionSpec, PartitionTest, Properties, Statement,
    TableChange, ViewMode,
};

const COMPARISONS: [(&str, &[Ordering]); 8] = [
    ("=", &[Equal]),
    ("==", &[Equal]),
    ("<", &[Less]),
    ("<=", &[Less, Equal]),
    (">", &[Greater]),
    (">=", &[Greater, Equal]),
    ("<>", &[Less, Greater]),
    ("!=", &[Less, Greater]),
];

impl Cursor<'_, '_> {
    pub(super) fn alter(&mut self, text: &str) -> Result<Statement> {
        let kind = self.one_of(&["TABLE", "VIEW", "INDEX"])?;
        if kind == "INDEX" {
            return self.rebuild_index();
        }
        let name = self.table_name()?;
        if kind == "VIEW" && self.eat("AS") {
            return Ok(Statement::CreateView(CreateView {
                name,
                mode: ViewMode::Alter,
                temporary: false,
                columns: Vec::new(),
                comment: None,
                properties: Properties::new(),
                query: self.query(text)?,
            }));
        }
        if self.eat("RECOVER PARTITIONS") {
            return Ok(Statement::RepairPartitions(name));
        }
        Ok(Statement::AlterTable { name, change: self.table_change()? })
    }

    fn table_change(&mut self) -> Result<TableChange> {
        let partition = self.partition()?;
        if let Some(change) = self.storage_change(&partition)? {
            return Ok(change);
        }
        if !partition.is_empty() {
            return Err(self.expected(
                "SET LOCATION, SET FILEFORMAT, SET SERDE, SET SERDEPROPERTIES or CONCATENATE",
            ));
        }
        let verbs = [
            "ADD",
            "DROP",
            "CHANGE",
            "REPLACE",
            "RENAME",
            "SET",
            "UNSET",
            "CLUSTERED",
            "SKEWED",
            "NOT",
        ];
        Ok(match self.one_of(&verbs)? {
            "ADD" => self.addition()?,
            "DROP" if self.eat("CONSTRAINT") => {
                TableChange::DropConstraint(self.name("a constraint name")?)
            }
            "DROP" => self.drop_partitions()?,
            "CHANGE" => self.change_column()?,
            "REPLACE" => {
                self.expect("COLUMNS")?;
                let columns = self.list(Cursor::column)?;
                self.cascade();
                TableChange::ReplaceColumns(columns)
            }
            "RENAME" => {
                self.expect("TO").and_then(|()| self.table_name()).map(TableChange::Rename)?
            }
            "SET" => {
                self.one_of(&[
                    "TBLPROPERTIES",
                    "LOCATION",
                    "FILEFORMAT",
                    "SERDE",
                    "SERDEPROPERTIES",
                ])?;
                TableChange::SetProperties(self.properties()?)
            }
            "UNSET" => {
                self.expect("TBLPROPERTIES")?;
                let if_exists = self.eat("IF EXISTS");
                TableChange::UnsetProperties { keys: self.list(Cursor::property_key)?, if_exists }
            }
            "CLUSTERED" => TableChange::Cluster(Some(self.clustered_by()?)),
            "SKEWED" => TableChange::Skew(Some(self.skewed_by()?)),
            _ => match self.one_of(&["CLUSTERED", "SORTED", "SKEWED"])? {
                "CLUSTERED" => TableChange::Cluster(None),
                "SORTED" => TableChange::NotSorted,
                _ => TableChange::Skew(None),
            },
        })
    }

    /// The changes that a table and a partition have in common.
    fn storage_change(&mut self, partition: &PartitionSpec) -> Result<Option<TableChange>> {
        let partition = partition.clone();
        let (format, serde_properties) = if self.eat("CONCATENATE") {
            return Ok(Some(TableChange::Concatenate(partition)));
        } else if self.eat("SET LOCATION") {
            return Ok(Some(TableChange::SetLocation { partition, location: self.path()? }));
        } else if self.eat("SET SERDEPROPERTIES") {
            (None, self.properties()?)
        } else if self.eat("SET FILEFORMAT") {
            self.altered_storage(Cursor::file_format)?
        } else if self.eat("SET SERDE") {
            self.altered_storage(Cursor::serde)?
        } else {
            return Ok(None);
        };
        Ok(Some(TableChange::SetStorage { partition, format, serde_properties }))
    }

    fn altered_storage(
        &mut self,
        clause: fn(&mut Self, &mut StorageClauses) -> Result<()>,
    ) -> Result<(Option<Format>, Properties)> {
        let mut clauses = StorageClauses::default();
        clause(self, &mut clauses)?;
        if self.eat("SERDE") {
            self.serde(&mut clauses)?;
        }
        let properties = clauses.serde_properties();
        Ok((clauses.format()?, properties))
    }

    fn addition(&mut self) -> Result<TableChange> {
        if self.at_constraint() {
            return self.constraint().map(TableChange::AddConstraint);
        }
        if self.eat_any(&["COLUMNS", "COLUMN"]) {
            let columns = match self.at("(") {
                true => self.list(Cursor::column)?,
                false => self.separated(Cursor::column)?,
            };
            self.cascade();
            return Ok(TableChange::AddColumns(columns));
        }
        let if_not_exists = self.eat("IF NOT EXISTS");
        if !self.at("PARTITION") {
            return Err(self.expected("PARTITION, COLUMNS or CONSTRAINT"));
        }
        let mut partitions = Vec::new();
        while self.at("PARTITION") {
            partitions
                .push(NewPartition { partition: self.partition()?, location: self.location()? });
            self.eat(",");
        }
        Ok(TableChange::AddPartitions { partitions, if_not_exists })
    }

    fn drop_partitions(&mut self) -> Result<TableChange> {
        let if_exists = self.eat("IF EXISTS");
        if !self.at("PARTITION") {
            return Err(self.expected("PARTITION or CONSTRAINT"));
        }
        let partitions = self.separated(|cursor| {
            cursor.expect("PARTITION")?;
            cursor.list(Cursor::partition_test)
        })?;
        Ok(TableChange::DropPartitions { partitions, if_exists, purge: self.eat("PURGE") })
    }

    fn partition_test(&mut self) -> Result<PartitionTest> {
        let column = self.name("a partition column")?;
        let found = COMPARISONS.into_iter().find(|(symbol, _)| self.eat(symbol));
        let (_, accepts) =
            found.ok_or_else(|| self.expected("a comparison, such as `=` or `<`"))?;
        Ok(PartitionTest { column, accepts, value: self.value()? })
    }

    fn change_column(&mut self) -> Result<TableChange> {
        self.eat("COLUMN");
        let (name, column) = (self.name("a column name")?, self.column()?);
        let position = match self.eat("FIRST") {
            true => Some(ColumnPosition::First),
            false => {
                self.after("AFTER", |cursor| cursor.name("a column"))?.map(ColumnPosition::After)
            }
        };
        self.cascade();
        Ok(TableChange::ChangeColumn { name, column, position })
    }

    /// Partitions have no columns of their own here, so both words mean the same.
    fn cascade(&mut self) {
        self.eat_any(&["CASCADE", "RESTRICT"]);
    }
}
