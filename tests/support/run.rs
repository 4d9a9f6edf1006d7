//! What a finished command printed, and assertions on it.

use std::fmt;
use std::process::{Command, Output};

use serde_json::Value;

pub struct Run {
    command: String,
    /// `None` when a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
        Self::from_output(command, output)
    }

    pub fn from_output(command: &Command, output: Output) -> Self {
        Self {
            command: format!("{:?}", command.get_args().collect::<Vec<_>>()),
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// Asserts that the text is on stdout.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "stdout lacks {text:?}: {self}");
        self
    }

    /// Asserts that the text is on stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "stderr lacks {text:?}: {self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause}: {self}"))
    }

    /// The findings of a JSON check that have this rule.
    #[track_caller]
    pub fn findings(&self, rule: &str) -> Vec<Value> {
        let all = self.json()["findings"].as_array().unwrap().clone();
        all.into_iter().filter(|finding| finding["rule"] == rule).collect()
    }

    /// The rules that a JSON check found, in order and each once.
    #[track_caller]
    pub fn rules(&self) -> Vec<String> {
        let report = self.json();
        let findings = report["findings"].as_array().unwrap().iter();
        let mut rules: Vec<_> =
            findings.map(|found| found["rule"].as_str().unwrap().to_owned()).collect();
        rules.sort();
        rules.dedup();
        rules
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, code, stdout, stderr } = self;
        write!(f, "{command} exited {code:?}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}
