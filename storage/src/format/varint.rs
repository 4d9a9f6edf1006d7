//! The variable-length integers that Parquet, ORC and Snappy share.

use super::fault::{Fault, Outcome};

#[inline]
pub fn put(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline]
pub fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

pub fn bit_width(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

#[inline]
pub fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

/// The number that `bytes` start with, and its length.
#[inline]
pub fn get(bytes: &[u8]) -> Outcome<(u64, usize)> {
    let mut value = 0;
    for (index, &byte) in bytes.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7F) << (7 * index);
        if byte < 0x80 {
            return Ok((value, index + 1));
        }
    }
    Err(Fault::cut_short())
}

/// The high bit of each byte says that another follows.
const CONTINUES: u64 = 0x8080_8080_8080_8080;

/// In zigzag form. Numbers of up to eight bytes take no branch that depends on their length.
#[inline]
pub fn put_signed(out: &mut Vec<u8>, value: i128) {
    let mut value = ((value << 1) ^ (value >> 127)) as u128;
    while value >> 56 != 0 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    let value = value as u64;
    let length = bit_width(value | 1).div_ceil(7) as usize;
    let halves = value & 0x0FFF_FFFF | (value & 0x00FF_FFFF_F000_0000) << 4;
    let quarters = halves & 0x0000_3FFF_0000_3FFF | (halves & 0x0FFF_C000_0FFF_C000) << 2;
    let sevens = quarters & 0x007F_007F_007F_007F | (quarters & 0x3F80_3F80_3F80_3F80) << 1;
    let end = out.len() + length;
    out.extend_from_slice(&(sevens | CONTINUES & !(u64::MAX << (8 * (length - 1)))).to_le_bytes());
    out.truncate(end);
}

#[inline]
pub fn get_signed(bytes: &[u8]) -> Outcome<(i128, usize)> {
    let word = bytes.first_chunk().map_or(u64::MAX, |word| u64::from_le_bytes(*word));
    let ends = !word & CONTINUES;
    if ends == 0 {
        return get_long_signed(bytes);
    }
    let sevens = word & (ends ^ (ends - 1));
    let quarters = sevens & 0x007F_007F_007F_007F | (sevens & 0x7F00_7F00_7F00_7F00) >> 1;
    let halves = quarters & 0x0000_3FFF_0000_3FFF | (quarters & 0x3FFF_0000_3FFF_0000) >> 2;
    let value = halves & 0x0FFF_FFFF | (halves & 0x0FFF_FFFF_0000_0000) >> 4;
    Ok((unzigzag(value).into(), ends.trailing_zeros() as usize / 8 + 1))
}

fn get_long_signed(bytes: &[u8]) -> Outcome<(i128, usize)> {
    let length =
        bytes.iter().take(19).position(|&byte| byte < 0x80).ok_or_else(Fault::cut_short)? + 1;
    let value =
        bytes[..length].iter().rfold(0, |value, &byte| value << 7 | u128::from(byte & 0x7F));
    Ok(((value >> 1) as i128 ^ -((value & 1) as i128), length))
}
