//! The flags of `skep load`.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use skep_engine::load::{
    DateFormat, DecimalMark, Encoding, InputOptions, Layout, LoadOptions, Mode, Symbol,
};
use skep_layout::{Direction, Format, MAX_BUCKETS, SortColumn, TextOptions};

#[derive(clap::Args)]
pub struct Args {
    /// The table, as NAME or DATABASE.NAME
    pub table: String,
    /// CSV, TSV, JSON Lines, Parquet or ORC: files, globs, directories, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<String>,
    /// Put every row in this partition; give it once for each column
    #[arg(long, value_parser = partition_value, value_name = "COLUMN=VALUE")]
    partition: Vec<(String, String)>,
    /// Add to the rows that the partitions have
    #[arg(long, conflicts_with = "overwrite")]
    append: bool,
    /// Replace the named partition, or else those that the input has rows for
    #[arg(long)]
    overwrite: bool,
    /// Of the rows that share the key, new or stored, keep the one with the greatest COLUMN
    #[arg(long, value_name = "COLUMN")]
    keep_latest: Option<String>,
    /// A new row replaces the stored one with its key; with --keep-latest, only if that is no later
    #[arg(long)]
    upsert: bool,
    /// Rows that meet this condition, such as "op = 'D'", delete their keys from the table
    #[arg(long, allow_hyphen_values = true, value_name = "CONDITION")]
    delete_when: Option<String>,
    /// Do nothing if a load with this id has landed in the table before; refuse other content under it
    #[arg(long, value_parser = NonEmptyStringValueParser::new(), value_name = "ID")]
    load_id: Option<String>,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Let an overwrite shrink a partition that it does not name to under a tenth, or rebucket an external table
    #[arg(long)]
    force: bool,
    /// Set bad rows aside in this file, each with its reason
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    /// Refuse the load if more rows than this are bad
    #[arg(long, value_name = "N")]
    max_rejects: Option<u64>,
    /// Store NULL in the columns that the input lacks
    #[arg(long)]
    allow_missing_columns: bool,
    #[command(flatten)]
    shaping: Shaping,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    creating: Creating,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Shaping the rows")]
struct Shaping {
    /// Give a column of the input another name; may be repeated
    #[arg(long, value_parser = pair, value_name = "OLD=NEW")]
    rename: Vec<(String, String)>,
    /// Compute a column, such as 'dt=to_date(ts)'; may be repeated
    #[arg(long, value_parser = pair, value_name = "COLUMN=EXPRESSION")]
    derive: Vec<(String, String)>,
    /// Take only the rows that meet this condition
    #[arg(long = "where", allow_hyphen_values = true, value_name = "CONDITION")]
    filter: Option<String>,
    /// Add the input's new columns to the table, in the same commit
    #[arg(long)]
    add_columns: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Reading the input")]
pub struct Reading {
    /// A spelling of NULL besides the empty field; may be repeated
    #[arg(long, allow_hyphen_values = true, value_name = "TEXT")]
    null: Vec<String>,
    /// The character between fields, such as ';' or tab [default: read from the file]
    #[arg(long, value_name = "CHARACTER")]
    delimiter: Option<Symbol>,
    /// The character around fields [default: "]
    #[arg(long, conflicts_with = "no_quotes", value_name = "CHARACTER")]
    quote: Option<Symbol>,
    /// Quotes are ordinary characters
    #[arg(long)]
    no_quotes: bool,
    /// The character that keeps a quote inside quotes [default: the quote, doubled]
    #[arg(long, value_name = "CHARACTER")]
    escape: Option<Symbol>,
    /// No line names the columns; they are in the table's order
    #[arg(long)]
    no_header: bool,
    /// The line that names the columns, from 1 [default: read from the file]
    #[arg(long, value_name = "N")]
    header_line: Option<u64>,
    /// Such as windows-1252 [default: UTF-8, or what a byte order mark says]
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
    /// How dates are spelled, such as '%d/%m/%Y'
    #[arg(long, value_name = "FORMAT")]
    date_format: Option<DateFormat>,
    /// Numbers are spelled 1.234,56
    #[arg(long, conflicts_with = "decimal_point")]
    decimal_comma: bool,
    /// Numbers are spelled 1,234.56
    #[arg(long)]
    decimal_point: bool,
    /// Leave out these columns of the input
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS")]
    ignore_columns: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Creating the table from the input, if there is none")]
struct Creating {
    /// The columns whose values become directories
    #[arg(long, value_delimiter = ',', value_parser = column_name, value_name = "COLUMNS")]
    partition_by: Vec<String>,
    /// The columns whose hash picks a row's bucket
    #[arg(long, value_delimiter = ',', value_parser = column_name, value_name = "COLUMNS")]
    bucket_by: Vec<String>,
    /// The order within each bucket, such as 'user_id,time desc'
    #[arg(long, value_delimiter = ',', value_parser = sort_column, value_name = "COLUMNS")]
    sort_by: Vec<SortColumn>,
    /// How many buckets each partition has
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_BUCKETS)), value_name = "N")]
    buckets: Option<u32>,
    /// The columns that are unique and never NULL, enforced on every write
    #[arg(long, value_delimiter = ',', value_parser = column_name, value_name = "COLUMNS")]
    primary_key: Vec<String>,
    /// parquet, orc or textfile [default: parquet]
    #[arg(long, value_parser = format, value_name = "FORMAT")]
    stored_as: Option<Format>,
}

impl Args {
    pub fn options(&self) -> LoadOptions {
        let Creating { partition_by, bucket_by, sort_by, buckets, primary_key, stored_as } =
            &self.creating;
        LoadOptions {
            mode: match (self.append, self.overwrite) {
                (true, _) => Mode::Append,
                (_, true) => Mode::Overwrite,
                _ => Mode::Fill,
            },
            partition: self.partition.clone(),
            keep_latest: self.keep_latest.clone(),
            upsert: self.upsert,
            delete_when: self.delete_when.clone(),
            derive: self.shaping.derive.clone(),
            filter: self.shaping.filter.clone(),
            add_columns: self.shaping.add_columns,
            load_id: self.load_id.clone(),
            dry_run: self.dry_run,
            force: self.force,
            input: InputOptions {
                allow_missing_columns: self.allow_missing_columns,
                renames: self.shaping.rename.clone(),
                rejects: self.rejects.clone(),
                max_rejects: self.max_rejects,
                ..self.reading.options()
            },
            layout: Layout {
                partition_by: partition_by.clone(),
                bucket_by: bucket_by.clone(),
                sort_by: sort_by.clone(),
                buckets: *buckets,
                primary_key: primary_key.clone(),
                format: stored_as.clone(),
            },
        }
    }
}

impl Reading {
    pub fn options(&self) -> InputOptions {
        InputOptions {
            nulls: self.null.clone(),
            delimiter: self.delimiter,
            quote: self.quote,
            no_quotes: self.no_quotes,
            escape: self.escape,
            no_header: self.no_header,
            header_line: self.header_line,
            encoding: self.encoding,
            date_format: self.date_format.clone(),
            decimal_mark: match (self.decimal_comma, self.decimal_point) {
                (true, _) => DecimalMark::Comma,
                (_, true) => DecimalMark::Point,
                _ => DecimalMark::Unstated,
            },
            ignore_columns: self.ignore_columns.clone(),
            ..InputOptions::default()
        }
    }
}

fn partition_value(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        // An unset shell variable must not overwrite the partition of NULLs.
        Some((_, "")) => {
            Err("the value is empty; the partition of NULLs is __HIVE_DEFAULT_PARTITION__")
        }
        Some((column, value)) => Ok((column.to_owned(), value.to_owned())),
        None => Err("give a column and its value, such as dt=2024-01-01"),
    }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text
        .split_once('=')
        .filter(|(name, value)| !name.trim().is_empty() && !value.trim().is_empty());
    pair.map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("give a column, then = and what it becomes")
}

fn column_name(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_lowercase()).filter(|name| !name.is_empty()).ok_or("give a column's name")
}

fn sort_column(text: &str) -> Result<SortColumn, &'static str> {
    let text = column_name(text)?;
    Ok(match text.rsplit_once([' ', ':']) {
        Some((name, "desc")) => {
            SortColumn { name: column_name(name)?, direction: Direction::Descending }
        }
        Some((name, "asc")) => SortColumn::ascending(&column_name(name)?),
        _ => SortColumn::ascending(&text),
    })
}

fn format(text: &str) -> Result<Format, &'static str> {
    match text.to_lowercase().as_str() {
        "parquet" => Ok(Format::Parquet),
        "orc" => Ok(Format::Orc),
        "text" | "textfile" => Ok(Format::Text(TextOptions::default())),
        _ => Err("give parquet, orc or textfile"),
    }
}
