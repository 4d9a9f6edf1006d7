//! What each finding calls for, given what the user has allowed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use skep_layout::BucketHash;
use skep_metastore::{ListedFile, Problem, Snapshot};
use skep_storage::Location;
use skep_validator::Finding;
use skep_validator::rules::*;
use skep_validator::rules::{nested_files, wrong_statistics};

/// Why a partition that breaks no rule is rewritten.
const OLD_LAYOUT: &str = "an earlier layout";

/// What the user lets a repair do beyond moving rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Consent {
    /// Move stray and unreadable files out of the table.
    pub quarantine: bool,
    /// Take changed, lost and foreign files as they now are.
    pub accept: bool,
}

#[derive(Default)]
pub struct Triage {
    /// The partitions to write again, each with its reasons.
    pub rewrite: BTreeMap<String, BTreeSet<&'static str>>,
    /// Files and directories to move aside, by their path in the table.
    pub set_aside: BTreeMap<String, Location>,
    /// The partitions whose files are taken as they now are.
    pub accept: BTreeSet<String>,
    /// The losses and changes that the repair makes final.
    pub conceded: Vec<Finding>,
    /// The errors that stay. Their partitions are not touched.
    pub left: Vec<Finding>,
}

enum Remedy {
    Rewrite,
    /// The rows of the partition are to be vouched for.
    Accept,
    SetAside(Location),
    Nothing,
    /// It takes a decision that the user has not made.
    Leave,
}

impl Triage {
    /// `findings` are those on the files, placement and order of the snapshot, which has their proofs.
    pub fn new(snapshot: &Snapshot, findings: Vec<Finding>, consent: Consent) -> Self {
        let judge = Judge::new(snapshot, consent);
        let judged: Vec<_> =
            findings.into_iter().map(|found| (judge.remedy(&found), found)).collect();
        let leaving: HashSet<_> = (judged.iter())
            .filter(|(remedy, _)| matches!(remedy, Remedy::SetAside(_)))
            .filter_map(|(_, finding)| finding.file.clone())
            .collect();
        // Nothing else about a file that is leaving needs a remedy, but what it held is worth telling.
        let (moot, judged): (Vec<_>, Vec<_>) = judged.into_iter().partition(|(remedy, finding)| {
            !matches!(remedy, Remedy::SetAside(_))
                && finding.file.as_ref().is_some_and(|file| leaving.contains(file))
        });
        let blocked: HashSet<_> = (judged.iter())
            .filter(|(remedy, _)| matches!(remedy, Remedy::Leave))
            .map(|(_, finding)| partition_of(finding))
            .chain(doubled_partitions(snapshot))
            .collect();

        let mut triage = Self::default();
        let losses = moot.into_iter().filter(|(_, finding)| *finding.rule == changed_file::RULE);
        for (remedy, mut finding) in losses.map(|(_, loss)| (Remedy::Accept, loss)).chain(judged) {
            let is_blocked = match snapshot.partition_named(&partition_of(&finding)) {
                Some(partition) => blocked.contains(&partition.name),
                None => matches!(remedy, Remedy::Leave),
            };
            if !is_blocked {
                triage.follow(snapshot, remedy, finding);
            } else if finding.is_error() {
                if let Some(help) = judge.help(&finding) {
                    finding.help = help.to_owned();
                }
                triage.left.push(finding);
            }
        }
        for partition in snapshot.partitions.iter().filter(|own| !blocked.contains(&own.name)) {
            if partition.bucketing != snapshot.table.spec.bucketing && !partition.files.is_empty() {
                triage.rewrite.entry(partition.name.clone()).or_default().insert(OLD_LAYOUT);
            }
        }
        triage
    }

    /// The snapshot without the partitions that are left alone, and without what is set aside.
    pub fn staying(&self, snapshot: &Snapshot) -> Snapshot {
        let left = self.left.iter().map(partition_of).chain(doubled_partitions(snapshot));
        let (left, mut staying): (HashSet<_>, _) = (left.collect(), snapshot.clone());
        let leaving: HashSet<_> = self.set_aside.values().collect();
        staying.partitions.retain(|partition| !left.contains(&partition.name));
        for partition in &mut staying.partitions {
            partition.files.retain(|file| !leaving.contains(&file.location));
        }
        staying
    }

    fn follow(&mut self, snapshot: &Snapshot, remedy: Remedy, finding: Finding) {
        let (name, rule) = (partition_of(&finding), finding.rule);
        let is_bucketed =
            snapshot.partition_named(&name).is_some_and(|own| own.bucketing.is_some());
        let rewrites = match remedy {
            Remedy::Rewrite => true,
            Remedy::Accept => {
                self.accept.insert(name.clone());
                self.conceded.push(finding);
                return;
            }
            Remedy::SetAside(location) => {
                let is_data = *rule != stray_file::RULE && *rule != bad_partition::RULE;
                if is_data {
                    self.accept.insert(name.clone());
                }
                self.set_aside.insert(finding.file.clone().unwrap_or(name.clone()), location);
                is_data && is_bucketed
            }
            Remedy::Nothing | Remedy::Leave => false,
        };
        if rewrites {
            self.rewrite.entry(name).or_default().insert(rule.name);
        }
        if *rule == missing_bucket::RULE && !snapshot.table.owns_files() {
            self.conceded.push(finding);
        }
    }
}

struct Judge<'a> {
    snapshot: &'a Snapshot,
    consent: Consent,
    /// Of several files, none can be read as declared.
    blames_the_ddl: bool,
    /// What lies in the table and is no data file of a partition, by its path.
    strays: HashMap<&'a String, &'a Location>,
}

impl<'a> Judge<'a> {
    fn new(snapshot: &'a Snapshot, consent: Consent) -> Self {
        let mut files = snapshot.files().filter(|file| file.stamp.size > 0);
        let blames_the_ddl = files.clone().count() > 1
            && files.all(|file| file.rows().is_none() && file.written.is_none());
        let strays = snapshot.problems.iter().filter_map(|problem| match problem {
            Problem::StrayFile { path, location }
            | Problem::StrayDirectory { path, location }
            | Problem::BadPartition { path, location, .. } => Some((path, location)),
            _ => None,
        });
        Self { snapshot, consent, blames_the_ddl, strays: strays.collect() }
    }

    fn remedy(&self, finding: &Finding) -> Remedy {
        let Consent { quarantine, accept } = self.consent;
        let quarantine = quarantine && !finding.may_be_sound;
        let is = |rules: &[&skep_validator::Rule]| rules.contains(&finding.rule);
        let file = self.file(finding);
        let aside = || {
            let location = file.map(|file| &file.location).or_else(|| self.stray(finding));
            location.filter(|_| quarantine).cloned().map_or(Remedy::Leave, Remedy::SetAside)
        };
        let moves_rows = [
            &misplaced_row::RULE,
            &unsorted_file::RULE,
            &missing_bucket::RULE,
            &bucket_out_of_range::RULE,
            &several_runs::RULE,
            &nested_files::RULE,
            &wrong_statistics::RULE,
        ];
        if is(&moves_rows) {
            Remedy::Rewrite
        } else if is(&[&sparse_buckets::RULE]) {
            // Only Hive needs every bucket's file, and it cannot use Spark's buckets.
            let hash = self.snapshot.table.spec.bucketing.as_ref().map(|layout| layout.hash);
            if hash == Some(BucketHash::Spark) { Remedy::Nothing } else { Remedy::Rewrite }
        } else if is(&[&changed_file::RULE, &missing_partition::RULE]) {
            if accept { Remedy::Accept } else { Remedy::Leave }
        } else if is(&[&stray_file::RULE]) && accept && !quarantine && file.is_some() {
            Remedy::Rewrite
        } else if is(&[&stray_file::RULE, &bad_partition::RULE]) {
            aside()
        } else if is(&[&unreadable_file::RULE, &schema_mismatch::RULE]) {
            // A text file with some malformed fields is read all the same.
            let proof = file.and_then(|file| file.proof.as_ref());
            let has_rows = proof.is_some_and(|proof| proof.rows > 0);
            if has_rows || self.blames_the_ddl { Remedy::Leave } else { aside() }
        } else if finding.is_error() {
            Remedy::Leave
        } else {
            Remedy::Nothing
        }
    }

    fn file(&self, finding: &Finding) -> Option<&'a ListedFile> {
        let partition = self.snapshot.partition_named(&partition_of(finding))?;
        partition
            .file(finding.file.as_ref()?.strip_prefix(&partition.name)?.trim_start_matches('/'))
    }

    fn stray(&self, finding: &Finding) -> Option<&'a Location> {
        self.strays.get(finding.file.as_ref().or(finding.partition.as_ref())?).copied()
    }

    /// Where a repair knows a better way out than the check does.
    fn help(&self, finding: &Finding) -> Option<&'static str> {
        let has_foreign_name = self.file(finding).is_some_and(|file| file.bucket.is_none());
        match finding.rule {
            rule if *rule == unreadable_file::RULE && self.blames_the_ddl => Some(
                "no file can be read as declared; `skep inspect DIR` prints the DDL that they follow",
            ),
            rule if *rule == stray_file::RULE && has_foreign_name && !finding.may_be_sound => {
                Some("take in its rows with --accept, or move it aside with --quarantine")
            }
            _ => None,
        }
    }
}

fn partition_of(finding: &Finding) -> String {
    finding.partition.clone().unwrap_or_default()
}

/// A write could not tell which spelling to replace.
fn doubled_partitions(snapshot: &Snapshot) -> impl Iterator<Item = String> {
    let spellings = snapshot.problems.iter().filter_map(|problem| match problem {
        Problem::DuplicatePartition { first, second } => Some([first.clone(), second.clone()]),
        _ => None,
    });
    spellings.flatten()
}
