use std::collections::BTreeSet;

use super::{DamagedBitmap, Ewah};

const CAPACITY_FIELD: usize = 2;

fn bits(bitmap: &Ewah) -> Vec<u64> {
    bitmap.ranges(0).into_iter().flatten().collect()
}

/// Stretches that are empty, full, sparse or dense, so that every kind of piece meets every other.
fn random_set(random: &mut fastrand::Rng) -> BTreeSet<u64> {
    let mut set = BTreeSet::new();
    let mut start = 0;
    for _ in 0..random.usize(0..6) {
        let end = start + random.u64(1..400);
        let percent = [0, 1, 50, 99, 100][random.usize(0..5)];
        set.extend((start..end).filter(|_| random.u8(0..100) < percent));
        start = end;
    }
    set
}

fn compress<'a>(set: impl IntoIterator<Item = &'a u64>) -> Ewah {
    set.into_iter().copied().collect()
}

#[test]
fn hives_arrays_decode_and_are_reproduced() {
    #[derive(serde::Deserialize)]
    struct Sample {
        bits: Vec<u64>,
        array: Vec<i64>,
    }
    let samples = include_str!("../../../tests/fixtures/hive/ewah.jsonl");
    assert_eq!(samples.lines().count(), 25);
    for line in samples.lines() {
        let mut sample: Sample = serde_json::from_str(line).unwrap();
        assert_eq!(bits(&Ewah::from_hive(&sample.array).unwrap()), sample.bits);
        let ours = compress(&sample.bits).to_hive();
        sample.array[CAPACITY_FIELD] = ours[CAPACITY_FIELD];
        assert_eq!(ours, sample.array);
    }
}

#[test]
fn operations_agree_with_a_plain_set() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..400 {
        let (a, b) = (random_set(&mut random), random_set(&mut random));
        let (left, right) = (compress(&a), compress(&b));
        assert_eq!(bits(&left), Vec::from_iter(a.iter().copied()));
        assert_eq!(left.count(), a.len() as u64);
        assert_eq!(left.bit_length(), a.last().map_or(0, |last| last + 1));
        assert_eq!(left.and(&right), compress(a.intersection(&b)));
        assert_eq!(left.or(&right), compress(a.union(&b)));
        assert_eq!(left.and_not(&right), compress(a.difference(&b)));
        for bitmap in [left.and(&right), left.and_not(&right).or(&right), left] {
            assert_eq!(Ewah::from_hive(&bitmap.to_hive()), Ok(bitmap));
        }
        let length = random.u64(0..200);
        assert_eq!(Ewah::full(length), (0..length).collect());
    }
}

#[test]
fn a_union_holds_the_bits_of_all() {
    let mut random = fastrand::Rng::with_seed(8);
    for count in 0..12 {
        let sets: Vec<_> = (0..count).map(|_| random_set(&mut random)).collect();
        let all: BTreeSet<u64> = sets.iter().flatten().copied().collect();
        assert_eq!(Ewah::union(sets.iter().map(compress).collect()), compress(&all));
    }
}

#[test]
fn close_ranges_are_joined() {
    assert_eq!(compress(&[1, 2, 5, 9, 200]).ranges(2), [1..6, 9..10, 200..201]);
}

#[test]
fn runs_longer_than_one_marker_stay_compressed() {
    let far = 1 << 40;
    let (ends, all) = (compress(&[3, far]), Ewah::full(far));
    assert_eq!(bits(&ends), [3, far]);
    assert_eq!(bits(&ends.and(&all)), [3]);
    assert_eq!(all.and_not(&ends).count(), far - 1);
    assert!(all.or(&ends).to_hive().len() < 16);
}

#[test]
fn damage_is_named() {
    let error = |array: &[i64]| Ewah::from_hive(array).unwrap_err();
    assert_eq!(error(&[0, 0, 4, 0]), DamagedBitmap::TooShort(4));
    assert_eq!(
        error(&[1, i64::MAX, 4, 1 << 33, 1, 0]),
        DamagedBitmap::WordCount { stated: i64::MAX, held: 2 }
    );
    assert_eq!(error(&[1, 2, 4, 9 << 33, 1, 0]), DamagedBitmap::Overrun(0));
    assert_eq!(error(&[1, 2, 4, 1 << 33, 1, 1]), DamagedBitmap::LastMarker { stated: 1, found: 0 });
    assert_eq!(error(&[1, 2, 4, 1 << 33, 4, 0]), DamagedBitmap::BitLength { stated: 1, needed: 3 });
}

#[test]
fn an_array_with_a_flipped_bit_is_refused_or_consistent() {
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..2000 {
        let mut array = compress(&random_set(&mut random)).to_hive();
        let at = random.usize(..array.len());
        array[at] ^= 1 << random.u32(..64);
        if let Ok(bitmap) = Ewah::from_hive(&array) {
            assert!(bitmap.bit_length() <= array[0] as u64);
            assert_eq!(bitmap.and(&bitmap).count(), bitmap.count());
            assert!(bitmap.and_not(&bitmap).is_empty());
        }
    }
}
