//! Files as people save them give the same table as a clean one.

use super::*;

fn semicolons() -> String {
    CLEAN.replace(',', ";")
}

#[test]
fn a_file_that_reads_only_one_way_needs_no_flag() {
    let texts = [
        CLEAN.replace('\n', "\r\n"),
        format!("\u{feff}{CLEAN}"),
        semicolons(),
        CLEAN.replace('\n', "\r"),
        CLEAN.trim_end().replace('\n', "\r") + "\n",
        semicolons().replace("1234.50", "1.234,50").replace("0.75", "0,75"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        format!("Orders of spring\n\n{CLEAN}"),
        CLEAN.replace('\n', "\n\n,,,,,\n"),
        CLEAN.replace("id,customer", " ID , Customer"),
        CLEAN.replace("2024-03-25", "2024/03/25").replace("2024-04-03", "3 Apr 2024"),
        CLEAN
            .replace("25 08:30:00", "25T10:30:00+02:00")
            .replace("03 23:00:00.5", "03T23:00:00.500Z"),
        CLEAN.replace(',', ", ").replace(", Zoë", ",\"Zoë\"").replace(", ,", ",,"),
        CLEAN.replace("true", "TRUE").replace("false", "False"),
        CLEAN.replace("1234.50", "\"1,234.5\""),
        CLEAN.lines().map(|line| line.rsplit(',').collect::<Vec<_>>().join(",") + "\n").collect(),
    ];
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let sandbox = Sandbox::with(ORDERS);
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        load(&sandbox, &bytes, &[]).exits(0);
        assert_eq!(table(&sandbox), CLEAN, "{:?}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn an_ambiguous_file_names_the_flag_that_settles_it() {
    let latin = CLEAN.chars().map(|character| character as u8).collect();
    let cases: [(Vec<u8>, &[&str]); 4] = [
        (
            semicolons().replace("1234.50", "1234,50").replace("0.75", "0,75").into(),
            &["--decimal-comma"],
        ),
        (CLEAN.replace("2024-04-03,", "03/04/2024,").into(), &["--date-format", "%d/%m/%Y"]),
        (CLEAN.split_once('\n').unwrap().1.into(), &["--no-header"]),
        (latin, &["--encoding", "latin1"]),
    ];
    let sandbox = Sandbox::with(ORDERS);
    for (bytes, flags) in cases {
        load(&sandbox, &bytes, &[]).exits(2).says("in.csv").says(flags[0]);
        load(&sandbox, &bytes, flags).exits(0);
        assert_eq!(table(&sandbox), CLEAN, "{flags:?}");
    }
}

#[test]
fn a_point_before_three_digits_is_not_guessed_among_semicolons() {
    let sandbox = Sandbox::with("CREATE TABLE t (id INT, n DOUBLE)");
    load(&sandbox, "id;n\n1;1.200\n", &[]).exits(2).says("line 2").says("--decimal-comma");
    for (text, flags, value) in [
        ("id;n\n1;1.200\n", &["--decimal-comma"][..], "1200.0"),
        ("id;n\n1;1.200\n", &["--decimal-point"], "1.2"),
        ("id;n\n1;1.200\n2;0.5\n", &[], "1.2"),
        ("id,n\n1,1.200\n", &[], "1.2"),
    ] {
        load(&sandbox, text, flags).exits(0);
        assert_eq!(sandbox.rows("SELECT n FROM t WHERE id = 1"), [value], "{text}");
    }
}

#[test]
fn empty_lines_that_may_be_nulls_are_told() {
    let sandbox = Sandbox::with("CREATE TABLE t (id INT)");
    load(&sandbox, "id\n1\n\n2\n", &[]).exits(0).says("empty lines skipped: 1");
}

#[test]
fn quoted_line_breaks_and_empty_strings_are_kept() {
    let sandbox = Sandbox::with("CREATE TABLE t (id INT, note STRING)");
    let text = "id,note\n1,\"two\nlines, \"\"quoted\"\"\"\n2,\"\"\n3,\n4,NULL\n";
    load(&sandbox, text, &[]).exits(0);
    assert_eq!(table(&sandbox), text);
}

#[test]
fn inference_keeps_codes_as_text_and_widens_for_a_late_value() {
    let rows: String = (0..5000).map(|id| format!("{id},{id:05},{id},{id}\n")).collect();
    let sandbox = Sandbox::new();
    let text = format!("id,zip,price,label\n{rows}5000,12345,0.5,n/a yet\n");
    load(&sandbox, text, &["--stored-as", "parquet", "--memory", "2M"]).exits(0);
    let ddl = sandbox.sql("SHOW CREATE TABLE t");
    for column in ["`id` bigint", "`zip` string", "`price` double", "`label` string"] {
        assert!(ddl.contains(column), "{ddl}");
    }
    assert_eq!(sandbox.rows("SELECT zip FROM t WHERE id = 123"), ["00123"]);
}

#[test]
fn inference_tells_what_keeps_a_column_from_being_typed() {
    let text = "Order Id,price,weight,remark,city\n1,$5,NA,,Oslo\n2,$6.50,2,,Rome\n3,$1,3,,7\nTotal,$12.50,5,,\n";
    let run = load(&Sandbox::new(), text, &["--bucket-by", "order_id", "--buckets", "2"]).exits(0);
    let run = run.says("`order_id` is STRING, not BIGINT, because in.csv line 5 has \"Total\"");
    let run = run.says("`price` is STRING, not DOUBLE, because in.csv line 2 has \"$5\"");
    assert!(!run.says("--null 'NA'").says("the type of `remark`").stderr.contains("city"));
}

fn inferred(name: &str, text: &str, flags: &[&str]) -> String {
    let sandbox = Sandbox::new();
    sandbox.write(name, text);
    sandbox
        .run(&[&["load", "t", name, "--stored-as", "parquet", "--memory", "2M"], flags].concat())
        .exits(0);
    sandbox.sql("SELECT * FROM t ORDER BY 1")
}

#[test]
fn the_rest_of_a_column_settles_its_separators() {
    assert_eq!(
        inferred("a.csv", "n,c\na,\"2,192,098\"\nb,\"983,727\"\n", &[]),
        "n,c\na,2192098\nb,983727\n"
    );
    assert_eq!(inferred("a.csv", "n;c\na;1.200\nb;1.234,5\n", &[]), "n,c\na,1200.0\nb,1234.5\n");
}

#[test]
fn a_year_may_name_a_column() {
    assert_eq!(inferred("a.csv", "state,2018\nAL,4\n", &[]), "state,2018\nAL,4\n");
    load(&Sandbox::new(), "AL,2018\nAK,2019\n", &["--stored-as", "orc"])
        .exits(2)
        .says("--no-header");
}

#[test]
fn json_objects_need_nothing_between_them() {
    let objects: String = (0..20_000).map(|id| format!(r#"{{"id":{id},"s":"}}{{é"}}"#)).collect();
    let rows: String = (0..20_000).map(|id| format!("{id},}}{{é\n")).collect();
    assert!(inferred("a.json", &objects, &[]) == format!("id,s\n{rows}"));
}

#[test]
fn mysqls_escapes_act_outside_quotes() {
    let text = "1\ta\\\\b\n2\tc\\\nd\n3\t\\N\n4\t\n5\te\\\tf\\tg\n";
    let rows = inferred("a.tsv", text, &["--no-header", "--escape", "\\"]);
    assert_eq!(rows, "c1,c2\n1,a\\b\n2,\"c\nd\"\n3,\n4,\"\"\n5,e\tf\tg\n");
}

#[test]
fn milliseconds_are_not_taken_for_seconds() {
    let (sandbox, text) =
        (Sandbox::with("CREATE TABLE t (id INT, ts TIMESTAMP)"), "id,ts\n1,1700000000123\n");
    load(&sandbox, text, &["--date-format", "%s"]).exits(2).says("milliseconds").says("%Q");
    load(&sandbox, text, &["--date-format", "%Q"]).exits(0);
    assert_eq!(sandbox.rows("SELECT ts FROM t"), ["2023-11-14 22:13:20.123"]);
}
