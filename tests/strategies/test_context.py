"""A long run does not die of its context."""

import json

import pytest

from sgr_core.testing import Reply, call, error, say
from tests.support import EVERY_API, last_message
from tests.wire.frames import assert_valid

OVERFLOWS = [
    error(400, "Your input exceeds the context window of this model."),
    error(400, "This model's maximum context length is 8192 tokens."),
    error(400, "prompt is too long: 210000 tokens > 200000 maximum"),
    error(400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."),
    error(400, "Please reduce the length of the messages or completion."),
    error(500, "the request exceeds the available context size"),
    error(400, "The number of tokens to keep is greater than the context length"),
    error(400, "the prompt is longer than the context length"),
    error(413, "Request too large"),
]


@pytest.fixture
def reader(config):
    """Defines the agent `a`, whose tool gives long pages. Gives the numbers of the pages that were read."""

    def define(size, strategy="ToolCallingAgent", **execution):
        async def read(page: int):
            pages.append(page)
            return f"<page {page}>" + "w" * size

        pages = []
        config.agents["a"] = {
            "base_class": strategy,
            "tools": [read],
            "execution": {"max_iterations": 99} | execution,
        }
        return pages

    return define


def sizes(model):
    return [len(json.dumps(request["messages"])) for request in model.requests]


async def test_a_result_is_capped(runtime, model, reader):
    reader(5000, max_result_chars=100)
    model.script += [call("read", page=1), say("DONE")]
    await runtime.run("a", "Go.")
    assert "w\n[4908 characters were cut here;" in last_message(model)


@pytest.mark.parametrize("strategy", ["ToolCallingAgent", "SGRAgent", "SGRToolCallingAgent"])
@EVERY_API
async def test_a_run_outlasts_a_small_window(runtime, model, reader, strategy):
    pages = reader(2000, strategy)

    def server(request):
        if len(json.dumps(request["messages"])) > 9000:
            return OVERFLOWS[0]
        return call("read", page=len(pages)) if len(pages) < 25 else say("DONE")

    model.script.append(server)
    result = await runtime.run("a", "The task.")
    assert (result.answer, pages) == ("DONE", list(range(25)))
    assert all(
        text in json.dumps(model.requests[-1]) for text in ("The task.", "<page 24>", "earliest steps")
    )
    for request in model.requests:
        assert_valid(request["messages"])
    events = await runtime.events(result.run_id)
    assert any(event.type == "compacted" for event in events)
    assert sum("w" * 2000 in getattr(event, "content", "") for event in events) == 25


async def test_old_steps_are_compacted_at_a_set_size(runtime, model, reader):
    reader(2000, max_context_chars=7000)
    model.script += [*(call("read", page=n) for n in range(12)), say("DONE")]
    assert (await runtime.run("a", "Go.")).answer == "DONE"
    assert max(sizes(model)) < 9500 and last_message(model).endswith("w" * 2000)


@pytest.mark.parametrize("overflow", OVERFLOWS)
async def test_each_providers_overflow_is_understood(runtime, model, reader, overflow):
    reader(15_000)
    model.script += [call("read", page=1), overflow, say("DONE")]
    assert (await runtime.run("a", "Go.")).answer == "DONE" and sizes(model)[2] < sizes(model)[1] / 2


async def test_a_task_that_cannot_fit_gives_up_history_and_room_and_then_says_so(runtime, model, reader):
    reader(0)
    model.script += [say("Earlier."), lambda _: OVERFLOWS[1]]
    await runtime.run("a", "Before.", thread_id="t")
    result = await runtime.run("a", "Go.", thread_id="t")
    tried = [(len(request["messages"]), request["max_tokens"]) for request in model.requests[1:]]
    assert tried == [(4, 8000), (2, 8000), (2, 2000), (2, 500)]
    assert "maximum context length" in result.error and "nothing is left to compact" in result.error


async def test_a_known_window_is_kept_to_without_an_overflow(runtime, config, model, reader):
    reader(4000)
    config.agents["a"].llm = {"context_window": 4000}
    model.script += [*(call("read", page=n) for n in range(12)), say("DONE")]
    assert (await runtime.run("a", "Go.")).answer == "DONE"
    assert max(sizes(model)) < 16_000 and last_message(model).endswith("w" * 4000)


async def test_a_summary_takes_the_place_of_old_steps_and_is_recorded(runtime, model, reader):
    pages, asked = reader(2000, max_context_chars=7000, summarize=True), []

    def server(request):
        if "tools" not in request:
            asked.append(request["messages"][-1]["content"])
            return Reply(text=f"Summary {len(asked)}.")
        return call("read", page=len(pages)) if len(pages) < 9 else error(401)

    model.script.append(server)
    result = await runtime.run("a", "The task.")
    summaries = [event.summary for event in await runtime.events(result.run_id) if event.type == "compacted"]
    assert summaries == [f"Summary {n}." for n in range(1, len(asked) + 1)]
    assert "<page 0>" in asked[0] and "Summary 1." in asked[1]
    assert result.usage.total_tokens == 120 * (9 + len(asked))
    before, model.script[:] = model.requests[-1], [say("DONE")]
    assert (await runtime.resume(result.run_id)).answer == "DONE"
    assert model.requests[-1] == before and summaries[-1] in str(before) and "<page 0>" not in str(before)
