use skep_layout::TableName;
use skep_metastore::Partition;

use crate::wording::{counted, repair};
use crate::{Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "changed-file",
    group: Group::Files,
    severity: Severity::Error,
    meaning: "A file that skep wrote to a managed table has other content now. Or, in any table, a \
              file that skep wrote or saw with rows has gone; in an external one that is no fault once \
              new files have replaced its whole bucket or partition. A copy or a `touch` is no change. \
              Damage that leaves the file's size and times alone is found by `--full`. There is one \
              finding for each file.",
    engines: "Neither keeps a record of a file's content, so both read whatever is there.",
    remedy: "Restore the file, load the partition again with `--overwrite`, or vouch for the \
        change with `skep repair --accept`.",
};

pub(super) fn find(table: &TableName, partition: &Partition) -> impl Iterator<Item = Finding> {
    let changed = partition.files.iter().filter(|file| file.changed).map(|file| {
        let rows = counted(file.written.map_or(0, |written| written.rows), "row");
        let now = file.rows().map(|rows| format!(", and now holds {}", counted(rows, "row")));
        (
            &file.name,
            format!(
                "the file has changed since skep wrote it with {rows}{}",
                now.unwrap_or_default()
            ),
        )
    });
    let lost = (partition.lost.iter()).map(|file| {
        (&file.name, format!("the file has gone; it had {}", counted(file.rows, "row")))
    });
    changed.chain(lost).map(move |(name, message)| {
        let help = format!(
            "restore the file, or vouch for the change with {}",
            repair(table, " --accept")
        );
        Finding::new(&RULE, table, 1, message, help).in_file(&partition.path_of(name))
    })
}
