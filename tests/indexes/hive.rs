//! Against the index tables that Hive 2.3 built on files of its own.

use std::fs;

use itertools::Itertools;

use crate::support::{Sandbox, copy_tree, fixture};

/// Hive's offsets mean something else, so entries are compared by key, file and count.
#[test]
fn each_files_keys_and_counts_are_hives() {
    let mut compared = 0;
    for table in ["pets_orc", "pets_parquet", "pets_text", "stripes_orc"] {
        let sandbox = Sandbox::new();
        copy_tree(&fixture(&format!("hive/tables/{table}")), &sandbox.path(table));
        let script = fs::read_to_string(fixture(&format!("hive/tables/{table}.sql"))).unwrap();
        let create = script.split(';').next().unwrap().replace("CREATE", "CREATE EXTERNAL");
        let (create, properties) = create.split_at(create.find("TBLPROP").unwrap_or(create.len()));
        let indexes = script.lines().filter(|line| line.contains(" INDEX ")).map(|line| &line[3..]);
        let location = sandbox.path(table);
        sandbox.sql(&format!(
            "{create} LOCATION '{}' {properties}; {}",
            location.display(),
            indexes.format("")
        ));

        for index_table in sandbox.rows("SHOW TABLES 'default__*'") {
            let keys = if index_table.contains("compact2") { 2 } else { 1 };
            let compared_columns = |cells: Vec<&str>| {
                let count = index_table.contains("aggregate").then(|| cells[keys + 2]);
                cells[..=keys].iter().copied().chain(count).join(" ")
            };
            let entries = |tsv: &str| {
                tsv.lines()
                    .map(|line| compared_columns(line.split('\t').collect()))
                    .sorted()
                    .dedup()
                    .collect_vec()
            };
            let hives =
                fs::read_to_string(fixture(&format!("hive/tables/indexes/{index_table}.tsv")))
                    .unwrap();
            let hives =
                hives.replace(&format!("file:/warehouse/{table}/"), "").replace("NULL", "\\N");
            let query = format!("SELECT * FROM {index_table}");
            let ours = sandbox.run(&["sql", "--format", "tsv", "-e", &query]).exits(0).stdout;
            assert_eq!(entries(ours.split_once('\n').unwrap().1), entries(&hives), "{index_table}");
            compared += 1;
        }
    }
    assert_eq!(compared, 9);
}
