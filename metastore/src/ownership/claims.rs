//! Which directories the warehouse's tables read.

use std::collections::{BTreeMap, HashSet};

use skep_layout::partition::parse_directory_name;
use skep_layout::{Column, TableName};
use skep_storage::Location;

use super::real;
use crate::store::{Places, Rows, from_portable};
use crate::{Error, Result, Table, TableId, Warehouse};

/// A table's directory, or that of a partition which was given a location of its own.
pub(super) struct Claim {
    pub table: TableId,
    pub name: TableName,
    pub is_managed: bool,
    location: Location,
    /// Empty for the table's directory.
    partition: String,
    /// The levels of partitions below the directory.
    levels: Vec<Column>,
    /// Partitions that were dropped or lie elsewhere, so that their usual directories are not read.
    unread: HashSet<String>,
}

/// How a claim bears on a directory.
pub(super) enum Reach {
    /// The files in it are the rows of this partition.
    Reads(String),
    /// What is claimed lies further down.
    Below,
}

/// Those of the tables near the directories that have been asked about.
pub(super) struct Claims {
    /// By their real locations, in whose order all that is below a directory follows it.
    by_place: BTreeMap<Location, Vec<Claim>>,
    /// The tables that have been read, or do not count.
    done: HashSet<TableId>,
    covered: HashSet<Location>,
    places: Option<Places>,
}

impl Claims {
    pub fn new(but_for: HashSet<TableId>) -> Self {
        let (by_place, covered) = Default::default();
        Self { by_place, done: but_for, covered, places: None }
    }

    /// Takes in every claim at, above and below a real place.
    pub fn cover(&mut self, place: &Location, warehouse: &Warehouse) -> Result<&Self> {
        let mut upwards = std::iter::successors(Some(place.clone()), Location::parent);
        if upwards.any(|above| self.covered.contains(&above)) {
            return Ok(self);
        }
        warehouse.store.read(|rows| {
            let places = rows.places_since(self.places.take())?;
            for id in self.places.insert(places).tables_near(place) {
                if !self.done.contains(&id)
                    && let Some(table) = rows.table_by_id(id)?.filter(|table| !table.is_view())
                {
                    self.add(&table, rows, &warehouse.location())?;
                }
                self.done.insert(id);
            }
            Ok(())
        })?;
        self.covered.insert(place.clone());
        Ok(self)
    }

    fn add(&mut self, table: &Table, rows: &Rows, root: &Location) -> Result<()> {
        let mut add =
            |claim: Claim| self.by_place.entry(real(&claim.location)).or_default().push(claim);
        let declared = rows.unusual_declarations(table.id)?;
        for (partition, said) in &declared {
            let Some(location) = &said.location else { continue };
            add(Claim {
                partition: partition.clone(),
                location: from_portable(root, location)?,
                levels: Vec::new(),
                ..Claim::of(table)
            });
        }
        add(Claim { unread: declared.into_keys().collect(), ..Claim::of(table) });
        Ok(())
    }

    /// The claims on the directory and on those below it.
    pub fn within<'a>(&'a self, directory: &'a Location) -> impl Iterator<Item = &'a Claim> {
        let below = self.by_place.range(directory..);
        below
            .take_while(|(place, _)| place.relative_to(directory).is_some())
            .flat_map(|(_, all)| all)
    }

    /// The claims on the directory and on those above it.
    pub fn above<'a>(&'a self, directory: &Location) -> impl Iterator<Item = &'a Claim> {
        self.above_with_places(directory).map(|(_, claim)| claim)
    }

    /// Every claim that takes in the directory's files, or any further down.
    pub fn touching<'a>(&'a self, directory: &'a Location) -> Vec<(&'a Claim, Reach)> {
        let from_above = self.above_with_places(directory).filter_map(|(place, claim)| {
            Some((claim, claim.reach(directory.relative_to(place)?)?))
        });
        let own = self.by_place.get(directory).map_or(0, Vec::len);
        let below = self.within(directory).skip(own).map(|claim| (claim, Reach::Below));
        from_above.chain(below).collect()
    }

    fn above_with_places<'a>(
        &'a self,
        directory: &Location,
    ) -> impl Iterator<Item = (&'a Location, &'a Claim)> + use<'a> {
        let places = std::iter::successors(Some(directory.clone()), Location::parent);
        let found = places.filter_map(|place| self.by_place.get_key_value(&place));
        found.flat_map(|(place, claims)| claims.iter().map(move |claim| (place, claim)))
    }
}

impl Claim {
    fn of(table: &Table) -> Self {
        Self {
            table: table.id,
            name: table.name.clone(),
            is_managed: table.owns_files(),
            location: table.location.clone(),
            partition: String::new(),
            levels: table.spec.partition_columns.clone(),
            unread: HashSet::new(),
        }
    }

    /// `None` if the path from the claimed directory leads to none of its partitions.
    fn reach(&self, path: &str) -> Option<Reach> {
        let names: Vec<_> = path.split('/').filter(|name| !name.is_empty()).collect();
        let fits = |(column, name): (&Column, &&str)| parse_directory_name(column, name).is_ok();
        if names.len() > self.levels.len()
            || !self.levels.iter().zip(&names).all(fits)
            || self.unread.contains(path)
        {
            return None;
        }
        let is_partition = names.len() == self.levels.len();
        Some(if is_partition {
            Reach::Reads([&self.partition, path].concat())
        } else {
            Reach::Below
        })
    }

    /// Whether the table was declared before that commit, and so has had the rows without it.
    pub fn predates(&self, commit: Option<u64>, warehouse: &Warehouse) -> Result<bool> {
        let Some(commit) = commit else { return Ok(false) };
        let entries = warehouse.entries(Some(&self.name))?;
        Ok(entries.iter().all(|entry| entry.table != self.table || entry.id < commit))
    }

    pub fn refusal(&self, place: &Location, writer: &Table, reach: &Reach) -> Error {
        let location = place.to_string();
        if self.table != writer.id {
            return Error::OthersFiles { location, table: self.name.clone() };
        }
        let partition = match reach {
            Reach::Reads(partition) => partition,
            Reach::Below => &self.partition,
        };
        let other = match partition.as_str() {
            "" => format!("the other partitions of {}", self.name),
            _ => format!("partition {partition} of {}", self.name),
        };
        Error::Overlap { location, other }
    }
}
