//! What the files of a partition with misplaced rows do fit.

use itertools::Itertools;
use skep_layout::{Bucketing, HiveType, TableSpec};
use skep_metastore::Partition;
use skep_runtime::Resources;
use skep_table::TableReader;

use super::files::{Files, Sample, bucket_of};
use super::search::{Fit, Layout, Search, Term};
use crate::Result;
use crate::wording::counted;

/// The most keys of one width that are tried for one partition.
const MOST_KEYS: usize = 2000;
/// The most layouts that fit the sample and are then held against every row.
const MOST_READINGS: usize = 4;
const SHOWN_NAMES: usize = 3;

/// A clause to follow the finding's message. There is none for a few rows astray.
pub(crate) fn placement(
    spec: &TableSpec,
    reader: &TableReader,
    bucketing: &Bucketing,
    partition: &Partition,
    resources: &Resources,
) -> Result<Option<String>> {
    let files = Files::of(reader, [partition], resources);
    let columns = spec.columns_named(&bucketing.columns)?;
    let key = columns.iter().map(Term::stored).collect();
    let declared = Layout { key, hash: bucketing.hash, count: bucketing.count };

    let sample = files.sample(columns)?;
    let fits = search(&files, &sample, &declared, (1..=declared.key.len()).rev())?;
    if let Some(fit) = first_to_hold(&files, &fits, &declared)? {
        return Ok(Some(fit));
    }
    if let Some(names) = other_names(&files, &sample, &declared)? {
        return Ok(Some(names));
    }
    if fits.iter().any(|fit| fit.layout == declared) {
        return Ok(None);
    }
    let sample = files.sample(files.primitive_columns())?;
    first_to_hold(&files, &search(&files, &sample, &declared, 1..=3)?, &declared)
}

fn search(
    files: &Files,
    sample: &Sample,
    declared: &Layout,
    widths: impl Iterator<Item = usize>,
) -> Result<Vec<Fit>> {
    let (mut search, mut fits) = (Search::new(files, sample, Some(declared.count))?, Vec::new());
    for width in widths {
        fits.extend(search.keys_of(width, MOST_KEYS)?.into_iter().flatten());
    }
    Ok(fits)
}

/// Of the layouts that fit every row, the one that is most like the declared one.
fn first_to_hold(files: &Files, fits: &[Fit], declared: &Layout) -> Result<Option<String>> {
    let others = fits.iter().filter(|fit| fit.is_exact && fit.convinces && fit.layout != *declared);
    let others = others.map(|fit| (&fit.layout, differences(&fit.layout, declared)));
    let others = others.sorted_by_key(|(layout, differences)| {
        differences.len() + usize::from(layout.hash != declared.hash)
    });
    'layouts: for (layout, differences) in others.take(MOST_READINGS) {
        for file in &files.list {
            if layout.tally(files, file)?.misplaced > 0 {
                continue 'layouts;
            }
        }
        let with = if differences.is_empty() { "" } else { " with " };
        return Ok(Some(format!(
            "the files fit {}{with}{}",
            layout.hash,
            differences.join(" and ")
        )));
    }
    Ok(None)
}

fn differences(layout: &Layout, declared: &Layout) -> Vec<String> {
    let mut differences = Vec::new();
    if layout.count != declared.count {
        differences.push(counted(layout.count.into(), "bucket"));
    }
    let is_same_key = layout.names() == declared.names();
    if !is_same_key {
        differences.push(format!("the key ({})", layout.names().join(", ")));
    }
    for term in layout.key.iter().filter(|term| term.is_retyped()) {
        let name = match &term.taken_as {
            HiveType::Varchar(_) => "VARCHAR".to_owned(),
            other => other.to_string().to_uppercase(),
        };
        differences.push(match layout.key.len() {
            1 if is_same_key && name == "INT" => "an INT key".to_owned(),
            1 if is_same_key => format!("a {name} key"),
            _ => format!("`{}` as {name}", term.column.name),
        });
    }
    differences
}

/// Each file may hold one whole bucket of the declared layout, under another bucket's name.
fn other_names(files: &Files, sample: &Sample, declared: &Layout) -> Result<Option<String>> {
    let buckets = declared.buckets(sample.rows.columns())?.unwrap_or_default();
    let is_one_bucket =
        sample.files.iter().all(|(rows, _)| buckets[rows.clone()].iter().all_equal());
    if !is_one_bucket || sample.files.iter().all(|(rows, named)| buckets[rows.start] == *named) {
        return Ok(None);
    }
    let mut held = Vec::new();
    for file in &files.list {
        let tally = declared.tally(files, file)?;
        match tally.only_bucket {
            Some(bucket) => held.push((file, bucket)),
            None if tally.rows == 0 => {}
            None => return Ok(None),
        }
    }
    let names = held.iter().map(|(file, bucket)| (bucket_of(file), *bucket)).unique().collect_vec();
    if !(names.iter().map(|pair| pair.0).all_unique()
        && names.iter().map(|pair| pair.1).all_unique())
    {
        return Ok(None);
    }
    held.retain(|(file, bucket)| bucket_of(file) != *bucket);
    let shown = held.iter().take(SHOWN_NAMES);
    let shown =
        shown.map(|(file, bucket)| format!("{} holds bucket {bucket}", file.name())).join(", ");
    let more = if held.len() > SHOWN_NAMES { ", …" } else { "" };
    Ok(Some(format!("the files fit, but their names are in the wrong order: {shown}{more}")))
}
