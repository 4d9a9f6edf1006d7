//! Stores what reading a table proved.

use std::collections::BTreeMap;

use crate::listing::{share_out_listings, visible_entries};
use crate::store::FileRecords;
use crate::{Digest, Fact, FileProof, ListedFile, Partition, Result, Snapshot, Warehouse};

/// What was learned about one snapshot.
#[derive(Debug, Clone, Default)]
pub struct Proofs {
    pub facts: Vec<Fact>,
    /// By the name of the partition, then of the file.
    files: BTreeMap<String, BTreeMap<String, Learned>>,
}

#[derive(Debug, Clone, Default)]
struct Learned {
    proof: Option<FileProof>,
    corrupt: bool,
    /// The snapshot said otherwise, so there is something to store.
    is_news: bool,
}

impl Proofs {
    /// Whether the snapshot knew all of it.
    pub(crate) fn is_known(&self) -> bool {
        self.facts.is_empty()
            && self.files.values().flat_map(BTreeMap::values).all(|learned| !learned.is_news)
    }

    pub fn add_file(&mut self, partition: &Partition, file: &ListedFile, proof: FileProof) {
        let learned = self.entry(partition, file);
        let proof = proof.over(learned.proof.take());
        learned.is_news |= file.proof != Some(proof.clone().over(file.proof.clone()));
        learned.proof = Some(proof);
    }

    /// The content no longer has the XXH3 that skep wrote, though its stamp is the same.
    pub fn add_corrupt_file(&mut self, partition: &Partition, file: &ListedFile) {
        let learned = self.entry(partition, file);
        (learned.corrupt, learned.is_news) = (true, true);
    }

    fn entry(&mut self, partition: &Partition, file: &ListedFile) -> &mut Learned {
        self.files.entry(partition.name.clone()).or_default().entry(file.name.clone()).or_default()
    }
}

impl Learned {
    fn applied_to(&self, file: &ListedFile, is_managed: bool) -> ListedFile {
        let mut file = file.clone();
        if self.corrupt {
            file.identity = Digest::of_stamp(&file.stamp);
            file.changed = is_managed;
            file.proof = None;
        }
        if let Some(proof) = &self.proof {
            file.proof = Some(proof.clone().over(file.proof.take()));
        }
        file
    }
}

impl Snapshot {
    /// Takes the proofs into this snapshot only.
    pub fn apply(&mut self, proofs: &Proofs) {
        for partition in &mut self.partitions {
            let Some(learned) = proofs.files.get(&partition.name) else { continue };
            for file in partition.files.iter_mut() {
                if let Some(learned) = learned.get(&file.name) {
                    *file = learned.applied_to(file, self.table.owns_files());
                }
            }
        }
        self.add_facts(proofs.facts.iter().cloned());
    }
}

impl Warehouse {
    /// Stores what was proven on the snapshot, but for files that have changed since.
    pub fn record(&self, snapshot: &Snapshot, mut proofs: Proofs) -> Result<()> {
        proofs.files.retain(|_, files| files.values().any(|learned| learned.is_news));
        if proofs.is_known() {
            return Ok(());
        }
        let _guard = self.read_lock(std::slice::from_ref(&snapshot.table.name))?;
        let learnt = snapshot.partitions.iter().enumerate().filter_map(|(position, partition)| {
            Some((position, partition, proofs.files.get(&partition.name)?))
        });
        let proven = share_out_listings(
            learnt.collect(),
            |(_, partition, _)| &partition.location,
            &self.resources,
            |(position, partition, learned)| {
                Ok((position, unchanged_files(snapshot, partition, learned)?))
            },
        )?;
        match self.store_findings(snapshot, proven.into_iter().collect(), &proofs.facts) {
            Err(error) if error.is_read_only() => {
                self.resources.notice("the warehouse is read-only, so the proofs were not stored");
                Ok(())
            }
            stored => stored,
        }
    }

    /// Updates the records of some files, given by the position of their partition.
    pub(crate) fn store_findings(
        &self,
        snapshot: &Snapshot,
        files: BTreeMap<usize, Vec<ListedFile>>,
        facts: &[Fact],
    ) -> Result<()> {
        let table = &snapshot.table;
        self.store.write(|rows| {
            let Some(stored) = rows.table(&table.name)?.filter(|stored| stored.id == table.id)
            else {
                return Ok(());
            };
            for (position, files) in files.iter().filter(|(_, files)| !files.is_empty()) {
                let partition = &snapshot.partitions[*position];
                let mut records = FileRecords::new(&table.spec, partition);
                if let Some(earlier) = rows.files(table.id, &partition.name)? {
                    records.files = earlier.under(&table.spec, partition.bucketing.as_ref());
                }
                records.files.retain(|name, record| {
                    let is_lost =
                        || partition.lost.binary_search_by(|lost| lost.name.cmp(name)).is_ok();
                    partition.file(name).is_some()
                        || (record.written.is_some() && table.owns_files())
                        || is_lost()
                });
                files.iter().for_each(|file| records.insert(file));
                rows.put_files(table.id, &partition.name, &records)?;
            }
            let still_meant = |fact: &&Fact| fact.subject.is_same_in(&table.spec, &stored.spec);
            facts.iter().filter(still_meant).try_for_each(|fact| rows.put_fact(table.id, fact))
        })
    }
}

/// Those that still are as they were read, with what was `learned` of them.
fn unchanged_files(
    snapshot: &Snapshot,
    partition: &Partition,
    learned: &BTreeMap<String, Learned>,
) -> Result<Vec<ListedFile>> {
    let applied =
        |file: &ListedFile, is_managed| Some(learned.get(&file.name)?.applied_to(file, is_managed));
    // A log's files never change, and may lie anywhere.
    if snapshot.lake.is_some() {
        return Ok(partition.files.iter().filter_map(|file| applied(file, false)).collect());
    }
    let listed =
        visible_entries(&partition.location)?.into_iter().map(|entry| (entry.name, entry.stamp));
    let nested = partition.files.iter().filter(|file| file.is_in_subdirectory());
    let nested = nested.filter_map(|file| Some((file.name.clone(), file.location.stamp().ok()?)));
    let unchanged = listed.chain(nested).filter_map(|(name, stamp)| {
        applied(
            partition.file(&name).filter(|file| file.stamp == stamp)?,
            snapshot.table.owns_files(),
        )
    });
    Ok(unchanged.collect())
}
