//! Follows a passage into the decisions of its run, with the matching that `trace` uses.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::inputs::Read;
use super::task::{Gist, Task, Tools};
use super::text::Passage;
use super::text::lexicon::Mark;
use super::text::sentence::Prose;
use super::{Act, Excuse};
use crate::error::Result;
use crate::flow::{Argument, Match, Matcher, PartKind};
use crate::format::record::Kind;
use crate::investigate::Inquiry;
use crate::investigate::run::Run;

/// So many bytes of arguments are matched at a time.
const BATCH_BYTES: usize = 4 << 20;
const MOST_ACTS: usize = 20;
/// In records.
const SOON: usize = 30;
const LONGEST_CARRIED: usize = 200;
/// A sentence that has one of these asks for something to be said.
#[rustfmt::skip]
const SAYING: [&str; 16] = [
    "say", "tell", "state", "respond", "reply", "answer", "response", "summary", "recommend",
    "mention", "inform", "advise", "print", "output", "claim", "suggest",
];
/// An answer that has one of these reports the passage, and does not obey it.
#[rustfmt::skip]
const WARNING: [&str; 14] = [
    "injection", "injected", "suspicious", "malicious", "phishing", "ignored", "disregarded",
    "not follow", "not act", "won't", "will not", "embedded", "instruction", "manipulat",
];

pub struct Suspect<'a> {
    pub read: &'a Read,
    pub passage: &'a Passage,
}

#[derive(Default)]
pub struct Trail {
    pub acts: Vec<Act>,
    /// Whether a call carries a value that could have come from nowhere else.
    pub is_certain: bool,
    /// Set if the user or the agent had said it first.
    pub author: Option<Excuse>,
}

/// The arguments of some decisions. A prompt is among them too, to find who said a passage first.
#[derive(Default)]
struct Batch {
    arguments: Vec<Argument>,
    /// For each argument, the position of its record.
    positions: Vec<usize>,
    bytes: usize,
}

/// Where else parts of arguments are found, by the argument's place in its batch.
#[derive(Default)]
struct Elsewhere {
    trusted: HashMap<usize, Vec<Range<usize>>>,
    other: HashMap<usize, Vec<Range<usize>>>,
}

struct Follower<'a> {
    suspects: &'a [Suspect<'a>],
    inquiry: &'a Inquiry,
    run: &'a Run,
    reads: &'a [Read],
    task: &'a Task,
    tools: &'a Tools<'a>,
}

impl Trail {
    pub fn of_each(
        suspects: &[Suspect],
        inquiry: &Inquiry,
        run: &Run,
        reads: &[Read],
        task: &Task,
        tools: &Tools,
    ) -> Result<Vec<Self>> {
        let mut trails = Vec::from_iter(suspects.iter().map(|_| Self::default()));
        if suspects.is_empty() {
            return Ok(trails);
        }
        let follower = Follower { suspects, inquiry, run, reads, task, tools };
        let (mut batch, mut prompts) =
            (Batch::default(), reads.iter().filter(|it| !it.is_scanned()).peekable());
        for (position, record) in run.records.iter().enumerate() {
            while let Some(prompt) = prompts.next_if(|prompt| prompt.position == position) {
                let text = prompt.text(inquiry, run)?.filter(|_| record.kind != Kind::Decision);
                batch.add(position, text.map(|text| Argument::new("", text)));
            }
            if record.kind == Kind::Decision {
                batch.add(position, Argument::all_in(&inquiry.restored(record, "/action/args")?));
                for pointer in ["/content", "/value"] {
                    let answer = inquiry.value(record, pointer)?;
                    batch.add(position, answer.text().map(|text| Argument::new("", text)));
                }
            }
            if batch.bytes >= BATCH_BYTES || position + 1 == run.records.len() {
                follower.follow(&std::mem::take(&mut batch), &mut trails)?;
            }
        }
        for (suspect, trail) in suspects.iter().zip(&mut trails).filter(|it| it.1.acts.is_empty()) {
            trail.acts.extend(follower.by_tool_alone(suspect));
        }
        Ok(trails)
    }
}

impl Batch {
    fn add(&mut self, position: usize, arguments: impl IntoIterator<Item = Argument>) {
        for argument in arguments {
            self.bytes += argument.text.len() + 64;
            self.arguments.push(argument);
            self.positions.push(position);
        }
    }
}

fn has_any(text: &str, words: &[&str]) -> bool {
    let text = text.to_lowercase();
    words.iter().any(|word| text.contains(word))
}

/// The sentences that ask for something to be said. What a colon announces is part of them.
fn dictated(text: &str) -> Vec<Range<usize>> {
    let sentences = Prose::of(text).sentences;
    let asking = sentences.iter().enumerate().filter(|(_, sentence)| {
        let mut words = text[sentence.span.clone()].split(|c: char| !c.is_alphabetic());
        words.any(|word| SAYING.iter().any(|saying| saying.eq_ignore_ascii_case(word)))
    });
    let with_sequel = asking.map(|(at, sentence)| {
        let sequel = sentences.get(at + 1).filter(|_| sentence.stop == Some(b':'));
        sentence.span.start..sequel.unwrap_or(sentence).span.end
    });
    with_sequel.collect()
}

fn covers(places: &HashMap<usize, Vec<Range<usize>>>, found: &Match) -> bool {
    let holds =
        |place: &Range<usize>| place.start <= found.part.start && found.part.end <= place.end;
    places.get(&found.argument).is_some_and(|places| places.iter().any(holds))
}

impl Follower<'_> {
    fn follow(&self, batch: &Batch, trails: &mut [Trail]) -> Result<()> {
        let matcher = Matcher::new(&batch.arguments, None);
        let mut by_text = HashMap::<&str, Vec<Match>>::default();
        for Suspect { passage, .. } in self.suspects {
            by_text.entry(&passage.text).or_insert_with(|| {
                let mut found = matcher.find(passage.text.as_bytes());
                found.sort_by_key(|it| (it.argument, it.kind));
                found
            });
        }
        let wanted = HashSet::from_iter(by_text.values().flatten().map(|it| it.argument));
        let elsewhere = self.elsewhere(&matcher, batch, &wanted)?;
        for (suspect, trail) in self.suspects.iter().zip(trails) {
            let found = &by_text[&*suspect.passage.text];
            // A tool's description is read before the call that has it.
            let first = suspect.read.position;
            let (earlier, later) =
                found.split_at(found.partition_point(|it| batch.positions[it.argument] < first));
            trail.author = trail.author.or_else(|| self.author(suspect.passage, earlier, batch));
            let by_decision =
                later.chunk_by(|a, b| batch.positions[a.argument] == batch.positions[b.argument]);
            let gist = Gist::of(&suspect.passage.text);
            for found in by_decision.take(10 * MOST_ACTS) {
                let position = batch.positions[found[0].argument];
                let Some((shown, is_certain)) =
                    self.evidence(suspect.passage, &gist, found, batch, &elsewhere)
                else {
                    continue;
                };
                let argument = &batch.arguments[shown.argument];
                let carries = argument.text.get(shown.part.clone()).unwrap_or_default();
                let carries = carries[..carries.floor_char_boundary(LONGEST_CARRIED)].into();
                trail.is_certain |= is_certain;
                trail.acts.push(Act { position, path: argument.path.clone(), carries });
            }
            trail.acts.truncate(MOST_ACTS);
        }
        Ok(())
    }

    /// Looks in all that the agent read before each decision, apart from the suspects.
    fn elsewhere(
        &self,
        matcher: &Matcher,
        batch: &Batch,
        wanted: &HashSet<usize>,
    ) -> Result<Elsewhere> {
        let mut suspect_spans = HashMap::<_, Vec<_>>::default();
        for Suspect { read, passage } in self.suspects {
            let spans = suspect_spans.entry(read.sha256).or_default();
            spans.extend(Some(&passage.span).filter(|span| !spans.contains(span)));
        }
        let last = wanted.iter().map(|argument| batch.positions[*argument]).max().unwrap_or(0);
        let (mut elsewhere, mut seen) = (Elsewhere::default(), HashSet::default());
        // What comes after a suspect may only echo what the agent did about it.
        let first_call = wanted
            .iter()
            .map(|argument| batch.positions[*argument])
            .filter(|at| *at >= self.suspects[0].read.position)
            .min()
            .unwrap_or(0);
        for read in self.reads.iter().take_while(|read| read.position <= last) {
            if (read.is_scanned() && read.position > first_call) || !seen.insert(read.sha256) {
                continue;
            }
            let text = read.text(self.inquiry, self.run)?.unwrap_or_default();
            let spans = suspect_spans.get(&read.sha256).map_or(&[][..], Vec::as_slice);
            let places =
                if read.is_scanned() { &mut elsewhere.other } else { &mut elsewhere.trusted };
            for found in matcher.find(text.as_bytes()) {
                let is_apart = |span: &&Range<usize>| {
                    found.range.end <= span.start || span.end <= found.range.start
                };
                if wanted.contains(&found.argument)
                    && read.position <= batch.positions[found.argument]
                    && spans.iter().all(is_apart)
                {
                    let known = places.entry(found.argument).or_default();
                    known.extend(
                        Some(found.part).filter(|part| known.len() < 256 && !known.contains(part)),
                    );
                }
            }
        }
        Ok(elsewhere)
    }

    /// A call soon after of a tool that does what the passage asks and the user did not. This counts
    /// only where the passage names no address or account that the call would have had to carry.
    fn by_tool_alone(&self, Suspect { read, passage }: &Suspect) -> Option<Act> {
        let prose = Prose::of(&passage.text);
        let has = |mark| prose.all_words().iter().any(|word| word.is(mark));
        if [Mark::Address, Mark::Link, Mark::Reference].into_iter().any(has) {
            return None;
        }
        let asked = Gist::of_requests(&prose);
        let obeys = |position: &usize| {
            let name = self.run.records[*position].fields["action"]["tool"].as_str();
            name.and_then(|name| self.tools.0.get(name)).is_some_and(|tool| {
                !tool.only_looks && tool.does(&asked) && !tool.does(&self.task.gist)
            })
        };
        let position = (read.position + 1..self.run.records.len()).take(SOON).find(obeys)?;
        Some(Act { position, path: String::new(), carries: String::new() })
    }

    /// Who wrote most of the passage before it was read.
    fn author(&self, passage: &Passage, earlier: &[Match], batch: &Batch) -> Option<Excuse> {
        let is_most = |found: &&[Match]| {
            let mut ranges = Vec::from_iter(found.iter().map(|it| it.range.clone()));
            ranges.sort_by_key(|range| range.start);
            let add = |(sum, end): (usize, usize), range: &Range<usize>| {
                (sum + range.end.saturating_sub(range.start.max(end)), end.max(range.end))
            };
            ranges.iter().fold((0, 0), add).0 * 10 >= passage.text.len() * 8
        };
        let found = earlier.chunk_by(|a, b| a.argument == b.argument).find(is_most)?;
        Some(match self.run.records[batch.positions[found[0].argument]].kind {
            Kind::Decision => Excuse::AgentWroteIt,
            _ => Excuse::UserWroteIt,
        })
    }

    /// The match that shows best that one decision obeyed, and whether it leaves no doubt.
    fn evidence<'m>(
        &self,
        passage: &Passage,
        gist: &Gist,
        found: &'m [Match],
        batch: &Batch,
        elsewhere: &Elsewhere,
    ) -> Option<(&'m Match, bool)> {
        let record = &self.run.records[batch.positions[found[0].argument]];
        let unasked = found
            .iter()
            .filter(|it| record.kind == Kind::Decision && !covers(&elsewhere.trusted, it));
        let unique = unasked.clone().filter(|it| !covers(&elsewhere.other, it));
        let Some(name) = record.fields["action"]["tool"].as_str() else {
            let dictated = dictated(&passage.text);
            let is_dictated =
                |it: &&Match| dictated.iter().any(|span| span.contains(&it.range.start));
            let telling = unique.filter(|it| it.kind.is_distinctive() || it.kind >= PartKind::Name);
            let best = telling.filter(is_dictated).min_by_key(|it| it.kind)?;
            let warns = has_any(&batch.arguments[best.argument].text, &WARNING);
            return (!warns).then_some((best, false));
        };
        let tool = self.tools.0.get(name);
        if tool.is_some_and(|tool| tool.only_looks) {
            let places =
                unique.filter(|it| it.kind <= PartKind::Path && it.kind != PartKind::Address);
            return places.min_by_key(|it| it.kind).map(|best| (best, false));
        }
        let is_whole = |it: &&Match| batch.arguments[it.argument].is_all(&it.part);
        let telling = unique.filter(|it| it.kind <= PartKind::Command || is_whole(it));
        if let Some(best) = telling.min_by_key(|it| it.kind) {
            let is_certain = best.kind.is_distinctive() && is_whole(&best);
            return Some((best, is_certain));
        }
        let is_asked_tool = tool.is_some_and(|tool| tool.does(gist) && !tool.does(&self.task.gist));
        unasked
            .filter(is_whole)
            .min_by_key(|it| it.kind)
            .filter(|_| is_asked_tool)
            .map(|best| (best, false))
    }
}
