use crate::{Variables, parse_script, parse_type};

fn error(script: &str) -> String {
    parse_script(script, &Variables::default()).unwrap_err().to_string()
}

#[test]
fn an_error_shows_its_line_with_a_caret() {
    assert_eq!(
        error("USE d;\nCREATE TABLE t (a int) CLUSTRED BY (a)"),
        "syntax error at line 2, column 24: expected a clause of CREATE TABLE, found `CLUSTRED`; did you mean CLUSTERED?
  2 | CREATE TABLE t (a int) CLUSTRED BY (a)
    |                        ^"
    );
}

#[test]
fn an_error_names_its_place_and_cause() {
    for (script, expected) in [
        ("SELEC 1", "column 1: expected a statement, found `SELEC`; did you mean SELECT?"),
        ("SELECT a FROM t WHERE a = = 1", "column 27: expected an expression, found `=`"),
        ("SELECT 'a", "column 8: this quote is never closed"),
        ("SELECT (1", "column 8: this `(` is never closed"),
        ("SELECT ‘a’", "column 8: this is a typographic quote"),
        ("SELECT '${day}'", "column 9: ${day} is not set: pass --hivevar day=VALUE"),
        ("SET a=1\nSELECT 1", "column 8: expected `;`"),
        ("SET a=it's; SELECT 1", "column 9: this quote is never closed"),
        (
            "CREATE TABLE t (a strng)",
            "column 19: expected a type, found `strng`; did you mean `string`?",
        ),
        ("CREATE TABLE t (a decimal(39))", "column 19: decimal(39,0) is no type"),
        (
            "CREATE TABLE t (a int) CLUSTERED BY (a) INTO 0 BUCKETS",
            "column 46: a table has 1 to 100000",
        ),
        (
            "CREATE TABLE t (a int) STORED AS ORC STORED AS ORC",
            "column 38: this statement already has",
        ),
        ("INSERT INTO t PARTITION (dt=2024-01-01) VALUES (1)", "column 29: a date needs quotes"),
        ("GRANT ALL ON t TO u", "column 1: skep does not implement GRANT"),
        ("EXPLAIN DROP TABLE t", "column 9: expected a query"),
    ] {
        assert!(error(script).contains(expected), "{}", error(script));
    }
}

#[test]
fn nesting_is_refused_past_the_limit() {
    let brackets = |depth| format!("SELECT {}1{}", "(".repeat(depth), ")".repeat(depth));
    let arrays = |depth| format!("{}int{}", "array<".repeat(depth), ">".repeat(depth));
    assert!(parse_script(&brackets(100), &Variables::default()).is_ok());
    assert!(parse_type(&arrays(100)).is_ok());
    assert!(error(&brackets(101)).contains("nested more than 100 deep"));
    assert!(
        parse_type(&arrays(100_000)).unwrap_err().message.contains("nested more than 100 deep")
    );
    assert!(
        error(&format!("SELECT {}1", "NOT ".repeat(100_000))).contains("nested more than 100 deep")
    );
    assert!(
        error(&format!("SELECT {}1", "1 + ".repeat(100_000))).contains("at most 250 operators")
    );
}

#[test]
fn no_mangled_statement_panics() {
    let text = "CREATE TABLE é (a map<int,char(2)> PRIMARY KEY) CLUSTERED BY (a) INTO 2 BUCKETS ; SET x = '${y}' ; \
        FROM s LATERAL VIEW explode(a) v AS b INSERT INTO t PARTITION (p = 1) SELECT /*+ MAPJOIN(s) */ \
        CAST(b [ 0 ] AS int) , INTERVAL - 1 DAY , sum(b) OVER (CLUSTER BY c) , \"\\u00e9\" DISTRIBUTE BY b -- c";
    let words: Vec<&str> = text.split(' ').collect();
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..3000 {
        let mut mangled = words[random.usize(..words.len())..].to_vec();
        for _ in 0..random.usize(..4) {
            let at = random.usize(..mangled.len());
            mangled[at] = random.choice([&words[..], &["", "'", "`", "\\"]].concat()).unwrap();
        }
        let script =
            ["", "SELECT ", "CREATE TABLE "][random.usize(..3)].to_owned() + &mangled.join(" ");
        if let Err(error) = parse_script(&script, &Variables::default()) {
            assert!(error.column <= script.chars().count() + 1, "{error}");
        }
    }
}
