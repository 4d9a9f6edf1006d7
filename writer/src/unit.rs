//! The second phase of a write, cut into units: files of neighbouring cells.

mod early_sync;
mod finish;
mod remote;

use std::cmp::Reverse;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::UInt64Type;
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};
use skep_layout::SortColumn;
use skep_metastore::{PartitionWrite, Transaction};
use skep_runtime::Resources;
use skep_storage::runs::Scattered;

use self::early_sync::EarlySync;
use self::finish::Finisher;
pub use self::remote::WriteUnit;
use crate::Result;
use crate::files::Job;
use crate::intake::Arrived;
use crate::keys::{Dropped, RowBits};
use crate::rows::NewRows;

/// Making a file takes about as long as sorting and encoding this many bytes.
const FILE_COST_BYTES: u64 = 32 << 10;
/// What a thread holds for each column, however few the rows: its encoder, decoder and two footers.
const COLUMN_STATE_BYTES: usize = 10 << 10;
/// Enough work to be worth a message to another machine.
const REMOTE_UNIT_BYTES: u64 = 32 << 20;

type Batches<'a> = Box<dyn Iterator<Item = Result<RecordBatch>> + 'a>;

/// Files whose new rows are read and sorted together.
#[derive(Serialize, Deserialize)]
struct SortGroup {
    sort: Vec<SortColumn>,
    cells: Option<Range<u32>>,
    /// Never empty.
    outputs: Vec<Output>,
    cost: u64,
}

#[derive(Serialize, Deserialize)]
struct Output {
    /// Its partition's place among the writes.
    write: usize,
    #[serde(skip, default = "nowhere")]
    directory: Arc<Path>,
    job: Job,
    /// In bytes of rows.
    cost: u64,
}

fn nowhere() -> Arc<Path> {
    Path::new("").into()
}

/// Runs the jobs of each write, and gives it their files in the same order.
pub(crate) fn write_all(
    arrived: &Arrived,
    dropped: &Dropped,
    writes: &mut [PartitionWrite],
    jobs: Vec<Vec<Job>>,
    transaction: &Transaction,
) -> Result<()> {
    let Arrived { snapshot, reader, request, resources, rows, .. } = arrived;
    let spec = &snapshot.table.spec;
    let resources = &resources.with_room_for(COLUMN_STATE_BYTES * spec.columns.len());
    let units = into_units(rows, resources, writes, jobs).into_iter().enumerate();
    // The longest start first, so that no thread is left alone with a hot key at the end.
    let (positions, units): (Vec<_>, Vec<_>) =
        units.sorted_by_key(|(_, unit)| Reverse(unit.cost)).unzip();
    let progress = resources.progress("writing", Some(units.iter().map(|unit| unit.cost).sum()));
    let finisher = Finisher { spec, reader, unit: request.unit, resources, progress };
    let places = units
        .iter()
        .map(|unit| unit.outputs.iter().map(|output| output.write).collect_vec())
        .collect_vec();
    let done = match rows {
        NewRows::Here(rows) if resources.cluster().is_none() => EarlySync::during(|sync| {
            resources.run_units(units, |unit| {
                let files = finisher.run(
                    &unit,
                    unit.new_rows(rows, spec.columns.len(), &dropped.new),
                    |path, bytes| sync.offer(path, bytes),
                )?;
                Result::<_>::Ok(files.into_iter().map(|file| (file, None)).collect())
            })
        })?,
        _ => remote::run(&finisher, units, (rows, dropped), writes, transaction)?,
    };
    for (_, places, files) in
        izip!(positions, places, done).sorted_by_key(|(position, ..)| *position)
    {
        for (write, (file, sent)) in places.into_iter().zip(files) {
            match sent {
                Some(sent) => writes[write].adopt(file, sent)?,
                None => writes[write].files.push(file),
            }
        }
    }
    Ok(())
}

fn into_units(
    rows: &NewRows,
    resources: &Resources,
    writes: &[PartitionWrite],
    jobs: Vec<Vec<Job>>,
) -> Vec<SortGroup> {
    let total: u64 = jobs.iter().flatten().map(|job| cost(rows, job)).sum();
    let for_balance = total / (8 * resources.threads() as u64);
    let most = for_balance.min(match rows {
        NewRows::Here(rows) if resources.cluster().is_none() => {
            rows.good_read_bytes_within(resources.memory_per_thread() / 6)
        }
        _ => REMOTE_UNIT_BYTES,
    });
    let mut units: Vec<SortGroup> = Vec::new();
    for (place, (write, jobs)) in writes.iter().zip(jobs).enumerate() {
        let sort = write.bucketing.as_ref().map_or(&[][..], |layout| &layout.sort);
        let directory: Arc<Path> = write.directory.as_path().into();
        for job in jobs {
            let cost = cost(rows, &job);
            let fits = |unit: &SortGroup| {
                // Rows of the cells between would be read, and no job would take them.
                let between =
                    unit.cells.as_ref().zip(job.cell).map(|(cells, cell)| cells.end..cell);
                let is_next = between.is_none_or(|cells| rows.rows(cells) == 0);
                is_next && unit.cost + cost <= most && unit.sort == sort && unit.share() == (0, 1)
            };
            let unit = match units.last_mut() {
                Some(unit) if job.share == (0, 1) && fits(unit) => unit,
                _ => units.push_mut(SortGroup {
                    sort: sort.to_vec(),
                    cells: None,
                    outputs: Vec::new(),
                    cost: 0,
                }),
            };
            if let Some(cell) = job.cell {
                unit.cells.get_or_insert(cell..cell).end = cell + 1;
            }
            unit.cost += cost;
            unit.outputs.push(Output {
                write: place,
                directory: Arc::clone(&directory),
                job,
                cost,
            });
        }
    }
    units
}

fn cost(rows: &NewRows, job: &Job) -> u64 {
    let new = job.cell.map_or(0, |cell| rows.bytes(cell..cell + 1)) / job.share.1 as u64;
    // A stored file is compressed, and has to be decoded as well.
    FILE_COST_BYTES + new + 3 * job.old.iter().map(|file| file.data.stamp.size).sum::<u64>()
}

impl SortGroup {
    /// A job that shares its cell is alone in its unit.
    fn share(&self) -> (usize, usize) {
        self.outputs[0].job.share
    }

    fn own_share<T>(&self, pieces: Vec<T>) -> impl Iterator<Item = T> + use<T> {
        let (count, (share, shares)) = (pieces.len(), self.share());
        pieces.into_iter().take(count * (share + 1) / shares).skip(count * share / shares)
    }

    /// The rows that stay, with their `width` stored columns and then their cell.
    fn new_rows<'a>(&self, rows: &'a Scattered, width: usize, dropped: &'a RowBits) -> Batches<'a> {
        let pieces = self.cells.clone().map(|cells| rows.pieces(cells)).unwrap_or_default();
        let pieces = self.own_share(pieces);
        Box::new(pieces.map(move |piece| {
            let mut batch = piece.read()?;
            if batch.num_columns() == width + 1 {
                return Ok(batch);
            }
            // The two columns that the key enforcer added: each row's number, and its origin in the input.
            batch.remove_column(width + 1);
            let numbers = batch.remove_column(width);
            dropped
                .remove_from(batch, numbers.as_primitive::<UInt64Type>().values().iter().copied())
        }))
    }
}
