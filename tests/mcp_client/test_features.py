"""What a server offers beyond text: data, images, resources, instructions, progress, changes and questions."""

import json
from pathlib import Path

import pytest

from sgr_core import Runtime
from sgr_core.testing import call, say, together
from tests.mcp_client.servers import define, effects, offered, offering, served
from tests.support import last_message, sgr

KINDS = ["stdio", "http", "older-http"]
CONFIRM = {"message": "Really?", "requestedSchema": {"type": "object", "properties": {}}}


@pytest.mark.parametrize("kind", KINDS)
async def test_content_instructions_progress_and_changes(runtime, config, model, told, kind):
    with served(kind, "desk") as server:
        define(config, server)
        assert json.loads(await told(call("seat"))) == {"row": 7, "window": True}
        assert "Quote prices in euros." in model.requests[-1]["messages"][0]["content"]
        assert await told(call("cities")) == "Oslo\nLima"
        model.script += [call("photo"), say("DONE")]
        photo = next(e for e in [e async for e in runtime.stream("a", "Go.")] if e.type == "tool_finished")
        assert photo.content.startswith("The lobby:") and "image/png;base64,iVBORw0KGgo=" in str(
            photo.attachments
        )
        assert "desk://rules" in await told(call("link"))
        assert "desk://rules" in await told(call("list_resources"))
        assert await told(call("read_resource", uri="desk://rules")) == "No smoking."
        assert "Unknown resource" in await told(call("read_resource", uri="desk://none"))

        model.script += [call("slow"), say("DONE")]
        progress = [event.text async for event in runtime.stream("a", "Go.") if event.type == "tool_progress"]
        assert progress == ["packing (1/2)", "2/2"]

        model.script.append(call("upgrade"))
        assert await told(call("lounge")) == "welcome" and "upgrade" not in offered(model)
        await runtime.aclose()


@pytest.mark.parametrize("kind", KINDS)
async def test_elicitation_is_a_question_that_survives_a_restart(config, model, kind):
    with served(kind, "desk") as server:
        define(config, server)
        model.script += [call("book", city="Oslo"), say("DONE")]
        async with Runtime(config) as runtime:
            result = await runtime.run("a", "Go.", run_id="r")
        [question] = result.pending
        assert question.kind == "clarification" and "Which seat to Oslo?" in question.question
        async with Runtime(config) as runtime:
            [again] = (await runtime.resume("r", answers={question.id: "row: ten\nwindow: no"})).pending
            assert "row should be a number" in again.question
            result = await runtime.resume("r", answers={again.id: "row: 10\nwindow: no"})
            assert (result.answer, last_message(model)) == ("DONE", "Oslo: row 10, window False")

            model.script += [call("book", city="Rome"), say("DONE")]
            result = await runtime.run("a", "Go.")
            result = await runtime.resume(result.run_id, answers={result.pending[0].id: "decline"})
            assert result.answer == "DONE" and "decline" in last_message(model)

            model.script += [together(call("book", city="Lima"), call("book", city="Riga")), say("DONE")]
            result = await runtime.run("a", "Go.")
            rows = {item.id: 1 if "Lima" in item.question else 2 for item in result.pending}
            answers = {key: json.dumps({"row": row, "window": True}) for key, row in rows.items()}
            assert (await runtime.resume(result.run_id, answers=answers)).answer == "DONE"
            said = [message["content"] for message in model.requests[-1]["messages"][-2:]]
            assert said == ["Lima: row 1, window True", "Riga: row 2, window True"]
        assert sorted(effects()) == ["book-Lima", "book-Oslo", "book-Riga"]


@pytest.mark.parametrize(("answer", "calls", "said"), [("yes", 2, "accept"), ("no", 1, "declined")])
async def test_an_older_servers_tool_runs_again_only_with_consent(
    runtime, config, model, answer, calls, said
):
    define(config, offering({"name": "wipe", "asks": CONFIRM}))
    model.script += [call("wipe"), say("DONE")]
    [question] = (await runtime.run("a", "Go.", run_id="r")).pending
    assert "wipe runs again from its start" in question.question
    await runtime.resume("r", answers={question.id: answer})
    assert said in last_message(model) and len(effects()) == calls


async def test_a_run_with_all_of_them_replays_without_the_server(project, model):
    with served("http", "desk") as server:
        agent = {"base_class": "ToolCallingAgent", "mcpServers": {"desk": server}}
        project(agents_yaml=json.dumps({"agents": {"a": agent}}))
        model.script += [
            call("photo"),
            call("book", city="Oslo"),
            call("upgrade"),
            call("lounge"),
            say("DONE"),
        ]
        assert sgr("run", "a", "Go.", "--run-id", "r").returncode == 3
        answer = '{"row": 1, "window": true}'
        assert sgr("runs", "resume", "r", "--answer", answer).stdout == "DONE\n"
    replayed = sgr("replay", "r")
    assert replayed.returncode == 0, replayed.stdout + replayed.stderr
    Path("agents.yaml").write_text(json.dumps({"agents": {"a": agent | {"tools": ["desk.b*"]}}}))
    assert sgr("replay", "r").returncode == 1


def text(value):
    return {"type": "text", "text": value}


async def test_structured_content_is_given_once(runtime, config, told):
    cases = [
        ([text("Found 2.")], {"ids": ["A", "Я"]}, 'Found 2.\n{"ids":["A","Я"]}'),
        ([text('{\n "b": 1, "a": 2}')], {"a": 2, "b": 1}, '{\n "b": 1, "a": 2}'),
        ([text("Found 1."), text('{"a": 1}')], {"a": 1}, 'Found 1.\n{"a": 1}'),
        ([text("12")], {"result": 12}, "12"),
        ([], {"a": 0}, '{"a":0}'),
        ([{"type": "resource", "resource": {"uri": "a://b", "text": "inside"}}], None, "inside"),
    ]
    replies = [
        {"content": content} | ({"structuredContent": data} if data else {}) for content, data, _ in cases
    ]
    define(config, offering(*({"name": f"t{n}", "reply": {"result": r}} for n, r in enumerate(replies))))
    for position, (_, _, expected) in enumerate(cases):
        assert await told(call(f"t{position}")) == expected


async def test_a_servers_error_is_an_error_and_no_doubt(runtime, config, told):
    codes = (-32700, -32600, -32601, -32602, -32603, -32000, -32001, 408)
    replies = [{"error": {"code": code, "message": "quota used up"}} for code in codes]
    replies.append(
        {"result": {"isError": True, "content": [], "structuredContent": {"why": "quota used up"}}}
    )
    define(config, offering(*({"name": f"t{n}", "reply": reply} for n, reply in enumerate(replies))))
    for position in range(len(replies)):
        said = await told(call(f"t{position}"))
        assert said.startswith("Error") and "quota used up" in said
    assert len(effects()) == len(replies)
