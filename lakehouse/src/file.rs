//! One live data file, and what its log claims of it.

use std::mem::discriminant;
use std::ops::{Bound, RangeBounds};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::buffer::NullBuffer;
use serde::{Deserialize, Serialize};
use skep_layout::transform::{Subtype, Transform};
use skep_layout::{Bucketing, Direction, Format, HiveType, Value};
use skep_storage::format::{ColumnPredicate, FileReader, Mapping, Test};
use skep_storage::{Location, Result, Stamp};

use crate::deletes::Deletes;

#[derive(Debug, Serialize, Deserialize)]
pub struct LakeFile {
    /// From the table's folder, or in full if it lies elsewhere.
    pub path: String,
    pub location: Location,
    pub stamp: Stamp,
    pub format: Format,
    /// Its sequence number, and the snapshot that added it.
    pub added: Option<(i64, i64)>,
    pub claims: Claims,
    pub mapping: Mapping,
    pub deletes: Deletes,
    /// Stands for the claims, and for the values that the file is given.
    pub digest: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Claims {
    pub partition: Vec<(PartitionField, Value)>,
    /// The order that it says it has. It may have the table's without saying so.
    pub order: Vec<(Term, Direction)>,
    /// The layout of its partition spec, if a join can use that, and its bucket.
    pub bucket: Option<(Bucketing, u32)>,
    pub bytes: i64,
    pub rows: Option<i64>,
    pub columns: Vec<ColumnClaims>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PartitionField {
    pub name: String,
    pub term: Term,
}

/// A transform of a column, or of a field within structs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Term {
    pub path: Vec<String>,
    pub data_type: HiveType,
    pub subtype: Subtype,
    pub transform: Transform,
}

/// Of all stored rows, deleted ones too. A bound need not be a value of the column.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ColumnClaims {
    pub column: String,
    pub values: Option<i64>,
    pub nulls: Option<i64>,
    pub nans: Option<i64>,
    pub lower: Option<Value>,
    pub upper: Option<Value>,
}

impl PartialEq for LakeFile {
    fn eq(&self, other: &Self) -> bool {
        (&self.location, self.digest, self.deletes.digest())
            == (&other.location, other.digest, other.deletes.digest())
    }
}

impl LakeFile {
    /// Its scans give the live rows.
    pub fn open(&self) -> Result<FileReader> {
        let stored = self.open_stored()?;
        Ok(match self.deletes.rows(self)? {
            Some(deleted) => stored.without_rows(deleted),
            None => stored,
        })
    }

    /// Its scans give the deleted rows too.
    pub fn open_stored(&self) -> Result<FileReader> {
        open_mapped(&self.location, &self.stamp, &self.format, self.mapping.clone())
    }

    /// Its scans give what is in the file even where Delta's log has a value for the column.
    pub fn open_as_written(&self) -> Result<FileReader> {
        open_mapped(
            &self.location,
            &self.stamp,
            &self.format,
            Mapping { constants_win: false, ..self.mapping.clone() },
        )
    }

    /// False if no row can pass. Unless the statistics are `proven`, only Delta's partition values count,
    /// which are the column's values and no claim about them.
    pub fn may_match(&self, predicates: &[ColumnPredicate], proven: bool) -> bool {
        predicates.iter().all(|ColumnPredicate { column, test }| {
            match self.mapping.constant(column).filter(|_| self.mapping.constants_win) {
                Some(Value::Null) => {
                    test.listed().is_some_and(|values| values.contains(&Value::Null))
                }
                Some(value) => *test != Test::IsNull && overlaps(test, Some(value), Some(value)),
                None => self
                    .claims
                    .columns
                    .iter()
                    .find(|claims| proven && claims.column == *column)
                    .is_none_or(|claims| {
                        let wants_null =
                            test.listed().is_some_and(|values| values.contains(&Value::Null));
                        let has_values = claims.nulls.is_none() || claims.nulls != self.claims.rows;
                        (wants_null && claims.nulls != Some(0))
                            || (has_values
                                && *test != Test::IsNull
                                && overlaps(test, claims.lower.as_ref(), claims.upper.as_ref()))
                    }),
            }
        })
    }
}

#[expect(clippy::disallowed_methods, reason = "the table layer opens these files through here")]
pub(crate) fn open_mapped(
    location: &Location,
    stamp: &Stamp,
    format: &Format,
    mapping: Mapping,
) -> Result<FileReader> {
    Ok(FileReader::open(location, Some(stamp), format, &[])?.with_mapping(mapping))
}

/// Floats rule out nothing, as bounds leave NaN out.
fn overlaps(test: &Test, lower: Option<&Value>, upper: Option<&Value>) -> bool {
    let is_comparable = |value: &Value| {
        let is_alike = |bound: &Value| discriminant(bound) == discriminant(value);
        value.is_null()
            || (!matches!(value, Value::Float(_) | Value::Double(_))
                && lower.into_iter().chain(upper).all(is_alike))
    };
    match test {
        _ if !test.values().into_iter().all(is_comparable) => true,
        Test::Range(low, high) => {
            upper.is_none_or(|upper| (low.as_ref(), Bound::Unbounded).contains(upper))
                && lower.is_none_or(|lower| (Bound::Unbounded, high.as_ref()).contains(lower))
        }
        Test::In(values) => values.iter().any(|value| {
            !value.is_null()
                && lower.is_none_or(|lower| lower <= value)
                && upper.is_none_or(|upper| value <= upper)
        }),
        Test::IsNull | Test::IsNotNull => true,
    }
}

impl Term {
    pub fn result_type(&self) -> HiveType {
        self.transform.result_type(&self.data_type)
    }

    /// The values that it transforms, from a batch that has its column.
    pub fn source(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        let mut array = batch.column(batch.schema_ref().index_of(&self.path[0])?).clone();
        for name in &self.path[1..] {
            let record = array.as_struct();
            let field = record
                .column(record.fields().iter().take_while(|field| field.name() != name).count());
            let nulls = NullBuffer::union(record.nulls(), field.nulls());
            array = arrow::array::make_array(field.to_data().into_builder().nulls(nulls).build()?);
        }
        Ok(array)
    }

    pub fn evaluate(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        Ok(self.transform.apply(&self.source(batch)?, &self.data_type, self.subtype)?)
    }
}

impl std::fmt::Display for Term {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.transform {
            Transform::Identity => f.write_str(&self.path.join(".")),
            transform => write!(f, "{transform}({})", self.path.join(".")),
        }
    }
}
