"""`run_sync` keeps one event loop for its runtime."""

import asyncio
import contextvars
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from sgr_core import Runtime, Toolset
from sgr_core.testing import call, say
from tests.support import PATIENCE

user = contextvars.ContextVar("user")


@pytest.fixture
def with_tool(config, model):
    """Gives a runtime whose agent calls one tool, and answers with its result."""

    def step(request):
        last = request["messages"][-1]
        return say(last["content"]) if last["role"] == "tool" else call("tool")

    def define(code):
        config.agents["a"] = {
            "base_class": "ToolCallingAgent",
            "tools": [{"name": "tool", "base_class": code}],
        }
        return Runtime(config)

    model.script.append(step)
    return define


def test_calls_share_a_loop_on_the_callers_thread(with_tool):
    seen = []

    async def tool():
        seen.append((asyncio.get_running_loop(), threading.current_thread()))

    with with_tool(tool) as runtime:
        runtime.run_sync("a", "Go.")
        runtime.run_sync("a", "Go.")
    assert seen[0] == seen[1] and seen[0][1] is threading.current_thread() and seen[0][0].is_closed()


def test_threads_run_at_once_each_with_its_context_variables(with_tool):
    everyone = asyncio.Barrier(4)

    async def tool():
        await asyncio.wait_for(everyone.wait(), PATIENCE)
        return user.get()

    def ask(name):
        user.set(name)
        return runtime.run_sync("a", "Go.").answer

    with with_tool(tool) as runtime, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, "abcdefgh")) == list("abcdefgh")


async def test_inside_a_running_loop_as_in_a_notebook(with_tool):
    async with with_tool(lambda: user.get()) as runtime:
        for name in "ab":
            user.set(name)
            assert runtime.run_sync("a", "Go.").answer == name


@pytest.mark.parametrize("turns", [0, 0.5, 1, 1.5, 2, 2.5, 3])
async def test_closing_while_the_last_call_still_runs_the_loop(with_tool, turns):
    turn = 0.01

    async def tool():
        slow_down()

    def slow_down():
        """Make every later turn of the loop slow, so that the test chooses the turn in which it closes."""
        time.sleep(turn)
        asyncio.get_running_loop().call_soon(slow_down)

    async with with_tool(tool) as runtime:
        assert runtime.run_sync("a", "Go.").status == "completed"
        await asyncio.sleep(turns * turn)


@pytest.mark.parametrize("is_async", [False, True])
def test_a_tool_may_call_run_sync(with_tool, is_async):
    def tool():
        if user.get(None):
            return "inner"
        user.set("inside")
        return runtime.run_sync("a", "Go.").answer

    async def async_tool():
        return tool()

    with with_tool(async_tool if is_async else tool) as runtime:
        assert runtime.run_sync("a", "Go.").answer == "inner"


def test_an_interrupt_stops_the_run_and_the_runtime_goes_on(with_tool):
    calls = []

    async def tool():
        calls.append("called")
        if len(calls) == 1:
            os.kill(os.getpid(), signal.SIGINT)
            try:
                await asyncio.sleep(PATIENCE)
            finally:
                calls.append("stopped")
        return "done"

    tool.idempotent = True
    with with_tool(tool) as runtime:
        with pytest.raises(KeyboardInterrupt):
            runtime.run_sync("a", "Go.", run_id="r")
        assert calls == ["called", "stopped"]
        assert runtime.run_sync("a", "Go.", run_id="r").answer == "done"


def test_a_toolset_stays_open_until_the_runtime_is_dropped(config, model):
    seen = []

    class Pool(Toolset, register=False):
        async def open(self):
            seen.append("open")

        async def close(self):
            seen.append("close")

    config.agents["a"] = {"tools": [Pool]}
    model.script += [say("1"), say("2")]
    runtime = Runtime(config)
    assert [runtime.run_sync("a", "Go.").answer for _ in "12"] == ["1", "2"] and seen == ["open"]
    del runtime
    assert seen == ["open", "close"]
