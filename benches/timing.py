"""Runs commands as a user would, and says what they cost."""

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Command = list[str | Path]
# Status 1 is a finding, such as two runs that differ.
FINISHED = (0, 1)


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    @property
    def time(self) -> str:
        if self.seconds >= 1:
            return f"{self.seconds:.1f} s"
        return f"{self.seconds * 1000:.{1 if self.seconds < 0.01 else 0}f} ms"

    @property
    def memory(self) -> str:
        return f"{self.megabytes:.0f} MB"


@dataclass(frozen=True)
class Store:
    binary: Path
    path: Path

    def command(self, name: str, *args: str | Path) -> Command:
        return [self.binary, name, "--store", self.path, *args]

    def rows(self, name: str, *args: str) -> list[Any]:
        output = subprocess.check_output(self.command(name, "--json", *args))
        return [json.loads(row) for row in output.splitlines()]


def seconds(command: Command) -> float:
    started = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
    took = time.perf_counter() - started
    if done.returncode not in FINISHED:
        raise SystemExit(f"{command} failed:\n{done.stderr.decode()}")
    return took


def measure(command: Command, repeats: int = 0) -> Cost:
    """The peak resident memory of one run, and its time or the median of `repeats` further runs."""
    # A child of this process would be charged with this process's memory.
    with tempfile.NamedTemporaryFile("r") as report:
        first = seconds(["time", "--quiet", "--format=%M", f"--output={report.name}", *command])
        megabytes = int(report.read()) * 1024 / 1e6
    times = [seconds(command) for _ in range(repeats)]
    return Cost(statistics.median(times or [first]), megabytes)


def feed(command: Command, lines: Iterable[str]) -> None:
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as process:
        assert process.stdin
        process.stdin.writelines(lines)
    if process.returncode:
        raise SystemExit(f"{command} failed")


def save(path: Path, lines: Iterable[str]) -> Path:
    with path.open("w") as file:
        file.writelines(lines)
    return path


def megabytes(path: Path) -> float:
    files = [path] if path.is_file() else [file for file in path.rglob("*") if file.is_file()]
    return sum(file.stat().st_size for file in files) / 1e6


def print_table(heading: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n| {' | '.join(heading)} |\n|{'---|' * len(heading)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
