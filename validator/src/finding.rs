use serde::Serialize;
use skep_layout::TableName;

use crate::{Rule, Severity};

/// The most examples that one finding gives.
pub(crate) const MOST_EXAMPLES: usize = 5;

/// One way in which a table breaks a rule. Every output format is drawn from this.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub rule: &'static Rule,
    pub severity: Severity,
    pub table: String,
    pub partition: Option<String>,
    /// Relative to the table.
    pub file: Option<String>,
    pub constraint: Option<String>,
    /// Exact, in the unit that the rule names.
    pub count: u64,
    pub message: String,
    pub help: String,
    pub examples: Vec<String>,
    /// The Iceberg snapshot that brought the fault. It is text in JSON, whose numbers may lack the digits.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_text")]
    pub snapshot: Option<i64>,
    /// Where the DDL says what is the likelier fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ddl: Option<SourceLine>,
    /// The part of the definition that is the likelier fault, if one is.
    #[serde(skip)]
    pub clause: Option<Clause>,
    /// What it is about may hold sound rows of the table, so no repair moves it aside.
    #[serde(skip)]
    pub may_be_sound: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SourceLine {
    pub file: String,
    /// From 1.
    pub line: usize,
}

/// A part of a table's definition.
#[derive(Clone, Debug, PartialEq)]
pub enum Clause {
    Table,
    Partitions,
    BucketKey,
    BucketCount,
    BucketingVersion,
    Order,
    Format,
    Column(String),
    Constraint(String),
}

impl Finding {
    pub fn new(
        rule: &'static Rule,
        table: &TableName,
        count: u64,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        Self {
            rule,
            severity: rule.severity,
            table: table.to_string(),
            partition: None,
            file: None,
            constraint: None,
            count,
            message: message.into(),
            help: help.into(),
            examples: Vec::new(),
            snapshot: None,
            ddl: None,
            clause: None,
            may_be_sound: false,
        }
    }

    /// The one partition of an unpartitioned table has the empty name, and is not mentioned.
    pub fn in_partition(self, name: &str) -> Self {
        Self { partition: (!name.is_empty()).then(|| name.to_owned()), ..self }
    }

    pub(crate) fn in_file(self, path: &str) -> Self {
        Self { file: Some(path.to_owned()), ..self }
    }

    pub(crate) fn blaming(self, clause: impl Into<Option<Clause>>) -> Self {
        Self { clause: clause.into(), ..self }
    }

    pub(crate) fn of_constraint(self, name: &str) -> Self {
        Self { constraint: Some(name.to_owned()), ..self }
    }

    /// With the way out that leaves the rows in their table.
    pub(crate) fn sparing(self, help: impl Into<String>) -> Self {
        let help = help.into();
        let clause = help.ends_with(crate::rules::INSPECT).then_some(Clause::Partitions);
        Self { help, clause, may_be_sound: true, ..self }
    }

    pub fn with_examples(self, examples: impl IntoIterator<Item = String>) -> Self {
        Self { examples: examples.into_iter().take(MOST_EXAMPLES).collect(), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The table, then the file or the partition: `default.orders/dt=1/000003_0`.
    pub fn place(&self) -> String {
        match self.file.as_ref().or(self.partition.as_ref()) {
            Some(below) => format!("{}/{below}", self.table.trim_end_matches('/')),
            None => self.table.clone(),
        }
    }
}

fn as_text<S: serde::Serializer>(id: &Option<i64>, to: S) -> Result<S::Ok, S::Error> {
    id.map(|id| id.to_string()).serialize(to)
}
