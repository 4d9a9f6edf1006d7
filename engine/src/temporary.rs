//! Temporary tables and views. They lie in a warehouse of the session's own, in the system's
//! temporary directory, and hide lasting ones of the same name.

use std::fs::{self, File};
use std::path::Path;

use skep_hiveql::{InsertTarget, Name, Show, Statement, TableChange};
use skep_metastore::Warehouse;
use skep_runtime::Resources;
use skep_storage::Error::Io;
use tempfile::TempDir;

use crate::error::refuse;
use crate::{Result, Session};

const PREFIX: &str = "skep-temporary-";
/// Locked while the session lasts, so that what a killed one leaves can be told and removed.
const LOCK: &str = ".lock";

#[derive(Debug)]
pub(crate) struct Temporary {
    pub warehouse: Warehouse,
    _directory: TempDir,
    _lock: File,
}

impl Temporary {
    pub fn new(resources: &Resources) -> Result<Self> {
        let home = std::env::temp_dir();
        sweep(&home);
        let make = || {
            let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
            let directory =
                tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(&home)?;
            // It gets its name only once it is locked.
            let lock = tempfile::NamedTempFile::new_in(&directory)?;
            lock.as_file().lock()?;
            Ok((lock.persist(directory.path().join(LOCK))?, directory))
        };
        let (_lock, _directory) = make().map_err(|cause| Io {
            action: "make temporary tables in",
            place: home.display().to_string(),
            cause,
        })?;
        Ok(Self {
            warehouse: Warehouse::open(_directory.path(), resources.clone())?,
            _directory,
            _lock,
        })
    }
}

fn sweep(home: &Path) {
    let entries = fs::read_dir(home).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)) {
        if File::open(entry.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok()) {
            let _maybe_another_users = fs::remove_dir_all(entry.path());
        }
    }
}

/// The session in which the statement runs, if it is about a temporary table or view.
pub(crate) fn session_for(session: &Session, statement: &Statement) -> Result<Option<Session>> {
    let home = match statement {
        Statement::CreateTable(create)
            if create.temporary && create.location.is_some() && !create.external =>
        {
            refuse!(
                "a temporary table leaves nothing behind, so only an EXTERNAL one can have a LOCATION"
            )
        }
        Statement::CreateTable(create) if create.temporary => &create.name,
        Statement::CreateView(create) if create.temporary => &create.name,
        Statement::AlterTable { name, change: TableChange::Rename(new) }
            if session.is_temporary(&session.resolve(name))? =>
        {
            new
        }
        _ => {
            let names = subjects(statement);
            let is_temporary = |name: &&Name| session.is_temporary(&session.resolve(name));
            match names.iter().map(is_temporary).collect::<Result<Vec<_>>>()? {
                kinds if !kinds.contains(&true) => return Ok(None),
                kinds if kinds.contains(&false) => refuse!(
                    "temporary and lasting tables cannot change in one commit; write to them in two statements"
                ),
                _ => names[0],
            }
        }
    };
    session.among_temporary_tables(&session.resolve(home).database).map(Some)
}

/// The existing tables that a statement changes or describes. Queries find theirs one by one.
fn subjects(statement: &Statement) -> Vec<&Name> {
    use Statement as S;
    vec![match statement {
        S::Insert(inserts) => {
            let targets = inserts.iter().filter_map(|insert| match &insert.target {
                InsertTarget::Table(target) => Some(&target.name),
                InsertTarget::Directory { .. } => None,
            });
            return targets.collect();
        }
        S::DropTable { name, .. }
        | S::DropView { name, .. }
        | S::AlterTable { name, .. }
        | S::Truncate { name, .. }
        | S::RepairPartitions(name)
        | S::RebuildIndex { table: name, .. }
        | S::DropIndex { table: name, .. }
        | S::Show(
            Show::Columns(name)
            | Show::CreateTable(name)
            | Show::Constraints(name)
            | Show::UnregisteredPartitions(name)
            | Show::Partitions { name, .. }
            | Show::Properties { name, .. }
            | Show::Indexes { name, .. },
        ) => name,
        S::CreateView(view) if view.mode == skep_hiveql::ViewMode::Alter => &view.name,
        S::LoadData(load) => &load.name,
        S::Modify(statement) => &statement.name,
        S::Explain { statement, .. } if let S::Modify(statement) = &**statement => &statement.name,
        S::CreateIndex(index) => &index.table,
        S::Analyze(analyze) => &analyze.name,
        S::Describe(describe) => &describe.name,
        _ => return Vec::new(),
    }]
}
