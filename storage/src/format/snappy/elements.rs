//! Decodes any Snappy stream, with no branch on whether an element is a literal or a copy.
//!
//! In a column they alternate at random, so a decoder that branches spends most of its time on
//! wrong guesses. Here both are one move of a fixed size, and the next overwrites the excess.

use std::hint::select_unpredictable;
use std::ptr;

const MOVE: usize = 32;
/// No element is longer, but for a literal whose length follows its tag.
const LONGEST: usize = 64;
/// The quick loop looks at its bounds once in so many elements.
const AT_ONCE: usize = 2;
/// More than those elements can read or write, with their excess.
const MARGIN: usize = AT_ONCE * (LONGEST + 16);

/// What each tag says.
struct Tags {
    /// 0 for the rare elements that the quick loop leaves.
    length: [usize; 256],
    /// The offset is these bits of the next two bytes, plus `high`. A literal's is 0.
    mask: [usize; 256],
    high: [usize; 256],
    /// The least offset at which one move gives the whole element.
    least: [usize; 256],
}

static TAGS: Tags = {
    let mut tags = Tags { length: [0; 256], mask: [0; 256], high: [0; 256], least: [0; 256] };
    let mut tag = 0;
    while tag < 256 {
        let upper = tag >> 2;
        (tags.length[tag], tags.mask[tag], tags.high[tag]) = match tag & 3 {
            0 if upper < 60 => (upper + 1, 0, 0),
            1 => (4 + (upper & 7), 0xff, upper >> 3 << 8),
            2 => (upper + 1, 0xffff, 0),
            _ => (0, 0, 0),
        };
        tags.least[tag] = match tags.length[tag] {
            1..=MOVE if tag & 3 == 0 => 0,
            length @ 1..=MOVE => length,
            _ => usize::MAX,
        };
        tag += 1;
    }
    tags
};

/// `None` unless the elements give exactly `length` bytes.
pub fn decode(mut elements: &[u8], length: usize) -> Option<Vec<u8>> {
    let mut block = Vec::with_capacity(length);
    while !elements.is_empty() {
        elements = quickly(elements, &mut block);
        elements = one(elements, &mut block).filter(|_| block.len() <= length)?;
    }
    (block.len() == length).then_some(block)
}

/// Decodes the first element, and gives the others.
fn one<'a>(elements: &'a [u8], block: &mut Vec<u8>) -> Option<&'a [u8]> {
    let (&tag, mut rest) = elements.split_first()?;
    let mut number = |bytes: usize| {
        Some(rest.split_off(..bytes)?.iter().rfold(0, |high, low| high << 8 | usize::from(*low)))
    };
    let upper = usize::from(tag >> 2);
    let (mut length, offset) = match tag & 3 {
        0 => {
            let last = if upper < 60 { upper } else { number(upper - 59)? };
            block.extend_from_slice(rest.split_off(..last + 1)?);
            return Some(rest);
        }
        1 => (4 + (upper & 7), upper >> 3 << 8 | number(1)?),
        2 => (upper + 1, number(2)?),
        _ => (upper + 1, number(4)?),
    };
    let from = block.len().checked_sub(offset).filter(|_| offset > 0)?;
    while length > 0 {
        let step = length.min(block.len() - from);
        block.extend_from_within(from..from + step);
        length -= step;
    }
    Some(rest)
}

/// Stops at an element that is rare or wrong, or near either end. It never takes the last.
fn quickly<'a>(elements: &'a [u8], block: &mut Vec<u8>) -> &'a [u8] {
    let (start, base) = (elements.as_ptr(), block.as_mut_ptr());
    // SAFETY: `elements` is not empty. Each round starts `MARGIN` bytes before both ends, and an element
    // touches fewer than its share of them. A copy starts between `base` and `to`, and of what is moved,
    // only the element's own bytes are counted into `block`: those come from the input or from before `to`.
    unsafe {
        let last_body = start.add(elements.len().saturating_sub(MARGIN));
        let last_to = base.add(block.capacity().saturating_sub(MARGIN));
        let (mut tag, mut body, mut to) =
            (usize::from(*start), start.add(1), base.add(block.len()));
        'rounds: while body < last_body && to < last_to {
            for _ in 0..AT_ONCE {
                let (kind, length) = (tag & 3, TAGS.length[tag]);
                let low = usize::from(u16::from_le_bytes(*body.cast())) & TAGS.mask[tag];
                let offset = low + TAGS.high[tag];
                let earlier = to.wrapping_sub(offset).cast_const();
                if (earlier.addr().wrapping_sub(base.addr()) as isize) < 0 {
                    break 'rounds;
                }
                let from = select_unpredictable(kind == 0, body, earlier);
                if offset >= TAGS.least[tag] {
                    ptr::copy(from, to, MOVE);
                } else if length == 0 || (kind != 0 && offset == 0) {
                    break 'rounds;
                } else {
                    in_steps(from, to, if kind == 0 { LONGEST } else { offset }, length);
                }
                let size = select_unpredictable(kind == 0, (tag >> 2) + 1, kind);
                (tag, body, to) =
                    (usize::from(*body.add(size)), body.add(size + 1), to.add(length));
            }
        }
        block.set_len(to.offset_from_unsigned(base));
        &elements[body.offset_from_unsigned(start) - 1..]
    }
}

/// An element that is long, or that repeats the `distance` bytes before it.
///
/// # Safety
/// `distance` bytes at `from` are set, and `LONGEST` + 16 bytes lie within bounds at both places.
#[inline(always)]
unsafe fn in_steps(from: *const u8, to: *mut u8, mut distance: usize, length: usize) {
    // SAFETY: each step starts within `length`, and passes on only bytes that were set before it.
    unsafe {
        if distance >= 16 {
            (0..LONGEST / 16)
                .for_each(|step| ptr::copy(from.add(16 * step), to.add(16 * step), 16));
        } else if distance == 8 {
            to.cast::<[[u8; 8]; LONGEST / 8]>().write([*from.cast(); LONGEST / 8]);
        } else {
            let mut done = 0;
            while done < length {
                ptr::copy(to.add(done).sub(distance), to.add(done), 16);
                done += distance.min(16);
                distance <<= usize::from(distance < 16);
            }
        }
    }
}
