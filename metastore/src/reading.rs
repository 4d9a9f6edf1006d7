//! Takes snapshots: lists a table, and pairs each file with what is known of it.

use std::collections::BTreeMap;

use skep_layout::partition::parse_partition_name;
use skep_layout::{TableName, Value};
use skep_runtime::Resources;
use skep_storage::{Location, Stamp};

use crate::listing::{Tree, share_out};
use crate::store::{Declaration, FileRecord, FileRecords};
use crate::{
    ListedFile, ListedPartition, LostFile, Partition, Problem, Result, Snapshot, Table, Warehouse,
    disk, losses,
};

/// The records of a file are as large as all else that is kept of it, so only so many bytes of them wait.
const PARSED_AT_ONCE: usize = 4 << 20;

/// A file that has a new stamp, but may still hold what skep wrote.
struct Candidate {
    partition: usize,
    file: usize,
    record: Box<FileRecord>,
}

impl Snapshot {
    /// Lists a table that no warehouse knows; nothing is proven and nothing is written.
    pub fn without_warehouse(
        table: Table,
        resources: &Resources,
        wanted: impl FnMut(&[Value]) -> bool,
    ) -> Result<Self> {
        if table.spec.format.is_lakehouse() {
            return Self::of_lake(table, None, resources);
        }
        Tree::walk(&table, resources)?.into_snapshot(table, resources, wanted)
    }

    /// The table that has just these files. Each comes with its path, which starts with its partition's.
    pub fn of_files(
        table: Table,
        files: impl IntoIterator<Item = (String, Location, Stamp)>,
    ) -> Result<Self> {
        let (columns, mut partitions) = (&table.spec.partition_columns, BTreeMap::new());
        for (path, location, stamp) in files {
            let own = path.splitn(columns.len() + 1, '/').last().unwrap_or_default();
            let name = path[..path.len() - own.len()].trim_end_matches('/').to_owned();
            let values =
                if columns.is_empty() { Vec::new() } else { parse_partition_name(columns, &name)? };
            let partition = partitions
                .entry((values.clone(), name.clone()))
                .or_insert_with(|| Partition::empty(&table, name, values));
            partition.files.push(ListedFile {
                location,
                ..ListedFile::unknown(&partition.location, own.to_owned(), stamp)
            });
        }
        let mut partitions: Vec<_> = partitions.into_values().collect();
        partitions
            .iter_mut()
            .for_each(|partition| partition.files.sort_by(|a, b| a.name.cmp(&b.name)));
        let problems = Problem::duplicates(
            partitions.iter().map(|partition| (&partition.name, &partition.values)),
        );
        Ok(Self { partition_count: partitions.len(), partitions, problems, ..Self::empty(table) })
    }
}

impl Warehouse {
    pub fn partitions(&self, name: &TableName) -> Result<Vec<ListedPartition>> {
        let _guard = self.read_lock(std::slice::from_ref(name))?;
        Ok(self.tree(&self.table(name)?)?.partitions)
    }

    /// Those that `DROP PARTITION` hid and whose directories are still there.
    pub fn dropped_partitions(&self, name: &TableName) -> Result<Vec<ListedPartition>> {
        let _guard = self.read_lock(std::slice::from_ref(name))?;
        Ok(self.tree(&self.table(name)?)?.dropped)
    }

    pub fn snapshot(&self, name: &TableName) -> Result<Snapshot> {
        self.snapshot_where(name, |_| true)
    }

    /// Lists files only in the partitions whose values are wanted.
    pub fn snapshot_where(
        &self,
        name: &TableName,
        wanted: impl FnMut(&[Value]) -> bool,
    ) -> Result<Snapshot> {
        let _guard = self.read_lock(std::slice::from_ref(name))?;
        let table = self.table(name)?;
        let declarations = self.store.read(|rows| rows.declarations(table.id))?;
        self.snapshot_as_declared(table, &declarations, wanted)
    }

    /// Needs the table's read lock, or its turn.
    pub(crate) fn snapshot_as_declared(
        &self,
        table: Table,
        declarations: &BTreeMap<String, Declaration>,
        mut wanted: impl FnMut(&[Value]) -> bool,
    ) -> Result<Snapshot> {
        let mut snapshot = match table.spec.format.is_lakehouse() {
            true => Snapshot::of_lake(table, self.catalogs.as_deref(), &self.resources)?,
            false => self.between_remote_commits(&table.location, || {
                let tree = self.tree_as_declared(&table, declarations.clone())?;
                tree.into_snapshot(table.clone(), &self.resources, &mut wanted)
            })?,
        };
        snapshot.side_directory = Some(Location::local(self.side_directory(snapshot.table.id)));
        let candidates = self.recall(&mut snapshot)?;
        disk::wait_out_tick(snapshot.files().map(|file| &file.stamp));
        self.renew(&mut snapshot, candidates)?;
        if snapshot.table.owns_files() {
            for file in
                snapshot.partitions.iter_mut().flat_map(|partition| partition.files.iter_mut())
            {
                file.changed = file.written.is_some() && file.known_xxh3().is_none();
            }
        }
        Ok(snapshot)
    }

    /// Of a table that is defined but not yet created.
    pub fn first_snapshot(&self, table: Table) -> Result<Snapshot> {
        let side_directory = Some(Location::local(self.side_directory(table.id)));
        let snapshot = match table.is_view() {
            true => Snapshot::empty(table),
            false if table.spec.format.is_lakehouse() => {
                Snapshot::of_lake(table, self.catalogs.as_deref(), &self.resources)?
            }
            false => self.between_remote_commits(&table.location, || {
                Snapshot::without_warehouse(table.clone(), &self.resources, |_| true)
            })?,
        };
        disk::wait_out_tick(snapshot.files().map(|file| &file.stamp));
        Ok(Snapshot { side_directory, ..snapshot })
    }

    pub(crate) fn tree(&self, table: &Table) -> Result<Tree> {
        self.tree_as_declared(table, self.store.read(|rows| rows.declarations(table.id))?)
    }

    fn tree_as_declared(
        &self,
        table: &Table,
        declarations: BTreeMap<String, Declaration>,
    ) -> Result<Tree> {
        let _span = tracing::info_span!("list", table = %table.name).entered();
        let mut tree = Tree::walk(table, &self.resources)?;
        tree.correct(table, &self.location(), declarations)?;
        if !table.owns_files() {
            self.store.read(|rows| losses::note_missing_partitions(&mut tree, table, rows))?;
        }
        Ok(tree)
    }

    /// Fills in the stored proofs and facts.
    fn recall(&self, snapshot: &mut Snapshot) -> Result<Vec<Candidate>> {
        let Snapshot { table, partitions, .. } = snapshot;
        let (mut facts, candidates) = self.store.read(|rows| {
            let (mut facts, mut candidates) = (rows.facts(table.id, None)?, Vec::new());
            let (mut records, mut bytes, count) = (Vec::new(), 0, partitions.len());
            for (position, partition) in partitions.iter_mut().enumerate() {
                facts.extend(rows.facts(table.id, Some(&partition.name))?);
                let json = rows.files_json(table.id, &partition.name)?;
                bytes += json.as_ref().map_or(0, String::len);
                records.extend(json.map(|json| (position, partition, json)));
                if bytes > PARSED_AT_ONCE || position + 1 == count {
                    let held = std::mem::take(&mut records);
                    candidates.extend(share_out(
                        held,
                        &self.resources,
                        |(position, partition, json)| {
                            Ok(recall_files(
                                table,
                                position,
                                partition,
                                crate::store::parse(&json)?,
                            ))
                        },
                    )?);
                    bytes = 0;
                }
            }
            Ok((facts, candidates))
        })?;
        let mut applies = std::collections::HashMap::new();
        facts.retain(|fact| {
            *applies.entry(fact.reading).or_insert_with(|| fact.reading.is_prefix_of(&table.spec))
        });
        snapshot.add_facts(facts);
        Ok(candidates.into_iter().flatten().collect())
    }

    /// Hashes the files that were copied or touched, and stores the outcome, so that it is done once.
    fn renew(&self, snapshot: &mut Snapshot, candidates: Vec<Candidate>) -> Result<()> {
        if candidates.is_empty() {
            return Ok(());
        }
        let bytes =
            candidates.iter().filter_map(|found| found.record.written).map(|written| written.size);
        let progress = self.resources.progress("comparing checksums", Some(bytes.sum()));
        let hashes = self.resources.run_units(&candidates, |candidate| {
            let file = &snapshot.partitions[candidate.partition].files[candidate.file];
            let hash = file.location.open(Some(&file.stamp)).and_then(|source| source.xxh3());
            progress.advance(0, file.stamp.size);
            // A file that cannot be read stays unproven, and whoever needs its rows reports it.
            Result::<_>::Ok(hash.ok())
        })?;

        let mut hashed: BTreeMap<usize, Vec<ListedFile>> = BTreeMap::new();
        for (Candidate { partition, file, record }, hash) in candidates.into_iter().zip(hashes) {
            let (Some(hash), Some(written)) = (hash, record.written) else { continue };
            let file = &mut snapshot.partitions[partition].files[file];
            if hash == written.xxh3 {
                file.identity = written.identity();
                file.proof = record.proof.filter(|_| record.identity == file.identity);
            }
            hashed.entry(partition).or_default().push(file.clone());
        }
        match self.store_findings(snapshot, hashed, &[]) {
            Err(error) if error.is_read_only() => Ok(()),
            stored => stored,
        }
    }
}

fn recall_files(
    table: &Table,
    at: usize,
    partition: &mut Partition,
    records: FileRecords,
) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    let mut records = records.under(&table.spec, partition.bucketing.as_ref());
    if !table.owns_files() && !table.spec.format.is_lakehouse() {
        partition.lost = losses::lost_files(partition, &records);
    }
    for (position, file) in partition.files.iter_mut().enumerate() {
        let Some(record) = records.remove(&file.name) else { continue };
        file.written = record.written;
        if record.describes(file) {
            if file.lake.is_none() {
                file.identity = record.identity;
            }
            file.proof = record.proof;
        } else if record.written.is_some_and(|written| written.size == file.stamp.size) {
            candidates.push(Candidate { partition: at, file: position, record });
        }
    }
    if table.owns_files() {
        let lost = |(name, record): (String, Box<FileRecord>)| {
            Some(LostFile { name, rows: record.written?.rows })
        };
        partition.lost = records.into_iter().filter_map(lost).collect();
    }
    candidates
}
