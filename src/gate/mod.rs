//! Refuses a tool call that could not be explained afterwards.
//!
//! The gate judges drafts under the store's lock, so its verdict is about exactly the records that
//! come before the call, and is part of the call's own record.

mod history;
mod recent;
pub(crate) mod replay;
pub mod requirements;
pub mod stated;
mod verdict;

use std::sync::Arc;

use self::history::History;
use self::requirements::Requirements;
pub use self::verdict::Verdict;
use crate::error::Result;
use crate::evidence::Integrity;
use crate::format::note::Verifier;
use crate::format::record::{Kind, stated_time};
use crate::investigate::event::{Event, ids_in};
use crate::investigate::questions::{Sight, Subject};
use crate::investigate::window::Input;
use crate::json::{Json, Object};
use crate::store::draft::Draft;
use crate::store::writer::{Committed, Locked, Warning};
use crate::time::Time;

pub struct Gate {
    requirements: Requirements,
    trust: Arc<[Verifier]>,
    /// Kept only if a required question is about the window.
    history: Option<History>,
}

impl Gate {
    pub fn new(requirements: Requirements, trust: Arc<[Verifier]>) -> Self {
        Self { requirements, trust, history: None }
    }

    /// Appends the drafts, each call with its verdict. Whatever is no call passes.
    pub fn append(
        &mut self,
        store: &mut Locked,
        drafts: &mut [&mut Draft],
    ) -> Result<Vec<(Committed, Verdict)>> {
        // A history that has noted drafts is kept only once they are in the log.
        let kept = self.history.take().and_then(|history| history.catch_up(store));
        let mut history = (self.requirements.concern_windows())
            .then(|| kept.unwrap_or_else(|| History::new(store, self.trust.clone())));
        let judge = |draft: &mut &mut Draft| self.judge(draft, history.as_mut(), store);
        let verdicts = Vec::from_iter(drafts.iter_mut().map(judge));
        let committed = store.append(drafts)?;
        self.history = history.and_then(|history| history.advance(store));
        Ok(committed.into_iter().zip(verdicts).collect())
    }

    /// Whether a draft is, or may have been meant as, a tool call.
    pub fn concerns(draft: &Draft) -> bool {
        draft.kind == Kind::Unparsed
            || fields_of(draft).is_none_or(|fields| is_call(draft.kind, &Event::new(&fields)))
    }

    fn judge(
        &self,
        draft: &mut Draft,
        mut history: Option<&mut History>,
        store: &mut Locked,
    ) -> Verdict {
        let Some(fields) = fields_of(draft).filter(|_| draft.kind != Kind::Unparsed) else {
            return Verdict::unreadable(self.requirements.of(None)).stamp(draft);
        };
        let (event, is_live) = (Event::new(&fields), !fields.contains("imported"));
        let time = stated_time(&fields).or(is_live.then(|| store.writer.now()));
        let required = match is_call(draft.kind, &event) {
            true => self.requirements.of(event.text("/action/tool")),
            false => Vec::new(),
        };
        let mut verdict = Verdict::default();
        if !required.is_empty() {
            let looks = history.as_deref_mut().filter(|_| Requirements::need_window(&required));
            let seen = looks.map(|history| sight(&event, time.filter(|_| is_live), history));
            let (sight, is_whole_run) = seen
                .transpose()
                .unwrap_or_else(|error| {
                    let message = format!("the gate cannot read what came before a call: {error}");
                    store.writer.warnings.push(Warning { message, is_finding: false });
                    Some((Sight::UNKNOWN, false))
                })
                .unwrap_or_default();
            let integrity = if sight.altered { Integrity::Altered } else { Integrity::Sealed };
            let subject = Subject { event, time, window: Vec::new(), integrity };
            let answers = subject.answers_given(sight, self.requirements.own_questions());
            verdict = Verdict::new(required, &answers, is_whole_run.then_some(sight)).stamp(draft);
        }
        if let Some(history) = history {
            history.note(&fields, time, &draft.body);
        }
        verdict
    }
}

fn fields_of(draft: &Draft) -> Option<Object> {
    match Json::parse_stored(&[b"{", &draft.body[..], b"}"].concat()) {
        Ok(Json::Object(fields)) => Some(fields),
        _ => None,
    }
}

/// A call does not get past by a wrong `kind` or `type`, or by leaving out its tool.
pub(crate) fn is_call(kind: Kind, event: &Event) -> bool {
    let has = |pointer| event.slot(pointer).is_present();
    let says_so =
        |pointer| event.text(pointer).is_some_and(|it| it.eq_ignore_ascii_case("tool_call"));
    match kind {
        Kind::Decision => event.has("/action") || has("/tool") || says_so("/type"),
        Kind::Event => has("/action/tool") || says_so("/type") || says_so("/_kind"),
        _ => false,
    }
}

/// What the decision saw, and whether that is all that its run has taken in so far.
fn sight(event: &Event, read_at: Option<Time>, history: &mut History) -> Result<(Sight, bool)> {
    let run = event.text("/run_id").unwrap_or_default();
    let cited = history.cited(run, &Vec::from_iter(ids_in(event.get("/context/ids"))))?;
    let sight = cited + Sight::of(&Input::sources_of(event, read_at));
    if sight.has_items {
        return Ok((sight, false));
    }
    let before = event.text("/context/before");
    Ok((history.inferred(run, before)?, before.is_none()))
}
