//! One wanted column of a file that names its columns.

use arrow::array::{ArrayRef, new_null_array};
use skep_layout::{Column, TimestampUnit};

use super::Scan;
use crate::format::conform::conform;
use crate::format::conversion::Conversions;
use crate::format::fault::Outcome;
use crate::format::read::FileReader;

pub(in crate::format) struct ScanColumn {
    pub declared: Column,
    /// Among the stored columns, if the file has it.
    pub place: Option<usize>,
    conversions: Conversions,
    unit: TimestampUnit,
    strict: bool,
}

impl ScanColumn {
    pub fn new(file: &FileReader, declared: &Column, scan: &Scan) -> Outcome<Self> {
        let place = file.place_of(declared)?;
        let conversions =
            place.map(|place| file.conversions(place, declared)).transpose()?.unwrap_or_default();
        Ok(Self {
            declared: declared.clone(),
            place,
            conversions,
            unit: scan.unit_of(declared),
            strict: scan.strict,
        })
    }

    /// Decoded values as the declared ones.
    pub fn finish(&self, stored: &ArrayRef) -> Outcome<ArrayRef> {
        let meant = self.conversions.read(stored, self.strict);
        meant
            .and_then(|meant| conform(&meant, &self.declared.data_type, self.unit))
            .map_err(|fault| fault.in_column(&self.declared.name))
    }

    pub fn nulls(&self, rows: usize) -> ArrayRef {
        new_null_array(&self.declared.data_type.to_arrow(self.unit), rows)
    }
}
