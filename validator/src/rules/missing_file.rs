use crate::{Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "missing-file",
    group: Group::Files,
    severity: Severity::Error,
    meaning: "The log of an Iceberg or Delta table lists a data file, a delete file or a manifest that is \
              not there. No key is proven, and skep's queries are refused. There is one finding for each \
              file.",
    engines: "A query that needs the file fails. A count from the log's statistics includes its rows.",
    remedy: "Restore the file, or roll the table back to a snapshot without it.",
};
