"""Every command on stores of awkward shapes, to show how time and memory grow."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice

import data
from timing import Cost, Store, feed, measure, save

# Fills a store. Returns the cost where that took one `record`.
Builder = Callable[[Store], Cost | None]
QUICK_SECONDS = 0.2


def at_once(lines: Iterable[str]) -> Builder:
    def build(store: Store) -> Cost:
        log = save(store.path.with_suffix(".jsonl"), lines)
        cost = measure(store.command("record", log))
        log.unlink()
        return cost

    return build


def year(store: Store) -> None:
    lines, today = data.calls(), datetime.now(UTC)
    for days_ago in reversed(range(365)):
        clock = f"{today - timedelta(days_ago):%F %T} UTC"
        feed(["faketime", clock, *store.command("record")], islice(lines, 1_000_000 // 365))


def fleet(store: Store) -> None:
    lines = data.calls()
    for host in range(100):
        member = replace(store, path=store.path / f"host-{host}")
        feed(member.command("record"), islice(lines, 10_000))


def trickle(store: Store) -> None:
    for line in islice(data.sessions(1000), 50_000):
        feed(store.command("record"), [line])


SHAPES: dict[str, Callable[[], Builder]] = {
    "one run": lambda: at_once(data.sessions(1)),
    "calls": lambda: at_once(islice(data.calls(), 1_000_000)),
    "10x calls": lambda: at_once(islice(data.calls(), 10_000_000)),
    "histories": lambda: at_once(data.sessions(200, snapshots=True)),
    "10x histories": lambda: at_once(data.sessions(2000, snapshots=True)),
    "long run": lambda: at_once(data.sessions(1, 20_000)),
    "tiny runs": lambda: at_once(islice(data.calls(steps=1), 1_000_000)),
    "giant": lambda: at_once(data.giant(200)),
    "year": lambda: year,
    "fleet": lambda: fleet,
    "trickle": lambda: trickle,
}


def measure_shape(name: str, store: Store) -> dict[str, Cost]:
    recorded = SHAPES[name]()(store)
    costs = {"`record`": recorded} if recorded else {}
    newest = [run["run_id"] for run in store.rows("runs", "--limit", "2")]
    run = newest[-1]
    decisions = store.rows("search", "--run", run, "--kind", "decision", "--limit", "1000000")
    first, last = decisions[0]["id"], decisions[-1]["id"]
    bundle = store.path.with_suffix(".bundle")
    reading = {
        "`verify`": ["verify"],
        "`runs`": ["runs"],
        "`search`": ["search", "no such words"],
        "`reconstruct RUN`": ["reconstruct", run],
        "`reconstruct DECISION`": ["reconstruct", last, "--run", run],
        "`--format html`": ["reconstruct", run, "--format", "html"],
        "`trace DECISION`": ["trace", last, "--run", run],
        "`trace --text`": ["trace", "--text", "the exception is re-raised at the end"],
        "`diff`": ["diff", first, last, "--run", run],
        "`inject-scan`": ["inject-scan"],
        "`check`": ["check"],
        "`stats`": ["stats"],
    }
    for work, args in reading.items():
        cost = measure(store.command(*args))
        costs[work] = measure(store.command(*args), 5) if cost.seconds < QUICK_SECONDS else cost
    costs["`export`"] = measure(store.command("export", run, "--output", bundle))
    bundle.unlink()
    writing = {
        "`seal`": ["seal"],
        "`erase --run`": ["erase", "--run", run, "--reason", "benchmark", "--yes"],
        "`rotate`": ["rotate", "--close", "--compress-after", "0d"],
    }
    if name != "fleet":
        costs |= {work: measure(store.command(*args)) for work, args in writing.items()}
    shutil.rmtree(store.path)
    return costs


def rows(costs: dict[str, dict[str, Cost]], show: Callable[[Cost], str]) -> list[list[str]]:
    """A row for each command, and a column for each shape."""
    works = dict.fromkeys(work for shape in costs.values() for work in shape)
    return [
        [work, *(show(shape[work]) if work in shape else "" for shape in costs.values())]
        for work in works
    ]
