//! An index file: the length of a signed note, the note, and a body that the note hashes by page.
//!
//! The body holds the first key of each block of entries, the entries sorted by key, the groups'
//! offsets, the tree's nodes and the runs' summaries. Every reading method gives `None` if the file
//! is damaged, and its caller then reads the log instead.

use std::ops::{Range, RangeInclusive};

use super::builder::IndexBuilder;
use super::facts::RunList;
use super::keys::{Field, Lookup, Query};
use super::pages::{self, Pages};
use super::{GROUP, GROUP_LEVEL};
use crate::format::hash::Hash;
use crate::format::merkle::Subtree;
use crate::format::note::{Note, Signed, Signer, Verifier};
use crate::format::seal::{Extent, Fields, Position};
use crate::format::segment::SegmentName;
use crate::verify::segment::Segment;
use crate::verify::source::Source;

/// Any change to the body or to how keys are made needs a new number, so that old files are ignored.
const TITLE: &str = "agentaudit index v1\n";
const MAX_NOTE: u64 = 1 << 14;
const ENTRY: usize = 12;
const BLOCK_ENTRIES: usize = 32;

/// What an index of a whole closed segment adds, so that readers need not open its seal.
#[derive(Clone)]
pub struct Closing {
    /// The key that signed the seal, as `name+id`.
    pub sealed_by: String,
    /// The hash of the note of the previous segment's index, or zeros. A reader that has checked
    /// this file's signature need not check that one's.
    pub previous: Hash,
}

enum Body {
    Stored(Pages, Note),
    Built(Vec<u8>),
}

pub struct IndexFile {
    pub start: Position,
    pub end: Position,
    pub end_offset: u64,
    pub closing: Option<Closing>,
    erased: u64,
    entries: u64,
    length: u64,
    body: Body,
}

impl IndexBuilder {
    fn body(&mut self) -> Vec<u8> {
        self.entries.sort_unstable();
        let mut body = Vec::with_capacity(self.entries.len() * 20);
        body.extend(
            self.entries.iter().step_by(BLOCK_ENTRIES).flat_map(|(key, _)| key.to_le_bytes()),
        );
        for (key, distance) in &self.entries {
            body.extend_from_slice(&key.to_le_bytes());
            body.extend_from_slice(&distance.to_le_bytes());
        }
        body.extend(self.offsets.iter().flat_map(|offset| offset.to_le_bytes()));
        body.extend(self.nodes.iter().flat_map(|node| node.0));
        postcard::to_extend(&self.runs.runs, body).expect("a Vec takes any summary")
    }

    /// The index as a reader's own, for records that no file covers.
    pub fn finish(mut self) -> IndexFile {
        let body = self.body();
        let (entries, length) = (self.entries.len() as u64, body.len() as u64);
        let Self { start, end, end_offset, erased, .. } = self;
        IndexFile {
            start,
            end,
            end_offset,
            closing: None,
            erased,
            entries,
            length,
            body: Body::Built(body),
        }
    }

    pub fn sign(mut self, name: SegmentName, closing: Option<Closing>, signer: &Signer) -> Vec<u8> {
        let mut body = self.body();
        let (entries, length, root) =
            (self.entries.len(), body.len(), pages::append_hashes(&mut body));
        let Self { start, end, end_offset, erased, .. } = self;
        let closing =
            closing.map(|c| format!("sealed-by {}\nprevious {}\n", c.sealed_by, c.previous));
        let note = signer.sign(&format!(
            "{TITLE}name {name}\ntree-start {}\nstart {start}\nend {end}\nend-offset {end_offset}\n\
             erased {erased}\nentries {entries}\nlength {length}\nroot {root}\n{}",
            start.tree_start(),
            closing.unwrap_or_default()
        ));
        [&(note.as_str().len() as u32).to_le_bytes(), note.as_str().as_bytes(), &body].concat()
    }
}

impl IndexFile {
    /// The file that starts `offset` records into the segment. Its signature is not yet checked.
    pub fn open(source: &dyn Source, name: SegmentName, offset: u64) -> Option<Self> {
        let blob = source.open(&name.index(offset)).ok()??;
        let body_start = 4 + u64::from(u32::from_le_bytes(*blob.read(0..4).ok()?.first_chunk()?));
        let note = Note::parse(&blob.read(4..body_start.min(MAX_NOTE)).ok()?)?;
        let mut fields = Fields::after(TITLE, note.text())?;
        (SegmentName::parse(fields.next("name")?)? == name).then_some(())?;
        let (start, end) = fields.span()?;
        let (end_offset, erased) = (fields.number("end-offset")?, fields.number("erased")?);
        let (entries, length) = (fields.number("entries")?, fields.number("length")?);
        let root = Hash::from_hex(fields.next("root")?)?;
        let closing = fields.next("sealed-by").and_then(|sealed_by| {
            Some(Closing {
                sealed_by: sealed_by.into(),
                previous: Hash::from_hex(fields.next("previous")?)?,
            })
        });
        let body = Body::Stored(Pages::new(blob, body_start..body_start + length, root), note);
        Some(Self { start, end, end_offset, closing, erased, entries, length, body })
    }

    /// The trusted files that cover the segment from its start, one after another, as far as they go.
    pub fn open_chain(source: &dyn Source, extent: &Extent, trust: &[Verifier]) -> Vec<Self> {
        let mut chain: Vec<Self> = Vec::new();
        loop {
            let from = chain.last().map_or(&extent.start, |last| &last.end);
            let fits = |file: &Self| {
                let ends_inside = (from.seq + 1..extent.end.seq).contains(&file.end.seq);
                file.start == *from
                    && (ends_inside || file.end == extent.end)
                    && file.is_trusted(trust)
            };
            let unfinished = from.seq < extent.end.seq;
            match unfinished
                .then(|| Self::open(source, extent.name, from.seq - extent.start.seq))
                .flatten()
                .filter(fits)
            {
                Some(file) => chain.push(file),
                None => return chain,
            }
        }
    }

    pub fn is_trusted(&self, trust: &[Verifier]) -> bool {
        matches!(&self.body, Body::Stored(_, note) if note.check(trust) == Signed::Trusted)
    }

    /// Whether it was made before something that it may list was erased.
    pub fn is_outdated(&self, segment: &Segment) -> bool {
        self.erased != segment.accounted.erased.len() as u64
    }

    pub fn is_undamaged(&self) -> bool {
        crate::verify::log::blocks(0..self.length).all(|block| self.read(block).is_some())
    }

    pub fn note_hash(&self) -> Option<Hash> {
        match &self.body {
            Body::Stored(_, note) => Some(Hash::of(note.as_str())),
            Body::Built(_) => None,
        }
    }

    pub fn records(&self) -> u64 {
        self.end.seq - self.start.seq
    }

    /// Adds the `seq` of each record whose keys fit the query.
    pub fn look_up(&self, query: &Query, seqs: &mut Vec<u64>) -> Option<()> {
        for (run, ids) in &query.by_run {
            // An import asks every file about thousands of ids, of runs that most files lack.
            let mut has_run = Vec::new();
            run.map(|run| self.collect(Lookup::Exact(Field::Run, run).keys(), 1, &mut has_run))
                .unwrap_or(Some(()))?;
            if run.is_none() || !has_run.is_empty() {
                ids.iter().try_for_each(|lookup| self.collect(lookup.keys(), usize::MAX, seqs))?;
            }
        }
        Some(())
    }

    fn collect(&self, keys: RangeInclusive<u64>, most: usize, seqs: &mut Vec<u64>) -> Option<()> {
        let [fences, entries, ..] = self.sections();
        let (mut low, mut high) = (0, (fences.end - fences.start) / 8);
        while low < high {
            let middle = low.midpoint(high);
            if u64::from_le_bytes(self.item(&fences, middle)?) < *keys.start() {
                low = middle + 1
            } else {
                high = middle
            }
        }
        let block_bytes = (BLOCK_ENTRIES * ENTRY) as u64;
        let first = entries.start + low.saturating_sub(1) * block_bytes;
        for start in (first..entries.end).step_by(block_bytes as usize) {
            for (key, distance) in
                parse_entries(&self.read(start..entries.end.min(start + block_bytes))?)
            {
                if key > *keys.end() || seqs.len() == most {
                    return Some(());
                }
                seqs.extend(keys.contains(&key).then_some(self.start.seq + u64::from(distance)));
            }
        }
        Some(())
    }

    /// The offset in the log of a group that starts in this file's stretch.
    pub fn group_offset(&self, group: u64) -> Option<u64> {
        let first = self.start.frontier.size().div_ceil(GROUP);
        self.item(&self.sections()[2], group.checked_sub(first)?).map(u64::from_le_bytes)
    }

    /// The hash of a subtree, of a group or more, whose last leaf is in this file's stretch.
    pub fn node(&self, subtree: Subtree) -> Option<Hash> {
        let position =
            nodes_among(subtree.leaves().end - 1) + u64::from(subtree.level - GROUP_LEVEL);
        self.item(
            &self.sections()[3],
            position.checked_sub(nodes_among(self.start.frontier.size()))?,
        )
        .map(Hash)
    }

    pub fn run_list(&self) -> Option<RunList> {
        let [.., runs] = self.sections();
        self.read(runs).map(RunList)
    }

    /// Reads it all, to be merged with other stretches.
    pub fn load(&self) -> Option<IndexBuilder> {
        let [_, entries, offsets, nodes, _] = self.sections();
        let mut builder = IndexBuilder::new(self.start.clone(), self.end_offset);
        (builder.end, builder.erased) = (self.end.clone(), self.erased);
        builder.entries = parse_entries(&self.read(entries)?).collect();
        builder.offsets =
            self.read(offsets)?.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        builder.nodes = self.read(nodes)?.as_chunks().0.iter().copied().map(Hash).collect();
        self.run_list()?.for_each(|summary| builder.runs.add(summary)).ok()?;
        Some(builder)
    }

    fn sections(&self) -> [Range<u64>; 5] {
        let (first, last) = (self.start.frontier.size(), self.end.frontier.size());
        let fences = 0..8 * self.entries.div_ceil(BLOCK_ENTRIES as u64);
        let entries = fences.end..fences.end + ENTRY as u64 * self.entries;
        let offsets = entries.end..entries.end + 8 * (last.div_ceil(GROUP) - first.div_ceil(GROUP));
        let nodes = offsets.end..offsets.end + 32 * (nodes_among(last) - nodes_among(first));
        let runs = nodes.end..self.length;
        [fences, entries, offsets, nodes, runs]
    }

    fn item<const SIZE: usize>(&self, section: &Range<u64>, position: u64) -> Option<[u8; SIZE]> {
        let start = section.start + position * SIZE as u64;
        self.read(start..section.end.min(start + SIZE as u64))?.try_into().ok()
    }

    fn read(&self, range: Range<u64>) -> Option<Vec<u8>> {
        match &self.body {
            Body::Stored(pages, _) => pages.read(range),
            Body::Built(body) => body.get(range.start as usize..range.end as usize).map(Vec::from),
        }
    }
}

fn parse_entries(bytes: &[u8]) -> impl Iterator<Item = (u64, u32)> {
    let parse = |entry: &[u8; ENTRY]| {
        (u64::from_le_bytes(entry.as_chunks().0[0]), u32::from_le_bytes(entry.as_chunks().0[2]))
    };
    bytes.as_chunks().0.iter().map(parse)
}

/// How many subtrees of a group or more are complete in a tree of this size.
fn nodes_among(leaves: u64) -> u64 {
    let groups = leaves / GROUP;
    2 * groups - u64::from(groups.count_ones())
}
