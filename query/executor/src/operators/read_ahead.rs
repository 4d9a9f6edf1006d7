//! Opens the objects of a unit before their turn, so that many requests are in flight for each thread.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, channel};

use skep_runtime::Resources;
use skep_storage::format::{FileReader, Scan};
use skep_table::TableReader;

use super::scan_files::FileGroup;
use super::units::Share;
use crate::Result;

pub struct ReadAhead<'a> {
    reader: &'a TableReader,
    files: &'a FileGroup<'a>,
    request: &'a Scan,
    requests: &'a Resources,
    /// What the files that wait may hold together.
    bytes: usize,
    asked: usize,
    waiting: HashMap<usize, Receiver<skep_storage::Result<FileReader>>>,
}

impl<'a> ReadAhead<'a> {
    pub fn new(
        reader: &'a TableReader,
        files: &'a FileGroup<'a>,
        request: &'a Scan,
        (requests, bytes): (&'a Resources, usize),
    ) -> Self {
        Self { reader, files, request, requests, bytes, asked: 0, waiting: HashMap::new() }
    }

    pub fn open(&mut self, at: usize) -> Result<FileReader> {
        const MOST_AHEAD: usize = 32;
        let (file, _) = self.files[at];
        if file.data.location.is_remote() {
            // It starts slowly, as a LIMIT may want only the first file.
            let end = self.files.len().min(at + (4 * (at + 1)).min(MOST_AHEAD));
            for next in self.asked.max(at)..end {
                let ((file, share), (sender, receiver)) = (self.files[next], channel());
                let (reader, data, request) =
                    (self.reader.clone(), file.data.clone(), file.request(self.request));
                let most = if share == Share::WHOLE {
                    self.bytes / MOST_AHEAD.min(self.files.len())
                } else {
                    0
                };
                self.requests.pool()?.spawn(move || {
                    let opened = reader
                        .open(&data)
                        .and_then(|file| file.preload(&request, most as u64).map(|()| file));
                    let _unless_the_query_has_ended = sender.send(opened);
                });
                self.waiting.insert(next, receiver);
            }
            self.asked = self.asked.max(end);
        }
        let opened = self.waiting.remove(&at).and_then(|waiting| waiting.recv().ok());
        Ok(opened.unwrap_or_else(|| self.reader.open(&file.data))?)
    }
}
