//! The warehouse directory, and what skep keeps in it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use skep_runtime::Resources;
use skep_storage::Location;

use crate::lock::Locks;
use crate::store::Store;
use crate::{Change, Error, Result, TableId, disk};

pub(crate) const PRIVATE: &str = ".skep";
pub(crate) const METASTORE: &str = "metastore.db";

/// Cheap to clone and shared between threads. Nothing is made on disk until the first write.
#[derive(Debug, Clone)]
pub struct Warehouse {
    root: PathBuf,
    pub(crate) store: Arc<Store>,
    pub(crate) locks: Arc<Locks>,
    pub(crate) resources: Resources,
    pub(crate) catalogs: Option<Arc<dyn skep_lakehouse::Catalogs>>,
}

impl Warehouse {
    /// Also finishes interrupted commits, and clears expired trash. Notices and the cancel flag go
    /// through `resources`.
    pub fn open(root: &Path, resources: Resources) -> Result<Self> {
        let root = disk::resolve(root)?;
        if root.is_file() {
            return Err(Error::NotADirectory(root.display().to_string()));
        }
        let private = root.join(PRIVATE);
        let warehouse = Self {
            store: Arc::new(Store::new(&root, private.join(METASTORE))),
            locks: Arc::new(Locks::new(private.join("locks"), resources.clone())),
            root,
            resources,
            catalogs: None,
        };
        warehouse.recover_idle_tables()?;
        warehouse.sweep_staging();
        warehouse.clear_expired(&Change::default());
        Ok(warehouse)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Whether anything has been written here yet.
    pub fn exists(&self) -> bool {
        self.private_directory().exists()
    }

    /// For `Resources::with_spill_directory`.
    pub fn spill_directory(root: &Path) -> PathBuf {
        root.join(PRIVATE).join("spill")
    }

    pub fn set_lock_timeout(&self, timeout: Duration) {
        self.locks.set_timeout(timeout);
    }

    pub(crate) fn location(&self) -> Location {
        Location::local(&self.root)
    }

    pub(crate) fn private_directory(&self) -> PathBuf {
        self.root.join(PRIVATE)
    }

    pub(crate) fn side_directory(&self, table: TableId) -> PathBuf {
        self.private_directory().join("tables").join(table.to_string())
    }
}
