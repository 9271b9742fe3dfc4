//! An input's bytes as UTF-8, and its JSON values.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use encoding_rs_io::DecodeReaderBytesBuilder;
use rustix::event::{PollFd, PollFlags, poll};

use super::framer::{Chunk, Framer, MAX_EVENT_BYTES, Piece};
use crate::error::{Error, IoContext, Result};
use crate::import::Document;
use crate::json::Json;

/// Parsed, this much input still fits a core's own cache.
pub const CHUNK_BYTES: usize = 64 << 10;

/// Text as people save it: without its byte-order mark, and decoded if that says UTF-16.
pub fn as_utf8(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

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

    /// Its pieces as they arrive, until it ends or `stop` is given. `progress` hears of the bytes read.
    pub fn chunks<'a>(
        &'a self,
        stop: &'a Stop,
        progress: &'a (dyn Fn(u64) + Sync),
    ) -> Result<Chunks<'a>> {
        let stopped = Arc::<AtomicBool>::default();
        let raw = Stoppable { file: &self.file, stop, stopped: stopped.clone(), progress };
        let bytes: Box<dyn Read + Send> =
            match self.name.extension().is_some_and(|extension| extension == "zst") {
                true => Box::new(zstd::Decoder::new(raw).cannot("decompress", &self.name)?),
                false => Box::new(raw),
            };
        let text = as_utf8(bytes);
        Ok(Chunks {
            input: self,
            text: Box::new(text),
            framer: Some(Framer::new(1)),
            buffer: Vec::new(),
            stopped,
            failure: None,
        })
    }
}

pub struct Chunks<'a> {
    input: &'a Input,
    text: Box<dyn Read + Send + 'a>,
    /// `None` once the input has ended.
    framer: Option<Framer>,
    /// Empty until the first read.
    buffer: Vec<u8>,
    stopped: Arc<AtomicBool>,
    /// Follows the last chunk, so that what was read is not lost.
    failure: Option<Error>,
}

impl Iterator for Chunks<'_> {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Result<Chunk>> {
        let Some(mut framer) = self.framer.take() else { return self.failure.take().map(Err) };
        let name = &self.input.name;
        let mut is_first = self.buffer.is_empty();
        self.buffer.resize(CHUNK_BYTES, 0);
        let ended = loop {
            let bytes = match self.text.read(&mut self.buffer) {
                Ok(count @ 1..) => &self.buffer[..count],
                ended => break ended,
            };
            if std::mem::take(&mut is_first) && is_opaque(bytes) {
                return Some(Err(Error::new(format!("{} is compressed, or is UTF-16 without a byte-order mark", name.display()))
                    .hint("pipe it in through zcat, zstdcat or iconv; a file that ends in .zst is read as it is")));
            }
            if let Some(chunk) = framer.push(bytes) {
                self.framer = Some(framer);
                return Some(Ok(chunk));
            }
        };
        // The rest of a file is still there, so a value that was half read is no loss.
        if self.stopped.load(Ordering::Relaxed) && self.input.is_file {
            return Some(Err(Error::new(format!("stopped before the end of {}", name.display()))
                .hint("run it again to add the rest")));
        }
        self.failure = ended.cannot("read to the end of", name).err();
        Some(Ok(framer.finish()))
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
    stopped: Arc<AtomicBool>,
    progress: &'a (dyn Fn(u64) + Sync),
}

impl Read for Stoppable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut waits =
            [PollFd::new(&self.stop.0.0, PollFlags::IN), PollFd::new(self.file, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut waits, None))?;
        if !waits[0].revents().is_empty() {
            self.stopped.store(true, Ordering::Relaxed);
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

pub fn parse(chunk: &Chunk) -> Vec<Parsed> {
    let mut parsed = Vec::with_capacity(chunk.pieces.len());
    chunk.pieces.iter().for_each(|piece| parse_piece(chunk, piece, &mut parsed));
    parsed
}

fn parse_piece(chunk: &Chunk, piece: &Piece, parsed: &mut Vec<Parsed>) {
    let (bytes, Piece { line, array, .. }) = (&chunk.bytes[piece.bytes.clone()], piece.clone());
    let error = match piece.oversized {
        Some(length) => format!(
            "{length} bytes long, past the limit of {} MiB; only its start is kept",
            MAX_EVENT_BYTES >> 20
        ),
        None => match Json::parse_exactly(bytes) {
            Ok((value, exact)) => return parsed.push(Ok(Document { line, array, value, exact })),
            Err(error) => error.to_string(),
        },
    };
    if !piece.unexamined {
        return parsed.push(Err(Unparsed { line, bytes: bytes.into(), error }));
    }
    let mut framer = Framer::new(line);
    for chunk in framer.push(bytes).into_iter().chain([framer.finish()]) {
        parsed.extend(parse(&chunk));
    }
}
