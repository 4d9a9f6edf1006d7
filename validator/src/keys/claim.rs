//! One constraint on one snapshot, and the reading that decides it.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;
use skep_keystore::Nulls;
use skep_layout::{Constraint, Value};
use skep_metastore::{Fact, ListedFile, Partition, Snapshot, Subject};
use skep_runtime::Resources;
use skep_storage::Location;

use super::nulls::NullsUnit;
use super::reader::{KeyFile, KeyReader};
use super::reference::Parent;
use super::summaries::Summaries;
use super::{compare, suspects};
use crate::evidence::{Evidence, Example, FileNulls, Row, Tally};
use crate::rules::{duplicate_key, null_key, orphan_key};
use crate::shares::shares;
use crate::{Error, Finding, Report, Result};

/// Evidence against a constraint, by partition name.
pub(super) type Found = BTreeMap<String, Evidence>;

pub(super) struct Claim<'a> {
    pub snapshot: &'a Snapshot,
    pub constraint: &'a Constraint,
    pub subject: Subject,
    pub resources: &'a Resources,
    pub reader: KeyReader,
    parent: Option<Parent<'a>>,
}

impl<'a> Claim<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        constraint: &'a Constraint,
        parents: &[&'a Snapshot],
        resources: &'a Resources,
    ) -> Result<Self> {
        Ok(Self {
            snapshot,
            constraint,
            subject: Subject::Constraint(constraint.name.clone()),
            resources,
            reader: KeyReader::of(snapshot, constraint)?,
            parent: Parent::of(snapshot, constraint, parents)?,
        })
    }

    /// Whether it holds for the table once it holds in each partition.
    pub fn is_local(&self) -> bool {
        self.snapshot.holds_partition_by_partition(self.constraint)
    }

    /// The current fact on one partition of `snapshot`, which is of this table.
    pub fn fact_on<'s>(&self, snapshot: &'s Snapshot, partition: &Partition) -> Option<&'s Fact> {
        let parent = self.parent.as_ref().map(|parent| parent.digest);
        snapshot.current_fact(&self.subject, partition).filter(|fact| fact.parent == parent)
    }

    pub fn partition_fact(
        &self,
        partition: &Partition,
        evidence: Option<&Evidence>,
    ) -> Result<Fact> {
        let holds = evidence.is_none_or(Evidence::is_empty);
        let mut fact =
            self.snapshot.partition_fact(self.subject.clone(), partition, holds, &evidence)?;
        fact.parent = self.parent.as_ref().map(|parent| parent.digest);
        Ok(fact)
    }

    /// Whether nothing that the partition's verdict depends on was unreadable.
    pub fn was_read(&self, partition: &Partition, report: &Report) -> bool {
        let parent_files = self.parent.iter().flat_map(|parent| parent.snapshot.files());
        report.has_read_all()
            || !partition
                .files
                .iter()
                .chain(parent_files)
                .any(|file| report.gave_up_on(&file.location))
    }

    /// The files of some partitions, grouped by the key's partition values and, where that is
    /// proven to keep equal keys together, by bucket.
    pub fn files(&self, partitions: &[&'a Partition]) -> Vec<KeyFile<'a>> {
        let spec = &self.snapshot.table.spec;
        let in_key =
            self.constraint.columns.iter().filter_map(|name| spec.partition_position(name));
        let in_key =
            in_key.filter(|&at| !spec.partition_columns[at].data_type.is_float()).collect_vec();
        let mut numbers: HashMap<Vec<&Value>, u32> = HashMap::new();
        let by_bucket = self.goes_by_bucket(partitions);
        let mut files = Vec::with_capacity(partitions.iter().map(|its| its.files.len()).sum());
        for partition in partitions {
            let next = numbers.len() as u32;
            let number = *numbers
                .entry(in_key.iter().map(|&at| &partition.values[at]).collect())
                .or_insert(next);
            files.extend(KeyFile::all_of(self.snapshot, partition).map(|file| {
                let bucket = file.listed.bucket.filter(|_| by_bucket).map_or(0, |name| name.bucket);
                KeyFile { group: (number, bucket), ..file }
            }));
        }
        files
    }

    fn goes_by_bucket(&self, partitions: &[&Partition]) -> bool {
        let layouts = partitions.iter().map(|partition| partition.bucketing.as_ref());
        let Ok(Some(bucketing)) = layouts.clone().all_equal_value() else { return false };
        // 0.0 and -0.0 are one key, but hash apart.
        let is_exact_key = |name: &String| {
            self.reader.columns().iter().any(|key| key.name == *name && !key.data_type.is_float())
        };
        bucketing.columns.iter().all(is_exact_key)
            && partitions.iter().flat_map(|partition| &partition.files).all(ListedFile::is_placed)
    }

    pub fn store(&self) -> Result<Summaries<'_>> {
        // A partition that has its own proof is never compared with another, so S3 need not hear of it.
        if self.is_local() && self.snapshot.side_directory.as_ref().is_some_and(Location::is_remote)
        {
            return Summaries::temporary(&self.reader, self.resources);
        }
        Summaries::open(self.snapshot, &self.reader, self.resources)
    }

    /// What the `fresh` files hold against the constraint, alone or together with `settled` ones.
    /// If that is anything, the summaries that stay are those of the `fallback` snapshot.
    pub fn examine(
        &self,
        fresh: &[&KeyFile],
        settled: &[&KeyFile],
        reread: bool,
        fallback: Option<&Snapshot>,
        report: &mut Report,
    ) -> Result<Found> {
        let mut found = Found::new();
        if fresh.is_empty() && settled.is_empty() {
            return Ok(found);
        }
        let open_store = || {
            let mut store = self.store()?;
            store.forget(if reread { fresh } else { &[] });
            Ok::<_, Error>(store)
        };
        let (reader, resources) = (&self.reader, self.resources);
        let store = if let Some(parent) = &self.parent {
            let (mut doubtful, mut store) = (fresh.to_vec(), None);
            if let Some(hashes) = parent.exact_hashes(reader, reread, resources, report)? {
                doubtful = store.insert(open_store()?).going_beyond(fresh, &hashes, report)?;
            }
            for (partition, orphans) in
                parent.orphans(reader, &doubtful, None, resources, report)?
            {
                found.insert(partition, Evidence { orphans, ..Evidence::default() });
            }
            store
        } else if self.constraint.kind.forbids_duplicates() {
            let mut store = open_store()?;
            found = self.repeated_and_null_keys(&mut store, fresh, settled, report)?;
            if found.is_empty() && !self.is_local() {
                store.pack_loose(settled.iter().chain(fresh).copied())?;
            }
            Some(store)
        } else {
            let doubtful =
                fresh.iter().copied().filter(|file| !reader.finds_no_nulls_in(file)).collect_vec();
            add_nulls(
                &mut found,
                doubtful.iter().copied().zip(self.count_nulls(&doubtful, report)?),
            );
            None
        };
        if let Some(store) = store {
            store.tidy(Some(fallback.filter(|_| !found.is_empty()).unwrap_or(self.snapshot)))?;
        }
        Ok(found)
    }

    fn repeated_and_null_keys(
        &self,
        store: &mut Summaries<'_>,
        fresh: &[&KeyFile],
        settled: &[&KeyFile],
        report: &mut Report,
    ) -> Result<Found> {
        let mut found = Found::new();
        let suspects = suspects::find(store, fresh, settled, self.resources, report)?;
        if !suspects.files.is_empty() {
            let fresh: HashSet<u64> = fresh.iter().map(|file| file.id).collect();
            let is_fresh = |file: &KeyFile| fresh.contains(&file.id);
            for (partition, duplicates) in compare::duplicates(
                &self.reader,
                &suspects,
                is_fresh,
                None,
                self.resources,
                report,
            )? {
                found.insert(partition, Evidence { duplicates, ..Evidence::default() });
            }
        }
        if self.constraint.kind.forbids_nulls() {
            let nulls = fresh.iter().filter_map(|file| Some((*file, store.get(file)?.nulls)));
            let (doubtful, nulls): (Vec<_>, Vec<_>) = nulls
                .filter(|(_, nulls)| nulls.count > 0)
                .partition(|(file, _)| file.listed.has_deletes());
            let doubtful = doubtful.into_iter().map(|(file, _)| file).collect_vec();
            add_nulls(
                &mut found,
                nulls
                    .into_iter()
                    .chain(doubtful.iter().copied().zip(self.count_nulls(&doubtful, report)?)),
            );
        }
        Ok(found)
    }

    fn count_nulls(&self, files: &[&KeyFile], report: &mut Report) -> Result<Vec<Nulls>> {
        let progress = self.resources.progress(
            "looking for NULLs",
            Some(files.iter().map(|file| file.listed.stamp.size).sum()),
        );
        let shares =
            shares(files, self.resources, |file| (&file.partition.name, file.listed.stamp.size));
        let unit = |files: &[&KeyFile]| NullsUnit {
            reader: self.reader.clone(),
            files: files.iter().map(|file| self.reader.describe(file)).collect(),
        };
        let counted = self.resources.distribute_with(
            shares.into_iter().map(unit).collect(),
            |(counted, bytes)| {
                progress.advance(counted.iter().flat_map(|(rows, _)| rows).sum(), *bytes);
            },
        )?;
        let counted = counted.into_iter().flat_map(|(counted, _)| counted);
        let noted = files.iter().zip(counted).map(|(file, (rows, nulls))| {
            file.note(report, rows.as_ref().copied());
            nulls
        });
        Ok(noted.collect())
    }

    /// Duplicates are reported for each part of `found`, NULLs for each file, orphans for the table.
    pub fn findings(&self, found: Found) -> Vec<Finding> {
        let (table, mut findings, mut orphans) =
            (&self.snapshot.table.name, Vec::new(), Tally::default());
        for (partition, evidence) in found {
            let duplicates = duplicate_key::finding(table, self.constraint, &evidence.duplicates);
            let snapshot = self.brought_by(&evidence.duplicates);
            findings.extend(
                duplicates.map(|finding| Finding { snapshot, ..finding.in_partition(&partition) }),
            );
            findings.extend(
                evidence.nulls.iter().map(|nulls| null_key::finding(table, self.constraint, nulls)),
            );
            orphans.merge(evidence.orphans);
        }
        findings.extend(orphan_key::finding(table, self.constraint, &orphans));
        findings.into_iter().map(|finding| finding.of_constraint(&self.constraint.name)).collect()
    }

    /// The Iceberg snapshot that added the later row of each example, if one added them all.
    fn brought_by(&self, duplicates: &Tally) -> Option<i64> {
        let added = |row: &Row| crate::lake::added(self.snapshot, &row.path);
        let later = |example: &Example| added(&example.row).max(added(&example.twin.as_ref()?.0));
        Some(duplicates.examples.iter().map(later).all_equal_value().ok()??.1)
    }
}

fn add_nulls<'a>(found: &mut Found, files: impl Iterator<Item = (&'a KeyFile<'a>, Nulls)>) {
    for (file, nulls) in files.filter(|(_, nulls)| nulls.count > 0) {
        let nulls = FileNulls { partition: file.partition.name.clone(), path: file.path(), nulls };
        found.entry(file.partition.name.clone()).or_default().nulls.push(nulls);
    }
}
