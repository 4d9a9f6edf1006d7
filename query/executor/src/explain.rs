//! A plan as the text of EXPLAIN.

use std::fmt::Write;

use super::operators::Node;

/// An operator on each line, its inputs indented below it. What it says of itself follows a `|`.
pub fn render(node: &Node, depth: usize, has_run: bool, text: &mut String) {
    if node.title.is_empty() {
        return node.inputs.iter().for_each(|input| render(input, depth, has_run, text));
    }
    let indent = "  ".repeat(depth);
    let rows = if has_run { format!(" rows_out={}", node.rows()) } else { String::new() };
    let _ = writeln!(text, "{indent}{}{rows}", node.title);
    for remark in node.remarks.iter().chain(&node.details(has_run)) {
        let _ = writeln!(text, "{indent}| {remark}");
    }
    let has_run = has_run && node.counted_inputs();
    node.inputs.iter().for_each(|input| render(input, depth + 1, has_run, text));
}
