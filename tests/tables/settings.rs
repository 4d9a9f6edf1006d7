use crate::support::Sandbox;

#[test]
fn a_setting_holds_until_it_is_reset() {
    let sandbox = Sandbox::new();
    let shown =
        sandbox.sql("SET hive.skewjoin.key=7; SET hive.skewjoin.key; RESET; SET hive.skewjoin.key");
    let values: Vec<_> = shown.lines().map(|line| line.split(',').nth(1).unwrap()).collect();
    assert_eq!(values, ["value", "7", "value", "100000"]);
}

#[test]
fn settings_that_change_nothing_say_so_and_bad_values_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.try_sql("SET mapreduce.job.reduces=9").exits(0).says("has no effect");
    sandbox.try_sql("SET hive.enforce.bucketing=false").exits(0).says("always on");
    sandbox.try_sql("SET hive.auto.convert.jion=false").exits(0).says("`hive.auto.convert.join`");
    sandbox.try_sql("SET hive.map.aggr=maybe").exits(2).says("true or false");
    sandbox.try_sql("SET hive.skewjoin.key=-1").exits(2).says("number");
    sandbox.try_sql("SET skep.lock.timeout=10m").exits(2).says("whole number");
    let size = "hive.mapjoin.smalltable.filesize";
    sandbox.try_sql(&format!("SET {size}=2MB; SET {size}")).exits(0).prints(",2000000,");
    assert_eq!(sandbox.run(&["-q", "sql", "-e", "SET tez.queue.name=x"]).exits(0).stderr, "");
}

#[test]
fn variables_come_from_the_command_line() {
    let sandbox = Sandbox::new();
    let query = "SELECT '${day}' AS a, ${hiveconf:n} AS b";
    let flags = ["--hivevar", "day=a=b", "--hiveconf", "n=2", "--format", "csv"];
    let run = sandbox.run(&[&["sql", "-e", query], &flags[..]].concat());
    assert_eq!(run.exits(0).stdout, "a,b\na=b,2\n");
}
