"""An agent's `output` type: its validators apply once, in the process that ran it and in any other."""

import dataclasses
import datetime
import typing
import uuid
from typing import Annotated, Literal

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    field_serializer,
    field_validator,
)

from sgr_core import ConfigError, Finish, Runtime
from sgr_core.testing import call, say

validated = []


class Discount(BaseModel):
    share: float

    @field_validator("share")
    @classmethod
    def from_percent(cls, value):
        validated.append(value)
        return value / 100


class Person(BaseModel):
    name: str | None = Field(None, validation_alias="fullName")
    age: int | None = Field(None, serialization_alias="years")
    pin: SecretStr | None = None


class Visit(BaseModel):
    model_config = ConfigDict(strict=True)

    day: datetime.date

    @field_serializer("day")
    def in_words(self, day):
        return f"{day:%d %B}"


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    name: str


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    name: str
    tricks: int = 0


@dataclasses.dataclass
class Point:
    x: int


class Tree(typing.TypedDict):
    day: datetime.date
    children: typing.NotRequired[list["Tree"]]


Pet = Annotated[Cat | Dog, Field(discriminator="kind")]
DAY = datetime.date(2020, 2, 3)
PERSON = {"fullName": "Ann", "age": 3, "pin": "1234"}


@pytest.mark.parametrize("strategy", ["SGRAgent", "ToolCallingAgent"])
@pytest.mark.parametrize(
    ("output", "written", "expected"),
    [
        (Discount, {"share": 50}, Discount(share=50)),
        (list[Discount], [{"share": 50}], [Discount(share=50)]),
        (Annotated[int, AfterValidator(lambda n: n + 1)], 1, 2),
        (Person, PERSON, Person(**PERSON)),
        (Visit, {"day": "2020-02-03"}, Visit(day=DAY)),
        (Discount | Point, {"x": 1}, Point(1)),
        (Cat | Dog, {"kind": "dog", "name": "Rex"}, Dog(name="Rex")),
        (Pet, {"kind": None, "name": "Rex", "tricks": 2}, Dog(name="Rex", tricks=2)),
        (list[Tree], [{"day": "2020-02-03", "children": []}], [{"day": DAY, "children": []}]),
        (Point | None, None, None),
    ],
)
async def test_the_answer_has_its_type(runtime, config, model, strategy, output, written, expected):
    config.agents["a"] = {"base_class": strategy, "output": output}
    model.script.append(say(written))
    result = await runtime.run("a", "Go.", run_id="r", temperature=0)
    assert (result.status, result.output) == ("completed", expected)
    async with Runtime(config) as other:
        assert (await other.result("r")).output == expected


async def test_a_validator_runs_once(runtime, config, model):
    config.agents["a"] = {"output": Discount}
    model.script.append(say({"share": 50}))
    validated.clear()
    assert (await runtime.run("a", "Go.")).answer == '{"share":0.5}'
    assert validated == [50]


async def test_a_generated_default_stays_the_same(runtime, config, model):
    class Order(BaseModel):
        id: uuid.UUID = Field(default_factory=uuid.uuid4)

    config.agents["a"] = {"output": Order}
    model.script.append(say({}))
    result = await runtime.run("a", "Go.", run_id="r")
    assert str(result.output.id) in result.answer and (await runtime.result("r")).output == result.output


async def test_a_tag_with_a_default_is_asked_for_and_never_guessed(runtime, config, model):
    config.agents["a"] = {"base_class": "ToolCallingAgent", "output": Pet}
    model.script += [say({"name": "Rex"}), say({"kind": "dog", "name": "Rex"})]
    assert (await runtime.run("a", "Go.")).output == Dog(name="Rex")
    branches = model.requests[0]["tools"][0]["function"]["parameters"]["properties"]["answer"]["anyOf"]
    assert [branch["properties"]["kind"]["enum"] for branch in branches] == [["cat"], ["dog"]]


@pytest.mark.parametrize("answer", [{"share": 50}, Discount(share=50)])
async def test_a_tool_that_ends_the_run(runtime, config, model, answer):
    config.agents["a"] = {
        "output": Discount,
        "tools": [{"name": "end", "base_class": lambda: Finish(answer)}],
    }
    model.script.append(call("end"))
    assert (await runtime.run("a", "Go.")).output == Discount(share=50)


def test_a_list_of_types_is_refused_with_what_to_write(config):
    with pytest.raises(ConfigError, match=r"output should be a type, such as `A`, `A \| B`"):
        config.agents["a"] = {"output": [Cat, Dog]}
