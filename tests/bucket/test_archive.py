"""An archive in a bucket with Object Lock."""

import base64
import json
import random
import shutil
import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress

from rig import Rig

ANCHORS = "s3://audit-anchors/db-3"
ARCHIVE = "s3://audit-archive/db-3"
MOVE = ("rotate", "--close", "--archive", ARCHIVE, "--local-for", "0d")
ERASE = ("erase", "--matching", "ada@example.com", "--reason", "asked", "--yes")


class Meter(socketserver.ThreadingTCPServer):
    """Passes connections on to the server, and counts the bytes each way."""

    daemon_threads = True

    def __init__(self, port: int, on_upload: Callable[[int], None] = lambda _: None) -> None:
        self.up = self.down = 0
        self.lock = threading.Lock()

        def pump(source: socket.socket, sink: socket.socket, is_up: bool) -> None:
            with suppress(OSError):
                while data := source.recv(1 << 16):
                    with self.lock:
                        self.up += len(data) * is_up
                        self.down += len(data) * (not is_up)
                        on_upload(self.up)
                    sink.sendall(data)
            with suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)

        class Handler(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
                    threading.Thread(target=pump, args=(server, self.request, False)).start()
                    pump(self.request, server, True)

        super().__init__(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.serve_forever, daemon=True).start()


def noise(seed: int, size: int) -> str:
    return base64.b32encode(random.Random(seed).randbytes(size)).decode()


class Archive(Rig):
    def setUp(self) -> None:
        super().setUp()
        self.record("letters", "Dear Bob", "write to ada@example.com")

    def meter(self, on_upload: Callable[[int], None] = lambda _: None) -> Meter:
        meter = self.enterContext(Meter(self.server.port, on_upload))
        self.addCleanup(meter.shutdown)
        self.port = meter.server_address[1]
        return meter

    def versions(self, ending: str) -> list[str]:
        listing = self.server.mc("ls", "--recursive", "--versions", "--json", "s3/audit-archive")
        found = [json.loads(line) for line in listing.splitlines()]
        return [v["versionId"] for v in found if v["key"].endswith(ending) and v["size"]]

    def test_the_bucket_is_enough_once_the_host_is_gone(self) -> None:
        self.locked_bucket("audit-anchors")
        self.locked_bucket("audit-archive")
        self.use_policies("Anchor", "Archive")
        self.agentaudit("seal", "--anchor", ANCHORS)
        self.agentaudit(*MOVE)
        self.assertEqual(list(self.store.glob("snapshots/*")), [])
        self.assertEqual(self.report("verify")["contents"], 2)
        self.assertIn("Dear Bob", self.agentaudit("reconstruct", "letters"))
        self.assertEqual(self.agentaudit("rotate", "--archive", ARCHIVE), "Nothing to do.\n")

        key = ("--key", self.agentaudit("key").strip())
        shutil.rmtree(self.store)
        self.home = "auditor"
        self.use_policies("Read")
        for place in (ARCHIVE, "s3://audit-archive"):
            report = self.report("verify", place, "--anchor", ANCHORS, *key)
            self.assertEqual((report["anchors"], report["contents"]), (1, 2))
        there = ("--store", ARCHIVE, *key)
        self.assertEqual(self.report("reconstruct", "letters", *there)["integrity"], "sealed")
        for command in (["runs"], ["search", "Dear Bob"], ["reconstruct", "last"]):
            self.assertIn("letters", self.agentaudit(*command, *there))
            self.assertEqual(self.stderr, "")
        [first, *_] = self.report("reconstruct", "letters", *there)["events"]
        content = f"sha256:{first['refs'][0]['sha256']}"
        self.assertEqual(self.agentaudit("show", content, *there), "Dear Bob")
        for command in (["trace", content], ["inject-scan"], ["stats"], ["check"]):
            self.agentaudit(*command, *there)
        self.agentaudit("export", "letters", "--output", "bundle", *there)
        self.assertEqual(self.report("verify", "bundle", *key)["contents"], 2)

    def test_a_rollback_by_the_keys_holder_is_caught(self) -> None:
        self.locked_bucket("audit-anchors")
        self.locked_bucket("audit-archive")
        shutil.copytree(self.store, self.folder / "before")
        self.record("regretted", "drop table")
        self.agentaudit("seal", "--anchor", ANCHORS)
        self.agentaudit(*MOVE)
        shutil.rmtree(self.store)
        shutil.rmtree(self.folder / "recorder/.local/state")
        (self.folder / "before").rename(self.store)
        self.record("harmless", "select 1")
        self.assertEqual(self.findings(*MOVE, status=1), {"anchor-mismatch"})
        self.server.mc("rm", "--recursive", "--force", "s3/audit-archive/db-3")
        self.agentaudit("rotate", "--forget-archive", ARCHIVE)
        self.agentaudit(*MOVE)
        found = self.findings("verify", ARCHIVE, "--anchor", ANCHORS, status=1)
        self.assertEqual(found, {"anchor-mismatch"})

    def test_killing_the_server_in_mid_upload_loses_nothing(self) -> None:
        self.locked_bucket("audit-archive")
        self.record("large", *(noise(seed, 1 << 20) for seed in range(20)))
        self.meter(lambda sent: self.server.kill() if sent > 12 << 20 else None)
        self.agentaudit(*MOVE, status=2)
        self.assertIn("content.pack", self.stderr)
        self.assertEqual(self.report("verify")["contents"], 22)

        self.server.start()
        self.port = self.server.port
        self.assertEqual(self.report("verify", ARCHIVE, status=3)["verdict"], "unproven")
        self.agentaudit(*MOVE)
        self.assertEqual(self.report("verify", ARCHIVE)["contents"], 22)
        self.assertEqual(self.report("verify")["contents"], 22)

    def test_reconstruct_fetches_only_what_it_needs(self) -> None:
        self.locked_bucket("audit-archive")
        self.record("large", *(noise(seed, 1 << 20) for seed in range(20)))
        self.agentaudit(*MOVE)
        meter = self.meter()
        self.assertIn("Dear Bob", self.agentaudit("reconstruct", "letters", "--store", ARCHIVE))
        self.assertLess(meter.down, 1 << 20, "that is more than one frame of the pack")

    def test_with_the_server_away_the_store_is_unproven_and_still_records(self) -> None:
        self.locked_bucket("audit-archive")
        self.agentaudit(*MOVE)
        self.server.kill()
        self.assertEqual(self.findings("verify", status=3), {"out-of-reach"})
        self.agentaudit("reconstruct", "letters", status=2)
        self.assertIn(f"moved to {ARCHIVE}", self.stderr)
        meter = self.meter()
        self.record("recent", "Dear Eve")
        self.assertEqual(self.report("reconstruct", "recent")["integrity"], "sealed")
        self.assertIn("letters", self.agentaudit("runs"))
        self.assertEqual(meter.up, 0)

    def test_erasure_and_retention_delete_old_versions(self) -> None:
        self.locked_bucket("audit-archive", mode=None)
        self.use_policies("Archive", "Remove")
        self.agentaudit(*MOVE)
        [before] = self.versions("content.pack")
        self.assertEqual(self.report(*ERASE)["remnants"], [])
        [after] = self.versions("content.pack")
        self.assertNotEqual(before, after)
        self.assertEqual(self.report("verify", ARCHIVE)["erased_contents"], 1)
        self.agentaudit("rotate", "--keep-for", "0d")
        self.assertEqual([self.versions(end) for end in (".pack", ".zst", ".index")], [[]] * 3)
        self.assertEqual(self.report("verify", ARCHIVE)["expired_records"], 3)

    def test_erase_names_the_versions_that_object_lock_keeps(self) -> None:
        self.locked_bucket("audit-archive", mode="governance")
        self.use_policies("Archive", "Remove")
        self.agentaudit(*MOVE)
        [locked] = self.versions("content.pack")
        self.assertIn(locked, self.agentaudit(*ERASE[:-1], "--dry-run", status=1))
        remnants = self.report(*ERASE, status=1)["remnants"]
        [pack] = (remnant for remnant in remnants if remnant["object"].endswith("content.pack"))
        self.assertEqual(pack["version"], locked)
        self.assertRegex(pack["reason"], "Object Lock keeps it until .*, in governance mode")
        self.assertEqual(self.report("verify", ARCHIVE)["erased_contents"], 1)
        self.assertIn(locked, self.agentaudit("rotate"))

        self.server.mc("retention", "clear", "--recursive", "--versions", "s3/audit-archive")
        self.assertEqual(self.report("rotate")["remnants"], [])
        self.assertNotIn(locked, self.versions("content.pack"))

    def test_removals_that_a_policy_forbids_are_named(self) -> None:
        self.locked_bucket("audit-archive", mode=None)
        self.use_policies("Archive")
        self.agentaudit(*MOVE)
        self.assertRegex(self.agentaudit(*ERASE, status=1), "content.pack, version .*AccessDenied")
        self.assertRegex(self.agentaudit("rotate", "--keep-for", "0d", status=1), "zst: .*Denied")
