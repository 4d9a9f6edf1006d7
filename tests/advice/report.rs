use std::fs;

use serde_json::{Value, json};

use super::fill;
use crate::support::{Run, Sandbox};

const MARKUP: [&str; 3] =
    ["<img src=x onerror=alert(1)>", "</script><script>alert(1)</script>", "\"><b id=x>&amp;"];

/// `orders` has markup for partition values, a misplaced copy in bucket 2 of one partition and no
/// bucket 3 in another. It pairs with `users` if it is repaired, and never with `visits`.
fn faulty_warehouse() -> Sandbox {
    let sandbox = Sandbox::with(
        "CREATE TABLE orders (user_id INT, note STRING, PRIMARY KEY (user_id)) PARTITIONED BY (p STRING)
            CLUSTERED BY (user_id) SORTED BY (user_id) INTO 4 BUCKETS;
         CREATE TABLE users (user_id INT) CLUSTERED BY (user_id) INTO 2 BUCKETS;
         CREATE TABLE visits (user_id INT) CLUSTERED BY (user_id) INTO 3 BUCKETS;
         CREATE INDEX by_note ON TABLE orders (note) AS 'BITMAP'",
    );
    fill(&sandbox, "orders", "user_id,note,p", 90, |n| {
        format!("{n},x,\"{}\"", MARKUP[n % 3].replace('"', "\"\""))
    });
    let files = sandbox.files("warehouse/orders");
    let path = |at: usize| sandbox.path("warehouse/orders").join(&files[at]);
    fs::copy(path(0), path(0).with_file_name("000002_0_copy_1")).unwrap();
    fs::remove_file(path(7)).unwrap();
    sandbox
}

#[test]
fn the_page_tells_of_claims_findings_indexes_pairs_and_advice() {
    let sandbox = faulty_warehouse();
    sandbox.run(&["report", "-o", "page.html"]).exits(0).says("3 tables");
    let page = fs::read_to_string(sandbox.path("page.html")).unwrap();
    for phrase in [
        "CLUSTERED BY (user_id) INTO 4 BUCKETS",
        "false in 1 of 12 files",
        "PRIMARY KEY (user_id) RELY",
        "misplaced-row",
        "missing-bucket",
        "stale: covers 11 of 12 files",
        "neither bucket count divides the other",
        "ALTER INDEX by_note ON orders REBUILD;",
        "&lt;img src",
    ] {
        assert!(page.contains(phrase), "the page lacks {phrase:?}");
    }
    assert!(
        ["<img", "<script>alert", "<b id", "http://", "https://"]
            .iter()
            .all(|text| !page.contains(text))
    );
    sandbox.run(&["report", "-o", "nowhere/page.html"]).exits(2).says("nowhere/page.html");
    sandbox.run(&["report", "order", "-o", "page.html"]).exits(2).says("orders");
}

/// Writes the report, opens it in Chromium, and gives what `probe.js` saw there.
fn browse(sandbox: &Sandbox, is_dark: bool) -> Value {
    sandbox.run(&["report", "-o", "page.html"]).exits(0);
    let page = fs::read_to_string(sandbox.path("page.html")).unwrap();
    let probed = page.replacen(
        "<style>",
        &format!("<script>{}</script><style>", include_str!("probe.js")),
        1,
    );
    let mut chromium = sandbox.program("chromium");
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--window-size=1280,2000",
        "--virtual-time-budget=10000",
        "--dump-dom",
    ]);
    chromium.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", sandbox.path("profile").display()));
    chromium.arg(format!("--blink-settings=preferredColorScheme={}", u8::from(!is_dark)));
    let dom = Run::of(chromium.arg(sandbox.write("probed.html", probed))).exits(0).stdout;
    let (_, seen) = dom.split_once("data-seen=\"").expect("the probe ran");
    let seen = percent_encoding::percent_decode_str(seen.split('"').next().unwrap());
    serde_json::from_slice(&seen.collect::<Vec<_>>()).unwrap()
}

#[test]
#[ignore = "needs Chromium"]
fn a_browser_shows_markup_as_text_in_light_and_dark() {
    let sandbox = faulty_warehouse();
    let [light, dark] = [false, true].map(|is_dark| browse(&sandbox, is_dark));
    assert_ne!(light["background"], dark["background"]);
    for seen in [light, dark] {
        assert_eq!(seen["troubles"], json!([]));
        assert_eq!(seen["labels"], json!(sandbox.rows("SHOW PARTITIONS orders")));
        assert_eq!(seen["faults"], json!([[2], [3], []]));
        assert!(seen["readout"].as_str().unwrap().contains("bucket 2: "), "{seen}");
        assert!(seen["contrast"].as_f64().unwrap() >= 4.5, "{seen}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_map_of_1000_partitions_by_256_buckets_draws_only_its_first_rows() {
    let sandbox = Sandbox::new();
    for partition in 0..1000 {
        let bucket = partition % 256;
        sandbox.write(
            &format!("t/p={partition}/{bucket:06}_0_20240101_000000_00000_abcde"),
            format!("{bucket}\n"),
        );
    }
    sandbox.sql(&format!(
        "CREATE EXTERNAL TABLE t (id INT) PARTITIONED BY (p INT) CLUSTERED BY (id) INTO 256 BUCKETS
         LOCATION '{}' TBLPROPERTIES ('bucketing_version'='1')",
        sandbox.path("t").display()
    ));
    let seen = browse(&sandbox, false);
    assert_eq!((&seen["troubles"], &seen["cells"]), (&json!([]), &json!(256_000)));
    assert!((1..100).contains(&seen["drawn"].as_u64().unwrap()), "{seen}");
    assert!(seen["elements"].as_u64().unwrap() < 10_000, "{seen}");
}
