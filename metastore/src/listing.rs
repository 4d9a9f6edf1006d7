//! Finds a table's partitions and files.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::io::ErrorKind;

use skep_layout::file_name::{is_folder_marker, is_hidden, is_union_directory};
use skep_layout::partition::{parse_directory_name, parse_partition_name};
use skep_layout::read_options::RECURSIVE;
use skep_layout::{Column, ReadOptions, TableFormat, Value};
use skep_runtime::Resources;
use skep_storage::{Entry, EntryKind, Location};

use crate::snapshot::below;
use crate::store::{Declaration, from_portable};
use crate::{Error, ListedFile, Partition, Problem, Result, Snapshot, Table};

/// A partition whose files have not been listed.
#[derive(Debug, Clone, PartialEq)]
pub struct ListedPartition {
    pub name: String,
    pub values: Vec<Value>,
    pub location: Location,
}

/// A table's directories, corrected by what statements declared.
#[derive(Debug, Default)]
pub(crate) struct Tree {
    /// In the order of their values.
    pub partitions: Vec<ListedPartition>,
    /// Hidden by `DROP PARTITION`.
    pub dropped: Vec<ListedPartition>,
    /// Each with the values of the levels above it.
    pub problems: Vec<(Vec<Value>, Problem)>,
    pub declarations: BTreeMap<String, Declaration>,
}

impl Tree {
    pub fn walk(table: &Table, resources: &Resources) -> Result<Self> {
        if table.is_view() {
            return Err(Error::IsView(table.name.clone()));
        }
        let location = table.location.clone();
        let top = ListedPartition { name: String::new(), values: Vec::new(), location };
        let mut tree = Self { partitions: vec![top], ..Self::default() };
        if !table.owns_files() {
            tree.problems.extend(
                missing_directory("", &table.location).map(|problem| (Vec::new(), problem)),
            );
        }
        for column in &table.spec.partition_columns {
            let parents = std::mem::take(&mut tree.partitions);
            let listed = list_each(&parents, &HashMap::new(), resources, |_, entries, marks| {
                Ok((entries, marks))
            })?;
            for (parent, (entries, marks)) in parents.iter().zip(listed) {
                tree.problems.extend(marks.into_iter().map(|mark| (parent.values.clone(), mark)));
                entries.into_iter().for_each(|entry| tree.descend(parent, column, entry));
            }
        }
        tree.sort();
        Ok(tree)
    }

    fn descend(&mut self, parent: &ListedPartition, column: &Column, entry: Entry) {
        let (path, location) =
            (below(&parent.name, &entry.name), parent.location.join(&entry.name));
        let problem = match (entry.kind, parse_directory_name(column, &entry.name)) {
            (EntryKind::Directory, Ok(value)) => {
                let values = [parent.values.as_slice(), &[value]].concat();
                return self.partitions.push(ListedPartition { name: path, values, location });
            }
            (EntryKind::Directory, Err(error)) => {
                Problem::BadPartition { path, location, cause: error.to_string() }
            }
            _ => Problem::StrayFile { path, location },
        };
        self.problems.push((parent.values.clone(), problem));
    }

    /// Applies `ADD PARTITION` and `DROP PARTITION`, and notes what skep wrote that has gone.
    pub fn correct(
        &mut self,
        table: &Table,
        root: &Location,
        declarations: BTreeMap<String, Declaration>,
    ) -> Result<()> {
        let is_dropped = |name: &str| declarations.get(name).is_some_and(|said| said.dropped);
        self.dropped = self.partitions.extract_if(.., |found| is_dropped(&found.name)).collect();
        let was_emptied = |name: &str| declarations.get(name).is_some_and(|said| said.emptied);
        let emptied = self.partitions.extract_if(.., |found| was_emptied(&found.name));
        for partition in emptied.collect::<Vec<_>>() {
            if !visible_entries(&partition.location)?.is_empty() {
                self.partitions.push(partition);
            }
        }
        let is_elsewhere =
            |name: &str| declarations.get(name).is_some_and(|said| said.location.is_some());
        self.partitions.retain(|found| !is_elsewhere(&found.name));

        let found: HashSet<&String> = self.partitions.iter().map(|found| &found.name).collect();
        let mut declared = Vec::new();
        for (name, said) in declarations.iter().filter(|(name, _)| !found.contains(name)) {
            let values = parse_partition_name(&table.spec.partition_columns, name)?;
            let name = name.clone();
            if let Some(location) = &said.location {
                let location = from_portable(root, location)?;
                self.problems.extend(
                    missing_directory(&name, &location).map(|problem| (values.clone(), problem)),
                );
                declared.push(ListedPartition { name, values, location });
            } else if let Some(rows) = said.written_rows.filter(|_| table.owns_files()) {
                self.problems
                    .push((values.clone(), Problem::MissingPartition { name, values, rows }));
            } else if said.added {
                declared.push(ListedPartition {
                    location: table.location.join(&name),
                    name,
                    values,
                });
            }
        }
        self.problems.retain(|(_, problem)| match problem {
            Problem::BadPartition { location, .. } => {
                !declared.iter().any(|added| added.location.relative_to(location).is_some())
            }
            _ => true,
        });
        self.partitions.extend(declared);
        self.sort();
        self.declarations = declarations;
        Ok(())
    }

    fn sort(&mut self) {
        self.partitions.sort_by(|a, b| (&a.values, &a.name).cmp(&(&b.values, &b.name)));
    }

    pub fn spellings_of(&self, values: &[Value]) -> &[ListedPartition] {
        let start = self.partitions.partition_point(|found| *found.values < *values);
        let end = self.partitions.partition_point(|found| *found.values <= *values);
        &self.partitions[start..end]
    }

    /// Lists the files of the wanted partitions. Nothing is known of them yet.
    pub fn into_snapshot(
        mut self,
        table: Table,
        resources: &Resources,
        mut wanted: impl FnMut(&[Value]) -> bool,
    ) -> Result<Snapshot> {
        let mut snapshot = Snapshot::empty(table);
        snapshot.partitions.clear();
        snapshot.partition_count = self.partitions.len();
        snapshot.dropped = self.dropped;
        self.partitions.retain(|found| wanted(&found.values));

        let is_whole = self.partitions.len() == snapshot.partition_count;
        for (above, problem) in self.problems {
            let is_relevant = match problem {
                Problem::MissingPartition { .. } => wanted(&above),
                _ => is_whole || above.is_empty() || has_prefix(&self.partitions, &above),
            };
            snapshot.problems.extend(is_relevant.then_some(problem));
        }
        snapshot.problems.extend(Problem::duplicates(
            self.partitions.iter().map(|found| (&found.name, &found.values)),
        ));

        let is_recursive =
            ReadOptions::of(&snapshot.table.spec).is_ok_and(|options| options.is_on(RECURSIVE));
        // A page has a thousand objects, but pages come one after another, and directories are listed side by side.
        const WORTH_A_PREFIX: usize = 64;
        let by_prefix = snapshot.table.location.is_remote()
            && self.partitions.len() >= WORTH_A_PREFIX.max(snapshot.partition_count / 2)
            && snapshot.table.spec.bucketing.as_ref().is_none_or(|layout| layout.count <= 32);
        let known =
            if by_prefix { files_by_prefix(&snapshot.table.location)? } else { HashMap::new() };
        let listed =
            list_each(&self.partitions, &known, resources, |found, entries, mut problems| {
                let ListedPartition { name, values, location } = found.clone();
                let mut partition =
                    Partition { location, ..Partition::empty(&snapshot.table, name, values) };
                let said = self.declarations.get(&partition.name);
                if let Some(own) = said.and_then(|said| said.layout.as_ref()) {
                    partition.bucketing = own.bucketing.clone();
                }
                partition.files.reserve_exact(entries.len());
                let mut entries = VecDeque::from(entries);
                while let Some(entry) = entries.pop_front() {
                    match entry.kind {
                        EntryKind::File => partition.files.push(ListedFile::unknown(
                            &partition.location,
                            entry.name,
                            entry.stamp,
                        )),
                        EntryKind::Directory
                            if is_recursive || entry.name.split('/').all(is_union_directory) =>
                        {
                            let (inner, marks) = list(
                                &partition.path_of(&entry.name),
                                &partition.location.join(&entry.name),
                            )?;
                            entries.extend(inner.into_iter().map(|inner| Entry {
                                name: below(&entry.name, &inner.name),
                                ..inner
                            }));
                            problems.extend(marks);
                        }
                        _ => problems.push(not_a_file(&partition, &entry)),
                    }
                }
                partition.files.sort_by(|a, b| a.name.cmp(&b.name));

                Ok((partition, problems))
            })?;
        for (partition, problems) in listed {
            snapshot.partitions.push(partition);
            snapshot.problems.extend(problems);
        }
        Ok(snapshot)
    }
}

fn has_prefix(sorted: &[ListedPartition], prefix: &[Value]) -> bool {
    let first = sorted.partition_point(|found| *found.values < *prefix);
    sorted.get(first).is_some_and(|found| found.values.starts_with(prefix))
}

fn not_a_file(partition: &Partition, entry: &Entry) -> Problem {
    let (path, location) = (partition.path_of(&entry.name), partition.location.join(&entry.name));
    match entry.kind {
        EntryKind::Directory => Problem::StrayDirectory { path, location },
        _ => Problem::StrayFile { path, location },
    }
}

/// In S3 a directory is only a prefix, and is never missing.
fn missing_directory(path: &str, location: &Location) -> Option<Problem> {
    let is_missing =
        location.local_path().is_some_and(|path| path.try_exists().is_ok_and(|exists| !exists));
    is_missing
        .then(|| Problem::MissingDirectory { path: path.to_owned(), location: location.clone() })
}

/// The visible entries of a directory, and apart from them the marks of other formats.
fn list(path: &str, directory: &Location) -> Result<(Vec<Entry>, Vec<Problem>)> {
    sort_out(path, directory, entries(directory)?.unwrap_or_default())
}

/// The files of each directory that has nothing else, from one listing of all that lies below a table in S3.
fn files_by_prefix(table: &Location) -> Result<HashMap<Location, Vec<Entry>>> {
    let (mut found, mut nested) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
    for (path, stamp) in skep_storage::s3::list_below(table)? {
        let Some((directory, name)) = path.rsplit_once('/') else { continue };
        nested.extend(directory.match_indices('/').map(|(end, _)| table.join(&directory[..end])));
        // A folder's marker looks like an empty file.
        nested.extend((stamp.size == 0).then(|| table.join(directory)));
        found.entry(table.join(directory)).or_default().push(Entry {
            name: name.to_owned(),
            kind: EntryKind::File,
            stamp,
        });
    }
    found.retain(|directory, _| !nested.contains(directory));
    Ok(found)
}

fn sort_out(
    path: &str,
    directory: &Location,
    all: Vec<Entry>,
) -> Result<(Vec<Entry>, Vec<Problem>)> {
    let (mut visible, mut marks) = (Vec::with_capacity(all.len()), Vec::new());
    for entry in all {
        match format_marked_by(directory, &entry)? {
            Some(format) => {
                marks.push(Problem::OtherFormat { path: below(path, &entry.name), format })
            }
            None if is_hidden(&entry.name) => {}
            None => visible.push(entry),
        }
    }
    Ok((visible, marks))
}

/// Gives `take` what [`list`] finds in each directory.
fn list_each<R: Send>(
    partitions: &[ListedPartition],
    known: &HashMap<Location, Vec<Entry>>,
    resources: &Resources,
    take: impl Fn(&ListedPartition, Vec<Entry>, Vec<Problem>) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let list = |found: &ListedPartition| {
        let (visible, marks) = match known.get(&found.location) {
            Some(files) => sort_out(&found.name, &found.location, files.clone())?,
            None => list(&found.name, &found.location)?,
        };
        take(found, visible, marks)
    };
    share_out_listings(partitions.iter().collect(), |found| &found.location, resources, list)
}

/// [`share_out`] for work that lists each one's `directory`, and so may wait on a server.
pub(crate) fn share_out_listings<P: Send, R: Send>(
    partitions: Vec<P>,
    directory: impl Fn(&P) -> &Location,
    resources: &Resources,
    work: impl Fn(P) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if partitions.iter().any(|partition| directory(partition).is_remote()) {
        resources.for_requests().run_units(partitions, work)
    } else {
        share_out(partitions, resources, work)
    }
}

fn format_marked_by(directory: &Location, entry: &Entry) -> Result<Option<TableFormat>> {
    Ok(match entry.kind {
        EntryKind::Directory if entry.name == TableFormat::ICEBERG_METADATA => {
            is_iceberg_metadata(&directory.join(&entry.name))?.then_some(TableFormat::Iceberg)
        }
        EntryKind::Directory => TableFormat::of_directory(&entry.name),
        _ => TableFormat::of_file(&entry.name),
    })
}

pub(crate) fn is_iceberg_metadata(directory: &Location) -> Result<bool> {
    if directory.local_path().is_some_and(|path| !path.is_dir()) {
        return Ok(false);
    }
    let mut files = entries(directory)?.into_iter().flatten();
    Ok(files.any(|file| TableFormat::is_iceberg_metadata(&file.name)))
}

/// Does a little work on each of some partitions.
pub(crate) fn share_out<P: Send, R: Send>(
    partitions: Vec<P>,
    resources: &Resources,
    work: impl Fn(P) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    const WORTH_THREADS: usize = 8;
    match partitions.len() {
        ..WORTH_THREADS => partitions.into_iter().map(work).collect(),
        _ => resources.run_brief_units(partitions, work),
    }
}

/// What Hadoop's readers see in a directory. A missing one is empty.
pub(crate) fn visible_entries(directory: &Location) -> Result<Vec<Entry>> {
    let mut entries = entries(directory)?.unwrap_or_default();
    entries.retain(|entry| !is_hidden(&entry.name));
    Ok(entries)
}

/// `None` if there is no such directory.
pub(crate) fn entries(directory: &Location) -> Result<Option<Vec<Entry>>> {
    match directory.list() {
        Ok(mut entries) => {
            entries.retain(|entry| {
                !(entry.kind == EntryKind::File
                    && entry.stamp.size == 0
                    && is_folder_marker(&entry.name))
            });
            Ok(Some(entries))
        }
        Err(error) if error.is_not_found() => Ok(None),
        Err(skep_storage::Error::Io { cause, .. }) if cause.kind() == ErrorKind::NotADirectory => {
            Err(Error::NotADirectory(directory.to_string()))
        }
        Err(error) => Err(error.into()),
    }
}
