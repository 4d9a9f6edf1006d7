//! Stages the files that a commit displaced.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use skep_layout::Value;
use skep_layout::partition::parse_partition_name;
use skep_storage::{Location, Stamp};

use super::{Restoration, Undo};
use crate::error::During;
use crate::history::{Content, Displaced};
use crate::store::{Declaration, FileRecord, OwnLayout, from_portable, portable};
use crate::{
    Digest, Error, ListedFile, Partition, PartitionWrite, Result, Snapshot, Table, TableChange,
    Transaction, disk,
};

/// A file that is back in staging, with what is still known of it.
#[derive(Debug, Clone)]
pub(crate) struct RestoredFile {
    pub file: ListedFile,
    /// Of a file that is bound for S3.
    pub xxh3: Option<u64>,
}

/// One partition's part in an undo.
struct Restoring<'a> {
    name: &'a str,
    values: Vec<Value>,
    directory: Location,
    content: &'a Content,
    records: BTreeMap<String, Box<FileRecord>>,
    /// What is in the directory now.
    present: Option<&'a Partition>,
}

impl Transaction {
    /// Also tells whether the files are still as the commit left them.
    pub(super) fn restore_files(
        &self,
        undo: &Undo,
        force: bool,
        restoration: &mut Restoration,
    ) -> Result<(TableChange, bool)> {
        let table = undo.current.as_ref().or(undo.restored.as_ref()).expect("it was found so");
        if table.is_view() || (undo.restored.is_none() && table.owns_files()) {
            return Ok((TableChange::alter(table.clone()), true));
        }
        for (name, image) in &undo.image.partitions {
            let location =
                image.declaration.location.as_ref().map(|place| undo.relocated(place, table));
            let location = location.transpose()?.map(|place| portable(&undo.root, &place));
            let mut declaration = Declaration { location, ..image.declaration.clone() };
            // The table's own layout may have changed since.
            if let Some(content) =
                image.content.as_ref().filter(|it| it.existed && !name.is_empty())
            {
                let spec = &undo.restored.as_ref().unwrap_or(table).spec;
                declaration.layout = OwnLayout::unless_usual(&content.bucketing, spec);
            }
            restoration.partitions.insert(name.clone(), (declaration, image.records.clone()));
        }
        let before = self.snapshot_for(undo, table, restoration)?;
        let (mut writes, mut is_as_left) = (Vec::new(), true);
        for (name, image) in &undo.image.partitions {
            let Some(content) = &image.content else { continue };
            let declared = restoration.partitions[name].0.location.as_ref();
            let mut partition = Restoring {
                name,
                values: parse_partition_name(&table.spec.partition_columns, name)?,
                directory: declared.map_or_else(
                    || Ok(table.location.join(name)),
                    |at| from_portable(&undo.root, at),
                )?,
                content,
                records: BTreeMap::new(),
                present: before.partition_named(name),
            };
            if let Some(records) = image.records.clone() {
                partition.records = records.under(&table.spec, content.bucketing.as_ref());
            }
            if !partition.is_as_left() {
                is_as_left = false;
                if !force {
                    return Err(undo.entry.refusal(format!(
                        "the files in {} have changed since; give --force to replace them all the same",
                        partition.directory
                    )));
                }
            }
            if content.existed && undo.restored.is_some() {
                writes.extend(self.restore(undo, table, &partition, restoration)?);
            } else {
                restoration.vacate.push((name.clone(), partition.directory));
            }
        }
        for stray in &undo.image.strays {
            let is = from_portable(&undo.root, &stray.is)?;
            restoration.put_back.push((is, undo.relocated(&stray.was, table)?));
        }
        for trash in &undo.entry.details.trash {
            restoration.discard.push(from_portable(&undo.root, trash)?);
        }
        Ok((TableChange { writes, ..TableChange::of(before) }, is_as_left))
    }

    /// The table with the directories that come back already in view.
    fn snapshot_for(
        &self,
        undo: &Undo,
        table: &Table,
        restoration: &Restoration,
    ) -> Result<Snapshot> {
        let mut declarations = self.warehouse.store.read(|rows| rows.declarations(table.id))?;
        for (name, (then, _)) in &restoration.partitions {
            let now = declarations.entry(name.clone()).or_default();
            let has_files = undo.image.partitions[name].content.is_some();
            if has_files && now.location.is_some() && now.location != then.location {
                return Err(undo.entry.refusal(format!(
                    "partition {name} has been given another location since; drop it first"
                )));
            }
            if !has_files || now.dropped || undo.current.is_none() {
                *now = Declaration { dropped: then.dropped && !has_files, ..then.clone() };
            }
            now.location.clone_from(&then.location);
        }
        self.warehouse.snapshot_as_declared(table.clone(), &declarations, |_| true)
    }

    /// `None` if the partition already has the files that it had.
    fn restore(
        &self,
        undo: &Undo,
        table: &Table,
        partition: &Restoring,
        restoration: &mut Restoration,
    ) -> Result<Option<PartitionWrite>> {
        let Restoring { name, values, directory, content, .. } = partition;
        let keep = partition.staying().map_err(|cause| undo.entry.refusal(cause))?;
        let has_no_others =
            partition.present.is_some_and(|present| present.files.len() == keep.len());
        if content.displaced.is_empty() && has_no_others {
            return Ok(None);
        }
        let mut write = self.stage_at(table, (*name).to_owned(), values, directory.clone())?;
        // A table with no partitions has no layout but the one that it declares.
        if !name.is_empty() {
            write.bucketing.clone_from(&content.bucketing);
        }
        if let Some(layout) = &write.bucketing {
            let sort = layout.sort.iter().map(|key| &key.name);
            let columns = table.spec.columns_named(layout.columns.iter().chain(sort));
            columns.map_err(|cause| {
                undo.entry.refusal(format!("its files are bucketed, but {cause}"))
            })?;
        }
        let source = |file: &Displaced| {
            let home = if file.is_kept { &content.kept } else { &content.trash };
            Ok(from_portable(&undo.root, home.as_deref().unwrap_or_default())?.join(&file.name))
        };
        let sources = content.displaced.iter().map(source).collect::<Result<Vec<_>>>()?;
        let fetch = |(file, source): (&Displaced, &Location)| {
            let fetched = partition.fetch(file, source, &write);
            fetched?.ok_or_else(|| undo.entry.refusal(format!("{source} has gone or changed")))
        };
        let resources = &self.warehouse.resources;
        let resources =
            if directory.is_remote() { resources.for_requests() } else { resources.clone() };
        write.restored = resources.run_units(content.displaced.iter().zip(&sources), fetch)?;
        let kept = content.displaced.iter().zip(sources).filter(|(file, _)| file.is_kept);
        restoration.discard.extend(kept.map(|(_, source)| source));
        Ok(Some(PartitionWrite { keep, access: content.access, ..write }))
    }
}

impl Restoring<'_> {
    fn files(&self) -> &[ListedFile] {
        self.present.map_or(&[], |present| &present.files)
    }

    fn is_as_left(&self) -> bool {
        match (self.content.left, self.present) {
            (Some(left), Some(present)) => present.digest() == left || present.files.is_empty(),
            (None, _) => self.files().iter().all(|file| !self.comes_back(&file.name)),
            (_, None) => true,
        }
    }

    fn comes_back(&self, name: &str) -> bool {
        self.content.displaced.binary_search_by(|file| file.name.as_str().cmp(name)).is_ok()
    }

    /// The names of the present files that belong to the old content, or why that cannot be had.
    fn staying(&self) -> Result<Vec<String>, String> {
        let Some(stayed) = &self.content.stayed else {
            let is_others =
                |file: &&ListedFile| file.known_xxh3().is_none() && !self.comes_back(&file.name);
            return Ok(self
                .files()
                .iter()
                .filter(is_others)
                .map(|file| file.name.clone())
                .collect());
        };
        let find = |(name, identity): &(String, Digest)| {
            let file = self.present.and_then(|present| present.file(name));
            file.filter(|file| file.identity == *identity).map(|_| name.clone()).ok_or_else(|| {
                format!(
                    "{}, which it left in place, has since been replaced",
                    self.directory.join(name)
                )
            })
        };
        stayed.iter().map(find).collect()
    }

    /// `None` if the file is no longer there as it was.
    fn fetch(
        &self,
        old: &Displaced,
        source: &Location,
        write: &PartitionWrite,
    ) -> Result<Option<RestoredFile>> {
        let path = write.directory.join(&old.name);
        let brought = match source.local_path() {
            Some(source) => link_back(source, &path, &self.directory),
            None => download(source, &path),
        };
        let found = match brought {
            Err(Error::Storage(error)) if error.is_not_found() => return Ok(None),
            Err(Error::Io { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => {
                return Ok(None);
            }
            brought => brought?,
        };
        let staged = Location::local(&path);
        let mut file = ListedFile::unknown(
            &Location::local(&write.directory),
            old.name.clone(),
            staged.stamp()?,
        );
        let record = self.records.get(&old.name);
        file.written = record.and_then(|record| record.written);
        let record = record.filter(|record| record.stamp == old.stamp);
        // Moving a file to the trash changes its ctime, and nothing else.
        let is_untouched = Stamp { ctime: old.stamp.ctime, ..found } == old.stamp;
        let written =
            record.and_then(|record| record.written.filter(|it| it.identity() == record.identity));
        let needs_hash = source.is_remote() || (written.is_some() && !is_untouched);
        let xxh3 = needs_hash.then(|| staged.open(None)?.xxh3()).transpose()?;
        if found.size != old.stamp.size
            || written.zip(xxh3).is_some_and(|(it, xxh3)| it.xxh3 != xxh3)
        {
            return Ok(None);
        }
        if is_untouched || written.is_some() {
            file.identity = record.map_or(Digest::of_stamp(&old.stamp), |record| record.identity);
            let has_layout = write.bucketing == self.content.bucketing;
            file.proof = record.and_then(|record| record.proof.clone()).filter(|_| has_layout);
        }
        Ok(Some(RestoredFile { file, xxh3 }))
    }
}

/// Gives the stamp that the file had in the trash.
fn link_back(source: &Path, staged: &Path, home: &Location) -> Result<Stamp> {
    if let Ok(target) = fs::read_link(source) {
        // A relative link leads nowhere from staging, where keys and indexes read the file.
        let target = disk::resolve(&home.local_path().unwrap_or(source).join(target))?;
        std::os::unix::fs::symlink(target, staged).during("create", staged)?;
        return Ok(Location::local(staged).stamp()?);
    }
    let stamp = Location::local(source).stamp()?;
    disk::link_or_copy(source, staged).map(|()| stamp)
}

fn download(object: &Location, staged: &Path) -> Result<Stamp> {
    const PIECE: u64 = 8 << 20;
    let source = object.open(None)?;
    let mut file = File::create(staged).during("create", staged)?;
    for start in (0..source.len()).step_by(PIECE as usize) {
        let bytes = source.read_range(start..source.len().min(start + PIECE))?;
        file.write_all(&bytes).during("write", staged)?;
    }
    Ok(*source.stamp())
}
