//! Notices, errors and progress on stderr, and text that is safe to show.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use indicatif::{HumanCount, MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use skep_runtime::{Observer, ProgressSink};

use crate::{Error, Result};

pub const ERROR: Style = AnsiColor::Red.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();

/// Spells out control characters, which could move the cursor or retitle a window, and the
/// marks that reverse text. Line breaks and tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let spell = |c: char| if is_unsafe(c) { c.escape_default().to_string() } else { c.into() };
    Cow::Owned(text.chars().map(spell).collect())
}

/// A file's name can hold a line break, and must not pass for a line of a report.
pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n")
}

/// Writes a result to stdout. It is made [`printable`] for a terminal, and is exact otherwise.
pub fn print(text: &str) -> Result<()> {
    let text = if io::stdout().is_terminal() { printable(text) } else { text.into() };
    print_raw(text.as_bytes())
}

/// Like [`print`], ending with exactly one line break.
pub fn print_lines(text: &str) -> Result<()> {
    print(&format!("{}\n", text.trim_end_matches('\n')))
}

pub fn print_raw(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).map_err(Error::Output)
}

pub fn error(error: &impl Display) {
    to_stderr(format_args!("{ERROR}error:{ERROR:#} {}", printable(&error.to_string())));
}

/// `1 row`, `1,024 rows`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

/// A closed stderr must not fail the work that it would have reported on.
fn to_stderr(line: impl Display) {
    let _unheard = writeln!(anstream::stderr().lock(), "{line}");
}

pub struct Terminal {
    quiet: bool,
    bars: Option<MultiProgress>,
}

impl Terminal {
    pub fn new(quiet: bool) -> Self {
        Self { quiet, bars: (!quiet && io::stderr().is_terminal()).then(MultiProgress::new) }
    }

    pub fn trace(&self, text: &str) {
        self.line(one_line(text));
    }

    fn line(&self, line: impl Display) {
        match &self.bars {
            Some(bars) => bars.suspend(|| to_stderr(line)),
            None if self.quiet => {}
            None => to_stderr(line),
        }
    }
}

impl Observer for Terminal {
    fn notice(&self, text: &str) {
        self.line(format_args!("{WARNING}notice:{WARNING:#} {}", printable(text)));
    }

    fn status(&self, text: &str) {
        self.line(printable(text));
    }

    fn progress(&self, label: &str, total_bytes: Option<u64>) -> Option<Box<dyn ProgressSink>> {
        let bars = self.bars.as_ref()?;
        let (bar, template) = match total_bytes {
            Some(total) => (
                ProgressBar::new(total),
                "{prefix} {wide_bar} {msg}, {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left",
            ),
            None => {
                (ProgressBar::no_length(), "{prefix} {spinner} {msg}, {bytes}, {bytes_per_sec}")
            }
        };
        let bar = (bar.with_style(ProgressStyle::with_template(template).ok()?))
            .with_prefix(printable(label).into_owned())
            .with_message(counted(0, "row"))
            .with_finish(ProgressFinish::AndClear);
        let bar = bars.add(bar);
        bar.enable_steady_tick(Duration::from_millis(200));
        Some(Box::new(Bar { bar, rows: AtomicU64::new(0) }))
    }
}

struct Bar {
    bar: ProgressBar,
    rows: AtomicU64,
}

impl ProgressSink for Bar {
    fn advance(&self, rows: u64, bytes: u64) {
        let rows = self.rows.fetch_add(rows, Ordering::Relaxed) + rows;
        self.bar.set_message(counted(rows, "row"));
        self.bar.inc(bytes);
    }
}
