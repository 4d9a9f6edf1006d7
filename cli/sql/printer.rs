//! Where results go: standard output, or a file that appears whole or not at all.

use std::fs::File;
use std::io::{self, IsTerminal, Seek, Write};
use std::sync::Arc;

use skep_runtime::Resources;
use skep_storage::Error::Io;

use crate::output::Destination;
use crate::{Error, Result, terminal};

/// Takes the text of results.
#[derive(Clone)]
pub enum Printer {
    Stdout,
    File(Arc<File>),
}

impl Printer {
    pub fn print(&self, text: &str) -> Result<()> {
        match self {
            Self::Stdout => terminal::print(text),
            Self::File(file) => (&**file).write_all(text.as_bytes()).map_err(Error::Output),
        }
    }

    /// Ends with exactly one line break.
    pub fn print_lines(&self, text: &str) -> Result<()> {
        self.print(&format!("{}\n", text.trim_end_matches('\n')))
    }

    pub fn is_terminal(&self) -> bool {
        matches!(self, Self::Stdout) && io::stdout().is_terminal()
    }
}

/// Gives `write` a file, and passes that on only if all goes well.
pub fn write_whole(
    destination: Destination,
    resources: &Resources,
    write: impl FnOnce(Arc<File>) -> Result<()>,
) -> Result<()> {
    let mut stream: Box<dyn Write> = match destination {
        Destination::File(draft) => {
            let file = File::create(draft.path()).map_err(|cause| Io {
                action: "write",
                place: draft.path().display().to_string(),
                cause,
            })?;
            write(file.into())?;
            return Ok(draft.publish()?);
        }
        Destination::Stream(path) => Box::new(File::create(path).map_err(Error::Output)?),
        Destination::Stdout => Box::new(io::stdout()),
    };
    let mut file = Arc::new(resources.spill_file()?);
    write(file.clone())?;
    file.rewind()
        .and_then(|()| io::copy(&mut file, &mut stream))
        .and_then(|_| stream.flush())
        .map_err(Error::Output)
}
