//! Finds, from summaries alone, the hashes that occur twice and the files that hold them.

use std::ops::RangeInclusive;
use std::sync::Arc;

use hashbrown::HashSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_runtime::{Resources, Unit};

use super::reader::KeyFile;
use super::sealed::words;
use super::segment::{range_size, read_ranges};
use super::sorted::{HashFilter, piece, repeated};
use super::span::Span;
use super::store::{Home, Sources, Store};
use crate::{Error, Report, Result};

/// The rows whose values must be compared.
pub(super) struct Suspects<'a> {
    /// `None` when there are too many to hold: every row of `files` is then suspect.
    pub hashes: Option<HashFilter>,
    pub files: Vec<&'a KeyFile>,
}

/// Looks for keys of `fresh` files that occur again in `fresh` or `settled` ones.
pub(super) fn find<'a>(
    store: &mut Store<'_>,
    fresh: &[&'a KeyFile],
    settled: &[&'a KeyFile],
    resources: &Resources,
    report: &mut Report,
) -> Result<Suspects<'a>> {
    store.complete(fresh, report)?;
    let fresh = fresh.iter().copied().filter(|file| store.count(&[file]) > 0).collect_vec();
    let groups: HashSet<_> = fresh.iter().map(|file| file.group).collect();
    let span_of = |file: &KeyFile| store.get(file).map(|stored| stored.summary.span);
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
fn plan(store: &Store<'_>, files: &[&KeyFile], resources: &Resources) -> Vec<RangeUnit> {
    // A pack holds all groups together, and would be read once for each.
    let mut stored = files.iter().filter_map(|file| store.get(file));
    let any_packed = stored.any(|stored| matches!(stored.home, Home::Pack(..)));
    let group = |file: &KeyFile| (!any_packed).then_some(file.group);
    let files = files.iter().copied().sorted_by_key(|file| group(file)).collect_vec();
    let mut units = Vec::new();
    for files in files.chunk_by(|a, b| group(a) == group(b)) {
        let sources = Arc::new(store.sources(files));
        let parts = store.count(files).div_ceil(range_size(sources.runs.len(), resources));
        let unit = |part| RangeUnit {
            sources: Arc::clone(&sources),
            range: piece(&(0..=u64::MAX), part, parts),
            most: 0,
        };
        units.extend((0..parts).map(unit));
    }
    units
}

/// Finds the repeated hashes in one range of some summaries.
#[derive(Serialize, Deserialize)]
pub struct RangeUnit {
    sources: Arc<Sources>,
    range: RangeInclusive<u64>,
    most: usize,
}

impl Unit for RangeUnit {
    const KIND: &'static str = "key-range";
    /// `None` if there are more than the most.
    type Output = Option<Vec<u64>>;
    type Error = Error;

    fn run(self, _: &Resources) -> Result<Self::Output> {
        let Sources { runs, packs } = &*self.sources;
        let loose = read_ranges(runs, &self.range)?;
        let packed: Vec<_> =
            packs.iter().map(|(pack, asked)| pack.sorted(asked, &self.range)).try_collect()?;
        let runs = loose.iter().map(|bytes| words(bytes)).chain(packed.iter().map(Vec::as_slice));
        let repeats = repeated(&runs.collect_vec(), &self.range);
        Ok((repeats.len() <= self.most).then_some(repeats))
    }
}
