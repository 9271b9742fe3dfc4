#!/usr/bin/env python3
"""Time the release binary, with default settings, and print the tables in docs/performance.md.

Needs jq, openssl, ripgrep, faketime, GNU time, and the Python package duckdb.
"""

import argparse
import os
import tempfile
from itertools import chain, islice
from pathlib import Path

import data
import latency
import rivals
import shapes
from timing import Store, print_table, save

RELEASE = Path(__file__).resolve().parent.parent / "target/release/agentaudit"


def beside_rivals(binary: Path, folder: Path, calls: Path | None, histories: Path | None) -> None:
    calls = calls or save(folder / "calls.jsonl", islice(data.calls(), 1_000_000))
    histories = histories or save(folder / "histories.jsonl", data.sessions(200, snapshots=True))
    flat = rivals.Contest("calls", calls, Store(binary, folder / "calls"))
    deep = rivals.Contest("histories", histories, Store(binary, folder / "histories"))
    window = rivals.on_a_large_window(Store(binary, folder / "window"))
    print_table(rivals.HEADING, chain(rivals.on_calls(flat), rivals.on_histories(deep), window))
    print_table(rivals.SIZES_HEADING, [flat.sizes, deep.sizes])
    print()
    latency.print_table(binary, folder / "live")


def on_shapes(binary: Path, folder: Path, names: list[str]) -> None:
    stores = {name: Store(binary, folder / f"shape-{n}") for n, name in enumerate(names)}
    costs = {name: shapes.measure_shape(name, store) for name, store in stores.items()}
    print_table(["Time", *names], shapes.rows(costs, lambda cost: cost.time))
    print_table(["Peak MB", *names], shapes.rows(costs, lambda cost: f"{cost.megabytes:.0f}"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=RELEASE)
    parser.add_argument("--calls", type=Path, help="events to use in place of the made calls")
    parser.add_argument("--histories", type=Path, help="and in place of the made histories")
    parser.add_argument(
        "--shapes",
        nargs="*",
        choices=shapes.SHAPES,
        help="time every command on these shapes of store instead, or on all of them",
    )
    args = parser.parse_args()
    binary = args.binary.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for variable in ("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"):
            os.environ[variable] = str(folder / variable)
        if args.shapes is None:
            beside_rivals(binary, folder, args.calls, args.histories)
        else:
            on_shapes(binary, folder, args.shapes or list(shapes.SHAPES))


if __name__ == "__main__":
    main()
