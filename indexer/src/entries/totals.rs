//! The aggregate columns of an index's entries.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, Int64Array, PrimitiveArray, RecordBatch,
    make_comparator, new_null_array,
};
use arrow::compute::{SortOptions, cast, interleave};
use arrow::datatypes::{ArrowNativeTypeOp, DataType, Decimal128Type, Float64Type, Int64Type};
use skep_layout::Aggregate;

use super::Stretch;
use crate::{IndexLayout, Result};

/// One aggregate, with its value so far in the unfinished entry.
pub(super) struct Total {
    /// The position of the column that it reads.
    input: Option<usize>,
    state: State,
    /// A sum has outgrown its type.
    pub overflowed: bool,
}

enum State {
    Count(i64),
    /// The sum as an array of one value.
    Sum(ArrayRef),
    /// The value to beat as an array of one, and how a better one compares with it.
    Extreme(ArrayRef, Ordering),
}

impl Total {
    pub fn new(aggregate: &Aggregate, layout: &IndexLayout, first_measure: usize) -> Self {
        let null = || {
            let schema = layout.schema();
            let field = schema.field_with_name(&aggregate.index_column());
            new_null_array(field.expect("an index has a column per aggregate").data_type(), 1)
        };
        let state = match aggregate {
            Aggregate::CountAll | Aggregate::Count(_) => State::Count(0),
            Aggregate::Sum(_) => State::Sum(null()),
            Aggregate::Min(_) => State::Extreme(null(), Ordering::Less),
            Aggregate::Max(_) => State::Extreme(null(), Ordering::Greater),
        };
        let mut measures = layout.measures.iter();
        let measure = measures.position(|column| aggregate.column() == Some(&column.name));
        Self { input: measure.map(|measure| first_measure + measure), state, overflowed: false }
    }

    /// The values of the entries that these stretches close.
    pub fn fold(&mut self, batch: &RecordBatch, stretches: &[Stretch]) -> Result<ArrayRef> {
        let input = self.input.map(|input| batch.column(input));
        match (&mut self.state, input) {
            (State::Count(open), _) => Ok(counts(open, input, stretches)),
            (State::Sum(open), Some(input)) => {
                let input = cast(input, open.data_type())?;
                let overflowed = &mut self.overflowed;
                Ok(match *input.data_type() {
                    DataType::Decimal128(precision, _) => {
                        let sums = sums::<Decimal128Type>(open, &input, stretches, overflowed);
                        let fitting = sums.null_if_overflow_precision(precision);
                        *overflowed |= fitting.null_count() > sums.null_count();
                        Arc::new(fitting.with_data_type(input.data_type().clone()))
                    }
                    DataType::Int64 => {
                        Arc::new(sums::<Int64Type>(open, &input, stretches, overflowed))
                    }
                    _ => Arc::new(sums::<Float64Type>(open, &input, stretches, overflowed)),
                })
            }
            (State::Extreme(open, better), Some(input)) => {
                extremes(open, *better, input, stretches)
            }
            (_, None) => unreachable!("only count(*) reads no column"),
        }
    }
}

fn counts(open: &mut i64, input: Option<&ArrayRef>, stretches: &[Stretch]) -> ArrayRef {
    let nulls = input.and_then(|input| input.nulls());
    let closed = stretches.iter().filter_map(|Stretch { rows, closes }| {
        let valid = |row: &usize| nulls.is_none_or(|nulls| nulls.is_valid(*row));
        *open += rows.clone().filter(valid).count() as i64;
        closes.then(|| std::mem::take(open))
    });
    Arc::new(Int64Array::from(closed.collect::<Vec<_>>()))
}

/// Adds in row order and wraps, as a query's `sum` does.
fn sums<T: ArrowPrimitiveType>(
    open: &mut ArrayRef,
    input: &ArrayRef,
    stretches: &[Stretch],
    overflowed: &mut bool,
) -> PrimitiveArray<T> {
    let input = input.as_primitive::<T>();
    let mut sum = open.as_primitive::<T>().iter().next().flatten();
    let mut closed = Vec::new();
    for Stretch { rows, closes } in stretches {
        for value in rows.clone().filter(|&row| input.is_valid(row)).map(|row| input.value(row)) {
            *overflowed |= sum.is_some_and(|sum| sum.add_checked(value).is_err());
            sum = Some(sum.map_or(value, |sum| sum.add_wrapping(value)));
        }
        if *closes {
            closed.push(sum.take());
        }
    }
    let array = |sums: &[Option<T::Native>]| {
        PrimitiveArray::<T>::from_iter(sums).with_data_type(input.data_type().clone())
    };
    *open = Arc::new(array(&[sum]));
    array(&closed)
}

fn extremes(
    open: &mut ArrayRef,
    better: Ordering,
    input: &ArrayRef,
    stretches: &[Stretch],
) -> Result<ArrayRef> {
    const INPUT: usize = 0;
    const OPEN: (usize, usize) = (1, 0);
    const NULL: (usize, usize) = (2, 0);
    // NULL loses to every value.
    let options = SortOptions { descending: false, nulls_first: better == Ordering::Greater };
    let null = new_null_array(input.data_type(), 1);
    let sources = [input.as_ref(), open.as_ref(), null.as_ref()];
    let against = sources.iter().map(|source| make_comparator(input, *source, options));
    let against = against.collect::<Result<Vec<_>, _>>()?;
    let (mut best, mut closed) = (OPEN, Vec::new());
    for Stretch { rows, closes } in stretches {
        for row in rows.clone() {
            if against[best.0](row, best.1) == better {
                best = (INPUT, row);
            }
        }
        if *closes {
            closed.push(std::mem::replace(&mut best, NULL));
        }
    }
    let closed = interleave(&sources, &closed)?;
    *open = interleave(&sources, &[best])?;
    Ok(closed)
}
