//! The tests in a properties file, such as `schema.yml`.

use itertools::Itertools;
use serde_json::{Map, Value};

use super::{Relation, Test};

/// Older projects write these beside the arguments, and not under `config`.
const CONFIG: [&str; 6] = ["severity", "where", "enabled", "error_if", "warn_if", "fail_calc"];

pub(super) fn tests(file: &Value) -> Vec<Test> {
    let mut relations = Vec::new();
    for node in ["models", "seeds", "snapshots"].iter().flat_map(|kind| items(&file[kind])) {
        let name = node["config"]["alias"].as_str().or(node["name"].as_str()).unwrap_or_default();
        relations.push((
            vec![text(&node["name"])],
            node,
            Relation { name: name.to_owned(), ..Relation::default() },
        ));
    }
    for (source, node) in items(&file["sources"])
        .flat_map(|source| items(&source["tables"]).map(move |node| (source, node)))
    {
        let name =
            node["identifier"].as_str().or(node["name"].as_str()).unwrap_or_default().to_owned();
        let schema = source["schema"].as_str().or(source["name"].as_str()).map(str::to_owned);
        relations.push((
            vec![text(&source["name"]), text(&node["name"])],
            node,
            Relation { schema, name, location: None },
        ));
    }
    // `ref('model')`, `ref('package', 'model')` or `source('source', 'table')`, which may be another file's.
    let referred = |call: &str| {
        let names = call.split(['\'', '"']).skip(1).step_by(2).map(str::to_owned).collect_vec();
        let is_source = call.trim_start_matches(['{', ' ']).starts_with("source");
        let key = &names[if is_source { 0 } else { names.len().checked_sub(1)? }..];
        let known =
            relations.iter().find(|(own, ..)| own == key).map(|(.., relation)| relation.clone());
        known.or_else(|| {
            Some(Relation {
                schema: names.first().filter(|_| is_source).cloned(),
                name: names.last()?.clone(),
                location: None,
            })
        })
    };
    let mut tests = Vec::new();
    for (key, node, relation) in &relations {
        let holders = [(*node, None)]
            .into_iter()
            .chain(items(&node["columns"]).map(|column| (column, column["name"].as_str())));
        for (holder, column) in holders {
            for written in items(&holder["data_tests"]).chain(items(&holder["tests"])) {
                let mut test = test(written, column, &key.join("_"), relation.clone());
                test.parent = test.arguments["to"].as_str().and_then(referred);
                tests.push(test);
            }
        }
    }
    tests
}

/// A test is a name, a name with its settings below it, or settings with a `test_name`.
fn test(written: &Value, column: Option<&str>, model: &str, of: Relation) -> Test {
    let (kind, settings) = match written.as_object() {
        Some(settings) if settings.contains_key("test_name") => {
            (text(&written["test_name"]), written)
        }
        Some(named) => named
            .iter()
            .next()
            .map_or((String::new(), &Value::Null), |(kind, settings)| (kind.clone(), settings)),
        None => (text(written), &Value::Null),
    };
    let members = |value: &Value| value.as_object().cloned().unwrap_or_default();
    let (mut config, mut arguments): (Map<_, _>, Map<_, _>) =
        members(settings).into_iter().partition(|(key, _)| CONFIG.contains(&key.as_str()));
    config.extend(members(&settings["config"]));
    arguments.extend(members(&settings["arguments"]));
    arguments.extend(column.map(|name| ("column_name".to_owned(), name.into())));
    let (kind, arguments) =
        (kind.rsplit('.').next().unwrap_or_default().to_owned(), Value::from(arguments));
    let columns = arguments["column_name"]
        .as_str()
        .into_iter()
        .chain(items(&arguments["combination_of_columns"]).filter_map(Value::as_str));
    let name = settings["name"]
        .as_str()
        .map_or_else(|| [&kind, model].into_iter().chain(columns).join("_"), str::to_owned);
    Test { name, kind, of, parent: None, arguments, config: config.into() }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
