//! `${hivevar:x}` and its kin.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::error::{Fault, Result};
use crate::script::{Stretch, stretches};

/// Variables that double each other would otherwise fill the memory.
const MAX_FILLED_BYTES: usize = 64 << 20;

/// What `SET`, `--hivevar` and `--hiveconf` have defined.
#[derive(Debug, Clone, Default)]
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    /// `key` is written as in `SET`: `hivevar:day` for a variable, a bare name for a setting.
    pub fn set(&mut self, key: &str, value: &str) {
        self.0.insert(bare(key).to_owned(), value.to_owned());
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(bare(key)).map(String::as_str)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Forgets the settings and keeps the `hivevar:` variables, as `RESET` does.
    pub fn reset(&mut self) {
        self.0.retain(|key, _| key.starts_with("hivevar:"));
    }

    /// Replaces each reference in a statement, in strings too. Hive leaves an unknown one in place,
    /// where `dt = '${day}'` silently matches nothing; here it is an error.
    pub(crate) fn fill<'a>(&self, statement: &'a str) -> Result<Cow<'a, str>> {
        let switch = self.get("hive.variable.substitute");
        if !statement.contains("${") || switch.is_some_and(|on| on.eq_ignore_ascii_case("false")) {
            return Ok(Cow::Borrowed(statement));
        }
        let mut filled = String::new();
        for (start, stretch) in stretches(statement) {
            match stretch {
                Stretch::Comment(text) if !text.starts_with("/*+") => filled.push_str(text),
                Stretch::Comment(text) | Stretch::Code(text) | Stretch::Quote(text) => {
                    self.fill_into(&mut filled, text, start)?;
                }
            }
        }
        Ok(Cow::Owned(filled))
    }

    fn fill_into(&self, filled: &mut String, text: &str, start: usize) -> Result<()> {
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${") {
            filled.push_str(before);
            let at = start + text.len() - after.len() - 2;
            let length = after.find(['}', '$', ' ']).unwrap_or(after.len());
            if length == 0 || !after[length..].starts_with('}') {
                filled.push_str("${");
                rest = after;
                continue;
            }
            let name = &after[..length];
            filled.push_str(&self.look_up(name).ok_or_else(|| Fault::new(at, not_set(name)))?);
            if filled.len() > MAX_FILLED_BYTES {
                return Err(Fault::new(at, "variables make this statement longer than 64 MiB"));
            }
            rest = &after[length + 1..];
        }
        filled.push_str(rest);
        Ok(())
    }

    fn look_up(&self, name: &str) -> Option<String> {
        match name.split_once(':') {
            Some(("env", name)) => std::env::var(name).ok(),
            Some(_) => self.get(name).map(str::to_owned),
            None => self.get(&format!("hivevar:{name}")).or(self.get(name)).map(str::to_owned),
        }
    }
}

fn bare(key: &str) -> &str {
    key.strip_prefix("hiveconf:").unwrap_or(key)
}

fn not_set(name: &str) -> String {
    let remedy = match name.split_once(':').unwrap_or(("hivevar", name)) {
        ("env", key) => format!("export {key}"),
        (space @ ("hivevar" | "hiveconf"), key) => format!("pass --{space} {key}=VALUE"),
        _ => format!("run SET {name}=VALUE"),
    };
    format!(
        "${{{name}}} is not set: {remedy}, or keep the text with SET hive.variable.substitute=false"
    )
}
