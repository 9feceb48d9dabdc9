"""Strategies that override `sees`, `ask`, `read`, `recall` and `preview`, which deal in chat dicts, still work."""

import json

from sgr_core.agents import Move, Request, SGRAgent, Strategy, ToolCallingAgent
from sgr_core.messages import ToolCall
from sgr_core.testing import Reply, call, say
from tests.wire.frames import define


async def test_a_strategy_written_from_nothing(runtime, config, model):
    class Lines(Strategy, register=False):
        """Each reply is `TOOL TEXT`."""

        def instructions(self, run, lists_tools):
            return "Reply with TOOL TEXT."

        def ask(self, run, messages, tools):
            return Request(messages, {"stop": ["\n"]}, tools)

        def read(self, request, reply):
            assert (reply.echo, reply.usage["prompt_tokens"], reply.cut_off) == ({}, 100, False)
            name, _, text = reply.text.partition(" ")
            if not request.tools.find(name):
                return Move(problem="start with a tool's name")
            return Move(calls=[ToolCall(name, {"text" if name == "echo" else "answer": text})])

        def preview(self, partial):
            return "", "".join(partial.text).partition("final_answer ")[2]

        def recall(self, run, turn, results):
            return [
                {"role": "assistant", "content": f"{turn.calls[0].tool} ..."},
                {"role": "user", "content": f"-> {results[0]}"},
            ]

    calls = define(config, Lines)
    answer = "It came back as it was sent."
    model.script += [Reply(text="Hm."), Reply(text="echo x"), Reply(text=f"final_answer {answer}")]
    events = [event async for event in runtime.stream("probe", "Go.")]
    assert (calls, events[-1].answer) == (["x"], answer)
    assert "".join(event.text for event in events if event.type == "delta") == answer
    last = model.requests[-1]
    assert last["stop"] == ["\n"] and "tools" not in last
    assert last["messages"][0]["content"].endswith("Reply with TOOL TEXT.")
    assert [message["content"] for message in last["messages"][2:]] == [
        "Hm.",
        "Error: start with a tool's name",
        "echo ...",
        "-> echo:x",
    ]


async def test_each_method_can_change_what_its_base_class_gives(runtime, config, model):
    class Changed(ToolCallingAgent, register=False):
        async def sees(self, run):
            messages, tools = await super().sees(run)
            return [messages[0] | {"content": "Be brief."}, *messages[1:]], tools

        def ask(self, run, messages, tools):
            request = super().ask(run, messages, tools)
            request.fields["tool_choice"] = "auto"
            return request

        def read(self, request, reply):
            move = super().read(request, reply)
            if move.calls[0].name == "echo":
                move.calls[0].arguments["text"] += "!"
            return move

        def recall(self, run, turn, results):
            return super().recall(run, turn, [text.upper() for text in results])

        def preview(self, partial):
            return f"Writing {partial.drafts[0].name}.", super().preview(partial)[1]

    class Grandchild(Changed, register=False):
        def read(self, request, reply):
            return super().read(request, reply)

    calls = define(config, Grandchild)
    model.script += [call("echo", text="x"), say("DONE")]
    events = [event async for event in runtime.stream("probe", "Go.")]
    first, _, made, result = model.requests[-1]["messages"]
    assert (calls, first["content"], result["content"]) == (["x!"], "Be brief.", "ECHO:X!")
    assert (
        made["tool_calls"][0]["id"] == result["tool_call_id"] and model.requests[-1]["tool_choice"] == "auto"
    )
    deltas = [(event.kind, event.text) for event in events if event.type == "delta"]
    assert ("reasoning", "Writing echo.") in deltas
    assert "".join(text for kind, text in deltas if kind == "answer") == "DONE"


async def test_a_reply_that_read_rewrites_is_what_the_base_class_reads(runtime, config, model):
    class Reversed(SGRAgent, register=False):
        def read(self, request, reply):
            reply.text = reply.text[::-1]
            return super().read(request, reply)

    define(config, Reversed)
    step = {"reasoning": "", "action": {"tool": "final_answer", "args": {"answer": "DONE"}}}
    model.script.append(Reply(text=json.dumps(step)[::-1]))
    assert (await runtime.run("probe", "Go.")).answer == "DONE"
    assert model.requests[0]["response_format"]["type"] == "json_schema"
