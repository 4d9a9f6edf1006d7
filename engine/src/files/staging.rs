//! Temporary Parquet copies of files that only a load can read.

use itertools::Itertools;
use parking_lot::Mutex;
use skep_ingest::{Inputs, Target};
use skep_layout::{TimestampUnit, property};
use skep_metastore::{Snapshot, Table};
use skep_runtime::Resources;
use skep_storage::Location;
use skep_storage::format::{FileWriter, WriteOptions};
use skep_storage::runs::RunWriter;
use tempfile::TempDir;

use crate::{Error, Result};

/// Each copy has its file's rows in their order, and is listed under that file's path.
pub(super) fn stage(
    mut table: Table,
    inputs: &Inputs,
    paths: Vec<String>,
    resources: &Resources,
) -> Result<(Snapshot, TempDir)> {
    let inferred = inputs.infer()?;
    if inferred.unit == TimestampUnit::Nanos {
        table.spec.properties.insert(property::TIMESTAMP_UNIT.into(), "ns".into());
    }
    // Batches come in any order.
    let spilled = Mutex::new((RunWriter::new(resources)?, Vec::new()));
    inputs.read(
        &Target { columns: &inferred.columns, fixed: &[], unit: inferred.unit },
        |rows| {
            let (spill, runs) = &mut *spilled.lock();
            spill.write(&rows.batch)?;
            runs.push((rows.origins[0], spill.finish_run()));
            Ok::<_, Error>(())
        },
    )?;
    let runs = spilled.into_inner().1.into_iter().sorted_by_key(|(origin, _)| *origin);
    let mut runs = runs.into_group_map_by(|(origin, _)| Inputs::file_of(*origin));

    let home = resources.spill_directory()?;
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let staging = tempfile::Builder::new()
        .prefix("skep-files-")
        .permissions(private)
        .tempdir_in(home)
        .map_err(skep_storage::Error::io("spill to", home.display()))?;
    let options = WriteOptions::for_export(&inferred.columns, inferred.unit)
        .with_memory(resources.memory_per_thread() / 4);
    let files = paths
        .into_iter()
        .enumerate()
        .map(|(number, path)| (number, path, runs.remove(&number).unwrap_or_default()));
    let files = resources.run_units(files, |(number, path, runs)| {
        let copy = staging.path().join(number.to_string());
        let mut writer = FileWriter::create(&copy, &options)?;
        for batch in runs.into_iter().flat_map(|(_, run)| run) {
            resources.check_cancelled()?;
            writer.write(&batch?)?;
        }
        writer.finish()?;
        let copy = Location::local(copy);
        Ok::<_, Error>((path, copy.clone(), copy.stamp()?))
    })?;
    table.spec.columns = inferred.columns;
    Ok((Snapshot::of_files(table, files)?, staging))
}
