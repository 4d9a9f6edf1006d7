//! Groups in memory, with DataFusion's accumulators.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, UInt32Array, new_empty_array};
use arrow::compute::{concat, filter, take};
use arrow::datatypes::{
    ArrowNativeTypeOp, ArrowPrimitiveType, DataType, Float32Type, Float64Type, Int32Type,
};
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};
use datafusion::physical_expr::GroupsAccumulatorAdapter;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion_functions_aggregate_common::aggregate::groups_accumulator::prim_op::PrimitiveGroupsAccumulator;
use itertools::Itertools;
use skep_storage::runs::take_rows;

use super::batch::{assemble, decode, pick};
use super::grouping::{AggregateMode, Grouping, Measure};
use super::key_table::{KeyTable, first_rows};
use super::stream::Budget;
use crate::Result;

pub struct Groups<'a> {
    grouping: &'a Grouping,
    state: State,
}

enum State {
    /// With no key there is one group, even of no rows.
    Whole(Vec<Total>),
    Keyed {
        table: KeyTable,
        /// For each key column, the values of the groups in their order.
        keys: Vec<Vec<ArrayRef>>,
        accumulators: Vec<Box<dyn GroupsAccumulator>>,
    },
}

impl<'a> Groups<'a> {
    pub fn new(grouping: &'a Grouping) -> Result<Self> {
        Self::after(grouping, None)
    }

    /// With room for as many as the `earlier` groups.
    pub fn after(grouping: &'a Grouping, earlier: Option<&Self>) -> Result<Self> {
        let measures = grouping.measures.iter();
        let state = if grouping.keys.is_empty() {
            State::Whole(measures.map(Total::new).try_collect()?)
        } else {
            State::Keyed {
                table: match earlier.map(|earlier| &earlier.state) {
                    Some(State::Keyed { table, .. }) => table.successor(&grouping.keys)?,
                    _ => KeyTable::new(&grouping.keys, 0)?,
                },
                keys: vec![Vec::new(); grouping.keys.len()],
                accumulators: measures
                    .map(|measure| for_groups(&measure.function))
                    .try_collect()?,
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

    /// Refuses groups whose states have grown past all bounds, as they do where every value is kept.
    pub fn admit(&self, budget: Budget) -> Result<()> {
        let size = |total: &Total| match total {
            Total::Plain(_) => 0,
            Total::OneGroup(total) => total.size(),
        };
        let bytes = match &self.state {
            State::Whole(totals) => totals.iter().map(size).sum(),
            State::Keyed { accumulators, .. } => accumulators.iter().map(|each| each.size()).sum(),
        };
        budget.admit(
            bytes,
            "the values of one group of collect_list, collect_set or percentile",
            "group by more columns",
        )
    }

    /// Each row of `batch` as a group of its own, with its states.
    pub fn of_single_rows(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut columns: Vec<_> =
            batch.columns()[..self.grouping.keys.len()].iter().map(decode).try_collect()?;
        let State::Keyed { accumulators, .. } = &self.state else {
            unreachable!("one group always shrinks its rows")
        };
        for (measure, accumulator) in self.grouping.measures.iter().zip(accumulators) {
            let (values, only) = (
                pick(batch, &measure.arguments),
                measure.only.map(|at| batch.column(at).as_boolean()),
            );
            columns.extend(if measure.merges {
                values
            } else {
                accumulator.convert_to_state(&values, only)?
            });
        }
        assemble(self.grouping.schema(AggregateMode::Partial), columns, batch.num_rows())
    }

    pub fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let tagged = self.grouping.tag_column().map(|column| rows_by_tag(batch.column(column)));
        let shares =
            self.grouping.measures.iter().map(|it| Share::of(batch, it, tagged.as_deref()));
        match &mut self.state {
            State::Whole(accumulators) => {
                for (total, share) in accumulators.iter_mut().zip(shares) {
                    let Share { merges, values, only, rows } = share?;
                    let groups = || vec![0; rows.map_or(batch.num_rows(), <[_]>::len)];
                    match total {
                        Total::Plain(total) if merges => total.merge_batch(&values)?,
                        Total::Plain(total) => {
                            total.update_batch(&chosen(values, only.as_ref())?)?
                        }
                        Total::OneGroup(total) if merges => {
                            total.merge_batch(&values, &groups(), 1)?
                        }
                        Total::OneGroup(total) => {
                            total.update_batch(&values, &groups(), only.as_ref(), 1)?
                        }
                    }
                }
            }
            State::Keyed { table, keys, accumulators } => {
                let (known, key) = (table.len(), &batch.columns()[..keys.len()]);
                let numbers = table.intern(key)?;
                if table.len() > known {
                    let rows = UInt32Array::from(first_rows(&numbers, known));
                    for (values, column) in keys.iter_mut().zip(key) {
                        values.push(decode(&take_rows(column, &rows)?)?);
                    }
                }
                let groups = numbers.into_iter().map(|number| number as usize).collect_vec();
                for (accumulator, share) in accumulators.iter_mut().zip(shares) {
                    let Share { merges, values, only, rows } = share?;
                    let own =
                        rows.map(|rows| rows.iter().map(|row| groups[*row as usize]).collect_vec());
                    let (groups, count) = (own.as_ref().unwrap_or(&groups), table.len());
                    match merges {
                        true => accumulator.merge_batch(&values, groups, count)?,
                        false => accumulator.update_batch(&values, groups, only.as_ref(), count)?,
                    }
                }
            }
        }
        Ok(())
    }

    /// A row for each group: its key, then each measure's value or state.
    pub fn finish(self, mode: AggregateMode) -> Result<RecordBatch> {
        let (rows, schema) = (self.len(), self.grouping.schema(mode));
        let mut columns = Vec::new();
        match self.state {
            _ if rows == 0 => return Ok(RecordBatch::new_empty(Arc::clone(schema))),
            State::Whole(accumulators) => {
                for total in accumulators {
                    columns.extend(total.finish(mode)?);
                }
            }
            State::Keyed { keys, accumulators, .. } => {
                for values in keys {
                    columns.push(concat(&values.iter().map(AsRef::as_ref).collect_vec())?);
                }
                for accumulator in accumulators {
                    columns.extend(emit(accumulator, mode)?);
                }
            }
        }
        assemble(schema, columns, rows)
    }
}

/// What a measure takes from a batch.
struct Share<'r> {
    merges: bool,
    values: Vec<ArrayRef>,
    only: Option<BooleanArray>,
    /// Those that the values are of, unless they are of all.
    rows: Option<&'r [u32]>,
}

impl<'r> Share<'r> {
    fn of(batch: &RecordBatch, measure: &Measure, tagged: Option<&'r [Vec<u32>]>) -> Result<Self> {
        let rows = (measure.tag.zip(tagged))
            .map(|(tag, tagged)| tagged.get(tag.number as usize).map_or(&[][..], Vec::as_slice));
        let indices = rows.map(|rows| UInt32Array::from(rows.to_vec()));
        let column = |at: &usize| match &indices {
            Some(indices) => take(batch.column(*at), indices, None),
            None => Ok(Arc::clone(batch.column(*at))),
        };
        let only = measure.only.as_ref().map(column).transpose()?;
        let values = measure.arguments.iter().map(column).try_collect()?;
        Ok(Self {
            merges: measure.merges,
            values,
            only: only.map(|it| it.as_boolean().clone()),
            rows,
        })
    }
}

fn rows_by_tag(tags: &ArrayRef) -> Vec<Vec<u32>> {
    let tags = tags.as_primitive::<Int32Type>().values();
    let mut rows = vec![Vec::new(); tags.iter().max().map_or(0, |last| *last as usize + 1)];
    tags.iter().zip(0..).for_each(|(tag, row)| rows[*tag as usize].push(row));
    rows
}

/// An aggregate of all rows.
enum Total {
    Plain(Box<dyn Accumulator>),
    OneGroup(Box<dyn GroupsAccumulator>),
}

impl Total {
    /// Plain accumulators are faster, but some misread a grouped stage's states (`corr`).
    fn new(measure: &Measure) -> Result<Self> {
        let function = &measure.function;
        if measure.is_plain() {
            return Ok(Self::Plain(function.create_accumulator()?));
        }
        // The group is there even if no row comes.
        let types = function.state_fields()?.into_iter().map(|field| field.data_type().clone());
        let mut total = for_groups(function)?;
        total.merge_batch(&types.map(|of| new_empty_array(&of)).collect_vec(), &[], 1)?;
        Ok(Self::OneGroup(total))
    }

    fn finish(self, mode: AggregateMode) -> Result<Vec<ArrayRef>> {
        let values = match (self, mode) {
            (Self::OneGroup(total), _) => return emit(total, mode),
            (Self::Plain(mut total), AggregateMode::Partial) => total.state()?,
            (Self::Plain(mut total), AggregateMode::Final) => vec![total.evaluate()?],
        };
        Ok(values.iter().map(|value| value.to_array()).try_collect()?)
    }
}

fn emit(mut accumulator: Box<dyn GroupsAccumulator>, mode: AggregateMode) -> Result<Vec<ArrayRef>> {
    Ok(match mode {
        AggregateMode::Partial => accumulator.state(EmitTo::All)?,
        AggregateMode::Final => vec![accumulator.evaluate(EmitTo::All)?],
    })
}

pub fn for_groups(function: &Arc<AggregateFunctionExpr>) -> Result<Box<dyn GroupsAccumulator>> {
    let function = Arc::clone(function);
    match (function.fun().name(), function.field().data_type()) {
        (name @ ("min" | "max"), DataType::Float32) => {
            return Ok(float_extreme::<Float32Type>(name, [f32::NEG_INFINITY, f32::NAN]));
        }
        (name @ ("min" | "max"), DataType::Float64) => {
            return Ok(float_extreme::<Float64Type>(name, [f64::NEG_INFINITY, f64::NAN]));
        }
        _ => {}
    }
    if function.groups_accumulator_supported() {
        return Ok(function.create_groups_accumulator()?);
    }
    Ok(Box::new(GroupsAccumulatorAdapter::new(move || function.create_accumulator())))
}

/// DataFusion's starts from the largest finite number, and forgets what came before a NaN.
fn float_extreme<T: ArrowPrimitiveType + Send>(
    name: &str,
    [least, greatest]: [T::Native; 2],
) -> Box<dyn GroupsAccumulator> {
    let (wanted, start) =
        if name == "min" { (Ordering::Less, greatest) } else { (Ordering::Greater, least) };
    let keep = move |best: &mut T::Native, next: T::Native| {
        if next.compare(*best) == wanted {
            *best = next;
        }
    };
    Box::new(
        PrimitiveGroupsAccumulator::<T, _>::new(&T::DATA_TYPE, keep).with_starting_value(start),
    )
}

fn chosen(values: Vec<ArrayRef>, only: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
    let Some(only) = only else { return Ok(values) };
    Ok(values.iter().map(|column| filter(column, only)).try_collect()?)
}
