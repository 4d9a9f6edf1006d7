//! One summary file: the sorted key hashes of some data files.
//!
//! All numbers are 64-bit little-endian words. The runs come first, one after another. Then, for
//! each data file: its id, rows, NULL keys, first NULL row, span and number of runs, and each run's
//! length and XXH3. The last three words are the length of that directory, its XXH3, and [`MAGIC`].

use std::fs::Permissions;
use std::io::{BufWriter, Write};
use std::ops::{Range, RangeInclusive};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use skep_storage::{Error, Location, Result, Source};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_64;

use super::evidence::Nulls;
use super::sorted::{Word, value};
use super::span::Span;

/// Ends with the format's version. A segment of any other is rebuilt.
const MAGIC: Word = *b"skepkey2";
const WORD: u64 = size_of::<Word>() as u64;
/// More than any file holds, and few enough that counts can be added up.
const MOST_ROWS: u64 = 1 << 48;

/// What is known of the keys of one data file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Summary {
    pub id: u64,
    pub rows: u64,
    pub nulls: Nulls,
    pub span: Span,
    pub runs: Vec<Run>,
}

impl Summary {
    pub fn hashes(&self) -> u64 {
        self.runs.iter().map(|run| run.length).sum()
    }

    /// A row gives one hash or one NULL at most. A file that broke off has id 0, and no row count.
    fn adds_up(&self) -> bool {
        let Self { id, rows, nulls, .. } = *self;
        let is_counted = rows.checked_sub(nulls.count) >= Some(self.hashes());
        id == 0 || (rows <= MOST_ROWS && is_counted && nulls.first <= rows)
    }
}

/// Sorted hashes, measured in words.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Run {
    start: u64,
    pub length: u64,
    checksum: u64,
}

impl Run {
    pub fn read(&self, segment: &Source) -> Result<Bytes> {
        let bytes = self.read_part(segment, 0..self.length)?;
        if xxh3_64(&bytes) != self.checksum {
            return Err(Error::damaged(segment.location(), "a run does not match its checksum"));
        }
        Ok(bytes)
    }

    /// The hashes within `range`, of a run already found whole. They are evenly spread, so their
    /// place is known to within about the square root of the length.
    pub fn read_range(&self, segment: &Source, range: &RangeInclusive<u64>) -> Result<Bytes> {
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

pub(super) fn words(bytes: &[u8]) -> &[Word] {
    bytes.as_chunks().0
}

/// The summaries in a segment; `None` if it is torn, damaged or of another version.
pub(super) fn read_directory(segment: &Source) -> Option<Vec<Summary>> {
    let end = segment.len().checked_sub(3 * WORD)?;
    let tail = segment.read_range(end..segment.len()).ok()?;
    let [length, checksum, MAGIC] = *words(&tail) else { return None };
    let start = end.checked_sub(value(&length))?;
    let directory = segment.read_range(start..end).ok()?;
    if xxh3_64(&directory) != value(&checksum) {
        return None;
    }
    let (mut words, mut summaries, mut end) = (words(&directory).iter().map(value), Vec::new(), 0);
    while let Some(id) = words.next() {
        let (rows, nulls) = (words.next()?, Nulls { count: words.next()?, first: words.next()? });
        let span = Span { least: words.next()? as i64, greatest: words.next()? as i64 };
        let mut runs = Vec::new();
        for _ in 0..words.next()? {
            let run = Run { start: end, length: words.next()?, checksum: words.next()? };
            end = end.checked_add(run.length).filter(|end| *end <= start / WORD)?;
            runs.push(run);
        }
        summaries.push(Summary { id, rows, nulls, span, runs });
    }
    summaries.iter().all(Summary::adds_up).then_some(summaries)
}

/// Segments are not synced: one that a crash tears fails its checksums and is rebuilt.
pub(super) struct SegmentWriter {
    file: BufWriter<NamedTempFile>,
    location: Location,
    length: u64,
    directory: Vec<Word>,
}

impl SegmentWriter {
    pub fn create(directory: &Path) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder
            .prefix("")
            .rand_bytes(12)
            .suffix(".keys")
            .permissions(Permissions::from_mode(0o666));
        let file =
            builder.tempfile_in(directory).map_err(Error::io("write to", directory.display()))?;
        let location = Location::local(file.path());
        Ok(Self {
            file: BufWriter::with_capacity(64 << 10, file),
            location,
            length: 0,
            directory: Vec::new(),
        })
    }

    pub fn write_run(&mut self, hashes: &[Word]) -> Result<Run> {
        let bytes = hashes.as_flattened();
        self.file.write_all(bytes).map_err(Error::io("write", &self.location))?;
        let run = Run { start: self.length, length: hashes.len() as u64, checksum: xxh3_64(bytes) };
        self.length += run.length;
        Ok(run)
    }

    /// Lists a data file, whose runs are those written since the last one.
    pub fn list(&mut self, Summary { id, rows, nulls, span, runs }: &Summary) {
        let (least, greatest) = (span.least as u64, span.greatest as u64);
        let head = [*id, *rows, nulls.count, nulls.first, least, greatest, runs.len() as u64];
        let runs = runs.iter().flat_map(|run| [run.length, run.checksum]);
        self.directory.extend(head.into_iter().chain(runs).map(u64::to_le_bytes));
    }

    pub fn finish(self) -> Result<Location> {
        let Self { mut file, location, mut directory, .. } = self;
        let bytes = directory.as_flattened();
        directory.extend([(bytes.len() as u64).to_le_bytes(), xxh3_64(bytes).to_le_bytes(), MAGIC]);
        let mut keep = move || {
            file.write_all(directory.as_flattened())?;
            file.get_mut().disable_cleanup(true);
            file.flush()
        };
        keep().map_err(Error::io("write", &location))?;
        Ok(location)
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::super::sorted::piece;
    use super::*;

    #[test]
    fn a_directory_whose_numbers_cannot_be_true_is_damaged_whatever_its_checksum() {
        let directory = tempfile::tempdir().unwrap();
        let is_read = |rows, length, count, first| {
            let mut writer = SegmentWriter::create(directory.path()).unwrap();
            let runs = vec![Run { length, ..writer.write_run(&[[1; 8], [2; 8]]).unwrap() }];
            let nulls = Nulls { count, first };
            writer.list(&Summary { id: 7, rows, nulls, span: Span::default(), runs });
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
