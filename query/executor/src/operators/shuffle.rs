//! Moves rows so that those with equal keys share a unit.
//!
//! This is hash partitioning. Each row goes to one of up to [`MOST_CELLS`] cells, by skep's own hash or by
//! a table's bucket hash, so that it meets rows which stayed where they were. Cells spill past the
//! budget. Neighbouring cells are then read as one unit.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::hash_utils::{QualityRandomState, create_hashes};
use itertools::Itertools;
use parking_lot::Mutex;
use skep_layout::hash::bucket_ids;
use skep_layout::order::comparable;
use skep_storage::runs::{Order, Scatter, Scattered, batch_bytes};

use super::layout::{KeyHash, Layout, PlacedKey, Placement};
use super::units::{Share, Units, for_each};
use super::{Demand, Execution, KeyFilter, Node, Operator, Split, Started};
use crate::Result;
use crate::kernels::batch::{BATCH_ROWS, Need, assemble, pick, plain, schema_of, types_of, unused};
use crate::kernels::joining::cost_to_build;
use crate::kernels::stream::{Budget, COALESCED_BYTES, Stream, coalesced_to, mapped, sorted};

/// More cells would cut each batch into slices too short to be worth handling.
pub const MOST_CELLS: u32 = 256;
const BATCH_ROWS_SCATTERED: usize = 8 * BATCH_ROWS;
/// A batch has a cost for each column, which fewer values than these do not repay.
const BATCH_BYTES_PER_COLUMN: usize = 1 << 10;
/// Below this, starting threads costs more than it saves.
const LEAST_UNIT_BYTES: u64 = 256 << 10;

#[derive(Clone)]
pub struct Shuffle {
    pub keys: Vec<usize>,
    pub hash: KeyHash,
    /// The hashes of keys that get a unit each, after the others, under [`Split::Modulo`].
    pub hot: Vec<u64>,
}

impl Shuffle {
    pub fn by(keys: Vec<usize>) -> Self {
        Self { keys, hash: KeyHash::Shuffle, hot: Vec::new() }
    }

    pub fn node(self, input: Node, title: String) -> Node {
        let keys = vec![PlacedKey { columns: self.keys.clone(), places_nulls: true }];
        let placement = Ok(Placement { hash: self.hash.clone(), count: 0, keys });
        let layout = Layout { placement, ..Layout::none("its rows were shuffled") };
        Node::new(self, title, Arc::clone(&input.schema), layout, vec![input])
    }

    /// Starts `input`, and moves those of its columns that are needed or are keys.
    pub fn move_needed<'a>(
        &self,
        input: &Node,
        (needs, split): (&[Need], Split),
        [of_input, own]: [Execution<'a>; 2],
    ) -> Result<Started<'a>> {
        let whole = |need: &Need| if *need == Need::Nothing { *need } else { Need::Plain };
        let mut needs = needs.iter().map(whole).collect_vec();
        self.keys.iter().for_each(|key| needs[*key] = Need::Plain);
        let rows = input.start(Demand::anyhow(needs.clone()), of_input)?;
        self.move_rows(&*rows, (&input.schema, &needs), (split, None), own)
    }

    /// With `order`, each unit is sorted as it is read.
    pub fn move_rows<'a>(
        &self,
        input: &dyn Units,
        (schema, needs): (&SchemaRef, &[Need]),
        (split, order): (Split, Option<Order>),
        execution: Execution<'a>,
    ) -> Result<Started<'a>> {
        let (count, hot) = match split {
            Split::Modulo(count) => (count, &self.hot[..]),
            _ => (MOST_CELLS, &[][..]),
        };
        let moved = needs.iter().positions(|need| *need != Need::Nothing).collect_vec();
        let scatter = Scatter::new(&schema.project(&moved)?, execution.memory, execution.resources);
        let size = Mutex::new((0, 0));
        let add = |sequence, batch| {
            let batch = plain(batch)?;
            let (cells, batch) = (self.cells(&batch, count, hot)?, batch.project(&moved)?);
            scatter.add(sequence, &batch, cells)?;
            let (rows, bytes) = &mut *size.lock();
            *rows += batch.num_rows();
            *bytes += batch_bytes(&batch) + size_of::<u32>() * batch.num_rows();
            Ok(())
        };
        for_each(input, execution, BATCH_ROWS_SCATTERED, add)?;
        let (rows, bytes) = *size.lock();
        // A join that could not hold a unit on each thread would have to sort both of its sides.
        let for_a_join = cost_to_build(rows, bytes) / count as usize * execution.threads();
        if matches!(split, Split::Modulo(_)) && for_a_join <= execution.resources.memory() / 2 {
            scatter.leave_room(for_a_join)?;
        }
        let scattered = scatter.finish();
        let units = match split {
            Split::Modulo(_) => (0..count + hot.len() as u32).map(|cell| cell..cell + 1).collect(),
            _ if self.keys.is_empty() => std::iter::once(0..count).collect(),
            _ => packed(&scattered, execution),
        };
        let row_bytes = bytes.checked_div(rows).unwrap_or(1) as u64;
        let given =
            |(of, need): (_, &Need)| if *need == Need::Nothing { DataType::Null } else { of };
        let schema = schema_of(types_of(schema).zip(needs).map(given));
        let budget = execution.per_thread();
        Ok(Box::new(Shuffled { scattered, units, row_bytes, schema, moved, order, budget }))
    }

    fn cells(&self, batch: &RecordBatch, count: u32, hot: &[u64]) -> Result<Vec<u32>> {
        let key = pick(batch, &self.keys);
        if let KeyHash::Bucket(hash, types) = &self.hash {
            let key = types.iter().zip(key.iter().map(AsRef::as_ref)).collect_vec();
            return Ok(bucket_ids(*hash, count, &key)?);
        }
        let cell = |hash: u64| match hot.iter().position(|hot| *hot == hash) {
            Some(position) => count + position as u32,
            None => (((hash >> 32) * u64::from(count)) >> 32) as u32,
        };
        Ok(hashes(&key, batch.num_rows())?.into_iter().map(cell).collect())
    }
}

pub fn hashes(key: &[ArrayRef], rows: usize) -> Result<Vec<u64>> {
    let key: Vec<_> = key.iter().map(comparable).try_collect()?;
    let mut hashes = vec![0; rows];
    // Not the seed of the tables inside a unit, which would then see only some hashes.
    create_hashes(&key, &QualityRandomState::with_seed(0x5be9), &mut hashes)?;
    Ok(hashes)
}

/// Neighbouring cells, joined into units of a size that is good to read.
fn packed(scattered: &Scattered, execution: Execution) -> Vec<Range<u32>> {
    let fair = scattered.bytes(0..MOST_CELLS) / (4 * execution.threads() as u64);
    let roomy = execution.per_thread().bytes as u64 / 8;
    let enough = fair.max(LEAST_UNIT_BYTES).min(scattered.good_read_bytes()).min(roomy).max(1);
    let (mut units, mut start) = (Vec::new(), 0);
    for end in 1..=MOST_CELLS {
        if end == MOST_CELLS || scattered.bytes(start..end) >= enough {
            units.push(start..end);
            start = end;
        }
    }
    units
}

impl Operator for Shuffle {
    fn start<'a>(
        &'a self,
        node: &'a Node,
        demand: Demand,
        execution: Execution<'a>,
    ) -> Result<Started<'a>> {
        self.move_needed(node.input(), (&demand.needs, demand.split), [execution; 2])
    }

    fn prune_by(&mut self, inputs: &mut [Node], filter: KeyFilter) -> bool {
        inputs[0].prune_by(filter)
    }

    fn budgets(&self) -> usize {
        usize::from(!self.keys.is_empty())
    }
}

struct Shuffled<'a> {
    scattered: Scattered,
    units: Vec<Range<u32>>,
    row_bytes: u64,
    schema: SchemaRef,
    /// The positions in it of the scattered columns.
    moved: Vec<usize>,
    order: Option<Order>,
    budget: Budget<'a>,
}

impl Units for Shuffled<'_> {
    fn weights(&self) -> Vec<u64> {
        let rows =
            |cells: &Range<u32>| self.scattered.bytes(cells.clone()).div_ceil(self.row_bytes);
        self.units.iter().map(rows).collect()
    }

    fn is_divisible(&self) -> bool {
        true
    }

    fn open(&self, unit: usize, share: Share) -> Vec<Stream<'_>> {
        let pieces = self.scattered.pieces(self.units[unit].clone());
        let rows = pieces.into_iter().skip(share.index).step_by(share.of);
        let rows = Box::new(rows.map(|piece| Ok(piece.read()?)));
        let bytes = (BATCH_BYTES_PER_COLUMN * self.schema.fields().len()).min(self.budget.bytes);
        let rows = mapped(coalesced_to(rows, BATCH_ROWS, bytes.max(COALESCED_BYTES)), |batch| {
            let mut columns = vec![unused(batch.num_rows()); self.schema.fields().len()];
            self.moved
                .iter()
                .zip(batch.columns())
                .for_each(|(at, it)| columns[*at] = Arc::clone(it));
            assemble(&self.schema, columns, batch.num_rows())
        });
        vec![match &self.order {
            Some(order) => sorted(rows, order.clone(), self.budget),
            None => rows,
        }]
    }
}
