use super::*;

#[test]
fn reading_makes_no_warehouse() {
    let fixture = Fixture::empty();
    assert!(fixture.warehouse.tables(Some("default")).unwrap().is_empty());
    assert!(matches!(fixture.warehouse.snapshot(&name()), Err(Error::NoSuchTable { .. })));
    assert!(!fixture.warehouse.root().exists());
}

#[test]
fn a_table_laid_over_files_is_external_and_its_files_outlive_it() {
    let fixture = Fixture::empty();
    let theirs = fixture.home.path().join("theirs");
    put(&theirs.join("hour=1/000000_0"), "theirs");
    fixture.create(TableKind::Managed, Some(&theirs)).unwrap();
    assert!(fixture.noticed("is an external table"));
    fixture.drop_table().unwrap();
    assert_eq!(tree(&theirs), ["hour=1/000000_0:theirs"]);
}

#[test]
fn a_managed_location_overlaps_nothing() {
    let fixture = Fixture::filled();
    for place in ["t/inner", "elsewhere/../t/inner", ".skep/inner"] {
        let other = TableName::new("default", "u");
        let created =
            fixture.create_named(other, spec(), TableKind::Managed, Some(&fixture.path(place)));
        assert!(matches!(created, Err(Error::Overlap { .. })), "{place}");
    }
}

#[test]
fn a_script_sees_the_tables_that_it_or_another_process_has_made() {
    let fixture = Fixture::empty();
    let create = |fixture: &Fixture, table: &str, kind, place: &str| {
        fixture.create_named(
            TableName::new("default", table),
            spec(),
            kind,
            Some(&fixture.path(place)),
        )
    };
    let is_refused = |place: &str| match create(&fixture, "new", TableKind::Managed, place) {
        Err(Error::Overlap { other, .. }) => other,
        other => panic!("{place}: {other:?}"),
    };
    for number in 0..12 {
        create(&fixture, &format!("t{number}"), TableKind::Managed, &format!("t{number}")).unwrap();
    }
    fs::create_dir_all(fixture.path("target")).unwrap();
    fs::remove_dir(fixture.path("t3")).unwrap();
    std::os::unix::fs::symlink(fixture.path("target"), fixture.path("t3")).unwrap();

    let _script = fixture.warehouse.hold_directory();
    assert!(is_refused("target/inner").starts_with("table default.t3 "));
    create(&fixture, "own", TableKind::Managed, "deep/own").unwrap();
    assert!(is_refused("deep").starts_with("table default.own "));

    let warehouse = Warehouse::open(fixture.warehouse.root(), Resources::new(1, 0)).unwrap();
    let other = Fixture { warehouse, ..Fixture::empty() };
    create(&other, "theirs", TableKind::Managed, "theirs").unwrap();
    assert!(is_refused("theirs/inner").starts_with("table default.theirs "));

    // A look that is taken while a drop is tried must not lose the table when that fails.
    let own = fixture.warehouse.table(&TableName::new("default", "own")).unwrap();
    let failed = fixture.warehouse.store.write(|rows| {
        rows.delete_table(own.id)?;
        fixture.warehouse.store.forget_places();
        assert!(!rows.places()?.tables_near(&own.location).contains(&own.id));
        Err::<(), _>(Error::DefaultDatabase)
    });
    assert!(failed.is_err() && is_refused("deep").starts_with("table default.own "));
}

#[test]
fn a_table_that_holds_the_warehouse_cannot_be_overwritten() {
    let fixture = Fixture::empty();
    let spec = TableSpec { partition_columns: Vec::new(), ..spec() };
    fixture.create_named(name(), spec, TableKind::External, Some(fixture.home.path())).unwrap();
    let error = fixture.change(|transaction, change| {
        change.writes.push(transaction.stage(&change.before, &[])?);
        Ok(())
    });
    assert!(matches!(error, Err(Error::Overlap { .. })), "{error:?}");
}

#[test]
fn index_tables_follow_a_rename_and_go_with_their_table() {
    let fixture = Fixture::filled();
    let (index, renamed) = (name().index_table("i"), TableName::new("default", "u"));
    fixture.create_named(index.clone(), spec(), TableKind::Index { of: name() }, None).unwrap();
    fixture.alter(|change| {
        change.table = fixture.warehouse.renamed(&change.table, renamed.clone()).unwrap()
    });
    assert_eq!(
        fixture.warehouse.table(&index).unwrap().kind,
        TableKind::Index { of: renamed.clone() }
    );

    let drop = TableChange::drop(fixture.warehouse.table(&renamed).unwrap());
    fixture.warehouse.begin(&[renamed]).unwrap().commit(drop.into()).unwrap();
    assert!(fixture.warehouse.tables(None).unwrap().is_empty());
    assert_eq!(fs::read_dir(fixture.warehouse.root()).unwrap().count(), 1);
}

#[test]
fn a_database_goes_only_with_all_of_its_tables() {
    let fixture = Fixture::empty();
    let users = TableName::new("ods", "users");
    fixture.warehouse.create_database("ods", None, None, Default::default()).unwrap();
    fixture.create_named(users.clone(), spec(), TableKind::Managed, None).unwrap();
    assert!(fixture.path("ods.db/users").is_dir());
    let drop_with = |tables| {
        let change = Change { tables, drop_database: Some("ods".into()), ..Change::default() };
        fixture.warehouse.begin(&[])?.commit(change)
    };
    assert!(matches!(drop_with(Vec::new()), Err(Error::DatabaseNotEmpty(_))));
    drop_with(vec![TableChange::drop(fixture.warehouse.table(&users).unwrap())]).unwrap();
    assert!(!fixture.path("ods.db").exists() && fixture.warehouse.database("ods").is_err());
}

#[test]
fn old_partitions_keep_their_bucket_count_and_their_proofs() {
    let fixture = Fixture::filled();
    fixture.alter(|change| change.table.spec.bucketing = buckets(8));
    fixture.overwrite(&[2, 3], "new").unwrap();
    fixture.alter(|change| change.table.spec.bucketing = buckets(6));
    let snapshot = fixture.snapshot();
    let layouts: Vec<_> =
        snapshot.partitions.iter().map(|partition| partition.bucketing.clone()).collect();
    assert_eq!(layouts, [buckets(2), buckets(8), buckets(8)]);
    assert!(snapshot.files().all(ListedFile::is_placed));
}

#[test]
fn a_dropped_external_partition_is_hidden_and_not_overwritten() {
    let fixture = Fixture::empty();
    put(&fixture.path("t/hour=01/000000_0"), "theirs");
    fixture.create(TableKind::External, None).unwrap();
    fixture.alter(|change| change.drop_partitions.push("hour=01".into()));
    assert!(fixture.partition_names().is_empty());
    assert!(matches!(fixture.overwrite(&[1], "new"), Err(Error::DroppedPartition { .. })));

    let again = NewPartition { values: hour(1), location: None, bucketing: buckets(2) };
    fixture.alter(|change| change.add_partitions.push(again));
    fixture.overwrite(&[1], "new").unwrap();
    assert_eq!(tree(&fixture.path("t")), ["hour=01/000000_0:new", "hour=01/000001_0:new"]);
}

#[test]
fn a_partition_at_its_own_location_is_read_and_never_deleted() {
    let fixture = Fixture::filled();
    let elsewhere = fixture.home.path().join("elsewhere");
    put(&elsewhere.join("000000_0"), "theirs");
    let location = Some(Location::local(&elsewhere));
    fixture.alter(|change| {
        change.add_partitions.push(NewPartition { values: hour(0), location, bucketing: None })
    });
    let snapshot = fixture.snapshot();
    assert_eq!((snapshot.partitions[0].files.len(), &snapshot.partitions[0].bucketing), (1, &None));
    fixture.alter(|change| change.drop_partitions = vec!["hour=0".into(), "hour=1".into()]);
    assert_eq!(fixture.partition_names(), ["hour=2"]);
    assert_eq!(tree(&elsewhere), ["000000_0:theirs"]);
}
