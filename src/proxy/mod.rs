//! Stands between an MCP client and its stdio server, and records what passes before it does.

mod content;
pub mod log;
mod message;
pub mod process;
mod requests;
mod session;

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use self::log::Log;
use self::message::{Line, ReplyTo};
use self::session::Session;
use crate::capture::input::Unparsed;
use crate::gate::Verdict;
use crate::gate::stated::Operator;
use crate::json::Object;

/// How long a call waits for a list of tools that was asked for before it.
const LISTING_PATIENCE: Duration = Duration::from_secs(3);

pub struct Proxy {
    state: Mutex<State>,
    server_spoke: Condvar,
    is_gate: bool,
}

struct State {
    session: Session,
    log: Log,
    client_lines: u64,
}

/// What becomes of a line from the client.
enum Route {
    Pass,
    /// All or part of it is refused. `rest` is what remains of a batch.
    Refuse {
        reply: Option<Vec<u8>>,
        rest: Option<Vec<u8>>,
    },
}

impl Proxy {
    pub fn new(program: &str, operator: Operator, log: Log, is_gate: bool) -> Self {
        let state = State { session: Session::new(program, operator), log, client_lines: 0 };
        Self { state: state.into(), server_spoke: Condvar::new(), is_gate }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `line` is what was made of the `bytes`, or why nothing could be.
    fn hear_client(&self, bytes: &[u8], line: Result<Line, String>) -> Route {
        let mut state = self.lock();
        state.client_lines += 1;
        let fault = match &line {
            Ok(line) => line.ambiguity(bytes).map(String::from),
            Err(error) => Some(error.clone()),
        };
        if let Some(error) = fault {
            let reason = format!("agentaudit refused a line that it cannot be sure of: {error}.");
            let (number, bytes) = (state.client_lines, bytes.trim_ascii().into());
            (state.log.warn)(&format!("line {number} from the client: {error}"));
            state.record(vec![Err(Unparsed { line: number, bytes, error })]);
            if self.is_gate {
                return Route::Refuse { reply: refuse_whole(line.ok(), &reason), rest: None };
            }
        }
        let Ok(line) = line else { return Route::Pass };

        let awaits = |state: &mut State| {
            line.messages.iter().any(|message| state.session.awaits_definition(message))
        };
        let waited = self.server_spoke.wait_timeout_while(state, LISTING_PATIENCE, awaits);
        let (mut state, waited) = waited.unwrap_or_else(PoisonError::into_inner);
        if waited.timed_out() {
            state.session.stop_awaiting();
        }
        state.route(line, self.is_gate)
    }

    fn hear_server(&self, bytes: &[u8], line: Result<Line, String>) {
        let mut state = self.lock();
        let session = &mut state.session;
        let events = match line {
            Ok(line) => line.messages.into_iter().flat_map(|it| session.hear_server(it)).collect(),
            Err(error) => {
                let title = format!("The server wrote a line that cannot be read: {error}");
                let text = String::from_utf8_lossy(bytes.trim_ascii()).into_owned();
                vec![session.aside("unreadable", &title, text.into())]
            }
        };
        state.record(events.into_iter().map(Ok).collect());
        self.server_spoke.notify_all();
    }

    /// Holding the result keeps anything more from being recorded.
    fn finish(&self) -> MutexGuard<'_, State> {
        let mut state = self.lock();
        let unanswered = state.session.unanswered().map(Ok).collect();
        state.record(unanswered);
        state.log.finish();
        state
    }
}

impl State {
    fn record(&mut self, events: Vec<Result<Object, Unparsed>>) {
        if let Err(error) = self.log.record(events) {
            (self.log.warn)(&format!("a message was NOT RECORDED: {}", error.in_full()));
        }
    }

    fn route(&mut self, Line { messages, is_batch }: Line, is_gate: bool) -> Route {
        let copies = if is_batch { messages.clone() } else { Vec::new() };
        let (mut events, mut requests) = (Vec::new(), Vec::new());
        for message in messages {
            requests.push((ReplyTo::of(&message), events.len()));
            events.extend(self.session.hear_client(message).map(Ok));
        }
        let recorded = self.log.record(events);
        if let Err(error) = &recorded {
            let fate = match (is_gate, requests.iter().any(|(request, _)| request.is_call)) {
                (true, true) => "a call was refused and",
                (false, true) => "a call went through but was",
                (_, false) => "a message was",
            };
            (self.log.warn)(&format!("{fate} NOT RECORDED: {}", error.in_full()));
        }

        let (mut replies, mut rest, mut copies) = (Vec::new(), Vec::new(), copies.into_iter());
        let mut passes = true;
        for (request, event) in requests {
            let reason = match &recorded {
                _ if !is_gate || !request.is_call => None,
                Ok(entries) => entries[event].refusal().map(|verdict| {
                    (self.log.warn)(&format!("refused {}: {verdict}", entries[event].draft.id()));
                    reason(verdict)
                }),
                Err(_) => Some("agentaudit refused this call, which it could not record.".into()),
            };
            let copy = copies.next();
            let Some(reason) = reason else {
                rest.extend(copy);
                continue;
            };
            passes = false;
            self.session.withdraw(&request.id);
            replies.extend(request.expects_reply().then(|| request.refusal(&reason)));
        }
        let bytes = |messages| Line { messages, is_batch }.into_bytes();
        if passes {
            Route::Pass
        } else {
            Route::Refuse { reply: bytes(replies), rest: bytes(rest) }
        }
    }
}

fn reason(verdict: &Verdict) -> String {
    let advice = match verdict.missing.iter().any(|field| field == "action.tool_schema") {
        true => " The tool is not in a current list of tools: list them again.",
        false => "",
    };
    verdict.reason_for_agent() + advice
}

fn refuse_whole(line: Option<Line>, reason: &str) -> Option<Vec<u8>> {
    let Some(Line { messages, is_batch }) = line else {
        return Line { messages: vec![ReplyTo::UNKNOWN.refusal(reason)], is_batch: false }
            .into_bytes();
    };
    let requests = messages.iter().map(ReplyTo::of).filter(ReplyTo::expects_reply);
    Line { messages: requests.map(|it| it.refusal(reason)).collect(), is_batch }.into_bytes()
}
