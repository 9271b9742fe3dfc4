//! The middle of the pipeline: parsed input becomes drafts.

use rayon::prelude::*;

use super::input::{Input, Parsed, Unparsed};
use super::prepare::{self, Circumstances, Prepared};
use super::repeats::Before;
use super::withhold::RecentDecisions;
use super::{Batch, Entry, Rules};
use crate::error::Result;
use crate::format::hash::Hash;
use crate::import::{Event, Format, Import, Notice, Output, Source};
use crate::json::{Object, Text};
use crate::redact::Redactor;

/// One document that yields this many events is worth sharing between cores.
const MANY_JOBS: usize = 4096;

/// An event or a failure, with what had to be decided in the input's order.
struct Job {
    line: u64,
    position: u64,
    format: Format,
    keep_content: bool,
    /// Only where it is not the input's default run.
    run_id: Option<Text>,
    item: std::result::Result<Object, Unparsed>,
}

pub struct Converter<'a> {
    rules: &'a Rules,
    input: &'a Input,
    before: &'a Before,
    import: Option<Import<'a>>,
    /// Tells this file from others, and stays the same as it grows. Unknown until its first event.
    identity: Option<Hash>,
    position: u64,
    recent: RecentDecisions,
}

impl<'a> Converter<'a> {
    pub fn new(rules: &'a Rules, input: &'a Input, before: &'a Before) -> Self {
        let source = Source {
            path: input.path(),
            options: &rules.import,
            redactor: &rules.redactor,
            recorded: before,
        };
        let (identity, position, recent) = Default::default();
        Self { rules, input, before, import: Some(Import::new(source)), identity, position, recent }
    }

    /// Does what has to be done in the input's order.
    pub fn take(&mut self, parsed: Vec<Parsed>) -> Result<Work<'a>> {
        let (mut jobs, mut out) = (Vec::with_capacity(parsed.len()), Output::default());
        for parsed in parsed {
            match (parsed, &mut self.import) {
                (Ok(document), Some(import)) => import.take(document, &mut out)?,
                (Err(unparsed), _) => jobs.push(self.unparsed_job(unparsed)),
                (Ok(_), None) => {}
            }
            out.events
                .drain(..)
                .try_for_each(|event| self.event_job(event).map(|job| jobs.push(job)))?;
        }
        Ok(self.work(jobs, out.notices))
    }

    /// What was waiting for the end of the input.
    pub fn finish(&mut self) -> Result<Work<'a>> {
        let mut out = Output::default();
        self.import.take().map(|import| import.finish(&mut out)).transpose()?;
        let jobs =
            out.events.into_iter().map(|event| self.event_job(event)).collect::<Result<_>>()?;
        Ok(self.work(jobs, out.notices))
    }

    fn event_job(&mut self, Event { line, format, mut fields }: Event) -> Result<Job> {
        if matches!(format, Format::ClaudeCode | Format::ClaudeStream) {
            self.before.give_way_to_hook(&mut fields, format)?;
        }
        if self.identity.is_none() && self.input.is_file {
            self.identity = Some(self.identify(&fields));
        }
        let rules = self.rules;
        let withheld = !rules.withholding.is_lax() && {
            let run_id = fields["run_id"].as_id().map_or_else(|| self.default_run(), Text::from);
            let recorded = |id: &str| rules.store_now()?.action_of(&run_id, id);
            format.repeats_results() && fields["kind"] == "event".into()
                || rules.withholding.applies(&fields, &run_id, &mut self.recent, recorded)?
        };
        self.position += 1;
        Ok(Job {
            line,
            position: self.position,
            format,
            keep_content: !withheld,
            run_id: None,
            item: Ok(fields),
        })
    }

    /// It takes no position, so the events after it keep their ids once the line is repaired.
    fn unparsed_job(&self, unparsed: Unparsed) -> Job {
        let run_id = self
            .import
            .as_ref()
            .and_then(Import::run_id)
            .map_or_else(|| self.default_run(), Text::from);
        let (line, keep_content) = (unparsed.line, self.rules.withholding.is_lax());
        Job {
            line,
            position: 0,
            format: Format::Native,
            keep_content,
            run_id: Some(run_id),
            item: Err(unparsed),
        }
    }

    /// The first event, and the file's name too unless that event has an id or a time: many logs
    /// open with the same system prompt.
    fn identify(&self, first: &Object) -> Hash {
        let circumstances =
            Circumstances { run_id: "", place: None, imported: None, keep_content: false };
        let digest = Prepared::event(first.clone(), &circumstances, &self.rules.redactor).digest();
        let is_distinctive =
            !first["timestamp"].is_null() || first["id"].as_id().is_some_and(|id| id.len() >= 16);
        if is_distinctive { digest } else { Hash::of_parts(&[&digest.0, &self.name_hash().0]) }
    }

    fn name_hash(&self) -> Hash {
        let name = self.input.name.file_name().unwrap_or_default().to_string_lossy();
        let name = name.trim_end_matches(".zst");
        Hash::of(name.rsplit_once('.').map_or(name, |(stem, _)| stem))
    }

    fn default_run(&self) -> Text {
        match &self.rules.import.run_id {
            Some(run_id) => run_id.clone(),
            None if self.input.is_file => {
                format!("run-{:.12}", self.identity.unwrap_or_else(|| self.name_hash())).into()
            }
            None => self.rules.invocation.clone(),
        }
    }

    fn work(&self, jobs: Vec<Job>, notices: Vec<Notice>) -> Work<'a> {
        Work {
            jobs,
            notices,
            default_run: self.default_run(),
            file: self.input.is_file.then(|| self.identity.unwrap_or_default()),
            redactor: &self.rules.redactor,
        }
    }
}

/// Events whose order no longer matters to how they are prepared.
pub struct Work<'a> {
    jobs: Vec<Job>,
    notices: Vec<Notice>,
    default_run: Text,
    /// The identity of the file that they are from.
    file: Option<Hash>,
    redactor: &'a Redactor,
}

impl Work<'_> {
    pub fn prepare(self) -> Batch {
        let Self { jobs, notices, default_run, file, redactor } = self;
        let prepare = |Job { line, position, format, keep_content, run_id, item }| {
            let circumstances = Circumstances {
                run_id: run_id.as_deref().unwrap_or(&default_run),
                place: file.map(|file| (if item.is_ok() { file } else { Hash::ZERO }, position)),
                imported: (file.is_some() || format != Format::Native).then(|| format.name()),
                keep_content,
            };
            let (draft, error) = prepare::draft(line, item, &circumstances, redactor)?;
            Some(Entry {
                line: Some(line),
                draft,
                error,
                id_is_final: format.ids_are_final(),
                repeats: None,
                verdict: None,
            })
        };
        let mut entries = Vec::with_capacity(jobs.len());
        match jobs.len() {
            ..MANY_JOBS => entries.extend(jobs.into_iter().filter_map(prepare)),
            _ => entries.par_extend(jobs.into_par_iter().filter_map(prepare)),
        }
        Batch { entries, notices }
    }
}
