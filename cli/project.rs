//! `skep.toml`: what a project would otherwise repeat in flags.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use skep_engine::check::{Claim, ClaimForm, Rule, Severity, is_meant, is_path};
use skep_engine::{Error, Result};
use skep_layout::{DEFAULT_DATABASE, TableName};

const FILE: &str = "skep.toml";

/// Its paths are relative to the working directory once it has been read.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Project {
    pub warehouse: Option<String>,
    pub state: Option<String>,
    pub ddl: Vec<String>,
    mounts: BTreeMap<String, String>,
    allow: Vec<RuleName>,
    deny: Vec<RuleName>,
    /// By name, pattern or path.
    tables: BTreeMap<String, Table>,
    #[serde(skip)]
    claims: Vec<Claim>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Table {
    primary_key: Vec<String>,
    unique: Vec<Vec<String>>,
    not_null: Vec<String>,
    references: Vec<String>,
    allow: Vec<RuleName>,
    deny: Vec<RuleName>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct RuleName(&'static Rule);

impl TryFrom<String> for RuleName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Rule::named(&name).map(Self)
    }
}

impl Project {
    /// Reads the nearest one, from the working directory upward, and sets its mounts.
    pub fn find() -> Result<Self> {
        let here = std::env::current_dir().unwrap_or_default();
        let Some(height) = here.ancestors().position(|directory| directory.join(FILE).is_file())
        else {
            return Ok(Self::default());
        };
        let home: PathBuf = std::iter::repeat_n("..", height).collect();
        let file = home.join(FILE);
        let text = std::fs::read_to_string(&file)
            .map_err(skep_storage::Error::io("read", file.display()))?;
        let failed = |cause: &dyn std::fmt::Display| {
            Error::Invalid(format!("{}: {}", file.display(), cause.to_string().trim_end()))
        };
        let mut project: Self = toml::from_str(&text).map_err(|cause| failed(&cause))?;
        project.settle(&home).map_err(|cause| failed(&cause))?;
        Ok(project)
    }

    fn settle(&mut self, home: &Path) -> Result<()> {
        let place = |path: &mut String| {
            if !path.contains(":/") {
                *path = home.join(&*path).to_string_lossy().into_owned();
            }
        };
        let subject = |mut name: String| {
            if is_path(&name) {
                place(&mut name);
            }
            name
        };
        self.warehouse
            .iter_mut()
            .chain(&mut self.state)
            .chain(&mut self.ddl)
            .chain(self.mounts.values_mut())
            .for_each(place);
        self.tables = std::mem::take(&mut self.tables)
            .into_iter()
            .map(|(name, table)| (subject(name), table))
            .collect();
        for (name, table) in &self.tables {
            let mut claims = Vec::from_iter(
                (!table.primary_key.is_empty())
                    .then(|| Claim::new(ClaimForm::PrimaryKey, &table.primary_key)),
            );
            claims
                .extend(table.unique.iter().map(|columns| Claim::new(ClaimForm::Unique, columns)));
            claims.extend(
                table.not_null.iter().map(|column| Claim::new(ClaimForm::NotNull, [column])),
            );
            for text in &table.references {
                if let ClaimForm::References { parent, .. } =
                    &mut claims.push_mut(Claim::references(text)?).form
                {
                    *parent = subject(parent.clone());
                }
            }
            self.claims.extend(
                claims.into_iter().map(|claim| Claim { table: Some(name.clone()), ..claim }),
            );
        }
        for (allow, deny) in self
            .tables
            .values()
            .map(|table| (&table.allow, &table.deny))
            .chain([(&self.allow, &self.deny)])
        {
            if let Some(RuleName(rule)) =
                allow.iter().find(|allowed| deny.iter().any(|denied| denied.0 == allowed.0))
            {
                return Err(Error::Invalid(format!(
                    "{} is in both `allow` and `deny`; choose one",
                    rule.name
                )));
            }
        }
        Ok(skep_storage::set_default_mounts(
            self.mounts.iter().map(|(prefix, folder)| (prefix.as_str(), folder.as_str())),
        )?)
    }

    pub fn claims(&self) -> &[Claim] {
        &self.claims
    }

    /// The tables that are listed by their paths.
    pub fn paths(&self) -> Vec<String> {
        self.tables.keys().filter(|name| is_path(name)).cloned().collect()
    }

    /// What a table's own name says comes first, then the longest pattern, and then the project.
    pub fn severity(&self, table: &TableName, rule: &Rule) -> Option<Severity> {
        let mut own: Vec<_> = self
            .tables
            .iter()
            .filter(|(pattern, _)| is_meant(pattern, table, DEFAULT_DATABASE))
            .collect();
        own.sort_by_key(|(pattern, _)| (pattern.contains('*'), std::cmp::Reverse(pattern.len())));
        let levels = own
            .into_iter()
            .map(|(_, table)| (&table.allow, &table.deny))
            .chain([(&self.allow, &self.deny)]);
        let mut lists =
            levels.flat_map(|(allow, deny)| [(allow, Severity::Warning), (deny, Severity::Error)]);
        lists
            .find(|(rules, _)| rules.iter().any(|named| named.0 == rule))
            .map(|(_, severity)| severity)
    }
}
