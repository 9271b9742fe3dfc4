"""Seeded events for the benchmarks, as lines of JSON."""

import json
import random
import uuid
from collections import defaultdict
from collections.abc import Iterator
from itertools import count, pairwise
from pydoc_data.topics import topics

TOOLS = ["shell", "sql", "fetch", "read_file", "write_file", "send_mail"]
STEPS = 40


class Prose:
    """Text that never repeats, in which words follow each other as they do in Python's help."""

    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        words = " ".join(topics.values()).split()
        self.after: dict[str, list[str]] = defaultdict(list)
        for first, second in pairwise([*words, words[0]]):
            self.after[first].append(second)
        self.word = words[0]

    def words(self, length: int) -> list[str]:
        words = []
        for _ in range(length):
            self.word = self.rng.choice(self.after[self.word])
            words.append(self.word)
        return words

    def lines(self, length: int) -> str:
        return "\n".join(" ".join(self.words(12)) for _ in range(length))


def run_id(number: int) -> str:
    return str(uuid.UUID(int=random.Random(number).getrandbits(128)))


def line(kind: str, run: str, name: str, **fields: object) -> str:
    agent = {"id": "ops", "version": "2.3.0"}
    return json.dumps({"kind": kind, "run_id": run, "id": name, "agent": agent, **fields}) + "\n"


def calls(steps: int = STEPS) -> Iterator[str]:
    """Endless tool calls without content, from 32 runs at a time."""
    rng, runs = random.Random(1), list[str]()
    for n in count():
        if n % (32 * steps) == 0:
            runs = [run_id(n // steps + slot) for slot in range(32)]
        yield (
            f'{{"kind":"decision","run_id":"{runs[n % 32]}","id":"{rng.getrandbits(128):032x}",'
            f'"timestamp":{1_790_000_000_000 + 40 * n},'
            f'"agent":{{"id":"ops-{n % 8}","version":"2.3.0"}},'
            f'"model":{{"id":"provider/model-2026-09-01"}},'
            f'"context":{{"prompt_sha256":"{rng.getrandbits(256):064x}"}},'
            f'"action":{{"tool":"{TOOLS[n % 6]}",'
            f'"args":{{"cluster":"eu-west","pod":"web-{n % 997}"}}}},'
            f'"policy":{{"decision":"allow","version":"p-12","rule_id":"routine"}},'
            f'"human":{{"mode":"none"}},"duration_ms":{n % 4001},'
            f'"token_usage":{{"input":{n % 8191},"output":{n % 811}}}}}\n'
        )


def sessions(runs: int, steps: int = STEPS, *, snapshots: bool = False) -> Iterator[str]:
    """Runs in which each call quotes the result before it, and may snapshot the whole history."""
    prose = Prose(2)
    for run in map(run_id, range(runs)):
        history = [prose.lines(3)]
        yield line("context", run, "task", source_type="user_prompt", content=history[0])
        for step in range(steps):
            action = {"tool": TOOLS[step % 6], "args": {"query": history[-1].partition("\n")[0]}}
            state = {"state": history} if snapshots else {}
            yield line("decision", run, f"step-{step}", action=action, **state)
            history.append(prose.lines(35))
            cause = f"step-{step}"
            yield line("outcome", run, f"result-{step}", decision_id=cause, result=history[-1])


def giant(megabytes: int) -> Iterator[str]:
    """A run that reads one document of this size."""
    prose, run = Prose(3), run_id(0)
    pages = [prose.lines(100) for _ in range(1000)]
    content, size = list[str](), 0
    while size < megabytes * 1_000_000:
        content.append(f"Page {len(content)}\n{prose.rng.choice(pages)}")
        size += len(json.dumps(content[-1]))
    yield line("context", run, "document", source_type="document", content="\n".join(content))
    for step, page in enumerate(pages[:2]):
        action = {"tool": "send_mail", "args": {"body": page[:200]}}
        yield line("decision", run, f"step-{step}", action=action)
