use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::{Schema, SchemaRef};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::{
    BucketHash, Bucketing, Column, Constraint, ConstraintKind, Direction, Error, Format, HiveType,
    IndexSpec, MAX_BUCKETS, Result, TimestampUnit, suggest,
};

/// Names of the table properties that change what skep does.
pub mod property {
    /// Held in [`crate::Bucketing::hash`], not among a spec's properties.
    pub const BUCKETING_VERSION: &str = "bucketing_version";
    /// Carries, in DDL and metastores, the constraints that Hive 2.3 refuses: enforced ones,
    /// `UNIQUE`, `NOT NULL`, and keys on partition columns.
    pub const CONSTRAINTS: &str = "skep.constraints";
    pub const TIMESTAMP_UNIT: &str = "skep.timestamp.unit";
    /// `absent`: the table's writer leaves out the file of an empty bucket, as Hive on Tez does.
    pub const EMPTY_BUCKETS: &str = "skep.empty.buckets";
    /// Carries a layout through a catalog whose engines would misread it.
    pub const BUCKETS: &str = "skep.buckets";
    /// Followed by the name of a column, it holds the expression after `DEFAULT`.
    pub const DEFAULT_OF: &str = "skep.default.";
    /// The catalog that tells which metadata file of an Iceberg table is current, and the table's name there.
    pub const CATALOG: &str = "skep.catalog";
    pub const CATALOG_TABLE: &str = "skep.catalog.table";
    /// The snapshot, branch, tag or Delta version to read, if it is not the current one.
    pub const SNAPSHOT: &str = "skep.snapshot";
    /// For each column of an Iceberg or Delta table, a hash of how it is found in files.
    pub const FIELD_IDS: &str = "skep.field.ids";
    pub const APPEND: &str = "skep.append";
    pub const TRASH_HOURS: &str = "skep.trash.hours";
    /// With it, Hive deletes an external table's files when the table is dropped.
    pub const EXTERNAL_PURGE: &str = "external.table.purge";
}

const TRASH_PERIOD: Duration = Duration::from_secs(72 * 3600);

/// Reads a number of hours, which may have a fraction.
pub fn parse_hours(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse::<f64>().ok()? * 3600.0).ok()
}

/// All that a table declares about its rows and files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableSpec {
    /// The columns that are stored in the files.
    pub columns: Vec<Column>,
    pub partition_columns: Vec<Column>,
    /// The layout of new partitions; older ones keep their own.
    pub bucketing: Option<Bucketing>,
    /// The DDL named no bucketing version, so the hash in `bucketing` was chosen by skep.
    pub unstated_version: bool,
    /// What other catalogs presumably still declare: set from the time that an external table's
    /// buckets are redeclared, until a write is allowed to follow the new ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub registered_buckets: Option<Bucketing>,
    pub format: Format,
    pub constraints: Vec<Constraint>,
    pub indexes: Vec<IndexSpec>,
    pub skew: Option<Skew>,
    pub comment: Option<String>,
    pub properties: BTreeMap<String, String>,
    /// The columns that one query holds in nanoseconds, having found such digits in their files.
    #[serde(skip)]
    pub nanos_columns: BTreeSet<String>,
}

/// `SKEWED BY (columns) ON (values)`: keys that the user knows to be hot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skew {
    pub columns: Vec<String>,
    /// One entry per hot key, with the text of each column's value.
    pub values: Vec<Vec<String>>,
}

impl TableSpec {
    pub fn new(columns: Vec<Column>, format: Format) -> Self {
        Self {
            columns,
            partition_columns: Vec::new(),
            bucketing: None,
            unstated_version: false,
            registered_buckets: None,
            format,
            constraints: Vec::new(),
            indexes: Vec::new(),
            skew: None,
            comment: None,
            properties: BTreeMap::new(),
            nanos_columns: BTreeSet::new(),
        }
    }

    /// The stored columns, then the partition columns: the order of `SELECT *`.
    pub fn all_columns(&self) -> impl Iterator<Item = &Column> + Clone {
        self.columns.iter().chain(&self.partition_columns)
    }

    /// Finds a stored or partition column by its lower-case name.
    pub fn column(&self, name: &str) -> Result<&Column> {
        self.all_columns().find(|column| column.name == name).ok_or_else(|| Error::UnknownColumn {
            name: name.to_owned(),
            hint: suggest::hint(name, self.all_columns().map(|column| &column.name)),
        })
    }

    pub fn columns_named<S: AsRef<str>>(
        &self,
        names: impl IntoIterator<Item = S>,
    ) -> Result<Vec<Column>> {
        names.into_iter().map(|name| self.column(name.as_ref()).cloned()).collect()
    }

    pub fn partition_position(&self, name: &str) -> Option<usize> {
        self.partition_columns.iter().position(|column| column.name == name)
    }

    pub fn constraint(&self, name: &str) -> Option<&Constraint> {
        self.constraints.iter().find(|constraint| constraint.name == name)
    }

    pub fn primary_key(&self) -> Option<&Constraint> {
        self.constraints.iter().find(|constraint| constraint.kind == ConstraintKind::PrimaryKey)
    }

    /// The expression after a column's `DEFAULT`.
    pub fn default_of(&self, column: &str) -> Option<&str> {
        self.properties.get(&format!("{}{column}", property::DEFAULT_OF)).map(String::as_str)
    }

    /// What [`property::FIELD_IDS`] says of each column, in order.
    pub fn field_ids(&self) -> impl Iterator<Item = &str> {
        self.properties.get(property::FIELD_IDS).into_iter().flat_map(|ids| ids.split(','))
    }

    /// The unit in which this table's timestamps are held, unless their values need another.
    pub fn timestamp_unit(&self) -> TimestampUnit {
        if self.property_is(property::TIMESTAMP_UNIT, "ns") {
            TimestampUnit::Nanos
        } else {
            TimestampUnit::Micros
        }
    }

    pub fn unit_of(&self, column: &str) -> TimestampUnit {
        if self.nanos_columns.contains(column) {
            TimestampUnit::Nanos
        } else {
            self.timestamp_unit()
        }
    }

    /// With each column in its own unit.
    pub fn schema_of<'a>(&self, columns: impl IntoIterator<Item = &'a Column>) -> SchemaRef {
        let fields = columns.into_iter().map(|column| column.to_arrow(self.unit_of(&column.name)));
        Arc::new(Schema::new(fields.collect_vec()))
    }

    /// Whether a bucket with no file is taken to have no rows, whatever the files' names.
    pub fn omits_empty_buckets(&self) -> bool {
        self.property_is(property::EMPTY_BUCKETS, "absent")
    }

    /// Whether an append adds `_copy_N` runs and leaves the bucket files as they are.
    pub fn appends_copies(&self) -> bool {
        self.property_is(property::APPEND, "copy")
    }

    /// How long the files that a commit replaces stay in the trash.
    pub fn trash_period(&self) -> Duration {
        let stated = self.properties.get(property::TRASH_HOURS);
        stated.and_then(|hours| parse_hours(hours)).unwrap_or(TRASH_PERIOD)
    }

    /// The format with the table's properties applied, which override the SerDe's as in Hive.
    pub fn effective_format(&self) -> Result<Format> {
        let mut format = self.format.clone();
        if let Format::Text(options) = &mut format {
            for (key, value) in &self.properties {
                options.set(key, value)?;
            }
        }
        Ok(format)
    }

    fn property_is(&self, key: &str, value: &str) -> bool {
        self.properties.get(key).is_some_and(|set| set.eq_ignore_ascii_case(value))
    }

    /// Refuses a definition that contradicts itself or that Hive would refuse.
    pub fn validate(&self) -> Result<()> {
        // Its log has yet to give it columns.
        if self.format.is_lakehouse() && self.columns.is_empty() {
            return Ok(());
        }
        self.validate_columns()?;
        if let Some(bucketing) = &self.bucketing {
            self.validate_bucketing(bucketing)?;
        }
        if let Some(skew) = &self.skew {
            self.validate_skew(skew)?;
        }
        self.validate_constraints()?;
        self.validate_choice(property::TIMESTAMP_UNIT, ["us", "ns"])?;
        self.validate_choice(property::EMPTY_BUCKETS, ["present", "absent"])?;
        self.validate_choice(property::APPEND, ["merge", "copy"])?;
        if let Some(hours) = self.properties.get(property::TRASH_HOURS)
            && parse_hours(hours).is_none()
        {
            refuse!("'{}' is {hours:?}, but must be a number of 0 or more", property::TRASH_HOURS);
        }
        self.effective_format().map(drop)
    }

    fn validate_columns(&self) -> Result<()> {
        if self.columns.is_empty() {
            refuse!("a table needs at least one column that is not a partition column");
        }
        if let Some(name) = self.all_columns().map(|column| &column.name).duplicates().next() {
            refuse!(
                "column `{name}` is declared twice; name each column once, partition columns in PARTITIONED BY only"
            );
        }
        for column in self.all_columns() {
            if column.name.is_empty() {
                refuse!("a column has an empty name; give it one");
            }
            column.data_type.validate()?;
        }
        for Column { name, data_type, .. } in &self.partition_columns {
            if data_type.is_nested() || *data_type == HiveType::Binary {
                refuse!(
                    "`{name}` cannot be a partition column: a {data_type} has no directory name; use a STRING, a number or a DATE"
                );
            }
            if crate::file_name::is_hidden(name) {
                refuse!(
                    "`{name}` cannot be a partition column: readers skip directories that start with `_` or `.`; rename it"
                );
            }
        }
        Ok(())
    }

    fn validate_bucketing(&self, bucketing: &Bucketing) -> Result<()> {
        if !(1..=MAX_BUCKETS).contains(&bucketing.count) {
            refuse!("a table has 1 to {MAX_BUCKETS} buckets, not {}", bucketing.count);
        }
        if bucketing.columns.is_empty() {
            refuse!("CLUSTERED BY needs at least one column");
        }
        self.validate_stored_key("CLUSTERED BY", &bucketing.columns)?;
        let sort = bucketing.sort.iter().map(|sort| sort.name.clone()).collect_vec();
        self.validate_stored_key("SORTED BY", &sort)?;
        if bucketing.hash == BucketHash::Spark {
            if bucketing.sort.iter().any(|sort| sort.direction != Direction::Ascending) {
                refuse!(
                    "Spark sorts its buckets in ascending order only; remove DESC or NULLS LAST"
                );
            }
            if matches!(self.format, Format::Text(_) | Format::Unsupported(_)) {
                refuse!(
                    "Spark's buckets are supported with USING parquet, orc, avro, csv and json only"
                );
            }
        }
        Ok(())
    }

    fn validate_skew(&self, skew: &Skew) -> Result<()> {
        self.validate_stored_key("SKEWED BY", &skew.columns)?;
        match skew.values.iter().find(|key| key.len() != skew.columns.len()) {
            Some(key) => refuse!(
                "SKEWED BY names {} columns, but the key ({}) has {} values",
                skew.columns.len(),
                key.join(", "),
                key.len()
            ),
            None => Ok(()),
        }
    }

    fn validate_constraints(&self) -> Result<()> {
        if let Some(name) = self.constraints.iter().map(|key| &key.name).duplicates().next() {
            refuse!("there is already a constraint named `{name}`; choose another name");
        }
        let mut primary = self.constraints.iter().filter(|c| c.kind == ConstraintKind::PrimaryKey);
        if let (Some(first), Some(_)) = (primary.next(), primary.next()) {
            refuse!(
                "a table has one primary key, and this one has `{}`; drop it first, or declare the other UNIQUE",
                first.name
            );
        }
        for constraint in &self.constraints {
            match &constraint.kind {
                ConstraintKind::NotNull => drop(self.columns_named(&constraint.columns)?),
                ConstraintKind::ForeignKey { parent, parent_columns }
                    if parent_columns.len() != constraint.columns.len() =>
                {
                    refuse!(
                        "foreign key `{}` has {} columns but names {} of {parent}",
                        constraint.name,
                        constraint.columns.len(),
                        parent_columns.len()
                    )
                }
                kind => self.validate_key(&kind.to_string(), &constraint.columns)?,
            }
        }
        Ok(())
    }

    fn validate_stored_key(&self, clause: &str, names: &[String]) -> Result<()> {
        if let Some(name) = names.iter().find(|name| self.partition_position(name).is_some()) {
            refuse!(
                "{clause} cannot use the partition column `{name}`, which is not stored in the files; choose another column"
            );
        }
        self.validate_key(clause, names)
    }

    fn validate_key(&self, clause: &str, names: &[String]) -> Result<()> {
        if let Some(name) = names.iter().duplicates().next() {
            refuse!("{clause} names `{name}` twice");
        }
        for name in names {
            let column = match self.column(name) {
                Ok(column) => column,
                Err(unknown) => refuse!("in {clause}: {unknown}"),
            };
            if column.data_type.is_nested() {
                refuse!(
                    "{clause} cannot use `{name}`, a {}; choose a column of a primitive type",
                    column.data_type
                );
            }
        }
        Ok(())
    }

    fn validate_choice(&self, key: &str, choices: [&str; 2]) -> Result<()> {
        match self.properties.get(key) {
            Some(value) if !choices.iter().any(|choice| self.property_is(key, choice)) => {
                refuse!("'{key}' is {value:?}, but must be '{}'", choices.join("' or '"))
            }
            _ => Ok(()),
        }
    }
}
