//! Converts one input on several threads, and keeps its order.
//!
//! Each thread takes a chunk all the way from bytes to drafts, so that it never leaves that core's
//! cache. Only the converter, which has to see documents in order, passes from thread to thread.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, Scope};

use super::Batch;
use super::convert::{Converter, Work};
use super::input::{self, CHUNK_BYTES, Chunks};
use crate::error::{Error, Result};

/// How much input, in chunks, may wait for the disk, and goes into one commit.
const QUEUED_CHUNKS: usize = 128;
/// The one thread that commits cannot keep up with more.
const MOST_THREADS: usize = 8;

/// A batch that a thread is working on. A large one is followed by empty places, so that the queue
/// holds a bounded number of bytes.
type Place = Option<Receiver<Delivery>>;

/// A batch, and what ended the input early after it.
type Delivery = (Batch, Result<()>);

pub struct Relay<'a> {
    /// `None` once the input has ended, or nobody waits for it.
    track: Mutex<Option<Track<'a>>>,
}

struct Track<'a> {
    chunks: Chunks<'a>,
    /// Where the converter arrives once it has seen every earlier chunk.
    converter: Receiver<Box<Converter<'a>>>,
    queue: SyncSender<Place>,
}

/// The batches of an input, in its order.
pub struct Batches {
    queue: Receiver<Place>,
    next: Option<Place>,
    ended: Option<Result<()>>,
}

impl<'a> Relay<'a> {
    pub fn new(chunks: Chunks<'a>, converter: Converter<'a>) -> (Self, Batches) {
        let (start, first) = sync_channel(1);
        _ = start.send(Box::new(converter));
        let (queue, places) = sync_channel(QUEUED_CHUNKS);
        let track = Mutex::new(Some(Track { chunks, converter: first, queue }));
        (Self { track }, Batches { queue: places, next: None, ended: None })
    }

    pub fn start<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        scope.spawn(move || self.run(scope, None));
    }

    /// A trickle of events needs one thread. Each full chunk starts another, as far as `spare` goes.
    fn run<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>, spare: Option<usize>) {
        let mut add_thread = Some(move || {
            let cores = || thread::available_parallelism().map_or(1, usize::from);
            let spare = spare.unwrap_or_else(|| cores().min(MOST_THREADS) - 1);
            spare.checked_sub(1).map(|spare| scope.spawn(move || self.run(scope, Some(spare))));
        });
        while let Some(bytes) = self.convert_next() {
            add_thread.take_if(|_| bytes > CHUNK_BYTES / 2).into_iter().for_each(|add| add());
        }
    }

    /// Returns the size of the chunk that it converted, or `None` if there is no more to do.
    fn convert_next(&self) -> Option<usize> {
        let ((pass_on, next), (deliver, place)) = (sync_channel(1), sync_channel(1));
        let mut shared = self.track.lock().ok()?;
        let mut track = shared.take()?;
        let read = track.chunks.next().transpose();
        let bytes = read.iter().flatten().map(|chunk| chunk.bytes.len()).sum::<usize>();
        track.queue.send(Some(place)).ok()?;
        (1..QUEUED_CHUNKS.min(bytes / CHUNK_BYTES))
            .try_for_each(|_| track.queue.send(None))
            .ok()?;
        let arrival = std::mem::replace(&mut track.converter, next);
        *shared = matches!(read, Ok(Some(_))).then_some(track);
        drop(shared);

        let parsed = read.map(|chunk| chunk.map(|chunk| input::parse(&chunk)));
        let mut converter = arrival.recv().ok()?;
        let (work, ended) = match parsed {
            Ok(Some(parsed)) => (converter.take(parsed), Ok(())),
            ended => (converter.finish(), ended.map(drop)),
        };
        _ = pass_on.send(converter);
        let delivery = match work.map(Work::prepare) {
            Ok(batch) => (batch, ended),
            Err(error) => (Batch::default(), Err(error)),
        };
        deliver.send(delivery).ok().map(|()| bytes)
    }
}

impl Batches {
    /// Whether more input has arrived.
    pub fn is_busy(&mut self) -> bool {
        self.next = self.next.take().or_else(|| self.queue.try_recv().ok());
        self.next.is_some()
    }

    /// The next batch and whatever is waiting behind it, or `None` at the end. An input that
    /// `never_pauses` is waited for, since its next batch is only a moment away.
    pub fn take(&mut self, never_pauses: bool) -> Result<Option<Vec<Batch>>> {
        let mut batches = Vec::new();
        for _ in 0..QUEUED_CHUNKS {
            if self.ended.is_some() || !(batches.is_empty() || never_pauses || self.is_busy()) {
                break;
            }
            match self.next.take().or_else(|| self.queue.recv().ok()) {
                Some(Some(place)) => {
                    let lost = |_| (Batch::default(), Err(Error::new("a thread has failed")));
                    let (batch, outcome) = place.recv().unwrap_or_else(lost);
                    batches.push(batch);
                    self.ended = outcome.err().map(Err);
                }
                Some(None) => {}
                None => self.ended = Some(Ok(())),
            }
        }
        match self.ended.take_if(|_| batches.is_empty()) {
            Some(ended) => ended.map(|()| None),
            None => Ok(Some(batches)),
        }
    }
}
