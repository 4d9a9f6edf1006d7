//! Apache Iceberg, versions 1 to 3, by https://iceberg.apache.org/spec/

mod files;
mod locate;
mod manifest;
mod metadata;
mod schema;
mod summaries;
mod values;

use std::collections::BTreeMap;

use itertools::Itertools;
use skep_layout::transform::Transform;
use skep_layout::{BucketHash, Bucketing, Direction, MAX_BUCKETS, SortColumn};
use skep_runtime::Resources;
use skep_storage::Location;

pub(crate) use self::locate::{committed_metadata, metadata_files};
use self::metadata::{Metadata, Snapshot, TransformField};
use self::schema::Schema;
use crate::{Definition, FaultKind, Listing, LogFault, PartitionField, Result, Source, Term};

pub(crate) struct Iceberg {
    metadata: Metadata,
    /// Where the table is. In a copy, that is not where its metadata says.
    root: Location,
    /// `None` if the table has never had a commit.
    snapshot: Option<Snapshot>,
    schema: Schema,
    definition: Definition,
    /// A field is `None` if it cannot be tested, as when its column was dropped.
    specs: BTreeMap<i32, Vec<Option<PartitionField>>>,
    orders: BTreeMap<i32, Vec<(Term, Direction)>>,
}

impl Iceberg {
    pub fn open(file: &Location, version: Option<&str>) -> Result<Self> {
        let metadata = Metadata::read(file)?;
        let (snapshot, schema_id) =
            metadata.choose(version).map_err(|cause| crate::Error::bad(file, cause))?;
        let mut unsupported = metadata
            .unsupported()
            .map(|what| LogFault::new(FaultKind::Unsupported, what))
            .collect_vec();
        let schema = Schema::new(&metadata, schema_id, &mut unsupported)
            .map_err(|cause| crate::Error::bad(file, cause))?;
        let mut term = |field: &TransformField| {
            let source = field.source_id.or(field.source_ids.iter().copied().exactly_one().ok());
            let Some((source, transform)) = source.zip(field.transform.parse().ok()) else {
                unsupported.push(LogFault::new(
                    FaultKind::Untested,
                    format!(
                        "it has the transform {}, which skep does not implement",
                        field.transform
                    ),
                ));
                return None;
            };
            schema.term(source, transform)
        };
        let mut specs = BTreeMap::new();
        for (id, fields) in metadata.specs() {
            specs.insert(
                id,
                fields
                    .iter()
                    .map(|field| {
                        Some(PartitionField { term: term(field)?, name: field.name.clone() })
                    })
                    .collect(),
            );
        }
        let mut orders = BTreeMap::new();
        for order in &metadata.sort_orders {
            let key = |field: &TransformField| {
                Some((
                    term(field)?,
                    Direction::new(field.direction == "desc", field.null_order == "nulls-first"),
                ))
            };
            orders.insert(order.order_id, order.fields.iter().map_while(key).collect());
        }
        unsupported.dedup();
        let definition = Definition {
            fields: schema.fields.clone(),
            bucketing: None,
            keys: schema.keys.clone(),
            unsupported,
        };
        let root = locate::root_of(file, &metadata, snapshot.as_ref())?;
        let mut table = Self { metadata, root, snapshot, schema, definition, specs, orders };
        table.definition.bucketing =
            table.layout(table.metadata.default_spec_id).map(|(_, layout)| layout);
        Ok(table)
    }

    /// The first bucket field of a spec that is on a plain column, with its position.
    fn layout(&self, spec: i32) -> Option<(usize, Bucketing)> {
        let fields = self.specs.get(&spec)?;
        let plain = |term: &Term| term.path.iter().exactly_one().ok().cloned();
        let (position, column, count) =
            fields.iter().enumerate().find_map(|(position, field)| {
                match &field.as_ref()?.term {
                    term @ Term { transform: Transform::Bucket(count @ ..=MAX_BUCKETS), .. }
                        if !term.subtype.is_shown_as_text() =>
                    {
                        Some((position, plain(term)?, *count))
                    }
                    _ => None,
                }
            })?;
        // A partition field has one value in each file, so the order is by what follows it.
        let varies = |(term, _): &&(Term, Direction)| {
            fields.iter().flatten().all(|field| field.term != *term)
        };
        let order = self
            .orders
            .get(&self.metadata.default_sort_order_id)
            .into_iter()
            .flatten()
            .filter(varies);
        let sort = order.map_while(|(term, direction)| {
            Some(SortColumn {
                name: plain(term).filter(|_| term.transform == Transform::Identity)?,
                direction: *direction,
            })
        });
        Some((
            position,
            Bucketing {
                columns: vec![column],
                sort: sort.unique_by(|key| key.name.clone()).collect(),
                count,
                hash: BucketHash::Iceberg,
            },
        ))
    }

    /// Where a path of the metadata leads.
    fn locate(&self, path: &str) -> Result<Location> {
        Ok(match locate::below(&self.metadata.location, path) {
            Some(relative) => self.root.join(relative),
            None => Location::parse(path)?,
        })
    }
}

impl Source for Iceberg {
    fn definition(&self) -> &Definition {
        &self.definition
    }

    fn list(&self, resources: &Resources) -> Result<Listing> {
        let mut listing = Listing::of(&self.definition);
        if let Some(snapshot) = self
            .snapshot
            .as_ref()
            .filter(|_| listing.faults_of(FaultKind::Unsupported).next().is_none())
        {
            let entries = self.live_entries(snapshot, &mut listing.faults, resources)?;
            self.add_files(entries, &mut listing, resources)?;
        }
        Ok(listing)
    }
}
