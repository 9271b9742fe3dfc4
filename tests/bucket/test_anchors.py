"""Anchors in a bucket with Object Lock."""

import shutil
import subprocess

from rig import Rig

ANCHORS = "s3://audit-anchors/db-3"
VERIFY = ("verify", "--anchor", ANCHORS)


class Anchors(Rig):
    def setUp(self) -> None:
        super().setUp()
        self.locked_bucket("audit-anchors")
        self.record("early", "one")

    def anchor(self) -> str:
        """Returns the new object's name for `mc`."""
        [address] = self.report("seal", "--anchor", ANCHORS)["anchors"]
        return str(address).replace("s3://", "s3/")

    def roll_back(self) -> tuple[str, str]:
        """Takes back an anchored run, and returns the anchors from before and after it."""
        before = self.anchor()
        shutil.copytree(self.store, self.folder / "before")
        self.record("regretted", "two")
        after = self.anchor()
        self.assertEqual(self.report(*VERIFY)["anchors"], 2)
        shutil.rmtree(self.store)
        shutil.rmtree(self.folder / "recorder/.local/state")
        (self.folder / "before").rename(self.store)
        return before, after

    def test_a_rollback_and_a_rewrite_by_the_keys_holder_are_caught(self) -> None:
        self.roll_back()
        self.assertEqual(self.findings(*VERIFY, status=1), {"anchor-mismatch"})
        self.record("harmless", "three", "four")
        self.agentaudit("verify")
        self.assertEqual(self.findings(*VERIFY, status=1), {"anchor-mismatch"})

    def test_neither_a_delete_marker_nor_an_overwrite_hides_an_anchor(self) -> None:
        before, after = self.roll_back()
        self.server.mc("rm", after)
        self.assertEqual(len(self.server.mc("ls", "s3/audit-anchors/db-3/").splitlines()), 1)
        self.assertEqual(self.findings(*VERIFY, status=1), {"anchor-mismatch"})
        self.server.mc("cp", before, after)
        self.assertEqual(self.findings(*VERIFY, status=1), {"anchor-mismatch"})

    def test_the_manuals_policies_are_enough_and_no_more(self) -> None:
        self.use_policies("Anchor")
        anchor = self.anchor()
        with self.assertRaises(subprocess.CalledProcessError):
            self.server.mc("rm", anchor, user=self.account)
        self.use_policies("Read")
        self.assertEqual(self.report(*VERIFY, "--max-age", "1h")["anchors"], 1)
        self.record("later", "two")
        self.agentaudit("seal", "--anchor", ANCHORS, status=2)
        self.assertIn("AccessDenied", self.stderr)

    def test_more_anchors_than_one_listing_holds_are_all_read(self) -> None:
        checkpoint = self.agentaudit("seal")
        (many := self.folder / "db-3").mkdir()
        for number in range(1005):
            (many / f"copy {number}&.checkpoint").write_text(checkpoint)
        self.server.mc("cp", "--recursive", many, "s3/audit-anchors")
        self.assertEqual(self.report(*VERIFY)["anchors"], 1005)

    def test_a_bucket_without_versions_works_too(self) -> None:
        self.server.mc("mb", "s3/plain")
        self.agentaudit("seal", "--anchor", "s3://plain")
        self.assertEqual(self.report("verify", "--anchor", "s3://plain")["anchors"], 1)

    def test_a_failed_anchor_is_a_failed_command(self) -> None:
        self.agentaudit("seal", "--anchor", "s3://misspelt/db-3", status=2)
        self.assertIn("NoSuchBucket", self.stderr)
        self.server.kill()
        self.agentaudit("seal", "--anchor", ANCHORS, status=2)
        self.assertIn("check that the server is up", self.stderr)
        self.agentaudit(*VERIFY, status=2)
