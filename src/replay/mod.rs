//! Gives a command what an agent had before it, and compares what it decides with the record.
//!
//! Only the user's command is ever run. Nothing from the store goes into its arguments.

mod answer;
mod scene;

use std::ffi::OsString;
use std::io::{Read, Write};
use std::process::{Command, Stdio};

pub use self::scene::Scene;
use crate::compare::values::{Change, json_changes};
use crate::error::{Error, IoContext, Result};
use crate::evidence::Checked;
use crate::investigate::event::{Event, Slot};
use crate::investigate::{Inquiry, Value};
use crate::json::{Json, Object};
use crate::redact::Redactor;

const MAX_ANSWER_BYTES: u64 = 16 << 20;
/// Tells the command which attempt this is, from 1, and so that it must not act.
const ATTEMPT_VARIABLE: &str = "AGENTAUDIT_REPLAY";

/// A decision that the command came to.
pub struct Answer {
    /// As [`Inquiry::action`] gives the recorded one.
    pub action: Object,
    pub times: u64,
    /// From the recorded decision to this. Empty if they are the same.
    pub changes: Vec<Change>,
}

pub struct Replay {
    pub recorded: Object,
    /// Each distinct one, the most frequent first.
    pub answers: Vec<Answer>,
    redactor: Option<Redactor>,
}

impl Replay {
    /// The redactor turns a secret in an answer into the placeholder that the record has for it.
    pub fn of(inquiry: &Inquiry, decision: &Checked, redactor: Option<Redactor>) -> Result<Self> {
        let event = Event::new(&decision.fields);
        let parts = ["/action/args", "/value", "/content"].into_iter();
        let is_call = event.has("/action/tool");
        let parts = parts.filter(|pointer| !is_call || pointer.starts_with("/action"));
        let apart: Vec<Slot> = parts.flat_map(|it| event.apart_within(it)).map(|it| it.1).collect();
        for slot in &apart {
            if let Value::Unavailable(loss) = inquiry.read(decision, slot)? {
                return Err(Error::new(format!(
                    "part of what was decided cannot be read ({loss})"
                ))
                .hint("a replay would have nothing to be compared with; choose another decision"));
            }
        }
        let recorded = inquiry.action(decision)?.non_empty().ok_or_else(|| {
            Error::new("this decision records no action, value or content")
                .hint("a replay would have nothing to be compared with; choose another decision")
        })?;
        Ok(Self { recorded, answers: Vec::new(), redactor })
    }

    pub fn attempts(&self) -> u64 {
        self.answers.iter().map(|answer| answer.times).sum()
    }

    /// How many attempts came to the recorded decision.
    pub fn repeats(&self) -> u64 {
        self.answers.iter().filter(|it| it.changes.is_empty()).map(|it| it.times).sum()
    }

    pub fn attempt(&mut self, program: &OsString, args: &[OsString], scene: &Scene) -> Result<()> {
        let mut command = Command::new(program);
        command.args(args).env(ATTEMPT_VARIABLE, (self.attempts() + 1).to_string());
        let redact = |action: &mut Object| {
            if let Some(redactor) = &self.redactor {
                redactor.event(action);
            }
        };
        let action = answer::read(&output_of(command, &scene.input)?, &self.recorded, redact)?;
        let changes_from =
            |known: &Object| json_changes(&answer::normal(known), &answer::normal(&action));
        match self.answers.iter_mut().find(|known| changes_from(&known.action).is_empty()) {
            Some(known) => known.times += 1,
            None => {
                let changes = changes_from(&self.recorded);
                self.answers.push(Answer { action, times: 1, changes });
            }
        }
        self.answers.sort_by_key(|answer| std::cmp::Reverse(answer.times));
        Ok(())
    }
}

fn output_of(mut command: Command, input: &[u8]) -> Result<Vec<u8>> {
    let program = command.get_program().to_owned();
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().cannot("run", &program)?;
    let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
    let mut output = Vec::new();
    std::thread::scope(|scope| {
        // A command need not read all of its input.
        scope.spawn(move || _ = stdin.write_all(input));
        let read = stdout.take(MAX_ANSWER_BYTES + 1).read_to_end(&mut output);
        if output.len() as u64 > MAX_ANSWER_BYTES {
            _ = child.kill();
        }
        read.cannot("read the output of", &program)
    })?;
    let (status, program) = (child.wait().cannot("wait for", &program)?, program.display());
    if output.len() as u64 > MAX_ANSWER_BYTES {
        return Err(Error::new(format!("{program} printed more than 16 MiB"))
            .hint("have it print only its decision, and its log on stderr"));
    }
    if !status.success() {
        return Err(Error::new(format!("{program} failed ({status})"))
            .hint("have it end with status 0, whatever it decides"));
    }
    Ok(output)
}

impl From<&Answer> for Json {
    fn from(answer: &Answer) -> Self {
        let changes = Json::from_iter(answer.changes.iter().map(Change::to_json));
        let (times, same) = (answer.times, answer.changes.is_empty());
        crate::object! { "decision": answer.action.clone(), "times": times, "same": same, "changes": changes }.into()
    }
}
