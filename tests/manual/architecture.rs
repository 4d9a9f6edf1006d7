//! The table of crates in `docs/architecture.md` is the one that Cargo builds.

use std::fs;

use crate::support::{binary, files_below, repository};

/// Their folders, in the page's order.
fn crates() -> Vec<String> {
    let page = fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let rows = page.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    rows.filter(|folder| repository(folder).join("Cargo.toml").exists()).map(Into::into).collect()
}

#[test]
fn each_crate_imports_only_those_above_it() {
    let crates = crates();
    let workspace = fs::read_to_string(repository("Cargo.toml")).unwrap();
    assert_eq!(crates.len(), workspace.matches("{ path = ").count());
    for (position, folder) in crates.iter().enumerate() {
        let manifest = fs::read_to_string(repository(folder).join("Cargo.toml")).unwrap();
        for name in
            manifest.lines().filter_map(|line| line.strip_prefix("skep-")?.split('.').next())
        {
            let is_above = crates[..position].iter().any(|it| it.rsplit('/').next() == Some(name));
            assert!(is_above, "{folder} imports {name}");
        }
    }
}

#[test]
fn no_crate_has_over_a_fifth_of_the_source() {
    let lines = |folder: &String| -> usize {
        let source = repository(folder).join("src");
        let read = |name| fs::read_to_string(source.join(name)).unwrap().lines().count();
        files_below(&source).iter().map(read).sum()
    };
    let sizes: Vec<_> = crates().iter().map(lines).collect();
    assert!(5 * sizes.iter().max().unwrap() <= sizes.iter().sum(), "{sizes:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn the_binary_is_position_independent() {
    use std::io::Read;
    const ET_DYN: [u8; 2] = 3_u16.to_ne_bytes();
    let mut header = [0; 18];
    fs::File::open(binary()).unwrap().read_exact(&mut header).unwrap();
    assert_eq!(header[16..], ET_DYN);
}
