//! Where an action's values came from, and where a text went.
//!
//! [`Tracer::backwards`] and [`Tracer::whole_run`] give [`Flows`], and [`Tracer::forwards`] a
//! [`Spread`](forward::Spread). These are evidence that text flowed, not a measure of influence.
//!
//! `sight` holds all of a run's windows at once, `study` searches each input once for all
//! decisions, `judge` keeps the matches that say something, and `upstream` goes on from them.

mod flows;
pub mod forward;
mod judge;
pub mod sight;
mod study;
mod upstream;
mod written;

pub use self::flows::{Flows, Gap, Link, Origin, Source, Step, TracedPart, TracedValue, Verdict};
use self::sight::Sight;
use self::study::{Study, Subject};
use crate::error::Result;
use crate::evidence::Checked;
use crate::fingerprint::FingerprintKey;
use crate::format::note::Signed;
use crate::format::record::Kind;
use crate::investigate::Inquiry;
use crate::investigate::run::Run;
use crate::key::Keys;
use crate::trust::Trust;

/// Where many decisions are traced, a part keeps its first this many sources of each standing.
pub const FEW_SOURCES: usize = 4;

pub struct Tracer<'a> {
    pub inquiry: &'a Inquiry,
    pub trust: &'a Trust,
    /// The user's keys. If they are the recorder's, a redacted value is also found in the clear.
    pub keys: Option<&'a Keys>,
}

impl Tracer<'_> {
    /// One step for each decision of the run, in order. Each input is searched once for all of them.
    /// A source that a call fetched names that call's step. Other runs are not followed.
    pub fn whole_run(&self, run: &Run) -> Result<Flows> {
        let decisions = (0..run.records.len()).filter(|at| run.records[*at].kind == Kind::Decision);
        let subjects = Subject::all(self.inquiry, run, decisions)?;
        let mut study = Study::new(self, Sight::new(self, run), subjects)?;
        let mut flows = Flows::default();
        for subject in 0..study.subjects.len() {
            let step = study.step(subject, FEW_SOURCES, &mut flows.sources)?;
            flows.steps.push(step);
        }
        for (input, source) in study.sources() {
            let step = study.sight.call_of(input).and_then(|call| study.subject_at(call));
            flows.sources[source].upstream = step.map(|step| (Link::Fetched, step));
        }
        flows.quote(self.inquiry)?;
        Ok(flows)
    }

    fn fingerprint_key(&self) -> Option<&FingerprintKey> {
        self.keys.map(|keys| &keys.fingerprint)
    }

    /// Whoever signed a record made its fingerprints. Any other key would find nothing, and mislead.
    fn has_key_for(&self, record: &Checked) -> Result<bool> {
        let Some(keys) = self.keys else { return Ok(false) };
        let own = std::slice::from_ref(keys.signer.verifier());
        let proof = self.inquiry.evidence().proof(record)?;
        Ok(proof.is_some_and(|proof| proof.checkpoint.note.check(own) == Signed::Trusted))
    }
}
