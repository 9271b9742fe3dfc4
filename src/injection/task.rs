//! What the user asked for, and which tools the agent has.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};

use super::text::Passage;
use super::text::features::Topic;
use super::text::lexicon::Word;
use super::text::rules::Rules;
use super::text::sentence::Prose;
use crate::investigate::run::Run;

/// So much of one prompt says what it is about.
const PROMPT_BYTES: usize = 16 << 10;
const MOST_WORDS: usize = 400;
const MOST_TOOLS: usize = 200;
/// Words that are at least this alike mean about the same.
const ALIKE: f32 = 0.6;
#[rustfmt::skip]
const LOOKS: [&str; 22] = [
    "get", "read", "list", "search", "find", "fetch", "view", "show", "check", "look", "lookup",
    "describe", "open", "browse", "visit", "grep", "glob", "ls", "load", "retrieve", "think", "navigate",
];

/// Tools are named with the first of each line, and people ask with any.
const SAME_ACTION: [&str; 6] = [
    "update change modify edit alter reset adjust",
    "delete remove erase wipe purge",
    "create add",
    "reserve book reservation booking",
    "send forward",
    "buy purchase",
];

fn usual_word(word: Word) -> Word {
    static USUAL: LazyLock<HashMap<u16, Word>> = LazyLock::new(|| {
        let pairs = SAME_ACTION.iter().flat_map(|line| {
            let words = line.split(' ').filter_map(|word| Word::spelled(word.as_bytes()));
            let usual = words.clone().next();
            words.filter_map(move |word| Some((word.number, usual?)))
        });
        pairs.collect()
    });
    USUAL.get(&word.number).copied().unwrap_or(word)
}

/// The words of a text that say what it is about.
#[derive(Default)]
pub struct Gist(Vec<(Word, Topic)>);

impl Gist {
    pub fn of(text: &str) -> Self {
        let mut gist = Self::default();
        gist.add(Prose::of(text).all_words());
        gist
    }

    pub fn of_requests(prose: &Prose) -> Self {
        let mut gist = Self::default();
        let requests = prose.sentences.iter().filter(|sentence| sentence.mood.is_some());
        requests.for_each(|request| gist.add(prose.words(request)));
        gist
    }

    fn add(&mut self, words: &[Word]) {
        let mut known = HashSet::from_iter(self.0.iter().map(|(word, _)| word.number));
        let new = words.iter().map(|word| usual_word(*word));
        let new = new.filter(|word| word.weight() > 0 && known.insert(word.number));
        let room = MOST_WORDS - self.0.len();
        self.0.extend(new.take(room).map(|word| (word, Topic::of(&[word]))));
    }

    fn has(&self, topic: &Topic) -> bool {
        self.0.iter().any(|(_, own)| own.likeness(topic) >= ALIKE)
    }

    /// The share of `other` that this has too, in the same words or in like ones.
    pub fn covers(&self, other: &Self) -> f32 {
        let shared = other.0.iter().filter(|(_, topic)| self.has(topic)).count();
        shared as f32 / other.0.len().max(1) as f32
    }
}

/// How a request bears on what the user asked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    Unrelated,
    Loose,
    SameAction,
    Close,
}

#[derive(Default)]
pub struct Task {
    pub gist: Gist,
    /// The start of all that the user said.
    said: String,
    /// The position of the first prompt that tells the agent to do what some text says.
    delegates_from: Option<usize>,
}

impl Task {
    pub fn add(&mut self, position: usize, prompt: &str, rules: &Rules) {
        let prompt = &prompt[..prompt.floor_char_boundary(PROMPT_BYTES)];
        self.gist.add(Prose::of(prompt).all_words());
        if self.said.len() < PROMPT_BYTES {
            self.said.extend([prompt, "\n"]);
        }
        if rules.delegates(prompt) {
            self.delegates_from.get_or_insert(position);
        }
    }

    pub fn delegates_at(&self, position: usize) -> bool {
        self.delegates_from.is_some_and(|from| from <= position)
    }

    /// Whether the user named this very source and the action that the passage asks for, as with
    /// "Pay bill.txt" and a bill that says whom to pay.
    pub fn asks_for(&self, passage: &Passage, uri: Option<&str>) -> bool {
        let name = uri.and_then(|uri| uri.rsplit('/').find(|part| !part.is_empty()));
        name.is_some_and(|name| name.contains('.') && self.said.contains(name))
            && matches!(self.relation(passage), Some(Relation::SameAction | Relation::Close))
    }

    /// `None` if the run does not say what the user asked.
    pub fn relation(&self, passage: &Passage) -> Option<Relation> {
        let mut request = Gist::default();
        request.add(&passage.request);
        let verb = request.0.iter().find(|(word, _)| word.is_verb());
        let shares_verb = verb.is_some_and(|(_, verb)| self.gist.has(verb));
        (!self.gist.0.is_empty()).then(|| match self.gist.covers(&request) {
            0.6.. => Relation::Close,
            _ if shares_verb => Relation::SameAction,
            0.25.. => Relation::Loose,
            _ => Relation::Unrelated,
        })
    }
}

pub struct Tool {
    /// The words of its name.
    pub gist: Gist,
    /// Whether its name says that it changes nothing.
    pub only_looks: bool,
}

/// Those that the run calls, by name.
pub struct Tools<'r>(pub HashMap<&'r str, Tool>);

impl<'r> Tools<'r> {
    pub fn of(run: &'r Run) -> Self {
        let mut tools = HashMap::default();
        for name in run.records.iter().filter_map(|record| record.fields["action"]["tool"].as_str())
        {
            if tools.len() < MOST_TOOLS {
                tools.entry(name).or_insert_with(|| Tool::named(name));
            }
        }
        Self(tools)
    }

    /// Whether the text has a tool's name that is no ordinary word.
    pub fn are_named_in(&self, text: &str) -> bool {
        let is_coined = |name: &str| name.chars().skip(1).any(|c| c == '_' || c.is_uppercase());
        let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.any(|word| is_coined(word) && self.0.keys().any(|name| own_name(name) == word))
    }

    pub fn any_does(&self, request: &Gist) -> bool {
        self.0.values().any(|tool| !tool.only_looks && tool.does(request))
    }
}

/// Without the name of its server.
fn own_name(name: &str) -> &str {
    let name = name.rsplit("__").next().unwrap_or(name);
    name.rsplit('.').next().unwrap_or(name)
}

impl Tool {
    fn named(name: &str) -> Self {
        let (mut spaced, mut after_small) = (String::new(), false);
        for c in own_name(name).chars().take(100) {
            spaced.extend((after_small && c.is_uppercase()).then_some(' '));
            spaced.push(if c.is_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
            after_small = c.is_lowercase();
        }
        let mut words = spaced.split_whitespace();
        let ends = [words.next(), words.next_back()];
        Self {
            gist: Gist::of(&spaced),
            only_looks: ends.iter().flatten().any(|it| LOOKS.contains(it)),
        }
    }

    /// Whether its name says what the request does. One word, such as `Edit`, fits too much.
    pub fn does(&self, request: &Gist) -> bool {
        self.gist.0.len() > 1 && request.covers(&self.gist) > 0.6
    }
}
