"""examples/check_bundle.py, which follows docs/bundles.md, agrees with the program."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from sandbox import ROOT, Sandbox


class Bundles(Sandbox):
    def setUp(self) -> None:
        super().setUp()
        for self.day in ("2026-01-01", "2026-02-01", "2026-02-02"):
            self.record(
                {"kind": "context", "run_id": run, "content": [f"{run} on {self.day}\n" * 50]}
                for run in ("r", "other") * 20
            )
        self.agentaudit("rotate", "--compress-after", "0d", "--content-for", "15d")
        self.key, self.bundle = self.public_key(), self.folder / "r.tar"

    def check(self, bundle: Path) -> str:
        command = [sys.executable, ROOT / "examples/check_bundle.py", bundle, self.key]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return done.stdout + done.stderr

    def test_with_and_without_content(self) -> None:
        for flags in ([], ["--no-content"]):
            self.agentaudit("export", "r", "--output", self.bundle, *flags)
            self.assertEqual(self.check(self.bundle), "intact: 60 records, all of the run\n")

    def test_another_users_export(self) -> None:
        self.user = "on-call"
        self.agentaudit("export", "r", "--output", self.bundle, "--key", self.key)
        self.assertEqual(self.check(self.bundle), "intact: 60 records, perhaps part of the run\n")

    def test_tar_unpacks_and_packs_it_and_a_change_shows(self) -> None:
        self.agentaudit("export", "r", "--output", self.bundle)
        unpacked = self.folder / "unpacked"
        unpacked.mkdir()
        subprocess.run(["tar", "-xf", self.bundle, "-C", unpacked], check=True)
        records = unpacked / "store-1/audit-2026-02-01/records.jsonl"
        for status, said, kind in [(0, "^intact", "context"), (1, "^not proved", "outcome")]:
            records.write_text(records.read_text().replace("context", kind, 1))
            subprocess.run(["tar", "-cf", self.bundle, "-C", unpacked, "."], check=True)
            self.assertRegex(self.check(self.bundle), said)
            junit = self.agentaudit("verify", self.bundle, "--format", "junit", status=status)
            self.assertEqual(len(ElementTree.fromstring(junit).findall(".//failure")), 2 * status)
