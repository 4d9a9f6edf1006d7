//! Indexes: their statements, their upkeep in every commit, and their check.

mod check;
mod statements;
mod upkeep;

use skep_indexer::{Freshness, Index};
use skep_layout::IndexSpec;
use skep_metastore::Snapshot;
use skep_planner::index::stored;

use crate::{Error, Result, Session};
pub(crate) use check::check;
pub(crate) use statements::{create, drop, rebuild, show};
pub(crate) use upkeep::{restore, upkeep};

/// The state of one of a table's indexes.
pub(crate) struct Status {
    pub index: IndexSpec,
    pub bytes: u64,
    pub freshness: Freshness,
}

pub(crate) fn statuses(session: &Session, base: &Snapshot) -> Result<Vec<Status>> {
    let status = |index: &IndexSpec| {
        let stored = stored(session.warehouse(), base, index)?;
        let freshness = Index::new(base, index, &stored)?.freshness();
        Ok(Status { index: index.clone(), bytes: stored.bytes(), freshness })
    };
    base.table.spec.indexes.iter().map(status).collect()
}

impl From<skep_indexer::Error> for Error {
    fn from(error: skep_indexer::Error) -> Self {
        match error {
            skep_indexer::Error::Refused(why) => Self::Invalid(why),
            skep_indexer::Error::Storage(cause) => cause.into(),
            other => Self::sorted(Box::new(other)),
        }
    }
}
