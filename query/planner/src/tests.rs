//! Plans over small text tables. With Hive's first hash, a number's bucket is its remainder.

use std::fs;

use itertools::Itertools;
use skep_dialect::Relation;
use skep_hiveql::settings::Settings;
use skep_hiveql::{Name, Statement, parse_query, parse_statement};
use skep_layout::{DEFAULT_DATABASE, TableName, render};
use skep_metastore::{TableChange, TableKind, Warehouse};
use skep_runtime::{Classified, ErrorKind, Resources};
use skep_storage::Location;
use tempfile::TempDir;

use crate::{Environment, QueryPlan, Result, Tables};

const JOIN: &str = "SELECT a.id FROM a JOIN b ON a.id = b.id ORDER BY 1";

struct Lake {
    home: TempDir,
    warehouse: Warehouse,
    settings: Settings,
    resources: Resources,
}

impl Tables for Lake {
    fn files(&self, path: &str) -> Result<(skep_metastore::Snapshot, crate::Guard)> {
        Err(crate::Error::Invalid(format!("there is no {path}")))
    }

    fn warehouse_of(&self, _: &TableName) -> Result<&Warehouse> {
        Ok(&self.warehouse)
    }

    fn system_table(&self, _: &Name) -> Result<Option<Relation>> {
        Ok(None)
    }
}

impl Lake {
    /// `a` has the ids 0 to 7 in 4 buckets, and `b` has 4 to 9 in 2.
    fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let resources = Resources::new(1, 64 << 20);
        let warehouse = Warehouse::open(&home.path().join("w"), resources.clone()).unwrap();
        let lake = Self { home, warehouse, settings: Settings::default(), resources };
        for (table, ids, buckets) in [("a", 0..8, 4), ("b", 4..10, 2)] {
            for bucket in 0..buckets {
                let own = ids.clone().filter(|id| id % buckets == bucket).join("\n");
                lake.put(&format!("{table}/p=1/00000{bucket}_0"), &own);
            }
            lake.declare(table, buckets);
        }
        lake
    }

    fn put(&self, path: &str, content: &str) {
        let path = self.home.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn declare(&self, table: &str, buckets: u32) {
        let ddl = format!(
            "CREATE EXTERNAL TABLE {table} (id INT, PRIMARY KEY (id) DISABLE NOVALIDATE RELY)
             PARTITIONED BY (p INT) CLUSTERED BY (id) SORTED BY (id) INTO {buckets} BUCKETS
             TBLPROPERTIES ('bucketing_version'='1')"
        );
        let Ok(Statement::CreateTable(create)) = parse_statement(&ddl) else { panic!("{ddl}") };
        let name = TableName::new(DEFAULT_DATABASE, table);
        let spec = create.definition.spec(&name, DEFAULT_DATABASE, true).unwrap();
        let location = Some(Location::local(self.home.path().join(table)));
        let transaction = self.warehouse.begin(std::slice::from_ref(&name)).unwrap();
        let table = self.warehouse.define_table(name, spec, TableKind::External, location).unwrap();
        let created = TableChange::create(self.warehouse.first_snapshot(table).unwrap());
        transaction.commit(created.into()).unwrap();
    }

    fn prove(&self) {
        for table in self.warehouse.tables(None).unwrap() {
            let snapshot = self.warehouse.snapshot(&table.name).unwrap();
            let report =
                skep_validator::check(&snapshot, &Default::default(), &[], &self.resources);
            self.warehouse.record(&snapshot, report.unwrap().proofs).unwrap();
        }
    }

    fn plan(&self, query: &str) -> Result<QueryPlan> {
        let environment = Environment {
            database: DEFAULT_DATABASE,
            settings: &self.settings,
            resources: &self.resources,
            tables: self,
        };
        QueryPlan::new(environment, &parse_query(query)?)
    }

    #[track_caller]
    fn expect(&self, query: &str, in_plan: &str, rows: &str) {
        let plan = self.plan(query).unwrap();
        assert!(plan.explain(false).contains(in_plan), "{}", plan.explain(false));
        let batches: Vec<_> = plan.in_order(|rows| rows.collect::<Result<_>>()).unwrap().unwrap();
        let mut cells = batches.iter().flat_map(|batch| {
            (0..batch.num_rows()).map(|row| render::cell(batch.column(0), row).unwrap())
        });
        assert_eq!(cells.join(" "), rows);
    }
}

#[test]
fn buckets_pair_only_while_they_are_proven_and_the_settings_allow() {
    let mut lake = Lake::new();
    lake.expect(JOIN, "has no current proof", "4 5 6 7");
    lake.prove();
    lake.expect(JOIN, "strategy=sort-merge-bucket units=2", "4 5 6 7");
    lake.settings.set("hive.auto.convert.sortmerge.join", "false").unwrap();
    lake.expect(JOIN, "strategy=bucket-map", "4 5 6 7");
    lake.put("b/p=1/000000_0", "1\n4\n6\n");
    lake.expect(JOIN, "strategy=map", "1 4 5 6 7");
}

#[test]
fn a_filter_prunes_partitions_always_and_buckets_once_they_are_proven() {
    let lake = Lake::new();
    lake.expect("SELECT id FROM a WHERE p = 2", "partitions=0/1", "");
    lake.expect("SELECT id FROM a WHERE id = 6", "buckets=4/4", "6");
    lake.prove();
    lake.expect("SELECT id FROM a WHERE id = 6", "buckets=1/4", "6");
}

#[test]
fn a_grouping_by_a_key_is_dropped_only_if_the_key_holds() {
    let distinct = "SELECT DISTINCT id FROM b ORDER BY id";
    for (odd_ids, is_grouped) in [("5\n7\n9\n", false), ("5\n7\n7\n9\n", true)] {
        let lake = Lake::new();
        lake.put("b/p=1/000001_0", odd_ids);
        lake.prove();
        lake.expect(distinct, "Scan", "4 5 6 7 8 9");
        assert_eq!(lake.plan(distinct).unwrap().explain(false).contains("Aggregate"), is_grouped);
    }
}

#[test]
fn not_even_a_proven_count_is_given_for_a_table_that_fails_the_gate() {
    let lake = Lake::new();
    lake.prove();
    lake.put("a/_delta_log/0.json", "{}");
    let error = lake.plan("SELECT count(*) FROM a").err().unwrap();
    assert!(error.to_string().contains("unsupported-layout"), "{error}");
    assert_eq!(error.kind(), ErrorKind::BadRequest);
}
