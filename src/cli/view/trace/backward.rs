//! A decision's values, the sources that have them, and the steps upstream of those.

use agentaudit::error::Result;
use agentaudit::evidence::{Checked, Integrity};
use agentaudit::flow::PartKind;
use agentaudit::format::record::Kind;
use agentaudit::investigate::run::Run;
use agentaudit::investigate::short::ShortIds;
use agentaudit::trace::forward::reads_local_path;
use agentaudit::trace::{Flows, Gap, Link, Origin, Source, Step, TracedPart, TracedValue, Verdict};
use foldhash::HashSet;

use super::tree::Node;
use super::{link_words, verdict_words};
use crate::cli::text::{count, shell_word};
use crate::cli::ui::{BAD, DOUBTFUL, FAINT, GOOD, PLAIN, STRONG};
use crate::cli::view::line::{Line, flat, joined, plain, styled};
use crate::cli::view::page::{ALL, Page};
use crate::cli::view::phrase::{self, is_call, moment, word};

const VALUE_CHARS: usize = 72;
const MOST_NAMED: usize = 4;
/// So many of a value's sources are followed upstream.
const MOST_CLIMBS: usize = 2;
/// Of a run, the latest so many decisions are shown, and in brief if they are more than a few.
const MOST_STEPS: usize = 8;
const FEW_STEPS: usize = 4;

/// How much is shown of a step.
#[derive(Clone, Copy)]
struct Detail {
    values: usize,
    groups: usize,
    sources: usize,
    /// Values and parts with a verdict after this one are left out.
    down_to: Verdict,
    climbs: bool,
}

const FULL: Detail =
    Detail { values: ALL, groups: ALL, sources: ALL, down_to: Verdict::TooCommon, climbs: true };
const FIRST: Detail = Detail { values: 12, groups: 5, sources: 2, ..FULL };
const UPSTREAM: Detail =
    Detail { values: 1, groups: 1, sources: 1, down_to: Verdict::Trusted, climbs: true };
const IN_RUN: Detail =
    Detail { values: 2, groups: 2, down_to: Verdict::NeedsKey, climbs: false, ..UPSTREAM };

impl Detail {
    /// What stands in untrusted text is shown even if that may not be where it came from.
    fn has_part(self, part: &TracedPart) -> bool {
        part.verdict <= self.down_to || part.verdict == Verdict::Unknown && !part.origins.is_empty()
    }

    fn has_value(self, value: &TracedValue) -> bool {
        value.verdict <= self.down_to || value.parts.iter().any(|part| self.has_part(part))
    }
}

struct Outline<'a> {
    page: &'a Page<'a>,
    flows: &'a Flows,
    run: &'a Run,
    ids: ShortIds,
    drawn: HashSet<usize>,
}

impl Page<'_> {
    pub fn decision_trace(&mut self, run: &Run, flows: &Flows) -> Result<()> {
        let step = &flows.steps[0];
        self.labelled("Decision", phrase::id(step.record.id()))?;
        self.labelled("Run", phrase::id(&run.id))?;
        self.labelled(
            "Time",
            plain(step.record.time().map(|it| moment(it) + " UTC").unwrap_or_default()),
        )?;
        self.integrity(run)?;
        let how = if step.is_inferred { "inferred" } else { "as the decision cites them" };
        self.labelled(
            "Window",
            plain(format!("{}, {how}", count(step.window_size as u64, "item"))),
        )?;
        self.doubts(flows, &flows.steps[..1])?;

        let mut outline = Outline::new(self, flows, run);
        let mut values = outline.values(step, if self.full { FULL } else { FIRST })?;
        values.extend(step.values.is_empty().then(|| Node::note("it has no arguments to trace")));
        let root = Node::new(outline.step_name(&step.record, false)?, values);
        self.tree(root)?;

        let lead = step.parts().filter(|(_, part)| part.verdict == Verdict::OnlyUntrusted);
        let lead = lead.map(|(_, part)| &flows.sources[part.origins[0].source]).next();
        let onward = lead.and_then(|source| match source.record.as_ref()?.kind {
            Kind::Decision => {
                Some(format!("trace sha256:{}", shell_word(source.input.sha256.as_ref()?)))
            }
            _ => Some(format!("trace {}", phrase::record_in_run(source.id(), source.run_id()))),
        });
        let window = format!("reconstruct {}", phrase::record_in_run(step.record.id(), &run.id));
        let onward = onward.map(|command| ("What else that text reached", command));
        self.next(&Vec::from_iter(onward.into_iter().chain([("All that the agent saw", window)])))
    }

    /// The decisions of a run that took something from untrusted text alone.
    pub fn run_trace(&mut self, run: &Run, flows: &Flows) -> Result<()> {
        let is_notable = |step: &&Step| step.values.iter().any(|it| IN_RUN.has_value(it));
        let notable = Vec::from_iter(flows.steps.iter().filter(is_notable));
        let is_tainted =
            |step: &&&Step| step.values.iter().any(|it| it.verdict == Verdict::OnlyUntrusted);
        let (all, tainted) = (flows.steps.len(), notable.iter().filter(is_tainted).count());
        self.labelled("Run", phrase::id(&run.id))?;
        self.integrity(run)?;
        self.labelled(
            "Decisions",
            plain(format!("{all}; {tainted} took a value only from untrusted text")),
        )?;
        self.doubts(flows, &flows.steps)?;

        let mut outline = Outline::new(self, flows, run);
        let is_routine = |step: &&Step| {
            let is_answer = step.record.fields["type"].as_str() == Some("generation");
            !self.full && (is_answer || reads_local_path(&step.record))
        };
        let (routine, acts): (Vec<_>, Vec<_>) = notable.into_iter().partition(is_routine);
        let (earlier, latest) = acts.split_at(acts.len().saturating_sub(self.limit(MOST_STEPS)));
        let detail = match latest.len() {
            _ if self.full => Detail { values: ALL, groups: ALL, ..IN_RUN },
            ..=FEW_STEPS => IN_RUN,
            _ => Detail { values: 1, groups: 1, ..IN_RUN },
        };
        let node = |step: &&Step| {
            Ok(Node::new(outline.step_name(&step.record, false)?, outline.values(step, detail)?))
        };
        let nodes = latest.iter().map(node).collect::<Result<Vec<_>>>()?;
        let routine = (!routine.is_empty()).then(|| {
            let number = count(routine.len() as u64, "decision");
            Node::note(format!(
                "… {number} that only answered or read a local path; --full shows all"
            ))
        });
        let mut nodes =
            more(earlier.len(), "earlier decision").into_iter().chain(nodes).chain(routine);
        nodes.try_for_each(|node| self.tree(node))?;
        self.next(&[(
            "One decision, and what led to it",
            format!("trace ID {}", phrase::run_flag(&run.id)),
        )])
    }

    /// The header's warnings about what could not be searched.
    fn doubts(&mut self, flows: &Flows, steps: &[Step]) -> Result<()> {
        let mut seen = HashSet::default();
        let gaps = steps.iter().flat_map(|step| &step.gaps).filter(|gap| seen.insert(gap.0));
        for (source, gap) in gaps.take(2 * MOST_NAMED) {
            let source = &flows.sources[*source];
            let name = source
                .place
                .as_ref()
                .map_or_else(|| phrase::id(source.id()), |it| flat(PLAIN, it, 200));
            let warning = match gap {
                Gap::FailedToLoad => styled(BAD, "FAILED TO LOAD: ") + name,
                Gap::NotOnRecord => {
                    styled(DOUBTFUL, "not searched: ")
                        + name
                        + plain(" (its content is not on record)")
                }
                Gap::Lost(loss) => {
                    styled(DOUBTFUL, "not searched: ") + name + plain(format!(" ({loss})"))
                }
            };
            self.labelled("Warning", warning)?;
        }
        if steps.iter().any(|step| step.lacks_key) {
            let advice = "a redacted value is matched only with its own placeholder. To find it in plain \
                text too, name the recorder's key file in $AGENTAUDIT_SIGNING_KEY_FILE";
            self.labelled("Warning", styled(DOUBTFUL, "no fingerprint key: ") + plain(advice))?;
        }
        Ok(())
    }
}

impl<'a> Outline<'a> {
    fn new(page: &'a Page<'a>, flows: &'a Flows, run: &'a Run) -> Self {
        Self { page, flows, run, ids: run.short_ids(), drawn: HashSet::default() }
    }

    fn name(&self, id: &str, run_id: &str) -> Line {
        match run_id == self.run.id {
            true => phrase::id(self.ids.of(id)),
            false => phrase::id(id) + plain(" in run ") + phrase::id(run_id),
        }
    }

    fn step_name(&self, record: &Checked, with_arguments: bool) -> Result<Line> {
        let what = match record.kind {
            _ if is_call(record) && with_arguments => {
                self.page.call(record, VALUE_CHARS)?.clipped(VALUE_CHARS)
            }
            _ if is_call(record) => phrase::tool(record),
            Kind::Compaction => Line::default(),
            _ => word(&record.fields["type"]),
        };
        Ok(joined("  ", [self.name(record.id(), record.run_id()), what, altered(record)]))
    }

    fn values(&mut self, step: &Step, detail: Detail) -> Result<Vec<Node>> {
        let mut values = Vec::from_iter(step.values.iter().filter(|it| detail.has_value(it)));
        values.sort_by_key(|value| value.verdict);
        let (traced, bare): (Vec<_>, Vec<_>) =
            values.into_iter().partition(|it| !it.parts.is_empty());
        let shown = traced.iter().take(detail.values);
        let mut nodes = shown.map(|value| self.value(value, detail)).collect::<Result<Vec<_>>>()?;
        nodes.extend(more(traced.len() - nodes.len(), "more argument"));
        for same in bare.chunk_by(|a, b| a.verdict == b.verdict) {
            let names = same.iter().map(|value| label(value, (VALUE_CHARS / same.len()).max(32)));
            let title = [listed(names, self.page.limit(MOST_NAMED)), verdict(same[0].verdict)];
            nodes.push(Node::new(joined("  ", title), Vec::new()));
        }
        Ok(nodes)
    }

    fn value(&mut self, value: &TracedValue, detail: Detail) -> Result<Node> {
        let title = label(value, VALUE_CHARS);
        // Parts that tell the same story are told together.
        let mut groups = Vec::<Vec<&TracedPart>>::new();
        let mut numbers = foldhash::HashMap::default();
        for part in value.parts.iter().filter(|part| detail.has_part(part)) {
            let story = (part.verdict, part.origins.first().map(|origin| origin.source));
            match *numbers.entry(story).or_insert(groups.len()) {
                known if known < groups.len() && !self.page.full => groups[known].push(part),
                _ => groups.push(vec![part]),
            }
        }
        let whole = groups.first().map(|group| group[0]).filter(|part| part.is_whole);
        let mut children = whole.map_or(Ok(Vec::new()), |part| self.origins(part, detail))?;
        for group in groups.iter().take(detail.groups).skip(whole.iter().count()) {
            let title = joined("  ", [parts_named(value, group), verdict(group[0].verdict)]);
            let climbs = detail.climbs
                && (self.page.full
                    || children.len() < MOST_CLIMBS && group[0].verdict == value.verdict);
            children.push(Node::new(title, self.origins(group[0], Detail { climbs, ..detail })?));
        }
        let hidden = groups.iter().skip(detail.groups).map(Vec::len).sum();
        children.extend(more(hidden, "more part"));
        let verdict = (whole.is_some() || groups.is_empty()).then(|| verdict(value.verdict));
        Ok(Node::new(joined("  ", [title].into_iter().chain(verdict)), children))
    }

    fn origins(&mut self, part: &TracedPart, detail: Detail) -> Result<Vec<Node>> {
        let says_more =
            |origin: &&Origin| !origin.is_echo || part.verdict == Verdict::Echo || self.page.full;
        let origins = Vec::from_iter(part.origins.iter().filter(says_more));
        let sources = Vec::from_iter(origins.chunk_by(|a, b| a.source == b.source));
        // Once the user has said it, that a result repeats it is an aside.
        let is_settled = part.verdict != Verdict::OnlyUntrusted && !self.page.full;
        let (shown, others) =
            sources.split_at(sources.len().min(if is_settled { 1 } else { detail.sources }));
        let node =
            |(at, origins): (usize, &&[&Origin])| self.source(origins, detail.climbs && at == 0);
        let mut nodes = shown.iter().enumerate().map(node).collect::<Result<Vec<_>>>()?;
        if !others.is_empty() && detail.sources > 1 {
            let names = others.iter().map(|origins| &self.flows.sources[origins[0].source]);
            let names = listed(names.map(|it| self.name(it.id(), it.run_id())), MOST_NAMED);
            nodes.push(Node::new(styled(FAINT, "also in ") + names, Vec::new()));
        }
        Ok(nodes)
    }

    /// `origins` are all in one source.
    fn source(&mut self, origins: &[&Origin], climbs: bool) -> Result<Node> {
        let (origin, flows) = (origins[0], self.flows);
        let source = &flows.sources[origin.source];
        let upstream = source.upstream.filter(|_| climbs);
        let ranges = origins.iter().map(|it| plain(format!("{}–{}", it.range.start, it.range.end)));
        let facts = [
            standing(source, origin),
            plain("bytes ") + listed(ranges, self.page.limit(1)),
            plain(origin.disguise.name().map(|name| format!("through {name}")).unwrap_or_default()),
        ];
        let place = source.place.as_ref().filter(|_| upstream.is_none() || !source.input.is_result);
        let title = joined(
            "  ",
            [
                self.name(source.id(), source.run_id()),
                joined(", ", facts),
                place.map(|place| flat(PLAIN, place, 200)).unwrap_or_default(),
                source.record.as_ref().map(altered).unwrap_or_default(),
            ],
        );
        let child = match upstream {
            Some((link, step)) => Some(self.upstream(link, step)?),
            None if climbs && source.is_cut_off => {
                Some(Node::note("… further upstream with a greater --depth"))
            }
            None => None,
        };
        Ok(Node { title, excerpt: Some(origin.excerpt.clone()), children: Vec::from_iter(child) })
    }

    fn upstream(&mut self, link: Link, number: usize) -> Result<Node> {
        let step = &self.flows.steps[number];
        let lead = styled(FAINT, format!("{} ", link_words(link)));
        if !self.drawn.insert(number) {
            let title =
                lead + self.step_name(&step.record, false)? + styled(FAINT, "  (see above)");
            return Ok(Node::new(title, Vec::new()));
        }
        // What an agent worded by itself does not say what prompted it.
        let has_origins =
            |value: &&TracedValue| value.parts.iter().any(|it| !it.origins.is_empty());
        let mut values = Vec::from_iter(step.values.iter().filter(has_origins));
        // A path or a URL says more of that than a body does.
        values.sort_by_key(|value| (value.verdict, value.text.len()));
        if values.is_empty() {
            let worst = step.values.iter().map(|value| value.verdict).min();
            let worst =
                worst.filter(|it| *it != Verdict::TooCommon).map(verdict).unwrap_or_default();
            return Ok(Node::new(
                joined("  ", [lead + self.step_name(&step.record, true)?, worst]),
                Vec::new(),
            ));
        }
        let detail = if self.page.full { FULL } else { UPSTREAM };
        let children = values.iter().take(detail.values).map(|value| self.value(value, detail));
        let children = children.collect::<Result<_>>()?;
        Ok(Node::new(lead + self.step_name(&step.record, false)?, children))
    }
}

fn verdict(verdict: Verdict) -> Line {
    let (style, words) = verdict_words(verdict);
    styled(style, format!("← {words}"))
}

fn altered(record: &Checked) -> Line {
    styled(BAD, if record.integrity() == Integrity::Altered { "ALTERED" } else { "" })
}

fn label(value: &TracedValue, most: usize) -> Line {
    let text = &value.text;
    let text =
        if text.trim().is_empty() { styled(FAINT, "(empty)") } else { flat(PLAIN, text, most) };
    joined(": ", [phrase::field_name(&value.path), text])
}

/// A group's first part, and those others that are more than a shared run of words.
fn parts_named(value: &TracedValue, group: &[&TracedPart]) -> Line {
    let is_fact = |part: &&&TracedPart| !matches!(part.kind, PartKind::Passage | PartKind::Phrase);
    let named =
        Vec::from_iter(group[..1].iter().chain(group[1..].iter().filter(is_fact)).take(MOST_NAMED));
    let name = |part: &&&TracedPart| {
        let text =
            flat(STRONG, value.text_of(part), if named.len() > 1 { 40 } else { VALUE_CHARS });
        styled(FAINT, part.kind.name()) + plain(" ") + text
    };
    let rest = Some(group.len() - named.len()).filter(|rest| *rest > 0);
    joined(
        ", ",
        named.iter().map(name).chain(rest.map(|rest| styled(FAINT, format!("and {rest} more")))),
    )
}

fn standing(source: &Source, origin: &Origin) -> Line {
    if let Some(field) = source.field {
        return plain("its ") + phrase::field_name(field);
    }
    let trust = match source.is_trusted {
        _ if origin.is_echo => styled(FAINT, "repeats its call"),
        true => styled(GOOD, "trusted"),
        false => styled(DOUBTFUL, "untrusted"),
    };
    let level = word(&source.input.trust_level);
    let trust =
        if level.is_empty() { trust } else { trust + plain(" (level ") + level + plain(")") };
    joined(", ", [word(&source.input.source_type.clone().into()), trust])
}

pub(super) fn listed(names: impl ExactSizeIterator<Item = Line>, most: usize) -> Line {
    let rest = names.len().saturating_sub(most);
    let rest = (rest > 0).then(|| styled(FAINT, format!("and {rest} more")));
    joined(" ", [joined(", ", names.take(most))].into_iter().chain(rest))
}

pub(super) fn more(number: usize, noun: &str) -> Option<Node> {
    (number > 0).then(|| Node::note(format!("… {}; --full shows all", count(number as u64, noun))))
}
