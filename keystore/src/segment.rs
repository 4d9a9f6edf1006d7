//! A segment: the key hashes of some data files, each in sorted runs of its own.
//!
//! The body is the runs, one after another. The directory gives, for each data file, its summary
//! and number of runs, and each run's length and XXH3.

use std::ops::{Range, RangeInclusive};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_runtime::Resources;
use skep_storage::{Error, Location, Result, Source};
use xxhash_rust::xxh3::xxh3_64;

use super::sealed::{SealedWriter, WORD, unseal, words};
use super::sorted::{Word, value};
use super::summary::Summary;

const MARK: Word = *b"skepkey2";

/// A data file as a segment lists it.
pub type Listed = (Summary, Vec<HashRun>);

/// Sorted hashes, measured in words.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct HashRun {
    start: u64,
    pub length: u64,
    checksum: u64,
}

impl HashRun {
    pub fn read(&self, segment: &Source) -> Result<Bytes> {
        let bytes = self.read_part(segment, 0..self.length)?;
        if xxh3_64(&bytes) != self.checksum {
            return Err(Error::damaged(segment.location(), "a run does not match its checksum"));
        }
        Ok(bytes)
    }

    /// The hashes within `range`, of a run already found whole. They are evenly spread, so their
    /// place is known to within about the square root of the length.
    fn read_range(&self, segment: &Source, range: &RangeInclusive<u64>) -> Result<Bytes> {
        let expected = |hash: &u64| ((u128::from(*hash) * u128::from(self.length)) >> 64) as u64;
        let mut margin = self.length.isqrt() * 3 / 2 + 2;
        loop {
            let start = expected(range.start()).saturating_sub(margin);
            let end = (expected(range.end()) + margin).min(self.length);
            let bytes = self.read_part(segment, start..end)?;
            let words = words(&bytes);
            let from = words.partition_point(|word| value(word) < *range.start());
            let to = words.partition_point(|word| value(word) <= *range.end());
            if (start == 0 || from > 0) && (end == self.length || to < words.len()) {
                return Ok(bytes.slice(from * WORD as usize..to * WORD as usize));
            }
            margin *= 4;
        }
    }

    fn read_part(&self, segment: &Source, part: Range<u64>) -> Result<Bytes> {
        segment.read_range((self.start + part.start) * WORD..(self.start + part.end) * WORD)
    }
}

/// How many hashes of so many runs to take at once. Ranges are kept small, for the cache, but long
/// enough that each read of a run is worth its call.
pub fn range_size(runs: usize, resources: &Resources) -> u64 {
    const SHORTEST_READ: u64 = 4 << 10;
    const SMALLEST_RANGE: u64 = 1 << 20;
    let largest = (resources.memory_per_thread() as u64 / 32).max(1 << 10);
    (runs as u64 * SHORTEST_READ).max(SMALLEST_RANGE).min(largest)
}

/// The hashes within `range` of each of some runs, all of which have been found whole.
pub fn read_ranges(
    runs: &[(Arc<Location>, HashRun)],
    range: &RangeInclusive<u64>,
) -> Result<Vec<Bytes>> {
    let mut parts = Vec::with_capacity(runs.len());
    for runs in runs.chunk_by(|a, b| Arc::ptr_eq(&a.0, &b.0) || a.0 == b.0) {
        let segment = runs[0].0.open(None)?;
        for (_, run) in runs {
            parts.push(run.read_range(&segment, range)?);
        }
    }
    Ok(parts)
}

/// `None` if the segment is torn, damaged or of another version.
pub fn read_directory(segment: &Source) -> Option<Vec<Listed>> {
    let (body, mut words) = unseal(segment, MARK)?;
    let (mut listed, mut end) = (Vec::new(), 0);
    while let Some(summary) = words.next_array() {
        let (mut runs, start) = (Vec::new(), end);
        for _ in 0..words.next()? {
            let run = HashRun { start: end, length: words.next()?, checksum: words.next()? };
            end = end.checked_add(run.length).filter(|end| *end <= body / WORD)?;
            runs.push(run);
        }
        listed.push((Summary::from_words(summary, end - start), runs));
    }
    listed.iter().all(|(summary, _)| summary.adds_up()).then_some(listed)
}

pub struct SegmentWriter {
    file: SealedWriter,
    directory: Vec<u64>,
}

impl SegmentWriter {
    pub fn create(directory: &Path) -> Result<Self> {
        Ok(Self { file: SealedWriter::create(directory, ".keys")?, directory: Vec::new() })
    }

    pub fn write_run(&mut self, hashes: &[Word]) -> Result<HashRun> {
        let bytes = hashes.as_flattened();
        let start = self.file.append(bytes)? / WORD;
        Ok(HashRun { start, length: hashes.len() as u64, checksum: xxh3_64(bytes) })
    }

    /// Lists a data file, whose runs are those written since the last one.
    pub fn list(&mut self, summary: &Summary, runs: &[HashRun]) {
        self.directory.extend(summary.words().into_iter().chain([runs.len() as u64]));
        self.directory.extend(runs.iter().flat_map(|run| [run.length, run.checksum]));
    }

    pub fn finish(self) -> Result<Location> {
        self.file.seal(self.directory, MARK)
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::Int64Array;

    use super::super::hash::hash_keys;
    use super::super::sorted::piece;
    use super::*;
    use crate::Nulls;

    #[test]
    fn a_directory_whose_numbers_cannot_be_true_is_damaged_whatever_its_checksum() {
        let directory = tempfile::tempdir().unwrap();
        let is_read = |rows, length, count, first| {
            let mut writer = SegmentWriter::create(directory.path()).unwrap();
            let runs = vec![HashRun { length, ..writer.write_run(&[[1; 8], [2; 8]]).unwrap() }];
            let nulls = Nulls { count, first };
            writer.list(&Summary { id: 7, rows, nulls, ..Summary::default() }, &runs);
            read_directory(&writer.finish().unwrap().open(None).unwrap()).is_some()
        };
        assert!(is_read(3, 2, 1, 2));
        assert!(is_read(9, 2, 1, 2), "a key that repeats keeps only two hashes");
        assert!(!is_read(4, 3, 1, 2), "a run that reaches into the directory");
        assert!(!is_read(3, 1 << 62, 1, 2), "a run of more bytes than a word can count");
        assert!(!is_read(2, 2, 1, 1), "more hashes and NULLs than rows");
        assert!(!is_read(3, 2, 1, u64::MAX), "a NULL past the last row");
        assert!(!is_read(u64::MAX, 2, u64::MAX - 2, 2), "more rows than a file can hold");
    }

    /// A copied warehouse has new stamps, so the tests that open one never use its summaries.
    #[test]
    fn a_segment_of_the_first_stored_format_holds_the_hashes_that_its_keys_have_today() {
        let users = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("../tests/fixtures/warehouses/format-1/.skep/tables/e033e68955c1df41")
            .join("keys/323a790f128b89ca/5GT2XH7A48ty.keys");
        let segment = Location::local(&users).open(None).unwrap();
        let (mut rows, mut stored) = (0, Vec::new());
        for (summary, runs) in read_directory(&segment).unwrap() {
            rows += summary.rows;
            for run in runs {
                stored.extend(words(&run.read(&segment).unwrap()).iter().map(value));
            }
        }
        let today = hash_keys(&[Arc::new(Int64Array::from(vec![1, 2, 3]))]).unwrap();
        assert_eq!(rows, 3);
        itertools::assert_equal(stored.iter().sorted(), today.iter().sorted());
    }

    #[test]
    fn a_range_is_read_exactly_even_when_the_hashes_are_not_evenly_spread() {
        let (directory, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(4));
        for shift in [0, 1, 40] {
            let hashes = (0..3000).map(|_| random.u64(..) >> shift).sorted().collect_vec();
            let mut writer = SegmentWriter::create(directory.path()).unwrap();
            writer.write_run(&[[9; 8]]).unwrap();
            let run = writer
                .write_run(&hashes.iter().map(|hash| hash.to_le_bytes()).collect_vec())
                .unwrap();
            let segment = writer.finish().unwrap().open(None).unwrap();
            for range in (0..7).map(|part| piece(&(0..=u64::MAX), part, 7)) {
                let read = words(&run.read_range(&segment, &range).unwrap())
                    .iter()
                    .map(value)
                    .collect_vec();
                assert_eq!(
                    read,
                    hashes.iter().copied().filter(|hash| range.contains(hash)).collect_vec()
                );
            }
        }
    }
}
