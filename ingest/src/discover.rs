//! From the names on a command line to the files that they mean.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::Duration;

use skep_lakehouse::FaultKind;
use skep_layout::{Format, TableFormat, TableSpec, file_name, partition, suggest};
use skep_runtime::Resources;
use skep_storage::{Entry, EntryKind, Location};
use walkdir::WalkDir;

use super::file::{Folder, InputFile};
use super::{Error, Result};

const WILDCARDS: [char; 3] = ['*', '?', '['];

pub(super) fn find(names: &[String], resources: &Resources) -> Result<Vec<InputFile>> {
    let mut search =
        Search { resources, files: Vec::new(), seen: HashSet::new(), plain: HashSet::new() };
    for name in names {
        search.add_name(name)?;
    }
    Ok(search.files)
}

struct Search<'a> {
    resources: &'a Resources,
    files: Vec<InputFile>,
    /// Overlapping globs must not load a file twice.
    seen: HashSet<PathBuf>,
    /// The directories that are known to be no part of a table with a log.
    plain: HashSet<Location>,
}

impl Search<'_> {
    fn add_name(&mut self, name: &str) -> Result<()> {
        if name == "-" {
            return self.add_stream("standard input", io::stdin());
        }
        if let Ok(location) = Location::parse(name)
            && let Ok(Some(format)) = skep_lakehouse::format_at(&location)
        {
            return self.add_table(name, &location, format);
        }
        if !name.contains("://") {
            return self.add_local(name);
        }
        let location = Location::parse(name)?;
        match location.local_path() {
            Some(path) => self.add_local(&path.to_string_lossy()),
            None => self.add_objects(&location),
        }
    }

    /// The live rows of an Iceberg or Delta table.
    fn add_table(&mut self, name: &str, location: &Location, format: Format) -> Result<()> {
        let source = skep_lakehouse::open(&TableSpec::new(Vec::new(), format), location, None);
        let listing = source.and_then(|source| source.list(self.resources))?;
        if let Some(cause) = listing
            .faults_of(FaultKind::Unsupported)
            .map(|fault| fault.message.clone())
            .chain(listing.gaps())
            .next()
        {
            return Err(Error::bad(name, format!("{cause}; `skep check {name}` tells more")));
        }
        if listing.files.is_empty() {
            return Err(Error::missing(name, "the table has no data files"));
        }
        if !self.seen.insert(location.to_string().into()) {
            self.resources.notice(format!("{name} is named more than once, and is loaded once"));
            return Ok(());
        }
        listing
            .files
            .into_iter()
            .for_each(|file| self.files.push(InputFile::of_lake(self.files.len(), file)));
        Ok(())
    }

    fn add_local(&mut self, name: &str) -> Result<()> {
        // A file may really be called `sales [final].csv`.
        if Path::new(name).exists() || !name.contains(WILDCARDS) {
            return self.add_path(Path::new(name));
        }
        let matches = glob::glob(name).map_err(|cause| Error::bad(name, cause))?;
        let mut any = false;
        for path in matches {
            let path = path.map_err(|cause| Error::bad(name, cause))?;
            let mut parts = path.iter().filter_map(|part| part.to_str());
            if parts.all(|part| !file_name::is_hidden(part) || asks_for(name, part)) {
                self.refuse_within_log(&Location::local(directory_of(&path)), false)?;
                self.add_path(&path)?;
                any = true;
            }
        }
        if any { Ok(()) } else { Err(Error::missing(name, "no file matches this pattern")) }
    }

    fn add_path(&mut self, path: &Path) -> Result<()> {
        let metadata = fs::metadata(path).map_err(|cause| missing(path, cause))?;
        if metadata.is_dir() {
            self.add_directory(path)
        } else if metadata.is_file() {
            self.add_file(path, 0)
        } else {
            let pipe = File::open(path).map_err(skep_storage::Error::io("open", path.display()))?;
            self.add_stream(&path.to_string_lossy(), pipe)
        }
    }

    fn add_directory(&mut self, directory: &Path) -> Result<()> {
        self.refuse_within_log(&Location::local(directory), true)?;
        let walk = WalkDir::new(directory).min_depth(1).follow_links(true).sort_by_file_name();
        let visible =
            |entry: &walkdir::DirEntry| !file_name::is_hidden(&entry.file_name().to_string_lossy());
        let mut any = false;
        for entry in walk.into_iter().filter_entry(visible) {
            self.resources.check_cancelled()?;
            let entry = entry.map_err(|cause| Error::bad(directory.display(), cause))?;
            if entry.file_type().is_dir() {
                self.refuse_within_log(&Location::local(entry.path()), true)?;
            } else if entry.file_type().is_file()
                && !file_name::is_folder_marker(&entry.file_name().to_string_lossy())
            {
                self.add_file(entry.path(), entry.depth() - 1)?;
                any = true;
            }
        }
        let cause = "the directory has no files (names that start with `_` or `.` are skipped)";
        if any { Ok(()) } else { Err(Error::missing(directory.display(), cause)) }
    }

    /// On an object store, only the last part of a name can be a pattern.
    fn add_objects(&mut self, location: &Location) -> Result<()> {
        let before = self.files.len();
        let pattern = glob::Pattern::new(location.name()).ok();
        match (location.entry()?, location.parent().zip(pattern)) {
            (Some(entry), _) => self.add_remote(location, entry.kind, 0)?,
            (None, Some((parent, pattern))) if location.name().contains(WILDCARDS) => {
                self.refuse_within_log(&parent, false)?;
                for entry in visible_entries(&parent)?.filter(|entry| pattern.matches(&entry.name))
                {
                    self.add_remote(&parent.join(&entry.name), entry.kind, 0)?;
                }
            }
            (None, _) => {}
        }
        match self.files.len() > before {
            true => Ok(()),
            false => Err(Error::missing(location, "there is no such file, and none below it")),
        }
    }

    fn add_remote(&mut self, location: &Location, kind: EntryKind, depth: usize) -> Result<()> {
        self.resources.check_cancelled()?;
        if kind == EntryKind::Directory {
            self.refuse_within_log(location, true)?;
            return visible_entries(location)?.try_for_each(|entry| {
                self.add_remote(&location.join(&entry.name), entry.kind, depth + 1)
            });
        }
        let name = location.to_string();
        self.add_once(name.clone().into(), name, location.clone(), depth.saturating_sub(1))
    }

    /// Such a table keeps its superseded files beside its live ones. ACID tables are known only by
    /// the names of subdirectories, which count if all of them are being loaded.
    fn refuse_within_log(&mut self, directory: &Location, is_whole: bool) -> Result<()> {
        if !self.plain.insert(directory.clone()) {
            return Ok(());
        }
        let entries = match directory.list() {
            // A grant may cover only what was named.
            Err(_) if !is_whole => return Ok(()),
            listed => listed?,
        };
        for Entry { name, kind, .. } in entries {
            let is_iceberg = || {
                directory.join(&name).list().is_ok_and(|files| {
                    files.iter().any(|file| TableFormat::is_iceberg_metadata(&file.name))
                })
            };
            let format = match kind {
                EntryKind::Directory if name == TableFormat::ICEBERG_METADATA => {
                    is_iceberg().then_some(TableFormat::Iceberg)
                }
                EntryKind::Directory => TableFormat::of_directory(&name)
                    .filter(|format| is_whole || *format != TableFormat::HiveAcid),
                _ => TableFormat::of_file(&name),
            };
            if let Some(format) = format {
                let help = match format {
                    TableFormat::Iceberg | TableFormat::Delta => {
                        "name the table's own folder, with no pattern, to load its live rows"
                    }
                    TableFormat::Hudi | TableFormat::HiveAcid => {
                        "export the live rows with the table's own engine"
                    }
                };
                let cause =
                    format!("`{name}` shows {format}, whose files include superseded rows; {help}");
                return Err(Error::bad(directory, cause));
            }
        }
        let is_part =
            directory.name().contains('=') || directory.name() == TableFormat::ICEBERG_DATA;
        directory
            .parent()
            .filter(|_| is_part)
            .map_or(Ok(()), |above| self.refuse_within_log(&above, false))
    }

    fn add_file(&mut self, path: &Path, depth: usize) -> Result<()> {
        let name = path.to_string_lossy().into_owned();
        // A link to a file is not followed: caches link the equal files of two partitions to one.
        let directory =
            directory_of(path).canonicalize().map_err(skep_storage::Error::io("open", &name))?;
        let identity = directory.join(path.file_name().unwrap_or_default());
        self.add_once(identity, name, Location::local(path), depth)
    }

    /// The last `depth` directories of the name were found by walking, not typed.
    fn add_once(
        &mut self,
        identity: PathBuf,
        name: String,
        location: Location,
        depth: usize,
    ) -> Result<()> {
        if !self.seen.insert(identity) {
            self.resources.notice(format!("{name} is named more than once, and is loaded once"));
            return Ok(());
        }
        let folders = folders(&name, depth);
        self.files.push(InputFile::new(self.files.len(), name, location, folders)?);
        Ok(())
    }

    /// A stream is copied to spill first: inference reads twice, and Parquet starts at the end.
    fn add_stream(&mut self, name: &str, mut stream: impl Read + Send + 'static) -> Result<()> {
        let (sender, blocks) = sync_channel(4);
        // A thread of its own, so that Ctrl-C is heard while the other end of a pipe is silent.
        std::thread::spawn(move || {
            loop {
                let mut block = Vec::new();
                let read = stream.by_ref().take(1 << 20).read_to_end(&mut block);
                if matches!(read, Ok(0)) || sender.send(read.map(|_| block)).is_err() {
                    break;
                }
            }
        });
        let mut copy = self.resources.spill_file()?;
        let progress = self.resources.progress(&format!("reading {name}"), None);
        loop {
            self.resources.check_cancelled()?;
            let block = match blocks.recv_timeout(Duration::from_millis(50)) {
                Ok(block) => block.map_err(skep_storage::Error::io("read", name))?,
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => break,
            };
            copy.write_all(&block).map_err(skep_storage::Error::io("spill", name))?;
            progress.advance(0, block.len() as u64);
        }
        self.files.push(InputFile::unnamed(self.files.len(), name, copy)?);
        Ok(())
    }
}

/// Whether a glob means a hidden name: one of its parts matches it, and not by a leading wildcard.
fn asks_for(glob: &str, hidden: &str) -> bool {
    let mut parts = glob.split('/').filter(|part| part.get(..1) == hidden.get(..1));
    parts.any(|part| glob::Pattern::new(part).is_ok_and(|part| part.matches(hidden)))
}

fn visible_entries(directory: &Location) -> Result<impl Iterator<Item = Entry> + use<>> {
    Ok(directory.list()?.into_iter().filter(|entry| !file_name::is_hidden(&entry.name)))
}

/// The `dt=…` directories of a path; of two with one name, the inner.
fn folders(path: &str, walked: usize) -> Vec<Folder> {
    let mut folders: Vec<Folder> = Vec::new();
    for (height, directory) in path.rsplit('/').skip(1).enumerate() {
        if let Some((name, value)) = partition::split_directory_name(directory)
            && folders.iter().all(|folder| folder.name != name)
        {
            let is_null = value == partition::DEFAULT_PARTITION;
            folders.insert(
                0,
                Folder { name, value: (!is_null).then_some(value), is_data: height < walked },
            );
        }
    }
    folders
}

fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

fn missing(path: &Path, cause: io::Error) -> Error {
    if cause.kind() != io::ErrorKind::NotFound {
        return skep_storage::Error::io("open", path.display())(cause).into();
    }
    let neighbours = fs::read_dir(directory_of(path)).into_iter().flatten().flatten();
    let names = neighbours.filter_map(|entry| entry.file_name().into_string().ok());
    let near = suggest::nearest(&path.file_name().unwrap_or_default().to_string_lossy(), names);
    let hint = near.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
    Error::missing(path.display(), format!("there is no such file{hint}"))
}
