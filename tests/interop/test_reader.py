"""examples/read_store.py, which follows docs/format.md, agrees with the program."""

import hashlib
import json
import random
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from sandbox import ROOT, Sandbox

DAYS = ["2026-01-01", "2026-02-01", "2026-03-01", "2026-03-02"]


def context(run_id: str, content: object) -> dict[str, object]:
    return {"kind": "context", "run_id": run_id, "content": content}


def rewrite(path: Path, change: Callable[[bytes], bytes]) -> None:
    before = path.read_bytes()
    assert change(before) != before, f"{path} would stay as it is"
    path.write_bytes(change(before))


def flip(path: Path, at: float = 0.5) -> None:
    data = bytearray(path.read_bytes())
    data[int(len(data) * at)] ^= 1
    path.write_bytes(data)


def tombstone(line: bytes) -> bytes:
    record = json.loads(line)
    kept = {key: record[key] for key in ("v", "seq", "prev", "kind", "hash")}
    return json.dumps(kept | {"kind": "tombstone"}, separators=(",", ":")).encode() + b"\n"


class Reader(Sandbox):
    def setUp(self) -> None:
        super().setUp()
        self.keys = [self.public_key()]
        self.contents: dict[str, list[bytes]] = {}
        for day in DAYS:
            self.day = day
            self.record_run(day, [f"read on {day}", "", "naïve \u2028 😀\r\n\x00"])
            self.agentaudit("seal")
            self.record_run(day, [f"and later on {day}"])

    def record_run(self, run_id: str, texts: list[str]) -> None:
        self.record(context(run_id, text) for text in texts)
        self.contents.setdefault(run_id, []).extend(text.encode() for text in texts)

    def erase_content(self, value: bytes) -> None:
        digest = hashlib.sha256(value).hexdigest()
        self.agentaudit("erase", "--content", f"sha256:{digest}", "--reason", "leaked", "--yes")

    def read(self) -> subprocess.CompletedProcess[str]:
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        script = ROOT / "examples/read_store.py"
        command = [sys.executable, script, self.store, self.folder / "out", *self.keys]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def trusted(self) -> list[str]:
        return [f"--key={key}" for key in self.keys]

    def assert_extracts_the_contents(self) -> str:
        self.agentaudit("verify", *self.trusted())
        done = self.read()
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        extracted = {path.name: path.read_bytes() for path in (self.folder / "out").iterdir()}
        values = [value for run in self.contents.values() for value in run]
        expected = {hashlib.sha256(value).hexdigest(): value for value in values}
        self.assertEqual(extracted.keys(), expected.keys())
        self.assertTrue(extracted == expected)
        return done.stdout

    def assert_rejected(self, why: str = "") -> None:
        done = self.read()
        self.assertEqual((done.returncode, done.stdout), (1, ""))
        self.assertRegex(done.stderr, f"^not proved: .*{why}")

    def assert_each_is_rejected(self, changes: dict[str, Callable[[Path], object]]) -> None:
        whole = self.store
        self.assert_extracts_the_contents()
        for name, change in changes.items():
            with self.subTest(name):
                self.store = shutil.copytree(whole, self.folder / name)
                change(self.store)
                self.assert_rejected()

    def test_several_days(self) -> None:
        self.assertIn("16 records verified", self.assert_extracts_the_contents())

    def test_json_unparsed_bytes_and_long_shared_histories(self) -> None:
        self.record([context("json", {"é": [1.5, None], "a": 10**30})])
        self.agentaudit("record", stdin=b"\xff not JSON\n", status=1)
        self.agentaudit("record", stdin=b'{"n":' + b"7" * 4000 + b"}\n")
        self.contents["odd"] = [f'{{"a":{10**30},"é":[1.5,null]}}'.encode(), b"\xff not JSON"]
        quoted = ["".join(map(chr, range(300))) * 40 + "😀"]
        self.record([context("quoted", quoted)])
        self.contents["odd"].append(json.dumps(quoted, ensure_ascii=False).encode())
        words = random.Random(1).choices([f"word{n}" for n in range(5000)], k=800_000)
        self.record_run("long", [" ".join(words[:n]) for n in (900, 9000, 700_000, 800_000)])
        self.assert_extracts_the_contents()

    def test_compressed_segments(self) -> None:
        self.record({"run_id": "busy", "note": f"step {n} " * 40} for n in range(10_000))
        self.day = "2026-03-03"
        self.agentaudit("rotate", "--compress-after", "0d")
        self.assertEqual(len(list(self.store.glob("logs/*.zst"))), len(DAYS))
        self.assert_extracts_the_contents()

    def test_a_key_change_needs_both_keys(self) -> None:
        self.user = "successor"
        self.record_run("after", ["under the new key"])
        self.agentaudit("seal")
        old, new = self.keys[0], self.public_key()
        for self.keys in ([old], [new]):
            self.assert_rejected("key that was not given")
        self.keys = [old, new]
        self.assert_extracts_the_contents()

    def test_erasure(self) -> None:
        self.agentaudit("rotate", "--compress-after", "10d")
        for day in (DAYS[0], DAYS[-1]):
            self.agentaudit("erase", "--run", day, "--reason", "request 17", "--yes")
            del self.contents[day]
        self.erase_content(self.contents[DAYS[1]].pop())
        summary = self.assert_extracts_the_contents()
        self.assertIn("8 records erased", summary)
        self.assertIn("1 contents erased", summary)

    def test_expiry(self) -> None:
        self.agentaudit("rotate", "--keep-for", "45d", "--content-for", "15d")
        del self.contents[DAYS[0]], self.contents[DAYS[1]]
        summary = self.assert_extracts_the_contents()
        self.assertIn("4 records expired", summary)
        self.assertIn("4 contents expired", summary)

    def test_a_recovery(self) -> None:
        tail = b'{"v":1,"seq":16,"pr'
        rewrite(self.store / f"logs/audit-{DAYS[-1]}.jsonl", lambda log: log + tail)
        rewrite(self.store / f"snapshots/audit-{DAYS[-1]}/content.pack", lambda pack: pack + b"P*")
        self.assert_rejected("unsigned")
        self.record_run("after", ["after the crash"])
        self.contents["recovered"] = [tail]
        self.assert_extracts_the_contents()

    def test_tampering_is_rejected(self) -> None:
        name = f"audit-{DAYS[1]}"
        old_head = (self.store / "head").read_bytes()
        self.record_run("late", ["one more"])
        self.agentaudit("seal")

        def lines(change: Callable[[list[bytes]], list[bytes]]) -> Callable[[Path], None]:
            return lambda store: rewrite(
                store / f"logs/{name}.jsonl", lambda log: b"".join(change(log.splitlines(True)))
            )

        def rehashed(line: bytes) -> bytes:
            body = line[:-76].replace(b"context", b"outcome")
            return b'%s,"hash":"%s"}\n' % (body, hashlib.sha256(b"\0" + body).hexdigest().encode())

        def remove_day(store: Path) -> None:
            for path in [*store.glob(f"logs/{name}*"), *store.glob(f"seals/{name}*")]:
                path.unlink()

        def roll_back(store: Path) -> None:
            (store / "head").write_bytes(old_head)
            log, pack = map(int, old_head.split(b"state open ")[1].split()[:2])
            rewrite(store / f"logs/audit-{DAYS[-1]}.jsonl", lambda data: data[:log])
            rewrite(store / f"snapshots/audit-{DAYS[-1]}/content.pack", lambda data: data[:pack])

        self.assert_each_is_rejected({
            "edited": lines(lambda old: [old[0].replace(b"context", b"outcome"), *old[1:]]),
            "edited and rehashed": lines(lambda old: [*old[:-1], rehashed(old[-1])]),
            "deleted": lines(lambda old: old[:1] + old[2:]),
            "repeated": lines(lambda old: old[:2] + old[1:]),
            "reordered": lines(lambda old: [old[1], old[0], *old[2:]]),
            "cut": lines(lambda old: old[:-1]),
            "forged tombstone": lines(lambda old: [tombstone(old[0]), *old[1:]]),
            "content": lambda store: flip(store / f"snapshots/{name}/content.pack", 0.95),
            "no content": lambda store: shutil.rmtree(store / f"snapshots/{name}"),
            "no log": lambda store: (store / f"logs/{name}.jsonl").unlink(),
            "no day": remove_day,
            "seal": lambda store: flip(store / f"seals/{name}.seal"),
            "no seal": lambda store: (store / f"seals/{name}.seal").unlink(),
            "checkpoint": lambda store: flip(next(store.glob("seals/*.checkpoint")), 0.1),
            "head": lambda store: flip(store / "head"),
            "no head": lambda store: (store / "head").unlink(),
            "earlier head": lambda store: shutil.copy(store / f"seals/{name}.seal", store / "head"),
            "rolled back past a checkpoint": roll_back,
        })  # fmt: skip

    def test_a_loss_needs_its_receipt(self) -> None:
        self.agentaudit("erase", "--run", DAYS[2], "--reason", "request 17", "--yes")
        self.agentaudit(
            "rotate", "--keep-for", "45d", "--content-for", "15d", "--compress-after=0d"
        )
        self.contents = {DAYS[3]: self.contents[DAYS[3]]}
        expired, emptied, erased = (f"seals/audit-{day}.receipts" for day in DAYS[:3])
        self.assert_each_is_rejected({
            "expired": lambda store: (store / expired).unlink(),
            "emptied": lambda store: (store / emptied).unlink(),
            "erased": lambda store: (store / erased).unlink(),
            "record": lambda store: flip(store / erased, 0.1),
            "signature": lambda store: flip(store / erased, 0.99),
            "proof": lambda store: rewrite(
                store / erased, lambda text: text.replace(b"\nindex 16\n", b"\nindex 15\n")
            ),
            "another segment's": lambda store: shutil.copy(store / expired, store / emptied),
            "compressed": lambda store: flip(store / f"logs/audit-{DAYS[1]}.jsonl.zst"),
        })  # fmt: skip

    def test_another_stores_receipt_accounts_for_nothing(self) -> None:
        self.day, name = "2026-03-03", "audit-2026-03-03"
        self.record_run("only", ["in both stores"])
        self.day = "2026-03-04"
        self.agentaudit("rotate")
        ours, self.store, self.day = self.store, self.folder / "other", "2026-03-03"
        self.record_run("only", ["in both stores"])
        self.erase_content(b"in both stores")
        shutil.copy(self.store / f"seals/{name}.receipts", ours / "seals")
        shutil.rmtree(ours / "snapshots" / name)
        self.store = ours
        self.assert_rejected("content .* is missing")
        self.agentaudit("verify", status=1)
