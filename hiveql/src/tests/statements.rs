use std::cmp::Ordering;

use skep_layout::IndexKind;

use crate::*;

fn parse(text: &str) -> Statement {
    parse_statement(text).unwrap_or_else(|error| panic!("{error}"))
}

fn set(key: &str, value: &str) -> Statement {
    Statement::Set { key: key.into(), value: value.into() }
}

#[test]
fn a_script_splits_only_at_bare_semicolons() {
    let script = "\u{feff}-- it's; a comment\r\nSELECT ';' /* ; */, `a;b`;;\r\nSET path=/data/*; -- why\nUSE d";
    let parsed = parse_script(script, &Variables::default()).unwrap();
    assert_eq!(parsed.iter().map(|located| located.line).collect::<Vec<_>>(), [2, 3, 4]);
    assert_eq!(parsed[1].statement, set("path", "/data/*"));
    assert!(is_complete("SELECT 1; -- done") && !is_complete("SELECT ';") && !is_complete("USE d"));
}

#[test]
fn variables_come_from_flags_and_earlier_statements() {
    let mut variables = Variables::default();
    variables.set("hivevar:db", "ods");
    let script = "SET hivevar:full=${db}_2; SET x=${hivevar:full}; USE ${hiveconf:x} -- ${unset}";
    let parsed = parse_script(script, &variables).unwrap();
    assert_eq!(parsed[2].statement, Statement::Use("ods_2".into()));
}

#[test]
fn a_setting_is_raw_text() {
    assert_eq!(parse("set hiveconf:a.b = c=d -- note"), set("a.b", "c=d"));
    assert_eq!(parse("SET a.b"), Statement::ShowSetting(Some("a.b".into())));
    assert_eq!(parse("SET -v"), Statement::ShowSetting(None));
}

#[test]
fn each_branch_of_a_multiple_insert_gets_a_whole_query() {
    let Statement::Insert(inserts) = parse(
        "WITH w AS (SELECT * FROM s) FROM w x
         INSERT OVERWRITE TABLE a PARTITION (dt='1', h) SELECT x.k WHERE x.k > 1
         INSERT INTO b (k) SELECT count(*)
         INSERT OVERWRITE LOCAL DIRECTORY '/o' STORED AS ORC SELECT 1",
    ) else {
        panic!()
    };
    assert_eq!(
        inserts[0].query.ast.to_string().replace('`', ""),
        "WITH w AS (SELECT * FROM s) SELECT x.k FROM w x WHERE x.k > 1"
    );
    let InsertTarget::Table(first) = &inserts[0].target else { panic!() };
    let values: Vec<_> = first.partition.iter().map(|entry| entry.value.as_deref()).collect();
    assert_eq!((first.overwrite, values), (true, vec![Some("1"), None]));
    assert!(
        matches!(&inserts[1].target, InsertTarget::Table(t) if t.columns == ["k"] && !t.overwrite)
    );
    assert!(matches!(&inserts[2].target, InsertTarget::Directory { path, .. } if path == "/o"));
}

#[test]
fn partitions_are_added_by_value_and_dropped_by_test() {
    let change = |text: &str| match parse(&format!("ALTER TABLE t {text}")) {
        Statement::AlterTable { change, .. } => change,
        other => panic!("{other:?}"),
    };
    let TableChange::AddPartitions { partitions, if_not_exists: true } =
        change("ADD IF NOT EXISTS PARTITION (h=1) LOCATION '/a' PARTITION (h=-2)")
    else {
        panic!()
    };
    assert_eq!(partitions[0].location.as_deref(), Some("/a"));
    assert_eq!(partitions[1].partition[0].value.as_deref(), Some("-2"));
    let TableChange::DropPartitions { partitions, .. } =
        change("DROP PARTITION (h<=1, m=2), PARTITION (h=9)")
    else {
        panic!()
    };
    assert_eq!(
        (partitions.len(), partitions[0][0].accepts),
        (2, &[Ordering::Less, Ordering::Equal][..])
    );
    assert_eq!(change("NOT CLUSTERED"), TableChange::Cluster(None));
}

#[test]
fn an_index_is_named_by_its_kind_or_its_handler() {
    let Statement::CreateIndex(index) = parse(
        "CREATE INDEX i ON TABLE t (a, b) AS 'org.apache.hadoop.hive.ql.index.AggregateIndexHandler'
         WITH DEFERRED REBUILD IDXPROPERTIES ('AGGREGATES'='count(*), SUM(C)') IN TABLE x STORED AS ORC COMMENT 'c'",
    ) else {
        panic!()
    };
    assert_eq!((index.kind, index.deferred), (IndexKind::Aggregate, true));
    assert_eq!(index.properties["AGGREGATES"], "count(*), SUM(C)");
}

#[test]
fn a_modifier_of_describe_may_also_name_a_table() {
    let described = |text: &str| match parse(text) {
        Statement::Describe(d) => (d.name.to_string(), d.formatted, d.column),
        other => panic!("{other:?}"),
    };
    assert_eq!(described("DESC formatted"), ("formatted".into(), false, None));
    assert_eq!(described("DESCRIBE FORMATTED d.t c"), ("d.t".into(), true, Some("c".into())));
}

#[test]
fn patterns_have_stars_and_choices() {
    let pattern = Pattern("ord*s|Users".into());
    assert!(pattern.matches("orders") && pattern.matches("users") && !pattern.matches("order"));
}
