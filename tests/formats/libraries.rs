//! pyarrow as the judge of our files, and the ORC and Parquet projects' files as ours.

use std::ffi::OsStr;

use crate::support::{Run, Sandbox, binary, python, repository, shared};

fn passes(script: &str, arguments: &[&OsStr]) {
    let sandbox = Sandbox::new();
    let mut command = sandbox.program(python());
    Run::of(command.arg(repository(script)).args(arguments).arg(binary())).exits(0);
}

#[test]
#[ignore = "needs pyarrow"]
fn pyarrow_reads_back_random_tables_of_every_type() {
    passes("tests/formats/round_trip.py", &[]);
}

#[test]
#[ignore = "needs pyarrow and ../shared"]
fn the_orc_and_parquet_projects_files_give_their_expected_rows() {
    passes("tests/formats/public_files.py", &[shared("public").as_ref()]);
}

#[test]
#[ignore = "needs pyarrow, DuckDB and Polars"]
fn our_orc_is_at_most_a_tenth_larger_than_pyarrows() {
    let arguments = ["size", "--rows", "60000", "--buckets", "1", "--dir", "race", "--skep"];
    passes("bench/formats.py", &arguments.map(OsStr::new));
}
