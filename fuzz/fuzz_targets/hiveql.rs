//! Any script is parsed or refused, and a table's printed definition parses back to itself.

#![no_main]

use skep_hiveql::{Statement, Variables, is_complete, parse_script, parse_statement, print};
use skep_layout::{DEFAULT_DATABASE, TableSpec};

libfuzzer_sys::fuzz_target!(|script: &str| {
    is_complete(script);
    match parse_script(script, &Variables::default()) {
        Err(error) => assert!(!error.to_string().is_empty()),
        Ok(statements) => {
            for (spec, printed) in statements.iter().filter_map(|located| table(&located.statement))
            {
                let reparsed =
                    parse_statement(&printed).unwrap_or_else(|error| panic!("{printed}\n{error}"));
                let (again, _) = table(&reparsed).unwrap_or_else(|| panic!("refused: {printed}"));
                assert_eq!(again.columns, spec.columns, "{printed}");
                assert_eq!(again.partition_columns, spec.partition_columns, "{printed}");
                assert_eq!(again.bucketing, spec.bucketing, "{printed}");
                assert_eq!(again.constraints, spec.constraints, "{printed}");
                assert_eq!(
                    again.effective_format().ok(),
                    spec.effective_format().ok(),
                    "{printed}"
                );
            }
        }
    }
});

fn table(statement: &Statement) -> Option<(TableSpec, String)> {
    let Statement::CreateTable(create) = statement else { return None };
    let name = create.name.resolve(DEFAULT_DATABASE);
    let spec = create.definition.spec(&name, DEFAULT_DATABASE, create.external).ok()?;
    name.validate().and(spec.validate()).ok()?;
    let printed = print::create_table(&name, &spec, create.external, None);
    Some((spec, printed))
}
