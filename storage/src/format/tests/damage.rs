//! Files that are cut short, overwritten in places, or of another format.

use super::*;
use crate::Error;

fn filled(rng: &mut Rng, count: usize) -> impl Iterator<Item = (Sample, Vec<u8>)> {
    let columns = random::every_type();
    let rows = random::batch(rng, &columns, count, EXACT);
    columnar(&columns).into_iter().map(move |sample| {
        sample.write(&rows).unwrap();
        let bytes = fs::read(sample.path()).unwrap();
        (sample, bytes)
    })
}

#[test]
fn a_file_that_is_cut_short_is_damaged() {
    for (sample, bytes) in filled(&mut Rng::with_seed(7), 200) {
        for length in (1..bytes.len()).step_by(97).chain([3, 4, bytes.len() - 1]) {
            fs::write(sample.path(), &bytes[..length]).unwrap();
            let read = sample.read(&sample.whole(EXACT));
            assert!(matches!(read, Err(Error::Damaged { .. })), "{length}: {read:?}");
        }
    }
}

#[test]
fn a_changed_byte_gives_an_error_or_every_row() {
    let mut rng = Rng::with_seed(8);
    for (sample, bytes) in filled(&mut rng.fork(), 60) {
        for _ in 0..80 {
            let mut changed = bytes.clone();
            changed[rng.usize(..bytes.len())] ^= 1 << rng.u8(..8);
            fs::write(sample.path(), changed).unwrap();
            match sample.read(&sample.whole(EXACT)) {
                Ok(rows) => assert_eq!(rows.num_rows(), 60),
                Err(error) => assert!(error.to_string().contains("000000_0"), "{error}"),
            }
        }
    }
}

#[test]
fn a_file_of_another_format_is_called_by_its_name() {
    for (mut sample, _) in filled(&mut Rng::with_seed(9), 5) {
        let real = sample.spec.format.clone();
        for declared in [Format::Orc, Format::Parquet, Format::Text(TextOptions::default())] {
            sample.spec.format = declared;
            if sample.spec.format != real {
                let error = sample.open().unwrap_err().to_string();
                assert!(error.contains(&format!("its format is {real}")), "{error}");
            }
        }
    }
}
