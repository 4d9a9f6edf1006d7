//! The live files of a table, and what is wrong with the log that lists them.

use std::sync::Arc;

use hashbrown::HashMap;
use skep_runtime::Resources;
use skep_storage::{EntryKind, Location, Stamp, s3};

use crate::{Definition, DeleteFile, LakeFile, Result};

#[derive(Debug, Default)]
pub struct Listing {
    pub definition: Definition,
    /// Each once, however often it is listed. Those that are gone are among the faults.
    pub files: Vec<Arc<LakeFile>>,
    pub delete_files: Vec<Arc<DeleteFile>>,
    pub faults: Vec<LogFault>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct LogFault {
    pub kind: FaultKind,
    /// Of the file that it is about, if any.
    pub path: Option<String>,
    pub count: u64,
    pub message: String,
    pub examples: Vec<String>,
    pub snapshot: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultKind {
    Repeated,
    Missing,
    Malformed,
    WrongStatistics,
    /// Because of it, skep cannot tell the rows.
    Unsupported,
    /// A claim that skep cannot test. It changes no row.
    Untested,
}

impl LogFault {
    pub(crate) fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            path: None,
            count: 1,
            message: message.into(),
            examples: Vec::new(),
            snapshot: None,
        }
    }

    pub(crate) fn of_file(
        kind: FaultKind,
        path: &str,
        snapshot: Option<i64>,
        message: impl Into<String>,
    ) -> Self {
        Self { path: Some(path.to_owned()), snapshot, ..Self::new(kind, message) }
    }

    pub(crate) fn missing(path: &str, snapshot: Option<i64>, what: &str) -> Self {
        Self::of_file(
            FaultKind::Missing,
            path,
            snapshot,
            format!("the log lists this {what}, but it is not there"),
        )
    }

    pub(crate) fn repeated(path: &str, snapshot: Option<i64>, listings: usize) -> Self {
        let message = format!(
            "the log lists it {listings} times, so other engines read its rows {listings} times"
        );
        Self {
            count: listings as u64 - 1,
            ..Self::of_file(FaultKind::Repeated, path, snapshot, message)
        }
    }
}

impl Listing {
    pub(crate) fn of(definition: &Definition) -> Self {
        Self {
            definition: definition.clone(),
            faults: definition.unsupported.clone(),
            ..Self::default()
        }
    }

    pub fn faults_of(&self, kind: FaultKind) -> impl Iterator<Item = &LogFault> {
        self.faults.iter().filter(move |fault| fault.kind == kind)
    }

    /// Why an answer from the files could have the wrong rows.
    pub fn gaps(&self) -> impl Iterator<Item = String> {
        let gaps = self.faults_of(FaultKind::Missing).chain(self.faults_of(FaultKind::Malformed));
        gaps.map(|fault| {
            fault.path.iter().chain([&fault.message]).cloned().collect::<Vec<_>>().join(": ")
        })
    }
}

/// A location as findings name it.
pub(crate) fn path_in(root: &Location, location: &Location) -> String {
    location.relative_to(root).map_or_else(|| location.to_string(), str::to_owned)
}

/// The stamps of those files that are there. In S3, one listing of the table stands for many requests.
pub(crate) fn stamps(
    root: &Location,
    files: Vec<&Location>,
    resources: &Resources,
) -> Result<HashMap<Location, Stamp>> {
    const WORTH_A_LISTING: usize = 8;
    let is_listed = root.is_remote() && files.len() >= WORTH_A_LISTING;
    let listed = if is_listed { s3::list_below(root)? } else { Vec::new() };
    let mut stamps: HashMap<_, _> =
        listed.into_iter().map(|(path, stamp)| (root.join(&path), stamp)).collect();
    let others = files.into_iter().filter(|file| !is_listed || file.relative_to(root).is_none());
    let look = |file: &Location| {
        Ok::<_, crate::Error>(
            file.entry()?
                .filter(|entry| entry.kind == EntryKind::File)
                .map(|entry| (file.clone(), entry.stamp)),
        )
    };
    stamps.extend(readers(root, resources).run_units(others, look)?.into_iter().flatten());
    Ok(stamps)
}

pub(crate) fn readers(root: &Location, resources: &Resources) -> Resources {
    if root.is_remote() { resources.for_requests() } else { resources.clone() }
}
