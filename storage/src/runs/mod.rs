//! Sorted runs and spill.
