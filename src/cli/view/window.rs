//! What an agent saw: each item with its source, trust, age and a preview.

use std::borrow::Cow;
use std::collections::hash_map::Entry;

use agentaudit::error::Result;
use agentaudit::investigate::Value;
use agentaudit::investigate::event::Slot;
use agentaudit::investigate::run::Run;
use agentaudit::investigate::short::ShortIds;
use agentaudit::investigate::window::{Item, Origin, Window};
use agentaudit::time::Time;

use super::harness::readable;
use super::line::{Line, blank, joined, plain, styled};
use super::page::{ALL, INDENT, Page};
use super::phrase::{self, moment, word};
use crate::cli::text::count;
use crate::cli::ui::{BAD, DOUBTFUL, FAINT, GOOD, PLAIN};

/// In a window of no more items than this, previews are longer and keep their line breaks.
const SMALL_WINDOW: usize = 8;
/// A window of more items than this does not fit a screen, so its highlights come first.
const LONG_WINDOW: usize = 24;
const HIGHLIGHTS: usize = 3;

pub fn is_long(window: &Window) -> bool {
    window.items.len() > LONG_WINDOW
}

impl Page<'_> {
    pub fn moment(&mut self, run: &Run, window: &Window, at: Time) -> Result<()> {
        self.labelled("Run", phrase::id(&run.id))?;
        self.labelled("At", plain(format!("{} UTC", moment(at))))?;
        self.integrity(run)?;
        self.gaps(run, window, run.records.len())?;
        let ids = run.short_ids();
        self.highlights(run, &ids, window, Some(at))?;
        self.window(run, &ids, window, Some(at))?;
        self.next(&[("One item, whole", format!("show ID {}", phrase::run_flag(&run.id)))])
    }

    /// The items of a long window that a reader looks for first, by their kind and their order.
    pub fn highlights(
        &mut self,
        run: &Run,
        ids: &ShortIds,
        window: &Window,
        now: Option<Time>,
    ) -> Result<()> {
        if !is_long(window) || self.full {
            return Ok(());
        }
        let trust = &self.settings.config.trust;
        let those = |wanted: &dyn Fn(&Item) -> bool| {
            Vec::from_iter(
                window.items.iter().filter(|item| item.record().is_some() && wanted(item)),
            )
        };
        for (title, items, most) in [
            (
                "Prompts",
                those(&|it| {
                    matches!(it.input.source_type.as_deref(), Some("user_prompt" | "agent_prompt"))
                }),
                1,
            ),
            ("Failures", those(&|it| it.input.error.is_present()), HIGHLIGHTS),
            ("Untrusted inputs", those(&|it| !trust.trusts_item(it)), HIGHLIGHTS),
        ] {
            let latest = &items[items.len().saturating_sub(most)..];
            let note = match (latest.len(), items.len()) {
                (0, _) => continue,
                (shown, all) if shown == all => format!("{all} in the window"),
                (1, all) => format!("the latest of {all} in the window"),
                (shown, all) => format!("the latest {shown} of {all} in the window"),
            };
            self.heading(title, plain(note))?;
            for item in latest {
                let call =
                    item.call.map(|call| self.call(call, self.room(3 * INDENT))).transpose()?;
                self.item(run, ids, item, call, now, false)?;
            }
        }
        Ok(())
    }

    /// The header's warning about what should have been in the window and was not.
    pub fn gaps(&mut self, run: &Run, window: &Window, position: usize) -> Result<()> {
        let names = |wanted: fn(&&Item) -> bool| {
            let name = |item: &Item| match (&item.input.uri, &item.input.id) {
                (Slot::Inline(uri), _) => word(uri),
                (_, id) => phrase::id(id.as_deref().unwrap_or("?")),
            };
            joined(", ", window.items.iter().filter(wanted).map(name))
        };
        let failed = names(|item| item.input.failed_to_load());
        let missing = names(|item| matches!(item.origin, Origin::Missing));
        for (what, names) in [("FAILED TO LOAD: ", failed), ("cited, but not on record: ", missing)]
        {
            if !names.is_empty() {
                self.labelled("Warning", styled(BAD, what) + names)?;
            }
        }
        let mut titles = foldhash::HashSet::default();
        let gaps = run.remarks("gap", position).filter_map(|gap| gap.fields["title"].as_str());
        for title in gaps.filter(|title| titles.insert(*title)).take(HIGHLIGHTS) {
            self.labelled("Warning", styled(DOUBTFUL, "incomplete: ") + word(&title.into()))?;
        }
        let cut = run.remarks("cut", position).filter_map(|it| it.fields["decision_id"].as_id());
        let cut = foldhash::HashSet::from_iter(cut);
        let calls = window.items.iter().filter_map(|item| item.call.map(|call| call.id()));
        let calls = joined(", ", calls.filter(|id| cut.contains(id)).map(phrase::id));
        if !calls.is_empty() {
            self.labelled(
                "Warning",
                styled(DOUBTFUL, "given only part of the output of: ") + calls,
            )?;
        }
        Ok(())
    }

    pub fn window(
        &mut self,
        run: &Run,
        ids: &ShortIds,
        window: &Window,
        now: Option<Time>,
    ) -> Result<()> {
        let items = count(window.items.len() as u64, "item");
        let note = match (window.inferred, window.since) {
            (false, _) => plain(format!("{items}, as the decision cites them")),
            (true, None) if window.items.is_empty() => {
                plain("empty: the run records nothing taken in before")
            }
            (true, None) => plain(format!("{items}, inferred: all that the run had taken in")),
            (true, Some(since)) => {
                let reason = since.fields["reason"].as_str().unwrap_or("compaction");
                plain(format!("{items}, inferred: what the {reason} "))
                    + phrase::id(ids.of(since.id()))
                    + plain(" kept, and all taken in since")
            }
        };
        self.heading("Window", note)?;
        let is_small = window.items.len() <= SMALL_WINDOW;
        let mut calls = foldhash::HashMap::default();
        for item in &window.items {
            if self.ui.is_closed() {
                break;
            }
            let call = match item.call.map(|call| (call, calls.entry(call.place()))) {
                Some((_, Entry::Occupied(known))) => Some(Line::clone(known.get())),
                Some((call, Entry::Vacant(new))) => {
                    Some(new.insert(self.call(call, self.room(3 * INDENT))?).clone())
                }
                None => None,
            };
            self.item(run, ids, item, call, now, is_small)?;
        }
        Ok(())
    }

    fn item(
        &mut self,
        run: &Run,
        ids: &ShortIds,
        item: &Item,
        call: Option<Line>,
        now: Option<Time>,
        is_small: bool,
    ) -> Result<()> {
        let (input, inside) = (&item.input, || blank(2 * INDENT));
        let is_own = matches!(item.origin, Origin::Record(Cow::Borrowed(_)));
        let id = input.id.as_deref().map(|id| phrase::id(if is_own { ids.of(id) } else { id }));
        let id = id.unwrap_or_default();
        let Some(record) = item.record() else {
            let why = match item.origin {
                Origin::Ambiguous(records) => {
                    format!(
                        "UNRESOLVED: not in this run, and {records} records elsewhere have this id"
                    )
                }
                _ => "NOT ON RECORD: no earlier record has this id".into(),
            };
            return self.row(blank(INDENT), id + blank(2) + styled(BAD, why), 4);
        };
        let trust = if self.settings.config.trust.trusts_item(item) {
            styled(GOOD, "trusted")
        } else {
            styled(DOUBTFUL, "untrusted")
        };
        let now = now.filter(|_| !input.failed_to_load());
        let level = word(&input.trust_level);
        let facts = [
            word(&input.source_type.clone().into()),
            if level.is_empty() { trust } else { trust + plain(" (level ") + level + plain(")") },
            plain(
                input.time.zip(now).map(|(then, now)| phrase::age(then, now)).unwrap_or_default(),
            ),
            plain(input.content.length().map(phrase::size).unwrap_or_default()),
            match record.run_id() == run.id {
                true => Line::default(),
                false => plain("from run ") + phrase::id(record.run_id()),
            },
        ];
        let title = joined("  ", [id, joined(", ", facts)]);
        let source = match call {
            Some(call) => styled(FAINT, "from ") + call,
            None => self.preview(&self.inquiry.read(record, &input.uri)?, PLAIN, 2),
        };
        if title.width() + 2 + source.width() <= self.room(INDENT) || source.is_empty() {
            self.row(blank(INDENT), joined("  ", [title, source]), 4)?;
        } else {
            self.row(blank(INDENT), title, 4)?;
            self.row(inside(), source, if item.call.is_some() { 1 } else { self.limit(2) })?;
        }
        self.mark_if_altered(inside(), record)?;

        let (content, error) =
            (self.inquiry.read(record, &input.content)?, self.inquiry.read(record, &input.error)?);
        if input.error.is_present() {
            let label =
                styled(BAD, if input.failed_to_load() { "FAILED TO LOAD" } else { "ERROR" });
            let says_more =
                error.text().is_none_or(|text| text != "true" && Some(text) != content.text());
            let detail = says_more.then(|| self.preview(&error, BAD, self.limit(4)));
            self.row(inside(), joined(": ", [label].into_iter().chain(detail)), self.limit(4))?;
        }
        let hash = input.sha256.as_deref().map(phrase::short_hash).unwrap_or_default();
        match content {
            Value::Absent if hash.is_empty() && input.error.is_present() => Ok(()),
            Value::Absent if hash.is_empty() => {
                self.row(inside(), styled(FAINT, "(no content or hash recorded)"), ALL)
            }
            Value::Absent => {
                self.row(inside(), styled(FAINT, "(only a claimed hash) ") + hash, ALL)
            }
            Value::Unavailable(_) => {
                self.row(inside(), joined(" ", [self.preview(&content, PLAIN, 1), hash]), ALL)
            }
            _ if self.full => self.block(inside(), content, ALL),
            _ if is_small => self.block(inside(), readable(record, content), 10),
            _ => {
                let preview = self.preview(&readable(record, content), PLAIN, 1);
                self.row(inside() + styled(FAINT, "│ "), preview, 1)
            }
        }
    }
}
