//! Why a command could not run, and what to do about it.

use std::fmt::Display;
use std::io;
use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A reason that work could not be done. Damage to evidence is a finding, never an `Error`.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    hint: Option<String>,
    #[source]
    cause: Option<io::Error>,
}

impl Error {
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), hint: None, cause: None }
    }

    /// Adds the next step for the user.
    pub fn hint(mut self, hint: impl Display) -> Self {
        self.hint = Some(hint.to_string());
        self
    }

    /// The message and its cause, on one line.
    pub fn in_full(&self) -> String {
        self.cause.as_ref().map_or(self.to_string(), |cause| format!("{self}: {cause}"))
    }

    pub fn next_step(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.cause.as_ref().map(io::Error::kind)
    }

    fn io(message: impl Display, cause: io::Error) -> Self {
        use io::ErrorKind::*;
        let hint = match cause.kind() {
            NotFound => Some("check the path"),
            PermissionDenied => Some("check its owner and mode, or run as a user who has access"),
            NotADirectory => Some("name a folder, not a file"),
            ReadOnlyFilesystem => Some("name a writable place, such as a mounted volume"),
            StorageFull | QuotaExceeded | FileTooLarge => {
                Some("make room and run again; everything acknowledged so far is safe")
            }
            _ => None,
        };
        Self { message: message.to_string(), hint: hint.map(String::from), cause: Some(cause) }
    }
}

/// For writes to the standard streams, which have no path to name.
impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self::io("cannot write the output", cause)
    }
}

pub trait IoContext<T> {
    /// Turns an I/O error into "cannot `verb` `path`".
    fn cannot(self, verb: &str, path: impl AsRef<Path>) -> Result<T>;

    /// Like [`cannot`](Self::cannot), but a file that does not exist is `None`.
    fn unless_absent(self, verb: &str, path: impl AsRef<Path>) -> Result<Option<T>>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, verb: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| Error::io(format!("cannot {verb} {}", path.as_ref().display()), cause))
    }

    fn unless_absent(self, verb: &str, path: impl AsRef<Path>) -> Result<Option<T>> {
        use io::ErrorKind::{NotADirectory, NotFound};
        match self {
            Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => Ok(None),
            other => other.map(Some).cannot(verb, path),
        }
    }
}
