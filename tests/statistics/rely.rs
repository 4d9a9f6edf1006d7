//! Rewrites by proven constraints, and where they must not happen.

use fastrand::Rng;

use super::{assert_plans, verified_plan};
use crate::support::Sandbox;

/// Users 1 and 2 have orders, user 3 has none, and order 4 has no user.
fn shop() -> Sandbox {
    Sandbox::with(
        "CREATE TABLE users (id INT, name STRING, mail STRING,
           CONSTRAINT pk PRIMARY KEY (id), CONSTRAINT one_mail UNIQUE (mail))
           CLUSTERED BY (id) SORTED BY (id) INTO 2 BUCKETS STORED AS TEXTFILE
           TBLPROPERTIES ('bucketing_version'='1');
         CREATE TABLE orders (id INT, user_id INT, amount DECIMAL(6,2), CONSTRAINT order_pk PRIMARY KEY (id, dt))
           PARTITIONED BY (dt INT);
         INSERT INTO users VALUES (1, 'ann', 'a@x'), (2, 'bob', NULL), (3, 'bob', NULL);
         INSERT INTO orders VALUES (1, 1, 1.5, 1), (2, 1, NULL, 1), (1, 2, 4, 2), (4, NULL, 8, 2);
         ALTER TABLE orders ADD CONSTRAINT fk FOREIGN KEY (user_id) REFERENCES users (id)",
    )
}

#[test]
fn a_grouping_or_null_test_on_a_key_is_dropped() {
    let sandbox = shop();
    let needless = [
        "SELECT DISTINCT id, name FROM users",
        "SELECT id, count(*), count(mail), max(name), sum(id), avg(id) FROM users GROUP BY id",
        "SELECT count(DISTINCT mail) FROM users",
        "SELECT name FROM users WHERE id IS NOT NULL",
        "SELECT DISTINCT mail FROM users WHERE mail IS NOT NULL",
        "SELECT id, sum(amount) FROM orders WHERE dt = 1 GROUP BY id",
        "SELECT DISTINCT o.id, o.dt, u.name FROM orders o JOIN users u ON o.user_id = u.id",
    ];
    assert_plans(&sandbox, "dropped", true, &needless);
    let needed = [
        "SELECT DISTINCT mail FROM users",
        "SELECT DISTINCT id FROM orders",
        "SELECT DISTINCT id % 2 FROM users",
        "SELECT DISTINCT id FROM (SELECT id FROM users UNION ALL SELECT id FROM users) twice",
        "SELECT DISTINCT id FROM users LATERAL VIEW explode(array(1, 2)) e AS n",
        "SELECT id, count(*) FROM users GROUP BY id WITH ROLLUP",
    ];
    assert_plans(&sandbox, "dropped", false, &needed);
}

#[test]
fn a_join_that_changes_no_row_is_removed() {
    let sandbox = shop();
    let needless = [
        "SELECT o.amount FROM orders o LEFT JOIN users u ON o.user_id = u.id AND u.name = 'ann'",
        "SELECT sum(amount) FROM orders o JOIN users u ON o.user_id = u.id",
        "SELECT amount FROM orders WHERE user_id IN (SELECT id FROM users)",
    ];
    assert_plans(&sandbox, "strategy=", false, &needless);
    assert_eq!(sandbox.rows(needless[1]), ["5.50"]);
    let needed = [
        "SELECT u.name FROM users u LEFT JOIN orders o ON o.user_id = u.id",
        "SELECT amount FROM orders o JOIN users u ON o.user_id = u.id WHERE u.name = 'ann'",
        "SELECT amount FROM orders o JOIN users u ON o.id = u.id",
        "SELECT amount FROM orders o JOIN (SELECT id FROM users ORDER BY id LIMIT 1) u ON o.user_id = u.id",
        "SELECT amount FROM orders o JOIN users TABLESAMPLE (BUCKET 1 OUT OF 2) u ON o.user_id = u.id",
        "SELECT a.id FROM users a LEFT JOIN users b ON a.mail <=> b.mail",
    ];
    assert_plans(&sandbox, "strategy=", true, &needed);
}

#[test]
fn rows_are_aggregated_before_they_meet_a_unique_key() {
    let query = "SELECT u.id, u.name, sum(amount), avg(amount), count(*)
        FROM orders o JOIN users u ON o.user_id = u.id GROUP BY u.id, u.name";
    assert_plans(&shop(), "rely=pk on default.users: aggregated below the join", true, &[query]);
}

#[test]
fn a_key_is_not_unique_after_a_one_to_many_join() {
    let sandbox = shop();
    let from = "FROM users u JOIN orders o ON o.user_id = u.id";
    for way in ["", "SET hive.auto.convert.join=false;"] {
        assert_eq!(
            sandbox.rows(&format!("{way} SELECT count(*), count(DISTINCT u.id) {from}")),
            ["3,2"]
        );
        assert_eq!(sandbox.sorted_rows(&format!("{way} SELECT DISTINCT u.id {from}")), ["1", "2"]);
    }
}

#[test]
fn a_duplicate_that_is_copied_in_ends_every_shortcut_and_check_names_both_rows() {
    let sandbox = shop();
    sandbox.write("warehouse/users/000001_0_copy_1", "1\x01twin\x01\\N\n");
    let queries = [
        "SELECT DISTINCT id FROM users",
        "SELECT o.id FROM orders o LEFT JOIN users u ON o.user_id = u.id",
    ];
    assert_plans(&sandbox, "rely=", false, &queries);
    assert_plans(
        &sandbox,
        "constraint pk on default.users is unused: its proof is stale",
        true,
        &queries,
    );
    assert_eq!(sandbox.sorted_rows(queries[1]), ["1", "1", "1", "2", "2", "4"]);

    let found = sandbox.check(&["users"]).exits(1).findings("duplicate-key")[0].to_string();
    assert!(
        found.matches("000001_0").count() > found.matches("000001_0_copy_1").count(),
        "{found}"
    );
    assert!(found.contains("000001_0_copy_1"), "{found}");
    assert_plans(&sandbox, "it is refuted", true, &queries);
}

#[test]
fn a_foreign_key_lapses_when_its_parent_changes() {
    let sandbox = shop();
    sandbox.write("warehouse/users/000000_0", "");
    sandbox.check(&["users"]);
    let query = "SELECT sum(amount) FROM orders o JOIN users u ON o.user_id = u.id";
    assert_eq!(sandbox.rows(query), ["1.50"]);
}

#[test]
fn a_key_that_is_not_rely_or_not_proven_says_so() {
    for (modifiers, reason) in [
        ("ENABLE VALIDATE NORELY", "not declared RELY"),
        ("DISABLE NOVALIDATE RELY", "run skep check"),
    ] {
        let sandbox = Sandbox::with(&format!(
            "CREATE TABLE t (id INT); INSERT INTO t VALUES (1), (2);
             ALTER TABLE t ADD CONSTRAINT pk PRIMARY KEY (id) {modifiers}"
        ));
        assert_plans(&sandbox, reason, true, &["SELECT DISTINCT id FROM t"]);
    }
}

/// Joins two to four of the tables, with a choice of conditions, filters and groupings.
fn random_query(random: &mut Rng) -> String {
    let count = random.usize(2..=4);
    let is_user: Vec<_> = (0..count).map(|_| random.bool()).collect();
    let mut pick = |choices: &[&str]| random.choice(choices).unwrap().to_string();
    let tables = ["t0", "t1", "t2", "t3"];
    let mut from = String::new();
    let mut columns = Vec::new();
    for (at, alias) in tables[..count].iter().enumerate() {
        let (name, own) = match is_user[at] {
            true => ("users", ["id", "id", "id", "length(mail)"]),
            false => ("orders", ["user_id", "user_id", "id", "dt"]),
        };
        let own = own.map(|column| column.replace("mail", &format!("{alias}.mail")));
        let own = own
            .map(|column| if column.contains('(') { column } else { format!("{alias}.{column}") });
        if at == 0 {
            from = format!("{name} {alias}");
        } else {
            let kind = pick(&[
                "JOIN",
                "JOIN",
                "JOIN",
                "LEFT JOIN",
                "LEFT JOIN",
                "RIGHT JOIN",
                "FULL JOIN",
            ]);
            let earlier = pick(&columns.iter().map(String::as_str).collect::<Vec<_>>());
            let key = pick(&own.each_ref().map(String::as_str));
            let extra = pick(&[
                "",
                "",
                "",
                "",
                &format!("AND {alias}.id < 3"),
                &format!("AND {alias}.id <= t0.id"),
            ]);
            from += &format!(" {kind} {name} {alias} ON {earlier} = {key} {extra}");
        }
        columns.extend(own);
    }
    let columns: Vec<_> = columns.iter().map(String::as_str).collect();
    let [a, b, c] = [(); 3].map(|()| pick(&columns));
    let filter = pick(&["", "", &format!("WHERE {c} IS NOT NULL"), &format!("WHERE {c} = 1")]);
    pick(&[
        &format!("SELECT {a} FROM {from} {filter}"),
        &format!("SELECT DISTINCT {a} x, {b} y FROM {from} {filter}"),
        &format!("SELECT {a}, count(*), sum({b}), min({c}) FROM {from} {filter} GROUP BY {a}"),
        &format!("SELECT count(*), count(DISTINCT {a}) FROM {from} {filter}"),
    ])
}

fn compare_random_queries(count: usize) {
    let (sandbox, mut random) = (shop(), Rng::with_seed(6));
    let plans = (0..count).map(|_| verified_plan(&sandbox, &random_query(&mut random)));
    let rewritten = plans.filter(|plan| plan.contains("rely=")).count();
    assert!(rewritten > count / 10, "only {rewritten} of {count} leaned on a key");
}

#[test]
fn random_joins_give_the_plain_ways_rows() {
    compare_random_queries(30);
}

mod long {
    #[test]
    #[ignore = "takes a minute or two"]
    fn many_random_joins_give_the_plain_ways_rows() {
        super::compare_random_queries(3000);
    }
}
