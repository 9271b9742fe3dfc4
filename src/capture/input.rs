//! An input's bytes as UTF-8, and its JSON values.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use rustix::event::{PollFd, PollFlags, poll};

use super::framer::{Chunk, Framer, MAX_EVENT_BYTES, Piece};
use crate::error::{Error, IoContext, Result};
use crate::import::Document;
use crate::json::Json;

const READ_BYTES: usize = 256 << 10;

/// Ends the reading of input, from a signal handler or another thread.
#[derive(Clone)]
pub struct Stop(Arc<(PipeReader, PipeWriter)>);

impl Stop {
    pub fn new() -> io::Result<Self> {
        io::pipe().map(|ends| Self(ends.into()))
    }

    /// Writing a byte here stops the reading.
    pub fn trigger(&self) -> io::Result<PipeWriter> {
        self.0.1.try_clone()
    }

    pub fn now(&self) {
        _ = (&self.0.1).write(&[0]);
    }
}

pub struct Input {
    /// What to call it in messages.
    pub name: PathBuf,
    /// Whether it can be read again, as a file can and a pipe cannot.
    pub is_file: bool,
    file: File,
}

impl Input {
    pub fn stdin() -> Result<Self> {
        let name = PathBuf::from("stdin");
        let file = io::stdin().as_fd().try_clone_to_owned().cannot("read", &name)?.into();
        Ok(Self { name, is_file: false, file })
    }

    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).cannot("open", path)?;
        Ok(Self {
            name: path.into(),
            is_file: file.metadata().cannot("read", path)?.is_file(),
            file,
        })
    }

    pub fn path(&self) -> Option<&Path> {
        self.is_file.then_some(&self.name)
    }

    /// Hands over pieces as they arrive, until the input ends or `emit` returns false. `progress`
    /// hears of the bytes read.
    pub fn read(
        &self,
        stop: &Stop,
        progress: &(dyn Fn(u64) + Sync),
        mut emit: impl FnMut(Chunk) -> bool,
    ) -> Result<()> {
        let mut stopped = false;
        let raw = Stoppable { file: &self.file, stop, stopped: &mut stopped, progress };
        let bytes: Box<dyn Read> =
            match self.name.extension().is_some_and(|extension| extension == "zst") {
                true => Box::new(zstd::Decoder::new(raw).cannot("decompress", &self.name)?),
                false => Box::new(raw),
            };
        let mut text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let (mut framer, mut buffer) = (Framer::new(1), vec![0; READ_BYTES]);
        let mut is_first = true;
        let ended = loop {
            match text.read(&mut buffer) {
                Ok(count) if std::mem::take(&mut is_first) && is_opaque(&buffer[..count]) => {
                    return Err(Error::new(format!("{} is compressed, or is UTF-16 without a byte-order mark", self.name.display()))
                        .hint("pipe it in through zcat, zstdcat or iconv; a file that ends in .zst is read as it is"));
                }
                Ok(count @ 1..) if framer.push(&buffer[..count]).is_none_or(&mut emit) => {}
                other => break other,
            }
        };
        drop(text);
        // The rest of a file is still there, so a value that was half read is no loss.
        if stopped && self.is_file {
            return Err(Error::new(format!("stopped before the end of {}", self.name.display()))
                .hint("run it again to add the rest"));
        }
        emit(framer.finish());
        ended.map(drop).cannot("read to the end of", &self.name)
    }
}

/// Stored as unparsed lines, such input would be unreadable, and its secrets would go unseen.
fn is_opaque(start: &[u8]) -> bool {
    // The decoder's first read may give no more than three bytes.
    let openings: [&[u8]; 9] =
        [b"\x1f\x8b", b"(\xb5/", b"\xfd7z", b"BZh", b"PK\x03", b"{\0", b"[\0", b"\0{\0", b"\0[\0"];
    openings.iter().any(|opening| start.starts_with(opening))
}

struct Stoppable<'a> {
    file: &'a File,
    stop: &'a Stop,
    stopped: &'a mut bool,
    progress: &'a (dyn Fn(u64) + Sync),
}

impl Read for Stoppable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut waits =
            [PollFd::new(&self.stop.0.0, PollFlags::IN), PollFd::new(self.file, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut waits, None))?;
        *self.stopped = !waits[0].revents().is_empty();
        if *self.stopped {
            Ok(0)
        } else {
            self.file.read(buffer).inspect(|count| (self.progress)(*count as u64))
        }
    }
}

/// Input that is not JSON, or is past a limit.
pub struct Unparsed {
    pub line: u64,
    pub bytes: Vec<u8>,
    pub error: String,
}

pub type Parsed = std::result::Result<Document, Unparsed>;

pub fn parse(chunk: &Chunk, piece: &Piece) -> smallvec::SmallVec<[Parsed; 1]> {
    let (bytes, Piece { line, array, .. }) = (&chunk.bytes[piece.bytes.clone()], piece.clone());
    let error = match piece.oversized {
        Some(length) => format!(
            "{length} bytes long, past the limit of {} MiB; only its start is kept",
            MAX_EVENT_BYTES >> 20
        ),
        None => match Json::parse_exactly(bytes) {
            Ok((value, exact)) => return [Ok(Document { line, array, value, exact })].into(),
            Err(error) => error.to_string(),
        },
    };
    if !piece.unexamined {
        return [Err(Unparsed { line, bytes: bytes.into(), error })].into();
    }
    let mut framer = Framer::new(line);
    let chunks: Vec<_> = framer.push(bytes).into_iter().chain([framer.finish()]).collect();
    chunks
        .iter()
        .flat_map(|chunk| chunk.pieces.iter().flat_map(move |piece| parse(chunk, piece)))
        .collect()
}
