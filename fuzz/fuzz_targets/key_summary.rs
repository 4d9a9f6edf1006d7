//! A damaged key summary changes no finding. One with a forged checksum may, but breaks nothing.

#![no_main]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use skep_hiveql::{Statement, parse_statement};
use skep_layout::{DEFAULT_DATABASE, TableName};
use skep_metastore::{Snapshot, Table, TableKind};
use skep_storage::{Location, Resources};
use skep_validator::{Finding, Group, Options};
use xxhash_rust::xxh3::xxh3_64;

/// A table with a duplicate and a NULL key, and the one summary file of its first check.
struct Checked {
    snapshot: Snapshot,
    findings: Vec<Finding>,
    path: PathBuf,
    summary: Vec<u8>,
}

static CHECKED: LazyLock<Checked> = LazyLock::new(|| {
    let root = tempfile::tempdir().unwrap().keep();
    fs::create_dir(root.join("t")).unwrap();
    fs::write(root.join("t/a"), "1\n2\n3\n\\N\n").unwrap();
    fs::write(root.join("t/b"), "3\n4\n").unwrap();
    let ddl =
        parse_statement("CREATE EXTERNAL TABLE t (id INT, PRIMARY KEY (id) DISABLE NOVALIDATE)");
    let Ok(Statement::CreateTable(create)) = ddl else { panic!("{ddl:?}") };
    let name = TableName::new(DEFAULT_DATABASE, "t");
    let spec = create.definition.spec(&name, DEFAULT_DATABASE, true).unwrap();
    let table = Table::new(name, spec, TableKind::External, Location::local(&root.join("t")));
    let mut snapshot = Snapshot::without_warehouse(table, &Resources::default(), |_| true).unwrap();
    snapshot.side_directory = Some(root.join("side"));
    let findings = check(&snapshot).unwrap();
    assert_eq!(findings.len(), 2);
    let path = first_file(&root.join("side"));
    Checked { snapshot, findings, summary: fs::read(&path).unwrap(), path }
});

libfuzzer_sys::fuzz_target!(|damage: (bool, u8, Vec<(u8, u8)>)| {
    let (is_forged, cut, changes) = damage;
    let Checked { snapshot, findings, path, summary } = &*CHECKED;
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
    let found = check(snapshot);
    if !is_forged {
        assert_eq!(&found.unwrap(), findings);
    }
});

fn check(snapshot: &Snapshot) -> skep_validator::Result<Vec<Finding>> {
    let options = Options { groups: vec![Group::Keys], full: false };
    Ok(skep_validator::check(snapshot, &options, &[], &Resources::new(1, 64 << 20))?.findings)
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
