"""Tools and hooks as people really write them."""

import asyncio
import re
import sys
from pathlib import Path

import pytest
from pydantic import FilePath

from sgr_core import AgentContext, Conflict, OutcomeUnknown, Runtime, Stop, UsageError
from sgr_core.testing import call, say, together
from sgr_core.tools.context import SearchResult
from tests.support import eventually, last_message, stored_bytes

CARD = "4111 1111 1111 1111"


def redact(text):
    return re.sub(r"\b(\d{4} ){3}\d{4}\b", "[card]", text)


def by_pair():
    return {("a", 1): 2}


def lines():
    yield from ("one", "two")


async def lines_later():
    yield "one"


def breaks_off():
    yield "one"
    raise OSError("disk gone")


def cites(context: AgentContext):
    context.add_source("https://example.org", title=7, snippet=None)
    return "cited"


@pytest.mark.parametrize(
    ("tool", "told"),
    [
        (by_pair, "2}"),
        (lines, '["one","two"]'),
        (lines_later, '["one"]'),
        (breaks_off, "Error: OSError: disk gone"),
        (cites, "cited"),
    ],
)
async def test_a_tool_that_has_run_gets_a_true_result(runtime, model, config, tool, told):
    config.agents["a"] = {"tools": [tool]}
    model.script = [call(tool.__name__), say("done")]
    assert (await runtime.run("a", "go")).answer == "done" and last_message(model).endswith(told)


async def test_a_context_that_json_cannot_hold_is_refused(runtime):
    with pytest.raises(UsageError, match="JSON data"):
        await runtime.run("assistant", "go", context={"by pair": {(1, object()): 2}})


def after_a_line_break():
    return {"note": f"card:\n{CARD}"}


def in_a_search(context: AgentContext):
    context.searches.append(SearchResult(query="cards", answer=CARD))


@pytest.mark.parametrize("tool", [after_a_line_break, in_a_search])
async def test_redaction_reaches_all_that_a_tool_found(runtime, model, config, tool):
    config.agents["a"] = {"tools": [tool], "processors": [redact]}
    model.script = [call(tool.__name__), say("done")]
    await runtime.run("a", "go", run_id="r")
    assert b"[card]" in stored_bytes() and CARD.encode() not in stored_bytes()


async def test_a_secret_stays_out_of_sources_and_the_shared_context(runtime, model, config):
    def fetch(context: AgentContext):
        source = context.add_source("https://example.org/?k=sk-0123456789")
        context.searches.append(SearchResult(query="q", citations=[source]))
        context.custom_context = {"used": "sk-0123456789"}

    config.llm.api_key, config.agents["a"] = "sk-0123456789", {"tools": [fetch]}
    model.script = [call("fetch"), say("done")]
    assert (await runtime.run("a", "go")).sources and b"sk-0123456789" not in stored_bytes()


async def test_an_interrupted_call_stays_in_doubt_if_its_arguments_no_longer_hold(runtime, model, config):
    async def delete(path: FilePath):
        path.unlink()
        await asyncio.sleep(60)

    Path("old").touch()
    config.agents["a"] = {"tools": [delete]}
    model.script = [call("delete", path="old"), say("done")]
    async with Runtime(config) as doomed:
        caller = asyncio.create_task(doomed.run("a", "go", run_id="r"))
        await eventually(lambda: not Path("old").exists())
        caller.cancel()
    await runtime.resume("r")
    assert "may have taken effect" in last_message(model)


async def test_a_call_in_doubt_needs_approval_again_however_it_is_spelled(runtime, model, config):
    def pay(amount: int, currency: str = "EUR"):
        raise OutcomeUnknown("the line dropped")

    config.agents["a"] = {"tools": [{"name": pay, "policy": {"on_interrupt": "fail"}}]}
    model.script = [call("pay", amount=5), call("pay", amount="5", currency="EUR")]
    assert [item.kind for item in (await runtime.run("a", "go")).pending] == ["approval"]


async def test_an_answer_beside_a_question_does_not_end_the_run(runtime, model, config):
    config.agents["a"] = {"tools": ["clarification"]}
    model.script = [together(call("clarification", questions=["Which?"]), say("a guess")), say("the red one")]
    (item,) = (await runtime.run("a", "go", run_id="r")).pending
    assert (await runtime.resume("r", answers={item.id: "red"})).answer == "the red one"


async def test_a_stop_is_final_beside_a_call_that_fails_the_run_too(runtime, model, config):
    def guard(arguments):
        raise Stop("no") if arguments["expression"] == "2" else OSError("down")

    config.agents["a"] = {"tools": ["calculator"], "guard": guard}
    model.script = [together(call("calculator", expression="1"), call("calculator", expression="2"))]
    assert (await runtime.run("a", "go")).error == "no"


async def test_hooks_get_their_values_under_the_usual_other_names(runtime, model, config):
    seen = {}

    def guard(args, run: AgentContext):
        seen["guard"] = args, run.run_id

    def processor(content, tool_name):
        seen[content] = tool_name

    def scorer(input, output):
        return (input, output) == ("go", "done")

    hooks = {"guard": guard, "processors": [processor], "scorers": [scorer]}
    config.agents["a"] = {"tools": ["calculator"], **hooks}
    model.script = [call("calculator", expression="1+1"), say("done")]
    assert (await runtime.run("a", "go", run_id="r")).scores == {"scorer": 1}
    assert (seen["guard"], seen["2"]) == (({"expression": "1+1"}, "r"), "calculator")


async def test_a_hook_that_exits_fails_its_run_and_not_the_process(runtime, model, config):
    config.agents["a"] = {"tools": ["calculator"], "guard": lambda: sys.exit("bye")}
    model.script = [call("calculator", expression="1")]
    assert "SystemExit: bye" in (await runtime.run("a", "go")).error


async def test_a_run_id_is_refused_under_another_thread_even_without_input(runtime, model):
    model.script = [say("done")]
    await runtime.run("assistant", "go", run_id="r", thread_id="t")
    with pytest.raises(Conflict):
        await runtime.run("assistant", run_id="r", thread_id="other")


async def test_a_memory_that_cannot_save_is_named_and_a_resume_saves(model, config):
    class Flaky:
        saved = None

        def load(self, thread_id, resource_id, limit):
            return []

        def save(self, thread_id, resource_id, run_id, messages):
            if self.saved is None:
                self.saved = []
                raise KeyError(thread_id)
            self.saved += messages

    model.script = [say("done")]
    async with Runtime(config, memory=(memory := Flaky())) as runtime:
        error = (await runtime.run("assistant", "go", run_id="r", thread_id="t")).error
        assert error == "Flaky.save failed: KeyError: 't'"
        assert (await runtime.resume("r")).answer == "done" and len(memory.saved) == 2
