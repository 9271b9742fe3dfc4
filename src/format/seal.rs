//! `head` and a segment's seal: a checkpoint, then a note that places the segment in the log.

use std::fmt;

use super::checkpoint::{Checkpoint, Origin};
use super::decimal;
use super::hash::Hash;
use super::merkle::Frontier;
use super::note::{Note, Signed, Signer, Verifier};
use super::segment::{MAX_RECORDS, SegmentName};
use crate::time::{self, Time};

const TITLE: &str = "agentaudit segment v1\n";

/// A point between two records.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// The `seq` of the next record.
    pub seq: u64,
    /// The `prev` of the next record.
    pub chain: Hash,
    pub frontier: Frontier,
}

impl Position {
    /// The `seq` of the tree's first leaf.
    pub fn tree_start(&self) -> u64 {
        self.seq - self.frontier.size()
    }

    pub fn parse(text: &str, tree_start: u64) -> Option<Self> {
        let mut words = text.split(' ');
        let (seq, chain) = (decimal(words.next()?)?, Hash::from_hex(words.next()?)?);
        let roots = words.map(Hash::from_hex).collect::<Option<_>>()?;
        Some(Self { seq, chain, frontier: Frontier::new(seq.checked_sub(tree_start)?, roots)? })
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.seq, self.chain)?;
        self.frontier.subtrees().try_for_each(|(_, root)| write!(f, " {root}"))
    }
}

/// The committed lengths of a segment's two files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lengths {
    pub log: u64,
    pub pack: u64,
}

/// What a seal says about its segment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extent {
    pub origin: Origin,
    pub name: SegmentName,
    pub start: Position,
    pub end: Position,
    /// `None` once the segment is closed, as compression and erasure then change its files.
    pub open: Option<Lengths>,
    pub signed_at: Time,
}

impl Extent {
    pub fn records(&self) -> u64 {
        self.end.seq - self.start.seq
    }

    fn text(&self) -> String {
        let Self { origin, name, start, end, .. } = self;
        let (tree_start, time) = (start.tree_start(), time::rfc3339(self.signed_at));
        let state =
            self.open.map_or("closed".into(), |open| format!("open {} {}", open.log, open.pack));
        format!(
            "{TITLE}origin {origin}\nname {name}\ntree-start {tree_start}\n\
             start {start}\nend {end}\nstate {state}\ntime {time}\n"
        )
    }

    fn parse(text: &str) -> Option<Self> {
        let mut fields = Fields::after(TITLE, text)?;
        let origin = Origin::parse(fields.next("origin")?)?;
        let name = SegmentName::parse(fields.next("name")?)?;
        let (start, end) = fields.span()?;
        let open = match fields.next("state")? {
            "closed" => None,
            state => {
                let (log, pack) = state.strip_prefix("open ")?.split_once(' ')?;
                Some(Lengths { log: decimal(log)?, pack: decimal(pack)? })
            }
        };
        Some(Self { origin, name, start, end, open, signed_at: time::parse(fields.next("time")?)? })
    }
}

/// Reads the `name value` lines of a note in their fixed order.
pub struct Fields<'a>(std::str::Lines<'a>);

impl<'a> Fields<'a> {
    pub fn after(title: &str, text: &'a str) -> Option<Self> {
        Some(Self(text.strip_prefix(title)?.lines()))
    }

    pub fn next(&mut self, name: &str) -> Option<&'a str> {
        self.0.next()?.strip_prefix(name)?.strip_prefix(' ')
    }

    pub fn number(&mut self, name: &str) -> Option<u64> {
        decimal(self.next(name)?)
    }

    /// The `tree-start`, `start` and `end` lines.
    pub fn span(&mut self) -> Option<(Position, Position)> {
        let tree_start = self.number("tree-start")?;
        let start = Position::parse(self.next("start")?, tree_start)?;
        let end = Position::parse(self.next("end")?, tree_start)?;
        (end.seq.checked_sub(start.seq)? <= MAX_RECORDS).then_some((start, end))
    }
}

/// An extent with its two notes. It means nothing until [`check`](Self::check) says so.
#[derive(Clone, Debug)]
pub struct Seal {
    pub extent: Extent,
    pub checkpoint: Checkpoint,
    note: Note,
}

impl Seal {
    pub fn sign(extent: Extent, signer: &Signer) -> Self {
        let (origin, tree) = (extent.origin, &extent.end.frontier);
        let (size, root) = (tree.size(), tree.root());
        let note = signer.sign(&Checkpoint::text(origin, size, root));
        let checkpoint = Checkpoint { origin, size, root, note };
        Self { note: signer.sign(&extent.text()), extent, checkpoint }
    }

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (first, second) = bytes.split_at(memchr::memmem::find(bytes, TITLE.as_bytes())?);
        let (checkpoint, note) = (Checkpoint::parse(first)?, Note::parse(second)?);
        let extent = Extent::parse(note.text())?;
        let tree = &extent.end.frontier;
        let agree = (checkpoint.origin, checkpoint.size, checkpoint.root)
            == (extent.origin, tree.size(), tree.root());
        agree.then_some(Self { extent, checkpoint, note })
    }

    pub fn check(&self, trusted: &[Verifier]) -> Signed {
        self.checkpoint.note.check(trusted).max(self.note.check(trusted))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        [self.checkpoint.note.as_str(), self.note.as_str()].concat().into_bytes()
    }
}
