//! Units on a cluster. Their rows travel as files in staging, which every node can see.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_layout::{TableSpec, TimestampUnit};
use skep_metastore::StagedFile;
use skep_runtime::Resources;
use skep_table::TableReader;

use super::finish::Finisher;
use super::{Batches, SortGroup};
use crate::{Error, Result};

/// Sorts, merges and encodes some files of a write, on any node.
#[derive(Serialize, Deserialize)]
pub struct WriteUnit {
    spec: TableSpec,
    reader: TableReader,
    timestamps: TimestampUnit,
    /// An Arrow stream of the new rows, if there are any.
    rows: Option<PathBuf>,
    unit: SortGroup,
}

impl skep_runtime::Unit for WriteUnit {
    const KIND: &'static str = "write";
    /// Each file, with the path at which this attempt left it.
    type Output = Vec<(PathBuf, StagedFile)>;
    type Error = Error;

    fn run(mut self, resources: &Resources) -> Result<Self::Output> {
        let attempt = format!("{:016x}", fastrand::u64(..));
        for output in &mut self.unit.outputs {
            output.path = beside_directory(&output.path, &attempt);
        }
        let rows = self.rows.as_deref().map(import).transpose()?.into_iter().flatten();
        let progress = resources.progress("writing", Some(self.unit.cost));
        let finisher = Finisher {
            spec: &self.spec,
            reader: &self.reader,
            unit: self.timestamps,
            resources,
            progress,
        };
        let files = finisher.run(&self.unit, Box::new(rows), |_, _| {})?;
        Ok(self.unit.outputs.into_iter().map(|output| output.path).zip(files).collect())
    }
}

/// Gives each unit's files, moved into place from the attempt that answered.
pub(super) fn run<'a>(
    finisher: &Finisher,
    units: Vec<SortGroup>,
    new_rows: impl Fn(&SortGroup) -> Batches<'a> + Sync,
) -> Result<Vec<Vec<StagedFile>>> {
    let Finisher { spec, reader, unit: timestamps, resources, progress } = finisher;
    let outputs = units.iter().flat_map(|unit| &unit.outputs);
    let mut places = outputs.map(|output| output.path.clone()).collect_vec().into_iter();
    let units = resources.run_units(units, |unit| -> Result<_> {
        let rows = export(new_rows(&unit), beside_directory(&unit.outputs[0].path, "rows"))?;
        progress.advance(0, unit.cost);
        Ok(WriteUnit {
            reader: (*reader).clone(),
            spec: TableSpec::clone(spec),
            timestamps: *timestamps,
            rows,
            unit,
        })
    })?;
    let mut adopt = |files: Vec<(PathBuf, StagedFile)>| {
        let moved = |((from, file), to): ((PathBuf, _), PathBuf)| {
            fs::rename(&from, to).map_err(failure("move", &from)).map(|()| file)
        };
        files.into_iter().zip(&mut places).map(moved).collect()
    };
    resources.distribute(units)?.into_iter().map(&mut adopt).collect()
}

/// A path in staging but outside the staged directory, so that an attempt that was given up for
/// lost can never write into the table.
fn beside_directory(file: &Path, tag: &str) -> PathBuf {
    let name = file.file_name().unwrap_or_default().display();
    file.parent().unwrap_or(file).with_extension(format!("{tag}-{name}"))
}

fn export(batches: Batches, path: PathBuf) -> Result<Option<PathBuf>> {
    let mut batches = batches.peekable();
    let schema = match batches.peek() {
        Some(Ok(first)) => first.schema(),
        _ => return batches.next().transpose().map(|_| None),
    };
    let unwritten = |cause| stream_failure("write", &path, cause);
    let file = File::create(&path).map_err(failure("create", &path))?;
    let mut stream = StreamWriter::try_new(BufWriter::new(file), &schema).map_err(unwritten)?;
    for batch in batches {
        stream.write(&batch?).map_err(unwritten)?;
    }
    stream.finish().and_then(|()| stream.flush()).map_err(unwritten)?;
    Ok(Some(path))
}

fn import(path: &Path) -> Result<Batches<'_>> {
    let unread = move |cause| stream_failure("read", path, cause);
    let file = File::open(path).map_err(failure("open", path))?;
    let stream = StreamReader::try_new_buffered(file, None).map_err(unread)?;
    Ok(Box::new(stream.map(move |batch| batch.map_err(unread))))
}

fn failure<'a>(action: &'static str, path: &'a Path) -> impl FnOnce(io::Error) -> Error + 'a {
    move |cause| skep_storage::Error::io(action, path.display())(cause).into()
}

fn stream_failure(action: &'static str, path: &Path, cause: ArrowError) -> Error {
    match cause {
        ArrowError::IoError(_, cause) => failure(action, path)(cause),
        other => other.into(),
    }
}
