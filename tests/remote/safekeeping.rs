//! The trash, undo and load ids of tables in S3.

use std::collections::BTreeMap;

use super::{Lake, table};
use crate::safekeeping::random::{Site, play};
use crate::support::Run;

impl Site for Lake {
    fn skep(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(arguments))
    }

    fn address(&self, path: &str) -> String {
        format!("s3://{}/{path}", self.bucket)
    }

    fn plant(&self, path: &str, content: &str) {
        self.put(path, content);
    }

    fn contents(&self) -> BTreeMap<String, Vec<u8>> {
        let below =
            |top: &'static str| self.keys(top).into_iter().map(move |key| format!("{top}/{key}"));
        below("lake").chain(below("elsewhere")).map(|key| (key.clone(), self.get(&key))).collect()
    }
}

#[test]
#[ignore = "needs SeaweedFS"]
fn no_statement_loses_what_is_not_its_own_and_each_can_be_undone() {
    let commits: usize = (10..14).map(|seed| play(&Lake::new(), seed)).sum();
    assert!(commits >= 12, "only {commits} statements were not refused");
}

#[test]
#[ignore = "needs SeaweedFS"]
fn dropped_objects_wait_in_the_trash_until_gc_or_purge() {
    let lake = Lake::new();
    lake.rows(&format!("{} INSERT INTO t VALUES (2, 'b', '1')", table("")));
    lake.put("t/dt=1/_mine", "theirs");
    lake.rows("DROP TABLE t");
    assert_eq!(lake.keys("t/_skep-trash").len(), 2);
    lake.run("undo t").exits(0);
    assert_eq!(lake.rows("SELECT * FROM t"), ["2,b,1"]);
    lake.rows("TRUNCATE TABLE t");
    lake.run("gc --all").exits(0);
    assert_eq!(lake.keys("t/_skep-trash"), [""; 0]);
    lake.put("t/dt=1/_mine", "theirs");
    lake.rows("INSERT INTO t VALUES (2, 'b', '2'); DROP TABLE t PURGE");
    assert_eq!(lake.keys("t"), ["dt=1/_mine"]);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_load_id_holds_for_a_new_warehouse() {
    let first = Lake::new();
    let load = "load t s3://LAKE/in.csv --append --load-id night";
    first.put("in.csv", "id,v,dt\n2,b,1\n");
    for lake in [&first, &first.neighbour()] {
        lake.rows(&table("EXTERNAL"));
        lake.run(load).exits(0);
        assert_eq!(lake.rows("SELECT * FROM t"), ["2,b,1"]);
    }
    first.put("in.csv", "id,v,dt\n4,b,1\n");
    let third = first.neighbour();
    third.rows(&table("EXTERNAL"));
    third.run(load).exits(2).says("from other content");
}
