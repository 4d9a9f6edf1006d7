//! Links that are made beside a running script.

use std::os::unix::fs::symlink;

use super::*;
use crate::ownership::real;

/// Twelve external tables, in a script that has looked at them often enough to watch them.
fn script_over_tables() -> (Fixture, Vec<Table>, crate::DirectoryGuard) {
    let fixture = Fixture::empty();
    let create = |number: usize| {
        let name = TableName::new("default", &format!("t{number}"));
        let place = fixture.home.path().join(format!("d{}/d{}", number / 4, number % 4));
        fs::create_dir_all(&place).unwrap();
        fixture.create_named(name.clone(), spec(), TableKind::External, Some(&place)).unwrap();
        fixture.warehouse.table(&name).unwrap()
    };
    let tables = (0..12).map(create).collect();
    let script = fixture.warehouse.hold_directory();
    for _ in 0..4 {
        fixture.warehouse.store.read(|rows| rows.places().map(drop)).unwrap();
    }
    (fixture, tables, script)
}

#[test]
fn a_link_made_during_a_script_guards_its_target_from_the_next_statement() {
    let (fixture, _, _script) = script_over_tables();
    fixture.create(TableKind::Managed, None).unwrap();
    fixture.overwrite(&[1], "old").unwrap();
    let theirs = fixture.home.path().join("d1/d1");
    fs::remove_dir(&theirs).unwrap();
    symlink(fixture.path("t"), theirs).unwrap();
    let emptied = fixture.overwrite(&[1], "new");
    assert!(
        matches!(&emptied, Err(Error::OthersFiles { table, .. }) if table.table == "t5"),
        "{emptied:?}"
    );
}

#[test]
fn a_kept_look_finds_each_table_where_its_path_leads_now() {
    for seed in 0..20 {
        let (fixture, tables, _script) = script_over_tables();
        let mut random = fastrand::Rng::with_seed(seed);
        for step in 0..40 {
            let [one, other] = [(); 2].map(|()| {
                (0..random.usize(1..3)).map(|_| format!("d{}", random.u8(..5))).collect::<PathBuf>()
            });
            let at = |path: &Path| fixture.home.path().join(path);
            let set_aside = || fs::rename(at(&one), at(format!("aside{step}").as_ref())).ok();
            // A step that the tree does not allow changes nothing.
            match random.u8(..5) {
                0 => set_aside(),
                1 => fs::rename(at(&one), at(&other)).ok(),
                2 => fs::create_dir_all(at(&one)).ok(),
                kind => {
                    set_aside();
                    let climbs = "../".repeat(one.components().count() - 1);
                    let target =
                        if kind == 3 { at(&other) } else { Path::new(&climbs).join(other) };
                    symlink(target, at(&one)).ok()
                }
            };
            let check = |rows: &crate::store::Rows| {
                let places = rows.places()?;
                for table in &tables {
                    let near = places.tables_near(&real(&table.location));
                    assert!(near.contains(&table.id), "seed {seed}, step {step}: {}", table.name);
                }
                Ok(())
            };
            fixture.warehouse.store.read(check).unwrap();
        }
    }
}
