//! The names that Hive, Trino and Spark give to bucket files.

/// Hadoop's readers skip files and directories with these names.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with(['_', '.'])
}

/// EMR and Hadoop's first S3 client leave an empty file of this name beside each directory.
pub fn is_folder_marker(name: &str) -> bool {
    name.ends_with("_$folder$")
}

/// Whether Hive made this directory for one branch of a `UNION ALL`, and reads the rows in it.
pub fn is_union_directory(name: &str) -> bool {
    let branch = name.strip_prefix("HIVE_UNION_SUBDIR_").or(name.strip_prefix("-ext-"));
    branch.and_then(number).is_some()
}

/// Whether a file of this name is more likely rows than a document.
pub fn looks_like_data(name: &str) -> bool {
    let is_data =
        |ending: &str| ending != "txt" && ending != "json" && EXTENSIONS.contains(&ending);
    is_engine_name(name) || name.rsplit_once('.').is_some_and(|(_, ending)| is_data(ending))
}

/// Whether Hive, Trino, Spark or MapReduce would give a data file this name, bucketed or not.
pub fn is_engine_name(name: &str) -> bool {
    let task = ["part-m-", "part-r-", "part-"].iter().find_map(|prefix| name.strip_prefix(prefix));
    let is_numbered = |task: &str| task.get(..5).and_then(number).is_some();
    task.is_some_and(is_numbered) || (is_numbered(name) && BucketFile::parse(name).is_some())
}

/// `000003_0`, or `000003_0_copy_1` for a later run of the bucket.
pub fn hive_file_name(bucket: u32, copy: u32) -> String {
    match copy {
        0 => format!("{bucket:06}_0"),
        _ => format!("{bucket:06}_0_copy_{copy}"),
    }
}

/// `part-00000-JOB_00003.c000.snappy.parquet`, where `extension` is `snappy.parquet` and each
/// run of a bucket has its own `task`.
pub fn spark_file_name(bucket: u32, task: u32, job: &str, extension: &str) -> String {
    format!("part-{task:05}-{job}_{bucket:05}.c000.{extension}")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NameStyle {
    /// `000003_0`, `000003_0_copy_1`: every bucket has a file.
    Hive,
    /// `000003_0_UUID_QUERY`, `QUERY_bucket-00003`: empty buckets may have none.
    Trino,
    /// `00003_0_part-TASK-UUID_00003.c000`: Spark writing Hive's buckets, without the empty ones.
    SparkHive,
    /// `part-TASK-UUID_00003.c000.snappy.parquet`: without the empty ones.
    Spark,
    /// Any name: an Iceberg manifest gives the bucket.
    Listed,
}

/// What a file's name says of its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
// Without padding, as every listed file holds one.
#[repr(Rust, packed)]
pub struct BucketFile {
    pub bucket: u32,
    pub style: NameStyle,
    /// The `1` of `000003_1`. A later attempt may repeat an earlier one, or hold new rows.
    pub attempt: u32,
    /// The `N` of `_copy_N`, or 0.
    pub copy: u32,
}

const EXTENSIONS: [&str; 23] = [
    "parquet",
    "orc",
    "avro",
    "json",
    "br",
    "bzip2",
    "lz4hadoop",
    "lz4raw",
    "txt",
    "csv",
    "tsv",
    "gz",
    "gzip",
    "deflate",
    "snappy",
    "zlib",
    "zst",
    "zstd",
    "lz4",
    "bz2",
    "lzo",
    "lzo_deflate",
    "xz",
];

impl BucketFile {
    /// `None` for a name that no engine gives to a finished bucket file, such as `000001_0.tmp`.
    pub fn parse(name: &str) -> Option<Self> {
        let mut parts = name.rsplit('/').next()?.split('.');
        let stem = parts.next()?;
        let is_known = |part: &str| {
            EXTENSIONS.contains(&part) || part.strip_prefix('c').and_then(number).is_some()
        };
        if !parts.all(is_known) {
            return None;
        }
        let plain = |bucket, style| Self { bucket, style, attempt: 0, copy: 0 };
        if stem.contains('-')
            && let Some((_, bucket)) = stem.rsplit_once("_bucket-")
        {
            return Some(plain(number(bucket)?, NameStyle::Trino));
        }
        if stem.starts_with("part-") {
            return Some(plain(number(stem.rsplit_once('_')?.1)?, NameStyle::Spark));
        }
        // EMR's Hive adds the user and the query to each name that it writes to S3.
        let stem = stem.split_once("-hadoop_").map_or(stem, |(task, _)| task);
        let mut fields = stem.splitn(3, '_');
        let (bucket, attempt) = (number(fields.next()?)?, number(fields.next()?)?);
        let (style, copy) = match fields.next() {
            None => (NameStyle::Hive, 0),
            Some(rest) if rest.starts_with("part-") => (NameStyle::SparkHive, 0),
            Some(rest) => match rest.strip_prefix("copy_") {
                // Hive appends a further `_copy_N` when it moves a copy onto a taken name.
                Some(copy) => (NameStyle::Hive, copy_number(copy.split("_copy_").next()?)?),
                None => (NameStyle::Trino, 0),
            },
        };
        Some(Self { bucket, style, attempt, copy })
    }
}

fn number(digits: &str) -> Option<u32> {
    digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())?
}

/// On object stores Hive 4 takes random hex digits, to save listing the copies that there are.
fn copy_number(digits: &str) -> Option<u32> {
    let is_hex = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    number(digits).or(is_hex.then_some(u32::MAX))
}

#[cfg(test)]
mod tests {
    use super::NameStyle::*;
    use super::*;

    #[test]
    fn every_engines_names_give_the_bucket() {
        let cases = [
            ("000003_0", Hive, 0, 0),
            ("000003_1", Hive, 1, 0),
            ("000003_0.parquet", Hive, 0, 0),
            ("HIVE_UNION_SUBDIR_1/000003_0", Hive, 0, 0),
            ("000003_0-hadoop_20240101120000_5f1c-77-1.gz", Hive, 0, 0),
            ("000003_0_copy_5f1c77ab", Hive, 0, u32::MAX),
            ("part-00001-5f1c-77_00003.c000.lz4hadoop.parquet", Spark, 0, 0),
            ("part-00001-5f1c-77_00003.c000.lz4raw.parquet", Spark, 0, 0),
            ("part-00001-5f1c-77_00003.c000.lzo.orc", Spark, 0, 0),
            ("000003_0_copy_2.deflate", Hive, 0, 2),
            ("000003_0_5f1c-77_20240101_000000_00001_abcde", Trino, 0, 0),
            ("20180101_000000_00001_abcde_bucket-00003.gz", Trino, 0, 0),
            ("00003_0_part-00000-5f1c-77_00003.c000", SparkHive, 0, 0),
            ("part-00001-5f1c-77_00003.c000.snappy.parquet", Spark, 0, 0),
        ];
        for (name, style, attempt, copy) in cases {
            let expected = BucketFile { bucket: 3, style, attempt, copy };
            assert_eq!(BucketFile::parse(name), Some(expected), "{name}");
        }
    }

    #[test]
    fn other_names_give_none() {
        for name in ["000001_0.tmp", "000001_0.idx", "extra.parquet", "part-00000-5f1c.c000", "7"] {
            assert_eq!(BucketFile::parse(name), None, "{name}");
        }
    }
}
