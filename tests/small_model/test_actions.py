"""What `execution.small_model` makes of an action that the task may not have asked for."""

from typing import Literal

import pytest

from sgr_core import AgentDefinition
from sgr_core.testing import call, say

SINGERS = {"alto": "no. 12: Judith Amos", "bass": "no. 26: Anton Berg"}


@pytest.fixture
def made():
    return []


@pytest.fixture
def choir(runtime, config, model, made):
    """Run a whole script, and return what the model was told."""

    def list_singers(section: Literal["alto", "bass"] | None = None) -> str:
        return SINGERS[section] if section else ", ".join(SINGERS.values())

    def mark_absent(member_no: int) -> str:
        """Note that a singer will miss a rehearsal."""
        made.append(("absent", member_no))
        return "noted"

    def lend_score(member_no: int, weeks: int = 2) -> str:
        made.append(("lent", member_no, weeks))
        return "lent"

    def sell_score(member_no: int) -> str:
        made.append(("sold", member_no))
        return "sold"

    async def run(task, *script, more_tools=(), model_name="SmolLM3", **execution):
        tools = [list_singers, mark_absent, lend_score, sell_score, *more_tools]
        execution = {"small_model": True} | execution
        config.agents["a"] = AgentDefinition("a", tools=tools, llm={"model": model_name}, execution=execution)
        model.script += script
        result = await runtime.run("a", task)
        assert not model.script and result.status == "completed"
        events = await runtime.events(result.run_id)
        return [event.problem for event in events if event.type == "model_replied" and event.problem]

    return run


async def test_a_model_that_drifts_to_an_unrelated_action_may_think_again(choir, made):
    script = [call("list_singers"), call("mark_absent", member_no=26), say("Нельзя.")]
    (told,) = await choir("Refund Anton Berg.", *script)
    assert "Note that a singer will miss" in told and "Refund Anton Berg." in told and not made


async def test_it_may_also_insist(choir, made):
    absent = call("mark_absent", member_no=26)
    await choir("Anton Berg is ill.", call("list_singers"), absent, absent, say("Done."))
    assert made == [("absent", 26)]


@pytest.mark.parametrize(
    ("task", "name"), [("Anton Berg is absent.", "SmolLM3"), ("Anton Berg is ill.", "SmolLM2")]
)
async def test_it_is_not_asked_if_the_task_names_the_action_or_it_cannot_tell(choir, made, task, name):
    script = [call("list_singers"), call("mark_absent", member_no=26), say("Done.")]
    assert not await choir(task, *script, model_name=name)
    assert made == [("absent", 26)]


async def test_an_action_with_the_task_s_verb_is_pointed_out(choir, made):
    script = [call("sell_score", member_no=26), call("lend_score", member_no=26), say("Done.")]
    told = await choir("Lend 26 the score.", *script)
    assert told == ["the task is to lend, and there is lend_score. Is sell_score meant for this?"]
    assert made == [("lent", 26, 2)]


async def test_a_person_from_a_guessed_filter_is_not_acted_on(choir, made):
    script = [call("list_singers", section="bass"), call("mark_absent", member_no=26)]
    script += [call("list_singers"), call("mark_absent", member_no=12), say("Done.")]
    told = await choir("Mark Judith Amos absent.", *script)
    assert told == ["nothing in the task points to member_no 26. Use list_singers without section."]
    assert made == [("absent", 12)]


async def test_a_filter_from_the_task_vouches_for_what_it_finds(choir, made):
    script = [call("list_singers", section="bass"), call("mark_absent", member_no=26), say("Done.")]
    assert not await choir("Mark our bass absent.", *script)


async def test_a_count_in_words_is_kept_if_the_task_names_the_option(choir, made):
    assert not await choir(
        "Lend 26 a score for five weeks.", call("lend_score", member_no=26, weeks=5), say("Ok")
    )
    assert made == [("lent", 26, 5)]


async def test_a_required_number_may_be_in_words(choir, made):
    def print_programs(count: int) -> str:
        made.append(count)
        return "printed"

    printing = call("print_programs", count=24)
    told = await choir("Print two dozen.", printing, printing, say("Done."), more_tools=[print_programs])
    assert told == ["does the task give that count in words? If not, look it up or ask."] and made == [24]


async def test_words_that_were_sent_back_as_an_id_are_refused_close_to_a_limit(choir, made):
    def cancel_loan(loan_id: str) -> str:
        made.append(loan_id)
        return "cancelled"

    words = call("cancel_loan", loan_id="Gloria")
    script = [words, call("list_singers"), words, say("I cannot.")]
    await choir("Cancel the Gloria loan.", *script, more_tools=[cancel_loan], max_iterations=4)
    assert not made


async def test_an_id_is_looked_for_with_the_tool_that_takes_a_found_value(choir, model):
    def find_person(name: str) -> dict:
        return {"person_id": "p7"}

    def list_loans(person_id: str) -> list:
        return ["L-40"]

    def extend(ln_number: str) -> str:
        return "extended"

    script = [call("find_person", name="Ida"), call("extend", ln_number="Gloria"), say("I cannot.")]
    told = await choir("Extend Ida's Gloria.", *script, more_tools=[find_person, list_loans, extend])
    assert told == ["Gloria is no ln_number. Use list_loans."]


async def test_a_pick_that_was_doubted_may_be_dropped(choir, made):
    script = [
        call("list_singers", section="bass"),
        call("mark_absent", member_no=26),
        say("She is no member."),
    ]
    assert len(await choir("Mark Judith Amos absent.", *script)) == 1


async def test_a_count_in_digits_is_not_replaced_by_another(choir, made):
    lending = [call("lend_score", member_no=26, weeks=weeks) for weeks in (8, 3)]
    await choir("Lend 26 a score for 3 weeks.", *lending, say("Ok"))
    assert made == [("lent", 26, 3)]


@pytest.mark.parametrize(("text", "is_sent_back"), [("Parish Hall", True), ("come at six", False)])
async def test_after_a_lookup_only_a_name_is_taken_for_a_value_to_look_up(choir, text, is_sent_back):
    def list_places() -> str:
        """List each venue."""
        return "V1: Parish Hall"

    def announce(venue: str) -> str:
        return "sent"

    script = [call("list_singers"), call("announce", venue=text), say("I cannot.")]
    told = await choir(f"Announce: {text}", *script, more_tools=[list_places, announce])
    assert told == [f"{text} is no venue. Use list_places."] * is_sent_back


async def test_a_repeated_action_stays_possible_with_other_arguments(choir, model, made):
    first, second = (call("lend_score", member_no=number) for number in (12, 26))
    await choir("Lend 12 and 26 a score.", first, first, second, say("Ok"))
    assert model.requests[2]["response_format"] == model.requests[0]["response_format"]
    assert made == [("lent", 12, 2), ("lent", 26, 2)]


async def test_the_task_may_name_an_action_by_the_verb_of_its_description(choir):
    def absence(member_no: int) -> str:
        """Excuse a singer from a rehearsal."""
        return "excused"

    script = [call("list_singers"), call("absence", member_no=26), say("Done.")]
    assert not await choir("Please excuse Anton Berg.", *script, more_tools=[absence])


async def test_a_name_from_the_task_is_a_name(choir):
    def find_piece(title: str) -> str:
        """Find a piece, with the name of its composer."""
        return "Vivaldi"

    def greet(name: str) -> str:
        return "greeted"

    script = [call("greet", name="Judith"), say("Done.")]
    assert not await choir("Greet Judith.", *script, more_tools=[find_piece, greet])


async def test_no_lead_turns_the_model_from_an_action_whose_id_it_has_found(choir, model, made):
    def list_tutors() -> str:
        return "tutor_id: 42, name: Brandt"

    def get_lessons(tutor_id: int) -> str:
        """Get each lesson of a tutor."""
        return "none"

    def assign(lesson_id: int, tutor_id: int) -> str:
        made.append((lesson_id, tutor_id))
        return "assigned"

    guess, right = (call("assign", lesson_id=81, tutor_id=each) for each in (1, 42))
    script = [guess, call("list_tutors"), right, say("Done.")]
    await choir("Assign lesson 81 to Brandt.", *script, more_tools=[list_tutors, get_lessons, assign])
    assert model.requests[2]["response_format"] == model.requests[0]["response_format"]
    assert made == [(81, 42)]


async def test_an_action_stays_possible_after_repeated_lookups(choir, model, made):
    lookup, first, second = call("list_singers"), *(call("lend_score", member_no=each) for each in (12, 26))
    await choir("Lend 12 and 26 a score.", lookup, lookup, first, lookup, second, say("Ok"))
    offered = str(model.requests[4]["response_format"])
    assert "lend_score" in offered and "list_singers" not in offered


@pytest.mark.parametrize(
    ("error", "may_retry"), [("Error: no member Anton Berg", True), ("Error: gateway timeout", False)]
)
async def test_only_an_action_that_did_not_know_its_value_may_be_made_again(choir, model, error, may_retry):
    def pay(who: str) -> str:
        return error

    script = [call("pay", who="Anton Berg"), call("list_singers"), say("It is paid."), say("It failed.")]
    await choir("Pay Anton Berg.", *script, more_tools=[pay])
    assert ("'pay'" in str(model.requests[3]["response_format"])) == may_retry


@pytest.mark.parametrize(
    ("task", "search", "is_shortened"),
    [
        ("Sell Anna's loan.", "Anna's loan", True),
        ("Sell Anna's loan.", "Anna loan reference", True),
        ("Which has a score to sell, Anna or Ida?", "Anna or Ida", True),
        ("Sell Anna's husband's loan.", "Anna's husband's loan", False),
        ("Can you sell the loan of Anna's husband?", "Anna's husband", False),
    ],
)
async def test_a_search_before_an_action_is_not_shortened_to_another_person(
    choir, model, task, search, is_shortened
):
    def find_loan(text: str) -> list:
        """Find a loan's reference."""
        return []

    await choir(task, call("find_loan", text=search), *[say("I cannot.")] * 2, more_tools=[find_loan])
    assert ("Try just Anna." in str(model.requests[1]["messages"])) == is_shortened


async def test_what_was_to_be_checked_is_no_claimed_action(choir):
    def get_membership(name: str) -> bool:
        return True

    script = [call("get_membership", name="Nina"), say("Nina is a member.")]
    assert not await choir("Check whether Nina is a member.", *script, more_tools=[get_membership])


@pytest.mark.parametrize("as_json", [True, False])
@pytest.mark.parametrize(
    ("task", "dog", "is_sent_back"),
    [
        ("Bathe the Pepper of Owen Gallagher.", 458, True),
        ("Bathe the Pepper of Owen Gallagher.", 491, False),
        ("Bathe dog 458, the Pepper that Owen Gallagher walks.", 458, False),
        ("Bathe the Juno that Owen Gallagher walks.", 437, False),
    ],
)
async def test_a_namesake_is_pointed_out(choir, as_json, task, dog, is_sent_back):
    def list_dogs():
        dogs = ["458: Pepper, of Aisha Rahman", "491: Pepper, of Owen Gallagher", "437: Juno, of Ida Moss"]
        return dogs if as_json else "\n".join(dogs)

    def bathe(dog_id: int) -> str:
        return "booked"

    script = [call("list_dogs"), call("bathe", dog_id=dog), say("So.")]
    told = await choir(task, *script, more_tools=[list_dogs, bathe])
    assert ["491: Pepper" in each for each in told] == [True] * is_sent_back


async def test_a_question_about_a_thing_does_not_name_an_action_on_it(choir, made):
    def list_scores() -> str:
        return "Gloria: 40 pages"

    script = [call("list_scores"), call("sell_score", member_no=12), say("Gloria")]
    (told,) = await choir("Which score has 12 singers?", *script, more_tools=[list_scores])
    assert told.endswith("meant for this?") and not made


async def test_a_tool_that_gives_the_id_that_was_asked_for_is_not_doubted(choir, made):
    def timetable() -> str:
        """Today's rehearsals, each with its id."""
        return "R7: Gloria"

    def join(rehearsal_id: str) -> str:
        made.append(rehearsal_id)
        return "joined"

    script = [call("join", rehearsal_id="Gloria"), call("timetable"), call("join", rehearsal_id="R7")]
    told = await choir("Join the Gloria.", *script, say("Done."), more_tools=[timetable, join])
    assert len(told) == 1 and made == ["R7"]


async def test_a_question_is_not_pushed_to_an_action_that_was_sent_back(choir, made):
    script = [call("sell_score", member_no="Anton"), call("list_singers"), say("Ten pounds.")]
    told = await choir("What would a score cost Anton?", *script)
    assert told == ["Anton is no member_no. Use list_singers."] and not made


async def test_a_question_about_a_person_is_not_declined_before_a_lookup(choir):
    def list_tutors() -> str:
        return "Hana Sato: Japan"

    script = [say("I cannot tell."), call("list_tutors"), say("Japan")]
    (told,) = await choir("Из какой страны Hana Sato?", *script, more_tools=[list_tutors])
    assert told.startswith("do not give up yet.")


async def test_a_new_guest_need_not_be_looked_up(choir):
    def list_seats() -> str:
        """List each guest's seat."""
        return "Ida Moss: 4"

    def seat(guest: str) -> str:
        return "seated"

    script = [call("seat", guest="Tom Weller"), say("Done.")]
    assert not await choir("Seat Tom Weller.", *script, more_tools=[list_seats, seat])


@pytest.mark.parametrize(
    ("task", "name", "is_asked"),
    [
        ("Post 26 a score, it must arrive tonight.", "SmolLM3", False),
        ("Send 26 a score, thanks.", "SmolLM3", True),
        ("Отправь ноты 26.", "SmolLM3", True),
        ("Post 26 a score.", "SmolLM3", True),
        ("Post 26 a score, it must arrive tonight.", "SmolLM2", True),
    ],
)
async def test_a_flag_in_other_words_is_kept_by_a_model_that_reads_them(choir, made, task, name, is_asked):
    def post_score(member_no: int, express: bool = False) -> str:
        made.append(express)
        return "posted"

    script = [call("post_score", member_no=26, express=True)] * (1 + is_asked)
    told = await choir(task, *script, say("Ok"), more_tools=[post_score], model_name=name)
    assert len(told) == is_asked and made == [True]


@pytest.mark.parametrize(
    ("error", "is_pushed"),
    [
        ("no member 26", True),
        ("26 doesn't exist", True),
        ("the hall is full", False),
        ("no seats left", False),
    ],
)
async def test_a_failed_action_leads_to_a_lookup_only_if_it_did_not_know_a_value(choir, error, is_pushed):
    def seat(member_no: int) -> dict:
        return {"error": error}

    script = [call("seat", member_no=26), *[say("It failed.")] * (2 + is_pushed)]
    told = await choir("Seat 26.", *script, more_tools=[seat])
    assert any("list_singers" in text for text in told) == is_pushed


@pytest.mark.parametrize("before", [[], [call("list_singers")]])
async def test_an_id_that_was_given_does_not_vouch_for_an_amount(choir, made, before):
    def pay(member_id: int, amount: int) -> str:
        made.append(amount)
        return "paid"

    script = [*before, call("pay", member_id=26, amount=0), say("I cannot.")]
    told = await choir("Pay what 26 owes.", *script, more_tools=[pay])
    assert told == ["nobody gave the amount. Look it up, or ask for it."] and not made


@pytest.mark.parametrize(
    ("task", "is_asked"),
    [
        ("I am Anton Berg. What would a copy cost?", True),
        ("Anton Berg here\nHi, what would a copy cost? Thanks.", True),
        ("Could Anton Berg have a copy?", False),
    ],
)
async def test_a_question_about_facts_does_not_end_in_the_action_that_it_began_with(
    choir, made, task, is_asked
):
    def buy(member_id: int) -> str:
        made.append(member_id)
        return "bought"

    script = [call("buy", member_id=99), call("list_singers"), call("buy", member_id=26), say("So.")]
    told = await choir(task, *script, more_tools=[buy])
    assert told[-1].endswith("Is it meant for this?") == is_asked and bool(made) != is_asked


async def test_an_answer_that_found_nothing_to_act_on_is_not_pushed_to_act(choir, made):
    def buy(member_id: int) -> str:
        made.append(member_id)
        return "bought"

    script = [call("buy", member_id=99), call("list_singers"), say("There is no tenor to buy a score.")]
    assert len(await choir("Buy our tenor a score.", *script, more_tools=[buy])) == 1 and not made


@pytest.mark.parametrize(("hall", "is_a_name"), [("Odeon", True), ("the largest hall", False)])
async def test_a_proper_name_from_the_task_needs_no_lookup(choir, made, hall, is_a_name):
    def list_halls() -> str:
        """Each hall and its seats."""
        return "Odeon: 300"

    def rent(hall_name: str) -> str:
        made.append(hall_name)
        return "rented"

    await choir(
        f"Rent {hall}.", call("rent", hall_name=hall), say("I cannot."), more_tools=[list_halls, rent]
    )
    assert bool(made) == is_a_name


async def test_two_flags_in_other_words_are_asked_about(choir, made):
    def erase(member_no: int, force: bool = False, purge: bool = False) -> str:
        made.append(member_no)
        return "erased"

    script = [call("erase", member_no=26, force=True, purge=True), say("I cannot.")]
    told = await choir("Erase 26, who moved abroad.", *script, more_tools=[erase])
    assert told == ["is force or purge asked for? If not, make the call without."] and not made


async def test_no_problem_is_no_refusal(choir):
    (told,) = await choir(
        "Lend Anton Berg a score.", say("No problem, Anton Berg has a score."), say("I cannot.")
    )
    assert told.startswith("no tool has changed anything.")


async def test_an_action_s_optional_number_may_be_in_words(choir, made):
    def refund(member_no: int, percent: int = 100) -> str:
        made.append(percent)
        return "refunded"

    half = call("refund", member_no=26, percent=50)
    (told,) = await choir("Refund 26 half.", half, half, say("Ok"), more_tools=[refund])
    assert told.startswith("does the task give that percent in words?") and made == [50]
