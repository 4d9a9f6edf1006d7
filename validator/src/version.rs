//! The bucketing version of a table whose DDL states none.

use skep_layout::file_name::NameStyle;
use skep_layout::hash::bucket_ids;
use skep_layout::{BucketHash, Bucketing, TableSpec, TimestampUnit};
use skep_metastore::Snapshot;
use skep_runtime::Resources;
use skep_storage::format::Scan;
use skep_table::{DataFile, TableReader};

use crate::Result;
use crate::trouble::attempt;

const SAMPLED_FILES: usize = 16;
const VERSIONS: [BucketHash; 2] = [BucketHash::HiveV1, BucketHash::HiveV2];

/// Gives the table version 2 if a sample of its rows fits that, and version 1 less well. This
/// proves nothing: a check still reads every row.
pub fn adopt_fitting_version(snapshot: &mut Snapshot, resources: &Resources) -> Result<()> {
    // Spark prints a Hive table as one of its own, and only the names of the files tell.
    let mut names = snapshot.files().filter_map(|file| file.bucket).peekable();
    let has_hive_names = names.peek().is_some() && names.all(|name| name.style != NameStyle::Spark);
    drop(names);
    if has_hive_names
        && snapshot
            .table
            .spec
            .bucketing
            .as_ref()
            .is_some_and(|layout| layout.hash == BucketHash::Spark)
    {
        snapshot.table.spec.unstated_version = true;
        set_hash(snapshot, BucketHash::HiveV1);
    }
    let spec = &snapshot.table.spec;
    let Some(bucketing) = spec.bucketing.as_ref().filter(|_| spec.unstated_version) else {
        return Ok(());
    };
    // The check that follows tells why a table cannot be read.
    let Ok(reader) = skep_table::admit(snapshot) else { return Ok(()) };
    let (mut rows, mut fits, mut sampled) = (0, [0, 0], 0);
    for file in snapshot.partitions.iter().flat_map(|partition| reader.files(partition)) {
        resources.check_cancelled()?;
        if let Ok(Some((its_rows, its_fits))) =
            attempt(&file.location, sample(spec, &reader, bucketing, &file))?
        {
            (rows, sampled) = (rows + its_rows, sampled + 1);
            fits = [fits[0] + its_fits[0], fits[1] + its_fits[1]];
        }
        if sampled == SAMPLED_FILES {
            break;
        }
    }
    // A few misplaced rows should be reported as such, not hide the version.
    if fits[1] > fits[0] && fits[1] * 10 >= rows * 9 {
        set_hash(snapshot, BucketHash::HiveV2);
    }
    Ok(())
}

/// Takes what [`adopt_fitting_version`] found for an earlier check, if the buckets are declared alike.
pub fn adopt_earlier_version(snapshot: &mut Snapshot, earlier: &TableSpec) -> bool {
    let spec = &mut snapshot.table.spec;
    let Some((own, fitted)) = spec.bucketing.as_ref().zip(earlier.bucketing.as_ref()) else {
        return false;
    };
    let is_open = spec.unstated_version || own.hash == BucketHash::Spark;
    let is_alike = is_open
        && earlier.unstated_version
        && own.columns == fitted.columns
        && own.count == fitted.count;
    if is_alike {
        spec.unstated_version = true;
        set_hash(snapshot, fitted.hash);
    }
    is_alike
}

fn set_hash(snapshot: &mut Snapshot, hash: BucketHash) {
    let partitions = snapshot.partitions.iter_mut().map(|partition| &mut partition.bucketing);
    partitions
        .chain([&mut snapshot.table.spec.bucketing])
        .flatten()
        .for_each(|bucketing| bucketing.hash = hash);
}

/// The rows in a file's first batch, and how many of them each version puts in that file.
fn sample(
    spec: &TableSpec,
    reader: &TableReader,
    bucketing: &Bucketing,
    file: &DataFile,
) -> Result<Option<(usize, [usize; 2])>> {
    let Some(name) = file.bucket else { return Ok(None) };
    let scan = Scan::new(&bucketing.columns, TimestampUnit::Exact);
    let Some(batch) = reader.open(file)?.scan(&scan)?.next().transpose()? else { return Ok(None) };
    let columns = spec.columns_named(&bucketing.columns)?;
    let key: Vec<_> = columns
        .iter()
        .zip(batch.columns())
        .map(|(column, array)| (&column.data_type, array.as_ref()))
        .collect();
    let mut fits = [0, 0];
    for (fits, version) in fits.iter_mut().zip(VERSIONS) {
        *fits = bucket_ids(version, bucketing.count, &key)?
            .into_iter()
            .filter(|&bucket| bucket == name.bucket)
            .count();
    }
    Ok(Some((batch.num_rows(), fits)))
}
