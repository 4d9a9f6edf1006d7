//! Finds the buckets and the order of files that declare nothing.

use itertools::Itertools;
use skep_layout::{BucketHash, Bucketing, Direction, Format, SortColumn, TableSpec};
use skep_metastore::Partition;
use skep_runtime::Resources;
use skep_table::TableReader;

use super::files::Files;
use super::order::{Step, holding, order_of};
use super::search::{Fit, Layout, Search, Tally, Term};
use crate::wording::{agreeing, counted, grouped};
use crate::{Error, Result};

const WIDEST_KEY: usize = 4;
/// The most keys of one width that are tried.
const MOST_KEYS: usize = 20_000;
/// A column counts as sorted if the sample steps this often in its direction, and never against it.
const LEAST_STEPS: u64 = 10;
const SHOWN: usize = 3;

/// Gives `spec` the bucketing that every row follows, and the key types that it needs. What
/// `spec` cannot say, or the files leave open, is returned as sentences.
pub fn survey(
    spec: &mut TableSpec,
    reader: &TableReader,
    partitions: &[Partition],
    resources: &Resources,
) -> Result<Vec<String>> {
    let mut survey = Survey { reader, partitions, resources, notes: Vec::new() };
    let layout = survey.layout(spec)?;
    for term in layout.iter().flat_map(|layout| &layout.key) {
        let column = spec.columns.iter_mut().find(|column| column.name == term.column.name);
        column.into_iter().for_each(|column| column.data_type = term.taken_as.clone());
    }
    let retyped = reader.declared_as(reader.format().clone(), &spec.columns);
    survey.reader = &retyped;
    let order = survey.order(layout.as_ref())?;
    let is_spark = layout.as_ref().is_some_and(|layout| layout.hash == BucketHash::Spark);
    let can_declare = |sort: &SortColumn| !is_spark || sort.direction == Direction::Ascending;
    let sort = order.iter().map(Step::to_declared).take_while(can_declare).collect_vec();
    if sort.len() < order.len() || (layout.is_none() && !order.is_empty()) {
        let why = if layout.is_some() {
            "the DDL cannot declare"
        } else {
            "needs buckets to be declared"
        };
        survey
            .notes
            .push(format!("Each file has the order ({}), which {why}.", order.iter().join(", ")));
    }
    spec.bucketing = layout.map(|layout| Bucketing {
        columns: layout.names(),
        sort,
        count: layout.count,
        hash: layout.hash,
    });
    Ok(survey.notes)
}

struct Survey<'a> {
    reader: &'a TableReader,
    partitions: &'a [Partition],
    resources: &'a Resources,
    notes: Vec<String>,
}

impl Survey<'_> {
    fn layout(&mut self, spec: &TableSpec) -> Result<Option<Layout>> {
        let all = self.partitions.iter().flat_map(|partition| &partition.files);
        let (named, unnamed): (Vec<_>, Vec<_>) = all.partition(|file| file.bucket.is_some());
        if named.is_empty() {
            return self.none(
                "No file has a bucket's number in its name, so there are no buckets.".into(),
            );
        }
        if let Some(first) = unnamed.first() {
            self.notes.push(format!(
                "{}, such as {}, {} no bucket in the name and {} left out of the search for buckets.",
                counted(unnamed.len() as u64, "file"),
                first.name,
                agreeing(unnamed.len() as u64, "has", "have"),
                agreeing(unnamed.len() as u64, "was", "were"),
            ));
        }
        // Partitions may differ in their count, and the search needs rows that share one.
        let counts =
            self.partitions.iter().map(|partition| self.hive_count(partition)).collect_vec();
        let latest =
            self.partitions.iter().rposition(|own| own.bytes() > 0).and_then(|at| counts[at]);
        let alike = self.partitions.iter().zip(&counts).filter(|(_, count)| **count == latest);
        let files = Files::of(self.reader, alike.map(|(partition, _)| partition), self.resources);
        if files.named_count() == Some(1) {
            return self.none(
                "The only bucket is 0, which any key fits, so the files show no buckets.".into(),
            );
        }
        let Some(layout) = self.search(&files)? else { return Ok(None) };
        let is_text = matches!(spec.format, Format::Text(_));
        let can_declare = |Term { column, taken_as }: &Term| {
            let stored = &column.data_type;
            is_text || stored.widens_to(taken_as) || (stored.is_text() && taken_as.is_text())
        };
        if !layout.key.iter().all(can_declare) || (is_text && layout.hash == BucketHash::Spark) {
            let layout = describe(&layout);
            return self.none(format!(
                "The rows fit {layout}, but no table of these files can declare that."
            ));
        }
        self.verify(layout)
    }

    /// Only Hive's names promise a file for every bucket.
    fn hive_count(&self, partition: &Partition) -> Option<u32> {
        let files = Files::of(self.reader, [partition], self.resources);
        files.has_hive_names().then(|| files.least_count())
    }

    fn search(&mut self, files: &Files) -> Result<Option<Layout>> {
        let sample = files.sample(files.primitive_columns())?;
        if sample.files.is_empty() {
            return self
                .none("The files have no rows, so nothing shows their bucket columns.".into());
        }
        let (mut search, mut fits, mut widest) =
            (Search::new(files, &sample, None)?, Vec::new(), 0);
        while widest < WIDEST_KEY && !fits.iter().any(|fit: &Fit| fit.is_exact && fit.convinces) {
            let Some(found) = search.keys_of(widest + 1, MOST_KEYS)? else { break };
            fits.extend(found);
            widest += 1;
        }
        // Of keys that fit equally, the one that the rows are sorted by is the likeliest.
        let first_sorted =
            order_of(&sample, LEAST_STEPS)?.first().map(Step::to_declared).map(|sort| sort.name);
        fits.sort_by_key(|fit| {
            let is_sorted_by = first_sorted.as_ref() == Some(&fit.layout.key[0].column.name);
            (!fit.convinces, !fit.is_exact, !(fit.convinces && is_sorted_by))
        });
        match fits.first() {
            Some(best) if best.convinces => {
                let identity = |fit: &&Fit| (fit.layout.names(), fit.layout.hash);
                let equals = fits.iter().filter(|fit| fit.convinces && fit.is_exact).unique_by(identity);
                let rivals = equals.skip(1).take(SHOWN).map(|fit| describe(&fit.layout)).join("; ");
                if !rivals.is_empty() {
                    self.notes.push(format!("A sample of the rows also fits: {rivals}."));
                }
                if files.named_count() != Some(best.layout.count) {
                    self.notes.push(format!(
                        "Not every bucket has a file, so the count rests on the hashes of {} alone.",
                        counted(best.keys as u64, "key")
                    ));
                }
                Ok(Some(best.layout.clone()))
            }
            Some(thin) if thin.is_exact => self.none(format!(
                "The evidence is too thin to declare buckets: the rows fit {}, but with only {} that may be chance.",
                describe(&thin.layout),
                counted(thin.keys as u64, "different key"),
            )),
            _ => self.none(format!(
                "No key of up to {} fits Hive's or Spark's hashes, so the files seem not to be bucketed.",
                counted(widest.min(sample.columns.len()) as u64, "column")
            )),
        }
    }

    /// Holds every row against the layout, or against the count that its own partition has.
    fn verify(&mut self, layout: Layout) -> Result<Option<Layout>> {
        let bytes = self.partitions.iter().map(Partition::bytes).sum();
        let progress = self.resources.progress("checking buckets", Some(bytes));
        let (mut rows, mut misplaced, mut recounted) = (0, 0, Vec::new());
        for partition in self.partitions {
            let files = Files::of(self.reader, [partition], self.resources);
            let count = |layout: &Layout| {
                let tallies =
                    self.resources.run_units(&files.list, |file| layout.tally(&files, file))?;
                let add =
                    |(rows, misplaced), own: &Tally| (rows + own.rows, misplaced + own.misplaced);
                Ok::<_, Error>(tallies.iter().fold((0, 0), add))
            };
            let (own_rows, own_misplaced) = count(&layout)?;
            match files.named_count().filter(|&own| own != layout.count && own_misplaced > 0) {
                Some(own) if count(&Layout { count: own, ..layout.clone() })?.1 == 0 => {
                    recounted.push(format!("{} has {own}", partition.name));
                }
                _ => misplaced += own_misplaced,
            }
            rows += own_rows;
            progress.advance(own_rows, partition.bytes());
        }
        if misplaced * 2 > rows {
            let layout = describe(&layout);
            return self.none(format!("Only some of the files fit {layout}; most rows do not."));
        }
        if misplaced > 0 {
            self.notes.push(format!(
                "{} of {} {} not fit these buckets; `skep check` shows where, and `skep repair` mends that.",
                grouped(misplaced),
                counted(rows, "row"),
                agreeing(misplaced, "does", "do"),
            ));
        }
        if !recounted.is_empty() {
            self.notes.push(format!(
                "The bucket count is another in {} ({}); `skep repair` brings all to this one.",
                counted(recounted.len() as u64, "partition"),
                recounted.iter().take(SHOWN).join(", "),
            ));
        }
        Ok(Some(layout))
    }

    /// The longest order of the sample that every file is in.
    fn order(&mut self, layout: Option<&Layout>) -> Result<Vec<Step>> {
        let all = self.partitions.iter().flat_map(|partition| self.reader.files(partition));
        let named = all.filter(|file| layout.is_none() || file.bucket.is_some());
        let files = Files::new(self.reader, named.collect(), self.resources);
        let (mut columns, key) =
            (files.primitive_columns(), layout.map(Layout::names).unwrap_or_default());
        columns.sort_by_key(|column| {
            key.iter().position(|name| *name == column.name).unwrap_or(key.len())
        });
        let sample = files.sample(columns)?;
        let mut order = order_of(&sample, LEAST_STEPS)?;
        if order.is_empty() {
            if let Some(first) = order_of(&sample, 1)?.first().filter(|_| layout.is_some()) {
                let note =
                    format!("The files may be sorted by ({first}), but have too few rows to tell.");
                self.notes.push(note);
            }
            return Ok(order);
        }
        let prefixes = (1..=order.len()).map(|length| order[..length].to_vec()).collect_vec();
        let bytes = files.list.iter().map(|file| file.stamp.size).sum();
        let progress = self.resources.progress("checking order", Some(bytes));
        let lengths = self.resources.run_units(&files.list, |file| {
            progress.advance(0, file.stamp.size);
            let holding = holding(&files, file, &prefixes)?;
            Ok::<_, Error>(holding.into_iter().take_while(|holds| *holds).count())
        })?;
        order.truncate(lengths.into_iter().min().unwrap_or(0));
        Ok(order)
    }

    fn none(&mut self, why: String) -> Result<Option<Layout>> {
        self.notes.push(why);
        Ok(None)
    }
}

/// `(id as string) in 4 buckets by bucketing version 1`
fn describe(layout: &Layout) -> String {
    let term = |term: &Term| match term.is_retyped() {
        true => format!("{} as {}", term.column.name, term.taken_as),
        false => term.column.name.clone(),
    };
    let key = layout.key.iter().map(term).join(", ");
    format!("({key}) in {} by {}", counted(layout.count.into(), "bucket"), layout.hash)
}
