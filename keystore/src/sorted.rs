//! Sorting, searching and comparing evenly spread 64-bit hashes.

use std::ops::RangeInclusive;

use skep_layout::simd::{deal, prefetch, vectorised};
use skep_runtime::Resources;

use super::hash::mix;

/// A hash as summaries store it.
pub type Word = [u8; 8];

pub fn value(word: &Word) -> u64 {
    u64::from_le_bytes(*word)
}

/// Sorts by two radix passes over the top bits, which leave little out of place.
#[derive(Default)]
pub struct HashSorter {
    spare: Vec<u64>,
}

/// A cache line for each digit just fits the first-level cache.
const DIGITS: usize = 1 << 9;

impl HashSorter {
    /// Leaves no hash more than twice: a third would tell nothing new.
    pub fn sort(&mut self, hashes: &mut Vec<u64>) {
        let high = |hash: u64| (hash >> (64 - DIGITS.ilog2())) as usize;
        let low = |hash: u64| (hash >> (64 - 2 * DIGITS.ilog2())) as usize % DIGITS;
        let (mut highs, mut lows) = ([0; DIGITS], [0; DIGITS]);
        for &hash in hashes.iter() {
            highs[high(hash)] += 1;
            lows[low(hash)] += 1;
        }
        self.spare.resize(self.spare.len().max(hashes.len()), 0);
        let spare = &mut self.spare[..hashes.len()];
        sort_by_digit(hashes, spare, &mut lows, low);
        sort_by_digit(spare, hashes, &mut highs, high);
        if !finish_by_insertion(hashes) {
            hashes.sort_unstable();
        }
        let later = hashes.get(2..).unwrap_or_default();
        if vectorised(
            #[inline(always)]
            || hashes.iter().zip(later).fold(false, |any, (a, b)| any | (a == b)),
        ) {
            *hashes =
                hashes.chunk_by(u64::eq).flat_map(|same| same.iter().take(2)).copied().collect();
        }
    }
}

/// A stable sort by one digit, of which `counts` says how often each value comes.
#[inline(always)]
fn sort_by_digit(
    from: &[u64],
    to: &mut [u64],
    counts: &mut [u32; DIGITS],
    digit: impl Fn(u64) -> usize,
) {
    let mut total = 0;
    counts.iter_mut().for_each(|count| total += std::mem::replace(count, total));
    for &hash in from {
        deal(to, &mut counts[digit(hash)], hash);
    }
}

/// Gives up before it would take quadratic time. Few hashes are out of place, so they are looked for
/// many at a time.
fn finish_by_insertion(hashes: &mut [u64]) -> bool {
    const STEP: usize = u64::BITS as usize;
    let mut moves = 0;
    for start in (1..hashes.len()).step_by(STEP) {
        let mut descents =
            hashes[start - 1..].first_chunk::<{ STEP + 1 }>().map_or(u64::MAX, |near| {
                vectorised(
                    #[inline(always)]
                    || (0..STEP).fold(0, |all, at| all | u64::from(near[at] > near[at + 1]) << at),
                )
            });
        while descents != 0 {
            let mut place = start + descents.trailing_zeros() as usize;
            descents &= descents - 1;
            // What it passed may be greater than the next hash too.
            while let Some(&[before, hash]) = hashes.get(place - 1..=place)
                && before > hash
            {
                let mut at = place - 1;
                hashes[place] = before;
                while at > 0 && hashes[at - 1] > hash {
                    hashes[at] = hashes[at - 1];
                    (at, moves) = (at - 1, moves + 1);
                }
                hashes[at] = hash;
                place += 1;
                if moves > hashes.len() {
                    return false;
                }
            }
        }
    }
    true
}

/// The `part`th of `parts` equal pieces of `range`.
pub fn piece(range: &RangeInclusive<u64>, part: u64, parts: u64) -> RangeInclusive<u64> {
    let (start, width) = (u128::from(*range.start()), u128::from(range.end() - range.start()) + 1);
    let edge = |part: u64| start + width * u128::from(part) / u128::from(parts);
    edge(part) as u64..=(edge(part + 1) - 1) as u64
}

/// The hashes that occur more than once in `runs`, in order. Each run is sorted and within `range`.
///
/// A Bloom filter picks the few hashes that may have been seen before, and only those are counted.
pub fn repeated(runs: &[&[Word]], range: &RangeInclusive<u64>) -> Vec<u64> {
    /// A piece of this many hashes and its filter stay in the processor's cache.
    const PIECE: usize = 32 << 10;
    /// A search of a run takes about as long as a look at so many hashes.
    const SEARCH: usize = 3;
    let total: usize = runs.iter().map(|run| run.len()).sum();
    let parts = total.div_ceil(PIECE.max(64 * runs.len())) as u64;
    let (mut runs, mut bloom, mut repeats) = (runs.to_vec(), BloomFilter::default(), Vec::new());
    let (mut pieces, mut doubtful) = (Vec::new(), Vec::new());
    for part in 0..parts {
        let high = *piece(range, part, parts).end();
        bloom.reset(total / parts as usize / 2);
        pieces.clear();
        doubtful.clear();
        for run in &mut runs {
            // The next piece of the run is wanted long after the processor has lost track of it.
            let length = bloom.insert_through(run, high, &mut doubtful);
            pieces.extend(run.split_off(..length));
            run.iter().take(length.min(128)).step_by(8).for_each(prefetch);
        }
        if SEARCH * doubtful.len() * runs.len() < total / parts as usize {
            doubtful.sort_unstable();
            doubtful.dedup();
            let count = |hash: u64, run: &[Word]| {
                let from = run.partition_point(|word| value(word) < hash);
                run[from..].iter().take(2).filter(|word| value(word) == hash).count()
            };
            let is_repeated =
                |hash: &&u64| pieces.iter().map(|run| count(**hash, run)).sum::<usize>() > 1;
            repeats.extend(doubtful.iter().filter(is_repeated));
            continue;
        }
        bloom.reset(doubtful.len().max(256));
        doubtful.drain(..).for_each(|hash| _ = bloom.insert(hash));
        for run in &pieces {
            doubtful.extend(run.iter().map(value).filter(|&hash| bloom.may_hold(hash)));
        }
        doubtful.sort_unstable();
        repeats.extend(doubtful.chunk_by(u64::eq).filter_map(|same| same.get(1)));
    }
    repeats
}

/// How many hashes at the start of a run are at most `high`. It reads forwards, as memory prefers.
pub fn leading(run: &[Word], high: u64) -> usize {
    const STRIDE: usize = 8;
    let within = |word: &&Word| value(word) <= high;
    let skipped = STRIDE * run.iter().skip(STRIDE - 1).step_by(STRIDE).take_while(within).count();
    skipped + run[skipped..].iter().take(STRIDE).filter(within).count()
}

/// Words with about six random bits each. Looking one up is quicker than making it.
static PATTERNS: [u64; 2048] = {
    let (mut patterns, mut bit) = ([0; 2048], 0);
    while bit < 6 * patterns.len() {
        patterns[bit / 6] |= 1 << (mix(bit as u64 + 1) % 64);
        bit += 1;
    }
    patterns
};

/// A Bloom filter in which a hash has a few bits of one word.
#[derive(Default)]
struct BloomFilter(Vec<u64>);

impl BloomFilter {
    fn reset(&mut self, words: usize) {
        self.0.clear();
        self.0.resize(words.next_power_of_two(), 0);
    }

    /// Whether it may have been there already.
    #[inline(always)]
    fn insert(&mut self, hash: u64) -> bool {
        let (word, pattern) = self.place(hash);
        let before = self.0[word];
        self.0[word] |= pattern;
        before & pattern == pattern
    }

    /// Inserts the hashes at the start of a run that are at most `high`, and counts them. Those that
    /// may have been there already go to `doubtful`.
    fn insert_through(&mut self, run: &[Word], high: u64, doubtful: &mut Vec<u64>) -> usize {
        let hashes = run.iter().map(value).take_while(|hash| *hash <= high);
        hashes
            .inspect(|hash| {
                if self.insert(*hash) {
                    doubtful.push(*hash)
                }
            })
            .count()
    }

    #[inline(always)]
    fn may_hold(&self, hash: u64) -> bool {
        let (word, pattern) = self.place(hash);
        self.0[word] & pattern == pattern
    }

    /// By the low bits, since the hashes of one range share their high ones.
    #[inline(always)]
    fn place(&self, hash: u64) -> (usize, u64) {
        let word = (hash as usize / PATTERNS.len()) & (self.0.len() - 1);
        (word, PATTERNS[hash as usize % PATTERNS.len()].rotate_left((hash >> 32) as u32))
    }
}

/// A set of hashes that is quick to say no.
pub struct HashFilter {
    sorted: Vec<u64>,
    bloom: BloomFilter,
}

impl HashFilter {
    /// How many hashes fit in a quarter of the memory, while the filter is made and after.
    pub fn most(resources: &Resources) -> usize {
        let fitting = resources.memory() / 4 / 24;
        // On a cluster they would also pass through the coordinator.
        if resources.cluster().is_some() { fitting.min(1 << 20) } else { fitting }
    }

    pub fn new(mut hashes: Vec<u64>) -> Self {
        hashes.sort_unstable();
        hashes.dedup();
        let mut bloom = BloomFilter::default();
        bloom.reset((hashes.len() / 2).max(1 << 10));
        hashes.iter().for_each(|&hash| _ = bloom.insert(hash));
        Self { sorted: hashes, bloom }
    }

    /// In order.
    pub fn within(&self, range: &RangeInclusive<u64>) -> &[u64] {
        let start = self.sorted.partition_point(|hash| hash < range.start());
        &self.sorted[start..self.sorted.partition_point(|hash| hash <= range.end())]
    }

    #[inline(always)]
    pub fn contains(&self, hash: u64) -> bool {
        self.bloom.may_hold(hash) && self.sorted.binary_search(&hash).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    /// Random hashes, with some from a small pool that holds both extremes and near neighbours.
    fn hashes(random: &mut fastrand::Rng, count: usize, repeats: f64) -> Vec<u64> {
        let pool = [0, 1, 2, 77 << 50, (77 << 50) + 1, u64::MAX];
        let hash =
            |_| if random.f64() < repeats { pool[random.usize(..6)] } else { random.u64(..) };
        (0..count).map(hash).collect()
    }

    #[test]
    fn sorting_by_slots_equals_sorting_by_comparison() {
        let (mut random, mut sorter) = (fastrand::Rng::with_seed(1), HashSorter::default());
        for (count, repeats) in itertools::iproduct!([5000, 0, 1, 2, 3, 70, 999], [0.0, 0.02, 0.6])
        {
            let mut hashes = hashes(&mut random, count, repeats);
            let counted = hashes.iter().copied().sorted().dedup_with_count();
            let plain = counted.flat_map(|(count, hash)| vec![hash; count.min(2)]).collect_vec();
            sorter.sort(&mut hashes);
            assert_eq!(hashes, plain);
        }
    }

    #[test]
    fn repeats_among_runs_equal_those_counted_plainly() {
        let mut random = fastrand::Rng::with_seed(2);
        for (length, repeats) in itertools::iproduct!([0, 3, 12_000], [0.0, 0.0002, 0.3]) {
            let runs = (0..6).map(|_| hashes(&mut random, length, repeats)).collect_vec();
            let plain = runs.concat().into_iter().duplicates().sorted().collect_vec();
            let words =
                |run: &Vec<u64>| run.iter().sorted().map(|hash| hash.to_le_bytes()).collect_vec();
            let runs = runs.iter().map(words).collect_vec();
            assert_eq!(
                repeated(&runs.iter().map(Vec::as_slice).collect_vec(), &(0..=u64::MAX)),
                plain
            );
        }
    }

    #[test]
    fn a_filter_holds_exactly_its_hashes() {
        let hashes = hashes(&mut fastrand::Rng::with_seed(3), 3000, 0.0);
        let filter = HashFilter::new(hashes.clone());
        assert!(
            hashes.iter().all(|&hash| filter.contains(hash) && !filter.contains(hash ^ 1 << 30))
        );
    }
}
