//! The bucket hashes of Hive (versions 1 and 2), Spark and Iceberg, computed a whole column at a time.
//!
//! A key is hashed by its *declared* type: -1 lands in different buckets as INT and as BIGINT, and so does one
//! text as STRING and as VARCHAR. Arrays must be in their type's in-memory form, or dictionaries of it.

mod column;
mod hive;
mod iceberg;
mod modulus;
mod murmur;
mod spark;
#[cfg(test)]
mod tests;

use arrow::array::Array;

use crate::{BucketHash, HiveType, Result};
use column::Algorithm;

pub use modulus::hashes_to_buckets;

/// The hash of each row of `key`, whose columns are in `CLUSTERED BY` order and of equal length.
pub fn hash_rows(hash: BucketHash, key: &[(&HiveType, &dyn Array)]) -> Result<Vec<i32>> {
    match hash {
        BucketHash::HiveV1 => hash_with::<hive::Version1>(key),
        BucketHash::HiveV2 => hash_with::<hive::Version2>(key),
        BucketHash::Spark => hash_with::<spark::Spark>(key),
        BucketHash::Iceberg => hash_with::<iceberg::Iceberg>(key),
    }
}

/// The bucket, out of `count`, that each row of `key` belongs in.
pub fn bucket_ids(
    hash: BucketHash,
    count: u32,
    key: &[(&HiveType, &dyn Array)],
) -> Result<Vec<u32>> {
    Ok(hashes_to_buckets(hash, count, &hash_rows(hash, key)?))
}

fn hash_with<A: Algorithm>(key: &[(&HiveType, &dyn Array)]) -> Result<Vec<i32>> {
    let mut hashes = vec![A::START; key.first().map_or(0, |(_, array)| array.len())];
    for (data_type, array) in key {
        column::mix::<A>(&mut hashes, data_type, *array)?;
    }
    Ok(hashes)
}

/// The shortest big-endian two's complement of `value`, as Java's `BigInteger.toByteArray` gives it.
fn with_shortest_bytes<R>(value: i128, read: impl FnOnce(&[u8]) -> R) -> R {
    let sign_bits = (value ^ (value >> 127)).leading_zeros();
    read(&value.to_be_bytes()[(sign_bits as usize - 1) / 8..])
}
