//! The SQL files that patterns name, as they are or as git has them.

use std::path::{Path, PathBuf};
use std::process::Command;

use skep_engine::check::Script;
use skep_engine::{Error, Result};

pub fn find(patterns: &[String]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for pattern in patterns {
        let failed = |cause: &dyn std::fmt::Display| Error::Invalid(format!("{pattern}: {cause}"));
        let path = Path::new(pattern);
        if pattern == "-" || (path.exists() && !path.is_dir()) {
            found.push(path.to_owned());
            continue;
        }
        let glob = if path.is_dir() {
            format!("{}/**/*.[sh]ql", glob::Pattern::escape(pattern))
        } else {
            pattern.clone()
        };
        let options =
            glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let paths = glob::glob_with(&glob, options).map_err(|cause| failed(&cause))?;
        let paths: Vec<_> = paths.collect::<Result<_, _>>().map_err(|cause| failed(&cause))?;
        if paths.is_empty() {
            return Err(failed(&"there is no such file"));
        }
        found.extend(paths.into_iter().filter(|path| !path.is_dir()));
    }
    Ok(found)
}

pub fn read(paths: &[PathBuf]) -> Vec<Script> {
    paths.iter().map(|path| Script::read(path)).collect()
}

/// The files as they were at a revision. With them come those of their kinds that have gone since, as
/// a table may have moved to another file.
pub fn read_at(revision: &str, paths: &[PathBuf]) -> Result<Vec<Script>> {
    let failed = |cause: String| Error::Invalid(format!("--against {revision}: {cause}"));
    let directory_of = |path: &Path| {
        path.parent()
            .filter(|parent| !parent.as_os_str().is_empty())
            .unwrap_or(Path::new("."))
            .to_owned()
    };
    let top = git(
        &paths.first().map_or(".".into(), |path| directory_of(path)),
        &["rev-parse", "--show-toplevel"],
    )
    .map_err(failed)?;
    let top = Path::new(top.trim_end_matches('\n'));
    let commit = match git(
        top,
        &[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ],
    ) {
        Ok(commit) => commit.trim().to_owned(),
        // Nothing comes before a first commit.
        Err(_) if revision == "HEAD" => return Ok(Vec::new()),
        Err(_) => {
            return Err(failed(
                "git knows no such commit; in a shallow clone, fetch it first".to_owned(),
            ));
        }
    };
    let absolute =
        |path: &PathBuf| Some(directory_of(path).canonicalize().ok()?.join(path.file_name()?));
    let wanted: std::collections::HashSet<_> = paths.iter().filter_map(absolute).collect();
    let names = git(top, &["ls-tree", "-r", "-z", "--name-only", &commit]).map_err(failed)?;
    let is_wanted = |name: &&str| {
        let path = top.join(name);
        wanted.contains(&path)
            || (paths.iter().any(|own| own.extension() == path.extension()) && !path.exists())
    };
    let script = |name: &str| Script {
        name: name.to_owned(),
        text: git(top, &["cat-file", "blob", &format!("{commit}:{name}")]),
    };
    Ok(names.split_terminator('\0').filter(is_wanted).map(script).collect())
}

fn git(directory: &Path, arguments: &[&str]) -> Result<String, String> {
    // A hook's paths are relative to where it started.
    let mut command = Command::new("git");
    command
        .arg("-C")
        .arg(directory)
        .args(arguments)
        .env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE");
    let output = command.output().map_err(|cause| format!("cannot run git: {cause}"))?;
    match output.status.success() {
        true => String::from_utf8(output.stdout).map_err(|cause| cause.to_string()),
        false => Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
    }
}
