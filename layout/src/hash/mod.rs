//! Bucket hashes.
