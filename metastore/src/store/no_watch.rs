//! Without inotify there is no watch, and every statement looks at all the tables.

use std::collections::BTreeSet;
use std::path::Path;

use crate::TableId;

#[derive(Debug)]
pub(super) enum Watch {}

impl Watch {
    pub fn new() -> Option<Self> {
        None
    }

    pub fn add(&mut self, _: &Path, _: TableId) {}

    pub fn take_changed(&mut self) -> Option<BTreeSet<TableId>> {
        None
    }
}
