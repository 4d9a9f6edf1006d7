//! Advice on how tables are laid out, from their real sizes and rows.

mod claims;
pub(crate) mod pairs;
mod sizes;
mod skew;
pub(crate) mod statements;
pub(crate) mod survey;

use serde::Serialize;
use skep_layout::property::BUCKETING_VERSION;
use skep_layout::{BucketHash, Bucketing, Format, TableSpec};

use self::pairs::Pair;
use self::survey::Survey;
use crate::{Result, Session};

/// One thing worth changing, with its figures and the way to change it.
#[derive(Clone, Debug, Serialize)]
pub struct Advice {
    /// Such as `bucket-count`; `docs/advice.md` lists them.
    pub kind: &'static str,
    pub table: String,
    pub message: String,
    /// HiveQL to run, in order.
    pub statements: Vec<String>,
    /// Command lines to run after the statements.
    pub commands: Vec<String>,
    /// About how many bytes it concerns, by which advice is ranked.
    #[serde(skip)]
    stake: u64,
}

impl Advice {
    fn new(kind: &'static str, survey: &Survey, message: String) -> Self {
        let table = survey.name().to_string();
        Self {
            kind,
            table,
            message,
            statements: Vec::new(),
            commands: Vec::new(),
            stake: survey.snapshot.bytes(),
        }
    }

    fn worth(self, stake: u64) -> Self {
        Self { stake, ..self }
    }

    fn by_statements(self, statements: impl IntoIterator<Item = String>) -> Self {
        Self { statements: statements.into_iter().collect(), ..self }
    }

    /// Alters a table and repairs it. Other catalogs may declare an external table's buckets, and
    /// their engines would lose rows, so that one is copied.
    fn by_rebucketing(mut self, survey: &Survey, layout: Bucketing) -> Self {
        let (name, present) = (survey.name(), survey.bucketing());
        if survey.snapshot.lake.is_some() {
            if let (BucketHash::Iceberg, Format::Iceberg, [_]) =
                (layout.hash, &survey.spec().format, &layout.columns[..])
            {
                let field = |layout: &Bucketing| {
                    format!("bucket({}, {})", layout.count, statements::names(&layout.columns))
                };
                let change = present.map_or("ADD PARTITION FIELD".to_owned(), |present| {
                    format!("REPLACE PARTITION FIELD {} WITH", field(present))
                });
                self.message += &format!(
                    "; in Spark, run `{}`, and then `rewrite_data_files`",
                    statements::alter(name, &format!("{change} {}", field(&layout)))
                );
            }
            return self;
        }
        if present.is_some() && !survey.snapshot.table.owns_files() {
            self.message += &format!(
                "; it is external, so these make a copy: to rebucket it in place, alter it, run `{} --force`, \
                 and update every other catalog that declares it",
                statements::command("repair", name)
            );
            let spec = TableSpec { bucketing: Some(layout), ..survey.spec().clone() };
            return self.by_statements(statements::copy(name, "rebucketed", &spec, None));
        }
        let version =
            layout.hash.hive_version().filter(|_| present.map(|own| own.hash) != Some(layout.hash));
        let version =
            version.map(|version| format!("SET TBLPROPERTIES ('{BUCKETING_VERSION}'='{version}')"));
        let changes = version.into_iter().chain([statements::clustered(&layout)]);
        self.by_statements(changes.map(|change| statements::alter(name, &change)))
            .then_run("repair", survey)
    }

    fn then_run(self, command: &str, survey: &Survey) -> Self {
        if command == "repair" && survey.snapshot.lake.is_some() {
            return Self {
                message: self.message + "; in Spark, `rewrite_data_files` writes them again",
                ..self
            };
        }

        Self { commands: vec![statements::command(command, survey.name())], ..self }
    }
}

impl Session {
    /// Advises on the named tables, or all, the most valuable piece first. A name may hold `*`.
    pub fn advise(&self, names: &[String]) -> Result<Vec<Advice>> {
        let surveys = Survey::all(self, names)?;
        advise(self, &surveys, &pairs::among(&surveys))
    }
}

pub(crate) fn advise(session: &Session, surveys: &[Survey], pairs: &[Pair]) -> Result<Vec<Advice>> {
    let mut advice = Vec::new();
    for survey in surveys.iter().filter(|survey| survey.is_named) {
        // The copy that merges partitions chooses its own count.
        advice.extend(sizes::small_partitions(survey).or_else(|| sizes::bucket_count(survey)));
        advice.extend(sizes::old_layout(survey));
        advice.extend(sizes::large_partitions(session, survey)?);
        advice.extend(skew::on_bucket_key(session, survey)?);
        advice.extend(claims::on_keys(survey));
        advice.extend(claims::on_indexes(survey));
    }
    advice.extend(pairs::advice(pairs));
    advice.sort_by(|a, b| (b.stake, &a.table).cmp(&(a.stake, &b.table)));
    advice
        .iter_mut()
        .flat_map(|piece| &mut piece.commands)
        .for_each(|command| *command += session.command_flags());
    Ok(advice)
}
