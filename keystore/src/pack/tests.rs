use std::fs;
use std::sync::Arc;

use tempfile::TempDir;

use super::*;
use crate::segment::SegmentWriter;
use crate::sorted::{HashFilter, piece, value};

/// Each file's hashes in order. Some come from a pool that holds both extremes and equal tags.
fn files(random: &mut fastrand::Rng, count: usize, longest: usize) -> Vec<Vec<u64>> {
    let pool = [0, 1, 1 << 16, 77 << 50, (77 << 50) + (1 << 16), u64::MAX];
    let file = |_| {
        let length = random.usize(..=longest);
        let hash = |_| if random.u8(..) == 0 { pool[random.usize(..6)] } else { random.u64(..) };
        (0..length).map(hash).sorted().collect()
    };
    (0..count).map(file).collect()
}

fn summary(hashes: &[u64]) -> Summary {
    let hashes = hashes.len() as u64;
    Summary { id: 1, rows: hashes, hashes, ..Summary::default() }
}

/// Writes the files as loose runs, adds them to `packer`, and reads the pack back from disk.
fn pack_of(mut packer: Packer, files: &[Vec<u64>], home: &TempDir, memory: usize) -> Pack {
    let mut writer = SegmentWriter::create(home.path()).unwrap();
    let mut write = |half: &[u64]| {
        writer.write_run(&half.iter().map(|hash| hash.to_le_bytes()).collect_vec()).unwrap()
    };
    let halves = files.iter().map(|file| file.split_at(file.len() / 2));
    let runs = halves.map(|(low, high)| [write(high), write(low)]).collect_vec();
    let segment = Arc::new(writer.finish().unwrap());
    for (file, runs) in files.iter().zip(runs) {
        packer.add_loose(summary(file), &segment, &runs);
    }
    let (written, _) = packer.write(home.path(), &Resources::new(2, memory)).unwrap();
    Pack::read_directory(&written.location.open(None).unwrap()).unwrap().0
}

fn probe(pack: &Pack, wanted: Wanted<'_>) -> Result<Vec<Vec<u64>>> {
    let mut found = pack.probe(&vec![true; pack.members], wanted, &Resources::new(1, 1 << 20))?;
    found.iter_mut().for_each(|hashes| hashes.sort_unstable());
    Ok(found)
}

#[test]
fn a_pack_answers_as_its_files_would_one_by_one() {
    let (home, mut random) = (TempDir::new().unwrap(), fastrand::Rng::with_seed(6));
    let shapes = [(1, 0), (1, 5), (3, 40), (700, 4), (20, 12_000)];
    for ((count, longest), memory) in itertools::iproduct!(shapes, [1 << 20, 1 << 30]) {
        let files = files(&mut random, count, longest);
        let pack = pack_of(Packer::default(), &files, &home, memory);
        assert_eq!(probe(&pack, Wanted::All).unwrap(), files);

        let planted = files.iter().step_by(3).filter_map(|file| random.choice(file)).copied();
        let near_misses = files.iter().flat_map(|file| file.first()).map(|hash| hash ^ 1 << 20);
        let sought = planted.chain(near_misses).chain([1 << 16]).collect_vec();
        let found = probe(&pack, Wanted::OneAmong(&HashFilter::new(sought.clone()))).unwrap();
        for (file, found) in files.iter().zip(found) {
            assert_eq!(found.is_empty(), !file.iter().any(|hash| sought.contains(hash)));
        }

        let asked = (0..count).map(|member| member % 2 == 0).collect_vec();
        let ranges = (0..3).map(|part| piece(&(0..=u64::MAX), part, 3));
        let sorted = ranges.flat_map(|range| pack.sorted(&asked, &range).unwrap());
        let plain = files.iter().step_by(2).flatten().copied().sorted();
        assert!(sorted.map(|word| value(&word)).eq(plain));
    }
}

#[test]
fn the_members_that_move_to_a_new_pack_keep_their_hashes() {
    let (home, mut random) = (TempDir::new().unwrap(), fastrand::Rng::with_seed(7));
    for (old, new) in [(20_000, 10), (10, 20_000)] {
        let (old, new) = (files(&mut random, 12, old), files(&mut random, 12, new));
        let (first, mut packer) =
            (Arc::new(pack_of(Packer::default(), &old, &home, 1 << 20)), Packer::default());
        let moved = [9, 2, 5];
        moved.iter().for_each(|&member| packer.add_packed(summary(&old[member]), &first, member));
        let second = pack_of(packer, &new, &home, 1 << 20);
        let expected = [&moved.map(|member| old[member].clone())[..], &new].concat();
        assert_eq!(probe(&second, Wanted::All).unwrap(), expected);
    }
}

#[test]
fn damage_to_any_byte_is_noticed_by_whatever_reads_it() {
    let (home, mut random) = (TempDir::new().unwrap(), fastrand::Rng::with_seed(8));
    let files = files(&mut random, 3, 30);
    let location = pack_of(Packer::default(), &files, &home, 1 << 20).location;
    let (path, all) = (location.local_path().unwrap(), HashFilter::new(files.concat()));
    let whole = fs::read(path).unwrap();
    for at in 0..whole.len() {
        let mut bytes = whole.clone();
        bytes[at] ^= 1 << (at % 8);
        fs::write(path, bytes).unwrap();
        if let Some((pack, _)) = Pack::read_directory(&location.open(None).unwrap()) {
            assert!(probe(&pack, Wanted::Nothing).is_err(), "byte {at}");
            assert!(probe(&pack, Wanted::OneAmong(&all)).is_err(), "byte {at}");
        }
    }
}
