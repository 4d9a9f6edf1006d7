//! Groupings and orderings, and the shuffles that they save.

use itertools::Itertools;

use super::assert_plan;
use crate::support::Sandbox;

fn visits() -> Sandbox {
    Sandbox::with(
        "CREATE TABLE visits (k INT, page STRING) PARTITIONED BY (day INT)
         CLUSTERED BY (k) SORTED BY (k) INTO 3 BUCKETS;
         INSERT INTO visits PARTITION (day)
         VALUES (2, 'a', 1), (NULL, 'a', 1), (1, 'b', 1), (2, 'b', 2), (2, 'a', 2), (NULL, NULL, 2)",
    )
}

#[test]
fn a_grouping_on_the_bucket_key_finishes_inside_its_unit() {
    let sandbox = visits();
    let query = "SELECT k, count(*), count(DISTINCT page) FROM visits GROUP BY k";
    assert_eq!(sandbox.sorted_rows(query), [",2,1", "1,1,1", "2,3,2"]);
    let plan =
        sandbox.sql(&format!("EXPLAIN {query}; EXPLAIN SELECT count(DISTINCT k) FROM visits"));
    assert!(plan.contains("grouping=streaming") && !plan.contains("Shuffle"), "{plan}");
}

#[test]
fn other_groupings_take_two_stages_unless_told_otherwise() {
    let (sandbox, query) = (visits(), "SELECT page, count(DISTINCT day) FROM visits GROUP BY page");
    for (setting, way) in [
        ("", "Shuffle by visits.page and the distinct values"),
        ("SET hive.groupby.skewindata=false;", "grouping=in-unit"),
        ("SET hive.map.aggr=false;", "grouping=one-stage"),
    ] {
        assert_plan(&sandbox, &format!("{setting} EXPLAIN {query}"), &[way]);
        assert_eq!(sandbox.sorted_rows(&format!("{setting} {query}")), [",1", "a,2", "b,2"]);
    }
}

#[test]
fn statistical_aggregates_merge_the_states_of_every_unit() {
    let sandbox = visits();
    let figures = "percentile(day, 0.5), round(corr(k, day), 4), round(var_pop(day), 4), size(collect_list(k))";
    for more in ["0 + 2", "count(DISTINCT page)"] {
        let query = format!("SELECT {figures}, {more} FROM visits");
        assert_eq!(sandbox.rows(&query), ["1.5,0.5774,0.25,4,2"]);
    }
    assert_eq!(sandbox.rows(&format!("SELECT {figures} FROM visits WHERE k > 5")), [",,,0"]);
}

#[test]
fn many_distinct_aggregates_give_together_what_each_gives_alone() {
    let sandbox = Sandbox::new();
    let row = |n: u32| {
        let odd = if n.is_multiple_of(7) { String::new() } else { (n % 5).to_string() };
        format!("{},{},{odd},t{},{}.5\n", n % 3, n % 11, n % 4, n % 6)
    };
    sandbox.write("n.csv", format!("k,a,b,s,f\n{}", (0..200).map(row).join("")));
    sandbox.line("load n n.csv --bucket-by a --buckets 2").exits(0);
    let mut calls = [
        "count(DISTINCT a)",
        "sum(DISTINCT b)",
        "count(DISTINCT s)",
        "count(DISTINCT b, a)",
        "avg(DISTINCT b)",
        "count(DISTINCT s, f, s)",
        "count(DISTINCT a) FILTER (WHERE b > 3)",
        "count(*)",
        "min(s)",
        "percentile(a, 0.25)",
        "percentile(b, 0.75)",
        "round(corr(a, b), 6)",
        "size(collect_list(b))",
        "max(f) FILTER (WHERE k = 1)",
    ]
    .map(str::to_owned)
    .to_vec();
    // More of one kind than the copies for the distinct ones can carry.
    calls.extend((0..60).map(|n| format!("sum(a * b % {})", n + 2)));
    for rest in ["", "WHERE a > 99", "GROUP BY k ORDER BY k", "GROUP BY a ORDER BY a"] {
        let query = |calls: &[String]| format!("SELECT {}, 0 FROM n {rest}", calls.join(", "));
        let (mixed, sums) = calls.split_at(14);
        let alone =
            mixed.chunks(1).chain([sums]).map(|calls| sandbox.rows(&query(calls))).collect_vec();
        let line = |row: usize| {
            alone.iter().map(|part| part[row].strip_suffix(",0").unwrap()).join(",") + ",0"
        };
        let expected = (0..alone[0].len()).map(line).collect_vec();
        for setting in ["", "SET hive.map.aggr=false;", "SET hive.groupby.skewindata=false;"] {
            assert_eq!(
                sandbox.rows(&format!("{setting} {}", query(&calls))),
                expected,
                "{setting} {rest}"
            );
        }
    }
}

#[test]
fn a_proven_order_is_merged_and_not_sorted_again() {
    let (sandbox, query) = (visits(), "SELECT k, 0 FROM visits ORDER BY k");
    assert_eq!(sandbox.rows(query), [",0", ",0", "1,0", "2,0", "2,0", "2,0"]);
    assert_plan(&sandbox, &format!("EXPLAIN {query}"), &["Merge by"]);
    assert_plan(&sandbox, &format!("EXPLAIN EXTENDED {query} DESC"), &["Sort by", "k:Int32"]);
}

#[test]
fn a_join_and_a_grouping_on_one_key_share_a_shuffle() {
    let query = "SET hive.auto.convert.join=false; EXPLAIN SELECT a.page, count(*)
        FROM visits a JOIN visits b ON a.page = b.page GROUP BY a.page ORDER BY a.page";
    let sandbox = visits();
    let shuffles =
        |setting| sandbox.sql(&format!("{setting} {query}")).matches("Shuffle by").count();
    assert_eq!((shuffles(""), shuffles("SET hive.optimize.correlation=false;")), (2, 3));
}

#[test]
fn joins_groups_and_sorts_that_outgrow_the_memory_spill() {
    const ROWS: u64 = 30_000;
    let sandbox = Sandbox::new();
    let rows = (0..ROWS).map(|n| format!("{},{}", n * 7 % ROWS, n % 2)).join("\n");
    sandbox.write("n.csv", format!("k,odd\n{rows}\n"));
    sandbox.run(&["load", "n", "n.csv", "--bucket-by", "odd", "--buckets", "1"]).exits(0);
    let run = |query: &str| {
        sandbox.run(&["sql", "--memory", "1M", "--format", "csv", "-e", query]).exits(0)
    };
    let join =
        "SELECT /*+ MAPJOIN(b) */ count(DISTINCT a.k), sum(b.k) FROM n a JOIN n b ON a.k = b.k";
    run(join).prints(&format!("{ROWS},{}", ROWS * (ROWS - 1) / 2));
    run(&format!("EXPLAIN ANALYZE {join}")).prints("outgrew the memory budget");
    let sorted = run("SELECT k FROM n ORDER BY k DESC").stdout;
    assert!(sorted.lines().skip(1).eq((0..ROWS).rev().map(|k| k.to_string())));
    assert_eq!(sandbox.files("warehouse/.skep/spill"), [""; 0]);
}
