//! A check's units, sent as JSON and each run twice, as a cluster may do.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use skep_engine::Session;
use skep_engine::check::CheckOptions;
use skep_keystore::{ProbeUnit, RangeUnit};
use skep_runtime::{Cluster, Resources, Unit, serve};
use skep_validator::ScanUnit;
use skep_validator::keys::{CompareUnit, SpreadUnit, SummariseUnit};

use super::*;

#[derive(Default)]
struct Repeating {
    kinds: Mutex<BTreeSet<&'static str>>,
}

impl Cluster for Repeating {
    fn run(
        &self,
        kind: &'static str,
        units: Vec<String>,
        _: &Resources,
    ) -> skep_runtime::Result<Vec<String>> {
        self.kinds.lock().unwrap().insert(kind);
        let server = match kind {
            ScanUnit::KIND => serve::<ScanUnit>,
            SummariseUnit::KIND => serve::<SummariseUnit>,
            RangeUnit::KIND => serve::<RangeUnit>,
            ProbeUnit::KIND => serve::<ProbeUnit>,
            SpreadUnit::KIND => serve::<SpreadUnit>,
            _ => serve::<CompareUnit>,
        };
        let run = |unit: &String| server(unit, &Resources::new(1, 64 << 20));
        Ok(units.iter().inspect(|unit| drop(run(unit))).map(run).collect())
    }
}

#[test]
fn a_cluster_finds_what_the_threads_find() {
    let layout = "PARTITIONED BY (dt DATE) CLUSTERED BY (k) SORTED BY (k) INTO 2 BUCKETS";
    let files = [
        ("dt=2024-01-01/000000_0", r"\N 2 4"),
        ("dt=2024-01-01/000001_0", "3 1"),
        ("dt=2024-01-02/000000_0", "2 5"),
        ("dt=2024-01-02/000001_0.gz", "damaged"),
    ];
    let ddl = text_table("k INT, PRIMARY KEY (k) DISABLE NOVALIDATE", layout, VERSION_1);
    let (sandbox, cluster) = (table_over(&ddl, &files), Arc::new(Repeating::default()));
    let resources = Resources::default().with_cluster(cluster.clone());
    let session = Session::open_with(sandbox.path("warehouse").to_str().unwrap(), resources);
    let checked = session.unwrap().check(&[], &CheckOptions::default()).unwrap();
    assert_eq!(cluster.kinds.lock().unwrap().len(), 6);

    let local = sandbox.check(&["--full"]);
    assert_eq!(local.rules().len(), 5, "{local}");
    assert_eq!(serde_json::json!(checked[0].findings), local.json()["findings"]);
}
