"""A scratch home folder, with the binary that $AGENTAUDIT_BIN names on the path."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any


class Home(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "agentaudit").symlink_to(os.environ["AGENTAUDIT_BIN"])
        self.env = {
            "PATH": f"{self.folder}:{os.environ['PATH']}",
            "HOME": str(self.folder),
            "AGENTAUDIT_STORE": str(self.folder / "store"),
        }

    def start(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=120)

    def report(self, *args: str) -> dict[str, Any]:
        done = self.start("agentaudit", *args, "--json")
        self.assertEqual(done.returncode, 0, done)
        return dict(json.loads(done.stdout))

    def sealed_events(self, run: str) -> list[dict[str, Any]]:
        self.assertEqual(self.report("verify")["verdict"], "intact")
        report = self.report("reconstruct", run)
        self.assertEqual(report["integrity"], "sealed")
        return list(report["events"])
