"""Connections to real MCP servers: sharing, losing and closing them."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from sgr_core.testing import call, say, together
from tests.mcp_client.servers import define, effects, offered, served, stdio
from tests.support import PATIENCE, eventually, last_message

STDIO = stdio("shop")


def is_gone(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return False


@pytest.mark.parametrize("kind", ["stdio", "http", "older-http", "sse"])
async def test_a_server_through_its_whole_life(runtime, config, model, told, kind):
    with served(kind) as server:
        define(config, server, execution={"mcp_context_limit": 100})
        first = await told(call("whoami"))
        assert offered(model) == ["final_answer", "whoami", "total", "catalogue", "refuse", "pay", "look"]
        assert await told(together(*[call("whoami")] * 5)) == first
        assert kind != "stdio" or first.endswith(" acme")
        prices = [{"key": "a", "value": 1.5}, {"key": "b", "value": 2}]
        assert json.loads(await told(call("total", prices=prices, rounded=None))) == {
            "total": 3.5,
            "rounded": False,
        }
        assert "wrong arguments" in await told(call("total", prices=3))
        assert (await told(call("catalogue"))).startswith("x" * 75 + "\n[4900 characters were cut here;")
        assert "out of stock" in await told(call("refuse"))

        # Dying while idle costs no call.
        os.kill(pid := int(first.split()[0]), signal.SIGKILL)
        await eventually(lambda: is_gone(pid))
        assert int((await told(call("whoami"))).split()[0]) != pid

        # Dying in a call leaves it in doubt, until a person decides.
        model.script += [call("pay", mishap="die"), say("DONE")]
        result = await runtime.run("a", "Go.")
        assert [item.kind for item in result.pending] == ["in_doubt"] and effects() == ["pay-die"]
        result = await runtime.resume(result.run_id, approvals={result.pending[0].id: True})
        assert (result.answer, last_message(model), effects()) == ("DONE", "paid", ["pay-die"] * 2)
        await runtime.aclose()


async def test_picks_policies_and_hints(runtime, config, model, told):
    def whoami():
        return "my own"

    picks = [{"shop.pay": {"policy": {"timeout": 0.5, "on_interrupt": "fail"}}}, "shop.look", "shop.whoami"]
    define(config, STDIO, tools=[whoami, *picks, {"shop.refuse": {"policy": {"approval": "required"}}}])
    assert await told(call("look")) == "seen" and effects() == ["look"] * 2  # read-only, so it is repeated
    assert offered(model) == ["whoami", "final_answer", "pay", "look", "mcp_whoami", "refuse"]
    assert "outcome is unknown" in await told(call("pay", mishap="hang"))
    model.script.append(call("refuse"))
    assert (await runtime.run("a", "Go.")).pending[0].kind == "approval"
    pid = int((await told(call("mcp_whoami"))).split()[0])
    define(config, STDIO, tools=["shop.whoamy"])
    assert "did you mean 'whoami'?" in (await runtime.run("a", "Go.")).error
    await runtime.aclose()
    assert is_gone(pid)


async def test_a_frozen_server_is_replaced(runtime, config, told):
    define(config, STDIO | {"timeout": 2})
    first = await told(call("whoami"))
    os.kill(pid := int(first.split()[0]), signal.SIGSTOP)
    assert int((await told(call("whoami"))).split()[0]) != pid
    await runtime.aclose()
    assert is_gone(pid)


async def test_a_server_that_cannot_be_used_fails_the_run_by_name(runtime, config, model):
    with served("http") as server, socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for settings, why in (
            ({"command": "no-such-program"}, "no-such-program"),
            ({"command": "python server.py"}, "the rest goes in `args`"),
            ({"command": sys.executable, "args": ["-c", "pass"]}, "closed"),
            ({"url": f"http://127.0.0.1:{unused.getsockname()[1]}/mcp"}, "connect"),
            (server | {"headers": {}}, "HTTP 401"),
        ):
            define(config, settings)
            error = (await asyncio.wait_for(runtime.run("a", "Go."), PATIENCE)).error
            assert "cannot connect to the MCP server 'shop'" in error and why in error
    assert not model.requests


SCRIPT = """
from sgr_core import Config, Runtime

config = Config.from_yaml("config.yaml")
config.agents["a"] = {"mcp": {"mcpServers": {"shop": %r}}}
print(Runtime(config).run_sync("a", "Go.").answer)
"""


def test_a_script_leaves_no_server_and_no_noise(project, model):
    project(script_py=SCRIPT % STDIO)
    model.script += [call("whoami"), say("DONE")]
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, timeout=PATIENCE)
    assert (done.stdout, done.stderr) == ("DONE\n", "")
    assert is_gone(int(last_message(model).split()[3]))
