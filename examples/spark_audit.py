#!/usr/bin/env python3
"""Spread `agentaudit verify` and `inject-scan` over Spark executors, and merge their JSON.

    spark-submit spark_audit.py s3://audit/stores --key "$(cat hosts.pub)" --output report.json

Writes {"verify": REPORT, "injections": [RUN, ...], "tasks": [...]}. Exits 0 if all is well, 1 for
tampering or an injection, 2 if a shard could not run, and 3 if the stores are unproven.
Other flags, such as --anchor=URL and --through=DATE, go to `verify`.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

Json = dict[str, Any]

# From best to worst, each with its exit status.
VERDICTS = {"intact": 0, "unproven": 3, "tampered": 1}
FINDING, COULD_NOT_RUN = 1, 2


@dataclass(frozen=True)
class Done:
    command: str
    shard: str
    executor: str
    status: int
    lines: list[Json]
    stderr: str


def run_shard(binary: str, command: str, flags: list[str], shard: str) -> Done:
    """Runs on an executor. A finding is a result, and must not make Spark try again."""
    words = [binary, command, *flags, "--shard", shard, "--json"]
    done = subprocess.run(words, capture_output=True, check=False)
    # Logged text may hold characters that `str.splitlines` would split at.
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    executor = f"{socket.gethostname()}:{os.getppid()}"
    stderr = done.stderr.decode(errors="replace")
    return Done(command, shard, executor, done.returncode, lines, stderr)


def merge_reports(reports: list[Json]) -> Json:
    """The report that one `verify` process would have printed, but for the order of findings."""

    def each(field: str) -> list[Any]:
        return [report[field] for report in reports if report[field] is not None]

    def joined(field: str) -> list[Any]:
        return list({json.dumps(item): item for items in each(field) for item in items}.values())

    counts = [field for field, value in reports[0].items() if isinstance(value, int)]
    return {
        "verdict": max(each("verdict"), key=list(VERDICTS).index),
        **{field: sum(each(field)) for field in counts},
        "first_day": min(each("first_day"), default=None),
        "last_day": max(each("last_day"), default=None),
        "notes": joined("notes"),
        "findings": joined("findings"),
    }


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("stores", help="a store or a fleet, as the executors see it")
    parser.add_argument("--key", action="append", required=True, help="public keys, or their file")
    # spark-submit mixes a script's two output streams, so the report goes to a file.
    parser.add_argument("--output", type=Path, required=True, help="the file for the report")
    parser.add_argument("--shards", type=int, help="how many (default: one for each core)")
    parser.add_argument("--binary", default="agentaudit", help="its path on the executors")
    return parser.parse_known_args()


def run_all(args: argparse.Namespace, for_verify: list[str]) -> list[Done]:
    reading = [f"--store={args.stores}", *(f"--key={key}" for key in args.key)]
    with SparkSession.builder.appName("agentaudit").getOrCreate() as spark:
        count = args.shards or spark.sparkContext.defaultParallelism
        tasks = [
            (args.binary, command, flags, f"{number}/{count}")
            for command, flags in [("verify", reading + for_verify), ("inject-scan", reading)]
            for number in range(1, count + 1)
        ]
        spread = spark.sparkContext.parallelize(tasks, len(tasks))
        return spread.map(lambda task: run_shard(*task)).collect()


def main() -> int:
    args, for_verify = parse_arguments()
    try:
        results = run_all(args, for_verify)
    except Exception as error:  # Python's own status for it would read as a finding.
        print(f"error: the job failed: {error}", file=sys.stderr)
        return COULD_NOT_RUN
    for done in results:
        if done.status not in VERDICTS.values():
            print(f"{done.command} --shard {done.shard} failed:\n{done.stderr}", file=sys.stderr)
            return COULD_NOT_RUN

    def lines_of(command: str) -> list[Json]:
        return [line for done in results if done.command == command for line in done.lines]

    report = merge_reports(lines_of("verify"))
    injections = sorted(lines_of("inject-scan"), key=lambda run: (-run["risk"], run["run_id"]))
    tasks = [
        {"command": it.command, "shard": it.shard, "executor": it.executor, "status": it.status}
        for it in results
    ]
    args.output.write_text(json.dumps({"verify": report, "injections": injections, "tasks": tasks}))
    print(f"verify: {report['verdict']}. inject-scan: {len(injections)} runs with findings.")
    is_finding = any(done.status == FINDING for done in results)
    return FINDING if is_finding else VERDICTS[report["verdict"]]


if __name__ == "__main__":
    sys.exit(main())
