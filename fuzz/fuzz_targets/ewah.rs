//! Any array is refused or is a bitmap on which the laws of sets hold.

#![no_main]

use skep_indexer::ewah::Ewah;

libfuzzer_sys::fuzz_target!(|arrays: [Vec<i64>; 2]| {
    let [a, b] =
        arrays.map(|array| Ewah::from_hive(&array).or_else(|_| Ewah::from_hive(&framed(&array))));
    let (Ok(a), Ok(b)) = (a, b) else { return };
    let (both, either) = (a.and(&b), a.or(&b));
    assert_eq!(both.count() + either.count(), a.count() + b.count());
    assert_eq!(a.and_not(&b).count(), a.count() - both.count());
    assert_eq!(a.and_not(&b).or(&b), either);
    assert_eq!(Ewah::from_hive(&either.to_hive()).as_ref(), Ok(&either));
    assert_eq!(a.ranges(0).iter().map(|range| range.end - range.start).sum::<u64>(), a.count());
    assert_eq!(a.ranges(0).last().map_or(0, |range| range.end), a.bit_length());
});

/// The numbers as the words of an array whose header is right, so that most inputs get past it.
fn framed(words: &[i64]) -> Vec<i64> {
    let next = |at: &usize| Some(at + 1 + (*words.get(*at)? as u64 >> 33) as usize);
    let markers = std::iter::successors(Some(0), next).take_while(|at| *at < words.len());
    [&[i64::MAX, words.len() as i64, 4], words, &[markers.last().unwrap_or(0) as i64]].concat()
}
