//! Delta Lake. `delta_kernel` replays the log; the files are read as any others.

mod schema;
mod statistics;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, StructArray};
use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use delta_kernel::engine::arrow_data::EngineDataArrowExt;
use delta_kernel::{Engine, KernelError, Snapshot};
use delta_kernel_default_engine::DefaultEngineBuilder;
use delta_kernel_default_engine::executor::tokio::TokioMultiThreadExecutor;
use itertools::Itertools;
use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use percent_encoding::percent_decode_str;
use skep_layout::{Format, HiveType, Value, partition};
use skep_runtime::Resources;
use skep_storage::format::{MappedField, Mapping, caught};
use skep_storage::{Location, http, s3};
use url::Url;

use crate::cell::Cell;
use crate::deletes::{Content, Deletes};
use crate::listing::{path_in, stamps};
use crate::{
    Claims, Definition, DeleteFile, Error, FaultKind, LakeFile, Listing, LogFault, Result, Source,
};

pub(crate) const LOG: &str = "_delta_log";

pub(crate) struct Delta {
    root: Location,
    engine: Box<dyn Engine>,
    /// `None` if the definition says why there is none.
    snapshot: Option<Arc<Snapshot>>,
    definition: Definition,
    partition_columns: Vec<MappedField>,
}

/// The `add` action of a live file.
struct Add {
    location: Location,
    claims: Claims,
    /// Each partition column with its value, or why it has none.
    constants: Result<Vec<(String, Value)>, String>,
    vector: Option<(Location, u64, i64)>,
    inline: Vec<u64>,
}

impl Delta {
    pub fn open(root: &Location, version: Option<&str>) -> Result<Self> {
        let number = version
            .map(|text| {
                text.parse().map_err(|_| {
                    Error::bad(root, format!("a Delta version is a number, not {text:?}"))
                })
            })
            .transpose()?;
        let (url, store): (_, Arc<dyn ObjectStore>) = match root.local_path() {
            Some(path) => (
                Url::from_directory_path(std::fs::canonicalize(path).unwrap_or(path.to_owned()))
                    .ok(),
                Arc::new(LocalFileSystem::new()),
            ),
            None => (
                Url::parse(&format!("{}/", root.to_string().replace('%', "%25"))).ok(),
                Arc::new(s3::store(root)?),
            ),
        };
        let url = url
            .filter(|_| root.join(LOG).is_directory())
            .ok_or_else(|| Error::bad(root, format!("it is no Delta table: there is no {LOG}")))?;
        let runtime = http::RUNTIME.as_ref().map_err(|cause| Error::bad(root, cause))?;
        let executor = Arc::new(TokioMultiThreadExecutor::new(runtime.handle().clone()));
        let engine =
            Box::new(DefaultEngineBuilder::new(store).with_task_executor(executor).build());
        let mut table = Self {
            root: root.clone(),
            engine,
            snapshot: None,
            definition: Definition::default(),
            partition_columns: Vec::new(),
        };
        let builder = number
            .into_iter()
            .fold(Snapshot::builder_for(url), |builder, number| builder.at_version(number));
        match table.kernel(|| builder.build(&*table.engine))? {
            Ok(snapshot) => {
                (table.definition, table.partition_columns) = schema::define(&snapshot);
                table.snapshot = Some(snapshot);
            }
            Err(fault) if fault.kind == FaultKind::Malformed && version.is_some() => {
                return Err(Error::bad(root, fault.message));
            }
            Err(fault) => table.definition.unsupported.push(fault),
        }
        Ok(table)
    }

    /// Tells a fault of the log from a failure to reach it.
    fn kernel<T>(
        &self,
        call: impl FnOnce() -> Result<T, KernelError>,
    ) -> Result<Result<T, LogFault>> {
        let malformed = |cause: String| {
            LogFault::of_file(
                FaultKind::Malformed,
                LOG,
                None,
                format!("the Delta log cannot be read: {cause}"),
            )
        };
        let mut error = match caught(call) {
            Ok(Ok(found)) => return Ok(Ok(found)),
            Ok(Err(error)) => error,
            Err(panic) => return Ok(Err(malformed(panic))),
        };
        while let KernelError::Backtraced { source, .. } = error {
            error = *source;
        }
        match error {
            KernelError::Unsupported(what) => Ok(Err(LogFault::new(
                FaultKind::Unsupported,
                format!("it has a feature that skep does not implement: {what}"),
            ))),
            // A server's answer may repeat the request, with its token.
            KernelError::ObjectStore(_) if self.root.is_remote() => {
                self.root.join(LOG).list()?;
                Err(skep_storage::Error::io("read", self.root.join(LOG))(std::io::Error::other(
                    "a request for one of its files failed",
                ))
                .into())
            }
            failure @ (KernelError::ObjectStore(_) | KernelError::IOError(_)) => {
                Err(Error::bad(self.root.join(LOG), failure))
            }
            other => Ok(Err(malformed(other.to_string()))),
        }
    }

    fn adds(&self, snapshot: &Arc<Snapshot>) -> Result<Vec<Add>, KernelError> {
        let mut adds = Vec::new();
        for part in snapshot
            .clone()
            .scan_builder()
            .without_row_transforms()
            .build()?
            .scan_metadata(&*self.engine)?
        {
            let records = StructArray::from(
                part?.scan_files.apply_selection_vector().try_into_record_batch()?,
            );
            for record in (0..records.len()).filter_map(|row| Cell::at(&records, row)) {
                adds.push(self.add(record, snapshot.table_root())?);
            }
        }
        Ok(adds)
    }

    fn add(&self, record: Cell, url: &Url) -> Result<Add, KernelError> {
        let locate = |text: &str| {
            let path = percent_decode_str(text.strip_prefix(url.as_str()).unwrap_or(text))
                .decode_utf8_lossy();
            let is_absolute = path.starts_with('/')
                || path.split('/').next().is_some_and(|scheme| scheme.ends_with(':'));
            if is_absolute {
                Location::parse(&path).map_err(KernelError::generic)
            } else {
                Ok(self.root.join(&path))
            }
        };
        let text = |record: Cell, name: &str| {
            record.field(name).and_then(Cell::text).unwrap_or_default().to_owned()
        };
        let (mut vector, mut inline, deletes) = (None, Vec::new(), record.field("deletionVector"));
        if let Some(stated) = deletes {
            let number = |name| stated.number(name).unwrap_or_default();
            let offset = stated.number("offset").map(|offset| offset as i32);
            let descriptor = DeletionVectorDescriptor::try_new(
                text(stated, "storageType").parse()?,
                text(stated, "pathOrInlineDv"),
                offset,
                number("sizeInBytes") as i32,
                number("cardinality"),
            )?;
            match descriptor.absolute_path(url)? {
                // The file starts with one byte, its version.
                Some(file) => {
                    vector = Some((
                        locate(file.as_str())?,
                        offset.unwrap_or(1) as u64,
                        descriptor.cardinality,
                    ))
                }
                None => inline = descriptor.row_indexes(self.engine.storage_handler(), url)?,
            }
        }
        let values = record
            .field("fileConstantValues")
            .and_then(|constants| constants.field("partitionValues"));
        let constant = |field: &MappedField| {
            let stated = values.into_iter().flat_map(Cell::items).find(|pair| {
                field.aliases.iter().any(|name| name.eq_ignore_ascii_case(&text(*pair, "key")))
            });
            Ok((
                field.name.clone(),
                partition_value(
                    field,
                    &stated.map(|pair| text(pair, "value")).unwrap_or_default(),
                )?,
            ))
        };
        let claims = Claims {
            bytes: record.number("size").unwrap_or_default(),
            ..statistics::claims(&text(record, "stats"), &self.definition.fields, deletes.is_some())
        };
        Ok(Add {
            location: locate(&text(record, "path"))?,
            claims,
            constants: self.partition_columns.iter().map(constant).collect(),
            vector,
            inline,
        })
    }
}

fn partition_value(field: &MappedField, text: &str) -> Result<Value, String> {
    match field.data_type {
        _ if text.is_empty() => Ok(Value::Null),
        HiveType::String => Ok(Value::String(text.to_owned())),
        HiveType::Binary => Ok(Value::Binary(text.into())),
        _ => partition::parse_directory_value(&field.column(), text).map_err(|cause| {
            format!("its value of the partition column `{}` is bad: {cause}", field.name)
        }),
    }
}

impl Source for Delta {
    fn definition(&self) -> &Definition {
        &self.definition
    }

    fn list(&self, resources: &Resources) -> Result<Listing> {
        let mut listing = Listing::of(&self.definition);
        let Some(snapshot) = self.snapshot.as_ref().filter(|_| listing.faults.is_empty()) else {
            return Ok(listing);
        };
        let adds = self
            .kernel(|| self.adds(snapshot))?
            .map_err(|fault| listing.faults.push(fault))
            .unwrap_or_default();
        let vectors =
            adds.iter().filter_map(|add| add.vector.as_ref()).map(|(location, ..)| location);
        let stamps = stamps(
            &self.root,
            adds.iter().map(|add| &add.location).chain(vectors).collect(),
            resources,
        )?;
        let mut by_file = BTreeMap::<_, Vec<_>>::new();
        adds.into_iter().for_each(|add| by_file.entry(add.location.clone()).or_default().push(add));
        for (location, mut listings) in by_file {
            let path = path_in(&self.root, &location);
            listing.faults.extend(
                (listings.len() > 1).then(|| LogFault::repeated(&path, None, listings.len())),
            );
            // The log is replayed from its end, so this is the latest.
            let Add { mut claims, constants, vector, inline, .. } = listings.swap_remove(0);
            let mut deletes = Deletes { inline, ..Deletes::default() };
            if let Some((file, offset, count)) = vector {
                let path = path_in(&self.root, &file);
                match stamps.get(&file) {
                    Some(&stamp) => deletes.by_position.push(
                        DeleteFile::new(path, file, stamp, count, 0, Content::Vector(offset))
                            .into(),
                    ),
                    None => listing.faults.push(LogFault::missing(&path, None, "delete file")),
                }
                listing.delete_files.extend_from_slice(&deletes.by_position);
            }
            match (constants, stamps.get(&location)) {
                (Err(cause), _) => {
                    listing.faults.push(LogFault::of_file(FaultKind::Malformed, &path, None, cause))
                }
                (_, None) => listing.faults.push(LogFault::missing(&path, None, "file")),
                (Ok(constants), Some(&stamp)) => {
                    claims.partition = self
                        .partition_columns
                        .iter()
                        .zip(&constants)
                        .map(|(field, (_, value))| (schema::identity(field), value.clone()))
                        .collect_vec();
                    let mapping = Mapping {
                        fields: self.definition.fields.clone(),
                        constants,
                        constants_win: true,
                        ignores_marks: false,
                    };
                    let (digest, format) = (crate::digest(&claims), Format::Parquet);
                    listing.files.push(
                        LakeFile {
                            path,
                            location,
                            stamp,
                            format,
                            added: None,
                            claims,
                            mapping,
                            deletes,
                            digest,
                        }
                        .into(),
                    );
                }
            }
        }
        Ok(listing)
    }
}
