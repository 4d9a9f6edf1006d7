//! Divides the inputs among a cluster's units.
//!
//! Small files go together, and a large columnar file is shared by its blocks. Text is cut between
//! records. A line break may lie inside quotes, so units first survey the stretches between guessed
//! cuts: each says where its last record truly ends, and how many lines it has. A stretch whose start
//! was guessed wrong is surveyed again.

use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_runtime::{Resources, Unit};
use skep_storage::{Location, Scratch, Stamp};

use super::bind::Names;
use super::file::{Content, InputFile};
use super::{Error, InputOptions, Inputs, Result, Target};

const LEAST_BYTES: u64 = 256 << 10;
/// What is in doubt after so many surveys is read in one piece.
const MOST_SURVEYS: usize = 4;

/// Some of the inputs of a load.
#[derive(Serialize, Deserialize)]
pub struct Portion {
    files: Vec<InputFile>,
    options: InputOptions,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Window {
    Whole,
    /// Which share of the row groups or stripes, and of how many.
    Blocks(u64, u64),
    /// Whole records, after this many lines of records. A start of 0 stands for the first record's.
    Bytes(Range<u64>, u64),
}

impl Portion {
    pub fn open(self, resources: &Resources) -> Inputs {
        let (day_orders, decimal_marks) = Default::default();
        Inputs {
            files: self.files,
            options: self.options,
            resources: resources.clone(),
            day_orders,
            decimal_marks,
        }
    }
}

impl Inputs {
    /// Whether there is a cluster, and its executors can open every file.
    pub fn is_shared(&self) -> bool {
        let is_in_reach =
            |file: &InputFile| file.location.is_remote() || !Scratch::is_remote(&self.resources);
        self.resources.cluster().is_some()
            && self.files.iter().all(|file| file.is_named_by_its_location() && is_in_reach(file))
    }

    /// In the order of the input.
    pub fn portions(&self, target: &Target) -> Result<Vec<Portion>> {
        self.divide(&Names::of(target))
    }

    pub(super) fn divide(&self, names: &Names) -> Result<Vec<Portion>> {
        // Each portion has a piece for every bucket, so both their size and their number grow.
        let size = self.total_bytes().saturating_mul(LEAST_BYTES).isqrt().max(LEAST_BYTES);
        let (mut portions, mut filled) = (Vec::<Portion>::new(), size);
        for (file, windows) in self.files.iter().zip(self.windows(names, size)?) {
            let bytes = file.stamp.size / windows.len() as u64;
            for window in windows {
                if filled + bytes / 2 >= size || !matches!(window, Window::Whole) {
                    portions.push(self.portion(Vec::new()));
                    filled = 0;
                }
                filled += bytes;
                portions
                    .last_mut()
                    .into_iter()
                    .for_each(|portion| portion.files.push(file.clone().within(window.clone())));
            }
        }
        Ok(portions)
    }

    fn portion(&self, files: Vec<InputFile>) -> Portion {
        Portion { files, options: self.options.clone() }
    }

    fn windows(&self, names: &Names, size: u64) -> Result<Vec<Vec<Window>>> {
        let count = |file: &InputFile| (file.stamp.size / size).max(1);
        let is_cut = |file: &InputFile| matches!(file.content, Content::Text(None));
        // The last stretch of a file needs no survey.
        let mut surveys = self
            .files
            .iter()
            .map(|file| vec![None; if is_cut(file) { count(file) as usize - 1 } else { 0 }])
            .collect_vec();
        for round in 0..MOST_SURVEYS {
            let (mut places, mut units) = (Vec::new(), Vec::new());
            for (number, (file, known)) in self.files.iter().zip(&surveys).enumerate() {
                let cut = |at: usize| file.stamp.size / count(file) * at as u64;
                for at in 0..known.len() {
                    let start = match at.checked_sub(1).map(|before| &known[before]) {
                        _ if round == 0 => Start::Near(cut(at)),
                        Some(Some(Stretch { bytes, .. }))
                            if known[at]
                                .as_ref()
                                .is_none_or(|own| own.bytes.start != bytes.end) =>
                        {
                            Start::At(bytes.end)
                        }
                        _ => continue,
                    };
                    places.push((number, at));
                    units.push(CutUnit {
                        portion: self.portion(vec![file.clone()]),
                        names: names.clone(),
                        start,
                        end: cut(at + 1),
                    });
                }
            }
            places
                .into_iter()
                .zip(self.resources.distribute(units)?)
                .for_each(|((file, at), found)| surveys[file][at] = found);
        }
        let windows = |(file, known): (&InputFile, Vec<Option<Stretch>>)| match file.content {
            Content::Columnar(_) | Content::Lake(_) if count(file) > 1 => {
                (0..count(file)).map(|share| Window::Blocks(share, count(file))).collect()
            }
            _ => between_records(known, file.stamp.size),
        };
        Ok(self.files.iter().zip(surveys).map(windows).collect())
    }
}

/// The stretches that follow each other from the start, and then all the rest.
fn between_records(stretches: Vec<Option<Stretch>>, size: u64) -> Vec<Window> {
    let (mut windows, mut start, mut before) = (Vec::new(), 0, 0);
    for (at, Stretch { bytes, lines }) in stretches.into_iter().while_some().enumerate() {
        if at > 0 && bytes.start != start {
            break;
        }
        if !bytes.is_empty() {
            windows.push(Window::Bytes(start..bytes.end, before));
        }
        (start, before) = (bytes.end, before + lines);
    }
    windows.push(if windows.is_empty() {
        Window::Whole
    } else {
        Window::Bytes(start..size, before)
    });
    windows
}

/// Surveys the records of a text file that end between two places.
#[derive(Serialize, Deserialize)]
pub struct CutUnit {
    portion: Portion,
    names: Names,
    start: Start,
    end: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Start {
    /// A guess: the last start of a line up to here.
    Near(u64),
    At(u64),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Stretch {
    pub(super) bytes: Range<u64>,
    pub(super) lines: u64,
}

impl Unit for CutUnit {
    const KIND: &'static str = "cut";
    /// `None` where the file cannot be cut.
    type Output = Option<Stretch>;
    type Error = Error;

    fn run(self, resources: &Resources) -> Result<Self::Output> {
        let inputs = self.portion.open(resources);
        // Whoever reads the file reports what is wrong with it, in the order of the input.
        let Ok(splits) = inputs.splits(&inputs.files[0], &self.names) else { return Ok(None) };
        splits.survey(self.start, self.end, resources)
    }
}

/// Hashes the bytes of an input, for the id of its load.
#[derive(Serialize, Deserialize)]
pub struct HashUnit {
    pub(super) location: Location,
    pub(super) stamp: Stamp,
}

impl Unit for HashUnit {
    const KIND: &'static str = "hash";
    /// With the size.
    type Output = (u64, u64);
    type Error = Error;

    fn run(self, _: &Resources) -> Result<Self::Output> {
        Ok((self.location.open(Some(&self.stamp))?.xxh3()?, self.stamp.size))
    }
}
