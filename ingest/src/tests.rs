use std::fs;
use std::io::Write;
use std::sync::Mutex;

use itertools::Itertools;
use skep_layout::{HiveType, render};
use tempfile::TempDir;

use super::*;

struct Files(TempDir);

impl Files {
    fn of(files: &[(&str, &[u8])]) -> Self {
        let directory = TempDir::new().unwrap();
        for (name, bytes) in files {
            let path = directory.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
        Self(directory)
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    /// The columns, then a line for each row. With no `table`, the columns are inferred.
    fn load(&self, name: &str, table: Option<&[Column]>, options: InputOptions) -> Result<String> {
        // So little memory that a few thousand rows make several splits.
        let inputs = Inputs::open(&[self.path(name)], options, &Resources::new(3, 1 << 20))?;
        let Inferred { columns, unit, .. } = match table {
            Some(columns) => Inferred { columns: columns.to_vec(), ..Inferred::default() },
            None => inputs.infer()?,
        };
        let lines = Mutex::new(Vec::new());
        inputs.read(
            &Target { columns: &columns, fixed: &[], unit },
            |Rows { batch, origins, .. }| {
                let cell = |array: &_, row| render::cell(array, row).unwrap_or("NULL".into());
                let line = |row| batch.columns().iter().map(|array| cell(array, row)).join("|");
                lines
                    .lock()
                    .unwrap()
                    .extend(origins.into_iter().zip((0..batch.num_rows()).map(line)));
                Ok::<_, Error>(())
            },
        )?;
        let header =
            columns.iter().map(|column| format!("{} {}", column.name, column.data_type)).join(", ");
        let lines = lines.into_inner().unwrap().into_iter().sorted().map(|(_, line)| line);
        Ok([header].into_iter().chain(lines).join("\n"))
    }
}

fn load(bytes: impl AsRef<[u8]>, table: Option<&[Column]>, options: InputOptions) -> String {
    Files::of(&[("in", bytes.as_ref())])
        .load("in", table, options)
        .unwrap_or_else(|error| error.to_string())
}

fn infer(text: &str) -> String {
    load(text, None, InputOptions::default())
}

fn people() -> [Column; 3] {
    [("id", HiveType::BigInt), ("name", HiveType::String), ("born", HiveType::Date)]
        .map(|(name, data_type)| Column::new(name, data_type))
}

const CLEAN: &str = "id,name,born\n1,Zoë,2024-03-25\n2,,2024-04-03\n";
const PEOPLE: &str = "id bigint, name string, born date\n1|Zoë|2024-03-25\n2|NULL|2024-04-03";

#[test]
fn files_as_people_save_them_give_the_same_rows() {
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_be_bytes).collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(CLEAN.as_bytes()).unwrap();
    let texts = [
        CLEAN.trim_end().to_owned(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n,,\n  \n"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', ", "),
        CLEAN.replace('-', "/"),
        CLEAN.replace("id,name", " ID ,Name"),
        CLEAN.replace("\n2,", "\nid,name,born\n2,"),
        CLEAN.replace("2024-03-25", "25/03/2024").replace("2024-04-03", "03/04/2024"),
        CLEAN.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).join(""),
        format!("\u{feff}{CLEAN}"),
        format!("People\n{CLEAN}"),
        format!("People of 2024,,\nExported,2024-05-01,\n,,\n{CLEAN}"),
        format!("People, all of them\n\n{}", CLEAN.replace(',', ";")),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        r#"{"id": 1, "Name": "Zo\u00eb", "born": "2024-03-25"}
           {"born": "2024-04-03", "id": 2}"#
            .to_owned(),
    ];
    let packed = [utf16, gzip.finish().unwrap(), zstd::encode_all(CLEAN.as_bytes(), 1).unwrap()];
    for bytes in texts.map(String::into_bytes).into_iter().chain(packed) {
        for table in [None, Some(&people()[..])] {
            assert_eq!(
                load(&bytes, table, InputOptions::default()),
                PEOPLE,
                "{:?}",
                String::from_utf8_lossy(&bytes)
            );
        }
    }
}

#[test]
fn what_cannot_be_read_as_it_is_names_its_place_and_the_way_out() {
    let cases: [(&[u8], &[&str]); 13] = [
        (b"id,name,born\n1,\"a\nb\",\nx,c,\n", &["line 4", "`id`", "\"x\""]),
        (b"id,name,born\n1,a\n", &["line 2", "2 fields, not 3", "`born`"]),
        (b"id,name,born\n1,a,,extra\n2,b,\n", &["line 2", "\"extra\""]),
        (b"id,name,born\n1,a,\n2,\"b,\n3,c,\n", &["line 3", "`name`", "never closed"]),
        (b"id,name,born\n1,a,03/04/2024\n", &["line 2", "03/04/2024", "--date-format"]),
        (
            b"id,name,born\n1,a,03/04/2024\n2,b,25/03/2024\n3,c,03/25/2024\n",
            &["line 2", "--date-format"],
        ),
        (b"id,name,born\n\"1,234\",a,\n", &["line 2", "--decimal-comma"]),
        (b"id,name,born\nNA,a,\n", &["--null 'NA'"]),
        (b"id,nmae,born\n", &["`nmae`", "did you mean `name`"]),
        (b"id,name\n1,a\n", &["no column `born`"]),
        (b"1,a,2024-01-01\n", &["--no-header"]),
        (b"id,name,born\n1,Zo\xeb,\n", &["line 2", "--encoding"]),
        (b"{\"id\": 1}\n{\"id\": 2, \"age\": 7}\n", &["line 2", "`age`"]),
    ];
    for (bytes, words) in cases {
        let message = load(bytes, Some(&people()), InputOptions::default());
        assert!(words.iter().all(|word| message.contains(word)), "{message}");
    }
    assert!(infer("a,b;c\n1,2;3\n").contains("--delimiter"));
    assert!(infer("a,b\n1,2,3\n4,5,6\n").contains("3 fields, not 2"));
    assert!(infer("").contains("empty"));
}

#[test]
fn flags_settle_what_the_file_leaves_open() {
    let options = InputOptions {
        no_header: true,
        delimiter: "tab".parse().ok(),
        encoding: "latin1".parse().ok(),
        date_format: "%d/%m/%Y".parse().ok(),
        decimal_mark: DecimalMark::Comma,
        nulls: vec!["\\N".into()],
        ..InputOptions::default()
    };
    assert_eq!(
        load(b"1,0\tZo\xeb\t25/03/2024\n2\t\\N\t03/04/2024\n", Some(&people()), options),
        PEOPLE
    );
}

#[test]
fn quotes_tell_the_empty_string_from_null() {
    let options = InputOptions { nulls: vec!["NA".into()], ..InputOptions::default() };
    let rows = load("n,s\n\"\",\"\"\n1,\nNA,NA\n\"NA\",\"NA\"\n", None, options);
    assert_eq!(rows, "n bigint, s string\nNULL|\n1|NULL\nNULL|NULL\nNULL|NA");
}

#[test]
fn inference_keeps_every_value_as_it_was() {
    for (values, expected) in [
        ("7 00123", "string"),
        ("7 +4930123", "string"),
        ("7 NA", "string"),
        ("TRUE false", "boolean"),
        ("1 2.5 1e3 NaN", "double"),
        ("0.30000000000000004", "double"),
        ("1 9223372036854775808", "decimal(38,0)"),
        ("0.5 9007199254740993", "decimal(38,1)"),
        ("2024-01-01 2024-01-01T10:00:00.123456789Z", "timestamp"),
        ("2024-01-01 20240101", "string"),
    ] {
        let table = infer(&format!("v\n{}", values.replace(' ', "\n")));
        assert_eq!(table.lines().next().unwrap(), format!("v {expected}"), "{values}");
    }
    let nested = infer(
        "{\"a\": [1], \"n\": \"7\", \"o\": {\"y\": true}}\n{\"a\": [2.5], \"o\": {\"x\": 1}, \"m\": {\"a b\": 1}}",
    );
    let expected = "a array<double>, n string, o struct<y:boolean,x:bigint>, m map<string,bigint>";
    assert_eq!(nested.lines().next().unwrap(), expected);
}

#[test]
fn a_late_value_widens_its_column_and_lines_stay_true_across_splits() {
    let rows = (0..6_000).map(|n| format!("{n},\"line\nbreak\"\n")).join("");
    let text = format!("id,name\n{rows}0.5,last\n");
    let table = infer(&text);
    assert!(
        table.starts_with("id double, name string\n0.0|line\nbreak\n")
            && table.ends_with("5999.0|line\nbreak\n0.5|last")
    );
    assert!(
        load(&text, Some(&people()[..2]), InputOptions::default())
            .contains("line 12002: column `id`")
    );
}

#[test]
fn folders_supply_columns_and_must_agree_with_the_rows() {
    let files = Files::of(&[
        ("t/born=2024-03-25/a.csv", "id,name\n1,Zoë\n".as_bytes()),
        ("t/born=2024-04-03/b.json", b"{\"id\": 2}\n"),
        ("t/_SUCCESS", b"x"),
        ("u/born=2024-01-01/a.csv", CLEAN.as_bytes()),
    ]);
    for name in ["t", "t/*/*"] {
        assert_eq!(files.load(name, None, InputOptions::default()).unwrap(), PEOPLE);
    }
    let clash = files.load("u", Some(&people()), InputOptions::default()).unwrap_err().to_string();
    assert!(clash.contains("line 2") && clash.contains("born=2024-01-01"), "{clash}");
}

#[test]
fn rejected_rows_load_once_they_are_mended() {
    let files = Files::of(&[
        ("csv/born=2024-03-25/a", b"name;id\nZo\xeb;one\nok;3\n"),
        ("csv/born=2024-04-03/b", b"id;name\n2;;extra\n4;ok\n"),
        (
            "json/born=2024-03-25/a",
            b"{\"id\": \"one\", \"name\": \"Zo\xeb\"}\n{\"id\": 3, \"name\": \"ok\"}",
        ),
        ("json/born=2024-04-03/b", b"{\"id\": 2,extra}\n{\"id\": 4, \"name\": \"ok\"}"),
    ]);
    let latin = InputOptions { encoding: "latin1".parse().ok(), ..InputOptions::default() };
    let rejects = |most| InputOptions {
        rejects: Some(files.path("bad").into()),
        max_rejects: Some(most),
        ..latin.clone()
    };
    for input in ["csv", "json"] {
        let load = |name, options| files.load(name, Some(&people()), options);
        assert!(matches!(load(input, rejects(1)), Err(Error::TooManyRejects { .. })));
        assert!(
            load(input, rejects(2)).unwrap().ends_with("date\n3|ok|2024-03-25\n4|ok|2024-04-03")
        );
        assert!(load("bad", latin.clone()).is_err() && load("bad", rejects(9)).is_err());
        let mended = fs::read_to_string(files.path("bad"))
            .unwrap()
            .replace("one", "1")
            .replace(",extra", "");
        fs::write(files.path("bad"), mended).unwrap();
        assert_eq!(load("bad", latin.clone()).unwrap(), PEOPLE);
    }
}

#[test]
fn a_cut_archive_is_refused() {
    let packed = zstd::encode_all(CLEAN.as_bytes(), 1).unwrap();
    assert!(load(&packed[..packed.len() - 3], None, InputOptions::default()).contains("cut short"));
}

#[test]
fn unix_seconds_fill_a_declared_timestamp_and_infer_none() {
    let options = InputOptions { date_format: "%s".parse().ok(), ..InputOptions::default() };
    let table = [Column::new("id", HiveType::Int), Column::new("at", HiveType::Timestamp)];
    let text = "id,at\n1,86400\n";
    assert_eq!(
        load(text, Some(&table), options.clone()),
        "id int, at timestamp\n1|1970-01-02 00:00:00"
    );
    assert_eq!(load(text, None, options), "id bigint, at bigint\n1|86400");
}

#[test]
fn spaces_and_quotes_count_in_binary_as_in_text() {
    let table = [Column::new("v", HiveType::Binary), Column::new("n", HiveType::Int)];
    let rows = load("v,n\n\"\",1\n ,2\n,3\n", Some(&table), InputOptions::default());
    assert_eq!(rows, "v binary, n int\n|1\n20|2\nNULL|3");
}
