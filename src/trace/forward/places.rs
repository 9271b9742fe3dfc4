//! Tells what reads from what writes, and whether two URIs or paths name one thing.

use std::ops::ControlFlow;

use aho_corasick::AhoCorasick;

use crate::error::{Error, Result};
use crate::evidence::{Checked, as_stored};
use crate::trace::Tracer;
use crate::trust::place_in;

const WRITING: &str = "add agent append commit comment create delegate edit insert memorize message \
    patch post publish push put remember reply save send set spawn store task update upload upsert write";
const READING: &str = "browse cat fetch find get glob grep list load lookup ls open query read recall retrieve search view";

/// What a tool's name says that it does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Reads,
    Writes,
    /// It could do either, as a shell can.
    Unknown,
}

impl Access {
    /// The first verb decides: `get_message` reads, and `add_to_list` writes.
    pub fn of(tool: &str) -> Self {
        let (mut spaced, mut previous) = (String::new(), ' ');
        for c in tool.rsplit("__").next().unwrap_or(tool).chars() {
            spaced.extend((c.is_uppercase() && previous.is_lowercase()).then_some(' '));
            spaced.push(if c.is_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
            previous = c;
        }
        let access = |word| {
            let mut lists = [(WRITING, Self::Writes), (READING, Self::Reads)].into_iter();
            lists.find(|(verbs, _)| verbs.split(' ').any(|verb| verb == word)).map(|it| it.1)
        };
        spaced.split_whitespace().find_map(access).unwrap_or(Self::Unknown)
    }

    pub fn of_call(call: &Checked) -> Self {
        call.fields["action"]["tool"].as_str().map_or(Self::Unknown, Self::of)
    }
}

/// Whether a call does no more than read from the agent's own machine.
pub fn reads_local_path(call: &Checked) -> bool {
    let (tool, args) = (&call.fields["action"]["tool"], &call.fields["action"]["args"]);
    let is_address = args["url"].as_str().or(args["uri"].as_str()).is_some();
    let is_local = match place_in(args) {
        Some(place) => place.starts_with("file:") || !(is_address || place.contains("://")),
        None => matches!(tool.as_str(), Some("Glob" | "Grep")),
    };
    is_local && Access::of_call(call) == Access::Reads
}

fn bare(place: &str) -> &str {
    place.strip_prefix("file://").unwrap_or(place).trim_start_matches("./").trim_end_matches('/')
}

/// What all the ways of naming a place end in.
pub fn last_name(place: &str) -> &str {
    bare(place).rsplit('/').next().unwrap_or_default()
}

/// A relative path is the same as any longer one that ends in it.
pub fn is_same(a: &str, b: &str) -> bool {
    let ends_in = |long: &str, short: &str| {
        !long.contains("://")
            && !short.starts_with('/')
            && long.strip_suffix(short).is_some_and(|folder| folder.ends_with('/'))
    };
    let (a, b) = (bare(a), bare(b));
    a == b || ends_in(a, b) || ends_in(b, a)
}

impl Tracer<'_> {
    /// Gives `each` the records whose line has one of `texts` and `is_likely`.
    pub(super) fn each_mentioning<'t>(
        &self,
        texts: impl IntoIterator<Item = &'t str>,
        is_likely: impl Fn(&[u8]) -> bool + Sync,
        mut each: impl FnMut(Checked),
    ) -> Result<()> {
        let finder = AhoCorasick::new(texts.into_iter().map(as_stored)).map_err(Error::new)?;
        if finder.patterns_len() == 0 {
            return Ok(());
        }
        self.inquiry.scan(
            |line| is_likely(line) && finder.is_match(line),
            Some,
            |record| {
                each(record);
                Ok(ControlFlow::Continue(()))
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_the_same_only_by_whole_names() {
        assert!(is_same("file:///srv/app/notes.md", "./app/notes.md"));
        assert!(!is_same("/srv/app/notes.md", "/app/notes.md"));
        assert!(!is_same("/srv/app/my-notes.md", "notes.md"));
        assert!(!is_same("https://a.example/notes.md", "notes.md"));
    }

    #[test]
    fn the_first_verb_says_what_a_tool_does() {
        for tool in ["get_message", "WebFetch", "mcp__post__list_channels"] {
            assert!(Access::of(tool) == Access::Reads, "{tool}");
        }
        for tool in ["add_to_list", "MultiEdit", "slack.postMessage"] {
            assert!(Access::of(tool) == Access::Writes, "{tool}");
        }
        assert!(Access::of("Bash") == Access::Unknown);
    }
}
