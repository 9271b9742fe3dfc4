//! A segment's lines, whether its file is plain or compressed.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::{ControlFlow, Range};
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use super::source::{Blob, BlobReader, FileBlob, Source};
use crate::error::{IoContext, Result};
use crate::format::hash::Hash;
use crate::format::record::{self, Envelope};
use crate::format::seekable::{FOOTER, SeekFrame, SeekTable};
use crate::format::segment::{MAX_LOG_BYTES, SegmentName};

/// Small enough to stay in a core's cache between being read and being hashed.
const BLOCK_BYTES: u64 = 256 << 10;
const BLOCKS_PER_THREAD: usize = 24;

pub struct Log {
    pub path: PathBuf,
    pub compressed: bool,
    blob: Box<dyn Blob>,
    table: Option<SeekTable>,
    damaged: AtomicBool,
    /// For each thread, the frame that it decoded last.
    last_frames: [Mutex<(Range<u64>, Vec<u8>)>; 16],
}

impl Log {
    pub fn open(source: &dyn Source, name: SegmentName) -> Result<Option<Self>> {
        for (file, compressed) in [(name.log(), false), (name.compressed_log(), true)] {
            if let Some(log) = Self::open_file(source, &file, compressed)? {
                return Ok(Some(log));
            }
        }
        Ok(None)
    }

    pub fn open_file(source: &dyn Source, file: &str, compressed: bool) -> Result<Option<Self>> {
        let Some(mut blob) = source.open(file)? else { return Ok(None) };
        let table = if compressed { seek_table(&*blob)? } else { None };
        let mut damaged = blob.size() > MAX_LOG_BYTES;
        if compressed && table.is_none() {
            (blob, damaged) = decompress_whole(&*blob)?;
        }
        let (path, damaged, last_frames) = (source.path(file), damaged.into(), Default::default());
        Ok(Some(Self { path, compressed, blob, table, damaged, last_frames }))
    }

    /// The size of the lines, uncompressed.
    pub fn size(&self) -> u64 {
        self.table.as_ref().map_or(self.blob.size(), |table| table.lengths().1).min(MAX_LOG_BYTES)
    }

    /// Whether the file around the lines was damaged, as far as it has been read.
    pub fn is_damaged(&self) -> bool {
        self.damaged.load(Ordering::Relaxed)
    }

    pub fn stored(&self) -> &dyn Blob {
        &*self.blob
    }

    /// Whether the record with this hash ends exactly at `offset`.
    pub fn has_record_ending(&self, offset: u64, hash: Hash) -> Result<bool> {
        let mut closing = Vec::new();
        record::write_closing(hash, &mut closing);
        Ok(self.read(offset.saturating_sub(closing.len() as u64)..offset)? == closing)
    }

    pub fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let range = range.start.min(self.size())..range.end.min(self.size());
        if self.table.is_none() {
            return self.blob.read(range);
        }
        let mut bytes = Vec::new();
        let mut last = super::own(&self.last_frames).lock().expect("no reader panics");
        for frame in self.frames(&range) {
            if last.0 != frame.decoded {
                *last = (frame.decoded.clone(), self.decode(frame)?);
            }
            bytes.extend_from_slice(&last.1[within(&range, &frame.decoded)]);
        }
        Ok(bytes)
    }

    /// Maps blocks of whole lines on all cores, and hands the results to `sink` in order.
    pub fn scan<T: Send>(
        &self,
        range: Range<u64>,
        map: impl Fn(Lines) -> T + Sync,
        mut sink: impl FnMut(T) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let blocks: Vec<(Range<u64>, Option<&SeekFrame>)> = match self.table {
            Some(_) => self.frames(&range).iter().map(|f| (f.decoded.clone(), Some(f))).collect(),
            None => blocks(range.clone()).map(|block| (block, None)).collect(),
        };
        let cut = |(block, frame): &(Range<u64>, Option<&SeekFrame>)| {
            let bytes = frame.map_or_else(|| self.blob.read(block.clone()), |f| self.decode(f))?;
            let bytes = bytes.get(within(&range, block)).unwrap_or(&bytes);
            Ok(Cut::of(block.start.max(range.start), bytes, &map))
        };
        // A line that spans blocks is put together here, one at each boundary.
        let (mut offset, mut spanning) = (range.start, Vec::new());
        for wave in blocks.chunks(BLOCKS_PER_THREAD * rayon::current_num_threads()) {
            for cut in wave.par_iter().map(cut).collect::<Result<Vec<_>>>()? {
                spanning.extend(cut.opening);
                let Some((mapped, rest_offset, rest)) = cut.after_first_newline else { continue };
                if sink(map(Lines::new(offset, &spanning)))?.is_break() || sink(mapped)?.is_break()
                {
                    return Ok(());
                }
                (offset, spanning) = (rest_offset, rest);
            }
        }
        sink(map(Lines::new(offset, &spanning))).map(drop)
    }

    fn frames(&self, range: &Range<u64>) -> &[SeekFrame] {
        let frames = self.table.as_ref().map_or(&[][..], |table| &table.frames);
        let frames = &frames[frames.partition_point(|frame| frame.decoded.end <= range.start)..];
        &frames
            [..frames.partition_point(|frame| frame.decoded.start < range.end && !range.is_empty())]
    }

    /// A frame that cannot be decoded reads as zeros, so that the lines around it keep their place.
    fn decode(&self, frame: &SeekFrame) -> Result<Vec<u8>> {
        let stored = self.blob.read(frame.stored.clone())?;
        let length = (frame.decoded.end - frame.decoded.start) as usize;
        let mut decoded = zstd::bulk::decompress(&stored, length).unwrap_or_default();
        if decoded.len() != length || !frame.is_intact(&stored) {
            self.damaged.store(true, Ordering::Relaxed);
            decoded.resize(length, 0);
        }
        Ok(decoded)
    }
}

pub fn blocks(range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let end = range.end;
    range.step_by(BLOCK_BYTES as usize).map(move |start| start..end.min(start + BLOCK_BYTES))
}

/// The part of `block` that lies in `range`, as offsets into the block.
fn within(range: &Range<u64>, block: &Range<u64>) -> Range<usize> {
    let offset = |position: u64| (position.clamp(block.start, block.end) - block.start) as usize;
    offset(range.start)..offset(range.end)
}

fn seek_table(blob: &dyn Blob) -> Result<Option<SeekTable>> {
    let last = |count: usize| blob.read(blob.size().saturating_sub(count as u64)..blob.size());
    let Some(length) = SeekTable::trailer_length(&last(FOOTER)?) else { return Ok(None) };
    Ok(SeekTable::parse(&last(length)?).filter(|table| {
        let (stored, decoded) = table.lengths();
        stored + length as u64 == blob.size() && decoded <= MAX_LOG_BYTES
    }))
}

/// Decodes a file without a seek table, as far as it goes. It is undamaged only if it is the single
/// frame that the `zstd` program writes.
fn decompress_whole(blob: &dyn Blob) -> Result<(Box<dyn Blob>, bool)> {
    let path = std::env::temp_dir();
    let mut file = tempfile::tempfile().cannot("write in", &path)?;
    let mut input =
        BufReader::with_capacity(BLOCK_BYTES as usize, BlobReader { blob, position: 0 });
    let (mut size, mut frames, mut failed) = (0, 0, false);
    while !failed && size < MAX_LOG_BYTES && !input.fill_buf().cannot("read", &path)?.is_empty() {
        let frame = zstd::Decoder::with_buffer(&mut input).cannot("decompress in", &path)?;
        match io::copy(&mut frame.single_frame().take(MAX_LOG_BYTES - size), &mut file) {
            Ok(_) => frames += 1,
            Err(error) if error.raw_os_error().is_some() => {
                return Err(error).cannot("write in", &path);
            }
            Err(_) => failed = true,
        }
        size = file.metadata().cannot("write in", &path)?.len();
    }
    Ok((Box::new(FileBlob { file, size, path }), failed || frames != 1))
}

/// A block, divided at its first and last newline.
struct Cut<T> {
    opening: Vec<u8>,
    /// The whole lines, mapped, then the offset and bytes of the line that the block does not end.
    after_first_newline: Option<(T, u64, Vec<u8>)>,
}

impl<T> Cut<T> {
    fn of(offset: u64, bytes: &[u8], map: impl Fn(Lines) -> T) -> Self {
        let ends = memchr::memchr(b'\n', bytes).zip(memchr::memrchr(b'\n', bytes));
        let Some((first, last)) = ends.map(|(first, last)| (first + 1, last + 1)) else {
            return Self { opening: bytes.into(), after_first_newline: None };
        };
        let mapped = map(Lines::new(offset + first as u64, &bytes[first..last]));
        let after_first_newline = Some((mapped, offset + last as u64, bytes[last..].into()));
        Self { opening: bytes[..first].into(), after_first_newline }
    }
}

#[derive(Clone, Copy)]
pub struct Lines<'a> {
    pub offset: u64,
    pub bytes: &'a [u8],
}

pub struct Line<'a> {
    pub offset: u64,
    /// Without the newline.
    pub bytes: &'a [u8],
    /// `None` unless the line has the form of a record and ends with a newline.
    pub envelope: Option<Envelope<'a>>,
}

impl<'a> Lines<'a> {
    pub fn new(offset: u64, bytes: &'a [u8]) -> Self {
        Self { offset, bytes }
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = Line<'a>;

    fn next(&mut self) -> Option<Line<'a>> {
        let newline = memchr::memchr(b'\n', self.bytes);
        let taken = self.bytes.split_off(..newline.map_or(self.bytes.len(), |at| at + 1))?;
        let bytes = &taken[..newline.unwrap_or(taken.len())];
        let line = Line {
            offset: self.offset,
            bytes,
            envelope: newline.and_then(|_| Envelope::parse(bytes)),
        };
        self.offset += taken.len() as u64;
        (!taken.is_empty()).then_some(line)
    }
}
