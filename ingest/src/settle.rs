//! Spellings that one value leaves open, and that the rest of its column may settle.

use std::collections::BTreeMap;

use itertools::Itertools;
use parking_lot::Mutex;
use skep_layout::time::DayOrder;

use crate::bind::Names;
use crate::file::InputFile;
use crate::split::InputFormat;
use crate::{DecimalMark, Error, Inputs, Result};

/// What each field of each file has been found to say, if anything.
pub(super) struct Settled<T>(Mutex<BTreeMap<(u64, String), Option<T>>>);

impl<T> Default for Settled<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Copy + PartialEq> Settled<T> {
    pub fn known(&self, file: &InputFile, field: &str) -> Option<T> {
        self.0.lock().get(&(file.origin(0), field.to_owned())).copied().flatten()
    }

    /// The one spelling that some values prove and none refutes. It costs a pass over the file.
    fn find(
        &self,
        inputs: &Inputs,
        file: &InputFile,
        names: &Names,
        name: &str,
        proven_by: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let (mut known, key) = (self.0.lock(), (file.origin(0), name.to_owned()));
        if let Some(&found) = known.get(&key) {
            return Ok(found);
        }
        if file.stream().is_some() {
            return Ok(None);
        }
        let mut proven = Vec::new();
        for split in inputs.splits(file, names)? {
            inputs.resources.check_cancelled()?;
            split?.read(&inputs.options, |part| {
                let field = part.fields.iter().position(|field| field.name == name);
                let texts = field
                    .into_iter()
                    .cartesian_product(0..part.lines.len())
                    .filter_map(|(field, row)| part.cell(field, row));
                proven.extend(texts.filter_map(|text| proven_by(&text)).dedup());
                proven.dedup();
                Ok::<_, Error>(())
            })?;
            if proven.len() > 1 {
                break;
            }
        }
        Ok(*known.entry(key).or_insert(proven.into_iter().exactly_one().ok()))
    }
}

impl Inputs {
    /// How to read `03/04/2024`.
    pub(super) fn day_order(
        &self,
        file: &InputFile,
        names: &Names,
        field: &str,
    ) -> Result<Option<DayOrder>> {
        self.day_orders.find(self, file, names, field, DayOrder::proven_by)
    }

    /// How to read `983,727`. A bare `1,5` may be a list, so a decimal comma takes grouping to prove.
    /// It also takes semicolons: in any other file, `1.234` is read as a fraction without asking.
    pub(super) fn decimal_mark(
        &self,
        file: &InputFile,
        names: &Names,
        field: &str,
    ) -> Result<Option<DecimalMark>> {
        let proven_by = |text: &str| {
            DecimalMark::proven_by(text)
                .filter(|mark| *mark == DecimalMark::Point || text.contains('.'))
        };
        let mark = self.decimal_marks.find(self, file, names, field, proven_by)?;
        let may_group_by_points = || {
            Ok::<_, Error>(
                matches!(&self.splits(file, names)?.opened.format, InputFormat::Csv(csv) if csv.may_group_by_points),
            )
        };
        Ok(if mark == Some(DecimalMark::Comma) && !may_group_by_points()? { None } else { mark })
    }
}
