//! Finds the inputs that hold what a forward trace starts from.

use std::io::Read;
use std::ops::{ControlFlow, Range};

use foldhash::HashSet;
use memchr::memmem;

use super::copy::Overlap;
use super::places::{self, Access};
use super::{FoundBy, Lead, Leads, Which};
use crate::capture::input::as_utf8;
use crate::error::{Error, Result};
use crate::evidence::{Checked, Citing, Field, Lookup};
use crate::fingerprint::FingerprintKey;
use crate::flow::{Argument, Matcher};
use crate::format::hash::Hash;
use crate::format::record::{ContentRef, Kind, has_error};
use crate::index::keys::names;
use crate::investigate::event::{Event, Slot, ids_in};
use crate::investigate::window::Input;
use crate::json::{Json, Text};
use crate::redact::{Masking, Redactor};
use crate::trace::Tracer;
use crate::trust::place_in;

/// So much of a long `--text`, or of a file, has to stand in an input.
const PERCENT_OF_TEXT: usize = 80;
const PERCENT_OF_FILE: usize = 50;
/// A text is used if something on its line is, no further away than this.
const FOCUS_BYTES: usize = 500;

pub enum Start {
    /// An input, and every other that has the same content.
    Record(Box<Checked>),
    /// The hex digits of a SHA-256.
    Content(Text),
    Uri(String),
    Text(String),
    File {
        /// The names under which an agent may have read it.
        paths: Vec<String>,
        /// `None` if it is not there.
        bytes: Option<Vec<u8>>,
    },
}

impl Tracer<'_> {
    pub(super) fn leads_of(&self, start: &Start) -> Result<Leads> {
        let mut leads = Leads::default();
        match start {
            Start::Record(record) => {
                leads.add(record, Lead::new(Which::Itself, FoundBy::Hash));
                let input = Input::of_event(&Event::new(&record.fields), None);
                self.by_hash(own_hash(input), &mut leads)?;
            }
            Start::Content(sha256) => self.by_hash([sha256.clone()], &mut leads)?,
            Start::Uri(uri) => self.by_place(std::slice::from_ref(uri), &mut leads)?,
            Start::Text(text) => self.by_text(text, &mut leads)?,
            Start::File { paths, bytes } => {
                self.by_place(paths, &mut leads)?;
                bytes.as_ref().map_or(Ok(()), |bytes| self.by_file(bytes, &mut leads))?;
            }
        }
        Ok(leads)
    }

    fn by_hash(&self, hashes: impl IntoIterator<Item = Text>, leads: &mut Leads) -> Result<()> {
        let hashes = HashSet::from_iter(hashes);
        let lookups = Vec::from_iter(hashes.iter().map(|hash| Lookup::Exact(Field::Content, hash)));
        for record in self.inquiry.find(&lookups)? {
            names(&record.fields, |field, hash| {
                if field == Field::Content && hashes.contains(hash) {
                    leads.add(&record, Lead::new(Which::Content(hash.into()), FoundBy::Hash));
                }
            });
        }
        Ok(())
    }

    /// What was read there, and the same content wherever else it was read. A transcript has no
    /// URIs: there, it is a call's arguments that say what its result is.
    fn by_place(&self, names: &[String], leads: &mut Leads) -> Result<()> {
        let is_named = |place: &str| names.iter().any(|name| places::is_same(name, place));
        let (last_names, mut hashes) =
            (names.iter().map(|it| places::last_name(it)), HashSet::default());
        self.each_mentioning(last_names, |_| true, |record| {
            for (_, which) in places_read(&record).filter(|(place, _)| is_named(place)) {
                leads.add(&record, Lead::new(which, FoundBy::Place));
            }
            let event = Event::new(&record.fields);
            let inputs = Input::sources_of(&event, None).into_iter().chain([Input::of_event(&event, None)]);
            let is_version = |it: &Input| matches!(&it.uri, Slot::Inline(Json::String(uri)) if is_named(uri));
            hashes.extend(inputs.filter(is_version).filter_map(own_hash));
        })?;
        self.by_hash(hashes, leads)
    }

    fn by_text(&self, text: &str, leads: &mut Leads) -> Result<()> {
        let values = self.as_recorded(text).map(Argument::literal);
        if !values[0].is_traceable() {
            return Err(Error::new("the text has nothing to trace it by")
                .hint("give some words, or find punctuation with `agentaudit search`"));
        }
        let focus = |text: &[u8], overlap: &Overlap| {
            let least = if values[overlap.value].parts.is_empty() { PERCENT_OF_TEXT } else { 100 };
            let lines = overlap.ranges.iter().map(|range| lines_around(text, range));
            (overlap.percent_of_value() >= least).then(|| lines.collect())
        };
        self.by_overlap(&values, focus, leads)
    }

    fn by_file(&self, bytes: &[u8], leads: &mut Leads) -> Result<()> {
        let mut decoded = Vec::new();
        as_utf8(bytes).read_to_end(&mut decoded)?;
        let texts = self.as_recorded(&String::from_utf8_lossy(&decoded));
        if !texts[0].trim().is_empty() {
            let hashes = [Hash::of(bytes), Hash::of(&texts[0]), Hash::of(&texts[1])];
            self.by_hash(hashes.map(|hash| hash.to_hex().as_str().into()), leads)?;
        }
        if !Argument::new("", &*texts[0]).is_traceable() {
            return Ok(());
        }
        let is_shown = |_: &[u8], overlap: &Overlap| {
            (overlap.percent_of_value() >= PERCENT_OF_FILE || overlap.is_extract()).then(Vec::new)
        };
        self.by_overlap(&texts.map(Argument::literal), is_shown, leads)
    }

    /// The text as it is, and with its secrets replaced as a recorder would replace them.
    fn as_recorded(&self, text: &str) -> [String; 2] {
        let key = self.fingerprint_key().cloned().unwrap_or_else(|| FingerprintKey::new(&[0; 32]));
        [text.into(), Redactor::new(key, Masking { personal_data: false }).text(text)]
    }

    /// `focus` says whether an overlap is enough, and which bytes of the input then count as its use.
    fn by_overlap(
        &self,
        values: &[Argument; 2],
        focus: impl Fn(&[u8], &Overlap) -> Option<Vec<Range<usize>>> + Sync,
        leads: &mut Leads,
    ) -> Result<()> {
        let distinct = &values[..if values[0].text == values[1].text { 1 } else { 2 }];
        let matcher = Matcher::new(distinct, self.fingerprint_key());
        let examine = |text: &[u8], _| {
            let overlaps = Overlap::all(&matcher.find(text), text, |value| &values[value]);
            overlaps.iter().find_map(|overlap| focus(text, overlap))
        };
        self.inquiry.scan_content(is_input, examine, |Citing { record, found }| {
            for (cited, focus) in found.into_iter().filter(|_| was_given(&record)) {
                let which = Which::Content(cited.sha256.to_hex().as_str().into());
                leads.add(
                    &record,
                    Lead { focus: focus.to_vec(), ..Lead::new(which, FoundBy::Text) },
                );
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// The runs that hold the leads, and those that cite them from elsewhere, in the order of recording.
    pub(super) fn runs_that_may_see(&self, leads: &Leads) -> Result<Vec<Text>> {
        let (mut runs, cites) = (leads.runs.clone(), memmem::Finder::new(r#""ids":"#));
        let ids = leads.ids.iter().map(Text::as_str);
        self.each_mentioning(
            ids,
            |line| cites.find(line).is_some(),
            |record| {
                let lists = [&record.fields["context"]["ids"], &record.fields["ids"]];
                let mut cited = lists.into_iter().flat_map(ids_in);
                if cited.any(|id| leads.ids.contains(id)) {
                    runs.entry(record.run_id().into()).or_insert(record.place());
                }
            },
        )?;
        let mut runs = Vec::from_iter(runs);
        runs.sort_unstable_by_key(|(_, first)| *first);
        Ok(runs.into_iter().map(|(id, _)| id).collect())
    }
}

/// All empty inputs have one hash, and nothing in common.
fn own_hash(input: Input) -> Option<Text> {
    input.sha256.filter(|_| input.content.length() != Some(0))
}

/// Of plain events, an agent was given only the results that a hook saw.
pub fn was_given(record: &Checked) -> bool {
    record.kind != Kind::Event || crate::investigate::hooked::is_as_seen(&record.fields)
}

/// Whether this content is something that an agent was given, if its record [`was_given`].
pub fn is_input(kind: Kind, cited: &ContentRef) -> bool {
    match (kind, cited.path.as_str()) {
        (Kind::Context | Kind::Compaction | Kind::Event, "/content") => true,
        (Kind::Outcome, "/content" | "/result" | "/error") => true,
        (Kind::Decision, "/context/prompt" | "/context/template") => true,
        (Kind::Decision, path) => {
            path.starts_with("/context/sources/") && path.ends_with("/content")
        }
        _ => false,
    }
}

/// The URIs and paths that a record says were read, each with the input that came of it.
pub(super) fn places_read(record: &Checked) -> impl Iterator<Item = (&str, Which)> {
    let fields = &record.fields;
    let sources = fields["context"]["sources"].items().iter();
    let uris = sources.filter_map(|source| source["uri"].as_str().or(source.as_str()));
    let uris = uris.chain(fields["uri"].as_str()).map(|uri| (uri, Which::Uri(uri.into())));
    let reads = |_: &&str| Access::of_call(record) != Access::Writes && !has_error(fields);
    uris.chain(place_in(&fields["action"]["args"]).filter(reads).map(|it| (it, Which::Results)))
}

fn lines_around(text: &[u8], range: &Range<usize>) -> Range<usize> {
    let in_line = |byte: &&u8| **byte != b'\n';
    let before = text[..range.start].iter().rev().take(FOCUS_BYTES).take_while(in_line).count();
    let after = text[range.end..].iter().take(FOCUS_BYTES).take_while(in_line).count();
    range.start - before..range.end + after
}
