//! The table that a load creates from its input.

use std::fmt::Display;
use std::mem::discriminant;

use itertools::Itertools;
use skep_hiveql::{
    BucketClause, ConstraintClause, ConstraintForm, CreateTable, Name, PartitionSpec,
    TableDefinition,
};
use skep_ingest::Inferred;
use skep_layout::{Column, Format, SortColumn, TableName, TimestampUnit, property, suggest};
use skep_metastore::Table;

use crate::error::refuse;
use crate::{Error, Result, Session, ddl};

/// How a new table is laid out. If the table exists, whatever is given must agree with it.
/// Names are in lower case.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Layout {
    pub partition_by: Vec<String>,
    pub bucket_by: Vec<String>,
    pub sort_by: Vec<SortColumn>,
    pub buckets: Option<u32>,
    pub primary_key: Vec<String>,
    pub format: Option<Format>,
}

impl Layout {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn define(
        &self,
        session: &Session,
        name: &TableName,
        fixed: &PartitionSpec,
        infer: impl FnOnce() -> Result<Inferred>,
    ) -> Result<Table> {
        name.validate()?;
        session.warehouse().database(&name.database)?;
        let buckets = self.bucket_clause()?;
        let inferred = infer()?;
        let columns = inferred.columns;
        self.check_names(&columns)?;

        let unlisted = fixed
            .iter()
            .map(|given| &given.column)
            .filter(|name| !self.partition_by.contains(name));
        let mut definition = TableDefinition {
            partition_names: unlisted.chain(&self.partition_by).cloned().collect(),
            buckets,
            format: self.format.clone(),
            ..TableDefinition::default()
        };
        if !self.primary_key.is_empty() {
            definition.constraints.push(ConstraintClause {
                name: None,
                form: ConstraintForm::PrimaryKey,
                columns: self.primary_key.clone(),
                enabled: true,
                validated: true,
                rely: true,
            });
        }
        if inferred.unit == TimestampUnit::Nanos {
            definition.properties.insert(property::TIMESTAMP_UNIT.into(), "ns".into());
        }
        let create = CreateTable {
            name: Name { database: Some(name.database.clone()), table: name.table.clone() },
            external: false,
            temporary: false,
            or_replace: false,
            if_not_exists: false,
            location: None,
            definition,
            like: None,
            query: None,
        };
        ddl::define_table(session, &create, Some(columns))
    }

    fn bucket_clause(&self) -> Result<Option<BucketClause>> {
        let (columns, sort) = (self.bucket_by.clone(), self.sort_by.clone());
        match (columns.is_empty(), self.buckets) {
            (true, None) if sort.is_empty() => Ok(None),
            (true, None) => refuse!(
                "Hive sorts within buckets, so --sort-by needs --bucket-by COLUMN and --buckets N"
            ),
            (true, Some(_)) => refuse!("--buckets needs --bucket-by COLUMN"),
            (false, None) => refuse!(
                "--bucket-by needs --buckets N; about one for each 256 MB of a partition works well"
            ),
            (false, Some(count)) => Ok(Some(BucketClause { columns, sort, count })),
        }
    }

    fn check_names(&self, columns: &[Column]) -> Result<()> {
        let known = || columns.iter().map(|column| &column.name);
        let sorted = self.sort_by.iter().map(|sort| sort.name.clone()).collect_vec();
        let flags = [
            ("--partition-by", &self.partition_by),
            ("--bucket-by", &self.bucket_by),
            ("--sort-by", &sorted),
            ("--primary-key", &self.primary_key),
        ];
        for (flag, names) in flags {
            if let Some(name) = names.iter().find(|name| !known().contains(name)) {
                refuse!("{flag}: the input has no column `{name}`{}", suggest::hint(name, known()));
            }
        }
        Ok(())
    }

    /// The same command can so be run every day, and a changed one is not silently ignored.
    pub(super) fn agree_with(&self, table: &Table) -> Result<()> {
        let spec = &table.spec;
        let layout = spec.bucketing.as_ref();
        let partitions = spec.partition_columns.iter().map(|column| &column.name);
        // A column that only --partition names need not be listed again.
        let listed = partitions.clone().filter(|name| self.partition_by.contains(name));
        let partitions =
            if listed.eq(&self.partition_by) { list(&self.partition_by) } else { list(partitions) };
        let is_same = |format: &&Format| discriminant(*format) == discriminant(&spec.format);
        let format = self.format.as_ref().filter(is_same).unwrap_or(&spec.format);
        let flags = [
            ("--partition-by", list(&self.partition_by), partitions),
            (
                "--bucket-by",
                list(&self.bucket_by),
                list(layout.iter().flat_map(|layout| &layout.columns)),
            ),
            ("--sort-by", list(&self.sort_by), list(layout.iter().flat_map(|layout| &layout.sort))),
            ("--buckets", list(self.buckets), list(layout.map(|layout| layout.count))),
            (
                "--primary-key",
                list(&self.primary_key),
                list(spec.primary_key().iter().flat_map(|key| &key.columns)),
            ),
            ("--stored-as", list(&self.format), format.to_string()),
        ];
        for (flag, given, declared) in flags {
            if !given.is_empty() && given != declared {
                let declared = if declared.is_empty() { "none" } else { &declared };
                refuse!(
                    "{flag} is {given}, but {} exists and has {declared}; leave the flag out, or change the table with ALTER TABLE",
                    table.name
                );
            }
        }
        Ok(())
    }
}

fn list(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().join(", ")
}

pub(super) fn how_to_create(error: skep_metastore::Error) -> Error {
    match error {
        skep_metastore::Error::NoSuchTable { .. } => Error::Invalid(format!(
            "{error}\n  help: to create it from the input, give a layout: --bucket-by COLUMN --buckets N, or just --stored-as parquet"
        )),
        other => other.into(),
    }
}
