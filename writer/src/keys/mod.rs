//! Key enforcement: NULLs, duplicates within the input, and upserts.
//!
//! This is what needs the input: naming a row by its line, and dropping rows before they are
//! written. The proof of a key is made afterwards, by the validator, from the staged files.
//!
//! Only suspects are compared: the rows whose key's hash is met twice. They are scattered by that
//! hash and sorted by key, so that each key's rows meet, and all but one are dropped or the write is refused.

mod deduplicate;
mod distributed;
mod dropped;
mod suspects;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, RecordBatch, UInt64Array, new_null_array};
use arrow::datatypes::{DataType, Field, FieldRef};
use itertools::Itertools;
use parking_lot::Mutex;
use skep_keystore::hash::hash_keys;
use skep_layout::{Constraint, TimestampUnit};
use skep_metastore::Table;
use skep_runtime::Resources;
use skep_storage::runs::Scatter;

use crate::error::{KeyFault, ShownRow};
use crate::intake::Arrived;
use crate::route::Router;
use crate::rows::NewRows;
use crate::{Duplicates, Error, Request, Result, stored};
pub use distributed::{JudgeUnit, RepeatsUnit, SuspectsUnit};
pub(crate) use distributed::{PackedKeys, settle_packed};
pub(crate) use dropped::Dropped;
pub use dropped::RowBits;

/// Sees every new row once. It refuses NULLs where a constraint forbids them, and keeps the hash of each
/// key, so that only rows whose hash occurs twice need be compared by value at the end.
pub(crate) struct KeyEnforcer<'a> {
    table: &'a Table,
    unit: TimestampUnit,
    /// The positions of the columns that may not be NULL, with the constraint that says so.
    required: Vec<(usize, &'a Constraint)>,
    key: Option<UniqueKey<'a>>,
    rows: AtomicU64,
    /// The hash of every row's key, until there are more than `most_hashes`.
    hashes: Mutex<Option<Vec<u64>>>,
    most_hashes: usize,
    /// Rows that stand for the removal of their key, with all of the table's columns and their origin.
    tombstones: OnceLock<Scatter>,
}

/// The key whose duplicates are refused or dropped.
struct UniqueKey<'a> {
    constraint: &'a Constraint,
    columns: Vec<usize>,
    /// The column whose greatest value wins.
    latest: Option<usize>,
    drops: bool,
    /// A new row wins a tie with a stored one.
    upserts: bool,
}

impl<'a> KeyEnforcer<'a> {
    pub fn new(table: &'a Table, request: &Request, memory: usize) -> Result<Self> {
        let enforced = |key: &&Constraint| key.enabled && request.duplicates != Duplicates::Allow;
        let mut required = Vec::new();
        for constraint in
            table.spec.constraints.iter().filter(enforced).filter(|key| key.kind.forbids_nulls())
        {
            for name in &constraint.columns {
                required.push((stored::position(&table.spec, name)?, constraint));
            }
        }
        Ok(Self {
            table,
            unit: request.unit,
            required,
            key: UniqueKey::choose(table, &request.duplicates)?,
            rows: AtomicU64::new(0),
            hashes: Mutex::new(Some(Vec::new())),
            most_hashes: memory / 4 / size_of::<u64>(),
            tombstones: OnceLock::new(),
        })
    }

    /// The columns that [`Self::pass`] marks rows with: a dense number, and their origin.
    pub fn fields(&self) -> Vec<FieldRef> {
        let fields =
            ["_number", "_origin"].map(|name| Arc::new(Field::new(name, DataType::UInt64, true)));
        if self.key.is_some() { fields.to_vec() } else { Vec::new() }
    }

    pub fn pass(
        &self,
        batch: &RecordBatch,
        cells: &[u32],
        origins: Option<Vec<u64>>,
        router: &Router,
    ) -> Result<Vec<ArrayRef>> {
        let (spec, rows) = (&self.table.spec, batch.num_rows());
        let column = |position| router.routes().column(spec, position, batch, cells, self.unit);
        for &(position, constraint) in &self.required {
            let array = column(position)?;
            if let Some(row) = array.nulls().and_then(|nulls| (!nulls.inner()).set_indices().next())
            {
                let arrays: Vec<_> = (0..spec.all_columns().count()).map(column).try_collect()?;
                let shown = ShownRow::new(
                    spec.all_columns(),
                    &arrays,
                    row,
                    origins.map(|origins| origins[row]),
                );
                return Err(self.null_key(constraint, position, shown));
            }
        }
        let Some(key) = &self.key else { return Ok(Vec::new()) };
        let arrays: Vec<_> = key.columns.iter().copied().map(column).try_collect()?;
        self.note_keys(&arrays)?;

        let first = self.rows.fetch_add(rows as u64, Ordering::Relaxed);
        let origins = match origins {
            Some(origins) => Arc::new(UInt64Array::from(origins)),
            None => new_null_array(&DataType::UInt64, rows),
        };
        Ok(vec![Arc::new(UInt64Array::from_iter_values(first..first + rows as u64)), origins])
    }

    fn note_keys(&self, key: &[ArrayRef]) -> Result<()> {
        let new = hash_keys(key)?;
        let mut hashes = self.hashes.lock();
        hashes.take_if(|hashes| hashes.len() + new.len() > self.most_hashes);
        hashes.iter_mut().for_each(|hashes| hashes.extend(&new));
        Ok(())
    }

    /// Takes rows, with all of the table's columns, whose keys are to go.
    pub fn bury(
        &self,
        mut columns: Vec<ArrayRef>,
        origins: Vec<u64>,
        resources: &Resources,
    ) -> Result<()> {
        let Some(key) = self.key.as_ref().filter(|key| key.drops) else {
            return Err(Error::Invalid(
                "a write that deletes by key must settle duplicates".to_owned(),
            ));
        };
        for &position in &key.columns {
            if let Some(row) =
                columns[position].nulls().and_then(|nulls| (!nulls.inner()).set_indices().next())
            {
                let shown =
                    ShownRow::new(self.table.spec.all_columns(), &columns, row, Some(origins[row]));
                return Err(self.null_key(key.constraint, position, shown));
            }
        }
        self.note_keys(
            &key.columns.iter().map(|&position| columns[position].clone()).collect_vec(),
        )?;
        let (first, rows) = (origins[0], origins.len());
        columns.push(Arc::new(UInt64Array::from(origins)));
        let batch = RecordBatch::try_from_iter_with_nullable(
            columns.into_iter().map(|array| ("", array, true)),
        )?;
        let tombstones = self
            .tombstones
            .get_or_init(|| Scatter::new(batch.schema_ref(), resources.memory() / 4, resources));
        Ok(tombstones.add(first, &batch, vec![0; rows])?)
    }

    pub fn settle(
        self,
        arrived: &Arrived,
        keep: &(dyn Fn(&RecordBatch) -> Result<()> + Sync),
    ) -> Result<Dropped> {
        let (Some(key), NewRows::Here(new)) = (&self.key, &arrived.rows) else {
            return Ok(Dropped::default());
        };
        let hashes = self.hashes.into_inner();
        let tombstones = self.tombstones.into_inner().map(Scatter::finish);
        deduplicate::hold(
            arrived,
            key,
            &suspects::gather(arrived, new, key, hashes, tombstones.as_ref())?,
            keep,
        )
    }

    fn null_key(&self, constraint: &Constraint, position: usize, row: ShownRow) -> Error {
        let name = self.table.spec.all_columns().nth(position).map_or("", |column| &column.name);
        let message =
            format!("null-key: `{name}` is NULL, against {}", describe(self.table, constraint));
        KeyFault { message, rows: vec![row], help: "give the row a value, or leave it out" }.into()
    }
}

impl<'a> UniqueKey<'a> {
    fn choose(table: &'a Table, duplicates: &Duplicates) -> Result<Option<Self>> {
        let spec = &table.spec;
        let keys = || spec.constraints.iter().filter(|key| key.kind.forbids_duplicates());
        let constraint = match duplicates {
            Duplicates::Allow => None,
            Duplicates::Refuse => spec.primary_key().into_iter().chain(keys()).find(|key| key.enabled),
            Duplicates::KeepLatest(_) | Duplicates::Upsert(_) | Duplicates::DropIdentical => {
                Some(spec.primary_key().or(keys().exactly_one().ok()).ok_or_else(|| {
                    Error::Invalid(format!(
                        "{} has no primary key to tell which rows are duplicates; add one with ALTER TABLE … ADD CONSTRAINT",
                        table.name
                    ))
                })?)
            }
        };
        let Some(constraint) = constraint else { return Ok(None) };
        let latest = match duplicates {
            Duplicates::KeepLatest(name) | Duplicates::Upsert(Some(name)) => {
                let column = spec.column(&name.trim().to_lowercase())?;
                if column.data_type.is_nested() {
                    let message =
                        format!("`{name}` is a {}, which has no latest value", column.data_type);
                    return Err(Error::Invalid(message));
                }
                Some(stored::position(spec, &column.name)?)
            }
            _ => None,
        };
        let columns =
            constraint.columns.iter().map(|name| stored::position(spec, name)).try_collect()?;
        Ok(Some(Self {
            constraint,
            columns,
            latest,
            drops: *duplicates != Duplicates::Refuse,
            upserts: matches!(duplicates, Duplicates::Upsert(_)),
        }))
    }
}

/// `PRIMARY KEY pk (id) of default.users`
fn describe(table: &Table, key: &Constraint) -> String {
    format!("{} {} ({}) of {}", key.kind, key.name, key.columns.join(", "), table.name)
}
