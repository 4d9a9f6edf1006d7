//! Batches whose columns may come in a cheaper form than their declared one.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, NullArray, RecordBatch, RecordBatchOptions, UInt32Array,
};
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, Field, Int32Type, Schema, SchemaRef};
use datafusion::physical_expr::PhysicalExprRef;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_storage::runs::{take_rows, widest_value};

use crate::Result;

pub const BATCH_ROWS: usize = 8192;
/// An operator that repeats values gives fewer rows at a time, so that they stay within this.
const BATCH_BYTES: usize = if cfg!(test) { 64 } else { 4 << 20 };

/// The least that a consumer needs of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Need {
    /// It may come as NULLs of no type.
    Nothing,
    /// It may come as a dictionary, batch by batch.
    Encoded,
    Plain,
}

pub fn unused(rows: usize) -> ArrayRef {
    Arc::new(NullArray::new(rows))
}

/// Columns are known by position, and any may hold NULLs.
pub fn schema_of(types: impl IntoIterator<Item = DataType>) -> SchemaRef {
    let field = |(position, data_type)| Field::new(format!("c{position}"), data_type, true);
    Arc::new(Schema::new(types.into_iter().enumerate().map(field).collect_vec()))
}

pub fn types_of(schema: &Schema) -> impl Iterator<Item = DataType> {
    schema.fields().iter().map(|field| field.data_type().clone())
}

/// A batch of `columns` as they are: under `schema` if they have its types.
pub fn assemble(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let types = || columns.iter().map(|column| column.data_type());
    let schema = match types().eq(schema.fields().iter().map(|field| field.data_type())) {
        true => Arc::clone(schema),
        false => schema_of(types().cloned()),
    };
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema, columns, &options)?)
}

pub fn pick(batch: &RecordBatch, columns: &[usize]) -> Vec<ArrayRef> {
    columns.iter().map(|column| Arc::clone(batch.column(*column))).collect()
}

pub fn evaluate(expr: &PhysicalExprRef, batch: &RecordBatch) -> Result<ArrayRef> {
    Ok(expr.evaluate(batch)?.into_array(batch.num_rows())?)
}

pub fn decode(column: &ArrayRef) -> Result<ArrayRef> {
    if let Some(coded) = column.as_dictionary_opt::<Int32Type>() {
        let (codes, nulls) = (coded.keys().values().inner().clone(), coded.nulls().cloned());
        return Ok(take_rows(coded.values(), &UInt32Array::new(codes.into(), nulls))?);
    }
    match column.data_type() {
        DataType::Dictionary(_, values) => Ok(cast(column, values)?),
        _ => Ok(Arc::clone(column)),
    }
}

/// Without dictionaries, as sorts and spills need it.
pub fn plain(batch: RecordBatch) -> Result<RecordBatch> {
    let columns = batch.columns().iter().map(decode).try_collect()?;
    assemble(batch.schema_ref(), columns, batch.num_rows())
}

/// One batch of all the rows; of `schema` if there are none.
pub fn combine(schema: &SchemaRef, batches: &[RecordBatch]) -> Result<RecordBatch> {
    let first = match batches {
        [] => return Ok(RecordBatch::new_empty(Arc::clone(schema))),
        [only] => return Ok(only.clone()),
        [first, ..] => first,
    };
    let column = |position: usize| {
        let mut parts = batches.iter().map(|batch| batch.column(position).clone()).collect_vec();
        if !parts.iter().map(|part| part.data_type()).all_equal() {
            parts = parts.iter().map(decode).try_collect()?;
        }
        Ok(concat(&parts.iter().map(AsRef::as_ref).collect_vec())?)
    };
    let columns = (0..first.num_columns()).map(column).collect::<Result<_>>()?;
    assemble(first.schema_ref(), columns, batches.iter().map(RecordBatch::num_rows).sum())
}

pub fn in_slices(batch: RecordBatch) -> impl Iterator<Item = RecordBatch> {
    let rows = batch.num_rows();
    (0..rows).step_by(BATCH_ROWS).map(move |start| batch.slice(start, BATCH_ROWS.min(rows - start)))
}

/// The most bytes that a row of these columns can take.
pub fn widest_row<'a>(columns: impl IntoIterator<Item = &'a ArrayRef>) -> usize {
    columns.into_iter().map(|column| widest_value(column)).sum()
}

/// How many such rows make a batch.
pub fn rows_of_width(bytes: usize) -> usize {
    (BATCH_BYTES / bytes.max(1)).clamp(1, BATCH_ROWS)
}
