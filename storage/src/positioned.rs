//! Reads and writes at a given place in a file, with no copy beside the kernel's.

use std::fs::File;
use std::io::{self, IoSlice};

use rustix::buffer::spare_capacity;
use rustix::io::{pread, pwritev, retry_on_intr};

/// Unlike `read_exact_at`, it needs no cleared buffer, which takes half as long again.
pub(crate) fn read(file: &File, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length);
    while bytes.len() < length {
        let at = offset + bytes.len() as u64;
        if retry_on_intr(|| pread(file, spare_capacity(&mut bytes), at))? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    bytes.truncate(length);
    Ok(bytes)
}

pub(crate) fn write(file: &File, mut offset: u64, mut parts: &mut [IoSlice]) -> io::Result<()> {
    IoSlice::advance_slices(&mut parts, 0);
    while !parts.is_empty() {
        let written = retry_on_intr(|| pwritev(file, parts, offset))?;
        if written == 0 {
            return Err(io::ErrorKind::WriteZero.into());
        }
        IoSlice::advance_slices(&mut parts, written);
        offset += written as u64;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_parts_than_one_call_takes_read_back_in_order() {
        let parts: Vec<Vec<u8>> = (0..5000).map(|part| vec![part as u8; part % 7]).collect();
        let mut slices: Vec<_> = parts.iter().map(|part| IoSlice::new(part)).collect();
        let (file, whole) = (tempfile::tempfile().unwrap(), parts.concat());
        write(&file, 3, &mut slices).unwrap();
        assert_eq!(read(&file, 3, whole.len()).unwrap(), whole);
        assert_eq!(read(&file, 4, whole.len()).unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
    }
}
