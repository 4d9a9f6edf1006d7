//! The hms module.
