"""Stream formats as renderers of events."""

import json
import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgr_core import AgentDefinition, BaseStreamingGenerator, ConfigError, StreamingGeneratorRegistry
from sgr_core import events as ev
from sgr_core.streaming import OpenAIStreamingGenerator, OpenWebUIStreamingGenerator
from sgr_core.streaming.open_webui import without_blocks
from sgr_core.streaming.pending import marked_stop as marked_halt
from sgr_core.streaming.pending import waiting_text, without_marks
from sgr_core.testing import call, say
from tests.support import sgr

LOOKUP = ev.Call(id="1.1", tool="lookup", arguments={"order": "A17"})
FINAL = ev.Call(id="2.1", tool="final_answer")
AWKWARD = st.lists(
    st.sampled_from(["</details>", "<details>", '"', "'", ">", "&amp;", "\n", "\u2028"]) | st.text()
).map("".join)


def rendered(*events, generator=OpenAIStreamingGenerator):
    """The chunks of a stream, which must end with [DONE]."""
    events, instance = [ev.RunStarted(name="shop"), *events], generator()
    for event in events:
        event.run_id = event.run_id or "r"
    *chunks, done = (piece for event in events for piece in instance.render(event))
    assert done == "data: [DONE]\n\n" and all(re.fullmatch("data: [^\r\n]*\n\n", chunk) for chunk in chunks)
    return [json.loads(chunk.removeprefix("data: ")) for chunk in chunks]


def joined(chunks, field="content"):
    return "".join(choice["delta"].get(field, "") for chunk in chunks for choice in chunk.get("choices", []))


def delta(text, offset=0, kind="answer", **more):
    return ev.Delta(kind=kind, text=text, offset=offset, **more)


def replied(*calls, **more):
    return ev.ModelReplied(step=1, model="m", calls=calls, **more)


@given(st.lists(st.tuples(st.text(min_size=1), st.booleans())))
def test_the_answer_comes_exactly_once_whichever_deltas_were_dropped(pieces):
    deltas, answer = [], ""
    for text, arrives in pieces:
        deltas += [delta(text, len(answer))] * arrives
        answer += text
    chunks = rendered(*deltas, replied(FINAL), ev.RunCompleted(answer=answer, usage=ev.Usage(total_tokens=7)))
    assert joined(chunks) == answer
    assert [chunk["choices"][0]["finish_reason"] for chunk in chunks] == [None] * (len(chunks) - 1) + ["stop"]
    assert [chunk["usage"]["total_tokens"] for chunk in chunks if "usage" in chunk] == [7]
    assert {(chunk["id"], chunk["model"]) for chunk in chunks} == {("r", "shop")}


def test_steps_are_reasoning_and_a_thought_is_not_repeated():
    chunks = rendered(
        delta("Look it up.", kind="reasoning"),
        replied(LOOKUP, thought="Look it up."),
        ev.ToolFinished(call_id="1.1", tool="lookup", content="shipped"),
        replied(FINAL, thought="Now answer."),
        ev.RunCompleted(answer="Shipped."),
    )
    steps = 'Look it up.\ncall: lookup(order="A17")\nresult: lookup: shipped\nNow answer.\n'
    assert (joined(chunks, "reasoning_content"), joined(chunks)) == (steps, "Shipped.")


def test_a_childs_answer_and_failure_are_not_the_streams():
    child = {"run_id": "r~1.1"}
    inner = [
        delta("Inner.", **child),
        ev.RunCompleted(answer="Inner.", **child),
        ev.RunFailed(error="x", **child),
    ]
    assert joined(rendered(*inner, ev.RunCompleted(answer="Outer."))) == "Outer."


@pytest.mark.parametrize(
    "fault",
    [
        ev.ModelRetried(reason="cut"),
        ev.ModelSwitched(index=1, model="spare", reason="cut"),
        replied(problem="not JSON"),
        ev.ToolFinished(call_id="1.1", tool="final_answer", outcome="error"),
        replied(FINAL),
    ],
)
def test_a_fault_is_an_error_only_after_the_first_token(fault):
    done = ev.RunCompleted(answer="Another answer.")
    assert joined(rendered(fault, done)) == "Another answer."
    *chunks, last = rendered(delta("One"), fault, delta("ther", 3), done)
    assert joined(chunks) == "One" and last.keys() == {"error"} and last["error"]["run_id"] == "r"
    assert not any(chunk["choices"][0]["finish_reason"] for chunk in chunks)


@given(st.text(min_size=1, max_size=200), st.integers(1, 10**6), AWKWARD)
def test_a_waiting_text_names_its_halt(run_id, seq, question):
    item = ev.Pending(id="p", kind="clarification", run_id=run_id, question=question)
    text = waiting_text(ev.RunWaiting(run_id=run_id, seq=seq, pending=[item]))
    assert marked_halt(text + "\n") == (run_id, seq) and without_marks(text) == question.strip()


class Tags(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))


@given(AWKWARD, AWKWARD, st.sampled_from(["ok", "error"]))
def test_an_open_webui_block_is_whole_whatever_the_tool_says(argument, result, outcome):
    chunks = rendered(
        replied(ev.Call(id="1.1", tool="lookup", arguments={"q": argument})),
        ev.ToolStarted(call_id="1.1", tool="lookup"),
        ev.ToolFinished(call_id="1.1", tool="lookup", content=result, outcome=outcome),
        ev.ToolFinished(call_id="2.1", tool="final_answer", content="Shipped.", ends_run="completed"),
        ev.RunCompleted(answer="Shipped."),
        generator=OpenWebUIStreamingGenerator,
    )
    text = joined(chunks)
    assert re.fullmatch(
        r"\n\n<details [^<>\n]*>\n<summary>Tool</summary>\n[^<>]*\n</details>\n\nShipped\.", text
    )
    (_, block), _ = Tags(text).tags
    assert (block["type"], block["done"], block["name"]) == ("tool_calls", "true", "lookup")
    assert json.loads(block["arguments"]) == {"q": argument}
    assert block.get("status") == (None if outcome == "ok" else "failed")
    assert without_blocks(text) == "Shipped."


def test_only_blocks_for_show_are_stripped():
    reasoning = '<details type="reasoning" done="true">\n<summary>Thought</summary>\n> 1 < 2\n</details>\n'
    own = "<details><summary>More</summary>Kept.</details>"
    assert without_blocks(reasoning + own) == own
    unclosed = '<details type="reasoning">' * 50_000
    assert without_blocks(unclosed) == unclosed


async def test_a_users_generator_is_registered_by_its_name(config, runtime, model):
    class Quiet(BaseStreamingGenerator):
        name = "hushed"

        def render(self, event):
            return []

    class Pushing(BaseStreamingGenerator):
        def add_chunk(self, chunk):
            pass

    assert StreamingGeneratorRegistry.get("hushed") is Quiet
    config.agents["shop"] = AgentDefinition("shop")
    for name, told in (("hushd", "did you mean 'hushed'"), ("Pushing", r"one method, render\(event\)")):
        config.execution.streaming_generator = name
        with pytest.raises(ConfigError, match=told):
            await runtime.run("shop", "Go")
    StreamingGeneratorRegistry.clear()


def test_the_command_prints_what_a_users_generator_yields(project, model):
    code = """
from sgr_core import BaseStreamingGenerator

class Calls(BaseStreamingGenerator):
    def render(self, event):
        if event.type == "tool_finished":
            yield f"{event.tool}={event.content};"
"""
    agents = "agents: {sums: {tools: [calculator], execution: {streaming_generator: formats.Calls}}}"
    project(formats_py=code, agents_yaml=agents)
    model.script += [call("calculator", expression="6 * 7"), say("It is 42.")]
    assert sgr("run", "sums", "6 times 7?", "--stream").stdout == "calculator=42;final_answer=It is 42.;"
