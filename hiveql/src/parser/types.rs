//! Types and column definitions.

use skep_layout::{Column, HiveType, suggest};

use crate::MAX_NESTING;
use crate::cursor::Cursor;
use crate::error::{Fault, Result};
use crate::lexer::too_deep;

const TYPE_NAMES: [&str; 17] = [
    "boolean",
    "tinyint",
    "smallint",
    "int",
    "bigint",
    "float",
    "double",
    "decimal",
    "string",
    "varchar",
    "char",
    "binary",
    "date",
    "timestamp",
    "array",
    "map",
    "struct",
];

impl Cursor<'_, '_> {
    /// `name type [COMMENT 'text']`
    pub(super) fn column(&mut self) -> Result<Column> {
        let name = self.name("a column name")?;
        Ok(Column { name, data_type: self.data_type()?, comment: self.comment()? })
    }

    pub(crate) fn data_type(&mut self) -> Result<HiveType> {
        let at = self.offset();
        let data_type = self.nested_type(0)?;
        data_type.validate().map_err(|error| Fault::new(at, error.to_string()))?;
        Ok(data_type)
    }

    fn nested_type(&mut self, depth: usize) -> Result<HiveType> {
        let start = self.clone();
        if depth > MAX_NESTING {
            return Err(too_deep(self.offset()));
        }
        Ok(match self.name("a type")?.as_str() {
            "boolean" => HiveType::Boolean,
            "tinyint" | "byte" => HiveType::TinyInt,
            "smallint" | "short" => HiveType::SmallInt,
            "int" | "integer" => HiveType::Int,
            "bigint" | "long" => HiveType::BigInt,
            "float" | "real" => HiveType::Float,
            "double" => {
                self.eat("PRECISION");
                HiveType::Double
            }
            "decimal" | "numeric" | "dec" => self.decimal()?,
            "string" => HiveType::String,
            "varchar" if !self.at("(") => HiveType::String,
            "varchar" => HiveType::Varchar(self.length()?),
            "char" => HiveType::Char(self.length()?),
            "binary" | "varbinary" => HiveType::Binary,
            "date" => HiveType::Date,
            "timestamp" => {
                // Trino's precision says how it shows the values, and not what the files hold.
                if self.at("(") {
                    self.length()?;
                }
                if self.at("WITH LOCAL") || self.at("WITH TIME") {
                    return Err(start.unsupported("timestamps with a time zone; use TIMESTAMP"));
                }
                self.eat("WITHOUT TIME ZONE");
                HiveType::Timestamp
            }
            "timestamp_ntz" | "timestamp_ltz" => HiveType::Timestamp,
            "array" => {
                self.angled(|inner| Ok(HiveType::Array(inner.nested_type(depth + 1)?.into())))?
            }
            "map" => self.angled(|inner| {
                let key = inner.nested_type(depth + 1)?;
                inner.expect(",")?;
                Ok(HiveType::Map(key.into(), inner.nested_type(depth + 1)?.into()))
            })?,
            "struct" | "row" => {
                self.angled(|inner| inner.separated(|f| f.field(depth + 1)).map(HiveType::Struct))?
            }
            "uniontype" => return Err(start.unsupported("UNIONTYPE")),
            other => {
                let mut fault = start.expected("a type");
                fault.message += &match other {
                    "text" => "; did you mean `string`?".to_owned(),
                    "datetime" => "; did you mean `timestamp`?".to_owned(),
                    _ => suggest::hint(other, TYPE_NAMES),
                };
                return Err(fault);
            }
        })
    }

    fn angled(&mut self, inner: impl FnOnce(&mut Self) -> Result<HiveType>) -> Result<HiveType> {
        // Trino's brackets are round.
        if self.at("(") {
            let mut inside = self.bracketed()?;
            let data_type = inner(&mut inside)?;
            return inside.finish().map(|()| data_type);
        }
        self.expect("<")?;
        let data_type = inner(self)?;
        self.expect(">").map(|()| data_type)
    }

    fn field(&mut self, depth: usize) -> Result<(String, HiveType)> {
        let name = self.name("a field name")?;
        // Spark may leave the colon out.
        self.eat(":");
        let data_type = self.nested_type(depth)?;
        self.eat("NOT NULL");
        // Hive accepts a field's comment and does not keep it either.
        self.comment().map(|_| (name, data_type))
    }

    fn decimal(&mut self) -> Result<HiveType> {
        if !self.at("(") {
            return Ok(HiveType::Decimal { precision: 10, scale: 0 });
        }
        let mut inner = self.bracketed()?;
        let precision = inner.number("a precision of 1 to 38")?;
        let scale = inner.after(",", |inner| inner.number("a scale of 0 to 38"))?.unwrap_or(0);
        inner.finish().map(|()| HiveType::Decimal { precision, scale })
    }

    fn length(&mut self) -> Result<u32> {
        if !self.at("(") {
            return Err(self.expected("a length in brackets (STRING needs none)"));
        }
        let mut inner = self.bracketed()?;
        let length = inner.number("a length")?;
        inner.finish().map(|()| length)
    }
}
