//! Keeps spans until their trace is there: children are exported first, and logs come apart.

use foldhash::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_128;

use super::claude;
use super::exchange;
use super::step::Operation;
use super::wire::Signal;
use crate::import::events;
use crate::json::Text;

/// With more than this waiting, the traces that were added to longest ago go on. Their events take
/// several times the memory, so they go a few at a time.
const MOST_BYTES: usize = 16 << 20;
const KEPT_BYTES: usize = 14 << 20;

/// In a stream, a trace that has been silent for this long by the stream's own times goes on.
const PATIENCE_NANOS: u64 = 300 * 1_000_000_000;

#[derive(Default)]
struct Trace {
    signals: Vec<Signal>,
    bytes: usize,
    /// The number of the last request that added to it, and the stream's time then.
    request: u64,
    time: u64,
    has_root: bool,
    /// For each model span, whether its answer has come.
    answers: HashMap<Text, bool>,
}

#[derive(Default)]
pub struct Waiting {
    traces: HashMap<Text, Trace>,
    bytes: usize,
    request: u64,
    time: u64,
    swept_at: u64,
}

impl Waiting {
    /// Adds a request's signals, and returns those that should wait no longer.
    pub fn add(&mut self, signals: Vec<Signal>, is_stream: bool) -> Vec<Signal> {
        self.request += 1;
        self.time = signals.iter().map(|signal| signal.end).fold(self.time, u64::max);
        let mut due =
            Vec::from_iter(signals.iter().filter(|_| is_stream).map(|it| it.trace.clone()));
        for signal in signals {
            let (trace, bytes) =
                (self.traces.entry(signal.trace.clone()).or_default(), signal.weight());
            (trace.request, trace.time) = (self.request, self.time);
            trace.bytes += bytes;
            self.bytes += bytes;
            if is_stream {
                trace.follow(&signal);
            }
            trace.signals.push(signal);
        }
        due.dedup();
        due.retain(|id| self.traces[id].is_complete());
        if is_stream && self.time - self.swept_at > PATIENCE_NANOS / 10 {
            self.swept_at = self.time;
            let silent = self.traces.iter().filter(|(_, it)| self.time - it.time > PATIENCE_NANOS);
            due.extend(silent.map(|(id, _)| id.clone()));
        }
        if self.bytes > MOST_BYTES {
            let mut oldest =
                Vec::from_iter(self.traces.iter().map(|(id, it)| (it.request, id, it.bytes)));
            oldest.sort_unstable();
            let mut left = self.bytes;
            for (_, id, bytes) in oldest {
                due.extend((left > KEPT_BYTES).then(|| id.clone()));
                left -= bytes;
            }
        }
        self.release(due)
    }

    pub fn release_all(&mut self) -> Vec<Signal> {
        self.release(self.traces.keys().cloned().collect())
    }

    fn release(&mut self, mut ids: Vec<Text>) -> Vec<Signal> {
        ids.sort_unstable();
        let mut signals = Vec::new();
        for trace in ids.iter().filter_map(|id| self.traces.remove(id)) {
            self.bytes -= trace.bytes;
            signals.extend(joined(trace.signals));
        }
        // Of two spans that start together, the longer holds the other.
        signals.sort_by_key(|signal| (signal.start, std::cmp::Reverse(signal.end)));
        signals
    }
}

impl Trace {
    fn follow(&mut self, signal: &Signal) {
        self.has_root |= signal.parent.is_empty();
        if exchange::is_piece(signal) {
            *self.answers.entry(signal.parent.clone()).or_default() |= exchange::is_answer(signal);
        } else if Operation::of(signal) == Operation::Model && !claude::is_own(signal) {
            *self.answers.entry(signal.span.clone()).or_default() |= exchange::has_messages(signal);
        }
    }

    fn is_complete(&self) -> bool {
        self.has_root && self.answers.values().all(|has_come| *has_come)
    }
}

/// Each span once, with the log records that hold its messages. Those stand in for a missing span.
fn joined(signals: Vec<Signal>) -> Vec<Signal> {
    let (pieces, mut whole): (Vec<_>, Vec<_>) = signals.into_iter().partition(exchange::is_piece);
    let mut spans = HashMap::<Text, usize>::default();
    whole.retain(|signal| signal.span.is_empty() || spans.insert(signal.span.clone(), 0).is_none());
    spans.extend(whole.iter().zip(0..).map(|(signal, position)| (signal.span.clone(), position)));
    spans.remove("");
    let (mut answered, mut seen) = (HashSet::default(), HashSet::default());
    for mut piece in pieces {
        let position = *spans.entry(piece.parent.clone()).or_insert_with(|| {
            whole.push(Signal {
                line: piece.line,
                trace: piece.trace.clone(),
                span: piece.parent.clone(),
                start: piece.start,
                resource: piece.resource.clone(),
                ..Signal::default()
            });
            whole.len() - 1
        });
        let is_answer = exchange::is_answer(&piece);
        if is_answer && piece.parent.is_empty() {
            spans.remove("");
        }
        // An exporter that tries again sends the same records after the answer.
        let likeness =
            xxh3_128(format!("{} {} {}", piece.name, piece.start, piece.body).as_bytes());
        if !seen.insert((position, likeness)) && answered.contains(&position) {
            continue;
        }
        answered.extend(is_answer.then_some(position));
        let span = &mut whole[position];
        span.end = span.end.max(piece.end);
        span.has_dropped |= piece.has_dropped;
        if !piece.attributes.contains("gen_ai.event.content") {
            events::merge(&mut span.attributes, std::mem::take(&mut piece.attributes));
        }
        span.events.push(piece);
    }
    whole
}
