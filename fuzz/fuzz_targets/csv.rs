//! Any input is refused, or gives valid arrays of the types that were inferred from it.

#![no_main]

use std::io::Write;

use skep_ingest::{Error, InputOptions, Inputs, Rows, Target};
use skep_runtime::{Classified, ErrorKind, Resources};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
    file.write_all(bytes).unwrap();
    if let Err(error) = load(file.path().display().to_string()) {
        assert_ne!(error.kind(), ErrorKind::Bug, "{error}");
    }
});

fn load(name: String) -> Result<(), Error> {
    let inputs = Inputs::open(&[name], InputOptions::default(), &Resources::new(1, 64 << 20))?;
    let inferred = inputs.infer()?;
    let target = Target { columns: &inferred.columns, fixed: &[], unit: inferred.unit };
    let validate = |Rows { batch, origins }| {
        assert_eq!(batch.num_rows(), origins.len());
        batch.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
        Ok::<_, Error>(())
    };
    inputs.read(target, validate).map(drop)
}
