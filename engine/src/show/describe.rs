//! `DESCRIBE`, in Hive's three columns and with Hive's labels.

use std::fmt::Display;

use itertools::Itertools;
use skep_hiveql::{Describe, storage};
use skep_layout::{Bucketing, Column, ConstraintKind, Format, partition};
use skep_metastore::Error::NoSuchPartition;
use skep_metastore::{Partition, Snapshot, Table, TableKind};
use skep_planner::statistics::row_count;

use crate::constraints::{Parents, modifiers};
use crate::partition_clause::PartitionValues;
use crate::sink::listing;
use crate::{Result, Session, Sink};

pub(crate) fn describe_database(session: &Session, name: &str, sink: &mut dyn Sink) -> Result<()> {
    let database = session.warehouse().database(name)?;
    let mut properties = database.properties.iter().map(|(key, value)| format!("{key}={value}"));
    let properties = format!("{{{}}}", properties.join(", "));
    let row = vec![
        Some(database.name),
        database.comment,
        Some(database.location.uri()),
        Some(properties),
    ];
    listing(sink, &["db_name", "comment", "location", "parameters"], [row])
}

pub(crate) fn describe(session: &Session, what: &Describe, sink: &mut dyn Sink) -> Result<()> {
    let table = session.table(&what.name)?;
    let spec = &table.spec;
    let mut page = Page::default();
    page.columns(&spec.columns);
    if !what.formatted {
        page.columns(&spec.partition_columns);
    }
    if !spec.partition_columns.is_empty() {
        page.heading("# Partition Information");
        page.columns(&spec.partition_columns);
    }
    let snapshot = match what.formatted || !what.partition.is_empty() {
        true => chosen_files(session, &table, what)?,
        false => None,
    };
    if what.formatted {
        let partitions = snapshot.as_ref().map(|snapshot| snapshot.partitions.as_slice());
        let partition = partitions.filter(|_| !what.partition.is_empty()).and_then(<[_]>::first);
        page.details(&table, partition);
        page.parameters(&table, snapshot.as_ref());
        if let Some(snapshot) = &snapshot {
            page.storage(&table, partition.map_or(&spec.bucketing, |own| &own.bucketing).as_ref());
            page.constraints(session, snapshot)?;
        }
    }
    listing(sink, &["col_name", "data_type", "comment"], page.0)
}

/// The whole table, or the partition that is named. A view has no files.
fn chosen_files(session: &Session, table: &Table, what: &Describe) -> Result<Option<Snapshot>> {
    let given = PartitionValues::of(table, &what.partition)?;
    if table.is_view() {
        return Ok(None);
    }
    let _lock = session.warehouse().read_lock(std::slice::from_ref(&table.name))?;
    let snapshot =
        session.warehouse().snapshot_where(&table.name, |values| given.matches(values))?;
    if !what.partition.is_empty() {
        let partition =
            partition::partition_name(&table.spec.partition_columns, &given.complete(table)?);
        if snapshot.partitions.is_empty() {
            return Err(NoSuchPartition { table: table.name.clone(), partition }.into());
        }
    }
    Ok(Some(snapshot))
}

#[derive(Default)]
struct Page(Vec<Vec<Option<String>>>);

impl Page {
    fn row(&mut self, label: &str, value: impl Display, comment: impl Display) {
        self.0.push(vec![
            Some(label.to_owned()),
            Some(value.to_string()),
            Some(comment.to_string()),
        ]);
    }

    fn field(&mut self, label: &str, value: impl Display) {
        self.row(label, value, "");
    }

    fn heading(&mut self, heading: &str) {
        self.field("", "");
        self.field(heading, "");
    }

    fn columns(&mut self, columns: &[Column]) {
        for Column { name, data_type, comment } in columns {
            self.row(name, data_type, comment.as_deref().unwrap_or_default());
        }
    }

    fn details(&mut self, table: &Table, partition: Option<&Partition>) {
        let subject = if partition.is_some() { "Partition" } else { "Table" };
        self.heading(&format!("# Detailed {subject} Information"));
        if let Some(partition) = partition {
            self.field("Partition Value:", list(&partition.values));
        }
        self.field("Database:", &table.name.database);
        let created = chrono::DateTime::from_timestamp(table.created, 0).unwrap_or_default();
        self.field("CreateTime:", created.format("%a %b %d %H:%M:%S UTC %Y"));
        match &table.kind {
            TableKind::View { sql, .. } => self.field("View Original Text:", sql),
            _ => self
                .field("Location:", partition.map_or(&table.location, |own| &own.location).uri()),
        }
        let kind = match table.kind {
            TableKind::Managed => "MANAGED_TABLE",
            TableKind::External => "EXTERNAL_TABLE",
            TableKind::Index { .. } => "INDEX_TABLE",
            TableKind::View { .. } => "VIRTUAL_VIEW",
        };
        self.field("Table Type:", kind);
    }

    /// Unlike Hive's, the counts are those of the files as they are now.
    fn parameters(&mut self, table: &Table, snapshot: Option<&Snapshot>) {
        let mut parameters = super::table_properties(table);
        if let Some(snapshot @ Snapshot { partitions, .. }) = snapshot {
            let counts = [
                ("numFiles", Some(partitions.iter().map(|own| own.files.len() as u64).sum())),
                (
                    "numPartitions",
                    table.spec.partition_columns.first().map(|_| partitions.len() as u64),
                ),
                ("numRows", row_count(snapshot)),
                ("totalSize", Some(partitions.iter().map(Partition::bytes).sum())),
            ];
            let known = counts.into_iter().filter_map(|(name, count)| Some((name, count?)));
            parameters.extend(known.map(|(name, count)| (name.to_owned(), count.to_string())));
        }
        self.field("Table Parameters:", "");
        parameters.iter().for_each(|(name, value)| self.row("", name, value));
    }

    fn storage(&mut self, table: &Table, bucketing: Option<&Bucketing>) {
        self.heading("# Storage Information");
        match storage::classes(&table.spec.format) {
            Some(classes) => {
                self.field("SerDe Library:", classes.serde);
                self.field("InputFormat:", classes.input);
                self.field("OutputFormat:", classes.output);
            }
            None => self.row("InputFormat:", &table.spec.format, "not supported"),
        }
        self.field("Num Buckets:", bucketing.map_or(-1, |layout| i64::from(layout.count)));
        self.field("Bucket Columns:", list(bucketing.iter().flat_map(|layout| &layout.columns)));
        let orders = bucketing.iter().flat_map(|layout| &layout.sort).map(|sort| {
            let order = u8::from(!sort.direction.descends());
            format!("Order(col:{}, order:{order})", sort.name)
        });
        self.field("Sort Columns:", list(orders));
        if let Some(layout) = bucketing {
            let source = if table.spec.unstated_version { "not stated in the DDL" } else { "" };
            self.row("Bucket Hash:", layout.hash, source);
        }
        if let Some(skew) = &table.spec.skew {
            self.field("Skewed Columns:", list(&skew.columns));
            self.field("Skewed Values:", list(skew.values.iter().map(list)));
        }
        if let Format::Text(options) = &table.spec.format {
            self.field("Storage Desc Params:", "");
            storage::serde_properties(options)
                .iter()
                .for_each(|(name, value)| self.row("", name, value));
        }
    }

    fn constraints(&mut self, session: &Session, snapshot: &Snapshot) -> Result<()> {
        let constraints = &snapshot.table.spec.constraints;
        if constraints.is_empty() || !snapshot.is_complete() {
            return Ok(());
        }
        let parents = Parents::of(session, snapshot, constraints)?;
        self.heading("# Constraints");
        for constraint in constraints {
            self.heading(match constraint.kind {
                ConstraintKind::PrimaryKey => "# Primary Key",
                ConstraintKind::Unique | ConstraintKind::UniqueNullsNotDistinct => {
                    "# Unique Constraint"
                }
                ConstraintKind::NotNull => "# Not Null Constraint",
                ConstraintKind::ForeignKey { .. } => "# Foreign Key",
            });
            self.field("Constraint Name:", &constraint.name);
            self.field("Column Names:", constraint.columns.join(", "));
            if let ConstraintKind::ForeignKey { parent, parent_columns } = &constraint.kind {
                self.row("References:", parent, parent_columns.join(", "));
            }
            self.field("Modifiers:", modifiers(constraint));
            self.field("State:", parents.state(snapshot, constraint));
        }
        Ok(())
    }
}

/// As Java prints a list.
fn list(items: impl IntoIterator<Item: Display>) -> String {
    format!("[{}]", items.into_iter().join(", "))
}
