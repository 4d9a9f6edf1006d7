//! Nodes that are absent, silent or lost.

use std::net::TcpListener;
use std::time::Duration;

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process};

use super::nodes::{Node, Nodes, free_port};
use crate::support::Sandbox;

/// Stops a node for as long as `meanwhile` takes.
pub fn pause(node: &Node, meanwhile: impl FnOnce()) {
    kill_process(Pid::from_child(&node.0), Signal::STOP).unwrap();
    meanwhile();
    kill_process(Pid::from_child(&node.0), Signal::CONT).unwrap();
}

const LOAD: [&str; 3] = ["load", "t", "in.csv"];

fn to_load() -> Sandbox {
    let sandbox =
        Sandbox::with("CREATE TABLE t (id INT PRIMARY KEY) CLUSTERED BY (id) INTO 8 BUCKETS");
    sandbox.write("in.csv", format!("id\n{}\n", (0..100_000).join("\n")));
    sandbox
}

#[test]
fn an_absent_a_silent_and_an_empty_cluster_are_named_and_change_nothing() {
    let (silent, empty) = (TcpListener::bind("127.0.0.1:0").unwrap(), Nodes::start(0));
    let absent = format!("df://127.0.0.1:{}", free_port());
    std::thread::scope(|scope| {
        for (url, cause) in [
            (absent, "does not answer"),
            (format!("df://{}", silent.local_addr().unwrap()), "does not answer"),
            (empty.url.clone(), "no executors"),
        ] {
            scope.spawn(move || {
                let sandbox = to_load();
                sandbox
                    .run(&[&LOAD[..], &["--cluster", &url]].concat())
                    .exits(2)
                    .says(&url)
                    .says(cause);
                assert!(sandbox.files("warehouse/t").is_empty());
            });
        }
    });
}

#[test]
fn a_scheduler_that_misses_a_poll_and_an_executor_that_is_killed_do_not_end_a_job() {
    let (mut nodes, sandbox, mut faults) = (Nodes::start(2), to_load(), 0);
    let loaded =
        nodes.disturb(&mut nodes.command(&sandbox, &LOAD), &["load", "write"], |nodes, host| {
            faults += 1;
            match faults {
                1 => pause(&nodes.scheduler, || std::thread::sleep(Duration::from_millis(4500))),
                _ => nodes.replace(host),
            }
        });
    loaded.exits(0);
    assert_eq!(sandbox.rows("SELECT count(*), sum(id) FROM t"), ["100000,4999950000"]);
}

#[test]
fn a_lost_scheduler_is_an_error_and_what_a_killed_job_left_is_swept() {
    let (mut nodes, sandbox) = (Nodes::start(1), to_load());
    let lost = nodes.disturb(&mut nodes.command(&sandbox, &LOAD), &["write"], |nodes, _| {
        nodes.scheduler.0.kill().unwrap()
    });
    lost.exits(2).says(&nodes.url);
    assert!(
        sandbox.files("warehouse/t").is_empty() && sandbox.rows("SELECT count(*) FROM t") == ["0"]
    );

    let mut nodes = Nodes::start(1);
    let arguments = [&LOAD[..], &["--staging", "shared"]].concat();
    let mut killed = Node(nodes.command(&sandbox, &arguments).spawn().unwrap());
    while sandbox.files("shared").is_empty() {
        assert!(killed.0.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(5));
    }
    drop(killed);
    assert!(!sandbox.files("shared").is_empty());
    nodes.run(nodes.command(&sandbox, &arguments), &["write"]).exits(0);
    assert_eq!(sandbox.files("shared"), [""; 0]);
}
