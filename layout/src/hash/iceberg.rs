//! Iceberg's bucket hash, from appendix B of its specification. A key is one column.

use super::column::{Algorithm, Nested};
use super::{murmur, with_shortest_bytes};
use crate::{Error, Result};

pub(super) struct Iceberg;

impl Algorithm for Iceberg {
    const START: i32 = 0;
    const ADDITIVE: bool = false;

    /// NULL has a partition of its own, which joins treat as part of bucket 0.
    fn null(_: i32) -> i32 {
        0
    }

    fn tinyint(hash: i32, value: i8) -> i32 {
        Self::bigint(hash, value.into())
    }

    fn smallint(hash: i32, value: i16) -> i32 {
        Self::bigint(hash, value.into())
    }

    #[inline(always)]
    fn int(hash: i32, value: i32) -> i32 {
        Self::bigint(hash, value.into())
    }

    #[inline(always)]
    fn bigint(_: i32, value: i64) -> i32 {
        murmur::of_u64(0, value as u64)
    }

    fn float(hash: i32, value: f32) -> i32 {
        Self::double(hash, value.into())
    }

    fn double(hash: i32, value: f64) -> i32 {
        Self::bigint(hash, if value.is_nan() { f64::NAN } else { value + 0.0 }.to_bits() as i64)
    }

    fn decimal(_: i32, unscaled: i128, _: u8, _: u8) -> i32 {
        with_shortest_bytes(unscaled, murmur::standard)
    }

    #[inline(always)]
    fn string(_: i32, value: &[u8]) -> i32 {
        murmur::standard(value)
    }

    fn bytes(_: i32, value: &[u8]) -> i32 {
        murmur::standard(value)
    }

    fn char(_: i32, unpadded: &str, _: u32) -> i32 {
        murmur::standard(unpadded.as_bytes())
    }

    fn timestamp(hash: i32, seconds: i64, nanos: u32) -> i32 {
        Self::bigint(hash, seconds.wrapping_mul(1_000_000).wrapping_add((nanos / 1000).into()))
    }

    fn nested(_: &mut [i32], _: Nested<'_>) -> Result<()> {
        Err(Error::InvalidSpec("Iceberg buckets only by a primitive column".to_owned()))
    }
}
