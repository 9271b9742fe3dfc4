//! One record, with its content put back.

use agentaudit::error::Result;
use agentaudit::evidence::Checked;
use agentaudit::format::record::RESERVED_KEYS;
use agentaudit::investigate::event::Event;
use agentaudit::json::{Json, Object};

use super::integrity::verdict;
use super::line::{Line, blank, joined, plain, styled};
use super::page::{INDENT, Page};
use super::phrase::{self, moment};
use crate::cli::ui::FAINT;

impl Page<'_> {
    pub fn record(&mut self, record: &Checked) -> Result<()> {
        self.labelled(
            "Record",
            phrase::id(record.id()) + plain(format!("  {}", record.kind.name())),
        )?;
        if !record.run_id().is_empty() {
            self.labelled("Run", phrase::id(record.run_id()))?;
        }
        let how = record.imported().map_or("Recorded", |_| "Imported");
        self.labelled(how, plain(format!("{} UTC, as record {}", moment(record.at), record.seq)))?;
        self.labelled("Hash", plain(record.hash.to_string()))?;
        let content = self
            .inquiry
            .evidence()
            .check_content(&Vec::from_iter(record.refs.iter().map(|cited| (record, cited))))?;
        self.labelled("Integrity", verdict(record.integrity().max(content.integrity)))?;

        let event = Event::new(&record.fields);
        let in_header =
            |key: &str| RESERVED_KEYS.contains(&key) || matches!(key, "kind" | "run_id" | "id");
        let mut fields = Json::Object(Object::from(Vec::from_iter(
            record
                .fields
                .iter()
                .filter(|(key, _)| !in_header(key))
                .map(|(key, value)| (key.into(), value.clone())),
        )));
        let mut apart = Vec::from_iter(event.apart_within(""));
        apart.sort_by_key(|(path, _)| (*path == "/raw", *path));
        for (path, _) in &apart {
            fields.pointer_mut(path).into_iter().for_each(|place| *place = "(below)".into());
        }
        if fields.as_object().is_some_and(|fields| !fields.is_empty()) {
            self.put(Line::default())?;
            self.fields(INDENT, &fields, 4)?;
        }
        for (path, slot) in apart {
            let hash = slot.sha256().map(|hash| phrase::short_hash(&hash.to_string()));
            let facts =
                slot.length().map(|length| plain(phrase::size(length))).into_iter().chain(hash);
            self.put(Line::default())?;
            self.row(
                styled(FAINT, "▸ "),
                joined("  ", [phrase::field_name(path), joined(", ", facts)]),
                4,
            )?;
            self.block(blank(INDENT), self.inquiry.read(record, &slot)?, 20)?;
        }
        Ok(())
    }
}
