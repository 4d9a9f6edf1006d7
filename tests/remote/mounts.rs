//! `hdfs://` and other schemes, through local folders.

use crate::support::{Run, Sandbox};

const DDL: &str = "CREATE EXTERNAL TABLE t (id INT) LOCATION 'hdfs://nameservice1/data/t';";

fn mounted() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("hdfs/data/t/000000_0", "1\n2\n");
    sandbox
}

#[test]
fn pasted_ddl_reads_the_mounted_folder_and_shows_its_own_uri() {
    let sandbox = mounted();
    let mount = "SET skep.mounts=hdfs://nameservice1/=hdfs;";
    sandbox
        .try_sql(&format!("{mount} {DDL} SHOW CREATE TABLE t"))
        .prints("'hdfs://nameservice1/data/t'");
    assert_eq!(sandbox.sorted_rows("SELECT id FROM t"), ["1", "2"]);
}

#[test]
fn the_variable_serves_every_command_and_the_longest_prefix_wins() {
    let sandbox = mounted();
    sandbox.write("t.sql", DDL);
    sandbox.write("other/file", "");
    let mounts = "hdfs://nameservice1/data=hdfs/data, hdfs://nameservice1/=other";
    let run = |arguments: &[&str]| {
        Run::of(sandbox.command(arguments).env("SKEP_MOUNTS", mounts)).exits(0)
    };
    assert_eq!(
        run(&["check", "--ddl", "t.sql", "--format", "json"]).json()["summary"]["rows_read"],
        2
    );
    sandbox.write("hdfs/data/in.csv", "id\n7\n");
    run(&["load", "u", "hdfs://nameservice1/data/in.csv", "--stored-as", "orc"]);
    assert_eq!(sandbox.rows("SELECT id FROM u"), ["7"]);
}

#[test]
fn what_is_not_mounted_is_refused_with_the_setting_to_use() {
    let sandbox = mounted();
    let with = |mounts: &str| sandbox.try_sql(&format!("SET skep.mounts={mounts}; {DDL}")).exits(2);
    sandbox.try_sql(DDL).exits(2).says("SET skep.mounts=hdfs://nameservice1/=");
    with("hdfs://nameservice=hdfs").says("SET skep.mounts=hdfs://nameservice1/=");
    with("hdfs://nameservice1/=absent").says("which is no folder");
    with("hdfs").says("is no mount");
    assert_eq!(sandbox.rows("SHOW TABLES"), [""; 0]);
}
