//! Keeps the requests for an object's next row groups or stripes in flight while one is decoded.

use std::collections::VecDeque;
use std::ops::Range;

use crate::{Prefetch, Source};

/// Of a row group that does not fit, so much of each column is fetched. Its reader would hold more.
const FIRST_BYTES: u64 = 4 << 20;
const MOST_BLOCKS: usize = 32;

pub struct Ahead {
    source: Source,
    room: u64,
    /// For the block that is being read and those after it, each with its bytes.
    blocks: VecDeque<(u64, Option<Prefetch>)>,
    opened: usize,
}

impl Ahead {
    /// `None` for a local file.
    pub fn new(source: &Source, room: usize) -> Option<Self> {
        let (source, room) = (source.location().is_remote().then(|| source.clone())?, room as u64);
        Some(Self { source, room, blocks: VecDeque::new(), opened: 0 })
    }

    /// Call it for each of the `blocks` that are left in turn. `chunks` says what will be read of one.
    pub fn enter(
        &mut self,
        blocks: Range<usize>,
        mut chunks: impl FnMut(usize) -> Vec<Range<u64>>,
    ) {
        self.blocks.pop_front();
        // It starts slowly, as a LIMIT may want only the first block.
        for block in blocks.take(MOST_BLOCKS.min(1 + 4 * self.opened)).skip(self.blocks.len()) {
            let mut chunks = chunks(block);
            let bytes: u64 = chunks.iter().map(|chunk| chunk.end - chunk.start).sum();
            if bytes + self.blocks.iter().map(|(bytes, _)| bytes).sum::<u64>() > self.room {
                if !self.blocks.is_empty() {
                    break;
                }
                chunks.iter_mut().for_each(|it| it.end = it.end.min(it.start + FIRST_BYTES));
            }
            self.blocks.push_back((bytes, self.source.prefetch(chunks)));
        }
        self.opened += usize::from(self.blocks.front().is_some_and(|(bytes, _)| *bytes > 0));
    }
}
