//! Holds a write that is staged, but not yet committed, against a constraint.

use std::collections::HashMap;

use itertools::Itertools;
use skep_keystore::hash::hash_keys;
use skep_layout::file_name::BucketFile;
use skep_layout::{Constraint, ConstraintKind};
use skep_metastore::{Fact, ListedFile, Partition, Snapshot};
use skep_runtime::Resources;

use super::claim::{Claim, Found};
use super::reader::KeyFile;
use super::require_read;
use crate::evidence::{Evidence, Example, Row};
use crate::wording::{agreeing, counted};
use crate::{Report, Result};

/// The facts that carry the constraint's proof over to `after`, or the rows that refuse the write.
/// Only staged files are read; the others are known by their summaries.
pub fn admit(
    before: &Snapshot,
    after: &Snapshot,
    constraint: &Constraint,
    parents: &[&Snapshot],
    resources: &Resources,
) -> Result<Result<Vec<Fact>, String>> {
    let claim = Claim::new(after, constraint, parents, resources)?;
    let is_stored = |partition: &Partition| {
        let old = before.partition_named(&partition.name);
        partition.files.iter().map(|file| is_among(file, old)).collect_vec()
    };
    let is_local = claim.is_local();
    let concerned = after
        .partitions
        .iter()
        .filter(|partition| !is_local || is_stored(partition).contains(&false))
        .collect_vec();
    let files = claim.files(&concerned);
    let (settled, fresh): (Vec<_>, Vec<_>) = files.iter().partition(|file| was_in(before, file));

    let mut report = Report::of_troubles();
    let found = claim.examine(&fresh, &settled, false, Some(before), &mut report)?;
    require_read(&report)?;
    if !found.is_empty() {
        return Ok(Err(refusal(&claim, before, found, &files)?));
    }

    let table_fact = before.fact(&claim.subject, None).filter(|fact| fact.holds);
    let was_proven = |old: &Partition| match is_local {
        true => claim.fact_on(before, old).is_some_and(|fact| fact.holds),
        false => table_fact.is_some_and(|fact| fact.describes(old)),
    };
    let is_proven = |partition: &&Partition| {
        !is_stored(partition).contains(&true)
            || before.partition_named(&partition.name).is_some_and(was_proven)
    };
    let facts = match is_local {
        true => concerned
            .into_iter()
            .filter(is_proven)
            .map(|partition| claim.partition_fact(partition, None))
            .try_collect()?,
        false if concerned.iter().all(is_proven) => {
            vec![after.table_fact(claim.subject.clone(), true, &())?]
        }
        false => Vec::new(),
    };
    Ok(Ok(facts))
}

fn was_in(before: &Snapshot, file: &KeyFile) -> bool {
    is_among(file.listed, before.partition_named(&file.partition.name))
}

/// A staged file may have the name of an old one, but not its location.
fn is_among(file: &ListedFile, old: Option<&Partition>) -> bool {
    old.and_then(|old| old.file(&file.name)).is_some_and(|old| old.location == file.location)
}

/// Shows whole rows, as a place in a staged file means nothing to the user.
fn refusal(
    claim: &Claim<'_>,
    before: &Snapshot,
    found: Found,
    files: &[KeyFile],
) -> Result<String> {
    let files: HashMap<String, &KeyFile> = files.iter().map(|file| (file.path(), file)).collect();
    let show = |rows: &[&Row]| -> Result<String> {
        let is_stored = |row: &&Row| was_in(before, files[row.path.as_str()]);
        let mut may_be_merged = rows.len() > 1 && !rows.iter().any(is_stored);
        let mut lines = Vec::new();
        for row in rows {
            let file = files[row.path.as_str()];
            let text = claim.reader.row_text(&claim.reader.describe(file), row.number)?;
            let mut place = is_stored(row).then(|| Row::clone(row));
            if may_be_merged {
                place = place_before_merging(claim, before, file, row.number)?;
                may_be_merged = place.is_none();
            }
            lines.push(match (place, file.partition.name.as_str()) {
                (Some(place), _) => format!("\n    stored: ({text}) at {place}"),
                (None, "") => format!("\n    new: ({text})"),
                (None, partition) => format!("\n    new: ({text}) in {partition}"),
            });
        }
        Ok(lines.concat())
    };
    let Evidence { duplicates, orphans, nulls } = Evidence::merged(found.into_values());
    let Constraint { name, kind, columns, .. } = claim.constraint;
    let mut text = format!(
        "nothing was written to {}, as its {kind} `{name}` ({}) would not hold: ",
        claim.snapshot.table.name,
        columns.join(", ")
    );
    let (cause, examples, way_out) = match (nulls.first(), kind) {
        (Some(first), _) => {
            let count = nulls.iter().map(|file| file.nulls.count).sum();
            let row = Row { path: first.path.clone(), number: first.nulls.first };
            let example = Example { row, twin: None, key: "the first".to_owned() };
            (
                format!("{} {} a NULL key", counted(count, "row"), agreeing(count, "has", "have")),
                vec![example],
                "fill in the key",
            )
        }
        (None, ConstraintKind::ForeignKey { parent, .. }) => {
            let rows = format!(
                "{} {}",
                counted(orphans.count, "row"),
                agreeing(orphans.count, "has", "have")
            );
            (
                format!("{rows} no match in {parent}"),
                orphans.examples,
                "load the rows referred to first",
            )
        }
        (None, _) => {
            let way_out = "remove the duplicates, or let the newest win with `skep load --upsert` or `--keep-latest COLUMN`";
            (counted(duplicates.count, "duplicate key"), duplicates.examples, way_out)
        }
    };
    text += &cause;
    for Example { row, twin, key } in &examples {
        text += &format!("\n  {key}:");
        text += &show(&twin.iter().map(|(twin, _)| twin).chain([row]).collect_vec())?;
    }
    Ok(format!("{text}\n  help: {way_out}"))
}

/// Where a row of a staged file is stored now, if an append merged it in from an old bucket file.
fn place_before_merging(
    claim: &Claim<'_>,
    before: &Snapshot,
    staged: &KeyFile,
    number: u64,
) -> Result<Option<Row>> {
    let Claim { reader, resources, .. } = claim;
    let Some(partition) = before.partition_named(&staged.partition.name) else {
        return Ok(None);
    };
    let (mut hash, described) = (None, reader.describe(staged));
    reader.read(&described, resources, |first_row, keys| {
        if (first_row..first_row + keys[0].len() as u64).contains(&number) {
            hash = Some(hash_keys(keys)?[(number - first_row) as usize]);
        }
        Ok(())
    })?;
    let text = reader.row_text(&described, number)?;
    let bucket_of = |name: &str| BucketFile::parse(name).map(|name| name.bucket);
    let bucket = bucket_of(staged.listed.location.name());
    for old in KeyFile::all_of(before, partition)
        .filter(|old| bucket_of(old.listed.location.name()) == bucket)
    {
        let (mut found, described) = (None, reader.describe(&old));
        reader.read(&described, resources, |first_row, keys| {
            let position = hash_keys(keys)?.into_iter().position(|known| Some(known) == hash);
            found = found.or(position.map(|row| first_row + row as u64));
            Ok(())
        })?;
        match found {
            Some(number) if reader.row_text(&described, number)? == text => {
                return Ok(Some(Row { path: old.path(), number }));
            }
            _ => {}
        }
    }
    Ok(None)
}
