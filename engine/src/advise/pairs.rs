//! Tables that share a key, and whether a join on it can go bucket by bucket.

use std::cmp::Reverse;

use itertools::Itertools;
use skep_layout::{BucketHash, Bucketing, Column, ConstraintKind, HiveType, SortColumn};
use skep_metastore::{ListedFile, Table};
use skep_validator::rules::unpairable_tables::{bucketed_by, obstacles};

use super::sizes::count_or;
use super::survey::Survey;
use super::{Advice, statements};

/// Where many tables share a key, each is set against only this many of the largest.
const MOST_PARTNERS: usize = 8;

/// The default of `hive.mapjoin.smalltable.filesize`.
const MAP_JOIN_BYTES: u64 = 25_000_000;

/// The columns of two tables that a join would compare, one with one.
type JoinColumns = Vec<[Column; 2]>;

pub(crate) struct Pair<'a> {
    /// If only one is bucketed by the key it comes first, and otherwise the larger.
    pub tables: [&'a Survey; 2],
    key: JoinColumns,
    /// Why they cannot pair as they are declared.
    pub obstacles: Vec<String>,
}

/// A foreign key between the two, or else a bucket key of one whose columns the other has too.
pub(super) fn shared_key(a: &Table, b: &Table) -> Option<JoinColumns> {
    let stored = |table: &Table, name: &String| {
        table.spec.columns.iter().find(|column| column.name == *name).cloned()
    };
    let key = |from: &Table, to: &Table, own: &[String], theirs: &[String]| {
        let pair = |(own, theirs)| Some([stored(from, own)?, stored(to, theirs)?]);
        own.iter().zip(theirs).map(pair).collect::<Option<JoinColumns>>()
    };
    let referring = |from: &Table, to: &Table| {
        from.spec.constraints.iter().find_map(|constraint| match &constraint.kind {
            ConstraintKind::ForeignKey { parent, parent_columns } if *parent == to.name => {
                key(from, to, &constraint.columns, parent_columns)
            }
            _ => None,
        })
    };
    let bucketing = |from: &Table, to: &Table| {
        let names = &from.spec.bucketing.as_ref()?.columns;
        // Most tables have an `id`, each of its own things.
        let is_both = to.spec.bucketing.as_ref().is_some_and(|layout| layout.columns == *names);
        key(from, to, names, names)
            .filter(|_| (is_both || *names != ["id"]) && !names.iter().all(|name| is_generic(name)))
    };
    let either = |find: &dyn Fn(&Table, &Table) -> Option<JoinColumns>| {
        find(a, b).or_else(|| find(b, a).map(swapped))
    };
    either(&referring).or_else(|| either(&bucketing))
}

/// A name that two tables may share with no more in common.
fn is_generic(name: &str) -> bool {
    const WORDS: [&str; 16] = [
        "name",
        "key",
        "value",
        "type",
        "kind",
        "code",
        "status",
        "title",
        "text",
        "label",
        "category",
        "description",
        "comment",
        "date",
        "time",
        "timestamp",
    ];
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    WORDS.contains(&stem)
        || (stem != name && ["c", "col", "column", "f", "field"].contains(&stem.trim_matches('_')))
}

fn swapped(key: JoinColumns) -> JoinColumns {
    key.into_iter().map(|[a, b]| [b, a]).collect()
}

pub(crate) fn among<'a>(surveys: &'a [Survey]) -> Vec<Pair<'a>> {
    let by_size = surveys
        .iter()
        .sorted_by_cached_key(|survey| Reverse(survey.snapshot.bytes()))
        .collect_vec();
    let pairs_of = |(rank, &smaller): (usize, &&'a Survey)| {
        let larger = by_size[..rank].iter().filter(|larger| larger.is_named || smaller.is_named);
        larger.filter_map(|larger| Pair::of(larger, smaller)).take(MOST_PARTNERS).collect_vec()
    };
    by_size.iter().enumerate().flat_map(pairs_of).collect()
}

/// The second table of a pair is asked to follow the first, and to follow only one.
pub(super) fn advice(pairs: &[Pair]) -> Vec<Advice> {
    let (paired, unpaired): (Vec<_>, Vec<_>) =
        pairs.iter().partition(|pair| pair.obstacles.is_empty());
    let is_in_use = |survey: &Survey| {
        paired.iter().flat_map(|pair| pair.tables).any(|other| other.name() == survey.name())
    };
    // A table that is bucketed by another key, and pairs on that, is best left alone.
    let movable =
        unpaired.into_iter().filter(|pair| pair.layout(1).is_some() || !is_in_use(pair.tables[1]));
    // A table that was not bucketed for the key, and is small, joins as fast from memory.
    let pays = |pair: &&Pair| {
        pair.layout(1).is_some()
            || pair.tables.iter().all(|survey| survey.snapshot.bytes() > MAP_JOIN_BYTES)
    };
    movable.filter(pays).unique_by(|pair| pair.tables[1].name()).map(Pair::remedy).collect()
}

impl<'a> Pair<'a> {
    fn of(larger: &'a Survey, smaller: &'a Survey) -> Option<Self> {
        let key = shared_key(&larger.snapshot.table, &smaller.snapshot.table)?;
        let mut pair = Self { tables: [larger, smaller], key, obstacles: Vec::new() };
        if pair.layout(0).is_none() {
            pair = Self { tables: [smaller, larger], key: swapped(pair.key), ..pair };
        }
        let first = pair.layout(0)?;
        pair.key
            .sort_by_key(|[column, _]| first.columns.iter().position(|name| *name == column.name));
        pair.obstacles = obstacles(pair.tables.map(|survey| &survey.snapshot.table), &pair.key);
        Some(pair)
    }

    /// The key's columns in one of the tables.
    pub fn columns(&self, side: usize) -> Vec<String> {
        self.key.iter().map(|columns| columns[side].name.clone()).collect()
    }

    /// Whether both are sorted by the key, in one direction.
    pub fn is_sorted(&self) -> bool {
        let leading = |side: usize| {
            let first = self.layout(side)?.sort.first()?;
            Some((self.columns(side).iter().position(|name| *name == first.name)?, first.direction))
        };
        leading(0).is_some() && leading(0) == leading(1)
    }

    /// A table whose files are not all proven to lie as it declares.
    pub fn unproven(&self) -> Option<&'a Survey> {
        self.tables.into_iter().find(|survey| {
            survey.filled().any(|partition| {
                let is_proven = |file: &ListedFile| file.is_placed() || file.stamp.size == 0;
                partition.bucketing.as_ref() != survey.bucketing()
                    || !partition.files.iter().all(is_proven)
            })
        })
    }

    /// A table's layout, if it is bucketed by the key.
    fn layout(&self, side: usize) -> Option<&'a Bucketing> {
        bucketed_by(&self.tables[side].snapshot.table, &self.columns(side))
    }

    fn remedy(&self) -> Advice {
        let [leader, follower] = self.tables;
        let columns = self.columns(1);
        let message = format!(
            "it shares the key ({}) with {}, but a join cannot pair their buckets: {}",
            statements::names(&columns),
            leader.name(),
            self.obstacles.join("; ")
        );
        let advice = Advice::new("unpaired", follower, message)
            .worth(follower.snapshot.bytes().min(leader.snapshot.bytes()));
        let Some(model) = self.layout(0) else { return advice };
        let own = self.layout(1).filter(|own| own.columns == columns);
        let layout = Bucketing {
            sort: own.map_or_else(
                || columns.iter().map(|name| SortColumn::ascending(name)).collect(),
                |own| own.sort.clone(),
            ),
            count: own
                .map(|own| own.count)
                .filter(|own| divide(*own, model.count))
                .unwrap_or_else(|| nearest_count(count_or(follower, model.count), model.count)),
            hash: model.hash,
            columns,
        };

        match self.tables.map(|survey| survey.snapshot.lake.is_some()) {
            [_, true] => return advice.by_rebucketing(follower, layout),
            // skep writes no table with Iceberg's hash.
            [true, false] => return advice,
            [false, false] => {}
        }
        let present = follower.bucketing().map(|layout| layout.hash);
        let changes_family =
            (present == Some(BucketHash::Spark)) != (model.hash == BucketHash::Spark);
        if changes_family
            || self
                .key
                .iter()
                .any(|[own, theirs]| own.data_type != theirs.data_type || own.data_type.is_float())
        {
            return self.by_copy(advice, layout);
        }
        advice.by_rebucketing(follower, layout)
    }

    /// Neither a key's type nor Spark's hash can be altered in place. A narrow key is widened to the
    /// other's type, and floats become decimals.
    fn by_copy(&self, advice: Advice, layout: Bucketing) -> Advice {
        let common = |[own, theirs]: &[Column; 2]| match &own.data_type {
            narrow if narrow.widens_to(&theirs.data_type) && !theirs.data_type.is_float() => {
                theirs.data_type.clone()
            }
            float if float.is_float() => HiveType::Decimal { precision: 38, scale: 18 },
            other => other.clone(),
        };
        let copy = |side: usize| {
            let survey = self.tables[side];
            let mut spec = survey.spec().clone();
            for columns in &self.key {
                let own =
                    spec.columns.iter_mut().filter(|column| column.name == columns[side].name);
                own.for_each(|column| column.data_type = common(columns));
            }
            if side == 1 {
                spec.format = if layout.hash == BucketHash::Spark {
                    self.tables[0].spec().format.clone()
                } else {
                    spec.format
                };
                spec.bucketing = Some(layout.clone());
            }
            (spec != *survey.spec()).then(|| statements::copy(survey.name(), "paired", &spec, None))
        };
        advice.by_statements([0, 1].into_iter().filter_map(copy).flatten())
    }
}

fn divide(a: u32, b: u32) -> bool {
    a.is_multiple_of(b) || b.is_multiple_of(a)
}

/// The count nearest to `wanted` that pairs with `other`.
fn nearest_count(wanted: u32, other: u32) -> u32 {
    let pairing = (2..=skep_layout::MAX_BUCKETS).filter(|count| divide(*count, other));
    pairing.min_by_key(|count| count.abs_diff(wanted)).unwrap_or(other)
}
