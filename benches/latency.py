#!/usr/bin/env python3
"""Time what one call pays for `hook`, `proxy` and `record --ack`, beyond the disk's own syncs.

Each call is followed by a probe that makes the same syncs as its commits, on the same disk.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

CALLS = 300
GATE = ("--gate", "--require", "7,8")
Exchange = Callable[[object], bytes]
# Reads the id as the second word between commas, and answers every request alike.
SERVER = """IFS=,; while read -r _ id _; do
    printf '{%s,"result":{"tools":[{"name":"sql"}],"content":"rows for %s"}}\\n' "$id" "${id#*:}"
done"""


@dataclass(frozen=True)
class Latency:
    """Milliseconds a call. `took` and `floor` are medians."""

    took: float
    floor: float
    """The syncs, and for the proxy the server's own time."""
    cpu: float

    @property
    def overhead(self) -> float:
        return self.took - self.floor


def sync(path: Path, data: bytes = b"") -> None:
    file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT if data else os.O_RDONLY)
    if data:
        os.write(file, data)
    os.fsync(file)
    os.close(file)


def probe(folder: Path, has_content: bool) -> None:
    """One commit's syncs: new content, the log, a new `head`, and its folder."""
    for name in ["pack"] * has_content + ["log", "head.new"]:
        sync(folder / name, b"x" * 700)
    (folder / "head.new").replace(folder / "head")
    sync(folder)


@contextmanager
def probes_beside(store: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=store.parent) as folder:
        yield Path(folder)


@contextmanager
def co_process(command: Sequence[str | Path]) -> Iterator[Exchange]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def exchange(message: object) -> bytes:
            assert process.stdin and process.stdout
            process.stdin.write(json.dumps(message).encode() + b"\n")
            process.stdin.flush()
            return process.stdout.readline()

        yield exchange
    if process.returncode:
        raise SystemExit(f"{command} failed")


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1000 / CALLS


def medians(*works: Callable[[int], object]) -> list[float]:
    """The works take turns, so that each meets the same load."""
    times: list[list[float]] = [[] for _ in works]
    for number in range(CALLS):
        for work, taken in zip(works, times, strict=True):
            started = time.perf_counter()
            work(number)
            taken.append(time.perf_counter() - started)
    return [statistics.median(taken) * 1000 for taken in times]


def hook(binary: Path, store: Path, *flags: str, event: str = "PreToolUse") -> Latency:
    """A whole process, from its start to its exit."""
    session, has_result = os.urandom(8).hex(), event == "PostToolUse"

    def give(payload: dict[str, object]) -> None:
        line = json.dumps({"session_id": session, **payload}).encode()
        if subprocess.check_output([binary, "hook", "--store", store, *flags], input=line):
            raise SystemExit("the hook denied a call")

    def call(number: int) -> None:
        tool = {"tool_name": "Bash", "tool_input": {"command": f"ls /srv/{number}"}}
        result = {"tool_response": {"stdout": os.urandom(500).hex()}} if has_result else {}
        give({"hook_event_name": event, "tool_use_id": f"toolu_{number}", **tool, **result})

    give({"hook_event_name": "UserPromptSubmit", "prompt": "Look around."})
    before = children_cpu()
    with probes_beside(store) as folder:
        took, floor = medians(call, lambda _: probe(folder, has_result))
    return Latency(took, floor, children_cpu() - before)


def ack(binary: Path, store: Path, *flags: str) -> Latency:
    """From writing a decision to reading its acknowledgement."""

    def call(number: int) -> None:
        action = {"tool": "sql", "args": {"row": number}}
        if b'"hash"' not in exchange({"kind": "decision", "action": action}):
            raise SystemExit("a decision was not acknowledged")

    before, command = children_cpu(), [binary, "record", "--ack", "--store", store, *flags]
    with probes_beside(store) as folder, co_process(list(map(str, command))) as exchange:
        exchange({"kind": "context", "source_type": "user_prompt", "content": "Look around."})
        took, floor = medians(call, lambda _: probe(folder, False))
    return Latency(took, floor, children_cpu() - before)


def proxy(binary: Path, store: Path, *flags: str) -> Latency:
    """From writing a call to reading its result, which are a commit each."""

    def call(exchange: Exchange, number: int) -> None:
        request = {"jsonrpc": "2.0", "id": number, "method": "tools/call"}
        if b"rows" not in exchange({**request, "params": {"name": "sql", "arguments": {}}}):
            raise SystemExit("a call did not reach the server")

    def without_us(number: int) -> None:
        probe(folder, False)
        call(direct, number)
        probe(folder, True)

    server = ["sh", "-c", SERVER]
    with probes_beside(store) as folder, co_process(server) as direct:
        before = children_cpu()
        with co_process([binary, "proxy", "--store", store, *flags, "--", *server]) as proxied:
            proxied({"jsonrpc": "2.0", "id": -1, "method": "tools/list"})
            took, floor = medians(lambda number: call(proxied, number), without_us)
        return Latency(took, floor, children_cpu() - before)


def measure(binary: Path, store: Path) -> Iterator[tuple[str, Latency]]:
    """Adds a few thousand records to the store, which may be new or large."""
    yield "`hook`, a call", hook(binary, store)
    yield "`hook`, a result", hook(binary, store, event="PostToolUse")
    yield "`hook --gate`", hook(binary, store, *GATE)
    yield "`record --ack`", ack(binary, store)
    yield "`record --ack --gate`", ack(binary, store, *GATE)
    yield "`proxy`", proxy(binary, store)
    yield "`proxy --gate`", proxy(binary, store, *GATE)


def print_table(binary: Path, store: Path) -> None:
    print("| One call | Takes, ms | Syncs alone | Beyond them | CPU |\n|---|---|---|---|---|")
    for name, it in measure(binary, store):
        figures = (it.took, it.floor, it.overhead, it.cpu)
        print(f"| {name} |", *(f"{figure:.2f} |" for figure in figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--store", type=Path, help="a scratch store to add to, under your key")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for variable in () if args.store else ("XDG_CONFIG_HOME", "XDG_STATE_HOME"):
            os.environ[variable] = f"{scratch}/{variable}"
        print_table(args.binary.resolve(), args.store or Path(scratch, "store"))


if __name__ == "__main__":
    main()
