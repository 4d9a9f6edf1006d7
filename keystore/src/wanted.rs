//! Which hashes a reading of summaries gives back for each file.

use super::sorted::HashFilter;

#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    Nothing,
    /// One is enough to tell that a file must be opened.
    OneAmong(&'a HashFilter),
    OneOutside(&'a HashFilter),
    All,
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
