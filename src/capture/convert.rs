//! The middle of the pipeline: pieces of input become drafts, on all cores.

use rayon::prelude::*;

use super::framer::Chunk;
use super::input::{self, Input, Unparsed};
use super::prepare::{self, Circumstances, Prepared};
use super::repeats::{Before, Matched};
use super::withhold::RecentDecisions;
use super::{Batch, Entry, Rules};
use crate::error::Result;
use crate::format::hash::Hash;
use crate::import::{Event, Format, Import, Notice, Output, Source};
use crate::json::{Object, Text};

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
    matched: Matched,
}

impl<'a> Converter<'a> {
    pub fn new(rules: &'a Rules, input: &'a Input, before: &'a Before) -> Self {
        let source = Source {
            path: input.path(),
            options: &rules.import,
            redactor: &rules.redactor,
            recorded: before,
        };
        let (identity, position, recent, matched) = Default::default();
        Self {
            rules,
            input,
            before,
            import: Some(Import::new(source)),
            identity,
            position,
            recent,
            matched,
        }
    }

    pub fn convert(&mut self, chunks: &[Chunk]) -> Result<Batch> {
        let pieces: Vec<_> = chunks
            .iter()
            .flat_map(|chunk| chunk.pieces.iter().map(move |piece| (chunk, piece)))
            .collect();
        let parsed = map_all(pieces, |(chunk, piece)| input::parse(chunk, piece));
        let (mut jobs, mut out) = (Vec::with_capacity(parsed.len()), Output::default());
        for parsed in parsed.into_iter().flatten() {
            match (parsed, &mut self.import) {
                (Ok(document), Some(import)) => import.take(document, &mut out)?,
                (Err(unparsed), _) => jobs.push(self.unparsed_job(unparsed)),
                (Ok(_), None) => {}
            }
            out.events
                .drain(..)
                .try_for_each(|event| self.event_job(event).map(|job| jobs.push(job)))?;
        }
        self.batch(jobs, out.notices)
    }

    /// What was waiting for the end of the input.
    pub fn finish(&mut self) -> Result<Batch> {
        let mut out = Output::default();
        self.import.take().map(|import| import.finish(&mut out)).transpose()?;
        let jobs =
            out.events.into_iter().map(|event| self.event_job(event)).collect::<Result<_>>()?;
        self.batch(jobs, out.notices)
    }

    fn event_job(&mut self, Event { line, format, mut fields }: Event) -> Result<Job> {
        if format.ids_are_final() {
            self.before.give_way_to_hook(&mut fields)?;
        }
        if self.identity.is_none() && self.input.is_file {
            self.identity = Some(self.identify(&fields));
        }
        let rules = self.rules;
        let withheld = !rules.withholding.is_lax() && {
            let run_id = fields["run_id"].as_id().map_or_else(|| self.default_run(), Text::from);
            let recorded_tool = |id: &str| rules.store_now()?.tool_of(&run_id, id);
            rules.withholding.applies(&fields, &run_id, &mut self.recent, recorded_tool)?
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

    fn batch(&mut self, jobs: Vec<Job>, notices: Vec<Notice>) -> Result<Batch> {
        let (default_run, is_file, redactor) =
            (self.default_run(), self.input.is_file, &self.rules.redactor);
        let identity = self.identity.unwrap_or_default();
        let prepare = |Job { line, position, format, keep_content, run_id, item }| {
            let circumstances = Circumstances {
                run_id: run_id.as_deref().unwrap_or(&default_run),
                place: is_file
                    .then_some((if item.is_ok() { identity } else { Hash::ZERO }, position)),
                imported: (is_file || format != Format::Native).then(|| format.name()),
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
        let mut entries: Vec<_> = map_all(jobs, prepare).into_iter().flatten().collect();
        if is_file {
            self.before.mark_repeats(&mut entries, &mut self.matched)?;
        }
        Ok(Batch { entries, notices })
    }
}

/// A lone event, as from a hook or a co-process, is not worth waking other threads for.
fn map_all<T: Send, U: Send>(items: Vec<T>, map: impl Fn(T) -> U + Sync + Send) -> Vec<U> {
    if items.len() < 4 {
        items.into_iter().map(map).collect()
    } else {
        items.into_par_iter().map(map).collect()
    }
}
