//! The eight questions that an investigation asks of a decision.

use super::event::Event;
use super::window::Input;
use crate::evidence::Integrity;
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

/// A decision, recorded or about to be, and what is known around it.
pub struct Subject<'a> {
    pub event: Event<'a>,
    pub time: Option<Time>,
    pub window: Vec<&'a Input>,
    pub integrity: Integrity,
}

#[derive(Debug, serde::Serialize)]
pub struct Answer {
    /// From 1.
    pub number: usize,
    pub question: &'static str,
    /// What the answer lacks. Nothing, if the question is answered.
    pub missing: Vec<&'static str>,
}

impl<'a> Subject<'a> {
    pub fn answers(&self) -> Vec<Answer> {
        let (event, window) = (&self.event, &self.window);
        let named = |input: &&Input| input.uri.is_present() || input.source_type.is_some();
        let has_id = |field: &str| event.text(field).is_some() || event.has(&format!("{field}/id"));
        let field = |name: &'static str| (name, event.has(&format!("/{}", name.replace('.', "/"))));
        let hashed = |name, pointer: &str| {
            (name, event.slot(pointer).is_present() || event.has(&format!("{pointer}_sha256")))
        };
        let (mode, by) = self.human();
        let needs: [&[(&str, bool)]; 8] = [
            &[
                ("agent.id", has_id("/agent")),
                field("agent.version"),
                ("model.id", has_id("/model") && !self.model_is_alias()),
            ],
            &[
                hashed("context.prompt", "/context/prompt"),
                ("a window", !window.is_empty()),
                ("a hash for each item", window.iter().all(|input| input.has_hash())),
                ("a uri or source_type for each item", window.iter().all(named)),
            ],
            &[
                field("action.tool"),
                ("action.args", event.slot("/action/args").is_present()),
                hashed("action.tool_schema", "/action/tool_schema"),
            ],
            &[field("policy.decision"), field("policy.version"), field("policy.rule_id")],
            &[field("authority.rung"), field("authority.granted_by")],
            &[
                ("human.mode", mode.is_some()),
                (
                    "human.by",
                    !mode.is_some_and(is_approval) || by.is_some() || event.has("/human/by"),
                ),
            ],
            &[
                ("timestamp", self.time.is_some()),
                ("the time of its inputs", self.oldest_input().is_some()),
            ],
            &[("a seal that holds", self.integrity == Integrity::Sealed)],
        ];
        let answer = |(index, needs): (usize, &[(&'static str, bool)])| Answer {
            number: index + 1,
            question: QUESTIONS[index],
            missing: needs.iter().filter(|(_, met)| !met).map(|(name, _)| *name).collect(),
        };
        needs.into_iter().enumerate().map(answer).collect()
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
