//! The statements and commands that advice and findings tell a user to run.

use itertools::Itertools;
use skep_hiveql::print::{self, quote_name};
use skep_layout::{
    Bucketing, Constraint, ConstraintKind, DEFAULT_DATABASE, Direction, SortColumn, TableName,
    TableSpec,
};

/// A name for DDL, which takes any plain word. Backticks would not survive a shell's double quotes.
fn name(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && name.starts_with(|c: char| c.is_ascii_alphabetic());
    if is_plain { name.to_owned() } else { quote_name(name) }
}

pub(crate) fn names(list: &[String]) -> String {
    list.iter().map(|each| name(each)).join(", ")
}

pub(super) fn table(table: &TableName) -> String {
    match table.database.as_str() {
        DEFAULT_DATABASE => name(&table.table),
        database => format!("{}.{}", name(database), name(&table.table)),
    }
}

pub(super) fn command(command: &str, name: &TableName) -> String {
    match name.database.as_str() {
        DEFAULT_DATABASE => format!("skep {command} {}", name.table),
        _ => format!("skep {command} {name}"),
    }
}

pub(crate) fn rebuild_index(index: &str, of: &TableName) -> String {
    format!("ALTER INDEX {} ON {} REBUILD", name(index), table(of))
}

pub(super) fn alter(name: &TableName, change: &str) -> String {
    format!("ALTER TABLE {} {change}", table(name))
}

/// `CLUSTERED BY … INTO n BUCKETS`.
pub(crate) fn clustered(Bucketing { columns, sort, count, .. }: &Bucketing) -> String {
    let key = |key: &SortColumn| match key.direction {
        Direction::Ascending => name(&key.name),
        Direction::Descending => format!("{} DESC", name(&key.name)),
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
            format!("{own} REFERENCES {} ({})", table(parent), names(parent_columns))
        }
        _ => own,
    }
}

/// Declares a constraint anew, with these modifiers after its ENABLE or DISABLE.
pub(super) fn redeclare(of: &TableName, constraint: &Constraint, modifiers: &str) -> [String; 2] {
    let (own, claim) = (name(&constraint.name), claim(constraint));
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
    [print::create_table(&to, spec, false, None), format!("INSERT INTO {} {select}", table(&to))]
}
