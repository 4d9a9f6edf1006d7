//! `get_json_object`.

use std::borrow::Cow;

use arrow::array::StringArray;
use itertools::Itertools;
use serde_json::value::RawValue;
use serde_json::{Value, from_str};
use skep_layout::HiveType::String as Text;

use super::kernel::{apply, collect, texts};
use super::{Function, Typed};
use crate::Result;

pub(super) const FUNCTIONS: &[Function] = &[(&["get_json_object"], 2..=2, |c| {
    apply(c.name, c.all(&[Text])?, Text, |arrays| {
        let rows = texts(&arrays[0]).zip(texts(&arrays[1]));
        collect::<StringArray, _>(rows.map(|(json, path)| follow(json?, path?)))
    })
})];

/// One column of `json_tuple`, whose key is plain text and not a path.
pub(super) fn member(json: Typed, key: Typed) -> Result<Typed> {
    apply("json_tuple", [json, key], Text, |arrays| {
        let rows = texts(&arrays[0]).zip(texts(&arrays[1]));
        collect::<StringArray, _>(rows.map(|(json, key)| spell(&[field(json?, key?)?])))
    })
}

/// Follows `$.a[0].b[*]`. Values stay unparsed text on the way, so no number loses a digit.
fn follow(json: &str, path: &str) -> Option<String> {
    let json = &*with_escaped_controls(json);
    let (mut found, mut is_list) = (vec![from_str::<&RawValue>(json).ok()?.get()], false);
    let mut rest = path.strip_prefix('$')?;
    while !rest.is_empty() {
        rest = rest.strip_prefix('.').filter(|after| after.starts_with('[')).unwrap_or(rest);
        if let Some(after) = rest.strip_prefix('.') {
            // The members of several objects stay a list, even if only one has them.
            is_list |= found.iter().any(|value| value.starts_with('['));
            let key;
            (key, rest) = after.split_at(after.find(['.', '[']).unwrap_or(after.len()));
            let objects = found.into_iter().flat_map(|value| items(value).unwrap_or(vec![value]));
            found = objects.filter_map(|object| field(object, key)).collect();
        } else {
            let index;
            (index, rest) = rest.strip_prefix('[')?.split_once(']')?;
            let arrays = found.into_iter().filter_map(items);
            found = match index {
                "*" => arrays.flatten().collect(),
                _ => arrays
                    .filter_map(|items| items.get(index.parse::<usize>().ok()?).copied())
                    .collect(),
            };
            is_list = found.len() > 1;
        }
    }
    match found[..] {
        [only] if is_list => Some(format!("[{}]", compact(only))),
        _ => spell(&found),
    }
}

/// Hive's parser takes a line break or a tab within a string.
fn with_escaped_controls(json: &str) -> Cow<'_, str> {
    if !json.bytes().any(|byte| byte < b' ') {
        return json.into();
    }
    let (mut escaped, mut is_quoted, mut follows_backslash) = (String::new(), false, false);
    for c in json.chars() {
        is_quoted ^= c == '"' && !follows_backslash;
        follows_backslash = c == '\\' && !follows_backslash;
        if is_quoted && c < ' ' {
            escaped += &format!("\\u{:04x}", u32::from(c))
        } else {
            escaped.push(c)
        }
    }
    escaped.into()
}

fn items(json: &str) -> Option<Vec<&str>> {
    let items: Vec<&RawValue> = json.starts_with('[').then(|| from_str(json).ok())??;
    Some(items.into_iter().map(RawValue::get).collect())
}

fn field<'a>(json: &'a str, key: &str) -> Option<&'a str> {
    let members: foldhash::HashMap<String, &RawValue> = from_str(json).ok()?;
    members.get(key).map(|value| value.get())
}

fn spell(found: &[&str]) -> Option<String> {
    match found {
        [] | ["null"] => None,
        [text] if text.starts_with('"') => from_str(text).ok(),
        [value] => Some(compact(value)),
        _ => Some(format!("[{}]", found.iter().map(|value| compact(value)).join(","))),
    }
}

fn compact(json: &str) -> String {
    let is_whole = json.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    let parsed = (!is_whole).then(|| from_str::<Value>(json).ok()).flatten();
    parsed.map_or_else(|| json.to_owned(), |value| value.to_string())
}
