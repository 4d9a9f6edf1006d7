//! What registers a table and its partitions by hand, for each engine.

mod glue;
mod trino;

use std::fmt::Write;

use skep_hiveql::TableDefinition;
use skep_hiveql::print::{self, quote_name, quote_text};
use skep_layout::partition::DEFAULT_PARTITION;
use skep_layout::{BucketHash, Bucketing, DEFAULT_DATABASE, Direction, TableSpec};

use crate::{Partition, Registration, Result, records};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Hive,
    Hive3,
    Trino,
    Spark,
    Glue,
    /// Glue, for a table that only Athena reads.
    Athena,
}

impl Target {
    pub fn knows_version_2(self) -> bool {
        matches!(self, Self::Hive3 | Self::Trino | Self::Athena)
    }

    pub fn is_trino(self) -> bool {
        matches!(self, Self::Trino | Self::Athena)
    }
}

/// Glue takes no more in one call, and it keeps a statement readable.
const BATCH: usize = 100;

pub fn export(table: &Registration, target: Target) -> Result<String> {
    // What no metastore can hold is refused for every target.
    let record = records::table(table)?;
    let partitions = table.partitions.iter().map(|partition| records::partition(table, partition));
    let partitions = partitions.collect::<Result<Vec<_>>>()?;
    let is_foreign =
        |bucketing: &Bucketing| bucketing.hash == BucketHash::Spark && target != Target::Spark;
    let mut preface = String::new();
    if table.withholds_buckets() {
        preface += "-- Hive 2 and Spark would misread this table's buckets, so they are only kept in a property.\n";
    }
    let declared = |own: &Partition| Partition {
        bucketing: table.declared(own.bucketing.as_ref()),
        ..own.clone()
    };
    let mut table = Registration {
        spec: table.declared_spec(),
        partitions: table.partitions.iter().map(declared).collect(),
        ..table.clone()
    };
    if table.spec.bucketing.take_if(|bucketing| is_foreign(bucketing)).is_some() {
        preface += "-- Only Spark can use this table's buckets, so they are not declared.\n";
    }
    Ok(match target {
        Target::Glue | Target::Athena => glue::requests(&record, &partitions),
        Target::Trino => preface + &trino::statements(&table)?,
        Target::Hive | Target::Hive3 => {
            let script = statements(&table, quote_text);
            let has_null = table
                .partitions
                .iter()
                .flat_map(|partition| &partition.values)
                .any(|value| value == DEFAULT_PARTITION);
            preface + &if has_null { allowing_null_partitions(&script) } else { script }
        }
        Target::Spark => {
            preface
                + &statements(&for_spark(table), |value| {
                    if value == DEFAULT_PARTITION { "NULL".to_owned() } else { quote_text(value) }
                })
        }
    })
}

/// Spark has no keys, no `SKEWED BY`, no `DESC` in buckets and no layout for each partition.
fn for_spark(mut table: Registration) -> Registration {
    let spec = &mut table.spec;
    (spec.constraints, spec.skew) = (Vec::new(), None);
    if table.partitions.iter().any(|partition| partition.bucketing != spec.bucketing) {
        spec.bucketing = None;
    }
    if let Some(bucketing) = &mut spec.bucketing {
        let ascending =
            bucketing.sort.iter().take_while(|key| key.direction == Direction::Ascending);
        bucketing.sort.truncate(ascending.count());
    }
    for partition in &mut table.partitions {
        partition.bucketing.clone_from(&spec.bucketing);
    }
    table
}

/// Hive refuses to add the partition of NULL while its name is the reserved one.
fn allowing_null_partitions(script: &str) -> String {
    let set = |name: &str, checks: bool| {
        format!(
            "SET hive.exec.default.partition.name={name};\nSET hive.typecheck.on.insert={checks};\n"
        )
    };
    set("__SKEP_UNUSED__", false) + script + &set(DEFAULT_PARTITION, true)
}

/// `literal` spells a partition value.
fn statements(table: &Registration, literal: fn(&str) -> String) -> String {
    let Registration { name, spec, location, partitions, .. } = table;
    let mut script = String::new();
    let mut add = |statement: String| {
        let _infallible = writeln!(script, "{statement};");
    };
    if name.database != DEFAULT_DATABASE {
        add(format!("CREATE DATABASE IF NOT EXISTS {}", quote_name(&name.database)));
    }
    add(print::create_table(name, spec, true, Some(location)));
    // A new partition takes the layout that its table has at that moment.
    let alter = format!("ALTER TABLE {}", print::table_name(name));
    let mut declared = &spec.bucketing;
    for group in partitions.chunk_by(|a, b| a.bucketing == b.bucketing) {
        if spec.bucketing.is_some() && group[0].bucketing != *declared {
            declared = &group[0].bucketing;
            add(format!("{alter} {}", clustering(spec, declared)));
        }
        for batch in group.chunks(BATCH) {
            let clauses: String =
                batch.iter().map(|partition| partition_clause(spec, partition, literal)).collect();
            add(format!("{alter} ADD IF NOT EXISTS{clauses}"));
        }
    }
    if *declared != spec.bucketing {
        add(format!("{alter} {}", clustering(spec, &spec.bucketing)));
    }
    script
}

fn clustering(spec: &TableSpec, bucketing: &Option<Bucketing>) -> String {
    let definition =
        TableDefinition::of(&TableSpec { bucketing: bucketing.clone(), ..spec.clone() });
    definition.buckets.as_ref().map_or("NOT CLUSTERED".to_owned(), print::buckets)
}

fn partition_clause(
    spec: &TableSpec,
    partition: &Partition,
    literal: fn(&str) -> String,
) -> String {
    let pairs = spec.partition_columns.iter().zip(&partition.values);
    let pairs: Vec<_> = pairs
        .map(|(column, value)| format!("{}={}", quote_name(&column.name), literal(value)))
        .collect();
    format!("\n  PARTITION ({}) LOCATION {}", pairs.join(", "), quote_text(&partition.location))
}
