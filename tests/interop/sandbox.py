"""Runs the release binary, or $AGENTAUDIT_BIN, with a scratch home folder and store."""

import json
import os
import subprocess
import tempfile
import unittest
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("AGENTAUDIT_BIN", ROOT / "target/release/agentaudit")).resolve()


class Sandbox(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.store = self.folder / "store"
        self.user = "recorder"  # Whose home folder, and so whose key, commands run with.
        self.day = "2026-01-01"

    def agentaudit(self, *args: str | Path, stdin: bytes = b"", status: int = 0) -> bytes:
        env = {
            "PATH": os.environ["PATH"],
            "HOME": self.folder / self.user,
            "AGENTAUDIT_STORE": self.store,
            "TZ": "UTC",
        }
        command = ["faketime", f"{self.day} 12:00:00", BINARY, *args]
        done = subprocess.run(command, input=stdin, env=env, capture_output=True, check=False)
        self.assertEqual(done.returncode, status, (args, done.stdout, done.stderr))
        return done.stdout

    def record(self, events: Iterable[dict[str, object]]) -> None:
        lines = "".join(json.dumps(event) + "\n" for event in events)
        self.agentaudit("record", stdin=lines.encode())

    def public_key(self) -> str:
        return self.agentaudit("key").decode().strip()
