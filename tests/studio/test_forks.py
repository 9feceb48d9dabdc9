"""A fork is recognisable as one, and Compare shows where two runs part."""

import re

from sgr_core.testing import call, error, say
from tests.studio.reading import links, page, rows, words


async def test_another_answer_and_another_context_are_differences(runtime, config, model, http):
    config.agents["desk"].base_class = "ToolCallingAgent"
    model.script += [call("lookup", order="A1"), say("Approve the loan"), say("Reject the loan")]
    await runtime.run("desk", "Go", run_id="r", context={"tier": "gold"})
    await runtime.fork("r", 1, new_run_id="f", context={"tier": "tin"})
    shown = await page(http, "/compare", run=["r", "f"])
    assert [row.partition("→ ")[2] for row in rows(shown.partition("pair differs")[2])] == [
        "Approve the loan",
        "Reject the loan",
    ]
    assert "context.tier gold context.tier tin" in words(shown) and "The runs part here" in shown


async def test_a_fork_has_the_retries_questions_and_approvals_of_its_steps(runtime, model, http):
    model.script += [error(503), call("clarification", questions=["Which?"]), call("refund", order="A1")]
    model.script += [lambda _: say("Done")]
    asked = await runtime.run("desk", "Go", run_id="r")
    asked = await runtime.resume("r", answers={asked.pending[0].id: "A1"})
    await runtime.resume("r", approvals={asked.pending[0].id: True})
    await runtime.fork("r", 2, new_run_id="f")
    await runtime.fork("f", 1, new_run_id="g")
    original, fork = await page(http, "/runs/r"), await page(http, "/runs/f")
    assert rows(fork) == rows(original) and "The rows above are copied" in fork
    assert [row.split()[0] for row in rows(await page(http, "/runs/g"))] == [
        "Retry",
        "Step",
        "Answered",
        "Step",
    ]
    shown = await page(http, "/compare", run=["r", "f"])
    assert "pair differs" not in shown and "The fork goes on by itself from here" in shown
    assert re.findall(r"fork (\w)\b", words(await page(http))) == ["g", "f"]


async def test_the_form_shows_the_model_that_a_fork_gets_and_starts_one_fork(runtime, config, model, http):
    config.agents["desk"].llm.fallbacks = ["spare"]
    model.script += [error(400), lambda _: say("Done")]
    await runtime.run("desk", "Go", run_id="r")
    assert 'placeholder="scripted"' in await page(http, "/runs/r/fork")
    for _ in range(2):
        assert (await http.post("/studio/runs/r/fork", data={"keep": "0", "once": "f"})).url.path.endswith(
            "/f"
        )
    await runtime.resume("f")
    assert [request["model"] for request in model.requests] == ["scripted", "spare", "scripted"]


async def test_a_deleted_original_and_an_id_with_spaces(runtime, model, http):
    model.script += [call("lookup", order="A1"), lambda _: say("Done")]
    await runtime.run("desk", "Go", run_id=" r ")
    await runtime.fork(" r ", 1, new_run_id="f")
    assert "side by side" in await page(http, "/compare", run=[" r ", " f "])
    await runtime.delete(" r ")
    assert "It may have been deleted" in await page(http, "/compare", run=[" r ", "f"])
    shown = await page(http, "/runs/f")
    assert "r deleted" in words(shown) and len(rows(shown)) == 3
    assert links(shown, ".*?Compare") == ["/studio/compare?run=f"]
