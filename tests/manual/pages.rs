//! What the pages show is run, or at least parsed.

use std::fs;

use skep_hiveql::{Variables, parse_script};

use crate::support::{Run, Sandbox, binary, copy_tree, files_below, repository};

/// Each page's path in the repository, and its text.
fn pages() -> impl Iterator<Item = (String, String)> {
    let manual = files_below(&repository("docs")).into_iter().filter(|name| name.ends_with(".md"));
    let paths = manual.map(|name| format!("docs/{name}"));
    let paths = paths.chain(["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(String::from));
    paths.map(|path| (path.clone(), fs::read_to_string(repository(&path)).unwrap()))
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// Each `$ ` command of a transcript, with the lines that continue it, and the output shown for it.
fn exchanges(transcript: &str) -> Vec<(String, Vec<&str>)> {
    let mut exchanges: Vec<(String, Vec<&str>)> = Vec::new();
    for line in transcript.lines() {
        match (line.strip_prefix("$ "), exchanges.last_mut()) {
            (Some(command), _) => exchanges.push((command.to_owned(), Vec::new())),
            (None, Some((command, _))) if is_unfinished(command) => {
                *command += &format!("\n{line}")
            }
            (None, Some((_, shown))) => shown.push(line),
            (None, None) => panic!("a transcript starts with a command: {transcript}"),
        }
    }
    exchanges
}

fn is_unfinished(command: &str) -> bool {
    command.ends_with('\\') || shlex::split(command).is_none()
}

#[test]
fn transcripts_show_what_their_commands_print() {
    let programs = binary().parent().unwrap().to_owned();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let mut commands = 0;
    for (name, page) in pages() {
        let sandbox = Sandbox::new();
        copy_tree(&repository("examples"), &sandbox.path("examples"));
        for (command, shown) in blocks(&page, "console").flat_map(exchanges) {
            let script = format!("exec 2>&1\n{command}");
            let run = Run::of(sandbox.program("sh").args(["-c", &script]).env("PATH", &path));
            assert!(matches!(run.code, Some(0 | 1)), "{name}: {run}");
            // An ellipsis stands for what differs from run to run, or was left out.
            let mut rest = run.stdout.as_str();
            for piece in shown.iter().flat_map(|line| line.split('…')).map(str::trim) {
                let found = rest.split_once(piece);
                rest = found.unwrap_or_else(|| panic!("{name} shows {piece:?}, but {run}")).1;
            }
            commands += 1;
        }
    }
    assert!(commands >= 5, "the README's transcript was not found");
}

#[test]
fn statements_in_the_manual_parse() {
    let mut faults = Vec::new();
    for (name, page) in pages() {
        // Synopses and scripts with variables are not statements as they stand.
        let whole = |script: &&str| !["…", " [", "${"].iter().any(|mark| script.contains(mark));
        for script in blocks(&page, "sql").filter(whole) {
            let fault = parse_script(script, &Variables::default()).err();
            faults.extend(fault.map(|fault| format!("{name}: {fault}")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn flags_in_the_manual_exist() {
    let (sandbox, mut faults) = (Sandbox::new(), Vec::new());
    for (name, page) in pages() {
        for script in blocks(&page, "sh").map(|script| script.replace("\\\n", " ")) {
            for line in script.lines().filter(|line| line.starts_with("skep ")) {
                let words = shlex::split(line).unwrap_or_default();
                let own = words.iter().skip(1).map(String::as_str);
                let own = own.take_while(|word| !["|", ">", "&", "&&", "||"].contains(word));
                // Arguments are read in order, so `--help` is reached only if all are known.
                let run = sandbox.run(&own.chain(["--help"]).collect::<Vec<_>>());
                if !words.is_empty() && run.code != Some(0) {
                    faults.push(format!("{name}: {run}"));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn links_lead_to_files_and_the_readme_lists_every_page() {
    let readme = fs::read_to_string(repository("README.md")).unwrap();
    for (name, page) in pages() {
        assert!(name == "README.md" || readme.contains(&format!("]({name})")), "unlisted: {name}");
        for link in page.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            let target = repository(&name).parent().unwrap().join(link);
            assert!(link.contains("://") || target.exists(), "{name} links to {link}");
        }
    }
}

#[test]
fn the_demonstration_joins_by_bucket_and_catches_the_damage() {
    let sandbox = Sandbox::new();
    copy_tree(&repository("examples"), &sandbox.path("examples"));
    let run = Run::of(sandbox.program("sh").arg("examples/demo.sh").env("SKEP", binary())).exits(0);
    let (sound, damaged) = run.stdout.split_once("swap names").unwrap();
    assert!(sound.contains("strategy=sort-merge-bucket"), "{run}");
    assert!(!damaged.contains("strategy=sort-merge-bucket"), "{run}");
    assert!(damaged.contains("misplaced-row"), "{run}");
    for (city, total) in [("Lima", "13.00"), ("Oslo", "40.00"), ("Pune", "45.25")] {
        let answers = |output: &str| output.lines().any(|l| l.contains(city) && l.contains(total));
        assert!(answers(sound) && answers(damaged), "{city}: {run}");
    }
}
