//! The members of an object that has no nested value and no escape, as most lines of a table are.
//! Anything else, right or wrong, is left to `serde_json`.

/// A key, with a string's content, `None` for `null`, or anything else as it was written.
pub type Member<'a> = (&'a str, Option<&'a str>);

/// Fills `members`, if `object` is such an object.
pub fn members<'a>(object: &'a str, members: &mut Vec<Member<'a>>) -> Option<()> {
    members.clear();
    let mut rest = object.strip_prefix('{')?;
    loop {
        let (key, after) = string(past_spaces(rest).strip_prefix('"')?)?;
        let written = past_spaces(past_spaces(after).strip_prefix(':')?);
        let (value, after) = match written.as_bytes() {
            [b'"', ..] => string(&written[1..]).map(|(text, after)| (Some(text), after))?,
            [b'n', b'u', b'l', b'l', ..] => (None, &written[4..]),
            [b't', b'r', b'u', b'e', ..] => (Some(&written[..4]), &written[4..]),
            [b'f', b'a', b'l', b's', b'e', ..] => (Some(&written[..5]), &written[5..]),
            bytes => number_length(bytes).map(|end| (Some(&written[..end]), &written[end..]))?,
        };
        members.push((key, value));
        match past_spaces(after).strip_prefix(',') {
            Some(more) => rest = more,
            None => return (past_spaces(after) == "}").then_some(()),
        }
    }
}

#[inline(always)]
fn past_spaces(mut text: &str) -> &str {
    while let Some(rest) = text.strip_prefix(' ') {
        text = rest;
    }
    text
}

/// The text up to the closing quote, and that after it. Eight bytes are looked at together.
#[inline(always)]
fn string(text: &str) -> Option<(&str, &str)> {
    const ONES: u64 = u64::MAX / 0xff;
    // The lowest bit of this marks the first byte that is less than `limit`.
    let below =
        |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & ONES << 7;
    let (bytes, mut at) = (text.as_bytes(), 0);
    let end = loop {
        let Some(word) = bytes[at..].first_chunk().map(|word| u64::from_le_bytes(*word)) else {
            break at
                + bytes[at..].iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
        };
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        match equal(b'"') | equal(b'\\') | below(word, b' ') {
            0 => at += 8,
            stops => break at + stops.trailing_zeros() as usize / 8,
        }
    };
    let (content, rest) = text.split_at(end);
    Some((content, rest.strip_prefix('"')?))
}

/// By the grammar of RFC 8259, section 6.
#[inline(always)]
fn number_length(bytes: &[u8]) -> Option<usize> {
    let past_digits = |at: usize| {
        let count = bytes.get(at..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(at + count)
    };
    let start = usize::from(bytes.first() == Some(&b'-'));
    let mut at = if bytes.get(start) == Some(&b'0') { start + 1 } else { past_digits(start)? };
    if bytes.get(at) == Some(&b'.') {
        at = past_digits(at + 1)?;
    }
    if matches!(bytes.get(at), Some(b'e' | b'E')) {
        at = past_digits(at + 1 + usize::from(matches!(bytes.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Some(at)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::convert::{JsonObject, json_text};

    #[test]
    fn what_it_takes_serde_takes_alike_and_it_takes_every_plain_object() {
        let texts = ["\"\"", "\"a\"", "\"é, €: {x} and more!#\"", "\"seven b\"", "\"eight by\""];
        let others = ["null", "true", "false", "0", "-0.50", "12e3", "7.25E-10", "-180"];
        let (mut random, mut taken) = (fastrand::Rng::with_seed(1), 0);
        for round in 0..20_000 {
            let count = random.usize(1..4);
            let mut member = |_| {
                let value = random.choice(texts.iter().chain(&others).collect_vec()).unwrap();
                let space = ["", " "][random.usize(..2)];
                format!("{space}{}:{space}{value}", random.choice(texts).unwrap())
            };
            let mut line =
                format!("{{{}}}", (0..count).map(&mut member).join(",")).chars().collect_vec();
            let at = random.usize(..line.len());
            let stray =
                random.choice("\"\\\t\0\u{1f} ,:{}[0-+.eEné".chars().collect_vec()).unwrap();
            match round % 4 {
                0 => {}
                1 => line.insert(at, stray),
                2 => line[at] = stray,
                _ => _ = line.remove(at),
            }
            let (line, mut quick) = (String::from_iter(line), Vec::new());
            if members(&line, &mut quick).is_none() {
                assert_ne!(round % 4, 0, "{line}");
                continue;
            }
            let JsonObject(plain) = serde_json::from_str(&line).expect(&line);
            let plain = plain.into_iter().map(|(key, value)| (key, json_text(value).unwrap()));
            itertools::assert_equal(
                quick.iter().map(|(k, v)| ((*k).into(), v.map(Into::into))),
                plain,
            );
            taken += 1;
        }
        assert!((6000..15_000).contains(&taken), "{taken}");
    }
}
