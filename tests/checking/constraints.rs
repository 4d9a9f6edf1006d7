//! Declaring constraints, and what their modifiers mean.

use super::*;

fn over(rows: &str) -> Sandbox {
    table_over(&text_table("id INT, v STRING", "", ""), &[("a", rows)])
}

#[test]
fn a_false_constraint_is_refused_unless_it_says_novalidate() {
    let sandbox = over(r"1,a 2,\N 1,c");
    let add = |clause: &str| sandbox.try_sql(&format!("ALTER TABLE t ADD CONSTRAINT c {clause}"));
    add("PRIMARY KEY (id)").exits(1).says("id=1 is at a row 1 and a row 3");
    add("UNIQUE (id) disable validate").exits(1);
    add("PRIMARY KEY (v)").exits(1).says("1 row has a NULL");
    assert_eq!(states(&sandbox, "t"), NOTHING);
    add("PRIMARY KEY (id) DiSaBlE nOvAlIdAtE rElY").exits(0);
    assert_eq!(states(&sandbox, "t"), ["c unchecked"]);
    sandbox.check(&[]).exits(1);
    assert_eq!(states(&sandbox, "t"), ["c refuted"]);
}

#[test]
fn an_inline_constraint_is_held_against_the_files_that_are_there() {
    let sandbox = Sandbox::new();
    write_rows(&sandbox, &[("a", r"1,a 2,\N")]);
    sandbox.try_sql(&text_table("id INT, v STRING NOT NULL", "", "")).exits(1).says("NULL");
    assert_eq!(sandbox.rows("SHOW TABLES"), NOTHING);
    sandbox.sql(&text_table("id INT PRIMARY KEY, v STRING NOT NULL DISABLE NOVALIDATE", "", ""));
    assert_eq!(found(&sandbox.check(&[]).exits(1)), ["null-key a 1"]);
}

#[test]
fn a_proof_does_not_pass_to_another_constraint_of_the_same_name() {
    let sandbox = over("1,a 2,a");
    sandbox.sql("ALTER TABLE t ADD CONSTRAINT c UNIQUE (id)");
    assert_eq!(states(&sandbox, "t"), ["c proven"]);
    sandbox.sql(
        "ALTER TABLE t DROP CONSTRAINT c; ALTER TABLE t ADD CONSTRAINT c UNIQUE (v) DISABLE NOVALIDATE",
    );
    assert_eq!(states(&sandbox, "t"), ["c unchecked"]);
    sandbox.check(&[]).exits(1);
}

#[test]
fn a_wrong_declaration_exits_2_and_says_why() {
    let sandbox = over("1,a");
    sandbox.sql("ALTER TABLE t ADD CONSTRAINT pk PRIMARY KEY (id)");
    let refusals = [
        ("ADD CONSTRAINT other PRIMARY KEY (v)", "one primary key"),
        ("ADD CONSTRAINT pk UNIQUE (v)", "already a constraint"),
        ("ADD CONSTRAINT u UNIQUE (idd)", "did you mean `id`"),
        ("ADD CONSTRAINT f FOREIGN KEY (id) REFERENCES nowhere (id)", "nowhere"),
        ("ADD CONSTRAINT f FOREIGN KEY (v) REFERENCES t (id)", "give them one type"),
        ("DROP CONSTRAINT pkk", "did you mean `pk`"),
    ];
    for (change, cause) in refusals {
        sandbox.try_sql(&format!("ALTER TABLE t {change}")).exits(2).says(cause);
    }
    assert_eq!(states(&sandbox, "t"), ["pk proven"]);
}

#[test]
fn a_refused_append_says_which_row_is_stored_and_where() {
    let sandbox = Sandbox::with(
        "CREATE TABLE m (id INT PRIMARY KEY, v STRING) PARTITIONED BY (dt INT)
         CLUSTERED BY (v) SORTED BY (v) INTO 1 BUCKETS",
    );
    load(&sandbox, "m", "id,v,dt\n1,m,1\n2,n,1\n", &[]).exits(0);
    for (v, dt) in [("a", 1), ("n", 1), ("z", 1), ("a", 2)] {
        load(&sandbox, "m", &format!("id,v,dt\n2,{v},{dt}\n"), &["--append"])
            .exits(1)
            .says("stored: (id=2, v=\"n\") at dt=1/000000_0 row 2")
            .says(&format!("new: (id=2, v=\"{v}\") in dt={dt}"));
    }
}

fn family() -> Sandbox {
    let sandbox = Sandbox::with(
        "CREATE TABLE p (id BIGINT, CONSTRAINT pk PRIMARY KEY (id));
         CREATE TABLE c (owner INT, CONSTRAINT fk FOREIGN KEY (owner) REFERENCES p (id) ENABLE NOVALIDATE)
         PARTITIONED BY (dt INT)",
    );
    load(&sandbox, "p", "id\n1\n2\n", &[]).exits(0);
    load(&sandbox, "c", "owner,dt\n1,1\n,1\n2,2\n", &[]).exits(0);
    sandbox
}

#[test]
fn a_foreign_key_is_proven_on_both_tables() {
    let sandbox = family();
    assert_eq!(states(&sandbox, "c"), ["fk proven"]);
    assert_eq!(files_read(&sandbox.check(&["c"]).exits(0)), 0);
    load(&sandbox, "c", "owner,dt\n3,3\n", &[]).exits(1).says("1 row has no match in default.p");
    load(&sandbox, "p", "id\n1\n5\n", &["--overwrite"]).exits(0);
    assert_eq!(states(&sandbox, "c"), ["fk stale"]);
    sandbox.check(&["c"]).exits(1).prints("owner=2 at dt=2/000000_0 row 1");
    assert_eq!(states(&sandbox, "c"), ["fk refuted"]);
}

#[test]
fn a_foreign_key_of_one_integer_costs_only_what_changed_on_either_side() {
    let sandbox = Sandbox::new();
    sandbox.write("p/a", "1\n-2\n");
    write_rows(&sandbox, &[("dt=1/a", "1 1 1"), ("dt=2/a", "-2")]);
    sandbox.sql("CREATE EXTERNAL TABLE p (id BIGINT PRIMARY KEY) LOCATION 'p'");
    let columns = "k INT, FOREIGN KEY (k) REFERENCES p (id)";
    sandbox.sql(&text_table(columns, "PARTITIONED BY (dt INT)", ""));
    sandbox.check(&[]).exits(0);
    for (file, rows) in [("p/b", "3\n"), ("t/dt=3/a", "3\n")] {
        sandbox.write(file, rows);
        assert_eq!(files_read(&sandbox.check(&["t"]).exits(0)), 1);
    }
    sandbox.write("p/a", "1\n4294967294\n");
    assert_eq!(found(&sandbox.check(&["t"]).exits(1)), ["orphan-key dt=2/a 1"]);
}

#[test]
fn a_foreign_key_may_refer_to_its_own_table() {
    let key = "CONSTRAINT fk FOREIGN KEY (boss) REFERENCES t (id) DISABLE NOVALIDATE";
    let ddl = text_table(&format!("id INT, boss INT, {key}"), "PARTITIONED BY (dt INT)", "");
    let sandbox = table_over(&ddl, &[("dt=1/a", r"1,\N"), ("dt=2/a", "2,1 3,9")]);
    for flags in [&["--where", "dt = 2"][..], &[]] {
        assert_eq!(found(&sandbox.check(flags).exits(1)), ["orphan-key dt=2/a 1"]);
    }
}

#[test]
fn constraints_are_listed_for_sql_and_in_describe() {
    let sandbox = family();
    let listed = sandbox.rows(
        "SELECT CONSTRAINT_NAME, CONSTRAINT_TYPE, PARENT_TBL_NAME, PARENT_COLUMN_NAME, CHILD_TBL_NAME,
                ENABLED, VALIDATED, RELY, state, checked_at IS NOT NULL
         FROM KEY_CONSTRAINTS ORDER BY 1",
    );
    let expected = [
        "fk,FOREIGN_KEY,p,id,c,true,false,false,proven,true",
        "pk,PRIMARY_KEY,p,id,,true,true,true,proven,true",
    ];
    assert_eq!(listed, expected);
    sandbox.try_sql("DESCRIBE FORMATTED c").exits(0).prints("fk");
    sandbox.try_sql("INSERT INTO key_constraints SELECT * FROM key_constraints").exits(2);
}
