//! Writes a reconstruction's records and content as files.

use std::fs::{DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use agentaudit::error::{Error, IoContext, Result};
use agentaudit::evidence::Checked;
use agentaudit::format::hash::Hash;
use agentaudit::format::record::ContentRef;
use agentaudit::investigate::Inquiry;
use agentaudit::investigate::decision::Decision;
use agentaudit::investigate::event::Slot;
use agentaudit::investigate::window::Window;

use crate::cli::Ui;
use crate::cli::text::count;

const RECORDS: &str = "records.jsonl";
const SUMS: &str = "SHA256SUMS";
const MAX_NAME_PART: usize = 80;

/// A number makes each name unique, and the rest of it only helps the reader.
#[derive(Default)]
pub struct Files<'r> {
    records: Vec<&'r Checked>,
    content: Vec<(String, &'r Checked, &'r ContentRef)>,
}

impl<'r> Files<'r> {
    pub fn add_record(&mut self, record: &'r Checked) {
        self.records.push(record);
        for cited in &record.refs {
            self.add(
                &format!("{}{}", tame(record.id()), tame(&cited.path.replace('/', "."))),
                record,
                cited,
            );
        }
    }

    pub fn add_window(&mut self, window: &'r Window) {
        for (record, input) in
            window.items.iter().filter_map(|item| Some((item.record()?, &item.input)))
        {
            self.records.push(record);
            if let Slot::Stored(cited) = &input.content {
                self.add(
                    &format!("window.{}", tame(input.id.as_deref().unwrap_or("source"))),
                    record,
                    cited,
                );
            }
        }
    }

    pub fn add_decision(&mut self, decision: &'r Decision) {
        self.add_window(&decision.window);
        if let Some(earlier) =
            decision.state.filter(|holder| holder.place() != decision.record.place())
        {
            self.records.push(earlier);
            earlier
                .content_at("/state")
                .into_iter()
                .for_each(|cited| self.add("state", earlier, cited));
        }
        self.add_record(decision.record);
        decision.outcomes.iter().for_each(|outcome| self.add_record(outcome));
    }

    fn add(&mut self, name: &str, record: &'r Checked, cited: &'r ContentRef) {
        let extension = if cited.json { "json" } else { "txt" };
        self.content.push((
            format!("{:04}-{name}.{extension}", self.content.len() + 1),
            record,
            cited,
        ));
    }

    pub fn write(mut self, folder: &Path, inquiry: &Inquiry, ui: &Ui) -> Result<()> {
        if folder.is_file() {
            return Err(Error::new(format!("{} is a file", folder.display()))
                .hint("give --out a new folder"));
        }
        DirBuilder::new().recursive(true).mode(0o700).create(folder).cannot("create", folder)?;
        let names = self.content.iter().map(|(name, ..)| name.as_str()).chain([RECORDS, SUMS]);
        if let Some(taken) =
            names.map(|name| folder.join(name)).find(|path| path.symlink_metadata().is_ok())
        {
            return Err(Error::new(format!(
                "{} exists, and evidence is never overwritten",
                taken.display()
            ))
            .hint("give --out a new folder"));
        }
        let create = |name: &str, bytes: &[u8]| {
            let path = folder.join(name);
            let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
            file.and_then(|mut file| file.write_all(bytes)).cannot("write", &path)?;
            Ok::<_, Error>(format!("{}  {name}\n", Hash::of(bytes)))
        };
        let mut seen = foldhash::HashSet::default();
        self.records.retain(|record| seen.insert(record.place()));
        let lines = String::from_iter(self.records.iter().flat_map(|record| [record.line(), "\n"]));
        let mut sums = vec![create(RECORDS, lines.as_bytes())?];
        for (name, record, cited) in &self.content {
            match inquiry.bytes(record, cited)? {
                Ok(bytes) => sums.push(create(name, &bytes)?),
                Err(loss) => ui.warn(&format!("{name} is left out: its content is {loss}")),
            }
        }
        create(SUMS, sums.concat().as_bytes())?;
        ui.say(&format!("Wrote {} to {}", count(sums.len() as u64 + 1, "file"), folder.display()));
        Ok(())
    }
}

fn tame(text: &str) -> String {
    let keep = |c: char| if c.is_ascii_alphanumeric() || "-.".contains(c) { c } else { '_' };
    text.chars().map(keep).take(MAX_NAME_PART).collect()
}
