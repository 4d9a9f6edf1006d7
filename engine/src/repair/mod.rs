//! The repair module.
