//! Snappy's blocks, decoded by `format_description.txt` of google/snappy.
//!
//! Columns of numbers pack into elements of a few bytes, literals and copies in no order that a processor
//! can guess. A decoder that branches on their kind, as the `snap` crate does, took a fifth of a scan.

/// What a copy may write past its end.
const SLACK: usize = 64;

/// What a tag says. A length of 0 marks the rare forms.
#[derive(Clone, Copy)]
#[repr(align(8))]
struct Tag {
    length: u8,
    size: u8,
    offset_high: u16,
    offset_mask: u16,
}

const TAGS: [Tag; 256] = {
    let (mut tags, mut tag) =
        ([Tag { length: 0, size: 0, offset_high: 0, offset_mask: 0 }; 256], 0);
    while tag < 256 {
        let (rest, none) = ((tag >> 2) as u8, tags[tag]);
        tags[tag] = match tag & 3 {
            0 if rest < 60 => Tag { length: rest + 1, size: rest + 2, ..none },
            1 => Tag {
                length: 4 + (rest & 7),
                size: 2,
                offset_high: (rest as u16 >> 3) << 8,
                offset_mask: 0xff,
            },
            2 => Tag { length: rest + 1, size: 3, offset_high: 0, offset_mask: 0xffff },
            _ => none,
        };
        tag += 1;
    }
    tags
};

/// `None` unless the elements make exactly `length` bytes.
pub fn decompress(elements: &[u8], length: usize) -> Option<Vec<u8>> {
    let (mut out, mut at) = (Vec::with_capacity(length + 2 * SLACK), 0);
    loop {
        at = usual_elements(elements, at, &mut out, length);
        if at == elements.len() || out.len() > length {
            return (out.len() == length).then_some(out);
        }
        at = any_element(elements, at, &mut out, length)?;
    }
}

/// Stops near the end of either buffer, and at an element that is rare, overlaps itself or is wrong.
fn usual_elements(elements: &[u8], mut at: usize, out: &mut Vec<u8>, length: usize) -> usize {
    assert!(out.capacity() >= length + 2 * SLACK);
    let (start, mut end) = (out.as_mut_ptr(), out.len());
    while let Some(ahead) = elements.get(at..at + 1 + SLACK).filter(|_| end <= length) {
        let tag = TAGS[usize::from(ahead[0])];
        let (count, is_literal) = (usize::from(tag.length), tag.offset_mask == 0);
        let offset = usize::from(
            u16::from_le_bytes([ahead[1], ahead[2]]) & tag.offset_mask | tag.offset_high,
        );
        let reach = std::hint::select_unpredictable(is_literal, count, offset);
        if (count.wrapping_sub(1) >= reach) | (offset > end) {
            break;
        }
        let from = std::hint::select_unpredictable(
            is_literal,
            ahead[1..].as_ptr(),
            start.wrapping_add(end - offset).cast_const(),
        );
        // SAFETY: `ahead` has SLACK bytes after the tag, and `out` has room for as many after `end` and after
        // any earlier place. Of the bytes that are copied, the first `count` were written before.
        unsafe {
            if count <= 16 {
                std::ptr::copy(from, start.add(end), 16)
            } else {
                std::ptr::copy(from, start.add(end), SLACK)
            }
        };
        (at, end) = (at + usize::from(tag.size), end + count);
    }
    // SAFETY: all bytes up to there were written.
    unsafe { out.set_len(end) };
    at
}

fn any_element(elements: &[u8], at: usize, out: &mut Vec<u8>, length: usize) -> Option<usize> {
    let number = |bytes: usize| {
        Some(
            elements
                .get(at + 1..at + 1 + bytes)?
                .iter()
                .rev()
                .fold(0, |number, byte| number << 8 | usize::from(*byte)),
        )
    };
    let (tag, rest) = (TAGS[usize::from(elements[at])], usize::from(elements[at] >> 2));
    let (bytes, count) = match elements[at] & 3 {
        0 => {
            let bytes = rest.saturating_sub(59);
            let (start, count) =
                (at + 1 + bytes, 1 + if bytes == 0 { rest } else { number(bytes)? });
            out.extend_from_slice(
                elements.get(start..start + count).filter(|_| out.len() + count <= length)?,
            );
            return Some(start + count);
        }
        3 => (4, rest + 1),
        kind => (usize::from(kind), usize::from(tag.length)),
    };
    let offset =
        Some(number(bytes)? | usize::from(tag.offset_high)).filter(|offset| *offset > 0)?;
    let (from, end) = (out.len().checked_sub(offset)?, out.len() + count);
    while out.len() < end {
        out.extend_from_within(from..out.len().min(from + end - out.len()));
    }
    Some(at + 1 + bytes)
}

#[cfg(test)]
mod tests {
    use crate::format::varint;

    #[test]
    fn it_agrees_with_the_snap_crate_on_sound_and_damaged_blocks() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let mut text = Vec::new();
            for _ in 0..rng.usize(..60) {
                let (from, count) = (
                    rng.usize(..=text.len()),
                    rng.choice([3, 9, 90, 400]).map(|most| rng.usize(..most)).unwrap(),
                );
                let repeats = from < text.len() && rng.bool();
                (0..count).for_each(|step| {
                    text.push(if repeats { text[from + step] } else { rng.u8(..) })
                });
            }
            let mut packed = snap::raw::Encoder::new().compress_vec(&text).unwrap();
            let (length, header) = varint::get(&packed).unwrap();
            if packed.len() > header && rng.bool() {
                let at = rng.usize(header..packed.len());
                packed[at] = rng.u8(..);
            }
            assert_eq!(
                super::decompress(&packed[header..], length as usize),
                snap::raw::Decoder::new().decompress_vec(&packed).ok()
            );
        }
    }
}
