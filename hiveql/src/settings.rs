//! Every setting that `SET` honours.

use std::collections::BTreeMap;

use skep_layout::{parse_hours, suggest};

#[derive(Debug, Clone, Copy)]
enum Kind {
    Flag,
    /// A flag that skep cannot turn off.
    AlwaysOn,
    Number,
    /// A number that may have a fraction.
    Hours,
    /// Bytes, with an optional unit.
    Size,
    Choice(&'static [&'static str]),
    Text,
}

pub struct Definition {
    pub setting: Setting,
    /// The usual name, then others with the same meaning.
    pub names: &'static [&'static str],
    kind: Kind,
    default: &'static str,
    pub meaning: &'static str,
}

macro_rules! settings {
    ($($setting:ident: $($name:literal)|+, $kind:expr, $default:literal, $meaning:literal;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Setting {
            $(#[doc = $meaning] $setting,)*
        }

        pub const DEFINITIONS: &[Definition] = &[$(Definition {
            setting: Setting::$setting,
            names: &[$($name),+],
            kind: $kind,
            default: $default,
            meaning: $meaning,
        },)*];
    };
}

settings! {
    BucketJoin: "hive.optimize.bucketmapjoin", Kind::Flag, "true",
        "Join tables bucket by bucket";
    SortedMerge: "hive.optimize.bucketmapjoin.sortedmerge", Kind::Flag, "true",
        "Merge sorted buckets in a bucket join";
    AutoSortMerge: "hive.auto.convert.sortmerge.join", Kind::Flag, "true",
        "Choose the sort-merge bucket join with no hint";
    AutoMapJoin: "hive.auto.convert.join", Kind::Flag, "true",
        "Choose a map join with no hint";
    MapJoinSize: "hive.auto.convert.join.noconditionaltask.size" | "hive.mapjoin.smalltable.filesize",
        Kind::Size, "25000000", "The most bytes of a side that counts as small";
    SkewJoin: "hive.optimize.skewjoin", Kind::Flag, "true",
        "Join hot keys apart, on all threads";
    SkewKey: "hive.skewjoin.key", Kind::Number, "100000",
        "The rows past which a key is hot";
    MapAggregation: "hive.map.aggr", Kind::Flag, "true",
        "Aggregate on each thread before rows move";
    SkewedGroups: "hive.groupby.skewindata", Kind::Flag, "true",
        "Spread a hot group over all threads";
    Correlation: "hive.optimize.correlation", Kind::Flag, "true",
        "Let a join, a grouping and an ordering on one key share a shuffle";
    SharedWork: "hive.optimize.shared.work", Kind::Flag, "true",
        "Compute once a WITH name or a view that groups rows and is read several times";
    WideColumns: "skep.optimize.wide.columns", Kind::Number, "200",
        "From this many columns on, the optimizer takes those that it has no use for as one";
    Pushdown: "hive.optimize.ppd", Kind::Flag, "true",
        "Push filters down to scans";
    BucketPruning: "hive.tez.bucket.pruning", Kind::Flag, "true",
        "Skip buckets that a filter on the bucket key rules out";
    BucketGrouping: "hive.map.groupby.sorted", Kind::Flag, "true",
        "Finish a grouping on the bucket key inside each bucket";
    DynamicPruning: "hive.tez.dynamic.partition.pruning" | "hive.spark.dynamic.partition.pruning"
        | "spark.sql.optimizer.dynamicPartitionPruning.enabled", Kind::Flag, "true",
        "Prune one side of a join by the keys of the other";
    CostBased: "hive.cbo.enable", Kind::Flag, "true",
        "Order joins by their estimated cost";
    AnswerFromStatistics: "hive.compute.query.using.stats", Kind::Flag, "true",
        "Answer count, min and max from current statistics";
    Rely: "skep.optimize.rely" | "hive.optimize.constraints.join", Kind::Flag, "true",
        "Rewrite queries by proven RELY constraints";
    IndexFilter: "hive.optimize.index.filter", Kind::Flag, "true",
        "Use indexes for filters";
    IndexGroupBy: "hive.optimize.index.groupby", Kind::Flag, "true",
        "Answer groupings from aggregate indexes";
    CompactIndexFile: "hive.index.compact.file" | "hive.index.blockfilter.file", Kind::Text, "",
        "A directory of index rows, for Hive's manual use of an index";
    DynamicPartition: "hive.exec.dynamic.partition", Kind::Flag, "true",
        "Let a write take partition values from its rows";
    DynamicPartitionMode: "hive.exec.dynamic.partition.mode", Kind::Choice(&["nonstrict", "strict"]),
        "nonstrict", "When strict, a write must name at least one partition value";
    MaxDynamicPartitions: "hive.exec.max.dynamic.partitions", Kind::Number, "100000",
        "The most partitions that one write may fill";
    EnforceBucketing: "hive.enforce.bucketing", Kind::AlwaysOn, "true",
        "Always on: every write is bucketed";
    EnforceSorting: "hive.enforce.sorting", Kind::AlwaysOn, "true",
        "Always on: every write is sorted";
    Substitute: "hive.variable.substitute", Kind::Flag, "true",
        "Replace variables in statements";
    TrustStatistics: "skep.trust.statistics", Kind::Flag, "false",
        "Skip rows by the statistics in files that no check has held against their rows";
    ReadPartial: "skep.read.partial", Kind::Flag, "false",
        "Answer from the files that can be read, where others lie unread or have gone";
    Force: "skep.force", Kind::Flag, "false",
        "Let a dynamic overwrite shrink a partition to under a tenth, and a write rebucket an external table";
    LoadId: "skep.load.id", Kind::Text, "", "A write that has landed in its table under this id does nothing when it is run again";
    KeepLatest: "skep.keep.latest", Kind::Text, "", "In an INSERT or a LOAD DATA, of the rows that share the key the one with the greatest value in this column stays";
    Upsert: "skep.upsert", Kind::Flag, "false", "In an INSERT or a LOAD DATA, a new row replaces the stored one with its key";
    TrashHours: "skep.trash.hours", Kind::Hours, "72",
        "How long replaced and dropped files can be brought back. Unless it is set, the table's property of this name counts";
    IgnoreMissing: "hive.exec.drop.ignorenonexistent", Kind::Flag, "true",
        "Let a DROP of a table, view, index or partition that is not there pass with a notice";
    LockTimeout: "skep.lock.timeout", Kind::Number, "600",
        "The seconds to wait for another process's lock on a table";
    Mounts: "skep.mounts", Kind::Text, "",
        "Folders that stand for other file systems, as `hdfs://nameservice1/=/mnt/hdfs`";
}

/// Scripts written for these systems run as they are.
const FOREIGN_PREFIXES: [&str; 5] = ["hive.", "spark.", "mapreduce.", "mapred.", "tez."];

#[derive(Debug, Clone, Default)]
pub struct Settings(BTreeMap<Setting, String>);

impl Settings {
    pub fn flag(&self, setting: Setting) -> bool {
        self.text(setting) == "true"
    }

    pub fn number(&self, setting: Setting) -> u64 {
        self.text(setting).parse().unwrap_or_default()
    }

    /// `None` unless it was set.
    pub fn stated_period(&self, setting: Setting) -> Option<std::time::Duration> {
        parse_hours(self.0.get(&setting)?)
    }

    pub fn text(&self, setting: Setting) -> &str {
        self.0.get(&setting).map_or(DEFINITIONS[setting as usize].default, String::as_str)
    }

    pub fn value_of(&self, definition: &Definition) -> &str {
        self.text(definition.setting)
    }

    /// Applies one `SET`, and gives the notice that it deserves, if any. A name with no dot, or
    /// with a prefix that belongs to no engine, is the user's own variable.
    pub fn set(&mut self, name: &str, value: &str) -> Result<Option<String>, String> {
        let Some(definition) = definition(name) else { return unknown(name) };
        let lower = value.trim().to_lowercase();
        let value = match definition.kind {
            Kind::Flag | Kind::AlwaysOn if lower != "true" && lower != "false" => {
                return Err(format!("{name} is true or false, not {value:?}"));
            }
            Kind::AlwaysOn => {
                let notice = format!("{name} is always on: skep writes no table against its DDL");
                return Ok((lower == "false").then_some(notice));
            }
            Kind::Choice(choices) if !choices.contains(&lower.as_str()) => {
                return Err(format!("{name} is {}, not {value:?}", choices.join(" or ")));
            }
            Kind::Flag | Kind::Choice(_) => lower,
            Kind::Number => match lower.parse::<u64>() {
                Ok(number) => number.to_string(),
                Err(_) => {
                    return Err(format!("{name} is a whole number of zero or more, not {value:?}"));
                }
            },
            Kind::Hours if parse_hours(&lower).is_none() => {
                return Err(format!("{name} is a number of hours, of zero or more, not {value:?}"));
            }
            Kind::Hours => lower,
            Kind::Size => match lower.parse::<bytesize::ByteSize>() {
                Ok(size) => size.as_u64().to_string(),
                Err(_) => {
                    return Err(format!(
                        "{name} is a size such as 25000000 or 25MB, not {value:?}"
                    ));
                }
            },
            Kind::Text => value.to_owned(),
        };
        self.0.insert(definition.setting, value);
        Ok(None)
    }

    pub fn is_stated(&self, setting: Setting) -> bool {
        self.0.contains_key(&setting)
    }
}

impl Setting {
    /// Its usual name.
    pub fn name(self) -> &'static str {
        DEFINITIONS[self as usize].names[0]
    }
}

pub fn definition(name: &str) -> Option<&'static Definition> {
    DEFINITIONS.iter().find(|known| known.names.iter().any(|own| own.eq_ignore_ascii_case(name)))
}

fn unknown(name: &str) -> Result<Option<String>, String> {
    let lower = name.to_lowercase();
    let known = || DEFINITIONS.iter().flat_map(|definition| definition.names);
    if lower.starts_with("skep.") {
        let own = known().filter(|name| name.starts_with("skep."));
        return Err(format!("there is no setting {name}{}", suggest::hint(name, own)));
    }
    let near = suggest::nearest(name, known()).map(|near| format!("; did you mean `{near}`?"));
    let is_foreign = FOREIGN_PREFIXES.iter().any(|prefix| lower.starts_with(prefix));
    Ok((is_foreign || near.is_some())
        .then(|| format!("{name} has no effect in skep{}", near.unwrap_or_default())))
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn the_manual_lists_every_setting() {
        let manual = include_str!("../../docs/settings.md");
        for Definition { names, default, meaning, .. } in DEFINITIONS {
            let names = names.iter().map(|name| format!("`{name}`")).join(", ");
            let row = format!("| {names} | {default} | {meaning} |");
            assert!(manual.contains(&row), "docs/settings.md lacks\n{row}");
        }
    }
}
