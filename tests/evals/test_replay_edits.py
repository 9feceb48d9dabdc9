"""Each kind of edit is found at its step and line, and an edit that changes nothing is not."""

from pathlib import Path

import pytest

from sgr_core.testing import Reply, ScriptedModel, call, error, say, together
from tests.support import STRATEGIES

LOOK, PAY = call("get_order", order_id="A17"), call("refund", order_id="A17", amount=150)
SCRIPT = (LOOK, PAY, say("Done."))


@pytest.fixture
async def ran(shop):
    assert (await shop.run(*SCRIPT)).answer == "Done."
    return shop


@pytest.mark.parametrize("strategy", STRATEGIES)
async def test_every_strategy_replays_and_notices_a_prompt(shop, strategy):
    shop.add(f"    base_class: {strategy}")
    mistakes = (Reply(text=""), call("nothing"), call("refund", amount="much"))
    assert (await shop.run(*mistakes, together(LOOK, PAY), say("Done."))).answer == "Done."
    assert await shop.replay() == []
    line = shop.edit("You help", "You assist")
    assert await shop.difference() == (1, "prompt", line)
    assert '"You help with' in shop.said and '"You assist with' in shop.said


@pytest.mark.parametrize(
    "edit",
    [
        "    llm: {timeout: 5, max_retries: 1, api_key: other, base_url: 'http://127.0.0.1:1/v1'}",
        "    llm: {temperature: 0.4, fallbacks: [spare]}",
        "    execution: {max_iterations: 4, max_total_tokens: 361, max_seconds: 1000, max_errors: 1}",
        "    execution: {logs_dir: elsewhere, max_result_chars: 5000, streaming_generator: open_webui}",
        "    base_class: sgr_agent",
        "    scorers: [shop.note]",
        "    memory: {window: 0}",
        "  other: {tools: [calculator]}",
    ],
)
async def test_an_edit_without_effect_is_no_difference(ran, edit):
    ran.add(edit)
    assert await ran.replay() == []


async def test_it_needs_no_key_or_server(ran):
    Path("config.yaml").write_text("llm: {model: scripted, api_key: '${UNSET_KEY}'}")
    assert await ran.replay() == []


async def test_a_prompt_that_moves_to_a_file_differs_only_once_its_text_does(ran):
    Path("prompt.md").write_text("You help with orders. It is {current_date}.\n")
    line = ran.edit("_str: You help with orders. It is {current_date}.", "_file: prompt.md")
    assert await ran.replay() == []
    ran.add("Be brief.", "prompt.md")
    assert await ran.difference() == (1, "prompt", line)
    assert "prompt.md:2" in ran.said and "Be brief." in ran.said


@pytest.mark.parametrize(
    ("edit", "step", "kind", "words"),
    [
        ("llm: {temperature: 0.9, timeout: 5}", 1, "setting", "llm.temperature was 0.4, and is now 0.9"),
        ("llm: {model: big}", 1, "setting", 'llm.model was "scripted", and is now "big"'),
        ("llm: {top_p: 0.5}", 1, "setting", "llm.top_p was not set"),
        ("execution: {small_model: true}", 1, "setting", "small_model"),
        ("base_class: SGRToolCallingAgent", 1, "setting", "base_class"),
        ("output: {type: object}", 1, "schema", "final_answer"),
        ("execution: {max_iterations: 2}", 2, "limit", "now the last"),
        ("execution: {max_total_tokens: 200}", 3, "limit", "240 is spent"),
        ("execution: {max_result_chars: 50}", 1, "limit", "get_order is cut"),
        ("execution: {max_seconds: 0.000001}", 1, "limit", "out of time"),
        ("execution: {max_context_chars: 400}", 3, "limit", "now compacted"),
        ("guard: shop.guard", 2, "denied", "too much"),
        ("processors: [shop.redact]", 1, "processor", "card ****"),
        ("  - calculator", 1, "schema", "calculator is new"),
    ],
)
async def test_an_added_line_is_named(ran, edit, step, kind, words):
    line = ran.add(f"    {edit}")
    assert await ran.difference() == (step, kind, line)
    assert words in ran.said


async def test_a_global_setting_or_a_variable_is_named(ran, monkeypatch):
    monkeypatch.setenv("SGR__LLM__MAX_TOKENS", "50")
    line = ran.add("execution: {small_model: true}", "config.yaml")
    assert {found.where for found in await ran.replay()} == {"SGR__LLM__MAX_TOKENS", line}


async def test_a_new_budget_is_held_to_todays_prices(ran):
    ran.add("    llm: {prices: {scripted: {input: 1000, output: 1000}}}")
    line = ran.add("    execution: {max_cost: 0.2}")
    assert await ran.difference() == (3, "limit", line)


async def test_a_tool_that_is_gone(ran):
    ran.edit("      - refund\n", "")
    assert await ran.difference() == (1, "tool", ran.line("    tools:"))
    assert ran.said == "refund is gone, and step 2 called it"


async def test_tools_in_another_order(ran):
    ran.edit("- get_order\n      - refund", "- refund\n      - get_order")
    assert await ran.difference() == (1, "schema", ran.line("    tools:"))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("Pay money back.", "Refund.", "description of refund"),
        ("amount: int", "amount: float", "amount.type"),
    ],
)
async def test_a_change_in_a_tools_code_names_the_code(ran, old, new, words):
    ran.edit(old, new, "shop.py")
    assert await ran.difference() == (1, "schema", ran.line("def refund", "shop.py"))
    assert words in ran.said


async def test_broken_definitions_are_differences_with_their_lines(ran):
    ran.edit("def refund", "def pay_back", "shop.py")
    assert await ran.difference() == (None, "config", ran.line("shop.refund"))
    ran.edit("support:", "helpdesk:")
    assert await ran.difference() == (None, "config", "")
    assert "no agent 'support'" in ran.said


async def test_a_tools_setting_differs_at_its_call(shop):
    line = shop.edit("shop.get_order", "shop.get_order\n    detail: 1")
    await shop.run(PAY, LOOK, say("Done."))
    shop.edit("detail: 1", "detail: 2")
    assert await shop.difference() == (2, "setting", line)


async def test_a_call_that_now_needs_approval(ran):
    line = ran.edit("shop.refund", "shop.refund\n    policy: {approval: required}")
    assert await ran.difference() == (2, "approval", line)
    assert ran.said == "refund now needs approval"


async def test_a_call_that_now_times_out(ran):
    line = ran.edit("shop.refund", "shop.refund\n    policy: {timeout: 0.0000001}")
    assert await ran.difference() == (2, "limit", line)


async def test_a_guard_whose_code_changed(shop):
    shop.add("    guard: shop.guard")
    await shop.run(*SCRIPT)
    assert await shop.replay() == []
    shop.edit("> 100", "> 200", "shop.py")
    assert await shop.difference() == (2, "denied", shop.line("def guard", "shop.py"))
    assert "refund now runs" in shop.said


async def test_a_guard_sees_what_tools_left_in_the_context(shop):
    shop.edit("detail: int = 1", "context: AgentContext", "shop.py")
    shop.edit('note("get_order")', 'context.custom_context = {"seen": order_id}', "shop.py")
    shop.add("def seen(tool, context): return tool != 'refund' or bool(context.custom_context)", "shop.py")
    shop.add("    guard: shop.seen")
    await shop.run(PAY, *SCRIPT)
    assert Path("effects.txt").read_text() == "refund\n"
    assert await shop.replay() == []


async def test_a_cut_result_is_unchanged_until_the_limit_moves(shop):
    line = shop.add("    execution: {max_result_chars: 60}")
    await shop.run(*SCRIPT)
    assert await shop.replay() == []
    shop.edit("60", "6000")
    assert await shop.difference() == (1, "limit", line)


async def test_a_processor_is_not_applied_twice_and_is_missed_when_gone(shop):
    shop.add("def sign(text): return text + '!'", "shop.py")
    shop.add("    guard: shop.guard\n    processors: [shop.sign]")
    assert (await shop.run(*SCRIPT)).answer == "Done.!"
    assert await shop.replay() == []
    line = shop.edit("[shop.sign]", "[]")
    assert await shop.difference() == (1, "processor", line)


@pytest.mark.parametrize(
    ("prompt", "answer", "words"), [("4111?", "No.", "the input"), ("Hi", "4111", "the reply")]
)
async def test_a_new_processor_sees_the_input_and_the_answer(shop, prompt, answer, words):
    await shop.run(say(answer), prompt=prompt)
    line = shop.add("    processors: [shop.redact]")
    assert await shop.difference() == (1, "processor", line)
    assert words in shop.said


async def test_a_prompt_function_is_called_with_the_recorded_context(shop):
    shop.add("def prompt(context): return 'You help ' + context['org']", "shop.py")
    line = shop.edit("You help with orders. It is {current_date}.", "{function: shop.prompt}")
    await shop.run(*SCRIPT, context={"org": "Acme"})
    assert await shop.replay() == []
    shop.edit("You help ", "You serve ", "shop.py")
    assert await shop.difference() == (1, "prompt", line)


async def test_a_fallback_matters_only_where_it_was_used(shop):
    line = shop.add("    llm: {fallbacks: [spare]}")
    assert (await shop.run(LOOK, error(401), say("Done."))).answer == "Done."
    assert await shop.replay() == []
    shop.edit("[spare]", "[other]")
    assert await shop.difference() == (2, "setting", line)
    shop.edit("[other]", "[]")
    assert await shop.difference() == (2, "setting", line)


async def test_ignoring_a_known_edit_shows_what_else_changes(ran):
    ran.edit("You help", "You assist")
    ran.add("    llm: {temperature: 0}")
    assert [found.kind for found in await ran.replay()] == ["setting", "prompt"]
    assert await ran.replay(ignore=["prompt", "setting"]) == []
    line = ran.add("    guard: shop.guard")
    assert await ran.difference(ignore=["prompt", "setting"]) == (2, "denied", line)


async def test_no_secret_is_in_a_difference(ran, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2-hunter2")
    ran.add("    llm: {temperature: 0, extra_body: {auth: '${TOKEN}'}}")
    found = await ran.replay()
    assert found and "hunter2" not in str(found)


async def test_search_settings_and_the_limit_on_searches(shop):
    shop.add("      - web_search_tool")
    with ScriptedModel() as tavily:
        tavily.script += [Reply(frames=['{"results": [{"url": "https://a.example", "content": "A"}]}'])] * 2
        line = shop.add(
            f"    search: {{tavily_api_key: key, tavily_api_base_url: '{tavily.url}', max_results: 3}}"
        )
        assert (await shop.run(*[call("web_search", query="a")] * 2, say("Done."))).sources
    shop.edit(f"tavily_api_key: key, tavily_api_base_url: '{tavily.url}', ", "")
    assert await shop.replay() == []
    shop.edit("max_results: 3", "max_results: 3, max_searches: 1")
    assert await shop.difference() == (2, "limit", line)
    shop.edit("max_results: 3", "max_results: 4")
    assert await shop.difference() == (1, "setting", line)
