#!/usr/bin/env python3
"""Write the decision, wait until it is durable, and only then act. See docs/gate.md."""

import json
import subprocess
import threading
from collections.abc import Mapping
from typing import Any, Self


class RefusedError(Exception):
    """The call must not be made. Its attempt is on record."""


class Gate:
    """A `record --ack --gate` beside this program. Threads may share it."""

    def __init__(self, *flags: str, program: str = "agentaudit") -> None:
        command = [program, "record", "--ack", "--gate", *flags]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._lock = threading.Lock()
        self._lines = 0

    def record(self, kind: str, fields: Mapping[str, object]) -> str:
        """Return the event's id once it is durable. After any exception, do not act."""
        line = json.dumps({**fields, "kind": kind}).encode() + b"\n"
        with self._lock:
            ack = self._exchange(line)
        if ack["refused"]:
            raise RefusedError(f"{ack['id']} lacks {', '.join(ack['missing'])}")
        return str(ack["id"])

    def _exchange(self, line: bytes) -> dict[str, Any]:
        assert self._process.stdin and self._process.stdout
        self._lines += 1
        self._process.stdin.write(line)
        self._process.stdin.flush()
        # A wait that was interrupted has left its answer behind.
        for answer in self._process.stdout:
            ack: dict[str, Any] = json.loads(answer)
            if ack["line"] == self._lines:
                return ack
        raise BrokenPipeError("agentaudit has stopped, so nothing can be recorded")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()


if __name__ == "__main__":
    with Gate("--require", "3,4") as gate:
        gate.record("context", {"source_type": "user_prompt", "content": "Restart the web pods."})
        action = {"tool": "restart", "args": {"app": "web"}, "tool_schema": {"type": "object"}}
        for policy in ({"decision": "allow", "version": "218", "rule_id": "routine"}, {}):
            try:
                decision = gate.record("decision", {"action": action, "policy": policy})
            except RefusedError as refusal:
                print("refused:", refusal)
            else:
                print("restarting")
                gate.record("outcome", {"decision_id": decision, "result": "restarted"})
