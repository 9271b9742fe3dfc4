//! What `trace` found: as trees, as JSON and as Mermaid.

mod backward;
mod forward;
pub mod json;
pub mod mermaid;
mod tree;

use agentaudit::trace::{Link, Verdict};
use anstyle::Style;

use crate::cli::ui::{BAD, DOUBTFUL, FAINT, GOOD, PLAIN};

pub(super) fn verdict_words(verdict: Verdict) -> (Style, &'static str) {
    match verdict {
        Verdict::OnlyUntrusted => (BAD, "ONLY from untrusted text"),
        Verdict::NeedsKey => (DOUBTFUL, "cannot be traced without the fingerprint key"),
        Verdict::Unknown => (DOUBTFUL, "origin unknown: not all is on record"),
        Verdict::Nothing => (DOUBTFUL, "from nothing that the agent saw"),
        Verdict::OwnFields => (PLAIN, "in no item of the window, but in the decision's own record"),
        Verdict::Echo => (PLAIN, "from the agent's own earlier call"),
        Verdict::Trusted => (GOOD, "in trusted text"),
        Verdict::TooCommon => (FAINT, "too common to trace"),
    }
}

fn link_words(link: Link) -> &'static str {
    match link {
        Link::Fetched => "fetched by",
        Link::Delegated => "given as a task by",
        Link::Summarised => "summarised by",
        Link::Reported => "reported by",
    }
}
