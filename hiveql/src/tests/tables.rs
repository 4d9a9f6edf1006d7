use skep_layout::{BucketHash, ConstraintKind, Format, HiveType, TableName, TableSpec};

use crate::{CreateTable, Statement, parse_statement, parse_type, print};

fn create(text: &str) -> CreateTable {
    match parse_statement(text).unwrap_or_else(|error| panic!("{error}")) {
        Statement::CreateTable(table) => *table,
        other => panic!("{other:?}"),
    }
}

fn spec(text: &str) -> TableSpec {
    let table = create(text);
    table.spec("default", table.external).unwrap()
}

fn hash(spec: &TableSpec) -> (BucketHash, bool) {
    (spec.bucketing.as_ref().unwrap().hash, spec.unstated_version)
}

#[test]
fn the_output_of_hives_show_create_table_pastes_in() {
    let text = "CREATE TABLE `ods.pets`(\n  `id` int COMMENT 'it\\'s the key', \n  `date` string)
        PARTITIONED BY ( \n  `dt` string)\nCLUSTERED BY ( \n  id) \nSORTED BY ( \n  date DESC) \nINTO 2 BUCKETS
        ROW FORMAT SERDE \n  'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe'
        WITH SERDEPROPERTIES ( \n  'colelction.delim'='|', 'field.delim'='\\t', 'serialization.format'='\\t')
        STORED AS INPUTFORMAT \n  'org.apache.hadoop.mapred.TextInputFormat'
        OUTPUTFORMAT \n  'org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat'
        LOCATION\n  'file:/warehouse/pets'
        TBLPROPERTIES (\n  'COLUMN_STATS_ACCURATE'='{\\\"BASIC_STATS\\\":\\\"true\\\"}', 'numRows'='3', 'owner'='ods')";
    let table = create(text);
    assert_eq!(table.name.to_string(), "ods.pets");
    assert_eq!(table.location.as_deref(), Some("file:/warehouse/pets"));
    let spec = table.spec("default", true).unwrap();
    assert_eq!(spec.columns[0].comment.as_deref(), Some("it's the key"));
    assert_eq!(spec.bucketing.as_ref().unwrap().sort[0].to_string(), "date DESC");
    assert_eq!(spec.properties.keys().collect::<Vec<_>>(), ["owner"]);
    let Format::Text(options) = spec.format else { panic!() };
    assert_eq!((options.field_delimiter, options.collection_delimiter), (b'\t', b'|'));
}

#[test]
fn what_is_unstated_depends_on_who_owns_the_files() {
    let managed = spec("CREATE TABLE t (a int) CLUSTERED BY (a) INTO 2 BUCKETS");
    assert_eq!((hash(&managed), managed.format), ((BucketHash::HiveV2, false), Format::Parquet));
    let external = spec("CREATE EXTERNAL TABLE t (a int) CLUSTERED BY (a) INTO 2 BUCKETS");
    assert_eq!(hash(&external), (BucketHash::HiveV1, true));
    assert!(matches!(external.format, Format::Text(_)));
}

#[test]
fn sparks_buckets_come_from_its_syntax_or_its_properties() {
    let native = spec(
        "CREATE TABLE t (dt string, a int) USING orc PARTITIONED BY (dt) CLUSTERED BY (a) SORTED BY (a) INTO 4 BUCKETS",
    );
    let through_hive = spec(
        "CREATE TABLE t (a int) PARTITIONED BY (dt string) STORED AS ORC TBLPROPERTIES (
           'spark.sql.sources.schema.numBuckets'='4', 'spark.sql.sources.schema.bucketCol.0'='A',
           'spark.sql.sources.schema.sortCol.0'='A')",
    );
    assert_eq!(hash(&native), (BucketHash::Spark, false));
    assert_eq!(native, through_hive);
}

#[test]
fn a_foreign_serde_is_known_by_name_and_never_read_as_text() {
    let regex = "org.apache.hadoop.hive.serde2.RegexSerDe";
    let format = |clauses: &str| spec(&format!("CREATE TABLE t (a int) {clauses}")).format;
    assert_eq!(
        format(&format!("ROW FORMAT SERDE '{regex}' STORED AS TEXTFILE")).to_string(),
        regex
    );
    assert_eq!(format("ROW FORMAT DELIMITED STORED AS RCFILE").to_string(), "RCFILE");
    assert_eq!(format("ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' STORED AS ORC"), Format::Orc);
}

#[test]
fn a_serde_that_looks_like_a_format_word_is_printed_as_a_serde() {
    let classes =
        ["CSV", "ORC", "INPUTFORMAT", ""].map(|class| format!("ROW FORMAT SERDE '{class}'"));
    let words = ["RCFILE", "SEQUENCEFILE", "AVRO"].map(|word| format!("STORED AS {word}"));
    for clause in classes.iter().chain(&words) {
        let spec = spec(&format!("CREATE TABLE t (a int) {clause}"));
        let printed = print::create_table(&TableName::new("default", "t"), &spec, false, None);
        assert!(printed.lines().any(|line| line == clause), "{printed}");
    }
}

#[test]
fn modifiers_set_what_a_key_does() {
    for (words, expected) in [
        ("", (true, true, true)),
        ("disable novalidate", (false, false, false)),
        ("DISABLE NOVALIDATE ReLy", (false, false, true)),
        ("ENABLE NOVALIDATE", (true, false, false)),
        ("DISABLE VALIDATE NOT RELY", (false, true, false)),
        ("RELY", (true, true, true)),
    ] {
        let key =
            spec(&format!("CREATE TABLE t (a int PRIMARY KEY {words})")).constraints.remove(0);
        assert_eq!((key.enabled, key.validated, key.rely), expected, "{words}");
        assert_eq!((key.name.as_str(), key.kind), ("t_pk", ConstraintKind::PrimaryKey));
    }
}

#[test]
fn a_printed_table_reads_back_the_same() {
    for text in [
        "CREATE TABLE t (`a``b` int NOT NULL COMMENT 'x;\\n\\\\% \\044{y}', s struct<`date`:map<string,array<char(2)>>>,
           u string UNIQUE, PRIMARY KEY (`a``b`) ENABLE NOVALIDATE, FOREIGN KEY (u) REFERENCES d.p (k) DISABLE RELY)
         COMMENT 'c' PARTITIONED BY (dt date COMMENT 'day') CLUSTERED BY (u) SORTED BY (u DESC) INTO 3 BUCKETS
         SKEWED BY (u) ON ('x', 2) STORED AS ORC TBLPROPERTIES ('bucketing_version'='1', 'k'='v')",
        "CREATE TABLE t (a int, b int) SKEWED BY (a, b) ON ((1, -2), (3, 4)) ROW FORMAT DELIMITED
         FIELDS TERMINATED BY '-2' ESCAPED BY '\\\\' MAP KEYS TERMINATED BY '49' NULL DEFINED AS ''",
        "CREATE TABLE t (a int PRIMARY KEY, p int) USING parquet PARTITIONED BY (p) CLUSTERED BY (a) INTO 2 BUCKETS",
    ] {
        let printed = print::create_table(&TableName::new("default", "t"), &spec(text), false, None);
        assert_eq!(spec(&printed), spec(text), "{printed}");
    }
}

#[test]
fn keys_print_in_the_only_form_that_hive_2_takes() {
    let spec = spec("CREATE TABLE t (a int PRIMARY KEY) CLUSTERED BY (a) INTO 2 BUCKETS");
    let expected = "CREATE EXTERNAL TABLE `d`.`t` (
  `a` int,
  CONSTRAINT `t_pk` PRIMARY KEY (`a`) DISABLE NOVALIDATE RELY)
CLUSTERED BY (`a`) INTO 2 BUCKETS
STORED AS PARQUET
LOCATION '/data/t'
TBLPROPERTIES (
  'bucketing_version'='2',
  'skep.constraints'='CONSTRAINT `t_pk` PRIMARY KEY (`a`) ENABLE VALIDATE RELY')";
    assert_eq!(
        print::create_table(&TableName::new("d", "t"), &spec, true, Some("/data/t")),
        expected
    );
}

#[test]
fn a_lone_type_parses() {
    assert_eq!(parse_type("DECIMAL").unwrap(), HiveType::Decimal { precision: 10, scale: 0 });
    let nested = "map<string,array<struct<a:int,b:varchar(3)>>>";
    assert_eq!(parse_type(nested).unwrap().to_string(), nested);
}

#[test]
fn serde_properties_and_options_that_change_the_rows_are_kept_and_printed() {
    for clauses in [
        "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde' WITH SERDEPROPERTIES ('separatorChar'=';', 'other'='x')",
        "ROW FORMAT SERDE 'org.openx.data.jsonserde.JsonSerDe' WITH SERDEPROPERTIES ('mapping.a'='b')",
        "USING csv OPTIONS (header 'true')",
    ] {
        let declared = spec(&format!("CREATE TABLE t (a int) {clauses}"));
        assert_eq!(declared.properties.len(), 1, "{clauses}");
        let printed = print::create_table(&TableName::new("default", "t"), &declared, false, None);
        assert_eq!(spec(&printed), declared, "{printed}");
    }
}
