//! Plans the erasure of a run, a piece of content, or everything that holds some text.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use super::Upkeep;
use super::matches::{self, Matches, Touched};
use super::plan::{Action, Plan, Step};
use super::rewrite::has_erased_remains;
use super::rotate::has_files;
use super::target::Target;
use crate::error::Result;
use crate::evidence::{Checked, Evidence, Field, Lookup};
use crate::format::hash::Hash;
use crate::format::receipt::Statement;
use crate::format::record::Envelope;
use crate::json::Text;
use crate::verify::finding::{Fault, Finding};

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
            let Matches { touched, unerasable, in_stray_bytes, damage } =
                matches::find(&segment, target)?;
            erasure.unerasable.extend(unerasable);
            if touched.is_empty() && !in_stray_bytes && !has_erased_remains(&segment)? {
                // The text may be in the bytes that could not be read.
                let is_gone = |it: &Finding| it.kind == Fault::OutOfReach && segment.is_lost();
                erasure.plan.obstacles.extend(damage.into_iter().filter(|it| !is_gone(it)));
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
