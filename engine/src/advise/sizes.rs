//! Files and partitions that are far too small or too large.

use itertools::Itertools;
use skep_hiveql::print::{quote_name, short_table_name};
use skep_layout::{Bucketing, Column, HiveType, MAX_BUCKETS, Value};
use skep_metastore::Partition;
use skep_validator::counted;

use super::survey::{Survey, size};
use super::{Advice, statements};
use crate::{Result, Session};

const MB: u64 = 1_000_000;
const GOOD_FILE: std::ops::RangeInclusive<u64> = 200 * MB..=1000 * MB;
/// A new count gives files of up to this size, which leaves them room to grow.
const LARGEST_NEW_FILE: u64 = 600 * MB;
const GOOD_PARTITION: std::ops::RangeInclusive<u64> = 100 * MB..=2000 * MB;
/// A partition is far outside the good sizes once it misses them by this factor.
const FAR: u64 = 2;

/// To open a file costs about as much as to read this many bytes.
const COST_OF_A_FILE: u64 = 4 * MB;
/// A table is not worth writing again to save less.
const LEAST_GAIN: u64 = 400 * MB;

/// What it saves to have so many files, if that is worth the rewrite. Where the files are small enough
/// for their number to matter, a hundred fewer are; so is any rewrite of a table of that size.
fn gain_of(survey: &Survey, files: u64) -> Option<u64> {
    let saved = (survey.snapshot.files().count() as u64).saturating_sub(files) * COST_OF_A_FILE;
    (saved.max(survey.snapshot.bytes()) >= LEAST_GAIN).then_some(saved)
}

/// The size of the median partition.
fn typical_bytes(survey: &Survey) -> Option<u64> {
    let sizes = survey.filled().map(Partition::bytes).sorted().collect_vec();
    sizes.get(sizes.len() / 2).copied()
}

/// A power of two, so that any two advised tables can pair.
fn count_for(bytes: u64) -> u32 {
    let most = 1 << MAX_BUCKETS.ilog2();
    bytes.div_ceil(LARGEST_NEW_FILE).next_power_of_two().min(most) as u32
}

/// The count that the table has, unless its files then have a poor size.
pub(super) fn wanted_count(survey: &Survey) -> u32 {
    let bytes = typical_bytes(survey);
    let suits =
        |count: &u32| bytes.is_none_or(|bytes| GOOD_FILE.contains(&(bytes / u64::from(*count))));
    let present = survey.bucketing().map(|bucketing| bucketing.count);
    present.filter(suits).unwrap_or_else(|| count_for(bytes.unwrap_or(0)))
}

/// For a table that is to be bucketed in another way: one that is too small for its size to ask for a
/// count gets `usual`.
pub(super) fn count_or(survey: &Survey, usual: u32) -> u32 {
    Some(wanted_count(survey)).filter(|count| *count > 1).unwrap_or(usual)
}

pub(super) fn bucket_count(survey: &Survey) -> Option<Advice> {
    let (present, bytes, count) =
        (survey.bucketing()?, typical_bytes(survey)?, wanted_count(survey));
    if count == present.count {
        return None;
    }
    let gain = if count > present.count {
        survey.snapshot.bytes()
    } else {
        gain_of(survey, survey.filled().count() as u64 * u64::from(count))?
    };
    // One bucket is no layout, and would end every join by bucket.
    if count == 1 {
        return None;
    }
    let whole = if survey.spec().partition_columns.is_empty() {
        "the table"
    } else {
        "the median partition"
    };
    let message = format!(
        "{whole} holds {} in {} of {}; aim at 200 MB to 1 GB: {} would give {}",
        size(bytes),
        counted(present.count.into(), "bucket"),
        size(bytes / u64::from(present.count)),
        counted(count.into(), "bucket"),
        size(bytes / u64::from(count)),
    );
    let layout = Bucketing { count, ..present.clone() };
    Some(Advice::new("bucket-count", survey, message).worth(gain).by_rebucketing(survey, layout))
}

pub(super) fn old_layout(survey: &Survey) -> Option<Advice> {
    let old =
        survey.filled().filter(|partition| partition.bucketing.as_ref() != survey.bucketing());
    let (count, bytes) = (old.clone().count() as u64, old.map(Partition::bytes).sum());
    let message = format!(
        "the layout that the table now declares has not reached {} ({}), which can cost joins their buckets",
        counted(count, "partition"),
        size(bytes)
    );
    (count > 0).then(|| Advice::new("old-layout", survey, message).then_run("repair", survey))
}

/// Merges days into months where a table would otherwise get too large a partition, and else
/// makes the last partition column a stored one.
pub(super) fn small_partitions(survey: &Survey) -> Option<Advice> {
    let (all, least) = (survey.filled().count(), GOOD_PARTITION.start() / FAR);
    let small = survey.filled().filter(|partition| partition.bytes() < least).count();
    if small < 2 || small * 2 <= all {
        return None;
    }
    let mut spec = survey.spec().clone();
    let level = spec.partition_columns.pop()?;
    let depth = spec.partition_columns.len();
    let parents =
        survey.filled().map(|partition| &partition.values[..depth]).dedup().count() as u64;
    let month = |partition: &Partition| {
        let day = partition.values[depth].to_string();
        Value::parse(&HiveType::Date, &day).ok().and(day.get(..7).map(str::to_owned))
    };
    let months =
        survey.filled().map(|partition| Some((&partition.values[..depth], month(partition)?)));
    let months =
        months.collect::<Option<Vec<_>>>().map(|months| months.iter().dedup().count() as u64);
    let bytes = survey.snapshot.bytes();
    let (plan, merged, derived) = match months.filter(|_| bytes / parents > *GOOD_PARTITION.end()) {
        Some(months) => {
            spec.partition_columns
                .push(Column::new(&format!("{}_month", level.name), HiveType::String));
            let derived = format!("substr(CAST({} AS STRING), 1, 7)", quote_name(&level.name));
            ("partitioned by month".to_owned(), months, Some(derived))
        }
        None => (format!("not partitioned by {}", level.name), parents, None),
    };
    spec.columns.push(level);
    // A small table keeps its count, and so the tables that it pairs with.
    spec.bucketing
        .iter_mut()
        .filter(|_| count_for(bytes / merged) > 1)
        .for_each(|bucketing| bucketing.count = count_for(bytes / merged));
    let gain = gain_of(
        survey,
        merged * u64::from(spec.bucketing.as_ref().map_or(1, |layout| layout.count)),
    )?;
    let message = format!(
        "{small} of {all} partitions hold under {}, and the median {}; aim at 100 MB to 2 GB: a copy {plan} would have {} of {}",
        size(least),
        size(typical_bytes(survey)?),
        counted(merged, "partition"),
        size(bytes / merged),
    );
    let copy = statements::copy(survey.name(), "merged", &spec, derived);
    Some(Advice::new("small-partitions", survey, message).worth(gain).by_statements(copy))
}

/// Looks for a column whose values would cut the largest partition into good ones.
pub(super) fn large_partitions(session: &Session, survey: &Survey) -> Result<Option<Advice>> {
    let most = GOOD_PARTITION.end() * FAR;
    let large = survey
        .filled()
        .filter(|partition| partition.bytes() > most && !partition.values.is_empty());
    let Some(largest) = large.clone().max_by_key(|partition| partition.bytes()) else {
        return Ok(None);
    };
    let bytes = largest.bytes();
    let mut message = format!(
        "{} of {} partitions hold over {}, and {} holds {}; aim at 100 MB to 2 GB",
        large.count(),
        survey.filled().count(),
        size(most),
        largest.name,
        size(bytes),
    );
    let is_free =
        |column: &Column| survey.bucketing().is_none_or(|layout| !layout.involves(&column.name));
    let cuts = survey.variety(session, largest)?.into_iter().filter(|(column, values)| {
        is_free(column)
            && GOOD_PARTITION.contains(&(bytes / values.max(&1)))
            && survey.spec().columns.len() > 1
    });
    let Some((column, values)) = cuts.min_by_key(|(_, values)| *values) else {
        message += "; no column has a fitting number of values, so see which could be derived";
        let analyze = format!(
            "ANALYZE TABLE {} COMPUTE STATISTICS FOR COLUMNS",
            short_table_name(survey.name())
        );
        return Ok(Some(Advice::new("large-partitions", survey, message).by_statements([analyze])));
    };
    message += &format!(
        ": {} has about {values} values, and would cut it into parts of {}",
        column.name,
        size(bytes / values)
    );
    let mut spec = survey.spec().clone();
    spec.columns.retain(|stored| stored != column);
    spec.partition_columns.push(column.clone());
    spec.bucketing
        .iter_mut()
        .for_each(|bucketing| bucketing.count = count_for(bytes / values).max(2));
    let copy = statements::copy(survey.name(), "split", &spec, None);
    Ok(Some(Advice::new("large-partitions", survey, message).by_statements(copy)))
}
