import asyncio
import os

from mcp import Client, StdioServerParameters

from tests.frontends.command_line import TRACEFIX
from tests.made_up import SHAPES, traceback


def test_the_official_client_searches_and_reads(small_index):
    args = [*TRACEFIX[1:], "mcp", "--no-guide", "--index", str(small_index)]

    async def converse():
        async with Client(
            StdioServerParameters(command=TRACEFIX[0], args=args, env=dict(os.environ))
        ) as client:
            tools = (await client.list_tools()).tools
            assert {tool.name: tool.annotations.read_only_hint for tool in tools} == {
                "search": True,
                "show": True,
            }

            found = await client.call_tool("search", {"text": traceback(SHAPES), "k": 2})
            assert "nn.Linear(800, 10)" in found.content[0].text
            best, _ = found.structured_content["hits"]
            assert best["thread_id"] == "forum.example.org/1"

            whole = await client.call_tool("show", {"thread_id": best["url"]})
            assert "28 pixel images" in whole.content[0].text

            missed = await client.call_tool("search", {"text": "hello"})
            assert not missed.is_error and not missed.structured_content["found"]

            unknown = await client.call_tool("show", {"thread_id": "forum.example.org/404"})
            assert unknown.is_error and "no thread forum.example.org/404" in unknown.content[0].text
            assert (await client.call_tool("search", {"text": SHAPES, "k": 0})).is_error

    asyncio.run(converse())
