//! Digests, encodings and number bases.

use arrow::array::{ArrayRef, AsArray, BinaryArray, StringArray};
use arrow::datatypes::Int32Type;
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use datafusion_spark::function::{hash, math, string};
use itertools::izip;
use md5::{Digest, Md5};
use skep_layout::HiveType::{BigInt, Binary, Int, String as Text};

use super::kernel::{apply, collect, texts, values};
use super::{Call, Function, Typed};
use crate::{Result, refuse};

pub(super) const FUNCTIONS: &[Function] = &[
    (&["hex"], 1..=1, |c| {
        c.stock(math::hex(), &[if c.hive_type(0).is_numeric() { BigInt } else { Binary }], Text)
    }),
    (&["unhex"], 1..=1, |c| c.stock(math::unhex(), &[Text], Binary)),
    (&["bin"], 1..=1, |c| c.stock(math::bin(), &[BigInt], Text)),
    (&["conv"], 3..=3, |c| {
        apply(c.name, c.all(&[Text, Int])?, Text, |arrays| {
            let rows = izip!(
                texts(&arrays[0]),
                values::<Int32Type>(&arrays[1]),
                values::<Int32Type>(&arrays[2])
            );
            collect::<StringArray, _>(
                rows.map(|(digits, from, to)| change_base(digits?, from?, to?)),
            )
        })
    }),
    (&["base64"], 1..=1, |c| c.stock(string::base64(), &[Binary], Text)),
    (&["unbase64"], 1..=1, |c| {
        apply(c.name, [c.text(0)?], Binary, |arrays| {
            let bare = |text: &str| text.replace(['=', '\r', '\n'], "");
            collect::<BinaryArray, _>(
                texts(&arrays[0]).map(|text| BASE64_STANDARD_NO_PAD.decode(bare(text?)).ok()),
            )
        })
    }),
    (&["encode"], 2..=2, |c| {
        let charset = Charset::of(c)?;
        apply(c.name, c.all(&[Text])?, Binary, move |arrays| {
            collect::<BinaryArray, _>(texts(&arrays[0]).map(|text| charset.encode(text?)))
        })
    }),
    (&["decode"], 2..=2, |c| {
        let charset = Charset::of(c)?;
        apply(c.name, c.all(&[Binary, Text])?, Text, move |arrays| {
            collect::<StringArray, _>(binaries(&arrays[0]).map(|bytes| charset.decode(bytes?)))
        })
    }),
    (&["md5"], 1..=1, md5),
    (&["crc32"], 1..=1, |c| c.stock(hash::crc32(), &[Binary], BigInt)),
    (&["sha1", "sha"], 1..=1, |c| c.stock(hash::sha1(), &[Binary], Text)),
    (&["sha2"], 2..=2, |c| c.stock(hash::sha2(), &[Binary, Int], Text)),
];

fn binaries(array: &ArrayRef) -> impl Iterator<Item = Option<&[u8]>> {
    array.as_binary::<i32>().iter()
}

pub(super) fn md5(call: &Call) -> Result<Typed> {
    let digest = apply("md5", [call.to(0, Binary)?], Binary, |arrays| {
        collect::<BinaryArray, _>(binaries(&arrays[0]).map(|bytes| bytes.map(Md5::digest)))
    });
    super::call("lower", vec![super::call("hex", vec![digest?])?])
}

/// As MySQL's `CONV`: in 64 bits, unsigned unless `to` is negative, and up to the first bad digit.
fn change_base(text: &str, from: i32, to: i32) -> Option<String> {
    let (from, base) = (u32::try_from(from).ok()?, to.unsigned_abs());
    if !(2..=36).contains(&from) || !(2..=36).contains(&base) || text.is_empty() {
        return None;
    }
    let digits =
        text.strip_prefix('-').unwrap_or(text).chars().map_while(|digit| digit.to_digit(from));
    let magnitude = digits
        .fold(0_u64, |sum, digit| sum.saturating_mul(from.into()).saturating_add(digit.into()));
    let number = if text.starts_with('-') && magnitude < u64::MAX {
        magnitude.wrapping_neg()
    } else {
        magnitude
    };
    let is_negative = to < 0 && number.cast_signed() < 0;
    let shown = if is_negative { number.wrapping_neg() } else { number };
    let places = std::iter::successors(Some(shown), |rest| {
        Some(rest / u64::from(base)).filter(|rest| *rest > 0)
    });
    let backwards: String =
        places.filter_map(|rest| char::from_digit((rest % u64::from(base)) as u32, base)).collect();
    Some(
        is_negative
            .then_some('-')
            .into_iter()
            .chain(backwards.to_uppercase().chars().rev())
            .collect(),
    )
}

/// What it cannot represent is NULL, where Hive fails.
#[derive(Clone, Copy)]
enum Charset {
    Utf8,
    /// One byte for each character up to this one.
    Bytes(u8),
    Utf16 {
        big_endian: bool,
    },
}

impl Charset {
    fn of(call: &Call) -> Result<Self> {
        Ok(match call.constant_text(1)?.to_uppercase().as_str() {
            "UTF-8" | "UTF8" => Self::Utf8,
            "US-ASCII" => Self::Bytes(127),
            "ISO-8859-1" => Self::Bytes(255),
            "UTF-16BE" => Self::Utf16 { big_endian: true },
            "UTF-16LE" => Self::Utf16 { big_endian: false },
            other => refuse!(
                "{}() knows UTF-8, US-ASCII, ISO-8859-1, UTF-16BE and UTF-16LE, not {other}",
                call.name
            ),
        })
    }

    fn encode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Utf8 => Some(text.into()),
            Self::Bytes(last) => {
                text.chars().map(|c| u8::try_from(c).ok().filter(|byte| *byte <= last)).collect()
            }
            Self::Utf16 { big_endian } => {
                let spell = if big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
                Some(text.encode_utf16().flat_map(spell).collect())
            }
        }
    }

    fn decode(self, bytes: &[u8]) -> Option<String> {
        match self {
            Self::Utf8 => String::from_utf8(bytes.into()).ok(),
            Self::Bytes(last) => {
                bytes.iter().map(|&byte| (byte <= last).then_some(char::from(byte))).collect()
            }
            Self::Utf16 { big_endian } => {
                let (pairs, []) = bytes.as_chunks() else { return None };
                let read = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
                char::decode_utf16(pairs.iter().copied().map(read)).map(|c| c.ok()).collect()
            }
        }
    }
}
