//! One input file, and what its first bytes say that it holds.

use std::fs::File;
use std::io::Read;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skep_lakehouse::LakeFile;
use skep_layout::Format;
use skep_storage::{Location, Source, Stamp, format};

use super::stream::{self, Stream};
use super::{Error, LINE_BITS, Result};
use crate::portion::Window;

/// Formats that people take for inputs, by their first bytes.
const FOREIGN: [(&[u8], &str); 8] = [
    (b"PK\x03\x04", "a zip archive or a workbook; unzip it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook; save the sheet as CSV"),
    (b"BZh91AY", "compressed with bzip2; pipe it through `bzcat` and load `-`"),
    (b"\xfd7zXZ", "compressed with xz; pipe it through `xzcat` and load `-`"),
    (b"\x04\x22\x4d\x18", "compressed with lz4; pipe it through `lz4cat` and load `-`"),
    (b"ARROW1\0", "an Arrow file; export it as Parquet"),
    (b"SQLite format", "a SQLite database; export the table as CSV"),
    (b"version https://git-lfs", "a Git LFS pointer; fetch the data with `git lfs pull`"),
];

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct InputFile {
    number: usize,
    /// As the user wrote it.
    pub name: String,
    pub location: Location,
    /// Every pass must find the same file.
    pub stamp: Stamp,
    pub folders: Vec<Folder>,
    pub content: Content,
    /// The part of it that one unit of a cluster reads.
    pub window: Window,
    /// Keeps the copy of a stream alive.
    #[serde(skip)]
    copy: Option<Arc<File>>,
}

/// A directory such as `dt=2024-01-01` above a file.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Folder {
    pub name: String,
    pub value: Option<String>,
    /// It lies inside a directory that is being loaded. Others may only be where the data is kept.
    pub is_data: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Content {
    Columnar(Format),
    Text(Option<Compression>),
    #[serde(skip)]
    Stream(Arc<Stream>),
    /// A live file of an Iceberg or Delta table.
    Lake(Arc<LakeFile>),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Compression {
    Gzip,
    Zstd,
}

impl InputFile {
    pub fn new(
        number: usize,
        name: String,
        location: Location,
        folders: Vec<Folder>,
    ) -> Result<Self> {
        // A cluster's executors have other working directories.
        let absolute = location.local_path().and_then(|path| std::path::absolute(path).ok());
        let source = location.open(None)?;
        let location = absolute.map_or(location, Location::local);
        let content = Content::of(&source, &name)?;
        Ok(Self {
            number,
            name,
            location,
            stamp: *source.stamp(),
            folders,
            content,
            window: Window::Whole,
            copy: None,
        })
    }

    pub fn unnamed(number: usize, name: &str, file: File) -> Result<Self> {
        let location = Location::local(format!("/dev/fd/{}", file.as_raw_fd()));
        Ok(Self {
            copy: Some(file.into()),
            ..Self::new(number, name.to_owned(), location, Vec::new())?
        })
    }

    pub fn of_stream(stream: Stream) -> Self {
        let (name, content) = (stream::NAME.to_owned(), Content::Stream(stream.into()));
        Self {
            number: 0,
            name,
            location: Location::local("/dev/null"),
            stamp: Stamp::default(),
            folders: Vec::new(),
            content,
            window: Window::Whole,
            copy: None,
        }
    }

    pub fn of_lake(number: usize, file: Arc<LakeFile>) -> Self {
        let (location, stamp) = (file.location.clone(), file.stamp);
        Self {
            number,
            name: location.to_string(),
            location,
            stamp,
            folders: Vec::new(),
            content: Content::Lake(file),
            window: Window::Whole,
            copy: None,
        }
    }

    /// Whether another process can open it.
    pub fn is_named_by_its_location(&self) -> bool {
        self.copy.is_none() && self.stream().is_none()
    }

    pub fn within(self, window: Window) -> Self {
        Self { window, ..self }
    }

    pub fn stream(&self) -> Option<&Stream> {
        if let Content::Stream(stream) = &self.content { Some(stream) } else { None }
    }

    pub fn origin(&self, line: u64) -> u64 {
        (self.number as u64) << LINE_BITS | line
    }

    pub fn place(&self, line: u64) -> String {
        match self.content {
            Content::Columnar(_) | Content::Stream(_) | Content::Lake(_) => {
                format!("{} row {line}", self.name)
            }
            Content::Text(_) => format!("{} line {line}", self.name),
        }
    }

    /// Whether the name has one of these extensions, before any `.gz` or `.zst`.
    pub fn is_named(&self, extensions: &[&str]) -> bool {
        let name = self.name.to_lowercase();
        let name = name.trim_end_matches(".gz").trim_end_matches(".zst");
        extensions.iter().any(|extension| name.ends_with(extension))
    }
}

impl Content {
    fn of(source: &Source, name: &str) -> Result<Self> {
        let head = source.head(4096)?;
        if let Some((_, what)) = FOREIGN.iter().find(|(magic, _)| head.starts_with(magic)) {
            return Err(Error::bad(name, format!("it is {what}")));
        }
        Ok(match *head {
            [0x1f, 0x8b, ..] => Self::Text(Some(Compression::Gzip)),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Self::Text(Some(Compression::Zstd))
            }
            [] if name.ends_with(".parquet") || name.ends_with(".orc") => {
                return Err(Error::bad(name, "it is empty; the export may have failed"));
            }
            [0, ..] if name.ends_with(".snappy") || name.ends_with(".lz4") => {
                let cause = "it is text in Hadoop's snappy or lz4 blocks; declare an external table on its directory, and INSERT from that";
                return Err(Error::bad(name, cause));
            }
            _ => match format::sniff(source)? {
                Format::Unsupported(format) => {
                    return Err(Error::bad(
                        name,
                        format!("skep does not read {format}; export it as Parquet"),
                    ));
                }
                Format::Text(_) if name.ends_with(".parquet") => Self::Columnar(Format::Parquet),
                Format::Text(_) if name.ends_with(".orc") => Self::Columnar(Format::Orc),
                Format::Text(_) => Self::Text(None),
                columnar => Self::Columnar(columnar),
            },
        })
    }
}

impl Compression {
    pub fn decompress(
        self,
        packed: impl Read + Send + 'static,
    ) -> std::io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(packed)),
            Self::Zstd => Box::new(zstd::Decoder::new(packed)?),
        })
    }
}
