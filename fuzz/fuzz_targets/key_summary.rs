//! A damaged key summary changes no finding. One with a forged checksum may, but breaks nothing.

#![no_main]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use skep_hiveql::{Statement, parse_statement};
use skep_layout::{DEFAULT_DATABASE, TableName};
use skep_metastore::{Snapshot, Table, TableKind};
use skep_storage::Location;
use skep_runtime::Resources;
use skep_validator::{Finding, Group, Options, Report};
use xxhash_rust::xxh3::xxh3_64;



/// A table whose last day has a duplicate and a NULL key, and the one summary file of the others.
struct Checked {
    snapshot: Snapshot,
    findings: Vec<Finding>,
    path: PathBuf,
    summary: Vec<u8>,
}

/// One day gives a segment, and sixteen a pack.
static CHECKED: LazyLock<[Checked; 2]> = LazyLock::new(|| [1, 16].map(checked));

fn checked(days: u32) -> Checked {
    let root = tempfile::tempdir().unwrap().keep();
    let write = |day: u32, rows: String| {
        fs::create_dir_all(root.join(format!("t/dt={day}"))).unwrap();
        fs::write(root.join(format!("t/dt={day}/a")), rows).unwrap();
    };
    (0..days).for_each(|day| write(day, format!("{day}\n1{day:02}\n2{day:02}\n")));
    let ddl = parse_statement(
        "CREATE EXTERNAL TABLE t (id INT, PRIMARY KEY (id) DISABLE NOVALIDATE) PARTITIONED BY (dt INT)",
    );
    let Ok(Statement::CreateTable(create)) = ddl else { panic!("{ddl:?}") };
    let name = TableName::new(DEFAULT_DATABASE, "t");
    let spec = create.definition.spec(&name, DEFAULT_DATABASE, true).unwrap();
    let table = Table::new(name, spec, TableKind::External, Location::local(&root.join("t")));
    let list = || {
        let listed = Snapshot::without_warehouse(table.clone(), &Resources::default(), |_| true);
        let mut snapshot = listed.unwrap();
        snapshot.side_directory = Some(Location::local(root.join("side")));
        snapshot
    };
    let proofs = check(&list()).unwrap().proofs;
    let path = first_file(&root.join("side"));
    let summary = fs::read(&path).unwrap();
    write(days, "100\n99\n\\N\n".to_owned());
    let mut snapshot = list();
    snapshot.apply(&proofs);
    let findings = check(&snapshot).unwrap().findings;
    assert_eq!(findings.len(), 2);
    Checked { snapshot, findings, summary, path }
}

libfuzzer_sys::fuzz_target!(|damage: (bool, bool, u8, Vec<(u16, u8)>)| {
    let (is_packed, is_forged, cut, changes) = damage;
    let Checked { snapshot, findings, path, summary } = &CHECKED[usize::from(is_packed)];
    let mut bytes = summary.clone();
    for (at, byte) in changes {
        bytes[usize::from(at) % summary.len()] = byte;
    }
    if is_forged {
        seal(&mut bytes);
    } else if cut < 128 {
        bytes.truncate(summary.len().saturating_sub(cut.into()));
    }
    let directory = path.parent().unwrap();
    fs::remove_dir_all(directory).and_then(|()| fs::create_dir(directory)).unwrap();
    fs::write(path, bytes).unwrap();
    let report = check(snapshot);
    if !is_forged {
        assert_eq!(&report.unwrap().findings, findings);
    }
});

fn check(snapshot: &Snapshot) -> skep_validator::Result<Report> {
    let options = Options { groups: vec![Group::Keys], full: false };
    skep_validator::check(snapshot, &options, &[], &Resources::new(1, 64 << 20))
}

fn first_file(directory: &Path) -> PathBuf {
    let first = fs::read_dir(directory).unwrap().next().unwrap().unwrap().path();
    if first.is_dir() { first_file(&first) } else { first }
}

/// The last three words are the length of the directory before them, its checksum and a mark.
fn seal(bytes: &mut [u8]) {
    let (body, tail) = bytes.split_last_chunk_mut::<24>().unwrap();
    let length = u64::from_le_bytes(*tail.first_chunk().unwrap());
    if let Some(start) = body.len().checked_sub(length as usize) {
        tail[8..16].copy_from_slice(&xxh3_64(&body[start..]).to_le_bytes());
    }
}
