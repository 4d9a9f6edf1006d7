//! The aggregates that DataFusion lacks, or computes otherwise than Hive.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, ListArray, make_comparator};
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Signature, Volatility,
};
use skep_layout::float;
use skep_layout::order::comparable;

/// Of one column of doubles.
pub(super) fn percentile(fraction: f64) -> Arc<AggregateUDF> {
    own(format!("percentile_{fraction}"), Kind::Percentile(fraction.to_bits()))
}

/// Of a value and a key: the value of the row whose key compares as `wanted` with all others.
pub(super) fn value_at_extreme(name: &str, wanted: Ordering) -> Arc<AggregateUDF> {
    own(name.to_owned(), Kind::AtExtreme(wanted))
}

fn own(name: String, kind: Kind) -> Arc<AggregateUDF> {
    Arc::new(Own { name, kind, signature: Signature::variadic_any(Volatility::Immutable) }.into())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Own {
    name: String,
    kind: Kind,
    signature: Signature,
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Kind {
    /// The bits of the fraction.
    Percentile(u64),
    AtExtreme(Ordering),
}

impl AggregateUDFImpl for Own {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments[0].clone())
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let types = match self.kind {
            Kind::Percentile(_) => vec![DataType::new_list(DataType::Float64, true)],
            Kind::AtExtreme(_) => {
                call.input_fields.iter().map(|field| field.data_type().clone()).collect()
            }
        };
        Ok(types
            .into_iter()
            .enumerate()
            .map(|(at, of)| Field::new(format!("{}[{at}]", call.name), of, true).into())
            .collect())
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let null = |at: usize| ScalarValue::try_from(call.expr_fields[at].data_type());
        Ok(match self.kind {
            Kind::Percentile(bits) => {
                Box::new(Percentile { fraction: f64::from_bits(bits), values: Vec::new() })
            }
            Kind::AtExtreme(wanted) => {
                Box::new(AtExtreme { wanted, value: null(0)?, key: null(1)? })
            }
        })
    }
}

#[derive(Debug)]
struct Percentile {
    fraction: f64,
    values: Vec<f64>,
}

impl Accumulator for Percentile {
    fn update_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        self.values.extend(columns[0].as_primitive::<Float64Type>().iter().flatten());
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        states[0]
            .as_list::<i32>()
            .iter()
            .flatten()
            .try_for_each(|values| self.update_batch(&[values]))
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let values = [Some(self.values.iter().copied().map(Some))];
        Ok(vec![ScalarValue::List(
            ListArray::from_iter_primitive::<Float64Type, _, _>(values).into(),
        )])
    }

    /// As `UDAFPercentile.getPercentile` interpolates, to the last bit.
    fn evaluate(&mut self) -> Result<ScalarValue> {
        let Some(last) = self.values.len().checked_sub(1) else {
            return Ok(ScalarValue::Float64(None));
        };
        let position = last as f64 * self.fraction;
        let mut at = |rank: f64| {
            *self
                .values
                .select_nth_unstable_by_key(rank as usize, |value| float::sort_word(*value))
                .1
        };
        let (lower, higher) = (position.floor(), position.ceil());
        let (low, high) = (at(lower), at(higher));
        Ok(if low == high { low } else { (higher - position) * low + (position - lower) * high }
            .into())
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.values.capacity() * size_of::<f64>()
    }
}

#[derive(Debug)]
struct AtExtreme {
    wanted: Ordering,
    value: ScalarValue,
    key: ScalarValue,
}

impl Accumulator for AtExtreme {
    fn update_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let keys = comparable(&columns[1])?;
        let order = make_comparator(&keys, &keys, Default::default())?;
        let rows = (0..keys.len()).filter(|row| keys.is_valid(*row));
        let Some(best) =
            rows.reduce(|best, row| if order(row, best) == self.wanted { row } else { best })
        else {
            return Ok(());
        };
        if self.key.is_null()
            || make_comparator(&keys, &self.key.to_array()?, Default::default())?(best, 0)
                == self.wanted
        {
            self.value = ScalarValue::try_from_array(&columns[0], best)?.compacted();
            self.key = ScalarValue::try_from_array(&keys, best)?.compacted();
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.update_batch(states)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.value.clone(), self.key.clone()])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(self.value.clone())
    }

    fn size(&self) -> usize {
        self.value.size() + self.key.size()
    }
}
