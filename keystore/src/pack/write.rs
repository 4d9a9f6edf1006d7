//! Merges summaries into a pack, one range of hashes at a time.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use skep_runtime::Resources;
use skep_storage::{Location, Result};

use super::block::{Block, Cells};
use super::{MARK, Pack, SUFFIX};
use crate::sealed::{SealedWriter, words};
use crate::segment::{HashRun, range_size, read_ranges};
use crate::sorted::{Word, leading, value};
use crate::summary::Summary;

/// The members of a pack that is yet to be written, and where their hashes are.
#[derive(Default, Serialize, Deserialize)]
pub struct Packer {
    members: Vec<Summary>,
    runs: Vec<(Arc<Location>, HashRun)>,
    member_of_run: Vec<usize>,
    /// Each with the new number of every member that moves.
    packs: Vec<(Arc<Pack>, Vec<Option<usize>>)>,
}

impl Packer {
    /// The runs must have been found whole.
    pub fn add_loose(&mut self, summary: Summary, segment: &Arc<Location>, runs: &[HashRun]) {
        self.runs.extend(runs.iter().map(|run| (Arc::clone(segment), *run)));
        self.member_of_run.resize(self.runs.len(), self.members.len());
        self.members.push(summary);
    }

    pub fn add_packed(&mut self, summary: Summary, pack: &Arc<Pack>, member: usize) {
        let known = self.packs.iter().position(|(known, _)| Arc::ptr_eq(known, pack));
        let at = known.unwrap_or_else(|| {
            self.packs.push((Arc::clone(pack), vec![None; pack.members]));
            self.packs.len() - 1
        });
        self.packs[at].1[member] = Some(self.members.len());
        self.members.push(summary);
    }

    pub fn write(self, directory: &Path, resources: &Resources) -> Result<(Pack, Vec<Summary>)> {
        let hashes = self.members.iter().map(|summary| summary.hashes).sum();
        let cells = Cells::fitting(hashes, self.members.len());
        let blocks_for = |size: u64| (size * cells.blocks() as u64 / hashes.max(1)).max(1) as usize;
        let per_unit = blocks_for(range_size(self.runs.len(), resources))
            .min(cells.blocks().div_ceil(resources.threads()));
        // A piece is small, for the cache, but takes a few cache lines from each run.
        let per_piece = blocks_for(32 * self.runs.len() as u64).max(4);
        let progress = resources.progress("packing key summaries", None);
        let file = Mutex::new(SealedWriter::create(directory, SUFFIX)?);
        let units = resources.run_units(parts(0..cells.blocks(), per_unit), |unit| {
            let read = read_ranges(&self.runs, &cells.hashes_of(unit.clone()))?;
            let mut runs = read.iter().map(|bytes| words(bytes)).collect_vec();
            let (mut blocks, mut entries, mut bytes) = (Vec::new(), Vec::new(), Vec::new());
            for piece in parts(unit, per_piece) {
                resources.check_cancelled()?;
                let ends = self.deal(cells, piece, &mut runs, &mut entries)?;
                let spans = std::iter::once(0).chain(ends).tuple_windows();
                let dealt = spans.map(|(start, end)| &entries[start..end]).collect_vec();
                for cells in dealt.chunks(cells.per_block()) {
                    let mut block = Block::encode(cells, &mut bytes);
                    block.start = file.lock().append(&bytes)?;
                    blocks.push(block);
                }
                progress.advance(entries.len() as u64, 0);
            }
            Result::<_>::Ok(blocks)
        })?;

        let blocks = units.concat();
        let directory = itertools::chain!(
            [cells.bits.into()],
            blocks.iter().flat_map(|block| block.words()),
            self.members.iter().flat_map(|its| its.words().into_iter().chain([its.hashes])),
        );
        let file = file.into_inner();
        let location = file.seal(directory, MARK)?;
        Ok((Pack { location, members: self.members.len(), cells, blocks }, self.members))
    }

    /// Takes the hashes of some blocks off the front of `runs` and out of the packs, and orders
    /// their `entries` by cell. Gives the end of each cell.
    fn deal(
        &self,
        cells: Cells,
        blocks: Range<usize>,
        runs: &mut [&[Word]],
        entries: &mut Vec<u64>,
    ) -> Result<Vec<usize>> {
        let (range, mut found) = (cells.hashes_of(blocks.clone()), Vec::new());
        for (run, &member) in runs.iter_mut().zip(&self.member_of_run) {
            let taken = run.split_off(..leading(run, *range.end())).unwrap_or_default();
            found.extend(taken.iter().map(|word| (member, value(word))));
        }
        for (pack, moved) in &self.packs {
            pack.scan(&pack.location.open(None)?, &range, |member, hash| {
                found.extend(moved[member].map(|member| (member, hash)));
            })?;
        }
        let count = blocks.len() * cells.per_block();
        // Only a forged run is out of order, and it must not reach outside the piece.
        let cell_of =
            |hash| cells.cell_of(hash).wrapping_sub(cells.cell_of(*range.start())).min(count - 1);
        let (mut next, mut total) = (vec![0; count], 0);
        found.iter().for_each(|&(_, hash)| next[cell_of(hash)] += 1);
        next.iter_mut().for_each(|count| total += std::mem::replace(count, total));
        entries.resize(total, 0);
        for (member, hash) in found {
            let next = &mut next[cell_of(hash)];
            entries[*next] = cells.with_top(member, hash);
            *next += 1;
        }
        Ok(next)
    }
}

fn parts(whole: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    whole.clone().step_by(length).map(move |start| start..whole.end.min(start + length))
}
