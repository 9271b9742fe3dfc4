//! Finds the segments that decisions' windows reach into, so that retention leaves nothing dangling.
//!
//! Ids are held as 64-bit hashes. A collision can only keep a segment that could have gone.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::ops::ControlFlow;

use foldhash::HashMap;

use crate::error::Result;
use crate::evidence::{Checked, Evidence};
use crate::format::record::Kind;
use crate::format::segment::SegmentName;
use crate::json::Json;

/// For each segment at stake, the segments that have a decision whose window reaches into it.
#[derive(Default)]
pub struct Reach(HashMap<SegmentName, BTreeSet<SegmentName>>);

/// What a record can be cited by, or what it cites.
#[derive(Clone, Copy)]
struct Name {
    in_run: u64,
    anywhere: u64,
}

struct Item {
    segment: SegmentName,
    kind: Kind,
    run: u64,
    names: Vec<Name>,
    cites: Vec<Name>,
    /// Whether it is a compaction that goes back to an earlier window of its run.
    goes_back: bool,
}

impl Reach {
    pub fn into_segments(at_stake: &BTreeSet<SegmentName>, evidence: &Evidence) -> Result<Self> {
        let mut reach = Self::default();
        if at_stake.is_empty() {
            return Ok(reach);
        }
        let hasher = foldhash::quality::RandomState::default();
        // Where each name that a segment at stake has was last seen, in its run and anywhere.
        let (mut in_run, mut anywhere) = (HashMap::default(), HashMap::default());
        // The segments at stake that hold part of what each run has taken in.
        let mut windows = HashMap::<u64, BTreeSet<SegmentName>>::default();
        // The same for all the windows that each run has ever had.
        let mut ever = HashMap::<u64, BTreeSet<SegmentName>>::default();
        let mut coverage = evidence.scan(
            |_| true,
            |record| Some(item(&record, &hasher)),
            |item| {
                let resolve = |name: &Name| {
                    in_run.get(&name.in_run).or(anywhere.get(&name.anywhere)).copied()
                };
                let mut window: BTreeSet<_> = item.cites.iter().filter_map(resolve).collect();
                let here = at_stake.get(&item.segment);
                match item.kind {
                    Kind::Decision => {
                        window.extend(
                            windows
                                .get(&item.run)
                                .filter(|_| item.cites.is_empty())
                                .into_iter()
                                .flatten(),
                        );
                        window.into_iter().for_each(|segment| {
                            _ = reach.0.entry(segment).or_default().insert(item.segment)
                        });
                    }
                    Kind::Compaction => {
                        window.extend(here);
                        if let Some(replaced) = windows.remove(&item.run) {
                            ever.entry(item.run).or_default().extend(replaced);
                        }
                        if item.goes_back {
                            window.extend(ever.get(&item.run).into_iter().flatten());
                        }
                        if !window.is_empty() {
                            windows.insert(item.run, window);
                        }
                    }
                    Kind::Context | Kind::Outcome if here.is_some() => {
                        windows.entry(item.run).or_default().extend(here)
                    }
                    _ => {}
                }
                for name in item.names {
                    if here.is_some() {
                        anywhere.insert(name.anywhere, item.segment);
                    }
                    if anywhere.contains_key(&name.anywhere) {
                        in_run.insert(name.in_run, item.segment);
                    }
                }
                Ok(ControlFlow::Continue(()))
            },
        )?;
        // Decisions that could not be read may reach anywhere, unless they are gone for good.
        coverage.findings.retain(|finding| !evidence.is_acknowledged(finding));
        coverage.require_archives("tell what may expire")?;
        Ok(reach)
    }

    /// Whether a decision outside the `expiring` segments reaches into this one.
    pub fn is_reached(&self, segment: SegmentName, expiring: &BTreeSet<SegmentName>) -> bool {
        self.0.get(&segment).is_some_and(|from| !from.is_subset(expiring))
    }
}

fn item(record: &Checked, hasher: &impl BuildHasher) -> Item {
    let name = |text: &str| Name {
        in_run: hasher.hash_one((record.run_id(), text)),
        anywhere: hasher.hash_one(text),
    };
    let context = &record.fields["context"];
    let sources = context["sources"].items().iter().map(|source| &source["sha256"]);
    let cited =
        context["ids"].items().iter().chain(record.fields["ids"].items()).filter_map(Json::as_id);
    let mut cites: Vec<_> =
        cited.chain(sources.map(|hash| hash.as_str().unwrap_or_default())).map(name).collect();
    let base = record.fields["window_after"].as_id().filter(|_| record.kind == Kind::Compaction);
    cites.extend(base.map(name));
    let mut names = Vec::new();
    match record.kind {
        Kind::Context | Kind::Outcome | Kind::Compaction => {
            names.push(name(record.id()));
            names.extend(record.refs.iter().map(|content| name(content.sha256.to_hex().as_str())));
        }
        Kind::Decision => {}
        _ => cites.clear(),
    }
    Item {
        segment: record.segment(),
        kind: record.kind,
        run: hasher.hash_one(record.run_id()),
        names,
        cites,
        goes_back: base.is_some(),
    }
}
