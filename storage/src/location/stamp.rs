use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use serde::{Deserialize, Serialize};

/// What tells one state of a file from another without opening it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    /// For an object in S3, a hash of its ETag; the times are then 0.
    pub inode: u64,
    /// Nanoseconds since 1970. Any program can set it back.
    pub mtime: i64,
    /// Nanoseconds since 1970. Only the kernel sets it, on every write, link and rename.
    pub ctime: i64,
}

impl Stamp {
    /// Servers quote an ETag in some answers and not in others.
    pub(super) fn of_object(size: u64, tag: &str) -> Self {
        let inode = xxhash_rust::xxh3::xxh3_64(tag.trim_matches('"').as_bytes());
        Self { size, inode, ..Self::default() }
    }

    pub fn of(metadata: &Metadata) -> Self {
        let nanos = |seconds: i64, nanos| seconds.wrapping_mul(1_000_000_000).wrapping_add(nanos);
        Self {
            size: metadata.len(),
            inode: metadata.ino(),
            mtime: nanos(metadata.mtime(), metadata.mtime_nsec()),
            ctime: nanos(metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}
