//! The places to which a cluster's executor is confined.
//!
//! Every way to a file or an object passes [`permit`], so no kind of unit has to.

use std::path::{Component, Path};
use std::sync::OnceLock;

use super::Location;
use crate::{Error, Result};

static ROOTS: OnceLock<Vec<Location>> = OnceLock::new();

/// From now on, this process reads and writes only at or below these places.
pub fn confine(roots: &[Location]) -> Result<()> {
    let real = |root: &Location| match root.local_path() {
        Some(path) => {
            path.canonicalize().map(Location::local).map_err(Error::io("find the root", root))
        }
        None => Ok(root.clone()),
    };
    let roots = roots.iter().map(real).collect::<Result<_>>()?;
    ROOTS
        .set(roots)
        .map_err(|_| Error::bad_location("--root", "this process has its roots already"))
}

pub(crate) fn permit(location: &Location) -> Result<()> {
    match ROOTS.get() {
        Some(roots) if !is_within(roots, location) => Err(Error::OutsideRoots(location.clone())),
        _ => Ok(()),
    }
}

/// Links are followed as far as the path exists, and what is left of it may not climb.
fn is_within(roots: &[Location], location: &Location) -> bool {
    let descends = |path: &Path| path.components().all(|part| part != Component::ParentDir);
    let real = match location.local_path() {
        None => descends(location.path()).then(|| location.clone()),
        Some(path) => {
            path.ancestors().find(|above| above.symlink_metadata().is_ok()).and_then(|existing| {
                let rest = path.strip_prefix(existing).ok().filter(|rest| descends(rest))?;
                Some(Location::local(existing.canonicalize().ok()?.join(rest)))
            })
        }
    };
    real.is_some_and(|real| roots.iter().any(|root| real.relative_to(root).is_some()))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_place_is_within_a_root_by_where_it_really_is() {
        let home = tempfile::tempdir().unwrap();
        let at = |path: &str| home.path().canonicalize().unwrap().join(path);
        ["lake/t", "lake2", "private"]
            .iter()
            .for_each(|path| std::fs::create_dir_all(at(path)).unwrap());
        symlink(at("private"), at("lake/out")).unwrap();
        symlink(at("private/new"), at("lake/dangling")).unwrap();
        symlink(at("lake/t"), at("in")).unwrap();
        let roots = [Location::local(at("lake")), Location::from("s3://b/lake".to_owned())];
        for (path, expected) in [
            ("lake", true),
            ("lake/t/new/file", true),
            ("in/file", true),
            ("lake/t/../file", true),
            ("lake2/file", false),
            ("lake/out/file", false),
            ("lake/dangling", false),
            ("lake/../private", false),
            ("lake/new/../../private", false),
        ] {
            assert_eq!(is_within(&roots, &Location::local(at(path))), expected, "{path}");
        }
        for (address, expected) in [
            ("s3a://b/lake/t", true),
            ("s3://b/lake2", false),
            ("s3://c/lake", false),
            ("s3://b/lake/../x", false),
            ("/b/lake/t", false),
        ] {
            assert_eq!(
                is_within(&roots, &Location::from(address.to_owned())),
                expected,
                "{address}"
            );
        }
    }
}
