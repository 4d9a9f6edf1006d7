//! Indexes: their statements, their upkeep in every commit, their check, and their use in queries.

mod check;
mod conditions;
mod selection;
mod statements;
mod summaries;
mod upkeep;

pub(crate) use check::check;
pub(crate) use selection::select;
use skep_indexer::{Freshness, Index};
use skep_layout::IndexSpec;
use skep_metastore::Snapshot;
pub(crate) use statements::{create, drop, rebuild, show};
pub(crate) use summaries::rewrite;
pub(crate) use upkeep::{restore, upkeep};

use crate::{Error, Result, Session};

/// The state of one of a table's indexes.
pub(crate) struct Status {
    pub index: IndexSpec,
    pub bytes: u64,
    pub freshness: Freshness,
}

pub(crate) fn statuses(session: &Session, base: &Snapshot) -> Result<Vec<Status>> {
    let status = |index: &IndexSpec| {
        let stored = stored(session, base, index)?;
        let freshness = Index::new(base, index, &stored)?.freshness();
        Ok(Status { index: index.clone(), bytes: stored.bytes(), freshness })
    };
    base.table.spec.indexes.iter().map(status).collect()
}

/// The index table, as far as it concerns the chosen partitions of its table.
fn stored(session: &Session, base: &Snapshot, index: &IndexSpec) -> Result<Snapshot> {
    let wanted = |values: &[_]| base.is_complete() || base.partition(values).is_some();
    Ok(session.warehouse().snapshot_where(&index.table, wanted)?)
}

impl From<skep_indexer::Error> for Error {
    fn from(error: skep_indexer::Error) -> Self {
        match error {
            skep_indexer::Error::Refused(why) => Self::Invalid(why),
            skep_indexer::Error::Storage(cause) => cause.into(),
            other => Self::Failed(other.into()),
        }
    }
}
