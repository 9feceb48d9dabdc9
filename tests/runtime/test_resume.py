"""The same run id is the same run: nothing that was recorded is produced again."""

import asyncio

import pytest

from sgr_core import AgentContext, Config, ConfigError, Conflict, NotFound, Runtime, UsageError
from sgr_core.testing import Reply, call, error, say
from tests.support import EVERY_API, eventually, last_message

effects = []


def pay(order: str) -> str:
    effects.append(order)
    return f"paid {order}"


@pytest.fixture(autouse=True)
def agent(config):
    effects.clear()
    config.agents["a"] = {"tools": [pay, "clarification"], "prompts": {"system": "OLD PROMPT"}}


@EVERY_API
async def test_a_finished_run_is_returned_without_a_model_call(runtime, model, config):
    model.script = [call("pay", order="A"), say("done")]
    first = await runtime.run("a", "go", run_id="r")
    async with Runtime(config) as other:
        assert await other.run("a", "go", run_id="r") == first == await other.resume("r")
    assert (first.status, first.answer, first.usage.total_tokens) == ("completed", "done", 240)
    assert (effects, len(model.requests)) == (["A"], 2)


@pytest.mark.parametrize(
    "other", [{"prompt": "stop"}, {"thread_id": "t"}, {"context": {"org": "x"}}, {"agent": "b"}]
)
async def test_the_same_id_with_other_input_is_refused(runtime, model, config, other):
    config.agents["b"] = {}
    model.script = [say("done")]
    await runtime.run("a", "go", run_id="r")
    with pytest.raises(Conflict, match="different input"):
        await runtime.run(**{"agent": "a", "prompt": "go", "run_id": "r"} | other)


@pytest.mark.parametrize(
    "request_",
    [
        {"prompt": " "},
        {"prompt": None},
        {"prompt": None, "messages": [{"content": "no role"}]},
        {"messages": [{"role": "user", "content": "and a prompt"}]},
        {"run_id": "a/b"},
        {"run_id": "a~b"},
        {"run_id": "x" * 201},
        {"thread_id": "a\0b"},
        {"context": {"socket": object()}},
        {"temperature": 9},
        {"approvals": {"nothing": True}},
        {"agent": "missing"},
    ],
)
async def test_a_malformed_request_stores_nothing(runtime, request_):
    with pytest.raises(UsageError):
        await runtime.run(**{"agent": "a", "prompt": "go"} | request_)
    assert await runtime.list_runs() == []


async def test_a_misspelt_option_is_named(runtime):
    with pytest.raises(TypeError, match="did you mean 'run_id'"):
        await runtime.run("a", "go", runid="r")


@EVERY_API
async def test_a_failed_run_goes_on_from_where_it_stopped(runtime, model):
    model.script = [call("pay", order="A"), error(401, "Incorrect API key")]
    failed = await runtime.run("a", "go", run_id="r")
    assert (failed.status, failed.answer) == ("failed", None) and "Incorrect API key" in failed.error
    model.script = [say("done")]
    assert (await runtime.resume("r")).answer == "done"
    assert effects == ["A"] and "paid A" in last_message(model)


@EVERY_API
async def test_a_run_of_errors_gets_a_fresh_start_on_resume(runtime, model, config):
    config.execution.max_errors = 2
    model.script = [call("nothing"), call("nothing"), call("nothing"), say("done")]
    assert "max_errors" in (await runtime.run("a", "go", run_id="r")).error
    assert (await runtime.resume("r")).answer == "done"


async def test_an_agent_that_gives_up_is_no_success(runtime, model):
    model.script = [call("final_answer", answer="no such order", status="failed"), say("found it")]
    result = await runtime.run("a", "go", run_id="r")
    assert (result.status, result.answer, result.error) == (
        "failed",
        None,
        "the agent gave up: no such order",
    )
    assert (await runtime.resume("r")).answer == "found it"


@EVERY_API
async def test_a_run_finishes_on_the_definition_that_it_started_with(runtime, model, config):
    model.script = [call("clarification", questions=["Which?"]), call("pay", order="B"), say("done")]
    waiting = await runtime.run("a", "go", run_id="r")
    assert [(item.kind, item.question) for item in waiting.pending] == [("clarification", "Which?")]
    config.agents["a"].prompts.system_prompt_str = "NEW PROMPT"
    config.agents["a"].llm.model = "newer"
    async with Runtime(config) as later:
        assert (await later.resume("r", answers={waiting.pending[0].id: "order B"})).answer == "done"
    assert (
        model.requests[-1]["model"] == "scripted"
        and "OLD PROMPT" in model.requests[-1]["messages"][0]["content"]
    )
    assert "order B" in model.requests[1]["messages"][-1]["content"]


async def test_code_that_is_gone_is_named_and_the_run_is_left_as_it_was(runtime, model, config):
    def fleeting() -> str:
        return "x"

    config.agents["b"] = {"tools": [fleeting, "clarification"]}
    model.script = [call("clarification", questions=["Which?"])]
    waiting = await runtime.run("b", "go", run_id="r")
    async with Runtime(Config(llm=model.llm)) as other:
        with pytest.raises(ConfigError, match="fleeting is gone"):
            await other.resume("r", answers={waiting.pending[0].id: "that"})
        assert await other.result("r") == waiting


async def test_callers_of_one_id_share_one_run(runtime, model, config):
    model.script = [Reply([("pay", {"order": "A"})], delay=0.2), say("done")]
    async with Runtime(config) as other:
        results = await asyncio.gather(*(each.run("a", "go", run_id="r") for each in [runtime, other] * 4))
    assert {result.answer for result in results} == {"done"}
    assert (effects, len(model.requests)) == (["A"], 2)


async def test_a_run_outlives_its_caller(runtime, model):
    model.script = [Reply([("pay", {"order": "A"})], delay=0.1), say("done")]
    caller = asyncio.create_task(runtime.run("a", "go", run_id="r"))
    await eventually(lambda: model.requests)
    caller.cancel()
    await eventually(lambda: len(model.requests) == 2)
    assert (await runtime.resume("r")).answer == "done"


@EVERY_API
async def test_an_attached_caller_takes_over_when_the_owner_leaves(runtime, model, config):
    model.script = [call("pay", order="A"), Reply(text="never", delay=60), say("done")]
    async with Runtime(config) as owner:
        await anext(owner.stream("a", "go", run_id="r"))
        await eventually(lambda: len(model.requests) == 2)
        attached = asyncio.create_task(runtime.run("a", "go", run_id="r"))
        await asyncio.sleep(0.1)
    assert ((await attached).answer, effects) == ("done", ["A"])


async def test_an_owner_that_was_replaced_writes_nothing_and_starts_no_tool(runtime, model, config):
    gate = asyncio.Event()

    async def guard(tool, arguments):
        if arguments["order"] == "STALE":
            effects.append("frozen")
            await asyncio.shield(gate.wait())

    config.agents["a"].guard = guard
    model.script = [call("pay", order="STALE"), say("done")]
    stale = asyncio.create_task(runtime.run("a", "go", run_id="r"))
    await eventually(lambda: effects)
    async with Runtime(config) as other:
        taken = asyncio.create_task(other.resume("r", take_over=True))
        await eventually(lambda: len(effects) == 2)
        gate.set()
        assert (await taken).answer == (await stale).answer == "done"
    assert effects == ["frozen", "frozen", "STALE"]


async def test_what_tools_put_into_the_context_comes_back(runtime, model, config):
    def note(text: str, context: AgentContext) -> list:
        context.custom_context = context.custom_context or {"notes": []}
        context.custom_context["notes"].append(text * 1000)
        context.add_source(f"https://example.org/{text}", title=text)
        return [entry[0] for entry in context.custom_context["notes"]]

    config.agents["a"].tools = [note, "clarification"]
    model.script = [
        call("note", text="a"),
        call("note", text="b"),
        call("clarification", questions=["More?"]),
    ]
    waiting = await runtime.run("a", "go", run_id="r")
    model.script = [call("note", text="c"), say("done")]
    async with Runtime(config) as later:
        result = await later.resume("r", answers={waiting.pending[0].id: "yes"})
    assert '["a","b","c"]' in last_message(model)
    assert [(source.number, source.title) for source in result.sources] == [(1, "a"), (2, "b"), (3, "c")]
    assert "".join(event.model_dump_json() for event in await runtime.events("r")).count("a" * 1000) == 1


async def test_a_stream_is_the_same_run_and_ends_at_its_halt(runtime, model):
    model.script = [
        call("pay", order="A"),
        Reply([("final_answer", {"answer": "all is done, at last"})], pace=0.01),
    ]
    events = [event async for event in runtime.stream("a", "go", run_id="r")]
    stored = [event for event in events if event.seq]
    assert (
        stored
        == await runtime.events("r")
        == [event async for event in runtime.stream("a", "go", run_id="r")]
    )
    written = "".join(event.text for event in events if event.type == "delta" and event.kind == "answer")
    assert written == events[-1].answer == "all is done, at last"


async def test_runs_are_listed_in_pages_and_pruned_once_ended(runtime, model):
    model.script = [say("1"), say("2"), call("clarification", questions=["Which?"])]
    for run_id in "abc":
        await runtime.run("a", "go", run_id=run_id)
    page = await runtime.list_runs(limit=2)
    assert [run.run_id for run in page + await runtime.list_runs(before=page[-1].num)] == ["c", "b", "a"]
    assert (await runtime.prune(0), await runtime.prune(float("inf"))) == (0, 2)
    assert [(run.run_id, run.status) for run in await runtime.list_runs()] == [("c", "waiting")]
    with pytest.raises(NotFound):
        await runtime.resume("a")


def test_run_sync_works_again_and_again(config, model):
    model.script = [say("one"), say("two")]
    runtime = Runtime(config)
    assert [runtime.run_sync("a", "go").answer for _ in range(2)] == ["one", "two"]


async def test_two_runtimes_keep_their_configs_apart(runtime, model):
    other = Config(llm=model.llm | {"model": "other"}, storage={"url": "memory"})
    model.script = [say("1"), say("2")]
    await runtime.run("a", "go")
    async with Runtime(other) as second:
        assert second.run_sync("assistant", "go").answer == "2"
        assert [run.name for run in await second.list_runs()] == ["assistant"]
    assert [request["model"] for request in model.requests] == ["scripted", "other"]


async def test_data_too_deep_to_read_back_is_never_stored(runtime, model, config):
    deep = []
    for _ in range(220):
        deep = [deep]

    def dig(context: AgentContext):
        context.custom_context = {"deep": deep}
        return deep

    with pytest.raises(UsageError, match="nested deeper than 64"):
        await runtime.run("a", "go", context={"deep": deep})
    config.workflows["w"] = {"steps": [{"id": "dig", "tool": "dig"}]}
    config.tools["dig"] = dig
    assert await runtime.run_workflow("w", run_id="r") == await runtime.result("r")
