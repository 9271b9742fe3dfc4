//! The summaries of runs, from the index, in memory that hardly grows with their number.

use std::hash::BuildHasher;

use foldhash::HashSet;
use rayon::prelude::*;

use super::{Coverage, Evidence, RunSummary};
use crate::error::Result;
use crate::index::facts::RunSummaries;

/// Each may list hundreds of thousands of runs.
const SEGMENTS_AT_ONCE: usize = 2;

impl Evidence {
    /// Every run, in the order of their first records.
    pub fn runs(&self) -> Result<(Vec<RunSummary>, Coverage)> {
        let mut all = RunSummaries::default();
        let coverage = self.each_stretch_of_a_run(|stretch| all.add(stretch))?;
        Ok((all.runs, coverage))
    }

    /// Gives `sink` each run once, in no particular order.
    pub fn each_run(&self, mut sink: impl FnMut(RunSummary)) -> Result<Coverage> {
        let split = crate::verify::cached(&self.split_runs, || self.find_split_runs())?;
        let mut joined = RunSummaries::default();
        let coverage = self.each_stretch_of_a_run(|stretch| {
            match split.contains(&split.hasher().hash_one(&stretch.run_id)) {
                true => joined.add(stretch),
                false => sink(stretch),
            }
        })?;
        joined.runs.into_iter().for_each(sink);
        Ok(coverage)
    }

    /// The hashes of the ids that several index files list. A collision only costs memory.
    fn find_split_runs(&self) -> Result<HashSet<u64>> {
        let (mut split, mut hashes) = (HashSet::default(), Vec::new());
        self.each_stretch_of_a_run(|it| hashes.push(split.hasher().hash_one(&it.run_id)))?;
        hashes.sort_unstable();
        split.extend(hashes.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]));
        Ok(split)
    }

    /// Gives `sink` what each index file has of each run, oldest first.
    pub fn each_stretch_of_a_run(&self, mut sink: impl FnMut(RunSummary)) -> Result<Coverage> {
        let mut coverage = Coverage::default();
        for shelf in &self.shelves {
            coverage.merge(shelf.coverage.clone());
            for readers in shelf.readers.chunks(SEGMENTS_AT_ONCE) {
                for (lists, part) in
                    readers.par_iter().map(|reader| reader.runs()).collect::<Result<Vec<_>>>()?
                {
                    lists.iter().try_for_each(|list| list.for_each(&mut sink))?;
                    coverage.merge(part);
                }
            }
        }
        Ok(coverage)
    }
}
