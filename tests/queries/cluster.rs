//! A bucket join on a stand-in for a cluster, which does each unit twice from its description.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use itertools::Itertools;
use skep_engine::arrow::util::display::array_value_to_string;
use skep_engine::{JoinUnit, Resources, Session};
use skep_runtime::{Cluster, serve};

use crate::support::Sandbox;

#[derive(Default)]
struct Twice(AtomicUsize);

impl Cluster for Twice {
    fn run(
        &self,
        _: &'static str,
        units: Vec<String>,
        _: &Resources,
    ) -> skep_runtime::Result<Vec<String>> {
        let attempt = |unit: &String| serve::<JoinUnit>(unit, &Resources::default()).unwrap();
        let outputs = units.iter().inspect(|unit| drop(attempt(unit))).map(attempt).collect_vec();
        self.0.fetch_add(outputs.iter().filter(|output| *output != "null").count(), Relaxed);
        Ok(outputs)
    }
}

#[test]
fn a_bucket_join_on_a_cluster_gives_the_local_rows() {
    let sandbox = Sandbox::with(
        "CREATE TABLE a (k INT, s STRING) CLUSTERED BY (k) SORTED BY (k) INTO 4 BUCKETS;
         CREATE TABLE b (k INT) CLUSTERED BY (k) SORTED BY (k) INTO 2 BUCKETS;
         INSERT INTO a VALUES (1, 'x'), (2, 'y'), (2, 'x'), (3, 'z'), (4, 'x');
         INSERT INTO b VALUES (1), (2), (5)",
    );
    let cluster = Arc::new(Twice::default());
    let resources = Resources::default().with_cluster(cluster.clone());
    let mut session =
        Session::open_with(sandbox.path("warehouse").to_str().unwrap(), resources).unwrap();
    for (query, expected, units) in [
        ("SELECT count(*) FROM a JOIN b ON a.k = b.k GROUP BY upper(s) ORDER BY 1", "1 2", 2),
        ("SELECT a.k FROM a LEFT JOIN b ON a.k = b.k WHERE b.k IS NULL ORDER BY a.k", "3 4", 2),
        (
            "SELECT count(*) FROM a JOIN b ON a.k = b.k WHERE s < string(current_timestamp())",
            "0",
            0,
        ),
    ] {
        let batches = session.query(query).unwrap().batches;
        let cells =
            batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| (batch, row)));
        let found = cells
            .map(|(batch, row)| array_value_to_string(batch.column(0), row).unwrap())
            .join(" ");
        assert_eq!((found.as_str(), cluster.0.swap(0, Relaxed)), (expected, units), "{query}");
    }
    assert_eq!(sandbox.files("warehouse/.skep/spill"), [""; 0]);
}
