//! Local folders that stand for other file systems, such as a mounted HDFS.
//!
//! A mount is a fact about the machine, so the whole process shares one list.

use std::path::{Path, PathBuf};

use parking_lot::RwLock;

use super::{absolute, split_scheme};
use crate::{Error, Result};

static SET: RwLock<Vec<Mount>> = RwLock::new(Vec::new());

static DEFAULT: RwLock<Vec<Mount>> = RwLock::new(Vec::new());

#[derive(Debug, Clone)]
struct Mount {
    /// With no closing `/`.
    prefix: String,
    folder: PathBuf,
}

/// Takes `PREFIX=FOLDER` pairs with commas between them. They come before those of `SKEP_MOUNTS`.
pub fn set_mounts(text: &str) -> Result<()> {
    *SET.write() = parse(text)?;
    Ok(())
}

/// Takes prefixes with their folders, which every other mount comes before.
pub fn set_default_mounts<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<()> {
    *DEFAULT.write() =
        pairs.into_iter().map(|(prefix, folder)| mount(prefix, folder)).collect::<Result<_>>()?;
    Ok(())
}

fn parse(text: &str) -> Result<Vec<Mount>> {
    let pair = |pair: &str| match pair.split_once('=') {
        Some((prefix, folder)) => mount(prefix.trim(), folder.trim()),
        None => Err(Error::BadMount(pair.to_owned())),
    };
    text.split(',').filter(|pair| !pair.trim().is_empty()).map(pair).collect()
}

fn mount(prefix: &str, folder: &str) -> Result<Mount> {
    if split_scheme(prefix).is_none() || folder.is_empty() {
        return Err(Error::BadMount(format!("{prefix}={folder}")));
    }
    Ok(Mount {
        prefix: prefix.strip_suffix('/').unwrap_or(prefix).to_owned(),
        folder: absolute(folder)?,
    })
}

fn all() -> Result<Vec<Mount>> {
    let mut mounts = DEFAULT.read().clone();
    mounts.extend(parse(&std::env::var("SKEP_MOUNTS").unwrap_or_default())?);
    mounts.extend(SET.read().iter().cloned());
    Ok(mounts)
}

/// The path of a URI under the longest prefix that is mounted.
pub(super) fn path_of(uri: &str) -> Result<Option<PathBuf>> {
    let below = |mount: Mount| {
        let rest = uri.strip_prefix(&mount.prefix)?;
        (rest.is_empty() || rest.starts_with('/')).then_some((mount, rest))
    };
    let nearest = all()?.into_iter().filter_map(below).max_by_key(|(mount, _)| mount.prefix.len());
    let Some((Mount { prefix, folder }, rest)) = nearest else { return Ok(None) };
    if !folder.is_dir() {
        let cause = format!("{prefix}/ is mounted at {}, which is no folder", folder.display());
        return Err(Error::bad_location(uri, cause));
    }
    Ok(Some(folder.join(rest.trim_start_matches('/')).components().collect()))
}

/// What other machines call a path in a mounted folder.
pub(super) fn uri_of(path: &Path) -> Option<String> {
    let mounts = all().ok()?.into_iter().filter(|mount| path.starts_with(&mount.folder));
    let mount = mounts.max_by_key(|mount| mount.folder.as_os_str().len())?;
    Some(format!("{}/{}", mount.prefix, path.strip_prefix(&mount.folder).ok()?.display()))
}
