//! Uniqueness, what it costs from night to night, and the summaries behind that.

use std::collections::HashMap;

use itertools::Itertools;

use super::*;

/// Enough days for their summaries to be packed.
const MANY: u32 = 20;

/// Days of two buckets by `k`, in which `id` and `k` are both unique.
fn days(key: &str, count: u32) -> Sandbox {
    let sandbox = Sandbox::new();
    (1..=count).for_each(|day| write_day(&sandbox, day, ""));
    let columns =
        format!("k INT, id INT, CONSTRAINT pk PRIMARY KEY ({key}) DISABLE NOVALIDATE RELY");
    let layout = "PARTITIONED BY (dt INT) CLUSTERED BY (k) INTO 2 BUCKETS";
    sandbox.sql(&text_table(&columns, layout, VERSION_1));
    sandbox
}

/// `more` rows end bucket 1.
fn write_day(sandbox: &Sandbox, day: u32, more: &str) {
    let rows = |bucket: u32| -> String {
        (day * 100 + bucket..day * 100 + 20).step_by(2).map(|k| format!("{k},{k} ")).collect()
    };
    let [even, odd] = [0, 1].map(|bucket| format!("dt={day}/00000{bucket}_0"));
    write_rows(sandbox, &[(&even, &rows(0)), (&odd, &(rows(1) + more))]);
}

fn summaries(sandbox: &Sandbox) -> Vec<String> {
    let files = sandbox.files("warehouse/.skep").into_iter();
    files
        .filter(|name| name.ends_with(".keys") || name.ends_with(".pack"))
        .map(|name| format!("warehouse/.skep/{name}"))
        .collect()
}

#[test]
fn a_new_day_is_all_that_is_read_whatever_the_key() {
    for (key, count) in itertools::iproduct!(["dt, id", "k", "id"], [6, MANY]) {
        let sandbox = days(key, count);
        assert_eq!(files_read(&sandbox.check(&[]).exits(0)), 2 * u64::from(count));
        assert_eq!(files_read(&sandbox.check(&[]).exits(0)), 0);
        write_day(&sandbox, count + 1, "99999,99999 3,3");
        assert_eq!(states(&sandbox, "t"), ["pk stale"]);
        assert_eq!(files_read(&sandbox.check(&[]).exits(0)), 2, "{key}");
        fs::remove_dir_all(sandbox.path("t/dt=1")).unwrap();
        sandbox.sql("ALTER TABLE t DROP PARTITION (dt=1)");
        assert_eq!(files_read(&sandbox.check(&[]).exits(0)), 0, "{key}");
        assert_eq!(states(&sandbox, "t"), ["pk proven"]);
    }
}

#[test]
fn a_clash_with_the_oldest_day_opens_one_old_file_and_repeats_until_it_is_mended() {
    let sandbox = days("id", 6);
    sandbox.check(&[]).exits(0);
    write_day(&sandbox, 7, "7777,104");
    for read in [3, 0] {
        let checked = sandbox.check(&[]).exits(1);
        assert_eq!(files_read(&checked), read);
        checked.prints("id=104 is at dt=1/000000_0 row 3 and dt=7/000001_0 row 11");
    }
    write_day(&sandbox, 8, "");
    assert_eq!(found(&sandbox.check(&[]).exits(1)), ["duplicate-key dt=7/000001_0 1"]);
    assert_eq!(states(&sandbox, "t"), ["pk refuted"]);
    write_day(&sandbox, 7, "");
    assert_eq!(files_read(&sandbox.check(&[]).exits(0)), 2);
}

#[test]
fn a_clash_at_the_very_edge_of_an_old_files_ids_is_found() {
    for new in ["10 3", "20 30"] {
        let sandbox = Sandbox::new();
        write_rows(&sandbox, &[("dt=1/a", "15 10 20")]);
        sandbox.sql(&text_table("id INT, PRIMARY KEY (id)", "PARTITIONED BY (dt INT)", ""));
        write_rows(&sandbox, &[("dt=2/a", new)]);
        assert_eq!(found(&sandbox.check(&[]).exits(1)), ["duplicate-key dt=2/a 1"]);
    }
}

#[test]
fn a_key_with_the_partition_column_may_repeat_in_other_partitions() {
    let sandbox = days("dt, id", 2);
    write_day(&sandbox, 3, "7777,104");
    sandbox.check(&[]).exits(0);
    write_day(&sandbox, 3, "7777,304");
    sandbox.check(&[]).exits(1).prints("dt=3, id=304 is at dt=3/000000_0 row 3");
}

#[test]
fn a_duplicate_in_the_wrong_bucket_is_found_though_the_key_is_the_bucket_column() {
    for flags in [&[][..], &["--only", "keys"]] {
        let sandbox = days("k", 2);
        sandbox.check(&[]).exits(0);
        write_day(&sandbox, 2, "100,1");
        assert_eq!(sandbox.check(flags).exits(1).findings("duplicate-key").len(), 1);
    }
}

#[test]
fn a_duplicate_copied_in_by_hand_ends_the_shortcut_and_both_rows_are_named() {
    let sandbox =
        Sandbox::with("CREATE TABLE m (id INT, v STRING, CONSTRAINT pk PRIMARY KEY (id))");
    load(&sandbox, "m", "id,v\n7,a\n", &[]).exits(0);
    let query = "SELECT DISTINCT id FROM m";
    assert!(sandbox.sql(&format!("EXPLAIN {query}")).contains("rely=pk"));
    let file = sandbox.path("warehouse/m/000000_0");
    fs::copy(&file, file.with_file_name("000000_0_copy_1")).unwrap();
    for _ in 0..2 {
        assert!(!sandbox.sql(&format!("EXPLAIN {query}")).contains("rely="));
        assert_eq!(sandbox.rows(query), ["7"]);
        sandbox.check(&[]).exits(1).prints("id=7 is at 000000_0 row 1 and 000000_0_copy_1 row 1");
    }
}

#[test]
fn where_never_proves_more_than_it_read() {
    let sandbox = days("id", 2);
    write_day(&sandbox, 3, "7777,104");
    for filter in ["dt = 1", "dt > 1"] {
        sandbox.check(&["--where", filter]).exits(0).says("among the chosen partitions only");
    }
    assert_eq!(states(&sandbox, "t"), ["pk unchecked"]);
    sandbox.check(&["--where", "dt != 2"]).exits(1);
    assert_eq!(sandbox.check(&[]).exits(1).rules(), ["duplicate-key"]);
}

#[test]
fn a_lost_or_damaged_summary_is_rebuilt_and_hides_no_clash() {
    let damages: [fn(&mut Vec<u8>); 4] = [
        Vec::clear,
        |bytes| bytes[..80].fill(0),
        |bytes| bytes.truncate(bytes.len() - 1),
        |bytes| *bytes.iter_mut().nth_back(40).unwrap() ^= 1,
    ];
    for damage in damages.map(Some).into_iter().chain([None]) {
        let sandbox = days("id", 6);
        sandbox.check(&[]).exits(0);
        assert_eq!(summaries(&sandbox).len(), 6);
        for name in summaries(&sandbox) {
            let mut bytes = fs::read(sandbox.path(&name)).unwrap();
            fs::remove_file(sandbox.path(&name)).unwrap();
            if let Some(damage) = damage {
                damage(&mut bytes);
                sandbox.write(&name, bytes);
            }
        }
        write_day(&sandbox, 7, "7777,104");
        assert_eq!(found(&sandbox.check(&[]).exits(1)), ["duplicate-key dt=7/000001_0 1"]);
        write_day(&sandbox, 7, "");
        assert_eq!(files_read(&sandbox.check(&[]).exits(0)), 2);
    }
}

#[test]
fn a_clash_with_a_packed_day_opens_one_old_file_unless_the_pack_is_damaged() {
    let damages: [fn(&mut Vec<u8>); 3] =
        [|_| {}, |bytes| bytes[..3000].fill(0), |bytes| bytes.truncate(bytes.len() - 1)];
    for (damage, read) in damages.into_iter().zip([3, 42, 42]) {
        let sandbox = days("id", MANY);
        sandbox.check(&[]).exits(0);
        let [pack] = &summaries(&sandbox)[..] else { panic!("{:?}", summaries(&sandbox)) };
        let mut bytes = fs::read(sandbox.path(pack)).unwrap();
        damage(&mut bytes);
        sandbox.write(pack, bytes);
        write_day(&sandbox, 21, "7777,104");
        let checked = sandbox.check(&[]).exits(1);
        assert_eq!(files_read(&checked), read);
        checked.prints("id=104 is at dt=1/000000_0 row 3 and dt=21/000001_0 row 11");
        write_day(&sandbox, 21, "");
        assert_eq!(files_read(&sandbox.check(&[]).exits(0)), 2);
    }
}

#[test]
fn packs_are_merged_and_shed_dropped_days_with_no_file_read_twice() {
    let sandbox = Sandbox::new();
    let write = |days: std::ops::Range<u32>| {
        for day in days {
            let ids: String = (0..400).map(|id| format!("{} ", id * 100 + day)).collect();
            write_rows(&sandbox, &[(&format!("dt={day}/a"), &ids)]);
        }
    };
    let bytes_a_key = |days: u64| {
        let size = |name: &String| sandbox.path(name).metadata().unwrap().len();
        summaries(&sandbox).iter().map(size).sum::<u64>() as f64 / (days * 400) as f64
    };
    write(0..16);
    let key = "id INT, PRIMARY KEY (id)";
    sandbox.sql(&text_table(key, "PARTITIONED BY (dt INT)", ""));
    sandbox.check(&[]).exits(0);
    for (days, files) in [(16..31, 16), (31..32, 1), (32..48, 2)] {
        write(days.clone());
        assert_eq!(files_read(&sandbox.check(&[]).exits(0)), days.len() as u64);
        assert_eq!(summaries(&sandbox).len(), files);
    }
    for day in 0..12 {
        fs::remove_dir_all(sandbox.path(&format!("t/dt={day}"))).unwrap();
        sandbox.sql(&format!("ALTER TABLE t DROP PARTITION (dt={day})"));
        assert_eq!(files_read(&sandbox.check(&[]).exits(0)), 0);
        assert!((8.0..10.0).contains(&bytes_a_key(47 - day)), "{}", bytes_a_key(47 - day));
    }
    write_rows(&sandbox, &[("dt=50/a", "100 111 112 39947")]);
    let checked = sandbox.check(&[]).exits(1);
    assert_eq!(
        (found(&checked), files_read(&checked)),
        (vec!["duplicate-key dt=50/a 2".into()], 3)
    );
}

#[test]
fn more_files_than_memory_takes_at_once_are_compared_and_packed_in_turn() {
    let check = |sandbox: &Sandbox| sandbox.check(&["--memory", "8M"]);
    let sandbox = days("dt, id", 520);
    for day in [1, 520] {
        write_day(&sandbox, day, &format!("77777,{}", day * 100));
    }
    let clashes = ["duplicate-key dt=1/000001_0 1", "duplicate-key dt=520/000001_0 1"];
    assert_eq!(found(&check(&sandbox).exits(1)), clashes);

    let sandbox = days("id", 520);
    check(&sandbox).exits(0);
    assert_eq!(summaries(&sandbox).len(), 2, "packs of 1,024 files and of 16");
    write_day(&sandbox, 521, "77777,100 77779,52000");
    let checked = check(&sandbox).exits(1);
    assert_eq!(found(&checked), ["duplicate-key dt=521/000001_0 2"]);
    assert_eq!(files_read(&checked), 4);
}

#[test]
fn a_summary_made_again_takes_the_place_of_the_one_in_the_pack() {
    let sandbox = days("id", MANY);
    sandbox.check(&[]).exits(0);
    sandbox.check(&["--full", "--where", "dt = 1"]).exits(0);
    write_day(&sandbox, 21, "");
    assert_eq!(files_read(&sandbox.check(&[]).exits(0)), 2);
    assert_eq!(summaries(&sandbox).len(), 3, "the pack, day 1 and day 21");
}

#[test]
fn an_enforced_load_and_a_foreign_key_find_their_keys_in_a_pack() {
    let sandbox = Sandbox::with(
        "CREATE TABLE m (id INT, PRIMARY KEY (id)) PARTITIONED BY (dt INT);
         CREATE TABLE c (id INT, FOREIGN KEY (id) REFERENCES m (id))",
    );
    let rows: String = (0..MANY * 5).map(|id| format!("{},{}\n", id * 2, id % MANY)).collect();
    load(&sandbox, "m", &format!("id,dt\n{rows}"), &[]).exits(0);
    assert_eq!(summaries(&sandbox).len(), 1);
    load(&sandbox, "m", "id,dt\n43,77\n42,77\n", &[]).exits(1).says("stored: (id=42) at dt=1/");
    load(&sandbox, "m", "id,dt\n43,77\n", &[]).exits(0);
    load(&sandbox, "c", "id\n42\n45\n", &[]).exits(1).says("1 row has no match");
    load(&sandbox, "c", "id\n42\n43\n", &[]).exits(0);
}

#[test]
fn summaries_take_under_ten_bytes_a_key_and_go_with_their_constraint() {
    let rows: String = (0..5000).map(|id| format!("key-{id:030} ")).collect();
    let ddl = text_table("id STRING, CONSTRAINT pk PRIMARY KEY (id)", "", "");
    let sandbox = table_over(&ddl, &[("a", &rows)]);
    sandbox.check(&["--full"]).exits(0);
    let size = |name: &String| sandbox.path(name).metadata().unwrap().len();
    let bytes: u64 = summaries(&sandbox).iter().map(size).sum();
    assert!((1..=50_000).contains(&bytes), "{bytes}");
    sandbox.sql("ALTER TABLE t DROP CONSTRAINT pk");
    assert_eq!(summaries(&sandbox), NOTHING);
}

#[test]
fn keys_whose_hashes_collide_are_told_apart_by_their_values() {
    use arrow::array::{ArrayRef, Int64Array};
    let hash = |key: &[i64]| {
        let column = |&value| std::sync::Arc::new(Int64Array::from(vec![value])) as ArrayRef;
        skep_keystore::hash::hash_keys(&key.iter().map(column).collect::<Vec<_>>()).unwrap()[0]
    };
    // A column is XORed into the hash of those before it, so the second can cancel the first.
    let twin = (hash(&[1]) ^ hash(&[2])) as i64;
    assert_eq!(hash(&[1, 0]), hash(&[2, twin]));
    let ddl = text_table("a BIGINT, b BIGINT, UNIQUE (a, b) DISABLE NOVALIDATE", "", "");
    let sandbox = table_over(&ddl, &[("a", "1,0"), ("b", &format!("2,{twin}"))]);
    sandbox.check(&[]).exits(0);
    write_rows(&sandbox, &[("c", "1,0")]);
    sandbox.check(&[]).exits(1).prints("a=1, b=0 is at a row 1 and c row 1");
}

#[test]
fn keys_compare_as_in_sql() {
    let duplicates = |column: &str, rows: &str| {
        let ddl = text_table(&format!("k {column}, UNIQUE (k) DISABLE NOVALIDATE"), "", "");
        let checked = table_over(&ddl, &[("a", rows)]).check(&[]);
        checked
            .findings("duplicate-key")
            .first()
            .map_or(0, |found| found["count"].as_u64().unwrap())
    };
    assert_eq!(duplicates("DOUBLE", r"0.0 -0.0 NaN NaN 1.5 \N \N"), 2);
    assert_eq!(duplicates("DECIMAL(30,2)", "1.1 1.10 11 -1.1"), 1);
    assert_eq!(duplicates("STRING", "a A é e"), 0);
    assert_eq!(duplicates("BOOLEAN", "true false true"), 1);
}

#[test]
fn large_files_that_threads_read_in_parts_give_each_orphan_its_own_row() {
    let (sandbox, orphans) = (Sandbox::new(), [0, 9_999, 20_000, 29_999]);
    let keys = || (0..30_000).map(|key| (key, format!("{key:0100}\n")));
    let held = keys().filter(|(key, _)| !orphans.contains(key));
    sandbox.write("p.csv", format!("k\n{}", held.map(|(_, line)| line).join("")));
    sandbox.write("t.csv", format!("k\n{}", keys().map(|(_, line)| line).join("")));
    for table in ["p", "t"] {
        sandbox.sql(&format!(
            "CREATE TABLE {table} (k STRING) STORED AS PARQUET
             TBLPROPERTIES ('parquet.compression'='uncompressed', 'parquet.block.size'='500000')"
        ));
        sandbox.line(&format!("load {table} {table}.csv --threads 1")).exits(0);
    }
    sandbox
        .sql("ALTER TABLE t ADD CONSTRAINT fk FOREIGN KEY (k) REFERENCES p (k) DISABLE NOVALIDATE");
    let [whole, in_parts] = ["1", "3"].map(|threads| {
        sandbox.check(&["t", "--full", "--only", "keys", "--threads", threads]).exits(1)
    });
    assert_eq!(found(&in_parts), ["orphan-key 000000_0 4"]);
    assert_eq!(in_parts.json()["findings"], whole.json()["findings"]);
    assert_eq!(in_parts.json()["summary"]["rows_read"], 2 * 30_000 - orphans.len());
}

#[test]
fn a_large_file_that_threads_summarise_in_parts_shows_repeats_and_nulls_across_them() {
    let sandbox = Sandbox::new();
    let line = |row: u32| match row {
        20_000 | 29_000 => format!("{row},\n"),
        29_998.. => format!("{row},{:0100}\n", row % 2),
        _ => format!("{row},{row:0100}\n"),
    };
    sandbox.write("t.csv", format!("n,k\n{}", (0..30_000).map(line).join("")));
    sandbox.sql(
        "CREATE TABLE t (n INT, k STRING) STORED AS PARQUET
         TBLPROPERTIES ('parquet.compression'='uncompressed', 'parquet.block.size'='500000')",
    );
    sandbox.line("load t t.csv --threads 1").exits(0);
    sandbox.sql("ALTER TABLE t ADD CONSTRAINT pk PRIMARY KEY (k) DISABLE NOVALIDATE");
    let [whole, in_parts] = ["1", "3"].map(|threads| {
        sandbox.check(&["t", "--full", "--only", "keys", "--threads", threads]).exits(1)
    });
    assert_eq!(found(&in_parts), ["duplicate-key 000000_0 2", "null-key 000000_0 2"]);
    assert_eq!(in_parts.json()["findings"], whole.json()["findings"]);
}

#[test]
fn counts_are_exact_in_any_memory() {
    let (mut rng, mut rows_of) = (fastrand::Rng::with_seed(5), HashMap::<u32, u32>::new());
    let sandbox = Sandbox::new();
    for file in ["a", "b", "c"] {
        // One key in five is the same hot one.
        let keys: Vec<_> = (0..20_000).map(|_| rng.u32(..40_000) * rng.u32(..5).min(1)).collect();
        keys.iter().for_each(|key| *rows_of.entry(*key).or_default() += 1);
        write_rows(
            &sandbox,
            &[(file, &keys.iter().map(|key| format!("k{key} ")).collect::<String>())],
        );
    }
    sandbox.write("p/a", (1..30_000).map(|key| format!("k{key}\n")).collect::<String>());
    let keys = "UNIQUE (k) DISABLE NOVALIDATE, FOREIGN KEY (k) REFERENCES p (k) DISABLE NOVALIDATE";
    sandbox.sql("CREATE EXTERNAL TABLE p (k STRING) LOCATION 'p'");
    sandbox.sql(&text_table(&format!("k STRING, {keys}"), "", ""));
    let duplicates = rows_of.values().filter(|&&rows| rows > 1).count();
    let orphans = rows_of.iter().filter(|(key, _)| !(1..30_000).contains(*key));
    let orphans: u32 = orphans.map(|(_, rows)| rows).sum();
    let [tight, roomy] = ["1M", "1G"].map(|memory| {
        sandbox.check(&["t", "--full", "--only", "keys", "--memory", memory]).exits(1)
    });
    assert_eq!(
        found(&tight),
        [format!("duplicate-key - {duplicates}"), format!("orphan-key - {orphans}")]
    );
    assert_eq!(tight.json()["findings"], roomy.json()["findings"]);
    assert_eq!(sandbox.files("warehouse/.skep/spill"), NOTHING);
}

#[test]
fn random_changes_give_the_findings_of_a_check_from_nothing() {
    let cases = [(1, "id", 6), (2, "k", 6), (3, "dt, id", 6), (4, "id", MANY), (5, "k", MANY)];
    for (seed, key, count) in cases {
        let (sandbox, mut rng) = (days(key, count), fastrand::Rng::with_seed(seed));
        if count == MANY {
            sandbox.check(&[]).exits(0);
        }
        for _ in 0..8 {
            let (day, other) = (rng.u32(1..=7), rng.u32(1..=2) * 100 + rng.u32(..3));
            let more = [String::new(), format!("{other},{other}"), r"1,\N".into(), String::new()];
            write_day(&sandbox, day, &more[rng.usize(..4)]);
            if rng.u8(..3) == 0 {
                sandbox.check(&["--where", &format!("dt >= {day}")]);
            }
            let nightly = sandbox.check(&[]);
            let ddl = sandbox.sql("SHOW CREATE TABLE t");
            sandbox.write("t.sql", ddl);
            // Of two equal keys, a nightly check blames the newer, and one from nothing the later.
            let [nightly, plain] = [nightly, sandbox.check(&["--ddl", "t.sql"])].map(|checked| {
                let blameless = |line: String| match line.split(' ').collect::<Vec<_>>()[..] {
                    ["duplicate-key", _, count] => format!("duplicate-key {count}"),
                    _ => line,
                };
                found(&checked).into_iter().map(blameless).sorted().collect_vec()
            });
            assert_eq!(nightly, plain, "seed {seed}");
        }
    }
}
