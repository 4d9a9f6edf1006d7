//! The statements and commands that advice and findings tell a user to run.

use itertools::Itertools;
use skep_hiveql::print::{self, plain_name, quote_name, short_table_name};
use skep_layout::{
    Bucketing, Constraint, ConstraintKind, DEFAULT_DATABASE, Direction, SortColumn, TableName,
    TableSpec,
};

pub(crate) fn names(list: &[String]) -> String {
    list.iter().map(|each| plain_name(each)).join(", ")
}

pub(super) fn command(command: &str, name: &TableName) -> String {
    match name.database.as_str() {
        DEFAULT_DATABASE => format!("skep {command} {}", name.table),
        _ => format!("skep {command} {name}"),
    }
}

pub(super) fn alter(name: &TableName, change: &str) -> String {
    format!("ALTER TABLE {} {change}", short_table_name(name))
}

/// `CLUSTERED BY … INTO n BUCKETS`.
pub(crate) fn clustered(Bucketing { columns, sort, count, .. }: &Bucketing) -> String {
    let key = |key: &SortColumn| match key.direction {
        Direction::Ascending => plain_name(&key.name),
        direction => format!("{} {direction}", plain_name(&key.name)),
    };
    let sorted = match &sort[..] {
        [] => String::new(),
        keys => format!(" SORTED BY ({})", keys.iter().map(key).join(", ")),
    };
    format!("CLUSTERED BY ({}){sorted} INTO {count} BUCKETS", names(columns))
}

/// Such as `PRIMARY KEY (id)`.
pub(crate) fn claim(constraint: &Constraint) -> String {
    let own = format!("{} ({})", constraint.kind, names(&constraint.columns));
    match &constraint.kind {
        ConstraintKind::ForeignKey { parent, parent_columns } => {
            format!("{own} REFERENCES {} ({})", short_table_name(parent), names(parent_columns))
        }
        _ => own,
    }
}

/// Declares a constraint anew, with these modifiers after its ENABLE or DISABLE.
pub(super) fn redeclare(of: &TableName, constraint: &Constraint, modifiers: &str) -> [String; 2] {
    let (own, claim) = (plain_name(&constraint.name), claim(constraint));
    let enabled = if constraint.enabled { "ENABLE" } else { "DISABLE" };
    [
        alter(of, &format!("DROP CONSTRAINT {own}")),
        alter(of, &format!("ADD CONSTRAINT {own} {claim} {enabled} {modifiers}")),
    ]
}

/// Copies a table to a new one of another layout. `derived` fills a last column that only it has.
pub(super) fn copy(
    from: &TableName,
    suffix: &str,
    spec: &TableSpec,
    derived: Option<String>,
) -> [String; 2] {
    let to = TableName::new(&from.database, &format!("{}_{suffix}", from.table));
    let mut values = spec.all_columns().map(|column| quote_name(&column.name)).collect_vec();
    values.truncate(values.len() - derived.iter().len());
    values.extend(derived);
    let select = format!("SELECT {} FROM {}", values.join(", "), print::table_name(from));
    [
        print::create_table(&to, spec, false, None),
        format!("INSERT INTO {} {select}", short_table_name(&to)),
    ]
}
