//! From a snapshot's entries to its data files, each with the deletes that apply to it.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use itertools::Itertools;
use skep_layout::transform::Transform;
use skep_layout::{Format, Value};
use skep_runtime::Resources;
use skep_storage::format::Mapping;
use skep_storage::{Location, Stamp};

use super::Iceberg;
use super::manifest::Entry;
use crate::deletes::{Content, Deletes, EqualityGroup};
use crate::listing::{path_in, stamps};
use crate::{Claims, DeleteFile, FaultKind, LakeFile, Listing, LogFault, Result};

const DATA: i64 = 0;
const EQUALITY_DELETES: i64 = 2;

/// A spec, and values of its fields. `None` stands for all partitions.
type Scope = Option<(i32, Vec<Value>)>;

/// The delete files, by what they may apply to.
#[derive(Default)]
struct DeleteIndex {
    by_path: HashMap<String, Vec<Arc<DeleteFile>>>,
    by_partition: HashMap<Scope, Vec<Arc<DeleteFile>>>,
    by_equality: HashMap<Scope, Vec<Arc<EqualityGroup>>>,
}

impl DeleteIndex {
    /// By "Scan Planning" in the specification.
    fn deletes_of(&self, data: &Entry) -> Deletes {
        let scope = Some((data.spec, data.partition.clone()));
        let candidates =
            self.by_path.get(&data.path).into_iter().chain(self.by_partition.get(&scope)).flatten();
        let mut by_position =
            candidates.filter(|deletes| deletes.sequence >= data.sequence).cloned().collect_vec();
        let is_vector = |deletes: &Arc<DeleteFile>| matches!(deletes.content, Content::Vector(_));
        if by_position.iter().any(is_vector) {
            by_position.retain(is_vector);
        }
        let groups =
            [scope, None].into_iter().filter_map(|scope| self.by_equality.get(&scope)).flatten();
        let by_equality = groups
            .filter(|group| {
                group.files.last().is_some_and(|latest| latest.sequence > data.sequence)
            })
            .cloned()
            .collect();
        Deletes {
            listed_as: data.path.clone(),
            sequence: data.sequence,
            by_position,
            by_equality,
            ..Deletes::default()
        }
    }
}

impl Iceberg {
    pub(super) fn add_files(
        &self,
        mut entries: Vec<Entry>,
        listing: &mut Listing,
        resources: &Resources,
    ) -> Result<()> {
        entries.sort_by_key(|entry| entry.sequence);
        let locations: Vec<_> =
            entries.iter().map(|entry| self.locate(&entry.path)).try_collect()?;
        let stamps = stamps(&self.root, locations.iter().collect(), resources)?;
        let (data, deletes): (Vec<_>, Vec<_>) =
            locations.into_iter().zip(entries).partition(|(_, entry)| entry.content == DATA);
        let index = self.index(deletes, &stamps, listing);
        let mut by_file = BTreeMap::<_, Vec<_>>::new();
        data.into_iter()
            .for_each(|(location, entry)| by_file.entry(location).or_default().push(entry));
        for (location, mut listings) in by_file {
            let path = path_in(&self.root, &location);
            if let [_, .., last] = &listings[..] {
                listing.faults.push(LogFault::repeated(&path, last.snapshot, listings.len()));
            }
            // The earliest is the one that every delete since applies to.
            let entry = listings.swap_remove(0);
            match (format_of(&entry), stamps.get(&location)) {
                (Err(what), _) => refuse(listing, what),
                (_, None) => listing.faults.push(LogFault::missing(
                    &path,
                    entry.snapshot,
                    &format!("file of {} rows", entry.rows),
                )),
                (Ok(format), Some(&stamp)) => {
                    let (added, deletes) = (
                        entry.snapshot.map(|snapshot| (entry.sequence, snapshot)),
                        index.deletes_of(&entry),
                    );
                    let claims = self.claims(entry);
                    let given = claims.partition.iter().filter(|(field, _)| {
                        field.term.transform == Transform::Identity && field.term.path.len() == 1
                    });
                    let constants = given
                        .map(|(field, value)| (field.term.path[0].clone(), value.clone()))
                        .collect();
                    let mapping = Mapping {
                        fields: self.schema.fields.clone(),
                        constants,
                        constants_win: false,
                        ignores_marks: true,
                    };
                    listing.files.push(
                        LakeFile {
                            path,
                            location,
                            stamp,
                            format,
                            added,
                            digest: crate::digest(&claims),
                            claims,
                            mapping,
                            deletes,
                        }
                        .into(),
                    );
                }
            }
        }
        Ok(())
    }

    fn claims(&self, entry: Entry) -> Claims {
        let bucket =
            self.layout(entry.spec).map(|(position, layout)| match entry.partition[position] {
                Value::Integer(bucket) => (layout, bucket as u32),
                _ => (layout, 0),
            });
        let partition = self.specs[&entry.spec]
            .iter()
            .zip(entry.partition)
            .filter_map(|(field, value)| Some((field.clone()?, value)));
        let order = entry.order.and_then(|id| self.orders.get(&id)).cloned().unwrap_or_default();
        Claims {
            partition: partition.collect(),
            order,
            bucket,
            bytes: entry.bytes,
            rows: Some(entry.rows),
            columns: entry.columns,
        }
    }

    /// The entries are in the order of their sequence numbers.
    fn index(
        &self,
        entries: Vec<(Location, Entry)>,
        stamps: &HashMap<Location, Stamp>,
        listing: &mut Listing,
    ) -> DeleteIndex {
        let (mut index, mut groups) = (DeleteIndex::default(), BTreeMap::<_, (_, Vec<_>)>::new());
        for (location, entry) in entries {
            let path = path_in(&self.root, &location);
            let (content, stamp) = match (self.content_of(&entry), stamps.get(&location)) {
                (Ok(content), Some(&stamp)) => (content, stamp),
                (Ok(_), None) => {
                    listing.faults.push(LogFault::missing(&path, entry.snapshot, "delete file"));
                    continue;
                }
                (Err(what), _) => {
                    refuse(listing, what);
                    continue;
                }
            };
            let file = Arc::new(DeleteFile::new(
                path,
                location,
                stamp,
                entry.rows,
                entry.sequence,
                content,
            ));
            listing.delete_files.push(file.clone());
            let is_void = |field: &Option<crate::PartitionField>| {
                field.as_ref().is_some_and(|field| field.term.transform == Transform::Void)
            };
            let scope = Some((entry.spec, entry.partition));
            match (&file.content, entry.referenced) {
                (Content::Equality(_, fields), _) => {
                    let scope = scope.filter(|_| !self.specs[&entry.spec].iter().all(is_void));
                    groups
                        .entry((scope, entry.equality_ids))
                        .or_insert((fields.clone(), Vec::new()))
                        .1
                        .push(file);
                }
                (_, Some(path)) => index.by_path.entry(path).or_default().push(file),
                (_, None) => index.by_partition.entry(scope).or_default().push(file),
            }
        }
        for ((scope, _), (fields, files)) in groups {
            index
                .by_equality
                .entry(scope)
                .or_default()
                .push(EqualityGroup::new(fields, files).into());
        }
        index
    }

    fn content_of(&self, entry: &Entry) -> Result<Content, String> {
        if let (Some(offset), Some(_), "PUFFIN", false) =
            (entry.offset, &entry.referenced, entry.format.as_str(), entry.is_encrypted)
        {
            return Ok(Content::Vector(offset as u64));
        }
        if entry.content != EQUALITY_DELETES {
            return format_of(entry).map(Content::Positions);
        }
        let fields = entry
            .equality_ids
            .iter()
            .map(|id| self.schema.column_or_dropped(*id).cloned())
            .collect::<Option<Arc<[_]>>>();
        let fields = fields.filter(|fields| !fields.is_empty()).ok_or("it has equality deletes on a field within a struct, or on none, which skep does not implement")?;
        Ok(Content::Equality(format_of(entry)?, fields))
    }
}

fn format_of(entry: &Entry) -> Result<Format, String> {
    match entry.format.as_str() {
        _ if entry.is_encrypted => {
            Err("it has encrypted files, which skep does not read".to_owned())
        }
        "PARQUET" => Ok(Format::Parquet),
        "ORC" => Ok(Format::Orc),
        other => Err(format!(
            "it has {other} files, and in an Iceberg table skep reads only Parquet and ORC"
        )),
    }
}

fn refuse(listing: &mut Listing, what: String) {
    if listing.faults_of(FaultKind::Unsupported).all(|known| known.message != what) {
        listing.faults.push(LogFault::new(FaultKind::Unsupported, what));
    }
}
