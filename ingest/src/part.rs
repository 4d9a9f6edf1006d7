//! Some rows of an input, with the file's own columns.

use arrow::array::{Array, ArrayRef};
use serde::{Deserialize, Serialize};
use skep_layout::{HiveType, TimestampUnit};

use super::file::InputFile;
use super::grid::Grid;
use super::{Error, quick};
use crate::convert::{BadValue, Converter, Spelling, show_typed};

pub(super) struct Part<'a> {
    pub fields: &'a [Field],
    pub cells: Cells<'a>,
    /// Each row's line, or its number in a file that has no lines.
    pub lines: Vec<u64>,
    /// Records that could not be cut into cells. They are not among the rows.
    pub broken: Vec<BadRow>,
}

/// A column of an input.
#[derive(Clone, Debug)]
pub(super) struct Field {
    pub name: String,
    /// Whether the header leaves it blank, so that the name is made up.
    pub is_unnamed: bool,
}

pub(super) enum Cells<'a> {
    Csv(Grid<'a>),
    /// With each row as it was written.
    Json(Grid<'a>, Vec<&'a str>),
    Typed(Vec<(&'a HiveType, ArrayRef)>),
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct BadRow {
    pub line: u64,
    pub cause: String,
    /// A line of JSON is one cell.
    pub cells: Vec<Option<String>>,
}

impl BadRow {
    pub fn refusal(&self, file: &InputFile) -> Error {
        let help = "help: nothing was loaded; to load the good rows, give --rejects FILE";
        Error::bad(file.place(self.line), format!("{}\n  {help}", self.cause))
    }
}

impl Field {
    pub fn named(name: String) -> Self {
        Self { name, is_unnamed: false }
    }
}

impl Part<'_> {
    pub fn is_json(&self) -> bool {
        matches!(self.cells, Cells::Json(..))
    }

    /// With NULL in place of each value that it also lists.
    pub fn convert(
        &self,
        field: usize,
        to: &HiveType,
        unit: TimestampUnit,
        spelling: &Spelling,
    ) -> (ArrayRef, Vec<BadValue>) {
        let mut converter = Converter::new(unit, spelling);
        let array = match &self.cells {
            Cells::Csv(grid) | Cells::Json(grid, _) => {
                let as_text = to.is_text() || *to == HiveType::Binary;
                quick::convert(grid, field, to, unit, spelling)
                    .unwrap_or_else(|| converter.texts(grid.column(field, as_text), to))
            }
            Cells::Typed(columns) => converter.array(&columns[field].1, Some(columns[field].0), to),
        };
        (array, converter.faults)
    }

    pub fn cell(&self, field: usize, row: usize) -> Option<String> {
        match &self.cells {
            Cells::Csv(grid) | Cells::Json(grid, _) => {
                grid.value(grid.columns[field][row], true).map(str::to_owned)
            }
            Cells::Typed(columns) => {
                let (data_type, array) = &columns[field];
                array.is_valid(row).then(|| show_typed(array, row, data_type))
            }
        }
    }

    pub fn bad_row(&self, row: usize, cause: String) -> BadRow {
        let cells = match &self.cells {
            Cells::Json(_, written) => vec![Some(written[row].to_owned())],
            _ => (0..self.fields.len()).map(|field| self.cell(field, row)).collect(),
        };
        BadRow { line: self.lines[row], cause, cells }
    }
}
