"""The gate's clients in examples/."""

import sys
from pathlib import Path

from home import Home

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
PYTHON, NODE = EXAMPLES / "gate_client.py", EXAMPLES / "gate_client.mjs"
DEMONSTRATIONS = [(sys.executable, PYTHON), ("node", NODE)]
OVERLAPPING = {
    (sys.executable, "-c"): f"""
import runpy
from concurrent.futures import ThreadPoolExecutor
with runpy.run_path("{PYTHON}")["Gate"]() as gate, ThreadPoolExecutor(8) as pool:
    print(*pool.map(lambda n: gate.record("context", dict(id=n, content="é\\n" * 9999)), range(50)))
""",
    ("node", "--input-type=module", "-e"): f"""
const gate = new (await import("{NODE}")).Gate();
const record = (_, id) => gate.record("context", {{ id, content: "é\\n".repeat(9999) }});
console.log(...(await Promise.all(Array.from({{ length: 50 }}, record))));
await gate.close();
""",
}


class Clients(Home):
    def test_a_client_acts_only_on_what_the_gate_passed(self) -> None:
        for command in DEMONSTRATIONS:
            with self.subTest(command):
                acted, refused = self.start(*command).stdout.splitlines()
                self.assertEqual(acted, "restarting")
                self.assertRegex(refused, r"^refused: \w+ lacks policy.decision, policy.version")
                kinds = [event["kind"] for event in self.sealed_events("last")]
                self.assertEqual(kinds, ["context", "decision", "outcome", "decision"])

    def test_a_client_does_not_act_without_a_recorder(self) -> None:
        for fault in ((self.folder / "store").touch, (self.folder / "agentaudit").unlink):
            fault()
            for command in DEMONSTRATIONS:
                with self.subTest(command):
                    done = self.start(*command)
                    self.assertEqual((done.returncode, done.stdout), (1, ""))

    def test_overlapping_calls_each_get_their_own_answer(self) -> None:
        for command, script in OVERLAPPING.items():
            with self.subTest(command):
                done = self.start(*command, script)
                self.assertEqual(done.stdout.split(), [str(n) for n in range(50)], done.stderr)
