//! Divides a table's files among units.

use skep_runtime::Resources;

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
