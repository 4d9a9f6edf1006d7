//! Bytes that have no text of their own, as a file of rejected rows spells them.

use itertools::Itertools;

const MARK: &str = "skep-hex:";

/// The bytes as they are if they are plain text, and otherwise in marked hex.
pub(crate) fn spell(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(text) if !text.starts_with(MARK) && !text.contains(char::is_control) => text.to_owned(),
        _ => format!("{MARK}{:02x}", bytes.iter().format("")),
    }
}

/// `None` unless the text is marked hex.
pub(crate) fn read(text: &str) -> Option<Vec<u8>> {
    let (pairs, []) = text.strip_prefix(MARK)?.as_bytes().as_chunks() else { return None };
    let digit = |digit: u8| char::from(digit).to_digit(16);
    pairs.iter().map(|&[high, low]| Some((digit(high)? * 16 + digit(low)?) as u8)).collect()
}
