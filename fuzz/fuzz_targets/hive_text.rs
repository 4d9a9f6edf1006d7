//! Any text file is read or refused, and rows that were read strictly survive being written back.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use skep_hiveql::parse_type;
use skep_layout::{Column, Format, TableSpec, TextOptions, TimestampUnit, render};
use skep_storage::format::{FileReader, FileWriter, Scan, WriteOptions};
use skep_storage::{Location, Result};

const TYPES: [&str; 13] = [
    "string",
    "int",
    "double",
    "decimal(9,2)",
    "boolean",
    "date",
    "timestamp",
    "binary",
    "char(3)",
    "array<string>",
    "map<string,int>",
    "struct<a:int,b:string>",
    "array<map<int,array<string>>>",
];

static COLUMNS: LazyLock<Vec<Column>> = LazyLock::new(|| {
    let column = |(at, text)| Column::new(&format!("c{at}"), parse_type(text).unwrap());
    TYPES.into_iter().enumerate().map(column).collect()
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [first_column, flags, text @ ..] = input else { return };
    let flag = |bit: u8| flags >> bit & 1;
    let options = TextOptions {
        field_delimiter: b',',
        collection_delimiter: b'|',
        map_key_delimiter: b':',
        escape: (flag(0) == 1).then_some(b'\\'),
        skip_header_lines: flag(1).into(),
        skip_footer_lines: flag(2).into(),
        ..TextOptions::default()
    };
    let columns = COLUMNS.iter().cycle().skip((*first_column).into()).take(3).cloned().collect();
    let spec = TableSpec::new(columns, Format::Text(options));
    let directory = tempfile::tempdir().unwrap();
    let (path, copy) = (directory.path().join("000000_0"), directory.path().join("000001_0"));
    std::fs::write(&path, text).unwrap();

    let lenient = read(&path, &spec, false, None);
    let written =
        WriteOptions::for_table(&spec).and_then(|options| FileWriter::create(&copy, &options));
    let Ok(strict) = read(&path, &spec, true, written.ok()) else { return };
    assert_eq!(lenient.unwrap(), strict);
    if let Format::Text(options) = &spec.format
        && options.skip_header_lines + options.skip_footer_lines == 0
    {
        assert_eq!(read(&copy, &spec, true, None).unwrap(), strict);
    }
});

/// The text of every cell. The rows also go to `writer`.
fn read(
    path: &Path,
    spec: &TableSpec,
    strict: bool,
    mut writer: Option<FileWriter>,
) -> Result<Vec<Option<String>>> {
    let names = spec.columns.iter().map(|column| &column.name);
    let scan = Scan { strict, ..Scan::new(names, TimestampUnit::Micros) };
    let mut cells = Vec::new();
    for batch in
        FileReader::open(&Location::local(path), None, &spec.format, &spec.columns)?.scan(&scan)?
    {
        let batch = batch?;
        for row in 0..batch.num_rows() {
            cells.extend(batch.columns().iter().map(|column| render::cell(column, row)));
        }
        writer.iter_mut().try_for_each(|writer| writer.write(&batch))?;
    }
    writer.map(FileWriter::finish).transpose()?;
    Ok(cells)
}
