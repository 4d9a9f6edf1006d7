//! Sets of row numbers.

use std::ops::Range;

/// Row numbers, as ascending ranges that neither touch nor overlap.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct RowSet(Vec<Range<u64>>);

impl FromIterator<Range<u64>> for RowSet {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let joined = next.start <= kept.end;
            if joined {
                kept.end = kept.end.max(next.end);
            }
            joined
        });
        Self(ranges)
    }
}

impl FromIterator<u64> for RowSet {
    fn from_iter<I: IntoIterator<Item = u64>>(rows: I) -> Self {
        rows.into_iter().map(|row| row..row.saturating_add(1)).collect()
    }
}

impl From<Range<u64>> for RowSet {
    fn from(range: Range<u64>) -> Self {
        std::iter::once(range).collect()
    }
}

impl RowSet {
    pub fn all() -> Self {
        (0..u64::MAX).into()
    }

    pub fn ranges(&self) -> &[Range<u64>] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|range| range.end - range.start).sum()
    }

    fn clipped(&self, window: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let first = self.0.partition_point(|range| range.end <= window.start);
        let inside = self.0[first..].iter().take_while(move |range| range.start < window.end);
        inside.map(move |range| range.start.max(window.start)..range.end.min(window.end))
    }

    /// The rows inside `window`, numbered from its start.
    pub fn within(&self, window: Range<u64>) -> Self {
        let first = window.start;
        self.clipped(window).map(|range| range.start - first..range.end - first).collect()
    }

    pub fn intersect(&self, other: &Self) -> Self {
        other.0.iter().flat_map(|window| self.clipped(window.clone())).collect()
    }
}

/// Hands out the rows of a set from first to last.
pub struct Walk {
    /// In descending order, so that the next range is the last.
    left: Vec<Range<u64>>,
}

impl Walk {
    pub fn new(rows: &RowSet) -> Self {
        Self { left: rows.0.iter().rev().cloned().collect() }
    }

    pub fn next_row(&self) -> Option<u64> {
        self.left.last().map(|range| range.start)
    }

    /// The next run of neighbouring rows, of at most `most`.
    pub fn run(&mut self, most: usize) -> Option<Range<u64>> {
        let range = self.left.last_mut().filter(|_| most > 0)?;
        let run = range.start..range.end.min(range.start.saturating_add(most as u64));
        range.start = run.end;
        if range.is_empty() {
            self.left.pop();
        }
        Some(run)
    }

    pub fn numbers(&mut self, count: usize, first_row: u64) -> Vec<u64> {
        let mut numbers = Vec::with_capacity(count);
        while let Some(run) = self.run(count - numbers.len()) {
            numbers.extend(first_row + run.start..first_row + run.end);
        }
        numbers
    }
}
