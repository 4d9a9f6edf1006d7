//! Spilled integers and decimals take only the bytes that their values need.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, PrimitiveArray, RecordBatch, RecordBatchOptions,
};
use arrow::datatypes::{
    DataType, Decimal128Type, Field, Int16Type, Int32Type, Int64Type, Schema, SchemaRef,
};
use arrow::error::ArrowError;
use skep_layout::simd::vectorised;

pub(super) fn narrowed(batch: &RecordBatch) -> Result<RecordBatch, ArrowError> {
    let narrow = |column: &ArrayRef| match column.data_type() {
        DataType::Int32 => narrowest(column.as_primitive::<Int32Type>()),
        DataType::Int64 => narrowest(column.as_primitive::<Int64Type>()),
        DataType::Decimal128(..) => narrowest(column.as_primitive::<Decimal128Type>()),
        _ => None,
    };
    let columns: Vec<_> =
        batch.columns().iter().map(|wide| narrow(wide).unwrap_or_else(|| wide.clone())).collect();
    let field = |column: &ArrayRef| Field::new("", column.data_type().clone(), true);
    let schema = Schema::new(columns.iter().map(field).collect::<Vec<_>>());
    assemble(Arc::new(schema), columns, batch.num_rows())
}

/// Undoes [`narrowed`], given the schema of the batch that it took.
pub(super) fn widened(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let widen = |(column, field): (&ArrayRef, &Arc<Field>)| match field.data_type() {
        same if same == column.data_type() => Arc::clone(column),
        DataType::Int32 => wide::<Int32Type>(column, field, |value| value as i32),
        DataType::Int64 => wide::<Int64Type>(column, field, |value| value),
        _ => wide::<Decimal128Type>(column, field, i128::from),
    };
    let columns = batch.columns().iter().zip(schema.fields()).map(widen).collect();
    assemble(Arc::clone(schema), columns, batch.num_rows())
}

fn narrowest<T: ArrowPrimitiveType<Native: Into<i128>>>(
    column: &PrimitiveArray<T>,
) -> Option<ArrayRef> {
    let magnitude = |value: i128| value ^ (value >> 127);
    let all_bits = vectorised(
        #[inline(always)]
        || column.values().iter().fold(0, |bits, &value| bits | magnitude(value.into())),
    );
    let (needed, held) = (129 - all_bits.leading_zeros() as usize, 8 * size_of::<T::Native>());
    Some(match needed.next_power_of_two().max(16) {
        bits if bits >= held => return None,
        16 => Arc::new(column.unary::<_, Int16Type>(|value| value.into() as i16)),
        32 => Arc::new(column.unary::<_, Int32Type>(|value| value.into() as i32)),
        _ => Arc::new(column.unary::<_, Int64Type>(|value| value.into() as i64)),
    })
}

fn wide<T: ArrowPrimitiveType>(
    column: &ArrayRef,
    field: &Field,
    widen: impl Fn(i64) -> T::Native,
) -> ArrayRef {
    let values: PrimitiveArray<T> = match column.data_type() {
        DataType::Int16 => column.as_primitive::<Int16Type>().unary(|value| widen(value.into())),
        DataType::Int32 => column.as_primitive::<Int32Type>().unary(|value| widen(value.into())),
        _ => column.as_primitive::<Int64Type>().unary(widen),
    };
    Arc::new(values.with_data_type(field.data_type().clone()))
}

fn assemble(
    schema: SchemaRef,
    columns: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch, ArrowError> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema, columns, &options)
}

#[cfg(test)]
mod tests {
    use arrow::array::{Decimal128Array, Int32Array, Int64Array, StringArray};

    use super::*;

    #[test]
    fn values_on_either_side_of_each_width_come_back_whole() {
        for (bits, step) in itertools::iproduct!([15, 31, 63], [0, 1]) {
            for value in [(1_i128 << bits) - 1 + step, -(1 << bits) - step] {
                let decimals = Decimal128Array::from(vec![Some(-1), Some(value), None]);
                let columns: [ArrayRef; 4] = [
                    Arc::new(decimals.with_precision_and_scale(30, 2).unwrap()),
                    Arc::new(Int64Array::from(vec![None, value.try_into().ok(), Some(0)])),
                    Arc::new(Int32Array::from(vec![Some(1), value.try_into().ok(), Some(0)])),
                    Arc::new(StringArray::from(vec!["a", "b", "c"])),
                ];
                let batch =
                    RecordBatch::try_from_iter(columns.map(|column| ("c", column))).unwrap();
                let narrow = narrowed(&batch).unwrap();
                let width = narrow.column(0).data_type().primitive_width();
                assert_eq!(width, Some(((bits + 1) / 8) << step), "{value}");
                assert_eq!(widened(&narrow, batch.schema_ref()).unwrap(), batch);
            }
        }
    }
}
