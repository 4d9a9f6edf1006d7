//! Files here hold plain text, as the metastore never decodes them.

mod catalog;
mod commits;
mod crashes;
pub mod faults;
mod links;
mod snapshots;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use skep_layout::{BucketHash, Bucketing, Column, Format, HiveType, TableName, TableSpec, Value};
use skep_runtime::{Observer, Resources};
use skep_storage::Location;
use tempfile::TempDir;

use crate::*;

#[derive(Default)]
struct Notices(Mutex<String>);

impl Observer for Notices {
    fn notice(&self, text: &str) {
        self.0.lock().unwrap().push_str(text);
    }
}

struct Fixture {
    home: TempDir,
    warehouse: Warehouse,
    notices: Arc<Notices>,
}

fn name() -> TableName {
    TableName::new("default", "t")
}

fn buckets(count: u32) -> Option<Bucketing> {
    Some(Bucketing {
        columns: vec!["id".into()],
        sort: Vec::new(),
        count,
        hash: BucketHash::HiveV2,
    })
}

fn spec() -> TableSpec {
    TableSpec {
        partition_columns: vec![Column::new("hour", HiveType::Int)],
        bucketing: buckets(2),
        ..TableSpec::new(vec![Column::new("id", HiveType::Int)], Format::Parquet)
    }
}

fn hour(hour: i64) -> Vec<Value> {
    vec![Value::Integer(hour)]
}

fn put(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// Every file below the directory, as `path:content`.
fn tree(directory: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for entry in fs::read_dir(directory).into_iter().flatten().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        match fs::read_to_string(entry.path()) {
            Ok(text) => found.push(format!("{name}:{text}")),
            Err(_) => found.extend(tree(&entry.path()).iter().map(|file| format!("{name}/{file}"))),
        }
    }
    found.sort();
    found
}

fn stage(
    transaction: &Transaction,
    snapshot: &Snapshot,
    values: &[Value],
    files: &[(&str, &str)],
) -> Result<PartitionWrite> {
    let mut write = transaction.stage(snapshot, values)?;
    for (name, text) in files {
        put(&write.directory.join(name), text);
        let xxh3 = xxhash_rust::xxh3::xxh3_64(text.as_bytes());
        write.files.push(StagedFile { name: (*name).into(), xxh3, rows: 1, survey: None });
    }
    Ok(write)
}

impl Fixture {
    /// In memory where the system offers that, as these tests sync thousands of times.
    fn empty() -> Self {
        let home = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let notices = Arc::new(Notices::default());
        let resources = Resources::new(1, 0).with_observer(notices.clone());
        let warehouse = Warehouse::open(&home.path().join("warehouse"), resources).unwrap();
        Self { home, warehouse, notices }
    }

    /// A managed table whose hours 1 and 2 hold the text `old`.
    fn filled() -> Self {
        let fixture = Self::empty();
        fixture.create(TableKind::Managed, None).unwrap();
        fixture.overwrite(&[1, 2], "old").unwrap();
        fixture
    }

    fn create(&self, kind: TableKind, location: Option<&Path>) -> Result<()> {
        self.create_named(name(), spec(), kind, location)
    }

    fn create_named(
        &self,
        name: TableName,
        spec: TableSpec,
        kind: TableKind,
        location: Option<&Path>,
    ) -> Result<()> {
        let transaction = self.warehouse.begin(std::slice::from_ref(&name))?;
        let table = self.warehouse.define_table(name, spec, kind, location.map(Location::local))?;
        transaction
            .commit(TableChange::create(self.warehouse.first_snapshot(table)?).into())
            .map(drop)
    }

    fn change(
        &self,
        edit: impl FnOnce(&Transaction, &mut TableChange) -> Result<()>,
    ) -> Result<()> {
        let transaction = self.warehouse.begin(&[name()])?;
        let mut change = TableChange::of(self.warehouse.snapshot(&name())?);
        edit(&transaction, &mut change)?;
        transaction.commit(change.into()).map(drop)
    }

    fn alter(&self, edit: impl FnOnce(&mut TableChange)) {
        let edit = |_: &Transaction, change: &mut TableChange| {
            edit(change);
            Ok(())
        };
        self.change(edit).unwrap();
    }

    fn overwrite(&self, hours: &[i64], text: &str) -> Result<()> {
        self.change(|transaction, change| {
            for value in hours {
                let files = [("000000_0", text), ("000001_0", text)];
                change.writes.push(stage(transaction, &change.before, &hour(*value), &files)?);
            }
            Ok(())
        })
    }

    fn append_copy(&self, hours: &[i64]) -> Result<()> {
        self.change(|transaction, change| {
            for values in hours.iter().map(|value| hour(*value)) {
                let mut write =
                    stage(transaction, &change.before, &values, &[("000000_0_copy_1", "new")])?;
                write.keep = vec!["000000_0".into(), "000001_0".into()];
                change.writes.push(write);
            }
            Ok(())
        })
    }

    fn drop_table(&self) -> Result<()> {
        let transaction = self.warehouse.begin(&[name()])?;
        transaction.commit(TableChange::drop(self.warehouse.table(&name())?).into()).map(drop)
    }

    /// Takes back the warehouse's latest commit.
    fn undo(&self) -> Result<()> {
        let latest = self.warehouse.history(None)?.remove(0);
        let undo = self.warehouse.find_undo(&latest.table, Some(latest.id))?;
        let transaction = self.warehouse.begin(&undo.names())?;
        let change = transaction.undo(&undo, false)?;
        transaction.commit(change.into()).map(drop)
    }

    fn reopen(&self) -> Result<Warehouse> {
        Warehouse::open(self.warehouse.root(), self.warehouse.resources.clone())
    }

    fn snapshot(&self) -> Snapshot {
        self.warehouse.snapshot(&name()).unwrap()
    }

    fn partition_names(&self) -> Vec<String> {
        self.snapshot().partitions.into_iter().map(|partition| partition.name).collect()
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.warehouse.root().join(relative)
    }

    fn noticed(&self, text: &str) -> bool {
        self.notices.0.lock().unwrap().contains(text)
    }
}
