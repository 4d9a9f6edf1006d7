//! Functions that make rows: `explode` and its kin.

use skep_layout::HiveType;

use super::collections::{array, field, map_side, positions};
use super::urls::url_part;
use super::{Call, Function, MANY, Typed, find, invoke, json};
use crate::{Result, refuse};

/// Each new column's default name, with an array of its values for each input row.
type Columns = Vec<(String, Typed)>;

pub(super) const FUNCTIONS: &[Function<Columns>] = &[
    (&["explode"], 1..=1, |c| match c.hive_type(0) {
        HiveType::Array(_) => Ok(vec![("col".into(), c.get(0))]),
        HiveType::Map(..) => {
            Ok(vec![("key".into(), map_side(c, 0)?), ("value".into(), map_side(c, 1)?)])
        }
        _ => Err(c.wrong(0, "an array or a map")),
    }),
    (&["posexplode"], 1..=1, |c| match c.hive_type(0) {
        HiveType::Array(_) => {
            Ok(vec![("pos".into(), positions(c.get(0))?), ("val".into(), c.get(0))])
        }
        _ => Err(c.wrong(0, "an array")),
    }),
    (&["inline"], 1..=1, inline),
    (&["stack"], 2..=MANY, stack),
    (&["json_tuple"], 2..=MANY, |c| {
        let member = |at| array(&Call::new(c.name, vec![json::member(c.text(0)?, c.text(at)?)?]));
        (1..c.arguments.len()).map(|at| Ok((format!("c{}", at - 1), member(at)?))).collect()
    }),
    (&["parse_url_tuple"], 2..=MANY, |c| {
        let part = |at: usize| {
            let name = c.constant_text(at)?;
            let part = url_part(
                [c.text(0)?].into_iter().chain(name.splitn(2, ':').map(Typed::text)).collect(),
            )?;
            Ok((format!("c{}", at - 1), array(&Call::new(c.name, vec![part]))?))
        };
        (1..c.arguments.len()).map(part).collect()
    }),
];

pub fn is_generator(name: &str) -> bool {
    find(FUNCTIONS, name).is_some()
}

pub fn generate(name: &str, arguments: Vec<Typed>) -> Result<Columns> {
    match find(FUNCTIONS, name) {
        Some(function) => invoke(function, &Call::new(name, arguments)),
        None => {
            let known = itertools::join(FUNCTIONS.iter().flat_map(|function| function.0), ", ");
            refuse!("`{name}` makes no rows; use one of {known}")
        }
    }
}

fn inline(call: &Call) -> Result<Columns> {
    if let HiveType::Array(item) = call.hive_type(0)
        && let HiveType::Struct(fields) = &**item
    {
        return fields
            .iter()
            .map(|(name, _)| Ok((name.clone(), field(call.get(0), name)?)))
            .collect();
    }
    Err(call.wrong(0, "an array of structs"))
}

fn stack(call: &Call) -> Result<Columns> {
    let values = &call.arguments[1..];
    let rows = call.constant_integer(0)?;
    if !(1..=values.len() as i64).contains(&rows) {
        refuse!("stack() cannot make {rows} rows of {} values", values.len());
    }
    let width = values.len().div_ceil(rows as usize);
    let column = |at: usize| {
        let value = |row: usize| values.get(row * width + at).cloned().unwrap_or_else(Typed::null);
        array(&Call::new(call.name, (0..rows as usize).map(value).collect()))
    };
    (0..width).map(|at| Ok((format!("col{at}"), column(at)?))).collect()
}
