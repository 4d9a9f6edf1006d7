//! The variable-length integers that Parquet, ORC and Snappy share.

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
