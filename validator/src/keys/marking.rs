//! Finds every row that breaks a key, where a check only counts them.

use itertools::Itertools;
use skep_keystore::hash::whole_keys;
use skep_layout::Constraint;
use skep_metastore::{Partition, Snapshot};
use skep_runtime::Resources;

use super::claim::Claim;
use super::reader::{KeyFile, KeyReader};
use super::reference::Parent;
use super::{compare, suspects};
use crate::offenders::Mark;
use crate::rules::duplicate_key;
use crate::{Finding, Report, Result};

/// Marks all rows of each repeated key, the first too.
pub(crate) fn mark_duplicates(
    snapshot: &Snapshot,
    key: &Constraint,
    findings: &[Finding],
    resources: &Resources,
    mark: Mark,
) -> Result<()> {
    let (claim, mut report) = (Claim::new(snapshot, key, &[], resources)?, Report::default());
    let findings = findings.iter().filter(|finding| {
        *finding.rule == duplicate_key::RULE && finding.constraint.as_ref() == Some(&key.name)
    });
    let named: Option<Vec<_>> =
        findings.map(|finding| snapshot.partition_named(finding.partition.as_ref()?)).collect();
    let files = claim.files(&named.unwrap_or_else(|| snapshot.partitions.iter().collect()));
    let suspects = suspects::find(
        &mut claim.store()?,
        &files.iter().collect_vec(),
        &[],
        resources,
        &mut report,
    )?;
    compare::duplicates(&claim.reader, &suspects, |_| false, Some(mark), resources, &mut report)
        .map(drop)
}

pub(crate) fn mark_orphans(
    snapshot: &Snapshot,
    key: &Constraint,
    parents: &[&Snapshot],
    resources: &Resources,
    mark: Mark,
) -> Result<()> {
    let claim = Claim::new(snapshot, key, parents, resources)?;
    let files = claim.files(&snapshot.partitions.iter().collect_vec());
    let Some(parent) = Parent::of(snapshot, key, parents)? else { return Ok(()) };
    parent
        .orphans(
            &claim.reader,
            &files.iter().collect_vec(),
            Some(mark),
            resources,
            &mut Report::default(),
        )
        .map(drop)
}

pub(crate) fn mark_nulls(
    snapshot: &Snapshot,
    key: &Constraint,
    partition: &Partition,
    path: &str,
    resources: &Resources,
    mark: Mark,
) -> Result<()> {
    let reader = KeyReader::new(snapshot, &key.columns)?;
    for file in KeyFile::all_of(snapshot, partition).filter(|file| file.path() == path) {
        reader.read(&reader.describe(&file), resources, |first_row, keys| {
            whole_keys(keys).map_or(Ok(()), |whole| {
                (!whole.inner())
                    .set_indices()
                    .try_for_each(|row| mark(path, first_row + row as u64))
            })
        })?;
    }
    Ok(())
}
