//! Foreign keys: the table referred to, and the rows that have no match in it.

use itertools::Itertools;
use skep_keystore::HashFilter;
use skep_layout::{Constraint, ConstraintKind, TableSpec};
use skep_metastore::{Digest, Snapshot};
use skep_runtime::Resources;

use super::compare::{self, Tallies};
use super::reader::{KeyFile, KeyReader};
use super::summaries::Summaries;
use crate::offenders::Mark;
use crate::{Error, Report, Result};

/// Refuses a foreign key whose columns cannot be compared with those that it refers to.
pub fn vet_reference(spec: &TableSpec, key: &Constraint, parent: &TableSpec) -> Result<()> {
    let ConstraintKind::ForeignKey { parent: name, parent_columns } = &key.kind else {
        return Ok(());
    };
    let refuse = |cause| Error::ForeignKey { name: key.name.clone(), cause };
    let theirs = parent
        .columns_named(parent_columns)
        .map_err(|cause| refuse(format!("in {name}, {cause}")))?;
    for (ours, theirs) in spec.columns_named(&key.columns)?.iter().zip(&theirs) {
        let (a, b) = (&ours.data_type, &theirs.data_type);
        if !(a.widens_to(b) || b.widens_to(a) || (a.is_text() && b.is_text())) {
            let (ours, theirs) = (&ours.name, &theirs.name);
            return Err(refuse(format!(
                "`{ours}` is {a}, but `{theirs}` of {name} is {b}; give them one type"
            )));
        }
    }
    Ok(())
}

/// The whole of the table that a foreign key refers to.
pub(super) struct Parent<'a> {
    pub snapshot: &'a Snapshot,
    pub digest: Digest,
    reader: KeyReader,
}

impl<'a> Parent<'a> {
    /// `None` if the constraint is no foreign key.
    pub fn of(
        child: &'a Snapshot,
        key: &Constraint,
        parents: &[&'a Snapshot],
    ) -> Result<Option<Self>> {
        let ConstraintKind::ForeignKey { parent: name, parent_columns } = &key.kind else {
            return Ok(None);
        };
        let mut known = parents.iter().chain([&child]).filter(|known| known.is_complete());
        let Some(&snapshot) = known.find(|known| known.table.name == *name) else {
            let cause = format!("there is no table {name}; declare it, or drop the constraint");
            return Err(Error::ForeignKey { name: key.name.clone(), cause });
        };
        vet_reference(&child.table.spec, key, &snapshot.table.spec)?;
        let reader = KeyReader::new(snapshot, parent_columns)?;
        Ok(Some(Self { snapshot, digest: snapshot.digest(), reader }))
    }

    /// The hashes of its keys, if they fit in memory and a key of `child` that has one of them is
    /// sure to have a match. That is so for a single integer, whose hashes never collide.
    pub fn exact_hashes(
        &self,
        child: &KeyReader,
        reread: bool,
        resources: &Resources,
        report: &mut Report,
    ) -> Result<Option<HashFilter>> {
        // A summary has the deleted keys too.
        if !(child.is_one_integer() && self.reader.is_one_integer())
            || self.snapshot.files().any(|file| file.has_deletes())
        {
            return Ok(None);
        }
        let (files, mut store) =
            (self.files(), Summaries::open(self.snapshot, &self.reader, resources)?);
        let files = files.iter().collect_vec();
        if reread {
            store.forget(&files);
        }
        store.complete(&files, report)?;
        let fits = store.count(&files) <= HashFilter::most(resources) as u64;
        let hashes = fits.then(|| store.hashes(&files, report)).transpose()?;
        store.tidy(None)?;
        Ok(hashes.map(HashFilter::new))
    }

    /// Compares the values themselves.
    pub fn orphans(
        &self,
        child: &KeyReader,
        files: &[&KeyFile],
        mark: Option<Mark>,
        resources: &Resources,
        report: &mut Report,
    ) -> Result<Tallies> {
        if files.is_empty() {
            return Ok(Tallies::new());
        }
        let (mut child, mut parent) = (child.clone(), self.reader.clone());
        child.widen_with(&mut parent);
        let own_files = self.files();
        compare::orphans(
            (&child, files),
            (&parent, &own_files.iter().collect_vec()),
            mark,
            resources,
            report,
        )
    }

    fn files(&self) -> Vec<KeyFile<'a>> {
        let partitions = self.snapshot.partitions.iter();
        partitions.flat_map(|partition| KeyFile::all_of(self.snapshot, partition)).collect()
    }
}
