//! Keys and `NOT NULL`, on a table or beside a column.

use crate::cursor::Cursor;
use crate::error::{Fault, Result};
use crate::{ConstraintClause, ConstraintForm};

const TABLE_FORMS: [&str; 4] = ["PRIMARY KEY", "UNIQUE", "FOREIGN KEY", "NOT NULL"];
const COLUMN_FORMS: [&str; 4] = ["PRIMARY KEY", "UNIQUE", "REFERENCES", "NOT NULL"];

impl Cursor<'_, '_> {
    pub(super) fn at_constraint(&self) -> bool {
        ["CONSTRAINT", "PRIMARY KEY", "UNIQUE (", "FOREIGN KEY", "NOT NULL (", "CHECK ("]
            .iter()
            .any(|start| self.at(start))
    }

    pub(crate) fn constraint(&mut self) -> Result<ConstraintClause> {
        let name = self.constraint_name()?;
        let words = self.one_of(&TABLE_FORMS)?;
        let columns = self.column_names()?;
        if words == "FOREIGN KEY" {
            self.expect("REFERENCES")?;
        }
        self.constraint_tail(name, words, columns)
    }

    /// The constraint that follows a column's type, if one does.
    pub(super) fn column_constraint(&mut self, column: &str) -> Result<Option<ConstraintClause>> {
        let name = self.constraint_name()?;
        if name.is_none() && !COLUMN_FORMS.iter().any(|words| self.at(words)) {
            return Ok(None);
        }
        let words = self.one_of(&COLUMN_FORMS)?;
        self.constraint_tail(name, words, vec![column.to_owned()]).map(Some)
    }

    fn constraint_name(&mut self) -> Result<Option<String>> {
        let name = self.after("CONSTRAINT", |cursor| cursor.name("a constraint name"))?;
        match self.at("CHECK") {
            true => Err(self.unsupported("CHECK constraints")),
            false => Ok(name),
        }
    }

    fn constraint_tail(
        &mut self,
        name: Option<String>,
        words: &str,
        columns: Vec<String>,
    ) -> Result<ConstraintClause> {
        let form = match words {
            "PRIMARY KEY" => ConstraintForm::PrimaryKey,
            "UNIQUE" => ConstraintForm::Unique,
            "NOT NULL" => ConstraintForm::NotNull,
            _ => {
                let parent = self.table_name()?;
                if !self.at("(") {
                    return Err(self.expected(&format!("the columns of {parent} in brackets")));
                }
                ConstraintForm::ForeignKey { parent, parent_columns: self.column_names()? }
            }
        };
        let (enabled, validated, rely) = match self.modifiers()? {
            [None, None, None] => (true, true, true),
            [enabled, validated, rely] => {
                // ENABLE implies VALIDATE and DISABLE implies NOVALIDATE, as in standard SQL.
                let enabled = enabled.unwrap_or(true);
                (enabled, validated.unwrap_or(enabled), rely.unwrap_or(false))
            }
        };
        Ok(ConstraintClause { name, form, columns, enabled, validated, rely })
    }

    /// Whether it is said to be enabled, validated and relied on.
    fn modifiers(&mut self) -> Result<[Option<bool>; 3]> {
        const MODIFIERS: [(&str, usize, bool); 9] = [
            ("ENABLE", 0, true),
            ("ENFORCED", 0, true),
            ("DISABLE", 0, false),
            ("NOT ENFORCED", 0, false),
            ("VALIDATE", 1, true),
            ("NOVALIDATE", 1, false),
            ("RELY", 2, true),
            ("NORELY", 2, false),
            ("NOT RELY", 2, false),
        ];
        let mut stated = [None; 3];
        while let Some(&(words, slot, value)) = MODIFIERS.iter().find(|(words, ..)| self.at(words))
        {
            if stated[slot].replace(value).is_some() {
                let message = format!("{words} repeats or contradicts an earlier word");
                return Err(Fault::new(self.offset(), message));
            }
            self.eat(words);
        }
        Ok(stated)
    }
}
