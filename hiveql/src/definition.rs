//! From what a `CREATE TABLE` says to the spec that it declares, and back to Hive's properties.

use itertools::Itertools;
use skep_layout::property::{BUCKETING_VERSION, BUCKETS, CONSTRAINTS};
use skep_layout::{
    BucketHash, Bucketing, Column, Constraint, ConstraintKind, Error, Format, Result, Skew,
    SortColumn, TableName, TableSpec, TextOptions, suggest,
};

use crate::cursor::{Cursor, whole};
use crate::{CreateTable, Name, Properties, storage};

/// Hive's own notes on a table. They are stale once copied, and Hive answers `count(*)` from them.
const BOOKKEEPING: [&str; 11] = [
    "COLUMN_STATS_ACCURATE",
    "EXTERNAL",
    "comment",
    "last_modified_by",
    "last_modified_time",
    "numFiles",
    "numFilesErasureCoded",
    "numRows",
    "rawDataSize",
    "totalSize",
    "transient_lastDdlTime",
];

/// How Athena marks a table that has Spark's buckets.
const ATHENA_BUCKETING: &str = "bucketing_format";

/// How catalogs and Athena mark an Iceberg or Delta table.
pub const TABLE_TYPE: &str = "table_type";

/// Where Spark keeps the layout of a `USING` table in a Hive Metastore.
pub const SPARK_SCHEMA: &str = "spark.sql.sources.schema";
pub const SPARK_PROVIDER: &str = "spark.sql.sources.provider";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct TableDefinition {
    pub columns: Vec<Column>,
    pub partition_columns: Vec<Column>,
    /// `PARTITIONED BY (dt)`, with no types: these are among `columns`, or those of the query.
    pub partition_names: Vec<String>,
    pub buckets: Option<BucketClause>,
    pub skew: Option<Skew>,
    pub format: Option<Format>,
    /// Declared with `USING`, so its buckets are Spark's.
    pub spark: bool,
    pub constraints: Vec<ConstraintClause>,
    pub comment: Option<String>,
    pub properties: Properties,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BucketClause {
    pub columns: Vec<String>,
    pub sort: Vec<SortColumn>,
    pub count: u32,
}

impl From<&Bucketing> for BucketClause {
    fn from(Bucketing { columns, sort, count, .. }: &Bucketing) -> Self {
        Self { columns: columns.clone(), sort: sort.clone(), count: *count }
    }
}

impl BucketClause {
    pub fn with_hash(&self, hash: BucketHash) -> Bucketing {
        let Self { columns, sort, count } = self.clone();
        Bucketing { columns, sort, count, hash }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConstraintClause {
    pub name: Option<String>,
    pub form: ConstraintForm,
    pub columns: Vec<String>,
    pub enabled: bool,
    pub validated: bool,
    pub rely: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ConstraintForm {
    PrimaryKey,
    Unique,
    NotNull,
    ForeignKey { parent: Name, parent_columns: Vec<String> },
}

impl ConstraintClause {
    /// The constraint on `table`. One with no name gets a name that none of `existing` has.
    pub fn resolve(
        &self,
        table: &TableName,
        current_database: &str,
        existing: &[Constraint],
    ) -> Constraint {
        let columns = self.columns.join("_");
        let (kind, suffix) = match &self.form {
            ConstraintForm::PrimaryKey => (ConstraintKind::PrimaryKey, "pk".to_owned()),
            ConstraintForm::Unique => (ConstraintKind::Unique, format!("{columns}_uk")),
            ConstraintForm::NotNull => (ConstraintKind::NotNull, format!("{columns}_nn")),
            ConstraintForm::ForeignKey { parent, parent_columns } => {
                let (parent, parent_columns) =
                    (parent.resolve(current_database), parent_columns.clone());
                (ConstraintKind::ForeignKey { parent, parent_columns }, format!("{columns}_fk"))
            }
        };
        let stem = format!("{}_{suffix}", table.table);
        let mut name = self.name.clone().unwrap_or(stem.clone());
        let mut number = 1;
        while self.name.is_none() && existing.iter().any(|other| other.name == name) {
            number += 1;
            name = format!("{stem}{number}");
        }
        let Self { enabled, validated, rely, .. } = *self;
        Constraint { name, kind, columns: self.columns.clone(), enabled, validated, rely }
    }
}

impl CreateTable {
    /// The validated spec. `external` is what the table will be, whether or not it says so.
    pub fn spec(&self, current_database: &str, external: bool) -> Result<TableSpec> {
        self.definition.spec(&self.name.resolve(current_database), current_database, external)
    }

    /// The spec of a `CREATE TABLE … AS` whose query has these columns.
    pub fn spec_with_columns(
        &self,
        current_database: &str,
        external: bool,
        mut columns: Vec<Column>,
    ) -> Result<TableSpec> {
        let partitions = &self.definition.partition_columns;
        columns.retain(|column| partitions.iter().all(|partition| partition.name != column.name));
        let definition = TableDefinition { columns, ..self.definition.clone() };
        definition.spec(&self.name.resolve(current_database), current_database, external)
    }

    /// The spec of a `CREATE TABLE … LIKE source`. As in Hive, keys and indexes are not copied.
    pub fn spec_like(&self, source: &TableSpec) -> Result<TableSpec> {
        let definition = &self.definition;
        let plain = source
            .format
            .is_lakehouse()
            .then(|| TableSpec::new(source.columns.clone(), Format::Parquet));
        let source = plain.as_ref().unwrap_or(source);
        let mut spec = TableSpec {
            constraints: Vec::new(),
            indexes: Vec::new(),
            registered_buckets: None,
            comment: definition.comment.clone(),
            format: definition.format.clone().unwrap_or(source.format.clone()),
            ..source.clone()
        };
        spec.properties.extend(definition.kept_properties());
        if let (Some(bucketing), Some(hash)) = (&mut spec.bucketing, definition.stated_hash()?) {
            (bucketing.hash, spec.unstated_version) = (hash, false);
        }
        spec.validate().map(|()| spec)
    }
}

impl TableDefinition {
    /// Takes in what the SerDe's properties and Spark's say of how the files are read. Spark registers
    /// a format that Hive lacks under the classes of another.
    pub fn adopt(&mut self, serde: &Properties) {
        let provider =
            self.properties.get(SPARK_PROVIDER).filter(|name| !name.eq_ignore_ascii_case("hive"));
        let marked = self
            .properties
            .get(TABLE_TYPE)
            .map(|name| storage::provided_format(name))
            .filter(Format::is_lakehouse);
        self.format =
            marked.or(provider.map(|name| storage::provided_format(name))).or(self.format.take());
        if self.is_lakehouse() {
            // Its log has the layout.
            self.columns.append(&mut self.partition_columns);
            (self.partition_names, self.buckets) = (Vec::new(), None);
            self.properties.remove(TABLE_TYPE);
        }
        if let Some(format) = &self.format {
            storage::adopt_properties(format, serde, &mut self.properties);
        }
    }

    pub fn is_lakehouse(&self) -> bool {
        self.format.as_ref().is_some_and(Format::is_lakehouse)
    }

    pub fn spec(
        &self,
        table: &TableName,
        current_database: &str,
        external: bool,
    ) -> Result<TableSpec> {
        let default = if external { Format::Text(TextOptions::default()) } else { Format::Parquet };
        let mut spec = TableSpec::new(self.columns.clone(), self.format.clone().unwrap_or(default));
        spec.partition_columns.clone_from(&self.partition_columns);
        for name in &self.partition_names {
            let Some(position) = spec.columns.iter().position(|column| column.name == *name) else {
                let hint = suggest::hint(name, spec.columns.iter().map(|column| &column.name));
                return Err(Error::InvalidSpec(format!(
                    "PARTITIONED BY gives `{name}` no type, and it is not among the columns{hint}"
                )));
            };
            spec.partition_columns.push(spec.columns.remove(position));
        }
        let stated = self.stated_hash()?;
        if let Some(buckets) = &self.buckets {
            let unstated = if external { BucketHash::HiveV1 } else { BucketHash::HiveV2 };
            let declared = buckets.with_hash(stated.unwrap_or(unstated));
            spec.bucketing = self
                .carried_buckets(Some(declared.hash))?
                .filter(|whole| whole.refines(&declared))
                .or(Some(declared));
            spec.unstated_version = stated.is_none() && external;
        } else {
            spec.bucketing = self.spark_buckets()?.or(self.carried_buckets(stated)?);
        }
        for clause in self.all_constraints()? {
            spec.constraints.push(clause.resolve(table, current_database, &spec.constraints));
        }
        spec.skew.clone_from(&self.skew);
        spec.comment = self.comment.as_ref().or(self.properties.get("comment")).cloned();
        spec.properties = self.kept_properties().collect();
        if let (None, Some(version)) = (&spec.bucketing, self.properties.get(BUCKETING_VERSION)) {
            // Kept for a later ALTER TABLE … CLUSTERED BY.
            spec.properties.insert(BUCKETING_VERSION.to_owned(), version.clone());
        }
        spec.validate().map(|()| spec)
    }

    /// The definition that gives `spec` back, in terms that Hive 2.3 takes.
    pub fn of(spec: &TableSpec) -> Self {
        let mut properties = spec.properties.clone();
        let hash = spec.bucketing.as_ref().map(|bucketing| bucketing.hash);
        if let Some(version) = hash.and_then(BucketHash::hive_version) {
            properties.insert(BUCKETING_VERSION.to_owned(), version.to_string());
        }
        if let Format::Text(options) = &spec.format {
            let counts =
                [("header", options.skip_header_lines), ("footer", options.skip_footer_lines)];
            for (end, count) in counts.into_iter().filter(|&(_, count)| count > 0) {
                properties.entry(format!("skip.{end}.line.count")).or_insert(count.to_string());
            }
        }
        properties.remove(skep_layout::property::FIELD_IDS);
        let spark = hash == Some(BucketHash::Spark)
            || spec.format.is_sparks()
            || spec.format.is_lakehouse();
        let clauses = spec.constraints.iter().map(clause_of).collect_vec();
        let is_known = |clause: &&ConstraintClause| {
            let is_key = !matches!(clause.form, ConstraintForm::Unique | ConstraintForm::NotNull);
            !spark
                && is_key
                && clause.columns.iter().all(|name| spec.partition_position(name).is_none())
        };
        if clauses.iter().any(|clause| clause.enabled || clause.validated || !is_known(&clause)) {
            properties.extend(Self::constraints_property(spec));
        }
        let disabled = |clause: &ConstraintClause| ConstraintClause {
            enabled: false,
            validated: false,
            ..clause.clone()
        };
        Self {
            columns: spec.columns.clone(),
            partition_columns: spec.partition_columns.clone(),
            partition_names: Vec::new(),
            buckets: spec
                .bucketing
                .as_ref()
                .filter(|_| !spec.format.is_lakehouse())
                .map(BucketClause::from),
            skew: spec.skew.clone(),
            format: Some(spec.format.clone()),
            spark,
            constraints: clauses.iter().filter(is_known).map(disabled).collect(),
            comment: spec.comment.clone(),
            properties,
        }
    }

    /// The property that carries all of a table's constraints, if it has any.
    pub fn constraints_property(spec: &TableSpec) -> Option<(String, String)> {
        let all =
            spec.constraints.iter().map(|key| crate::print::constraint(&clause_of(key))).join(", ");
        (!all.is_empty()).then(|| (CONSTRAINTS.to_owned(), all))
    }

    fn stated_hash(&self) -> Result<Option<BucketHash>> {
        match self.properties.get(BUCKETING_VERSION) {
            _ if self.spark
                || self
                    .properties
                    .get(ATHENA_BUCKETING)
                    .is_some_and(|name| name.eq_ignore_ascii_case("spark")) =>
            {
                Ok(Some(BucketHash::Spark))
            }
            None => Ok(None),
            Some(version) => BucketHash::from_hive_version(version).map(Some).ok_or_else(|| {
                Error::InvalidSpec(format!(
                    "'{BUCKETING_VERSION}' is {version:?}, but must be '1' or '2'"
                ))
            }),
        }
    }

    fn spark_buckets(&self) -> Result<Option<Bucketing>> {
        let get = |key: &str| self.properties.get(&format!("{SPARK_SCHEMA}.{key}"));
        let Some(count) = get("numBuckets") else { return Ok(None) };
        let count = count.parse().map_err(|_| {
            Error::InvalidSpec(format!("'{SPARK_SCHEMA}.numBuckets' is {count:?}, not a number"))
        })?;
        let names = |kind: &'static str| (0..).map_while(move |n| get(&format!("{kind}.{n}")));
        Ok(Some(Bucketing {
            columns: names("bucketCol").map(|name| name.to_lowercase()).collect(),
            sort: names("sortCol").map(|name| SortColumn::ascending(name)).collect(),
            count,
            hash: BucketHash::Spark,
        }))
    }

    /// The layout that was kept from the catalog's own engines.
    pub fn carried_buckets(&self, hash: Option<BucketHash>) -> Result<Option<Bucketing>> {
        let Some(text) = self.properties.get(BUCKETS).filter(|text| !text.is_empty()) else {
            return Ok(None);
        };
        let clause =
            whole(text, |cursor| cursor.expect("CLUSTERED").and_then(|()| cursor.clustered_by()));
        let clause = clause.map_err(|fault| {
            Error::InvalidSpec(format!("in '{BUCKETS}': {}", fault.locate(text)))
        })?;
        Ok(Some(clause.with_hash(hash.unwrap_or(BucketHash::HiveV1))))
    }

    /// Those of the property, and each declared one that the property does not restate.
    fn all_constraints(&self) -> Result<Vec<ConstraintClause>> {
        let Some(text) = self.properties.get(CONSTRAINTS) else {
            return Ok(self.constraints.clone());
        };
        let mut all =
            whole(text, |cursor| cursor.separated(Cursor::constraint)).map_err(|fault| {
                Error::InvalidSpec(format!("in '{CONSTRAINTS}': {}", fault.locate(text)))
            })?;
        let others = self.constraints.iter().filter(|own| all.iter().all(|c| c.name != own.name));
        all.extend(others.cloned().collect_vec());
        Ok(all)
    }

    fn kept_properties(&self) -> impl Iterator<Item = (String, String)> {
        self.properties.clone().into_iter().filter(|(key, _)| {
            !BOOKKEEPING.contains(&key.as_str())
                && ![BUCKETING_VERSION, BUCKETS, CONSTRAINTS].contains(&key.as_str())
                && !key.starts_with("spark.sql.")
        })
    }
}

fn clause_of(constraint: &Constraint) -> ConstraintClause {
    let Constraint { name, kind, columns, enabled, validated, rely } = constraint.clone();
    let form = match kind {
        ConstraintKind::PrimaryKey => ConstraintForm::PrimaryKey,
        ConstraintKind::Unique | ConstraintKind::UniqueNullsNotDistinct => ConstraintForm::Unique,
        ConstraintKind::NotNull => ConstraintForm::NotNull,
        ConstraintKind::ForeignKey { parent: TableName { database, table }, parent_columns } => {
            let parent = Name { database: Some(database), table };
            ConstraintForm::ForeignKey { parent, parent_columns }
        }
    };
    ConstraintClause { name: Some(name), form, columns, enabled, validated, rely }
}
