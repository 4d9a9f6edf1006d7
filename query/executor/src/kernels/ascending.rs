//! Numbers signed words that come in order, and finds others by a merge. Neither loop has a branch
//! that depends on whether a key repeats or matches, which a processor could not guess.

use arrow::buffer::NullBuffer;
use skep_layout::simd::vectorised;

use super::key_table::ABSENT;

/// A key is first looked for among so many.
const WINDOW: usize = if cfg!(test) { 2 } else { 8 };

/// Whether `keys` and then `words` are in order, with no NULL.
pub fn continues(keys: &[u64], words: &[u64], nulls: Option<&NullBuffer>) -> bool {
    let is_before = |(a, b): (&u64, &u64)| *a as i64 <= *b as i64;
    let pairs = words.iter().zip(words.get(1..).unwrap_or_default());
    nulls.is_none_or(|nulls| nulls.null_count() == 0)
        && keys.last().zip(words.first()).is_none_or(is_before)
        && pairs.clone().take(WINDOW).all(is_before)
        && vectorised(
            #[inline(always)]
            || pairs.fold(true, |all, pair| all & is_before(pair)),
        )
}

/// Appends the new words to the distinct `keys`, which they continue, and gives each its place there.
pub fn intern(keys: &mut Vec<u64>, words: &[u64]) -> Vec<u32> {
    let Some(mut last) = keys.last().copied().or(words.first().map(|first| !first)) else {
        return Vec::new();
    };
    let (mut count, mut numbers) = (keys.len(), vec![0; words.len()]);
    keys.resize(count + words.len(), 0);
    for (number, word) in numbers.iter_mut().zip(words) {
        keys[count] = *word;
        count += usize::from(std::mem::replace(&mut last, *word) != *word);
        *number = count as u32 - 1;
    }
    keys.truncate(count);
    numbers
}

/// The place among `keys` of each word, or [`ABSENT`]. Both are in order.
///
/// Each step waits for the one before, so several stretches of the words are merged side by side.
pub fn find(keys: &[u64], words: &[u64]) -> Vec<u32> {
    const LANES: usize = 4;
    let (length, mut numbers) = (words.len() / LANES, vec![0; words.len()]);
    let mut places: [usize; LANES] = std::array::from_fn(|lane| {
        let first = words.get(lane * length).map_or(0, |word| *word as i64);
        keys.partition_point(|key| (*key as i64) < first)
    });
    for row in 0..length {
        for (lane, at) in places.iter_mut().enumerate() {
            numbers[lane * length + row] = seek(keys, at, words[lane * length + row]);
        }
    }
    for row in LANES * length..words.len() {
        numbers[row] = seek(keys, &mut places[LANES - 1], words[row]);
    }
    numbers
}

/// Moves `at` on to the first key that is not less than `word`, and gives that place if they are equal.
#[inline(always)]
fn seek(keys: &[u64], at: &mut usize, word: u64) -> u32 {
    let (rest, is_less) = (&keys[*at..], |key: &u64| (*key as i64) < word as i64);
    let (step, is_there) = match rest.first_chunk::<WINDOW>() {
        Some(near) if !is_less(&near[WINDOW - 1]) => {
            let halves = (0..WINDOW.ilog2()).rev().map(|power| 1 << power);
            let step = halves
                .fold(0, |step, half| step + half * usize::from(is_less(&near[step + half - 1])));
            (step, near[step] == word)
        }
        _ => {
            let step = gallop(rest, word as i64);
            (step, rest.get(step) == Some(&word))
        }
    };
    *at += step;
    std::hint::select_unpredictable(is_there, *at as u32, ABSENT)
}

/// `partition_point`, in steps that grow with its distance and not with the length.
#[cold]
fn gallop(keys: &[u64], word: i64) -> usize {
    let (mut end, is_less) = (2 * WINDOW, |key: &u64| (*key as i64) < word);
    while keys.get(end).is_some_and(is_less) {
        end *= 2;
    }
    keys[..end.min(keys.len())].partition_point(is_less)
}
