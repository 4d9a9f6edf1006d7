//! What a file's footer says of the calendar and time zone in which its values are stored.
//!
//! Readers go by these marks, so a file that joins or replaces another takes them over. The rules
//! are those of Hive's `DataWritableReadSupport` and `ETypeConverter`, and of Spark's
//! `DataSourceUtils.getRebaseSpec`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use skep_layout::time::{Zone, ZoneRules};
use skep_layout::{Calendar, ReadOptions, TimestampUnit};

use super::conversion::{Conversion, Reckoning};
use super::fault::{Fault, Outcome};

const ZONE: &str = "writer.time.zone";
const LEGACY_ZONES: &str = "writer.zone.conversion.legacy";
const PROLEPTIC: &str = "writer.date.proleptic";
const SPARK_VERSION: &str = "org.apache.spark.version";
const SPARK_ZONE: &str = "org.apache.spark.timeZone";
const SPARK_LEGACY: &str = "org.apache.spark.legacyDateTime";
const SPARK_LEGACY_INT96: &str = "org.apache.spark.legacyINT96";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TimeMarks {
    pub(super) writer: Writer,
    pub(super) keys: BTreeMap<String, String>,
    /// The Parquet columns whose timestamps are not INT96.
    pub(super) int64: BTreeMap<String, Int64Time>,
    /// No Arrow schema gives INT96 a unit, so Polars takes nanoseconds. It refuses a table whose files differ in this.
    pub(super) lacks_arrow_schema: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Writer {
    /// Gregorian, unless it is marked otherwise.
    #[default]
    Skep,
    Other,
    /// `parquet-mr`, whose INT96 Hive takes for UTC and converts.
    Java,
    /// Hive's own code, which counts days in the Julian calendar.
    Hive,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Int64Time {
    pub unit: TimestampUnit,
    pub is_instant: bool,
}

/// The ways in which a date or a time is stored.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stored {
    Date,
    Int96,
    /// A count from 1970 in UTC.
    Instant,
    /// The reading of a clock, in the calendar of the file's dates.
    Clock,
}

impl TimeMarks {
    pub(super) fn new<'a>(
        writer: Writer,
        metadata: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        let mut keys = BTreeMap::new();
        for (key, value) in metadata {
            match key {
                ZONE | LEGACY_ZONES | PROLEPTIC | SPARK_VERSION | SPARK_ZONE | SPARK_LEGACY
                | SPARK_LEGACY_INT96 => {
                    keys.insert(key.to_owned(), value.to_owned());
                }
                "writer.proleptic" => _ = keys.insert(PROLEPTIC.to_owned(), value.to_owned()),
                // Spark names its version from 2.4 on.
                "org.apache.spark.sql.parquet.row.metadata" => {
                    keys.entry(SPARK_VERSION.to_owned()).or_insert("2.3.0".to_owned());
                }
                _ => {}
            }
        }
        Self { writer, keys, ..Self::default() }
    }

    pub(super) fn with_calendar(mut self, is_julian: bool) -> Self {
        self.keys.insert(PROLEPTIC.to_owned(), (!is_julian).to_string());
        self
    }

    /// Whether they ask nothing of a file beside this one that skep would not do anyway.
    pub fn are_plain(&self) -> bool {
        matches!(self.writer, Writer::Skep | Writer::Other)
            && self.int64.is_empty()
            && !self.lacks_arrow_schema
            && self.keys.iter().all(|(key, value)| key == PROLEPTIC && value == "true")
    }

    /// The marks of a new file, which leave nothing to the table's properties.
    pub(super) fn for_new_file(
        neighbour: Option<Self>,
        options: &ReadOptions,
        is_sparks: bool,
    ) -> skep_layout::Result<Self> {
        let (zone, calendar) = (options.zone()?, options.calendar()?);
        let mut marks = neighbour.unwrap_or_else(|| match zone {
            Some(_) if is_sparks => Self::new(Writer::Java, [(SPARK_VERSION, "3.3.0")]),
            Some(_) => {
                Self::new(Writer::Hive, []).with_calendar(calendar == Some(Calendar::Julian))
            }
            None => Self::new(Writer::Other, []),
        });
        if !marks.keys.contains_key(SPARK_VERSION) {
            let (is_julian, is_legacy) =
                (marks.has_julian_dates(calendar), marks.has_julian_int96(calendar));
            match zone {
                _ if !marks.lacks_zone() => {}
                Some(zone) => marks.keys.extend([
                    (ZONE.into(), zone.to_string()),
                    (LEGACY_ZONES.into(), is_legacy.to_string()),
                ]),
                // Hive converts nothing in a file that Java did not write.
                None => marks.writer = Writer::Skep,
            }
            marks = marks.with_calendar(is_julian);
        }
        if marks.writer == Writer::Other {
            marks.writer = Writer::Skep;
        }
        Ok(marks)
    }

    pub(super) fn is_java(&self) -> bool {
        matches!(self.writer, Writer::Java | Writer::Hive)
    }

    /// Whether its INT96 values were moved to UTC from a zone that it does not name.
    pub(super) fn lacks_zone(&self) -> bool {
        self.is_java() && !self.keys.contains_key(ZONE) && !self.keys.contains_key(SPARK_VERSION)
    }

    pub(super) fn has_julian_dates(&self, declared: Option<Calendar>) -> bool {
        let marked = self.keys.get(PROLEPTIC).map(|proleptic| proleptic == "false");
        let declared = declared
            .filter(|_| self.writer != Writer::Skep)
            .map(|calendar| calendar == Calendar::Julian);
        // Hive 3.1 is Gregorian without saying so, and is the first to name its zone.
        let usual = self.writer == Writer::Hive && !self.keys.contains_key(ZONE);
        self.spark_rebases("3.0.0", SPARK_LEGACY).or(marked).or(declared).unwrap_or(usual)
    }

    fn has_julian_int96(&self, declared: Option<Calendar>) -> bool {
        let usual = || self.writer == Writer::Hive || self.has_julian_dates(declared);
        self.spark_rebases("3.1.0", SPARK_LEGACY_INT96).unwrap_or_else(usual)
    }

    /// `None` unless Spark wrote it. Spark too compares versions as text.
    fn spark_rebases(&self, before: &str, key: &str) -> Option<bool> {
        self.keys
            .get(SPARK_VERSION)
            .map(|version| version.as_str() < before || self.keys.contains_key(key))
    }

    fn zone_at(&self, key: &str) -> Outcome<Option<Zone>> {
        let zone = self.keys.get(key).map(|name| name.parse()).transpose();
        zone.map_err(|cause| Fault::Unsupported(format!("in its {key}, {cause}")))
    }

    pub(super) fn conversion(
        &self,
        stored: Stored,
        options: &ReadOptions,
    ) -> Outcome<Option<Conversion>> {
        let (declared, calendar) = (options.zone()?, options.calendar()?);
        let is_julian = match stored {
            Stored::Int96 => self.has_julian_int96(calendar),
            _ => self.has_julian_dates(calendar),
        };
        let rules = |is_legacy| if is_legacy { ZoneRules::Legacy } else { ZoneRules::Modern };
        let plain =
            Reckoning { zone: Zone::UTC, rules: rules(is_julian), is_julian, shown_in: None };
        let reckoning = match (stored, self.zone_at(ZONE)?) {
            (Stored::Date, _) => return Ok(is_julian.then_some(Conversion::JulianDate)),
            (Stored::Clock, _) => plain,
            _ if self.keys.contains_key(SPARK_VERSION) => {
                let shown = declared.unwrap_or(Zone::UTC);
                let zone = self.zone_at(SPARK_ZONE)?.filter(|_| is_julian).unwrap_or(shown);
                Reckoning { zone, shown_in: Some(shown), ..plain }
            }
            (_, Some(zone)) => {
                let is_legacy = self.keys.get(LEGACY_ZONES).is_some_and(|legacy| legacy == "true");
                Reckoning { zone, rules: rules(is_legacy), ..plain }
            }
            (Stored::Instant, None) if !is_julian => {
                Reckoning { zone: declared.unwrap_or(Zone::UTC), shown_in: declared, ..plain }
            }
            (Stored::Int96, None) if !self.is_java() => plain,
            (_, None) => Reckoning { zone: declared.unwrap_or(Zone::UTC), ..plain },
        };
        Ok((is_julian || !reckoning.is_utc()).then_some(Conversion::Timestamp(reckoning)))
    }
}
