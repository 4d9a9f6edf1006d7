//! Hive's operators and functions, over typed expressions.
//!
//! Each is a plain function from its arguments to a DataFusion expression, so nothing is built or
//! registered until a query names it.

mod accumulators;
mod aggregates;
mod arithmetic;
mod bitmaps;
mod bytes;
mod call;
mod cast;
mod collections;
mod comparison;
mod conditional;
mod dates;
pub(crate) mod decimal;
mod generators;
mod json;
pub(crate) mod kernel;
mod masks;
mod math;
mod patterns;
mod printf;
mod random;
mod regex;
mod rounding;
mod sequences;
mod strings;
mod structured_json;
#[cfg(test)]
mod tests;
pub(crate) mod tuples;
mod typed;
mod urls;
mod usage;

use std::ops::RangeInclusive;

use itertools::Itertools;
use skep_layout::suggest;

pub use self::aggregates::{Modifiers, Window, aggregate_call, grouping_id, is_aggregate};
pub use self::arithmetic::{Arithmetic, arithmetic, bitwise, negate, whole_quotient};
use self::call::Call;
pub use self::collections::{element, field};
pub use self::comparison::{comparable, compare, connect, in_list};
pub use self::conditional::case;
pub use self::dates::add_interval;
pub use self::generators::{generate, is_generator};
pub use self::patterns::like;
pub use self::sequences::sequence_of_times;
pub use self::typed::{Type, Typed};
pub use self::usage::usage;
use crate::{Error, Result, refuse};

/// A function's names, how many arguments it takes, and what it makes of them.
type Function<T = Typed> = (&'static [&'static str], RangeInclusive<usize>, fn(&Call) -> Result<T>);

const MANY: usize = usize::MAX;

const SCALARS: [&[Function]; 14] = [
    bitmaps::FUNCTIONS,
    masks::FUNCTIONS,
    rounding::FUNCTIONS,
    sequences::FUNCTIONS,
    structured_json::FUNCTIONS,
    urls::FUNCTIONS,
    bytes::FUNCTIONS,
    collections::FUNCTIONS,
    conditional::FUNCTIONS,
    dates::FUNCTIONS,
    json::FUNCTIONS,
    math::FUNCTIONS,
    patterns::FUNCTIONS,
    strings::FUNCTIONS,
];

/// Those that the dialect replaces with the time at which the statement began.
pub const CLOCKS: [&str; 3] = ["current_date", "current_timestamp", "now"];

/// Those that the dialect answers from the session or from their syntax.
const BOUND: [&str; 5] =
    ["current_database", "current_schema", "current_user", "logged_in_user", "try_cast"];

/// Every function's name, in order.
pub fn names() -> Vec<String> {
    let scalars = SCALARS.into_iter().flatten().flat_map(|function| function.0);
    let generators = generators::FUNCTIONS.iter().flat_map(|function| function.0);
    let all =
        scalars.chain(generators).chain(&CLOCKS).chain(&BOUND).copied().chain(aggregates::names());
    all.sorted().map(str::to_owned).collect()
}

/// Calls a function that makes one value from each row.
pub fn call(name: &str, arguments: Vec<Typed>) -> Result<Typed> {
    let function = find(SCALARS.into_iter().flatten(), name).ok_or_else(|| unknown(name))?;
    invoke(function, &Call::new(name, arguments))
}

fn find<'a, T>(
    functions: impl IntoIterator<Item = &'a Function<T>>,
    name: &str,
) -> Option<&'a Function<T>> {
    functions.into_iter().find(|function| function.0.contains(&name))
}

fn invoke<T>((_, counts, build): &Function<T>, call: &Call) -> Result<T> {
    let (least, most, given) = (*counts.start(), *counts.end(), call.arguments.len());
    if !counts.contains(&given) {
        let wanted = match most {
            MANY => format!("at least {least}"),
            _ if least == most => least.to_string(),
            _ => format!("{least} to {most}"),
        };
        let plural = if wanted == "1" || wanted == "at least 1" { "" } else { "s" };
        refuse!("{}() takes {wanted} argument{plural}, not {given}", call.name);
    }
    build(call)
}

fn unknown(name: &str) -> Error {
    Error::Invalid(match suggest::nearest(name, names()) {
        _ if is_generator(name) => format!(
            "{name}() makes rows, so it stands alone in a select list or after LATERAL VIEW"
        ),
        Some(near) => format!("there is no function `{name}`; did you mean `{near}`?"),
        None => format!("there is no function `{name}`; SHOW FUNCTIONS lists them"),
    })
}
