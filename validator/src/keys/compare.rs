//! Compares keys by their values, one hash range at a time. What does not fit in memory spills.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, UInt32Array, UInt64Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Field, Schema, UInt32Type, UInt64Type};
use arrow::row::{Row as EncodedKey, RowConverter, Rows, SortField};
use hashbrown::HashTable;
use itertools::Itertools;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use skep_keystore::HashFilter;
use skep_keystore::hash::hash_keys;
use skep_layout::float::{Zeros, canonical};
use skep_runtime::Resources;
use skep_storage::runs::{Scatter, Scattered};
use skep_table::DataFile;

use super::exchange::Exchange;
use super::lookup;
use super::reader::{KeyFile, KeyReader};
use super::suspects::Suspects;
use crate::evidence::{Example, Row, Tally};
use crate::offenders::Mark;
use crate::trouble::{Attempt, attempt};
use crate::{Report, Result, wording};

pub(super) const CELL_BITS: u32 = 14;

/// What was found, by the name of the partition that it was found in.
pub(super) type Tallies = BTreeMap<String, Tally>;

/// What a comparison needs to know of a file.
#[derive(Serialize, Deserialize)]
pub(super) struct Label {
    path: String,
    partition: String,
    is_fresh: bool,
}

fn labels(files: &[&KeyFile], fresh: impl Fn(&KeyFile) -> bool) -> Arc<[Label]> {
    files
        .iter()
        .map(|file| Label {
            path: file.path(),
            partition: file.partition.name.clone(),
            is_fresh: fresh(file),
        })
        .collect()
}

/// Counts the keys that two suspect rows share, where the later one's file is `fresh`.
pub(super) fn duplicates(
    reader: &KeyReader,
    Suspects { hashes, files }: &Suspects<'_>,
    fresh: impl Fn(&KeyFile) -> bool + Sync,
    mark: Option<Mark>,
    resources: &Resources,
    report: &mut Report,
) -> Result<Tallies> {
    let labels = labels(files, fresh);
    if resources.cluster().is_some() && mark.is_none() {
        let exchange = Exchange::new(files, resources)?;
        let rows = exchange.spread(reader, files, hashes.as_ref(), report)?;
        return exchange.compare(reader, &labels, rows, None);
    }
    count_duplicates(
        reader,
        &labels,
        &spread_here(reader, files, hashes.as_ref(), resources, report)?,
        mark,
        resources,
    )
}

pub(super) fn count_duplicates(
    reader: &KeyReader,
    files: &[Label],
    spread: &Scattered,
    mark: Option<Mark>,
    resources: &Resources,
) -> Result<Tallies> {
    /// The first and last places of a key, as (file, row).
    struct Seen {
        first: (u32, u64),
        last: (u32, u64),
        rows: u64,
    }
    tally_ranges(&[spread], resources, |cells, tallies| {
        let (mut keys, mut seen) = (KeySet::new(reader)?, Vec::new());
        for batch in spread.read(cells.clone()) {
            keys.for_each(&batch?, |keys, hash, key, place| {
                match seen.get_mut(keys.insert(hash, key)) {
                    None => seen.push(Seen { first: place, last: place, rows: 1 }),
                    Some(Seen { first, last, rows }) => {
                        (*first, *last, *rows) = (place.min(*first), place.max(*last), *rows + 1)
                    }
                }
                Ok(())
            })?;
        }
        if let Some(mark) = mark {
            for batch in spread.read(cells) {
                keys.for_each(&batch?, |keys, hash, key, (file, row)| {
                    match keys.find(hash, key).is_some_and(|position| seen[position].rows > 1) {
                        true => mark(&files[file as usize].path, row),
                        false => Ok(()),
                    }
                })?;
            }
        }
        for (position, Seen { first, last, rows }) in seen.into_iter().enumerate() {
            let file = &files[last.0 as usize];
            if rows > 1 && file.is_fresh {
                tally_of(tallies, file).add(&file.path, last.1, |row| {
                    let twin = Row { path: files[first.0 as usize].path.clone(), number: first.1 };
                    Ok(Example {
                        row,
                        twin: Some((twin, rows)),
                        key: keys.text(keys.keys.row(position))?,
                    })
                })?;
            }
        }
        Ok(())
    })
}

/// Counts the rows of the child's files whose key is in none of the parent's.
pub(super) fn orphans(
    (child, child_files): (&KeyReader, &[&KeyFile]),
    (parent, parent_files): (&KeyReader, &[&KeyFile]),
    mark: Option<Mark>,
    resources: &Resources,
    report: &mut Report,
) -> Result<Tallies> {
    let labels = labels(child_files, |_| true);
    // The key of any row might be in a file that could not be read.
    let is_moot =
        |report: &Report| parent_files.iter().any(|file| report.gave_up_on(&file.listed.location));
    if resources.cluster().is_some() && mark.is_none() {
        let exchange = Exchange::new(&[parent_files, child_files].concat(), resources)?;
        let parents = exchange.spread(parent, parent_files, None, report)?;
        if is_moot(report) {
            return Ok(Tallies::new());
        }
        return exchange.compare(
            child,
            &labels,
            exchange.spread(child, child_files, None, report)?,
            Some(parents),
        );
    }
    if let Some(known) = lookup::hold_parents((parent, parent_files), resources, report)? {
        return match is_moot(report) {
            true => Ok(Tallies::new()),
            false => {
                lookup::orphans((child, child_files), &labels, &known, mark, resources, report)
            }
        };
    }
    let parents = spread_here(parent, parent_files, None, resources, report)?;
    if is_moot(report) {
        return Ok(Tallies::new());
    }
    count_orphans(
        child,
        &labels,
        [&parents, &spread_here(child, child_files, None, resources, report)?],
        mark,
        resources,
    )
}

pub(super) fn count_orphans(
    child: &KeyReader,
    child_files: &[Label],
    [parents, children]: [&Scattered; 2],
    mark: Option<Mark>,
    resources: &Resources,
) -> Result<Tallies> {
    tally_ranges(&[parents, children], resources, |cells, tallies| {
        let mut keys = KeySet::new(child)?;
        for batch in parents.read(cells.clone()) {
            keys.for_each(&batch?, |keys, hash, key, _| {
                keys.insert(hash, key);
                Ok(())
            })?;
        }
        for batch in children.read(cells) {
            keys.for_each(&batch?, |keys, hash, key, (file, number)| {
                if keys.find(hash, key).is_some() {
                    return Ok(());
                }
                let file = &child_files[file as usize];
                mark.map(|mark| mark(&file.path, number)).transpose()?;
                tally_of(tallies, file).add(&file.path, number, |row| {
                    Ok(Example { row, twin: None, key: keys.text(key)? })
                })
            })?;
        }
        Ok(())
    })
}

pub(super) fn tally_of<'a>(tallies: &'a mut Tallies, file: &Label) -> &'a mut Tally {
    tallies.entry(file.partition.clone()).or_default()
}

pub(super) fn canonical_keys(keys: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
    Ok(keys.iter().map(|key| canonical(key, Zeros::Equal)).try_collect()?)
}

fn spread_here(
    reader: &KeyReader,
    files: &[&KeyFile],
    only: Option<&HashFilter>,
    resources: &Resources,
    report: &mut Report,
) -> Result<Scattered> {
    let files = readable(files, report);
    let described = files.iter().map(|(file, place)| (reader.describe(file), *place));
    let (rows, attempts) = spread(reader, &described.collect_vec(), only, resources)?;
    files
        .iter()
        .zip(attempts)
        .for_each(|((file, _), attempt)| file.note(report, attempt.as_ref().copied()));
    Ok(rows)
}

/// Each with its place among `files`.
pub(super) fn readable<'a>(
    files: &[&'a KeyFile<'a>],
    report: &Report,
) -> Vec<(&'a KeyFile<'a>, u32)> {
    files
        .iter()
        .copied()
        .zip(0..)
        .filter(|(file, _)| !report.gave_up_on(&file.listed.location))
        .collect()
}

/// Scatters the whole keys of `files` by hash. Each row is followed by its hash, file and number.
pub(super) fn spread(
    reader: &KeyReader,
    files: &[(DataFile, u32)],
    only: Option<&HashFilter>,
    resources: &Resources,
) -> Result<(Scattered, Vec<Attempt<u64>>)> {
    let types = reader.types().chain([DataType::UInt64, DataType::UInt32, DataType::UInt64]);
    let fields = types
        .enumerate()
        .map(|(position, data_type)| Field::new(position.to_string(), data_type, true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let scatter = Scatter::new(&schema, resources.memory() / 4, resources);
    let progress = resources
        .progress("comparing keys", Some(files.iter().map(|(file, _)| file.stamp.size).sum()));
    let attempts = resources.run_units(files, |&(ref file, position)| {
        let read = reader.read(file, resources, |first_row, keys| {
            let (hashes, whole) = (hash_keys(keys)?, reader.comparable(keys));
            let length = hashes.len();
            let wanted = BooleanBuffer::collect_bool(length, |row| {
                only.is_none_or(|only| only.contains(hashes[row]))
            });
            let mut columns = canonical_keys(keys)?;
            columns.push(Arc::new(UInt64Array::from(hashes)));
            columns.push(Arc::new(UInt32Array::from_value(position, length)));
            columns.push(Arc::new(UInt64Array::from_iter_values(
                first_row..first_row + length as u64,
            )));
            let batch = RecordBatch::try_new(Arc::clone(&schema), columns)?;
            let batch = filter_record_batch(&batch, &BooleanArray::new(wanted, whole))?;
            let hashes = batch.column(keys.len()).as_primitive::<UInt64Type>().values();
            let cells = hashes.iter().map(|hash| (hash >> (64 - CELL_BITS)) as u32).collect();
            Ok(scatter.add(position.into(), &batch, cells)?)
        });
        progress.advance(*read.as_ref().unwrap_or(&0), file.stamp.size);
        attempt(&file.location, read)
    })?;
    Ok((scatter.finish(), attempts))
}

/// Runs `work` on ranges of cells that fit a thread's memory, and adds up what it tallies.
fn tally_ranges(
    sides: &[&Scattered],
    resources: &Resources,
    work: impl Fn(Range<u32>, &mut Tallies) -> Result<()> + Sync,
) -> Result<Tallies> {
    let good: u64 = sides.iter().map(|side| side.good_read_bytes()).sum();
    let most = good.min(resources.memory_per_thread() as u64 / 16);
    let (mut ranges, mut start, mut bytes) = (Vec::new(), 0, 0);
    for end in 1..=1 << CELL_BITS {
        bytes += sides.iter().map(|side| side.bytes(end - 1..end)).sum::<u64>();
        if bytes > most || (bytes > 0 && end == 1 << CELL_BITS) {
            ranges.push(start..end);
            (start, bytes) = (end, 0);
        }
    }
    let total = Mutex::new(Tallies::new());
    resources.run_units(ranges, |cells| {
        let mut tallies = Tallies::new();
        work(cells, &mut tallies)?;
        let mut total = total.lock();
        for (partition, tally) in tallies {
            total.entry(partition).or_default().merge(tally);
        }
        Ok::<_, crate::Error>(())
    })?;
    Ok(total.into_inner())
}

/// Distinct keys, numbered in the order in which they came.
struct KeySet<'a> {
    reader: &'a KeyReader,
    converter: RowConverter,
    keys: Rows,
    positions: HashTable<(u64, usize)>,
}

impl<'a> KeySet<'a> {
    fn new(reader: &'a KeyReader) -> Result<Self> {
        let converter = RowConverter::new(reader.types().map(SortField::new).collect())?;
        Ok(Self {
            reader,
            keys: converter.empty_rows(0, 0),
            converter,
            positions: HashTable::new(),
        })
    }

    /// Gives `visit` the hash, key and place of each row of a spread batch.
    fn for_each(
        &mut self,
        batch: &RecordBatch,
        mut visit: impl FnMut(&mut Self, u64, EncodedKey<'_>, (u32, u64)) -> Result<()>,
    ) -> Result<()> {
        let (keys, rest) = batch.columns().split_at(self.reader.columns().len());
        let keys = self.converter.convert_columns(keys)?;
        let [hashes, numbers] =
            [0, 2].map(|column| rest[column].as_primitive::<UInt64Type>().values());
        let files = rest[1].as_primitive::<UInt32Type>().values();
        // The hashes of one range share their top bits, which the table would take its tags from.
        itertools::izip!(hashes, &keys, files, numbers).try_for_each(
            |(hash, key, &file, &number)| visit(self, hash.swap_bytes(), key, (file, number)),
        )
    }

    fn find(&self, hash: u64, key: EncodedKey<'_>) -> Option<usize> {
        let same =
            |&(known, position): &(u64, usize)| known == hash && self.keys.row(position) == key;
        self.positions.find(hash, same).map(|&(_, position)| position)
    }

    fn insert(&mut self, hash: u64, key: EncodedKey<'_>) -> usize {
        self.find(hash, key).unwrap_or_else(|| {
            let position = self.keys.num_rows();
            self.keys.push(key);
            self.positions.insert_unique(hash, (hash, position), |&(hash, _)| hash);
            position
        })
    }

    fn text(&self, key: EncodedKey<'_>) -> Result<String> {
        Ok(wording::key(self.reader.columns(), &self.converter.convert_rows([key])?, 0))
    }
}
