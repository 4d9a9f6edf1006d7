//! `parse_url`, which cuts a URL as `java.net.URL` does: nothing is decoded or normalised.

use arrow::array::StringArray;
use skep_layout::HiveType::String as Text;

use super::kernel::{apply, collect, texts};
use super::{Function, Typed};
use crate::Result;

/// Java takes no URL for which it has no handler.
const PROTOCOLS: [&str; 6] = ["http", "https", "ftp", "file", "jar", "mailto"];

pub(super) const FUNCTIONS: &[Function] = &[(&["parse_url"], 2..=3, |c| url_part(c.all(&[Text])?))];

/// The arguments are a URL, the name of a part and, for `QUERY`, perhaps a key.
pub(super) fn url_part(arguments: Vec<Typed>) -> Result<Typed> {
    apply("parse_url", arguments, Text, |arrays| {
        let mut keys = arrays.get(2).map(texts);
        collect::<StringArray, _>(texts(&arrays[0]).zip(texts(&arrays[1])).map(|(url, name)| {
            let Some(key) = keys.as_mut().map(|keys| keys.next().flatten()) else {
                return part(url?, name?);
            };
            let (query, key) = (part(url?, name.filter(|name| *name == "QUERY")?)?, key?);
            query
                .split('&')
                .find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
                .map(str::to_owned)
        }))
    })
}

fn part(url: &str, name: &str) -> Option<String> {
    fn cut(text: &str, mark: char) -> (&str, Option<&str>) {
        text.split_once(mark).map_or((text, None), |(before, after)| (before, Some(after)))
    }
    let (url, reference) = cut(url.trim_matches(|c| c <= ' '), '#');
    let (protocol, rest) = url.split_once(':')?;
    let protocol = PROTOCOLS.into_iter().find(|known| known.eq_ignore_ascii_case(protocol))?;
    let (authority, file) = match rest.strip_prefix("//") {
        Some(rest) => {
            let (authority, file) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
            (Some(authority), file)
        }
        None => (None, rest),
    };
    let (user, address) = authority.and_then(|all| all.split_once('@')).unzip();
    let address = address.or(authority).unwrap_or_default();
    let host_end = if address.starts_with('[') {
        address.find(']')? + 1
    } else {
        address.find(':').unwrap_or(address.len())
    };
    let (host, port) = address.split_at(host_end);
    if port.len() > 1 {
        port.strip_prefix(':')?.parse::<u32>().ok()?;
    }
    let (path, query) = cut(file, '?');
    let found = match name {
        "PROTOCOL" => protocol,
        "AUTHORITY" => authority?,
        "USERINFO" => user?,
        "HOST" => host,
        "FILE" => file,
        "PATH" => path,
        "QUERY" => query?,
        "REF" => reference?,
        _ => return None,
    };
    Some(found.to_owned())
}
