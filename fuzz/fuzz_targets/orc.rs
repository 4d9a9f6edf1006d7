//! Any bytes are read as ORC into valid arrays, or are refused as damaged.

#![no_main]

mod columnar;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| columnar::decode(bytes, skep_layout::Format::Orc));
