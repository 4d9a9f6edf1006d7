//! Our encoders and decoders against those of the `parquet` and `orc-rust` crates.

use std::fs::File;
use std::sync::Arc;

use ::parquet::arrow::ArrowWriter;
use ::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use ::parquet::basic::Compression;
use ::parquet::file::properties::{WriterProperties, WriterVersion};
use arrow::array::FixedSizeBinaryArray;

use super::*;

#[test]
fn the_crates_read_what_we_write() {
    let (mut rng, columns, unit) = (Rng::with_seed(5), random::primitives(), TimestampUnit::Nanos);
    for sample in columnar(&columns) {
        let rows = random::batch(&mut rng, &columns, 2000, unit);
        sample.write(&rows).unwrap();
        let file = File::open(sample.path()).unwrap();
        let batches: Vec<_> = match sample.spec.format {
            Format::Orc => {
                orc_rust::ArrowReaderBuilder::try_new(file).unwrap().build().try_collect()
            }
            // The stored Arrow schema asks for the table's unit, which is coarser than these rows.
            _ => ParquetRecordBatchReaderBuilder::try_new_with_options(
                file,
                ::parquet::arrow::arrow_reader::ArrowReaderOptions::new()
                    .with_skip_arrow_metadata(true),
            )
            .unwrap()
            .build()
            .unwrap()
            .try_collect(),
        }
        .unwrap();
        assert_same(&concat_batches(&batches[0].schema(), &batches).unwrap(), &rows, &sample);
    }
}

#[test]
fn twelve_plain_bytes_are_not_taken_for_a_timestamp() {
    let sample = Sample::new(&[Column::new("id", HiveType::Binary)], Format::Parquet, &[]);
    let ids = FixedSizeBinaryArray::try_from_iter([b"twelve bytes"].into_iter()).unwrap();
    let rows = RecordBatch::try_from_iter([("id", Arc::new(ids) as _)]).unwrap();
    let file = File::create(sample.path()).unwrap();
    let mut writer = ArrowWriter::try_new(file, rows.schema(), None).unwrap();
    writer.write(&rows).unwrap();
    writer.close().unwrap();
    assert_eq!(sample.open().unwrap().stored_columns(), [("id".into(), Some(HiveType::Binary))]);
    let read = sample.read(&sample.whole(EXACT)).unwrap();
    assert_eq!(read["id"].as_binary::<i32>().value(0), b"twelve bytes");
}

#[test]
fn we_read_what_the_parquet_crate_writes() {
    let (mut rng, columns, unit) = (Rng::with_seed(6), random::every_type(), TimestampUnit::Micros);
    let versions = [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0];
    let codecs = [Compression::SNAPPY, Compression::LZ4_RAW];
    for ((version, codec), dictionary_bytes) in
        versions.into_iter().cartesian_product(codecs).cartesian_product([200, 1 << 20])
    {
        let sample = Sample::new(&columns, Format::Parquet, &[]);
        let rows = random::batch(&mut rng, &columns, 1200, unit);
        let properties = WriterProperties::builder()
            .set_writer_version(version)
            .set_compression(codec)
            .set_dictionary_page_size_limit(dictionary_bytes)
            .set_write_batch_size(100)
            .set_data_page_row_count_limit(100)
            .set_offset_index_disabled(rng.bool());
        let file = File::create(sample.path()).unwrap();
        let mut writer =
            ArrowWriter::try_new(file, rows.schema(), Some(properties.build())).unwrap();
        writer.write(&rows).unwrap();
        writer.close().unwrap();
        assert_same(&sample.read(&sample.whole(unit)).unwrap(), &rows, &sample);
        let scan = Scan { rows: Some((750..930).into()), ..sample.whole(unit) };
        assert_same(&sample.read(&scan).unwrap(), &rows.slice(750, 180), &sample);
    }
}
