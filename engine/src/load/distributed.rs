//! A load whose inputs a cluster's executors read.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skep_ingest::{Inferred, Inputs, Portion, PortionRead, ReadTotals};
use skep_metastore::{Snapshot, Transaction};
use skep_runtime::{Resources, Unit};
use skep_writer::{Destination, Plan, Request, Routed};

use super::recipe::Recipe;
use super::{LoadOptions, take, with_target};
use crate::{Error, Result, Session};

/// Reads one portion of the inputs, and packs its rows by partition and bucket.
#[derive(Serialize, Deserialize)]
pub struct LoadUnit {
    portion: Portion,
    destination: Arc<Destination>,
    expressions: Arc<Expressions>,
}

/// What a [`Recipe`] is made from.
#[derive(Clone, Serialize, Deserialize)]
struct Expressions {
    derive: Vec<(String, String)>,
    filter: Option<String>,
    delete_when: Option<String>,
    keep_latest: Option<String>,
    inferred: Inferred,
}

impl Unit for LoadUnit {
    const KIND: &'static str = "load";
    type Output = (Routed, PortionRead);
    type Error = Error;

    fn run(self, resources: &Resources) -> Result<Self::Output> {
        let Expressions { derive, filter, delete_when, keep_latest, inferred } =
            Arc::unwrap_or_clone(self.expressions);
        let options =
            LoadOptions { derive, filter, delete_when, keep_latest, ..LoadOptions::default() };
        let recipe = Recipe { inferred, ..Recipe::new(&options)? };
        let (inputs, to) = (self.portion.open(resources), &*self.destination);
        to.route(resources, |intake| {
            with_target(&to.table.spec, &to.request, Some(&recipe), |target, shaper| {
                inputs
                    .read_portion(target, (shaper, &to.shared), |rows| take(intake, &inputs, rows))
            })
        })
    }
}

/// The writer's verdict is the caller's to locate.
pub(super) fn read<'a>(
    session: &Session,
    inputs: &Inputs,
    snapshot: &'a Snapshot,
    (request, recipe): (Request, &Recipe),
    transaction: &Transaction,
) -> Result<(skep_writer::Result<Plan<'a>>, ReadTotals)> {
    let (resources, bytes) =
        (session.resources(), inputs.files().map(|(.., stamp)| stamp.size).sum());
    let destination =
        Arc::new(Destination::new(snapshot, request, transaction.scratch()?, bytes, resources)?);
    let LoadOptions { derive, filter, delete_when, keep_latest, .. } = recipe.options.clone();
    let expressions = Arc::new(Expressions {
        derive,
        filter,
        delete_when,
        keep_latest,
        inferred: recipe.inferred.clone(),
    });
    with_target(&snapshot.table.spec, &destination.request, Some(recipe), |target, _| {
        let unit = |portion| LoadUnit {
            portion,
            destination: Arc::clone(&destination),
            expressions: Arc::clone(&expressions),
        };
        let _progress = resources.progress("reading on the cluster", None);
        let (routed, read) = resources
            .distribute(inputs.portions(target)?.into_iter().map(unit).collect())?
            .into_iter()
            .unzip();
        let totals = inputs.join_portions(target, read)?;
        Ok((destination.plan(snapshot, routed, resources), totals))
    })
}
