//! Murmur3 (x86, 32 bits). Hive and Spark each treat the last one to three bytes in a way of their own,
//! so no stock implementation serves.

#[inline(always)]
fn scramble(block: u32) -> u32 {
    block.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593)
}

#[inline(always)]
fn absorb(state: u32, block: u32) -> u32 {
    (state ^ scramble(block)).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
}

#[inline(always)]
fn finish(state: u32, length: usize) -> i32 {
    let mut hash = state ^ length as u32;
    hash = (hash ^ (hash >> 16)).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ (hash >> 13)).wrapping_mul(0xc2b2_ae35);
    (hash ^ (hash >> 16)) as i32
}

#[inline(always)]
fn absorb_blocks(seed: i32, bytes: &[u8]) -> (u32, &[u8]) {
    let (blocks, tail) = bytes.as_chunks::<4>();
    (
        blocks.iter().fold(seed as u32, |state, block| absorb(state, u32::from_le_bytes(*block))),
        tail,
    )
}

/// The hash of four little-endian bytes.
#[inline(always)]
pub(super) fn of_u32(seed: i32, value: u32) -> i32 {
    finish(absorb(seed as u32, value), 4)
}

/// The hash of eight little-endian bytes.
#[inline(always)]
pub(super) fn of_u64(seed: i32, value: u64) -> i32 {
    finish(absorb(absorb(seed as u32, value as u32), (value >> 32) as u32), 8)
}

/// Hive's `Murmur3.hash32`, which sign-extends the tail bytes before it shifts them together.
#[inline(always)]
pub(super) fn with_hive_tail(seed: i32, bytes: &[u8]) -> i32 {
    let (state, tail) = absorb_blocks(seed, bytes);
    let last = tail
        .iter()
        .enumerate()
        .fold(0, |last, (place, &byte)| last ^ ((byte as i8 as u32) << (8 * place)));
    finish(state ^ scramble(last), bytes.len())
}

/// Spark's `hashUnsafeBytes`, which mixes in each tail byte, sign-extended, as a whole block.
#[inline(always)]
pub(super) fn with_spark_tail(seed: i32, bytes: &[u8]) -> i32 {
    let (state, tail) = absorb_blocks(seed, bytes);
    finish(tail.iter().fold(state, |state, &byte| absorb(state, byte as i8 as u32)), bytes.len())
}

/// The standard one, which Iceberg uses.
#[inline(always)]
pub(super) fn standard(bytes: &[u8]) -> i32 {
    let (state, tail) = absorb_blocks(0, bytes);
    finish(
        state ^ scramble(tail.iter().rfold(0, |last, &byte| last << 8 | u32::from(byte))),
        bytes.len(),
    )
}
