"""`execution.small_model`, with a scripted model that makes a small one's slips."""

import json
from datetime import date
from typing import Literal

import pytest
from pydantic import BaseModel

from sgr_core import AgentDefinition
from sgr_core.testing import call, say
from tests.support import last_message

PARCEL = call("track", parcel="P40")
EVERY = ["track", "get_van", "get_depot", "final_answer"]


@pytest.fixture
def made():
    return []


@pytest.fixture
def ask(runtime, config, model, made):
    def track(parcel: str) -> str:
        """A parcel's van, shelf and weight."""
        made.append(parcel)
        if parcel == "P99":
            raise LookupError("the depot does not answer")
        return "van_id: V7, shelf: S2, grams: 1250.46"

    def get_van(van_id: str) -> dict:
        """A van's driver and depot."""
        made.append(van_id)
        return {"driver": "Noor", "depot": "East"}

    def get_depot(depot: str) -> str:
        """A depot's phone."""
        return "555"

    async def run(question, *script, llm=None, **execution):
        execution = {"small_model": True} | execution
        config.agents["a"] = AgentDefinition(
            "a", tools=[track, get_van, get_depot], llm=llm or {}, execution=execution
        )
        model.script += script
        result = await runtime.run("a", question)
        assert not model.script
        return result

    return run


async def test_the_example_comes_first_and_the_question_is_restated(ask, model):
    result = await ask("Who drives P40?", PARCEL, call("get_van", van_id="V7"), say("Noor"))
    assert (result.answer, result.usage.model_calls) == ("Noor", 3)
    _, *example, question = model.requests[0]["messages"]
    tools, task = question["content"].split("\n\n")
    assert task == "Who drives P40?"
    assert [message["role"] for message in example] == ["user", "assistant"] * (len(example) // 2)
    assert all(list(json.loads(message["content"])) == ["reasoning", "action"] for message in example[1::2])
    assert "- get_van(van_id: string): A van's driver and depot." in tools and "final_answer" not in tools
    assert last_message(model).endswith("The question was: Who drives P40?")


@pytest.mark.parametrize(
    ("question", "leads"),
    [
        ("Who drives P40?", ["drives. Use get_van.", ""]),
        ("Which phone do I ring about P40?", ["depot. Use get_van.", "phone. Use get_depot."]),
        ("What is the weight of P40?", ["", ""]),
    ],
)
async def test_a_result_points_to_the_tool_for_what_is_missing(ask, model, question, leads):
    await ask(question, PARCEL, call("get_van", van_id="V7"), call("get_depot", depot="East"), say("So."))
    told = [request["messages"][-1]["content"] for request in model.requests[1:]]
    assert [text.partition("Still missing: ")[2] for text in told] == [*leads, ""]


def allowed(request):
    step = request["response_format"]["json_schema"]["schema"]["properties"]
    return [action["properties"]["tool"]["enum"][0] for action in step["action"]["anyOf"]]


async def test_the_schema_holds_the_model_to_a_lead_for_one_step(ask, model):
    await ask("Who drives P40?", PARCEL, call("get_van", van_id="V7"), say("Noor"))
    assert [allowed(request) for request in model.requests] == [EVERY, ["get_van"], EVERY]


@pytest.mark.parametrize(
    ("name", "about", "policy", "is_pushed"),
    [
        ("van_log", "Show a van's driver.", {}, True),
        ("van_log", "Driver and route.", {"idempotent": True}, True),
        ("van_log", "Show a van's driver.", {"approval": "required"}, False),
        ("van_log", "Show a van's driver.", {"idempotent": False}, False),
        ("recall_van", "Recall a van's driver.", {}, False),
        ("return_van", "Return a van and its driver.", {}, False),
        ("van_log", "Retrieve a van's driver.", {}, True),
        ("van_log", "Searches for a van's driver.", {}, True),
        ("van_log", "All of a van's drivers.", {}, True),
        ("van_log", "Allocates a van's driver.", {}, False),
        ("vans_search", "Vans and their drivers.", {}, True),
        ("van_info", "Driver and route of a van.", {}, True),
        ("van_search", "Vans matching an id, with their drivers.", {}, True),
        ("request_info", "Requests by SMS the driver's place.", {}, False),
        ("request_info", "Requests shipping details from the driver.", {}, False),
        ("save_search", "Keeps drivers in a saved search.", {}, False),
        ("request_info", "File a request with a van's driver.", {}, False),
        ("dismiss_search", "Dismisses drivers.", {}, False),
        ("mailing_list", "Subscribe drivers to our mailing list.", {}, False),
        ("find_and_fire", "Find a van's driver, and fire them.", {}, False),
    ],
)
async def test_no_model_is_pushed_to_a_tool_that_may_act(
    runtime, config, model, name, about, policy, is_pushed
):
    def track(parcel: str) -> str:
        return "van_id: V7"

    def other(van_id: str) -> str:
        return "done"

    other.__name__, other.__doc__ = name, about
    config.tools[name] = {"base_class": other, "policy": policy}
    config.agents["a"] = AgentDefinition("a", tools=[track, name], execution={"small_model": True})
    model.script += [PARCEL, *[say("V7 has 400 drivers, unknown")] * 5]
    await runtime.run("a", "Who drives P40?")
    assert (allowed(model.requests[1]) == [name]) == (len(model.requests) > 2) == is_pushed


async def test_giving_up_at_once_is_sent_back_only_if_there_is_a_search(runtime, config, model):
    def search_notes(query: str) -> str:
        return "Parcels leave on Mondays."

    config.agents["a"] = AgentDefinition("a", tools=["calculator"], execution={"small_model": True})
    model.script += [say("That is not available.")]
    assert (await runtime.run("a", "When do parcels leave?")).answer == "That is not available."
    config.agents["a"].tools = ["calculator", search_notes]
    model.script += [say("That is not available."), call("search_notes", query="parcels"), say("Mondays")]
    assert (await runtime.run("a", "When do parcels leave?")).answer == "Mondays"
    assert allowed(model.requests[2]) == ["search_notes"]


async def test_an_answer_that_is_sent_back_was_never_streamed(runtime, config, model):
    config.agents["a"] = AgentDefinition("a", tools=["calculator"], execution={"small_model": True})
    model.script += [say("10000"), call("calculator", expression="347 * 29"), say("10063")]
    events = [event async for event in runtime.stream("a", "What is 347 times 29?")]
    assert not [event for event in events if event.type == "delta" and event.kind == "answer"]
    assert events[-1].answer == "10063" and allowed(model.requests[1]) == ["calculator"]


async def test_a_sum_of_invented_numbers_goes_back(runtime, config, model):
    def get_price(item: str) -> int:
        return 37

    def multiply(a: int, b: int) -> int:
        return a * b

    config.agents["a"] = AgentDefinition("a", tools=[get_price, multiply], execution={"small_model": True})
    model.script += [
        call("get_price", item="tea"),
        call("multiply", a=37, b=85),
        call("multiply", a=37, b=60),
    ]
    model.script += [say("2220")]
    assert (await runtime.run("a", "What is an hour of tea?")).answer == "2220"
    assert model.requests[2]["messages"][-1]["content"] == "Error: 85 is a guess. Use get_price."


OTHERS = ["get_van", "get_depot"]
SLIPS = {
    "a repeat": (PARCEL, "you already have that result: van_id: V7", EVERY[1:]),
    "an invented id": (call("get_van", van_id="V123"), "you made up V123", EVERY),
    "an id for an answer": (say("It is V7."), "V7 is only an id. Use get_van.", ["get_van"]),
    "a number from nowhere": (say("2,501 grams"), "2,501 is a guess", OTHERS),
    "a name from nowhere": (say("Ida Moss"), "Ida Moss is a guess", OTHERS),
    "giving up": (say("Unknown"), "do not give up yet. Use get_van or get_depot.", OTHERS),
    "JSON for an answer": (say('{"driver": "Noor"}'), "has JSON in it", EVERY),
    "JSON after an answer": (say('Noor"}}}'), "has JSON in it", EVERY),
}


@pytest.mark.parametrize(("slip", "told", "tools"), SLIPS.values(), ids=SLIPS)
async def test_a_slip_goes_back_to_the_model(ask, model, made, slip, told, tools):
    result = await ask("Who has P40?", PARCEL, slip, say("Noor"))
    assert (result.answer, made) == ("Noor", ["P40"])
    assert told in last_message(model) and allowed(model.requests[-1]) == tools


@pytest.mark.parametrize("slip", [slip for slip, *_ in SLIPS.values()], ids=SLIPS)
@pytest.mark.parametrize("insists", [True, False], ids=["when the model insists", "by default"])
async def test_it_is_let_through(ask, made, slip, insists):
    (tool, arguments), times = slip.calls[0], 1 + insists
    ending = [] if tool == "final_answer" else [say("Noor")]
    result = await ask("Who has P40?", PARCEL, *[slip] * times, *ending, small_model=insists or None)
    assert result.answer == arguments.get("answer", "Noor")
    assert len(made) == 1 + len(ending)


@pytest.mark.parametrize(
    ("question", "depot", "is_sent_back"),
    [("Phone?", "Noor, East", True), ("Phone?", "East", False), ("Phone of Far East?", "Far East", False)],
)
async def test_an_argument_that_joins_two_values_goes_back(ask, model, question, depot, is_sent_back):
    await ask(f"V7: {question}", call("get_van", van_id="V7"), call("get_depot", depot=depot), say("So."))
    assert (last_message(model) == "Error: the depot is just East.") == is_sent_back
    assert (allowed(model.requests[-1]) == ["get_depot"]) == is_sent_back


@pytest.mark.parametrize(
    ("result", "is_sent_back"), [("No van 'Ida'.", True), ("No", False), ("No. 7: Ida", False)]
)
async def test_a_miss_is_no_answer(runtime, config, model, result, is_sent_back):
    def get_van(driver: str) -> str:
        return result

    config.agents["a"] = AgentDefinition("a", tools=[get_van], execution={"small_model": True})
    model.script += [call("get_van", driver="Ida"), say(result), say(result)]
    await runtime.run("a", "Is Ida out?")
    assert (last_message(model) == "Error: do not give up yet. Use get_van.") == is_sent_back


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("What is the van id of P40?", "V7"),
        ("Where does P40 lie?", "S2"),  # no tool takes a shelf
        ("How heavy is P40?", "1,250.5 grams"),
        ("Is P40 over 900 grams?", "Yes, it is over 900."),
        ("How many shelves hold P40?", "1"),
        ("Give me the shelf of P40 as JSON.", '{"shelf": "S2"}'),
    ],
)
async def test_a_good_answer_costs_no_further_call(ask, question, answer):
    assert (await ask(question, PARCEL, say(answer))).answer == answer


@pytest.mark.parametrize("answer", ["Hello!", "It ended in 1945.", "I cannot know that."])
async def test_plain_chat_needs_no_tool(ask, answer):
    assert (await ask("Tell me something.", say(answer))).answer == answer


async def test_a_call_that_failed_may_be_repeated(ask, made):
    await ask("Where is P99?", call("track", parcel="P99"), call("track", parcel="P99"), say("Try later."))
    assert made == ["P99", "P99"]


async def test_a_lookup_that_failed_twice_goes_back(ask, model, made):
    failing = call("track", parcel="P99")
    await ask(
        "Where is P99, from van V7?", failing, failing, failing, call("get_van", van_id="V7"), say("East")
    )
    assert made == ["P99", "P99", "V7"] and allowed(model.requests[3]) == ["get_van", "get_depot"]


@pytest.mark.parametrize("limit", [{"max_iterations": 2}, {"max_iterations": 3}, {"max_errors": 1}])
async def test_there_is_no_objection_close_to_a_limit(ask, limit):
    assert (await ask("Who has P40?", PARCEL, say("V7"), **limit)).answer == "V7"


@pytest.mark.parametrize(
    ("llm", "small_model", "sent"),
    [
        ({}, True, (0, 1000)),
        ({"temperature": 0.7, "max_tokens": 3000}, True, (0.7, 3000)),
        ({"quirks": {"sampling": False}}, True, (None, 1000)),
        ({}, None, (0.4, 8000)),
    ],
)
async def test_sampling_is_tamed_unless_the_user_chose_it(ask, model, llm, small_model, sent):
    await ask("Hi", say("Hello"), llm=llm, small_model=small_model)
    assert (model.requests[0].get("temperature"), model.requests[0]["max_tokens"]) == sent


async def test_after_a_wrong_first_tool_the_lead_is_the_right_one(ask, model):
    await ask("Who drives van P99?", call("track", parcel="P99"), call("get_van", van_id="P99"), say("Noor"))
    assert allowed(model.requests[1]) == ["get_van"]


@pytest.mark.parametrize(
    ("result", "sent_back"), [("count: 3, price: 37", True), ("count: 3, total: 37", False)]
)
async def test_a_total_has_to_come_from_somewhere(runtime, config, model, result, sent_back):
    def get_line(item: str) -> str:
        return result

    config.agents["a"] = AgentDefinition("a", tools=[get_line, "calculator"], execution={"small_model": True})
    model.script += [call("get_line", item="tea"), say("37"), say("37")]
    await runtime.run("a", "What is the total for tea?")
    assert (last_message(model) == "Error: that is not the total yet. Use calculator.") == sent_back


CALLS = {
    "a name for an address": ({"email": "Ida"}, "Ida is no email"),
    "an invented address": ({"email": "ida@example.org"}, "you made up ida@example.org"),
    "an invented option": (
        {"email": "i.moss@example.org", "subject": "Greetings"},
        "nobody asked for subject",
    ),
    "an option in another form": ({"email": "I.Moss@example.org", "subject": "Отчёты"}, None),
    "an option at its default": ({"email": "i.moss@example.org", "subject": "None given"}, None),
}


@pytest.mark.parametrize(("arguments", "told"), CALLS.values(), ids=CALLS)
async def test_an_argument_needs_a_source_and_its_format(runtime, config, model, made, arguments, told):
    def send(email: str, subject: str = "None given") -> str:
        made.append(email)
        return "sent"

    config.agents["a"] = AgentDefinition("a", tools=[send], execution={"small_model": True})
    model.script += [call("send", **arguments), say("So.")]
    await runtime.run("a", "Напиши Ida (i.moss@example.org) про отчёт")
    assert made == ([] if told else [arguments["email"]])
    assert (told or "sent") in last_message(model)


@pytest.mark.parametrize(("question", "is_made"), [("A loan of 2000 at 15%?", True), ("A loan?", False)])
async def test_required_numbers_need_a_source(runtime, config, model, made, question, is_made):
    def loan(amount: float, rate: float) -> str:
        made.append(amount)
        return "fine"

    config.agents["a"] = AgentDefinition("a", tools=[loan], execution={"small_model": True})
    model.script += [call("loan", amount=2000 if is_made else 7500, rate=0.15), say("So.")]
    await runtime.run("a", question)
    assert bool(made) == is_made


@pytest.mark.parametrize(("copy_to", "is_asked"), [("Ida", True), ("Tom", False)])
async def test_the_name_that_found_an_address_is_no_option(runtime, config, model, made, copy_to, is_asked):
    def find_person(name: str) -> str:
        return "email: i.moss@example.org"

    def send(email: str, copy_to: str = "") -> str:
        made.append(copy_to)
        return "sent"

    config.agents["a"] = AgentDefinition("a", tools=[find_person, send], execution={"small_model": True})
    model.script += [
        call("find_person", name="Ida"),
        call("send", email="i.moss@example.org", copy_to=copy_to),
    ]
    model.script += [call("send", email="i.moss@example.org")] * is_asked + [say("Sent.")]
    await runtime.run("a", "Напиши Ida, что Tom здесь")
    assert made == ["" if is_asked else copy_to]


async def test_an_announced_call_goes_back(ask, model):
    result = await ask("Who has my parcel?", say("I will use get_van."), say("Noor"))
    assert result.answer == "Noor" and "you have not called get_van" in last_message(model)


async def test_no_model_is_pushed_to_a_formula_that_was_not_asked_for(runtime, config, model):
    def body_mass_index(weight: float, height: float) -> float:
        return weight / height**2

    config.agents["a"] = AgentDefinition("a", tools=[body_mass_index], execution={"small_model": True})
    model.script += [say("25")]
    assert (await runtime.run("a", "The area of a triangle of 10 by 5?")).answer == "25"


async def test_an_action_that_was_sent_back_cannot_be_claimed(runtime, config, model, made):
    def find_person(name: str) -> str:
        return "email: i.moss@example.org"

    def send(email: str) -> str:
        made.append(email)
        return "sent"

    config.agents["a"] = AgentDefinition("a", tools=[find_person, send], execution={"small_model": True})
    model.script += [call("send", email="Ida"), call("find_person", name="Ida"), say("Отправлено.")]
    model.script += [call("send", email="i.moss@example.org"), say("Отправлено.")]
    await runtime.run("a", "Напиши Ida")
    assert made == ["i.moss@example.org"]
    assert "you have not called send" in model.requests[3]["messages"][-1]["content"]


@pytest.fixture
def desk(runtime, config, model, made):
    def list_tickets() -> str:
        return "T-11: printer, T-12: network"

    def close_ticket(ticket_id: str) -> str:
        made.append(ticket_id)
        return "closed"

    async def run(question, *script, more_tools=(), **execution):
        tools = [list_tickets, close_ticket, *more_tools]
        config.agents["a"] = AgentDefinition("a", tools=tools, execution={"small_model": True} | execution)
        model.script += script
        await runtime.run("a", question)
        assert not model.script

    return run


@pytest.mark.parametrize("words", ["printer", ""])
async def test_words_are_no_id_to_act_on(desk, model, made, words):
    closing = [call("close_ticket", ticket_id=value) for value in (words, "T-11")]
    await desk("Close the printer ticket", closing[0], call("list_tickets"), closing[1], say("Done."))
    assert made == ["T-11"] and allowed(model.requests[1]) == ["list_tickets"]


async def test_words_are_no_id_whatever_language_describes_the_tools(runtime, config, model, made):
    def zayavki() -> str:
        """Открытые заявки."""
        return "T-11: принтер"

    def zakryt(ticket_id: str) -> str:
        """Закрывает заявку."""
        made.append(ticket_id)
        return "закрыта"

    config.agents["a"] = AgentDefinition("a", tools=[zayavki, zakryt], execution={"small_model": True})
    closing = [call("zakryt", ticket_id=value) for value in ("принтер", "T-11")]
    model.script += [closing[0], call("zayavki"), closing[1], say("Да.")]
    await runtime.run("a", "Закрой заявку про принтер")
    assert made == ["T-11"]
    assert allowed(model.requests[1]) == ["zayavki", "zakryt", "final_answer"]  # either may act


async def test_an_id_that_was_only_listed_is_still_left_out(desk, model, made):
    closing = [call("close_ticket", ticket_id=value) for value in ("T-11", "T-12")]
    await desk(
        "Close T-11 and T-12", call("list_tickets"), closing[0], say("Done."), closing[1], say("Done.")
    )
    assert made == ["T-11", "T-12"]


async def test_the_model_is_not_held_to_a_lookup_when_another_tool_has_the_value(desk, model):
    def staff(name: str) -> str:
        """Yields a colleague's email."""
        return "ada@example.org"

    def notify(email: str) -> str:
        return "sent"

    script = [call("notify", email="ada@guess.org"), call("staff", name="Ada")]
    script += [call("notify", email="ada@example.org"), say("Done.")]
    await desk("Notify Ada", *script, more_tools=[staff, notify])
    assert "staff" in allowed(model.requests[1])


@pytest.mark.parametrize("limit", [{"max_iterations": 2}, {"max_errors": 2}])
async def test_an_invented_id_is_refused_close_to_a_limit_too(desk, made, limit):
    await desk("Close a ticket", call("close_ticket", ticket_id="T-99"), say("Which?"), **limit)
    assert not made


@pytest.mark.parametrize(("limits", "times"), [({}, 2), ({"max_errors": 2}, 1)])
async def test_an_action_is_repeated_only_after_an_objection(desk, made, limits, times):
    closing = call("close_ticket", ticket_id="T-11")
    await desk("Close T-11", closing, *[closing] * times, say("Done."), **limits)
    assert made == ["T-11"] * times


async def test_an_action_that_returned_an_error_is_never_repeated(desk, made):
    def reopen(ticket_id: str) -> dict:
        made.append(ticket_id)
        return {"error": "it is archived"}

    await desk("Reopen T-11", *[call("reopen", ticket_id="T-11")] * 4, say("No."), more_tools=[reopen])
    assert made == ["T-11"]


async def test_a_model_that_goes_in_circles_is_held_to_a_new_tool(ask, model):
    van = call("get_van", van_id="V7")
    await ask("Чей P40?", PARCEL, van, PARCEL, van, say("Noor"))
    assert allowed(model.requests[3]) == EVERY[1:] and allowed(model.requests[4]) == EVERY[2:]


@pytest.mark.parametrize("invented", ["printer_ticket_id", "1"])
async def test_insisting_on_an_invented_id_of_any_form_does_not_help(desk, made, invented):
    await desk("Close the printer ticket", *[call("close_ticket", ticket_id=invented)] * 3, say("No."))
    assert not made


@pytest.mark.parametrize("offered", ["primary", "calendar-team"])
async def test_an_id_may_come_from_the_tool_s_description(desk, made, offered):
    def clear(calendar_id: str) -> str:
        """Clear a calendar. The user's own is called primary, and the shared one calendar-team."""
        made.append(calendar_id)
        return "cleared"

    await desk("Clear my day", call("clear", calendar_id=offered), say("Done."), more_tools=[clear])
    assert made == [offered]


@pytest.mark.parametrize("words", ["booking reference", "reference", "booking"])
async def test_what_a_description_calls_an_id_is_no_id(desk, made, words):
    def cancel(booking_ref: str) -> str:
        """Cancel by the booking reference."""
        made.append(booking_ref)
        return "cancelled"

    await desk("Cancel Ida's trip", *[call("cancel", booking_ref=words)] * 3, say("No."), more_tools=[cancel])
    assert not made


async def test_words_are_no_reference(desk, made):
    def refund(reference: str) -> str:
        made.append(reference)
        return "refunded"

    script = [
        call("refund", reference="Ida's printer"),
        call("list_tickets"),
        call("refund", reference="T-11"),
    ]
    await desk("Refund Ida's printer", *script, say("Done."), more_tools=[refund])
    assert made == ["T-11"]


async def test_an_invented_id_is_refused_each_time(desk, made):
    invented = call("close_ticket", ticket_id="T-99")
    await desk("Close a ticket", invented, call("list_tickets"), invented, say("Which?"), say("Which?"))
    assert not made


async def test_an_id_that_was_left_out_is_pointed_out_but_no_action_is_forced(desk, model, made):
    await desk("Закрой T-11, но не T-14", call("close_ticket", ticket_id="T-11"), say("Да."), say("Да."))
    assert made == ["T-11"] and "nothing was done with T-14" in last_message(model)
    assert "final_answer" in allowed(model.requests[-1])


async def test_both_sides_of_a_comparison_are_looked_up(ask, model, made):
    await ask("P40 или P41?", PARCEL, say("P40"), call("track", parcel="P41"), say("P41"))
    assert made == ["P40", "P41"] and allowed(model.requests[2]) == ["track"]


async def test_the_tools_are_listed_once_and_roles_take_turns_in_a_thread(runtime, config, model):
    example = {"input": "Hi", "answer": "Hello"}
    config.agents["a"] = AgentDefinition(
        "a", tools=["calculator"], prompts={"examples": [example]}, execution={"small_model": True}
    )
    model.script += [say("One"), say("Two")]
    await runtime.run("a", "First?", thread_id="t")
    await runtime.run("a", "Second?", thread_id="t")
    _, *turns = model.requests[1]["messages"]
    assert [turn["role"] for turn in turns] == ["user", "assistant"] * (len(turns) // 2) + ["user"]
    (listing,) = [turn["content"] for turn in turns if "- calculator(" in turn["content"]]
    assert listing.endswith("\n\nHi") and last_message(model).startswith("Second?")


@pytest.mark.parametrize(("name", "is_asked"), [("SmolLM3-3B", True), ("smollm2:1.7b", False)])
async def test_only_a_model_that_can_tell_is_asked_whether_a_tool_fits(ask, model, name, is_asked):
    await ask("Hi", say("Hello"), llm={"model": name})
    _, first_example, *_, task = (message["content"] for message in model.requests[0]["messages"])
    assert first_example.endswith("meant for this?") == task.endswith("meant for this?") == is_asked


async def test_a_typed_answer_is_described(runtime, config, model):
    class Place(BaseModel):
        city: str

    config.agents["a"] = AgentDefinition("a", output=Place, execution={"small_model": True})
    model.script += [say({"city": "Porto"})]
    assert (await runtime.run("a", "Where?")).output == Place(city="Porto")
    assert "final_answer(answer: {city: string}" in last_message(model) and last_message(model).endswith(
        "Where?"
    )


@pytest.fixture
def order(runtime, config, model, made):
    def list_parts() -> str:
        """List the parts, each with its sku."""
        return "wipers: 51-274"

    def order_part(sku: str, boxes: int = 1, express: bool = False) -> str:
        made.append((sku, boxes, express))
        return "ordered"

    async def run(question, *script):
        config.agents["a"] = AgentDefinition(
            "a", tools=[list_parts, order_part], execution={"small_model": True}
        )
        model.script += script
        await runtime.run("a", question)
        assert not model.script

    return run


@pytest.mark.parametrize("guess", ["wipers", "Wiper_123"])
async def test_a_value_that_another_tool_gives_is_looked_up_first(order, model, made, guess):
    orders = [call("order_part", sku=sku) for sku in (guess, "51-274")]
    await order("Order wipers", orders[0], call("list_parts"), orders[1], say("Done."))
    assert made == [("51-274", 1, False)] and allowed(model.requests[1]) == ["list_parts"]


@pytest.mark.parametrize(
    ("question", "option", "is_asked"),
    [
        ("Order 51-274", {"express": True}, True),
        ("Order 51-274 by express", {"express": True}, False),
        ("Order 51-274", {"express": False}, False),
        ("Закажи две коробки 51-274", {"boxes": 2}, True),
    ],
)
async def test_a_flag_or_count_may_be_in_other_words_so_the_model_is_asked(
    order, model, made, question, option, is_asked
):
    await order(question, *[call("order_part", sku="51-274", **option)] * (1 + is_asked), say("Done."))
    assert len(made) == 1
    assert ("asked for? If not" in model.requests[1]["messages"][-1]["content"]) == is_asked


@pytest.mark.parametrize(("question", "is_made"), [("From 0 to 0?", True), ("How far?", False)])
async def test_zero_needs_a_source_too(runtime, config, model, made, question, is_made):
    def distance(start: int, end: int) -> int:
        made.append(start)
        return end - start

    config.agents["a"] = AgentDefinition("a", tools=[distance], execution={"small_model": True})
    model.script += [call("distance", start=0, end=0), say("So.")]
    await runtime.run("a", question)
    assert bool(made) == is_made


async def test_a_question_about_an_id_is_not_declined_before_a_lookup(ask, model):
    result = await ask("Кто водит V70?", say("Не знаю."), call("get_van", van_id="V70"), say("Noor"))
    assert result.answer == "Noor" and "final_answer" not in allowed(model.requests[1])


@pytest.mark.parametrize("kind", [int, str])
async def test_a_number_that_is_an_id_needs_a_source(runtime, config, model, made, kind):
    def list_visits() -> str:
        return "5821: Rocky"

    def cancel(visit_number: kind) -> str:
        made.append(visit_number)
        return "cancelled"

    config.agents["a"] = AgentDefinition("a", tools=[list_visits, cancel], execution={"small_model": True})
    calls = [call("cancel", visit_number=kind(number)) for number in (1, 5821)]
    model.script += [calls[0], call("list_visits"), calls[1], say("Done.")]
    await runtime.run("a", "Cancel Rocky's visit at 11:30")
    assert made == [kind(5821)] and allowed(model.requests[1]) == ["list_visits"]


async def test_an_invented_code_goes_back_after_a_lookup_too(order, made):
    invented, right = (call("order_part", sku=sku) for sku in ("Wiper_123", "51-274"))
    await order("Order wipers", invented, call("list_parts"), invented, right, say("Done."))
    assert made == [("51-274", 1, False)]


async def test_today_is_a_source_for_a_date_and_not_for_a_count(runtime, config, model, made):
    def book(seats: int = 0, day: str = "") -> str:
        made.append((seats, day))
        return "booked"

    today = date.today()
    config.agents["a"] = AgentDefinition("a", tools=[book], execution={"small_model": True})
    model.script += [
        call("book", seats=today.day, day=str(today)),
        call("book", day=str(today)),
        say("Done."),
    ]
    await runtime.run("a", "Book it for today")
    assert made == [(0, str(today))]
    assert "seats or day" not in model.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("task", "tools", "question"),
    [
        ("Who drives P40?", 2, "Which tool may know, if any?"),
        ("誰がP40を運転しますか\N{FULLWIDTH QUESTION MARK}", 2, "Which tool may know, if any?"),
        ("Send P40 back.", 2, "Is one of the tools meant for this?"),
        ("Who drives P40?", 1, "Is one of the tools meant for this?"),
    ],
)
async def test_a_question_to_several_lookups_is_asked_openly(runtime, config, model, task, tools, question):
    def list_vans() -> str:
        return "V7"

    def list_depots() -> str:
        return "East"

    config.agents["a"] = AgentDefinition(
        "a", tools=[list_vans, list_depots][:tools], llm={"model": "SmolLM3"}, execution={"small_model": True}
    )
    model.script += [say("So.")]
    await runtime.run("a", task)
    assert last_message(model).endswith(f"{task}\n\n{question}")
    assert any(message["content"].endswith(question) for message in model.requests[0]["messages"][:-1])


@pytest.mark.parametrize(
    ("task", "ticket", "is_made"),
    [("Deliver Ida's coat", 1, False), ("Deliver ticket 1", 1, True), ("Deliver ticket five", 5, True)],
)
async def test_a_1_stands_in_for_a_value_that_a_lookup_gives(desk, made, task, ticket, is_made):
    def find_customer(name: str) -> str:
        """Find a customer's ticket."""
        return "ticket: 4822"

    def deliver(ticket: int) -> str:
        made.append(ticket)
        return "delivered"

    await desk(task, call("deliver", ticket=ticket), say("So."), more_tools=[find_customer, deliver])
    assert made == [ticket] * is_made


async def test_a_choice_that_looks_like_an_id_is_not_made_up(desk, made):
    def print_page(paper: Literal["A4", "A5"]) -> str:
        made.append(paper)
        return "printed"

    await desk("Print it small", call("print_page", paper="A5"), say("Done."), more_tools=[print_page])
    assert made == ["A5"]


async def test_an_example_in_a_description_is_no_id_to_act_on(desk, made):
    def cancel(order_id: int) -> str:
        """Cancel an order, such as 12345."""
        made.append(order_id)
        return "cancelled"

    await desk("Cancel my order", *[call("cancel", order_id=12345)] * 3, say("Which?"), more_tools=[cancel])
    assert not made


@pytest.mark.parametrize(("task", "is_made"), [("Run the Miele", False), ("Run washer B", True)])
async def test_a_choice_that_nobody_gave_is_looked_up(desk, made, task, is_made):
    def list_washers() -> str:
        return "B: Girbau, C: Miele"

    def start(washer: Literal["B", "C"]) -> str:
        made.append(washer)
        return "started"

    await desk(task, call("start", washer="B"), say("So."), more_tools=[list_washers, start])
    assert made == ["B"] * is_made


async def test_words_are_no_id_to_look_up_either(desk, model, made):
    def get_ticket(ticket_id: str) -> str:
        made.append(ticket_id)
        return "open"

    asking = [call("get_ticket", ticket_id=value) for value in ("printer", "T-11")]
    script = [asking[0], call("list_tickets"), asking[1], say("It is open.")]
    await desk("Is the printer fixed?", *script, more_tools=[get_ticket])
    assert made == ["T-11"] and allowed(model.requests[1]) == ["list_tickets"]


async def test_words_for_an_id_go_back_after_a_lookup_too(desk, made):
    words, right = (call("close_ticket", ticket_id=value) for value in ("scanner", "T-11"))
    await desk("Close the scanner ticket", words, call("list_tickets"), words, right, say("Done."))
    assert made == ["T-11"]


@pytest.mark.parametrize(
    ("task", "value", "is_made"),
    [
        ("Close my ticket", "*", False),
        ("Close ticket 12345678", "1234567", False),
        ("Close tickets 1234, 5678", "12345678", False),
        ("Close ticket 12,345", "12345", True),
        ("Close ticket 007", "7", True),
    ],
)
async def test_an_id_is_given_whole_or_not_at_all(desk, made, task, value, is_made):
    await desk(task, *[call("close_ticket", ticket_id=value)] * (1 if is_made else 3), say("So."))
    assert made == [value] * is_made


async def test_a_model_can_insist_on_an_id_that_is_the_user_s_word(desk, made):
    words = call("close_ticket", ticket_id="scanner")
    await desk("Close scanner", words, call("list_tickets"), words, words, say("Done."))
    assert made == ["scanner"]


async def test_what_a_tool_offers_itself_needs_no_other_source(desk, made):
    def print_note(list_id: int, phone: str, paper: Literal["A4", "A5"] | None, parent_id: int = 0) -> str:
        """Use list_id 2 for the inbox."""
        made.append(list_id)
        return "printed"

    printing = call("print_note", list_id=2, phone="123456", paper="A5", parent_id=0)
    await desk("Print a note for 12 34 56", printing, say("Done."), more_tools=[print_note])
    assert made == [2]


@pytest.mark.parametrize(("team", "is_sent_back"), [("Mara's team", True), ("King's Guard", False)])
async def test_a_description_of_a_value_is_not_the_value(desk, model, team, is_sent_back):
    def find_employee(name: str) -> str:
        """Find an employee's team."""
        return "team: Quartz"

    def get_manager(team: str) -> str:
        return "Ida"

    script = [call("get_manager", team=team), say("So.")]
    await desk(f"Who leads {team}?", *script, more_tools=[find_employee, get_manager])
    assert (allowed(model.requests[1]) == ["find_employee"]) == is_sent_back


@pytest.mark.parametrize(
    ("name", "length", "is_restated"), [("SmolLM3", 100, False), ("SmolLM3", 101, True), ("SmolLM2", 1, True)]
)
async def test_the_larger_model_is_reminded_only_after_a_long_result(
    runtime, config, model, name, length, is_restated
):
    def get_note() -> str:
        return "x" * length

    config.agents["a"] = AgentDefinition(
        "a", tools=[get_note], llm={"model": name}, execution={"small_model": True}
    )
    model.script += [call("get_note"), say("So.")]
    await runtime.run("a", "Any news?")
    assert last_message(model).endswith("The question was: Any news?") == is_restated
