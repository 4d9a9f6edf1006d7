//! An upload in parts, which nobody sees until it is completed.

use object_store::multipart::{MultipartStore, PartId};
use serde::{Deserialize, Serialize};
use skep_runtime::{Resources, Unit};

use super::client::{Patience, request};
use crate::{Error, Location, Result, Sent, Source, Stamp};

const PART_BYTES: u64 = 8 << 20;
const MOST_PARTS: u64 = 10_000;

/// Serialisable, so that another process can complete or abort it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Upload {
    target: Location,
    id: String,
    size: u64,
    parts: Vec<String>,
}

/// Sends the parts of a file. A second attempt sends the same parts again.
#[derive(Serialize, Deserialize)]
pub struct UploadUnit {
    pub staged: Sent,
    pub upload: Upload,
}

impl Unit for UploadUnit {
    const KIND: &'static str = "upload";
    type Output = Upload;
    type Error = Error;

    fn run(self, resources: &Resources) -> Result<Upload> {
        self.upload.send(&self.staged.open()?, resources)
    }
}

impl Upload {
    /// The bytes that have been sent.
    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn begin(target: Location) -> Result<Self> {
        let id = request(&target, "write", Patience::Short, async |store, key| {
            store.create_multipart(key).await
        })?;
        Ok(Self { target, id, size: 0, parts: Vec::new() })
    }

    /// Holds one part in memory at a time.
    pub fn send(mut self, file: &Source, resources: &Resources) -> Result<Self> {
        self.size = file.len();
        let part_bytes = PART_BYTES.max(self.size.div_ceil(MOST_PARTS));
        for (number, start) in (0..self.size).step_by(part_bytes as usize).enumerate() {
            resources.check_cancelled()?;
            let bytes = file.read_range(start..self.size.min(start + part_bytes))?;
            let part = request(&self.target, "write", Patience::Long, async |store, key| {
                store.put_part(key, &self.id, number, bytes.clone().into()).await
            })?;
            self.parts.push(part.content_id);
        }
        Ok(self)
    }

    /// Puts the object in place. `None` if the server no longer knows the upload.
    pub fn complete(&self) -> Result<Option<Stamp>> {
        let answer = request(&self.target, "write", Patience::Long, async |store, key| {
            let parts = self.parts.iter().map(|part| PartId { content_id: part.clone() });
            store.complete_multipart(key, &self.id, parts.collect()).await
        });
        match answer {
            Err(error) if error.is_not_found() => Ok(None),
            answer => super::stamp(&self.target, self.size, answer?.e_tag.as_deref()).map(Some),
        }
    }

    /// Frees the parts, if the upload is still open.
    pub fn abort(&self) -> Result<()> {
        let answer =
            request(&self.target, "cancel the upload of", Patience::Short, async |store, key| {
                store.abort_multipart(key, &self.id).await
            });
        answer.or_else(|error| if error.is_not_found() { Ok(()) } else { Err(error) })
    }
}
