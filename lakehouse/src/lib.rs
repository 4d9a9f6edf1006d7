//! Iceberg and Delta tables, read only: from their logs to their columns, live files and claims.
//!
//! A [`Source`] is one version of a table. It gives the definition at once, and on request a
//! [`Listing`]. What a log says of a file's rows is only a [`Claims`], for the validator to test. What
//! is wrong with the log itself is a [`LogFault`] and no error, so that a check can report all of it.

#![forbid(unsafe_code)]

mod cell;
mod deletes;
mod delta;
mod error;
mod fields;
mod file;
mod iceberg;
mod listing;

use skep_layout::{Bucketing, Constraint, Format, TableFormat, TableSpec, property};
use skep_runtime::Resources;
use skep_storage::format::MappedField;
use skep_storage::{EntryKind, Location};

pub use self::deletes::DeleteFile;
pub use self::error::{Error, Result};
pub use self::file::{Claims, ColumnClaims, LakeFile, PartitionField, Term};
pub use self::listing::{FaultKind, Listing, LogFault};

/// Tells where an Iceberg table's current metadata is.
pub trait Catalogs: Send + Sync + std::fmt::Debug {
    fn metadata_location(&self, catalog: &str, table: &str) -> Result<String>;
}

/// One version of a table.
pub trait Source {
    fn definition(&self) -> &Definition;

    fn list(&self, resources: &Resources) -> Result<Listing>;
}

/// What a log declares of its table.
#[derive(Debug, Clone, Default)]
pub struct Definition {
    pub fields: std::sync::Arc<[MappedField]>,
    /// The first bucket field of new files, with as much of their order as a join can use.
    pub bucketing: Option<Bucketing>,
    /// The identifier fields and the required columns.
    pub keys: Vec<Constraint>,
    /// Each names a feature that skep does not implement.
    pub unsupported: Vec<LogFault>,
}

impl Definition {
    /// Brings a table's spec up to date. Its own keys and properties stay.
    pub fn apply_to(&self, spec: &mut TableSpec) {
        spec.columns = self.fields.iter().map(MappedField::column).collect();
        spec.bucketing.clone_from(&self.bucketing);
        let ids: Vec<_> = self.fields.iter().map(|field| format!("{:x}", digest(field))).collect();
        spec.properties.insert(property::FIELD_IDS.to_owned(), ids.join(","));
    }
}

/// The format of the table that a folder or a `metadata.json` stands for, if it is one of the two.
pub fn format_at(location: &Location) -> Result<Option<Format>> {
    match location.entry()?.map(|entry| entry.kind) {
        Some(EntryKind::Directory) if location.join(delta::LOG).is_directory() => {
            Ok(Some(Format::Delta))
        }
        Some(EntryKind::Directory) => {
            Ok((!iceberg::metadata_files(location)?.is_empty()).then_some(Format::Iceberg))
        }
        _ => Ok(TableFormat::is_iceberg_metadata(location.name()).then_some(Format::Iceberg)),
    }
}

/// The table's folder, which stays the same from one `metadata.json` to the next.
pub fn folder_of(location: &Location) -> Location {
    let above = location.parent().filter(|_| TableFormat::is_iceberg_metadata(location.name()));
    above.and_then(|metadata| metadata.parent()).unwrap_or_else(|| location.clone())
}

/// Finds the version that a table's location and properties mean.
pub fn open(
    spec: &TableSpec,
    location: &Location,
    catalogs: Option<&dyn Catalogs>,
) -> Result<Box<dyn Source>> {
    let stated = |key: &str| spec.properties.get(key).map(String::as_str);
    let version = stated(property::SNAPSHOT);
    let file = match (stated(property::CATALOG).zip(stated(property::CATALOG_TABLE)), catalogs) {
        _ if spec.format == Format::Delta => {
            return Ok(Box::new(delta::Delta::open(location, version)?));
        }
        (Some((catalog, table)), Some(catalogs)) => {
            Location::parse(&catalogs.metadata_location(catalog, table)?)?
        }
        (Some(_), None) => {
            return Err(Error::bad(
                location,
                "only a table in a warehouse follows a catalog; use `skep hms pull`",
            ));
        }
        (None, _) => iceberg::committed_metadata(location)?,
    };
    Ok(Box::new(iceberg::Iceberg::open(&file, version)?))
}

fn digest(value: &impl serde::Serialize) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(value).expect("plain values have a JSON form"))
}
