//! What is wrong with a log itself, and with its delete files.

use std::collections::BTreeMap;

use itertools::Itertools;
use skep_lakehouse::{FaultKind, LakeFile, Listing, LogFault};
use skep_layout::partition::{parse_directory_value, split_directory_name};
use skep_layout::{HiveType, TableName};
use skep_metastore::{Snapshot, Subject};
use skep_runtime::Resources;

use crate::rules::{
    misplaced_row, missing_file, repeated_file, unreadable_file, unsupported_layout,
    wrong_statistics,
};
use crate::trouble::attempt;
use crate::{Finding, Report, Result, Severity};

pub(crate) fn findings(snapshot: &Snapshot, lake: &Listing) -> Vec<Finding> {
    let table = &snapshot.table.name;
    let faults = lake.faults.iter().map(|fault| finding(table, fault));
    faults.chain(lake.files.iter().filter_map(|file| in_other_directory(table, file))).collect()
}

/// Those because of which no key can be proven.
pub(crate) fn gaps(snapshot: &Snapshot) -> impl Iterator<Item = Finding> {
    let faults = snapshot.lake.iter().flat_map(|lake| &lake.faults);
    faults
        .filter(|fault| {
            matches!(fault.kind, FaultKind::Missing | FaultKind::Malformed | FaultKind::Repeated)
        })
        .map(|fault| finding(&snapshot.table.name, fault))
}

fn finding(table: &TableName, fault: &LogFault) -> Finding {
    let (rule, help) = match fault.kind {
        FaultKind::Repeated => (
            &repeated_file::RULE,
            "roll the table back to before it was added again, or remove it from the table and add it once",
        ),
        FaultKind::Missing => (
            &missing_file::RULE,
            "restore the file, or roll the table back to a snapshot without it",
        ),
        FaultKind::Malformed => (&unreadable_file::RULE, ""),
        FaultKind::WrongStatistics => (
            &wrong_statistics::RULE,
            "have its engine write the manifests again, as Spark's `rewrite_manifests` does",
        ),
        FaultKind::Unsupported | FaultKind::Untested => (
            &unsupported_layout::RULE,
            "its rows are read and its other claims are tested; allow this rule if that is enough",
        ),
    };
    let finding = Finding {
        file: fault.path.clone(),
        snapshot: fault.snapshot,
        may_be_sound: !help.is_empty(),
        ..Finding::new(rule, table, fault.count, &fault.message, help)
    };
    finding.with_examples(fault.examples.clone())
}

/// Delta's files need not hold the partition columns, so the directory is all that can gainsay the log.
fn in_other_directory(table: &TableName, file: &LakeFile) -> Option<Finding> {
    let directories =
        file.path.rsplit_once('/').filter(|_| file.mapping.constants_win)?.0.split('/');
    let (name, text, stated) =
        directories.filter_map(split_directory_name).find_map(|(name, text)| {
            // A directory spells a time in its writer's zone, and bytes in its writer's way.
            let is_plain =
                |data_type: &HiveType| !matches!(data_type, HiveType::Timestamp | HiveType::Binary);
            let field = file.mapping.fields.iter().find(|field| {
                field.name.eq_ignore_ascii_case(&name) && is_plain(&field.data_type)
            })?;
            let stated = file.mapping.constant(&field.name)?;
            let differs = parse_directory_value(&field.column(), &text)
                .is_ok_and(|value| value != *stated && !value.is_null());
            differs.then_some((name, text, stated))
        })?;
    let message = format!("the log gives its rows {name}={stated}, but its directory says {text}");
    let finding = Finding::new(
        &misplaced_row::RULE,
        table,
        file.claims.rows.unwrap_or(1) as u64,
        message,
        "",
    );
    Some(Finding { severity: Severity::Warning, ..finding.in_file(&file.path) })
}

/// Reads the delete files that no check has read.
pub(crate) fn check_deletes(
    snapshot: &Snapshot,
    lake: &Listing,
    full: bool,
    resources: &Resources,
    report: &mut Report,
) -> Result<()> {
    let fact = snapshot.fact(&Subject::Deletes, None).filter(|_| !full);
    let mut counts: BTreeMap<u64, u64> =
        fact.map(|fact| fact.payload()).transpose()?.unwrap_or_default();
    let (table, known) = (&snapshot.table.name, counts.len());
    let new =
        lake.delete_files.iter().filter(|file| !counts.contains_key(&file.digest())).collect_vec();
    let read = resources
        .run_units(&new, |file| attempt(&file.location, file.count().map_err(Into::into)))?;
    for (file, count) in new.into_iter().zip(read) {
        match count {
            Ok(count) => drop(counts.insert(file.digest(), count)),
            Err(trouble) => report.give_up(table, "", &file.path, &file.location, &trouble),
        }
    }
    let is_news = counts.len() > known;
    let mut live = BTreeMap::new();
    for (file, &count) in
        lake.delete_files.iter().filter_map(|file| Some((file, counts.get(&file.digest())?)))
    {
        live.insert(file.digest(), count);
        let refuted = Vec::from_iter((file.stated_rows != count as i64).then(|| {
            format!("the log counts {} deletes, but there are {count}", file.stated_rows)
        }));
        report.findings.extend(
            wrong_statistics::fault("the log", &refuted)
                .map(|fault| wrong_statistics::finding(table, &fault).in_file(&file.path)),
        );
    }
    if is_news {
        report.proofs.facts.push(snapshot.table_fact(Subject::Deletes, true, &live)?);
    }
    Ok(())
}
