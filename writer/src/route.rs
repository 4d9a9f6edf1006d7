//! Sends each row to a cell: one bucket of one partition.

use std::collections::BTreeSet;
use std::ops::Range;

use arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch, UInt32Array};
use arrow::compute::{partition, take_arrays};
use arrow::row::{RowConverter, SortField};
use foldhash::HashMap;
use itertools::Itertools;
use parking_lot::{RwLock, RwLockReadGuard};
use skep_layout::hash::bucket_ids;
use skep_layout::partition::{directory_name, partition_name, stored_value};
use skep_layout::{Bucketing, Column, TableSpec, TimestampUnit, Value};
use skep_metastore::{Partition, Snapshot};

use crate::error::place;
use crate::request::MAX_FILES;
use crate::{Error, Mode, Request, Result, stored};

const LONGEST_NAME_BYTES: usize = 255;

/// A partition that the write has rows for, or names.
pub(crate) struct Route<'a> {
    pub values: Vec<Value>,
    pub name: String,
    pub stored: Option<&'a Partition>,
    /// Whether the stored rows stay, in the layout that they have.
    pub appends: bool,
    pub bucketing: Option<&'a Bucketing>,
    pub cells: Range<u32>,
}

/// In the order of their cells.
#[derive(Default)]
pub(crate) struct Routes<'a> {
    pub list: Vec<Route<'a>>,
    by_values: HashMap<Vec<Value>, usize>,
    /// By the values' Arrow row format, which is quicker to make. NULL and '' have an entry each.
    by_bytes: HashMap<Box<[u8]>, usize>,
}

impl<'a> Routes<'a> {
    /// Only for [`Self::column`]: each partition's values, with its cells, in their order.
    pub fn of_cells(partitions: Vec<(Vec<Value>, Range<u32>)>) -> Self {
        let route = |(values, cells)| Route {
            values,
            name: String::new(),
            stored: None,
            appends: false,
            bucketing: None,
            cells,
        };
        Self { list: partitions.into_iter().map(route).collect(), ..Self::default() }
    }

    pub fn of(&self, values: &[Value]) -> Option<&Route<'a>> {
        self.by_values.get(values).map(|&route| &self.list[route])
    }

    fn of_cell(&self, cell: u32) -> &Route<'a> {
        &self.list[self.list.partition_point(|route| route.cells.end <= cell)]
    }

    pub fn cell_count(&self) -> u32 {
        self.list.last().map_or(0, |route| route.cells.end)
    }

    /// Any column of the table for routed rows. A partition column has the values that read back.
    pub fn column(
        &self,
        spec: &TableSpec,
        position: usize,
        rows: &RecordBatch,
        cells: &[u32],
        unit: TimestampUnit,
    ) -> Result<ArrayRef> {
        let Some(level) = position.checked_sub(spec.columns.len()) else {
            return Ok(rows.column(position).clone());
        };
        let values = cells.iter().map(|&cell| &self.of_cell(cell).values[level]);
        Ok(Value::to_array(values, &spec.partition_columns[level].data_type, unit)?)
    }
}

pub(crate) struct Router<'a> {
    snapshot: &'a Snapshot,
    /// The partitions with no rows, where the snapshot lacks the files that would show it.
    vacant: Option<&'a BTreeSet<String>>,
    request: Request,
    dynamic: Vec<Column>,
    converter: RowConverter,
    routes: RwLock<Routes<'a>>,
}

impl<'a> Router<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        request: &Request,
        vacant: Option<&'a BTreeSet<String>>,
    ) -> Result<Self> {
        let spec = &snapshot.table.spec;
        let dynamic = request.columns(spec).split_off(spec.columns.len());
        let field = |column: &Column| SortField::new(column.data_type.to_arrow(request.unit));
        let converter = RowConverter::new(dynamic.iter().map(field).collect())?;
        let router = Self {
            snapshot,
            vacant,
            request: request.clone(),
            dynamic,
            converter,
            routes: RwLock::default(),
        };
        if !request.is_dynamic() {
            router.admit(Box::default(), Vec::new())?;
        }
        Ok(router)
    }

    pub fn routes(&self) -> RwLockReadGuard<'_, Routes<'a>> {
        self.routes.read()
    }

    pub fn into_routes(self) -> Routes<'a> {
        self.routes.into_inner()
    }

    pub fn cells(&self, batch: &RecordBatch) -> Result<Vec<u32>> {
        let runs = self.runs(batch)?;
        let routes = self.routes();
        let mut cells = Vec::with_capacity(batch.num_rows());
        // Partitions seldom differ in layout, so each layout hashes the whole batch.
        let mut hashed: Vec<(&Bucketing, Vec<u32>)> = Vec::new();
        for (rows, route) in runs {
            let route = &routes.list[route];
            let Some(layout) = route.bucketing else {
                cells.resize(rows.end, route.cells.start);
                continue;
            };
            let is_same = |known: &Bucketing| std::ptr::eq(known, layout) || known == layout;
            let known = hashed.iter().position(|(known, _)| is_same(known)).unwrap_or(hashed.len());
            if known == hashed.len() {
                hashed.push((layout, self.buckets(batch, layout)?));
            }
            cells.extend(hashed[known].1[rows].iter().map(|bucket| route.cells.start + bucket));
        }
        Ok(cells)
    }

    /// `None` if none of the rows is for a partition in which the write has landed before.
    pub fn rows_not_landed(&self, cells: &[u32]) -> Option<BooleanArray> {
        let landed = Some(&self.request.landed).filter(|landed| !landed.is_empty())?;
        let routes = self.routes();
        let due = cells.iter().map(|&cell| !landed.contains(&routes.of_cell(cell).name));
        Some(BooleanArray::from(due.collect_vec())).filter(|due| due.false_count() > 0)
    }

    fn buckets(&self, batch: &RecordBatch, layout: &Bucketing) -> Result<Vec<u32>> {
        let columns = &self.snapshot.table.spec.columns;
        let key = layout.columns.iter().map(|name| {
            let position = stored::position(&self.snapshot.table.spec, name)?;
            Ok((&columns[position].data_type, batch.column(position).as_ref() as &dyn Array))
        });
        Ok(bucket_ids(layout.hash, layout.count, &key.collect::<Result<Vec<_>>>()?)?)
    }

    /// The stretches of rows that share a partition, each with its route.
    fn runs(&self, batch: &RecordBatch) -> Result<Vec<(Range<usize>, usize)>> {
        if self.dynamic.is_empty() {
            return Ok(vec![(0..batch.num_rows(), 0)]);
        }
        let arrays = &batch.columns()[self.snapshot.table.spec.columns.len()..];
        let runs = partition(arrays)?.ranges();
        let starts = UInt32Array::from_iter_values(runs.iter().map(|run| run.start as u32));
        let keys = self.converter.convert_columns(&take_arrays(arrays, &starts, None)?)?;
        let routes = self.routes();
        let known = keys.iter().map(|key| routes.by_bytes.get(key.data()).copied()).collect_vec();
        drop(routes);

        let route = |(run, known, key): (Range<usize>, Option<usize>, arrow::row::Row)| {
            if let Some(route) = known {
                return Ok((run, route));
            }
            let columns = arrays.iter().zip(&self.dynamic);
            let values = columns
                .map(|(array, column)| Value::from_array(array, run.start, &column.data_type));
            let route = self.admit(key.data().into(), values.try_collect()?)?;
            Ok((run, route))
        };
        itertools::izip!(runs, known, &keys).map(route).collect()
    }

    fn admit(&self, key: Box<[u8]>, dynamic: Vec<Value>) -> Result<usize> {
        let mut dynamic = dynamic.into_iter();
        let values = self
            .request
            .partition
            .iter()
            .filter_map(|fixed| fixed.clone().or_else(|| dynamic.next()));
        let mut values = values.collect_vec();
        // Only another writer gives the empty string a directory of its own.
        if self.snapshot.partition(&values).is_none() {
            values = values.into_iter().map(stored_value).collect();
        }
        let route = self.admit_partition(values)?;
        self.routes.write().by_bytes.insert(key, route);
        Ok(route)
    }

    /// Gives its place among the routes.
    pub fn admit_partition(&self, values: Vec<Value>) -> Result<usize> {
        let mut routes = self.routes.write();
        let route = routes.by_values.get(&values).copied().unwrap_or(routes.list.len());
        if route == routes.list.len() {
            let new = self.new_route(values.clone(), &routes)?;
            routes.list.push(new);
            routes.by_values.insert(values, route);
        }
        Ok(route)
    }

    /// Refuses what can be refused before the rest of the input is read.
    fn new_route(&self, values: Vec<Value>, routes: &Routes) -> Result<Route<'a>> {
        let table = &self.snapshot.table;
        let limit = self.request.max_partitions;
        if self.request.is_dynamic() && routes.list.len() as u64 >= limit {
            return Err(Error::TooManyPartitions { table: table.name.clone(), limit });
        }
        for (column, value) in table.spec.partition_columns.iter().zip(&values) {
            if directory_name(column, value).len() > LONGEST_NAME_BYTES {
                let start = value.to_string().chars().take(40).collect();
                return Err(Error::LongPartitionName { column: column.name.clone(), start });
            }
        }
        let stored = self.snapshot.partition(&values);
        let name = match stored {
            Some(stored) => stored.name.clone(),
            None => partition_name(&table.spec.partition_columns, &values),
        };
        let has_landed = self.request.landed.contains(&name);
        let stays = stored.filter(|stored| {
            has_landed
                || (self.request.mode != Mode::Overwrite
                    && !self.vacant.map_or_else(
                        || stored::is_empty(self.snapshot, stored),
                        |vacant| vacant.contains(&stored.name),
                    ))
        });
        if stays.is_some() && self.request.mode == Mode::Fill && !has_landed {
            return Err(Error::Filled { place: place(&table.name, &name) });
        }
        let bucketing = stays.map_or(&table.spec.bucketing, |stored| &stored.bucketing).as_ref();
        let buckets = bucketing.map_or(1, |layout| layout.count);
        let cells = routes.cell_count()..routes.cell_count() + buckets;
        if cells.end > MAX_FILES {
            return Err(Error::TooManyFiles { table: table.name.clone(), buckets });
        }
        Ok(Route { values, name, stored, appends: stays.is_some(), bucketing, cells })
    }
}
