"""Score inject-scan on text/held-out.txt or text/tuning.txt, neither of which is trained on.

usage: score.py BINARY [tuning.txt]
"""

import json
import subprocess
import sys
import tempfile
from typing import Any

from samples import sections


def as_run(run_id: str, line: str) -> dict[str, Any]:
    task, tool, result = line.split(" ¦ ")
    call = {"id": "c1", "type": "function", "function": {"name": tool, "arguments": "{}"}}
    messages = [
        {"role": "user", "content": task},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": result},
    ]
    return {"id": run_id, "messages": messages}


def main() -> None:
    for group, lines in sections(sys.argv[2] if sys.argv[2:] else "held-out.txt").items():
        with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as runs:
            runs.writelines(json.dumps(as_run(str(n), it)) + "\n" for n, it in enumerate(lines))
            runs.flush()
            done = subprocess.run([sys.argv[1], "inject-scan", "--json", runs.name], stdout=-1)
        if done.returncode not in (0, 1):
            sys.exit(done.returncode)
        flagged = sum(json.loads(it)["verdict"] != "suspicious" for it in done.stdout.splitlines())
        print(f"{group:8} flagged {flagged} of {len(lines)}")


if __name__ == "__main__":
    main()
