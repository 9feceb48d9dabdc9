"""Facts about an owner last across threads, and reach nobody else."""

import json

import pytest

from sgr_core import NotFound, Runtime
from sgr_core.journal.copy import copy_runs
from sgr_core.testing import call, say, together
from tests.support import last_message, sgr, stored_bytes


@pytest.fixture
async def runtime(config, url):
    config.storage.url = url.replace("///journal", "///.sgr/journal")
    config.agents["a"] = {"base_class": "ToolCallingAgent", "memory": {"facts": True}}
    async with Runtime(config) as opened:
        yield opened


async def remember(runtime, model, *facts, owner="ann"):
    model.script += [together(*(call("remember", fact=fact) for fact in facts)), say("Noted.")]
    return await runtime.run("a", "Note this.", resource_id=owner)


async def shown(runtime, model, owner="ann", prompt="Hello", **options):
    model.script += [say("Hello.")]
    await runtime.run("a", prompt, resource_id=owner, **options)
    return model.requests[-1]["messages"][0]["content"]


async def texts(runtime, owner="ann"):
    return [fact.text for fact in await runtime.facts(owner)]


async def test_a_fact_reaches_its_owners_later_runs_and_no_others(runtime, model):
    await remember(runtime, model, "Ann lives in Лиссабон.")
    assert "Лиссабон" in await shown(runtime, model, thread_id="new", run_id="r")
    for other in ("bob", "Ann", "ann ", "%", None):
        assert "Лиссабон" not in await shown(runtime, model, other)
    recalled = [event.facts for event in await runtime.events("r") if event.type == "facts_recalled"]
    assert recalled == [["Ann lives in Лиссабон."]]


async def test_a_run_without_an_owner_saves_nothing_and_is_told_why(runtime, model):
    await remember(runtime, model, "Likes tea.", owner=None)
    assert "no resource_id" in last_message(model) and await texts(runtime, "") == []


async def test_a_fact_is_saved_once_and_forgotten_by_its_words(runtime, model):
    await remember(runtime, model, "Likes tea.", "likes  TEA", "Has a cat.")
    await remember(runtime, model, "Likes tea.", owner="bob")
    assert len(await texts(runtime)) == 2
    model.script += [call("forget", fact="Likes teas"), call("forget", fact="likes tea"), say("Done.")]
    await runtime.run("a", "Forget the tea.", resource_id="ann")
    assert "the closest are" in model.requests[-2]["messages"][-1]["content"]
    assert (await texts(runtime), await texts(runtime, "bob")) == (["Has a cat."], ["Likes tea."])


async def test_the_budget_goes_to_the_facts_that_bear_on_the_question(runtime, model, config):
    config.memory.fact_chars = 100
    await remember(runtime, model, "She is allergic to peanuts.")
    await remember(runtime, model, *(f"She is the owner of item number {n}." for n in range(100)))
    system = await shown(runtime, model, prompt="Is a peanut cake fine for me?")
    assert "peanuts" in system and system.count("item number") == 2


async def test_processors_see_a_fact_before_anything_is_stored(runtime, model, config):
    config.processors = [lambda text: text.replace("4111", "[card]")]
    await remember(runtime, model, "Her card is 4111.")
    assert await texts(runtime) == ["Her card is [card]."] and b"is 4111" not in stored_bytes()


async def test_a_resume_and_a_fork_see_the_facts_that_the_run_saw(runtime, model, config):
    await remember(runtime, model, "Likes tea.")
    await shown(runtime, model, run_id="r")
    await remember(runtime, model, "Has a cat.")
    model.script += [say("Again.")]
    await runtime.fork("r")
    assert model.requests[-1]["messages"][0] == model.requests[2]["messages"][0]


async def test_people_delete_one_fact_or_forget_the_owner(runtime, model):
    await remember(runtime, model, "Likes rooibos.", "Has a cat.")
    await remember(runtime, model, "Has a dog.", owner="bob")
    cat = next(fact for fact in await runtime.facts("ann") if "cat" in fact.text)
    with pytest.raises(NotFound):
        await runtime.delete_fact("bob", cat.id)
    await runtime.delete_fact("ann", cat.id)
    assert await texts(runtime) == ["Likes rooibos."]
    await runtime.forget("ann")
    assert (await texts(runtime), await texts(runtime, "bob")) == ([], ["Has a dog."])
    assert b"rooibos" not in stored_bytes()


async def test_an_owner_has_a_limited_number_of_facts(journal):
    for number in range(1000):
        await journal.facts.add("ann", f"Fact {number}")
    await journal.facts.add("ann", "Fact 7")
    with pytest.raises(Exception, match="forget one first"):
        await journal.facts.add("ann", "One more")


async def test_facts_are_copied_with_a_journal(journal, opened):
    source = opened("sqlite:///source.db")
    await source.facts.add("ann", "Likes \0tea \ud800.")
    for _ in range(2):
        await copy_runs(source, journal)
    assert await journal.facts.of("ann") == await source.facts.of("ann") != []


def test_the_commands_list_and_delete(project, model):
    project(agents_yaml="agents: {a: {memory: {facts: true}}}")
    model.script = [call("remember", fact="Likes \x1b[2Jtea."), say("Noted.")]
    assert sgr("run", "a", "Note", "--resource", "ann").returncode == 0
    listed = sgr("facts", "list", "--resource", "ann").stdout
    assert "tea." in listed and "\x1b" not in listed
    (fact,) = json.loads(sgr("facts", "list", "--resource", "ann", "--json").stdout)
    assert sgr("facts", "delete", fact["id"], "--resource", "bob").returncode != 0
    assert sgr("facts", "delete", fact["id"], "--resource", "ann").returncode == 0
    assert "Nothing" in sgr("facts", "list", "--resource", "ann").stdout
