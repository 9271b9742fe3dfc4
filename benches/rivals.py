"""Each main command beside the fastest standard tool for the same bytes."""

import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import data
from timing import Command, Cost, Store, feed, measure, megabytes

HEADING = ["Work", "Time", "Peak memory", "Beside", "Times as fast"]
SIZES_HEADING = ["Data", "Input, MB", "As recorded", "After `rotate`"]
SCAN_BYTES_PER_SECOND = 50e6
# So many results come to 5 MB.
WINDOW_STEPS = 1900
# Prints the query's own time, without Python's start.
GROUP_BY = """
import duckdb, sys, time
started = time.perf_counter()
duckdb.execute("COPY (SELECT run_id, count(*), min(\\"at\\"), max(\\"at\\") FROM read_ndjson(?) "
               "GROUP BY run_id ORDER BY 4 DESC) TO '/dev/null'", [sys.argv[1:]])
print(time.perf_counter() - started)
"""


def row(work: str, ours: Cost, rival: str, theirs: Cost) -> list[str]:
    times = f"{theirs.seconds / ours.seconds:.1f}"
    return [work, ours.time, ours.memory, f"{rival}: {theirs.time}", times]


@dataclass
class Contest:
    """One input, and the store that is made of it."""

    name: str
    log: Path
    store: Store
    sizes: list[str] = field(default_factory=list)

    def record(self) -> list[str]:
        costs = []
        for _ in range(3):
            shutil.rmtree(self.store.path, ignore_errors=True)
            shutil.rmtree(os.environ["XDG_STATE_HOME"], ignore_errors=True)
            costs.append(measure(self.store.command("record", self.log)))
        self.sizes = [self.name, f"{megabytes(self.log):.0f}", f"{megabytes(self.store.path):.1f}"]
        median = sorted(costs, key=lambda cost: cost.seconds)[1]
        jq = measure(["jq", "-c", ".", self.log])
        return row(f"`record`, {self.name}", median, "`jq -c .`", jq)

    def compress(self) -> None:
        measure(self.store.command("rotate", "--close", "--compress-after", "0d"))
        self.sizes.append(f"{megabytes(self.store.path):.1f}")

    def beside(self, work: str, args: list[str], rival: str, command: Command) -> list[str]:
        return row(work, measure(self.store.command(*args), 7), rival, measure(command, 7))

    def verify(self, state: str, files: list[Path]) -> list[str]:
        openssl: Command = ["openssl", "dgst", "-sha256", *files]
        work = f"`verify`, {self.name}, {state}"
        return self.beside(work, ["verify"], "`openssl dgst -sha256`", openssl)

    def search(self, work: str, args: list[str], files: list[Path]) -> list[str]:
        ripgrep: Command = ["rg", "-i", "-F", "--", args[-1], *files]
        return self.beside(f"{work}, {self.name}", args, "`rg -i -F`", ripgrep)

    def reconstruct(self, state: str, runs: list[str], files: list[Path]) -> list[str]:
        costs = [measure(self.store.command("reconstruct", run), 9) for run in runs]
        mean = Cost(
            statistics.mean(cost.seconds for cost in costs), max(cost.megabytes for cost in costs)
        )
        ripgrep = measure(["rg", "-F", runs[0], *files], 9)
        return row(f"`reconstruct RUN`, {self.name}, {state}", mean, "`rg -F`", ripgrep)

    def spread_of_runs(self) -> list[str]:
        runs = [run["run_id"] for run in self.store.rows("runs", "--limit", "1000000")]
        return runs[:: max(1, len(runs) // 10)][:10]


def duckdb_groups(files: list[Path]) -> Cost:
    command: Command = [sys.executable, "-c", GROUP_BY, *files]
    return Cost(statistics.median(float(subprocess.check_output(command)) for _ in range(3)), 0)


def on_calls(contest: Contest) -> Iterator[list[str]]:
    yield contest.record()
    store, runs = contest.store, contest.spread_of_runs()
    # The rivals go on reading the plain log once ours is compressed.
    copy = shutil.copytree(store.path / "logs", store.path.with_suffix(".plain"))
    plain = sorted(copy.iterdir())
    os.sync()
    yield contest.verify("plain", plain)
    yield contest.reconstruct("plain", runs, plain)
    yield contest.search("`search TEXT`", ["search", runs[1][:13].upper()], plain)
    listing = measure(store.command("runs", "--json", "--limit", "1000000"), 7)
    yield row(f"`runs`, {contest.name}", listing, "DuckDB's `GROUP BY`", duckdb_groups(plain))
    contest.compress()
    yield contest.verify("compressed", plain)
    yield contest.reconstruct("compressed", runs, plain)
    shutil.rmtree(copy)


def on_histories(contest: Contest) -> Iterator[list[str]]:
    yield contest.record()
    store, raw = contest.store, [contest.log]
    yield contest.verify("plain", raw)
    calls = store.rows("search", "--run", contest.spread_of_runs()[1], "--kind", "decision")
    queries = (call["action"]["args"]["query"] for call in calls[1:])
    phrase = next(query for query in queries if query.replace(" ", "").isalpha())
    yield contest.search("`search TEXT`", ["search", phrase], raw)
    yield contest.search("`trace --text TEXT`", ["trace", "--text", phrase], raw)
    outcomes = store.rows("search", "--kind", "outcome")
    lengths = {ref["sha256"]: ref["length"] for it in outcomes for ref in it["refs"]}
    allowed = Cost(sum(lengths.values()) / SCAN_BYTES_PER_SECOND / len(os.sched_getaffinity(0)), 0)
    scan = measure(store.command("inject-scan"), 7)
    yield row(f"`inject-scan`, {contest.name}", scan, "50 MB/s on each core", allowed)
    contest.compress()
    yield contest.verify("compressed", raw)


def on_a_large_window(store: Store) -> Iterator[list[str]]:
    feed(store.command("record"), data.sessions(1, WINDOW_STEPS))
    decision = f"step-{WINDOW_STEPS - 1}"
    reading = measure(store.command("reconstruct", decision), 7)
    trace = measure(store.command("trace", decision), 7)
    yield row("`trace DECISION`, a 5 MB window", trace, "`reconstruct DECISION`", reading)
