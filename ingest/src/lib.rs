//! What `skep load` reads: CSV, JSON Lines, Parquet, ORC and Avro, as people save them.
//!
//! One thread at a time cuts a file into splits of whole records. All threads turn splits into
//! [`part::Part`]s, whose cells still have the file's own names and types, and those into rows of the table.

use serde::{Deserialize, Serialize};

mod bind;
mod chunks;
mod columnar;
pub mod convert;
mod csv;
mod decode;
mod discover;
mod error;
mod file;
mod grid;
mod guess;
mod infer;
mod json;
mod options;
mod part;
mod portion;
mod quick;
mod rejects;
mod settle;
mod shape;
mod split;
mod stream;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use arrow::record_batch::{RecordBatch, RecordBatchReader};
use itertools::Itertools;
use skep_layout::time::DayOrder;
use skep_layout::{Column, Format, TimestampUnit, Value};
use skep_runtime::Resources;
use skep_storage::{Location, Stamp};

pub use self::decode::PortionRead;
pub use self::error::{Error, Result};
use self::file::InputFile;
pub use self::infer::{InferUnit, Wanted};
pub use self::options::{Encoding, InputOptions, Symbol};
pub use self::portion::{CutUnit, HashUnit, Portion};
use self::settle::Settled;
pub use self::shape::{Fate, Shaped, Shaper};
pub use crate::convert::{DateFormat, DecimalMark};

/// The most columns that an input may have.
const MAX_COLUMNS: usize = 10_000;
/// An origin holds the line in this many low bits, and the file's number above them.
const LINE_BITS: u32 = 40;

/// The files of one load.
pub struct Inputs {
    files: Vec<InputFile>,
    options: InputOptions,
    resources: Resources,
    day_orders: Settled<DayOrder>,
    decimal_marks: Settled<DecimalMark>,
}

/// The columns of a table that would hold every value of the inputs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inferred {
    pub columns: Vec<Column>,
    /// Those that have no value to show their type.
    pub blank: Vec<String>,
    pub unit: TimestampUnit,
}

/// What the rows must become.
#[derive(Debug, Clone, Copy)]
pub struct Target<'a> {
    pub columns: &'a [Column],
    /// Columns with one value for the whole load. They are not in the batches; an input that has
    /// them must agree.
    pub fixed: &'a [(Column, Value)],
    pub unit: TimestampUnit,
}

#[derive(Debug, Clone)]
pub struct Rows {
    /// Never empty.
    pub batch: RecordBatch,
    /// Where each row was, for [`Inputs::describe`]. Origins ascend in the order of the input.
    pub origins: Vec<u64>,
    pub fate: Fate,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ReadTotals {
    pub rows: u64,
    pub rejected: u64,
    pub skipped: u64,
}

impl Inputs {
    /// Finds the files that paths, globs and directories name. `-` is standard input.
    pub fn open(names: &[String], options: InputOptions, resources: &Resources) -> Result<Self> {
        Self::of(discover::find(names, resources)?, options, resources)
    }

    /// Takes the batches of another library. They can be read only once.
    pub fn from_stream(
        batches: Box<dyn RecordBatchReader + Send>,
        options: InputOptions,
        resources: &Resources,
    ) -> Result<Self> {
        Self::of(
            vec![InputFile::of_stream(stream::Stream::new(batches, &options)?)],
            options,
            resources,
        )
    }

    fn of(mut files: Vec<InputFile>, options: InputOptions, resources: &Resources) -> Result<Self> {
        options.validate()?;
        files
            .iter_mut()
            .flat_map(|file| &mut file.folders)
            .for_each(|folder| folder.name = options.renamed(&folder.name));
        rejects::check_path(&options, &files)?;
        let (day_orders, decimal_marks) = Default::default();
        Ok(Self { files, options, resources: resources.clone(), day_orders, decimal_marks })
    }

    pub fn locations(&self) -> impl Iterator<Item = &Location> {
        self.files.iter().filter(|file| file.stream().is_none()).map(|file| &file.location)
    }

    /// Each file's name, as it was written or found, and its stamp.
    pub fn files(&self) -> impl Iterator<Item = (&str, &Location, Stamp)> {
        self.files.iter().map(|file| (file.name.as_str(), &file.location, file.stamp))
    }

    /// Parquet, ORC or Avro, if all of the files are in one of those.
    pub fn table_format(&self) -> Option<Format> {
        let formats = self.files.iter().map(|file| match &file.content {
            file::Content::Columnar(format) => Some(format),
            file::Content::Text(_) | file::Content::Stream(_) | file::Content::Lake(_) => None,
        });
        formats.dedup().exactly_one().ok()?.cloned()
    }

    /// The position, among [`Self::files`], of the one that a row came from.
    pub fn file_of(origin: u64) -> usize {
        (origin >> LINE_BITS) as usize
    }

    /// Stands for the bytes of the files and for the partitions that they are given, whatever the
    /// files are called. `fixed` has the values that are stated for all rows.
    pub fn fingerprint(
        &self,
        fixed: &[(String, String)],
        partition_columns: &[String],
    ) -> Result<u64> {
        let progress = self.resources.progress("hashing", Some(self.total_bytes()));
        let unit =
            |file: &InputFile| HashUnit { location: file.location.clone(), stamp: file.stamp };
        let (stored, hashers) = (
            self.files.iter().filter(|file| file.stream().is_none()),
            if self.is_shared() {
                self.resources.clone()
            } else {
                self.resources.without_cluster()
            },
        );
        let mut hashes = hashers
            .distribute_with(stored.map(unit).collect(), |(_, bytes)| progress.advance(0, *bytes))?
            .into_iter();
        let content = |file: &InputFile| {
            let bytes =
                if file.stream().is_none() { hashes.next().map_or(0, |(hash, _)| hash) } else { 0 };
            let folders = file.folders.iter();
            let folders =
                folders.filter(|folder| folder.is_data || partition_columns.contains(&folder.name));
            let folders: Vec<_> =
                folders.map(|folder| (folder.name.clone(), folder.value.clone())).collect();
            let hash = match &file.content {
                file::Content::Stream(stream) => stream.fingerprint(&self.resources)?,
                // What is deleted, and what the log gives as values, are as much its content as its bytes.
                file::Content::Lake(lake) => xxhash_rust::xxh3::xxh3_64(
                    serde_json::json!([lake.path, lake.mapping, lake.deletes.digest(), bytes])
                        .to_string()
                        .as_bytes(),
                ),
                _ => bytes,
            };
            Ok::<_, Error>((hash, folders))
        };
        let mut files: Vec<_> = self.files.iter().map(content).try_collect()?;
        files.sort_unstable();
        let fixed: BTreeMap<_, _> =
            fixed.iter().map(|(name, value)| (name.trim().to_lowercase(), value)).collect();
        Ok(xxhash_rust::xxh3::xxh3_64(serde_json::json!([files, fixed]).to_string().as_bytes()))
    }

    /// A row's place in words: `orders.csv line 7`.
    pub fn describe(&self, origin: u64) -> String {
        self.files[self.files.partition_point(|file| file.origin(0) <= origin) - 1]
            .place(origin & ((1 << LINE_BITS) - 1))
    }
}

/// A column's name as it is matched.
fn column_name(written: &str) -> String {
    written.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}').to_lowercase()
}

/// The form in which a column's name is matched: `Order Date` is `order_date`.
pub fn matched_name(written: &str) -> String {
    bind::loose(&column_name(written))
}
