//! Function calls.

use skep_hiveql::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments};
use skep_hiveql::{marker, parse_type};
use skep_layout::{HiveType, Value};

use super::from::identifiers;
use super::grouping::per_row;
use super::scope::{Scope, Visibility};
use super::{Binder, literals, unsupported};
use crate::functions::{self, CLOCKS, Modifiers, Typed};
use crate::{Result, refuse};

/// Hive's conversion functions, such as `int(x)`.
const CONVERSIONS: [&str; 11] = [
    "boolean",
    "tinyint",
    "smallint",
    "int",
    "bigint",
    "float",
    "double",
    "decimal",
    "string",
    "binary",
    "timestamp",
];

impl Binder<'_> {
    pub(super) fn call(&mut self, function: &ast::Function, scope: &Scope) -> Result<Typed> {
        let name = identifiers(&function.name).join(".");
        let FunctionArguments::List(list) = &function.args else { return unsupported(function) };
        if !list.clauses.is_empty() {
            return unsupported(function);
        }
        if let ("sequence", [start, stop, step]) =
            (&*name, &plain_arguments(&list.args).unwrap_or_default()[..])
            && let Some([amount, unit]) = marked(step, marker::INTERVAL)?.as_deref()
        {
            let (ends, unit) =
                (self.expressions([*start, *stop], scope)?, self.expression(unit, scope)?);
            return functions::sequence_of_times(
                ends,
                self.expression(amount, scope)?,
                unit.constant_text().unwrap_or_default(),
            );
        }
        let distinct = list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
        let is_aggregate = functions::is_aggregate(&name)
            || distinct
            || function.filter.is_some()
            || function.over.is_some();
        // Inside an aggregate, a name is that of an input column and never of a result.
        let inner =
            if is_aggregate && function.over.is_none() { &scope.without_aliases() } else { scope };
        let arguments = match &list.args[..] {
            [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] if name == "count" && !distinct => {
                Vec::new()
            }
            [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]
                if ["hash", "struct", "array", "concat"].contains(&&*name) =>
            {
                let plain =
                    scope.columns.iter().filter(|column| column.visibility == Visibility::Plain);
                plain.map(|column| column.value()).collect()
            }
            listed => self.expressions(plain_arguments(listed)?, inner)?,
        };
        if !is_aggregate {
            return self.scalar(&name, arguments);
        }
        let filter = function
            .filter
            .as_ref()
            .map(|filter| self.expression(filter, inner)?.condition("FILTER"));
        let summary = Modifiers {
            distinct,
            filter: filter.transpose()?,
            window: function.over.as_ref().map(|over| self.window(over, scope)).transpose()?,
        };
        let place = format!("{name}()");
        let check = |argument| {
            if summary.window.is_some() { Ok(argument) } else { per_row(argument, &place) }
        };
        functions::aggregate_call(
            &name,
            arguments.into_iter().map(check).collect::<Result<_>>()?,
            &summary,
        )
    }

    fn scalar(&self, name: &str, arguments: Vec<Typed>) -> Result<Typed> {
        let type_named = |text: &Typed| parse_type(text.constant_text().unwrap_or_default());
        let now = || {
            let nanos = i128::from(self.now.timestamp_millis()) * 1_000_000;
            Typed::literal(&Value::Timestamp(nanos), HiveType::Timestamp.into())
        };
        match (name, &arguments[..]) {
            (marker::CAST, [value, to]) => value.clone().cast(type_named(to)?),
            (marker::TRY_CAST, [value, to]) => value.clone().try_cast(type_named(to)?),
            (marker::LITERAL, [text, to]) => {
                literals::time(text.constant_text().unwrap_or_default(), type_named(to)?)
            }
            (marker::INTERVAL, _) => {
                refuse!("an INTERVAL can only be added to a time or taken from one")
            }
            (marker::DISTRIBUTE, _) => unsupported("DISTRIBUTE BY in this place"),
            ("current_database" | "current_schema", []) => Ok(Typed::text(self.catalog.database())),
            ("current_user" | "logged_in_user", []) => whoami::username()
                .map_or(Typed::null(), |name| Typed::text(&name))
                .cast(HiveType::String),
            ("current_date", []) => now()?.cast(HiveType::Date),
            ("unix_timestamp", []) => now()?.cast(HiveType::BigInt),
            (_, []) if CLOCKS.contains(&name) => now(),
            (_, [value]) if CONVERSIONS.contains(&name) => value.clone().cast(parse_type(name)?),
            _ => functions::call(name, arguments),
        }
    }
}

pub(super) fn plain_arguments(arguments: &[FunctionArg]) -> Result<Vec<&ast::Expr>> {
    (arguments.iter())
        .map(|argument| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr),
            other => refuse!("`{other}` cannot be an argument here"),
        })
        .collect()
}

/// The name of the function that `expr` calls, with its arguments, if that name is `wanted`.
pub(super) fn called(
    expr: &ast::Expr,
    wanted: impl Fn(&str) -> bool,
) -> Result<Option<(&str, Vec<&ast::Expr>)>> {
    match expr {
        ast::Expr::Function(ast::Function {
            name,
            args: FunctionArguments::List(list),
            over: None,
            ..
        }) if let [name] = identifiers(name)[..]
            && wanted(name) =>
        {
            Ok(Some((name, plain_arguments(&list.args)?)))
        }
        _ => Ok(None),
    }
}

/// The arguments, if `expr` calls this one of the parser's [`marker`]s.
pub(super) fn marked<'e>(expr: &'e ast::Expr, marker: &str) -> Result<Option<Vec<&'e ast::Expr>>> {
    Ok(called(expr, |name| name == marker)?.map(|(_, arguments)| arguments))
}
