//! Matches an input's columns and folders to a table's columns.

use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_layout::{Column, Value, partition, suggest};

use super::file::{Folder, InputFile};
use super::part::Field;
use super::split::{InputFormat, Opened};
use super::{Error, InputOptions, Result, Shaper, Target};

/// A table's columns by name: the target's own, then its fixed ones.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Names {
    exact: HashMap<String, usize>,
    /// `None` where two columns share a key.
    loose: HashMap<String, Option<usize>>,
}

impl Names {
    pub fn of(target: &Target) -> Self {
        let mut names = Self::default();
        for (position, column) in target.all_columns().enumerate() {
            names.exact.insert(column.name.clone(), position);
            names
                .loose
                .entry(loose(&column.name))
                .and_modify(|shared| *shared = None)
                .or_insert(Some(position));
        }
        names
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.exact.get(name).copied().or_else(|| *self.loose.get(&loose(name))?)
    }
}

/// A header's `order date` and `order-date` both mean the column `order_date`.
pub(super) fn loose(name: &str) -> String {
    name.split(|c: char| c.is_whitespace() || c == '-').filter(|word| !word.is_empty()).join("_")
}

impl Target<'_> {
    pub(super) fn all_columns(&self) -> impl Iterator<Item = &Column> + Clone {
        self.columns.iter().chain(self.fixed.iter().map(|(column, _)| column))
    }

    /// `absent` are the table's columns that the input lacks.
    pub(super) fn unknown(&self, name: &str, absent: &[&Column]) -> String {
        let near = suggest::nearest(name, absent.iter().map(|column| &column.name));
        let new = near.map(|near| near.to_string()).or_else(|| Some(absent.first()?.name.clone()));
        let hint = suggest::hint(name, self.all_columns().map(|column| &column.name));
        let stop = if hint.ends_with('?') { "" } else { "." };
        let rename = new
            .map(|new| {
                format!(
                    " The input lacks `{new}`: if that is the same column, give --rename {}={new}.",
                    loose(name)
                )
            })
            .unwrap_or_default();
        format!(
            "the table has no column `{name}`{hint}{stop}{rename} Add it with --add-columns or ALTER TABLE … ADD COLUMNS, or give --ignore-columns"
        )
    }

    /// Those that nothing supplies.
    pub(super) fn absent(&self, supplies: &[Supply]) -> Vec<&Column> {
        self.columns
            .iter()
            .zip(supplies)
            .filter(|(_, supply)| !supply.is_given())
            .map(|(column, _)| column)
            .collect()
    }
}

/// Where one column's values come from. With both a field and a constant, they must agree.
#[derive(Clone, Default)]
pub(super) struct Supply {
    pub field: Option<usize>,
    pub constant: Option<Value>,
}

impl Supply {
    pub fn is_given(&self) -> bool {
        self.field.is_some() || self.constant.is_some()
    }
}

pub(super) struct Binding {
    /// One for each of [`Target::all_columns`].
    pub supplies: Vec<Supply>,
    /// Fields with no column, which a row may only leave empty.
    pub homeless: Vec<usize>,
}

pub(super) struct Binder<'a> {
    pub target: &'a Target<'a>,
    pub names: &'a Names,
    pub options: &'a InputOptions,
    pub shaper: Option<&'a dyn Shaper>,
}

impl Binder<'_> {
    pub fn bind(&self, opened: &Opened, fields: &[Field]) -> Result<Binding> {
        let refuse = |cause| Error::bad(&opened.file.name, cause);
        let mut supplies = vec![Supply::default(); self.target.columns.len()];
        supplies.extend(
            self.target
                .fixed
                .iter()
                .map(|(_, value)| Supply { field: None, constant: Some(value.clone()) }),
        );
        let columns = match &opened.format {
            InputFormat::Csv(csv) if !csv.has_header() => {
                self.by_position(opened.file, fields).map_err(refuse)?
            }
            InputFormat::Columnar(_) if has_placeholder_names(fields) => {
                self.by_position(opened.file, fields).map_err(refuse)?
            }
            _ => fields.iter().map(|field| self.names.find(&field.name)).collect(),
        };
        let is_json = matches!(opened.format, InputFormat::Json { .. });
        let absent = || {
            let is_absent = |at: &usize| {
                !columns.contains(&Some(*at))
                    && opened
                        .file
                        .folders
                        .iter()
                        .all(|folder| self.names.find(&folder.name) != Some(*at))
            };
            (0..self.target.columns.len())
                .filter(is_absent)
                .map(|at| &self.target.columns[at])
                .collect_vec()
        };
        let mut homeless = Vec::new();
        for (position, (field, &column)) in fields.iter().zip(&columns).enumerate() {
            match column {
                _ if self.options.ignores(&field.name) => {}
                Some(column) if supplies[column].field.is_none() => {
                    supplies[column].field = Some(position)
                }
                Some(_) => {
                    return Err(refuse(format!(
                        "it has column `{}` twice; rename one",
                        field.name
                    )));
                }
                None if is_json || field.is_unnamed => homeless.push(position),
                None if matches!(opened.format, InputFormat::Csv(_))
                    && columns.iter().all(Option::is_none) =>
                {
                    let unknown = self.target.unknown(&field.name, &[]);
                    return Err(refuse(format!(
                        "{unknown}. No name in the header matches: if it is a row of data, give --no-header"
                    )));
                }
                None => return Err(refuse(self.target.unknown(&field.name, &absent()))),
            }
        }
        for folder in &opened.file.folders {
            self.bind_folder(folder, &mut supplies).map_err(refuse)?;
        }
        // A file may hold nothing but tombstones.
        let is_needed = |at| self.shaper.is_none_or(|shaper| shaper.requires(at));
        let mut supplied = self.target.columns.iter().zip(&supplies).enumerate();
        match supplied.find(|(at, (_, supply))| !supply.is_given() && is_needed(*at)) {
            Some((_, (column, _))) if !is_json && !self.options.allow_missing_columns => {
                Err(refuse(missing(column)))
            }
            _ => Ok(Binding { supplies, homeless }),
        }
    }

    fn bind_folder(&self, folder: &Folder, supplies: &mut [Supply]) -> Result<(), String> {
        let found = self
            .names
            .find(&folder.name)
            .and_then(|at| Some((at, self.target.all_columns().nth(at)?)));
        let (supply, column) = match found {
            _ if self.options.ignores(&folder.name) => return Ok(()),
            Some((position, column)) => (&mut supplies[position], column),
            None if folder.is_data => {
                return Err(format!(
                    "it is in a folder `{}=…`, but {}",
                    folder.name,
                    self.target.unknown(&folder.name, &self.target.absent(supplies))
                ));
            }
            None => return Ok(()),
        };
        if !folder.is_data && (supply.field.is_some() || supply.constant.is_some()) {
            return Ok(());
        }
        let text = folder.value.as_deref().unwrap_or(partition::DEFAULT_PARTITION);
        let value = partition::parse_directory_value(column, text)
            .map_err(|cause| format!("folder `{}={text}`: {cause}", folder.name))?;
        match &supply.constant {
            Some(fixed) if *fixed != value => Err(format!(
                "its folder says {name}={text}, but the load is for {name}={fixed}; leave out --partition",
                name = column.name
            )),
            _ => {
                supply.constant = Some(value);
                Ok(())
            }
        }
    }

    /// With no header, fields follow the table's order, with or without the columns that are known anyway.
    fn by_position(
        &self,
        file: &InputFile,
        fields: &[Field],
    ) -> Result<Vec<Option<usize>>, String> {
        let by_made_up_name = fields.iter().map(|field| self.names.find(&field.name)).collect_vec();
        if fields
            .iter()
            .zip(&by_made_up_name)
            .all(|(field, found)| found.is_some() || self.options.ignores(&field.name))
        {
            return Ok(by_made_up_name);
        }
        let own = self.target.columns.len();
        let in_folder = |&column: &usize| {
            file.folders.iter().any(|folder| self.names.find(&folder.name) == Some(column))
        };
        let fewest = (0..own).filter(|column| !in_folder(column)).collect_vec();
        let wanted = fields.iter().filter(|field| !self.options.ignores(&field.name)).count();
        let mut columns = match wanted {
            _ if wanted == fewest.len()
                || (wanted < fewest.len() && self.options.allow_missing_columns) =>
            {
                fewest
            }
            _ if wanted == own || wanted == own + self.target.fixed.len() => (0..wanted).collect(),
            _ => {
                let names =
                    fewest.iter().map(|&column| &self.target.columns[column].name).join(", ");
                return Err(format!(
                    "its rows have {wanted} fields, but the table takes {}: {names}",
                    fewest.len()
                ));
            }
        }
        .into_iter();
        Ok(fields
            .iter()
            .map(|field| if self.options.ignores(&field.name) { None } else { columns.next() })
            .collect())
    }
}

/// Old versions of Hive did not store the names of columns.
fn has_placeholder_names(fields: &[Field]) -> bool {
    fields.iter().enumerate().all(|(position, field)| field.name == format!("_col{position}"))
}

pub(super) fn missing(column: &Column) -> String {
    format!(
        "it has no column `{0}`, which the table has. Add it; or give --derive {0}=EXPRESSION, --partition {0}=VALUE for a partition column, or --allow-missing-columns to store NULL",
        column.name
    )
}
