use arrow::array::{Decimal128Array, Int64Array, StringArray, UInt64Array};
use fastrand::Rng;
use skep_layout::TimestampUnit;

use super::*;
use crate::format::tests::random;

fn unpacked(bytes: &[u8], like: &RecordBatch) -> Result<RecordBatch> {
    unpack(bytes, like.schema_ref(), like.num_rows(), &Location::local("spill"))
}

fn packed_size(column: impl Array + 'static) -> usize {
    let batch = RecordBatch::try_from_iter([("c", Arc::new(column) as ArrayRef)]).unwrap();
    let bytes = pack(&batch).unwrap();
    assert_eq!(unpacked(&bytes, &batch).unwrap(), batch);
    bytes.len()
}

#[test]
fn any_slice_of_every_type_comes_back_as_it_was() {
    for seed in 0..24 {
        let mut rng = Rng::with_seed(seed);
        let (rows, unit) = ([1, 9, 70, 1500][seed as usize % 4], TimestampUnit::Exact);
        let columns = if seed % 3 == 0 { random::primitives() } else { random::every_type() };
        let whole = random::batch(&mut rng, &columns, rows, unit);
        let start = rng.usize(..rows);
        let (part, none) = (whole.slice(start, rng.usize(1..=rows - start)), whole.slice(start, 0));
        for batch in [part, none, whole.project(&[]).unwrap(), whole] {
            assert_eq!(unpacked(&pack(&batch).unwrap(), &batch).unwrap(), batch, "{seed}");
        }
    }
}

#[test]
fn numbers_take_the_bits_of_their_range_wherever_it_lies() {
    const HEADER: usize = 2 + 16;
    for (width, least) in itertools::iproduct!(0..=56, [i128::MIN, -3, 1 << 100]) {
        let values = (0..64).map(|row| least + (row % 2) * ((1 << width) - 1));
        assert_eq!(packed_size(Decimal128Array::from_iter_values(values)), HEADER + 8 * width);
    }
    assert_eq!(packed_size(Int64Array::from(vec![0, 1 << 56])), 2 + 2 * 8);
    assert_eq!(packed_size(Decimal128Array::from(vec![i128::MAX, i128::MIN])), 2 + 2 * 16);
    assert_eq!(packed_size(UInt64Array::from(vec![u64::MAX, 0, 1, 1])), HEADER + 1);
}

#[test]
fn text_that_repeats_takes_a_few_bits_and_other_text_little_more_than_its_bytes() {
    let words = ["", "paid", "zurückgegeben, mit Begründung", "open"];
    let repeating = StringArray::from_iter_values((0..4000).map(|row| words[row % 4]));
    assert!(packed_size(repeating) < 4000 * 2 / 8 + 100);
    let distinct = StringArray::from_iter_values((0..4000).map(|row| format!("{row:010}")));
    assert!(packed_size(distinct) < 4000 * 10 + 100);
}

#[test]
fn bytes_that_end_early_are_an_error() {
    let columns = random::primitives();
    let batch = random::batch(&mut Rng::with_seed(1), &columns[1..], 20, TimestampUnit::Exact);
    let bytes = pack(&batch).unwrap();
    for length in 0..bytes.len() {
        assert!(unpacked(&bytes[..length], &batch).is_err(), "{length}");
    }
}
