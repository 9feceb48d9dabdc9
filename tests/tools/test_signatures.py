"""What a model is shown of a function, and what the function is given."""

from __future__ import annotations

import dataclasses
import datetime
import functools
import json
import typing
from typing import TYPE_CHECKING, Annotated, NotRequired, Unpack

import pytest
from pydantic import AnyUrl, BaseModel, Field

from sgr_core import BaseTool, ConfigError
from sgr_core.testing import say
from tests.support import STRATEGIES

if TYPE_CHECKING:
    from decimal import Decimal

    from not_installed import Client

    from sgr_core import AgentContext


def shown(model):
    function = model.requests[-1]["tools"][0]["function"]
    fields = function["parameters"]["properties"]
    return function["description"], {name: field.get("description") for name, field in fields.items()}


@pytest.mark.parametrize(
    "docstring",
    [
        "Find flights.\n\nArgs:\n    origin: Where from,\n        as a code.\n    token (str): Hidden.",
        "Find flights.\n\nParameters\n----------\norigin : str\n    Where from, as a code.\ntoken\n    Hidden.",
        "Find flights.\n\n:param origin: Where from, as a code.\n:type origin: str\n:param token: Hidden.",
    ],
)
async def test_a_docstring_describes_the_arguments(told, model, docstring):
    def flights(origin: str, token: str):
        return origin

    flights.__doc__ = docstring
    assert await told({"name": flights, "token": "t"}, "flights", origin="OSL") == "OSL"
    assert shown(model) == ("Find flights.", {"origin": "Where from, as a code."})


@pytest.mark.parametrize(
    "section", ["Returns:\n    Never twice.", "Warning:\n    Never twice.", "Never twice."]
)
async def test_the_rest_of_a_docstring_is_kept(told, model, section):
    def pay(amount: int):
        return amount

    pay.__doc__ = f"Pay.\n\nArgs:\n    amount: In cents.\n\n{section}"
    await told(pay, "pay", amount=1)
    description, fields = shown(model)
    assert "Never twice." in description and fields == {"amount": "In cents."}


async def test_the_signature_wins_over_the_docstring(told, model):
    def f(
        a: Annotated[str, "text"],
        b: Annotated[int, Field(description="field"), "text"],
        c: Annotated[str, "inside"] | None = None,
    ):
        """Do it.

        Args:
            a: docstring
            b: docstring
        """

    await told(f, "f", a="a", b=1)
    assert shown(model)[1] == {"a": "text", "b": "field", "c": "inside"}


async def test_types_that_are_imported_only_for_type_checking(told):
    def price(amount: Decimal, client: Client, run: AgentContext) -> Client:
        return f"{amount!r} {client} {run['org']}"

    def broken(client: Client): ...

    assert await told({"name": price, "client": "c"}, "price", amount="1.10") == "Decimal('1.10') c acme"
    with pytest.raises(ConfigError, match="the type Client is not defined at run time"):
        await told(broken, "broken")


class Stop(typing.TypedDict):
    city: str


class Trip(typing.TypedDict):
    stops: Annotated[list[Stop], "in order"]
    day: NotRequired[datetime.date]


async def test_unpack_spreads_a_typed_dict(told, model):
    def plan(**trip: Unpack[Trip]):
        return repr(trip)

    assert await told(plan, "plan", stops=[{"city": "Oslo"}], day=None) == "{'stops': [{'city': 'Oslo'}]}"
    assert shown(model)[1] == {"stops": "in order", "day": None}
    assert "datetime.date(2020, 2, 3)" in await told(plan, "plan", stops=[], day="2020-02-03")
    assert "stops: Field required" in await told(plan, "plan")


@dataclasses.dataclass
class Shelf:
    row: int

    async def __call__(self, item: Annotated[str, "its name"]) -> str:
        """Count an item."""
        return f"{item} in {self.row}"


class Till(BaseModel):
    number: int

    def __call__(self, item: str) -> str:
        """Ring it up."""
        return f"{item} at {self.number}"


async def test_callable_objects(told, model):
    assert await told(Shelf(1), "Shelf", item="tea") == "tea in 1"
    assert shown(model) == ("Count an item.", {"item": "its name"})
    assert await told(Shelf(2), "Shelf", item="tea") == "tea in 2"
    assert await told(Till(number=3), "Till", item="tea") == "tea at 3"
    assert shown(model)[0] == "Ring it up."


async def test_partials_keep_their_name_and_hide_what_they_bind(told, model):
    def quote(currency: str, item: str, client: Client = None):
        """Quote a price."""
        return f"{item} {currency} {client}"

    euros = functools.update_wrapper(functools.partial(quote, "EUR", client="c"), quote)
    euros.__name__, euros.__doc__ = "in_euros", "In euros."
    assert await told(euros, "in_euros", item="tea") == "tea EUR c"
    assert shown(model) == ("In euros.", {"item": None})


async def test_a_parameter_named_context(told):
    def typed(context: str):
        return context

    def with_default(context=""):
        return context

    def bare(context):
        return context["org"]

    assert await told(typed, "typed", context="a bank") == "a bank"
    assert await told(with_default, "with_default", context="a bank") == "a bank"
    assert await told(bare, "bare") == "acme"


@pytest.mark.parametrize("strategy", STRATEGIES)
async def test_formats_names_and_defaults_reach_the_model(runtime, config, model, strategy):
    def 予約(day: datetime.date, link: AnyUrl, город: str = "Москва"): ...

    config.agents["a"] = {"base_class": strategy, "tools": [予約], "agents": ["Бухгалтер"]}
    config.agents["Бухгалтер"] = {"description": "Counts."}
    model.script.append(say("DONE"))
    await runtime.run("a", "Go.")
    request = model.requests[-1]
    readable = json.dumps(request.get("tools") or request["messages"], ensure_ascii=False)
    for text in ("予約", "Бухгалтер: Counts.", "город", "Москва", "uri"):
        assert text in readable
    assert '"format": "date"' in readable or "YYYY-MM-DD" in readable


async def test_an_alias_renames_an_argument_for_the_model_alone(told, model):
    def send(sender: str = Field("me", alias="from")):
        return sender

    assert await told(send, "send", **{"from": "Ann"}) == "Ann"
    assert await told(send, "send") == "me"
    assert list(shown(model)[1]) == ["from"]


async def test_a_default_that_is_no_data(told):
    unset = object()

    def update(name=unset):
        return "kept" if name is unset else name

    assert await told(update, "update") == "kept"


class Seat(BaseModel):
    row: Annotated[int, "From the front."]


class Reserve(BaseTool, register=False):
    seat: Seat
    name: Annotated[str, "As in the passport."]

    def __call__(self, context, config):
        return "done"


async def test_text_in_annotated_describes_the_fields_of_classes_too(told, model):
    await told(Reserve, "reserve", seat={"row": 1}, name="Ann")
    assert shown(model)[1]["name"] == "As in the passport."
    assert "From the front." in json.dumps(model.requests[-1]["tools"])
