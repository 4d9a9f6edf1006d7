//! Checks with no disk of their own: the data, the proofs and the reports are all in S3.

use super::proxy::Fate;
use super::{Lake, server};
use crate::support::Run;

const CHECK: &str = "check s3://LAKE/t --unique id --state s3://LAKE/state --format json";

/// Loads `rows` ids in no order for each of the days.
fn load(lake: &Lake, days: std::ops::Range<u64>, rows: u64, buckets: u32) {
    if days.start == 0 {
        lake.rows(&format!("CREATE EXTERNAL TABLE t (id BIGINT, v STRING) PARTITIONED BY (day INT) CLUSTERED BY (v) INTO {buckets} BUCKETS STORED AS PARQUET LOCATION 's3://LAKE/t'"));
    }
    let line = |n: u64| format!("{},{:x},{}\n", id(n), id(n + 1), n / rows);
    lake.sandbox.write(
        "in.csv",
        (days.start * rows..days.end * rows)
            .fold("id,v,day\n".to_owned(), |text, n| text + &line(n)),
    );
    lake.run("load t in.csv").exits(0);
}

fn id(n: u64) -> i64 {
    n.wrapping_mul(0x9e37_79b9_7f4a_7c15) as i64
}

/// A check on an empty disk, with each request and the bytes of its answer.
fn night(lake: &Lake, flags: &str) -> (Run, Vec<(String, usize)>) {
    let container = lake.neighbour();
    let run = container.run(&format!("{CHECK}{flags}"));
    assert_eq!(container.sandbox.files("."), [""; 0]);
    (run, container.proxy.take_requests())
}

fn data_files(requests: &[(String, usize)]) -> Vec<String> {
    let mut paths: Vec<_> = requests
        .iter()
        .filter_map(|(line, _)| {
            Some(line.split(' ').nth(1)?.split_once("/t/")?.1.replace("%3D", "="))
        })
        .collect();
    paths.sort();
    paths.dedup();
    paths
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_new_container_opens_only_the_new_days_files() {
    let lake = Lake::new();
    load(&lake, 0..20, 50, 1);
    night(&lake, "").0.exits(0);
    assert!(lake.keys("state").iter().any(|key| key.ends_with(".pack")));
    let (unchanged, requests) = night(&lake, "");
    unchanged.exits(0);
    assert_eq!(data_files(&requests), [""; 0]);
    assert!(
        requests.iter().all(|(line, _)| line.starts_with("GET") && !line.contains("/keys/")),
        "{requests:?}"
    );

    load(&lake, 20..21, 50, 1);
    let killed = lake.neighbour();
    killed.proxy.decide(|line| {
        if line.starts_with("PUT") && line.contains("proofs") {
            Fate::Forbidden
        } else {
            Fate::Pass
        }
    });
    killed.run(CHECK).exits(2);
    let (next, requests) = night(&lake, "");
    next.exits(0);
    assert_eq!(data_files(&requests), ["day=20/000000_0"]);

    lake.rows(&format!("INSERT INTO t PARTITION (day=21) VALUES ({}, 'again')", id(7)));
    let (_, requests) = night(&lake, " --rows-to s3://LAKE/bad --output s3://LAKE/report.json");
    assert_eq!(data_files(&requests), ["day=0/000000_0", "day=21/000000_0"]);
    assert_eq!(
        lake.rows("SELECT day, skep_rule FROM 's3://LAKE/bad' ORDER BY 1"),
        ["0,duplicate-key", "21,duplicate-key"]
    );
    night(&lake, " --baseline s3://LAKE/report.json").0.exits(0).prints("\"baselined\": 1");
}

#[test]
#[ignore = "needs SeaweedFS"]
fn runs_at_once_and_damaged_objects_give_the_right_verdict() {
    let lake = Lake::new();
    load(&lake, 0..20, 50, 1);
    std::thread::scope(|scope| {
        (0..3).for_each(|_| drop(scope.spawn(|| night(&lake, "").0.exits(0))))
    });
    assert_eq!(data_files(&night(&lake, "").1), [""; 0]);
    lake.keys("state").iter().for_each(|key| lake.put(&format!("state/{key}"), "damaged"));
    lake.rows(&format!("INSERT INTO t PARTITION (day=21) VALUES ({}, 'again')", id(7)));
    night(&lake, "").0.exits(1).prints("duplicate-key").says("is damaged");
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_profile_gives_the_keys_and_the_endpoint() {
    let lake = Lake::new();
    lake.put("a.csv", "id\n1\n");
    let (key, secret) = (server::KEY, server::SECRET);
    lake.sandbox.write(
        "keys.json",
        format!(r#"{{"Version": 1, "AccessKeyId": "{key}", "SecretAccessKey": "{secret}"}}"#),
    );
    let endpoint = format!("endpoint_url = http://127.0.0.1:{}", lake.proxy.port);
    let config = lake.sandbox.write("config", format!("[profile keys]\n{endpoint}\naws_access_key_id = {key}\naws_secret_access_key = {secret}\n\
        [profile process]\n{endpoint}\ncredential_process = cat keys.json\n[profile role]\n{endpoint}\nrole_arn = arn:aws:iam::1:role/r\n"));
    let check = |profile: &str| {
        let mut command = lake.command(&["check", "s3://LAKE/a.csv", "--unique", "id"]);
        Run::of(
            command
                .env_remove("AWS_ACCESS_KEY_ID")
                .env_remove("AWS_SECRET_ACCESS_KEY")
                .env("AWS_CONFIG_FILE", &config)
                .env("AWS_PROFILE", profile),
        )
    };
    check("keys").exits(0);
    check("process").exits(0);
    check("role").exits(2).says("credential_process");
}

mod long {
    use super::*;

    /// Prints the table of `docs/checking.md`.
    #[test]
    #[ignore = "a benchmark; needs SeaweedFS"]
    fn requests_and_bytes_of_a_night() {
        let (lake, rows) = (Lake::new(), 20_000);
        let measure = |what: &str, flags: &str, code: i32| {
            let (run, requests) = night(&lake, flags);
            run.exits(code);
            let bytes: usize = requests.iter().map(|(_, bytes)| bytes).sum();
            let lists = requests.iter().filter(|(line, _)| line.contains("list-type")).count();
            println!(
                "| {what} | {} | {lists} | {:.1} | {} |",
                requests.len(),
                bytes as f64 / 1e6,
                data_files(&requests).len()
            );
        };
        load(&lake, 0..365, rows, 4);
        measure("`--full`", " --full", 0);
        measure("Nothing changed", "", 0);
        load(&lake, 365..366, rows, 4);
        measure("One new day", "", 0);
        lake.rows(&format!("INSERT INTO t PARTITION (day=366) VALUES ({}, 'again')", id(7)));
        measure("A key of the first day comes again", "", 1);
    }
}
