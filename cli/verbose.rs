//! `--verbose`: a line for each phase, file and request as it ends, with the time that it took.

use std::fmt::{self, Write};
use std::sync::Arc;
use std::time::Instant;

use tracing::field::Field;
use tracing::span::{Attributes, Id};
use tracing::{Metadata, Subscriber};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, registry};

use crate::terminal::Terminal;

pub fn start(terminal: Arc<Terminal>) {
    registry().with(Timings { terminal, started: Instant::now() }).init();
}

struct Timings {
    terminal: Arc<Terminal>,
    started: Instant,
}

struct Opened {
    at: Instant,
    text: String,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Timings {
    /// Other crates trace HTTP headers, among them credentials.
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        metadata.target().starts_with("skep")
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut text = attributes.metadata().name().to_owned();
        attributes.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            _ = write!(text, " {field}={value:?}");
        });
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(Opened { at: Instant::now(), text });
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        let opened = context.span(&id).and_then(|span| span.extensions_mut().remove());
        let Some(Opened { at, text }) = opened else { return };
        let start = (at - self.started).as_secs_f64();
        let millis = at.elapsed().as_secs_f64() * 1e3;
        self.terminal.trace(&format!("[{start:8.3} s] {millis:9.2} ms  {text}"));
    }
}
