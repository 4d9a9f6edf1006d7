//! A scheduler, three executors and a coordinator on hosts that share nothing but an S3 server.
//! The executors' one root is the bucket, so they cannot use the disk that the hosts do have in common.

use std::process::Command;
use std::rc::Rc;

use itertools::Itertools;

use super::network::Network;
use super::nodes::Nodes;
use crate::remote::server::{KEY, SECRET, Server};
use crate::support::{Run, Sandbox};

const COORDINATOR: usize = 4;
const TABLES: &str = "
    CREATE TABLE orders (id BIGINT PRIMARY KEY, user_id BIGINT, amount INT, note STRING) PARTITIONED BY (dt INT)
        CLUSTERED BY (user_id) SORTED BY (user_id, id) INTO 8 BUCKETS;
    CREATE TABLE users (user_id BIGINT, city INT) CLUSTERED BY (user_id) SORTED BY (user_id) INTO 4 BUCKETS;
    INSERT INTO users SELECT pos, pos % 2 FROM (SELECT posexplode(split(space(999), ' ')) AS (pos, x)) z";
const JOIN: &str = "SELECT city, count(*), sum(amount) FROM orders o JOIN users u ON o.user_id = u.user_id GROUP BY city ORDER BY city";
const INDEX: &str = "CREATE INDEX by_id ON TABLE orders (id) AS 'COMPACT'";
const LOAD_PHASES: [&str; 7] =
    ["cut", "load", "load-keys", "write", "key-summary", "key-range", "upload"];

struct Site {
    nodes: Nodes,
    network: Rc<Network>,
    sandbox: Sandbox,
    bucket: String,
}

fn skep_on(network: &Network, host: usize, home: &Sandbox) -> Command {
    let mut command = network.skep_on(host, home);
    command
        .env("AWS_ENDPOINT_URL", &network.s3_endpoint)
        .env("AWS_ACCESS_KEY_ID", KEY)
        .env("AWS_SECRET_ACCESS_KEY", SECRET)
        .env("NO_PROXY", "*");
    command
}

fn orders(count: u64) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let order = |id| {
        format!(
            "{id},{},{},{:032x} {:032x},{}\n",
            id % 1000,
            id % 7,
            random.u128(..),
            random.u128(..),
            id % 3
        )
    };
    format!("id,user_id,amount,note,dt\n{}", (0..count).map(order).join(""))
}

impl Site {
    fn with(input: &str) -> Self {
        let (bucket, network) =
            (Server::shared().new_bucket(), Rc::new(Network::new(5, Server::shared().s3_port)));
        let hosts = Rc::clone(&network);
        let nodes = Nodes::on(
            Box::new(move |home, host| (skep_on(&hosts, host, home), Network::address(host))),
            &format!("s3://{bucket}"),
            3,
        );
        Server::shared().put(&format!("{bucket}/orders/0.csv"), input.as_bytes());
        let site = Self { nodes, network, sandbox: Sandbox::new(), bucket };
        Run::of(&mut site.sql(&format!(
            "CREATE DATABASE lake LOCATION 's3://{}/lake'; USE lake; {TABLES}",
            site.bucket
        )))
        .exits(0);
        site
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = skep_on(&self.network, COORDINATOR, &self.sandbox);
        command
            .args([
                "--cluster",
                &self.nodes.url,
                "--staging",
                &format!("s3://{}/staging", self.bucket),
            ])
            .args(arguments);
        command
    }

    fn sql(&self, script: &str) -> Command {
        self.command(&["sql", "--format", "csv", "-e", script])
    }

    fn load(&self) -> Command {
        self.command(&["load", "lake.orders", &format!("s3://{}/orders/", self.bucket)])
    }
}

/// `fault` is called as each phase starts, with a host that has one of its units.
fn main_job(fault: impl Fn(&mut Nodes, &Network, usize)) {
    const ORDERS: u64 = 20_000;
    let input = orders(ORDERS);
    let (mut site, local) =
        (Site::with(&input), Sandbox::with(&format!("CREATE DATABASE lake; USE lake; {TABLES}")));
    let run = |site: &mut Site, mut command: Command, phases: &[&str]| {
        site.nodes.disturb(&mut command, phases, |nodes, host| fault(nodes, &site.network, host))
    };
    local.write("orders.csv", input);
    local.run(&["load", "lake.orders", "orders.csv"]).exits(0);
    local.sql(&format!("USE lake; {INDEX}"));

    let load = site.load();
    run(&mut site, load, &LOAD_PHASES).exits(0);
    let (server, bucket) = (Server::shared(), site.bucket.clone());
    let files = local.files("warehouse/lake.db/orders");
    assert_eq!((files.len(), server.files_below(&format!("{bucket}/lake/orders"))), (24, files));
    let index = site.sql(&format!("USE lake; {INDEX}"));
    run(&mut site, index, &["index"]).exits(0);
    for query in [
        "SELECT * FROM lake.orders ORDER BY id",
        "SELECT id, `_offsets` FROM lake.lake__orders_by_id__ ORDER BY id",
    ] {
        assert!(Run::of(&mut site.sql(query)).exits(0).stdout == local.sql(query), "{query}");
    }
    let join = site.sql(&format!("USE lake; {JOIN}"));
    let total = |city| (0..ORDERS).filter(|id| id % 2 == city).map(|id| id % 7).sum::<u64>();
    let expected = [0, 1].map(|city| format!("{city},{},{}", ORDERS / 2, total(city)));
    assert_eq!(
        run(&mut site, join, &["query"]).exits(0).stdout.lines().skip(1).collect_vec(),
        expected
    );

    let (from, to) = ("orders/dt=1/000001_0", "orders/dt=1/000002_0");
    server.put(&format!("{bucket}/lake/{to}"), &server.get(&format!("{bucket}/lake/{from}")));
    std::fs::copy(
        local.path(&format!("warehouse/lake.db/{from}")),
        local.path(&format!("warehouse/lake.db/{to}")),
    )
    .unwrap();
    let check = site.command(&["check", "lake.orders", "--full", "--format", "json"]);
    let (ours, theirs) = (
        run(&mut site, check, &["check", "key-spread", "key-compare"]).exits(1),
        local.check(&["lake.orders", "--full"]),
    );
    let counts = |run: &Run| {
        run.json()["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| format!("{} {} {}", it["rule"], it["file"], it["count"]))
            .collect_vec()
    };
    assert_eq!(counts(&ours), counts(&theirs));
    assert!(
        ["duplicate-key", "misplaced-row"]
            .iter()
            .all(|rule| ours.rules().iter().any(|found| found == rule))
    );
}

#[test]
#[ignore = "needs SeaweedFS, and root for network namespaces"]
fn a_load_an_index_a_join_and_a_check_equal_the_local_ones() {
    main_job(|_, _, _| {});
}

#[test]
#[ignore = "needs SeaweedFS, and root for network namespaces"]
fn they_do_when_an_executor_is_killed_in_each_phase() {
    main_job(|nodes, _, host| nodes.replace(host));
}

#[test]
#[ignore = "needs SeaweedFS, and root for network namespaces"]
fn they_do_when_an_executor_is_cut_off_in_each_phase() {
    main_job(|_, network, lost| (1..=3).for_each(|host| network.set_connected(host, host != lost)));
}

#[test]
#[ignore = "needs SeaweedFS, and root for network namespaces"]
fn staging_keeps_only_key_summaries_and_those_go_with_their_table() {
    let mut site = Site::with(&orders(100));
    site.nodes.run(site.load(), &["upload"]).exits(0);
    let staged = || Server::shared().files_below(&format!("{}/staging", site.bucket));
    assert!(
        !staged().is_empty()
            && staged().iter().all(|file| !file.ends_with("run") && !file.ends_with("_0")),
        "{:?}",
        staged()
    );
    Run::of(
        &mut site.sql(
            "USE lake; DROP TABLE orders PURGE; SELECT max(city) FROM users WHERE user_id > 1",
        ),
    )
    .exits(0);
    assert_eq!(staged(), [""; 0]);
}

mod long {
    use std::time::Duration;

    use super::*;

    /// In ticks. It can be read until the process has been waited for.
    fn processor_time(process: &std::process::Child) -> (u64, bool) {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.id())).unwrap();
        let fields = stat.rsplit(") ").next().unwrap().split(' ').collect_vec();
        (fields[11..=12].iter().map(|ticks| ticks.parse::<u64>().unwrap()).sum(), fields[0] == "Z")
    }

    #[test]
    #[ignore = "a measurement; docs/cluster.md has the command"]
    fn the_share_of_the_coordinator_in_a_load() {
        let (million, mut shares) = (orders(1_000_000), Vec::new());
        for millions in [5, 50] {
            let (site, mut input) = (Site::with(&orders(1)), 0);
            for part in 1000..1000 + millions {
                // The part's number leads each id, so that none repeats.
                let text = million.trim_end().replace('\n', &format!("\n{part}"));
                Server::shared()
                    .put(&format!("{}/orders/{part}.csv", site.bucket), text.as_bytes());
                input += text.len() as u64;
            }
            let nodes = || {
                site.nodes
                    .executors
                    .iter()
                    .map(|(node, _)| node)
                    .chain([&site.nodes.scheduler])
                    .map(|node| processor_time(&node.0).0)
                    .sum::<u64>()
            };
            let executors = || (1..=3).map(|host| site.network.bytes(host)).sum::<u64>();
            let (before, mut load) = (
                (site.network.bytes(COORDINATOR), nodes(), executors()),
                site.load().spawn().unwrap(),
            );
            while !processor_time(&load).1 {
                std::thread::sleep(Duration::from_millis(20));
            }
            let (own, others, bytes) = (
                processor_time(&load).0,
                nodes() - before.1,
                site.network.bytes(COORDINATOR) - before.0,
            );
            assert!(load.wait().unwrap().success());
            println!(
                "input {input} bytes; coordinator {bytes} bytes and {own} ticks; executors {} bytes; nodes {others} ticks",
                executors() - before.2
            );
            shares.push((bytes * 100 / input, own * 100 / (own + others)));
        }
        assert!(
            shares.iter().all(|&(bytes, time)| bytes < 1 && time < 5),
            "in percent: {shares:?}"
        );
    }
}
