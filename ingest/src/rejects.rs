//! Bad rows, set aside in a file that can be mended and loaded.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::os::unix::fs::{FileExt, MetadataExt};

use itertools::Itertools;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use skep_runtime::Resources;
use skep_storage::{Location, Outbox, Sent};

use super::bind::{Supply, loose};
use super::file::InputFile;
use super::part::{BadRow, Part};
use super::{Error, InputOptions, Result, Target};

/// The first column of a rejects file. A load ignores it.
pub(super) const REASON_COLUMN: &str = "_reject_reason";

/// Whether skep wrote this text. If so, the flags that described the first input do not describe it.
pub(super) fn is_rejects_file(start: &[u8]) -> bool {
    let start = start.strip_prefix(b"{\"").unwrap_or(start);
    start.starts_with(REASON_COLUMN.as_bytes())
}

pub(super) fn check_path(options: &InputOptions, inputs: &[InputFile]) -> Result<()> {
    let identity =
        |path: &std::path::Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let Some(rejects) = options.rejects.as_deref().and_then(identity) else { return Ok(()) };
    match inputs
        .iter()
        .find(|input| input.location.local_path().and_then(identity) == Some(rejects))
    {
        Some(input) => Err(Error::bad(
            &input.name,
            "it is both an input and the rejects file; give --rejects another name",
        )),
        None => Ok(()),
    }
}

pub(super) struct Rejects<'a> {
    options: &'a InputOptions,
    resources: &'a Resources,
    target: &'a Target<'a>,
    spilled: Mutex<Spilled>,
}

/// Groups wait in spill, as they arrive in any order and the header must suit them all.
#[derive(Default)]
struct Spilled {
    file: Option<File>,
    /// Each group's first origin, and where it lies in the file.
    groups: Vec<(u64, u64, usize)>,
    rows: u64,
    first: Option<(u64, String)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SentRejects {
    file: Sent,
    groups: Vec<(u64, u64, usize)>,
}

/// The bad rows of one part.
#[derive(Serialize, Deserialize)]
struct Group {
    is_json: bool,
    folders: Vec<(String, Option<String>)>,
    fields: Vec<String>,
    rows: Vec<BadRow>,
}

impl<'a> Rejects<'a> {
    pub fn new(
        options: &'a InputOptions,
        resources: &'a Resources,
        target: &'a Target<'a>,
    ) -> Self {
        Self { options, resources, target, spilled: Mutex::default() }
    }

    /// Sets rows aside, or fails with the first if the user has not asked for that.
    pub fn add(
        &self,
        file: &InputFile,
        part: &Part,
        supplies: &[Supply],
        rows: impl Iterator<Item = BadRow>,
    ) -> Result<()> {
        let mut rows = rows.peekable();
        let Some(first) = rows.peek() else { return Ok(()) };
        if self.options.rejects.is_none() {
            return Err(first.refusal(file));
        }
        let origin = file.origin(first.line);
        let placed = |row: BadRow| BadRow {
            cause: format!("{}: {}", file.place(row.line), row.cause),
            ..row
        };
        // The table's names, as those of a field that was matched by position mean nothing to it.
        let mut fields = part.fields.iter().map(|field| field.name.clone()).collect_vec();
        for (column, supply) in self.target.all_columns().zip(supplies) {
            if let Some(field) = supply.field {
                fields[field].clone_from(&column.name);
            }
        }
        let is_field = |name: &str| fields.iter().any(|field| loose(field) == loose(name));
        let is_column = |name: &str| self.target.columns.iter().any(|column| column.name == name);
        let folders = file.folders.iter().filter(|folder| !is_field(&folder.name));
        let folders = folders.filter(|folder| folder.is_data || is_column(&folder.name));
        let folders = folders.map(|folder| (folder.name.clone(), folder.value.clone())).collect();
        let group =
            Group { is_json: part.is_json(), folders, fields, rows: rows.map(placed).collect() };

        self.keep(origin, &group)
    }

    fn keep(&self, origin: u64, group: &Group) -> Result<()> {
        let mut spilled = self.spilled.lock();
        let first = (origin, group.rows[0].cause.clone());
        let first = spilled.first.take().map_or(first.clone(), |earlier| earlier.min(first));
        spilled.first = Some(first.clone());
        spilled.rows += group.rows.len() as u64;
        if let Some(limit) = self.options.max_rejects.filter(|&limit| spilled.rows > limit) {
            return Err(Error::TooManyRejects { limit, first: first.1 });
        }
        if spilled.file.is_none() {
            spilled.file = Some(self.resources.spill_file()?);
        }
        Ok(spilled
            .append(origin, group)
            .map_err(skep_storage::Error::io("spill", "the rejected rows"))?)
    }

    /// Hands the rows of one portion on to the coordinator.
    pub fn send(self, shared: &Location) -> Result<Option<SentRejects>> {
        const NAME: &str = "rejects";
        let Spilled { file: Some(mut file), groups, .. } = self.spilled.into_inner() else {
            return Ok(None);
        };
        let outbox = Outbox::for_attempt(shared, self.resources)?;
        let copied = file
            .rewind()
            .and_then(|()| io::copy(&mut file, &mut File::create(outbox.path().join(NAME))?));
        copied.map_err(skep_storage::Error::io("write to", shared))?;
        Ok(Some(SentRejects { file: outbox.send(NAME)?, groups }))
    }

    pub fn receive(&self, SentRejects { file, groups }: SentRejects) -> Result<()> {
        let mut content = file.open()?.reader();
        for (origin, _, length) in groups {
            let mut bytes = vec![0; length];
            let group =
                content.read_exact(&mut bytes).and_then(|()| Ok(serde_json::from_slice(&bytes)?));
            self.keep(origin, &group.map_err(skep_storage::Error::io("read", &file.location))?)?;
        }
        Ok(())
    }

    /// Writes the file, even with no rows, so that an earlier load's rejects are not taken for this one's.
    pub fn finish(self) -> Result<u64> {
        let Some(path) = &self.options.rejects else { return Ok(0) };
        let mut spilled = self.spilled.into_inner();
        spilled.groups.sort_unstable();
        let write = || {
            let mut out = BufWriter::new(File::create(path)?);
            spilled.write(&mut out, self.target, &self.options.nulls)?;
            let file = out.into_inner()?;
            if file.metadata()?.is_file() { file.sync_all() } else { Ok(()) }
        };
        write().map_err(skep_storage::Error::io("write", path.display()))?;
        Ok(spilled.rows)
    }
}

impl Spilled {
    fn append(&mut self, origin: u64, group: &Group) -> io::Result<()> {
        let bytes = serde_json::to_vec(group)?;
        if let Some(file) = &mut self.file {
            self.groups.push((origin, file.stream_position()?, bytes.len()));
            file.write_all(&bytes)?;
        }
        Ok(())
    }

    fn groups(&self) -> impl Iterator<Item = io::Result<Group>> {
        self.file.iter().cartesian_product(&self.groups).map(|(file, &(_, start, length))| {
            let mut bytes = vec![0; length];
            file.read_exact_at(&mut bytes, start)?;
            Ok(serde_json::from_slice(&bytes)?)
        })
    }

    /// JSON Lines if all the rows came from it, and otherwise CSV with the columns of every input.
    fn write(&self, out: &mut impl Write, target: &Target, nulls: &[String]) -> io::Result<()> {
        let (mut header, mut all_json) = (vec![REASON_COLUMN.to_owned()], self.rows > 0);
        for group in self.groups() {
            let group = group?;
            all_json &= group.is_json;
            header = header.iter().chain(group.names()).unique().cloned().collect();
        }
        if all_json {
            return self.groups().try_for_each(|group| group?.write_json(out));
        }
        if self.rows == 0 {
            header.extend(target.columns.iter().map(|column| column.name.clone()));
        }
        write_csv_row(out, header.iter().map(|name| Some(name.as_str())), &[])?;
        self.groups().try_for_each(|group| group?.write_csv(out, &header, nulls))
    }
}

impl Group {
    fn names(&self) -> impl Iterator<Item = &String> {
        self.folders.iter().map(|(name, _)| name).chain(&self.fields)
    }

    fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        for row in &self.rows {
            let folders =
                self.folders.iter().map(|(name, value)| (name.as_str(), value.as_deref()));
            let added = [(REASON_COLUMN, Some(row.cause.as_str()))].into_iter().chain(folders);
            let added = added
                .map(|(name, value)| {
                    format!("{}:{}", serde_json::json!(name), serde_json::json!(value))
                })
                .join(",");
            let written = row.cells[0].as_deref().unwrap_or_default();
            let members = written.strip_prefix('{').unwrap_or(written);
            writeln!(out, "{{{added}{}{members}", if members.trim() == "}" { "" } else { "," })?;
        }
        Ok(())
    }

    /// A ragged row stays ragged, so that it cannot be loaded until it is mended.
    fn write_csv(
        &self,
        out: &mut impl Write,
        header: &[String],
        nulls: &[String],
    ) -> io::Result<()> {
        let places =
            header[1..].iter().map(|name| self.names().position(|own| own == name)).collect_vec();
        let width = self.names().count();
        let old_reason = self.names().position(|name| name == REASON_COLUMN);
        for row in &self.rows {
            let folders = self.folders.iter().map(|(_, value)| value);
            let mut cells = folders.chain(&row.cells).map(Option::as_deref).collect_vec();
            // The NULLs of a ragged row are still spelled as they were.
            let nulls = if cells.len() == width { nulls } else { &[] };
            if cells.len() >= width && !self.is_json {
                let arranged = places.iter().map(|place| cells[(*place)?]);
                cells = arranged.chain(cells[width..].iter().copied()).collect();
            } else if let Some(old_reason) = old_reason.filter(|&at| at + 1 < cells.len()) {
                cells.remove(old_reason);
            }
            write_csv_row(out, [Some(row.cause.as_str())].into_iter().chain(cells), nulls)?;
        }
        Ok(())
    }
}

/// NULL is an empty field and the empty string is `""`, which the `csv` crate cannot write apart.
/// Quotes also keep text that looks like one of `nulls` from being read as NULL.
fn write_csv_row<'a>(
    out: &mut impl Write,
    cells: impl Iterator<Item = Option<&'a str>>,
    nulls: &[String],
) -> io::Result<()> {
    let looks_null = |text: &str| text.is_empty() || nulls.iter().any(|null| null == text);
    let field = |cell: Option<&str>| match cell {
        Some(text) if looks_null(text) || text.contains([',', '"', '\n', '\r']) => {
            format!("\"{}\"", text.replace('"', "\"\""))
        }
        other => other.unwrap_or_default().to_owned(),
    };
    writeln!(out, "{}", cells.map(field).format(","))
}
