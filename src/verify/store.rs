//! A store as it stood at one moment, and how its segments must fit together.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::anchor::{Anchor, LocalHeads};
use super::archived::{Archives, Opener};
use super::finding::{Fault, Finding, records_are};
use super::segment::Segment;
use super::source::{Blob, Folder, Source};
use crate::error::Result;
use crate::format::hash::Hash;
use crate::format::note::Verifier;
use crate::format::seal::{Position, Seal};
use crate::format::segment::{ARCHIVE, HEAD, LOGS, SEALS, SegmentName, archive_label};

pub struct Store {
    pub source: Arc<dyn Source>,
    pub trust: Arc<[Verifier]>,
    /// Unchecked; the segment that it names has checked it.
    pub head: Option<Seal>,
    /// Every segment that has a log or a seal, oldest first.
    pub names: Vec<SegmentName>,
    /// The files of the checkpoints that `seal` kept, oldest first.
    pub checkpoints: Vec<(SegmentName, String)>,
    /// The copies of `head` that this user's recorders made.
    pub local_heads: Vec<Anchor>,
    /// What is wrong with `head`, apart from its signature.
    pub findings: Vec<Finding>,
    /// Whether this is an archive, which lacks the newest records of the store that it came from.
    pub is_archive: bool,
    pub archives: Archives,
    /// Whether it is only what a bundle has of a store.
    pub is_excerpt: bool,
    /// The segment that `head` names, or a bundle's excerpts, oldest first.
    opened: Vec<Arc<Segment>>,
}

impl Store {
    /// Whether a folder is a store, whole or damaged.
    pub fn is_at(folder: &Path) -> bool {
        // The stores of other users may lie beside one's own, and cannot be looked into.
        Self::is_in(&Folder::new(folder)).unwrap_or(false)
    }

    pub fn is_in(source: &dyn Source) -> Result<bool> {
        let head = source.read(HEAD);
        if head.iter().flatten().any(|head| Seal::parse(head).is_some()) {
            return Ok(true);
        }
        let files = [source.list(LOGS)?, source.list(SEALS)?].concat();
        Ok(files.iter().any(|file| SegmentName::of_file(file).is_some())
            || (head?.is_some() && source.list("")?.iter().any(|name| name == SEALS)))
    }

    /// Reads `head` and opens the files that recorders change, all under one shared lock.
    pub fn open(
        source: Arc<dyn Source>,
        trust: Arc<[Verifier]>,
        local: Option<&LocalHeads>,
    ) -> Result<Self> {
        let _lock = source.lock_shared()?;
        let stored = source.read(HEAD)?;
        let head = stored.as_deref().and_then(Seal::parse);
        let open_last = |head: &Seal| Segment::open(&*source, head.extent.name, Some(head), &trust);
        let last = head.as_ref().map(open_last).transpose()?.map(Arc::new);
        let local_heads = local.map(LocalHeads::anchors).unwrap_or_default();
        let (mut names, checkpoints) = list_segments(&*source)?;
        names.extend(head.as_ref().map(|head| head.extent.name));

        let latest = names.last().copied();
        let is_archive = is_archive(&*source, head.as_ref())?;
        // A copy that was interrupted has no seal yet. The finding on `head` says that it is there.
        if let Some(latest) =
            latest.filter(|latest| Some(*latest) > head.as_ref().map(|head| head.extent.name))
            && is_archive
            && source.open(&latest.seal())?.is_none()
        {
            names.remove(&latest);
        }
        let problem = match (&stored, &head) {
            (Some(_), None) => Some((Fault::BadSeal, "this is not a signed head".into())),
            (None, _) => latest.map(|_| {
                (Fault::Unsealed, "it is missing, so nothing shows where the log ends".into())
            }),
            (_, Some(head)) => latest
                .filter(|latest| *latest > head.extent.name)
                .map(|latest| (Fault::Unsealed, format!("it is older than {latest}"))),
        };
        let findings = problem
            .map(|(fault, message): (_, String)| Finding::new(fault, source.path(HEAD), message));
        let (names, findings) = (names.into_iter().collect(), findings.into_iter().collect());
        Ok(Self {
            source: source.clone(),
            trust,
            head,
            names,
            checkpoints,
            local_heads,
            findings,
            is_archive,
            archives: Archives::default(),
            is_excerpt: false,
            opened: last.into_iter().collect(),
        })
    }

    pub fn of_excerpts(
        source: Arc<dyn Source>,
        trust: Arc<[Verifier]>,
        opened: Vec<Arc<Segment>>,
    ) -> Self {
        let names = opened.iter().map(|segment| segment.name).collect();
        let (head, checkpoints, local_heads, findings) = Default::default();
        Self {
            source,
            trust,
            head,
            names,
            checkpoints,
            local_heads,
            findings,
            is_excerpt: true,
            is_archive: false,
            archives: Archives::default(),
            opened,
        }
    }

    pub fn excerpts(&self) -> impl Iterator<Item = &Segment> {
        self.opened.iter().map(Arc::as_ref).filter(|segment| segment.excerpt.is_some())
    }

    /// Reads from the store's archives what was moved there.
    pub fn following(self, opener: Opener) -> Self {
        Self { archives: Archives::through(opener), ..self }
    }

    /// Closed segments change only by atomic renames under the lock, so they are opened when needed.
    pub fn segment(&self, name: SegmentName) -> Result<Arc<Segment>> {
        let mut segment = self.segment_here(name)?;
        // Those that were opened beforehand are shared, and are not ones that can have moved.
        if let Some(segment) = Arc::get_mut(&mut segment).filter(|_| !self.is_archive) {
            self.archives.complete(segment)?;
        }
        Ok(segment)
    }

    /// The segment without the files that were moved to an archive.
    pub fn segment_here(&self, name: SegmentName) -> Result<Arc<Segment>> {
        self.open_segment(&*self.source, name)
    }

    /// The segment as its seal and receipts describe it, perhaps without its log and pack.
    pub fn outline(&self, name: SegmentName) -> Result<Arc<Segment>> {
        self.open_segment(&OnlySeals(&*self.source), name)
    }

    fn open_segment(&self, source: &dyn Source, name: SegmentName) -> Result<Arc<Segment>> {
        if let Ok(position) = self.opened.binary_search_by_key(&name, |segment| segment.name) {
            return Ok(self.opened[position].clone());
        }
        let _lock = source.lock_shared()?;
        let mut segment = Segment::open(source, name, None, &self.trust)?;
        if segment.seal.is_none() && segment.findings.is_empty() {
            // A recorder seals a segment before it leaves it, so only the newest can lack a seal.
            let was_left = self.head.as_ref().is_some_and(|head| name < head.extent.name);
            let fault = if was_left { Fault::BadSeal } else { Fault::Unsealed };
            segment.findings.push(Finding::new(
                fault,
                self.source.path(&name.seal()),
                "this seal is missing",
            ));
        }
        Ok(Arc::new(segment))
    }

    /// Checks that each segment starts where the one before it ended, and the first at `from`.
    pub fn check_links(&self, from: Option<&Position>, spans: &[Span]) -> Vec<Finding> {
        let ends = [from].into_iter().chain(spans.iter().map(|span| Some(&span.end)));
        let check = |(before, span): (Option<&Position>, &Span)| {
            let (before, start) = (before?, &span.start);
            let same_tree = start.frontier.size() == 0
                || before.frontier.size() == 0
                || start.frontier == before.frontier;
            let (fault, message) = if before.seq < start.seq {
                (
                    Fault::Missing,
                    records_are(&(before.seq..start.seq))
                        + " missing, with their segment, before this one",
                )
            } else if before.seq > start.seq || before.chain != start.chain || !same_tree {
                (
                    Fault::BrokenLink,
                    "this segment does not start where the one before it ends".into(),
                )
            } else {
                return None;
            };
            let mut finding = Finding::new(fault, self.source.path(&span.name.log()), message)
                .at(None, Some(before.seq));
            finding
                .identify(Some(span.name), Hash::of(format!("{} {}", before.chain, start.chain)));
            Some(finding)
        };
        ends.zip(spans).filter_map(check).collect()
    }
}

/// A store without the files that can be costly to open.
struct OnlySeals<'a>(&'a dyn Source);

impl Source for OnlySeals<'_> {
    fn open(&self, name: &str) -> Result<Option<Box<dyn Blob>>> {
        if name.starts_with(SEALS) { self.0.open(name) } else { Ok(None) }
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.0.list(folder)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path(name)
    }

    fn lock_shared(&self) -> Result<Option<File>> {
        self.0.lock_shared()
    }
}

/// Recording into an archive makes it a store, whose `head` is open.
pub fn is_archive(source: &dyn Source, head: Option<&Seal>) -> Result<bool> {
    Ok(match head.map(|head| &head.extent) {
        Some(head) if head.open.is_some() => false,
        Some(head) => source.read(ARCHIVE)? == Some(archive_label(head.origin).into()),
        None => source.open(ARCHIVE)?.is_some(),
    })
}

/// Where a segment lies in the log. One without a seal has no frontiers.
#[derive(Clone)]
pub struct Span {
    pub name: SegmentName,
    pub start: Position,
    pub end: Position,
}

impl Span {
    pub fn of(segment: &Segment) -> Option<Self> {
        let extent = segment.extent()?;
        Some(Self { name: segment.name, start: extent.start.clone(), end: extent.end.clone() })
    }
}

type Listing = (BTreeSet<SegmentName>, Vec<(SegmentName, String)>);

/// The segments that have a log or a seal, and the kept checkpoints.
pub fn list_segments(source: &dyn Source) -> Result<Listing> {
    let (mut names, mut checkpoints) = (BTreeSet::new(), BTreeSet::new());
    for file in [source.list(LOGS)?, source.list(SEALS)?].concat() {
        match SegmentName::of_file(&file) {
            Some((name, ".jsonl" | ".jsonl.zst" | ".seal")) => _ = names.insert(name),
            Some((name, suffix)) if suffix.ends_with(".checkpoint") => {
                checkpoints.insert((name, format!("{SEALS}/{file}")));
            }
            _ => {}
        }
    }
    Ok((names, checkpoints.into_iter().collect()))
}
