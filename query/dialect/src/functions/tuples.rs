//! `(a, b) IN ((1, 2), …)` with a long list of constants, as one lookup for each row.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, lit};
use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use parking_lot::Mutex;
use skep_layout::float::holds_floats;

use super::kernel::function;
use crate::Result;

/// Fewer are compared one by one, which lets each prune by all its columns.
const LEAST_CHOICES: usize = 17;

/// True if all the equalities of some choice are. `None` unless the choices are many, and compare the
/// same values with constants that are not NULL.
pub fn looked_up(choices: &[Vec<Expr>]) -> Result<Option<Expr>> {
    let column = |at: usize| {
        let sides = choices.iter().map(|terms| match &terms[at] {
            Expr::BinaryExpr(BinaryExpr { left, right, .. }) => {
                Some((&**left, right.as_literal()?.clone()))
            }
            _ => None,
        });
        let (values, constants): (Vec<_>, Vec<_>) = sides.collect::<Option<_>>()?;
        let is_plain = |constant: &ScalarValue| {
            !constant.is_null()
                && !holds_floats(&constant.data_type())
                && !constant.data_type().is_nested()
        };
        (values.iter().all_equal() && !values[0].is_volatile() && constants.iter().all(is_plain))
            .then(|| (values[0].clone(), constants))
    };
    let columns = choices
        .get(LEAST_CHOICES - 1)
        .and_then(|terms| (0..terms.len()).map(column).collect::<Option<(Vec<_>, Vec<_>)>>());
    let Some((values, constants)) = columns else { return Ok(None) };
    let arrays: Vec<_> = constants.iter().cloned().map(ScalarValue::iter_to_array).try_collect()?;
    let types = arrays.iter().map(|array| array.data_type().clone()).collect_vec();
    let converters =
        types.iter().map(|of| RowConverter::new(vec![SortField::new(of.clone())])).try_collect()?;
    let list = List { converters, columns: arrays, by_known_columns: Mutex::default() };
    // Kernels of one name are taken to be the same.
    let name = format!("in_list_{:016x}", FixedState::default().hash_one(&constants));
    let lookup = function(&name, types, DataType::Boolean, move |values| list.look_up(values))
        .call(values.clone());
    // These follow from it, and prune partitions, buckets and blocks.
    let each = values.into_iter().zip(constants).map(|(value, constants)| {
        value.in_list(constants.into_iter().unique().map(lit).collect(), false)
    });
    Ok(Some(each.fold(lookup, Expr::and)))
}

struct List {
    converters: Vec<RowConverter>,
    columns: Vec<ArrayRef>,
    /// A row with NULLs is unknown if its other columns match a choice, and else false.
    by_known_columns: Mutex<HashMap<Vec<bool>, Choices>>,
}

type Choices = Arc<HashSet<Vec<u8>>>;

impl List {
    fn encode(&self, columns: &[ArrayRef]) -> Result<Vec<Rows>> {
        Ok(self
            .converters
            .iter()
            .zip(columns)
            .map(|(converter, column)| converter.convert_columns(&[Arc::clone(column)]))
            .try_collect()?)
    }

    fn choices(&self, is_known: &[bool]) -> Result<Choices> {
        let mut sets = self.by_known_columns.lock();
        if !sets.contains_key(is_known) {
            let encoded = self.encode(&self.columns)?;
            let keys = (0..self.columns[0].len()).map(|row| key(&encoded, is_known, row).collect());
            sets.insert(is_known.to_vec(), Arc::new(keys.collect()));
        }
        Ok(Arc::clone(&sets[is_known]))
    }

    fn look_up(&self, values: &[ArrayRef]) -> Result<ArrayRef> {
        let (encoded, all) = (self.encode(values)?, vec![true; values.len()]);
        let (whole, mut bytes) = (self.choices(&all)?, Vec::new());
        let verdict = |row: usize| {
            if values.iter().any(|column| column.is_null(row)) {
                let is_known = values.iter().map(|column| column.is_valid(row)).collect_vec();
                return Ok((!self
                    .choices(&is_known)?
                    .contains(&key(&encoded, &is_known, row).collect_vec()))
                .then_some(false));
            }
            bytes.clear();
            bytes.extend(key(&encoded, &all, row));
            Ok(Some(whole.contains(&bytes)))
        };
        Ok(Arc::new((0..values[0].len()).map(verdict).collect::<Result<BooleanArray>>()?))
    }
}

fn key(columns: &[Rows], is_known: &[bool], row: usize) -> impl Iterator<Item = u8> {
    columns
        .iter()
        .zip(is_known)
        .filter(|(_, is_known)| **is_known)
        .flat_map(move |(column, _)| column.row(row).data())
        .copied()
}
