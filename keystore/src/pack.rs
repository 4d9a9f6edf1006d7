//! A pack: the key hashes of many files, its *members*, merged so that a hash can be looked up.
//!
//! The top bits of a hash say its *cell*, and are then free to hold the number of its member. The
//! low two bytes of such an entry are its *tag*, and the other six its *rest*. A lookup reads tags,
//! and the rests of a cell only when a tag matches.
//!
//! A *block* holds neighbouring cells: for each, the end of its entries and the low half of the
//! XXH3 of its rests, in 32 bits apiece; then all tags; then all rests. The directory gives the
//! number of top bits; each block's first byte, entries, and XXH3 up to its rests; and each
//! member's summary and number of hashes.

mod block;
#[cfg(test)]
mod tests;
mod write;

use std::ops::RangeInclusive;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_runtime::Resources;
use skep_storage::{Error, Location, Result, Source};

use self::block::{Block, Cells};
pub use self::write::Packer;
use super::sealed::unseal;
use super::sorted::Word;
use super::summary::Summary;
use super::wanted::Wanted;

const MARK: Word = *b"skeppak1";
pub const SUFFIX: &str = ".pack";

#[derive(Debug, Serialize, Deserialize)]
pub struct Pack {
    pub location: Location,
    pub members: usize,
    cells: Cells,
    blocks: Vec<Block>,
}

impl Pack {
    /// With its members; `None` if it is torn, damaged or of another version.
    pub fn read_directory(source: &Source) -> Option<(Self, Vec<Summary>)> {
        let (body, mut words) = unseal(source, MARK)?;
        let cells = Cells::with_bits(words.next()?)?;
        let blocks: Vec<_> = (0..cells.blocks())
            .map(|_| Block::from_words(words.next_array()?, cells, body))
            .collect::<Option<_>>()?;
        let mut summaries = Vec::new();
        while let Some(summary) = words.next_array() {
            summaries.push(Summary::from_words(summary, words.next()?));
        }
        let location = source.location().clone();
        let pack = Self { location, members: summaries.len(), cells, blocks };
        let listed = summaries.iter().try_fold(0, |sum: u64, its| sum.checked_add(its.hashes))?;
        let adds_up = listed == pack.hashes() && summaries.iter().all(Summary::adds_up);
        (adds_up && listed <= body).then_some((pack, summaries))
    }

    pub fn hashes(&self) -> u64 {
        self.blocks.iter().fold(0, |sum, block| sum.saturating_add(block.entries))
    }

    /// The wanted hashes of each member that is `asked` for. All that is read is verified, which is
    /// the whole pack unless hashes are looked up.
    pub fn probe(
        &self,
        asked: &[bool],
        wanted: Wanted<'_>,
        resources: &Resources,
    ) -> Result<Vec<Vec<u64>>> {
        let source = self.location.open(None)?;
        let share = self.blocks.len().div_ceil(4 * resources.threads());
        let shares = resources.run_brief_units((0..self.blocks.len()).step_by(share), |first| {
            let range = self.cells.hashes_of(first..self.blocks.len().min(first + share));
            let mut found = vec![Vec::new(); self.members];
            let visit = |member: usize, hash| {
                if asked[member] {
                    wanted.pick(std::iter::once(hash), &mut found[member]);
                }
            };
            match wanted {
                Wanted::OneAmong(filter) => self.look_up(&source, filter.within(&range), visit)?,
                _ => self.scan(&source, &range, visit)?,
            }
            let found = found.into_iter().enumerate().filter(|(_, hashes)| !hashes.is_empty());
            Ok::<_, Error>(found.collect_vec())
        })?;
        let mut found = vec![Vec::new(); self.members];
        for (member, hashes) in shares.into_iter().flatten() {
            found[member].extend(hashes);
        }
        Ok(found)
    }

    /// Visits the member and hash of each entry within `range`, cell by cell.
    pub fn scan(
        &self,
        source: &Source,
        range: &RangeInclusive<u64>,
        mut visit: impl FnMut(usize, u64),
    ) -> Result<()> {
        for number in self.cells.block_of(*range.start())..=self.cells.block_of(*range.end()) {
            self.open_block(source, number)?.scan(|member, hash| {
                if range.contains(&hash) {
                    visit(member, hash);
                }
            })?;
        }
        Ok(())
    }

    /// The hashes of the `asked` members within `range`, in order.
    pub fn sorted(&self, asked: &[bool], range: &RangeInclusive<u64>) -> Result<Vec<Word>> {
        let mut hashes = Vec::new();
        self.scan(&self.location.open(None)?, range, |member, hash| {
            hashes.extend(asked[member].then_some(hash));
        })?;
        let same_cell = |a: &u64, b: &u64| self.cells.cell_of(*a) == self.cells.cell_of(*b);
        hashes.chunk_by_mut(same_cell).for_each(<[u64]>::sort_unstable);
        Ok(hashes.into_iter().map(u64::to_le_bytes).collect())
    }

    /// Visits every entry that has one of the `sorted` hashes, and a few others.
    fn look_up(
        &self,
        source: &Source,
        sorted: &[u64],
        mut visit: impl FnMut(usize, u64),
    ) -> Result<()> {
        let block_of = |hash: &u64| self.cells.block_of(*hash);
        for hashes in sorted.chunk_by(|a, b| block_of(a) == block_of(b)) {
            self.open_block(source, block_of(&hashes[0]))?.look_up(hashes, &mut visit)?;
        }
        Ok(())
    }
}
