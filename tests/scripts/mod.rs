//! SQL scripts. A statement ends its line with `;`, and each row of its answer follows as `--> row`.
//! An error is `--! part of its message`.
//!
//! The answers in `hive/` are those of Hive 2.3.9, written there by `record.py`. Those in `own/`
//! are reasoned: Hive 2.3 cannot run the statement, or `docs/sql.md` says why skep differs.

mod directories;
mod files;

use std::fs;

use skep_engine::arrow::array::{Array, RecordBatch};
use skep_engine::arrow::datatypes::DataType;
use skep_engine::{Rows, Session};
use skep_layout::render;

use crate::support::{Sandbox, repository};

macro_rules! scripts {
    ($folder:ident: $($name:ident)*) => {
        mod $folder {
            $(#[test]
            fn $name() {
                super::run(concat!(stringify!($folder), "/", stringify!($name), ".sql"));
            })*
        }
    };
}

scripts!(hive: casts clauses dates edges functions groups joins operators reports statements);
scripts!(own: beyond differences errors pasted);

#[derive(Default)]
struct Step {
    statement: String,
    rows: Vec<String>,
    error: Option<String>,
}

fn run(script: &str) {
    let read = |name: &str| fs::read_to_string(repository("tests/scripts").join(name)).unwrap();
    let sandbox = Sandbox::new();
    let mut session = Session::open(sandbox.path("warehouse").to_str().unwrap()).unwrap();
    session.query(&read("tables.sql")).unwrap();
    let faults: Vec<String> =
        steps(&read(script)).into_iter().filter_map(|step| fault(&mut session, step)).collect();
    assert!(faults.is_empty(), "in {script}:\n\n{}", faults.join("\n\n"));
}

fn steps(script: &str) -> Vec<Step> {
    let mut steps = vec![Step::default()];
    for line in script.lines().filter(|line| !line.is_empty() && !line.starts_with("-- ")) {
        let last = steps.last_mut().unwrap();
        if let Some(row) = line.strip_prefix("-->") {
            last.rows.push(row.strip_prefix(' ').unwrap_or(row).to_owned());
        } else if let Some(message) = line.strip_prefix("--! ") {
            last.error = Some(message.to_owned());
        } else if last.statement.ends_with(';') {
            steps.push(Step { statement: line.to_owned(), ..Step::default() });
        } else {
            last.statement += &format!("\n{line}");
        }
    }
    steps
}

fn fault(session: &mut Session, mut step: Step) -> Option<String> {
    let found = match (session.query(&step.statement), &step.error) {
        (Err(error), Some(wanted)) if error.to_string().contains(wanted) => return None,
        (Err(error), _) => error.to_string(),
        (Ok(_), Some(_)) => "no error".to_owned(),
        (Ok(result), None) => {
            // Hive 2.3 prints a constant decimal without the zeros at its end.
            let mut answers = [lines(&result, false), lines(&result, true)];
            if !is_ordered(&step.statement) {
                answers.iter_mut().chain([&mut step.rows]).for_each(|rows| rows.sort());
            }
            if answers.contains(&step.rows) {
                return None;
            }
            answers[0].join("\n")
        }
    };
    Some(format!(
        "{}\nexpected:\n{}\nfound:\n{found}",
        step.statement,
        step.error.unwrap_or(step.rows.join("\n"))
    ))
}

/// Whether the outermost query sorts.
fn is_ordered(statement: &str) -> bool {
    let last = ["ORDER BY", "SORT BY", "CLUSTER BY"]
        .iter()
        .filter_map(|clause| statement.rfind(clause))
        .max();
    last.is_some_and(|at| {
        statement[at..].matches('(').count() == statement[at..].matches(')').count()
    })
}

fn lines(result: &Rows, trim_decimals: bool) -> Vec<String> {
    let cell = |column: &dyn Array, row| {
        let text = render::cell(column, row).unwrap_or("NULL".to_owned());
        match column.data_type() {
            DataType::Decimal128(_, 1..) if trim_decimals => {
                text.trim_end_matches('0').trim_end_matches('.').to_owned()
            }
            _ => text,
        }
    };
    let line = |batch: &RecordBatch, row| {
        let cells: Vec<_> = batch.columns().iter().map(|column| cell(column, row)).collect();
        cells.join("\t").replace('\t', " | ").trim_end().to_owned()
    };
    result
        .batches
        .iter()
        .flat_map(|batch| (0..batch.num_rows()).map(move |row| line(batch, row)))
        .collect()
}
