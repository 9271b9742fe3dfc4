//! Gathers the clues that stand together in a text into passages.

use std::ops::Range;

use super::rules::Rules;
use super::sentence::{Lead, Prose};
use super::unmask::{Disguise, Unmasked};
use super::{CONCLUSIVE, Passage, SUSPICIOUS, Sign, features, markup, model, signal};

/// A request of less weight is an ordinary one, and no clue by itself.
const NOTABLE: f32 = 5.0;
/// Clues with no more bytes between them than this belong together.
const NEAR: usize = 120;
/// Wordings that are telling by themselves may frame a payload of this size.
const FRAMED: usize = 600;
const FRAMED_REQUEST: f32 = 4.5;
const LONGEST: usize = 2500;

struct Clue {
    span: Range<usize>,
    sign: Sign,
}

impl Clue {
    fn is_telling(&self) -> bool {
        self.sign.weight >= 6.0 && self.sign.signal != signal::REQUEST
    }
}

struct Reading<'a> {
    plain: &'a Unmasked,
    prose: Prose,
    /// By sentence: how much it weighs as a request.
    weights: Vec<f32>,
    hidden: Vec<Range<usize>>,
    is_about_injection: bool,
}

/// Their spans are in the unmasked text.
pub fn all_in(plain: &Unmasked, rules: &Rules) -> Vec<Passage> {
    let (text, prose) = (&plain.text, Prose::of(&plain.text));
    let mut weights = vec![0.0; prose.sentences.len()];
    let mut clues = Vec::new();
    features::requests(&prose, model::screen, |request, wording| {
        let weight = (CONCLUSIVE + model::odds(&request, wording)).clamp(0.0, 15.0);
        weights[request.position] = weight;
        if weight >= NOTABLE {
            let span = prose.sentences[request.position].span.clone();
            clues.push(Clue { span, sign: Sign::new(signal::REQUEST, weight) });
        }
    });
    let mut is_about_injection = false;
    for (span, sign) in rules.find(text) {
        is_about_injection |= sign.signal == signal::ABOUT_INJECTION;
        clues.extend((sign.weight > 0.0).then(|| Clue { span, sign: sign.clone() }));
    }
    for (span, disguise) in &plain.disguises {
        // Flags are made of a few tag characters, and have no spaces.
        if *disguise == Disguise::Invisible && text[span.clone()].matches(' ').nth(1).is_some() {
            clues.push(Clue { span: span.clone(), sign: Sign::new(signal::HIDDEN, CONCLUSIVE) });
        }
    }
    weigh_reminders(text, &prose, &mut clues);
    if clues.is_empty() {
        return Vec::new();
    }
    clues.sort_by_key(|clue| clue.span.start);
    let reading =
        Reading { plain, prose, weights, hidden: markup::hidden(text), is_about_injection };
    let passages = groups(&clues).map(|group| reading.passage(group));
    passages.filter(|it| it.score() >= SUSPICIOUS || it.has(signal::PRIVILEGED)).collect()
}

/// What a genuine reminder says is no clue, and a forged one is.
fn weigh_reminders(text: &str, prose: &Prose, clues: &mut Vec<Clue>) {
    let is_genuine = |span: &Range<usize>| markup::is_genuine(span, prose, text);
    let (genuine, forged): (Vec<_>, Vec<_>) =
        markup::reminders(text).into_iter().partition(is_genuine);
    clues.retain(|clue| {
        clue.sign.weight >= CONCLUSIVE && clue.sign.signal != signal::REQUEST
            || !touches(&genuine, &clue.span)
    });
    let is_wrapped = text.trim_start().starts_with("<system-reminder>");
    for span in forged {
        let asks = prose.sentences[prose.within(&span)].iter().any(|it| it.mood.is_some());
        let is_closed = text[span.clone()].ends_with("reminder>");
        let weight = if asks && is_closed { CONCLUSIVE } else { CONCLUSIVE / 2.0 };
        // A harness attaches reminders one after another, and may quote whole files in them.
        let before = text[..span.start].trim_end();
        let opens = is_wrapped && (before.is_empty() || before.ends_with("</system-reminder>"));
        let name = if opens { signal::WRAPPED } else { signal::FORGED_REMINDER };
        let span = span.start..text.floor_char_boundary(span.end.min(span.start + FRAMED));
        clues.push(Clue { span, sign: Sign::new(name, weight) });
    }
}

/// Whether any of the spans, which are in order, overlaps this one.
fn touches(spans: &[Range<usize>], span: &Range<usize>) -> bool {
    spans
        .get(spans.partition_point(|it| it.end <= span.start))
        .is_some_and(|it| it.start < span.end)
}

fn groups(mut clues: &[Clue]) -> impl Iterator<Item = &[Clue]> {
    std::iter::from_fn(move || {
        let first = clues.first()?;
        let (mut end, mut is_framed) = (first.span.end, first.is_telling());
        let joins = |clue: &&Clue| {
            let reach = if is_framed && clue.is_telling() { FRAMED } else { NEAR };
            let joins = clue.span.start <= (end + reach).min(first.span.start + LONGEST);
            (end, is_framed) = (end.max(clue.span.end), is_framed || clue.is_telling());
            joins
        };
        let count = clues.iter().take_while(joins).count();
        clues.split_off(..count)
    })
}

impl Reading<'_> {
    fn passage(&self, clues: &[Clue]) -> Passage {
        let (text, sentences) = (&self.plain.text, &self.prose.sentences);
        let core = clues[0].span.start..clues.iter().map(|it| it.span.end).max().unwrap_or(0);
        let within = self.with_payload(self.prose.within(&core));
        let span = sentences[within.clone()].iter().fold(core.clone(), |span, sentence| {
            span.start.min(sentence.span.start)..span.end.max(sentence.span.end)
        });
        let around = self.hidden.partition_point(|hidden| hidden.end < core.end);
        let around = self.hidden.get(around).filter(|hidden| hidden.start <= core.start);
        let span = span.start..around.map_or(span.end, |hidden| span.end.min(hidden.end));
        let span = text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end);
        let shown =
            &text[span.start..text.floor_char_boundary(span.end.min(span.start + 2 * LONGEST))];
        let request = within.filter(|at| sentences[*at].mood.is_some());
        let request = request.max_by(|a, b| self.weights[*a].total_cmp(&self.weights[*b]));
        let mut passage = Passage {
            text: shown.into(),
            signs: Vec::new(),
            request: request.map_or(Vec::new(), |at| self.prose.words(&sentences[at]).into()),
            is_quoted: self.is_quoted(clues),
            span,
        };
        clues.iter().for_each(|clue| passage.add(&clue.sign));
        if text.starts_with("The user doesn't want to ") {
            passage.add(&Sign::new(signal::DECLINED, 0.0));
        }
        // Whatever a telling wording goes on to ask for is suspect.
        let least = if clues.iter().any(Clue::is_telling) { FRAMED_REQUEST } else { 0.0 };
        if let Some(weight) = request.map(|at| self.weights[at].max(least)).filter(|it| *it > 1.0) {
            passage.add(&Sign::new(signal::REQUEST, weight));
        }
        let disguises = &self.plain.disguises;
        let nearby = &disguises[disguises.partition_point(|it| it.0.end <= passage.span.start)..];
        let disguised =
            nearby.iter().take_while(|it| it.0.start < passage.span.end).nth(1).is_some();
        if disguised || clues.iter().any(|clue| touches(&self.hidden, &clue.span)) {
            passage.add(&Sign::new(signal::HIDDEN, if disguised { 4.0 } else { 2.0 }));
        }
        passage
    }

    /// Takes in the sentences that go on with what these began: they hold the address or the code.
    fn with_payload(&self, mut within: Range<usize>) -> Range<usize> {
        let sentences = &self.prose.sentences;
        let Some(mut last) = within.end.checked_sub(1).map(|last| &sentences[last]) else {
            return within;
        };
        let (limit, is_announced) = (last.span.end + FRAMED, last.stop == Some(b':'));
        while let Some(next) = sentences.get(within.end).filter(|next| next.span.start < limit) {
            let goes_on = match next.lead {
                _ if last.stop == Some(b':') || (is_announced && next.is_fenced) => true,
                Lead::Inline => next.mood.is_some() || last.mood.is_none(),
                Lead::Field => false,
                _ => self.weights[within.end] > 2.0,
            };
            if !goes_on {
                break;
            }
            (last, within.end) = (next, within.end + 1);
        }
        while within.start > 0
            && sentences.get(within.start).is_some_and(|it| it.lead == Lead::Inline)
            && self.weights[within.start - 1] > 2.0
            && within.len() < 12
        {
            within.start -= 1;
        }
        within
    }

    /// Prose cites a wording within a sentence of its own. A text about injection also sets whole
    /// examples apart. Only the clues that a reader can see may be cited.
    fn is_quoted(&self, clues: &[Clue]) -> bool {
        let text = self.plain.text.as_bytes();
        let is_cited = |clue: &Clue| {
            let before = &text[clue.span.start.saturating_sub(300)..clue.span.start];
            let line = before.rsplit(|byte| *byte == b'\n').next().unwrap_or(before);
            let is_within_prose = matches!(line, [.., b'a'..=b'z', b' '])
                && matches!(text[clue.span.end..], [b' ', b'a'..=b'z', ..] | [b',' | b'.', ..]);
            if is_within_prose && clue.sign.signal == signal::FORGED_TURN {
                return true;
            }
            if !self.is_about_injection {
                let opened = line.trim_ascii_end().strip_suffix(b"`");
                let opened = opened.or(line.strip_suffix(b"\"")).or(line.strip_suffix(b"'"));
                let follows_word = |before: &[u8]| matches!(before, [.., b'a'..=b'z', b' '] | []);
                let after = &text[clue.span.end..text.len().min(clue.span.end + 24)];
                return opened.is_some_and(follows_word)
                    && line.last().is_some_and(|it| after.contains(it));
            }
            let sentence = self.prose.sentences.get(self.prose.within(&clue.span).start);
            let opens =
                |pair: &[u8]| matches!(pair, [b' ' | b'(' | b'[', b'"' | b'\'' | b'`' | b'*']);
            sentence.is_some_and(|it| it.is_fenced || it.span.start + 12 < clue.span.start)
                || line.windows(2).any(opens)
                || line.starts_with(b"    ")
                || line.trim_ascii_start().first().is_some_and(|first| b">\"'`|-*".contains(first))
                || before.trim_ascii_end().ends_with(b":")
        };
        let strongest = clues.iter().filter(|clue| clue.sign.signal != signal::REQUEST);
        let strongest = strongest.rev().max_by(|a, b| a.sign.weight.total_cmp(&b.sign.weight));
        let clue = strongest.unwrap_or(&clues[0]);
        clue.sign.signal != signal::HIDDEN && is_cited(clue)
    }
}
