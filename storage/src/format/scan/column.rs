//! One wanted column of a file that names its columns.

use arrow::array::{ArrayRef, UInt32Array, new_null_array};
use arrow::compute::take;
use skep_layout::{Column, TimestampUnit, Value};

use super::Scan;
use crate::format::MappedField;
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
    mapped: Option<MappedField>,
    /// Its one value, if the file lacks it and that is not NULL.
    pub filler: Option<ArrayRef>,
}

impl ScanColumn {
    pub fn new(file: &FileReader, declared: &Column, scan: &Scan) -> Outcome<Self> {
        let place = file.place_of(declared)?;
        let conversions =
            place.map(|place| file.conversions(place, declared)).transpose()?.unwrap_or_default();
        let filler = file
            .mapping
            .as_ref()
            .filter(|_| place.is_none())
            .and_then(|mapping| mapping.filler(&declared.name));
        Ok(Self {
            mapped: file
                .mapped(declared)
                .filter(|field| field.subtype.is_shown_as_text() || !field.children.is_empty())
                .cloned(),
            filler: filler
                .map(|value| Value::to_array([value], &declared.data_type, scan.unit_of(declared)))
                .transpose()?,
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
        let shown = meant.and_then(|meant| {
            self.mapped.as_ref().map_or(Ok(meant.clone()), |field| field.relabel(&meant))
        });
        shown
            .and_then(|meant| conform(&meant, &self.declared.data_type, self.unit))
            .map_err(|fault| fault.in_column(&self.declared.name))
    }

    /// Its values in a file that lacks it.
    pub fn absent(&self, rows: usize) -> Outcome<ArrayRef> {
        Ok(match &self.filler {
            Some(value) => take(value, &UInt32Array::from_value(0, rows), None)?,
            None => new_null_array(&self.declared.data_type.to_arrow(self.unit), rows),
        })
    }
}
