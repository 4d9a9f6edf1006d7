//! Any path is refused or gives values whose own path gives them again, inside the table.

#![no_main]

use skep_layout::file_name::BucketFile;
use skep_layout::partition::{escape, parse_partition_name, partition_name, unescape};
use skep_layout::{Column, HiveType};

const TYPES: [HiveType; 13] = [
    HiveType::String,
    HiveType::Boolean,
    HiveType::TinyInt,
    HiveType::Int,
    HiveType::BigInt,
    HiveType::Float,
    HiveType::Double,
    HiveType::Decimal { precision: 5, scale: 2 },
    HiveType::Decimal { precision: 38, scale: 0 },
    HiveType::Char(4),
    HiveType::Varchar(30),
    HiveType::Date,
    HiveType::Timestamp,
];

libfuzzer_sys::fuzz_target!(|text: &str| {
    assert_eq!(unescape(&escape(text)), text);
    BucketFile::parse(text);
    for data_type in TYPES {
        let levels = [Column::new("a", data_type), Column::new("b", HiveType::String)];
        for columns in [&levels[..1], &levels] {
            let Ok(values) = parse_partition_name(columns, &format!("a={text}")) else { continue };
            let name = partition_name(columns, &values);
            assert_eq!(name.split('/').count(), columns.len(), "{name}");
            assert_eq!(parse_partition_name(columns, &name).ok(), Some(values), "{name}");
        }
    }
});
