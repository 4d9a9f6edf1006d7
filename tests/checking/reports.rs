//! Output formats, baselines and severities.

use quick_xml::events::Event;

use super::*;

const PARTITION: &str = "dt=10%3A02,<&\"\\";

/// One error and one warning, in a partition and on a key that every format must escape.
fn faulty() -> Sandbox {
    let layout = "PARTITIONED BY (dt STRING) CLUSTERED BY (k) SORTED BY (k) INTO 1 BUCKETS";
    let file = format!("{PARTITION}/000000_0");
    table_over(&text_table("k STRING", layout, ""), &[(&file, "z ]]>\u{1b}[31m<a&%0A")])
}

fn report(sandbox: &Sandbox, format: &str) -> String {
    sandbox.run(&["check", "--format", format]).exits(1).stdout
}

#[test]
fn a_finding_gives_its_place_its_count_an_example_and_the_way_out() {
    let ddl = text_table("k INT", "CLUSTERED BY (k) SORTED BY (k) INTO 1 BUCKETS", VERSION_1);
    let sandbox = table_over(&ddl, &[("000000_0", "1 3 2 4")]);
    let expected = "\
error[unsorted-file] default.t/000000_0: 1 of 4 rows breaks the order (k ASC)
  row 3: k=2 comes after k=3
  help: declare the order that the files have, or sort them with `skep repair t`
checked 1 table: 1 error; read 4 rows in 1 file, reused 0 proofs
";
    assert_eq!(report(&sandbox, "human"), expected);
    let finding = &sandbox.check(&[]).findings("unsorted-file")[0];
    assert_eq!([&finding["severity"], &finding["table"]], ["error", "default.t"]);
    assert_eq!(finding["examples"][0], "row 3: k=2 comes after k=3");
}

#[test]
fn many_findings_of_one_rule_are_all_named_but_not_all_explained() {
    let sandbox =
        table_over(&text_table("k INT", "PARTITIONED BY (dt INT)", ""), &[("dt=1/a", "1")]);
    (0..8).for_each(|number| drop(sandbox.write(&format!("t/{number}"), "")));
    let report = report(&sandbox, "human");
    assert_eq!(["error[stray-file]", "help:"].map(|text| report.matches(text).count()), [8, 5]);
}

#[test]
fn a_file_name_cannot_forge_a_line_or_a_colour() {
    let sandbox = faulty();
    sandbox.write("t/a\n::error::forged\u{1b}[31m", "");
    for format in ["human", "github", "junit"] {
        let report = report(&sandbox, format);
        assert!(report.contains("forged"), "{report}");
        assert!(!report.contains("\n::error::forged") && !report.contains('\u{1b}'), "{report}");
    }
    assert_eq!(
        sandbox.check(&[]).findings("stray-file")[0]["file"],
        "a\n::error::forged\u{1b}[31m"
    );
}

#[test]
fn junit_has_a_case_for_each_finding_and_keeps_names_as_text() {
    let report = report(&faulty(), "junit");
    let (mut reader, mut elements) = (quick_xml::Reader::from_str(&report), Vec::new());
    loop {
        match reader.read_event().unwrap() {
            Event::Eof => break,
            Event::Start(element) => {
                let value = |name| element.try_get_attribute(name).unwrap();
                let values = ["name", "tests", "failures", "type"].into_iter().filter_map(value);
                let values = values.map(|found| format!(" {}", found.unescape_value().unwrap()));
                let tag = String::from_utf8_lossy(element.name().0).into_owned();
                elements.push(tag + &values.collect::<String>());
            }
            _ => {}
        }
    }
    let expected = [
        "testsuites skep check 2 1",
        "testsuite default.t 2 1",
        "testcase unstated-version default.t",
        "system-out",
        &format!("testcase unsorted-file default.t/{PARTITION}/000000_0"),
        "failure unsorted-file",
    ];
    assert_eq!(elements, expected);
}

#[test]
fn github_annotations_escape_paths_and_messages() {
    let report = report(&faulty(), "github");
    let lines: Vec<_> = report.lines().collect();
    assert_eq!(lines.len(), 3, "{report}");
    assert!(lines[0].starts_with("::warning file=t,title=unstated-version::"), "{report}");
    let error = "::error file=t/dt=10%253A02%2C<&\"\\/000000_0,title=unsorted-file::";
    assert!(lines[1].starts_with(error) && lines[1].contains("<a&%250A"), "{report}");
}

#[test]
fn prometheus_counts_by_table_and_rule() {
    let report = report(&faulty(), "prometheus");
    let samples = [
        r#"skep_check_success{table="default.t"} 0"#,
        r#"skep_check_warnings{table="default.t"} 1"#,
        r#"skep_check_faults{table="default.t",rule="unsorted-file",severity="error"} 1"#,
    ];
    assert!(samples.iter().all(|sample| report.lines().any(|line| line == *sample)), "{report}");
}

#[test]
fn output_is_replaced_whole_or_left_alone() {
    let sandbox = faulty();
    let file = sandbox.write("out/report.json", "old");
    sandbox.check(&["nothing", "--output", "out/report.json"]).exits(2);
    assert_eq!(fs::read_to_string(&file).unwrap(), "old");
    assert_eq!(sandbox.check(&["--output", "out/report.json"]).exits(1).says("1 error").stdout, "");
    let written: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    assert_eq!(written["findings"], sandbox.check(&[]).json()["findings"]);
    assert_eq!(sandbox.files("out"), ["report.json"]);
    sandbox.check(&["--output", "nowhere/report.json"]).exits(2).says("nowhere/report.json");
}

fn with_duplicates(rows: &str) -> Sandbox {
    let ddl = text_table("k INT, CONSTRAINT pk PRIMARY KEY (k) DISABLE NOVALIDATE RELY", "", "");
    table_over(&ddl, &[("a", rows)])
}

#[test]
fn a_baseline_hides_known_findings_until_they_grow_and_proves_nothing() {
    let sandbox = with_duplicates("1 1 2 2");
    sandbox.check(&["--output", "known.json"]).exits(1);
    for (rows, code) in [("1 1 2 2 3 3", 1), (r"1 1 \N", 1), ("1 1 2", 0), ("1 1 2 2", 0)] {
        write_rows(&sandbox, &[("a", rows)]);
        sandbox.check(&["--baseline", "known.json"]).exits(code);
    }
    sandbox.run(&["check", "--baseline", "known.json"]).prints("1 baselined finding");
    assert_eq!(states(&sandbox, "t"), ["pk refuted"]);
    sandbox.write("known.json", "error[duplicate-key]");
    sandbox.check(&["--baseline", "known.json"]).exits(2).says("--format json");
}

#[test]
fn allow_and_deny_change_the_severity_and_prove_nothing() {
    let sandbox = with_duplicates("1 1");
    let allowed = sandbox.check(&["--allow", "duplicate-key"]).exits(0);
    assert_eq!(allowed.findings("duplicate-key")[0]["severity"], "warning");
    assert_eq!(states(&sandbox, "t"), ["pk refuted"]);
    sandbox.check(&["--allow", "duplicate-keys"]).exits(2).says("did you mean `duplicate-key`");
    sandbox.check(&["--allow", "null-key", "--deny", "null-key"]).exits(2);
    faulty().check(&["--allow", "unsorted-file", "--deny", "unstated-version"]).exits(1);
}
