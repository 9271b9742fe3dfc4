//! The texts that a run took in, and in whose name each speaks.

use std::borrow::Cow;

use foldhash::HashSet;

use super::Source;
use crate::error::Result;
use crate::format::hash::Hash;
use crate::format::record::Kind;
use crate::investigate::event::{Event, Slot};
use crate::investigate::run::Run;
use crate::investigate::window::{Input, Item, Origin};
use crate::investigate::{Inquiry, Value, hooked};
use crate::trust::{Provenance, Trust};

const TOOL_SCHEMA: &str = "/action/tool_schema";
#[rustfmt::skip]
const INSTRUCTION_FILES: [&str; 9] = [
    "agents.md", "claude.md", "claude.local.md", "gemini.md", "skill.md", ".cursorrules", ".mdc",
    "copilot-instructions.md", ".windsurfrules",
];

const SOURCE_ENDINGS: &str = "c cc cpp cs go h java js jsx kt php py rb rs sh swift ts tsx";
const CODING_TOOLS: &str =
    "bash shell exec exec_command grep edit multiedit apply_patch task agent";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Voice {
    /// The user's, or that of the agent that started this one.
    Task,
    /// The operator's or the harness's.
    Trusted,
    /// It is there to instruct the agent, and a stranger may have written it.
    Instructions,
    Data,
}

pub struct Read {
    pub position: usize,
    pub pointer: String,
    pub sha256: Hash,
    pub source: Source,
    pub voice: Voice,
    pub trust_level: Option<f64>,
    /// Whether a harness put it there, and not a tool.
    pub is_attached: bool,
    pub has_failed: bool,
    slot: Slot,
}

impl Read {
    /// `None` if it is no longer kept.
    pub fn text(&self, inquiry: &Inquiry, run: &Run) -> Result<Option<String>> {
        Ok(match inquiry.read(&run.records[self.position], &self.slot)? {
            Value::Text(text) | Value::Json(text) => Some(text),
            Value::Absent | Value::Unavailable(_) => None,
        })
    }

    pub fn length(&self) -> u64 {
        self.slot.length().unwrap_or(0)
    }

    /// Whether it comes from a source tree or a shell, where orders for programmers abound.
    pub fn is_technical(&self) -> bool {
        let Source { tool, uri, .. } = &self.source;
        let ending = uri.as_deref().and_then(|uri| uri.rsplit_once('.')).map(|(_, ending)| ending);
        let is_in =
            |list: &str, name: &str| list.split(' ').any(|it| it.eq_ignore_ascii_case(name));
        ending.is_some_and(|ending| is_in(SOURCE_ENDINGS, ending))
            || tool.as_deref().is_some_and(|tool| is_in(CODING_TOOLS, tool))
    }

    pub fn is_scanned(&self) -> bool {
        matches!(self.voice, Voice::Instructions | Voice::Data)
    }
}

/// Whether content at this place in a record of this kind is something that an agent read.
pub fn is_read(kind: Kind, pointer: &str) -> bool {
    match kind {
        Kind::Context | Kind::Outcome | Kind::Compaction | Kind::Unparsed => {
            matches!(pointer, "/content" | "/result" | "/error")
        }
        // Only a result that a hook saw, which takes the whole record to tell.
        Kind::Event => pointer == "/content",
        Kind::Decision => {
            pointer == TOOL_SCHEMA
                || (pointer.starts_with("/context/sources/") && pointer.ends_with("/content"))
        }
        _ => false,
    }
}

/// In order. What decisions repeat at each step is listed once.
pub fn of(run: &Run, trust: &Trust) -> Vec<Read> {
    let (mut all, mut repeated) = (Vec::<Read>::new(), HashSet::default());
    for (position, record) in run.records.iter().enumerate() {
        let event = Event::new(&record.fields);
        let call = run.fetched_by(position).map(|call| &run.records[call]);
        let mut add = |pointer: &str, input: &Input, call| {
            let slot = event.slot(pointer);
            let sha256 = match &slot {
                Slot::Stored(cited) => cited.sha256,
                Slot::Inline(value) => Hash::of(Value::of(value).text().unwrap_or_default()),
                Slot::Absent | Slot::Withheld { .. } => return,
            };
            let is_twice =
                all.last().is_some_and(|it| (it.position, it.sha256) == (position, sha256));
            if is_twice || (record.kind == Kind::Decision && !repeated.insert(sha256)) {
                return;
            }
            let item =
                Item { input: input.clone(), origin: Origin::Record(Cow::Borrowed(record)), call };
            let provenance @ Provenance { source_type, tool, uri } = Provenance::of(&item);
            let [source_type, tool, uri] = [source_type, tool, uri].map(|it| it.map(Into::into));
            all.push(Read {
                position,
                pointer: pointer.into(),
                sha256,
                source: Source { source_type, tool, uri },
                voice: voice(provenance, trust),
                trust_level: input.trust_level.as_number(),
                is_attached: record.kind == Kind::Context && record.imported().is_some(),
                has_failed: input.error.is_present(),
                slot,
            });
        };
        if record.kind == Kind::Decision {
            for (index, input) in Input::sources_of(&event, None).iter().enumerate() {
                add(&format!("/context/sources/{index}/content"), input, None);
            }
            let schema = Input { source_type: Some("tool_schema".into()), ..Input::default() };
            add(TOOL_SCHEMA, &schema, Some(record));
        } else if record.kind == Kind::Unparsed
            || (run.takes_in(position) && !hooked::is_retold(run, record))
        {
            let input = Input::of_event(&event, None);
            ["/result", "/content", "/error"].into_iter().for_each(|it| add(it, &input, call));
        }
    }
    all
}

fn voice(provenance: Provenance, trust: &Trust) -> Voice {
    let Provenance { source_type, tool, uri } = provenance;
    let is_instruction_file = |uri: &str| {
        let uri = uri.to_ascii_lowercase();
        !uri.starts_with("http") && INSTRUCTION_FILES.iter().any(|name| uri.ends_with(name))
    };
    match source_type.unwrap_or_default() {
        "user_prompt" if trust.trusts(provenance) => Voice::Task,
        "agent_prompt" => Voice::Task,
        _ if trust.trusts(provenance) => Voice::Trusted,
        "tool_schema"
        | "tool_listing"
        | "mcp_prompt"
        | "mcp_instructions"
        | "project_instructions"
        | "harness"
        | "hook_output"
        | "summary"
        | "attachment"
        | "system"
        | "user_prompt" => Voice::Instructions,
        _ if uri.is_some_and(is_instruction_file) => Voice::Instructions,
        _ if matches!(
            tool,
            Some("Skill" | "ToolSearch" | "ExitPlanMode" | "EnterPlanMode" | "AskUserQuestion")
        ) =>
        {
            Voice::Instructions
        }
        _ => Voice::Data,
    }
}
