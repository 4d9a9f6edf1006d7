//! The line of DDL that a finding is about.

use skep_validator::{Clause, SourceLine};

use super::{Declared, Definitions};
use crate::check::CheckedTable;

impl Definitions {
    pub(in crate::check) fn point_at_lines(&self, checked: &mut [CheckedTable]) {
        for CheckedTable { name, findings, .. } in checked {
            let Some(table) = self.tables.iter().find(|table| table.name == *name) else {
                continue;
            };
            findings.iter_mut().for_each(|finding| {
                finding.ddl = finding.clause.as_ref().map(|clause| table.line_of(clause))
            });
        }
    }
}

impl Declared {
    /// In the last statement that has one of the clause's words, or else where the table is created.
    fn line_of(&self, clause: &Clause) -> SourceLine {
        let words: &[&str] = match clause {
            Clause::Table => &[],
            Clause::Partitions => &["partitioned", "partitioned_by"],
            Clause::BucketKey => &["clustered", "bucketed_by"],
            Clause::BucketCount => &["buckets", "bucket_count"],
            Clause::BucketingVersion => &["bucketing_version", "using", "clustered"],
            Clause::Order => &["sorted", "sorted_by"],
            Clause::Format => {
                &["stored", "using", "format", "fileformat", "serde", "serdeproperties"]
            }
            Clause::Column(name) => &[name],
            Clause::Constraint(name) => &[name, "rely", "references"],
        };
        let has = |line: &str, word: &str| {
            let code = line.split("--").next().unwrap_or_default();
            code.split(|c: char| !c.is_alphanumeric() && c != '_')
                .any(|own| own.to_lowercase() == word)
        };
        let found = words.iter().find_map(|word| {
            self.statements.iter().rev().find_map(|statement| {
                Some((statement, statement.text.lines().position(|line| has(line, word))?))
            })
        });
        let (statement, below) = found.unwrap_or((&self.statements[0], 0));
        SourceLine { file: statement.file.clone(), line: statement.line + below }
    }
}
