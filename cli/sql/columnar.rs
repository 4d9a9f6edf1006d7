//! One result as a Parquet or an Arrow file, with INT64 timestamps and its Arrow schema.

use std::fs::File;
use std::io::BufWriter;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow::ipc::writer::FileWriter;
use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use skep_engine::Sink;

use crate::{Error, Result};

const GROUP_BYTES: usize = 64 << 20;

pub struct Columnar {
    file: Arc<File>,
    is_parquet: bool,
    group_bytes: usize,
    writer: Option<Writer>,
}

enum Writer {
    Parquet(Box<ArrowWriter<Arc<File>>>),
    Arrow(Box<FileWriter<BufWriter<Arc<File>>>>),
}

impl Columnar {
    pub fn new(file: Arc<File>, is_parquet: bool, memory: usize) -> Self {
        Self { file, is_parquet, group_bytes: GROUP_BYTES.min(memory / 8), writer: None }
    }

    pub fn require_result(&self) -> Result<()> {
        self.writer.as_ref().map(drop).ok_or_else(|| {
            Error::Invalid(
                "the statements ran, but gave no result to write; end them with a query".to_owned(),
            )
        })
    }
}

impl Sink for Columnar {
    fn begin(&mut self, schema: &SchemaRef) -> Result<()> {
        if self.writer.is_some() {
            return Err(Error::Invalid("a Parquet or Arrow file holds one result, and this is the second; run each query by itself".to_owned()));
        }
        if let Some(twice) = schema.fields().iter().map(|field| field.name()).duplicates().next() {
            return Err(Error::Invalid(format!(
                "the result has two columns named `{twice}`; give one another name with AS"
            )));
        }
        let (file, properties) =
            (self.file.clone(), WriterProperties::builder().set_compression(Compression::SNAPPY));
        self.writer = Some(match self.is_parquet {
            true => Writer::Parquet(
                ArrowWriter::try_new(file, schema.clone(), Some(properties.build()))
                    .map_err(ArrowError::from)?
                    .into(),
            ),
            false => Writer::Arrow(FileWriter::try_new_buffered(file, schema)?.into()),
        });
        Ok(())
    }

    fn batch(&mut self, batch: &RecordBatch) -> Result<()> {
        match &mut self.writer {
            Some(Writer::Parquet(writer)) => {
                writer.write(batch).map_err(ArrowError::from)?;
                if writer.memory_size() > self.group_bytes {
                    writer.flush().map_err(ArrowError::from)?;
                }
            }
            Some(Writer::Arrow(writer)) => writer.write(batch)?,
            None => {}
        }
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        Ok(match &mut self.writer {
            Some(Writer::Parquet(writer)) => writer.finish().map(drop).map_err(ArrowError::from),
            Some(Writer::Arrow(writer)) => writer.finish(),
            None => Ok(()),
        }?)
    }
}
