//! skep as a library: loads two files, checks them and joins them.
//!
//!     cargo run --example orders

use std::error::Error;

use skep_engine::Session;
use skep_engine::arrow::util::pretty::pretty_format_batches;
use skep_engine::check::CheckOptions;
use skep_engine::load::{Layout, LoadOptions};

fn main() -> Result<(), Box<dyn Error>> {
    println!("{}", orders_by_city()?);
    Ok(())
}

fn orders_by_city() -> Result<String, Box<dyn Error>> {
    let warehouse = tempfile::tempdir()?;
    let mut session = Session::open(warehouse.path().to_string_lossy())?;

    let by_user =
        Layout { bucket_by: vec!["user_id".into()], buckets: Some(4), ..Layout::default() };
    let options = LoadOptions { layout: by_user, ..LoadOptions::default() };
    for table in ["orders", "users"] {
        let input = format!("{}/examples/{table}.csv", env!("CARGO_MANIFEST_DIR"));
        let report = session.load(table, &[input], &options)?;
        println!("{}: {} rows in {} files", report.table, report.rows(), report.files());
    }

    for table in session.check(&[], &CheckOptions { full: true, ..CheckOptions::default() })? {
        println!("{}: {} findings", table.name, table.findings.len());
    }

    let rows = session.query(
        "SELECT u.city, count(*) AS orders FROM orders o JOIN users u ON o.user_id = u.user_id
         GROUP BY u.city ORDER BY u.city",
    )?;
    Ok(pretty_format_batches(&rows.batches)?.to_string())
}

#[test]
fn counts_each_citys_orders() {
    let table = orders_by_city().unwrap();
    for row in ["| Lima | 2 ", "| Oslo | 4 ", "| Pune | 2 "] {
        assert!(table.contains(row), "{table}");
    }
}
