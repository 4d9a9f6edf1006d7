//! What the Parquet and ORC targets do with a file.

use std::io::Write;
use std::ops::Bound;

use skep_layout::{Column, Format, TimestampUnit, Value};
use skep_runtime::{Classified, ErrorKind};
use skep_storage::format::{ColumnPredicate, FileReader, Scan, Test};
use skep_storage::{Location, Result};

/// A few bytes of runs can stand for billions of sound rows.
const MOST_BATCHES: usize = 8;

pub fn decode(bytes: &[u8], format: Format) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    if let Err(error) = scan(&Location::local(file.path()), &format) {
        assert_ne!(error.kind(), ErrorKind::Bug, "{error}");
    }
}

/// Under the file's own columns: whole, as dictionaries, in part, and by statistics.
fn scan(location: &Location, format: &Format) -> Result<()> {
    let reader = FileReader::open(location, None, format, &[])?;
    let stored = reader.stored_columns().into_iter();
    let columns: Vec<_> = stored.filter_map(|(name, of)| Some(Column::new(&name, of?))).collect();
    let reader = reader.with_columns(&columns);
    let whole = Scan::new(columns.iter().map(|column| &column.name), TimestampUnit::Exact);
    let positive = |column: &Column| {
        let value = Value::parse(&column.data_type, "1").ok()?;
        let test = Test::Range(Bound::Included(value), Bound::Unbounded);
        Some(ColumnPredicate { column: column.name.clone(), test })
    };
    let scans = [
        Scan { dictionaries: whole.columns.clone(), unit: TimestampUnit::Micros, ..whole.clone() },
        Scan { rows: Some([1..2, 200..300, 10_500..10_600].into_iter().collect()), ..whole.clone() },
        Scan { predicates: columns.iter().filter_map(positive).collect(), ..whole.clone() },
        whole,
    ];
    for scan in &scans {
        for batch in reader.scan(scan)?.take(MOST_BATCHES) {
            // Some arrays are built unchecked.
            batch?.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
        }
    }
    Ok(())
}
