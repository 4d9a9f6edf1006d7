//! Values for a script's `?` or `:name`. Each becomes one constant, whatever it holds.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};

use itertools::Itertools;
use skep_layout::Value;

use crate::error::{Fault, Result};
use crate::lexer::Quoting;
use crate::script::{Stretch, stretches};

#[derive(Debug, Clone, Default)]
pub enum Parameters {
    #[default]
    None,
    /// One for each `?`, in order.
    Positional(VecDeque<Parameter>),
    /// For `:name`.
    Named(BTreeMap<String, Parameter>),
}

#[derive(Debug, Clone)]
pub enum Parameter {
    One(Value),
    /// For `IN ?`.
    List(Vec<Value>),
}

impl Parameters {
    /// Runs after variables are filled in, so that `${…}` in a value stays as it is.
    pub(crate) fn bind<'a>(&mut self, statement: Cow<'a, str>) -> Result<Cow<'a, str>> {
        // The value of a SET is raw text, and Trino's DDL has no escapes.
        if matches!(self, Self::None)
            || crate::parser::after_set(&statement).is_some()
            || Quoting::of(&statement) != Quoting::Hive
        {
            return Ok(statement);
        }
        let is_name = |c: char| c.is_alphanumeric() || c == '_';
        let mut bound = String::new();
        for (start, stretch) in stretches(&statement) {
            let mut rest = match stretch {
                Stretch::Code(code) => code,
                Stretch::Quote(text) | Stretch::Comment(text) => {
                    bound += text;
                    continue;
                }
            };
            let end = start + rest.len();
            while let Some(mark) = rest.find(['?', ':']) {
                bound += &rest[..mark];
                let (at, after) = (end - rest.len() + mark, &rest[mark + 1..]);
                let name = &after[..after.find(|c| !is_name(c)).unwrap_or(after.len())];
                let (parameter, length) = match (&rest[mark..=mark], &mut *self) {
                    ("?", Self::Positional(values)) => (
                        values.pop_front().ok_or("there are fewer parameters than `?`".to_owned()),
                        0,
                    ),
                    ("?", _) => (
                        Err("`?` takes a list of parameters; for named ones, write :name"
                            .to_owned()),
                        0,
                    ),
                    // Not the colon of `struct<a:int>`.
                    (_, Self::Named(values))
                        if !name.is_empty() && !bound.ends_with(|c| is_name(c) || c == '`') =>
                    {
                        (
                            values
                                .get(name)
                                .cloned()
                                .ok_or(format!("there is no parameter `{name}`")),
                            name.len(),
                        )
                    }
                    _ => {
                        bound.push(':');
                        rest = after;
                        continue;
                    }
                };
                bound +=
                    &format!(" {} ", parameter.map_err(|cause| Fault::new(at, cause))?.constant());
                rest = &after[length..];
            }
            bound += rest;
        }
        Ok(Cow::Owned(bound))
    }

    pub(crate) fn are_left_over(&self) -> bool {
        matches!(self, Self::Positional(values) if !values.is_empty())
    }
}

impl Parameter {
    fn constant(&self) -> String {
        match self {
            Self::One(value) => constant(value),
            Self::List(values) if values.is_empty() => "(SELECT NULL WHERE FALSE)".to_owned(),
            Self::List(values) => format!("({})", values.iter().map(constant).join(", ")),
        }
    }
}

fn constant(value: &Value) -> String {
    match value {
        Value::Null => "NULL".to_owned(),
        Value::Boolean(_) | Value::Integer(_) => value.to_string(),
        Value::Float(_) => format!("CAST('{value}' AS float)"),
        Value::Double(_) => format!("CAST('{value}' AS double)"),
        Value::Decimal { .. } => format!("{value}BD"),
        Value::String(text) => format!(
            "'{}'",
            text.replace('\\', "\\\\").replace('\'', "\\'").replace("${", "\\u0024{")
        ),
        Value::Binary(bytes) => {
            format!("unhex('{}')", bytes.iter().map(|byte| format!("{byte:02x}")).join(""))
        }
        Value::Date(_) => format!("DATE '{value}'"),
        Value::Timestamp(_) => format!("TIMESTAMP '{value}'"),
    }
}
