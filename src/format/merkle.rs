//! The Merkle tree of RFC 6962, section 2.1.

use std::ops::Range;

use super::hash::Hash;

pub fn leaf(data: &[u8]) -> Hash {
    Hash::of_parts(&[&[0], data])
}

pub fn node(left: Hash, right: Hash) -> Hash {
    Hash::of_parts(&[&[1], &left.0, &right.0])
}

/// The complete subtree over the `index`th run of `2^level` leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subtree {
    pub level: u32,
    pub index: u64,
}

impl Subtree {
    pub fn leaves(self) -> Range<u64> {
        self.index << self.level..(self.index + 1) << self.level
    }

    pub fn children(self) -> [Subtree; 2] {
        [0, 1].map(|side| Subtree { level: self.level - 1, index: 2 * self.index + side })
    }
}

/// Where proofs get the hashes of complete subtrees.
pub trait Subtrees {
    fn hash(&self, subtree: Subtree) -> Option<Hash>;
}

/// The roots of the complete subtrees that make up a tree, largest first: all it takes to append.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frontier {
    size: u64,
    roots: Vec<Hash>,
}

impl Frontier {
    pub fn new(size: u64, roots: Vec<Hash>) -> Option<Self> {
        (roots.len() == size.count_ones() as usize).then_some(Self { size, roots })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn subtrees(&self) -> impl Iterator<Item = (Subtree, Hash)> {
        let levels = (0..u64::BITS).rev().filter(|level| self.size >> level & 1 == 1);
        let subtrees = levels.map(|level| Subtree { level, index: (self.size >> level) - 1 });
        subtrees.zip(self.roots.iter().copied())
    }

    pub fn root(&self) -> Hash {
        let root = self.roots.iter().rev().copied().reduce(|right, left| node(left, right));
        root.unwrap_or_else(|| Hash::of(""))
    }

    /// Appends a leaf, and reports the level and hash of each subtree that it completes.
    pub fn push(&mut self, leaf: Hash, completed: impl FnMut(u32, Hash)) {
        self.push_subtree(0, leaf, completed);
    }

    /// Appends leaves, hashing on all cores.
    pub fn extend(&mut self, mut leaves: &[Hash]) {
        while !leaves.is_empty() {
            let level = self.size.trailing_zeros().min(leaves.len().ilog2());
            let (subtree, rest) = leaves.split_at(1 << level);
            self.push_subtree(level, complete_root(subtree), |_, _| {});
            leaves = rest;
        }
    }

    /// The proof for the next leaf, in the tree that ends with that leaf.
    pub fn proof_of_next(&self) -> InclusionProof {
        InclusionProof(self.roots.iter().rev().copied().collect())
    }

    fn push_subtree(&mut self, level: u32, mut hash: Hash, mut completed: impl FnMut(u32, Hash)) {
        let merges = (self.size >> level).trailing_ones();
        let kept = self.roots.len() - merges as usize;
        for (left, parent_level) in self.roots.drain(kept..).rev().zip(level + 1..) {
            hash = node(left, hash);
            completed(parent_level, hash);
        }
        self.roots.push(hash);
        self.size += 1 << level;
    }
}

impl Subtrees for Frontier {
    fn hash(&self, subtree: Subtree) -> Option<Hash> {
        self.subtrees().find(|(held, _)| *held == subtree).map(|(_, hash)| hash)
    }
}

fn complete_root(leaves: &[Hash]) -> Hash {
    const WORTH_A_THREAD: usize = 4096;
    if let [leaf] = leaves {
        return *leaf;
    }
    let (left, right) = leaves.split_at(leaves.len() / 2);
    let (left, right) = if leaves.len() > WORTH_A_THREAD {
        rayon::join(|| complete_root(left), || complete_root(right))
    } else {
        (complete_root(left), complete_root(right))
    };
    node(left, right)
}

/// Splits two or more leaves after the largest power of two below their number.
fn split(leaves: &Range<u64>) -> (Range<u64>, Range<u64>) {
    let middle = leaves.start + (1 << (leaves.end - leaves.start - 1).ilog2());
    (leaves.start..middle, middle..leaves.end)
}

/// The hash of the node over these leaves, of which there is at least one.
pub fn root_of(leaves: Range<u64>, tree: &impl Subtrees) -> Option<Hash> {
    let count = leaves.end - leaves.start;
    if count.is_power_of_two() {
        return tree.hash(Subtree { level: count.ilog2(), index: leaves.start / count });
    }
    let (left, right) = split(&leaves);
    Some(node(root_of(left, tree)?, root_of(right, tree)?))
}

/// Descends from the root towards leaf `index` until `stop`. Returns the leaves of the node
/// reached, and those of each sibling passed, lowest first.
fn descend(
    index: u64,
    size: u64,
    stop: impl Fn(&Range<u64>) -> bool,
) -> (Range<u64>, Vec<Range<u64>>) {
    let (mut here, mut siblings) = (0..size, Vec::new());
    while !stop(&here) {
        let (left, right) = split(&here);
        let (next, sibling) = if index < left.end { (left, right) } else { (right, left) };
        siblings.push(sibling);
        here = next;
    }
    siblings.reverse();
    (here, siblings)
}

/// Shows that a leaf is in a tree (section 2.1.1).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InclusionProof(pub Vec<Hash>);

impl InclusionProof {
    pub fn prove(index: u64, size: u64, tree: &impl Subtrees) -> Option<Self> {
        let siblings = Self::siblings(index, size)?.into_iter();
        siblings.map(|leaves| root_of(leaves, tree)).collect::<Option<_>>().map(Self)
    }

    pub fn check(&self, leaf: Hash, index: u64, size: u64, root: Hash) -> bool {
        let climb = |hash, (leaves, sibling): (&Range<u64>, &Hash)| {
            if leaves.start > index { node(hash, *sibling) } else { node(*sibling, hash) }
        };
        Self::siblings(index, size).is_some_and(|siblings| {
            siblings.len() == self.0.len() && siblings.iter().zip(&self.0).fold(leaf, climb) == root
        })
    }

    fn siblings(index: u64, size: u64) -> Option<Vec<Range<u64>>> {
        (index < size).then(|| descend(index, size, |here| here.end - here.start == 1).1)
    }
}

/// Shows that a tree extends its first `old_size` leaves (section 2.1.2).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsistencyProof(pub Vec<Hash>);

impl ConsistencyProof {
    pub fn prove(old_size: u64, size: u64, tree: &impl Subtrees) -> Option<Self> {
        if old_size == 0 || old_size >= size {
            return (old_size <= size).then(|| Self(Vec::new()));
        }
        let (reached, siblings) = descend(old_size - 1, size, |here| here.end == old_size);
        // A node that starts at leaf 0 is the old root, which the checker already has.
        let nodes = (reached.start > 0).then_some(reached).into_iter().chain(siblings);
        nodes.map(|leaves| root_of(leaves, tree)).collect::<Option<_>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Subtrees for Vec<Hash> {
        fn hash(&self, subtree: Subtree) -> Option<Hash> {
            let leaves = subtree.leaves();
            self.get(leaves.start as usize..leaves.end as usize).map(complete_root)
        }
    }

    /// The test vectors of github.com/transparency-dev/merkle.
    fn published_leaves() -> Vec<Hash> {
        let data = "|00|10|2021|3031|40414243|5051525354555657|606162636465666768696a6b6c6d6e6f";
        data.split('|').map(|hex| leaf(&const_hex::decode(hex).unwrap())).collect()
    }

    fn root(leaves: &[Hash]) -> Hash {
        let mut frontier = Frontier::default();
        frontier.extend(leaves);
        frontier.root()
    }

    fn base64(hashes: &[Hash]) -> Vec<String> {
        hashes.iter().map(|hash| hash.to_base64()).collect()
    }

    #[test]
    fn roots_match_the_published_vectors() {
        for (size, expected) in [
            (0, "47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU="),
            (1, "bjQLnP+zepicpUTmu3gKLHiQHT+zNzh2hRGjBhevoB0="),
            (6, "duZ9rbzfHhDht03cYIq9L5jfsW+851J3tSMqEn8gh+8="),
            (8, "XcnaeacGWamtVZy3Ad7ZoqudgjqtL0lgz+Nw7/RgQyg="),
        ] {
            assert_eq!(root(&published_leaves()[..size]).to_base64(), expected);
        }
    }

    #[test]
    fn proofs_match_the_published_vectors() {
        let upper = [
            "yoVOoSjtBQtBs1/8G4e46yveRh6eO1WW7Oa51ZdaCuA=",
            "037kGJdt2VdTwcc4Yrk5j6Kiz5tP8P3+izDNlSCWFLc=",
        ];
        let inclusion = base64(&InclusionProof::prove(5, 8, &published_leaves()).unwrap().0);
        assert_eq!(inclusion, ["vBoGQ7EuTS18d5GPROD095qDi2z57FtcKD4fTYhZnms=", upper[0], upper[1]]);
        let consistency = base64(&ConsistencyProof::prove(6, 8, &published_leaves()).unwrap().0);
        assert_eq!(
            consistency,
            ["DrxdNDf74tsVi58Sah0RjjCBgQMdCpSfje3t68VY72o=", upper[0], upper[1]]
        );
    }

    #[test]
    fn every_leaf_proves_at_every_size_and_no_damaged_proof_does() {
        let leaves: Vec<_> = (0..40_u8).map(|i| leaf(&[i])).collect();
        let mut frontier = Frontier::default();
        for (size, last) in (1..).zip(&leaves) {
            let proof_of_last = frontier.proof_of_next();
            frontier.push(*last, |_, _| {});
            let root = frontier.root();
            assert!(proof_of_last.check(*last, size - 1, size, root));
            for (index, leaf) in (0..size).zip(leaves.iter().copied()) {
                let proof = InclusionProof::prove(index, size, &leaves).unwrap();
                assert!(proof.check(leaf, index, size, root));
                assert!(!proof.check(leaf, index + 1, size, root));
                assert!(
                    !InclusionProof([&proof.0[..], &[root]].concat())
                        .check(leaf, index, size, root)
                );
                for damaged in 0..proof.0.len() {
                    let mut proof = proof.clone();
                    proof.0[damaged].0[0] ^= 1;
                    assert!(!proof.check(leaf, index, size, root));
                }
            }
        }
    }

    #[test]
    fn extending_in_any_two_steps_equals_pushing() {
        let leaves: Vec<_> = (0..70_u8).map(|i| leaf(&[i])).collect();
        let mut pushed = Frontier::default();
        leaves.iter().for_each(|leaf| pushed.push(*leaf, |_, _| {}));
        for cut in 0..leaves.len() {
            let mut extended = Frontier::default();
            extended.extend(&leaves[..cut]);
            extended.extend(&leaves[cut..]);
            assert_eq!(extended, pushed);
        }
    }
}
