"""Values of one request, and threads."""

import pytest

from sgr_core import AgentContext, NotFound, Runtime
from sgr_core.testing import call, say
from tests.support import last_message


def whoami(context: AgentContext) -> str:
    return f"{context['org']} {context.resource_id} {context.thread_id}"


def said(request):
    return [message["content"] for message in request["messages"][1:]]


async def test_context_reaches_prompts_and_the_tools_of_children(runtime, model, config, caplog):
    config.agents["a"] = {
        "prompts": {"system": "Help {context.org}. {other} {{context.org}}"},
        "agents": ["b"],
    }
    config.agents["b"] = {"tools": [whoami]}
    model.script = [call("agent_b", task="who?"), call("whoami"), say("x"), say("y")]
    await runtime.run("a", "go", context={"org": "{today}"}, resource_id="me", thread_id="t")
    assert model.requests[0]["messages"][0]["content"].startswith("Help {today}. {other} {context.org}")
    assert said(model.requests[2])[-1].endswith("{today} me t")
    assert not caplog.text
    model.script = [say("z")]
    assert (await runtime.run("a", "go")).answer == "z" and "keep {context.org} as typed" in caplog.text


async def test_model_system_and_tools_can_be_functions_and_are_pinned(runtime, model, config):
    def secret() -> str:
        return "42"

    choices = ["big", "changed"]
    config.agents["a"] = {
        "llm": {"model": lambda context: choices[0]},
        "prompts": {"system": lambda context: f"Help {context['org']}."},
        "tools": lambda context: ["clarification", *[secret] * context["admin"]],
    }
    model.script = [
        call("clarification", questions=["?"]),
        call("secret"),
        say("x"),
        call("secret"),
        say("y"),
    ]
    waiting = await runtime.run("a", "go", context={"org": "{context.admin}", "admin": True})
    choices.pop(0)
    async with Runtime(config) as later:
        await later.resume(waiting.run_id, answers={waiting.pending[0].id: "!"})
    assert model.requests[-1]["model"] == "big" and last_message(model).endswith("42")
    assert model.requests[-1]["messages"][0]["content"].startswith("Help {context.admin}.")
    await runtime.run("a", "go", context={"org": "x", "admin": False})
    assert model.requests[-1]["model"] == "changed" and "no tool 'secret'" in last_message(model)


async def test_a_run_overrides_model_sampling_and_system_for_itself_alone(runtime, model):
    model.script = [say("1"), say("2")]
    await runtime.run("assistant", "go", model="other", temperature=0, top_p=0.5, system="Be brief.")
    await runtime.run("assistant", "go")
    seen = [
        (r["model"], r["temperature"], r.get("top_p"), "Be brief." in r["messages"][0]["content"])
        for r in model.requests
    ]
    assert seen == [("other", 0, 0.5, True), ("scripted", 0.4, None, False)]


async def test_a_thread_remembers_within_its_window(runtime, model, config):
    config.memory.window = 5
    model.script = [say(f"a{n}") for n in range(5)]
    for n in range(4):
        await runtime.run("assistant", f"q{n}", thread_id="t")
    await runtime.run("assistant", "q4", thread_id="other")
    assert said(model.requests[3]) == ["q1", "a1", "q2", "a2", "q3"] and said(model.requests[4]) == ["q4"]


async def test_one_owner_never_reads_anothers(runtime, model):
    model.script = [say("secret"), say("2"), say("3")]
    await runtime.run("assistant", "mine", thread_id="t", resource_id="ann", run_id="r")
    for owner in ("bob", None):
        await runtime.run("assistant", "whose?", thread_id="t", resource_id=owner)
        assert said(model.requests[-1]) == ["whose?"]
    for door in (runtime.result, runtime.events, runtime.resume, runtime.cancel, runtime.fork):
        with pytest.raises(NotFound):
            await door("r", resource_id="bob")
    with pytest.raises(NotFound):
        await runtime.run("assistant", "mine", thread_id="t", resource_id="bob", run_id="r")
    assert [run.run_id for run in await runtime.list_runs(resource_id="ann")] == ["r"]


class Notebook:
    saved = []

    def load(self, thread_id, resource_id, limit):
        return [
            {"role": "user", "content": f"{thread_id} of {resource_id}"},
            {"role": "assistant", "content": "ok"},
        ]

    async def save(self, thread_id, resource_id, run_id, messages):
        self.saved.append((run_id, [message["content"] for message in messages]))


@pytest.mark.parametrize("in_config", [True, False])
async def test_memory_can_be_replaced(model, config, in_config):
    Notebook.saved.clear()
    config.memory.base_class = Notebook if in_config else None
    model.script = [say("a")]
    async with Runtime(config, memory=None if in_config else Notebook()) as runtime:
        await runtime.run("assistant", "q", thread_id="t", resource_id="ann", run_id="r")
    assert said(model.requests[0]) == ["t of ann", "ok", "q"] and Notebook.saved == [("r", ["q", "a"])]
