//! Who read a text, who used it, and who read what they wrote.

use agentaudit::error::Result;
use agentaudit::trace::forward::{Reached, Reading, Spread, Via};
use foldhash::HashSet;

use super::backward::{listed, more};
use super::tree::Node;
use super::verdict_words;
use crate::cli::text::count;
use crate::cli::ui::{BAD, DOUBTFUL, FAINT, GOOD, PLAIN, STRONG};
use crate::cli::view::integrity::verdict;
use crate::cli::view::line::{Line, blank, flat, joined, plain, styled};
use crate::cli::view::page::{INDENT, Page};
use crate::cli::view::phrase::{self, moment, short_hash, word};

const MOST_READINGS: usize = 12;
const MOST_DECISIONS: usize = 8;
const MOST_NAMED: usize = 4;

/// A spread as a forest: readings lead to decisions, and those to readings.
pub(super) struct Branches<'s> {
    pub spread: &'s Spread,
    pub roots: Vec<usize>,
    /// For each reading, the decisions that used it or passed something on, and the others.
    pub active: Vec<Vec<usize>>,
    pub passive: Vec<Vec<usize>>,
    /// The readings that each decision wrote, and the summaries of each reading.
    pub written: Vec<Vec<usize>>,
    pub summaries: Vec<Vec<usize>>,
}

impl<'s> Branches<'s> {
    pub fn of(spread: &'s Spread) -> Self {
        let lists = || vec![Vec::new(); spread.readings.len()];
        let (mut active, mut passive, mut summaries) = (lists(), lists(), lists());
        let (mut written, mut roots) = (vec![Vec::new(); spread.decisions.len()], Vec::new());
        for (at, reading) in spread.readings.iter().enumerate() {
            match reading.via {
                None => roots.push(at),
                Some(Via::Decision(decision)) => written[decision].push(at),
                Some(Via::Summary(reading)) => summaries[reading].push(at),
            }
        }
        for (at, decision) in spread.decisions.iter().enumerate() {
            let is_active = !decision.uses.is_empty() || !written[at].is_empty();
            let lists = if is_active { &mut active } else { &mut passive };
            lists[decision.reading].push(at);
        }
        // A run that read it again adds nothing, unless something came of that.
        let leads_on = |at: usize| active[at].len() + passive[at].len() + summaries[at].len() > 0;
        let mut runs = HashSet::from_iter(spread.decisions.iter().map(|it| &it.run_id));
        for readings in [&mut roots].into_iter().chain(&mut written) {
            readings.retain(|at| leads_on(*at) || runs.insert(&spread.readings[*at].run_id));
            readings.sort_by_key(|at| active[*at].is_empty());
        }
        Self { spread, roots, active, passive, written, summaries }
    }
}

impl Page<'_> {
    pub fn spread(&mut self, name: &str, spread: &Spread, lists_versions: bool) -> Result<()> {
        self.labelled("From", flat(STRONG, name, 200))?;
        self.labelled("Integrity", verdict(self.inquiry.integrity()))?;
        if spread.decisions.is_empty() {
            self.labelled("Reach", plain("no decision had it in its window"))?;
        }
        for hop in spread.decisions.chunk_by(|a, b| a.hops == b.hops) {
            let words = match hop[0].hops {
                1 => ["saw it", "used it"],
                _ => ["read something that those decisions wrote", "used that"],
            };
            self.labelled(&format!("Hop {}", hop[0].hops), reach(hop.iter(), words))?;
        }
        if spread.is_cut_off {
            self.labelled(
                "Warning",
                styled(DOUBTFUL, "stopped at --depth; it may have gone further"),
            )?;
        }
        let versions = spread.versions();
        if lists_versions && !versions.is_empty() {
            self.versions(spread, &versions)?;
        }
        let branches = Branches::of(spread);
        for node in self.readings(&branches, &branches.roots) {
            self.tree(node)?;
        }
        let used = spread.decisions.iter().rfind(|decision| !decision.uses.is_empty());
        let Some(decision) = used.or(spread.decisions.last()) else { return Ok(()) };
        let command = format!("trace {}", phrase::record_in_run(&decision.id, &decision.run_id));
        self.next(&[("Where a decision came from", command)])
    }

    fn versions(&mut self, spread: &Spread, versions: &[Vec<usize>]) -> Result<()> {
        self.heading("Versions", plain(format!("{}, the oldest first", versions.len())))?;
        let older = versions.len().saturating_sub(self.limit(MOST_READINGS));
        if let Some(note) = more(older, "older version") {
            self.row(blank(INDENT), note.title, 1)?;
        }
        for readings in &versions[older..] {
            let (first, last) =
                (&spread.readings[readings[0]], &spread.readings[readings[readings.len() - 1]]);
            let mut times =
                Vec::from_iter([first, last].iter().filter_map(|it| it.time.map(moment)));
            times.dedup();
            let runs = HashSet::from_iter(readings.iter().map(|at| &spread.readings[*at].run_id));
            let facts = [
                plain(first.length.map(phrase::size).unwrap_or_default()),
                plain(format!("read in {}", count(runs.len() as u64, "run"))),
                plain(times.join(" to ")),
            ];
            self.row(blank(INDENT), joined("  ", [content_name(first), joined(", ", facts)]), 2)?;
        }
        Ok(())
    }

    fn readings(&self, branches: &Branches, readings: &[usize]) -> Vec<Node> {
        let shown = readings.iter().take(self.limit(MOST_READINGS));
        let mut nodes = Vec::from_iter(shown.map(|at| self.reading(branches, *at)));
        nodes.extend(more(readings.len() - nodes.len(), "more reading"));
        nodes
    }

    fn reading(&self, branches: &Branches, at: usize) -> Node {
        let (spread, reading) = (branches.spread, &branches.spread.readings[at]);
        let (active, passive) = (&branches.active[at], &branches.passive[at]);
        let shown = active.iter().take(self.limit(MOST_DECISIONS)).map(|decision| {
            let readers = self.readings(branches, &branches.written[*decision]);
            Node::new(self.reached(&spread.decisions[*decision]), readers)
        });
        let mut children = Vec::from_iter(shown);
        children.extend(more(active.len() - children.len(), "more decision"));
        if !passive.is_empty() {
            let names = listed(
                passive.iter().map(|at| phrase::id(&spread.decisions[*at].id)),
                self.limit(MOST_NAMED),
            );
            children.push(Node::new(styled(FAINT, "in the window of ") + names, Vec::new()));
        }
        children.extend(self.readings(branches, &branches.summaries[at]));
        children.extend(children.is_empty().then(|| Node::note("in no further decision's window")));
        let verb = if matches!(reading.via, Some(Via::Summary(_))) {
            " summarised it in "
        } else {
            " read "
        };
        let facts = [
            word(&reading.source_type.clone().into()),
            if reading.is_trusted {
                styled(GOOD, "trusted")
            } else {
                styled(DOUBTFUL, "untrusted")
            },
            plain(reading.time.map(moment).unwrap_or_default()),
            content_name(reading),
        ];
        let title = joined(
            "  ",
            [
                plain("Run ") + phrase::id(&reading.run_id) + plain(verb) + phrase::id(&reading.id),
                joined(", ", facts),
                reading.place.as_ref().map(|place| flat(PLAIN, place, 200)).unwrap_or_default(),
            ],
        );
        Node::new(title, children)
    }

    fn reached(&self, decision: &Reached) -> Line {
        let uses = decision
            .uses
            .iter()
            .map(|it| joined(": ", [phrase::field_name(&it.path), flat(PLAIN, &it.text, 60)]));
        let (style, only) = verdict_words(agentaudit::trace::Verdict::OnlyUntrusted);
        let is_only = decision.uses.iter().any(|it| it.is_only_untrusted);
        joined(
            "  ",
            [
                phrase::id(&decision.id),
                flat(STRONG, decision.tool.as_deref().unwrap_or("answer"), 60),
                match decision.uses.is_empty() {
                    true => styled(FAINT, "saw it, and wrote"),
                    false => {
                        styled(if is_only { BAD } else { STRONG }, "USED ")
                            + listed(uses, self.limit(2))
                    }
                },
                if is_only { styled(style, format!("← {only}")) } else { Line::default() },
            ],
        )
    }
}

fn content_name(reading: &Reading) -> Line {
    match &reading.sha256 {
        Some(sha256) => short_hash(sha256),
        None if reading.failed_to_load => styled(BAD, "FAILED TO LOAD"),
        None => styled(FAINT, "(no hash)"),
    }
}

fn reach<'d>(
    decisions: impl ExactSizeIterator<Item = &'d Reached> + Clone,
    [saw, took]: [&str; 2],
) -> Line {
    let runs = HashSet::from_iter(decisions.clone().map(|it| &it.run_id)).len();
    let (all, runs) = (count(decisions.len() as u64, "decision"), count(runs as u64, "run"));
    let used = decisions.filter(|it| !it.uses.is_empty()).count();
    plain(format!("{all} in {runs} {saw}; "))
        + styled(if used > 0 { STRONG } else { PLAIN }, format!("{used} {took}"))
}
