//! What `DESCRIBE FUNCTION` says.

use super::unknown;
use crate::Result;

/// Each line has the names, the arguments and the meaning, between bars.
const USAGES: &str = include_str!("usage.txt");

/// How the function is called, and what it gives.
pub fn usage(name: &str) -> Result<String> {
    let line = |line: &str| {
        let (names, rest) = line.split_once(" | ")?;
        let (arguments, meaning) = rest.split_once("| ")?;
        names
            .split(' ')
            .any(|known| known == name)
            .then(|| format!("{name}({}) - {meaning}", arguments.trim()))
    };
    USAGES.lines().find_map(line).ok_or_else(|| unknown(name))
}
