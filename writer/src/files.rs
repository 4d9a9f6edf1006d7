//! Which files of a partition stay, which are written, and under what names.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_layout::file_name::{NameStyle, hive_file_name, spark_file_name};
use skep_layout::{BucketHash, Bucketing, TableSpec, Value};
use skep_metastore::ListedFile;
use skep_storage::format::WriteOptions;
use skep_table::{DataFile, known_nanos_columns};

use crate::Result;
use crate::inherited::Inherited;
use crate::intake::Arrived;
use crate::keys::{Dropped, RowBits};
use crate::route::Route;

/// With no buckets, rows of this size in memory make a file, so that threads share a partition.
const UNBUCKETED_FILE_BYTES: u64 = 256 << 20;

/// One file to write.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Job {
    pub name: String,
    /// The cell of its new rows.
    pub cell: Option<u32>,
    /// Which share of that cell's rows it takes, and of how many.
    pub share: (usize, usize),
    pub old: Vec<OldFile>,
    pub inherited: Arc<Inherited>,
}

/// A stored file whose rows go into a new one.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct OldFile {
    pub data: DataFile,
    pub dropped: RowBits,
    /// It may have timestamps finer than a microsecond.
    pub may_have_nanos: bool,
}

pub(crate) struct PartitionFiles {
    pub values: Vec<Value>,
    pub bucketing: Option<Bucketing>,
    pub keep: Vec<String>,
    /// In the order of their cells.
    pub jobs: Vec<Job>,
    pub rows_rewritten: u64,
    /// The files that an append builds on, by name, and whether each may have nanoseconds.
    stored: HashMap<String, (DataFile, bool)>,
    inherited: Arc<Inherited>,
}

impl PartitionFiles {
    pub fn new(
        route: &Route,
        Arrived { snapshot, reader, rows, .. }: &Arrived,
        namer: &Namer,
        dropped: &Dropped,
        has_rows: impl Fn(u32) -> bool,
    ) -> Result<Self> {
        let (values, bucketing) = (route.values.clone(), route.bucketing.cloned());
        let stored = route.stored.filter(|_| route.appends).into_iter();
        let stored = stored.flat_map(|stored| stored.files.iter().zip(reader.files(stored))).map(
            |(file, data)| {
                let is_coarse =
                    known_nanos_columns(&snapshot.table, file).is_some_and(<[_]>::is_empty);
                (file.name.clone(), (data, !is_coarse))
            },
        );
        let inherited = Arc::new(Inherited::find(snapshot, reader, route.stored, &values)?);
        let mut files = Self {
            values,
            bucketing,
            keep: Vec::new(),
            jobs: Vec::new(),
            rows_rewritten: 0,
            stored: stored.collect(),
            inherited,
        };
        let old = route.stored.filter(|_| route.appends).map_or(&[][..], |stored| &stored.files);
        let cell =
            |bucket: u32| route.cells.clone().nth(bucket as usize).filter(|&cell| has_rows(cell));
        let Some(layout) = route.bucketing else {
            files.without_buckets(old, cell(0), rows.bytes(route.cells.clone()), namer, dropped);
            return Ok(files);
        };
        let mut old = old.iter().into_group_map_by(|file| file.bucket.map(|named| named.bucket));
        for bucket in 0..layout.count {
            let old = old.remove(&Some(bucket)).unwrap_or_default();
            files.bucket(layout, bucket, old, cell(bucket), namer, dropped);
        }
        files.keep.extend(old.into_values().flatten().map(|file| file.name.clone()));
        Ok(files)
    }

    fn bucket(
        &mut self,
        layout: &Bucketing,
        bucket: u32,
        old: Vec<&ListedFile>,
        cell: Option<u32>,
        namer: &Namer,
        dropped: &Dropped,
    ) {
        let style =
            if layout.hash == BucketHash::Spark { NameStyle::Spark } else { NameStyle::Hive };
        let loses_rows = |file: &ListedFile| dropped.stored.contains_key(&file.location);
        // After a merge the whole partition is proven, and is named as the hash's own engine expects.
        let is_as_written = |file: &ListedFile| {
            let is_proven = file.is_placed() && (layout.sort.is_empty() || file.is_sorted());
            is_proven && file.bucket.is_some_and(|named| named.style == style)
        };
        let merges = !namer.copies
            && (cell.is_some() || old.iter().any(|file| loses_rows(file) || !is_as_written(file)));
        let (rewritten, kept): (Vec<_>, Vec<_>) = old.into_iter().partition(|file| {
            merges
                || loses_rows(file)
                || file.is_in_subdirectory()
                || (cell.is_some() && file.rows() == Some(0))
        });
        if cell.is_some() || !rewritten.is_empty() || kept.is_empty() {
            let name = namer.name(style, bucket, free_copy(bucket..bucket + 1, &kept));
            self.add_job(name, cell, (0, 1), &rewritten, dropped);
        }
        self.keep.extend(kept.iter().map(|file| file.name.clone()));
    }

    fn without_buckets(
        &mut self,
        old: &[ListedFile],
        cell: Option<u32>,
        bytes: u64,
        namer: &Namer,
        dropped: &Dropped,
    ) {
        let old = old.iter().filter(|file| file.rows() != Some(0));
        let (rewritten, kept): (Vec<_>, Vec<_>) = old.partition(|file| {
            file.is_in_subdirectory() || dropped.stored.contains_key(&file.location)
        });
        let shares = match cell {
            Some(_) => bytes.div_ceil(UNBUCKETED_FILE_BYTES) as usize,
            None => usize::from(kept.is_empty() && rewritten.is_empty()),
        };
        let copy = free_copy(0..(rewritten.len() + shares) as u32, &kept);
        let name = |number: usize| namer.name(NameStyle::Hive, number as u32, copy);
        for file in rewritten {
            self.add_job(name(self.jobs.len()), None, (0, 1), &[file], dropped);
        }
        for share in 0..shares {
            self.add_job(name(self.jobs.len()), cell, (share, shares), &[], dropped);
        }
        self.keep.extend(kept.iter().map(|file| file.name.clone()));
    }

    fn add_job(
        &mut self,
        name: String,
        cell: Option<u32>,
        share: (usize, usize),
        old: &[&ListedFile],
        dropped: &Dropped,
    ) {
        self.rows_rewritten += old.iter().filter_map(|file| file.rows()).sum::<u64>();
        // A file that loses every row need not be read.
        let is_spent = |file: &ListedFile| {
            dropped.stored.get(&file.location).is_some_and(|rows| Some(rows.count()) == file.rows())
        };
        let old = old.iter().filter(|file| !is_spent(file)).map(|file| OldFile {
            data: self.stored[&file.name].0.clone(),
            may_have_nanos: self.stored[&file.name].1,
            dropped: dropped.stored.get(&file.location).cloned().unwrap_or_default(),
        });
        self.jobs.push(Job {
            name,
            cell,
            share,
            old: old.collect(),
            inherited: Arc::clone(&self.inherited),
        });
    }
}

/// The least `_copy_N` that no kept file of these buckets has; 0 is the plain name.
fn free_copy(buckets: Range<u32>, kept: &[&ListedFile]) -> u32 {
    let named = kept
        .iter()
        .filter_map(|file| file.bucket)
        .filter(|named| buckets.contains(&{ named.bucket }));
    let taken = named.map(|named| named.copy).sorted().dedup();
    taken.zip(0..).take_while(|(taken, copy)| taken == copy).count() as u32
}

pub(crate) struct Namer {
    copies: bool,
    /// What Hive needs to tell that a text file is compressed.
    suffix: String,
    /// Spark's names carry the format, and a job's id so that no two writes collide.
    extension: String,
    job: String,
}

impl Namer {
    pub fn new(spec: &TableSpec) -> Result<Self> {
        let hex = |digits| (0..digits).map(|_| fastrand::digit(16)).collect::<String>();
        Ok(Self {
            copies: spec.appends_copies(),
            suffix: WriteOptions::for_table(spec)?.suffix().to_owned(),
            extension: spec.format.to_string().to_lowercase(),
            job: [8, 4, 4, 4, 12].map(hex).join("-"),
        })
    }

    fn name(&self, style: NameStyle, bucket: u32, copy: u32) -> String {
        match style {
            NameStyle::Spark => spark_file_name(bucket, copy, &self.job, &self.extension),
            _ => hive_file_name(bucket, copy) + &self.suffix,
        }
    }
}
