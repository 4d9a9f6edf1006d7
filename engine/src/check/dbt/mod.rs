//! dbt's generic tests, as claims.

mod manifest;
mod schema;

use std::path::Path;

use serde::Serialize;
use serde_json::Value;
use skep_layout::{DEFAULT_DATABASE, TableName};
use skep_storage::Location;
use skep_validator::Severity;

use super::{Claim, ClaimForm};
use crate::error::refuse;
use crate::{Error, Result};

/// The tests of one `schema.yml` or `manifest.json`.
pub struct Tests(Vec<Test>);

/// A test that was not run.
#[derive(Debug, Clone, Serialize)]
pub struct Skipped {
    pub test: String,
    pub reason: String,
}

struct Test {
    name: String,
    /// With no package. Empty for a test that is a query of its own.
    kind: String,
    of: Relation,
    /// What a `relationships` test refers to.
    parent: Option<Relation>,
    arguments: Value,
    config: Value,
}

/// A model, seed, snapshot or source.
#[derive(Clone, Default)]
struct Relation {
    schema: Option<String>,
    name: String,
    /// Where its files are, if the project says.
    location: Option<String>,
}

/// Where dbt's relations are looked for.
pub struct Places<'a> {
    pub tables: &'a [TableName],
    /// Holds a directory or a file for each.
    pub directory: Option<&'a str>,
}

impl Tests {
    pub fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path)
            .map_err(skep_storage::Error::io("read", path.display()))?;
        let text = text.trim_start_matches('\u{feff}');
        let failed = |cause: &dyn std::fmt::Display| {
            Error::Invalid(format!(
                "{} is no schema.yml or manifest.json of dbt: {cause}",
                path.display()
            ))
        };
        let tests = match path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
        {
            true => manifest::tests(&serde_json::from_str(text).map_err(|cause| failed(&cause))?),
            false => schema::tests(&serde_saphyr::from_str(text).map_err(|cause| failed(&cause))?),
        };
        if tests.is_empty() {
            refuse!(
                "{} has no dbt tests; give a schema.yml, or the manifest.json of `dbt parse`",
                path.display()
            );
        }
        Ok(Self(tests))
    }

    /// Each claim names its table.
    pub fn claims(&self, places: &Places) -> (Vec<Claim>, Vec<Skipped>) {
        let (mut claims, mut skipped) = (Vec::new(), Vec::new());
        for test in &self.0 {
            match test.claim(places) {
                Ok(claim) => claims.push(claim),
                Err(reason) => skipped.push(Skipped { test: test.name.clone(), reason }),
            }
        }
        (claims, skipped)
    }
}

impl Test {
    fn claim(&self, places: &Places) -> Result<Claim, String> {
        let config =
            |key: &str| self.config[key].as_str().map(|text| text.replace(' ', "").to_lowercase());
        if self.config["enabled"] == false {
            return Err("it is disabled".to_owned());
        }
        if !self.config["where"].is_null() {
            return Err("it has a `where`".to_owned());
        }
        for (key, usual) in [("error_if", "!=0"), ("warn_if", "!=0"), ("fail_calc", "count(*)")] {
            if config(key).is_some_and(|stated| stated != usual && stated != ">0") {
                return Err(format!("it has its own `{key}`"));
            }
        }
        let own = || column(&self.arguments["column_name"]).map(|name| vec![name]);
        let (form, columns) = match self.kind.as_str() {
            "unique" => (ClaimForm::Unique, own()?),
            "not_null" => (ClaimForm::NotNull, own()?),
            "unique_combination_of_columns" => {
                let listed = self.arguments["combination_of_columns"]
                    .as_array()
                    .ok_or("it lists no columns")?;
                (
                    ClaimForm::UniqueNullsNotDistinct,
                    listed.iter().map(column).collect::<Result<_, _>>()?,
                )
            }
            "relationships" => {
                let parent = places
                    .find(self.parent.as_ref().ok_or("its `to` is no plain ref or source")?)?;
                (
                    ClaimForm::References {
                        parent,
                        columns: vec![column(&self.arguments["field"])?],
                    },
                    own()?,
                )
            }
            "" => return Err("it is a query of its own".to_owned()),
            other => return Err(format!("skep does not prove `{other}`")),
        };
        let severity = match config("severity").as_deref() {
            None | Some("error") => Severity::Error,
            Some("warn") => Severity::Warning,
            Some(_) => return Err("its severity is a template; give the manifest.json".to_owned()),
        };
        Ok(Claim {
            table: Some(places.find(&self.of)?),
            name: Some(self.name.clone()),
            severity,
            ..Claim::new(form, columns)
        })
    }
}

/// dbt takes any SQL where a column is asked for.
fn column(written: &Value) -> Result<String, String> {
    let text = written.as_str().ok_or("it names no column")?.trim();
    let unquoted = ['"', '`'].iter().find_map(|quote| {
        text.strip_prefix(*quote)?.strip_suffix(*quote).filter(|name| !name.contains(*quote))
    });
    let plain = Some(text).filter(|text| text.chars().all(|c| c.is_alphanumeric() || c == '_'));
    unquoted.or(plain).map(str::to_lowercase).ok_or_else(|| format!("`{text}` is an expression"))
}

impl Places<'_> {
    /// The table's name or path. dbt's schema need not be a database here.
    fn find(&self, Relation { schema, name, location }: &Relation) -> Result<String, String> {
        let named: Vec<_> =
            self.tables.iter().filter(|table| table.table.eq_ignore_ascii_case(name)).collect();
        let in_database = |database: &str| {
            named.iter().find(|table| table.database.eq_ignore_ascii_case(database))
        };
        if let Some(table) = schema
            .as_deref()
            .and_then(in_database)
            .or(in_database(DEFAULT_DATABASE))
            .or(named.first().filter(|_| named.len() == 1))
        {
            return Ok(table.to_string());
        }
        if named.len() > 1 {
            return Err(format!(
                "several databases have a table `{name}`; give the manifest.json, which says its schema"
            ));
        }
        let in_schema = schema
            .iter()
            .flat_map(|schema| [format!("{schema}.db/{name}"), format!("{schema}/{name}")]);
        let below =
            in_schema.chain(["", ".parquet", ".csv"].map(|extension| format!("{name}{extension}")));
        let paths = below
            .filter_map(|below| Some(format!("{}/{below}", self.directory?.trim_end_matches('/'))));
        let stated = location
            .iter()
            .map(|path| if path.contains('/') { path.clone() } else { format!("./{path}") });
        let exists = |path: &String| {
            path.contains('*')
                || Location::parse(path).is_ok_and(|place| matches!(place.entry(), Ok(Some(_))))
        };
        paths.chain(stated).find(exists).ok_or_else(|| format!("there is no table `{name}`"))
    }
}
