//! Primary and foreign keys, which the metastore keeps as one record for each column.

use std::collections::BTreeMap;

use hive_metastore as thrift;
use skep_layout::{Constraint, ConstraintKind, TableName};

use crate::Result;
use crate::client::text;
use crate::records::string;
use crate::thrift::Thrift;

impl Thrift {
    /// No metastore enforces or checks a key, whatever its flags say.
    pub(crate) fn keys_of(&self, table: &TableName) -> Result<Vec<Constraint>> {
        let claim = |name, kind, rely: Option<bool>| Constraint {
            name: string(name).to_lowercase(),
            kind,
            columns: Vec::new(),
            enabled: false,
            validated: false,
            rely: rely.unwrap_or_default(),
        };
        let (mut primary, mut foreign) = (self.primary_key(table)?, self.foreign_keys(table)?);
        let mut keys = BTreeMap::new();
        primary.sort_by_key(|part| part.key_seq);
        for part in &primary {
            let key = keys.entry(&part.pk_name).or_insert_with(|| {
                claim(&part.pk_name, ConstraintKind::PrimaryKey, part.rely_cstr)
            });
            key.columns.push(string(&part.column_name).to_lowercase());
        }
        // Hive 2.3 repeats each column for every column of the parent's key.
        foreign.sort_by_key(|part| (part.fk_name.clone(), part.key_seq));
        foreign.dedup_by_key(|part| (part.fk_name.clone(), part.key_seq));
        for part in &foreign {
            let parent = TableName::new(&string(&part.pktable_db), &string(&part.pktable_name));
            let kind = ConstraintKind::ForeignKey { parent, parent_columns: Vec::new() };
            let key = keys
                .entry(&part.fk_name)
                .or_insert_with(|| claim(&part.fk_name, kind, part.rely_cstr));
            key.columns.push(string(&part.fkcolumn_name).to_lowercase());
            if let ConstraintKind::ForeignKey { parent_columns, .. } = &mut key.kind {
                parent_columns.push(string(&part.pkcolumn_name).to_lowercase());
            }
        }
        Ok(keys.into_values().collect())
    }

    pub(crate) fn add_key(&self, table: &TableName, key: &Constraint) -> Result<()> {
        let some = |value: &str| Some(text(value));
        let columns = (1..).zip(&key.columns);
        let ConstraintKind::ForeignKey { parent, parent_columns } = &key.kind else {
            let part = |(position, column): (i32, &String)| thrift::SqlPrimaryKey {
                table_db: some(&table.database),
                table_name: some(&table.table),
                column_name: some(column),
                key_seq: Some(position),
                pk_name: some(&key.name),
                enable_cstr: Some(false),
                validate_cstr: Some(false),
                rely_cstr: Some(key.rely),
            };
            return self.add_primary_key(columns.map(part).collect());
        };
        let part = |((position, column), parent_column): ((i32, &String), &String)| {
            thrift::SqlForeignKey {
                pktable_db: some(&parent.database),
                pktable_name: some(&parent.table),
                pkcolumn_name: some(parent_column),
                fktable_db: some(&table.database),
                fktable_name: some(&table.table),
                fkcolumn_name: some(column),
                key_seq: Some(position),
                update_rule: Some(0),
                delete_rule: Some(0),
                fk_name: some(&key.name),
                pk_name: None,
                enable_cstr: Some(false),
                validate_cstr: Some(false),
                rely_cstr: Some(key.rely),
            }
        };
        self.add_foreign_key(columns.zip(parent_columns).map(part).collect())
    }
}
