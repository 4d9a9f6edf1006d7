use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use skep_engine::{Resources, Session};
use skep_indexer::BuildUnit;
use skep_runtime::{Cluster, Unit, serve};

use super::{INDEXES, orders_with};

/// Runs each unit twice from its JSON, as if the first executor had been lost.
#[derive(Default)]
struct Forgetful(AtomicUsize);

impl Cluster for Forgetful {
    fn run(
        &self,
        kind: &'static str,
        units: Vec<String>,
        _: &Resources,
    ) -> skep_runtime::Result<Vec<String>> {
        assert_eq!(kind, BuildUnit::KIND);
        self.0.fetch_add(units.len(), Ordering::Relaxed);
        let attempt = |unit: &String| serve::<BuildUnit>(unit, &Resources::default());
        Ok(units.iter().inspect(|unit| drop(attempt(unit))).map(attempt).collect())
    }
}

#[test]
fn a_cluster_that_repeats_units_builds_the_same_files() {
    let (local, remote) = (orders_with(INDEXES), orders_with(""));
    let cluster = Arc::new(Forgetful::default());
    let resources = Resources::default().with_cluster(cluster.clone());
    let mut session =
        Session::open_with(remote.path("warehouse").to_str().unwrap(), resources).unwrap();
    session.query(INDEXES).unwrap();
    assert_eq!(cluster.0.load(Ordering::Relaxed), 8);
    for file in local.files("warehouse").iter().filter(|file| file.starts_with("default__")) {
        let [ours, theirs] =
            [&local, &remote].map(|side| std::fs::read(side.path("warehouse").join(file)).unwrap());
        assert!(ours == theirs, "{file}");
    }
    assert_eq!(remote.check(&["--full"]).exits(0).rules(), [""; 0]);
    assert_eq!(remote.files("warehouse/.skep/staging"), [""; 0]);
}
