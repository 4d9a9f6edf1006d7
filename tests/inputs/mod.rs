//! What `skep load` reads, how people save it, and the values that it refuses to change.

mod kinds;
mod refusals;
mod saved;

use crate::support::{Run, Sandbox};

const ORDERS: &str = "CREATE TABLE t (id INT, customer STRING, amount DECIMAL(8,2), paid BOOLEAN, day DATE, seen TIMESTAMP)";
const CLEAN: &str = "id,customer,amount,paid,day,seen
1,Zoë,1234.50,true,2024-03-25,2024-03-25 08:30:00
2,,-0.75,false,2024-04-03,2024-04-03 23:00:00.5
";

/// Replaces the rows of `t` with those of a file.
fn load(sandbox: &Sandbox, content: impl AsRef<[u8]>, flags: &[&str]) -> Run {
    sandbox.write("in.csv", content);
    sandbox.run(&[&["load", "t", "in.csv", "--overwrite"], flags].concat())
}

fn table(sandbox: &Sandbox) -> String {
    sandbox.sql("SELECT * FROM t ORDER BY id")
}
