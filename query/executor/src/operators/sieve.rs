//! A scan's conditions, applied one after another, so that each column is decoded only in the rows
//! that are left when it is first needed. This is late materialisation.

use std::cell::LazyCell;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, UInt32Array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{FilterBuilder, cast, concat};
use arrow::datatypes::{DataType, Int32Type, SchemaRef};
use datafusion::physical_expr::{PhysicalExprRef, conjunction, split_conjunction};
use itertools::Itertools;

use super::columns_in;
use crate::Result;
use crate::kernels::batch::{BATCH_ROWS, Need, assemble, decode, evaluate, unused};
use crate::kernels::key_set::KeySet;

pub struct Sieve {
    schema: SchemaRef,
    stages: Vec<Stage>,
}

struct Stage {
    /// A condition, or the value to look for among the keys.
    expr: PhysicalExprRef,
    keys: Option<Arc<KeySet>>,
    columns: Vec<usize>,
    /// Text takes longer to decode and to compare.
    cost: f64,
    tried: AtomicU64,
    passed: AtomicU64,
}

/// What the stages have worked out about the dictionaries of one file.
#[derive(Default)]
pub struct Verdicts(Vec<Option<(ArrayRef, Vec<bool>)>>);

/// The rows of a batch that are left, and those of their columns that have been decoded.
pub struct Left {
    pub rows: usize,
    /// `None` while all are.
    pub places: Option<UInt32Array>,
    pub columns: Vec<Option<ArrayRef>>,
}

impl Sieve {
    pub fn new(schema: &SchemaRef, filter: Option<&PhysicalExprRef>) -> Self {
        let mut sieve = Self { schema: Arc::clone(schema), stages: Vec::new() };
        let terms = filter.into_iter().flat_map(split_conjunction).cloned();
        let by_columns = terms.into_group_map_by(|term| columns_in(term).sorted().collect_vec());
        for (_, terms) in by_columns.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)) {
            sieve.add(conjunction(terms), None);
        }
        sieve
    }

    /// With `keys`, rows may be dropped unless `expr` is among them.
    pub fn add(&mut self, expr: PhysicalExprRef, keys: Option<Arc<KeySet>>) {
        let columns = columns_in(&expr).collect_vec();
        let cost =
            |at: &usize| if self.schema.field(*at).data_type().is_primitive() { 1.0 } else { 4.0 };
        let cost = 0.5 + columns.iter().map(cost).sum::<f64>();
        self.stages.push(Stage { expr, keys, columns, cost, tried: 0.into(), passed: 0.into() });
    }

    /// For each column, the form in which it is best read. A stage on one column can use a dictionary.
    pub fn needs(&self, given: &[Need]) -> Vec<Need> {
        let mut needs = given
            .iter()
            .copied()
            .pad_using(self.schema.fields().len(), |_| Need::Nothing)
            .collect_vec();
        for (need, stages) in [(Need::Encoded, true), (Need::Plain, false)] {
            let stages = self.stages.iter().filter(|stage| (stage.columns.len() == 1) == stages);
            stages.flat_map(|stage| &stage.columns).for_each(|at| needs[*at] = need);
        }
        needs
    }

    /// `read` gives a column at some places of the batch, and is called once at most for each.
    pub fn apply(
        &self,
        rows: usize,
        given: &[Need],
        verdicts: &mut Verdicts,
        mut read: impl FnMut(usize, Option<&UInt32Array>) -> Result<ArrayRef>,
    ) -> Result<Left> {
        let mut left = Left { rows, places: None, columns: vec![None; self.schema.fields().len()] };
        let stages = self.stages.iter().enumerate().filter(|(_, stage)| stage.pays());
        let stages = stages
            .map(|(at, stage)| (stage.worth(), at, stage))
            .sorted_by(|a, b| b.0.total_cmp(&a.0))
            .collect_vec();
        verdicts.0.resize(self.stages.len(), None);
        // Rows that have failed, and are too few to be worth taking out yet.
        let mut pending: Option<BooleanBuffer> = None;
        for (done, (_, at, stage)) in stages.iter().enumerate() {
            for column in &stage.columns {
                if left.columns[*column].is_none() {
                    left.columns[*column] = Some(read(*column, left.places.as_ref())?);
                }
            }
            let passes = stage.test(&left, &self.schema, &mut verdicts.0[*at])?;
            stage.tried.fetch_add(left.rows as u64, Relaxed);
            stage.passed.fetch_add(passes.count_set_bits() as u64, Relaxed);
            let passes = pending.take().map_or(passes.clone(), |earlier| &earlier & &passes);
            let (later, count) = (&stages[done + 1..], passes.count_set_bits());
            if count > left.rows / 2 && !later.is_empty() {
                pending = Some(passes);
            } else if count < left.rows {
                let is_read =
                    |column| later.iter().any(|(_, _, stage)| stage.columns.contains(&column));
                left.keep(passes, |column| {
                    given.get(column).is_some_and(|need| *need != Need::Nothing) || is_read(column)
                })?;
            }
            if left.rows == 0 {
                break;
            }
        }
        Ok(left)
    }
}

impl Left {
    fn keep(&mut self, passes: BooleanBuffer, is_needed: impl Fn(usize) -> bool) -> Result<()> {
        let mut places = Vec::with_capacity(passes.count_set_bits());
        match &self.places {
            Some(earlier) => places.extend(passes.set_indices().map(|row| earlier.values()[row])),
            None => places.extend(passes.set_indices_u32()),
        }
        (self.rows, self.places) = (places.len(), Some(places.into()));
        let filter = LazyCell::new(|| {
            FilterBuilder::new(&BooleanArray::new(passes, None)).optimize().build()
        });
        for (at, column) in self.columns.iter_mut().enumerate() {
            *column = column
                .take()
                .filter(|_| is_needed(at))
                .map(|column| filter.filter(&column))
                .transpose()?;
        }
        Ok(())
    }
}

impl Stage {
    fn share_passed(&self) -> f64 {
        (self.passed.load(Relaxed) as f64 + 1.0) / (self.tried.load(Relaxed) as f64 + 2.0)
    }

    fn worth(&self) -> f64 {
        (1.0 - self.share_passed()) / self.cost
    }

    /// The join looks each row up again, so keys that drop few only cost.
    fn pays(&self) -> bool {
        self.keys.is_none()
            || self.tried.load(Relaxed) < 4 * BATCH_ROWS as u64
            || self.share_passed() < 0.7
    }

    fn test(
        &self,
        left: &Left,
        schema: &SchemaRef,
        known: &mut Option<(ArrayRef, Vec<bool>)>,
    ) -> Result<BooleanBuffer> {
        let mut columns = vec![unused(left.rows); left.columns.len()];
        if let [at] = self.columns[..]
            && let Some(coded) =
                left.columns[at].as_ref().and_then(|column| column.as_dictionary_opt::<Int32Type>())
        {
            let entries = coded.values();
            known.take_if(|(known, _)| !Arc::ptr_eq(known, entries));
            // An entry may belong to no row that is left, and so must raise no error.
            if known.is_none()
                && let Ok(passes) = self.test_entries(at, entries, schema)
            {
                *known = Some((Arc::clone(entries), passes));
            }
            if let Some((_, passes)) = known {
                let (codes, null) = (coded.keys().values(), entries.len());
                return Ok(match coded.nulls() {
                    None => {
                        BooleanBuffer::collect_bool(left.rows, |row| passes[codes[row] as usize])
                    }
                    Some(nulls) => BooleanBuffer::collect_bool(left.rows, |row| {
                        passes[if nulls.is_valid(row) { codes[row] as usize } else { null }]
                    }),
                });
            }
        }
        for (at, column) in
            self.columns.iter().filter_map(|at| Some((*at, left.columns[*at].as_ref()?)))
        {
            columns[at] = decode(column)?;
        }
        self.test_plainly(columns, left.rows, schema)
    }

    /// For each entry of a dictionary, and then for NULL.
    fn test_entries(&self, at: usize, entries: &ArrayRef, schema: &SchemaRef) -> Result<Vec<bool>> {
        let mut columns = vec![unused(entries.len() + 1); schema.fields().len()];
        columns[at] = concat(&[entries, &new_null_array(entries.data_type(), 1)])?;
        Ok(self.test_plainly(columns, entries.len() + 1, schema)?.iter().collect())
    }

    fn test_plainly(
        &self,
        columns: Vec<ArrayRef>,
        rows: usize,
        schema: &SchemaRef,
    ) -> Result<BooleanBuffer> {
        let values = evaluate(&self.expr, &assemble(schema, columns, rows)?)?;
        if let Some(keys) = &self.keys {
            return keys.contains(&values);
        }
        let verdicts = cast(&values, &DataType::Boolean)?;
        let is_true = verdicts.as_boolean().values();
        Ok(verdicts.nulls().map_or_else(|| is_true.clone(), |nulls| is_true & nulls.inner()))
    }
}
