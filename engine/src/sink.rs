//! Where the results of statements go.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};

use crate::Result;

/// Takes results as they are made. An error from it ends the script.
pub trait Sink: Send {
    /// A result with these columns follows, in any number of batches.
    fn begin(&mut self, schema: &SchemaRef) -> Result<()>;

    fn batch(&mut self, batch: &RecordBatch) -> Result<()>;

    /// The result is whole. It is not called for one that failed midway.
    fn end(&mut self) -> Result<()> {
        Ok(())
    }

    /// The counts of a `DELETE`, an `UPDATE` or a `MERGE` that has been committed.
    fn modified(&mut self, _counts: crate::Modified) {}

    /// A result that is lines of text, such as a plan. Unless overridden, it is a row for each line.
    fn text(&mut self, text: &str) -> Result<()> {
        listing(self, &["text"], text.lines().map(|line| vec![Some(line.to_owned())]))
    }
}

/// One whole result, in memory.
#[derive(Debug, Clone)]
pub struct Rows {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

impl Default for Rows {
    fn default() -> Self {
        Self { schema: Arc::new(Schema::empty()), batches: Vec::new() }
    }
}

/// Keeps the last result.
impl Sink for Rows {
    fn begin(&mut self, schema: &SchemaRef) -> Result<()> {
        *self = Self { schema: schema.clone(), batches: Vec::new() };
        Ok(())
    }

    fn batch(&mut self, batch: &RecordBatch) -> Result<()> {
        self.batches.push(batch.clone());
        Ok(())
    }
}

/// Sends a result that is one batch.
pub(crate) fn send(sink: &mut (impl Sink + ?Sized), batch: &RecordBatch) -> Result<()> {
    sink.begin(batch.schema_ref())?;
    sink.batch(batch)?;
    sink.end()
}

/// Sends a result whose columns are all text. A short row ends in NULLs.
pub(crate) fn listing(
    sink: &mut (impl Sink + ?Sized),
    names: &[&str],
    rows: impl IntoIterator<Item = Vec<Option<String>>>,
) -> Result<()> {
    let rows: Vec<_> = rows.into_iter().collect();
    let column = |position: usize| -> ArrayRef {
        Arc::new(rows.iter().map(|row| row.get(position)?.as_deref()).collect::<StringArray>())
    };
    let fields: Vec<_> = names.iter().map(|name| Field::new(*name, DataType::Utf8, true)).collect();
    let columns = (0..names.len()).map(column).collect();
    send(sink, &RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?)
}
