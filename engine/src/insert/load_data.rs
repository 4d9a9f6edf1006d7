//! `LOAD DATA`. Hive moves the files in unread; skep reads them, so the table's claims stay true.

use std::slice;

use skep_hiveql::LoadData;
use skep_ingest::{InputOptions, Inputs};
use skep_layout::{Format, ReadOptions};
use skep_metastore::{Change, Snapshot, TableChange};
use skep_storage::format::{FileReader, Scan, sniff};
use skep_writer::{Intake, Mode, Request};

use crate::load::{self, retry, write};
use crate::{Result, Session};

/// A batch's sequence holds its place in the file in this many low bits.
const BATCH_BITS: u32 = 32;

pub(crate) fn load_data(session: &Session, load: &LoadData) -> Result<()> {
    let name = session.writable_table(&session.resolve(&load.name))?.name;
    let transaction = session.warehouse().begin(slice::from_ref(&name))?;
    let table = session.writable_table(&name)?;
    let mode = if load.overwrite { Mode::Overwrite } else { Mode::Append };
    let mut request = write::request(session, &table, &load.partition, mode)?;
    request.duplicates = write::stated_duplicates(session);
    let inputs =
        Inputs::open(slice::from_ref(&load.path), InputOptions::default(), session.resources())?;
    let fixed: Vec<_> = load
        .partition
        .iter()
        .filter_map(|given| Some((given.column.clone(), given.value.clone()?)))
        .collect();
    let levels: Vec<_> =
        table.spec.partition_columns.iter().map(|column| column.name.clone()).collect();
    let id = retry::of_statement(session, || Ok(inputs.fingerprint(&fixed, &levels)?))?;
    let Some(landed) = retry::landed_partitions(session, &table, id.as_ref())? else {
        return Ok(());
    };
    request.landed = landed;
    let mut change = TableChange::of(write::snapshot(session, &table, slice::from_ref(&request))?);
    let format = table.spec.effective_format()?;
    let intake = match is_own_text(&format, &inputs)? {
        true => read_own_text(session, &inputs, &format, &change.before, request)?,
        false => load::read(session, &inputs, &change.before, request, None)?.0,
    };
    let plan = intake.finish().map_err(|error| error.locate(|origin| inputs.describe(origin)))?;
    write::stage(plan, mode, &transaction)?.add_to(&mut change);
    write::admit(session, &mut change, false)?;
    session.commit(
        transaction,
        Change { load: id, ..write::from_inputs(change, slice::from_ref(&load.path), &inputs) },
    )
}

/// Text that is loaded into a text table is in that table's row format, as in Hive.
fn is_own_text(format: &Format, inputs: &Inputs) -> Result<bool> {
    let (Format::Text(_), Some(first)) = (format, inputs.locations().next()) else {
        return Ok(false);
    };
    Ok(matches!(sniff(&first.open(None)?)?, Format::Text(_)))
}

#[expect(clippy::disallowed_methods, reason = "an input is no table")]
fn read_own_text<'a>(
    session: &Session,
    inputs: &Inputs,
    format: &Format,
    snapshot: &'a Snapshot,
    request: Request,
) -> Result<Intake<'a>> {
    let columns = request.columns(&snapshot.table.spec);
    let names = columns.iter().map(|column| &column.name);
    let scan = Scan { strict: true, ..Scan::new(names, request.unit) };
    let options = ReadOptions::of(&snapshot.table.spec)?.into();
    let intake = Intake::new(snapshot, request, session.resources())?;
    let files: Vec<_> = inputs.locations().zip(0_u64..).collect();
    session.resources().run_units(files, |(location, file)| -> Result<()> {
        let batches = FileReader::open(location, None, format, &columns)?
            .with_options(&options)
            .scan(&scan)?;
        for (batch, sequence) in batches.zip(file << BATCH_BITS..) {
            intake.add(sequence, &batch?)?;
        }
        Ok(())
    })?;
    Ok(intake)
}
