//! Every removal is planned, put on the record, and only then carried out.

use super::Upkeep;
use super::rewrite::rewrite;
use crate::error::Result;
use crate::format::receipt::Statement;
use crate::format::segment::{SEALS, SegmentName};
use crate::store::indexer;
use crate::verify::audit::{Options, audit};
use crate::verify::finding::{Fault, Finding};
use crate::verify::store::Store;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Compress,
    /// Rebuilds the index, and finishes an erasure that was interrupted.
    Repair,
    Erase,
    DropContent,
    DropSegment,
}

impl Action {
    pub fn removes(self) -> bool {
        !matches!(self, Self::Compress | Self::Repair)
    }
}

pub struct Step {
    pub segment: SegmentName,
    pub action: Action,
    /// What to put on the record first, unless an earlier attempt did.
    pub statement: Option<Statement>,
}

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// Why segments were left as they are. Changing one would destroy evidence of its damage.
    pub obstacles: Vec<Finding>,
}

impl Plan {
    /// Adds the steps, which are about one segment, if it verifies.
    pub(super) fn add_verified(&mut self, store: &Store, mut steps: Vec<Step>) -> Result<()> {
        let Some(name) = steps.first().map(|step| step.segment) else { return Ok(()) };
        let findings = faults_in(store, name)?;
        // Damage that is on the record may expire with its segment, but stays as it is until then.
        let may_expire = findings.iter().all(|finding| finding.acknowledged.is_some())
            && store.segment(name)?.trusted;
        let planned = steps.len();
        steps.retain(|step| {
            findings.is_empty() || (may_expire && step.action == Action::DropSegment)
        });
        if steps.len() < planned {
            self.obstacles.extend(findings);
        }
        self.steps.extend(steps);
        Ok(())
    }
}

pub(super) fn faults_in(store: &Store, name: SegmentName) -> Result<Vec<Finding>> {
    let mut findings =
        audit(store, &Options { only: Some(&[name]), ..Options::default() })?.findings;
    // A crash just before a change of key can leave a segment without records.
    findings.retain(|finding| finding.kind != Fault::Empty);
    Ok(findings)
}

impl Upkeep {
    /// Carries out one step. Stopped at any point, it leaves a store that verifies, and planning
    /// again yields what is left to do.
    pub fn apply(&mut self, step: &Step) -> Result<()> {
        let (name, files) = (step.segment, self.writer.files.clone());
        let mut store = self.writer.lock()?;
        if store.head.extent.name == name {
            store.close()?;
        }
        // The index goes first and comes back last, so its absence shows unfinished work.
        if step.action != Action::DropContent {
            indexer::remove(&files, name)?;
        }
        match &step.statement {
            Some(statement) => store.state(name, statement)?,
            // An earlier attempt may have died before its receipt was durable.
            None => files.sync(SEALS)?,
        }
        let doomed = match step.action {
            Action::DropContent => vec![name.hints(), name.snapshots()],
            Action::DropSegment => vec![name.snapshots(), name.compressed_log(), name.log()],
            Action::Compress | Action::Repair | Action::Erase => {
                drop(store);
                return rewrite(self, name, step.action);
            }
        };
        doomed.iter().try_for_each(|file| files.remove(file))
    }
}
