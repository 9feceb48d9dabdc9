import asyncio
from pathlib import Path

import pytest

from sgr_core import ConfigError, OutcomeUnknown, Runtime, StepFailed
from sgr_core.testing import call, error, say
from tests.support import eventually, stored_bytes

effects = []
broken = set()


async def send(to: str) -> dict:
    effects.append(to)
    if to in broken:
        raise OutcomeUnknown("the line dropped") if to == "lost" else RuntimeError("mailbox full")
    return {"to": to, "items": [1, 2]}


@pytest.fixture
def define(config, model):
    effects.clear()
    broken.clear()
    config.tools["send"], config.agents["echo"] = send, {}
    model.script = [lambda request: say(f"<{request['messages'][1]['content']}>")]

    def load(steps, output=""):
        lines = "".join(f"      - {step}\n" for step in steps)
        Path("flows.yaml").write_text(f"workflows:\n  w:\n    steps:\n{lines}    {output}\n")
        config.definitions_from_yaml("flows.yaml")

    return load


async def test_steps_read_the_input_the_context_and_each_other(runtime, define):
    define(
        [
            "{id: facts, agent: echo}",
            "{id: mail, tool: send, args: {to: '{{ context.boss }}'}}",
            "{id: draft, agent: echo, prompt: '{{ steps.facts }} {{ steps.mail.items }}'}",
        ]
    )
    result = await runtime.run_workflow("w", "topic", context={"boss": "ann"}, run_id="r")
    assert (result.answer, result.usage.model_calls, runtime.list_workflows()) == (
        "<<topic> [1, 2]>",
        2,
        ["w"],
    )
    assert await runtime.run_workflow("w", "topic", run_id="r") == result and effects == ["ann"]


async def test_a_users_text_stays_text(runtime, define):
    define(
        [
            "{id: a, agent: echo, prompt: 'Say {{ input }}'}",
            "{id: b, tool: send, args: {to: '{{ steps.a }}'}}",
        ]
    )
    await runtime.run_workflow("w", "{{ 7 * 7 }} {% raise %}")
    assert effects == ["<Say {{ 7 * 7 }} {% raise %}>"]


@pytest.mark.parametrize(
    "template",
    [
        "{{ input.__class__.__mro__ }}",
        "x {{ input.nothing }}",
        "{{ [input.nothing] }}",
        "x {{ input.title }}",
    ],
)
async def test_a_template_reaches_only_data(runtime, define, template):
    define([f"{{id: a, tool: send, args: {{to: '{template}'}}}}"])
    assert "the template" in (await runtime.run_workflow("w", "text")).error and effects == []


async def test_if_else_foreach_and_output(runtime, define):
    define(
        [
            "{id: all, foreach: input.names, if: item != 'bob', tool: send, args: {to: '{{ index }} {{ item }}'}}",
            "{id: big, if: '{{ input.names | length > 5 }}',"
            " steps: [{id: b, agent: echo}], else: [{id: s, agent: echo, prompt: few}]}",
        ],
        "output: {sent: '{{ steps.all | select | map(attribute=\"to\") }}',"
        " said: '{{ steps.big }}', b: '{{ steps.b }}'}",
    )
    result = await runtime.run_workflow("w", {"names": ["ann", "bob", "cy"]})
    assert result.output == {"sent": ["0 ann", "2 cy"], "said": "<few>", "b": None}


async def test_parallel_legs_run_at_once(runtime, define, config):
    barrier = asyncio.Barrier(2)

    async def meet(name: str) -> str:
        await barrier.wait()
        return name

    config.tools["meet"] = {"base_class": meet, "policy": {"timeout": 30}}
    define(
        ["{id: both, parallel: [{id: a, tool: meet, args: {name: A}}, {id: b, tool: meet, args: {name: B}}]}"]
    )
    assert (await runtime.run_workflow("w")).output == {"a": "A", "b": "B"}


@pytest.mark.parametrize("approved", [True, False])
async def test_an_approval_waits_on_the_pinned_workflow(runtime, define, config, approved):
    define(
        [
            "{id: first, tool: send, args: {to: ann}}",
            "{id: ok, approval: 'Also to {{ input }}?'}",
            "{id: second, tool: send, args: {to: '{{ input }}'}}",
        ]
    )
    (item,) = (await runtime.run_workflow("w", "bob", run_id="r")).pending
    assert (item.kind, item.question) == ("approval", "Also to bob?")
    del config.workflows["w"]
    async with Runtime(config) as later:
        result = await later.resume("r", approvals={item.id: approved})
    assert (result.error, effects) == (
        (None, ["ann", "bob"]) if approved else ("step ok was denied", ["ann"])
    )


async def test_a_resume_repeats_only_the_step_that_failed(runtime, define, model):
    broken.add("bob")
    define(
        ["{id: all, foreach: [ann, bob, cy], tool: send, args: {to: '{{ item }}'}}", "{id: sum, agent: echo}"]
    )
    assert (
        await runtime.run_workflow("w", "x", run_id="r")
    ).error == "step all.1 failed: RuntimeError: mailbox full"
    broken.clear()
    model.script = [call("nothing"), error(401), say("done")]
    assert "step sum failed" in (await runtime.resume("r")).error
    result = await runtime.resume("r")
    assert (result.answer, result.usage.model_calls, effects) == ("done", 2, ["ann", "bob", "bob", "cy"])


async def test_a_step_in_doubt_that_was_failed_is_not_repeated_by_a_resume(runtime, define):
    broken.add("lost")
    define(["{id: a, tool: send, args: {to: lost}}"])
    (item,) = (await runtime.run_workflow("w", run_id="r")).pending
    assert (
        item.kind == "in_doubt" and (await runtime.resume("r", approvals={item.id: False})).status == "failed"
    )
    assert (await runtime.resume("r")).status == "failed" and effects == ["lost"]


async def test_a_workflow_forks_after_a_step(runtime, define):
    define(["{id: a, tool: send, args: {to: ann}}", "{id: b, tool: send, args: {to: bob}}"])
    await runtime.run_workflow("w", run_id="r")
    assert (await runtime.fork("r", 1)).status == "completed" and effects == ["ann", "bob", "bob"]


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (
            "{id: b, agent: echo, prompt: '{{ steps.fact }}'}",
            "steps.fact is not a step.*did you mean 'facts'",
        ),
        ("{id: b, agent: echo, if: \"steps['b']\"}", "steps.b is not a step"),
        (
            "{id: p, parallel: [{id: x, agent: echo}, {id: y, agent: echo, prompt: '{{ steps.x }}'}]}",
            "steps.x",
        ),
        ("{id: b, agent: echo, prompt: '{{ facts }}'}", "write steps.facts"),
        ("{id: b, agent: echo, prompt: '{{ item }}'}", "uses 'item'"),
        ("{id: b, agent: echo, prompt: '{{ input'}", "not valid"),
        ("{id: facts, agent: echo}", "two steps have the id"),
        ("{id: b, agent: eco}", "did you mean 'echo'"),
        ("{id: b, tool: sent}", "did you mean 'send'"),
    ],
)
async def test_a_bad_reference_is_located_before_any_step_runs(runtime, define, step, said):
    define(["{id: facts, tool: send, args: {to: ann}}", step])
    with pytest.raises(ConfigError, match=f"flows.yaml:5: .*{said}"):
        await runtime.run_workflow("w", "x")
    assert effects == []


async def test_a_python_workflow_records_its_steps(runtime, define, config):
    async def campaign(flow, names):
        draft, _ = await flow.parallel(
            flow.agent("draft", "echo", "hi"), flow.step("stamp", effects.append, "stamp")
        )
        for name in names:
            try:
                if await flow.approval(f"ok-{name}", f"Send to {name}?"):
                    await flow.tool(f"send-{name}", "send", to=name)
            except Exception as failure:  # a wait passes through this
                assert isinstance(failure, StepFailed)
                draft += f" but not to {name}"
        return draft

    broken.add("bob")
    config.workflows["campaign"] = campaign
    result = await runtime.run_workflow("campaign", ["ann", "bob", "cy"], run_id="r")
    while result.pending:
        result = await runtime.resume(
            "r", approvals={result.pending[0].id: "cy" not in result.pending[0].question}
        )
    assert (result.answer, effects, result.usage.model_calls) == (
        "<hi> but not to bob",
        ["stamp", "ann", "bob"],
        1,
    )


async def test_a_step_under_way_finishes_before_the_workflow_waits(runtime, config):
    async def slow():
        await asyncio.sleep(0.1)
        return "slow"

    async def both(flow, _):
        return await asyncio.gather(flow.approval("ok", "Go?"), flow.step("slow", slow))

    config.workflows["w"] = both
    (item,) = (await runtime.run_workflow("w", run_id="r")).pending
    assert (await runtime.resume("r", approvals={item.id: True})).output == [True, "slow"]


async def test_an_interrupted_function_step_is_in_doubt(runtime, define, config):
    async def hang():
        effects.append("hang")
        await asyncio.sleep(60)

    async def flow_function(flow, _):
        return await flow.step("once", hang)

    config.workflows["w"] = flow_function
    async with Runtime(config) as doomed:
        caller = asyncio.create_task(doomed.run_workflow("w", run_id="r"))
        await eventually(lambda: effects)
        caller.cancel()
    (item,) = (await runtime.resume("r")).pending
    assert (
        await runtime.resume("r", answers={item.id: "it went out"})
    ).answer == "it went out" and effects == ["hang"]


async def test_a_repeated_step_id_is_an_error_not_a_skipped_step(runtime, define, config):
    async def twice(flow, _):
        for name in ("ann", "bob"):
            await flow.tool("send", send, to=name)

    config.workflows["w"] = twice
    assert "two steps have the id 'send'" in (await runtime.run_workflow("w")).error


async def test_a_secret_in_a_steps_arguments_reaches_the_tool_and_not_the_journal(
    runtime, define, config, monkeypatch
):
    monkeypatch.setenv("HOOK_TOKEN", "hook-0123456789")
    config.tools["send"].policy.approval = "required"
    define(["{id: a, tool: send, args: {to: 'at ${HOOK_TOKEN}'}}"])
    (item,) = (await runtime.run_workflow("w", run_id="r")).pending
    assert (await runtime.resume("r", approvals={item.id: True})).status == "completed"
    assert effects == ["at hook-0123456789"] and b"hook-0123456789" not in stored_bytes()


async def test_a_secret_in_a_prompt_a_question_or_the_output_is_not_stored(runtime, define, monkeypatch):
    monkeypatch.setenv("HOOK_TOKEN", "hook-0123456789")
    define(
        ["{id: a, agent: echo, prompt: 'at ${HOOK_TOKEN}'}", "{id: b, approval: 'At ${HOOK_TOKEN}?'}"],
        "output: 'at ${HOOK_TOKEN}'",
    )
    (item,) = (await runtime.run_workflow("w", run_id="r")).pending
    assert (await runtime.resume("r", approvals={item.id: True})).answer == "at ***"
    assert b"hook-0123456789" not in stored_bytes()


async def test_a_filtered_list_in_a_text_is_written_out(runtime, define):
    define(["{id: a, tool: send, args: {to: 'to {{ input | map(\"upper\") }}'}}"])
    await runtime.run_workflow("w", ["ann"])
    assert effects == ['to ["ANN"]']


async def test_a_template_that_asks_a_step_for_its_output_is_told_the_way(runtime, define):
    define(["{id: a, agent: echo}"], "output: '{{ steps.a.output }}'")
    assert (await runtime.run_workflow("w", "x")).error.endswith("steps.ID is itself the step's output")
