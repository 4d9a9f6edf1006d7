//! Draws a table whose cells need no wrapping. `comfy-table` would wrap any of over 65,535 characters.

use std::iter::repeat_n;

use arrow::datatypes::Fields;
use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

/// The border and the padding of one column.
pub const COLUMN_FRAME: usize = 3;

/// Each column's width, and whether it is aligned to the right.
pub struct Frame(Vec<(usize, bool)>);

impl Frame {
    pub fn new(fields: &Fields, header: &[String], rows: &[Vec<String>]) -> Self {
        let mut columns =
            fields.iter().map(|field| (1, field.data_type().is_numeric())).collect_vec();
        for row in rows.iter().map(Vec::as_slice).chain([header]) {
            columns
                .iter_mut()
                .zip(row)
                .for_each(|((width, _), cell)| *width = cell.width().max(*width));
        }
        Self(columns)
    }

    pub fn width(&self) -> usize {
        1 + self.0.iter().map(|(width, _)| width + COLUMN_FRAME).sum::<usize>()
    }

    pub fn draw(&self, header: &[String], rows: &[Vec<String>]) -> String {
        let mut text = self.rule(["┌", "─", "┬", "┐\n"]);
        self.line(&mut text, header);
        text += &self.rule(["╞", "═", "╪", "╡\n"]);
        rows.iter().for_each(|row| self.line(&mut text, row));
        text + &self.rule(["└", "─", "┴", "┘\n"])
    }

    fn rule(&self, [left, along, between, right]: [&str; 4]) -> String {
        [left, &self.0.iter().map(|(width, _)| along.repeat(width + 2)).join(between), right]
            .concat()
    }

    fn line(&self, text: &mut String, cells: &[String]) {
        for (at, ((width, is_right), cell)) in self.0.iter().zip(cells).enumerate() {
            let spare = width - cell.width();
            let (before, after) = if *is_right { (spare, 0) } else { (0, spare) };
            text.push(if at == 0 { '│' } else { '┆' });
            text.extend(repeat_n(' ', before + 1));
            text.push_str(cell);
            text.extend(repeat_n(' ', after + 1));
        }
        text.push_str("│\n");
    }
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::{DataType, Field};
    use comfy_table::{CellAlignment, Table, presets};

    use super::*;

    #[test]
    fn it_draws_what_comfy_table_draws() {
        let fields =
            [DataType::Utf8, DataType::Int64, DataType::Utf8].map(|of| Field::new("", of, true));
        let row = |cells: [&str; 3]| cells.map(str::to_owned).to_vec();
        let (header, rows) =
            (row(["name", "n", ""]), [row(["日本語 é", "120", ""]), row(["", "7", ""])]);
        for rows in [&rows[..], &[]] {
            let mut table = Table::new();
            table.load_preset(presets::UTF8_FULL_CONDENSED).set_header(&header).add_rows(rows);
            table.column_mut(1).unwrap().set_cell_alignment(CellAlignment::Right);
            let frame = Frame::new(&fields.to_vec().into(), &header, rows);
            assert_eq!(frame.draw(&header, rows), format!("{table}\n"));
            assert_eq!(frame.width(), table.lines().next().unwrap().width());
        }
    }
}
