//! Hive's text, as `LazySimpleSerDe` reads it.

use skep_layout::render;

use super::*;

fn commas() -> TextOptions {
    TextOptions {
        field_delimiter: b',',
        collection_delimiter: b'|',
        map_key_delimiter: b':',
        escape: Some(b'\\'),
        ..TextOptions::default()
    }
}

fn holding(text: impl AsRef<[u8]>, types: &[HiveType], options: TextOptions) -> Sample {
    let column = |(at, kind): (_, &HiveType)| Column::new(&format!("c{at}"), kind.clone());
    let sample = Sample::new(
        &types.iter().enumerate().map(column).collect_vec(),
        Format::Text(options),
        &[],
    );
    fs::write(sample.path(), text).unwrap();
    sample
}

fn lines(sample: &Sample) -> Vec<String> {
    let rows = sample.read(&sample.whole(TimestampUnit::Micros)).unwrap();
    let cell = |array: &_, row| render::cell(array, row).unwrap_or("NULL".into());
    let line = |row| rows.columns().iter().map(|array| cell(array, row)).join(";");
    (0..rows.num_rows()).map(line).collect()
}

#[test]
fn every_type_reads_back_with_escapes_headers_and_compression() {
    let (mut rng, mut columns) = (Rng::with_seed(10), random::primitives());
    let escaped = TextOptions { escape: Some(b'\\'), ..TextOptions::default() };
    let framed = TextOptions { skip_header_lines: 2, skip_footer_lines: 1, ..escaped.clone() };
    // Not arrays: one of a single NULL has no spelling of its own.
    let pair = HiveType::Struct(vec![
        ("at".into(), HiveType::Timestamp),
        ("code".into(), HiveType::Char(40)),
    ]);
    columns.push(Column::new("nested", HiveType::Map(Box::new(HiveType::Int), Box::new(pair))));
    for (options, codec) in [(&escaped, "none"), (&framed, "gzip"), (&escaped, "deflate")] {
        let format = Format::Text(options.clone());
        let sample = Sample::new(&columns, format, &[("skep.text.compression", codec)]);
        let rows = random::batch(&mut rng, &columns, 500, EXACT);
        sample.write(&rows).unwrap();
        let scan = Scan { strict: true, batch_rows: 77, ..sample.whole(EXACT) };
        assert_same(&sample.read(&scan).unwrap(), &rows, &sample);
    }
}

#[test]
fn any_line_ending_and_a_byte_order_mark_are_read_alike() {
    for text in ["1,a\n2,b\n", "1,a\r\n2,b\r\n", "1,a\r2,b", "\u{feff}1,a\n2,b"] {
        let sample = holding(text, &[HiveType::Int, HiveType::String], commas());
        assert_eq!(lines(&sample), ["1;a", "2;b"], "{text:?}");
    }
}

#[test]
fn bytes_that_are_not_hives_text_are_refused_with_the_cause() {
    for (bytes, cause) in [(&b"\xff\xfe1\0\n\0"[..], "UTF-16"), (b"\xfe\xff\x001", "UTF-16")] {
        let error = holding(bytes, &[HiveType::String], commas()).open().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn declared_delimiters_escapes_and_nulls_are_honoured() {
    let map = HiveType::Map(Box::new(HiveType::String), Box::new(HiveType::Int));
    let types = [HiveType::String, HiveType::Array(Box::new(HiveType::Int)), map];
    let options = TextOptions { null_text: "NA".into(), skip_header_lines: 1, ..commas() };
    let sample = holding("header\na\\,b,1|NA,x:1|y:NA\nNA,,\nshort\n", &types, options);
    assert_eq!(
        lines(&sample),
        [r#"a,b;[1,null];{"x":1,"y":null}"#, "NULL;[];{}", "short;NULL;NULL"]
    );
}

#[test]
fn a_malformed_value_is_null_as_in_hive_unless_the_scan_is_strict() {
    let sample = holding("1\nabc\n", &[HiveType::Int], commas());
    assert_eq!(lines(&sample), ["1", "NULL"]);
    let error = sample.read(&Scan { strict: true, ..sample.whole(EXACT) }).unwrap_err().to_string();
    assert!(error.contains("line 2 has \"abc\""), "{error}");
}

#[test]
fn a_string_that_would_not_read_back_is_refused() {
    for (text, cause) in [("a\nb", "ESCAPED BY"), ("a\u{1}b", "ESCAPED BY"), ("\\N", "as NULL")] {
        let array = Value::to_array(&[Value::String(text.into())], &HiveType::String, EXACT);
        let rows = RecordBatch::try_from_iter([("c0", array.unwrap())]).unwrap();
        let error =
            holding("", &[HiveType::String], TextOptions::default()).write(&rows).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn compressed_text_that_is_cut_short_is_damaged() {
    let columns = [Column::new("c0", HiveType::BigInt)];
    for codec in ["gzip", "deflate"] {
        let sample =
            Sample::new(&columns, Format::Text(commas()), &[("skep.text.compression", codec)]);
        sample.write(&random::batch(&mut Rng::with_seed(11), &columns, 900, EXACT)).unwrap();
        let bytes = fs::read(sample.path()).unwrap();
        for length in [bytes.len() / 2, bytes.len() - 1] {
            fs::write(sample.path(), &bytes[..length]).unwrap();
            let read = sample.read(&sample.whole(EXACT));
            assert!(matches!(read, Err(crate::Error::Damaged { .. })), "{codec} {length}");
        }
    }
}
