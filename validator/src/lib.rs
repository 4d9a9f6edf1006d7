//! Files to findings and proofs.
