use super::scan::{Dialect, Scanner};

const PLAIN: Dialect = Dialect {
    escapes_all: false,
    delimiter: b',',
    padded: false,
    quote: Some(b'"'),
    escape: None,
    newline: b'\n',
};

/// Each record's line, with its fields unless it is flawed.
fn records(dialect: Dialect, text: &str, first_line: u64) -> Vec<(u64, Option<Vec<String>>)> {
    let mut scanner = Scanner::new(dialect, text, first_line);
    let mut records = Vec::new();
    while let Some(record) = scanner.next_record() {
        let fields = scanner.fields.iter().map(|&span| scanner.text.get(span).to_owned());
        records.push((record.line, record.flaw.is_none().then(|| fields.collect())));
    }
    records
}

fn random_text(random: &mut fastrand::Rng, longest: usize) -> String {
    let pieces = ["a", "bc", "é", "defghijklmnop", ",", ",", "\"", "\n", "\r\n", " ", "\\"];
    (0..random.usize(0..longest)).map(|_| random.choice(pieces).unwrap()).collect()
}

#[test]
fn what_the_csv_crate_writes_is_read_back() {
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..300 {
        let rows: Vec<Vec<String>> =
            (0..5).map(|_| (0..3).map(|_| random_text(&mut random, 8)).collect()).collect();
        let terminator =
            if round % 2 == 0 { csv::Terminator::CRLF } else { csv::Terminator::Any(b'\n') };
        let mut writer = csv::WriterBuilder::new().terminator(terminator).from_writer(Vec::new());
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        let text = String::from_utf8(writer.into_inner().unwrap()).unwrap();
        let read: Vec<_> =
            records(PLAIN, &text, 1).into_iter().map(|(_, fields)| fields.unwrap()).collect();
        assert_eq!(read, rows, "{text:?}");
    }
}

#[test]
fn any_text_reads_the_same_wherever_it_is_split() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..5_000 {
        let dialect =
            Dialect { padded: random.bool(), escape: random.bool().then_some(b'\\'), ..PLAIN };
        let text = random_text(&mut random, 50);
        let Some(cut) = dialect.whole_records(&text.as_bytes()[..random.usize(..=text.len())])
        else {
            continue;
        };
        let (front, back) = text.split_at(cut);
        let mut in_two = records(dialect, front, 1);
        in_two.extend(records(dialect, back, 1 + front.matches('\n').count() as u64));
        assert_eq!(in_two, records(dialect, &text, 1), "{text:?} cut at {cut} in {dialect:?}");
    }
}

#[test]
fn an_unclosed_quote_costs_only_its_own_line() {
    let row = |fields: [&str; 2]| Some(fields.map(String::from).to_vec());
    let read = records(PLAIN, "1,\"a\n2,b\n3,\"c\"\n4,\"d", 1);
    assert_eq!(read, [(1, None), (2, row(["2", "b"])), (3, row(["3", "c"])), (4, None)]);
}

#[test]
fn plain_rows_are_the_records_that_the_long_way_finds() {
    let mut random = fastrand::Rng::with_seed(4);
    let mut plain_rows = 0;
    for _ in 0..2_000 {
        let line = |_| random_text(&mut random, 3) + "a," + &random_text(&mut random, 3) + "\n";
        let text: String = (0..12).map(line).collect();
        let (mut scanner, mut found) = (Scanner::new(PLAIN, &text, 1), Vec::new());
        loop {
            let (mut columns, mut lines) = ([Vec::new(), Vec::new()], Vec::new());
            scanner.plain_rows(&mut columns, &mut lines, Some("bca,"));
            plain_rows += lines.len();
            for (row, line) in lines.into_iter().enumerate() {
                let fields = columns.iter().map(|column| text[column[row].range()].to_owned());
                found.push((line, Some(fields.collect())));
            }
            let Some(record) = scanner.next_record() else { break };
            let fields = scanner.fields.iter().map(|&span| scanner.text.get(span).to_owned());
            found.push((record.line, record.flaw.is_none().then(|| fields.collect())));
        }
        assert_eq!(found, records(PLAIN, &text, 1), "{text:?}");
    }
    assert!(plain_rows > 2_000);
}
