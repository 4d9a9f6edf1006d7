//! One fault of each kind, at a random place in a table of each format.

mod table;

use fastrand::Rng;

use self::table::{BUCKETS, DAYS, FILE_ROWS, Format, Row, Table, path};
use super::*;

/// Damages the table, and gives the findings that must follow.
type Plant = fn(&mut Table, &mut Rng) -> Vec<String>;

const ERRORS: [Plant; 12] = [
    missing_buckets,
    bucket_out_of_range,
    stray_file,
    unreadable_file,
    schema_mismatch,
    bad_partition,
    acid_directory,
    misplaced_rows,
    swapped_rows,
    duplicate_keys,
    null_keys,
    orphans,
];

const WARNINGS: [Plant; 3] = [several_runs, sparse_buckets, skewed_bucket];

fn any_day(rng: &mut Rng) -> u32 {
    rng.u32(..DAYS)
}

fn any_file(rng: &mut Rng) -> String {
    path(any_day(rng), rng.u32(..BUCKETS))
}

/// A few rows of a file: the two at an edge between row groups, and others anywhere.
fn any_rows(table: &mut Table, file: &str, rng: &mut Rng) -> Vec<usize> {
    let edge = table.any_edge(file, rng);
    let mut rows = vec![0, edge - 1, edge, FILE_ROWS - 1];
    rows.extend((0..rng.usize(..5)).map(|_| rng.usize(..FILE_ROWS)));
    rows.sort_unstable();
    rows.dedup();
    rows
}

/// Changes some rows of one file, and gives the file and their number.
fn change_rows(table: &mut Table, rng: &mut Rng, change: fn(&mut Row)) -> (String, usize) {
    let file = any_file(rng);
    let rows = any_rows(table, &file, rng);
    rows.iter().for_each(|&row| change(&mut table.rows(&file)[row]));
    (file, rows.len())
}

fn missing_buckets(table: &mut Table, rng: &mut Rng) -> Vec<String> {
    let (day, first, count) = (any_day(rng), rng.u32(..BUCKETS - 1), rng.u32(1..=2));
    (first..first + count).for_each(|bucket| drop(table.take(&path(day, bucket))));
    vec![format!("missing-bucket {} {count}", path(day, first))]
}

fn bucket_out_of_range(table: &mut Table, rng: &mut Rng) -> Vec<String> {
    let file = path(any_day(rng), rng.u32(BUCKETS..BUCKETS + 2));
    table.put(&file, Vec::new());
    vec![format!("bucket-out-of-range {file} 1")]
}

fn stray_file(table: &mut Table, rng: &mut Rng) -> Vec<String> {
    let first_attempt = any_file(rng);
    let files = [any_file(rng) + ".tmp", first_attempt.replace("_0", "_1"), "notes".to_owned()];
    files.iter().for_each(|file| table.put(file, Vec::new()));
    table.rows(&first_attempt).clear();
    files.map(|file| format!("stray-file {file} 1")).to_vec()
}

fn unreadable_file(table: &mut Table, rng: &mut Rng) -> Vec<String> {
    let mut file = any_file(rng);
    let rows = table.take(&file);
    let mut bytes = table.format.encode(&rows);
    if table.format == Format::Text {
        // Plain text is readable however it is cut, so this is the start of a gzip file.
        (file, bytes) =
            (file + ".gz", vec![0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3, 1, 200, 0, 55, 255]);
    }
    table.put_bytes(&file, &bytes[..rng.usize(12..bytes.len())]);
    vec![format!("unreadable-file {file} 1")]
}

fn schema_mismatch(table: &mut Table, rng: &mut Rng) -> Vec<String> {
    let (file, rows) = change_rows(table, rng, |row| row.size = "large".to_owned());
    vec![format!("schema-mismatch {file} {}", if table.format == Format::Text { rows } else { 1 })]
}

fn bad_partition(table: &mut Table, rng: &mut Rng) -> Vec<String> {
    let directory = ["day=monday", "hour=1", "backup"][rng.usize(..3)];
    table.put(&format!("{directory}/000000_0"), Vec::new());
    vec![format!("bad-partition {directory} 1")]
}

fn acid_directory(table: &mut Table, rng: &mut Rng) -> Vec<String> {
    let directory = format!("day={}/delta_0000001_0000001", any_day(rng));
    table.put(&format!("{directory}/bucket_00000"), Vec::new());
    vec![format!("unsupported-layout {directory} 1")]
}

fn misplaced_rows(table: &mut Table, rng: &mut Rng) -> Vec<String> {
    let (file, rows) = change_rows(table, rng, |row| row.k += 1);
    vec![format!("misplaced-row {file} {rows}")]
}

fn swapped_rows(table: &mut Table, rng: &mut Rng) -> Vec<String> {
    let file = any_file(rng);
    let edge = table.any_edge(&file, rng);
    table.rows(&file).swap(edge - 1, edge);
    table.rows(&file).swap(0, 1);
    vec![format!("unsorted-file {file} 2")]
}

fn duplicate_keys(table: &mut Table, rng: &mut Rng) -> Vec<String> {
    let (early, late) = (path(0, rng.u32(..BUCKETS)), path(DAYS - 1, rng.u32(..BUCKETS)));
    let rows = &any_rows(table, &late, rng)[..3];
    for &row in rows {
        table.rows(&late)[row].id = table.rows(&early)[FILE_ROWS - 1 - row].id;
    }
    // A third row with one of those keys is no further duplicate key.
    table.rows(&path(1, 0))[7].id = table.rows(&late)[rows[0]].id;
    vec![format!("duplicate-key {late} 3")]
}

fn null_keys(table: &mut Table, rng: &mut Rng) -> Vec<String> {
    let (file, rows) = change_rows(table, rng, |row| row.id = None);
    vec![format!("null-key {file} {rows}")]
}

fn orphans(table: &mut Table, rng: &mut Rng) -> Vec<String> {
    let (_, rows) = change_rows(table, rng, |row| row.owner = Some(404));
    let file = path(0, 0);
    let more = (0..FILE_ROWS).filter(|&row| table.rows(&file)[row].owner.replace(-1) != Some(404));
    vec![format!("orphan-key - {}", rows + more.count())]
}

fn several_runs(table: &mut Table, rng: &mut Rng) -> Vec<String> {
    let day = any_day(rng);
    let file = path(day, rng.u32(..BUCKETS));
    let moved = table.rows(&file).extract_if(.., |_| rng.bool()).collect();
    table.put(&(file + "_copy_1"), moved);
    vec![format!("several-runs day={day} 1")]
}

fn sparse_buckets(table: &mut Table, rng: &mut Rng) -> Vec<String> {
    let (day, left_out) = (any_day(rng), rng.u32(..BUCKETS));
    for bucket in 0..BUCKETS {
        let rows = table.take(&path(day, bucket));
        if bucket != left_out {
            table.put(&(path(day, bucket) + "_20240101_000000_00001_abcde"), rows);
        }
    }
    vec![format!("sparse-buckets day={day} 1")]
}

fn skewed_bucket(table: &mut Table, rng: &mut Rng) -> Vec<String> {
    let (file, more) = (any_file(rng), rng.i64(1000..1100));
    let hot = table.rows(&file)[FILE_ROWS - 1].clone();
    table.rows(&file).extend((1..=more).map(|id| Row { id: Some(-id), ..hot.clone() }));
    vec![format!("skewed-bucket {file} {}", FILE_ROWS as i64 + more)]
}

/// Each fault is found by a check that reuses proofs, again with no file read, and with no warehouse.
fn finds_each_fault(format: Format, seed: u64) {
    let (sandbox, mut rng, clean) = (Sandbox::new(), Rng::with_seed(seed), Table::clean(format));
    clean.write(&sandbox);
    let ddl = sandbox.write("schema.sql", format.ddl());
    sandbox.sql(&fs::read_to_string(ddl).unwrap());
    assert_eq!(found(&sandbox.check(&[]).exits(0)), NOTHING);

    let faults = ERRORS.map(|plant| (plant, 1)).into_iter().chain(WARNINGS.map(|plant| (plant, 0)));
    for (plant, code) in faults {
        let mut table = clean.clone();
        let mut expected = plant(&mut table, &mut rng);
        expected.sort();
        table.write(&sandbox);
        let [first, again, alone] = [&["t"][..], &["t"], &["--ddl", "schema.sql"]]
            .map(|arguments| sandbox.check(arguments).exits(code));
        assert_eq!(found(&alone), expected, "{alone}");
        assert_eq!(again.json()["findings"], first.json()["findings"]);
        // Only the warehouse knows that a file was there.
        let mut remembered = first.json()["findings"].as_array().unwrap().clone();
        remembered.retain(|finding| finding["rule"] != "changed-file");
        // And only there can the help name `skep repair`.
        let facts = |finding: &serde_json::Value| {
            ["rule", "file", "count", "message", "examples"].map(|key| finding[key].clone())
        };
        assert!(
            alone.json()["findings"]
                .as_array()
                .unwrap()
                .iter()
                .map(facts)
                .eq(remembered.iter().map(facts)),
            "{alone}"
        );
        assert_eq!(files_read(&again), 0, "{again}");
        clean.write(&sandbox);
        sandbox.run(&["repair", "t", "--accept"]).exits(0);
    }
    clean.write(&sandbox);
    assert_eq!(found(&sandbox.check(&[]).exits(0)), NOTHING);
}

/// What only a table that skep wrote can show, and what lies in the DDL alone.
fn finds_losses_and_doubtful_declarations(format: Format, seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let sandbox = Sandbox::with(&format!(
        "CREATE TABLE m (k INT) PARTITIONED BY (day INT) CLUSTERED BY (k) INTO 4 BUCKETS STORED AS {format}"
    ));
    let rows: String = (0..300).map(|k| format!("{k},{}\n", k % DAYS)).collect();
    load(&sandbox, "m", &format!("k,day\n{rows}"), &[]).exits(0);
    let lost = any_day(&mut rng);
    let emptied = path((lost + 1) % DAYS, rng.u32(..BUCKETS));
    fs::remove_dir_all(sandbox.path(&format!("warehouse/m/day={lost}"))).unwrap();
    sandbox.write(&format!("warehouse/m/{emptied}"), "");
    sandbox.write("e/000000_0", "");
    sandbox.sql(&format!(
        "CREATE EXTERNAL TABLE e (a TIMESTAMP, b BINARY, c DECIMAL(5,2), d CHAR(3), e INT)
         CLUSTERED BY (a, b, c, d, e) INTO 1 BUCKETS STORED AS {format} LOCATION 'e'"
    ));
    let expected = [
        &format!("changed-file {emptied} 1"),
        &format!("missing-partition day={lost} 1"),
        "unportable-key - 4",
        "unstated-version - 1",
    ];
    assert_eq!(found(&sandbox.check(&[]).exits(1)), expected);
}

#[test]
fn every_fault_is_found_in_parquet() {
    finds_each_fault(Format::Parquet, 1);
    finds_losses_and_doubtful_declarations(Format::Parquet, 1);
}

#[test]
fn every_fault_is_found_in_orc() {
    finds_each_fault(Format::Orc, 2);
    finds_losses_and_doubtful_declarations(Format::Orc, 2);
}

#[test]
fn every_fault_is_found_in_text() {
    finds_each_fault(Format::Text, 3);
    finds_losses_and_doubtful_declarations(Format::Text, 3);
}

#[test]
fn damage_in_a_column_that_a_narrow_check_skipped_is_found_by_the_next() {
    let (sandbox, mut table, file) = (Sandbox::new(), Table::clean(Format::Parquet), path(1, 2));
    let mut bytes = Format::Parquet.encode(table.rows(&file));
    // The length that precedes the first note.
    let note = bytes.windows(5).position(|bytes| bytes == b"note ").unwrap();
    bytes[note - 4..note].fill(0x7f);
    table.put_bytes(&file, &bytes);
    table.write(&sandbox);
    sandbox.sql(&Format::Parquet.ddl());
    sandbox.check(&["--only", "files,placement,order"]).exits(0);
    assert_eq!(found(&sandbox.check(&[]).exits(1)), [format!("unreadable-file {file} 1")]);
}
