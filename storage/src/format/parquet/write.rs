//! A Parquet file, written one row group at a time.

use std::sync::Arc;

use arrow::array::ArrayRef;
use parquet::file::metadata::{KeyValue, SortingColumn};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescriptor;
use skep_layout::{Column, SortColumn};

use super::chunk::ChunkWriter;
use super::{levels, schema};
use crate::format::arrays::{payload_bytes, rows_within};
use crate::format::fault::Outcome;
use crate::format::marks::TimeMarks;
use crate::format::options::ParquetOptions;
use crate::format::write::{Encoder, Sink};

pub struct ParquetEncoder {
    file: SerializedFileWriter<Sink>,
    options: ParquetOptions,
    names: Vec<String>,
    /// Empty between row groups.
    columns: Vec<ColumnWriter>,
    group_rows: usize,
}

#[derive(Default)]
struct ColumnWriter {
    leaves: Vec<ChunkWriter>,
    page_rows: usize,
}

impl ParquetEncoder {
    pub fn new(
        sink: Sink,
        columns: &[Column],
        sort: &[SortColumn],
        options: ParquetOptions,
        marks: &TimeMarks,
    ) -> Outcome<Self> {
        let message = schema::message(columns, &options, marks)?;
        let keys = marks.keys.iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
        let sorting = sorting_columns(&SchemaDescriptor::new(message.clone()), sort);
        let properties = WriterProperties::builder()
            .set_created_by(super::marks::names(marks).0)
            .set_key_value_metadata(Some(
                keys.chain(super::marks::arrow_schema(columns, &options, marks)).collect(),
            ))
            .set_sorting_columns((!sorting.is_empty()).then_some(sorting));
        Ok(Self {
            file: SerializedFileWriter::new(sink, message, Arc::new(properties.build()))?,
            options,
            names: columns.iter().map(|column| column.name.clone()).collect(),
            columns: Vec::new(),
            group_rows: 0,
        })
    }

    fn begin_row_group(&mut self) {
        let schema = self.file.schema_descr();
        self.columns.resize_with(self.names.len(), ColumnWriter::default);
        for (index, leaf) in schema.columns().iter().enumerate() {
            let chunk = ChunkWriter::new(leaf.clone(), self.options);
            self.columns[schema.get_column_root_idx(index)].leaves.push(chunk);
        }
    }

    fn end_row_group(&mut self) -> Outcome<()> {
        if std::mem::take(&mut self.group_rows) == 0 {
            return Ok(());
        }
        let mut group = self.file.next_row_group()?;
        for mut column in self.columns.drain(..) {
            column.end_page()?;
            for leaf in column.leaves {
                let (bytes, description) = leaf.finish()?;
                group.append_column(&bytes, description)?;
            }
        }
        group.close()?;
        Ok(())
    }
}

impl Encoder for ParquetEncoder {
    fn write(&mut self, arrays: &[ArrayRef], rows: usize) -> Outcome<()> {
        let bytes = arrays.iter().map(payload_bytes).sum();
        let most = rows_within(self.options.group_bytes, rows, bytes);
        let mut done = 0;
        while done < rows {
            if self.group_rows == 0 {
                self.begin_row_group();
            }
            let step = most.min(rows - done).min(self.options.group_rows - self.group_rows);
            for ((column, array), name) in self.columns.iter_mut().zip(arrays).zip(&self.names) {
                let written = column.write(&array.slice(done, step), &self.options);
                written.map_err(|fault| fault.in_column(name))?;
            }
            done += step;
            self.group_rows += step;
            if self.group_rows == self.options.group_rows
                || self.memory_size() >= self.options.group_bytes
            {
                self.end_row_group()?;
            }
        }
        Ok(())
    }

    fn memory_size(&self) -> usize {
        self.columns.iter().flat_map(|column| &column.leaves).map(ChunkWriter::memory_size).sum()
    }

    fn finish(mut self: Box<Self>) -> Outcome<Sink> {
        self.end_row_group()?;
        Ok(self.file.into_inner()?)
    }
}

impl ColumnWriter {
    fn write(&mut self, array: &ArrayRef, options: &ParquetOptions) -> Outcome<()> {
        let most = rows_within(options.page_bytes, array.len(), payload_bytes(array));
        let mut done = 0;
        while done < array.len() {
            let step = most.min(array.len() - done).min(options.page_rows - self.page_rows);
            let leaves = levels::leaves(&array.slice(done, step))?;
            self.leaves.iter_mut().zip(&leaves).try_for_each(|(chunk, leaf)| chunk.append(leaf))?;
            done += step;
            self.page_rows += step;
            let bytes: usize = self.leaves.iter().map(ChunkWriter::open_page_bytes).sum();
            if self.page_rows == options.page_rows || bytes >= options.page_bytes {
                self.end_page()?;
            }
        }
        Ok(())
    }

    fn end_page(&mut self) -> Outcome<()> {
        match std::mem::take(&mut self.page_rows) {
            0 => Ok(()),
            rows => self.leaves.iter_mut().try_for_each(|leaf| leaf.end_page(rows)),
        }
    }
}

/// The footer names leaves, so the claim stops before the first nested column.
fn sorting_columns(schema: &SchemaDescriptor, sort: &[SortColumn]) -> Vec<SortingColumn> {
    let claim = |key: &SortColumn| {
        let is_key = |parts: &[String]| matches!(parts, [name] if *name == key.name);
        let leaf = schema.columns().iter().position(|leaf| is_key(leaf.path().parts()))?;
        Some(SortingColumn {
            column_idx: leaf as i32,
            descending: key.direction.descends(),
            nulls_first: key.direction.nulls_first(),
        })
    };
    sort.iter().map_while(claim).collect()
}
