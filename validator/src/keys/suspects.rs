//! Finds, from summaries alone, the hashes that occur twice and the files that hold them.

use std::cell::LazyCell;

use hashbrown::HashSet;
use itertools::Itertools;
use skep_keystore::{HashFilter, Span};
use skep_runtime::Resources;

use super::reader::KeyFile;
use super::summaries::{Summaries, ids};
use crate::{Report, Result};

/// The rows whose values must be compared.
pub(super) struct Suspects<'a> {
    /// `None` when there are too many to hold: every row of `files` is then suspect.
    pub hashes: Option<HashFilter>,
    pub files: Vec<&'a KeyFile<'a>>,
}

/// Looks for keys of `fresh` files that occur again in `fresh` or `settled` ones.
pub(super) fn find<'a>(
    store: &mut Summaries<'_>,
    fresh: &[&'a KeyFile<'a>],
    settled: &[&'a KeyFile<'a>],
    resources: &Resources,
    report: &mut Report,
) -> Result<Suspects<'a>> {
    store.complete(fresh, report)?;
    let has_keys = |file: &&KeyFile| store.get(file).is_some_and(|summary| summary.hashes > 0);
    let fresh = fresh.iter().copied().filter(has_keys);
    let span_of = |file: &KeyFile| store.get(file).map(|summary| summary.span);
    // A first load has no settled files to hold against them.
    let groups = LazyCell::new(|| fresh.clone().map(|file| file.group).collect::<HashSet<_>>());
    let span =
        LazyCell::new(|| fresh.clone().filter_map(span_of).fold(Span::default(), Span::joined));
    let may_clash = |file: &&KeyFile| {
        groups.contains(&file.group) && span_of(file).is_none_or(|its| its.overlaps(*span))
    };
    let mut all = settled.iter().copied().filter(may_clash).collect_vec();
    let old = all.len();
    all.extend(fresh);
    let (settled, fresh) = all.split_at(old);

    let most = HashFilter::most(resources);
    // A few new keys are looked up in the old summaries; many are compared range by range.
    let compared = if store.count(fresh) <= (most as u64).min(store.count(settled) / 4) {
        let new = HashFilter::new(store.hashes(fresh, report)?);
        let holders = store.holding(settled, &new, report)?;
        if !holders.is_empty() {
            return Ok(Suspects { hashes: Some(new), files: [&holders, fresh].concat() });
        }
        fresh
    } else {
        store.complete(settled, report)?;
        &all[..]
    };

    let Some(repeats) = repeats_among(store, compared, most, resources)? else {
        return Ok(Suspects { hashes: None, files: all });
    };
    let (is_clean, hashes) = (repeats.is_empty(), HashFilter::new(repeats));
    let files = match is_clean {
        true => Vec::new(),
        false => store.holding(compared, &hashes, report)?,
    };
    Ok(Suspects { hashes: Some(hashes), files })
}

/// The hashes that occur twice, unless they pass their unit's share of `most`. There is a unit for each
/// group of files, such as a bucket, or for each hash range of a large one.
fn repeats_among(
    store: &Summaries<'_>,
    files: &[&KeyFile],
    most: usize,
    resources: &Resources,
) -> Result<Option<Vec<u64>>> {
    // A pack holds all groups together, and would be read once for each.
    let any_packed = files.iter().any(|file| store.store.is_packed(file.id));
    let group = |file: &KeyFile| (!any_packed).then_some(file.group);
    let mut files = files.to_vec();
    // A segment's files stay together, so that it is opened once.
    files
        .sort_unstable_by(|a, b| (group(a), &a.partition.name).cmp(&(group(b), &b.partition.name)));
    let (mut groups, mut repeats) =
        (files.chunk_by(|a, b| group(a) == group(b)).peekable(), Vec::new());
    while groups.peek().is_some() {
        let (mut units, mut count) = (Vec::new(), 0);
        while let Some(files) = groups.next_if(|_| count < store.store.files_at_once()) {
            units.extend(store.store.range_units(&ids(files), resources));
            count += files.len();
        }
        let most_each = most.saturating_mul(count) / files.len() / units.len().max(1);
        units.iter_mut().for_each(|unit| unit.most = most_each);
        for found in resources.distribute(units)? {
            let Some(found) = found else { return Ok(None) };
            repeats.extend(found);
        }
    }
    Ok(Some(repeats))
}
