#!/usr/bin/env python3
"""Check an agentaudit bundle, without agentaudit.

Follows docs/bundles.md, and needs read_store.py beside it. It holds the bundle in memory, so give
one from a stranger to `agentaudit verify` first. Exits 0 if the bundle is intact, and 1 if not.
"""

import argparse
import io
import json
import re
import struct
import sys
import tarfile
from pathlib import Path

import zstandard
from read_store import (
    Keys,
    Pack,
    Record,
    open_note,
    open_receipts,
    open_record,
    open_seal,
    parse,
    proven_root,
    public_keys,
    require,
    sha256,
)

FORMAT = "agentaudit bundle v1"
MEMBER = re.compile(
    r"(store-\d+/[\w.-]+)/(?:seal|records\.jsonl|proofs\.jsonl\.zst|content\.pack|receipts)"
)


def read_members(path: Path) -> dict[str, bytes]:
    members = {}
    with tarfile.open(path, "r:", ignore_zeros=True) as archive:
        for entry in filter(lambda entry: not entry.isdir(), archive):
            name = entry.name.removeprefix("./")
            require(entry.isfile() and name not in members, f"{name!r} does not belong")
            members[name] = (archive.extractfile(entry) or io.BytesIO()).read()
    return members


def open_manifest(members: dict[str, bytes]) -> Record:
    """Take the manifest and its note out of the members, and check the others against it."""
    text, note = members.pop("manifest.json"), members.pop("manifest.note").decode()
    manifest: Record = json.loads(text)
    signed = open_note(note, public_keys([manifest["exported_by"]]))
    require(signed == f"{FORMAT}\nmanifest {sha256(text).hex()}\n", "the manifest is not signed")
    hashes = {name: sha256(data).hex() for name, data in members.items()}
    require(manifest["files"] == hashes, "the files are not those of the manifest")
    return manifest


def check_segment(
    members: dict[str, bytes], folder: str, keys: Keys, content: bool
) -> list[Record]:
    seal = open_seal(members[f"{folder}/seal"], keys)
    require(folder.endswith(f"/{seal.name}"), "the seal of another segment")
    compressed = members[f"{folder}/proofs.jsonl.zst"]
    proofs = zstandard.ZstdDecompressor().stream_reader(compressed, read_across_frames=True).read()
    records = [open_record(line) for line in io.BytesIO(members[f"{folder}/records.jsonl"])]
    require(records, "a segment has no records")
    lowest = seal.start.seq
    for record, proof in zip(records, map(json.loads, proofs.splitlines()), strict=True):
        seq, path = record["seq"], [bytes.fromhex(digest) for digest in proof["path"]]
        require(lowest <= seq < seal.end.seq, f"record {seq} is out of place")
        require(proof["index"] == seq - seal.start.seq + seal.start.size, "a proof of another")
        root = proven_root(bytes.fromhex(record["hash"]), proof["index"], seal.end.size, path)
        require(root == seal.end.root(), f"the proof of record {seq} fails")
        lowest = seq + 1

    losses = open_receipts(members.get(f"{folder}/receipts", b""), seal, keys)
    if not content or losses.drops:
        require(f"{folder}/content.pack" not in members, "content that is said to be gone")
        return records
    pack = Pack(members.get(f"{folder}/content.pack", b""))
    cited = {ref["sha256"]: ref["length"] for record in records for ref in record.get("refs", [])}
    for digest in cited.keys() - losses.contents:
        pack.value(digest, cited[digest])
    return records


def check(path: Path, keys: Keys, trusted: list[str]) -> str:
    members = read_members(path)
    manifest = open_manifest(members)
    folders = sorted({parse(MEMBER, name, "name")[0] for name in members})
    records = [
        record
        for folder in folders
        for record in check_segment(members, folder, keys, manifest["content"])
    ]
    require(any(it["run_id"] == manifest["run_id"] for it in records), "no record of its run")
    is_complete = manifest["complete"] and manifest["exported_by"] in trusted
    return f"intact: {len(records)} records, {'all' if is_complete else 'perhaps part'} of the run"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("keys", nargs="+", metavar="key", help="as `agentaudit key` prints it")
    args = parser.parse_args()
    sys.set_int_max_str_digits(0)  # Events keep numbers of any length.
    faults = (ValueError, LookupError, TypeError, OSError, struct.error)
    try:
        print(check(args.bundle, public_keys(args.keys), args.keys))
    except (*faults, tarfile.TarError, zstandard.ZstdError) as why:
        print(f"not proved: {why}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
