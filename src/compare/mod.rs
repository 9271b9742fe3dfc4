//! How two decisions, or two runs, differ.
//!
//! Things are told apart by their hashes, which the records hold. Content is read only when a
//! [`Difference`] is spelled out.

mod decisions;
mod entry;
mod runs;
pub mod values;

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp};

pub use self::decisions::of_decisions;
pub use self::entry::Side;
pub use self::runs::of_runs;
use self::values::Change;
use crate::error::Result;
use crate::investigate::{Inquiry, Value};
use crate::json::Text;

/// Past this an alignment is coarser, but still right.
pub const PATIENCE: Duration = Duration::from_millis(500);

/// In the order of cause and effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aspect {
    Model,
    Agent,
    Template,
    Prompt,
    ToolSchema,
    Policy,
    Authority,
    Human,
    Window,
    State,
    Action,
}

impl Aspect {
    /// Those that are one field of a decision.
    const FIELDS: [(Self, &str); 8] = [
        (Self::Model, "/model"),
        (Self::Agent, "/agent"),
        (Self::Template, "/context/template"),
        (Self::Prompt, "/context/prompt"),
        (Self::ToolSchema, "/action/tool_schema"),
        (Self::Policy, "/policy"),
        (Self::Authority, "/authority"),
        (Self::Human, "/human"),
    ];

    /// Its name in JSON.
    pub fn key(self) -> String {
        self.name().replace(' ', "_")
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Model => "model",
            Self::Agent => "agent",
            Self::Template => "template",
            Self::Prompt => "prompt",
            Self::ToolSchema => "tool schema",
            Self::Policy => "policy",
            Self::Authority => "authority",
            Self::Human => "human",
            Self::Window => "window",
            Self::State => "state",
            Self::Action => "action",
        }
    }
}

/// Something that only one side has, or that each has in another form.
pub struct Difference<'r> {
    /// What it is among others of its aspect: a URI, a source type or a tool.
    pub name: Option<Text>,
    pub a: Option<Side<'r>>,
    pub b: Option<Side<'r>>,
}

impl Difference<'_> {
    pub fn verb(&self) -> &'static str {
        match (&self.a, &self.b) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        }
    }

    /// The smallest parts that differ.
    pub fn changes(&self, inquiry: &Inquiry) -> Result<Vec<Change>> {
        let read =
            |side: &Option<Side>| side.as_ref().map_or(Ok(Value::Absent), |it| it.read(inquiry));
        Ok(values::changes(read(&self.a)?, read(&self.b)?))
    }
}

#[derive(Default)]
pub struct Comparison<'r> {
    pub different: Vec<(Aspect, Vec<Difference<'r>>)>,
    pub same: Vec<Aspect>,
    /// What neither side has on record, and so may have differed.
    pub unrecorded: Vec<Aspect>,
}

impl<'r> Comparison<'r> {
    fn add(&mut self, aspect: Aspect, is_recorded: bool, differences: Vec<Difference<'r>>) {
        match is_recorded {
            _ if !differences.is_empty() => self.different.push((aspect, differences)),
            true => self.same.push(aspect),
            false => self.unrecorded.push(aspect),
        }
    }
}

/// The edits that turn `a` into `b`.
pub fn align<T: Eq + std::hash::Hash>(a: &[T], b: &[T]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(Algorithm::Myers, a, b, Some(Instant::now() + PATIENCE))
}

/// The positions that [`align`] leaves over, paired where they have the same `likeness`.
fn unequal_positions<T: Eq + std::hash::Hash, L: Eq + std::hash::Hash>(
    [a, b]: [&[T]; 2],
    likeness: impl Fn(usize, usize) -> L,
) -> Vec<[Option<usize>; 2]> {
    let mut pairs = Vec::new();
    for op in align(a, b).into_iter().filter(|op| !matches!(op, DiffOp::Equal { .. })) {
        let (old, new) = (op.old_range(), op.new_range());
        let alike_a = Vec::from_iter(old.clone().map(|at| likeness(0, at)));
        let alike_b = Vec::from_iter(new.clone().map(|at| likeness(1, at)));
        for op in align(&alike_a, &alike_b) {
            let in_a = op.old_range().map(|at| Some(old.start + at));
            let in_b = op.new_range().map(|at| Some(new.start + at));
            match op {
                DiffOp::Equal { .. } => pairs.extend(in_a.zip(in_b).map(|(a, b)| [a, b])),
                _ => pairs.extend(in_a.map(|a| [a, None]).chain(in_b.map(|b| [None, b]))),
            }
        }
    }
    pairs
}
