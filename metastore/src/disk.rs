//! Every change that a commit makes to a local file system. Tests fail each one in turn.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use rustix::fs::{Access as Right, CWD, RenameFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use skep_storage::Stamp;

use crate::Result;
use crate::error::During;
#[cfg(test)]
pub(crate) use crate::tests::faults::{has_rename_flags, step};

#[cfg(not(test))]
pub(crate) fn step() -> io::Result<()> {
    Ok(())
}

#[cfg(not(test))]
fn has_rename_flags() -> bool {
    true
}

/// The longest name, and the longest path, that local file systems take.
pub const LONGEST_NAME: usize = 255;
const LONGEST_PATH: usize = 4095;

/// The owner, group and mode of a file or directory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    uid: u32,
    gid: u32,
    mode: u32,
}

impl Access {
    pub fn of(found: &Metadata) -> Self {
        Self { uid: found.uid(), gid: found.gid(), mode: found.mode() & 0o7777 }
    }

    pub fn of_path(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().map(|found| Self::of(&found))
    }
}

fn act<T>(action: &'static str, path: &Path, work: impl FnOnce() -> io::Result<T>) -> Result<T> {
    step().and_then(|()| work()).during(action, path)
}

pub fn make_directories(path: &Path) -> Result<()> {
    act("create", path, || fs::create_dir_all(path))
}

pub fn make_private_directories(path: &Path) -> Result<()> {
    act("create", path, || fs::DirBuilder::new().recursive(true).mode(0o700).create(path))
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    act("move", from, || fs::rename(from, to))
}

/// Swaps two directories in one step; false if the file system cannot.
pub fn exchange(a: &Path, b: &Path) -> Result<bool> {
    act("swap", b, || rename_with(a, b, RenameFlags::EXCHANGE))
}

/// Without the flag, a directory still replaces only an empty one.
pub fn rename_to_new(from: &Path, to: &Path) -> Result<()> {
    let renamed = act("create", to, || rename_with(from, to, RenameFlags::NOREPLACE))?;
    if renamed { Ok(()) } else { rename(from, to) }
}

fn rename_with(from: &Path, to: &Path, flags: RenameFlags) -> io::Result<bool> {
    if !has_rename_flags() {
        return Ok(false);
    }
    match rustix::fs::renameat_with(CWD, from, CWD, to, flags) {
        Ok(()) => Ok(true),
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Ok(false),
        Err(cause) => Err(cause.into()),
    }
}

pub fn link(existing: &Path, new: &Path) -> Result<()> {
    act("link", existing, || fs::hard_link(existing, new))
}

/// The copy is for a trash that was moved to another file system with its warehouse.
pub fn link_or_copy(existing: &Path, new: &Path) -> Result<()> {
    act("bring back", existing, || {
        fs::hard_link(existing, new).or_else(|_| fs::copy(existing, new).map(drop))
    })
}

pub fn remove_files(paths: &[PathBuf]) -> Result<()> {
    act_on_all("delete", paths, |path| fs::remove_file(path))
}

pub fn remove_tree(path: &Path) -> Result<()> {
    act("delete", path, || match fs::remove_dir_all(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        Err(cause) if cause.kind() == ErrorKind::NotADirectory => fs::remove_file(path),
        removed => removed,
    })
}

/// False if the directory is not empty, or is not there.
pub fn remove_if_empty(path: &Path) -> Result<bool> {
    act("delete", path, || Ok(fs::remove_dir(path).is_ok()))
}

/// Syncs files and directories.
pub fn sync_all(paths: &[PathBuf]) -> Result<()> {
    act_on_all("sync", paths, |path| File::open(path)?.sync_all())
}

/// Many at a time, so that they share their waits for the disk.
fn act_on_all(
    action: &'static str,
    paths: &[PathBuf],
    work: fn(&Path) -> io::Result<()>,
) -> Result<()> {
    const THREADS: usize = 16;
    paths.iter().try_for_each(|path| step().during(action, path))?;
    let each =
        |paths: &[PathBuf]| paths.iter().try_for_each(|path| work(path).during(action, path));
    std::thread::scope(|scope| {
        let shares = paths.chunks(paths.len().div_ceil(THREADS).max(4));
        let threads: Vec<_> = shares.map(|share| scope.spawn(move || each(share))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("system calls do not panic"))
    })
}

/// Adds the directories that lead to `path` and in which this user may have made an entry.
pub fn note_ancestors(path: &Path, directories: &mut BTreeSet<PathBuf>) {
    for above in path.ancestors().skip(1) {
        if directories.contains(above) {
            break;
        }
        if rustix::fs::access(above, Right::READ_OK | Right::WRITE_OK).is_ok() {
            directories.insert(above.to_owned());
        }
    }
}

/// Gives `path` this owner, group and mode, as far as this user may.
pub fn set_access(path: &Path, access: Access) -> Result<()> {
    set_owner(path, access)?;
    if Access::of(&fs::metadata(path).during("look at", path)?).mode != access.mode {
        let mode = fs::Permissions::from_mode(access.mode);
        act("set the mode of", path, || fs::set_permissions(path, mode))?;
    }
    Ok(())
}

pub fn set_owner(path: &Path, Access { uid, gid, .. }: Access) -> Result<()> {
    let own = fs::metadata(path).during("look at", path)?;
    if (own.uid(), own.gid()) != (uid, gid) {
        let chown = |owner| std::os::unix::fs::chown(path, owner, Some(gid));
        match chown(Some(uid)).or_else(|_| chown(None)) {
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {}
            changed => changed.during("set the group of", path)?,
        }
    }
    Ok(())
}

/// What is at the path itself, which may be a link.
pub fn look(path: &Path) -> Result<Option<Metadata>> {
    match fs::symlink_metadata(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        found => found.map(Some).during("look at", path),
    }
}

pub fn exists(path: &Path) -> Result<bool> {
    Ok(look(path)?.is_some())
}

pub fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// The path itself, or its nearest ancestor that exists.
pub fn nearest(path: &Path) -> &Path {
    path.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(path)
}

/// The absolute path with links and `..` followed, even if its end does not exist yet.
pub fn resolve(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path).during("find", path)?;
    let existing = nearest(&path);
    let mut resolved = fs::canonicalize(existing).during("find", existing)?;
    for part in path.components().skip(existing.components().count()) {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            part => resolved.push(part),
        }
    }
    Ok(resolved)
}

pub fn check_writable(path: &Path) -> Result<()> {
    rustix::fs::access(path, Right::WRITE_OK).during("write to", path)
}

/// A refusal after the commit point would block the table, so each is looked for beforehand.
pub fn check_creatable(path: &Path) -> Result<()> {
    let refuse = |errno: Errno| Err(errno).during("create", path);
    let is_too_long = |name: &std::ffi::OsStr| name.len() > LONGEST_NAME;
    if path.as_os_str().len() + LONGEST_NAME > LONGEST_PATH || path.iter().any(is_too_long) {
        return refuse(Errno::NAMETOOLONG);
    }
    if path.as_os_str().as_encoded_bytes().contains(&0) {
        return refuse(Errno::INVAL);
    }
    // A broken link is there, but nothing can be made in it.
    match path.ancestors().find(|above| above.symlink_metadata().is_ok()) {
        Some(above) if above.is_dir() => check_writable(above),
        _ => refuse(Errno::NOTDIR),
    }
}

/// Whether this user can rename what is at the path, or else put something there.
pub fn check_movable(path: &Path) -> Result<()> {
    const STICKY: u32 = 0o1000;
    let Some(found) = look(path)? else { return check_creatable(path) };
    check_writable(parent(path))?;
    let above = fs::metadata(parent(path)).during("look at", parent(path))?;
    let user = rustix::process::geteuid().as_raw();
    if above.mode() & STICKY != 0 && ![0, found.uid(), above.uid()].contains(&user) {
        return Err(Errno::PERM).during("move", path);
    }
    // Moving a directory rewrites its `..`.
    if found.is_dir() { check_writable(path) } else { Ok(()) }
}

/// Whether a rename can take something from within one directory to within the other.
pub fn can_rename(from: &Path, to: &Path) -> Result<bool> {
    let (from, to) = (nearest(from), nearest(to));
    let device = |path| fs::metadata(path).map(|found| found.dev()).during("look at", path);
    // Two mounts of one device are apart too, which Linux says before it looks for the name.
    let absent = format!(".skep-{:016x}", crate::random_id());
    let refusal = fs::rename(from.join(&absent), to.join(&absent)).map_err(|cause| cause.kind());
    Ok(device(from)? == device(to)? && refusal != Err(ErrorKind::CrossesDevices))
}

/// A write within the clock tick of a file's last one can leave its stamp as it was. After this
/// wait, every further write to these files shows.
pub fn wait_out_tick<'a>(stamps: impl Iterator<Item = &'a Stamp>) {
    const SECOND: i64 = 1_000_000_000;
    const KERNEL_TICK: i64 = SECOND / 100;
    let now = UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_nanos() as i64);
    let remaining = |stamp: &Stamp| {
        let tick = if stamp.ctime % SECOND == 0 { 2 * SECOND } else { KERNEL_TICK };
        stamp.ctime.saturating_add(tick).saturating_sub(now).clamp(0, tick)
    };
    std::thread::sleep(Duration::from_nanos(stamps.map(remaining).max().unwrap_or(0) as u64));
}
