//! Bytes to batches and back: locations, table formats, load inputs and spill.
