"""Headers for each user, and OAuth. No credential is stored with a run."""

import asyncio
import json
import sys
from pathlib import Path

import pytest

from sgr_core import Config, ConfigError, Runtime
from sgr_core.testing import call, say
from tests.mcp_client.servers import effects, served
from tests.support import last_message, sgr, stored_bytes

VAULT = """
TOKENS = {"ann": "tok-4f9a77c1e2", "bob": "tok-81bd03aa95", "cat": "tok-c0e5519d3b"}

def token(context):
    return f"Bearer {TOKENS[context.resource_id]}"
"""


def write_agent(project, server, **files):
    agent = {"base_class": "ToolCallingAgent", "mcpServers": {"desk": server}}
    project(agents_yaml=json.dumps({"agents": {"a": agent}}), **files)


def loaded():
    config = Config.from_yaml("config.yaml")
    config.definitions_from_yaml("agents.yaml")
    return config


@pytest.mark.parametrize("kind", ["http", "older-http"])
async def test_each_user_has_their_own_credentials(project, model, kind):
    def reply(request):
        last = request["messages"][-1]
        return say(last["content"]) if last["role"] == "tool" else call("whoami")

    with served(kind, "desk") as server:
        headers = {"Authorization": {"function": "vault.token"}, "X-Org": "org-{context.org}"}
        write_agent(project, server | {"headers": headers, "max_connections": 2}, vault_py=VAULT)
        model.script += [reply]
        users = ["ann", "bob", "cat"] * 2
        async with Runtime(loaded()) as runtime:
            runs = [runtime.run("a", "Go.", resource_id=user, context={"org": user}) for user in users]
            answers = [result.answer for result in await asyncio.gather(*runs)]
            assert answers == [f"org-{user} with ***" for user in users]
            assert sorted(effects()) == sorted(["tok-4f9a77c1e2", "tok-81bd03aa95", "tok-c0e5519d3b"] * 2)
            for user, context, why in (
                ("ann", {}, "needs 'org' in the run's context"),
                ("ann", {"org": "a\r\nX-Admin: 1"}, "not printable ASCII"),
                ("eve", {"org": "a"}, "raised KeyError"),
            ):
                assert why in (await runtime.run("a", "Go.", resource_id=user, context=context)).error
            model.script[:] = [call("book", city="Oslo"), call("whoami"), say("DONE")]
            waiting = await runtime.run("a", "Go.", resource_id="bob", context={"org": "b"})

        # The stored definition serves, since the agent has changed meanwhile.
        (config := loaded()).agents["a"].description = "Changed."
        async with Runtime(config) as runtime:
            result = await runtime.resume(
                waiting.run_id, answers={waiting.pending[0].id: "row: 1\nwindow: y"}
            )
        assert (result.answer, effects()[-1]) == ("DONE", "tok-81bd03aa95")
    assert b"tok-" not in stored_bytes() and "tok-" not in json.dumps(model.requests)


@pytest.mark.parametrize(
    ("server", "why"),
    [
        ({"headers": {"Authorization": "Bearer {context.user}"}}, "stored with the run"),
        ({"headers": {"X-Who": "{context.user.token}"}}, "stored with the run"),
        ({"auth": "{context.user}"}, "stored with the run"),
        ({"oauth": {"scopes": ["read"]}}, "needs `auth: oauth`"),
        ({"auth": "oauth", "oauth": {"client_id": "me"}}, "needs the `issuer`"),
        ({"auth": "oauth", "url": None, "command": "x"}, "only with a `url`"),
    ],
)
def test_credentials_that_cannot_work_are_refused(server, why):
    with pytest.raises(ConfigError, match=why):
        Config(mcp={"mcpServers": {"desk": {"url": "http://127.0.0.1/mcp"} | server}})


async def test_oauth_from_signing_in_to_a_revoked_token(project, model, folder, monkeypatch):
    browser = folder / "browser"
    browser.write_text(
        f"#!{sys.executable}\nimport sys, urllib.request\nurllib.request.urlopen(sys.argv[1])\n"
    )
    browser.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(browser))
    monkeypatch.setenv("XDG_STATE_HOME", str(folder / "state"))

    def revoke(kind):
        for token in Path().glob(f"{kind}-*"):
            token.unlink()

    with served("oauth", "desk") as server:
        write_agent(project, server | {"auth": "oauth"})
        async with Runtime(loaded()) as runtime:
            assert "run `sgr tools login desk`" in (await runtime.run("a", "Go.", run_id="r")).error
            done = await asyncio.to_thread(sgr, "tools", "login", "desk")
            assert done.stdout == "Signed in to desk.\n", done.stderr
            model.script += [call("whoami"), say("DONE")] * 2
            assert (await runtime.resume("r")).answer == "DONE" and last_message(model) == "None with ***"

            revoke("access")
            assert (await runtime.run("a", "Go.")).answer == "DONE"
            assert len(set(effects())) == 2  # the token was renewed

            revoke("access")
            revoke("refresh")
            model.script += [call("whoami"), say("DONE")]
            result = await runtime.run("a", "Go.")
            assert not result.pending and "sgr tools login" in (result.error or last_message(model))
    assert not any(token.encode() in stored_bytes() for token in effects())
    assert not (folder / "state/sgr-core/oauth.sqlite3").stat().st_mode & 0o077
