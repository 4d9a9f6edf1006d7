//! What a statement says. Names are in lower case.

use std::collections::BTreeMap;
use std::fmt;

use skep_layout::{Column, Format, IndexKind, TableName};

use crate::{BucketClause, ConstraintClause, Query, TableDefinition};

pub type Properties = BTreeMap<String, String>;

#[derive(Debug, Clone, PartialEq)]
pub enum Statement {
    Query(Query),
    /// One insert, or each branch of `FROM s INSERT … INSERT …` with a whole query of its own.
    Insert(Vec<Insert>),
    Modify(Box<crate::Modification>),
    /// The statement is a query, an insert, a modification or a `CREATE TABLE … AS`.
    Explain {
        mode: ExplainMode,
        statement: Box<Statement>,
    },
    CreateDatabase(CreateDatabase),
    DropDatabase {
        name: String,
        if_exists: bool,
        cascade: bool,
    },
    Use(String),
    CreateTable(Box<CreateTable>),
    DropTable {
        name: Name,
        if_exists: bool,
        purge: bool,
    },
    AlterTable {
        name: Name,
        change: TableChange,
    },
    Truncate {
        name: Name,
        partition: PartitionSpec,
    },
    /// `MSCK REPAIR TABLE`, or Spark's `ALTER TABLE … RECOVER PARTITIONS`.
    RepairPartitions(Name),
    LoadData(LoadData),
    CreateView(CreateView),
    DropView {
        name: Name,
        if_exists: bool,
    },
    CreateIndex(CreateIndex),
    RebuildIndex {
        name: String,
        table: Name,
        partition: PartitionSpec,
    },
    DropIndex {
        name: String,
        table: Name,
        if_exists: bool,
    },
    Analyze(Analyze),
    Show(Show),
    Describe(Describe),
    DescribeDatabase(String),
    DescribeFunction(String),
    /// The key keeps its case and a `hivevar:` prefix, and loses a `hiveconf:` one.
    Set {
        key: String,
        value: String,
    },
    /// `SET key` shows one setting; `SET` and `SET -v` show all.
    ShowSetting(Option<String>),
    Reset,
}

/// A table or view, as written.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    pub database: Option<String>,
    pub table: String,
}

impl Name {
    /// The name that one identifier in a `FROM` is. In quotes, and with more than a table's name can
    /// have, it is a path.
    pub fn in_from(identifier: &crate::ast::Ident) -> Self {
        let is_path = identifier.quote_style == Some('\'')
            && identifier.value.contains(|c: char| !c.is_alphanumeric() && c != '_');
        Self { database: is_path.then(String::new), table: identifier.value.clone() }
    }

    pub fn resolve(&self, current_database: &str) -> TableName {
        let database = self.database.as_deref().unwrap_or(current_database).to_owned();
        TableName { database, table: self.table.clone() }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.database {
            Some(database) if !database.is_empty() => write!(f, "{database}.{}", self.table),
            _ => f.write_str(&self.table),
        }
    }
}

/// `PARTITION (dt='2024-01-01', hour)`, with no column twice. Empty when the clause is absent.
pub type PartitionSpec = Vec<PartitionValue>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PartitionValue {
    pub column: String,
    /// The value as text; NULL is `__HIVE_DEFAULT_PARTITION__`. Only `INSERT` and `ANALYZE` may
    /// leave it out.
    pub value: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExplainMode {
    Plain,
    Extended,
    Analyze,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Insert {
    pub target: InsertTarget,
    /// A `SELECT` or `VALUES`.
    pub query: Query,
}

#[derive(Debug, Clone, PartialEq)]
pub enum InsertTarget {
    Table(TableTarget),
    /// `INSERT OVERWRITE [LOCAL] DIRECTORY`
    Directory {
        path: String,
        format: Format,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct TableTarget {
    pub name: Name,
    pub overwrite: bool,
    pub partition: PartitionSpec,
    /// `PARTITION (…) IF NOT EXISTS`: do nothing when the partition is there.
    pub if_not_exists: bool,
    /// `INSERT INTO t (a, b)`; empty for all columns.
    pub columns: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct CreateDatabase {
    pub name: String,
    pub if_not_exists: bool,
    pub comment: Option<String>,
    pub location: Option<String>,
    pub properties: Properties,
}

#[derive(Debug, Clone, PartialEq)]
pub struct CreateTable {
    pub name: Name,
    pub external: bool,
    /// It lasts as long as the session.
    pub temporary: bool,
    pub if_not_exists: bool,
    pub or_replace: bool,
    pub location: Option<String>,
    pub definition: TableDefinition,
    /// `LIKE t`. The definition then has no columns, and at most a format and properties.
    pub like: Option<Name>,
    /// `AS SELECT …`. The definition then has no columns.
    pub query: Option<Query>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum TableChange {
    /// `RENAME TO`, of a view too.
    Rename(Name),
    SetProperties(Properties),
    UnsetProperties {
        keys: Vec<String>,
        if_exists: bool,
    },
    AddColumns(Vec<Column>),
    ReplaceColumns(Vec<Column>),
    /// Of the table, or of one partition.
    SetLocation {
        partition: PartitionSpec,
        location: String,
    },
    /// `SET FILEFORMAT`, `SET SERDE` or `SET SERDEPROPERTIES`.
    SetStorage {
        partition: PartitionSpec,
        format: Option<Format>,
        serde_properties: Properties,
    },
    Concatenate(PartitionSpec),
    /// `CHANGE [COLUMN] old new type [COMMENT …] [FIRST | AFTER c]`
    ChangeColumn {
        name: String,
        column: Column,
        position: Option<ColumnPosition>,
    },
    /// `CLUSTERED BY …`, or `NOT CLUSTERED`.
    Cluster(Option<BucketClause>),
    NotSorted,
    /// `SKEWED BY …`, or `NOT SKEWED`.
    Skew(Option<skep_layout::Skew>),
    AddConstraint(ConstraintClause),
    DropConstraint(String),
    AddPartitions {
        partitions: Vec<NewPartition>,
        if_not_exists: bool,
    },
    /// Drops each partition that meets all the tests of any one list.
    DropPartitions {
        partitions: Vec<Vec<PartitionTest>>,
        if_exists: bool,
        purge: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ColumnPosition {
    First,
    After(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewPartition {
    pub partition: PartitionSpec,
    pub location: Option<String>,
}

/// `dt < '2024-01-01'` in `DROP PARTITION`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PartitionTest {
    pub column: String,
    /// How a partition's value may compare with `value`: `<=` is `[Less, Equal]`.
    pub accepts: &'static [std::cmp::Ordering],
    pub value: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct LoadData {
    pub path: String,
    pub overwrite: bool,
    pub name: Name,
    pub partition: PartitionSpec,
}

/// Also `ALTER VIEW … AS`.
#[derive(Debug, Clone, PartialEq)]
pub struct CreateView {
    pub name: Name,
    pub mode: ViewMode,
    pub temporary: bool,
    /// New names for the query's columns, with comments; empty to keep its own.
    pub columns: Vec<(String, Option<String>)>,
    pub comment: Option<String>,
    pub properties: Properties,
    pub query: Query,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ViewMode {
    Create,
    IfNotExists,
    OrReplace,
    Alter,
}

#[derive(Debug, Clone, PartialEq)]
pub struct CreateIndex {
    pub name: String,
    pub table: Name,
    pub columns: Vec<String>,
    pub kind: IndexKind,
    /// `WITH DEFERRED REBUILD`
    pub deferred: bool,
    /// `IDXPROPERTIES`, with keys as written: `AGGREGATES` is here.
    pub properties: Properties,
    /// `IN TABLE`
    pub index_table: Option<Name>,
    pub format: Option<Format>,
    pub comment: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Analyze {
    pub name: Name,
    pub partition: PartitionSpec,
    pub depth: AnalyzeDepth,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AnalyzeDepth {
    NoScan,
    Rows,
    /// `FOR COLUMNS`; empty for all of them.
    Columns(Vec<String>),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Show {
    Databases {
        like: Option<Pattern>,
    },
    Tables {
        database: Option<String>,
        like: Option<Pattern>,
    },
    Views {
        database: Option<String>,
        like: Option<Pattern>,
    },
    Functions {
        like: Option<Pattern>,
    },
    Columns(Name),
    Partitions {
        name: Name,
        partition: PartitionSpec,
    },
    Properties {
        name: Name,
        key: Option<String>,
    },
    CreateTable(Name),
    Indexes {
        name: Name,
        formatted: bool,
    },
    Constraints(Name),
    /// `MSCK TABLE`: those that `MSCK REPAIR TABLE` would add.
    UnregisteredPartitions(Name),
}

/// The pattern of `SHOW … LIKE`: `*` or `%` stands for any text, and `|` separates choices.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pattern(pub String);

impl Pattern {
    pub fn matches(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        self.0.to_lowercase().split('|').any(|choice| {
            let mut pieces = choice.trim().split(['*', '%']);
            let Some(rest) = pieces.next().and_then(|first| name.strip_prefix(first)) else {
                return false;
            };
            let Some(last) = pieces.next_back() else { return rest.is_empty() };
            let rest = pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1));
            rest.is_some_and(|rest| rest.ends_with(last))
        })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Describe {
    pub name: Name,
    /// `FORMATTED` or `EXTENDED`.
    pub formatted: bool,
    pub partition: PartitionSpec,
    pub column: Option<String>,
}
