//! The one rule on which files a statement may move.
//!
//! A drop takes only the files that skep recorded writing for the table. An overwrite, a truncation
//! or a repair also takes the table's other data files, and sets aside whatever else lies among
//! them. None of them moves a load's input, what lies behind a symbolic link, the files of another
//! table or warehouse, or this warehouse: [`Ownership::permit`] refuses the statement instead.

mod claims;
mod files;
mod overlap;
mod surroundings;
mod writes;

use std::collections::{BTreeSet, HashSet};

use skep_storage::Location;

use self::claims::{Claims, Reach};
pub(crate) use self::files::{is_as_written, is_data_file};
use crate::{Action, Change, Error, ListedFile, Result, Table, TableId, Warehouse, disk};

/// What a statement would do at one place.
#[derive(Clone, Copy)]
pub(crate) enum Intent<'a> {
    /// Swaps a partition's directory, so that all in it but `staying` moves.
    Replace {
        partition: &'a str,
        leaving: &'a [&'a ListedFile],
        staying: &'a [String],
        loses_rows: bool,
    },
    /// Takes, one by one, the files that skep wrote in a partition's directory.
    Drop { partition: &'a str },
    /// Moves one stray file, or one directory with all below it.
    SetAside { is_directory: bool },
    /// Moves the table's whole directory.
    Rename,
    /// Makes a directory.
    Create,
}

pub(crate) struct Ownership<'a> {
    warehouse: &'a Warehouse,
    claims: Claims,
    /// The tables whose whole directories the claims cover.
    covered: HashSet<TableId>,
    /// Each as the link that it may be, and as the file behind that.
    inputs: BTreeSet<Location>,
    /// Directories that are known to be the root of nobody else's table or warehouse.
    plain: HashSet<Location>,
    /// The commit that the change takes back, if that one removed no row.
    undone_append: Option<u64>,
}

impl<'a> Ownership<'a> {
    pub fn new(warehouse: &'a Warehouse, change: &Change) -> Self {
        let dropped = change.tables.iter().filter(|table| table.action == Action::Drop);
        let inputs = change.input_files.iter().flat_map(|file| [real_entry(file), real(file)]);
        let mut restorations = change.tables.iter().filter_map(|table| table.restoration.as_ref());
        Self {
            warehouse,
            undone_append: restorations.find(|it| it.only_added_rows).map(|it| it.undoes),
            claims: Claims::new(dropped.map(|dropped| dropped.table.id).collect()),
            covered: HashSet::new(),
            inputs: inputs.collect(),
            plain: HashSet::new(),
        }
    }

    /// Refuses unless `table` may do this at `place`.
    pub fn permit(&mut self, table: &Table, place: &Location, intent: Intent) -> Result<()> {
        let real = match intent {
            Intent::SetAside { .. } => real_entry(place),
            _ => real(place),
        };
        self.check_links(table, place, intent)?;
        self.check_warehouse(&real, intent)?;
        self.check_inputs(&real, intent)?;
        self.check_other_tables(table, &real, intent)?;
        self.check_above(table, &real, intent)?;
        match intent {
            // In S3 a swap moves only the directories that the snapshot has listed as strays.
            Intent::Replace { .. } if real.is_remote() => Ok(()),
            Intent::Replace { .. } | Intent::SetAside { is_directory: true } | Intent::Rename => {
                surroundings::check_below(&real)
            }
            _ => Ok(()),
        }
    }

    /// Whether a table or the load at hand reads anything at or below the place.
    pub fn is_in_use(&mut self, place: &Location, but_by: Option<TableId>) -> Result<bool> {
        let real = real(place);
        let holds_input = self.inputs_within(&real).next().is_some();
        Ok(holds_input
            || self.claims(&real)?.within(&real).any(|claim| Some(claim.table) != but_by))
    }

    /// The link, at the table's directory or below it, through which the place is reached.
    pub fn link_to(table: &Table, place: &Location) -> Option<Location> {
        let below = place.relative_to(&table.location).unwrap_or_default();
        let levels = below.split('/').filter(|name| !name.is_empty()).count();
        let mut steps = place.local_path()?.ancestors().take(levels + 1);
        steps.find(|step| step.is_symlink()).map(Location::local)
    }

    fn check_links(&self, table: &Table, place: &Location, intent: Intent) -> Result<()> {
        let link = match intent {
            Intent::Create | Intent::Rename => None,
            // A stray that is itself a link can move, and what it points to stays.
            Intent::SetAside { .. } => place
                .parent()
                .filter(|parent| parent.relative_to(&table.location).is_some())
                .and_then(|parent| Self::link_to(table, &parent)),
            // The user named the table's own location, so skep may replace what it put there.
            Intent::Replace { leaving, .. } => Self::link_to(table, place)
                .filter(|link| *link != table.location || !are_skeps(leaving) || has_others(place)),
            Intent::Drop { .. } => Self::link_to(table, place),
        };
        match link {
            Some(link) => Err(Error::BehindLink { link: link.to_string() }),
            None => Ok(()),
        }
    }

    fn check_warehouse(&self, real: &Location, intent: Intent) -> Result<()> {
        let private = Location::local(self.warehouse.private_directory());
        let takes_all = !matches!(intent, Intent::Drop { .. } | Intent::Create);
        if real.relative_to(&private).is_some()
            || (takes_all && private.relative_to(real).is_some())
        {
            let other = format!("the warehouse {}", self.warehouse.location());
            return Err(Error::Overlap { location: real.to_string(), other });
        }
        Ok(())
    }

    fn check_inputs(&self, real: &Location, intent: Intent) -> Result<()> {
        let staying = match intent {
            Intent::Replace { staying, .. } => staying,
            _ => return Ok(()),
        };
        let stays = |input: &Location| {
            input.relative_to(real).is_some_and(|path| staying.iter().any(|name| name == path))
        };
        match self.inputs_within(real).find(|input| !stays(input)) {
            Some(input) => {
                Err(Error::HoldsInput { input: input.to_string(), directory: real.to_string() })
            }
            None => Ok(()),
        }
    }

    fn inputs_within<'s>(&'s self, real: &'s Location) -> impl Iterator<Item = &'s Location> {
        self.inputs.range(real..).take_while(move |input| input.relative_to(real).is_some())
    }

    fn check_other_tables(&mut self, table: &Table, real: &Location, intent: Intent) -> Result<()> {
        let (directory, partition) = match intent {
            Intent::Create => return Ok(()),
            Intent::Replace { partition, .. } | Intent::Drop { partition } => {
                (real.clone(), Some(partition))
            }
            Intent::SetAside { is_directory: false } => {
                (real.parent().unwrap_or(real.clone()), None)
            }
            Intent::SetAside { is_directory: true } | Intent::Rename => (real.clone(), None),
        };
        let (warehouse, undone) = (self.warehouse, self.undone_append);
        // One search serves all its partitions.
        if self.covered.insert(table.id) {
            self.claims(&self::real(&table.location))?;
        }
        let claims = self.claims(&directory)?;
        for (claim, reach) in claims.touching(&directory) {
            let is_own = claim.table == table.id;
            let is_harmless = match (intent, &reach) {
                (Intent::Rename, _) => is_own,
                (Intent::SetAside { is_directory: false }, Reach::Reads(_)) => is_own,
                (_, Reach::Reads(name)) if is_own => partition == Some(name),
                (Intent::SetAside { is_directory: false }, Reach::Below) => true,
                // A drop would leave the other table alone, but its undo swaps the directory.
                (Intent::Drop { .. }, Reach::Below) => is_own,
                _ if claim.is_managed => false,
                // A second declaration of skep's own files only sees more rows.
                (Intent::Replace { leaving, loses_rows, .. }, Reach::Reads(_)) => {
                    are_skeps(leaving) && (!loses_rows || claim.predates(undone, warehouse)?)
                }
                (Intent::Drop { .. }, Reach::Reads(_)) => claim.predates(undone, warehouse)?,
                _ => false,
            };
            if !is_harmless {
                return Err(claim.refusal(real, table, &reach));
            }
        }
        Ok(())
    }

    fn claims(&mut self, near: &Location) -> Result<&Claims> {
        self.claims.cover(near, self.warehouse)
    }
}

impl Warehouse {
    /// Refuses a directory for loose output, if it is inside a table's or a warehouse's own.
    pub fn vet_output_directory(&self, directory: &Location) -> Result<()> {
        let (mut ownership, real) = (Ownership::new(self, &Change::default()), real(directory));
        ownership.check_warehouse(&real, Intent::Create)?;
        if let Some(claim) = ownership.claims(&real)?.above(&real).find(|claim| claim.is_managed) {
            return Err(Error::InManagedTable {
                directory: directory.to_string(),
                table: claim.name.clone(),
            });
        }
        ownership.check_roots(&real, real.clone())
    }
}

fn are_skeps(files: &[&ListedFile]) -> bool {
    files.iter().all(|file| file.known_xxh3().is_some())
}

/// Whether a local directory holds anything but plain, visible files.
fn has_others(directory: &Location) -> bool {
    let is_other = |entry: &skep_storage::Entry| {
        entry.kind != skep_storage::EntryKind::File
            || skep_layout::file_name::is_hidden(&entry.name)
    };
    directory.list().is_ok_and(|entries| entries.iter().any(is_other))
}

/// With links and `..` followed, so that two spellings of one place compare equal. A place that this
/// user may not look at stays as it is spelled.
pub(crate) fn real(location: &Location) -> Location {
    let resolved = location.local_path().and_then(|path| disk::resolve(path).ok());
    resolved.map_or_else(|| location.clone(), Location::local)
}

/// [`real`], but for the last name, which may be a link that is meant itself.
fn real_entry(location: &Location) -> Location {
    match location.parent().filter(|_| !location.name().is_empty()) {
        Some(parent) if parent.to_string().is_empty() => {
            real(&Location::local(".")).join(location.name())
        }
        Some(parent) => real(&parent).join(location.name()),
        None => real(location),
    }
}
