//! Tells which tables' paths may lead elsewhere than they did, from the kernel's inotify events.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use crate::TableId;

/// ext4, XFS, Btrfs, tmpfs and overlayfs. On a network file system, other machines change names unannounced.
const LOCAL: [u32; 5] = [0xEF53, 0x5846_5342, 0x9123_683E, 0x0102_1994, 0x794C_7630];
/// As many as the kernel follows in one path.
const MOST_LINKS: usize = 40;

#[derive(Debug)]
pub(super) struct Watch {
    events: OwnedFd,
    /// For each watched directory, the tables whose paths pass through each name in it.
    passing: HashMap<i32, HashMap<OsString, BTreeSet<TableId>>>,
    unwatched: BTreeSet<TableId>,
}

impl Watch {
    pub fn new() -> Option<Self> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        Some(Self { events, passing: HashMap::new(), unwatched: BTreeSet::new() })
    }

    /// To be called before the path is resolved, so that no change falls between the two.
    pub fn add(&mut self, path: &Path, table: TableId) {
        let is_watched =
            path.is_absolute() && self.follow(PathBuf::new(), path, table, &mut 0).is_ok();
        self.unwatched.extend((!is_watched).then_some(table));
    }

    /// The tables to resolve and add again; `None` if events were lost, so that it may be any.
    pub fn take_changed(&mut self) -> Option<BTreeSet<TableId>> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.events, &mut buffer);
        let (mut changed, mut is_whole) = (std::mem::take(&mut self.unwatched), true);
        loop {
            let event = match events.next() {
                Ok(event) => event,
                Err(end) => return (is_whole && end == Errno::AGAIN).then_some(changed),
            };
            is_whole &= !event.events().intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT);
            if let Some((names, name)) = self.passing.get_mut(&event.wd()).zip(event.file_name()) {
                changed
                    .extend(names.remove(OsStr::from_bytes(name.to_bytes())).unwrap_or_default());
            }
        }
    }

    /// Watches each name on the way from `here`. Gives where the path ends, or `None` at a missing name.
    fn follow(
        &mut self,
        mut here: PathBuf,
        path: &Path,
        table: TableId,
        links: &mut usize,
    ) -> Result<Option<PathBuf>, Errno> {
        for part in path.components() {
            let Component::Normal(name) = part else {
                here.push(part);
                continue;
            };
            self.names_in(&here)?.entry(name.to_owned()).or_default().insert(table);
            match rustix::fs::readlink(here.join(name), Vec::new()) {
                Ok(_) if *links == MOST_LINKS => return Err(Errno::LOOP),
                Ok(target) => {
                    *links += 1;
                    let target = Path::new(OsStr::from_bytes(target.as_bytes()));
                    let Some(end) = self.follow(here, target, table, links)? else {
                        return Ok(None);
                    };
                    here = end;
                }
                // It is no link.
                Err(Errno::INVAL) => here.push(name),
                Err(Errno::NOENT) => return Ok(None),
                Err(other) => return Err(other),
            }
        }
        Ok(Some(here))
    }

    fn names_in(
        &mut self,
        directory: &Path,
    ) -> Result<&mut HashMap<OsString, BTreeSet<TableId>>, Errno> {
        let changes = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let watched = inotify::add_watch(&self.events, directory, changes | WatchFlags::ONLYDIR)?;
        let is_local =
            || rustix::fs::statfs(directory).map(|it| LOCAL.contains(&(it.f_type as u32)));
        if !self.passing.contains_key(&watched) && !is_local()? {
            return Err(Errno::NOTSUP);
        }
        Ok(self.passing.entry(watched).or_default())
    }
}
