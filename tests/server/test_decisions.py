"""Who may decide, what is recorded of it, and who may erase it."""

import pytest

from sgr_core import AgentDefinition
from sgr_core.testing import call, say, together
from tests.server.serving import KEYS, key
from tests.support import stored_bytes

RUN, CHAT = "/agents/desk/run", "/v1/chat/completions"


@pytest.fixture(autouse=True)
def done(config, keys):
    done = []

    def cancel_order() -> str:
        """Cancel the order."""
        done.append("cancel_order")
        return "cancelled"

    def pay_out(context) -> str:
        """Pay."""
        done.append(f"pay_out {context.get('plan')}")
        return "paid"

    own = {"approval": "required", "approver": "owner"}
    tools = [
        {"name": "cancel_order", "base_class": cancel_order, "policy": own},
        {"name": "pay_out", "base_class": pay_out, "policy": {"approval": "required"}},
    ]
    config.agents["desk"] = AgentDefinition("desk", base_class="ToolCallingAgent", tools=tools)
    return done


async def waiting(http, model):
    model.script += [together(call("cancel_order"), call("pay_out")), say("Done.")]
    result = (await http.post(RUN, json={"prompt": "Go", "run_id": "r"}, headers=key("acme"))).json()
    return [item["id"] for item in result["pending"]]


async def decide(http, who, pending_id, approved):
    body = {"approvals": {pending_id: approved}}
    return await http.post("/runs/acme:r/resume", json=body, headers=key(who))


async def test_an_owner_decides_only_what_the_tool_allows_and_each_decision_names_its_key(
    http, model, config, runtime, done
):
    config.server.api_keys = [KEYS[0] | {"name": "Support desk"}, *KEYS[1:]]
    own, other = await waiting(http, model)
    for who, pending_id, status in [("acme", other, 403), ("zeta", own, 404), ("viewer", own, 403)]:
        assert (await decide(http, who, pending_id, True)).status_code == status
    assert (await decide(http, "acme", own, True)).json()["status"] == "waiting"
    assert (await decide(http, "admin", other, False)).json()["answer"] == "Done."
    deciders = [event.by for event in await runtime.events("acme:r") if event.type == "decided"]
    assert (done, deciders) == (["cancel_order"], ["key 3 (client for acme)", "Support desk"])


async def test_a_contrary_late_decision_gets_409(http, model):
    own, _ = await waiting(http, model)
    assert [(await decide(http, "acme", own, False)).status_code for _ in range(2)] == [200, 200]
    body = {"run_id": "r", "approvals": {own: True}}
    for late in (
        await decide(http, "admin", own, True),
        await http.post(RUN, json=body, headers=key("acme")),
    ):
        assert late.status_code == 409 and "denied already by key 3" in late.text


async def test_in_a_chat_an_owners_yes_covers_only_their_calls(http, model, done):
    model.script += [together(call("cancel_order"), call("pay_out"))]
    messages = [{"role": "user", "content": "Go"}]

    async def reply():
        sent = await http.post(CHAT, json={"model": "desk", "messages": messages}, headers=key("acme"))
        messages.extend([sent.json()["choices"][0]["message"], {"role": "user", "content": "yes"}])
        return messages[-2]["content"]

    assert "Reply yes or no to cancel_order. An administrator" in await reply()
    assert "An administrator has to decide" in await reply() and done == ["cancel_order"]


async def test_a_fork_takes_the_keys_present_context(http, model, config, runtime):
    model.script += [lambda _: say("Done.")]
    config.server.api_keys = [KEYS[2] | {"context": {"plan": "pro"}}]
    await http.post(RUN, json={"prompt": "Go", "run_id": "r", "context": {"a": 1}}, headers=key("acme"))
    config.server.api_keys = [KEYS[2] | {"context": {"plan": "free"}}]
    fork = (await http.post("/runs/r/fork", headers=key("acme"))).json()
    assert (await runtime.events(fork["run_id"]))[0].context == {"a": 1, "plan": "free"}


async def test_an_admin_deletes_a_run_or_all_of_an_owners(http, model, config):
    model.script += [lambda _: say("Done.")]
    config.server.api_keys = [*KEYS, {"key": "boss-key", "role": "admin", "resource_id": "zeta"}]
    for who, name in [("acme", "first"), ("acme", "second"), ("zeta", "third")]:
        body = {"prompt": f"text-of-{name}", "run_id": name, "thread_id": "t"}
        await http.post(RUN, json=body, headers=key(who))
    for who, path, status in [
        ("acme", "/runs/first", 403),
        ("acme", "/resources/acme", 403),
        ("boss", "/runs/acme:first", 404),
        ("boss", "/resources/acme", 403),
        ("admin", "/runs/acme:first", 200),
        ("admin", "/runs/acme:first", 404),
    ]:
        assert (await http.delete(path, headers=key(who))).status_code == status, (who, path)
    assert b"text-of-first" not in stored_bytes()
    assert (await http.delete("/resources/acme", headers=key("admin"))).json() == {"deleted": 1}
    assert b"text-of-second" not in stored_bytes() and b"text-of-third" in stored_bytes()
