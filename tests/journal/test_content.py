"""Whatever an event holds can be read back, and what repeats is stored once."""

import asyncio
import math
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgr_core import events as ev
from sgr_core.journal import open_journal
from tests.journal.records import completed, finished, sql, started


def nested(levels):
    value = []
    for _ in range(levels):
        value = [value]
    return value


def circular():
    value = {}
    value["self"] = value
    return value


def stored_characters(url):
    [(size,)] = sql(
        url, "SELECT sum(length(data)) FROM (SELECT data FROM events UNION ALL SELECT data FROM blobs) t"
    )
    return size


def text(seed, size):
    return random.Random(seed).randbytes(size // 2).hex()


ODD_VALUES = {
    "a huge integer": (lambda: 10**5000, "1" + "0" * 5000),
    "a lone surrogate": (lambda: "a\ud800b", "a\ufffdb"),
    "a lone surrogate in a long text": (lambda: "\udfff" + "x" * 2000, "\ufffd" + "x" * 2000),
    "a lone surrogate in a key": (lambda: {"\ud800": 1}, {"\ufffd": 1}),
    "NUL": (lambda: "\0" * 2000, "\0" * 2000),
    "infinity": (lambda: [math.inf, math.nan], [None, None]),
    "a cycle": (circular, {"self": "[nested too deeply]"}),
    "an object": (object, "[not JSON data: object]"),
    "what looks packed": (
        lambda: {"packed": {}, "texts": [[["a"], "0"]]},
        {"packed": {}, "texts": [[["a"], "0"]]},
    ),
}


async def test_odd_values_are_read_back_in_the_nearest_form(journal):
    for name, (make, expected) in ODD_VALUES.items():
        first = started(name, context={"value": make()}, history=[{"role": "user", "content": make()}])
        last = completed(name, 2)
        last.output = make()
        await journal.append(await journal.create([first]), [last])
        first, last = await journal.read(name)
        assert (first.context["value"], first.history[0]["content"], last.output) == (expected,) * 3, name


@pytest.mark.parametrize("levels", [140, 199, 250, 5000])
async def test_deep_nesting_and_huge_usage_leave_a_run_readable_and_listed(journal, levels):
    last = completed("r", 2)
    last.output, last.usage = nested(levels), ev.Usage(total_tokens=10**5000, cost=math.inf)
    await journal.append(await journal.create([started("r", context={"deep": nested(levels)})]), [last])
    assert (await journal.read("r"))[-1].answer == "done"
    assert [info.status for info in await journal.runs()] == ["completed"]


TEXTS = st.text(max_size=5) | st.sampled_from(["a" * 999, "a" * 1000, "é\n" * 700])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=6,
)
MESSAGES = st.fixed_dictionaries({"role": st.sampled_from(["user", "assistant"]), "content": VALUES})


@given(st.lists(MESSAGES, min_size=1, max_size=4), st.lists(st.integers(0, 4), min_size=1, max_size=4))
def test_conversations_that_share_messages_read_back_exactly_and_are_deleted_whole(messages, lengths):
    async def check(journal):
        runs = {}
        for number, length in enumerate(lengths):
            first = started(str(number), history=messages[length:])
            first.messages = messages[:length]
            runs[first.run_id] = [first, completed(first.run_id, 2)]
            await journal.create(runs[first.run_id])
        for run_id in list(runs):
            assert {key: await journal.read(key) for key in runs} == runs
            assert await journal.delete(run_id)
            del runs[run_id]
        for table in ("blobs", "blob_links", "event_blobs"):
            assert await journal.select(f"SELECT * FROM {table}") == []

    journal = open_journal("memory", Path())
    try:
        asyncio.run(check(journal))
    finally:
        journal.close()


async def test_an_attachment_is_stored_once_wherever_it_appears(journal, url):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + text(1, 200_000)}}
    for run_id in "abc":
        result = finished(run_id, 2)
        result.attachments = [image]
        await journal.create([started(run_id, [image]), result, completed(run_id, 3)])
    assert stored_characters(url) < 210_000
    assert await journal.delete("a") and await journal.delete("c")
    assert (await journal.read("b"))[1].attachments == [image]


async def test_a_conversation_that_a_client_sends_again_adds_only_what_is_new(journal, url):
    messages = [{"role": "user", "content": text(number, 900)} for number in range(60)]
    for count in range(2, 61, 2):
        first = started(str(count))
        first.messages = messages[:count]
        await journal.create([first])
    assert stored_characters(url) < 1.3 * 60 * 900
    assert (await journal.started("60")).messages == messages


async def test_a_text_is_never_deleted_from_under_a_run_that_is_being_stored(url, opened):
    deleting, storing, shared = opened(url), opened(url), text(2, 5000)
    await storing.create([started("0", shared), completed("0", 2)])
    for number in range(1, 15):
        events = [started(str(number), shared), completed(str(number), 2)]
        await asyncio.gather(deleting.delete(str(number - 1)), storing.create(events))
        assert await storing.read(str(number)) == events
