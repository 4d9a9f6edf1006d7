//! Operators against plain Rust, with enough memory and with so little that they spill.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{AsArray, Int64Array};
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::JoinType;
use itertools::Itertools;
use parking_lot::Mutex;
use skep_runtime::Resources;
use skep_storage::runs::Order;

use super::join::{Join, Method};
use super::layout::Layout;
use super::sequence::{Limit, Rows};
use super::shuffle::Shuffle;
use super::sort::Sort;
use super::units::rows_of;
use super::{Demand, Execution, Node, Split};
use crate::kernels::batch::{Need, assemble, schema_of};
use crate::kernels::matching::{JoinRule, RIGHT};

const MEMORIES: [usize; 2] = [64 << 20, 16 << 10];

fn numbers(seed: u64) -> Vec<i64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..3000).map(|_| random.i64(0..2000)).collect()
}

fn source(values: &[i64]) -> Node {
    let schema = schema_of([DataType::Int64]);
    let batch = |part: &[i64]| {
        assemble(&schema, vec![Arc::new(Int64Array::from(part.to_vec()))], part.len()).unwrap()
    };
    let batches = values.chunks(100).map(batch).collect();
    Rows::node(Arc::clone(&schema), Arc::new(batches), String::new())
}

/// The first column of each unit.
fn units(node: &Node, split: Split, memory: usize) -> Vec<Vec<i64>> {
    let resources = Resources::new(2, memory);
    let demand = Demand { split, ..Demand::plain(node) };
    let started = node.start(demand, Execution::new(node, &resources)).unwrap();
    let values = |unit| {
        let batches = rows_of(&*started, unit).map(Result::unwrap);
        batches.map(|batch| batch.column(0).as_primitive::<Int64Type>().values().to_vec()).concat()
    };
    (0..started.weights().len()).map(values).collect()
}

#[test]
fn a_shuffle_keeps_every_row_and_gives_each_key_one_unit() {
    let values = numbers(1);
    let splits = [Split::ByKey, Split::Modulo(7)];
    for (split, memory) in splits.into_iter().cartesian_product(MEMORIES) {
        let units =
            units(&Shuffle::by(vec![0]).node(source(&values), String::new()), split, memory);
        assert!(units.iter().flat_map(|unit| unit.iter().unique()).all_unique());
        assert_eq!(units.concat().into_iter().counts(), values.iter().copied().counts());
        assert!(split == Split::ByKey || units.len() == 7);
    }
}

#[test]
fn a_sort_with_a_limit_and_an_offset_equals_a_slice_of_the_sorted_rows() {
    let values = numbers(2);
    let sorted = values.iter().copied().sorted().collect_vec();
    for (end, memory) in [50, 3000].into_iter().cartesian_product(MEMORIES) {
        let sort = Sort::node(source(&values), Order::ascending([0]), (Some(end), true), "");
        let found = units(&Limit::node(sort, 5, None), Split::Anyhow, memory).concat();
        assert_eq!(found, sorted[5..end]);
    }
}

#[test]
fn a_map_join_whose_side_outgrows_the_memory_gives_the_same_rows() {
    let sides = [numbers(3), numbers(4)];
    let partners = sides[1].iter().counts();
    let mut expected = HashMap::new();
    for key in sides[0].iter().filter(|key| partners.contains_key(key)) {
        *expected.entry(*key).or_default() += partners[key];
    }
    for memory in MEMORIES {
        let inputs = sides.each_ref().map(|side| source(side));
        let output = schema_of([DataType::Int64, DataType::Int64]);
        let rule = JoinRule {
            kind: JoinType::Inner,
            sides: inputs.each_ref().map(|input| Arc::clone(&input.schema)),
            keys: [vec![0], vec![0]],
            nulls_match: vec![false],
            filter: None,
            output: Arc::clone(&output),
            needs: vec![Need::Plain; 2],
        };
        let join = Join {
            rule,
            method: Method::Map,
            build: RIGHT,
            pruning: Vec::new(),
            hot_rows: u64::MAX,
            is_repeatable: [true; 2],
            events: Mutex::default(),
        };
        let node = Node::new(join, String::new(), output, Layout::none(""), inputs.into());
        assert_eq!(units(&node, Split::Anyhow, memory).concat().into_iter().counts(), expected);
        assert_eq!(node.details(true).is_empty(), memory == MEMORIES[0]);
    }
}
