//! Groups rows into numbered cells, such as a table's buckets or a key's hash ranges.
//!
//! Each batch is sorted by cell as it comes, while it is still in the cache. When they are too
//! many, the oldest are packed together, cell by cell: into up to half of the budget, and then to
//! disk. Nothing is kept per cell but its size, so neither memory nor open files grow with their
//! number.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, interleave_record_batch, take_record_batch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt32Type};
use parking_lot::{Condvar, Mutex, MutexGuard};
use skep_runtime::{Reservation, Resources};

use super::gather::take_rows;
use super::keys::Order;
use super::radix::{sort_batch, sort_cells};
use super::size::{batch_bytes, slices};
use super::spill::{Block, Room, SpillFile};
use crate::Result;

/// Small cells share a spilled block up to this size, which keeps reads long and their list short.
const SHARED_BLOCK_BYTES: usize = 64 << 10;
const LARGEST_BLOCK_BYTES: usize = 1 << 20;
const LARGEST_SPILL_BYTES: usize = 128 << 20;
/// The batches that are not packed have room for this many spills to be under way.
const SPILLS_AT_ONCE: usize = 4;
/// Rows of this size are sorted and encoded without leaving the processor's cache.
const CACHED_BYTES: u64 = 2 << 20;

/// The cell of each row of a scattered batch, which is its last column.
pub fn cells_of(batch: &RecordBatch) -> &[u32] {
    batch.column(batch.num_columns() - 1).as_primitive::<UInt32Type>().values()
}

/// Takes rows from any number of threads. Cells are numbered densely from 0.
pub struct Scatter {
    schema: SchemaRef,
    /// For the batches that are not packed.
    budget: usize,
    packed: Room,
    resources: Resources,
    state: Mutex<State>,
    spill_ended: Condvar,
}

#[derive(Default)]
struct State {
    held: VecDeque<Chunk>,
    /// Also counts the chunks that some thread is spilling.
    held_bytes: usize,
    reserved: Reservation,
    sizes: Vec<Size>,
    /// A file takes one write at a time, so each thread that spills has one to itself.
    idle_files: Vec<Arc<SpillFile>>,
    spills: Vec<Spill>,
}

#[derive(Clone, Copy, Default)]
struct Size {
    rows: u64,
    bytes: u64,
}

/// Rows sorted by cell.
struct Chunk {
    sequence: u64,
    batch: RecordBatch,
    bytes: usize,
    /// From its first cell to its last. Most reads pass it by without touching its rows.
    cells: Range<u32>,
}

/// Blocks in the order of their cells.
struct Spill {
    sequence: u64,
    file: Arc<SpillFile>,
    blocks: Vec<(Range<u32>, Block)>,
}

impl Scatter {
    pub fn new(schema: &Schema, budget: usize, resources: &Resources) -> Self {
        // Room for packed rows is never given back, so a pool gives none.
        let packed = if resources.is_pooled() {
            0
        } else {
            (budget / 2).min(budget.saturating_sub(SPILLS_AT_ONCE * LARGEST_SPILL_BYTES))
        };
        Self::with_room(schema, budget - packed, Room::new(packed), resources)
    }

    pub(super) fn with_room(
        schema: &Schema,
        budget: usize,
        packed: Room,
        resources: &Resources,
    ) -> Self {
        let cell = Arc::new(Field::new("_cell", DataType::UInt32, false));
        let schema = Arc::new(Schema::new(
            schema.fields().iter().cloned().chain([cell]).collect::<Vec<_>>(),
        ));
        Self {
            schema,
            budget,
            packed,
            resources: resources.clone(),
            state: Mutex::new(State { reserved: resources.reserve(budget), ..State::default() }),
            spill_ended: Condvar::new(),
        }
    }

    /// Adds each row of `batch` to its cell. Rows come back by `sequence`, then as they were added:
    /// exactly so when one thread adds them or nothing spills.
    pub fn add(&self, sequence: u64, batch: &RecordBatch, cells: Vec<u32>) -> Result<()> {
        if cells.is_empty() {
            return Ok(());
        }
        let batch = self.by_cell(batch, cells)?;
        let row_bytes = batch_bytes(&batch).div_ceil(batch.num_rows());
        let bytes = batch.get_array_memory_size();
        let cells = span_of(&batch);

        let mut state = self.lock();
        for rows in cells_of(&batch).chunk_by(u32::eq) {
            let cell = rows[0] as usize;
            if cell >= state.sizes.len() {
                state.sizes.resize(cell + 1, Size::default());
            }
            state.sizes[cell].rows += rows.len() as u64;
            state.sizes[cell].bytes += (rows.len() * row_bytes) as u64;
        }
        state.held_bytes += bytes;
        state.held.push_back(Chunk { sequence, batch, bytes, cells });
        self.make_room(state)
    }

    /// The rows in the order of their cells, which are a last column.
    fn by_cell(&self, batch: &RecordBatch, cells: Vec<u32>) -> Result<RecordBatch> {
        let with_cells = |mut columns: Vec<ArrayRef>, cells: Vec<u32>| {
            columns.push(Arc::new(UInt32Array::from(cells)));
            RecordBatch::try_new(Arc::clone(&self.schema), columns)
        };
        let Some((rows, cells)) = (!cells.is_sorted()).then(|| sort_cells(&cells)).flatten() else {
            let order = Order::ascending([batch.num_columns()]);
            return Ok(sort_batch(&[with_cells(batch.columns().to_vec(), cells)?], &order)?);
        };
        let rows = UInt32Array::from(rows);
        let columns = batch.columns().iter().map(|column| take_rows(column, &rows));
        Ok(with_cells(columns.collect::<Result<_, _>>()?, cells)?)
    }

    /// Spills until the pool has `bytes` to lend to the readers of the rows, or has all its loan back.
    pub fn leave_room(&self, bytes: usize) -> Result<()> {
        loop {
            let mut state = self.lock();
            let held = state.held_bytes;
            state.reserved.resize(held);
            if state.held.is_empty() || !state.reserved.crowds_out(bytes) {
                return Ok(());
            }
            self.spill_oldest(state)?;
        }
    }

    pub fn finish(self) -> Scattered {
        let State { held, sizes, mut spills, reserved, .. } = self.state.into_inner();
        let mut held = Vec::from(held);
        held.sort_by_key(|chunk| chunk.sequence);
        spills.sort_by_key(|spill| spill.sequence);
        Scattered { held, sizes, spills, _reserved: reserved }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    fn spill_bytes(&self) -> usize {
        (self.budget / SPILLS_AT_ONCE).min(LARGEST_SPILL_BYTES)
    }

    fn make_room(&self, mut state: MutexGuard<'_, State>) -> Result<()> {
        let share = self.spill_bytes();
        let waiting = |state: &State| state.held.iter().map(|chunk| chunk.bytes).sum::<usize>();
        // When other threads are spilling nearly everything, the rest would make a uselessly short spill.
        let crowded =
            |state: &mut State| !state.reserved.resize(state.held_bytes) && waiting(state) <= share;
        self.spill_ended.wait_while(&mut state, crowded);
        let held = state.held_bytes;
        if state.reserved.resize(held) || state.held.is_empty() {
            return Ok(());
        }
        self.spill_oldest(state)
    }

    fn spill_oldest(&self, mut state: MutexGuard<'_, State>) -> Result<()> {
        let file = match state.idle_files.pop() {
            Some(file) => file,
            None => Arc::new(SpillFile::create(&self.resources)?),
        };
        let (mut chunks, mut bytes) = (Vec::new(), 0);
        while let Some(chunk) = state.held.pop_front_if(|_| bytes <= self.spill_bytes()) {
            bytes += chunk.bytes;
            chunks.push(chunk);
        }
        drop(state);

        let spill = Spill::write(chunks, &file, &self.packed);
        let mut state = self.lock();
        state.held_bytes -= bytes;
        state.idle_files.push(file);
        self.spill_ended.notify_all();
        state.spills.push(spill?);
        Ok(())
    }
}

impl Spill {
    fn write(mut chunks: Vec<Chunk>, file: &Arc<SpillFile>, room: &Room) -> Result<Self> {
        chunks.sort_by_key(|chunk| chunk.sequence);
        let batches: Vec<&RecordBatch> = chunks.iter().map(|chunk| &chunk.batch).collect();
        let cells: Vec<&[u32]> = batches.iter().map(|batch| cells_of(batch)).collect();
        let row_bytes: Vec<usize> =
            batches.iter().map(|batch| batch_bytes(batch).div_ceil(batch.num_rows())).collect();
        let mut next: BinaryHeap<_> =
            cells.iter().enumerate().map(|(chunk, cells)| Reverse((cells[0], chunk, 0))).collect();
        let (mut blocks, mut parts, mut bytes) = (Vec::new(), Vec::new(), 0);
        while let Some(Reverse((cell, chunk, start))) = next.pop() {
            let end =
                start + cells[chunk][start..].iter().take_while(|&&other| other == cell).count();
            next.extend(cells[chunk].get(end).map(|&cell| Reverse((cell, chunk, end))));
            parts.push((chunk, start..end));
            bytes += (end - start) * row_bytes[chunk];
            let enough = match next.peek() {
                Some(Reverse((following, ..))) if *following == cell => LARGEST_BLOCK_BYTES,
                Some(_) => SHARED_BLOCK_BYTES,
                None => 0,
            };
            if bytes >= enough {
                for block in slices(gather(&batches, &parts)?, 2 * LARGEST_BLOCK_BYTES) {
                    blocks.push((span_of(&block), file.write(&block, room)?));
                }
                parts.clear();
                bytes = 0;
            }
        }
        Ok(Self { sequence: chunks[0].sequence, file: Arc::clone(file), blocks })
    }
}

/// Copies long stretches whole, and short ones row by row.
fn gather(batches: &[&RecordBatch], parts: &[(usize, Range<usize>)]) -> Result<RecordBatch> {
    let rows: usize = parts.iter().map(|(_, rows)| rows.len()).sum();
    if rows >= 64 * parts.len() {
        let slices: Vec<_> = parts
            .iter()
            .map(|(batch, rows)| batches[*batch].slice(rows.start, rows.len()))
            .collect();
        return Ok(concat_batches(batches[0].schema_ref(), &slices)?);
    }
    let indices: Vec<_> =
        parts.iter().flat_map(|(batch, rows)| rows.clone().map(|row| (*batch, row))).collect();
    Ok(interleave_record_batch(batches, &indices)?)
}

/// Scattered rows, for any number of threads to read back.
pub struct Scattered {
    held: Vec<Chunk>,
    _reserved: Reservation,
    sizes: Vec<Size>,
    spills: Vec<Spill>,
}

impl Drop for Scattered {
    fn drop(&mut self) {
        let files = self.spills.drain(..).filter_map(|spill| Arc::into_inner(spill.file));
        files.for_each(SpillFile::close_aside);
    }
}

impl Scattered {
    /// About how much memory the rows of `cells` take. It is 0 only if there are none.
    pub fn bytes(&self, cells: Range<u32>) -> u64 {
        self.sizes_of(cells).map(|size| size.bytes).sum()
    }

    pub fn rows(&self, cells: Range<u32>) -> u64 {
        self.sizes_of(cells).map(|size| size.rows).sum()
    }

    fn sizes_of(&self, cells: Range<u32>) -> impl Iterator<Item = &Size> {
        self.sizes.iter().skip(cells.start as usize).take(cells.len())
    }

    #[cfg(test)]
    pub(super) fn is_partly_on_disk(&self) -> bool {
        self.spills.iter().any(|spill| !spill.file.is_empty())
    }

    /// How many bytes of neighbouring cells to read at once: few enough to stay in the cache, unless
    /// visiting every chunk and spill would then cost more than the rows.
    pub fn good_read_bytes(&self) -> u64 {
        CACHED_BYTES
            .max((self.held.len() * (8 << 10) + self.spills.len() * 4 * SHARED_BLOCK_BYTES) as u64)
    }

    /// [`Self::good_read_bytes`], for a reader that spills past `room`. Every read visits every
    /// spill, so with very many of them, spilling again is cheaper than short reads.
    pub fn good_read_bytes_within(&self, room: usize) -> u64 {
        let visits_dominate = self.spills.len() * SHARED_BLOCK_BYTES > 4 * room;
        self.good_read_bytes().min(if visits_dominate { u64::MAX } else { room as u64 })
    }

    /// The rows of `cells`, each with its cell as a last column. Each batch is sorted by cell.
    pub fn read(&self, cells: Range<u32>) -> impl Iterator<Item = Result<RecordBatch>> + Send {
        self.pieces(cells).into_iter().map(Piece::read)
    }

    /// The same batches as [`Self::read`] gives, not yet read.
    pub fn pieces(&self, cells: Range<u32>) -> Vec<Piece<'_>> {
        let mut pieces = Vec::new();
        for Spill { file, blocks, .. } in &self.spills {
            let first = blocks.partition_point(|(held, _)| held.end <= cells.start);
            let wanted = blocks[first..].iter().take_while(|(held, _)| held.start < cells.end);
            pieces
                .extend(wanted.map(|(_, block)| Piece(Place::Packed(file, block, cells.clone()))));
        }
        let is_near =
            |chunk: &&Chunk| chunk.cells.start < cells.end && cells.start < chunk.cells.end;
        let held = self.held.iter().filter(is_near);
        let held = held.map(|chunk| (&chunk.batch, rows_in(&chunk.batch, &cells)));
        pieces.extend(
            held.filter(|(_, rows)| !rows.is_empty())
                .map(|(batch, rows)| Piece(Place::Held(batch, rows))),
        );
        pieces
    }
}

fn span_of(batch: &RecordBatch) -> Range<u32> {
    let cells = cells_of(batch);
    cells[0]..cells[cells.len() - 1] + 1
}

fn rows_in(batch: &RecordBatch, cells: &Range<u32>) -> Range<usize> {
    let start_of = |bound: u32| cells_of(batch).partition_point(|&cell| cell < bound);
    start_of(cells.start)..start_of(cells.end)
}

/// Some of the rows of a range of cells.
pub struct Piece<'a>(Place<'a>);

enum Place<'a> {
    Held(&'a RecordBatch, Range<usize>),
    Packed(&'a SpillFile, &'a Block, Range<u32>),
}

impl Piece<'_> {
    pub fn read(self) -> Result<RecordBatch> {
        match self.0 {
            Place::Held(batch, rows) => Ok(batch.slice(rows.start, rows.len())),
            Place::Packed(file, block, cells) => {
                let batch = file.read(block)?;
                let rows = rows_in(&batch, &cells);
                if rows.len() == batch.num_rows() {
                    return Ok(batch);
                }
                // A slice would keep the other cells' rows in memory.
                Ok(take_record_batch(
                    &batch,
                    &UInt32Array::from_iter_values(rows.start as u32..rows.end as u32),
                )?)
            }
        }
    }
}
