//! Decides what to read, and holds what is then known against the rules.

use std::borrow::Cow;

use itertools::Itertools;
use skep_layout::TableSpec;
use skep_metastore::{FileProof, ListedFile, Partition, Snapshot, Verdict};
use skep_runtime::Resources;
use skep_table::TableReader;

use crate::rules::{
    self, misplaced_row, schema_mismatch, unportable_key, unsorted_file, unsupported_layout,
    wrong_statistics,
};
use crate::scan::{FileToScan, ScanUnit, Scanned};
use crate::shares::{readers, shares};
use crate::trouble::Trouble;
use crate::{Error, Finding, Group, Report, Result, diagnosis, keys, lake};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// With none, all are checked, and each file that is read is read whole.
    pub groups: Vec<Group>,
    /// Read everything again, whatever is proven.
    pub full: bool,
}

impl Options {
    /// The rules on files, placement and order.
    pub fn layout() -> Self {
        Self { groups: vec![Group::Files, Group::Placement, Group::Order], full: false }
    }

    pub fn includes(&self, group: Group) -> bool {
        self.groups.is_empty() || self.groups.contains(&group)
    }
}

/// Checks all but the indexes. `parents` are the whole tables that its foreign keys refer to.
pub fn check(
    snapshot: &Snapshot,
    options: &Options,
    parents: &[&Snapshot],
    resources: &Resources,
) -> Result<Report> {
    let mut report = Report::default();
    let reader = match skep_table::admit(snapshot) {
        Ok(reader) => reader,
        Err(unreadable) => {
            report.findings.extend(unsupported_layout::findings(&unreadable));
            return Ok(report);
        }
    };
    let mut snapshot = Cow::Borrowed(snapshot);
    if Options::layout().groups.iter().any(|&group| options.includes(group)) {
        if read_files(&snapshot, &reader, options, resources, &mut report)? {
            snapshot.to_mut().apply(&report.proofs);
        }
        report_layout(&snapshot, &reader, options, &mut report);
    }
    if let Some(log) = snapshot.lake.as_ref().filter(|_| options.includes(Group::Files)) {
        lake::check_deletes(&snapshot, log, options.full, resources, &mut report)?;
    }
    if options.includes(Group::Keys) {
        for constraint in &snapshot.table.spec.constraints {
            let checked =
                keys::check(&snapshot, constraint, parents, options.full, resources, &mut report);
            resources.check_cancelled()?;
            report.failures.extend(checked.err().map(|failure| failure.to_string()));
        }
    }
    if snapshot.lake.is_some() {
        lake::annotate(&snapshot, &mut report.findings);
    }
    report.findings.sort_by(|a, b| (&a.partition, &a.file).cmp(&(&b.partition, &b.file)));
    Ok(report)
}

/// The errors in the files, placement and order of the named partitions.
pub fn layout_errors(
    snapshot: &Snapshot,
    partitions: &[&str],
    resources: &Resources,
) -> Result<Vec<Finding>> {
    let names: std::collections::HashSet<&str> = partitions.iter().copied().collect();
    let mut narrowed = snapshot.clone();
    narrowed.partitions.retain(|partition| names.contains(partition.name.as_str()));
    let Report { mut findings, failures, .. } =
        check(&narrowed, &Options::layout(), &[], resources)?;
    findings.retain(|finding| {
        finding.is_error() && names.contains(finding.partition.as_deref().unwrap_or_default())
    });
    failures.into_iter().next().map_or(Ok(findings), |failure| Err(Error::Unread(failure)))
}

/// Reads the files whose proofs do not answer what is asked. False if there are none.
fn read_files(
    snapshot: &Snapshot,
    reader: &TableReader,
    options: &Options,
    resources: &Resources,
    report: &mut Report,
) -> Result<bool> {
    let table = &snapshot.table;
    let files = snapshot
        .partitions
        .iter()
        .flat_map(|partition| partition.files.iter().map(move |file| (partition, file)));
    let files = files
        .filter(|(partition, file)| needs_reading(&table.spec, partition, file, options))
        .collect_vec();
    if files.is_empty() {
        return Ok(false);
    }
    let label = format!("checking {}", table.name);
    let progress =
        resources.progress(&label, Some(files.iter().map(|(_, file)| file.stamp.size).sum()));
    let unit = |files: &[(&Partition, &ListedFile)]| {
        let to_scan = |(partition, file): &(&Partition, &ListedFile)| FileToScan {
            data: reader.file(partition, file),
            bucket: claims(partition, file, options).0,
            xxh3: file.known_xxh3(),
        };
        ScanUnit {
            files: files.iter().map(to_scan).collect(),
            reader: reader.clone(),
            bucketing: files[0].0.bucketing.clone(),
            order: options.includes(Group::Order),
            whole: options.groups.is_empty()
                || (snapshot.lake.is_some() && options.includes(Group::Files)),
        }
    };
    let shares = shares(&files, resources, |(partition, file)| (&partition.name, file.stamp.size));
    let readers =
        readers(files.iter().map(|(_, file)| (&file.location, file.stamp.size)), resources);
    let scans = readers.distribute_with(shares.into_iter().map(unit).collect(), |scans| {
        scans.iter().for_each(|scan| progress.advance(scan.rows(), scan.bytes));
    })?;
    let mut scans = scans.into_iter().flatten().collect_vec();
    if snapshot.lake.is_none() {
        diagnose(snapshot, reader, &files, &mut scans, resources)?;
    }

    for ((partition, file), scan) in files.into_iter().zip(scans) {
        report.note_rows(&file.location, scan.rows());
        let Scanned { proof, is_corrupt, .. } = scan;
        if is_corrupt {
            report.proofs.add_corrupt_file(partition, file);
        }
        let proof = proof.unwrap_or_else(|trouble| {
            report.give_up(
                &table.name,
                &partition.name,
                &partition.path_of(&file.name),
                &file.location,
                &trouble,
            );
            FileProof::default().with_faults(trouble.to_fault())
        });
        if !(proof.faults.is_none() && report.gave_up_on(&file.location)) {
            report.proofs.add_file(partition, file, proof);
        }
    }
    Ok(true)
}

/// The bucket to check a file's rows against, and whether to check their order.
fn claims(partition: &Partition, file: &ListedFile, options: &Options) -> (Option<u32>, bool) {
    let Some(bucketing) = &partition.bucketing else { return (None, false) };
    let bucket = file.bucket.map(|name| name.bucket).filter(|&bucket| bucket < bucketing.count);
    (bucket.filter(|_| options.includes(Group::Placement)), options.includes(Group::Order))
}

fn needs_reading(
    spec: &TableSpec,
    partition: &Partition,
    file: &ListedFile,
    options: &Options,
) -> bool {
    let (bucket, order) = claims(partition, file, options);
    match &file.proof {
        Some(proof) if file.lake.is_some() && proof.faults.is_none() => {
            options.full || (options.includes(Group::Files) && file.survey(spec).is_none())
        }
        // It is a stray file, whatever it holds.
        _ if partition.bucketing.is_some() && file.bucket.is_none() => false,
        Some(proof) if proof.is_partial && options.groups.is_empty() => true,
        // Reading only some columns could pass over the fault, and so clear it.
        Some(proof) if proof.faults.is_some() => options.full && options.groups.is_empty(),
        Some(_)
            if options.groups.is_empty()
                && file.known_xxh3().is_none()
                && file.survey(spec).is_none() =>
        {
            true
        }
        Some(proof) if !options.full => {
            (bucket.is_some() && proof.placement.is_none()) || (order && proof.order.is_none())
        }
        _ => true,
    }
}

/// Adds, to each fault just found, what the files do fit. A diagnosis that fails is left out.
fn diagnose(
    snapshot: &Snapshot,
    reader: &TableReader,
    files: &[(&Partition, &ListedFile)],
    scans: &mut [Scanned],
    resources: &Resources,
) -> Result<()> {
    let spec = &snapshot.table.spec;
    let is_broken = |verdict: &Option<Verdict>| matches!(verdict, Some(Verdict::Broken(_)));
    let proofs = files
        .iter()
        .zip(scans)
        .filter_map(|(place, scan)| Some((place, scan.proof.as_mut().ok()?)));
    let mut broken = proofs
        .filter(|(_, proof)| is_broken(&proof.placement) || is_broken(&proof.order))
        .collect_vec();
    let partitions = broken.chunk_by_mut(|(a, _), (b, _)| a.0.name == b.0.name).collect_vec();
    resources
        .run_units(partitions, |files| {
            let partition = files[0].0.0;
            let Some(bucketing) = &partition.bucketing else { return Ok(()) };
            let fit = std::cell::LazyCell::new(|| {
                diagnosis::placement(spec, reader, bucketing, partition, resources).ok().flatten()
            });
            for ((_, file), proof) in files {
                if let Some(Verdict::Broken(fault)) = &mut proof.placement {
                    fault.message.extend(fit.iter().map(|fit| format!("; {fit}")));
                }
                if let Some(Verdict::Broken(fault)) = &mut proof.order {
                    let fit = diagnosis::order(
                        spec,
                        reader,
                        bucketing,
                        &reader.file(partition, file),
                        resources,
                    )
                    .ok()
                    .flatten();
                    fault.message.extend(fit.map(|fit| format!("; {fit}")));
                }
            }
            Ok(resources.check_cancelled()?)
        })
        .map(drop)
}

/// The findings that follow from the listing and the proofs, old and new alike.
fn report_layout(
    snapshot: &Snapshot,
    reader: &TableReader,
    options: &Options,
    report: &mut Report,
) {
    let table = &snapshot.table.name;
    if options.includes(Group::Files) {
        report.findings.extend(rules::on_files(snapshot, reader));
    }
    if options.includes(Group::Placement) && snapshot.lake.is_none() {
        report.findings.extend(unportable_key::find(&snapshot.table));
    }
    for partition in &snapshot.partitions {
        for file in &partition.files {
            let Some(proof) = &file.proof else { continue };
            let mut found = Vec::new();
            for (rule, fault) in proof.faults.as_deref().into_iter().flatten() {
                if proof.rows > 0 {
                    let finding = schema_mismatch::finding(table, fault.count, &fault.message);
                    found.push(finding.with_examples(fault.examples.clone()));
                } else {
                    let trouble = Trouble::from_fault(rule, fault);
                    report.give_up(
                        table,
                        &partition.name,
                        &partition.path_of(&file.name),
                        &file.location,
                        &trouble,
                    );
                }
            }
            if let (Some(Verdict::Broken(fault)), true) =
                (&proof.placement, options.includes(Group::Placement))
            {
                found.push(misplaced_row::finding(table, fault));
            }
            if let (Some(Verdict::Broken(fault)), true) =
                (&proof.order, options.includes(Group::Order))
            {
                found.push(unsorted_file::finding(table, fault));
            }
            let refuted = proof.survey.as_ref().and_then(|survey| survey.wrong_statistics.as_ref());
            found.extend(
                refuted
                    .filter(|_| options.includes(Group::Files))
                    .map(|fault| wrong_statistics::finding(table, fault)),
            );
            let placed = |finding: Finding| {
                finding.in_partition(&partition.name).in_file(&partition.path_of(&file.name))
            };
            report.findings.extend(found.into_iter().map(placed));
        }
    }
}
