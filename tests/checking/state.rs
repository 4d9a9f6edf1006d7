//! `--state`: proofs that are kept with no warehouse.

use std::fs;

use super::{files_read, found, write_rows};
use crate::support::{Run, Sandbox, copy_tree, fixture};

const DDL: &str = "CREATE TABLE t (k INT, CONSTRAINT pk PRIMARY KEY (k) DISABLE) PARTITIONED BY (d INT) CLUSTERED BY (k) INTO 1 BUCKETS";

fn days(count: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("t.sql", DDL);
    (0..count).for_each(|day| {
        write_rows(&sandbox, &[(&format!("d={day}/000000_0"), &format!("{day} {}", 1000 - day))])
    });
    sandbox
}

fn check(sandbox: &Sandbox) -> Run {
    sandbox.check(&["--ddl", "t.sql", "--state", "state", "--only", "keys"])
}

#[test]
fn only_new_files_are_read_and_old_keys_are_still_found() {
    let sandbox = days(20);
    assert_eq!(files_read(&check(&sandbox).exits(0)), 20);
    assert_eq!(files_read(&check(&sandbox).exits(0)), 0);
    write_rows(&sandbox, &[("d=20/000000_0", "20 500")]);
    assert_eq!(files_read(&check(&sandbox).exits(0)), 1);
    write_rows(&sandbox, &[("d=21/000000_0", "21 3")]);
    assert_eq!(files_read(&check(&sandbox).exits(1).prints("k=3 is at")), 2);
    assert_eq!(files_read(&check(&sandbox).exits(1).prints("k=3 is at")), 0);
}

#[test]
fn a_proof_does_not_outlive_the_meaning_of_its_name() {
    let sandbox = days(2);
    check(&sandbox).exits(0);
    sandbox.write("t.sql", DDL.replace("KEY (k)", "KEY (d)"));
    assert_eq!(found(&check(&sandbox).exits(1)).len(), 2);
}

#[test]
fn damaged_state_is_made_again() {
    let sandbox = days(3);
    check(&sandbox).exits(0);
    for name in sandbox.files("state") {
        let path = sandbox.path(&format!("state/{name}"));
        let mut bytes = fs::read(&path).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        fs::write(path, bytes).unwrap();
    }
    write_rows(&sandbox, &[("d=9/000000_0", "1")]);
    check(&sandbox).exits(1).says("is damaged").prints("k=1 is at");
}

#[test]
fn runs_at_once_leave_it_usable() {
    let sandbox = days(20);
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| check(&sandbox).exits(0)))));
    assert_eq!(files_read(&check(&sandbox).exits(0)), 0);
}

#[test]
fn the_stored_format_is_read() {
    let sandbox = days(2);
    check(&sandbox).exits(0);
    let table = sandbox.files("state")[0].split('/').next().unwrap().to_owned();
    copy_tree(&fixture("warehouses/state-1"), &sandbox.path(&format!("state/{table}")));
    // Its proofs are of other files, so they are passed over with no word of damage.
    let checked = check(&sandbox).exits(0);
    assert_eq!(checked.stderr, "");
}
