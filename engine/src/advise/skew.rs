//! A bucket key with a hot value, or with too few values.

use itertools::Itertools;
use skep_hiveql::print::{quote_name, quote_text};
use skep_layout::{Bucketing, SortColumn, Value};
use skep_metastore::Partition;
use skep_validator::counted;

use super::sizes::count_or;
use super::survey::{Survey, bucket_bytes, count, skew_of};
use super::{Advice, statements};
use crate::{Result, Session};

/// A larger partition is read only if its buckets are uneven.
const CHEAP_TO_READ: u64 = 256_000_000;
const UNEVEN: f64 = 1.25;
/// With fewer values than this for each bucket, chance leaves some buckets empty and others large.
const VALUES_PER_BUCKET: u64 = 4;
/// How many times the rows of an average other key a hot one has at least.
const TIMES_THE_OTHERS: u64 = 4;
const FEWEST_ROWS: u64 = 100;
const KEYS_SHOWN: usize = 3;

/// How the rows of one partition spread over the values of the bucket key.
struct Spread {
    rows: u64,
    values: u64,
    /// The most frequent first.
    frequent: Vec<(Vec<Value>, u64)>,
}

/// Counts the keys of the partition whose largest bucket is furthest above its average.
pub(super) fn on_bucket_key(session: &Session, survey: &Survey) -> Result<Vec<Advice>> {
    let Some(layout) = survey.bucketing().filter(|layout| layout.count > 1) else {
        return Ok(Vec::new());
    };
    let skew = |partition: &Partition| skew_of(&bucket_bytes(partition));
    let excess =
        |partition: &&Partition| ((skew(partition) - 1.0) * partition.bytes() as f64) as u64;
    // A query cannot name one directory of an Iceberg table, so all of it is counted.
    let (partition, is_lake) = (survey.filled().max_by_key(excess), survey.snapshot.lake.is_some());
    let Some(partition) = partition.filter(|own| {
        (if is_lake { survey.snapshot.bytes() } else { own.bytes() }) <= CHEAP_TO_READ
            || skew(own) >= UNEVEN
    }) else {
        return Ok(Vec::new());
    };
    let Spread { rows, values, frequent } = spread(session, survey, layout, partition)?;
    let (key, buckets) = (statements::names(&layout.columns), u64::from(layout.count));
    let place = if partition.name.is_empty() || is_lake { "the table" } else { &partition.name };
    let mut advice = Vec::new();

    let others = |own: u64| (rows - own).checked_div(values - 1);
    let is_hot = |(_, own): &&(Vec<Value>, u64)| {
        *own >= FEWEST_ROWS.max(rows / buckets.max(4))
            && others(*own).is_some_and(|others| *own >= TIMES_THE_OTHERS * others)
    };
    let hot = frequent.iter().filter(is_hot).collect_vec();
    let texts = |key: &[Value]| key.iter().map(Value::to_string).collect_vec();
    let is_declared = |key: &[Value]| {
        survey.spec().skew.as_ref().is_some_and(|skew| skew.values.contains(&texts(key)))
    };
    if hot.iter().any(|(key, _)| !is_declared(key)) {
        let share = |(values, own): &&(Vec<Value>, u64)| {
            format!("{} has {} ({}%)", literal(values), counted(*own, "row"), own * 100 / rows)
        };
        let message = format!(
            "of the {} in {place}, {key} {}; the largest bucket is {:.1} times the average, and more buckets would not spread it",
            counted(rows, "row"),
            hot.iter().map(share).join(" and "),
            skew(partition),
        );
        let found = Advice::new("hot-key", survey, message);
        // SKEWED BY cannot name NULL.
        advice.push(if hot.iter().any(|(key, _)| key.contains(&Value::Null)) {
            rekeyed(found, session, survey, partition, values)?
        } else {
            let values = hot.iter().map(|(key, _)| literal(key)).join(", ");
            found.by_statements([statements::alter(
                survey.name(),
                &format!("SKEWED BY ({key}) ON ({values})"),
            )])
        });
    }
    if values < VALUES_PER_BUCKET * buckets && rows >= FEWEST_ROWS.max(TIMES_THE_OTHERS * values) {
        let message = format!(
            "the bucket key ({key}) has only {} for {buckets} buckets in the {} of {place}",
            counted(values, "value"),
            counted(rows, "row"),
        );
        advice.push(rekeyed(
            Advice::new("few-values", survey, message),
            session,
            survey,
            partition,
            values,
        )?);
    }
    advice.retain(|piece| is_lake || !piece.statements.is_empty());
    Ok(advice)
}

fn spread(
    session: &Session,
    survey: &Survey,
    layout: &Bucketing,
    partition: &Partition,
) -> Result<Spread> {
    let key = layout.columns.iter().map(|name| quote_name(name)).join(", ");
    let groups =
        format!("SELECT count(*) AS `<rows>`, {key} {} GROUP BY {key}", survey.rows_of(partition));
    let totals = survey
        .ask(session, &format!("SELECT sum(`<rows>`), count(*) FROM ({groups}) counted"))?
        .concat();
    let [rows, values] = &totals[..] else {
        return Ok(Spread { rows: 0, values: 0, frequent: Vec::new() });
    };
    let frequent = survey
        .ask(session, &format!("{groups} ORDER BY `<rows>` DESC, {key} LIMIT {KEYS_SHOWN}"))?;
    let frequent = frequent.iter().map(|row| (row[1..].to_vec(), count(&row[0])));
    // A write may have come between the two queries.
    let frequent = frequent.filter(|(_, own)| *own <= count(rows)).collect();
    Ok(Spread { rows: count(rows), values: count(values), frequent })
}

/// Adds a move to the column with the most values , if there is a better one.
fn rekeyed(
    mut advice: Advice,
    session: &Session,
    survey: &Survey,
    partition: &Partition,
    values: u64,
) -> Result<Advice> {
    let Some(present) = survey.bucketing() else { return Ok(advice) };
    let mut variety = survey.variety(session, partition)?;
    let own = variety.iter().filter(|(column, _)| present.columns.contains(&column.name));
    let to_beat = own.map(|(_, sampled)| *sampled).max().unwrap_or(values);
    variety.retain(|(_, sampled)| *sampled > to_beat);
    let layout = match variety.iter().min_by_key(|(_, sampled)| std::cmp::Reverse(*sampled)) {
        Some((column, sampled)) => {
            advice.message +=
                &format!("; {} has at least {}", column.name, counted(*sampled, "value"));
            let (columns, sort) =
                (vec![column.name.clone()], vec![SortColumn::ascending(&column.name)]);
            Bucketing { columns, sort, count: count_or(survey, present.count), hash: present.hash }
        }
        None => {
            advice.message += "; no other column has more values";
            return Ok(advice);
        }
    };
    Ok(advice.by_rebucketing(survey, layout))
}

/// A key as `SKEWED BY … ON` takes it.
fn literal(key: &[Value]) -> String {
    let each = |value: &Value| match value {
        Value::Null => "NULL".to_owned(),
        Value::Integer(number) => number.to_string(),
        other => quote_text(&other.to_string()),
    };
    match key {
        [only] => each(only),
        several => format!("({})", several.iter().map(each).join(", ")),
    }
}
