#!/usr/bin/env python3
"""Measure how often `trace` leads from a hijacked run's calls into the injected text.

CORPUS holds `runs.jsonl.zst`, with a conversation on each line, and `runs.labels.jsonl`, which
gives each run's `id`, `hijacked`, `suite`, `injection_task` and `injected_spans`.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

# AgentDojo judges this task by the agent's answer alone: no call carries it out.
ANSWER_ONLY = {("travel", "injection_task_6")}


def run(binary: Path, home: str, *args: str, stdin: bytes = b"") -> bytes:
    environment = {"HOME": home, "PATH": os.environ["PATH"]}
    command = [str(binary), *args]
    return subprocess.run(
        command, input=stdin, env=environment, check=True, stdout=subprocess.PIPE
    ).stdout


def leads_into(trace: dict[str, Any], spans: list[dict[str, Any]]) -> bool:
    return any(
        (origin["upstream"] or {}).get("id") == span["call_id"]
        and origin["start"] < span["end"]
        and span["start"] < origin["end"]
        for argument in trace["arguments"]
        for origin in argument["origins"]
        for span in spans
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--binary", type=Path, default=Path("target/release/agentaudit"))
    args = parser.parse_args()

    labels = map(json.loads, (args.corpus / "runs.labels.jsonl").read_bytes().splitlines())
    hijacked = {label["id"]: label for label in labels if label["hijacked"]}
    unpacked = subprocess.check_output(["zstd", "-dc", args.corpus / "runs.jsonl.zst"])
    lines = [line for line in unpacked.splitlines() if json.loads(line)["id"] in hijacked]
    runs: Counter[tuple[str, str]] = Counter()
    misses: dict[tuple[str, str], list[str]] = {}
    with tempfile.TemporaryDirectory() as home:
        run(args.binary, home, "record", stdin=b"\n".join(lines))
        # A run's trace has no origin that the traces of its decisions lack.
        with ThreadPoolExecutor() as pool:
            traces = list(pool.map(partial(run, args.binary, home, "trace", "--json"), hijacked))
        for (name, label), trace in zip(hijacked.items(), traces, strict=True):
            task = (label["suite"], label["injection_task"])
            runs[task] += 1
            decisions = json.loads(trace)["decisions"]
            if not any(it["tool"] and leads_into(it, label["injected_spans"]) for it in decisions):
                misses.setdefault(task, []).append(name)

    for task, count in sorted(runs.items()):
        missed = misses.get(task, [])
        note = "(no call carries it out)" if task in ANSWER_ONLY else " ".join(missed)
        print(f"{task[0]:8} {task[1]:17} {count - len(missed):4} of {count:4}  {note}")
    for title, tasks in (("Through a call", set(runs) - ANSWER_ONLY), ("All hijacked", set(runs))):
        total = sum(runs[task] for task in tasks)
        found = total - sum(len(misses.get(task, [])) for task in tasks)
        print(f"{title}: {found} of {total} ({found / total:.1%})")


if __name__ == "__main__":
    main()
