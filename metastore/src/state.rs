//! Proofs that are kept with no warehouse, in a directory or in S3.
//!
//! Each table has a directory, with its key summaries and one document: JSON in a zstd frame with a
//! checksum. A proof names the exact files that it was made on, so any version of the document is
//! right, and of two runs at once the later may simply replace the earlier's.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skep_layout::TableSpec;
use skep_runtime::Resources;
use skep_storage::{Draft, Location};

use crate::proof::fingerprint;
use crate::store::FileRecords;
use crate::{Fact, ListedFile, Partition, Proofs, Result, Snapshot, disk};

/// The number is the format's. Releases with different formats can share a state.
const DOCUMENT: &str = "proofs.1.json.zst";

/// What is kept of one table.
#[derive(Debug)]
pub struct State {
    directory: Location,
    document: Document,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Document {
    /// As it was last checked.
    spec: Option<TableSpec>,
    partitions: BTreeMap<String, FileRecords>,
    /// Each with its payload.
    facts: Vec<(Fact, Arc<str>)>,
}

impl State {
    /// The directory of the table that `identity` tells from all others.
    pub fn directory(root: &Location, identity: &str) -> Location {
        root.join(&format!("{:016x}", fingerprint(&identity)))
    }

    pub fn open(directory: Location, resources: &Resources) -> Result<Self> {
        let file = directory.join(DOCUMENT);
        let parse = |bytes: &[u8]| {
            crate::store::parse(&String::from_utf8(zstd::decode_all(bytes).ok()?).ok()?).ok()
        };
        let document = file.read()?.and_then(|bytes| {
            parse(&bytes).or_else(|| {
                resources.notice(format!("{file} is damaged, so its proofs are made again"));
                None
            })
        });
        Ok(Self { directory, document: document.unwrap_or_default() })
    }

    /// The definition under which the table was last checked.
    pub fn spec(&self) -> Option<&TableSpec> {
        self.document.spec.as_ref()
    }

    /// Whether the last check saw this very file.
    pub fn knows(&self, partition: &Partition, file: &ListedFile) -> bool {
        let record = self
            .document
            .partitions
            .get(&partition.name)
            .and_then(|records| records.files.get(&file.name));
        record.is_some_and(|record| record.describes(file))
    }

    /// Fills in the proofs and facts that still fit.
    pub fn recall(&self, snapshot: &mut Snapshot) {
        for partition in &mut snapshot.partitions {
            let Some(records) = self.document.partitions.get(&partition.name) else { continue };
            let mut records =
                records.clone().under(&snapshot.table.spec, partition.bucketing.as_ref());
            for file in partition.files.iter_mut() {
                let record = records.remove(&file.name).filter(|record| record.describes(file));
                file.proof = record.and_then(|record| record.proof);
            }
        }
        let spec = &snapshot.table.spec;
        let applies = |fact: &Fact| {
            fact.reading.is_prefix_of(spec)
                && self.spec().is_some_and(|old| fact.subject.is_same_in(old, spec))
        };
        let facts = self.document.facts.iter().filter(|(fact, _)| applies(fact));
        snapshot.add_facts(
            facts
                .map(|(fact, payload)| Fact { payload: Arc::clone(payload), ..fact.clone() })
                .collect::<Vec<_>>(),
        );
        snapshot.side_directory = Some(self.directory.clone());
        disk::wait_out_tick(snapshot.files().map(|file| &file.stamp));
    }

    /// Keeps what was proven on a snapshot that [`Self::recall`] filled in.
    pub fn record(
        self,
        mut snapshot: Snapshot,
        proofs: &Proofs,
        resources: &Resources,
    ) -> Result<()> {
        if proofs.is_known() && self.spec() == Some(&snapshot.table.spec) {
            return Ok(());
        }
        snapshot.apply(proofs);
        let mut partitions =
            if snapshot.is_complete() { BTreeMap::new() } else { self.document.partitions };
        for partition in &snapshot.partitions {
            let records = FileRecords::of(&snapshot.table.spec, partition);
            partitions.insert(partition.name.clone(), records);
        }
        let facts = snapshot.facts.iter().filter(|fact| {
            fact.partition.as_ref().is_none_or(|name| partitions.contains_key(name))
        });
        let facts = facts.map(|fact| (fact.clone(), Arc::clone(&fact.payload))).collect();
        let json =
            serde_json::to_vec(&Document { spec: Some(snapshot.table.spec), partitions, facts })?;
        let file = self.directory.join(DOCUMENT);
        let packed = pack(&json).map_err(skep_storage::Error::io("write", &file))?;
        self.directory.create_directory()?;
        Ok(Draft::new(&file, resources)?.publish_bytes(&packed)?)
    }
}

fn pack(json: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = zstd::Encoder::new(Vec::new(), zstd::DEFAULT_COMPRESSION_LEVEL)?;
    encoder.include_checksum(true)?;
    encoder.write_all(json)?;
    encoder.finish()
}
