//! Chooses a scan's files, and works out what their proofs say of its rows.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{TableScan, lit};
use itertools::Itertools;
use parking_lot::Mutex;
use skep_dialect::sample::sampled_buckets;
use skep_dialect::wide::{Positions, columns_of};
use skep_dialect::{FILE_NAME_COLUMN, ROW_NUMBER_COLUMN, virtual_columns};
use skep_executor::kernels::batch::{schema_of, types_of};
use skep_executor::operators::Node;
use skep_executor::operators::layout::{KeyHash, Layout, PlacedKey, Placement};
use skep_executor::operators::scan::{Scan, Source};
use skep_executor::operators::scan_files::{ScanFile, WantedBuckets};
use skep_hiveql::settings::Setting;
use skep_layout::{Bucketing, TableSpec, Value};
use skep_metastore::{ListedFile, Partition, Snapshot, Verdict};
use skep_storage::format::{self, ColumnPredicate, Test};
use skep_storage::runs::SortKey;
use skep_table::{TableReader, admit};

use super::{Lowering, shown};
use crate::predicates::{column_predicates, is_on_partitions};
use crate::source::TableInput;
use crate::{Error, Result, index};

impl Lowering<'_> {
    pub(super) fn scan(&self, scan: &TableScan) -> Result<Node> {
        let snapshot = self.planning.snapshot(scan)?;
        let reader = admit(&snapshot).map_err(Error::other)?;

        let (spec, all) = (&snapshot.table.spec, scan.source.schema());
        let on_rows = scan.filters.iter().filter(|filter| !is_on_partitions(filter, spec));
        let on_rows = on_rows.cloned().map(unnormalize_col).collect_vec();

        let mut columns =
            scan.projection.clone().unwrap_or_else(|| (0..all.fields().len()).collect());
        let width = columns.len();
        let only_tested = columns_of(&on_rows).into_iter().map(|column| &column.name);
        let mut only_tested: BTreeSet<_> = only_tested.collect();
        columns.iter().for_each(|at| _ = only_tested.remove(all.field(*at).name()));
        columns.extend(all.fields().iter().positions(|field| only_tested.contains(field.name())));
        let read = DFSchema::try_from(all.project(&columns)?)?;
        let filter = conjunction(on_rows.clone())
            .map(|filter| self.compile(&filter, &Positions::new(&read)))
            .transpose()?;
        let mut predicates = column_predicates(&on_rows);
        let last_row =
            last_row_wanted(&predicates).filter(|_| spec.column(ROW_NUMBER_COLUMN).is_err());
        predicates
            .retain(|predicate| spec.columns.iter().any(|stored| stored.name == predicate.column));

        let (mut files, buckets, unpruned) =
            self.choose_files(scan, &snapshot, &reader, &predicates);
        let partitions = format!("{}/{}", snapshot.partitions.len(), snapshot.partition_count);
        let mut title =
            format!("Scan {} partitions={partitions} buckets={buckets}", snapshot.table.name);
        if spec.nanos_columns.is_empty()
            && let Some(mut selection) =
                index::select(scan, files.iter().map(|file| &file.data.location), self.planning)?
        {
            title.extend(selection.indexes.iter().map(|name| format!(" index={name}")));
            for file in &mut files {
                if let Some(chosen) = selection.rows.remove(&file.data.location) {
                    (file.rows, file.weight) = (Some(chosen.ranges), chosen.decoded);
                }
            }
            files.retain(|file| file.rows.as_ref().is_none_or(|rows| !rows.is_empty()));
        }
        for (file, last) in
            files.iter_mut().filter(|file| file.rows.is_none()).zip(last_row.iter().cycle())
        {
            (file.rows, file.weight) =
                (Some(std::iter::once(0..*last).collect()), file.weight.min(*last));
        }
        if on_rows.contains(&lit(false)) {
            files.clear();
        }
        title += &format!(" files={}", files.len());
        let names = read.fields().iter().map(|field| field.name());
        let request = format::Scan {
            predicates: predicates.clone(),
            ..format::Scan::new(names, spec.timestamp_unit())
        };
        self.settle_units(
            &snapshot,
            &reader,
            &files,
            &request,
            scan.fetch.filter(|_| filter.is_none()),
        )?;
        let could_skip = !predicates.is_empty() && reader.format().is_columnar();
        let untrusted = files.iter().filter(|file| could_skip && !file.trusts_statistics).count();

        let layout = layout_of(&snapshot)
            .moved(|stored| columns[..width].iter().position(|at| *at == stored));
        let operator = Scan {
            reader,
            files,
            sources: columns.iter().map(|position| source_of(*position, spec)).collect(),
            schema: schema_of(types_of(read.as_arrow())),
            filter,
            predicates,
            prunes_buckets: self.planning.flag(Setting::BucketPruning),
            key_filters: Vec::new(),
            tally: Mutex::default(),
            snapshot: Arc::clone(&snapshot),
        };
        let schema = schema_of(types_of(read.as_arrow()).take(width));
        let mut node = Node::new(operator, title, schema, layout, Vec::new());
        let filter = conjunction(scan.filters.iter().cloned().map(unnormalize_col));
        node.remarks.extend(filter.map(|filter| format!("filter: {}", shown(&filter))));
        node.remarks.extend((untrusted > 0).then(|| {
let table = &snapshot.table.name;
format!("not skipped by statistics: those of {untrusted} of its files are not proven; run `skep check {table}`")
}));
        node.remarks.extend(unpruned.map(|why| format!("not pruned: {why}")));
        Ok(node)
    }

    /// The files to read, `K/N` of the buckets, and why a file that its name rules out is read.
    fn choose_files(
        &self,
        scan: &TableScan,
        snapshot: &Snapshot,
        reader: &TableReader,
        predicates: &[ColumnPredicate],
    ) -> (Vec<ScanFile>, String, Option<String>) {
        let (wanted, prunes) =
            (WantedBuckets::new(snapshot, predicates), self.planning.flag(Setting::BucketPruning));
        let allows = |layout: &Bucketing, bucket: u32| {
            let mut samples =
                scan.filters.iter().filter_map(|filter| sampled_buckets(filter, layout));
            !prunes
                || (wanted.allows(layout, bucket)
                    && samples.all(|(own, modulus)| bucket % modulus == own))
        };
        let layouts =
            snapshot.partitions.iter().filter_map(|partition| partition.bucketing.as_ref());
        let layouts = layouts.unique().collect_vec();
        let allowed = layouts
            .iter()
            .flat_map(|layout| (0..layout.count).filter(|bucket| allows(layout, *bucket)));
        let mut buckets: BTreeSet<u32> = allowed.collect();
        let (mut files, mut unpruned) = (Vec::new(), None);
        let is_included = |file: &&ListedFile| {
            TableInput::of(scan).is_none_or(|input| input.includes(&file.location))
        };
        for (position, partition) in snapshot.partitions.iter().enumerate() {
            let layout = partition.bucketing.as_ref();
            let described = partition.files.iter().zip(reader.files(partition));
            for (file, data) in described.filter(|(file, _)| is_included(file) && holds_rows(file))
            {
                let trusts = self.planning.flag(Setting::TrustStatistics)
                    || file.has_proven_statistics(&snapshot.table.spec);
                if file.lake.as_ref().is_some_and(|lake| !lake.may_match(predicates, trusts)) {
                    continue;
                }
                let chosen = ScanFile::new(data, file, position, layout, trusts);
                if let Some((layout, name)) =
                    layout.zip(file.bucket).filter(|(layout, name)| !allows(layout, name.bucket))
                {
                    if chosen.bucket.is_some() {
                        continue;
                    }
                    buckets.insert(name.bucket % layout.count);
                    unpruned.get_or_insert_with(|| unplaced(snapshot, partition, file));
                }
                files.push(chosen);
            }
        }
        let declared =
            snapshot.table.spec.bucketing.as_ref().filter(|_| snapshot.partitions.is_empty());
        let count = layouts.iter().copied().chain(declared).map(|layout| layout.count).max();
        (
            files,
            count.map_or("1/1".to_owned(), |count| format!("{}/{count}", buckets.len())),
            unpruned,
        )
    }
}

fn source_of(position: usize, spec: &TableSpec) -> Source {
    match position.checked_sub(spec.columns.len()) {
        None => Source::Stored(position),
        Some(position) if position < spec.partition_columns.len() => Source::Partition(position),
        Some(position)
            if virtual_columns(spec)[position - spec.partition_columns.len()].name
                == FILE_NAME_COLUMN =>
        {
            Source::FileName
        }
        Some(_) => Source::RowNumber,
    }
}

/// The greatest row number that passes, as `TABLESAMPLE (n ROWS)` sets one.
fn last_row_wanted(predicates: &[ColumnPredicate]) -> Option<u64> {
    predicates.iter().filter(|predicate| predicate.column == ROW_NUMBER_COLUMN).find_map(
        |predicate| match predicate.test {
            Test::Range(_, Bound::Included(Value::Integer(last))) => last.try_into().ok(),
            _ => None,
        },
    )
}

fn holds_rows(file: &ListedFile) -> bool {
    file.stamp.size > 0 && file.rows() != Some(0)
}

/// By position among the table's columns.
fn layout_of(snapshot: &Snapshot) -> Layout {
    let (table, spec) = (&snapshot.table.name, &snapshot.table.spec);
    let filled =
        snapshot.partitions.iter().filter(|partition| partition.files.iter().any(holds_rows));
    let layouts = filled.map(|partition| partition.bucketing.as_ref()).unique().collect_vec();
    let layouts = if layouts.is_empty() { vec![spec.bucketing.as_ref()] } else { layouts };
    match layouts.iter().copied().collect::<Option<Vec<_>>>() {
        Some(layouts) => Layout {
            placement: placement_of(snapshot, &layouts),
            orders: order_of(snapshot, &layouts),
        },
        None if layouts.len() == 1 => Layout::none(&format!("{table} is not bucketed")),
        None => Layout::none(&format!("some partitions of {table} are not bucketed")),
    }
}

fn files_with_rows(snapshot: &Snapshot) -> impl Iterator<Item = (&Partition, &ListedFile)> {
    let files = snapshot
        .partitions
        .iter()
        .flat_map(|partition| partition.files.iter().map(move |file| (partition, file)));
    files.filter(|(_, file)| holds_rows(file))
}

fn placement_of(snapshot: &Snapshot, layouts: &[&Bucketing]) -> Result<Placement, String> {
    let (table, stored) = (&snapshot.table.name, &snapshot.table.spec.columns);
    if !layouts.iter().map(|layout| (&layout.columns, layout.hash)).all_equal() {
        return Err(format!("the partitions of {table} are bucketed by different keys or hashes"));
    }
    let counts = layouts.iter().map(|layout| layout.count).sorted().dedup().collect_vec();
    if counts.iter().any(|count| count % counts[0] != 0) {
        return Err(format!(
            "the partitions of {table} have {} buckets",
            counts.iter().join(" and ")
        ));
    }
    let position = |name: &String| stored.iter().position(|column| column.name == *name);
    let columns: Option<Vec<_>> = layouts[0].columns.iter().map(position).collect();
    let columns =
        columns.ok_or_else(|| format!("{table} no longer has the key of its partitions"))?;
    let types = columns.iter().map(|position| stored[*position].data_type.clone()).collect_vec();
    if types.iter().any(skep_layout::HiveType::is_float) {
        return Err(format!("the key of {table} is a float, whose 0.0 and -0.0 hash apart"));
    }
    let is_unplaced = |(partition, file): &(&Partition, &ListedFile)| {
        ScanFile::proven_bucket(file, partition.bucketing.as_ref()).is_none()
    };
    if let Some((partition, file)) = files_with_rows(snapshot).find(is_unplaced) {
        return Err(unplaced(snapshot, partition, file));
    }
    let keys = vec![PlacedKey { columns, places_nulls: true }];
    Ok(Placement { hash: KeyHash::Bucket(layouts[0].hash, types), count: counts[0], keys })
}

fn order_of(snapshot: &Snapshot, layouts: &[&Bucketing]) -> Result<Vec<Vec<SortKey>>, String> {
    let (table, stored) = (&snapshot.table.name, &snapshot.table.spec.columns);
    let shared = layouts[0].sort.iter().enumerate().map_while(|(at, key)| {
        let column = stored.iter().position(|column| column.name == key.name)?;
        let is_shared = layouts.iter().all(|layout| layout.sort.get(at) == Some(key));
        (is_shared && key.direction.is_usual() && !stored[column].data_type.is_float())
            .then_some(SortKey { column, direction: key.direction })
    });
    let order = shared.collect_vec();
    if order.is_empty() {
        return Err(format!("{table} is not sorted"));
    }
    match files_with_rows(snapshot).find(|(_, file)| !file.is_sorted()) {
        Some((partition, file)) => {
            let is_broken = file.proof.as_ref().is_some_and(|proof| {
                matches!(proof.order, Some(Verdict::Broken { .. } | Verdict::Lacks))
            });
            Err(unproven(snapshot, partition, file, is_broken.then_some("is not sorted")))
        }
        None => Ok(vec![order]),
    }
}

fn unplaced(snapshot: &Snapshot, partition: &Partition, file: &ListedFile) -> String {
    let count = partition.bucketing.as_ref().map_or(0, |layout| layout.count);
    let fault = match (file.bucket, file.proof.as_ref().and_then(|proof| proof.placement.as_ref()))
    {
        (None, _) => Some("is not named as a bucket"),
        (Some(name), _) if name.bucket >= count => Some("is past the last bucket"),
        (_, Some(Verdict::Broken { .. })) => Some("holds rows of other buckets"),
        _ => None,
    };
    unproven(snapshot, partition, file, fault)
}

fn unproven(
    snapshot: &Snapshot,
    partition: &Partition,
    file: &ListedFile,
    fault: Option<&str>,
) -> String {
    let (table, path) = (&snapshot.table.name, partition.path_of(&file.name));
    match fault {
        Some(fault) if snapshot.lake.is_some() => format!("{path} of {table} {fault}"),
        Some(fault) => format!("{path} of {table} {fault}; run `skep repair {table}`"),
        None if file.changed => format!(
            "{path} of {table} has changed and has no current proof; run `skep check {table}`"
        ),
        None => format!("{path} of {table} has no current proof; run `skep check {table}`"),
    }
}
