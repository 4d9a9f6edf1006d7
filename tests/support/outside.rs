//! What the ignored tests need from outside the repository. `.ci/run` provides it.

use std::path::PathBuf;

use super::repository;

/// A Python that has the packages of `tests/requirements.txt`.
pub fn python() -> PathBuf {
    let python = std::env::var_os("SKEP_PYTHON");
    python.expect("set SKEP_PYTHON to a Python that has tests/requirements.txt installed").into()
}

/// A path among the reference files that are kept beside the repository.
pub fn shared(relative: &str) -> PathBuf {
    let root = std::env::var_os("SKEP_SHARED").map_or(repository("../shared"), PathBuf::from);
    let path = root.join(relative);
    assert!(path.exists(), "{} is missing; set SKEP_SHARED", path.display());
    path
}
