"""A plain-text answer streams as it is written, where the request or the reply shows that it is the answer."""

import pytest

from sgr_core.testing import Reply, responses, say
from sgr_core.testing.wire import Turn
from tests.support import EVERY_API
from tests.wire.frames import define, frame, piece, stream

ANSWER = "This answer comes in a good many pieces, one after another."


async def answer_deltas(runtime, agent):
    events = [event async for event in runtime.stream(agent, "Go.")]
    return [event.text for event in events if event.type == "delta" and event.kind == "answer"]


@EVERY_API
async def test_an_agent_without_tools_streams_its_text(runtime, config, model):
    config.agents["a"] = {"base_class": "ToolCallingAgent", "llm": {"quirks": {"tool_choice": "auto"}}}
    model.script.append(Reply(text=ANSWER, pace=0.01))
    deltas = await answer_deltas(runtime, "a")
    assert "".join(deltas) == ANSWER and len(deltas) > 1


@pytest.mark.parametrize("api", ["responses"])
async def test_text_that_is_marked_as_the_answer_streams_beside_tools(runtime, config, model, api):
    define(config)
    plain = responses.stream(Turn("m", 1, ANSWER, [], "", "end", None))
    marked = [
        each.replace('"type": "message"', '"type": "message", "phase": "final_answer"') for each in plain
    ]
    model.script.append(Reply(frames=marked, pace=0.01))
    deltas = await answer_deltas(runtime, "probe")
    assert "".join(deltas) == ANSWER and len(deltas) > 1


async def test_a_remark_before_a_call_is_never_streamed_as_the_answer(runtime, config, model):
    define(config)
    model.script += [
        Reply(frames=stream(frame({"content": "Let me look."}), piece()), pace=0.01),
        say("DONE"),
    ]
    assert "".join(await answer_deltas(runtime, "probe")) == "DONE"
