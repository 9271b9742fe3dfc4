//! Pairs results with their calls, in sources that repeat or omit call ids.

use std::collections::VecDeque;

use compact_str::format_compact;
use foldhash::HashMap;

use super::blocks::Call;
use crate::json::Text;
use crate::trust::place_in;

/// A call, as its result refers to it.
#[derive(Clone)]
pub struct Asked {
    pub decision_id: Text,
    /// What the call reads, where its arguments make that plain.
    pub uri: Option<Text>,
}

struct Entry {
    asked: Asked,
    has_id: bool,
    answered: bool,
}

#[derive(Default)]
pub struct Calls {
    entries: Vec<Entry>,
    /// For each id, the calls of the latest turn that used it.
    by_id: HashMap<Text, VecDeque<usize>>,
    /// The first call of the latest turn, and the first that may lack its result.
    turn: usize,
    waiting: usize,
    turn_ended: bool,
}

impl Calls {
    pub fn ask(&mut self, call: &Call, decision_id: Text) {
        let position = self.entries.len();
        if std::mem::take(&mut self.turn_ended) {
            (self.turn, self.waiting) = (position, position);
        }
        if let Some(id) = &call.id {
            let same_id = self.by_id.entry(id.clone()).or_default();
            if same_id.back().is_some_and(|&earlier| earlier < self.turn) {
                same_id.clear();
            }
            same_id.push_back(position);
        }
        let asked = Asked { decision_id, uri: uri_read_by(call) };
        self.entries.push(Entry { asked, has_id: call.id.is_some(), answered: false });
    }

    /// Notes that the model was given new input, so that its next call starts a turn.
    pub fn end_turn(&mut self) {
        self.turn_ended = true;
    }

    /// The call with this id. Where either side has none, the turn's first unanswered call.
    pub fn answer(&mut self, id: Option<&str>) -> Option<Asked> {
        self.end_turn();
        while self.entries.get(self.waiting).is_some_and(|entry| entry.answered) {
            self.waiting += 1;
        }
        let entry = match id.and_then(|id| self.by_id.get_mut(id)) {
            // The last one stays, for a call that is answered twice.
            Some(same_id) if same_id.len() > 1 => &mut self.entries[same_id.pop_front()?],
            Some(same_id) => &mut self.entries[*same_id.front()?],
            None => self.entries.get_mut(self.waiting).filter(|e| id.is_none() || !e.has_id)?,
        };
        entry.answered = true;
        Some(entry.asked.clone())
    }
}

pub fn uri_read_by(call: &Call) -> Option<Text> {
    const READING: [&str; 7] = ["read", "fetch", "get", "view", "open", "browse", "navigate"];
    let tool = call.tool.to_ascii_lowercase();
    let mut words = tool.split(|c: char| !c.is_ascii_alphabetic());
    if !words.any(|word| word == "webfetch" || READING.contains(&word)) {
        return None;
    }
    let first = |keys: &[&str]| keys.iter().find_map(|key| call.args[key].as_str());
    let file = || first(&["file_path", "path", "filename"]).map(file_uri);
    first(&["url", "uri"]).map(Text::from).or_else(file)
}

/// The URL or path that a call names, if that is not simply what it reads.
pub fn target_of(call: &Call) -> Option<Text> {
    place_in(&call.args).filter(|_| uri_read_by(call).is_none()).map(Text::from)
}

pub fn file_uri(path: &str) -> Text {
    format_compact!("file:{}{path}", if path.starts_with('/') { "//" } else { "" })
}
