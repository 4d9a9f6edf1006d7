//! What an ORC file says of its stripes and groups of rows, as far as its writer can be trusted.

use std::ops::Range;

use orc_rust::proto::ColumnStatistics;
use orc_rust::proto::r#type::Kind;
use skep_layout::time::SECONDS_PER_DAY;
use skep_layout::{HiveType, Value};

use super::stripe::Stripe;
use super::{OrcFile, types};
use crate::format::counting::CountingReader;
use crate::format::fault::Outcome;
use crate::format::prune::{ColumnStats, Extremes, Scalar};

impl OrcFile {
    pub(super) fn of_stripe(
        &self,
        counting: &CountingReader,
        block: usize,
        column: u32,
    ) -> Outcome<ColumnStats> {
        let stripes = &self.metadata(counting)?.stripe_stats;
        let stated = stripes.get(block).filter(|_| stripes.len() == self.blocks.len());
        let stated = stated.and_then(|stripe| stripe.col_stats.get(column as usize));
        Ok(self.summary(column, self.footer.stripes[block].number_of_rows(), stated))
    }

    /// Empty if the stripe has no row index.
    pub(super) fn of_groups(
        &self,
        counting: &CountingReader,
        block: usize,
        column: u32,
    ) -> Outcome<Vec<(Range<u64>, ColumnStats)>> {
        let Some(index) = Stripe::open(self, counting, block)?.row_index(column)? else {
            return Ok(Vec::new());
        };
        let rows = self.footer.stripes[block].number_of_rows();
        let groups =
            (0..rows).step_by(self.stride() as usize).zip(&index.entry).map(|(start, entry)| {
                let end = rows.min(start + self.stride());
                (start..end, self.summary(column, end - start, entry.statistics.as_ref()))
            });
        Ok(groups.collect())
    }

    /// The summary of `rows` rows of a top-level column.
    pub(super) fn summary(
        &self,
        column: u32,
        rows: u64,
        stated: Option<&ColumnStatistics>,
    ) -> ColumnStats {
        let Some(stated) = stated else { return ColumnStats::UNKNOWN };
        ColumnStats {
            // The first writers merged their maxima wrongly (HIVE-8732).
            extremes: self.extremes(column, stated).filter(|_| self.writer_version > 0),
            has_nulls: stated.number_of_values != Some(rows) && stated.has_null != Some(false),
            nulls: stated.number_of_values.map(|values| rows.wrapping_sub(values)),
            has_values: stated.number_of_values != Some(0),
        }
    }

    fn extremes(&self, column: u32, stated: &ColumnStatistics) -> Option<Extremes> {
        let node = &self.footer.types[column as usize];

        match node.kind() {
            Kind::Boolean => {
                let trues = *stated.bucket_statistics.as_ref()?.count.first()?;
                Some(Extremes::integers(trues == stated.number_of_values?, trues > 0))
            }
            Kind::Byte | Kind::Short | Kind::Int | Kind::Long => {
                let ends = stated.int_statistics.as_ref()?;
                Some(Extremes::integers(ends.minimum?, ends.maximum?))
            }
            Kind::Date => {
                let ends = stated.date_statistics.as_ref()?;
                Some(Extremes::integers(ends.minimum?, ends.maximum?))
            }
            Kind::Float | Kind::Double => {
                let ends = stated.double_statistics.as_ref()?;
                Some(Extremes {
                    min: Scalar::Float(ends.minimum?),
                    max: Scalar::Float(ends.maximum?),
                })
            }
            Kind::String | Kind::Varchar => {
                let ends = stated.string_statistics.as_ref()?;
                let min = ends.minimum.as_ref().or(ends.lower_bound.as_ref())?;
                let max = ends.maximum.as_ref().or(ends.upper_bound.as_ref())?;
                Some(Extremes::bytes((min.as_bytes(), max.as_bytes())))
            }
            // Java's writer of version 6 got the extremes of short decimals wrong (ORC-517).
            Kind::Decimal
                if self.is_ours() || self.footer.writer() > 0 || self.writer_version != 6 =>
            {
                let ends = stated.decimal_statistics.as_ref()?;
                let data_type =
                    HiveType::Decimal { precision: 38, scale: types::decimal(node)?.1 as u8 };
                let unscaled =
                    |text: &Option<String>| match Value::parse(&data_type, text.as_ref()?) {
                        Ok(Value::Decimal { unscaled, .. }) => Some(unscaled),
                        _ => None,
                    };
                Some(Extremes::integers(unscaled(&ends.minimum)?, unscaled(&ends.maximum)?))
            }
            Kind::Timestamp | Kind::TimestampInstant => {
                const DAY: i64 = SECONDS_PER_DAY * 1000;
                let ends = stated.timestamp_statistics.as_ref()?;
                // Other writers differ on the zone, and on rounding before 1970.
                let doubt = if self.is_ours() { 0 } else { DAY };
                let min = ends.minimum_utc?.checked_sub(doubt)?;
                let max = ends.maximum_utc?.checked_add(doubt + 1)?;
                let nanos = |millis| i128::from(millis) * 1_000_000;
                Some(Extremes::integers(nanos(min), nanos(max)))
            }
            _ => None,
        }
    }
}
