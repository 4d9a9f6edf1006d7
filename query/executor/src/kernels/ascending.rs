//! Numbers signed words that come in order, and finds others by a merge. Neither loop has a branch
//! that depends on whether a key repeats or matches, which a processor could not guess.

use arrow::buffer::NullBuffer;
use skep_layout::simd::vectorised;

use super::key_table::ABSENT;

/// So many keys are compared at once.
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
pub fn find(keys: &[u64], words: &[u64]) -> Vec<u32> {
    let (mut at, mut numbers) = (0, vec![0; words.len()]);
    for (number, word) in numbers.iter_mut().zip(words) {
        let (rest, is_less) = (&keys[at..], |key: &u64| (*key as i64) < *word as i64);
        at += match rest.first_chunk::<WINDOW>() {
            Some(near) if !is_less(&near[WINDOW - 1]) => {
                near.iter().map(|key| usize::from(is_less(key))).sum()
            }
            _ => gallop(rest, is_less),
        };
        *number = std::hint::select_unpredictable(keys.get(at) == Some(word), at as u32, ABSENT);
    }
    numbers
}

/// `partition_point`, in steps that grow with its distance and not with the length.
#[inline(never)]
fn gallop(keys: &[u64], is_less: impl Fn(&u64) -> bool) -> usize {
    let mut end = 2 * WINDOW;
    while keys.get(end).is_some_and(&is_less) {
        end *= 2;
    }
    keys[..end.min(keys.len())].partition_point(is_less)
}
