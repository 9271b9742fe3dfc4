"""A real MinIO server on loopback, and the binary set up to use it and nothing else."""

import json
import os
import re
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("AGENTAUDIT_BIN", ROOT / "target/release/agentaudit")).resolve()
TOOLS = Path(os.environ.get("MINIO_TOOLS", ROOT / "target/minio/bin"))
PASSWORD = "only-for-tests"


class Server:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port: int = free.getsockname()[1]
        self.start()

    def start(self) -> None:
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "MINIO_ROOT_USER": "admin",
            "MINIO_ROOT_PASSWORD": PASSWORD,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
        }
        address = f"127.0.0.1:{self.port}"
        self.process = subprocess.Popen(
            [TOOLS / "minio", "server", "--quiet", "--address", address, self.folder / "data"],
            env=env,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        for _ in range(300):
            try:
                self.mc("ls", "s3")
                return
            except subprocess.CalledProcessError:
                time.sleep(0.1)
        self.kill()
        raise TimeoutError("MinIO did not start")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def mc(self, *args: str | Path, user: str = "admin") -> str:
        """Runs MinIO's own client, to which this server is `s3`."""
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "MC_HOST_s3": f"http://{user}:{PASSWORD}@127.0.0.1:{self.port}",
            "MC_UPDATE": "off",
        }
        command = [TOOLS / "mc", *args]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout


def documented_policy(name: str) -> str:
    """The policy in the manual that has a statement with this Sid."""
    blocks = re.findall(r"```json\n(.*?)```", (ROOT / "docs/object-storage.md").read_text(), re.S)
    return str(next(block for block in blocks if f'"Sid": "{name}"' in block))


class Rig(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.server = Server(self.folder / "minio")
        self.addCleanup(self.server.kill)
        self.store = self.folder / "store"
        self.home = "recorder"  # Whose home folder, and so whose key, commands run with.
        self.account = "admin"
        self.port = self.server.port
        self.env: dict[str, str] = {}

    def locked_bucket(self, name: str, mode: str | None = "compliance") -> None:
        self.server.mc("mb", "--with-lock", f"s3/{name}")
        if mode:
            self.server.mc("retention", "set", "--default", mode, "30d", f"s3/{name}")

    def use_policies(self, *names: str) -> None:
        """Goes on with an account that has just these of the manual's policies."""
        self.account = "-".join(names)
        self.server.mc("admin", "user", "add", "s3", self.account, PASSWORD)
        for name in names:
            file = self.folder / "policy.json"
            file.write_text(documented_policy(name))
            self.server.mc("admin", "policy", "create", "s3", name, file)
        self.server.mc("admin", "policy", "attach", "s3", *names, "--user", self.account)

    def start(self, *args: str | Path) -> "subprocess.Popen[str]":
        env = self.env | {
            "HOME": str(self.folder / self.home),
            "AGENTAUDIT_STORE": str(self.store),
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": self.account,
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_REGION": "us-east-1",
        }
        pipe = subprocess.PIPE
        return subprocess.Popen(
            [BINARY, *args],
            env=env,
            cwd=self.folder,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            text=True,
        )

    def agentaudit(self, *args: str | Path, stdin: str = "", status: int = 0) -> str:
        """Returns stdout, and keeps stderr."""
        process = self.start(*args)
        stdout, self.stderr = process.communicate(stdin)
        self.assertEqual(process.returncode, status, (args, stdout, self.stderr))
        return stdout

    def report(self, *args: str | Path, status: int = 0) -> dict[str, Any]:
        return dict(json.loads(self.agentaudit(*args, "--json", status=status)))

    def findings(self, *args: str | Path, status: int) -> set[str]:
        return {finding["kind"] for finding in self.report(*args, status=status)["findings"]}

    def record(self, run: str, *contents: str) -> None:
        events = ({"kind": "context", "run_id": run, "content": text} for text in contents)
        self.agentaudit("record", stdin="".join(json.dumps(event) + "\n" for event in events))
