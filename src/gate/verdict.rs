//! What the gate found, and the `gate` member that says so in a record.

use std::fmt;

use crate::investigate::questions::{Answer, Sight};
use crate::json::{Json, Object, Text};
use crate::object;
use crate::store::draft::Draft;

/// It is reserved, and the last member of a record's body.
const OPENING: &[u8] = br#","gate":"#;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// The numbers of the questions that were asked.
    pub required: Vec<usize>,
    /// Those that were left open. The call may go ahead only if there are none.
    pub refused: Vec<usize>,
    /// What their answers lack.
    pub missing: Vec<Text>,
    /// The run's inferred window, from which a later gate carries on.
    pub(super) window: Option<Sight>,
}

impl Verdict {
    pub(super) fn new(required: Vec<usize>, answers: &[Answer], window: Option<Sight>) -> Self {
        let is_open = |it: &&Answer| required.contains(&it.number) && !it.missing.is_empty();
        let open = answers.iter().filter(is_open);
        Self {
            refused: open.clone().map(|answer| answer.number).collect(),
            missing: open.flat_map(|answer| &answer.missing).map(|name| (*name).into()).collect(),
            window: window.filter(|window| !window.altered),
            required,
        }
    }

    /// A line that does not parse may have been any call.
    pub(super) fn unreadable(required: Vec<usize>) -> Self {
        let missing = vec!["an event that can be read".into()];
        Self { refused: required.clone(), required, missing, window: None }
    }

    /// The verdict in a record, if a gate judged it.
    pub fn of(record: &Object) -> Option<Self> {
        let gate = record["gate"].as_object()?;
        let numbers = |key| gate[key].items().iter().filter_map(Json::as_number).collect();
        let lacks = |what: &str| gate["window_lacks"].items().contains(&what.into());
        Some(Self {
            required: numbers("required"),
            refused: numbers("refused"),
            missing: gate["missing"]
                .items()
                .iter()
                .filter_map(Json::as_str)
                .map(Text::from)
                .collect(),
            window: gate.contains("window_lacks").then(|| Sight {
                has_items: !lacks("items"),
                unhashed: lacks("hashes"),
                unnamed: lacks("names"),
                undated: lacks("times"),
                altered: false,
            }),
        })
    }

    /// The verdict in a record, if it is a refusal.
    pub fn refusal(record: &Object) -> Option<Self> {
        Self::of(record).filter(Self::is_refusal)
    }

    pub fn is_refusal(&self) -> bool {
        !self.refused.is_empty()
    }

    /// The questions that were asked, in words.
    pub fn asked(&self) -> String {
        questions(&self.required)
    }

    /// For the model, which reads it in place of a result.
    pub fn reason_for_agent(&self) -> String {
        format!("agentaudit refused this call, which could not be explained afterwards: {self}.")
    }

    /// Whether a record's body is that of this draft, with or without a verdict.
    pub fn aside(stored: &[u8], draft: &[u8]) -> bool {
        stored.strip_prefix(draft).is_some_and(|rest| rest.is_empty() || rest.starts_with(OPENING))
    }

    pub(super) fn stamp(self, draft: &mut Draft) -> Self {
        let lacks = self.window.map(|Sight { has_items, unhashed, unnamed, undated, .. }| {
            let gaps = [
                ("items", !has_items),
                ("hashes", unhashed),
                ("names", unnamed),
                ("times", undated),
            ];
            Json::from_iter(gaps.into_iter().filter_map(|(name, lacks)| lacks.then_some(name)))
        });
        let gate = object! {
            "required": Json::from_iter(self.required.iter().copied()),
            "refused": Json::from_iter(self.refused.iter().copied()),
            "missing": self.is_refusal().then(|| Json::from_iter(self.missing.iter().cloned())),
            "window_lacks": lacks,
        };
        draft.body.extend(OPENING);
        Json::from(gate).write(&mut draft.body);
        self
    }
}

/// Why a call was refused.
impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it lacks {} ({})", self.missing.join(", "), questions(&self.refused))
    }
}

fn questions(numbers: &[usize]) -> String {
    let listed = Vec::from_iter(numbers.iter().map(usize::to_string)).join(", ");
    format!("{} {listed}", if numbers.len() == 1 { "question" } else { "questions" })
}
