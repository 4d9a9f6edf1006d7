//! What real object stores do that a small one seldom shows.

use super::proxy::Fate;
use super::{Lake, table};

fn filled() -> Lake {
    let lake = Lake::new();
    lake.try_sql(&format!("{} INSERT INTO t VALUES (1, 'a', '1'), (2, 'b', '2')", table("")))
        .exits(0);
    lake
}

#[test]
#[ignore = "needs SeaweedFS"]
fn throttling_is_waited_out_past_the_clients_own_retries() {
    let (lake, mut refusals) = (filled(), 0..12);
    lake.proxy.decide(move |_| refusals.next().map_or(Fate::Pass, |_| Fate::Unavailable));
    assert_eq!(lake.rows("SELECT sum(id) FROM t"), ["3"]);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn odd_listings_and_a_narrow_policy_hide_no_rows() {
    let lake = filled();
    let rules: [fn(&str) -> Fate; 3] = [
        |line| {
            if line.contains("list-type") && !line.contains("continuation-token") {
                Fate::EmptyPage
            } else {
                Fate::Pass
            }
        },
        |line| {
            if line.contains("prefix=t&") || line.contains("prefix=t ") {
                Fate::Forbidden
            } else {
                Fate::Pass
            }
        },
        |line| {
            if line.contains("prefix=t%2F&") || line.contains("prefix=t%2F ") {
                Fate::AlsoListing("t//")
            } else {
                Fate::Pass
            }
        },
    ];
    for rule in rules {
        lake.proxy.decide(rule);
        assert_eq!(lake.rows("SELECT sum(id) FROM t"), ["3"]);
        lake.run("inspect s3://LAKE/t").exits(0).prints("PARTITIONED BY");
    }
    lake.run("check").exits(1).prints("(no name)");
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_dropped_partition_takes_its_markers() {
    let lake = filled();
    lake.put("t/dt=1_$folder$", "");
    lake.proxy.take_requests();
    lake.try_sql("ALTER TABLE t DROP PARTITION (dt='1')").exits(0);
    assert!(!lake.keys("t").contains(&"dt=1_$folder$".to_owned()));
    let other = lake.neighbour();
    other.try_sql(&table("EXTERNAL")).exits(0);
    assert_eq!(other.try_sql("SHOW PARTITIONS t").stdout.matches("dt=").count(), 1);
}
