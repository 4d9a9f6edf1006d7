//! What is known of one table, and the queries that find out more.

use itertools::Itertools;
use skep_hiveql::print::{quote_name, quote_text, table_name};
use skep_layout::{Bucketing, Column, HiveType, TableName, TableSpec, Value};
use skep_metastore::{Partition, Snapshot, Table};

use super::pairs::shared_key;
use crate::constraints::{Standing, standings};
use crate::index::{Status, statuses};
use crate::{Result, Session};

/// Enough rows to tell a column of few values from one of many.
const SAMPLE_ROWS: u64 = 100_000;

pub(crate) struct Survey {
    pub snapshot: Snapshot,
    pub keys: Vec<Standing>,
    pub indexes: Vec<Status>,
    /// False for a table that is here only because it shares a key with a named one.
    pub is_named: bool,
}

impl Survey {
    pub fn all(session: &Session, names: &[String]) -> Result<Vec<Self>> {
        let named = session.tables_to_check(names)?;
        let is_partner = |other: &Table| {
            named.iter().all(|table| table.id != other.id)
                && named.iter().any(|table| shared_key(table, other).is_some())
        };
        let partners = session.tables_to_check(&[])?.into_iter().filter(is_partner).collect_vec();
        let tables = named
            .iter()
            .map(|table| (table, true))
            .chain(partners.iter().map(|table| (table, false)));
        let survey = |(table, is_named): (&Table, bool)| {
            let keys = standings(session, table)?;
            let _guard = session.warehouse().read_lock(std::slice::from_ref(&table.name))?;
            let snapshot = session.warehouse().snapshot(&table.name)?;
            Ok(Self { indexes: statuses(session, &snapshot)?, snapshot, keys, is_named })
        };
        tables.map(survey).collect()
    }

    pub fn name(&self) -> &TableName {
        &self.snapshot.table.name
    }

    pub fn spec(&self) -> &TableSpec {
        &self.snapshot.table.spec
    }

    pub fn bucketing(&self) -> Option<&Bucketing> {
        self.spec().bucketing.as_ref()
    }

    /// The partitions that hold anything.
    pub fn filled(&self) -> impl Iterator<Item = &Partition> + Clone {
        let partitions = self.snapshot.partitions.iter();
        partitions.filter(|partition| partition.bytes() > 0 && partition.rows() != Some(0))
    }

    /// `FROM … WHERE …` for the rows of one partition.
    pub(super) fn rows_of(&self, partition: &Partition) -> String {
        let term = |(column, value): (&Column, &Value)| match value {
            Value::Null => format!("{} IS NULL", quote_name(&column.name)),
            _ => {
                let (name, text) = (quote_name(&column.name), quote_text(&value.to_string()));
                format!("{name} = CAST({text} AS {})", column.data_type)
            }
        };
        let terms = self.spec().partition_columns.iter().zip(&partition.values).map(term);
        format!(
            "FROM {} WHERE {}",
            table_name(self.name()),
            terms.chain(["TRUE".into()]).join(" AND ")
        )
    }

    /// The rows of a query. Advice is optional, so one that fails gives none, and a notice.
    pub(super) fn ask(&self, session: &Session, query: &str) -> Result<Vec<Vec<Value>>> {
        let batches = match session.clone().query(query) {
            Ok(rows) => rows.batches,
            Err(cause) => {
                session.resources().check_cancelled()?;
                session
                    .resources()
                    .notice(format!("no advice on the rows of {}: {cause}", self.name()));
                Vec::new()
            }
        };
        let rows =
            batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| (batch, row)));
        let value = |column: &_, row| Value::from_arrow(column, row).unwrap_or(Value::Null);
        Ok(rows
            .map(|(batch, row)| {
                batch.columns().iter().map(|column| value(column.as_ref(), row)).collect()
            })
            .collect())
    }

    /// The columns that could be a key, each with its number of values in a sample of the partition.
    pub(super) fn variety(
        &self,
        session: &Session,
        partition: &Partition,
    ) -> Result<Vec<(&Column, u64)>> {
        let is_plain = |of: &HiveType| {
            of.is_integer()
                || matches!(of, HiveType::String | HiveType::Varchar(_) | HiveType::Date)
        };
        let columns =
            self.spec().columns.iter().filter(|column| is_plain(&column.data_type)).collect_vec();
        if columns.is_empty() {
            return Ok(Vec::new());
        }
        let counts = columns
            .iter()
            .map(|column| format!("count(DISTINCT {})", quote_name(&column.name)))
            .join(", ");
        let query = format!(
            "SELECT {counts} FROM (SELECT * {} LIMIT {SAMPLE_ROWS}) head",
            self.rows_of(partition)
        );
        Ok(columns.into_iter().zip(self.ask(session, &query)?.concat().iter().map(count)).collect())
    }
}

pub(super) fn count(value: &Value) -> u64 {
    if let Value::Integer(count) = value { *count as u64 } else { 0 }
}

/// The bytes of each bucket of a partition. A file that is named for none of them is left out.
pub(crate) fn bucket_bytes(partition: &Partition) -> Vec<u64> {
    let Some(bucketing) = &partition.bucketing else { return vec![partition.bytes()] };
    let mut bytes = vec![0; bucketing.count as usize];
    for file in &partition.files {
        if let Some(bucket) = file.bucket.and_then(|name| bytes.get_mut(name.bucket as usize)) {
            *bucket += file.stamp.size;
        }
    }
    bytes
}

/// How many times the average bucket the largest one is.
pub(crate) fn skew_of(buckets: &[u64]) -> f64 {
    let (largest, all) = (buckets.iter().copied().max().unwrap_or(0), buckets.iter().sum::<u64>());
    if all == 0 { 1.0 } else { largest as f64 * buckets.len() as f64 / all as f64 }
}

/// In the decimal units in which the advised sizes are stated.
pub(crate) fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().si().to_string()
}
