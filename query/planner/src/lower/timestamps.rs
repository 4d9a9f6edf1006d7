//! Finds the columns whose timestamps need nanoseconds, so that a scan shortens none.

use std::collections::HashSet;

use itertools::Itertools;
use skep_executor::operators::scan_files::ScanFile;
use skep_layout::TimestampUnit;
use skep_metastore::Snapshot;
use skep_storage::format::Scan;
use skep_table::{TableReader, known_nanos_columns};

use super::Lowering;
use crate::Result;

impl Lowering<'_> {
    /// Goes by the proofs, and reads the timestamps of the files that have none. Under a `limit`,
    /// only the first files are likely to be read, and only they are looked at.
    pub(super) fn settle_units(
        &self,
        snapshot: &Snapshot,
        reader: &TableReader,
        files: &[ScanFile],
        request: &Scan,
        limit: Option<usize>,
    ) -> Result<()> {
        let (table, resources) = (&snapshot.table, self.planning.resources());
        let timed = table.spec.all_columns().filter(|column| column.data_type.has_timestamps());
        let timed: HashSet<_> = timed.map(|column| &column.name).collect();
        let is_open = |name: &&String| {
            timed.contains(name) && table.spec.unit_of(name) == TimestampUnit::Micros
        };
        let open = request.columns.iter().filter(is_open).cloned().collect_vec();
        if open.is_empty() {
            return Ok(());
        }
        let (mut found, mut unknown) = (Vec::new(), Vec::new());
        for file in files {
            let partition = &snapshot.partitions[file.partition];
            let values = table.spec.partition_columns.iter().zip(&partition.values);
            found.extend(
                values
                    .filter(|(_, value)| value.has_nanos())
                    .map(|(column, _)| column.name.clone()),
            );
            let listed = file
                .data
                .location
                .relative_to(&partition.location)
                .and_then(|name| partition.file(name));
            match listed.and_then(|listed| known_nanos_columns(table, listed)) {
                Some(known) => found.extend_from_slice(known),
                None => unknown.push(file),
            }
        }
        if let Some(limit) = limit {
            let mut rows = 0;
            let needed = unknown
                .iter()
                .take_while(|file| {
                    rows += file.weight;
                    rows / 16 < limit as u64
                })
                .count();
            unknown.truncate(needed + 2 * resources.threads());
        }
        let read = resources.run_units(unknown, |file| {
            let scan = Scan { columns: open.clone(), ..file.request(request) };
            Result::<_>::Ok(reader.nanos_columns(&file.data, &scan))
        })?;
        let found =
            found.into_iter().chain(read.into_iter().flatten()).filter(|name| open.contains(name));
        self.planning.require_nanos(&table.name, &table.spec, found)
    }
}
