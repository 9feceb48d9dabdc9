"""What `execution.small_model` makes of an answer that the tools' results do not bear out."""

from typing import Literal

import pytest

from sgr_core import AgentDefinition
from sgr_core.testing import call, say


@pytest.fixture
def objections(runtime, config, model):
    """Run a script whose model repeats its answer if that is sent back, and return what it was told."""

    async def run(tools, question, *calls, answer="Done.", **settings):
        config.agents["a"] = AgentDefinition("a", tools=tools, execution={"small_model": True}, **settings)
        model.script += [*calls, say(answer), say(answer)]
        result = await runtime.run("a", question)
        assert result.answer == answer, result.error
        events = await runtime.events(result.run_id)
        return [event.problem for event in events if event.type == "model_replied" and event.problem]

    return run


@pytest.mark.parametrize(
    ("result", "has_failed"),
    [
        ({"error": "the tour is full"}, True),
        ({"error": {"message": "the tour is full"}}, True),
        ({"ok": False, "error": "the tour is full"}, True),
        ({"success": False, "reason": "the tour is full"}, True),
        ("Error: the tour is full", True),
        (ValueError("the tour is full"), True),
        ({"error": None, "booked": True}, False),
        ({"error": "", "booked": True}, False),
        ("No problem, it is booked.", False),
        ([], False),
        (None, False),
    ],
)
async def test_an_action_that_failed_cannot_be_claimed(objections, model, result, has_failed):
    def book(tour: str):
        if isinstance(result, Exception):
            raise result
        return result

    told = await objections([book], "Запиши меня на T3", call("book", tour="T3"), answer="Готово.")
    assert len(told) == has_failed
    assert all(text.startswith("book failed: ") and "the tour is full" in text for text in told)
    assert ('"book"' in str(model.requests[-1]["response_format"]).replace("'", '"')) != has_failed


async def test_after_an_action_failed_twice_the_model_is_held_to_no_other_tool(objections, model):
    def book(tour: str) -> str:
        raise TimeoutError

    def get_weather() -> str:
        return "sunny"

    told = await objections([book, get_weather], "Book T3", *[call("book", tour="T3")] * 3)
    assert told == ["that call has failed twice. Do not repeat it."]
    assert model.requests[-1]["response_format"] == model.requests[0]["response_format"]


async def test_an_action_that_failed_and_then_worked_is_done(objections):
    def book(tour: str) -> dict:
        return {"booked": True} if tour == "T4" else {"error": "the tour is full"}

    assert not await objections([book], "Book T3, else T4", call("book", tour="T3"), call("book", tour="T4"))


async def test_the_model_is_not_told_to_mend_an_action_that_was_denied(objections):
    def book(tour: str) -> str:
        return "booked"

    rules = [{"tool": "book", "then": "deny"}]
    assert not await objections([book], "Book T3", call("book", tour="T3"), permissions=rules)


@pytest.mark.parametrize(
    ("result", "is_sent_back"),
    [
        ([], True),
        ({}, True),
        ({"count": 0, "debts": []}, True),
        ({"flat": "8", "debts": []}, False),
        ({"balance": 0, "debts": []}, False),
        ({"ok": False, "days_late": 9}, False),
        (["rent"], False),
        (0, False),
    ],
)
async def test_an_empty_result_is_no_answer(objections, result, is_sent_back):
    def list_debts(flat: str):
        return result

    def find_tenant(surname: str) -> str:
        return "flat: 8"

    told = await objections([list_debts, find_tenant], "Долги Линда?", call("list_debts", flat="Линд"))
    assert told == ["do not give up yet. Use find_tenant."] * is_sent_back


async def test_an_empty_result_is_the_answer_if_there_is_no_other_tool(objections):
    def list_debts(flat: str) -> list:
        return []

    assert not await objections(
        [list_debts], "Debts of flat 8?", call("list_debts", flat="8"), answer="None."
    )


async def test_an_action_may_return_nothing(objections):
    def book(tour: str) -> dict:
        return {}

    def list_guides() -> list:
        return ["Ida"]

    assert not await objections([book, list_guides], "Book T3", call("book", tour="T3"))


@pytest.mark.parametrize(
    ("question", "left_out"),
    [
        ("Whose lease ends sooner, Maria Gomez's or Nina Patel's?", ["Nina Patel"]),
        ("Is Nina Patel's lease longer than Maria Gomez's?", ["Nina Patel"]),
        ("Does Maria Gomez live here?", []),
        ("Does Maria Gomez live in Elm Street?", []),
    ],
)
async def test_both_people_in_a_comparison_are_looked_up(objections, question, left_out):
    def find_tenant(name: str) -> dict:
        return {"lease_ends": "May", "address": "Elm Street"}

    told = await objections([find_tenant], question, call("find_tenant", name="Maria Gomez"))
    assert told == [f"you know nothing about {name} yet. Use find_tenant." for name in left_out]


async def test_english_words_are_not_looked_for_in_a_russian_question(objections):
    def list_flats(vacant_only: bool = False) -> list:
        return [{"flat_id": "elm-5"}]

    def get_payments(flat_id: str) -> str:
        return "paid"

    tools, listing = [list_flats, get_payments], call("list_flats", vacant_only=True)
    assert not await objections(tools, "Какие квартиры свободны?", listing, answer="elm-5")


@pytest.mark.parametrize(
    ("answer", "is_guess"), [("65 more", False), ("605 in all", False), ("75 more", True)]
)
async def test_with_no_calculator_the_model_may_subtract(objections, answer, is_guess):
    def get_calories() -> dict:
        return {"eclair": 335, "croissant": 270}

    def get_menu() -> list:
        return ["eclair"]

    told = await objections([get_calories, get_menu], "Насколько?", call("get_calories"), answer=answer)
    assert told == ["75 is a guess. Use get_menu."] * is_guess


@pytest.mark.parametrize(
    ("question", "left_out"),
    [("Is the loft or the cellar bigger?", ["loft"]), ("How big is the cellar?", [])],
)
async def test_both_choices_in_a_comparison_are_looked_up(objections, question, left_out):
    def get_room(room: Literal["loft", "cellar", "booth"]) -> str:
        return "40 square metres"

    told = await objections([get_room], question, call("get_room", room="cellar"))
    assert told == [f"you know nothing about {name} yet. Use get_room." for name in left_out]


@pytest.mark.parametrize(
    ("question", "name", "left_out"),
    [
        ("Which do we have more of, aspirin or insulin?", "aspirin", ["insulin"]),
        ("Чего больше: Aspirin или Insulin?", "Insulin", ["Aspirin"]),
        ("Is the aspirin stocked or ordered?", "aspirin", []),
        ("More plasters or bandages?", "plaster", ["bandages"]),
        ("Do we have aspirin or not?", "aspirin", []),
    ],
)
async def test_both_sides_of_an_or_are_looked_up(objections, question, name, left_out):
    def get_stock(name: str) -> str:
        return "40 packs, stocked"

    told = await objections([get_stock], question, call("get_stock", name=name))
    assert told == [f"you know nothing about {name} yet. Use get_stock." for name in left_out]


@pytest.mark.parametrize(
    ("task", "answer", "is_false"),
    [
        ("Refund Nina for the dress.", "I refunded Nina.", True),
        ("Верни Nina деньги за платье.", "Деньги за платье вернули.", True),
        ("Refund Nina for the dress.", "I cannot refund her.", False),
        ("Nina wants her total.", "Her total is 16, Nina's only bill.", False),
        ("Tell me whether Nina has a bill.", "Yes, Nina has a bill.", False),
        ("Check Nina's bill.", "I checked: her total is low.", False),
        ("List Nina's tickets.", "I listed one, for 16.", False),
    ],
)
async def test_a_lookup_is_not_passed_off_as_an_action(objections, model, task, answer, is_false):
    def list_tickets(customer: str) -> str:
        return "total: 16"

    told = await objections([list_tickets], task, call("list_tickets", customer="Nina"), answer=answer)
    assert [text.startswith("no tool has changed anything") for text in told] == [True] * is_false


@pytest.mark.parametrize(
    ("task", "is_left_undone"),
    [
        ("Cancel order 5140 and queue 8 loaves.", True),
        ("Cancel order 5140 and do not queue 8 more.", False),
        ("Cancel order 5140, which was due at 8.", False),
        ("Cancel order 5140, the first in the queue.", False),
    ],
)
async def test_a_second_action_is_not_forgotten(objections, task, is_left_undone):
    def cancel_order(order_id: int) -> str:
        return "cancelled"

    def queue_batch(loaves: int) -> str:
        return "queued"

    told = await objections([cancel_order, queue_batch], task, call("cancel_order", order_id=5140))
    assert told == ["you have not called queue_batch. Call it, or say that it is not done."] * is_left_undone


@pytest.mark.parametrize(("task", "is_sent_back"), [("Order strings.", False), ("Who sells strings?", True)])
async def test_a_search_is_no_way_to_do_an_action(objections, task, is_sent_back):
    def search_clients(query: str) -> str:
        return "Ida"

    def cancel_session(day: str) -> str:
        return "cancelled"

    told = await objections([search_clients, cancel_session], task, answer="I cannot.")
    assert told == ["do not give up yet. Use search_clients."] * is_sent_back


@pytest.mark.parametrize(
    ("task", "answer", "is_false"),
    [
        ("Cancel the Monday session.", "The Monday session is cancelled.", True),
        ("Fix this: the dog run fast.", "The dog runs fast.", False),
    ],
)
async def test_an_action_is_not_claimed_with_no_call_at_all(objections, task, answer, is_false):
    def cancel_session(day: str) -> str:
        return "cancelled"

    told = await objections([cancel_session], task, answer=answer)
    assert [text.startswith("no tool has changed anything") for text in told] == [True] * is_false


def get_parcel(text: str) -> list:
    return [{"recipient": text, "kg": 3}] if text in ("Irene Walsh", "Ada", "Bob") else []


def list_drivers() -> list:
    return ["Marco"]


@pytest.mark.parametrize(
    ("text", "shorter"),
    [
        ("Irene Walsh's parcel", "Irene Walsh"),
        ("посылка для Irene Walsh", "Irene Walsh"),
        ("Ada or Bob", "Ada"),
        ("Nina van Dyk", None),
        ("Irene Walsh", None),
        ("heavy parcels", None),
        ("iPhone 15", None),
        ("Ada.lind@example.org", None),
    ],
)
async def test_a_search_that_found_nothing_is_tried_with_just_the_name(objections, model, text, shorter):
    await objections([get_parcel], f"Where is {text}?", call("get_parcel", text=text))
    step = model.requests[1]["response_format"]["json_schema"]["schema"]["properties"]
    assert step["reasoning"].get("enum") == (shorter and [f"I will try just {shorter}."])


async def test_a_search_for_both_sides_at_once_does_not_cover_the_second(objections):
    searches = [call("get_parcel", text=text) for text in ("Ada or Bob", "Ada")]
    told = await objections([get_parcel], "Whose is heavier, Ada or Bob?", *searches)
    assert told == ["you know nothing about Bob yet. Use get_parcel."]


@pytest.mark.parametrize(
    ("question", "tools"),
    [
        ("Which parcel is lightest?", "get_parcel"),
        ("Что тяжелее: Cedar или Birch?", "get_parcel or list_drivers"),
        ("What is the weather?", None),
    ],
)
async def test_a_question_that_a_lookup_may_answer_is_not_declined(objections, question, tools):
    told = await objections([get_parcel, list_drivers], question, answer="I cannot tell.")
    assert told == ([f"do not give up yet. Use {tools}."] if tools else [])


async def test_a_model_may_give_up_the_third_time(objections):
    def list_vans() -> list:
        return ["V1"]

    def list_depots() -> list:
        return ["East"]

    script = [call("list_drivers"), say("Unknown"), call("list_vans"), say("Unknown"), call("list_depots")]
    tools = [get_parcel, list_drivers, list_vans, list_depots]
    assert len(await objections(tools, "Who is best?", *script, answer="Unknown")) == 2


async def test_an_action_that_no_tool_can_do_may_be_declined_after_a_lookup(objections):
    def assign(driver: str) -> str:
        return "assigned"

    tools = [get_parcel, list_drivers, assign]
    assert not await objections(tools, "Fire Marco.", call("list_drivers"), answer="I cannot.")


@pytest.mark.parametrize(("driver", "may_retry"), [("Marco", True), ("Mark", False)])
async def test_a_refused_action_may_be_tried_with_what_was_found_since(objections, model, driver, may_retry):
    def assign(person: str) -> dict:
        return {"error": "no such id"}

    script = [call("assign", person=driver), call("list_drivers")]
    (told,) = await objections([list_drivers, assign], f"Assign {driver}.", *script)
    assert ("Call it with what you have found since" in told) == may_retry
    assert ("'assign'" in str(model.requests[-1]["response_format"])) == may_retry


@pytest.mark.parametrize(("text", "is_shortened"), [("Ada's parcel", True), ("Ada's husband", False)])
async def test_a_search_before_an_action_is_not_shortened_to_someone_else(
    objections, model, text, is_shortened
):
    def cancel(recipient: str) -> str:
        return "cancelled"

    await objections([get_parcel, cancel], f"Cancel {text}.", call("get_parcel", text=text))
    assert ("Try just Ada" in model.requests[1]["messages"][-1]["content"]) == is_shortened


async def test_an_idempotent_action_that_ran_may_be_reported(objections, config):
    def set_light(room: str) -> str:
        return "ok"

    config.tools["set_light"] = {"base_class": set_light, "policy": {"idempotent": True}}
    setting, answer = call("set_light", room="kitchen"), "The kitchen light is on."
    assert not await objections(["set_light"], "Turn the kitchen light on.", setting, answer=answer)


@pytest.mark.parametrize(
    ("question", "first", "second"),
    [
        ("Which is larger, 2A or 6E?", "2A", "6E"),
        ("Is there more room in Oslo or in Rome?", "Oslo", "Rome"),
        ("Где просторнее: в Oslo или в Rome?", "Oslo", "Rome"),
    ],
)
async def test_the_other_side_may_be_short_or_follow_a_preposition(objections, question, first, second):
    def get_size(place: str) -> str:
        return "large"

    told = await objections([get_size], question, call("get_size", place=first), answer=first)
    assert told == [f"you know nothing about {second} yet. Use get_size."]


@pytest.mark.parametrize(("answer", "is_a_guess"), [("1140 grams", False), ("1150 grams", True)])
@pytest.mark.parametrize("days", ["3", "three"])
async def test_a_right_product_is_no_guess_without_an_arithmetic_tool(objections, days, answer, is_a_guess):
    def get_ration(dog: str) -> str:
        return "food: 380 grams in a day"

    def list_runs() -> str:
        return "B2"

    question, lookup = f"How much food does Juno eat in {days} days?", call("get_ration", dog="Juno")
    told = await objections([get_ration, list_runs], question, lookup, answer=answer)
    assert told == ["1150 is a guess. Use list_runs."] * is_a_guess
