//! The table formats whose folders look like a Hive table's, but whose live rows a log decides.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableFormat {
    HiveAcid,
    Delta,
    Iceberg,
    Hudi,
}

impl TableFormat {
    /// The directories that mark the root of a table by their name alone.
    pub const LOGS: [(&str, Self); 2] = [("_delta_log", Self::Delta), (".hoodie", Self::Hudi)];
    /// A common word, so it marks a table only if it holds an [`Self::is_iceberg_metadata`] file.
    pub const ICEBERG_METADATA: &str = "metadata";
    /// Where Iceberg's writers put data files, beside [`Self::ICEBERG_METADATA`].
    pub const ICEBERG_DATA: &str = "data";

    /// The format that a directory of this name belongs to.
    pub fn of_directory(name: &str) -> Option<Self> {
        let is_numbered = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
        let is_acid = ["base_", "delta_", "delete_delta_"]
            .iter()
            .any(|prefix| name.strip_prefix(prefix).is_some_and(is_numbered));
        let log = Self::LOGS.iter().find(|(log, _)| *log == name);
        log.map(|(_, format)| *format).or(is_acid.then_some(Self::HiveAcid))
    }

    /// Hudi marks each partition too, with an extension if the marker is a data file.
    pub fn of_file(name: &str) -> Option<Self> {
        name.starts_with(".hoodie_partition_metadata").then_some(Self::Hudi)
    }

    pub fn is_iceberg_metadata(name: &str) -> bool {
        name.trim_end_matches(".gz").ends_with(".metadata.json")
    }
}

impl fmt::Display for TableFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::HiveAcid => "a transactional (Hive ACID) table",
            Self::Delta => "a Delta table",
            Self::Iceberg => "an Iceberg table",
            Self::Hudi => "a Hudi table",
        })
    }
}
