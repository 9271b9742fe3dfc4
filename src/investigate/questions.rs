//! The eight questions that an investigation asks of a decision.

use globset::{GlobBuilder, GlobSet};
use serde::Deserialize;

use super::event::Event;
use super::window::Input;
use crate::error::{Error, Result};
use crate::evidence::Integrity;
use crate::json::to_pointer_token;
use crate::time::{self, Time};

pub const QUESTIONS: [&str; 8] = [
    "Which agent and build acted?",
    "What did it see?",
    "What did it try?",
    "What allowed it?",
    "With how much authority?",
    "Was a human involved?",
    "How old was what it saw?",
    "Has the record been altered?",
];

/// What the answers are made of, each with its question's number.
const NEEDS: [(usize, &str); 20] = [
    (1, "agent.id"),
    (1, "agent.version"),
    (1, "model.id"),
    (2, "context.prompt"),
    (2, "a window"),
    (2, "a hash for each item"),
    (2, "a uri or source_type for each item"),
    (3, "action.tool"),
    (3, "action.args"),
    (3, "action.tool_schema"),
    (4, "policy.decision"),
    (4, "policy.version"),
    (4, "policy.rule_id"),
    (5, "authority.rung"),
    (5, "authority.granted_by"),
    (6, "human.mode"),
    (6, "human.by"),
    (7, "timestamp"),
    (7, "the time of its inputs"),
    (8, "a seal that holds"),
];

/// The needs that a decision leaves unmet: a bit for each of [`NEEDS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gaps(u32);

impl Gaps {
    const NO_WINDOW: u32 = 1 << 4;
    const UNHASHED: u32 = 1 << 5;
    const UNNAMED: u32 = 1 << 6;
    const UNDATED: u32 = 1 << 18;

    pub fn given(self, window: Sight) -> Self {
        let bit = |is_set, bit| if is_set { bit } else { 0 };
        let opened = bit(!window.has_items, Self::NO_WINDOW)
            | bit(window.unhashed, Self::UNHASHED)
            | bit(window.unnamed, Self::UNNAMED);
        Self((self.0 | opened) & !bit(window.has_items && !window.undated, Self::UNDATED))
    }

    /// To the eight questions.
    pub fn answers(self) -> Vec<Answer<'static>> {
        let answer = |(number, question)| Answer { number, question, missing: Vec::new() };
        let mut answers = Vec::from_iter((1..).zip(QUESTIONS).map(answer));
        for (bit, (number, name)) in NEEDS.into_iter().enumerate() {
            answers[number - 1].missing.extend((self.0 >> bit & 1 == 1).then_some(name));
        }
        answers
    }
}

/// A question that a team adds in `config.toml`. They are numbered from 9.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnQuestion {
    pub ask: String,
    /// The fields that answer it, such as `metadata.ticket`.
    pub fields: Vec<String>,
    #[serde(default)]
    pub tools: Tools,
}

/// Fails unless each number is that of a question.
pub fn check_numbers(numbers: &[usize], own: &[OwnQuestion]) -> Result<()> {
    let last = QUESTIONS.len() + own.len();
    numbers.iter().find(|number| !(1..=last).contains(number)).map_or(Ok(()), |number| {
        Err(Error::new(format!("there is no question {number}"))
            .hint(format!("they go from 1 to {last}; [[questions]] in config.toml adds more")))
    })
}

/// Tools, by patterns of their names. The default is all.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Tools(Option<GlobSet>);

impl Tools {
    /// A tool without a readable name could be any of them.
    pub fn include(&self, tool: Option<&str>) -> bool {
        self.0.as_ref().zip(tool).is_none_or(|(patterns, tool)| patterns.is_match(tool.trim()))
    }
}

impl TryFrom<Vec<String>> for Tools {
    type Error = Error;

    fn try_from(patterns: Vec<String>) -> Result<Self> {
        if patterns.is_empty() || patterns.iter().any(|pattern| pattern.trim().is_empty()) {
            return Err(Error::new("a list of tools needs names or patterns, such as sql*"));
        }
        let glob =
            |pattern: &String| GlobBuilder::new(pattern.trim()).case_insensitive(true).build();
        let globs = patterns.iter().map(glob).collect::<Result<Vec<_>, _>>();
        globs.and_then(GlobSet::new).map(|set| Self(Some(set))).map_err(Error::new)
    }
}

/// As much of a window as the questions ask about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sight {
    pub has_items: bool,
    pub unhashed: bool,
    pub unnamed: bool,
    pub undated: bool,
    pub altered: bool,
}

impl Sight {
    /// An item that is cited, and of which nothing else is known.
    pub const UNKNOWN: Self =
        Self { has_items: true, unhashed: true, unnamed: true, undated: true, altered: false };

    pub fn of<'i>(inputs: impl IntoIterator<Item = &'i Input>) -> Self {
        let one = |input: &Input| Self {
            has_items: true,
            unhashed: !input.has_hash(),
            unnamed: !input.uri.is_present() && input.source_type.is_none(),
            undated: input.time.is_none(),
            altered: false,
        };
        inputs.into_iter().map(one).fold(Self::default(), std::ops::Add::add)
    }
}

impl std::ops::Add for Sight {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            has_items: self.has_items || other.has_items,
            unhashed: self.unhashed || other.unhashed,
            unnamed: self.unnamed || other.unnamed,
            undated: self.undated || other.undated,
            altered: self.altered || other.altered,
        }
    }
}

/// A decision, recorded or about to be, and what is known around it.
pub struct Subject<'a> {
    pub event: Event<'a>,
    pub time: Option<Time>,
    pub window: Vec<&'a Input>,
    pub integrity: Integrity,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Answer<'q> {
    /// From 1.
    pub number: usize,
    pub question: &'q str,
    /// What the answer lacks. Nothing, if the question is answered.
    pub missing: Vec<&'q str>,
}

impl<'a> Subject<'a> {
    /// To the eight questions.
    pub fn answers(&self) -> Vec<Answer<'static>> {
        self.answers_with(&[])
    }

    /// To the eight questions, and to those of a team's own that apply to the decision's tool.
    pub fn answers_with<'q>(&self, own: &'q [OwnQuestion]) -> Vec<Answer<'q>> {
        self.answers_given(Sight::of(self.window.iter().copied()), own)
    }

    /// The same, for a window of which only a summary is at hand.
    pub fn answers_given<'q>(&self, window: Sight, own: &'q [OwnQuestion]) -> Vec<Answer<'q>> {
        let mut answers = self.gaps().given(window).answers();
        answers.extend(self.own_answers(own));
        answers
    }

    /// What the decision itself lacks. [`Gaps::given`] adds what its window does.
    pub fn gaps(&self) -> Gaps {
        let event = &self.event;
        let has_id = |field, id| event.text(field).is_some() || event.has(id);
        let hashed = |pointer, claim| event.holds(pointer) || event.has(claim);
        let (mode, by) = self.human();
        let met: [bool; NEEDS.len()] = [
            has_id("/agent", "/agent/id"),
            event.has("/agent/version"),
            has_id("/model", "/model/id") && !self.model_is_alias(),
            hashed("/context/prompt", "/context/prompt_sha256"),
            true,
            true,
            true,
            event.has("/action/tool"),
            event.holds("/action/args"),
            hashed("/action/tool_schema", "/action/tool_schema_sha256"),
            event.has("/policy/decision"),
            event.has("/policy/version"),
            event.has("/policy/rule_id"),
            event.has("/authority/rung"),
            event.has("/authority/granted_by"),
            mode.is_some(),
            !mode.is_some_and(is_approval) || by.is_some() || event.has("/human/by"),
            self.time.is_some(),
            time::of_json(event.get("/timing/context_as_of")).is_some(),
            self.integrity == Integrity::Sealed,
        ];
        Gaps(met.iter().rev().fold(0, |bits, met| bits << 1 | u32::from(!met)))
    }

    /// To those of a team's own questions that apply to the decision's tool.
    pub fn own_answers<'q>(&self, own: &'q [OwnQuestion]) -> Vec<Answer<'q>> {
        let event = &self.event;
        let has = |name: &str| event.has(&format!("/{}", to_pointer_token(name).replace('.', "/")));
        let own = (QUESTIONS.len() + 1..).zip(own);
        let own = own.filter(|(_, question)| question.tools.include(event.text("/action/tool")));
        let answer = |(number, OwnQuestion { ask, fields, .. }): (usize, &'q OwnQuestion)| Answer {
            number,
            question: ask,
            missing: fields.iter().map(String::as_str).filter(|name| !has(name)).collect(),
        };
        own.map(answer).collect()
    }

    /// The numbers of the open questions.
    pub fn unanswered(&self) -> Vec<usize> {
        let open = self.answers().into_iter().filter(|answer| !answer.missing.is_empty());
        open.map(|answer| answer.number).collect()
    }

    /// Whether the model's name is one that moves from build to build.
    pub fn model_is_alias(&self) -> bool {
        let name = self.event.text("/model/id").or(self.event.text("/model")).unwrap_or_default();
        let last_word = name.trim().rsplit(|c: char| !c.is_alphanumeric()).next();
        last_word.is_some_and(|word| word.eq_ignore_ascii_case("latest"))
    }

    /// How a human was involved, and who. A mode such as `approved:oncall` gives both.
    pub fn human(&self) -> (Option<&'a str>, Option<&'a str>) {
        let written = self.event.text("/human/mode").or(self.event.text("/human"));
        let (mode, who) = written.and_then(|text| text.split_once(':')).unzip();
        let who = who.map(str::trim).filter(|who| !who.is_empty());
        (mode.or(written), self.event.text("/human/by").or(who))
    }

    /// Unknown if any item's time is, unless the decision states it.
    pub fn oldest_input(&self) -> Option<Time> {
        let stated = time::of_json(self.event.get("/timing/context_as_of"));
        let times = self.window.iter().map(|input| input.time.or(stated));
        times.chain(stated.map(Some)).min().flatten()
    }
}

fn is_approval(mode: &str) -> bool {
    let mode = mode.to_ascii_lowercase();
    mode.split(|c: char| !c.is_alphabetic()).any(|word| word.starts_with("approv"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::Json;

    const READY: &str = r#"{"agent":{"id":"dba","version":1},"model":"m-2026",
        "context":{"prompt":"p","sources":[{"uri":"u","content":"c","as_of":"2026-01-01"}]},
        "action":{"tool":"t","args":{},"tool_schema":{}},
        "policy":{"decision":"allow","version":2,"rule_id":"r"},
        "authority":{"rung":0,"granted_by":"g"},"human":{"mode":"none"}}"#;

    fn open_after(pointer: &str, value: &str) -> Vec<usize> {
        let mut decision = Json::parse(READY.as_bytes()).unwrap();
        *decision.pointer_mut(pointer).unwrap() = Json::parse(value.as_bytes()).unwrap();
        let event = Event::new(decision.as_object().unwrap());
        let sources = Input::sources_of(&event, None);
        let (time, window) = (time::parse("2026-01-02"), sources.iter().collect());
        Subject { event, time, window, integrity: Integrity::Sealed }.unanswered()
    }

    #[test]
    fn each_gap_opens_its_own_question() {
        for (pointer, value, open) in [
            ("/model", r#"{"id":"latest-gen-7"}"#, &[][..]),
            ("/model", r#""m:LATEST""#, &[1]),
            ("/model", r#"{"requested":"m-2026"}"#, &[1]),
            ("/agent", r#""dba""#, &[1]),
            ("/context/prompt", "null", &[2]),
            ("/context/sources", "[]", &[2, 7]),
            ("/context/sources/0/content", "null", &[2]),
            ("/context/sources/0/uri", r#""""#, &[2]),
            ("/context/sources/0/as_of", r#""soon""#, &[7]),
            ("/action/args", "[]", &[]),
            ("/action/args", "null", &[3]),
            ("/action/tool_schema", "null", &[3]),
            ("/policy/rule_id", r#"" ""#, &[4]),
            ("/authority", "true", &[5]),
            ("/human/mode", r#""approved:oncall""#, &[]),
            ("/human", r#"{"mode":"approved","by":{"role":"oncall"}}"#, &[]),
            ("/human/mode", r#""approved:""#, &[6]),
            ("/human/mode", r#""pre-approval""#, &[6]),
        ] {
            assert_eq!(open_after(pointer, value), open, "{pointer} = {value}");
        }
    }
}
