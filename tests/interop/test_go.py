"""Go's sumdb/note and sumdb/tlog accept our checkpoints and proofs, and only sound ones."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from sandbox import ROOT, Sandbox

# Sizes on both sides of a power of two, and of the 2,048 records after which a recorder indexes.
SIZES_BY_DAY = {
    "2026-01-01": [1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 33, 100],
    "2026-01-02": [101, 128, 2047, 2048, 2049, 2148, 2149, 4096, 4500],
    "2026-01-03": [4501, 7000, 7013],
}
SIZES = [size for sizes in SIZES_BY_DAY.values() for size in sizes]


def damaged(text: bytes) -> Iterator[bytes]:
    """The text with one character changed, for each line that is not empty."""
    lines = text.split(b"\n")
    for number, line in enumerate(lines):
        if line:
            at = max(len(line) - 10, 0)  # Clear of the unused bits at the end of base64.
            changed = line[:at] + (b"2" if line[at] == ord("1") else b"1") + line[at + 1 :]
            yield b"\n".join([*lines[:number], changed, *lines[number + 1 :]])


class Go(Sandbox):
    @classmethod
    def setUpClass(cls) -> None:
        cls.checker = Path(cls.enterClassContext(tempfile.TemporaryDirectory())) / "tlogcheck"
        env = {**os.environ, "GO111MODULE": "off", "GOPATH": "/usr/share/gocode"}
        source = ROOT / "tests/interop/tlogcheck/main.go"
        subprocess.run(["go", "build", "-o", cls.checker, source], env=env, check=True)

    def setUp(self) -> None:
        super().setUp()
        self.key, self.size = self.public_key(), 0

    def accepted(self, check: str, *texts: bytes) -> int | None:
        """The size of the tree that Go accepted, or None if it rejected the texts."""
        paths = [self.folder / f"text-{number}" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text)
        command = [self.checker, self.key, check, *paths]
        done = subprocess.run(command, capture_output=True, check=False)
        self.assertIn(done.returncode, (0, 1), done.stderr)
        return int(done.stdout) if done.returncode == 0 else None

    def grow_to(self, size: int) -> None:
        self.record({"run_id": f"run-{n // 50}", "id": f"e{n}"} for n in range(self.size, size))
        self.size = size

    def each_size(self) -> Iterator[int]:
        for day, sizes in SIZES_BY_DAY.items():
            self.day = day
            for size in sizes:
                self.grow_to(size)
                yield size

    def each_layout(self) -> Iterator[str]:
        self.assertTrue(list(self.store.glob("index/*.index")))
        yield "as recorded"
        self.agentaudit("rotate", "--compress-after", "0d")
        self.assertTrue(list(self.store.glob("logs/*.zst")))
        yield "compressed"
        shutil.rmtree(self.store / "index")
        yield "without an index"

    def signed_sizes(self) -> list[int]:
        """The size of the tree at the end of each segment."""
        seals = [*sorted(self.store.glob("seals/*.seal")), self.store / "head"]
        return [int(seal.read_text().splitlines()[1]) for seal in seals]

    def inclusion(self, number: int) -> tuple[bytes, bytes]:
        proof = self.agentaudit("show", f"e{number}", "--proof")
        return proof, self.agentaudit("show", f"e{number}", "--json")

    def assert_included(self, numbers: Iterable[int], when: object) -> None:
        for number in numbers:
            # A record is proved under the seal of its own segment.
            sealed = next(size for size in self.signed_sizes() if size > number)
            size = self.accepted("inclusion", *self.inclusion(number))
            self.assertEqual(size, sealed, f"record {number}, {when}")

    def extension(self, old: bytes) -> bytes:
        (self.folder / "old").write_bytes(old)
        return self.agentaudit("seal", "--extends", self.folder / "old")

    def assert_extends(self, checkpoints: Iterable[bytes], when: object) -> None:
        for old in checkpoints:
            size = self.accepted("consistency", self.extension(old), old)
            self.assertEqual(size, self.signed_sizes()[-1], f"{old.decode()}{when}")

    def test_checkpoints_and_both_notes_of_head_and_seals(self) -> None:
        for size in self.each_size():
            self.assertEqual(self.accepted("checkpoint", self.agentaudit("seal")), size)
            self.assertEqual(self.accepted("seal", (self.store / "head").read_bytes()), size)
        seals = sorted(self.store.glob("seals/*.seal"))
        self.assertEqual([self.accepted("seal", seal.read_bytes()) for seal in seals], [100, 4500])

    def test_inclusion_proofs(self) -> None:
        for size in self.each_size():
            self.assert_included({0, size // 3, size // 2, max(size - 2, 0), size - 1}, size)
        for layout in self.each_layout():
            self.assert_included([0, *SIZES[:-1], SIZES[-1] - 1], layout)

    def test_consistency_proofs(self) -> None:
        checkpoints = []
        for size in self.each_size():
            checkpoints.append(self.agentaudit("seal"))
            self.assert_extends(checkpoints, size)
        for layout in self.each_layout():
            self.assert_extends(checkpoints, layout)

    def test_proofs_on_both_sides_of_a_key_change(self) -> None:
        self.grow_to(11)
        self.user = "successor"
        self.grow_to(16)
        old = self.agentaudit("seal")
        self.grow_to(30)
        before = [
            self.agentaudit("show", "e6", "--key", self.key, f) for f in ("--proof", "--json")
        ]
        self.assertEqual(self.accepted("inclusion", *before), 11)
        self.assertIsNone(self.accepted("checkpoint", old))
        self.key = self.public_key()
        for number in (11, 20, 29):
            self.assertEqual(self.accepted("inclusion", *self.inclusion(number)), 19)
        self.assert_extends([old], "under the new key")

    def test_damage_to_any_line_is_rejected(self) -> None:
        self.grow_to(6)
        old = self.agentaudit("seal")
        self.grow_to(21)
        proof, record = self.inclusion(9)
        for check, text, *others in [
            ("checkpoint", self.agentaudit("seal")),
            ("seal", (self.store / "head").read_bytes()),
            ("inclusion", proof, record),
            ("consistency", self.extension(old), old),
        ]:
            self.assertEqual(self.accepted(check, text, *others), 21)
            for changed in damaged(text):
                self.assertIsNone(self.accepted(check, changed, *others), changed.decode())
        self.assertIsNone(self.accepted("inclusion", proof, record.replace(b'"e9"', b'"e8"')))
