//! Primary keys, `UNIQUE`, `NOT NULL` and foreign keys.
//!
//! Uniqueness takes three steps. Each data file gets a *summary*, its sorted 64-bit key hashes, which
//! is kept. Summaries are compared, bucket by bucket or by hash range, for hashes that occur twice.
//! Only the files that hold such a hash are opened again, to compare the values themselves.

mod admit;
mod claim;
mod compare;
mod exchange;
mod lookup;
mod marking;
mod nulls;
mod parent_keys;
mod reader;
mod reference;
mod summaries;
mod summarise;
mod suspects;

use std::collections::BTreeSet;

use hashbrown::HashSet;
use itertools::Itertools;
use skep_keystore::HashFilter;
use skep_layout::Constraint;
use skep_metastore::{Fact, Partition, Snapshot};
use skep_runtime::Resources;

pub use self::admit::admit;
use self::claim::{Claim, Found};
pub use self::exchange::{CompareUnit, SpreadUnit};
pub(crate) use self::marking::{mark_duplicates, mark_nulls, mark_orphans};
pub use self::nulls::NullsUnit;
pub use self::reference::vet_reference;
pub use self::summaries::{purge_summaries, remove_unused_summaries};
pub use self::summarise::SummariseUnit;
use crate::evidence::Evidence;
use crate::rules::missing_column;
use crate::{Error, Report, Result};

/// Proves or refutes one constraint, reading only what its facts do not cover.
pub fn check(
    snapshot: &Snapshot,
    constraint: &Constraint,
    parents: &[&Snapshot],
    full: bool,
    resources: &Resources,
    report: &mut Report,
) -> Result<()> {
    let claim = Claim::new(snapshot, constraint, parents, resources)?;
    let missing =
        missing_column::find(snapshot, &skep_table::admit(snapshot)?, &constraint.columns);
    let is_moot = !missing.is_empty();
    let unread =
        snapshot.unread().filter_map(|(_, problem)| crate::rules::of_problem(snapshot, problem));
    for finding in missing.into_iter().chain(unread).chain(crate::lake::gaps(snapshot)) {
        if !report.findings.contains(&finding) {
            report.findings.push(finding);
        }
    }
    if is_moot {
        return Ok(());
    }
    let found = match claim.is_local() {
        true => check_each_partition(&claim, full, report)?,
        false => check_table(&claim, full, report)?,
    };
    report.findings.extend(claim.findings(found));
    Ok(())
}

fn check_each_partition(claim: &Claim<'_>, full: bool, report: &mut Report) -> Result<Found> {
    let (mut earlier, mut unchecked) = (Found::new(), Vec::new());
    for partition in &claim.snapshot.partitions {
        match claim.fact_on(claim.snapshot, partition).filter(|_| !full) {
            Some(fact) if fact.holds => {}
            Some(fact) => drop(earlier.insert(partition.name.clone(), fact.payload()?)),
            None => unchecked.push(partition),
        }
    }
    let files = claim.files(&unchecked);
    let mut found = claim.examine(&files.iter().collect_vec(), &[], full, None, report)?;
    for partition in unchecked {
        if claim.was_read(partition, report) {
            report.proofs.facts.push(claim.partition_fact(partition, found.get(&partition.name))?);
        }
    }
    found.append(&mut earlier);
    Ok(found)
}

fn check_table(claim: &Claim<'_>, full: bool, report: &mut Report) -> Result<Found> {
    let Snapshot { partitions, .. } = claim.snapshot;
    let fact = claim.snapshot.fact(&claim.subject, None).filter(|_| !full);
    let covered: HashSet<&str> = (partitions.iter())
        .filter(|partition| fact.is_some_and(|fact| fact.describes(partition)))
        .map(|partition| partition.name.as_str())
        .collect();
    let is_complete = claim.snapshot.is_complete();
    match fact.filter(|_| covered.len() == partitions.len()) {
        Some(fact) if fact.holds && (!is_complete || fact.covers.len() == covered.len()) => {
            return Ok(Found::new());
        }
        Some(fact) if fact.covers.len() == covered.len() => {
            return Ok(Found::from([(String::new(), fact.payload()?)]));
        }
        _ => {}
    }

    // Whatever is left of a set of unique keys is unique.
    let files = claim.files(&partitions.iter().collect_vec());
    let held = fact.is_some_and(|fact: &Fact| fact.holds);
    let (settled, fresh): (Vec<_>, Vec<_>) =
        files.iter().partition(|file| held && covered.contains(file.partition.name.as_str()));
    let evidence =
        Evidence::merged(claim.examine(&fresh, &settled, full, None, report)?.into_values());
    // A proof on some partitions would displace the one on the table, and be worth less.
    if (is_complete || !evidence.is_empty())
        && partitions.iter().all(|partition| claim.was_read(partition, report))
    {
        report.proofs.facts.push(claim.snapshot.table_fact(
            claim.subject.clone(),
            evidence.is_empty(),
            &evidence,
        )?);
    }
    if !is_complete {
        let (name, table) = (&claim.constraint.name, &claim.snapshot.table.name);
        claim.resources.notice(format!(
            "`{name}` spans all of {table}, and was checked among the chosen partitions only"
        ));
    }
    Ok(Found::from([(String::new(), evidence)]))
}

/// The paths of the files, in the chosen partitions, that hold one of these [`hash_keys`].
pub fn files_holding(
    snapshot: &Snapshot,
    constraint: &Constraint,
    partitions: impl Fn(&Partition) -> bool,
    hashes: Vec<u64>,
    resources: &Resources,
) -> Result<BTreeSet<String>> {
    let (claim, mut report) =
        (Claim::new(snapshot, constraint, &[], resources)?, Report::default());
    let files = claim
        .files(&snapshot.partitions.iter().filter(|partition| partitions(partition)).collect_vec());
    let files = files.iter().collect_vec();
    if files.is_empty() {
        return Ok(BTreeSet::new());
    }
    let mut store = claim.store()?;
    let holders = store.holding(&files, &HashFilter::new(hashes), &mut report)?;
    store.tidy(None)?;
    require_read(&report)?;
    Ok(holders.into_iter().map(|file| file.path()).collect())
}

/// Fails if a file could not be read: for callers to whom half an answer is none.
fn require_read(report: &Report) -> Result<()> {
    let findings = report
        .findings
        .iter()
        .map(|found| format!("{}: {}; {}", found.place(), found.message, found.help));
    let first = report.failures.iter().cloned().chain(findings).next();
    first.map_or(Ok(()), |cause| {
        Err(Error::Unread(format!("cannot check the keys of every file: {cause}")))
    })
}
