//! Hive's `ObjectInspectorUtils.hashCode` (version 1) and `hashCodeMurmur` (version 2).

use super::column::{Algorithm, Nested, Nesting, mix_each};
use super::{hash_with, murmur, with_shortest_bytes};
use crate::Result;
use crate::float::{Float, Zeros};

const SEED: i32 = 104_729;

pub(super) type Version1 = Hive<false>;
pub(super) type Version2 = Hive<true>;

pub(super) struct Hive<const MURMUR: bool>;

impl<const MURMUR: bool> Algorithm for Hive<MURMUR> {
    const START: i32 = 0;
    const ADDITIVE: bool = true;

    #[inline(always)]
    fn null(hash: i32) -> i32 {
        append(hash, 0)
    }

    #[inline(always)]
    fn tinyint(hash: i32, value: i8) -> i32 {
        append(hash, value.into())
    }

    #[inline(always)]
    fn smallint(hash: i32, value: i16) -> i32 {
        append(hash, if MURMUR { murmur_bytes(&value.to_be_bytes()) } else { value.into() })
    }

    #[inline(always)]
    fn int(hash: i32, value: i32) -> i32 {
        append(hash, if MURMUR { murmur::of_u32(SEED, value.swap_bytes() as u32) } else { value })
    }

    #[inline(always)]
    fn bigint(hash: i32, value: i64) -> i32 {
        append(
            hash,
            if MURMUR { murmur::of_u64(SEED, value.swap_bytes() as u64) } else { fold(value) },
        )
    }

    /// Version 2 passes the bits to `putFloat`, which converts that *integer* to a float.
    #[inline(always)]
    fn float(hash: i32, value: f32) -> i32 {
        let bits = value.canonical(Zeros::Apart).to_bits() as i32;
        Self::int(hash, if MURMUR { (bits as f32).to_bits() as i32 } else { bits })
    }

    #[inline(always)]
    fn double(hash: i32, value: f64) -> i32 {
        let bits = value.canonical(Zeros::Apart).to_bits() as i64;
        Self::bigint(hash, if MURMUR { (bits as f64).to_bits() as i64 } else { bits })
    }

    fn decimal(hash: i32, unscaled: i128, _precision: u8, scale: u8) -> i32 {
        let (unscaled, scale) = without_trailing_zeros(unscaled, scale);
        append(
            hash,
            if MURMUR {
                with_shortest_bytes(unscaled, murmur_bytes)
            } else {
                big_decimal(unscaled, scale)
            },
        )
    }

    #[inline(always)]
    fn string(hash: i32, value: &[u8]) -> i32 {
        append(hash, if MURMUR { murmur_bytes(value) } else { polynomial(0, value) })
    }

    #[inline(always)]
    fn bytes(hash: i32, value: &[u8]) -> i32 {
        append(hash, if MURMUR { murmur_bytes(value) } else { polynomial(1, value) })
    }

    fn char(hash: i32, unpadded: &str, _length: u32) -> i32 {
        Self::bytes(hash, unpadded.as_bytes())
    }

    fn timestamp(hash: i32, seconds: i64, nanos: u32) -> i32 {
        let own = match MURMUR {
            true => murmur_bytes(TimestampBytes::new(seconds, nanos).as_slice()),
            false => fold((seconds << 30) | i64::from(nanos)),
        };
        append(hash, own)
    }

    fn nested(hashes: &mut [i32], column: Nested<'_>) -> Result<()> {
        let per_row = |offsets: &[i32], parts: &[i32], combine: fn(i32, i32) -> i32| -> Vec<i32> {
            let rows = offsets.windows(2).map(|ends| &parts[ends[0] as usize..ends[1] as usize]);
            rows.map(|row| row.iter().copied().fold(0, combine)).collect()
        };
        let own = match column.shape {
            Nesting::Struct(fields) => hash_with::<Self>(&fields)?,
            Nesting::Array { offsets, elements } => {
                per_row(offsets, &hash_with::<Self>(&[elements])?, append)
            }
            Nesting::Map { offsets, keys, values } => {
                // Hive hashes a map's values with version 1 in both versions.
                let (keys, values) =
                    (hash_with::<Self>(&[keys])?, hash_with::<Version1>(&[values])?);
                let entries: Vec<i32> =
                    keys.iter().zip(values).map(|(key, value)| key ^ value).collect();
                per_row(offsets, &entries, i32::wrapping_add)
            }
        };
        mix_each::<Self, _>(hashes, column.nulls, own.into_iter(), append);
        Ok(())
    }
}

#[inline(always)]
fn append(hash: i32, next: i32) -> i32 {
    hash.wrapping_mul(31).wrapping_add(next)
}

#[inline(always)]
fn fold(value: i64) -> i32 {
    (value ^ (value >> 32)) as i32
}

#[inline(always)]
fn murmur_bytes(bytes: &[u8]) -> i32 {
    murmur::with_hive_tail(SEED, bytes)
}

/// Java's bytes are signed.
#[inline(always)]
fn polynomial(start: i32, bytes: &[u8]) -> i32 {
    bytes.iter().fold(start, |hash, &byte| append(hash, (byte as i8).into()))
}

fn without_trailing_zeros(mut unscaled: i128, mut scale: u8) -> (i128, u8) {
    // Most decimals fit 64 bits, where dividing by ten is a multiplication.
    let tenth = |value: i128| {
        i64::try_from(value).map_or_else(|_| value / 10, |narrow| (narrow / 10).into())
    };
    while scale > 0 && tenth(unscaled) * 10 == unscaled {
        (unscaled, scale) = (tenth(unscaled), scale - 1);
    }
    (unscaled, scale)
}

/// `java.math.BigDecimal.hashCode`.
fn big_decimal(unscaled: i128, scale: u8) -> i32 {
    let words = [96, 64, 32, 0].map(|shift| (unscaled.unsigned_abs() >> shift) as i32);
    append(words.into_iter().fold(0, append).wrapping_mul(unscaled.signum() as i32), scale.into())
}

/// A timestamp as `TimestampWritableV2` serialises it.
#[derive(Default)]
struct TimestampBytes {
    bytes: [u8; 24],
    length: usize,
}

impl TimestampBytes {
    fn new(seconds: i64, nanos: u32) -> Self {
        let (reversed, _) = (0..9)
            .fold((0, i64::from(nanos)), |(digits, rest), _| (digits * 10 + rest % 10, rest / 10));
        let wide = seconds >> 31 != 0;
        let more_follows = u32::from(wide || reversed != 0) << 31;
        let mut encoded = Self::default();
        encoded.push(&(seconds as u32 & 0x7fff_ffff | more_follows).to_be_bytes());
        if wide {
            encoded.push_vint(-reversed - 1);
            encoded.push_vint(seconds >> 31);
        } else if reversed != 0 {
            encoded.push_vint(reversed);
        }
        encoded
    }

    /// Hadoop's `WritableUtils.writeVLong`.
    fn push_vint(&mut self, value: i64) {
        if (-112..=127).contains(&value) {
            return self.push(&[value as u8]);
        }
        let (marker, magnitude) = if value < 0 { (-120, !value) } else { (-112, value) };
        let digits = &magnitude.to_be_bytes()[magnitude.leading_zeros() as usize / 8..];
        self.push(&[(marker - digits.len() as i32) as u8]);
        self.push(digits);
    }

    fn push(&mut self, bytes: &[u8]) {
        self.bytes[self.length..][..bytes.len()].copy_from_slice(bytes);
        self.length += bytes.len();
    }

    fn as_slice(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}
