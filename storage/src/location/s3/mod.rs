//! Objects in S3. [`Location`] reads them like files; a commit writes them with what is public here.

mod client;
mod listing;
mod upload;

use std::ops::Range;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use object_store::{GetOptions, ListResult, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};
use skep_layout::file_name::is_folder_marker;
use skep_runtime::Resources;

pub use self::client::store;
use self::client::{Patience, request, split};
pub use self::upload::{Upload, UploadUnit};
use crate::{Entry, EntryKind, Error, Location, Result, Stamp};

/// The largest object that one request can copy.
const LARGEST_COPY: u64 = 5 << 30;
/// The most keys that one request can delete.
const MOST_DELETED: usize = 1000;

pub(super) fn check_name(location: &Location) -> Result<()> {
    let bucket = split(location).0;
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || ".-_".contains(c);
    if !bucket.starts_with(|c: char| c.is_ascii_alphanumeric()) || !bucket.chars().all(is_allowed) {
        let cause = "write s3://bucket/path, and give credentials in AWS_* variables";
        // What stands before an `@` is a secret.
        return Err(Error::bad_location(
            location.to_string().rsplit('@').next().unwrap_or_default(),
            cause,
        ));
    }
    client::key(location).map(drop)
}

fn stamp(location: &Location, size: u64, tag: Option<&str>) -> Result<Stamp> {
    let untagged =
        || Error::bad_location(location, "the server gives no ETag to tell its changes by");
    Ok(Stamp::of_object(size, tag.ok_or_else(untagged)?))
}

fn stamp_of(location: &Location, object: &ObjectMeta) -> Result<Stamp> {
    stamp(location, object.size, object.e_tag.as_deref())
}

pub(super) fn head(location: &Location) -> Result<Stamp> {
    let found =
        request(location, "open", Patience::Short, async |store, key| store.head(key).await);
    stamp_of(location, &found?)
}

/// The bytes, with the stamp of the object that they came from; `None` if it has no such bytes.
pub(super) fn read(
    location: &Location,
    range: Option<Range<u64>>,
) -> Result<Option<(Bytes, Stamp)>> {
    let is_long = range.as_ref().is_some_and(|range| range.end - range.start > 1 << 20);
    let patience = if is_long { Patience::Long } else { Patience::Short };
    let answer = request(location, "read", patience, async |store, key| {
        let answer = store.get_opts(key, GetOptions::new().with_range(range.clone())).await?;
        Ok((answer.meta.clone(), answer.bytes().await?))
    });
    match answer {
        Err(error) if error.is_not_found() => Ok(None),
        answer => {
            answer.and_then(|(object, bytes)| Ok(Some((bytes, stamp_of(location, &object)?))))
        }
    }
}

/// The pages of a listing of the keys that start with the location's and then `suffix`.
fn pages<'a>(
    location: &'a Location,
    suffix: &str,
    mut options: PaginatedListOptions,
) -> impl Iterator<Item = Result<ListResult>> + use<'a> {
    let prefix = format!("{}{suffix}", split(location).1).trim_start_matches('/').to_owned();
    let mut is_done = false;
    std::iter::from_fn(move || {
        (!std::mem::replace(&mut is_done, true)).then(|| {
            let page = request(location, "list", Patience::Short, async |store, _| {
                store.list_paginated(Some(&prefix), options.clone()).await
            })?;
            is_done = page.page_token.is_none();
            options.page_token = page.page_token;
            Ok(page.result)
        })
    })
}

fn one_level() -> PaginatedListOptions {
    PaginatedListOptions { delimiter: Some("/".into()), ..PaginatedListOptions::default() }
}

/// A directory is only a prefix of keys, so none is ever missing.
pub(super) fn list(directory: &Location) -> Result<Vec<Entry>> {
    let own = client::key(directory)?;
    let name = |key: &Path| key.filename().unwrap_or_default().to_owned();
    let mut entries = Vec::new();
    for page in pages(directory, "/", one_level()) {
        let ListResult { common_prefixes, objects } = page?;
        entries.extend(common_prefixes.iter().map(|key| Entry::directory(name(key))));
        // Hadoop and EMR mark a directory with an empty object.
        let is_marker = |object: &ObjectMeta| {
            object.location == own
                || (object.size == 0 && is_folder_marker(object.location.as_ref()))
        };
        for object in objects.iter().filter(|object| !is_marker(object)) {
            let stamp = stamp_of(directory, object)?;
            entries.push(Entry { name: name(&object.location), kind: EntryKind::File, stamp });
        }
    }
    Ok(entries)
}

/// Every object below a directory, by its path from there.
pub fn list_below(directory: &Location) -> Result<Vec<(String, Stamp)>> {
    let (prefix, mut found) = (format!("{}/", split(directory).1), Vec::new());
    for page in pages(directory, "/", PaginatedListOptions::default()) {
        for object in page?.objects {
            if let Some(path) =
                object.location.as_ref().strip_prefix(prefix.trim_start_matches('/'))
            {
                found.push((path.to_owned(), stamp_of(directory, &object)?));
            }
        }
    }
    Ok(found)
}

/// The stamp of the object with exactly this key, found by listing.
pub fn find(location: &Location) -> Result<Option<Stamp>> {
    let own = client::key(location)?;
    let object = first(location, "")?.objects.into_iter().find(|object| object.location == own);
    object.map(|object| stamp_of(location, &object)).transpose()
}

fn first(location: &Location, suffix: &str) -> Result<ListResult> {
    let mut pages =
        pages(location, suffix, PaginatedListOptions { max_keys: Some(1), ..one_level() });
    // S3 may answer with a page that is empty and still truncated.
    let is_empty = |page: &ListResult| page.objects.is_empty() && page.common_prefixes.is_empty();
    let nothing = ListResult { common_prefixes: Vec::new(), objects: Vec::new() };
    pages.find(|page| !page.as_ref().is_ok_and(is_empty)).unwrap_or(Ok(nothing))
}

pub(super) fn entry(location: &Location) -> Result<Option<Entry>> {
    let name = location.name().to_owned();
    let own = match find(location) {
        // A policy may allow only the prefix `table/`, or only reading the object.
        Err(Error::Io { cause, .. }) if cause.kind() == std::io::ErrorKind::PermissionDenied => {
            head(location).ok()
        }
        found => found?,
    };
    if let Some(stamp) = own {
        return Ok(Some(Entry { name, kind: EntryKind::File, stamp }));
    }
    Ok((has_objects_below(location)? || split(location).1.is_empty())
        .then(|| Entry::directory(name)))
}

pub fn has_objects_below(directory: &Location) -> Result<bool> {
    let below = first(directory, "/")?;
    Ok(!(below.objects.is_empty() && below.common_prefixes.is_empty()))
}

/// The whole of a small object; `None` if there is none.
pub fn get(location: &Location) -> Result<Option<Bytes>> {
    Ok(read(location, None)?.map(|(bytes, _)| bytes))
}

pub fn put(location: &Location, content: Bytes) -> Result<Stamp> {
    let answer = request(location, "write", Patience::Long, async |store, key| {
        store.put(key, content.clone().into()).await
    })?;
    stamp(location, content.len() as u64, answer.e_tag.as_deref())
}

/// A conditional PUT: false, and nothing is written, if there is such an object already.
pub fn create(location: &Location, content: Bytes) -> Result<bool> {
    let answer = request(location, "write", Patience::Short, async |store, key| {
        match store.put_opts(key, content.clone().into(), PutMode::Create.into()).await {
            Err(object_store::Error::AlreadyExists { .. }) => Ok(None),
            answer => answer.map(Some),
        }
    })?;
    Ok(answer.is_some())
}

/// Within one bucket. An object that is too large for the server to copy passes through here.
pub fn copy(from: &Location, stamp: &Stamp, to: &Location, resources: &Resources) -> Result<()> {
    if stamp.size > LARGEST_COPY {
        let upload = Upload::begin(to.clone())?;
        let sent = upload.clone().send(&from.open(Some(stamp))?, resources);
        let stamp = sent.and_then(|sent| sent.complete()).inspect_err(|_| drop(upload.abort()))?;
        return stamp.map(drop).ok_or(Error::Changed { location: to.clone() });
    }
    let to = client::key(to)?;
    request(from, "copy", Patience::Long, async |store, from| store.copy(from, &to).await)
}

/// Deletes objects by their paths below a directory.
pub fn delete(directory: &Location, paths: &[&str]) -> Result<()> {
    for paths in paths.chunks(MOST_DELETED) {
        let keys = paths.iter().map(|path| client::key(&directory.join(path)));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        request(directory, "delete in", Patience::Long, async |store, _| {
            let keys = futures::stream::iter(keys.clone()).map(Ok).boxed();
            store.delete_stream(keys).try_collect::<Vec<_>>().await
        })?;
    }
    Ok(())
}

/// Deletes the empty objects by which Hadoop and EMR keep a directory in being, unless it holds others.
pub fn delete_markers(directory: &Location) -> Result<()> {
    if !list(directory)?.is_empty() {
        return Ok(());
    }
    client::delete_marker(directory)?;
    let (above, name) =
        (directory.parent().unwrap_or(directory.clone()), format!("{}_$folder$", directory.name()));
    match find(&above.join(&name))? {
        Some(stamp) if stamp.size == 0 => delete(&above, &[&name]),
        _ => Ok(()),
    }
}

/// Deletes the object at a location, and all below it.
pub fn delete_tree(top: &Location) -> Result<()> {
    let below = list_below(top)?;
    delete(top, &below.iter().map(|(path, _)| path.as_str()).collect::<Vec<_>>())?;
    match top.parent() {
        Some(parent) if find(top)?.is_some() => delete(&parent, &[top.name()]),
        _ => Ok(()),
    }
}
