//! What a statement wants committed.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use skep_layout::file_name::BucketFile;
use skep_layout::{Bucketing, Value};
use skep_storage::{Location, Sent};

use crate::disk::Access;
use crate::history::{Restoration, RestoredFile};
use crate::{
    Fact, FileProof, ListedFile, LoadId, Operation, Partition, Problem, Result, RowDelta, Snapshot,
    Subject, Survey, Table, Written,
};

/// Committed wholly or not at all by [`crate::Transaction::commit`].
#[derive(Debug, Default)]
pub struct Change {
    /// At most one entry for each table.
    pub tables: Vec<TableChange>,
    /// Remembered for each table, so that the same load is refused a second time.
    pub load: Option<LoadId>,
    /// What the rows were read from, as the user named it.
    pub inputs: Vec<String>,
    /// The files behind those names, which the commit must leave where they are.
    pub input_files: Vec<Location>,
    /// How long old files stay in the trash, whatever their tables say.
    pub trash: Option<Duration>,
    /// Keeps nothing, and clears the earlier trash of what is dropped.
    pub purge: bool,
    /// A database to drop, all of whose tables this change drops.
    pub drop_database: Option<String>,
}

impl Change {
    /// An index keeps nothing, as it can be built again.
    pub(crate) fn trash_period(&self, table: &Table) -> Duration {
        match self.trash {
            _ if self.purge || table.is_index() => Duration::ZERO,
            Some(period) => period,
            None => table.spec.trash_period(),
        }
    }
}

impl From<TableChange> for Change {
    fn from(change: TableChange) -> Self {
        Self { tables: vec![change], ..Self::default() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Create,
    Alter,
    /// Its index tables go with it.
    Drop,
}

#[derive(Debug)]
pub struct TableChange {
    pub action: Action,
    /// Taken after the transaction began, with at least every partition that is touched.
    pub before: Snapshot,
    /// The definition afterwards: edit its spec, or see [`crate::Warehouse::renamed`].
    pub table: Table,
    /// A changed bucketing also describes the existing partitions, which otherwise keep theirs.
    pub redeclares_partitions: bool,
    pub writes: Vec<PartitionWrite>,
    pub add_partitions: Vec<NewPartition>,
    /// By name. The files that skep wrote to a managed table go; all others stay, unseen.
    pub drop_partitions: Vec<String>,
    /// By name: partitions whose changed, lost or missing files the user vouches for.
    pub accept: Vec<String>,
    /// Files and directories to move to `.skep/kept/`, in a rewritten partition or not.
    pub set_aside: Vec<Location>,
    /// Proofs on the table as it will be: make them from [`TableChange::after`].
    pub facts: Vec<Fact>,
    /// Earlier facts to drop. Those on a constraint or index that the spec loses go by themselves.
    pub forget: Vec<Subject>,
    /// For the history. Without them, it goes by what changes and by the rows of whole files.
    pub operation: Option<Operation>,
    pub rows: Option<RowDelta>,
    pub(crate) restoration: Option<Restoration>,
}

/// The new content of one partition, from [`crate::Transaction::stage`].
#[derive(Debug, Clone)]
pub struct PartitionWrite {
    /// The existing directory's spelling, if there is one.
    pub name: String,
    pub values: Vec<Value>,
    /// An empty local directory to write the new files into. The commit syncs them.
    pub directory: PathBuf,
    /// The layout of the new content. It starts as the table's; set it to keep the partition's.
    pub bucketing: Option<Bucketing>,
    /// The files that were written into `directory`.
    pub files: Vec<StagedFile>,
    /// The names of old files that stay. All others leave the partition.
    pub keep: Vec<String>,
    pub(crate) target: Location,
    /// Those of `files` that lie in a cluster's staging in S3, and not in `directory`.
    pub(crate) shared: HashMap<String, Sent>,
    /// The files that an undo put into `directory`, and the access that it had then.
    pub(crate) restored: Vec<RestoredFile>,
    pub(crate) access: Option<Access>,
}

/// Its rows were routed and sorted as it was written.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct StagedFile {
    pub name: String,
    /// XXH3 (64 bits) of the content.
    pub xxh3: u64,
    pub rows: u64,
    pub survey: Option<Box<Survey>>,
}

/// `ADD PARTITION`. It also brings back a dropped partition, or redeclares one that exists.
#[derive(Debug, Clone)]
pub struct NewPartition {
    pub values: Vec<Value>,
    pub location: Option<Location>,
    pub bucketing: Option<Bucketing>,
}

impl TableChange {
    /// Changes nothing until its fields are filled in.
    pub fn of(before: Snapshot) -> Self {
        Self {
            action: Action::Alter,
            table: before.table.clone(),
            before,
            redeclares_partitions: false,
            writes: Vec::new(),
            add_partitions: Vec::new(),
            drop_partitions: Vec::new(),
            accept: Vec::new(),
            set_aside: Vec::new(),
            facts: Vec::new(),
            forget: Vec::new(),
            operation: None,
            rows: None,
            restoration: None,
        }
    }

    /// `before` is [`crate::Warehouse::first_snapshot`] of the new table.
    pub fn create(before: Snapshot) -> Self {
        Self { action: Action::Create, ..Self::of(before) }
    }

    /// A change of the definition alone, for which no files need be listed.
    pub fn alter(table: Table) -> Self {
        Self::of(Snapshot::empty(table))
    }

    pub fn drop(table: Table) -> Self {
        Self { action: Action::Drop, ..Self::alter(table) }
    }

    /// The partitions that an undo gives back their old files or declarations, or takes away.
    pub fn restored_partitions(&self) -> impl Iterator<Item = &String> {
        self.restoration.iter().flat_map(|restoration| restoration.partitions.keys())
    }

    /// The snapshot as it will be, with the new files still in staging, where they can be read.
    /// Its digests and identities are those that the committed table will have.
    pub fn after(&self) -> Result<Snapshot> {
        let written = self.writes.iter().map(|write| &write.name);
        let vacated = self.restoration.iter().flat_map(|it| &it.vacate).map(|(name, _)| name);
        let replaced: HashSet<&String> =
            written.chain(&self.drop_partitions).chain(vacated).collect();
        let set_aside: HashSet<&Location> = self.set_aside.iter().collect();
        let before = &self.before;

        let untouched = before.partitions.iter().filter(|old| !replaced.contains(&old.name));
        let mut partitions = Vec::with_capacity(before.partitions.len() + self.writes.len());
        partitions.extend(untouched.cloned());
        for partition in &mut partitions {
            if partition.files.iter().any(|file| set_aside.contains(&file.location)) {
                partition.files.retain(|file| !set_aside.contains(&file.location));
            }
            let follows_table = partition.bucketing == before.table.spec.bucketing;
            if self.redeclares()
                && follows_table
                && partition.bucketing != self.table.spec.bucketing
            {
                partition.bucketing = self.table.spec.bucketing.clone();
                partition.files.iter_mut().for_each(|file| file.proof = None);
            }
        }
        for write in &self.writes {
            partitions.push(write.outcome(before.partition(&write.values))?);
        }
        partitions.sort_by(|a, b| (&a.values, &a.name).cmp(&(&b.values, &b.name)));

        let mut problems = before.problems.clone();
        problems.retain(|problem| match problem {
            Problem::MissingPartition { name, .. } => !replaced.contains(name),
            Problem::StrayFile { location, .. }
            | Problem::StrayDirectory { location, .. }
            | Problem::BadPartition { location, .. } => !set_aside.contains(location),
            Problem::MissingDirectory { path, .. } => {
                !(replaced.contains(path) || (path.is_empty() && !self.writes.is_empty()))
            }
            Problem::OtherFormat { .. } | Problem::DuplicatePartition { .. } => true,
        });
        let mut after = Snapshot {
            table: self.table.clone(),
            partition_count: before.partition_count + partitions.len() - before.partitions.len(),
            partitions,
            problems,
            side_directory: before.side_directory.clone(),
            lake: before.lake.clone(),
            facts: before.facts.clone(),
            dropped: before.dropped.clone(),
        };
        after.facts.retain(|fact| self.keeps(&fact.subject));
        after.add_facts(self.facts.iter().cloned());
        Ok(after)
    }

    /// A table with no partition columns has no layout but the one that it declares.
    pub(crate) fn redeclares(&self) -> bool {
        self.redeclares_partitions || self.table.spec.partition_columns.is_empty()
    }

    /// `SET LOCATION`, which unlike a rename moves no file.
    pub(crate) fn relocates(&self) -> bool {
        self.before.table.location != self.table.location
            && self.before.table.name == self.table.name
    }

    /// Whether earlier facts on the subject still speak of the same thing.
    pub(crate) fn keeps(&self, subject: &Subject) -> bool {
        !self.forget.contains(subject)
            && subject.is_same_in(&self.before.table.spec, &self.table.spec)
    }
}

impl PartitionWrite {
    /// Takes in a file that an attempt has written. One in S3 that is bound for S3 stays there.
    pub fn adopt(&mut self, file: StagedFile, sent: Sent) -> Result<()> {
        match sent.location.is_remote() && self.target.is_remote() && sent.stamp.size > 0 {
            true => drop(self.shared.insert(file.name.clone(), sent)),
            false => sent.bring_to(&self.directory.join(&file.name))?,
        }
        self.files.push(file);
        Ok(())
    }

    /// Where a staged file is.
    pub fn locate(&self, name: &str) -> skep_storage::Result<Sent> {
        let location = Location::local(self.directory.join(name));
        self.shared
            .get(name)
            .cloned()
            .map_or_else(|| Ok(Sent { stamp: location.stamp()?, location }), Ok)
    }

    /// The old files that do not stay.
    pub(crate) fn leaving<'a>(&self, old: &'a Partition) -> Vec<&'a ListedFile> {
        let staying: HashSet<&String> = self.keep.iter().collect();
        old.files.iter().filter(|file| !staying.contains(&file.name)).collect()
    }

    /// The names of the files in `directory`, each with its XXH3 if that is known.
    pub(crate) fn staged(&self) -> impl Iterator<Item = (&String, Option<u64>)> {
        let written = self.files.iter().map(|file| (&file.name, Some(file.xxh3)));
        written.chain(self.restored.iter().map(|restored| (&restored.file.name, restored.xxh3)))
    }

    pub(crate) fn outcome(&self, old: Option<&Partition>) -> Result<Partition> {
        let mut files =
            Vec::with_capacity(self.files.len() + self.restored.len() + self.keep.len());
        for StagedFile { name, xxh3, rows, survey } in &self.files {
            let Sent { location, stamp } = self.locate(name)?;
            let written = Written { size: stamp.size, xxh3: *xxh3, rows: *rows };
            files.push(ListedFile {
                name: name.clone(),
                location,
                stamp,
                identity: written.identity(),
                bucket: BucketFile::parse(name),
                proof: Some(FileProof { survey: survey.clone(), ..FileProof::holding(*rows) }),
                written: Some(written),
                changed: false,
                lake: None,
            });
        }
        for RestoredFile { file, .. } in &self.restored {
            files.push(ListedFile { stamp: file.location.stamp()?, ..file.clone() });
        }
        if let Some(old) = old {
            let same_layout = old.bucketing == self.bucketing;
            for file in self.keep.iter().filter_map(|name| old.file(name)) {
                let proof = file.proof.clone().filter(|_| same_layout);
                files.push(ListedFile { proof, ..file.clone() });
            }
        }
        files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(Partition {
            name: self.name.clone(),
            values: self.values.clone(),
            location: self.target.clone(),
            bucketing: self.bucketing.clone(),
            files: files.into(),
            lost: Vec::new(),
        })
    }
}
