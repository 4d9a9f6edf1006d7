//! Compact, aggregate and bitmap indexes.

mod cluster;
mod differential;
mod freshness;
mod hive;
mod planning;
mod statements;

use crate::support::Sandbox;

const NO_INDEXES: &str =
    "SET hive.optimize.index.filter=false; SET hive.optimize.index.groupby=false;";

const INDEXES: &str = "
    CREATE INDEX by_code ON TABLE orders (code) AS 'COMPACT';
    CREATE INDEX by_shop ON TABLE orders (shop) AS 'AGGREGATE'
        IDXPROPERTIES ('AGGREGATES'='count(*),avg(amount),min(amount),max(amount)');
    CREATE INDEX by_status ON TABLE orders (status) AS 'BITMAP';
    CREATE INDEX by_channel ON TABLE orders (channel) AS 'BITMAP';";

/// Orders 0 to 999 in two days of two buckets. Order `n` has the code `c<n>`, the shop `n % 10` and
/// the amount `n.50`. By `n % 20`, its status is NULL (0), `open` (1) or `paid`; by `n % 3`, its
/// channel is `app` (0) or `web`.
fn orders_with(script: &str) -> Sandbox {
    let sandbox = Sandbox::with(
        "CREATE TABLE orders (id INT, code STRING, shop INT, amount DECIMAL(10,2), status STRING,
            channel STRING) PARTITIONED BY (dt STRING) CLUSTERED BY (id) SORTED BY (id) INTO 2 BUCKETS",
    );
    let row = |n: usize| {
        let status = ["", "open", "paid"][(n % 20).min(2)];
        let channel = ["app", "web"][(n % 3).min(1)];
        format!("{n},c{n},{},{n}.50,{status},{channel},d{}\n", n % 10, 1 + n / 500)
    };
    let rows: String = (0..1000).map(row).collect();
    sandbox.write("orders.csv", format!("id,code,shop,amount,status,channel,dt\n{rows}"));
    sandbox.run(&["load", "orders", "orders.csv"]).exits(0);
    sandbox.sql(script);
    sandbox
}

impl Sandbox {
    /// The sorted rows of a query, once they are shown to be those of a plain scan.
    #[track_caller]
    fn indexed_rows(&self, query: &str) -> Vec<String> {
        let rows = self.sorted_rows(query);
        assert_eq!(rows, self.sorted_rows(&format!("{NO_INDEXES} {query}")), "{query}");
        rows
    }

    /// The last column of `SHOW INDEX`.
    fn index_states(&self, table: &str) -> Vec<String> {
        let rows = self.rows(&format!("SHOW INDEX ON {table}"));
        rows.iter().map(|row| row.rsplit(',').next().unwrap().to_owned()).collect()
    }
}
