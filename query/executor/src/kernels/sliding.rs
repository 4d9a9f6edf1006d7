//! Aggregates over a frame that rows leave as well as enter.
//!
//! DataFusion subtracts a row that leaves, which loses digits, and never recovers from an infinity.
//! Here no row is ever taken out of a state. This is the two-stacks algorithm: new rows go into one
//! running state, and the older ones have a state for each of their suffixes. A frame's value merges
//! two states, and each row is folded in twice.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::concat;
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Signature, Volatility,
};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use itertools::Itertools;

/// The same aggregate, for a sliding frame.
pub fn sliding(function: Arc<AggregateFunctionExpr>) -> Arc<AggregateUDF> {
    Arc::new(Sliding { function, signature: Signature::variadic_any(Volatility::Immutable) }.into())
}

#[derive(Debug)]
struct Sliding {
    function: Arc<AggregateFunctionExpr>,
    signature: Signature,
}

impl AggregateUDFImpl for Sliding {
    fn name(&self) -> &str {
        self.function.fun().name()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.function.field().data_type().clone())
    }

    fn default_value(&self, data_type: &DataType) -> Result<ScalarValue> {
        self.function.default_value(data_type)
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let holds_rows = self.function.is_distinct()
            || self.function.state_fields()?.iter().any(|state| state.data_type().is_nested());
        let newer = (!holds_rows).then(|| self.function.create_accumulator()).transpose()?;
        Ok(Box::new(Frame {
            function: Arc::clone(&self.function),
            rows: VecDeque::new(),
            newer,
            suffixes: Vec::new(),
        }))
    }
}

impl PartialEq for Sliding {
    fn eq(&self, other: &Self) -> bool {
        self.function == other.function
    }
}

impl Eq for Sliding {}

impl Hash for Sliding {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.function.name().hash(state);
    }
}

#[derive(Debug)]
struct Frame {
    function: Arc<AggregateFunctionExpr>,
    /// The arguments of the rows that are in no suffix, oldest first.
    rows: VecDeque<Vec<ArrayRef>>,
    /// The state of those rows. `None` if a state is as large as its rows, so that folding the whole
    /// frame each time costs no more than a merge would.
    newer: Option<Box<dyn Accumulator>>,
    /// The states of the older rows, shortest suffix first.
    suffixes: Vec<Vec<ArrayRef>>,
}

fn state_of(accumulator: &mut dyn Accumulator) -> Result<Vec<ArrayRef>> {
    accumulator.state()?.iter().map(ScalarValue::to_array).collect()
}

impl Accumulator for Frame {
    fn update_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        self.rows.extend(
            (0..columns[0].len())
                .map(|row| columns.iter().map(|column| column.slice(row, 1)).collect()),
        );
        self.newer.iter_mut().try_for_each(|newer| newer.update_batch(columns))
    }

    fn retract_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        for _ in 0..columns[0].len() {
            let Some(newer) = &mut self.newer else {
                self.rows.pop_front();
                continue;
            };
            if self.suffixes.is_empty() {
                let mut suffix = self.function.create_accumulator()?;
                while let Some(row) = self.rows.pop_back() {
                    suffix.update_batch(&row)?;
                    self.suffixes.push(state_of(&mut *suffix)?);
                }
                *newer = self.function.create_accumulator()?;
            }
            self.suffixes.pop();
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let mut whole = self.function.create_accumulator()?;
        self.suffixes.last().into_iter().try_for_each(|older| whole.merge_batch(older))?;
        match (&mut self.newer, self.rows.front()) {
            (_, None) => {}
            (Some(newer), _) => whole.merge_batch(&state_of(&mut **newer)?)?,
            (None, Some(first)) => {
                let column =
                    |at: usize| concat(&self.rows.iter().map(|row| row[at].as_ref()).collect_vec());
                whole
                    .update_batch(&(0..first.len()).map(column).collect::<Result<Vec<_>, _>>()?)?;
            }
        }
        whole.evaluate()
    }

    fn size(&self) -> usize {
        (self.rows.len() + self.suffixes.len()) * size_of::<Vec<ArrayRef>>()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        datafusion::common::internal_err!("a frame is never split among stages")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        self.state().map(drop)
    }
}
