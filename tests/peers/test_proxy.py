"""The official Python client gets the same replies through the proxy as without it."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from home import Home
from mcp import Client, StdioServerParameters, types

PEERS = Path(os.environ["PEERS"])
EVERYTHING = [str(PEERS / "node_modules/.bin/mcp-server-everything"), "stdio"]
TIME = [str(PEERS / "bin/mcp-server-time"), "--local-timezone", "UTC"]
# What each call is given. None of these tools uses the network or the time of day.
EVERYTHING_CALLS: dict[str, dict[str, object]] = {
    "trigger-long-running-operation": {"duration": 0.5, "steps": 2},
    "echo": {"message": "héllo\nworld " * 20_000},
    "get-sum": {"a": "x", "b": 1},
    "get-tiny-image": {},
    "get-structured-content": {"location": "Chicago"},
    "get-resource-links": {"count": 2},
    "trigger-sampling-request": {"prompt": "Say hi"},
    "trigger-elicitation-request": {},
}
NOON = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
Script = Callable[[Client], Awaitable[list[Any]]]


async def sample(*_: object) -> types.CreateMessageResult:
    content = types.TextContent(type="text", text="hi")
    return types.CreateMessageResult(role="assistant", content=content, model="none")


async def elicit(*_: object) -> types.ElicitResult:
    return types.ElicitResult(action="accept", content={"name": "anyone"})


async def use_everything(client: Client) -> list[Any]:
    # The server adds tools just after the handshake.
    await asyncio.sleep(1)
    progress: list[float] = []

    async def note(done: float, *_: object) -> None:
        progress.append(done)

    tools, resources = await client.list_tools(), await client.list_resources()
    calls = (client.call_tool(*call, progress_callback=note) for call in EVERYTHING_CALLS.items())
    return [
        tools,
        resources,
        await asyncio.gather(*calls),
        await client.read_resource(str(resources.resources[0].uri)),
        await client.list_prompts(),
        await client.get_prompt("simple-prompt"),
        progress,
    ]


async def use_time(client: Client) -> list[Any]:
    return [
        client.protocol_version,
        await client.list_tools(),
        await client.call_tool("convert_time", NOON),
        await client.call_tool("get_current_time", {"timezone": "Nowhere/Land"}),
    ]


def proxied(server: list[str], run: str, *flags: str) -> list[str]:
    return ["agentaudit", "proxy", "--run-id", run, *flags, "--", *server]


class Proxy(Home):
    def replies(self, command: list[str], script: Script, mode: str = "auto") -> list[Any]:
        async def connect() -> list[Any]:
            async with Client(
                StdioServerParameters(command=command[0], args=command[1:], env=self.env),
                mode=mode,
                sampling_callback=sample,
                elicitation_callback=elicit,
                read_timeout_seconds=120,
            ) as client:
                return await script(client)

        return asyncio.run(connect())

    def check_calls(self, run: str, tools: list[str], errors: int) -> list[dict[str, Any]]:
        events = self.sealed_events(run)
        calls = [event for event in events if event["kind"] == "decision"]
        outcomes = [event for event in events if event["kind"] == "outcome"]
        self.assertCountEqual([call["action"]["tool"] for call in calls], tools)
        self.assertCountEqual([it["decision_id"] for it in outcomes], [it["id"] for it in calls])
        self.assertEqual(sum("error" in outcome for outcome in outcomes), errors)
        for call in calls:
            self.assertEqual(self.report("reconstruct", call["id"])["unanswered"], [1, 2, 4, 5, 6])
        return events

    def test_server_everything(self) -> None:
        direct = self.replies(EVERYTHING, use_everything)
        self.assertEqual(direct[-1], [1, 2])
        for run, *flags in (["plain"], ["gated", "--gate", "--require", "3,7,8"]):
            with self.subTest(run):
                through = self.replies(proxied(EVERYTHING, run, *flags), use_everything)
                self.assertEqual(through, direct)
                events = self.check_calls(run, list(EVERYTHING_CALLS), errors=1)
                sources = {event["source_type"] for event in events if event["kind"] == "context"}
                expected = {"mcp_instructions", "tool_listing", "listing", "document", "mcp_prompt"}
                self.assertEqual(sources, expected)

    def test_server_time_in_both_eras(self) -> None:
        for mode, version in (("auto", "2026-07-28"), ("legacy", "2025-11-25")):
            with self.subTest(mode):
                through = self.replies(proxied(TIME, mode), use_time, mode)
                self.assertEqual(through, self.replies(TIME, use_time, mode))
                self.assertEqual(through[0], version)
                self.check_calls(mode, ["convert_time", "get_current_time"], errors=1)

    def test_the_client_takes_a_refusal_for_a_tool_error(self) -> None:
        for mode in ("auto", "legacy"):
            with self.subTest(mode):
                gated = proxied(TIME, mode, "--gate", "--require", "4", "--tools", "convert_*")
                _, _, refused, passed = self.replies(gated, use_time, mode)
                self.assertTrue(refused.is_error)
                self.assertIn("policy.rule_id", refused.content[0].text)
                self.assertIn("Nowhere", passed.content[0].text)

    def test_our_settings_do_not_reach_the_server(self) -> None:
        async def environment(client: Client) -> list[Any]:
            return list((await client.call_tool("get-env", {})).content)

        self.assertIn("AGENTAUDIT_STORE", self.replies(EVERYTHING, environment)[0].text)
        through = self.replies(proxied(EVERYTHING, "r"), environment)[0].text
        self.assertIn("HOME", through)
        self.assertNotIn("AGENTAUDIT", through)
