//! `--cluster`, with real nodes where the build has them.

#[cfg(feature = "cluster")]
mod access;
#[cfg(feature = "cluster")]
mod checks;
#[cfg(feature = "cluster")]
mod failures;
#[cfg(feature = "cluster")]
mod hosts;
#[cfg(feature = "cluster")]
mod loads;
#[cfg(feature = "cluster")]
mod network;
#[cfg(feature = "cluster")]
pub mod nodes;
#[cfg(feature = "cluster")]
mod queries;

use crate::support::Sandbox;

#[cfg_attr(not(feature = "cluster"), test)]
#[cfg_attr(feature = "cluster", allow(dead_code))]
fn a_build_without_the_feature_says_how_to_get_it() {
    let sandbox = Sandbox::new();
    sandbox.run(&["cluster", "scheduler"]).exits(2).says("--features cluster");
    sandbox.run(&["check", "--cluster", "df://127.0.0.1:1"]).exits(2).says("--features cluster");
}

#[test]
fn a_malformed_address_is_refused() {
    Sandbox::new().run(&["check", "--cluster", "df://127.0.0.1:x"]).exits(2).says("df://HOST:PORT");
}
