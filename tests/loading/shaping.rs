//! `--derive`, `--rename`, `--where` and `--add-columns`.

use super::*;

fn table() -> Sandbox {
    Sandbox::with(
        "CREATE TABLE t (id INT, name STRING, PRIMARY KEY (id)) PARTITIONED BY (dt DATE)
         CLUSTERED BY (id) SORTED BY (id) INTO 2 BUCKETS",
    )
}

#[test]
fn derived_columns_partition_bucket_and_key_a_new_table() {
    let sandbox = Sandbox::new();
    let rows = csv("Shop,n,ts", ["a,1,2024-01-01 23:59:59", "b,1,2024-01-02T00:00:00Z"]);
    let flags = r#"--derive 'dt=to_date(ts)' --derive "id=concat(shop, '-', n)" --derive 'size=length(id)'
        --partition-by dt --bucket-by id --buckets 2 --primary-key id --ignore-columns ts,n"#;
    load(&sandbox, &rows, flags).exits(0);
    assert_eq!(stored(&sandbox), ["dt=2024-01-01/a,a-1,3", "dt=2024-01-02/b,b-1,3"]);
    load(&sandbox, &rows, &format!("{flags} --append")).exits(1).says("2 duplicate keys");
    assert_clean(&sandbox);
}

#[test]
fn expressions_read_columns_that_are_not_stored_in_every_kind_of_input() {
    let sandbox = table();
    sandbox.write(
        "a.csv",
        "ID;Full Name;ts;Test\n1; ann ;2024-01-01 10:00:00;false\n2;bob;2024-01-01 11:00:00;true\n",
    );
    sandbox
        .write("b.jsonl", r#"{"id":3,"full_name":"cy","ts":"2024-01-02T10:00:00","test":false}"#);
    let export =
        "SELECT 4 AS id, 'di' AS full_name, TIMESTAMP '2024-01-03 00:00:00' AS ts, false AS test";
    sandbox.run(&["sql", "-o", "c.parquet", export]).exits(0);
    let flags = "--rename 'full name=name' --derive 'name=upper(trim(name))' --derive 'dt=to_date(ts)' --where 'NOT test'";
    sandbox
        .line(&format!("load t a.csv b.jsonl c.parquet {flags}"))
        .exits(0)
        .says("1 input row filtered out");
    assert_eq!(
        stored(&sandbox),
        ["dt=2024-01-01/1,ANN", "dt=2024-01-02/3,CY", "dt=2024-01-03/4,DI"]
    );
}

#[test]
fn a_bad_value_counts_only_in_a_row_that_is_kept_and_rejects_load_again() {
    let sandbox = table();
    let rows = csv("code,name,dt", ["1,a,2024-01-01", "0,total,all", "5000000000,b,2024-01-01"]);
    let flags = r#"--derive 'id=code * 2' --where "name <> 'total'""#;
    load(&sandbox, &rows, flags)
        .exits(2)
        .says("in.csv line 4: column `id`: \"10000000000\" does not fit INT");
    load(&sandbox, &rows, &format!("{flags} --rejects bad.csv")).exits(0).says("1 row rejected");
    let mended =
        fs::read_to_string(sandbox.path("bad.csv")).unwrap().replace(",5000000000,", ",5,");
    load(&sandbox, mended, &format!("{flags} --append")).exits(0);
    assert_eq!(stored(&sandbox), ["dt=2024-01-01/10,b", "dt=2024-01-01/2,a"]);
}

#[test]
fn new_columns_land_with_their_rows_or_not_at_all() {
    let sandbox = table();
    load(&sandbox, csv("id,name,dt", ["1,a,2024-01-01"]), "").exits(0);
    let header = "id,City,name,dt";
    load(&sandbox, csv(header, ["1,Oslo,b,2024-01-01"]), "--append --add-columns").exits(1);
    assert_eq!(sandbox.sql("SELECT * FROM t"), "id,name,dt\n1,a,2024-01-01\n");
    load(
        &sandbox,
        csv(header, ["3,Oslo,b,2024-01-01"]),
        "--append --add-columns --derive 'twice=2*id'",
    )
    .exits(0)
    .says("new column city string");
    assert_eq!(
        sandbox.sorted_rows("SELECT * FROM t"),
        ["1,a,,,2024-01-01", "3,b,Oslo,6,2024-01-01"]
    );
    sandbox.check(&["--full"]).exits(0);
    sandbox.line("undo t").exits(0);
    assert_eq!(sandbox.sql("SELECT * FROM t"), "id,name,dt\n1,a,2024-01-01\n");
}

#[test]
fn mistakes_name_their_flag_and_the_way_out() {
    let sandbox = table();
    let rows = csv("id,customer,dt", ["1,a,2024-01-01"]);
    for (flags, message) in [
        ("", "--rename customer=name"),
        ("--derive 'name=upper(custmer)'", "--derive name: there is no column `custmer`"),
        ("--rename customer=name --derive 'nmae=1'", "no column `nmae`; did you mean `name`?"),
        ("--rename customer=name --where id", "--where: it needs a condition"),
        ("--rename customer=name --where 'sum(id) > 1'", "cannot hold an aggregate"),
        ("--rename customer=id", "has column `id` twice"),
        ("--rename customer=name --derive 'dt=1' --partition dt=2024-01-01", "a value twice"),
    ] {
        load(&sandbox, &rows, flags).exits(2).says(message);
    }
    sandbox.write("in.jsonl", r#"{"id":1,"customer":"a","dt":"2024-01-01"}"#);
    sandbox.line("load t in.jsonl").exits(2).says("--rename customer=name");
    assert_eq!(stored(&sandbox), [""; 0]);
}
