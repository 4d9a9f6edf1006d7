//! `skep check --dbt`.

use std::collections::BTreeMap;

use crate::support::{Run, Sandbox, python};

const SCHEMA: &str = r#"
seeds:
  - name: users
    columns:
      - name: id
        data_tests: [unique, not_null]
      - name: city
        data_tests:
          - unique
          - not_null:
              config: {severity: warn}
          - accepted_values:
              arguments: {values: [Oslo]}
  - name: orders
    data_tests:
      - unique_combination_of_columns:
          name: one_per_user
          arguments: {combination_of_columns: [day, user_id]}
      - unique_combination_of_columns:
          name: one_per_id
          arguments: {combination_of_columns: [user_id, id]}
    columns:
      - name: id
        data_tests:
          - unique
          - not_null:
              config: {where: "day > 1"}
      - name: user_id
        data_tests:
          - relationships:
              name: has_a_user
              arguments: {to: "ref('users')", field: id}
"#;

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("seeds/schema.yml", SCHEMA);
    sandbox.write("seeds/users.csv", "id,city\n1,Oslo\n2,\n3,\n");
    sandbox.write("seeds/orders.csv", "id,day,user_id\n1,1,1\n2,1,\n3,1,\n3,2,9\n");
    for table in ["users", "orders"] {
        sandbox.line(&format!("load {table} seeds/{table}.csv --stored-as parquet")).exits(0);
    }
    sandbox
}

/// The severity and count of each test that failed.
fn failed(run: &Run) -> BTreeMap<String, String> {
    let verdict = |found: &serde_json::Value| {
        (
            found["constraint"].as_str().unwrap().to_owned(),
            format!("{} {}", found["severity"].as_str().unwrap(), found["count"]),
        )
    };
    run.json()["findings"].as_array().unwrap().iter().map(verdict).collect()
}

#[test]
fn the_tests_of_a_schema_file_are_proven_or_listed() {
    let sandbox = project();
    let expected = [
        ("has_a_user", "error 1"),
        ("not_null_users_city", "warning 2"),
        ("one_per_user", "error 1"),
        ("unique_orders_id", "error 1"),
    ];
    let expected =
        BTreeMap::from(expected.map(|(test, verdict)| (test.to_owned(), verdict.to_owned())));
    for place in [&[][..], &["warehouse/"], &["seeds/"]] {
        let checked = sandbox.check(&[&["--dbt", "seeds/schema.yml"], place].concat()).exits(1);
        assert_eq!(failed(&checked), expected);
        assert_eq!(checked.json()["skipped"].as_array().unwrap().len(), 2);
    }
    sandbox
        .line("check --dbt seeds/schema.yml")
        .prints("not run: not_null_orders_id: it has a `where`")
        .prints("0 rows in 0 files");
    sandbox.line("check --dbt seeds/schema.yml users").exits(0);
    sandbox.line("check --dbt seeds/schema.yml ./").exits(2).says("there is no table `users`");
    sandbox.line("check --dbt seeds/users.csv").exits(2).says("no dbt tests");
}

#[test]
#[ignore = "needs the Python package dbt-duckdb"]
fn a_manifest_gives_the_verdicts_of_dbt_test() {
    let sandbox = project();
    sandbox.write(
        "dbt_project.yml",
        "name: shop\nprofile: shop\nflags: {send_anonymous_usage_stats: false}\n",
    );
    sandbox.write(
        "profiles.yml",
        "shop:\n  target: dev\n  outputs:\n    dev: {type: duckdb, path: shop.duckdb}\n",
    );
    sandbox.write("macros/combination.sql", "{% test unique_combination_of_columns(model, combination_of_columns) %}
select 1 from {{ model }} group by {{ combination_of_columns | join(', ') }} having count(*) > 1 {% endtest %}");
    sandbox.write(
        "models/sources.yml",
        r#"
sources:
  - name: raw
    schema: main
    tables:
      - name: people
        identifier: users
        columns:
          - name: id
            data_tests:
              - relationships:
                  arguments: {to: "ref('orders')", field: user_id}
"#,
    );
    let dbt = |verb| {
        Run::of(
            sandbox
                .program(python().with_file_name("dbt"))
                .args([verb, "--no-version-check"])
                .env("DO_NOT_TRACK", "1"),
        )
    };
    dbt("seed").exits(0);
    dbt("test").exits(1);
    let results: serde_json::Value =
        serde_json::from_slice(&std::fs::read(sandbox.path("target/run_results.json")).unwrap())
            .unwrap();
    let results = results["results"].as_array().unwrap();
    let verdict = |result: &serde_json::Value| {
        let severity = match result["status"].as_str().unwrap() {
            "pass" => return None,
            "warn" => "warning",
            other => {
                assert_eq!(other, "fail");
                "error"
            }
        };
        Some((
            result["unique_id"].as_str().unwrap().split('.').nth(2).unwrap().to_owned(),
            format!("{severity} {}", result["failures"]),
        ))
    };
    let theirs: BTreeMap<_, _> = results.iter().filter_map(verdict).collect();
    let checked = sandbox.check(&["--dbt", "target/manifest.json"]).exits(1);
    assert_eq!(
        (results.len(), theirs.len(), checked.json()["skipped"].as_array().unwrap().len()),
        (11, 5, 2)
    );
    assert_eq!(failed(&checked), theirs);
}
