//! Changes directories in S3, which has no swap: new objects are put in place, then old ones deleted.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use skep_runtime::Resources;
use skep_storage::s3::{self, Upload};
use skep_storage::{Location, Stamp};

use super::inventory::{Fate, Inventory};
use super::step::Attempt;
use crate::{Error, Result, TableId, Warehouse};

/// A step of the journal.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Objects {
    pub target: Location,
    /// Where those that are set aside were copied, in the same bucket.
    pub kept: Location,
    /// The objects that go, unless somebody has changed them.
    pub old: Inventory,
    pub new: Vec<NewObject>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct NewObject {
    pub table: TableId,
    pub partition: String,
    pub name: String,
    /// Below the warehouse, or in a cluster's staging. It stays until the commit is finished.
    pub staged: Location,
    pub xxh3: u64,
    /// A large file was sent before the commit point, and lacks only the last request.
    pub upload: Option<Upload>,
}

impl Warehouse {
    /// Gives each new object with its stamp.
    pub(super) fn change_objects<'a>(
        &self,
        steps: &[&'a Objects],
        attempt: Attempt,
    ) -> Result<Vec<(&'a NewObject, Stamp)>> {
        // Stopping here would leave outside readers a mixture for longer.
        let resources = self.resources.uninterrupted().for_requests();
        let new: Vec<_> =
            steps.iter().flat_map(|step| step.new.iter().map(move |new| (*step, new))).collect();
        let in_place = match attempt {
            Attempt::First => vec![None; new.len()],
            Attempt::Recovery => {
                resources.run_units(&new, |(step, new)| self.already_placed(step, new))?
            }
        };
        resources.run_units(steps, |step| self.confirm_kept(step, attempt, &resources))?;
        let placed = resources.run_units(new.iter().zip(in_place), |((step, new), stamp)| {
            let stamp = stamp.map_or_else(|| self.place(step, new, &resources), Ok)?;
            Result::<_>::Ok((*new, stamp))
        })?;
        resources.run_units(steps, |step| delete_old(step))?;
        Ok(placed)
    }

    fn staged(&self, new: &NewObject) -> Location {
        new.staged
            .local_path()
            .map_or_else(|| new.staged.clone(), |path| Location::local(self.root().join(path)))
    }

    /// An object that is neither the old one nor the new one stops the recovery.
    fn already_placed(&self, step: &Objects, new: &NewObject) -> Result<Option<Stamp>> {
        let (target, staged) = (step.target.join(&new.name), self.staged(new));
        let is_old = |stamp: &Stamp| step.old.get(&new.name).is_some_and(|old| old.stamp == *stamp);
        let found = s3::find(&target)?.filter(|stamp| !is_old(stamp));
        let holder = if found.is_some() { target } else { staged };
        if holder.open(found.as_ref())?.xxh3()? == new.xxh3 {
            return Ok(found);
        }
        let directory = holder.parent().unwrap_or(holder).to_string();
        Err(Error::CannotRecover { directory, difference: format!("{} has changed", new.name) })
    }

    /// A journal of format 1 was written before its strays were copied.
    fn confirm_kept(&self, step: &Objects, attempt: Attempt, resources: &Resources) -> Result<()> {
        for (path, old) in step.old.iter().filter(|(_, old)| old.fate == Fate::SetAside) {
            let (from, to) = (step.target.join(path), step.kept.join(path));
            if attempt == Attempt::Recovery
                && s3::find(&to)?.is_none()
                && s3::find(&from)? == Some(old.stamp)
            {
                s3::copy(&from, &old.stamp, &to, resources)?;
            }
            self.resources.notice(format!("moved aside rather than deleted: {to}"));
        }
        Ok(())
    }

    fn place(&self, step: &Objects, new: &NewObject, resources: &Resources) -> Result<Stamp> {
        let target = step.target.join(&new.name);
        let open = || self.staged(new).open(None);
        let Some(upload) = &new.upload else {
            let file = open()?;
            return Ok(s3::put(&target, file.read_range(0..file.len())?)?);
        };
        if let Some(stamp) = upload.complete()? {
            return Ok(stamp);
        }
        // It has expired, or it was completed and the answer was lost.
        let again = Upload::begin(target.clone())?.send(&open()?, resources)?;
        Ok(again.complete()?.ok_or(skep_storage::Error::Changed { location: target })?)
    }
}

fn delete_old(step: &Objects) -> Result<()> {
    let mut old: BTreeMap<_, _> =
        step.old.iter().map(|(path, old)| (path.as_str(), old.stamp)).collect();
    for new in &step.new {
        old.remove(new.name.as_str());
    }
    if old.is_empty() {
        return Ok(());
    }
    // Below a table's own directory lies its whole trash.
    let found = match old.keys().any(|path| path.contains('/')) {
        true => s3::list_below(&step.target)?,
        false => step.target.list()?.into_iter().map(|entry| (entry.name, entry.stamp)).collect(),
    };
    let unchanged = found.iter().filter(|(path, stamp)| old.get(path.as_str()) == Some(stamp));
    s3::delete(&step.target, &unchanged.map(|(path, _)| path.as_str()).collect::<Vec<_>>())?;
    let inner = old
        .keys()
        .flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end]))
        .collect::<BTreeSet<_>>();
    let levels = std::iter::successors(Some(step.target.clone()), Location::parent);
    let levels = levels.take_while(|level| step.new.is_empty() && level.name().contains('='));
    for emptied in inner.into_iter().rev().map(|path| step.target.join(path)).chain(levels) {
        // A marker that stays holds no rows, and must not hold up the commit.
        drop(s3::delete_markers(&emptied));
    }
    Ok(())
}
