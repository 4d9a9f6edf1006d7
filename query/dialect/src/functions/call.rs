//! The arguments of a call, converted as Hive converts them.

use std::sync::Arc;

use datafusion::functions::string;
use datafusion::logical_expr::ScalarUDF;
use skep_layout::HiveType;

use super::kernel::stock;
use super::{Type, Typed};
use crate::{Error, Result};

pub(super) struct Call<'a> {
    pub name: &'a str,
    pub arguments: Vec<Typed>,
}

impl<'a> Call<'a> {
    pub fn new(name: &'a str, arguments: Vec<Typed>) -> Self {
        Self { name, arguments }
    }

    pub fn has(&self, position: usize) -> bool {
        position < self.arguments.len()
    }

    pub fn get(&self, position: usize) -> Typed {
        self.arguments[position].clone()
    }

    pub fn hive_type(&self, position: usize) -> &HiveType {
        &self.arguments[position].of.hive
    }

    pub fn wrong(&self, position: usize, wanted: &str) -> Error {
        let (name, found) = (self.name, &self.arguments[position].of);
        Error::Invalid(format!(
            "argument {} of {name}() must be {wanted}, not {found}",
            position + 1
        ))
    }

    pub fn to(&self, position: usize, wanted: HiveType) -> Result<Typed> {
        let argument = self.get(position);
        let found = &argument.of.hive;
        if (found, &wanted) == (&HiveType::Boolean, &HiveType::String) {
            // Only a CAST spells it in capitals.
            return stock(string::lower(), [argument.cast(wanted)?], HiveType::String);
        }
        let fits = match wanted {
            HiveType::String => !found.is_nested(),
            HiveType::Date | HiveType::Timestamp => found.is_text() || argument.of.is_time(),
            _ => *found == wanted || found.is_text() || (wanted.is_numeric() && found.is_numeric()),
        };
        if fits {
            argument.cast(wanted)
        } else {
            Err(self.wrong(position, &format!("of type {wanted}")))
        }
    }

    pub fn text(&self, position: usize) -> Result<Typed> {
        self.to(position, HiveType::String)
    }

    pub fn int_or(&self, position: usize, default: i32) -> Result<Typed> {
        if self.has(position) { self.to(position, HiveType::Int) } else { Ok(Typed::int(default)) }
    }

    /// A number in its own type. Text is read as a double.
    pub fn number(&self, position: usize) -> Result<Typed> {
        match self.hive_type(position).is_numeric() {
            true => Ok(self.get(position)),
            false => self.to(position, HiveType::Double),
        }
    }

    pub fn constant_text(&self, position: usize) -> Result<String> {
        let text = self.arguments[position].constant_text().map(str::to_owned);
        text.ok_or_else(|| self.not_constant(position, "string"))
    }

    pub fn constant_integer(&self, position: usize) -> Result<i64> {
        let number = self.arguments[position].constant_integer();
        number.ok_or_else(|| self.not_constant(position, "whole number"))
    }

    fn not_constant(&self, position: usize, what: &str) -> Error {
        Error::Invalid(format!(
            "argument {} of {}() must be a constant {what}",
            position + 1,
            self.name
        ))
    }

    /// The arguments in these types, the last of which repeats.
    pub fn all(&self, types: &[HiveType]) -> Result<Vec<Typed>> {
        let wanted = types.iter().chain(types.last().into_iter().cycle());
        (0..self.arguments.len()).zip(wanted).map(|(at, to)| self.to(at, to.clone())).collect()
    }

    /// Hands the arguments, in these types, to a function of DataFusion's.
    pub fn stock(
        &self,
        function: Arc<ScalarUDF>,
        types: &[HiveType],
        returns: HiveType,
    ) -> Result<Typed> {
        stock(function, self.all(types)?, returns)
    }

    /// The given arguments in the one type that holds them all.
    pub fn unified<'b>(
        &self,
        arguments: impl Iterator<Item = &'b Typed> + Clone,
    ) -> Result<(Vec<Typed>, Type)> {
        let mut common =
            Type::common(arguments.clone().map(|a| &a.of), &format!("{}()", self.name))?;
        common.void = false;
        let unified = arguments.map(|argument| argument.clone().cast(common.clone()));
        Ok((unified.collect::<Result<_>>()?, common))
    }
}
