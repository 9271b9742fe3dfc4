//! A pack: a segment's content, as compressed frames of nodes that values share.

use super::hash::Hash;

/// Opens each frame. To zstd this is a skippable frame, so `zstdcat` reads a pack.
pub const MAGIC: [u8; 4] = 0x184D_2A50_u32.to_le_bytes();
/// The bytes of a frame's header that come before its list of values.
pub const FIXED_HEADER: usize = 24;
pub const MAX_NODE_BYTES: usize = 1 << 21;
pub const MAX_VALUES: usize = 4096;
/// How many lists may lie between a value's root and a leaf.
pub const MAX_DEPTH: usize = 32;

const CHECKED_FROM: usize = 16;
const ENTRY: usize = 40;

/// Where a node is: its frame's offset in the pack, times 2^24, plus its offset in the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub u64);

impl Address {
    pub fn new(frame: u64, offset: usize) -> Self {
        Self(frame << 24 | offset as u64)
    }

    pub fn frame(self) -> u64 {
        self.0 >> 24
    }

    pub fn offset(self) -> usize {
        (self.0 & 0xff_ffff) as usize
    }
}

/// An entry of a list.
#[derive(Clone, Copy)]
pub struct Child {
    pub address: Address,
    /// Whether it stands for the node's text as a JSON string spells it, without the quotes.
    pub escaped: bool,
}

impl Child {
    pub fn parse(bytes: [u8; 8]) -> Self {
        let word = u64::from_le_bytes(bytes);
        Self { address: Address(word & u64::MAX >> 1), escaped: word >> 63 == 1 }
    }

    pub fn to_bytes(self) -> [u8; 8] {
        (self.address.0 | u64::from(self.escaped) << 63).to_le_bytes()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Node<'a> {
    Leaf(&'a [u8]),
    /// Two or more [`Child`] entries, whose bytes in order are this node's.
    List(&'a [[u8; 8]]),
}

impl<'a> Node<'a> {
    pub fn parse(nodes: &'a [u8], offset: usize) -> Option<Self> {
        let (header, rest) = nodes.get(offset..)?.split_first_chunk()?;
        let header = u32::from_le_bytes(*header) as usize;
        let bytes = rest.get(..header >> 1)?;
        match (header & 1, bytes.as_chunks()) {
            (0, _) => Some(Node::Leaf(bytes)),
            (_, (children @ [_, _, ..], [])) => Some(Node::List(children)),
            _ => None,
        }
    }

    pub fn bytes(self) -> &'a [u8] {
        match self {
            Node::Leaf(bytes) => bytes,
            Node::List(children) => children.as_flattened(),
        }
    }

    pub fn write(self, out: &mut Vec<u8>) {
        let header = self.bytes().len() << 1 | usize::from(matches!(self, Node::List(_)));
        out.extend((header as u32).to_le_bytes());
        out.extend_from_slice(self.bytes());
    }
}

/// A frame whose checksum holds.
pub struct Frame<'a> {
    entries: &'a [[u8; ENTRY]],
    compressed: &'a [u8],
    node_bytes: usize,
}

impl<'a> Frame<'a> {
    /// The length of the whole frame that starts with `header`.
    pub fn length(header: &[u8]) -> Option<usize> {
        Self::layout(header).map(|(entries, compressed, _)| FIXED_HEADER + entries + compressed)
    }

    /// The length of its nodes once decompressed.
    pub fn decoded_length(header: &[u8]) -> Option<usize> {
        Self::layout(header).map(|(.., nodes)| nodes)
    }

    /// The lengths of the list of values, the compressed nodes and the nodes.
    fn layout(header: &[u8]) -> Option<(usize, usize, usize)> {
        let words = header.get(..FIXED_HEADER)?.as_chunks().0;
        let word = |i: usize| u32::from_le_bytes(words[i]) as usize;
        let (entries, compressed, nodes) =
            (word(1).checked_sub(FIXED_HEADER - 8)?, word(4), word(5));
        let plausible = words[0] == MAGIC
            && entries % ENTRY == 0
            && entries / ENTRY <= MAX_VALUES
            && compressed.max(nodes) <= MAX_NODE_BYTES;
        plausible.then_some((entries, compressed, nodes))
    }

    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (entries, compressed, node_bytes) = Self::layout(bytes)?;
        let whole = bytes.get(..FIXED_HEADER + entries + compressed)?;
        let (entries, compressed) = whole[FIXED_HEADER..].split_at(entries);
        (whole[8..CHECKED_FROM] == Hash::of(&whole[CHECKED_FROM..]).0[..8]).then_some(Self {
            entries: entries.as_chunks().0,
            compressed,
            node_bytes,
        })
    }

    /// The hash and root of each value that this frame completes.
    pub fn values(&self) -> impl Iterator<Item = (Hash, Address)> {
        self.entries.iter().map(|entry| {
            let root = u64::from_le_bytes(entry.as_chunks().0[4]);
            (Hash(entry.as_chunks().0[0]), Address(root))
        })
    }

    pub fn nodes(&self) -> Option<Vec<u8>> {
        let nodes = zstd::bulk::decompress(self.compressed, self.node_bytes).ok()?;
        (nodes.len() == self.node_bytes).then_some(nodes)
    }

    pub fn write(
        values: &[(Hash, Address)],
        node_bytes: usize,
        compressed: &[u8],
        out: &mut Vec<u8>,
    ) {
        let start = out.len();
        out.extend(MAGIC);
        for word in [FIXED_HEADER - 8 + ENTRY * values.len(), 0, 0, compressed.len(), node_bytes] {
            out.extend((word as u32).to_le_bytes());
        }
        for (hash, root) in values {
            out.extend(hash.0);
            out.extend(root.0.to_le_bytes());
        }
        out.extend_from_slice(compressed);
        let checksum = Hash::of(&out[start + CHECKED_FROM..]);
        out[start + 8..start + CHECKED_FROM].copy_from_slice(&checksum.0[..8]);
    }
}
