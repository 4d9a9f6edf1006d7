//! From hashes to bucket numbers, by multiplication: a division costs more than the hash itself.

use crate::BucketHash;
use crate::simd::vectorised;

/// The bucket, out of `count`, of each hash.
///
/// Hive clears the sign bit and Spark takes the floored modulus: hash -1 over 6 buckets is 1 in Hive and 5 in Spark.
pub fn hashes_to_buckets(hash: BucketHash, count: u32, hashes: &[i32]) -> Vec<u32> {
    let divisor = Divisor::new(count);
    match hash {
        BucketHash::HiveV1 | BucketHash::HiveV2 | BucketHash::Iceberg => {
            map(hashes, move |hash| divisor.remainder((hash & i32::MAX) as u32))
        }
        BucketHash::Spark => map(hashes, move |hash| {
            let remainder = divisor.remainder((hash ^ (hash >> 31)) as u32);
            if hash < 0 { divisor.value - 1 - remainder } else { remainder }
        }),
    }
}

fn map(hashes: &[i32], bucket_of: impl Fn(i32) -> u32) -> Vec<u32> {
    let mut buckets = vec![0; hashes.len()];
    vectorised(
        #[inline(always)]
        || {
            for (bucket, &hash) in buckets.iter_mut().zip(hashes) {
                *bucket = bucket_of(hash);
            }
        },
    );
    buckets
}

/// Granlund and Montgomery's reciprocal. It fits 32 bits because the dividends have only 31.
#[derive(Clone, Copy)]
struct Divisor {
    value: u32,
    reciprocal: u32,
    shift: u32,
}

impl Divisor {
    fn new(count: u32) -> Self {
        let value = count.clamp(1, i32::MAX as u32);
        let shift = 31 + value.next_power_of_two().ilog2();
        Self { value, reciprocal: (1u64 << shift).div_ceil(value.into()) as u32, shift }
    }

    #[inline(always)]
    fn remainder(self, dividend: u32) -> u32 {
        let quotient = (u64::from(dividend) * u64::from(self.reciprocal)) >> self.shift;
        dividend - quotient as u32 * self.value
    }
}
