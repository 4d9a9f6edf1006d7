//! Sorting, searching and comparing evenly spread 64-bit hashes.

use std::ops::RangeInclusive;

/// A hash as summaries store it.
pub(super) type Word = [u8; 8];

pub(super) fn value(word: &Word) -> u64 {
    u64::from_le_bytes(*word)
}

/// Sorts by dealing each hash to the slot of its top bits, which leaves little out of place.
#[derive(Default)]
pub(super) struct HashSorter {
    starts: Vec<u32>,
    sorted: Vec<u64>,
}

impl HashSorter {
    /// Above this, insertion could take quadratic time. Only repeated keys crowd a slot so.
    const MOST_IN_A_SLOT: u32 = 32;

    /// `hashes` in order, with none more than twice: a third would tell nothing new.
    pub fn sort(&mut self, hashes: &[u64]) -> &[u64] {
        let Self { starts, sorted } = self;
        let bits = hashes.len().max(1).next_power_of_two().ilog2() + 1;
        let slot = |hash: u64| (hash >> (64 - bits)) as usize;
        starts.clear();
        starts.resize(1 << bits, 0);
        for &hash in hashes {
            starts[slot(hash)] += 1;
        }
        let (mut total, mut fullest) = (0, 0);
        for start in starts.iter_mut() {
            fullest = fullest.max(*start);
            total += std::mem::replace(start, total);
        }
        sorted.resize(hashes.len(), 0);
        for &hash in hashes {
            let start = &mut starts[slot(hash)];
            sorted[*start as usize] = hash;
            *start += 1;
        }
        if fullest > Self::MOST_IN_A_SLOT {
            sorted.sort_unstable();
        } else {
            insertion_sort(sorted);
        }
        if sorted.windows(3).any(|three| three[0] == three[2]) {
            *sorted =
                sorted.chunk_by(u64::eq).flat_map(|same| same.iter().take(2)).copied().collect();
        }
        sorted
    }
}

/// A step of one place, by far the most common, takes no branch.
fn insertion_sort(hashes: &mut [u64]) {
    let Some(&(mut largest)) = hashes.first() else { return };
    let mut second = 0;
    for place in 1..hashes.len() {
        let hash = hashes[place];
        let lower = hash.min(largest);
        largest = hash.max(largest);
        hashes[place - 1] = lower;
        hashes[place] = largest;
        if lower < second {
            let mut at = place - 1;
            while at > 0 && hashes[at - 1] > lower {
                hashes.swap(at - 1, at);
                at -= 1;
            }
        }
        second = second.max(lower);
    }
}

/// The `part`th of `parts` equal pieces of `range`.
pub(super) fn piece(range: &RangeInclusive<u64>, part: u64, parts: u64) -> RangeInclusive<u64> {
    let (start, width) = (u128::from(*range.start()), u128::from(range.end() - range.start()) + 1);
    let edge = |part: u64| start + width * u128::from(part) / u128::from(parts);
    edge(part) as u64..=(edge(part + 1) - 1) as u64
}

/// The hashes that occur more than once in `runs`, in order. Each run is sorted and within `range`.
pub(super) fn repeated(runs: &[&[Word]], range: &RangeInclusive<u64>) -> Vec<u64> {
    /// The table for a piece of this many hashes stays in the processor's cache.
    const PIECE: usize = 8 << 10;
    let total: usize = runs.iter().map(|run| run.len()).sum();
    let parts = total.div_ceil(PIECE.max(16 * runs.len())) as u64;
    let (mut runs, mut lengths) = (runs.to_vec(), Vec::new());
    let (mut table, mut repeats) = (Vec::new(), Vec::new());
    for part in 0..parts {
        let (low, high) = piece(range, part, parts).into_inner();
        lengths.clear();
        lengths.extend(runs.iter().map(|run| leading(run, high)));
        let slots = (8 * lengths.iter().sum::<usize>()).max(1).next_power_of_two();
        table.resize(slots.max(table.len()), 0);
        // What earlier pieces left is below `low` and so counts as empty: the table is never cleared.
        // That leaves no way to store the hash 0, which is counted instead.
        let (floor, mask, mut zeros) = (low.max(1), table.len() - 1, 0);
        for (run, &length) in runs.iter_mut().zip(&lengths) {
            for hash in run.split_off(..length).unwrap_or_default().iter().map(value) {
                let mut slot = hash as usize & mask;
                while table[slot] >= floor && table[slot] != hash {
                    slot = (slot + 1) & mask;
                }
                if table[slot] == hash {
                    zeros += usize::from(hash == 0);
                    repeats.extend((hash != 0 || zeros > 1).then_some(hash));
                }
                table[slot] = hash;
            }
        }
    }
    repeats.sort_unstable();
    repeats.dedup();
    repeats
}

/// How many hashes at the start of a run are at most `high`.
fn leading(run: &[Word], high: u64) -> usize {
    const STRIDE: usize = 8;
    let within = |word: &&Word| value(word) <= high;
    let skipped = STRIDE * run.iter().skip(STRIDE - 1).step_by(STRIDE).take_while(within).count();
    skipped + run[skipped..].iter().take(STRIDE).filter(within).count()
}

/// A set of hashes that is quick to say no.
pub(super) struct HashFilter {
    sorted: Vec<u64>,
    bits: Vec<u64>,
}

impl HashFilter {
    /// The most memory that one hash takes.
    pub const BYTES_EACH: usize = 24;

    pub fn new(mut hashes: Vec<u64>) -> Self {
        hashes.sort_unstable();
        hashes.dedup();
        let mut bits = vec![0; hashes.len().max(1 << 10).next_power_of_two()];
        for &hash in &hashes {
            let (word, pattern) = Self::place(hash, bits.len());
            bits[word] |= pattern;
        }
        Self { sorted: hashes, bits }
    }

    /// Three bits of one word. Sorted hashes visit the words in order.
    #[inline(always)]
    fn place(hash: u64, words: usize) -> (usize, u64) {
        let word = (hash >> (64 - words.trailing_zeros())) as usize;
        (word, 1 << (hash & 63) | 1 << (hash >> 6 & 63) | 1 << (hash >> 12 & 63))
    }

    #[inline(always)]
    pub fn contains(&self, hash: u64) -> bool {
        let (word, pattern) = Self::place(hash, self.bits.len());
        self.bits[word] & pattern == pattern && self.sorted.binary_search(&hash).is_ok()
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
            let hashes = hashes(&mut random, count, repeats);
            let counted = hashes.iter().copied().sorted().dedup_with_count();
            let plain = counted.flat_map(|(count, hash)| vec![hash; count.min(2)]).collect_vec();
            assert_eq!(sorter.sort(&hashes), plain);
        }
    }

    #[test]
    fn repeats_among_runs_equal_those_counted_plainly() {
        let mut random = fastrand::Rng::with_seed(2);
        for (length, repeats) in itertools::iproduct!([0, 3, 4000], [0.0, 0.0002, 0.3]) {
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
