#!/usr/bin/env python3
"""Verify an agentaudit store and extract its content, without agentaudit.

Follows docs/format.md. Needs Python 3.11 and `pip install cryptography zstandard`.
Exits 0 if the store is intact, and 1 at the first thing that cannot be proved.
"""

import argparse
import functools
import hashlib
import io
import json
import re
import struct
import sys
from base64 import b64decode
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import zstandard
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

Keys = dict[tuple[str, bytes], Ed25519PublicKey]
Record = dict[str, Any]

NOTE = re.compile(r"((?:.+\n)+)\n— (\S+) (\S+)\n")
SEAL = re.compile(
    r"agentaudit segment v1\norigin (.+)\nname (.+)\ntree-start (\d+)\nstart (.+)\nend (.+)\n"
    r"state (?:closed|open (\d+) (\d+))\ntime .+\n"
)
PROOF = re.compile(r"c2sp\.org/tlog-proof@v1\nindex (\d+)\n((?:.+\n)*)\n((?s:.*))")
SEGMENT_FILE = re.compile(r"(audit-\d{4}-\d\d-\d\d(?:\.p\d+)?)\.(?:jsonl|jsonl\.zst|seal)")
TOMBSTONE = re.compile(rb'\{"v":1,"seq":\d+,"prev":"\w{64}","kind":"tombstone","hash":"\w{64}"\}\n')


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def parse(pattern: re.Pattern[str], text: str, what: str) -> tuple[str, ...]:
    if match := pattern.fullmatch(text):
        return match.groups()
    raise ValueError(f"malformed {what}")


def sha256(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def node(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right)


def public_keys(texts: list[str]) -> Keys:
    keys = {}
    for text in texts:
        name, key_id, encoded = text.strip().split("+", 2)
        key = b64decode(encoded, validate=True)
        require(sha256(name.encode() + b"\n" + key)[:4].hex() == key_id, f"not a key: {text}")
        keys[name, bytes.fromhex(key_id)] = Ed25519PublicKey.from_public_bytes(key[1:])
    return keys


def open_note(note: str, keys: Keys) -> str:
    """Return the text of a note that a trusted key signed."""
    text, name, encoded = parse(NOTE, note, "note")
    signature = b64decode(encoded, validate=True)
    require((name, signature[:4]) in keys, "signed by a key that was not given")
    try:
        keys[name, signature[:4]].verify(signature[4:], text.encode())
    except InvalidSignature:
        raise ValueError("wrong signature") from None
    return text


def open_checkpoint(note: str, keys: Keys) -> tuple[str, int, bytes]:
    origin, size, root = open_note(note, keys).splitlines()
    return origin, int(size), b64decode(root)


@dataclass(frozen=True)
class Position:
    """The state of the chain and of the tree between two records."""

    seq: int
    chain: str
    size: int
    frontier: tuple[bytes, ...]

    @classmethod
    def from_line(cls, line: str, tree_start: int) -> "Position":
        seq, chain, *frontier = line.split(" ")
        return cls(int(seq), chain, int(seq) - tree_start, tuple(map(bytes.fromhex, frontier)))

    def after(self, leaf: str) -> "Position":
        frontier, bits = [*self.frontier, bytes.fromhex(leaf)], self.size
        while bits & 1:
            frontier[-2:] = [node(*frontier[-2:])]
            bits >>= 1
        return Position(self.seq + 1, leaf, self.size + 1, tuple(frontier))

    def root(self) -> bytes:
        if not self.frontier:
            return sha256(b"")
        return functools.reduce(lambda right, left: node(left, right), reversed(self.frontier))


@dataclass(frozen=True)
class Seal:
    origin: str
    name: str
    start: Position
    end: Position
    open_lengths: tuple[int, int] | None


def open_seal(data: bytes, keys: Keys) -> Seal:
    lines = data.decode().splitlines(keepends=True)
    text = open_note("".join(lines[5:]), keys)
    origin, name, tree_start, first, last, log, pack = parse(SEAL, text, "seal")
    start, end = (Position.from_line(line, int(tree_start)) for line in (first, last))
    checkpoint = open_checkpoint("".join(lines[:5]), keys)
    require(checkpoint == (origin, end.size, end.root()), "the seal's two notes disagree")
    return Seal(origin, name, start, end, (int(log), int(pack)) if log else None)


def open_record(line: bytes) -> Record:
    record: Record = json.loads(line)
    ending = b',"hash":"%s"}\n' % sha256(b"\x00" + line[:-76]).hex().encode()
    require(line.endswith(ending), f"record {record['seq']!r} does not match its hash")
    return record


def proven_root(leaf: bytes, index: int, size: int, proof: list[bytes]) -> bytes:
    """Return the root that an inclusion proof leads to."""
    if size == 1:
        require(index == 0 and not proof, "the proof does not fit its tree")
        return leaf
    split = 1 << ((size - 1).bit_length() - 1)
    if index < split:
        return node(proven_root(leaf, index, split, proof[:-1]), proof[-1])
    return node(proof[-1], proven_root(leaf, index - split, size - split, proof[:-1]))


@dataclass
class Losses:
    """What a segment's receipts account for."""

    drops: set[str] = field(default_factory=set)
    records: set[str] = field(default_factory=set)
    contents: set[str] = field(default_factory=set)


def open_receipts(data: bytes, seal: Seal, keys: Keys) -> Losses:
    losses = Losses()
    for receipt in filter(None, re.split(rb"(?m)^(?=\{)", data)):
        line, rest = receipt.split(b"\n", 1)
        record = open_record(line + b"\n")
        index, hashes, note = parse(PROOF, rest.decode(), "receipt")
        origin, size, root = open_checkpoint(note, keys)
        leaf, proof = bytes.fromhex(record["hash"]), list(map(b64decode, hashes.split()))
        require(proven_root(leaf, int(index), size, proof) == root, "a receipt's proof fails")
        require(record["segment"] == seal.name, "a receipt of another segment")
        if record["kind"] == "retention" and record["end"] == seal.end.chain:
            losses.drops.add(record["drops"])
        elif record["kind"] == "erasure":
            losses.records.update(record["records"])
            if origin.split("/")[1] == seal.origin.split("/")[1]:
                losses.contents.update(record["contents"])
    return losses


class Pack:
    def __init__(self, data: bytes) -> None:
        self.roots: dict[str, int] = {}
        self.frames: dict[int, memoryview] = {}
        self.nodes = functools.lru_cache(maxsize=64)(self.decompress)
        view, offset = memoryview(data), 0
        while offset < len(data):
            magic, header, checksum, size = struct.unpack_from("<II8sI", data, offset)
            nodes = offset + 8 + header
            require(magic == 0x184D2A50, "malformed pack")
            require(sha256(data[offset + 16 : nodes + size])[:8] == checksum, "damaged pack")
            for digest, root in struct.iter_unpack("<32sQ", view[offset + 24 : nodes]):
                self.roots[digest.hex()] = root
            self.frames[offset] = view[nodes : nodes + size]
            offset = nodes + size

    def decompress(self, frame: int) -> bytes:
        return zstandard.ZstdDecompressor().stream_reader(self.frames[frame]).read(2 << 20)

    def leaves(self, address: int, depth: int = 0, escaped: bool = False) -> Iterator[bytes]:
        frame, offset = divmod(address, 1 << 24)
        nodes = self.nodes(frame)
        (header,) = struct.unpack_from("<I", nodes, offset)
        body = nodes[offset + 4 : offset + 4 + header // 2]
        require(depth <= 32 and (body or depth == 0), "malformed pack")
        if header % 2 == 0:
            yield json.dumps(body.decode(), ensure_ascii=False)[1:-1].encode() if escaped else body
        else:
            for (child,) in struct.iter_unpack("<Q", body):
                yield from self.leaves(child % (1 << 63), depth + 1, escaped or child >= 1 << 63)

    def value(self, digest: str, length: int) -> bytes:
        require(digest in self.roots, f"content {digest} is missing")
        value = bytearray()
        for leaf in self.leaves(self.roots[digest]):
            value += leaf
            require(len(value) <= length, f"content {digest} is too long")
        found = sha256(bytes(value)).hex(), len(value)
        require(found == (digest, length), f"content {digest} does not match its hash")
        return bytes(value)


class Reader:
    def __init__(self, store: Path, keys: Keys, out: Path) -> None:
        self.store, self.keys, self.out = store, keys, out
        self.counts: Counter[str] = Counter()
        # The roots that kept checkpoints claim, by origin and size, until the log bears them out.
        self.claims: dict[tuple[str, int], set[bytes]] = {}
        self.place = "head"

    def read(self) -> None:
        head = open_seal((self.store / "head").read_bytes(), self.keys)
        for path in self.store.glob("seals/audit-*.checkpoint"):
            self.place = path.name
            origin, size, root = open_checkpoint(path.read_bytes().decode(), self.keys)
            self.claims.setdefault((origin, size), set()).add(root)

        files = [*self.store.glob("logs/*"), *self.store.glob("seals/*")]
        names = {match[1] for path in files if (match := SEGMENT_FILE.fullmatch(path.name))}
        origin, position = "", Position(0, "0" * 64, 0, ())
        for name in sorted(names | {head.name}, key=lambda name: (name[:16], len(name), name)):
            self.place = name
            path = self.store / "seals" / f"{name}.seal"
            is_open = name == head.name and not path.exists()
            seal = head if is_open else open_seal(path.read_bytes(), self.keys)
            if name == head.name and seal.end.seq < head.end.seq:
                seal = head
            require(seal.name == name, "has the seal of another segment")
            if seal.origin != origin:
                position = Position(position.seq, position.chain, 0, ())
            require(seal.start == position, "does not start where the segment before it ends")
            self.read_segment(seal, seal.open_lengths if name == head.name else None)
            origin, position = seal.origin, seal.end

        self.place = "head"
        require(seal.name == head.name, "is older than the newest segment")
        require(not self.claims, "a kept checkpoint covers records that are not in the store")
        require(position.seq > 0, "the log is empty")

    def read_segment(self, seal: Seal, lengths: tuple[int, int] | None) -> None:
        receipts = self.store / "seals" / f"{seal.name}.receipts"
        losses = open_receipts(receipts.read_bytes() if receipts.exists() else b"", seal, self.keys)
        self.settle_claims(seal.origin, seal.start)
        self.settle_claims(seal.origin, seal.end)
        if "segment" in losses.drops:
            self.counts["records expired"] += seal.end.seq - seal.start.seq
            for size in range(seal.start.size, seal.end.size):
                self.claims.pop((seal.origin, size), None)
            return

        log = self.log(seal.name)
        pack_path = self.store / "snapshots" / seal.name / "content.pack"
        pack = pack_path.read_bytes() if pack_path.exists() else b""
        log_length, pack_length = lengths or (len(log), len(pack))
        position, cited = seal.start, {}
        for line in io.BytesIO(log[:log_length]):
            erased = TOMBSTONE.fullmatch(line)
            record = json.loads(line) if erased else open_record(line)
            require(not erased or record["hash"] in losses.records, "a tombstone has no receipt")
            follows = (record["seq"], record["prev"]) == (position.seq, position.chain)
            require(follows, f"record {position.seq} is missing or out of place")
            position = position.after(record["hash"])
            self.settle_claims(seal.origin, position)
            self.counts["records erased" if erased else "records verified"] += 1
            cited.update({ref["sha256"]: ref["length"] for ref in record.get("refs", [])})
        require(position == seal.end, "the log is not the one that was sealed")

        if "content" in losses.drops:
            self.counts["contents expired"] += len(cited)
        else:
            self.extract(Pack(pack[:pack_length]), cited, losses.contents)
        require((len(log), len(pack)) == (log_length, pack_length), "has bytes that are unsigned")

    def log(self, name: str) -> bytes:
        plain = self.store / "logs" / f"{name}.jsonl"
        compressed = plain.with_suffix(".jsonl.zst")
        if plain.exists() or not compressed.exists():
            return plain.read_bytes() if plain.exists() else b""
        with compressed.open("rb") as file:
            return zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True).read()

    def settle_claims(self, origin: str, position: Position) -> None:
        if roots := self.claims.pop((origin, position.size), None):
            require(roots == {position.root()}, "a kept checkpoint has another root")

    def extract(self, pack: Pack, cited: dict[str, int], erased: set[str]) -> None:
        for digest, length in cited.items():
            if digest in erased:
                self.counts["contents erased"] += 1
            else:
                # The value is checked first, so only a true hash ever becomes a file name.
                value = pack.value(digest, length)
                (self.out / digest).write_bytes(value)
                self.counts["contents extracted"] += 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("out", type=Path, help="folder for the content, in files named by hash")
    parser.add_argument("keys", nargs="+", metavar="key", help="as `agentaudit key` prints it")
    args = parser.parse_args()
    try:
        keys = public_keys(args.keys)
    except ValueError:
        parser.error("a public key has the form NAME+ID+BASE64")
    sys.set_int_max_str_digits(0)  # Events keep numbers of any length.
    reader = Reader(args.store, keys, args.out)
    try:
        args.out.mkdir(mode=0o700, parents=True, exist_ok=True)
        reader.read()
    except (ValueError, LookupError, TypeError, OSError, struct.error, zstandard.ZstdError) as why:
        print(f"not proved: {reader.place}: {why}", file=sys.stderr)
        return 1
    print("intact:", ", ".join(f"{count} {what}" for what, count in reader.counts.items() if count))
    return 0


if __name__ == "__main__":
    sys.exit(main())
