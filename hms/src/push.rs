//! Bringing a metastore up to date with a registration: first what would change, then the calls.

use std::collections::{HashMap, HashSet};

use hive_metastore as thrift;
use pilota::{AHashMap, FastStr};
use skep_hiveql::TableDefinition;
use skep_layout::{
    Column, Constraint, ConstraintKind, TableName, TableSpec, Value, partition, property,
};

use crate::client::text;
use crate::key_changes::{KeyChanges, Keyed};
use crate::pull::{self, ORIGIN};
use crate::records::{self, BYTES, ROWS, properties, string};
use crate::{Error, Metastore, Registration, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Create,
    Update,
    Keep,
}

/// What a push does to one table.
#[derive(Debug)]
pub struct Push {
    pub name: TableName,
    pub action: Action,
    /// Partitions that only the metastore has. They stay.
    pub other_partitions: usize,
    pub keys: KeyChanges,
    /// The table goes without its buckets, which are kept in a property.
    pub withholds_buckets: bool,
    record: thrift::Table,
    new_partitions: Vec<thrift::Partition>,
    changed_partitions: Vec<thrift::Partition>,
}

impl Push {
    pub fn added_partitions(&self) -> usize {
        self.new_partitions.len()
    }

    pub fn updated_partitions(&self) -> usize {
        self.changed_partitions.len()
    }
}

impl Metastore {
    /// Only reads. Each table comes with its origin, a text that tells it from any other.
    ///
    /// The buckets and keys of a table that came from that origin follow it. Any other must agree.
    pub fn plan(&self, tables: &[(Registration, String)]) -> Result<Vec<Push>> {
        let planned = tables.iter().map(|(table, origin)| self.plan_table(table, origin));
        let (mut pushes, keyed): (Vec<_>, Vec<_>) = planned.collect::<Result<_>>()?;
        if let Some(holder) = self.catalog.keys() {
            for (push, table) in pushes.iter_mut().zip(&keyed) {
                push.keys = holder.plan_keys(table, &keyed)?;
            }
        }
        Ok(pushes)
    }

    fn plan_table<'a>(&self, table: &'a Registration, origin: &str) -> Result<(Push, Keyed<'a>)> {
        let name = &table.name;
        let old = self.catalog.table(name)?;
        let is_ours = old.as_ref().is_none_or(|old| {
            properties(&old.parameters).get(ORIGIN).is_some_and(|known| known == origin)
        });
        // Buckets that the table's owner has declared there stay declared.
        let has_buckets = old.as_ref().and_then(|old| pull::buckets(old.sd.as_ref()?)).is_some();
        let shown = Registration {
            knows_version_2: table.knows_version_2 || (has_buckets && !is_ours),
            ..table.clone()
        };
        let mut push = Push {
            withholds_buckets: shown.withholds_buckets(),
            name: name.clone(),
            action: Action::Create,
            other_partitions: 0,
            keys: KeyChanges::default(),
            record: records::table(&shown)?,
            new_partitions: Vec::new(),
            changed_partitions: Vec::new(),
        };
        if self.catalog.keys().is_none() {
            let carried = TableDefinition::constraints_property(&table.spec)
                .map(|(key, value)| (key.into(), value.into()));
            push.record.parameters.get_or_insert_default().extend(carried);
        }
        let mut keyed = Keyed { table, theirs: Vec::new(), is_ours, changes_columns: false };
        let mut partitions = Vec::new();
        if let Some(old) = old {
            keyed.theirs = self.keys_of(name)?;
            let theirs = TableSpec { constraints: keyed.theirs.clone(), ..pull::spec(name, &old)? };
            let location = string(&old.sd.clone().unwrap_or_default().location);
            if let Some(difference) = difference(table, &theirs, &location, keyed.is_ours) {
                return Err(Error::Conflict { table: name.clone(), difference });
            }
            keyed.changes_columns = theirs.columns != table.spec.columns;
            if !theirs.partition_columns.is_empty() {
                partitions = self.catalog.partitions(name)?;
            }
            let (sd, parameters) =
                merged((&old.sd, &old.parameters), (push.record.sd, push.record.parameters));
            push.record = thrift::Table { sd, parameters, ..old.clone() };
            push.action = if push.record == old { Action::Keep } else { Action::Update };
        } else {
            push.record.parameters.get_or_insert_default().insert(text(ORIGIN), text(origin));
        }
        plan_partitions(&mut push, &shown, partitions)?;
        Ok((push, keyed))
    }

    /// Each step can be repeated, so a push that failed midway is finished by the next.
    pub fn push(&self, pushes: &[Push]) -> Result<()> {
        let in_order = |keys: fn(&KeyChanges) -> &Vec<Constraint>| {
            let each =
                pushes.iter().flat_map(|push| keys(&push.keys).iter().map(|key| (&push.name, key)));
            let mut all: Vec<_> = each.collect();
            all.sort_by_key(|(_, key)| key.kind != ConstraintKind::PrimaryKey);
            all
        };
        // A RELY that no longer holds goes before the rows that break it come.
        if let Some(holder) = self.catalog.keys() {
            in_order(|keys| &keys.old)
                .into_iter()
                .rev()
                .try_for_each(|(table, key)| holder.drop_constraint(table, &key.name))?;
        }
        let mut databases: HashSet<String> = self.databases()?.into_iter().collect();
        for push in pushes {
            let name = &push.name;
            if databases.insert(name.database.clone()) {
                self.catalog.create_database(&name.database)?;
            }
            match push.action {
                Action::Create => self.catalog.create_table(push.record.clone())?,
                Action::Update => self.catalog.alter_table(name, push.record.clone())?,
                Action::Keep => {}
            }
            self.catalog.alter_partitions(name, &push.changed_partitions)?;
            self.catalog.add_partitions(name, &push.new_partitions)?;
        }
        let Some(holder) = self.catalog.keys() else { return Ok(()) };
        in_order(|keys| &keys.new)
            .into_iter()
            .try_for_each(|(table, key)| holder.add_key(table, key))
    }
}

fn plan_partitions(
    push: &mut Push,
    table: &Registration,
    theirs: Vec<thrift::Partition>,
) -> Result<()> {
    // `hour=01` and `hour=1` are one partition.
    let identity = |values: &[String]| -> Vec<Value> {
        let value = |(column, text): (_, &String)| {
            partition::parse_value(column, text).unwrap_or(Value::String(text.clone()))
        };
        table.spec.partition_columns.iter().zip(values).map(value).collect()
    };
    let mut theirs: HashMap<_, _> =
        theirs.into_iter().map(|old| (identity(&records::strings(&old.values)), old)).collect();
    for ours in &table.partitions {
        let new = records::partition(table, ours)?;
        let Some(old) = theirs.remove(&identity(&ours.values)) else {
            push.new_partitions.push(new);
            continue;
        };
        let location = pull::partition(&table.name, &push.record, &table.spec, &old)?.location;
        if plain(&location) != plain(&ours.location) {
            let difference = format!("its partition at {} is at {location} there", ours.location);
            return Err(Error::Conflict { table: table.name.clone(), difference });
        }
        let (sd, parameters) = merged((&old.sd, &old.parameters), (new.sd, new.parameters));
        let new = thrift::Partition { sd, parameters, ..old.clone() };
        if new != old {
            push.changed_partitions.push(new);
        }
    }
    push.other_partitions = theirs.len();
    Ok(())
}

/// Why the metastore's table is another table than ours. Columns may have been added or widened.
pub(crate) fn difference(
    table: &Registration,
    theirs: &TableSpec,
    location: &str,
    is_ours: bool,
) -> Option<String> {
    let ours = &table.spec;
    let spell = |columns: &[Column]| {
        columns.iter().map(|c| format!("{} {}", c.name, c.data_type)).collect::<Vec<_>>().join(", ")
    };
    let grew = |(old, new): (&Column, &Column)| {
        old.name == new.name && old.data_type.widens_to(&new.data_type)
    };
    let buckets = |spec: &TableSpec| match &spec.bucketing {
        Some(own) => {
            format!("{} with {}", skep_hiveql::print::buckets(&own.into()), own.hash)
        }
        None => "not bucketed".to_owned(),
    };
    let key = |spec: &TableSpec| spec.primary_key().map(|key| key.columns.join(", "));
    let (what, there, here) = if plain(location) != plain(&table.location) {
        ("it is at", location.to_owned(), table.location.clone())
    } else if theirs.columns.len() > ours.columns.len()
        || !theirs.columns.iter().zip(&ours.columns).all(grew)
    {
        ("its columns are", spell(&theirs.columns), spell(&ours.columns))
    } else if spell(&theirs.partition_columns) != spell(&ours.partition_columns) {
        ("it is partitioned by", spell(&theirs.partition_columns), spell(&ours.partition_columns))
    } else if theirs.effective_format().ok() != ours.effective_format().ok() {
        ("it is stored as", format!("{:?}", theirs.format), format!("{:?}", ours.format))
    } else if !is_ours && theirs.bucketing != ours.bucketing {
        ("it is", buckets(theirs), buckets(ours))
    } else {
        let (there, here) =
            key(theirs).zip(key(ours)).filter(|(there, here)| !is_ours && there != here)?;
        ("its primary key is", there, here)
    };
    Some(format!("{what} ({there}) there and ({here}) here"))
}

/// A location without the differences of spelling that mean nothing.
fn plain(uri: &str) -> String {
    let uri = uri.trim_end_matches('/');
    match uri.split_once(':') {
        Some(("file", path)) => format!("/{}", path.trim_start_matches('/')),
        Some(("s3a" | "s3n", rest)) => format!("s3:{rest}"),
        _ => uri.to_owned(),
    }
}

type Parameters = Option<AHashMap<FastStr, FastStr>>;
type Descriptor = Option<thrift::StorageDescriptor>;

/// The old record with our columns, buckets and parameters. What others have added to it stays.
pub(crate) fn merged(
    old: (&Descriptor, &Parameters),
    new: (Descriptor, Parameters),
) -> (Descriptor, Parameters) {
    let thrift::StorageDescriptor { cols, num_buckets, bucket_cols, sort_cols, .. } =
        new.0.unwrap_or_default();
    let descriptor = old.0.clone().map(|old| thrift::StorageDescriptor {
        cols,
        num_buckets,
        bucket_cols,
        sort_cols,
        ..old
    });
    let (mut parameters, mut ours) = (properties(old.1), properties(&new.1));
    // Hive deletes a managed table's files with it, and that stays its owner's choice.
    ours.remove("EXTERNAL");
    let changed = |key| ours.get(key).is_some_and(|value| parameters.get(key) != Some(value));
    if changed(BYTES) || changed(ROWS) {
        parameters.retain(|key, _| {
            ![ROWS, "rawDataSize", "COLUMN_STATS_ACCURATE"].contains(&key.as_str())
        });
    }
    // These are written as a whole, so nothing of the old ones may stay beside ours.
    parameters.remove(property::CONSTRAINTS);
    parameters.remove(property::BUCKETS);
    if ours.contains_key("spark.sql.sources.schema") {
        parameters.retain(|key, _| !key.starts_with("spark.sql.sources.schema"));
    } else if parameters.contains_key("spark.sql.sources.schema.numBuckets") {
        // The table has lost Spark's buckets, and Spark would go on trusting them.
        parameters.retain(|key, _| !key.starts_with("spark.sql."));
    }
    parameters.extend(ours);
    (descriptor, Some(records::map(parameters)))
}
