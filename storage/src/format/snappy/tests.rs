//! The `snap` crate is the plain way.

use itertools::{Itertools, iproduct};

use super::*;

const FORMS: [fn(usize) -> Form; 2] = [Form::Single, Form::Runs];

/// Five bytes, then integers from a range that some leave. Some come many times in a row.
fn block(random: &mut fastrand::Rng, words: usize, range: i64) -> Vec<u8> {
    let mut run = |_| match random.u8(..50) {
        0 => vec![random.i64(..)],
        1..9 => vec![random.i64(0..range); random.usize(2..20)],
        _ => vec![random.i64(-range / 8..range)],
    };
    let words = (0..).flat_map(&mut run).take(words);
    [1, 2, 3, 4, 5].into_iter().chain(words.flat_map(i64::to_le_bytes)).collect()
}

/// Elements of every kind, length and nearness, and the count of their bytes.
fn elements(random: &mut fastrand::Rng, count: usize) -> Vec<u8> {
    let (mut elements, mut length) = (Vec::new(), 0);
    for _ in 0..count {
        let (size, reach) = (random.usize(1..=64), [20, 70, 2047][random.usize(..3)]);
        let offset = random.usize(1..=reach.min(length).max(1));
        let (tag, low) = ((size as u8 - 1) << 2, offset.to_le_bytes());
        match random.u8(..if length == 0 { 3 } else { 9 }) {
            0 | 1 if size <= 60 => elements.extend([tag].into_iter().chain(noise(random, size))),
            0..3 => {
                let extra = random.usize(1..=4);
                elements.push((59 + extra as u8) << 2);
                elements.extend(&(size - 1).to_le_bytes()[..extra]);
                elements.extend(noise(random, size));
            }
            3..8 if (4..12).contains(&size) => {
                elements.extend([low[1] << 5 | (size as u8 - 4) << 2 | 1, low[0]])
            }
            3..8 => elements.extend([tag | 2, low[0], low[1]]),
            _ => elements.extend([tag | 3, low[0], low[1], 0, 0]),
        }
        length += size;
    }
    let mut stream = Vec::new();
    varint::put(&mut stream, length as u64);
    [stream, elements].concat()
}

fn noise(random: &mut fastrand::Rng, count: usize) -> Vec<u8> {
    (0..count).map(|_| random.u8(..)).collect()
}

fn by_snap(stream: &[u8]) -> Option<Vec<u8>> {
    snap::raw::Decoder::new().decompress_vec(stream).ok()
}

#[test]
fn any_elements_are_read_as_snap_reads_them() {
    let random = &mut fastrand::Rng::with_seed(4);
    for count in 0..400 {
        let stream = elements(random, count);
        assert_eq!(decompress(stream.clone().into()).unwrap(), by_snap(&stream).unwrap());
    }
}

#[test]
fn records_are_snappy_and_are_read_back_without_it() {
    let random = &mut fastrand::Rng::with_seed(1);
    for (form, low, range) in iproduct!(FORMS, 1..=3, [100, 9_000, 2_000_000, 1 << 29]) {
        let block = block(random, 3000, range);
        let stream = in_records(&block, 5, form(low));
        assert_eq!(by_snap(&stream).as_ref(), Some(&block));
        assert_eq!(decompress(stream.clone().into()).unwrap(), block);
        // Three bytes of length, five of the literal's tag, and its thirteen.
        assert_eq!(records::decode(&block[..13], &stream[21..], block.len()), Some(block));
    }
}

#[test]
fn a_damaged_stream_is_read_or_refused_as_snap_does() {
    let random = &mut fastrand::Rng::with_seed(2);
    for (form, low) in iproduct!(FORMS, 0..=3).cycle().take(16_000) {
        let mut stream = match low {
            0 => elements(random, 40),
            _ => in_records(&block(random, 12, 300), 5, form(low)),
        };
        let at = random.usize(1..stream.len());
        match random.u8(..4) {
            0 => stream.truncate(at),
            1 => stream.insert(at, random.u8(..)),
            _ => stream[at] ^= 1 << random.u8(..8),
        }
        assert_eq!(decompress(stream.clone().into()).ok().map(Vec::from), by_snap(&stream));
    }
}

#[test]
fn records_are_chosen_only_where_they_are_nearly_as_small() {
    let is_in_records = |values: Vec<u64>| {
        let block = values.iter().flat_map(|value| value.to_le_bytes()).collect_vec();
        let stream = compress(&block, values.len()).unwrap().unwrap();
        assert_eq!(by_snap(&stream), Some(block));
        stream[3] == LITERAL_WITH_FOUR_LENGTH_BYTES
    };
    let mut random = fastrand::Rng::with_seed(3);
    assert!(is_in_records((0..4000).map(|_| random.u64(..200_000)).collect()));
    assert!(is_in_records((0..4000).map(|at| at * 800 + random.u64(..800)).collect()));
    assert!(is_in_records((0..4000).map(|at| at / 3 * 800).collect()));
    // A long run of one value is a few long copies.
    assert!(!is_in_records((0..4000).map(|at| at / 50).collect()));
}
