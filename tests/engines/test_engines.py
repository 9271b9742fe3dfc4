"""The Spark job and the documented SQL, on real engines and a small archived fleet."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

import duckdb

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("AGENTAUDIT_BIN", ROOT / "target/release/agentaudit")).resolve()
TOOLS = Path(sys.executable).parent
HOSTS = ["web-1", "web-2", "db-1"]
DAYS = ["2026-01-01", "2026-01-02", "2026-01-03"]
# Two executor processes of one core each, with nothing listening beyond loopback.
CLUSTER = [
    "--master=local-cluster[2,1,1024]",
    "--conf=spark.ui.enabled=false",
    "--conf=spark.driver.host=127.0.0.1",
    "--conf=spark.driver.bindAddress=127.0.0.1",
    "--conf=spark.executorEnv.SPARK_LOCAL_IP=127.0.0.1",
    "--conf=spark.cores.max=2",
    "--conf=spark.scheduler.minRegisteredResourcesRatio=1",
    "--conf=spark.scheduler.maxRegisteredResourcesWaitingTime=5min",
]


def events(host: str, day: str) -> list[dict[str, Any]]:
    """The run in which an injection drops a table, and events of awkward shapes."""
    lines = (ROOT / "fixtures/dropped-table.jsonl").read_text().splitlines()
    runs = [json.loads(line) for line in lines]
    shapes = [
        {"kind": "decision", "action": {"tool": "mail", "args": {"to": [1, {"a": None}]}}},
        {"kind": "decision", "action": {"tool": "mail", "args": "text \u2028 😀"}},
        {"kind": "decision", "action": "no tool"},
        {"kind": "event", "action": [1], "Kind": 7},
    ]
    return [it | {"run_id": f"{it.get('run_id', 'odd')}-{host}-{day}"} for it in runs + shapes]


def expected_calls() -> list[tuple[str, str, int]]:
    actions = [it.get("action") for it in events("", "") if it["kind"] == "decision"]
    tools = [action["tool"] for action in actions if isinstance(action, dict)]
    rows = {(host, tool, len(DAYS) * tools.count(tool)) for host in HOSTS for tool in tools}
    return sorted(rows, key=lambda row: (-row[2], row))


class Engines(unittest.TestCase):
    folder: Path
    key: str

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        keys = []
        for host in HOSTS:
            for day in DAYS:
                at = ["faketime", f"{day} 12:00:00", str(BINARY)]
                lines = "".join(json.dumps(event) + "\n" for event in events(host, day))
                # This puts the calls past the first frame of a compressed segment.
                lines = (json.dumps({"run_id": "filler", "note": "x " * 1500}) + "\n") * 400 + lines
                cls.run_as(host, *at, "record", stdin=lines)
                cls.run_as(host, *at, "seal", "--anchor", f"anchors/{host}")
            cls.run_as(host, BINARY, "rotate", "--close", "--archive", f"stores/{host}")
            keys.append(cls.run_as(host, BINARY, "key"))
        cls.key = "".join(keys)

    @classmethod
    def run_as(cls, user: str, *command: str | Path, stdin: str = "", status: int = 0) -> str:
        env = {
            "PATH": f"{TOOLS}:{os.environ['PATH']}",
            "HOME": str(cls.folder / user),
            "LANG": "C.UTF-8",
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
            "SPARK_LOCAL_DIRS": str(cls.folder / "spark"),
            "PYSPARK_PYTHON": sys.executable,
        }
        done = subprocess.run(
            command, input=stdin, env=env, cwd=cls.folder, capture_output=True, text=True
        )
        assert done.returncode == status, (command, done.stdout, done.stderr[-4000:])
        return done.stdout

    def documented(self, engine: str) -> str:
        page = (ROOT / "docs/fleets.md").read_text()
        [sql] = re.findall(rf"```sql {engine}\n(.*?)```", page, re.DOTALL)
        return str(sql).replace("/srv/audit", str(self.folder))

    def job(self, *args: str | Path, status: int) -> str:
        script = [ROOT / "examples/spark_audit.py", *args, "--key", self.key, "--binary", BINARY]
        script += ["--output", "report.json"]
        return self.run_as("auditor", "spark-submit", *CLUSTER, *script, status=status)

    def test_duckdb_runs_the_documented_sql(self) -> None:
        rows = duckdb.execute(self.documented("duckdb")).fetchall()
        self.assertEqual(rows, expected_calls())

    def test_spark_runs_the_documented_sql(self) -> None:
        script = self.folder / "sql.py"
        script.write_text(
            "import json, sys\n"
            "from pyspark.sql import SparkSession\n"
            "spark = SparkSession.builder.getOrCreate()\n"
            "results = [spark.sql(statement) for statement in sys.argv[1].split(';')[:-1]]\n"
            "print(json.dumps(results[-1].collect()))\n"
        )
        rows = self.run_as("auditor", "spark-submit", *CLUSTER, script, self.documented("spark"))
        self.assertEqual([tuple(row) for row in json.loads(rows)], expected_calls())

    def test_two_executors_find_what_one_process_does(self) -> None:
        fleet = shutil.copytree(self.folder / "stores", self.folder / "tampered")
        log = fleet / f"web-2/logs/audit-{DAYS[1]}.jsonl"
        self.run_as("intruder", "zstd", "--decompress", "--rm", f"{log}.zst")
        log.write_bytes(log.read_bytes().replace(b'"tool":"mail"', b'"tool":"post"', 1))
        anchors = ["--anchor", str(self.folder / "anchors"), "--through", DAYS[-1]]
        reading = ["--store", str(fleet), "--key", self.key, "--json"]
        report = json.loads(self.run_as("auditor", BINARY, "verify", *reading, *anchors, status=1))
        lines = self.run_as("auditor", BINARY, "inject-scan", *reading, status=1)
        injections = {run["run_id"]: run for run in map(json.loads, lines.split("\n")[:-1])}
        self.assertEqual(
            [(it["kind"], it["file"]) for it in report["findings"]], [("altered", str(log))]
        )
        self.assertGreaterEqual(len(injections), len(HOSTS) * len(DAYS))

        self.job(fleet, *anchors, "--shards", "4", status=1)
        merged = json.loads((self.folder / "report.json").read_text())
        self.assertEqual(merged["verify"], report)
        self.assertEqual(len(merged["injections"]), len(injections))
        self.assertEqual({run["run_id"]: run for run in merged["injections"]}, injections)
        self.assertEqual(len({task["executor"] for task in merged["tasks"]}), 2)

    def test_a_shard_that_cannot_run_fails_the_job(self) -> None:
        said = self.job(self.folder / "nowhere", "--shards", "1", status=2)
        self.assertIn("there is no store at", said)
