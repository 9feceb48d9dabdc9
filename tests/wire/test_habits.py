"""Habits of real servers and models. Asking again would not help, so each reply must be read as it is."""

import json

import pytest

from sgr_core.testing import Reply
from tests.wire.frames import (
    USAGE,
    assert_valid,
    define,
    event,
    frame,
    habit,
    more,
    piece,
    stream,
    text,
)
from tests.wire.habits import AS_TEXT, ELSEWHERE, FRAMING, ONE_CALL, TWO_CALLS

BOTH = pytest.mark.parametrize("strategy", ["ToolCallingAgent", "SGRAgent"])


@pytest.fixture
def expect(runtime, config, model):
    async def run(frames, wanted, until="echo:x", strategy="ToolCallingAgent"):
        calls = define(config, strategy)
        model.script.append(habit(frames, until))
        result = await runtime.run("probe", "Go.")
        assert (result.answer, result.error, calls, len(model.requests)) == ("DONE", None, wanted, 2)
        messages = model.requests[-1]["messages"]
        assert_valid(messages)
        assert "Error" not in json.dumps(messages[2:])
        return messages

    return run


@pytest.mark.parametrize("case", FRAMING)
async def test_framing(expect, case):
    await expect(FRAMING[case], ["x"])


@pytest.mark.parametrize("case", ONE_CALL)
async def test_one_call(expect, case):
    await expect(stream(*ONE_CALL[case]), ["x"])


@pytest.mark.parametrize("case", TWO_CALLS)
async def test_two_calls(expect, case):
    await expect(stream(*TWO_CALLS[case]), ["x", "y"])


@pytest.mark.parametrize("arguments", ["", " ", None, ..., "null", "{}{}", "[]", '""', '{"": {}}', {}])
async def test_no_arguments(expect, arguments):
    await expect(stream(piece("ping", arguments)), ["ping"], "pong")


async def test_equal_calls_with_their_own_ids_are_both_made(expect):
    await expect(stream(piece(), piece(index=1, id="b")), ["x", "x"])


@pytest.mark.parametrize("arguments", ['{"a": "2"}', '{"a": 2.0, "b": null}', '{"a": "2", "b": "null"}'])
async def test_numbers_as_text_and_null_for_not_given(expect, arguments):
    await expect(stream(piece("add", arguments)), [(2, 1)], "sum:3")


async def test_a_surrogate_pair_split_between_chunks(expect):
    await expect(
        stream(piece(arguments='{"text": "x\ud83d'), more('\ude00\u2028\ud83d"}')), ["x😀\u2028\ufffd"]
    )


@BOTH
@pytest.mark.parametrize("case", AS_TEXT)
async def test_a_call_written_as_text(expect, case, strategy):
    await expect(text(AS_TEXT[case]), ["x"], strategy=strategy)


@BOTH
@pytest.mark.parametrize("case", ELSEWHERE)
async def test_a_step_in_an_odd_place(expect, case, strategy):
    await expect(ELSEWHERE[case], ["x"], strategy=strategy)


SIGNED = {"google": {"thought_signature": "SIG"}}
BLOCK = {"type": "reasoning.text", "index": 0}


@pytest.mark.parametrize(
    ("frames", "on_message", "on_call"),
    [
        (
            [frame({"reasoning_content": "a"}), frame({"reasoning_content": "b"}), piece()],
            {"reasoning_content": "ab"},
            {},
        ),
        ([frame({"reasoning_content": ""}), piece()], {"reasoning_content": ""}, {}),
        ([frame({"reasoning": "a"}), piece()], {"reasoning": "a"}, {}),
        ([piece(), frame({"extra_content": SIGNED})], {"extra_content": SIGNED}, {}),
        (
            [
                *(
                    frame({"reasoning_details": [BLOCK | part]})
                    for part in ({"text": "a"}, {"text": "b"}, {"signature": "S"})
                ),
                piece(),
            ],
            {"reasoning_details": [BLOCK | {"text": "ab", "signature": "S"}]},
            {},
        ),
        ([piece(extra_content=SIGNED)], {}, {"extra_content": SIGNED, "id": "call_a"}),
        ([piece(), frame({"tool_calls": [{"extra_content": SIGNED}]})], {}, {"extra_content": SIGNED}),
        ([piece(), more(..., index=1, id="b", extra_content=SIGNED)], {}, {"extra_content": SIGNED}),
        ([more(..., extra_content=SIGNED), piece()], {}, {"extra_content": SIGNED}),
        ([piece(id="call__thought__" + "S" * 90)], {}, {"id": "call__thought__" + "S" * 90}),
    ],
)
async def test_what_a_provider_wants_back_is_sent_back(expect, frames, on_message, on_call):
    said = (await expect(stream(*frames, finish="stop"), ["x"]))[-2]
    assert on_message.items() <= said.items() and on_call.items() <= said["tool_calls"][0].items()


@pytest.mark.parametrize(
    ("frames", "answer"),
    [
        (text("<think>Hm.</think>\n\nDONE<|im_end|>"), "DONE"),
        (text("Wrap it in <think> and </think>."), "Wrap it in <think> and </think>."),
        (
            text('Use {"name": "Bob", "action": {"name": "jump"}}.'),
            'Use {"name": "Bob", "action": {"name": "jump"}}.',
        ),
        (text('{"a": broken'), '{"a": broken'),
        (text('{"name": "run", "args": ["-v"]}'), '{"name": "run", "args": ["-v"]}'),
        (text("max(a=1)"), "max(a=1)"),
        ([*text("DONE")[:-2], event({"choices": [], "usage": USAGE})], "DONE"),
        (text("DONE", finish="tool_calls"), "DONE"),
        (stream(piece("final_answer", '{"answer": {"a": 1}}')), '{"a": 1}'),
        (stream(piece("final_answer", '{"answer": 42, "status": null}')), "42"),
    ],
)
async def test_an_answer_is_an_answer(runtime, config, model, frames, answer):
    calls = define(config)
    model.script.append(lambda _: Reply(frames=frames))
    assert ((await runtime.run("probe", "Go.")).answer, calls) == (answer, [])
