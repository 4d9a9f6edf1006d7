//! Finds orphans with the parent's keys held once for all threads, so that the child's need not move.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::compute::filter;
use itertools::Itertools;
use skep_keystore::hash::hash_keys;
use skep_runtime::Resources;

use super::compare::{Label, Tallies, canonical_keys, readable, tally_of};
use super::parent_keys::ParentKeys;
use super::reader::{KeyFile, KeyReader};
use crate::evidence::{Example, Tally};
use crate::offenders::Mark;
use crate::shares::parts_of;
use crate::trouble::{Attempt, attempt};
use crate::{Error, Report, Result, wording};

/// What a key takes beside its own bytes: its hash, its length and its slot.
const BYTES_PER_KEY: usize = 24;

/// `None` if they do not fit.
pub(super) fn hold_parents(
    (parent, files): (&KeyReader, &[&KeyFile]),
    resources: &Resources,
    report: &mut Report,
) -> Result<Option<ParentKeys>> {
    let most = ParentKeys::MOST_BYTES.min(resources.memory() / 16);
    let known_rows: u64 = files.iter().filter_map(|file| file.listed.rows()).sum();
    if known_rows as usize > most / BYTES_PER_KEY {
        return Ok(None);
    }
    let (files, held) = (readable(files, report), AtomicUsize::new(0));
    let keep = |kept: &mut Vec<_>, _: &str, _, keys: &[ArrayRef]| {
        let mut keys = canonical_keys(keys)?;
        if let Some(whole) = parent.comparable(&keys) {
            let whole = BooleanArray::new(whole.into_inner(), None);
            keys = keys.iter().map(|key| filter(key, &whole)).try_collect()?;
        }
        let own: usize =
            keys.iter().map(|key| key.to_data().get_slice_memory_size()).sum::<Result<_, _>>()?;
        let bytes = own + BYTES_PER_KEY * keys[0].len();
        if held.fetch_add(bytes, Relaxed) + bytes > most {
            return Err(Error::Unread("the parent's keys do not fit in memory".to_owned()));
        }
        kept.push((hash_keys(&keys)?, keys));
        Ok(())
    };
    let kept = match read_in_parts(parent, &files, resources, report, keep) {
        Err(_) if held.load(Relaxed) > most => return Ok(None),
        kept => kept?.into_iter().flat_map(|(_, batches)| batches).collect_vec(),
    };
    let mut known =
        ParentKeys::new(parent.types(), kept.iter().map(|(hashes, _)| hashes.len()).sum())?;
    kept.into_iter().try_for_each(|(hashes, keys)| known.add(&keys, &hashes))?;
    Ok(Some(known))
}

pub(super) fn orphans(
    (child, files): (&KeyReader, &[&KeyFile]),
    labels: &[Label],
    known: &ParentKeys,
    mark: Option<Mark>,
    resources: &Resources,
    report: &mut Report,
) -> Result<Tallies> {
    let count = |tally: &mut Tally, path: &str, first_row: u64, keys: &[ArrayRef]| {
        let (whole, keys) = (child.comparable(keys), canonical_keys(keys)?);
        let is_whole = |row: &usize| whole.as_ref().is_none_or(|whole| whole.is_valid(*row));
        for row in known.lacking(&keys, &hash_keys(&keys)?)?.into_iter().filter(is_whole) {
            let number = first_row + row as u64;
            mark.map(|mark| mark(path, number)).transpose()?;
            tally.add(path, number, |place| {
                Ok(Example {
                    row: place,
                    twin: None,
                    key: wording::key(child.columns(), &keys, row),
                })
            })?;
        }
        Ok(())
    };
    let (files, mut total) = (readable(files, report), Tallies::new());
    for (place, tally) in read_in_parts(child, &files, resources, report, count)? {
        if tally.count > 0 {
            tally_of(&mut total, &labels[place as usize]).merge(tally);
        }
    }
    Ok(total)
}

/// Gives `visit` a file's path, a row's number and the keys from there on. A file that is more than
/// a thread's share is read in parts. Returns what was made of each part, with its file's place.
fn read_in_parts<T: Default + Send>(
    reader: &KeyReader,
    files: &[(&KeyFile, u32)],
    resources: &Resources,
    report: &mut Report,
    visit: impl Fn(&mut T, &str, u64, &[ArrayRef]) -> Result<()> + Sync,
) -> Result<Vec<(u32, T)>> {
    let total: u64 = files.iter().map(|(file, _)| file.listed.stamp.size).sum();
    let count = |file: &KeyFile| parts_of(file.listed.stamp.size, total, resources);
    let parts =
        files.iter().flat_map(|&(file, place)| (0..count(file)).map(move |at| (file, place, at)));
    let progress = resources.progress("comparing keys", Some(total));
    let read = resources.run_units(parts.collect_vec(), |(file, place, at)| {
        let (mut made, path, described) = (T::default(), file.path(), reader.describe(file));
        let read = reader.read_part(&described, (at, count(file)), resources, |first_row, keys| {
            visit(&mut made, &path, first_row, keys)
        });
        progress.advance(*read.as_ref().unwrap_or(&0), file.listed.stamp.size / count(file) as u64);
        attempt(&file.listed.location, read).map(|read| (read, (place, made)))
    })?;
    let (attempts, made): (Vec<_>, Vec<_>) = read.into_iter().unzip();
    let mut attempts = attempts.into_iter();
    for (file, _) in files {
        let parts = attempts.by_ref().take(count(file)).collect_vec();
        file.note(report, parts.into_iter().sum::<Attempt<u64>>().as_ref().copied());
    }
    Ok(made)
}
