//! Takes a column apart into Parquet's leaves, with their repetition and definition levels.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;

use crate::format::arrays::{offsets_and_items, without_nulls};
use crate::format::fault::Outcome;

#[derive(Clone, Default)]
pub struct Levels {
    /// Empty outside lists and maps.
    pub repetition: Vec<u8>,
    pub definition: Vec<u8>,
}

pub struct Leaf {
    pub levels: Levels,
    /// Only the values that are not NULL.
    pub values: ArrayRef,
}

#[derive(Clone, Copy, Default)]
struct Depth {
    repetition: u8,
    definition: u8,
}

pub fn leaves(column: &ArrayRef) -> Outcome<Vec<Leaf>> {
    let levels = Levels { repetition: Vec::new(), definition: vec![0; column.len()] };
    let mut leaves = Vec::new();
    descend_optional(column, levels, Depth::default(), &mut leaves)?;
    Ok(leaves)
}

/// `array` has one row for each slot of `levels` that is defined down to `depth`.
fn descend_optional(
    array: &ArrayRef,
    mut levels: Levels,
    depth: Depth,
    leaves: &mut Vec<Leaf>,
) -> Outcome<()> {
    let slots = levels.definition.iter_mut();
    match array.nulls() {
        None => slots.for_each(|level| *level += u8::from(*level == depth.definition)),
        Some(nulls) => slots
            .filter(|level| **level == depth.definition)
            .zip(nulls)
            .for_each(|(level, valid)| *level += u8::from(valid)),
    }
    let depth = Depth { definition: depth.definition + 1, ..depth };
    descend_required(&without_nulls(array)?, levels, depth, leaves)
}

fn descend_required(
    array: &ArrayRef,
    levels: Levels,
    depth: Depth,
    leaves: &mut Vec<Leaf>,
) -> Outcome<()> {
    match array.data_type() {
        DataType::Struct(_) => (array.as_struct().columns().iter())
            .try_for_each(|field| descend_optional(field, levels.clone(), depth, leaves)),
        DataType::List(_) | DataType::Map(..) => {
            let (offsets, children) = offsets_and_items(array);
            let inner =
                Depth { repetition: depth.repetition + 1, definition: depth.definition + 1 };
            let levels = repeat(&levels, offsets, inner);
            if let [keys, _] = children.as_slice() {
                descend_required(keys, levels.clone(), inner, leaves)?;
            }
            descend_optional(&children[children.len() - 1], levels, inner, leaves)
        }
        _ => {
            leaves.push(Leaf { levels, values: array.clone() });
            Ok(())
        }
    }
}

/// Gives each item of each list a slot of its own, at `inner`.
fn repeat(levels: &Levels, offsets: &[i32], inner: Depth) -> Levels {
    let mut lengths = offsets.windows(2).map(|ends| (ends[1] - ends[0]) as usize);
    let mut out = Levels::default();
    for (slot, &definition) in levels.definition.iter().enumerate() {
        let is_list = definition + 1 == inner.definition;
        let items = if is_list { lengths.next().unwrap_or(0) } else { 0 };
        out.repetition.push(levels.repetition.get(slot).copied().unwrap_or(0));
        out.definition.push(definition + u8::from(items > 0));
        if items > 1 {
            out.repetition.extend(std::iter::repeat_n(inner.repetition, items - 1));
            out.definition.extend(std::iter::repeat_n(inner.definition, items - 1));
        }
    }
    out
}
