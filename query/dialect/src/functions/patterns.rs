//! `LIKE`, and functions on regular expressions.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, ListBuilder, MapBuilder, StringArray, StringBuilder};
use arrow::compute::cast;
use arrow::datatypes::Int32Type;
use datafusion::logical_expr::{Expr, Like};
use fancy_regex::Captures;
use itertools::Itertools;
use skep_layout::HiveType::{self, String as Text};

use super::kernel::{apply, collect, texts, values};
use super::regex::Regex;
use super::{Call, Function, Type, Typed};
use crate::{Result, refuse};

pub(super) const FUNCTIONS: &[Function] = &[
    (&["rlike", "regexp"], 2..=2, rlike),
    (&["regexp_extract"], 2..=3, extract),
    (&["regexp_replace"], 3..=3, replace),
    (&["split"], 2..=2, split),
    (&["str_to_map"], 1..=3, str_to_map),
];

/// The second argument, compiled once if it is a constant and otherwise whenever it changes.
struct Pattern(Option<Regex>);

impl Pattern {
    fn new(call: &Call) -> Result<Self> {
        call.arguments[1].constant_text().map(Regex::new).transpose().map(Self)
    }

    /// Calls `each` on the text and pattern of every row in which neither is NULL.
    fn map<'a, T>(
        &self,
        arrays: &'a [ArrayRef],
        mut each: impl FnMut(usize, &'a str, &Regex) -> Result<Option<T>>,
    ) -> Result<Vec<Option<T>>> {
        let mut last: Option<(&str, Regex)> = None;
        let rows = texts(&arrays[0]).zip(texts(&arrays[1])).enumerate();
        rows.map(|(row, (text, pattern))| {
            let Some((text, pattern)) = text.zip(pattern) else { return Ok(None) };
            match (&self.0, &last) {
                (Some(regex), _) => each(row, text, regex),
                (_, Some((known, regex))) if *known == pattern => each(row, text, regex),
                _ => each(row, text, &last.insert((pattern, Regex::new(pattern)?)).1),
            }
        })
        .collect()
    }
}

/// In Hive's `LIKE` a backslash escapes only `%` and `_`. In Arrow's it escapes anything.
pub fn like(text: Typed, pattern: Typed, negated: bool) -> Result<Typed> {
    let escaped =
        |pattern: &str| pattern.replace('\\', r"\\").replace(r"\\%", r"\%").replace(r"\\_", r"\_");
    let pattern = apply("like_pattern", [pattern.cast(Text)?], Text, move |arrays| {
        collect::<StringArray, _>(texts(&arrays[0]).map(|pattern| pattern.map(escaped)))
    })?;
    let test = Like::new(negated, text.cast(Text)?.expr.into(), pattern.expr.into(), None, false);
    Ok(Typed::boolean(Expr::Like(test)))
}

fn rlike(call: &Call) -> Result<Typed> {
    let pattern = Pattern::new(call)?;
    apply("rlike", call.all(&[Text])?, HiveType::Boolean, move |arrays| {
        let found = pattern.map(arrays, |_, text, regex| regex.is_match(text).map(Some))?;
        Ok(Arc::new(BooleanArray::from(found)))
    })
}

fn extract(call: &Call) -> Result<Typed> {
    let pattern = Pattern::new(call)?;
    let arguments = [call.text(0)?, call.text(1)?, call.int_or(2, 1)?];
    apply("regexp_extract", arguments, Text, move |arrays| {
        let groups: Vec<_> = values::<Int32Type>(&arrays[2]).collect();
        let found = pattern.map(arrays, |row, text, regex| {
            let Some(group) = groups[row] else { return Ok(None) };
            let Some(captures) = regex.captures(text)? else { return Ok(Some("")) };
            if !(0..captures.len() as i32).contains(&group) {
                refuse!(
                    "regexp_extract() asks for group {group}, but its pattern has {}",
                    captures.len() - 1
                );
            }
            Ok(captures.get(group as usize).map(|found| found.as_str()))
        })?;
        Ok(Arc::new(StringArray::from(found)))
    })
}

fn replace(call: &Call) -> Result<Typed> {
    let pattern = Pattern::new(call)?;
    apply("regexp_replace", call.all(&[Text])?, Text, move |arrays| {
        let templates: Vec<_> = texts(&arrays[2]).collect();
        let replaced = pattern.map(arrays, |row, text, regex| {
            let Some(template) = templates[row] else { return Ok(None) };
            let (mut replaced, mut copied) = (String::new(), 0);
            for found in regex.matches(text) {
                let found = found?;
                replaced += &text[std::mem::replace(&mut copied, found.end())..found.start()];
                match template.contains(['$', '\\']) {
                    true => replaced
                        .extend(regex.groups(text, found)?.map(|groups| expand(template, &groups))),
                    false => replaced += template,
                }
            }
            Ok(Some(replaced + &text[copied..]))
        })?;
        Ok(Arc::new(StringArray::from_iter(replaced)))
    })
}

/// Java's templates: `$1` is a group even before a letter, and a backslash escapes.
fn expand(template: &str, found: &Captures<str>) -> String {
    let (mut text, mut characters) = (String::new(), template.chars().peekable());
    while let Some(character) = characters.next() {
        let digit = |next: Option<&char>| Some(next?.to_digit(10)? as usize);
        match (character, digit(characters.peek())) {
            ('\\', _) => text.extend(characters.next()),
            ('$', Some(mut group)) => {
                characters.next();
                while let Some(longer) = digit(characters.peek()).map(|digit| group * 10 + digit)
                    && longer < found.len()
                {
                    characters.next();
                    group = longer;
                }
                text += found.get(group).map_or("", |group| group.as_str());
            }
            _ => text.push(character),
        }
    }
    text
}

fn split(call: &Call) -> Result<Typed> {
    let pattern = Pattern::new(call)?;
    apply("split", call.all(&[Text])?, HiveType::Array(Text.into()), move |arrays| {
        let rows = pattern
            .map(arrays, |_, text, regex| Ok(Some(regex.split(text)?.into_iter().map(Some))))?;
        let mut lists = ListBuilder::new(StringBuilder::new());
        lists.extend(rows);
        Ok(Arc::new(lists.finish()))
    })
}

/// Unlike Spark's, it takes patterns, keeps a repeated key's last value, and makes NULL an empty map.
fn str_to_map(call: &Call) -> Result<Typed> {
    let pattern = |at, usual: &str| {
        Regex::new(&if call.has(at) { call.constant_text(at)? } else { usual.to_owned() })
    };
    let (between, within) = (pattern(1, ",")?, pattern(2, ":")?);
    let returns = Type::from(HiveType::Map(Text.into(), Text.into()));
    apply(call.name, call.all(&[Text])?, returns.clone(), move |arrays| {
        let mut maps = MapBuilder::new(None, StringBuilder::new(), StringBuilder::new());
        for text in texts(&arrays[0]) {
            let mut pieces = text.map(|text| between.split(text)).transpose()?.unwrap_or_default();
            // Java's split drops the empty pieces at the end.
            while pieces.len() > 1 && pieces.pop_if(|last| last.is_empty()).is_some() {}
            let pair = |piece| {
                Ok(match within.find(piece)? {
                    Some(found) => (&piece[..found.start()], Some(&piece[found.end()..])),
                    None => (piece, None),
                })
            };
            let pairs = pieces.into_iter().map(pair).collect::<Result<Vec<_>>>()?;
            let latest: foldhash::HashMap<_, _> = pairs.iter().copied().collect();
            for key in pairs.into_iter().map(|(key, _)| key).unique() {
                maps.keys().append_value(key);
                maps.values().append_option(latest[key]);
            }
            maps.append(true)?;
        }
        Ok(cast(&maps.finish(), &returns.to_arrow())?)
    })
}
