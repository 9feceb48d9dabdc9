"""A run that waits is answered by the next chat message."""

import openai
import pytest

from sgr_core import AgentDefinition
from sgr_core.testing import Reply, call, say, together
from tests.server.serving import key
from tests.support import last_message

WHICH = call("clarification", questions=["Which order?"])


class Chat:
    """A chat program: it keeps the history, and sends all of it each time."""

    def __init__(self, client, streams=False, model="shop", **options):
        self.client, self.streams, self.history = client, streams, []
        self.options = {"model": model, **options}

    async def say(self, text):
        messages, completions = (
            [*self.history, {"role": "user", "content": text}],
            self.client.chat.completions,
        )
        if self.streams:
            async with completions.stream(messages=messages, **self.options) as stream:
                self.last = await stream.get_final_completion()
        else:
            self.last = await completions.create(messages=messages, **self.options)
        reply = self.last.choices[0].message.content
        self.history = [*messages, {"role": "assistant", "content": reply}]
        return reply

    def undo(self):
        del self.history[-2:]


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def chat(client, request):
    return Chat(client, request.param)


async def test_a_question_and_then_an_approval_are_one_run(chat, model, shop, runtime):
    model.script += [WHICH, call("refund", order="A17"), say("Refunded."), say("Bye.")]
    assert (await chat.say("I want a refund")).startswith("Which order?\n\n[//]: #")
    assert (await chat.say("A17")).startswith('Approve refund(order="A17")?\n\nReply yes or no.')
    assert shop.refunds == []
    assert await chat.say(" Yes! ") == "Refunded."
    assert (shop.refunds, len(await runtime.list_runs())) == (["A17"], 1)
    assert chat.last.usage.total_tokens == 120  # the earlier replies have reported theirs
    assert await chat.say("Thanks") == "Bye."
    assert "[//]" not in str(model.requests[-1])


async def test_no_denies_and_gives_the_model_the_reason(chat, model, shop):
    model.script += [call("refund", order="A17"), say("Left as it is.")]
    await chat.say("Refund A17")
    assert await chat.say("No, it was a gift") == "Left as it is."
    assert shop.refunds == [] and "it was a gift" in last_message(model)


async def test_anything_but_a_plain_yes_or_no_asks_again(chat, model, shop):
    model.script += [call("refund", order="A17")]
    asked = await chat.say("Refund A17")
    for unclear in ("yes, but only half", "yesterday", "what is it?", "nothing else", ""):
        assert await chat.say(unclear) == asked
    assert (shop.refunds, chat.last.usage.total_tokens) == ([], 0)


async def test_a_repeated_yes_does_not_approve_the_next_call(chat, model, shop):
    model.script += [call("refund", order="A17"), call("refund", order="B2")]
    await chat.say("Refund both")
    second = await chat.say("yes")
    chat.undo()
    assert await chat.say("yes") == second and "B2" in second
    assert shop.refunds == ["A17"]
    chat.undo()
    with pytest.raises(openai.ConflictError, match="approved already"):
        await chat.say("no")


async def test_regenerating_repeats_the_reply_and_an_edited_answer_starts_a_branch(chat, model, runtime):
    model.script += [WHICH, say("About A17."), say("About B2.")]
    await chat.say("Help")
    for answer, runs in (("A17", 1), ("A17", 1), ("B2", 2)):
        assert await chat.say(answer) == f"About {answer}."
        assert len(await runtime.list_runs()) == runs
        chat.undo()


async def test_questions_come_before_approvals(chat, model, shop):
    model.script += [together(WHICH, call("refund", order="A17")), say("Done.")]
    assert "Approve" not in await chat.say("Go")
    assert "Approve" in await chat.say("yes")
    assert shop.refunds == []


async def test_a_sub_agents_approval_is_answered_in_the_parents_chat(client, model, config, shop):
    config.agents["boss"] = AgentDefinition("boss", agents=["shop"])
    model.script += [
        call("agent_shop", task="Refund A17"),
        call("refund", order="A17"),
        say("Inner."),
        say("Outer."),
    ]
    chat = Chat(client, True, "boss")
    await chat.say("Go")
    assert (await chat.say("yes"), shop.refunds) == ("Outer.", ["A17"])


async def test_a_client_sees_the_outcome_but_cannot_decide(client, http, model, shop, keys):
    model.script += [call("refund", order="A17"), say("Refunded.")]
    chat = Chat(client.with_options(api_key="acme-key"))
    assert "An administrator has to decide" in await chat.say("Refund A17")
    for word in ("yes", "no"):
        with pytest.raises(openai.PermissionDeniedError):
            await chat.say(word)
    assert shop.refunds == []
    (item,) = (await http.get(f"/runs/{chat.last.id}", headers=key("admin"))).json()["pending"]
    await http.post(
        f"/runs/{chat.last.id}/resume", json={"approvals": {item["id"]: True}}, headers=key("admin")
    )
    assert await chat.say("Any news?") == "Refunded."


async def test_another_owners_history_answers_nothing(client, model, runtime, keys):
    model.script += [WHICH, say("A new run.")]
    acme, zeta = (Chat(client.with_options(api_key=f"{name}-key")) for name in ("acme", "zeta"))
    await acme.say("Help")
    zeta.history = acme.history
    assert await zeta.say("A17") == "A new run."
    assert (await runtime.result(acme.last.id)).status == "waiting"


async def test_a_mark_under_other_words_approves_nothing(client, model, shop):
    model.script += [call("refund", order="A17"), say("Here is one.")]
    chat = Chat(client)
    mark = (await chat.say("Refund A17")).splitlines()[-1]
    chat.history[-1]["content"] = f"Would you like a joke?\n\n{mark}"
    assert (await chat.say("yes"), shop.refunds) == ("Here is one.", [])


async def test_after_a_cancel_the_chat_goes_on_with_a_new_run(client, model, runtime):
    model.script += [WHICH, say("Afresh.")]
    chat = Chat(client)
    await chat.say("Help")
    await runtime.cancel(chat.last.id)
    assert await chat.say("A17") == "Afresh."


async def test_in_a_thread_the_new_message_is_enough(client, model, runtime):
    model.script += [WHICH, say("About A17.")]
    chat = Chat(client, extra_body={"thread_id": "t"}, extra_headers={"Idempotency-Key": "first"})
    for _ in range(2):  # the second time, it is a retry and not an answer
        chat.history = []
        assert "Which order?" in await chat.say("Help")
    assert await Chat(client, extra_body={"thread_id": "t"}).say("A17") == "About A17."
    assert len(await runtime.list_runs()) == 1


async def test_a_title_request_that_quotes_the_question_does_not_answer_it(client, model, runtime):
    model.script += [WHICH, Reply(text="A title")]
    chat = Chat(client)
    quoted = f"### Task:\nGive a title.\n<chat_history>\nASSISTANT: {await chat.say('Help')}\n</chat_history>"
    assert await Chat(client).say(quoted) == "A title"
    assert (await runtime.result(chat.last.id)).status == "waiting"
