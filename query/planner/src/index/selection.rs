//! Narrows a scan to the rows that indexes say may pass its filters.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use datafusion::logical_expr::TableScan;
use itertools::Itertools;
use skep_hiveql::settings::Setting;
use skep_indexer::Matches;
use skep_metastore::ListedFile;
use skep_storage::Location;

use super::aggregates::index_read_by;
use super::conditions::{Probe, probe};
use crate::Result;
use crate::context::Planning;
use crate::source::TableInput;

/// With more of the rows than one in this many, picking them costs more than filtering them all.
const ROWS_PER_MATCH: u64 = 3;
/// A file with more matches is read in stretches, which skip no gap of up to [`LEAST_GAP`] rows.
const MOST_SINGLE_ROWS: u64 = 1024;
const LEAST_GAP: u64 = 64;
/// To reach one row, a reader decodes a page of about this many.
const PAGE_ROWS: u64 = 16_384;
/// Fewer rows are read in no time either way.
const LEAST_ROWS_TO_WEIGH_PAGES: u64 = 8 * PAGE_ROWS;

pub(crate) struct Selection {
    pub indexes: Vec<String>,
    /// The rows to read. A file that is not here is read whole.
    pub rows: HashMap<Location, Chosen>,
}

pub(crate) struct Chosen {
    pub ranges: Vec<Range<u64>>,
    /// The rows of the pages that hold them.
    pub decoded: u64,
}

impl Chosen {
    fn new(ranges: Vec<Range<u64>>, file_rows: u64) -> Self {
        let pages =
            ranges.iter().flat_map(|rows| rows.start / PAGE_ROWS..rows.end.div_ceil(PAGE_ROWS));
        let decoded = pages.dedup().map(|page| PAGE_ROWS.min(file_rows - page * PAGE_ROWS)).sum();
        Self { ranges, decoded }
    }
}

/// `files` are those that the scan would read with no index.
pub(crate) fn select<'f>(
    scan: &TableScan,
    files: impl Iterator<Item = &'f Location>,
    planning: &Planning,
) -> Result<Option<Selection>> {
    if let Some(index) = index_read_by(scan) {
        return Ok(Some(Selection { indexes: vec![index.to_owned()], rows: HashMap::new() }));
    }
    let has_indexes =
        TableInput::of(scan).is_some_and(|input| !input.table().spec.indexes.is_empty());
    if !has_indexes || !filters_by_index(planning) {
        return Ok(None);
    }
    let base = planning.snapshot(scan)?;
    let files: HashSet<_> = files.collect();
    let is_read = |file: &ListedFile| files.contains(&file.location);
    let choose = |Matches { rows, file_rows, .. }| {
        let count = rows.count();
        let gap = if count <= MOST_SINGLE_ROWS { 0 } else { LEAST_GAP };
        Some((count, file_rows, Chosen::new(rows.ranges(gap), file_rows)))
    };
    let probe = probe(scan, &base, planning, is_read, |_| true, choose)?;
    let Some(Probe { files, indexes }) = probe else { return Ok(None) };
    let (mut rows, mut matching, mut covered) = (HashMap::new(), 0, 0);
    for (_, file, found) in files {
        let Some((count, file_rows, chosen)) = found else { continue };
        (matching, covered) = (matching + count, covered + file_rows);
        rows.insert(file.location.clone(), chosen);
    }
    let decoded: u64 = rows.values().map(|chosen| chosen.decoded).sum();
    let spread = if matching > covered.div_ceil(ROWS_PER_MATCH) {
        ""
    } else if covered >= LEAST_ROWS_TO_WEIGH_PAGES && decoded > covered / 3 * 2 {
        ", spread over most pages"
    } else {
        return Ok(Some(Selection { indexes, rows }));
    };
    planning.note(format!(
        "index {} is not used: {matching} of {covered} rows match{spread}, so a scan is cheaper",
        indexes.join(" with ")
    ));
    Ok(None)
}

/// In Hive's manual route the user copies entries to a directory and names it in a setting. Nothing
/// proves such a copy current or whole, so the setting asks for the index itself.
pub(super) fn filters_by_index(planning: &Planning) -> bool {
    planning.flag(Setting::IndexFilter)
        || !planning.settings().text(Setting::CompactIndexFile).is_empty()
}
