//! Spark's `Murmur3Hash`, in which each value's hash seeds the next.

use super::column::{Algorithm, Nested, Nesting, mix};
use super::{murmur, with_shortest_bytes};
use crate::Result;
use crate::float::{Float, Zeros};

pub(super) struct Spark;

impl Algorithm for Spark {
    const START: i32 = 42;
    const ADDITIVE: bool = false;

    #[inline(always)]
    fn null(hash: i32) -> i32 {
        hash
    }

    #[inline(always)]
    fn tinyint(hash: i32, value: i8) -> i32 {
        Self::int(hash, value.into())
    }

    #[inline(always)]
    fn smallint(hash: i32, value: i16) -> i32 {
        Self::int(hash, value.into())
    }

    #[inline(always)]
    fn int(hash: i32, value: i32) -> i32 {
        murmur::of_u32(hash, value as u32)
    }

    #[inline(always)]
    fn bigint(hash: i32, value: i64) -> i32 {
        murmur::of_u64(hash, value as u64)
    }

    /// Spark's `HashExpression` hashes -0.0 as 0.0.
    #[inline(always)]
    fn float(hash: i32, value: f32) -> i32 {
        murmur::of_u32(hash, value.canonical(Zeros::Equal).to_bits())
    }

    #[inline(always)]
    fn double(hash: i32, value: f64) -> i32 {
        murmur::of_u64(hash, value.canonical(Zeros::Equal).to_bits())
    }

    fn decimal(hash: i32, unscaled: i128, precision: u8, _scale: u8) -> i32 {
        match precision {
            ..=18 => Self::bigint(hash, unscaled as i64),
            _ => with_shortest_bytes(unscaled, |bytes| Self::bytes(hash, bytes)),
        }
    }

    #[inline(always)]
    fn string(hash: i32, value: &[u8]) -> i32 {
        Self::bytes(hash, value)
    }

    #[inline(always)]
    fn bytes(hash: i32, value: &[u8]) -> i32 {
        murmur::with_spark_tail(hash, value)
    }

    fn char(hash: i32, unpadded: &str, length: u32) -> i32 {
        Self::bytes(hash, format!("{unpadded:width$}", width = length as usize).as_bytes())
    }

    fn timestamp(hash: i32, seconds: i64, nanos: u32) -> i32 {
        Self::bigint(hash, seconds.wrapping_mul(1_000_000).wrapping_add((nanos / 1000).into()))
    }

    fn nested(hashes: &mut [i32], column: Nested<'_>) -> Result<()> {
        let (offsets, children) = match column.shape {
            Nesting::Array { offsets, elements } => (Some(offsets), vec![elements]),
            Nesting::Map { offsets, keys, values } => (Some(offsets), vec![keys, values]),
            Nesting::Struct(fields) => (None, fields),
        };
        for row in
            (0..hashes.len()).filter(|&row| column.nulls.is_none_or(|nulls| nulls.is_valid(row)))
        {
            for entry in offsets
                .map_or(row..row + 1, |offsets| offsets[row] as usize..offsets[row + 1] as usize)
            {
                for (data_type, child) in &children {
                    mix::<Self>(&mut hashes[row..=row], data_type, &child.slice(entry, 1))?;
                }
            }
        }
        Ok(())
    }
}
