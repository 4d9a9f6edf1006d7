//! Tries keys, hashes and counts against the buckets that rows lie in.

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use itertools::Itertools;
use skep_ingest::convert;
use skep_layout::hash::{bucket_ids, hash_rows, hashes_to_buckets};
use skep_layout::{BucketHash, Column, HiveType, MAX_BUCKETS, TimestampUnit};
use skep_table::DataFile;

use super::files::{Files, Sample, bucket_of};
use crate::Result;

/// Nearly every wrong layout fails on this many rows.
const PROBED_ROWS: usize = 48;
const FEW_KEYS: usize = 12;
/// A layout convinces when the odds that any of those tried fits by chance are below 2^-7.
const MARGIN_BITS: f64 = 7.0;

/// A stored column, and the type by which it is hashed or sorted.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Term {
    pub column: Column,
    pub taken_as: HiveType,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Layout {
    pub key: Vec<Term>,
    pub hash: BucketHash,
    pub count: u32,
}

/// A layout that puts nine in ten of the sample's keys, or more, where they lie.
#[derive(Clone, Debug)]
pub(super) struct Fit {
    pub layout: Layout,
    pub is_exact: bool,
    pub convinces: bool,
    /// How many different keys the sample has.
    pub keys: usize,
}

/// What a layout makes of all the rows of one file.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub rows: u64,
    pub misplaced: u64,
    /// The bucket of every row, if they have the same.
    pub only_bucket: Option<u32>,
}

impl Term {
    pub fn stored(column: &Column) -> Self {
        Self { column: column.clone(), taken_as: column.data_type.clone() }
    }

    pub fn is_retyped(&self) -> bool {
        self.taken_as != self.column.data_type
    }

    /// The column as it is stored, then as the types that its writer may have declared.
    pub fn variants(column: &Column) -> impl Iterator<Item = Self> {
        use HiveType::*;
        let others = match &column.data_type {
            TinyInt | SmallInt | Int | BigInt => vec![Int, BigInt, String, SmallInt],
            String => vec![Varchar(65_535), Int, BigInt, Date],
            Varchar(_) | Char(_) | Date => vec![String],
            _ => Vec::new(),
        };
        let others = others.into_iter().filter(|other| *other != column.data_type);
        let retyped = others.map(|taken_as| Self { column: column.clone(), taken_as });
        [Self::stored(column)].into_iter().chain(retyped)
    }

    /// `None` if a value is not of that type.
    pub fn values(&self, stored: &ArrayRef) -> Option<ArrayRef> {
        if !self.is_retyped() {
            return Some(stored.clone());
        }
        let from = Some(&self.column.data_type);
        convert::exact(stored, from, &self.taken_as, TimestampUnit::Exact).ok()
    }
}

impl Layout {
    pub fn names(&self) -> Vec<String> {
        self.key.iter().map(|term| term.column.name.clone()).collect()
    }

    /// The bucket of each row, given the stored columns of the key.
    pub fn buckets(&self, stored: &[ArrayRef]) -> Result<Option<Vec<u32>>> {
        let arrays = self.key.iter().zip(stored).map(|(term, array)| term.values(array));
        let Some(arrays) = arrays.collect::<Option<Vec<_>>>() else { return Ok(None) };
        let key = self.key.iter().zip(&arrays).map(|(term, array)| (&term.taken_as, &**array));
        Ok(Some(bucket_ids(self.hash, self.count, &key.collect_vec())?))
    }

    pub fn tally(&self, files: &Files, file: &DataFile) -> Result<Tally> {
        let columns = self.key.iter().map(|term| term.column.clone()).collect_vec();
        let (mut tally, named) = (Tally::default(), bucket_of(file));
        files.read(file, &columns, |arrays| {
            let rows = arrays[0].len();
            let buckets = self.buckets(arrays)?.unwrap_or_default();
            let only = buckets.iter().copied().all_equal_value().ok();
            if rows > 0 {
                tally.only_bucket = only.filter(|_| tally.rows == 0 || only == tally.only_bucket);
            }
            tally.rows += rows as u64;
            tally.misplaced += (rows - buckets.iter().filter(|&&own| own == named).count()) as u64;
            Ok(true)
        })?;
        Ok(tally)
    }
}

pub(super) struct Search {
    terms: Vec<SampledTerm>,
    /// The bucket that each row lies in.
    buckets: Vec<u32>,
    probed_buckets: Vec<u32>,
    least_count: u32,
    /// The counts to prefer where several fit.
    likely_counts: Vec<u32>,
    tried: u32,
}

struct SampledTerm {
    term: Term,
    values: ArrayRef,
    probed: ArrayRef,
}

impl Search {
    pub fn new(files: &Files, sample: &Sample, declared_count: Option<u32>) -> Result<Self> {
        let buckets = sample
            .files
            .iter()
            .flat_map(|(rows, bucket)| rows.clone().map(|_| *bucket))
            .collect_vec();
        let probe = (0..buckets.len() as u32).step_by(buckets.len().div_ceil(PROBED_ROWS).max(1));
        let probe = UInt32Array::from_iter_values(probe);
        let mut terms = Vec::new();
        for (column, stored) in sample.columns.iter().zip(sample.rows.columns()) {
            for term in Term::variants(column) {
                if let Some(values) = term.values(stored) {
                    terms.push(SampledTerm { term, probed: take(&values, &probe, None)?, values });
                }
            }
        }
        let least_count = files.least_count();
        let likely_counts = declared_count.into_iter().chain(files.named_count());
        Ok(Self {
            terms,
            probed_buckets: probe.values().iter().map(|&row| buckets[row as usize]).collect(),
            buckets,
            least_count,
            likely_counts: likely_counts.filter(|&count| count >= least_count).collect(),
            tried: 0,
        })
    }

    /// What fits among the keys of `width` columns; `None` if those are more than `most_keys`.
    /// Keys that keep their columns' types come first.
    pub fn keys_of(&mut self, width: usize, most_keys: usize) -> Result<Option<Vec<Fit>>> {
        let is_retyped = |&term: &usize| self.terms[term].term.is_retyped();
        let all = (0..self.terms.len()).collect_vec();
        let stored = all.iter().copied().filter(|term| !is_retyped(term)).collect_vec();
        let keys =
            |terms: usize| (0..width).map(|taken| terms.saturating_sub(taken)).product::<usize>();
        let Some(terms) = [all, stored].into_iter().find(|terms| keys(terms.len()) <= most_keys)
        else {
            return Ok(None);
        };
        let keys = terms
            .into_iter()
            .permutations(width)
            .filter(|key| key.iter().map(|&term| &self.terms[term].term.column.name).all_unique())
            .sorted_by_key(|key| key.iter().filter(|term| is_retyped(term)).count());
        let mut fits = Vec::new();
        for (key, hash) in keys.cartesian_product(BucketHash::ALL) {
            self.tried += 1;
            fits.extend(self.fit(&key, hash)?);
        }
        Ok(Some(fits))
    }

    fn fit(&self, key: &[usize], hash: BucketHash) -> Result<Option<Fit>> {
        let terms = || key.iter().map(|&term| &self.terms[term]);
        let probed = terms().map(|own| (&own.term.taken_as, &*own.probed)).collect_vec();
        let probed = hash_rows(hash, &probed)?;
        if self.count_for(hash, &probed, &self.probed_buckets).is_none()
            && self.near_count(hash, &probed, &self.probed_buckets, 3, 4).is_none()
        {
            return Ok(None);
        }
        // Rows that repeat a key add no evidence.
        let values = terms().map(|own| (&own.term.taken_as, &*own.values)).collect_vec();
        let rows = hash_rows(hash, &values)?.into_iter().zip(self.buckets.iter().copied());
        let (hashes, buckets): (Vec<_>, Vec<_>) = rows.sorted_unstable().dedup().unzip();
        let exact = self.count_for(hash, &hashes, &buckets).map(|count| (count, 0));
        let Some((count, misses)) =
            exact.or_else(|| self.near_count(hash, &hashes, &buckets, 9, 10))
        else {
            return Ok(None);
        };
        // A count that only the hashes suggest uses up two keys: it is their common divisor.
        let used_up = if self.likely_counts.contains(&count) { 0 } else { 2 };
        let hits = hashes.len().saturating_sub(misses + used_up);
        let bits = hits as f64 * f64::from(count).log2()
            - misses as f64 * (hashes.len() as f64).log2().max(0.0);
        Ok(Some(Fit {
            layout: Layout { key: terms().map(|own| own.term.clone()).collect(), hash, count },
            is_exact: misses == 0,
            convinces: bits >= f64::from(self.tried).log2() + MARGIN_BITS,
            keys: hashes.len(),
        }))
    }

    /// A count fits if it divides each hash's distance from its bucket.
    fn count_for(&self, hash: BucketHash, hashes: &[i32], buckets: &[u32]) -> Option<u32> {
        let mut divisor = 0;
        for (&value, &bucket) in hashes.iter().zip(buckets) {
            let value = if hash == BucketHash::Spark { value } else { value & i32::MAX };
            divisor = greatest_common_divisor(i64::from(value).abs_diff(bucket.into()), divisor);
            if (1..self.least_count.into()).contains(&divisor) {
                return None;
            }
        }
        let likely = self.likely_counts.iter().map(|&count| u64::from(count));
        // Few keys may share a further factor by chance, and most tables have a power of two.
        let round = divisor & divisor.wrapping_neg();
        let round = (hashes.len() < FEW_KEYS && round >= self.least_count.into()).then_some(round);
        let counts = likely.chain(round).chain([divisor, self.least_count.into()]);
        let mut counts = counts.filter(|count| (1..=MAX_BUCKETS.into()).contains(count));
        counts.find(|&count| divisor.is_multiple_of(count)).map(|count| count as u32)
    }

    /// A likely count that puts at least `part` in `whole` rows where they lie, and how many it misses.
    fn near_count(
        &self,
        hash: BucketHash,
        hashes: &[i32],
        buckets: &[u32],
        part: usize,
        whole: usize,
    ) -> Option<(u32, usize)> {
        self.likely_counts.iter().find_map(|&count| {
            let found = hashes_to_buckets(hash, count, hashes);
            let hits = found.iter().zip(buckets).filter(|(found, named)| found == named).count();
            (hits * whole >= hashes.len() * part).then_some((count, hashes.len() - hits))
        })
    }
}

fn greatest_common_divisor(one: u64, other: u64) -> u64 {
    if other == 0 { one } else { greatest_common_divisor(other, one % other) }
}
