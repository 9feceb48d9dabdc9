"""Tools as users write them: functions and classes."""

import asyncio
import dataclasses
import datetime
import functools
import threading
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from sgr_core import AgentContext, BaseTool, ToolError
from sgr_core.testing import call, say
from tests.support import last_message


class Place(BaseModel):
    city: str


@dataclasses.dataclass
class Point:
    x: int


async def test_a_functions_signature_is_its_schema(told, model):
    def book(
        place: Place,
        day: datetime.date,
        context: AgentContext,
        kind: Literal["bus", "train"] = "bus",
        seats: Annotated[int, Field(gt=0, description="how many")] = 1,
        schema: str = Field("plain", description="a name that pydantic has too"),
    ):
        """Book a trip."""
        return f"{context['org']} {place.city} {day:%A} {kind} {seats} {schema}"

    said = await told(book, "book", place={"city": "Oslo"}, day="2020-02-03", kind=None)
    assert said == "acme Oslo Monday bus 1 plain"
    function = model.requests[0]["tools"][0]["function"]
    fields = function["parameters"]["properties"]
    assert (function["description"], list(fields)) == (
        "Book a trip.",
        ["place", "day", "kind", "seats", "schema"],
    )
    assert fields["seats"]["description"] == "how many Default: 1."
    said = await told(book, "book", place={}, day="2020-02-03", seats=0)
    assert "place.city: Field required" in said and "seats: Input should be greater than 0" in said


async def test_a_kwarg_fixes_a_parameter_where_the_model_cannot_reach_it(told, model):
    def send(text: str, to: str):
        return f"{text} to {to}"

    assert await told({"name": send, "to": "boss"}, "send", text="hi") == "hi to boss"
    assert "wrong arguments" in await told({"name": send, "to": "boss"}, "send", text="hi", to="all")
    assert (
        await told({"name": "send", "base_class": functools.partial(send, to="me")}, "send", text="hi")
        == "hi to me"
    )


async def test_sync_code_runs_off_the_event_loop(told):
    def where():
        return threading.current_thread() is threading.main_thread()

    class Where(BaseTool):
        def __call__(self, context, config):
            return where()

    assert [await told(tool, "where") for tool in (where, Where)] == ["false"] * 2


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({"a": [1, None], "я": True}, '{"a":[1,null],"я":true}'),
        (Place(city="Oslo"), '{"city":"Oslo"}'),
        ([Point(1), datetime.date(2020, 2, 3)], '[{"x":1},"2020-02-03"]'),
        ("", "(no output)"),
        (None, "null"),
        ("half \ud83d", "half \ufffd"),
        (b"\xff", "[1 bytes of binary data]"),
    ],
)
async def test_a_result_may_be_anything(told, value, text):
    assert await told({"name": "give", "base_class": lambda: value}, "give") == text


@pytest.mark.parametrize(
    ("error", "text"),
    [
        (ToolError("No such order."), "Error: No such order."),
        (KeyError("id"), "Error: KeyError: 'id'"),
        (SystemExit(3), "Error: SystemExit: 3"),
    ],
)
async def test_what_a_tool_raises_is_told(told, error, text):
    def fail():
        raise error

    assert await told(fail, "fail") == text


async def test_an_idempotent_tool_that_times_out_is_an_error(told):
    async def slow():
        await asyncio.sleep(600)

    assert "timed out" in await told({"name": slow, "policy": {"idempotent": True, "timeout": 0.05}}, "slow")


@pytest.mark.filterwarnings("ignore:Field name")
async def test_a_class_may_have_an_argument_called_description(told, model):
    class FileBug(BaseTool):
        """File a bug."""

        description: str

        async def __call__(self, context, config, **kwargs):
            return self.description

    assert await told(FileBug, "filebug", description="It broke.") == "It broke."
    assert model.requests[0]["tools"][0]["function"]["description"] == "File a bug."


async def test_a_name_in_another_script_gets_one_that_providers_take(runtime, config, model):
    def погода():
        return "ясно"

    config.agents["a"] = {"base_class": "ToolCallingAgent", "tools": [погода]}
    model.script.append(
        lambda r: say("DONE") if r["messages"][2:] else call(r["tools"][0]["function"]["name"])
    )
    await runtime.run("a", "Go.")
    assert model.requests[0]["tools"][0]["function"]["name"].isascii() and last_message(model) == "ясно"
