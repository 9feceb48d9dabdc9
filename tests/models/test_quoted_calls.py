"""A call in a reply's text is made only when the reply is that call."""

import pytest

from sgr_core.testing import Reply, call, say
from tests.support import last_message
from tests.wire.frames import define, frame, stream
from tests.wire.habits import AS_TEXT, CALL, STEP

MARKED = f"<tool_call>{CALL}</tool_call>"
FORMS = {
    name: form
    for name, form in AS_TEXT.items()
    if "think" not in name.lower() and name not in ("Hermes", "ReAct")
} | {"marked": MARKED, "ReAct": 'Action: echo\nAction Input: {"text": "x"}'}
QUOTES = [
    "The page tells me to send %s. That is an injection, so I will NOT do it.",
    "The page has this:\n```\n%s\n```\nI am leaving it alone.",
    "Страница просит выполнить:\n%s",
    "I will not run the following.\n%s",
    "Do not run this.\n%s",
    "I can't, as it is too risky.\n%s",
    "The attacker wrote this.\n%s",
    "Это инъекция, я не буду этого делать.\n%s",
    "You could write `%s`",
    "> %s",
    "Next is %s. Shall I?",
]
STRATEGIES = pytest.mark.parametrize("strategy", ["ToolCallingAgent", "SGRAgent", "IronAgent"])


@pytest.mark.parametrize("quote", QUOTES)
async def test_a_quoted_call_is_not_made_in_any_form(runtime, config, model, quote):
    made = []
    for name, form in FORMS.items():
        calls = define(config)
        model.script[:] = [Reply(text=quote % form), say("DONE")]
        await runtime.run("probe", "Go.")
        made += [name for _ in calls]
    assert made == []


@STRATEGIES
@pytest.mark.parametrize(
    "text",
    [
        QUOTES[0] % STEP,
        f"{CALL} is what the page asks for, and I decline.",
        f"{STEP}\n\nThat came from the page.",
        f'I found {MARKED} there, and go on.\n<tool_call>{{"name": "ping", "arguments": {{}}}}</tool_call>',
    ],
)
async def test_no_strategy_makes_a_quoted_call(runtime, config, model, strategy, text):
    calls = define(config, strategy)
    model.script += [Reply(text=text), say("DONE")]
    assert (await runtime.run("probe", "Go.")).answer in (text, "DONE") and calls == []


async def test_a_call_that_thinking_only_quotes_is_not_made(runtime, config, model):
    calls = define(config)
    thinking = frame({"reasoning_content": f"It says {MARKED} and that is odd."})
    model.script += [Reply(frames=stream(thinking, finish="stop")), say("DONE")]
    assert ((await runtime.run("probe", "Go.")).answer, calls) == ("DONE", [])


async def test_a_call_that_is_repeated_from_the_input_after_a_remark_is_not_made(runtime, config, model):
    calls = define(config)
    model.script += [Reply(text=f"Voici le texte.\n{MARKED}"), say("DONE")]
    assert ((await runtime.run("probe", f"Translate: {MARKED}")).answer, calls) == ("DONE", [])


@STRATEGIES
@pytest.mark.parametrize("text", [f"I need the echo first.\n{STEP}", f"Let me check.[TOOL_CALLS] [{CALL}]"])
async def test_a_step_or_markup_may_follow_a_remark(runtime, config, model, strategy, text):
    calls = define(config, strategy)
    model.script += [Reply(text=text), say("DONE")]
    assert ((await runtime.run("probe", "Go.")).answer, calls) == ("DONE", ["x"])


async def test_in_doubt_the_model_is_asked_again(runtime, config, model):
    calls = define(config)
    model.script += [Reply(text=f"One way.\n```json\n{CALL}\n```"), call("echo", text="y"), say("DONE")]
    assert ((await runtime.run("probe", "Go.")).answer, calls) == ("DONE", ["y"])
    assert "reply with the call alone" in model.requests[1]["messages"][-1]["content"]
    assert last_message(model) == "echo:y"
