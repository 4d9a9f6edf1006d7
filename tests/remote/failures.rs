//! Servers that fail, processes that are killed, and warehouses that share a table.

use std::net::TcpListener;
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use super::proxy::Fate;
use super::server::{self, Server};
use super::{Lake, noise, table};
use crate::support::Run;

const OVERWRITE: [&str; 4] = ["load", "t", "new.csv", "--overwrite"];
const SHOW: &str = "SELECT id, substr(v, 1, 3), dt FROM t ORDER BY id";
const OLD: [&str; 2] = ["1,old,1", "7,old,1"];
const NEW: [&str; 3] = ["3,new,1", "4,new,1", "5,new,2"];

/// One of the new files is uploaded in parts, and one old file has a name that no new one takes.
fn filled() -> Lake {
    let lake = Lake::new();
    lake.sandbox
        .write("new.csv", format!("id,v,dt\n3,new{},1\n4,new,1\n5,new,2\n", noise(1_100_000)));
    lake.rows(&format!(
        "{} ALTER TABLE t SET TBLPROPERTIES ('skep.append'='copy');
         INSERT INTO t VALUES (1, 'old', '1'); INSERT INTO t VALUES (7, 'old', '1')",
        table("")
    ));
    lake
}

/// Starts a command, and lets its requests through until one is to be held back.
/// `None` if it ends before that.
fn held_at(
    lake: &Lake,
    arguments: &[&str],
    mut is_held: impl FnMut(&str) -> bool + Send + 'static,
) -> Option<Child> {
    let (sender, held) = mpsc::channel();
    let mut is_holding = false;
    lake.proxy.decide(move |request| {
        is_holding = is_holding || is_held(request);
        if !is_holding {
            return Fate::Pass;
        }
        sender.send(()).ok();
        Fate::Stalled
    });
    let mut child =
        lake.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while held.recv_timeout(Duration::from_millis(10)).is_err() {
        if let Some(status) = child.try_wait().unwrap() {
            assert!(status.success());
            return None;
        }
    }
    Some(child)
}

fn kill(lake: &Lake, mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
    lake.proxy.pass_all();
}

fn nth(position: usize) -> impl FnMut(&str) -> bool {
    let mut seen = 0..;
    move |_| seen.next() == Some(position)
}

fn writes_data(request: &str) -> bool {
    request.starts_with("PUT")
        && request.contains("/00000")
        && !["uploadId", "_skep-trash"].iter().any(|other| request.contains(other))
}

#[track_caller]
fn assert_tidy(lake: &Lake, files: usize) {
    // Only a load that has landed leaves the three old files in the trash.
    let trash = if files == 4 { 3 } else { 0 };
    assert_eq!(lake.keys("t").len(), files + trash, "{:?}", lake.keys("t"));
    assert_eq!(lake.sandbox.files("warehouse/.skep/staging"), [""; 0]);
    lake.run("check t --full").exits(0);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_load_that_is_killed_at_any_request_leaves_all_old_or_all_new_rows() {
    let mut landed = Vec::new();
    let mut lake = filled();
    for step in 0.. {
        let Some(child) = held_at(&lake, &OVERWRITE, nth(step)) else { break };
        kill(&lake, child);
        let rows = lake.rows(SHOW);
        assert!(rows == OLD || rows == NEW, "request {step}: {rows:?}");
        landed.push(rows == NEW);
        assert_tidy(&lake, if rows == NEW { 4 } else { 3 });
        if rows == NEW {
            lake = filled();
        }
    }
    assert!(landed.is_sorted() && landed.contains(&false) && landed.contains(&true), "{landed:?}");
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_recovery_that_is_killed_again_and_again_ends_with_the_new_rows() {
    let lake = filled();
    kill(&lake, held_at(&lake, &OVERWRITE, writes_data).unwrap());
    let mut kills = 0;
    while let Some(child) = held_at(&lake, &["sql", "-e", "SHOW TABLES"], nth(kills)) {
        kill(&lake, child);
        kills += 1;
    }
    assert!(kills > 5);
    lake.proxy.pass_all();
    assert_eq!(lake.rows(SHOW), NEW);
    assert_tidy(&lake, 4);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn refusals_and_cut_connections_lose_nothing() {
    for fault in [Fate::Unavailable, Fate::Dropped, Fate::Unanswered, Fate::CutShort] {
        let lake = filled();
        // Each request fails when it is first sent.
        let mut failed = std::collections::HashSet::new();
        lake.proxy.decide(move |request| match failed.insert(request.to_owned()) {
            true => fault,
            false => Fate::Pass,
        });
        Run::of(&mut lake.command(&OVERWRITE)).exits(0);
        assert_eq!(lake.rows(SHOW), NEW, "{fault:?}");
        assert_tidy(&lake, 4);
    }
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_server_that_goes_down_in_a_commit_delays_it_until_the_next_command() {
    let lake = filled();
    lake.proxy.decide(|request| if writes_data(request) { Fate::Unavailable } else { Fate::Pass });
    Run::of(&mut lake.command(&OVERWRITE))
        .exits(2)
        .says("committed but not yet in place")
        .says("503");
    lake.proxy.pass_all();
    lake.try_sql(SHOW).says("finished an interrupted commit").prints(&NEW.join("\n"));
    assert_tidy(&lake, 4);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn another_warehouse_neither_reads_nor_writes_in_the_middle_of_a_commit() {
    let lake = filled();
    let neighbour = lake.neighbour();
    neighbour.rows(&table("EXTERNAL"));
    kill(&lake, held_at(&lake, &OVERWRITE, writes_data).unwrap());
    let insert = "INSERT INTO t VALUES (6, 'own', '2')";
    for statement in [SHOW, insert] {
        let impatient = neighbour.try_sql(&format!("SET skep.lock.timeout=0; {statement}"));
        impatient
            .exits(2)
            .says("/t/_skep.lock")
            .says(lake.sandbox.path("warehouse").to_str().unwrap());
    }
    lake.rows("SHOW TABLES");
    assert_eq!(neighbour.rows(&format!("{insert}; {SHOW}")), [&NEW[..], &["6,own,2"]].concat());
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_lock_that_is_taken_during_a_write_stops_its_commit() {
    let lake = filled();
    let lock = format!("{}/t/_skep.lock", lake.bucket);
    lake.proxy.decide(move |request| {
        if request.starts_with("PUT") && request.contains("_skep.lock") {
            Server::shared().put(&lock, b"commit 1 of elsewhere");
        }
        Fate::Pass
    });
    let insert = lake.try_sql("SET skep.lock.timeout=0; INSERT INTO t VALUES (6, 'own', '2')");
    insert.exits(2).says("commit 1 of elsewhere");
    assert_eq!(lake.get("t/_skep.lock"), b"commit 1 of elsewhere");
    assert_eq!(lake.keys("t/dt=2"), [""; 0]);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn recovery_does_not_overwrite_what_another_program_wrote_since() {
    let lake = filled();
    kill(&lake, held_at(&lake, &OVERWRITE, writes_data).unwrap());
    lake.put("t/dt=1/000000_0", "8\x01theirs\n");
    lake.try_sql(SHOW).exits(2).says("000000_0 has changed");
    lake.run("repair t --accept").exits(0);
    assert_eq!(lake.get("t/dt=1/000000_0"), b"8\x01theirs\n");
    assert_eq!(lake.sandbox.files("warehouse/.skep/kept").len(), 4);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn an_object_that_is_replaced_between_listing_and_reading_fails_the_query() {
    let lake = filled();
    let object = format!("{}/t/dt=1/000001_0", lake.bucket);
    lake.proxy.decide(move |request| {
        if request.contains("/000001_0 ") {
            Server::shared().put(&object, b"9\x01odd\n");
        }
        Fate::Pass
    });
    lake.try_sql(SHOW).exits(2).says("000001_0 changed while skep was using it");
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_server_that_cannot_be_used_is_named_and_nothing_changes() {
    let lake = filled();
    let address = format!("http://127.0.0.1:{}", lake.proxy.port);
    let load_with = |name, value: &str| Run::of(lake.command(&OVERWRITE).env(name, value)).exits(2);

    let refused = load_with("AWS_SECRET_ACCESS_KEY", "wrong-secret").says(&address).says("403");
    assert!(!refused.stderr.contains(server::KEY) && !refused.stderr.contains("wrong-secret"));
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    load_with("AWS_ENDPOINT_URL", &format!("http://{closed}")).says(&closed.to_string());
    load_with("AWS_ENDPOINT_URL", "127.0.0.1 9000").says("AWS_ENDPOINT_URL is not a URL");
    load_with("AWS_ACCESS_KEY_ID", "dummy-key\r").says("AWS_ACCESS_KEY_ID holds");
    let missing = lake.try_sql("CREATE TABLE u (id INT) LOCATION 's3://absent/u'");
    missing.exits(2).says("s3://absent/u").says("NoSuchBucket");
    lake.proxy.decide(|_| Fate::Stalled);
    load_with("AWS_TIMEOUT", "100ms").says(&address).says("timed out");

    lake.proxy.pass_all();
    assert_eq!(lake.rows(SHOW), OLD);
    assert_eq!(lake.rows("SHOW TABLES"), ["t"]);
    let metastore = std::fs::read(lake.sandbox.path("warehouse/.skep/metastore.db")).unwrap();
    assert!(!String::from_utf8_lossy(&metastore).contains("dummy-"));
}
