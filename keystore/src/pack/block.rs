//! The bytes of one block of a pack.

use std::ops::{Range, RangeInclusive};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use skep_layout::simd::vectorised;
use skep_storage::{Error, Result, Source};
use xxhash_rust::xxh3::xxh3_64;

use super::Pack;

const HEAD: usize = 8;
const TAG: usize = 2;
const REST: usize = 6;

/// How a pack divides the hashes, by their top bits.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Cells {
    pub bits: u32,
}

impl Cells {
    /// Fewer would need more heads than tags to be read, and more would match too many tags.
    const FEWEST_ENTRIES: u64 = 96;
    const MOST_PER_BLOCK: usize = 256;

    pub fn fitting(hashes: u64, members: usize) -> Self {
        let for_hashes = (hashes / Self::FEWEST_ENTRIES).max(2).ilog2();
        Self { bits: for_hashes.max(members.next_power_of_two().ilog2()) }
    }

    pub fn with_bits(bits: u64) -> Option<Self> {
        (1..=32).contains(&bits).then_some(Self { bits: bits as u32 })
    }

    pub fn per_block(self) -> usize {
        Self::MOST_PER_BLOCK.min(1 << self.bits)
    }

    pub fn blocks(self) -> usize {
        (1 << self.bits) / self.per_block()
    }

    #[inline]
    pub fn cell_of(self, hash: u64) -> usize {
        (hash >> (64 - self.bits)) as usize
    }

    #[inline]
    pub fn block_of(self, hash: u64) -> usize {
        self.cell_of(hash) / Self::MOST_PER_BLOCK
    }

    pub fn hashes_of(self, blocks: Range<usize>) -> RangeInclusive<u64> {
        let [first, end] = [blocks.start, blocks.end].map(|block| block * self.per_block());
        self.with_top(first, 0)..=self.with_top(end - 1, u64::MAX)
    }

    /// Turns a hash into an entry, given its member, and back again, given its cell.
    #[inline]
    pub fn with_top(self, top: usize, word: u64) -> u64 {
        ((top as u64) << (64 - self.bits)) | (word & (u64::MAX >> self.bits))
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Block {
    pub start: u64,
    pub entries: u64,
    checksum: u64,
}

impl Block {
    pub fn words(self) -> [u64; 3] {
        [self.start, self.entries, self.checksum]
    }

    /// `None` unless it lies within the body.
    pub fn from_words(
        [start, entries, checksum]: [u64; 3],
        cells: Cells,
        body: u64,
    ) -> Option<Self> {
        let room = body.checked_sub(start)?.checked_sub((cells.per_block() * HEAD) as u64)?;
        (entries <= room / (TAG + REST) as u64).then_some(Self { start, entries, checksum })
    }

    /// Fills `bytes` with a block of these cells' entries. Its start is yet to be set.
    pub fn encode(cells: &[&[u64]], bytes: &mut Vec<u8>) -> Self {
        let entries: usize = cells.iter().map(|cell| cell.len()).sum();
        let front_length = cells.len() * HEAD + entries * TAG;
        bytes.resize(front_length + entries * REST, 0);
        let (front, rests) = bytes.split_at_mut(front_length);
        let (heads, tags) = front.split_at_mut(cells.len() * HEAD);
        let (tags, rests) = (tags.as_chunks_mut::<TAG>().0, rests.as_chunks_mut::<REST>().0);
        let mut end = 0;
        for (cell, head) in cells.iter().zip(heads.as_chunks_mut::<HEAD>().0) {
            let span = end..end + cell.len();
            end = span.end;
            let (tags, rests) = (&mut tags[span.clone()], &mut rests[span]);
            for ((entry, tag), rest) in cell.iter().zip(tags).zip(rests.iter_mut()) {
                let [low, high, others @ ..] = entry.to_le_bytes();
                (*tag, *rest) = ([low, high], others);
            }
            *head = (end as u64 | xxh3_64(rests.as_flattened()) << 32).to_le_bytes();
        }
        Self { start: 0, entries: entries as u64, checksum: xxh3_64(front) }
    }
}

/// A block whose heads and tags have been read and verified.
pub(super) struct OpenBlock<'a> {
    pack: &'a Pack,
    source: &'a Source,
    first_cell: usize,
    heads: Bytes,
    tags: Bytes,
    rests_start: u64,
}

impl Pack {
    pub(super) fn open_block<'a>(
        &'a self,
        source: &'a Source,
        number: usize,
    ) -> Result<OpenBlock<'a>> {
        let (Block { start, entries, checksum }, cells) =
            (self.blocks[number], self.cells.per_block());
        let rests_start = start + (cells * HEAD) as u64 + entries * TAG as u64;
        let mut heads = source.read_range(start..rests_start)?;
        let is_whole = xxh3_64(&heads) == checksum;
        let tags = heads.split_off(cells * HEAD);
        let block =
            OpenBlock { pack: self, source, first_cell: number * cells, heads, tags, rests_start };
        let ends = (0..cells).map(|cell| block.head(cell).0 as u64);
        if !(is_whole && ends.clone().is_sorted() && ends.last() == Some(entries)) {
            return Err(block.damaged());
        }
        Ok(block)
    }
}

impl OpenBlock<'_> {
    pub fn scan(&self, mut visit: impl FnMut(usize, u64)) -> Result<()> {
        let rests = self.read_rests(0..self.tags.len() / TAG)?;
        (0..self.heads.len() / HEAD).try_for_each(|cell| {
            self.decode(cell, &rests.as_chunks().0[self.span(cell)], &mut visit)
        })
    }

    /// Visits all entries of each cell that has the tag of one of its `sorted` hashes.
    pub fn look_up(&self, sorted: &[u64], mut visit: impl FnMut(usize, u64)) -> Result<()> {
        let (tags, mut matched) = (self.tags.as_chunks::<TAG>().0, Vec::new());
        vectorised(
            #[inline(always)]
            || {
                for &hash in sorted {
                    let cell = self.pack.cells.cell_of(hash) - self.first_cell;
                    if has_tag(tags, self.span(cell), hash as u16) {
                        matched.push(cell);
                    }
                }
            },
        );
        matched.dedup();
        matched.into_iter().try_for_each(|cell| {
            self.decode(cell, self.read_rests(self.span(cell))?.as_chunks().0, &mut visit)
        })
    }

    fn decode(
        &self,
        cell: usize,
        rests: &[[u8; REST]],
        visit: &mut impl FnMut(usize, u64),
    ) -> Result<()> {
        if xxh3_64(rests.as_flattened()) as u32 != self.head(cell).1 {
            return Err(self.damaged());
        }
        let Pack { cells, members, .. } = *self.pack;
        let tags = &self.tags.as_chunks::<TAG>().0[self.span(cell)];
        for (&[a, b], &[c, d, e, f, g, h]) in tags.iter().zip(rests) {
            let entry = u64::from_le_bytes([a, b, c, d, e, f, g, h]);
            let member = cells.cell_of(entry);
            if member >= members {
                return Err(self.damaged());
            }
            visit(member, cells.with_top(self.first_cell + cell, entry));
        }
        Ok(())
    }

    fn read_rests(&self, entries: Range<usize>) -> Result<Bytes> {
        let byte = |entry: usize| self.rests_start + (entry * REST) as u64;
        self.source.read_range(byte(entries.start)..byte(entries.end))
    }

    /// The end of a cell's entries, and the checksum of its rests.
    #[inline(always)]
    fn head(&self, cell: usize) -> (usize, u32) {
        let head = u64::from_le_bytes(self.heads.as_chunks::<HEAD>().0[cell]);
        (head as u32 as usize, (head >> 32) as u32)
    }

    #[inline(always)]
    fn span(&self, cell: usize) -> Range<usize> {
        cell.checked_sub(1).map_or(0, |before| self.head(before).0)..self.head(cell).0
    }

    fn damaged(&self) -> Error {
        Error::damaged(&self.pack.location, "a block does not match its checksums")
    }
}

/// It may run on past the span, to compare whole vectors only.
#[inline(always)]
fn has_tag(tags: &[[u8; TAG]], span: Range<usize>, tag: u16) -> bool {
    const VECTOR: usize = 64;
    let end = tags.len().min(span.start + span.len().next_multiple_of(VECTOR));
    tags[span.start..end]
        .iter()
        .fold(0, |any, its| any | u16::from(u16::from_le_bytes(*its) == tag))
        != 0
}
