//! What goes wrong inside a format, before it is tied to a file.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::{error, io};

use arrow::error::ArrowError;
use orc_rust::error::OrcError;
use parquet::errors::ParquetError;

use crate::{Error, Location};

pub type Outcome<T> = Result<T, Fault>;

#[derive(Debug)]
pub enum Fault {
    Damaged(String),
    /// It is beyond skep, and need not be damaged.
    Unsupported(String),
    Mismatch(String),
    /// A value would change.
    Refused(String),
    /// A panic in skep's own code.
    Bug(String),
    Io(io::Error),
    Storage(Box<Error>),
}

impl Fault {
    #[cold]
    pub fn damaged(cause: impl Display) -> Self {
        Self::Damaged(cause.to_string())
    }

    #[cold]
    pub fn cut_short() -> Self {
        Self::damaged("its data ends before the rows that it declares")
    }

    pub fn in_column(self, name: &str) -> Self {
        self.prefixed(&format!("in column `{name}`"))
    }

    pub fn prefixed(self, place: &str) -> Self {
        match self {
            Self::Damaged(cause) => Self::Damaged(format!("{place}, {cause}")),
            Self::Mismatch(cause) => Self::Mismatch(format!("{place}, {cause}")),
            Self::Refused(cause) => Self::Refused(format!("{place}, {cause}")),
            other => other,
        }
    }

    /// Reads of the file itself fail as [`Self::Storage`], so `Io` here is a decompressor's.
    pub fn reading(self, location: &Location) -> Error {
        match self {
            Self::Damaged(cause) => Error::damaged(location, cause),
            Self::Io(cause) => Error::damaged(location, cause),
            Self::Unsupported(cause) => Error::Unsupported { location: location.clone(), cause },
            Self::Bug(cause) => Error::Bug { location: location.clone(), cause },
            Self::Mismatch(cause) => Error::SchemaMismatch { location: location.clone(), cause },
            Self::Refused(cause) => {
                Error::Unrepresentable { place: format!("cannot read {location}"), cause }
            }
            Self::Storage(error) => *error,
        }
    }

    pub fn writing(self, file: impl Display) -> Error {
        match self {
            Self::Io(cause) => Error::io("write", file)(cause),
            // The file is in staging, where its name means nothing to the user.
            Self::Refused(cause) => {
                Error::Unrepresentable { place: "cannot store a row".into(), cause }
            }
            Self::Damaged(cause)
            | Self::Bug(cause)
            | Self::Unsupported(cause)
            | Self::Mismatch(cause) => {
                Error::Unrepresentable { place: format!("cannot write {file}"), cause }
            }
            Self::Storage(error) => *error,
        }
    }

    fn external(cause: Box<dyn error::Error + Send + Sync>) -> Self {
        cause.downcast().map_or_else(Self::damaged, |cause| Self::Io(*cause))
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Storage(Box::new(error))
    }
}

impl From<skep_layout::Error> for Fault {
    fn from(error: skep_layout::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

impl From<ParquetError> for Fault {
    fn from(error: ParquetError) -> Self {
        match error {
            ParquetError::External(cause) => Self::external(cause),
            ParquetError::General(cause) | ParquetError::EOF(cause) => Self::Damaged(cause),
            ParquetError::NYI(cause) => Self::Unsupported(cause),
            other => Self::damaged(other),
        }
    }
}

impl From<ArrowError> for Fault {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::ParquetError(cause) => Self::Damaged(cause),
            other => Self::damaged(other),
        }
    }
}

impl From<OrcError> for Fault {
    fn from(error: OrcError) -> Self {
        Self::damaged(error)
    }
}

impl From<prost::DecodeError> for Fault {
    fn from(error: prost::DecodeError) -> Self {
        Self::damaged(error)
    }
}

thread_local! {
    static GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Runs skep's own decoder, which should panic on no input. If it does, the file is not to blame.
pub fn guarded<T>(decode: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    caught(decode).unwrap_or_else(|cause| Err(Fault::Bug(cause)))
}

/// Runs code of the Parquet or ORC crate, for which a panic is one way to report a damaged file.
pub fn foreign<T>(decode: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    let damaged = |cause| Err(Fault::Damaged(format!("its contents do not decode ({cause})")));
    caught(decode).unwrap_or_else(damaged)
}

/// Gives the text of a panic, and prints nothing.
pub fn caught<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !GUARDED.get() {
                report(panic);
            }
        }));
    });
    let outer = GUARDED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    GUARDED.set(outer);
    result.map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default().to_owned()
    })
}

#[cfg(test)]
mod tests {
    use skep_runtime::{Classified, ErrorKind};

    use super::*;

    #[test]
    fn only_a_panic_in_another_crate_counts_against_the_file() {
        let error = |outcome: Outcome<()>| outcome.unwrap_err().reading(&Location::local("/f"));
        let own = error(guarded(|| panic!("index out of bounds")));
        assert!(own.kind() == ErrorKind::Bug && !own.is_unreadable());
        assert!(own.to_string().contains("(index out of bounds). This is a bug in skep"), "{own}");
        assert!(error(guarded(|| foreign(|| panic!("bad page")))).is_unreadable());
    }
}
