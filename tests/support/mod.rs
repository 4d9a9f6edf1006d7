//! A scratch directory with a warehouse in it, and ways to run `skep` there.

mod git;
mod outside;
mod run;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use git::Hooked;
pub use outside::{python, shared};
pub use run::Run;
use tempfile::TempDir;

/// The binary under test. `SKEP_BINARY` names another, such as a release build for a long test.
pub fn binary() -> PathBuf {
    std::env::var_os("SKEP_BINARY").map_or(env!("CARGO_BIN_EXE_skep").into(), PathBuf::from)
}

/// The secret of every cluster in the tests, so that the user's own is neither read nor made.
pub fn cluster_secret() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cluster-secret")
}

/// A file or directory of this repository.
pub fn repository(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

pub fn fixture(relative: &str) -> PathBuf {
    repository("tests/fixtures").join(relative)
}

/// Copies a directory. The copies are new files, and can be written whatever the originals allow.
pub fn copy_tree(from: &Path, to: &Path) {
    for name in files_below(from) {
        let target = to.join(&name);
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::write(target, fs::read(from.join(name)).unwrap()).unwrap();
    }
}

/// The relative path of every file below a directory, hidden ones too, in order.
pub fn files_below(directory: &Path) -> Vec<String> {
    let entries = walkdir::WalkDir::new(directory).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| !entry.file_type().is_dir());
    files
        .map(|file| file.path().strip_prefix(directory).unwrap().to_str().unwrap().into())
        .collect()
}

/// The working directory of every command, with the warehouse at `warehouse/`.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A new sandbox in which a script has run.
    pub fn with(script: &str) -> Self {
        let sandbox = Self::new();
        sandbox.sql(script);
        sandbox
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn files(&self, relative: &str) -> Vec<String> {
        files_below(&self.path(relative))
    }

    /// Any program, set to run here with no setting of the user's that skep would read.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).stdin(Stdio::null());
        for (name, _) in std::env::vars_os() {
            if ["SKEP_WAREHOUSE", "SKEP_MOUNTS", "SKEP_STAGING", "AWS_"]
                .iter()
                .any(|ours| name.to_string_lossy().starts_with(ours))
            {
                command.env_remove(name);
            }
        }
        command.env("SKEP_CLUSTER_SECRET_FILE", cluster_secret());
        command.env("AWS_CONFIG_FILE", "/dev/null").env("AWS_SHARED_CREDENTIALS_FILE", "/dev/null");
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(binary());
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// Runs a command line, split as a shell would split it.
    pub fn line(&self, line: &str) -> Run {
        let words = shlex::split(line).expect("its quotes are closed");
        self.run(&words.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// Runs a Python script here, which must succeed, and gives what it printed.
    pub fn python(&self, script: &str) -> String {
        Run::of(self.program(python()).args(["-c", script])).exits(0).stdout
    }

    pub fn run_with_input(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Run {
        let mut command = self.command(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
        std::thread::scope(|scope| {
            // skep may refuse the input before it has read all of it.
            scope.spawn(move || stdin.write_all(input).ok());
            Run::from_output(&command, child.wait_with_output().unwrap())
        })
    }

    /// Runs a script with CSV output, whatever its exit code.
    pub fn try_sql(&self, script: &str) -> Run {
        self.run_with_input(&["sql", "--format", "csv"], script)
    }

    /// Runs a script that must succeed, and gives its CSV output or its plan.
    pub fn sql(&self, script: &str) -> String {
        self.try_sql(script).exits(0).stdout
    }

    /// The CSV lines of one query's rows, in its order and without the header.
    pub fn rows(&self, query: &str) -> Vec<String> {
        self.sql(query).lines().skip(1).map(str::to_owned).collect()
    }

    pub fn sorted_rows(&self, query: &str) -> Vec<String> {
        let mut rows = self.rows(query);
        rows.sort();
        rows
    }

    /// Runs `skep check --format json` with more arguments.
    pub fn check(&self, arguments: &[&str]) -> Run {
        self.run(&[&["check", "--format", "json"], arguments].concat())
    }
}
