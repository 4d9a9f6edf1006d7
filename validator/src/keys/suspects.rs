//! Finds, from summaries alone, the hashes that occur twice and the files that hold them.

use hashbrown::HashSet;
use itertools::Itertools;
use skep_keystore::{HashFilter, RangeUnit, Span};
use skep_runtime::Resources;

use super::reader::KeyFile;
use super::summaries::{Summaries, ids};
use crate::{Report, Result};

/// The rows whose values must be compared.
pub(super) struct Suspects<'a> {
    /// `None` when there are too many to hold: every row of `files` is then suspect.
    pub hashes: Option<HashFilter>,
    pub files: Vec<&'a KeyFile>,
}

/// Looks for keys of `fresh` files that occur again in `fresh` or `settled` ones.
pub(super) fn find<'a>(
    store: &mut Summaries<'_>,
    fresh: &[&'a KeyFile],
    settled: &[&'a KeyFile],
    resources: &Resources,
    report: &mut Report,
) -> Result<Suspects<'a>> {
    store.complete(fresh, report)?;
    let fresh = fresh.iter().copied().filter(|file| store.count(&[file]) > 0).collect_vec();
    let groups: HashSet<_> = fresh.iter().map(|file| file.group).collect();
    let span_of = |file: &KeyFile| store.get(file).map(|summary| summary.span);
    let span = fresh.iter().filter_map(|file| span_of(file)).fold(Span::default(), Span::joined);
    let may_clash = |file: &&KeyFile| {
        groups.contains(&file.group) && span_of(file).is_none_or(|its| its.overlaps(span))
    };
    let settled = settled.iter().copied().filter(may_clash).collect_vec();
    let all = [&settled[..], &fresh].concat();

    let most = HashFilter::most(resources);
    // A few new keys are looked up in the old summaries; many are compared range by range.
    let compared = if store.count(&fresh) <= (most as u64).min(store.count(&settled) / 4) {
        let new = HashFilter::new(store.hashes(&fresh, report)?);
        let holders = store.holding(&settled, &new, report)?;
        if !holders.is_empty() {
            return Ok(Suspects { hashes: Some(new), files: [holders, fresh].concat() });
        }
        &fresh
    } else {
        store.complete(&settled, report)?;
        &all
    };

    let mut units = plan(store, compared, resources);
    let most_each = most / units.len().max(1);
    units.iter_mut().for_each(|unit| unit.most = most_each);
    let Some(repeats) = resources.distribute(units)?.into_iter().collect::<Option<Vec<_>>>() else {
        return Ok(Suspects { hashes: None, files: all });
    };
    let hashes = HashFilter::new(repeats.concat());
    let files = match repeats.iter().all(Vec::is_empty) {
        true => Vec::new(),
        false => store.holding(compared, &hashes, report)?,
    };
    Ok(Suspects { hashes: Some(hashes), files })
}

/// One unit for each group of files, such as a bucket, or for each hash range of a large one.
fn plan(store: &Summaries<'_>, files: &[&KeyFile], resources: &Resources) -> Vec<RangeUnit> {
    // A pack holds all groups together, and would be read once for each.
    let any_packed = files.iter().any(|file| store.store.is_packed(file.id));
    let group = |file: &KeyFile| (!any_packed).then_some(file.group);
    let files = files.iter().copied().sorted_by_key(|file| group(file)).collect_vec();
    let groups = files.chunk_by(|a, b| group(a) == group(b));
    groups.flat_map(|files| store.store.range_units(&ids(files), resources)).collect()
}
