//! Groups in memory, with DataFusion's accumulators.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, UInt32Array};
use arrow::compute::{concat, filter, take};
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};
use datafusion::physical_expr::GroupsAccumulatorAdapter;
use itertools::Itertools;

use super::batch::{assemble, decode, pick};
use super::grouping::{Gives, Grouping, Measure};
use super::key_table::{KeyTable, first_rows};
use crate::Result;

pub struct Groups<'a> {
    grouping: &'a Grouping,
    state: State,
}

enum State {
    /// With no key there is one group, even of no rows.
    Whole(Vec<Box<dyn Accumulator>>),
    Keyed {
        table: KeyTable,
        /// For each key column, the values of the groups in their order.
        keys: Vec<Vec<ArrayRef>>,
        accumulators: Vec<Box<dyn GroupsAccumulator>>,
    },
}

impl<'a> Groups<'a> {
    pub fn new(grouping: &'a Grouping, expected: usize) -> Result<Self> {
        let measures = grouping.measures.iter();
        let state = if grouping.keys.is_empty() {
            State::Whole(
                measures.map(|measure| measure.function.create_accumulator()).try_collect()?,
            )
        } else {
            State::Keyed {
                table: KeyTable::new(&grouping.keys, expected)?,
                keys: vec![Vec::new(); grouping.keys.len()],
                accumulators: measures.map(for_groups).try_collect()?,
            }
        };
        Ok(Self { grouping, state })
    }

    pub fn len(&self) -> usize {
        match &self.state {
            State::Whole(_) => 1,
            State::Keyed { table, .. } => table.len(),
        }
    }

    /// What giving the groups up would free.
    pub fn bytes(&self) -> usize {
        match &self.state {
            State::Whole(_) => 0,
            State::Keyed { table, accumulators, .. } => {
                2 * table.bytes() + 2 * accumulators.iter().map(|each| each.size()).sum::<usize>()
            }
        }
    }

    pub fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let inputs = self.grouping.measures.iter().map(|measure| {
            let only = measure.only.map(|column| batch.column(column).as_boolean());
            (measure.merges, pick(batch, &measure.arguments), only)
        });
        match &mut self.state {
            State::Whole(accumulators) => {
                for (accumulator, (merges, values, only)) in accumulators.iter_mut().zip(inputs) {
                    match merges {
                        true => accumulator.merge_batch(&values)?,
                        false => accumulator.update_batch(&chosen(values, only)?)?,
                    }
                }
            }
            State::Keyed { table, keys, accumulators } => {
                let (known, key) = (table.len(), &batch.columns()[..keys.len()]);
                let numbers = table.intern(key)?;
                if table.len() > known {
                    let rows = UInt32Array::from(first_rows(&numbers, known));
                    for (values, column) in keys.iter_mut().zip(key) {
                        values.push(decode(&take(column, &rows, None)?)?);
                    }
                }
                let groups = numbers.into_iter().map(|number| number as usize).collect_vec();
                for (accumulator, (merges, values, only)) in accumulators.iter_mut().zip(inputs) {
                    match merges {
                        true => accumulator.merge_batch(&values, &groups, table.len())?,
                        false => accumulator.update_batch(&values, &groups, only, table.len())?,
                    }
                }
            }
        }
        Ok(())
    }

    /// A row for each group: its key, then each measure's value or state.
    pub fn finish(self, gives: Gives) -> Result<RecordBatch> {
        let (rows, schema) = (self.len(), self.grouping.schema(gives));
        let mut columns = Vec::new();
        match self.state {
            _ if rows == 0 => return Ok(RecordBatch::new_empty(Arc::clone(schema))),
            State::Whole(accumulators) => {
                for mut accumulator in accumulators {
                    let values = match gives {
                        Gives::States => accumulator.state()?,
                        Gives::Values => vec![accumulator.evaluate()?],
                    };
                    for value in values {
                        columns.push(value.to_array()?);
                    }
                }
            }
            State::Keyed { keys, accumulators, .. } => {
                for values in keys {
                    columns.push(concat(&values.iter().map(AsRef::as_ref).collect_vec())?);
                }
                for mut accumulator in accumulators {
                    match gives {
                        Gives::States => columns.extend(accumulator.state(EmitTo::All)?),
                        Gives::Values => columns.push(accumulator.evaluate(EmitTo::All)?),
                    }
                }
            }
        }
        assemble(schema, columns, rows)
    }
}

fn for_groups(measure: &Measure) -> Result<Box<dyn GroupsAccumulator>> {
    let function = Arc::clone(&measure.function);
    if function.groups_accumulator_supported() {
        return Ok(function.create_groups_accumulator()?);
    }
    Ok(Box::new(GroupsAccumulatorAdapter::new(move || function.create_accumulator())))
}

fn chosen(values: Vec<ArrayRef>, only: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
    let Some(only) = only else { return Ok(values) };
    Ok(values.iter().map(|column| filter(column, only)).try_collect()?)
}
