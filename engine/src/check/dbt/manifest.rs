//! The tests in a `manifest.json`, where dbt has resolved every name.

use serde_json::Value;

use super::{Relation, Test};

pub(super) fn tests(manifest: &Value) -> Vec<Test> {
    let nodes = manifest["nodes"].as_object().into_iter().flat_map(|nodes| nodes.values());
    let disabled = manifest["disabled"]
        .as_object()
        .into_iter()
        .flat_map(|all| all.values())
        .map(|versions| &versions[0]);
    nodes
        .chain(disabled)
        .filter(|node| node["resource_type"] == "test")
        .map(|node| test(manifest, node))
        .collect()
}

fn test(manifest: &Value, node: &Value) -> Test {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let arguments = &node["test_metadata"]["kwargs"];
    let used: Vec<_> = node["depends_on"]["nodes"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect();
    // A source's test has no attached node, and names its source as `source('raw', 'users')`.
    let is_tested = |id: &&str| {
        let names: Vec<_> = arguments["model"]
            .as_str()
            .unwrap_or_default()
            .split(['\'', '"'])
            .skip(1)
            .step_by(2)
            .collect();
        id.starts_with("source.") && id.ends_with(&format!(".{}", names.join(".")))
    };
    let tested = node["attached_node"].as_str().or(used.iter().copied().find(is_tested));
    let parent = used.iter().copied().find(|id| Some(*id) != tested).or(tested);
    let relation = |id: &str| {
        let node = Some(&manifest["nodes"][id])
            .filter(|node| !node.is_null())
            .unwrap_or(&manifest["sources"][id]);
        let locations = [
            &node["config"]["location"],
            &node["external"]["location"],
            &node["meta"]["external_location"],
        ];
        let name = ["alias", "identifier", "name"].iter().find_map(|key| text(&node[key]))?;
        Some(Relation {
            schema: text(&node["schema"]),
            name,
            location: locations.into_iter().find_map(text),
        })
    };
    Test {
        name: text(&node["name"]).unwrap_or_default(),
        kind: text(&node["test_metadata"]["name"]).unwrap_or_default(),
        of: tested.and_then(relation).unwrap_or_default(),
        parent: parent.and_then(relation),
        arguments: arguments.clone(),
        config: node["config"].clone(),
    }
}
