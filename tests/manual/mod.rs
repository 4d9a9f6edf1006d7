//! The README and the manual are true, and a warehouse outlives its place and its version.

mod architecture;
mod pages;
mod warehouses;
