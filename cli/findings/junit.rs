//! JUnit XML: a suite for each table, and a case for each finding.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use skep_engine::check::{CheckedTable, Severity};

use super::Audit;
use super::human::details;
use crate::terminal::one_line;

pub fn render(audit: &Audit) -> io::Result<String> {
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let counts =
        [audit.total(cases), audit.count(Severity::Error), audit.failures().count() as u64];
    element(&mut xml, "testsuites", "skep check", counts)
        .write_inner_content(|xml| audit.tables.iter().try_for_each(|table| suite(xml, table)))?;
    Ok(String::from_utf8_lossy(&xml.into_inner()).into_owned() + "\n")
}

type Xml = Writer<Vec<u8>>;

fn cases(table: &CheckedTable) -> u64 {
    (table.findings.len() + table.failures.len()).max(1) as u64
}

fn element<'a>(
    xml: &'a mut Xml,
    tag: &'a str,
    name: &str,
    counts: [u64; 3],
) -> quick_xml::ElementWriter<'a, Vec<u8>> {
    let counts = counts.map(|count| count.to_string());
    let counts = ["tests", "failures", "errors"].into_iter().zip(counts.iter().map(String::as_str));
    xml.create_element(tag).with_attribute(("name", name)).with_attributes(counts)
}

fn suite(xml: &mut Xml, table: &CheckedTable) -> io::Result<()> {
    let name = legal(&table.name.to_string());
    let errors = table.findings.iter().filter(|finding| finding.is_error()).count() as u64;
    let case = |xml: &mut Xml, title: &str, tag: &str, attributes: &[(&str, &str)], body: &str| {
        let case = xml
            .create_element("testcase")
            .with_attributes([("classname", &*name), ("name", title)]);
        case.write_inner_content(|xml| {
            let inner = xml.create_element(tag).with_attributes(attributes.iter().copied());
            inner.write_text_content(BytesText::new(body)).map(drop)
        })
        .map(drop)
    };
    element(xml, "testsuite", &name, [cases(table), errors, table.failures.len() as u64])
        .write_inner_content(|xml| {
            for finding in &table.findings {
                let (rule, message) = (finding.rule.name, legal(&finding.message));
                let title = legal(&format!(
                    "{rule} {} {}",
                    finding.place(),
                    finding.constraint.as_deref().unwrap_or_default()
                ));
                let body = details(finding)
                    .fold(message.clone(), |body, line| body + "\n" + &legal(&line));
                match finding.severity {
                    Severity::Error => case(
                        xml,
                        title.trim_end(),
                        "failure",
                        &[("type", rule), ("message", &message)],
                        &body,
                    )?,
                    Severity::Warning => {
                        case(xml, title.trim_end(), "system-out", &[], &format!("warning: {body}"))?
                    }
                }
            }
            for failure in table.failures.iter().map(|failure| legal(failure)) {
                case(xml, "could not check", "error", &[("message", &failure)], &failure)?;
            }
            if table.findings.is_empty() && table.failures.is_empty() {
                case(xml, "check", "system-out", &[], "no findings")?;
            }
            Ok(())
        })?;
    Ok(())
}

/// XML has no way to write most control characters, nor these two.
fn legal(text: &str) -> String {
    one_line(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
