//! The rules `stale-index` and `wrong-index`.

use itertools::Itertools;
use skep_hiveql::print::rebuild_index;
use skep_indexer::{Coverage, Damage, Index, Mismatch};
use skep_metastore::{Proofs, Snapshot};
use skep_planner::index::stored;
use skep_validator::rules::{stale_index, wrong_index};
use skep_validator::{Finding, Report, counted};

use crate::{Result, Session};

pub(crate) fn check(
    session: &Session,
    base: &Snapshot,
    full: bool,
    report: &mut Report,
) -> Result<()> {
    for spec in &base.table.spec.indexes {
        let stored = stored(session.warehouse(), base, spec)?;
        let index = Index::new(base, spec, &stored)?;
        let mut coverages = index.coverages().collect_vec();
        let mismatches = match full {
            true => audit(session, &index, &coverages, report)?,
            false => coverages.iter().map(|_| None).collect(),
        };
        let mut refutations = Proofs::default();
        for (coverage, mismatch) in coverages.iter_mut().zip(mismatches) {
            if mismatch.is_some() {
                refutations.facts.push(index.refutation(coverage)?);
                coverage.damage = Some(Damage::Wrong);
            }
            if coverage.damage == Some(Damage::Wrong) {
                report.findings.push(wrong(&index, coverage, mismatch));
            }
        }
        if !refutations.facts.is_empty() {
            session.warehouse().record(base, refutations)?;
        }
        coverages.retain(|coverage| coverage.damage != Some(Damage::Wrong));
        report.findings.extend(stale(&index, &coverages));
    }
    Ok(())
}

fn audit(
    session: &Session,
    index: &Index,
    coverages: &[Coverage],
    report: &mut Report,
) -> Result<Vec<Option<Mismatch>>> {
    let resources = session.resources();
    let covered = || coverages.iter().flat_map(Coverage::covered);
    report.opened.extend(covered().map(|(file, rows)| (file.location.clone(), rows)));
    let bytes = covered().map(|(file, _)| file.stamp.size).sum();
    let progress = resources.progress(&format!("checking index {}", index.name()), Some(bytes));
    Ok(resources.run_units(coverages, |coverage| index.audit(coverage, resources, &progress))?)
}

/// With no mismatch at hand, it repeats what an earlier check found.
fn wrong(index: &Index, coverage: &Coverage, mismatch: Option<Mismatch>) -> Finding {
    let (fault, files) = match mismatch {
        Some(Mismatch::Files(files)) => {
            (format!("its entries differ from {}", counted(files.len() as u64, "file")), files)
        }
        Some(Mismatch::Unreadable(cause)) => (cause, Vec::new()),
        None => (Damage::Wrong.to_string(), Vec::new()),
    };
    let message = format!("index {} is wrong: {fault}", index.name());
    let table = &index.base.table.name;
    Finding::new(&wrong_index::RULE, table, files.len().max(1) as u64, message, help(index))
        .in_partition(&coverage.partition.name)
        .with_examples(files)
}

fn stale(index: &Index, coverages: &[Coverage]) -> Option<Finding> {
    let gone = index.orphans().map(|partition| format!("{} has gone", partition.name));
    let changes = coverages.iter().flat_map(changes_in).chain(gone).collect_vec();
    let message = match index.freshness() {
        freshness if !freshness.is_built => format!("index {} has never been built", index.name()),
        _ if changes.is_empty() => return None,
        freshness => format!("index {} is {freshness}", index.name()),
    };
    let table = &index.base.table.name;
    let count = changes.len().max(1) as u64;
    let finding = Finding::new(&stale_index::RULE, table, count, message, help(index));
    Some(finding.with_examples(changes.into_iter().filter(|_| index.is_built())))
}

/// A line for each file that the entries no longer describe.
fn changes_in(coverage: &Coverage) -> Vec<String> {
    let partition = coverage.partition;
    let uncovered = coverage.uncovered().map(|file| partition.path_of(&file.name)).collect_vec();
    let gone = coverage.outdated.iter().filter(|path| uncovered.binary_search(path).is_err());
    let change = |path: &String| match coverage.damage {
        Some(damage) => format!("{path} is not covered: {damage}"),
        None if coverage.outdated.binary_search(path).is_ok() => format!("{path} has changed"),
        None => format!("{path} has no entries"),
    };
    uncovered.iter().map(change).chain(gone.map(|path| format!("{path} has gone"))).collect()
}

fn help(index: &Index) -> String {
    format!("`{}`", rebuild_index(index.name(), &index.base.table.name))
}
