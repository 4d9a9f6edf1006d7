//! Hive's functions.

pub(crate) fn names() -> Vec<String> {
    todo!()
}
