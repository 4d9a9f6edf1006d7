//! Functions on text.

use arrow::array::{Int32Array, StringArray};
use arrow::datatypes::{Decimal128Type, Float64Type, Int32Type, Int64Type, i256};
use datafusion::functions::{string, unicode};
use datafusion_spark::function::string as spark;
use itertools::{Itertools, izip};
use skep_layout::HiveType::{self, BigInt, Binary, Double, Int, String as Text};

use super::kernel::{apply, collect, stock, texts, values};
use super::{Call, Function, MANY, Typed, decimal};
use crate::{Result, refuse};

pub(super) const FUNCTIONS: &[Function] = &[
    (&["length", "char_length", "character_length"], 1..=1, |c| match c.hive_type(0) {
        Binary => c.stock(spark::length(), &[Binary], Int),
        _ => c.stock(unicode::character_length(), &[Text], Int),
    }),
    (&["octet_length"], 1..=1, |c| c.stock(spark::length(), &[Binary], Int)),
    (&["upper", "ucase"], 1..=1, |c| c.stock(string::upper(), &[Text], Text)),
    (&["lower", "lcase"], 1..=1, |c| c.stock(string::lower(), &[Text], Text)),
    (&["trim"], 1..=1, |c| c.stock(string::btrim(), &[Text], Text)),
    (&["ltrim"], 1..=1, |c| c.stock(string::ltrim(), &[Text], Text)),
    (&["rtrim"], 1..=1, |c| c.stock(string::rtrim(), &[Text], Text)),
    (&["reverse"], 1..=1, |c| c.stock(unicode::reverse(), &[Text], Text)),
    (&["repeat"], 2..=2, |c| c.stock(string::repeat(), &[Text, BigInt], Text)),
    (&["space"], 1..=1, |c| c.stock(spark::space(), &[Int], Text)),
    (&["lpad"], 3..=3, |c| c.stock(unicode::lpad(), &[Text, BigInt, Text], Text)),
    (&["rpad"], 3..=3, |c| c.stock(unicode::rpad(), &[Text, BigInt, Text], Text)),
    (&["replace"], 3..=3, |c| {
        apply(c.name, c.all(&[Text])?, Text, |arrays| {
            let rows = izip!(texts(&arrays[0]), texts(&arrays[1]), texts(&arrays[2]));
            collect::<StringArray, _>(rows.map(|(text, old, new)| Some(text?.replace(old?, new?))))
        })
    }),
    (&["translate"], 3..=3, |c| c.stock(unicode::translate(), &[Text], Text)),
    (&["initcap"], 1..=1, initcap),
    (&["substr", "substring"], 2..=3, substring),
    (&["substring_index"], 3..=3, |c| {
        c.stock(unicode::substr_index(), &[Text, Text, BigInt], Text)
    }),
    (&["instr"], 2..=2, |c| c.stock(unicode::strpos(), &[Text], Int)),
    (&["locate"], 2..=3, locate),
    (&["find_in_set"], 2..=2, |c| c.stock(unicode::find_in_set(), &[Text], Int)),
    (&["concat"], 1..=MANY, |c| c.stock(spark::concat(), &[Text], Text)),
    (&["concat_ws"], 2..=MANY, concat_ws),
    (&["elt"], 2..=MANY, |c| c.stock(spark::elt(), &[BigInt, Text], Text)),
    (&["printf"], 1..=MANY, super::printf::printf),
    (&["left"], 2..=2, |c| {
        substring(&Call::new(c.name, vec![c.get(0), Typed::int(1), c.to(1, Int)?]))
    }),
    (&["right"], 2..=2, |c| {
        apply(c.name, c.all(&[Text, Int])?, Text, |arrays| {
            let rows = texts(&arrays[0]).zip(values::<Int32Type>(&arrays[1]));
            collect::<StringArray, _>(rows.map(|(text, count)| {
                Some(skip(text?, text?.chars().count().saturating_sub(count?.max(0) as usize)))
            }))
        })
    }),
    (&["split_part"], 3..=3, split_part),
    (&["ascii"], 1..=1, |c| c.stock(spark::ascii(), &[Text], Int)),
    (&["chr"], 1..=1, |c| {
        apply(c.name, c.all(&[BigInt])?, Text, |arrays| {
            let letter =
                |code: i64| if code < 0 { String::new() } else { char::from(code as u8).into() };
            collect::<StringArray, _>(values::<Int64Type>(&arrays[0]).map(|code| code.map(letter)))
        })
    }),
    (&["levenshtein"], 2..=2, |c| c.stock(string::levenshtein(), &[Text], Int)),
    (&["soundex"], 1..=1, |c| c.stock(spark::soundex(), &[Text], Text)),
    (&["uuid"], 0..=0, |_| stock(string::uuid(), [], Text)),
    (&["format_number"], 2..=2, format_number),
];

fn concat_ws(call: &Call) -> Result<Typed> {
    let pieces = (0..call.arguments.len()).map(|at| match call.hive_type(at) {
        HiveType::Array(item) if at > 0 && !item.is_nested() => {
            call.get(at).cast(HiveType::Array(Text.into()))
        }
        _ => call.text(at),
    });
    stock(spark::concat_ws(), pieces.collect::<Result<Vec<_>>>()?, Text)
}

/// Hive starts a word only after white space.
fn initcap(call: &Call) -> Result<Typed> {
    let word = |word: &str| {
        let mut letters = word.chars();
        let first = letters.next().into_iter().flat_map(char::to_uppercase);
        first.chain(letters.flat_map(char::to_lowercase)).collect::<String>()
    };
    apply("initcap", [call.text(0)?], Text, move |arrays| {
        collect::<StringArray, _>(texts(&arrays[0]).map(|text| {
            Some(text?.split_inclusive(char::is_whitespace).map(word).collect::<String>())
        }))
    })
}

/// The rest of `text` after so many characters.
fn skip(text: &str, characters: usize) -> &str {
    text.char_indices().nth(characters).map_or("", |(at, _)| &text[at..])
}

/// Unlike Spark's, it is empty when a negative start lies before the text.
fn substring(call: &Call) -> Result<Typed> {
    let arguments = [call.text(0)?, call.to(1, Int)?, call.int_or(2, i32::MAX)?];
    apply("substr", arguments, Text, |arrays| {
        let rows = izip!(
            texts(&arrays[0]),
            values::<Int32Type>(&arrays[1]),
            values::<Int32Type>(&arrays[2])
        );
        collect::<StringArray, _>(rows.map(|(text, start, length)| {
            let (text, distance) = (text?, start?.unsigned_abs() as usize);
            let rest = match start? {
                0.. => skip(text, distance.saturating_sub(1)),
                _ => text.char_indices().nth_back(distance - 1).map_or("", |(at, _)| &text[at..]),
            };
            let length = length?.max(0) as usize;
            let cut = if length >= rest.len() { 0 } else { skip(rest, length).len() };
            Some(&rest[..rest.len() - cut])
        }))
    })
}

fn locate(call: &Call) -> Result<Typed> {
    apply("locate", [call.text(0)?, call.text(1)?, call.int_or(2, 1)?], Int, |arrays| {
        let rows = izip!(texts(&arrays[0]), texts(&arrays[1]), values::<Int32Type>(&arrays[2]));
        collect::<Int32Array, _>(rows.map(|(wanted, text, start)| {
            let (wanted, text) = (wanted?, text?);
            let Some(start @ 1..) = start else { return Some(0) };
            let rest = skip(text, start as usize - 1);
            Some(rest.find(wanted).map_or(0, |at| start + rest[..at].chars().count() as i32))
        }))
    })
}

/// Counts from 1, and from the end if the number is negative. A part that is not there is empty.
fn split_part(call: &Call) -> Result<Typed> {
    apply(call.name, call.all(&[Text, Text, Int])?, Text, |arrays| {
        if values::<Int32Type>(&arrays[2]).any(|number| number == Some(0)) {
            refuse!("split_part() counts from 1, and was given 0");
        }
        let rows = izip!(texts(&arrays[0]), texts(&arrays[1]), values::<Int32Type>(&arrays[2]));
        collect::<StringArray, _>(rows.map(|(text, mark, number)| {
            let (text, mark, skipped) = (text?, mark?, number?.unsigned_abs() as usize - 1);
            let part = match number? {
                _ if mark.is_empty() => (skipped == 0).then_some(text),
                1.. => text.split(mark).nth(skipped),
                _ => text.split(mark).collect_vec().into_iter().nth_back(skipped),
            };
            Some(part.unwrap_or_default())
        }))
    })
}

/// `1,234.50`. Unlike `round`, it takes a half to the even digit.
fn format_number(call: &Call) -> Result<Typed> {
    let Ok(places @ 0..=38) = usize::try_from(call.constant_integer(1)?) else {
        return Err(call.wrong(1, "0 to 38 places"));
    };
    let number = call.number(0)?;
    let Some(exact @ HiveType::Decimal { scale, .. }) = decimal::of(&number.of.hive) else {
        return apply(call.name, [number.cast(Double)?, call.get(1)], Text, move |arrays| {
            let spelled =
                values::<Float64Type>(&arrays[0]).map(|x| Some(format!("{:.places$}", x?)));
            collect::<StringArray, _>(spelled.map(|text| Some(with_commas(&text?))))
        });
    };
    apply(call.name, [number.cast(exact)?, call.get(1)], Text, move |arrays| {
        collect::<StringArray, _>(values::<Decimal128Type>(&arrays[0]).map(|value| {
            let rounded =
                decimal::shift_to_even(i256::from_i128(value?), places as i32 - i32::from(scale))?;
            let digits =
                format!("{:0>width$}", rounded.wrapping_abs().to_string(), width = places + 1);
            let (whole, fraction) = digits.split_at(digits.len() - places);
            let (sign, point) =
                (if value? < 0 { "-" } else { "" }, if places > 0 { "." } else { "" });
            Some(with_commas(&format!("{sign}{whole}{point}{fraction}")))
        }))
    })
}

pub(super) fn with_commas(number: &str) -> String {
    let (sign, number) = number.split_at(usize::from(number.starts_with('-')));
    let (whole, fraction) = number.split_at(number.find('.').unwrap_or(number.len()));
    let groups = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",");
    format!("{sign}{groups}{fraction}")
}
