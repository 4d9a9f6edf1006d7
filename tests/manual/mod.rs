//! The README and the manual are true, and a warehouse outlives its place and its version.

mod pages;
mod warehouses;
