//! The short statements: `SHOW`, `DESCRIBE`, `DROP`, `ANALYZE`, `TRUNCATE`, `LOAD DATA` and `MSCK`.

use crate::cursor::Cursor;
use crate::error::Result;
use crate::{Analyze, AnalyzeDepth, Describe, LoadData, Name, Pattern, Show, Statement};

const SHOWN: [&str; 12] = [
    "DATABASES",
    "SCHEMAS",
    "TABLES",
    "VIEWS",
    "FUNCTIONS",
    "COLUMNS",
    "PARTITIONS",
    "TBLPROPERTIES",
    "CREATE TABLE",
    "CONSTRAINTS",
    "INDEX",
    "INDEXES",
];

impl Cursor<'_, '_> {
    pub(super) fn show(&mut self) -> Result<Show> {
        let formatted = self.eat("FORMATTED");
        Ok(match self.one_of(if formatted { &["INDEX", "INDEXES"] } else { &SHOWN })? {
            "DATABASES" | "SCHEMAS" => Show::Databases { like: self.pattern()? },
            "TABLES" => Show::Tables { database: self.in_database()?, like: self.pattern()? },
            "VIEWS" => Show::Views { database: self.in_database()?, like: self.pattern()? },
            "FUNCTIONS" => Show::Functions { like: self.pattern()? },
            "COLUMNS" => Show::Columns(self.shown_table(&["FROM", "IN"])?),
            "PARTITIONS" => {
                Show::Partitions { name: self.table_name()?, partition: self.partition()? }
            }
            "TBLPROPERTIES" => {
                let name = self.table_name()?;
                let key = self.at("(").then(|| {
                    let mut inner = self.bracketed()?;
                    inner.property_key().and_then(|key| inner.finish().map(|()| key))
                });
                Show::Properties { name, key: key.transpose()? }
            }
            "CREATE TABLE" => Show::CreateTable(self.table_name()?),
            "CONSTRAINTS" => Show::Constraints(self.shown_table(&["ON", "FROM", "IN"])?),
            _ => Show::Indexes { name: self.shown_table(&["ON", "FROM", "IN"])?, formatted },
        })
    }

    fn shown_table(&mut self, prepositions: &[&str]) -> Result<Name> {
        self.one_of(prepositions)?;
        self.eat("TABLE");
        let mut name = self.table_name()?;
        if name.database.is_none() {
            name.database = self.in_database()?;
        }
        Ok(name)
    }

    fn in_database(&mut self) -> Result<Option<String>> {
        self.eat_any(&["FROM", "IN"]).then(|| self.name("a database name")).transpose()
    }

    fn pattern(&mut self) -> Result<Option<Pattern>> {
        (self.eat("LIKE") || self.at_text())
            .then(|| self.text("a pattern").map(Pattern))
            .transpose()
    }

    pub(super) fn describe(&mut self) -> Result<Statement> {
        // Each of these words may also be the name of a table.
        let mut modifier = |words: &[&str]| self.rest().len() > 1 && self.eat_any(words);
        if modifier(&["DATABASE", "SCHEMA"]) {
            modifier(&["EXTENDED"]);
            return self.name("a database name").map(Statement::DescribeDatabase);
        }
        if modifier(&["FUNCTION"]) {
            modifier(&["EXTENDED"]);
            return self.name("a function name").map(Statement::DescribeFunction);
        }
        modifier(&["TABLE"]);
        let formatted = modifier(&["FORMATTED", "EXTENDED"]);
        let name = self.table_name()?;
        let mut partition = self.partition()?;
        self.eat(".");
        let column = (!self.at_end()).then(|| self.name("a column name")).transpose()?;
        if partition.is_empty() {
            partition = self.partition()?;
        }
        Ok(Statement::Describe(Describe { name, formatted, partition, column }))
    }

    pub(super) fn drop_object(&mut self) -> Result<Statement> {
        let kind = self.one_of(&["TABLE", "VIEW", "INDEX", "DATABASE", "SCHEMA"])?;
        let if_exists = self.eat("IF EXISTS");
        Ok(match kind {
            "TABLE" => {
                let name = self.table_name()?;
                Statement::DropTable { name, if_exists, purge: self.eat("PURGE") }
            }
            "VIEW" => Statement::DropView { name: self.table_name()?, if_exists },
            "INDEX" => {
                let name = self.name("an index name")?;
                Statement::DropIndex { name, table: self.indexed_table()?, if_exists }
            }
            _ => {
                let name = self.name("a database name")?;
                let cascade = !self.eat("RESTRICT") && self.eat("CASCADE");
                Statement::DropDatabase { name, if_exists, cascade }
            }
        })
    }

    pub(super) fn analyze(&mut self) -> Result<Statement> {
        self.expect("TABLE")?;
        let (name, partition) = (self.table_name()?, self.open_partition()?);
        self.expect("COMPUTE STATISTICS")?;
        let depth = if self.eat("NOSCAN") {
            AnalyzeDepth::NoScan
        } else if !self.eat_any(&["FOR COLUMNS", "FOR ALL COLUMNS"]) {
            AnalyzeDepth::Rows
        } else if self.at_end() {
            AnalyzeDepth::Columns(Vec::new())
        } else {
            AnalyzeDepth::Columns(self.separated(|cursor| cursor.name("a column name"))?)
        };
        Ok(Statement::Analyze(Analyze { name, partition, depth }))
    }

    pub(super) fn truncate(&mut self) -> Result<Statement> {
        self.eat("TABLE");
        let name = self.table_name()?;
        // A column with no value stands for all, but a clause with no value at all is a slip.
        let given = self.clone().partition_clause(false)?;
        let partition = self.partition_clause(given.iter().all(|column| column.value.is_none()))?;
        Ok(Statement::Truncate { name, partition })
    }

    pub(super) fn load_data(&mut self) -> Result<Statement> {
        self.expect("DATA")?;
        self.eat("LOCAL");
        self.expect("INPATH")?;
        let (path, overwrite) = (self.path()?, self.eat("OVERWRITE"));
        self.expect("INTO TABLE")?;
        let (name, partition) = (self.table_name()?, self.partition()?);
        Ok(Statement::LoadData(LoadData { path, overwrite, name, partition }))
    }

    pub(super) fn msck(&mut self) -> Result<Statement> {
        let repairs = self.one_of(&["REPAIR TABLE", "TABLE"])? != "TABLE";
        let name = self.table_name()?;
        self.eat_any(&["ADD PARTITIONS", "SYNC PARTITIONS"]);
        Ok(if repairs {
            Statement::RepairPartitions(name)
        } else {
            Statement::Show(Show::UnregisteredPartitions(name))
        })
    }
}
