//! The unit that counts NULL keys.

use serde::{Deserialize, Serialize};
use skep_keystore::Nulls;
use skep_keystore::hash::whole_keys;
use skep_runtime::{Resources, Unit};
use skep_table::DataFile;

use super::reader::KeyReader;
use crate::trouble::{Attempt, attempt};
use crate::{Error, Result};

#[derive(Serialize, Deserialize)]
pub struct NullsUnit {
    pub(super) reader: KeyReader,
    pub(super) files: Vec<DataFile>,
}

impl Unit for NullsUnit {
    const KIND: &'static str = "key-nulls";
    /// Each file's rows and NULLs, and the size of all.
    type Output = (Vec<(Attempt<u64>, Nulls)>, u64);
    type Error = Error;

    fn run(self, resources: &Resources) -> Result<Self::Output> {
        let count = |file: &DataFile| {
            let mut nulls = Nulls::default();
            let rows = self.reader.read(file, resources, |first_row, keys| {
                whole_keys(keys).inspect(|whole| nulls.add(first_row, whole));
                Ok(())
            });
            Ok((attempt(&file.location, rows)?, nulls))
        };
        Ok((
            self.files.iter().map(count).collect::<Result<_>>()?,
            self.files.iter().map(|file| file.stamp.size).sum(),
        ))
    }
}
