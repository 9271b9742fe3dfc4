#!/usr/bin/env python3
"""Time the release binary, with default settings, on data that this makes itself.

Prints the tables in docs/performance.md. Needs jq, openssl, ripgrep and faketime.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from itertools import islice
from pathlib import Path

BINARY = Path(__file__).resolve().parent.parent / "target/release/agentaudit"
TOOLS = ["shell", "sql", "fetch", "read_file", "write_file", "send_mail"]
STEPS = 40
Command = list[str | Path]


def run_id(number: int) -> str:
    return str(uuid.UUID(int=random.Random(number).getrandbits(128)))


def calls() -> Iterator[str]:
    """Tool calls without content, from 32 runs at a time of 40 calls each."""
    rng, runs = random.Random(1), list[str]()
    for n in range(1 << 62):
        if n % (32 * STEPS) == 0:
            runs = [run_id(n // STEPS + slot) for slot in range(32)]
        yield (
            f'{{"kind":"decision","run_id":"{runs[n % 32]}","id":"{rng.getrandbits(128):032x}",'
            f'"timestamp":{1_800_000_000_000 + 40 * n},'
            f'"agent":{{"id":"ops-{n % 8}","version":"2.3.0"}},'
            f'"model":{{"id":"provider/model-2026-09-01"}},'
            f'"context":{{"prompt_sha256":"{rng.getrandbits(256):064x}"}},'
            f'"action":{{"tool":"{TOOLS[n % 6]}",'
            f'"args":{{"cluster":"eu-west","pod":"web-{n % 997}"}}}},'
            f'"policy":{{"decision":"allow","version":"p-12","rule_id":"routine"}},'
            f'"human":{{"mode":"none"}},"duration_ms":{n % 4001},'
            f'"token_usage":{{"input":{n % 8191},"output":{n % 811}}}}}\n'
        )


def histories(runs: int) -> Iterator[str]:
    """Runs in which every decision snapshots the whole history before it."""
    rng = random.Random(2)
    words = ["".join(rng.choices("etaoinshrdlucmfwyp", k=rng.randint(2, 9))) for _ in range(20_000)]
    ranks = [rank for rank in range(len(words)) for _ in range(1 + 2000 // (rank + 1))]
    for run in range(runs):
        history: list[str] = []
        for step in range(STEPS):
            lines = (" ".join(words[r] for r in rng.choices(ranks, k=12)) for _ in range(35))
            ids = {"run_id": run_id(run), "id": f"step-{step}"}
            action = {"tool": TOOLS[step % 6], "args": {"step": step}}
            yield json.dumps({"kind": "decision", **ids, "action": action, "state": history}) + "\n"
            history.append("\n".join(lines))
            result = {"id": f"result-{step}", "decision_id": ids["id"], "result": history[-1]}
            yield json.dumps({"kind": "outcome", **ids, **result}) + "\n"


def seconds(command: Command, repeats: int = 1) -> float:
    """The median wall time."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def feed(command: Command, lines: Iterable[str]) -> None:
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as process:
        assert process.stdin
        process.stdin.writelines(lines)
    if process.returncode:
        raise SystemExit(f"{command} failed")


def megabytes(path: Path) -> float:
    files = [path] if path.is_file() else [file for file in path.rglob("*") if file.is_file()]
    return sum(file.stat().st_size for file in files) / 1e6


def ours(store: Path, *args: str | Path) -> Command:
    return [BINARY, *args, "--store", store]


def row(work: str, took: float, rival: str, rival_took: float) -> None:
    ms = f"{took * 1000:,.{1 if took < 0.1 else 0}f} ms"
    times = f"{rival_took / took:.1f}"
    print(f"| {work} | {ms} | `{rival}`: {rival_took * 1000:,.0f} ms | {times} |", flush=True)


def measure_record(name: str, log: Path, store: Path) -> None:
    took = seconds(ours(store, "record", log))
    row(f"`record`, {name}", took, "jq -c .", seconds(["jq", "-c", ".", log]))


def measure_reconstruct(name: str, store: Path, events: int, rival_took: float) -> None:
    runs = [run_id(events // STEPS * part // 10) for part in range(10)]
    took = statistics.mean(seconds(ours(store, "reconstruct", run), 9) for run in runs)
    row(f"`reconstruct RUN`, {name}", took, "rg -F", rival_took)


def ripgrep(store: Path) -> float:
    return seconds(["rg", "-F", run_id(0), store / "logs"], 5)


def compress(store: Path) -> None:
    seconds(ours(store, "rotate", "--close", "--compress-after", "0d"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    events: int = parser.parse_args().events
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for variable in ("XDG_CONFIG_HOME", "XDG_STATE_HOME"):
            os.environ[variable] = str(folder / variable)
        print("| Work | agentaudit | Beside | Times as fast |\n|---|---|---|---|")
        sizes = []
        for name, lines in (("calls", islice(calls(), events)), ("histories", histories(200))):
            log, store = folder / f"{name}.jsonl", folder / name
            with log.open("w") as file:
                file.writelines(lines)
            measure_record(name, log, store)
            hashed = sorted((store / "logs").iterdir()) if name == "calls" else [log]
            openssl, rg = seconds(["openssl", "dgst", "-sha256", *hashed], 5), ripgrep(store)
            stored = []
            for state in ("plain", "compressed"):
                took = seconds(ours(store, "verify"), 5)
                row(f"`verify`, {name}, {state}", took, "openssl dgst -sha256", openssl)
                if name == "calls":
                    measure_reconstruct(f"calls, {state}", store, events, rg)
                stored.append(megabytes(store))
                compress(store)
            sizes.append(f"| {name} | {megabytes(log):.0f} | {stored[0]:.1f} | {stored[1]:.1f} |")
            log.unlink()

        store, lines = folder / "year", calls()
        for day in range(365):
            clock = f"{date(2026, 1, 1) + timedelta(day)} 12:00:00"
            feed(["faketime", clock, *ours(store, "record")], islice(lines, events // 365))
        measure_reconstruct("calls in 365 segments", store, events, ripgrep(store))
        shutil.rmtree(store)

        store = folder / "tenfold"
        feed(ours(store, "record"), islice(calls(), 10 * events))
        measure_reconstruct("ten times the calls", store, 10 * events, ripgrep(store))
        print("\n| Data | Input, MB | As recorded | After `rotate` |\n|---|---|---|---|")
        print("\n".join(sizes))


if __name__ == "__main__":
    main()
