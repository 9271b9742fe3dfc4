//! Plans the erasure of a run, a piece of content, or everything that holds some text.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use rayon::prelude::*;

use super::Upkeep;
use super::plan::{Action, Plan, Step};
use super::rewrite::{catalogue, has_erased_remains, surviving_content};
use super::rotate::has_files;
use super::target::Target;
use crate::error::Result;
use crate::evidence::{Checked, Evidence, Field, Lookup, as_stored};
use crate::format::hash::Hash;
use crate::format::receipt::Statement;
use crate::format::record::{Envelope, Kind, Record};
use crate::json::Text;
use crate::verify::finding::{Fault, Finding};
use crate::verify::log::Line;
use crate::verify::segment::Segment;

const RECOVERY: &[u8] = br#""kind":"recovery""#;

/// A record that an erasure touches.
pub struct Touched {
    pub seq: u64,
    pub kind: Kind,
    pub run_id: Text,
    pub id: Text,
    /// Whether the whole record goes. Otherwise it stays, and loses the content listed.
    pub whole: bool,
    pub content: Vec<Hash>,
    hash: Hash,
}

impl Touched {
    fn of(record: &Record, whole: bool, content: Vec<Hash>) -> Self {
        let (run_id, id) = (record.run_id().into(), record.id().into());
        Self { seq: record.seq, kind: record.kind, run_id, id, whole, content, hash: record.hash }
    }
}

#[derive(Default)]
pub struct Erasure {
    pub plan: Plan,
    pub touched: Vec<Touched>,
    /// Content of erased records that stays, each with a surviving run that cites it too.
    pub shared: Vec<(Hash, Text)>,
    /// Records about the store that hold the text. Proofs rest on them, so they stay.
    pub unerasable: Vec<u64>,
    /// Sub-agents of the erased run, which are runs of their own.
    pub sub_runs: BTreeSet<Text>,
}

impl Upkeep {
    /// Writes nothing.
    pub fn plan_erasure(&self, target: &Target, reason: &str) -> Result<Erasure> {
        let (store, mut erasure) = (self.read()?, Erasure::default());
        for name in &store.names {
            let segment = store.segment(*name)?;
            if segment.is_expired() {
                // A `rotate` that was interrupted leaves files that nothing else would search.
                if has_files(&*store.source, &segment)? {
                    let step =
                        Step { segment: *name, action: Action::DropSegment, statement: None };
                    erasure.plan.add_verified(&store, vec![step])?;
                }
                continue;
            }
            let Matches { touched, unerasable, in_stray_bytes, damage } = find(&segment, target)?;
            erasure.unerasable.extend(unerasable);
            if touched.is_empty() && !in_stray_bytes && !has_erased_remains(&segment)? {
                // The text may be in the bytes that could not be read.
                erasure.plan.obstacles.extend(damage);
                continue;
            }
            let statement = (!touched.is_empty()).then(|| statement(&touched, target, reason));
            let planned = erasure.plan.steps.len();
            erasure.plan.add_verified(
                &store,
                vec![Step { segment: *name, action: Action::Erase, statement }],
            )?;
            erasure
                .touched
                .extend(touched.into_iter().filter(|_| erasure.plan.steps.len() > planned));
        }
        note_what_stays(&Evidence::new(vec![store])?, target, &mut erasure)?;
        Ok(erasure)
    }
}

fn statement(touched: &[Touched], target: &Target, reason: &str) -> Statement {
    let (whole, emptied): (Vec<_>, Vec<_>) = touched.iter().partition(|record| record.whole);
    // The hash of a run's id would give away an id that is itself the text being erased.
    let runs = whole
        .iter()
        .filter(|record| !target.holds(record.run_id.as_bytes()))
        .map(|record| Hash::of(&record.run_id));
    let distinct =
        |hashes: &mut dyn Iterator<Item = Hash>| Vec::from_iter(BTreeSet::from_iter(hashes));
    Statement::Erasure {
        reason: target.purge(reason),
        records: whole.iter().map(|record| record.hash).collect(),
        content: distinct(&mut emptied.iter().flat_map(|record| record.content.iter().copied())),
        runs: distinct(&mut { runs }),
    }
}

#[derive(Default)]
struct Matches {
    touched: Vec<Touched>,
    unerasable: Vec<u64>,
    /// Whether the pack may have the text, though no record should cite it.
    in_stray_bytes: bool,
    damage: Vec<Finding>,
}

fn find(segment: &Segment, target: &Target) -> Result<Matches> {
    let (catalogue, erased) = (catalogue(segment)?, &segment.accounted.erased);
    let run_member = match target {
        Target::Run(run) => Some([br#""run_id":""#, &as_stored(run)[..], b"\""].concat()),
        _ => None,
    };
    let names_run = |bytes: &[u8]| {
        run_member.as_ref().is_some_and(|member| memchr::memmem::find(bytes, member).is_some())
    };
    let value_holds = |hash: Hash, wanted: &dyn Fn(&[u8]) -> bool| -> Result<bool> {
        let (Some((pack, root)), mut bytes) =
            (segment.pack.as_ref().zip(catalogue.values.get(&hash)), Vec::new())
        else {
            return Ok(false);
        };
        pack.read(*root, hash, u64::MAX, |leaf| bytes.extend_from_slice(leaf))
            .map(|_| wanted(&bytes))
    };
    let doomed: foldhash::HashSet<Hash> = match target {
        Target::Content(hash) => {
            catalogue.values.contains_key(hash).then_some(*hash).into_iter().collect()
        }
        Target::Run(_) => Default::default(),
        Target::Matching(_) => {
            let mut values = Vec::from_iter(&catalogue.values);
            values.sort_by_key(|(_, root)| **root);
            let check = |(hash, _): (&Hash, _)| {
                Ok(value_holds(*hash, &|bytes| target.holds(bytes))?.then_some(*hash))
            };
            values
                .into_par_iter()
                .map(check)
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .flatten()
                .collect()
        }
    };

    let visit = |line: &Line, envelope: &Envelope, found: &mut Vec<Record>| {
        let body = envelope.body().unwrap_or_default();
        let cites_doomed = || {
            !doomed.is_empty()
                && envelope
                    .refs()
                    .into_iter()
                    .flatten()
                    .any(|content| doomed.contains(&content.sha256))
        };
        let is_candidate =
            target.holds(body) || names_run(body) || body.starts_with(RECOVERY) || cites_doomed();
        found.extend(
            (is_candidate && !erased.contains_key(&envelope.hash))
                .then(|| Record::parse(line.bytes))
                .flatten(),
        );
    };
    let (mut matches, mut recovered) = (Matches::default(), Vec::new());
    let mut touch = |record: &Record, whole: bool, goes: &dyn Fn(&Hash) -> bool| {
        let cited = record.refs.iter().map(|content| content.sha256);
        let content: Vec<_> =
            cited.filter(|hash| !erased.contains_key(hash) && (whole || goes(hash))).collect();
        if whole || !content.is_empty() {
            matches.touched.push(Touched::of(record, whole, content));
        }
    };
    let survey = segment.survey(None, visit, |found| {
        for record in found {
            let matches_itself = target.holds(record.body())
                || matches!(target, Target::Run(run) if run == record.run_id());
            let is_ours = record.kind.is_about_the_store();
            matches.unerasable.extend((matches_itself && is_ours).then_some(record.seq));
            touch(&record, matches_itself && !is_ours, &|hash| doomed.contains(hash));
            recovered.extend((record.kind == Kind::Recovery).then_some(record));
        }
    })?;
    if let Target::Run(_) = target
        && !recovered.is_empty()
    {
        // Recovered bytes belong to no run, so all of them go if any line in them is the run's, or
        // if the run was being recorded here and there is no line to tell by.
        let (run_is_here, spared) =
            (!matches.touched.is_empty(), cited_by_others(segment, &matches.touched)?);
        for record in &recovered {
            let mut content = Vec::from_iter(record.refs.iter().map(|content| content.sha256));
            let mut is_the_runs = run_is_here;
            for hash in &content {
                is_the_runs = is_the_runs || value_holds(*hash, &names_run)?;
            }
            content.retain(|hash| !erased.contains_key(hash) && !spared.contains(hash));
            if is_the_runs && !content.is_empty() {
                matches.touched.push(Touched::of(record, false, content));
            }
        }
    }
    let is_left_over = segment.accounted.content_expired.is_some() && segment.pack.is_some();
    matches.in_stray_bytes = is_left_over || !doomed.is_empty();
    // A crash can leave the first leaves of a value that was never finished.
    if let Some(pack) = segment.pack.as_ref().filter(|_| !recovered.is_empty()) {
        for offset in &catalogue.frames {
            matches.in_stray_bytes |=
                pack.frame(*offset)?.is_some_and(|frame| target.holds(&frame.nodes));
        }
    }
    let unsealed = segment.findings.iter().filter(|finding| finding.kind == Fault::Unsealed);
    matches.damage = unsealed.cloned().chain(survey.findings).collect();
    matches.damage.extend(segment.pack_findings(&catalogue));
    segment.identify(&mut matches.damage)?;
    Ok(matches)
}

/// The content of the events that stay. One that was sent again after a crash shares its content
/// with the recovered bytes.
fn cited_by_others(segment: &Segment, touched: &[Touched]) -> Result<foldhash::HashSet<Hash>> {
    let going = foldhash::HashSet::from_iter(touched.iter().map(|record| record.hash));
    let visit = |_: &Line, envelope: &Envelope, cited: &mut Vec<Hash>| {
        let is_event = envelope.body().is_some_and(|body| !body.starts_with(RECOVERY));
        if is_event && !going.contains(&envelope.hash) {
            cited.extend(surviving_content(segment, envelope));
        }
    };
    let mut cited = foldhash::HashSet::default();
    segment.survey(None, visit, |block| cited.extend(block)).map(|_| cited)
}

fn note_what_stays(evidence: &Evidence, target: &Target, erasure: &mut Erasure) -> Result<()> {
    let seqs: foldhash::HashSet<_> =
        erasure.touched.iter().filter(|record| record.whole).map(|record| record.seq).collect();
    let of = |whole: bool| {
        erasure
            .touched
            .iter()
            .filter(move |record| record.whole == whole)
            .flat_map(|record| &record.content)
    };
    let named = foldhash::HashSet::from_iter(of(false));
    let orphaned: foldhash::HashSet<_> = of(true).filter(|hash| !named.contains(hash)).collect();
    let mut shared = std::collections::BTreeMap::new();
    if !orphaned.is_empty() {
        let still_cited = |record: Checked| {
            let cited = record
                .refs
                .iter()
                .map(|content| content.sha256)
                .filter(|hash| orphaned.contains(hash));
            Some((Vec::from_iter(cited), Text::from(record.run_id())))
                .filter(|_| !seqs.contains(&record.seq))
        };
        let cites_orphan = |line: &[u8]| {
            let refs = Envelope::parse(line).and_then(|envelope| envelope.refs());
            refs.into_iter().flatten().any(|content| orphaned.contains(&content.sha256))
        };
        evidence.scan(cites_orphan, still_cited, |(hashes, run)| {
            hashes
                .into_iter()
                .for_each(|hash| _ = shared.entry(hash).or_insert_with(|| run.clone()));
            Ok(ControlFlow::Continue(()))
        })?;
    }
    erasure.shared = shared.into_iter().collect();
    if let Target::Run(run) = target {
        let children = evidence.find(&[Lookup::Exact(Field::ParentRun, run)])?.records;
        erasure.sub_runs = children
            .iter()
            .map(|record| record.run_id().into())
            .filter(|child: &Text| child != run)
            .collect();
    }
    Ok(())
}
