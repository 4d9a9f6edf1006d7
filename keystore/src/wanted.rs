//! Which hashes a reading of summaries gives back for each file.

use serde::{Deserialize, Serialize};

use super::sorted::HashFilter;

pub type Wanted<'a> = Sought<&'a HashFilter>;

/// Over a set of hashes in any form.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Sought<H> {
    Nothing,
    /// One is enough to tell that a file must be opened.
    OneAmong(H),
    OneOutside(H),
    All,
}

impl<H> Sought<H> {
    pub(crate) fn map<T, E>(self, change: impl FnOnce(H) -> Result<T, E>) -> Result<Sought<T>, E> {
        Ok(match self {
            Self::Nothing => Sought::Nothing,
            Self::OneAmong(hashes) => Sought::OneAmong(change(hashes)?),
            Self::OneOutside(hashes) => Sought::OneOutside(change(hashes)?),
            Self::All => Sought::All,
        })
    }

    pub(crate) fn as_ref(&self) -> Sought<&H> {
        match self {
            Self::Nothing => Sought::Nothing,
            Self::OneAmong(hashes) => Sought::OneAmong(hashes),
            Self::OneOutside(hashes) => Sought::OneOutside(hashes),
            Self::All => Sought::All,
        }
    }
}

impl Wanted<'_> {
    /// Adds the wanted ones of a file's hashes to those `found` in it so far.
    #[inline]
    pub fn pick(self, mut hashes: impl Iterator<Item = u64>, found: &mut Vec<u64>) {
        match self {
            Self::All => found.extend(hashes),
            Self::OneAmong(filter) if found.is_empty() => {
                found.extend(hashes.find(|&hash| filter.contains(hash)));
            }
            Self::OneOutside(filter) if found.is_empty() => {
                found.extend(hashes.find(|&hash| !filter.contains(hash)));
            }
            _ => {}
        }
    }
}
