//! Divides a table's files among units.

use skep_runtime::Resources;
use skep_storage::Location;

/// Neighbouring files of one partition, in shares that keep every thread busy to the end.
/// `describe` gives a file's partition and size.
pub(crate) fn shares<'a, F>(
    files: &'a [F],
    resources: &Resources,
    describe: impl Fn(&F) -> (&str, u64),
) -> Vec<&'a [F]> {
    let total: u64 = files.iter().map(|file| describe(file).1).sum();
    let share = (total / (32 * resources.threads() as u64)).clamp(1 << 20, 256 << 20);
    let mut filled = 0;
    let go_together = |file: &F, next: &F| {
        let (partition, size) = describe(file);
        filled += size;
        let together = partition == describe(next).0 && filled < share;
        filled *= u64::from(together);
        together
    };
    files.chunk_by(go_together).collect()
}

/// In how many parts a file is read, so that none is more than a thread's share of `total` bytes.
pub(crate) fn parts_of(size: u64, total: u64, resources: &Resources) -> usize {
    /// A smaller file is not worth opening twice.
    const LEAST_BYTES: u64 = 2 << 20;
    let share = total.div_ceil(resources.threads() as u64).max(LEAST_BYTES);
    size.div_ceil(share).max(1) as usize
}

/// Who should read these files. Small objects are mostly waited for, and so need no core each.
pub(crate) fn readers<'a>(
    files: impl IntoIterator<Item = (&'a Location, u64)>,
    resources: &Resources,
) -> Resources {
    const SMALL_BYTES: u64 = 2 << 20;
    let requests = resources.for_requests();
    let has_room = requests.memory_per_thread() as u64 >= 4 * SMALL_BYTES;
    let are_small =
        files.into_iter().all(|(location, size)| location.is_remote() && size <= SMALL_BYTES);
    if has_room && are_small { requests } else { resources.clone() }
}
