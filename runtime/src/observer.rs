//! How work tells of itself: notices and progress.

/// Hears what is going on. Libraries never print; the command line implements this.
pub trait Observer: Send + Sync {
    fn notice(&self, _text: &str) {}

    /// The closing line of a statement that took rows away.
    fn status(&self, _text: &str) {}

    /// Work begins. It ends when the sink is dropped.
    fn progress(&self, _label: &str, _total_bytes: Option<u64>) -> Option<Box<dyn ProgressSink>> {
        None
    }
}

pub trait ProgressSink: Send + Sync {
    fn advance(&self, rows: u64, bytes: u64);
}

pub(crate) struct Silent;

impl Observer for Silent {}

/// One piece of work under way.
pub struct Progress {
    pub(crate) sink: Option<Box<dyn ProgressSink>>,
    pub(crate) _span: tracing::Span,
}

impl Progress {
    pub fn advance(&self, rows: u64, bytes: u64) {
        if let Some(sink) = &self.sink {
            sink.advance(rows, bytes);
        }
    }
}
