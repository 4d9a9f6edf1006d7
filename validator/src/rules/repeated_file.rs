use crate::{Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "repeated-file",
    group: Group::Files,
    severity: Severity::Error,
    meaning: "The log of an Iceberg or Delta table lists one data file more than once, as when `add_files` \
              has run twice. skep reads it once. There is one finding for each file, and the count is of \
              the listings after the first.",
    engines: "Readers take each listing for another file, and silently give its rows again.",
    remedy: "Roll the table back to before the file was added again, or remove the file from the table \
             and add it once.",
};
