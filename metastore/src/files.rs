//! A partition's list of files.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::ListedFile;

/// Copies share it until one changes it. A write holds several snapshots, which differ in few partitions.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Files(Arc<Vec<ListedFile>>);

impl Deref for Files {
    type Target = Vec<ListedFile>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Files {
    fn deref_mut(&mut self) -> &mut Self::Target {
        Arc::make_mut(&mut self.0)
    }
}

impl From<Vec<ListedFile>> for Files {
    fn from(mut files: Vec<ListedFile>) -> Self {
        files.shrink_to_fit();
        Self(Arc::new(files))
    }
}

impl<'a> IntoIterator for &'a Files {
    type Item = &'a ListedFile;
    type IntoIter = std::slice::Iter<'a, ListedFile>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

impl FromIterator<ListedFile> for Files {
    fn from_iter<I: IntoIterator<Item = ListedFile>>(files: I) -> Self {
        Vec::from_iter(files).into()
    }
}
