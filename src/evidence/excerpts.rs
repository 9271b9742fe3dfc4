//! What it takes to make a bundle from evidence, and to read one as evidence.

use super::{Checked, Coverage, Evidence, Field, Folding, Lookup};
use crate::error::Result;
use crate::format::checkpoint::RecordProof;
use crate::format::pack::Address;
use crate::format::record::ContentRef;
use crate::verify::finding::{Fault, Finding};
use crate::verify::segment::Segment;
use crate::verify::source::Source;
use crate::verify::store::Store;

impl Evidence {
    /// The proofs of records that are all of one segment, unless that is damaged.
    pub fn proofs(&self, records: &[Checked]) -> Result<Option<Vec<RecordProof>>> {
        records.first().map_or(Ok(Some(Vec::new())), |first| self.reader(first).proofs(records))
    }

    /// The record's segment, and the files of its store.
    pub fn segment_of(&self, record: &Checked) -> Result<(&Segment, &dyn Source)> {
        Ok((self.reader(record).segment()?, self.reader(record).source()))
    }

    /// Where this content is in its segment's pack, if it is there and has its hash.
    pub fn root_of(
        &self,
        record: &Checked,
        cited: &ContentRef,
        folding: &Folding<()>,
    ) -> Result<Option<Address>> {
        self.reader(record).root_of(record.seq, cited, folding)
    }

    /// Whether any of it is a bundle that was exported without content.
    pub fn lacks_content(&self) -> bool {
        let segments = self.stores().flat_map(Store::excerpts);
        segments.filter_map(|it| it.excerpt.as_ref()).any(|it| !it.purpose.has_content)
    }

    /// A bundle has only the cited records of other runs, which must not pass for all of those runs.
    pub(super) fn runs_in_part(&self, lookups: &[Lookup], found: &[Checked]) -> Coverage {
        let is_asked_for = |run: &str| {
            lookups
                .iter()
                .any(|lookup| matches!(lookup, Lookup::Exact(Field::Run, id) if *id == run))
        };
        let in_part = |record: &Checked| {
            let (reader, run) = (self.reader(record), record.run_id());
            (reader.excerpt()?.purpose.run_id != run && is_asked_for(run)).then(|| {
                let message = format!("it has only those records of {run} that its own run cites");
                Finding::new(Fault::Excerpt, reader.source().path(""), message)
            })
        };
        found.iter().find_map(in_part).into_iter().collect()
    }
}
