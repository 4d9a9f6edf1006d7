//! What is known about tables and how it changes: catalog, proofs, locks, commit and recovery.
