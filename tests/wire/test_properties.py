"""What holds for any reply and any schema."""

import asyncio
import datetime
import enum
import json
from typing import Annotated, Any, Literal

import jsonschema
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, HttpUrl, create_model

from sgr_core import BaseTool, Config, Runtime
from sgr_core.llm.errors import ModelError as Fault
from sgr_core.llm.openai_chat.stream import Assembler
from sgr_core.llm.schema import simplify as inlining
from sgr_core.llm.schema import strict as schemas
from sgr_core.testing import Reply, call, error, say, together
from sgr_core.tools.toolbox import BuiltTool as BoundTool
from tests.support import STRATEGIES
from tests.wire import habits, test_faults
from tests.wire.frames import assert_valid, define, event, more, piece, stream, text

BODIES = [
    *habits.FRAMING.values(),
    *(stream(*frames) for frames in (*habits.ONE_CALL.values(), *habits.TWO_CALLS.values())),
    *(reply.frames for reply in test_faults.RETRIED.values()),
    ['data: {"choices": [{"delta": {"content": "Привет 😀\u2028"}, "finish_reason": "stop"}]}\r\n\r\n'],
]
SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
)


def values(keys, leaves=SCALARS):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=5),
        max_leaves=15,
    )


def read(blocks):
    assembler = Assembler()
    try:
        for block in blocks:
            assembler.feed(block)
        return assembler.finish()
    except Fault as fault:
        return str(fault), fault.kind


def split(whole, cuts):
    ends = sorted(cut % (len(whole) + 1) for cut in cuts)
    return [whole[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]


CUTS = st.lists(st.integers(0, 5000), max_size=12)


def test_a_byte_at_a_time_gives_the_same_reply():
    for frames in BODIES:
        body = "".join(frames).encode()
        assert read(body[i : i + 1] for i in range(len(body))) == read([body])


@settings(max_examples=300)
@given(st.sampled_from(BODIES), CUTS, st.integers(0, 600))
def test_any_split_of_the_same_bytes_gives_the_same_reply(frames, cuts, lost):
    body = "".join(frames).encode()[: -lost or None]
    assert read(split(body, cuts)) == read([body])


@given(st.dictionaries(st.text(), values(st.text()), max_size=3), CUTS)
def test_any_split_of_the_arguments_gives_the_same_call(arguments, cuts):
    frames = stream(piece(arguments=""), *map(more, split(json.dumps(arguments), cuts)))
    assert [made.arguments for made in read(f.encode() for f in frames).calls] == [arguments]


WIRE_KEYS = (
    "choices delta message content tool_calls function name arguments id index usage error finish_reason"
)
JUNK = values(st.sampled_from([*WIRE_KEYS.split(), "reasoning_details", "function_call", "text", "type"]))


@settings(max_examples=200)
@given(st.lists(JUNK, max_size=3), st.sampled_from(["top", "choice", "delta", "call"]))
def test_any_chunk_gives_a_reply_or_a_fault(chunks, place):
    wrap = {
        "top": lambda value: value,
        "choice": lambda value: {"choices": [value]},
        "delta": lambda value: {"choices": [{"delta": value}]},
        "call": lambda value: {"choices": [{"delta": {"tool_calls": [value]}}]},
    }[place]
    assert read(f.encode() for f in stream(*(event(wrap(chunk)) for chunk in chunks)))


MISHAPS = [
    *test_faults.RETRIED.values(),
    *(Reply(frames=frames) for frames, _ in test_faults.CORRECTED.values()),
    *(Reply(frames=stream(*frames)) for frames in habits.TWO_CALLS.values()),
    *[call("echo", text="boom"), together(call("ping"), call("nope")), Reply(frames=text("Prose."))] * 4,
    *[error(400, "context_length_exceeded"), error(401), call("echo", text="long " * 900)] * 6,
]


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(STRATEGIES), st.lists(st.sampled_from(MISHAPS), min_size=2, max_size=8))
def test_history_is_valid_after_any_fault_and_any_resume(model, strategy, script):
    config = Config(
        llm=model.llm, storage={"url": "memory"}, execution={"logs_dir": None, "max_iterations": 7}
    )
    define(config, strategy, search={"tavily_api_base_url": model.url})
    model.script, model.requests = [*script, lambda _: say("DONE")], []

    async def run():
        async with Runtime(config) as runtime:
            result = await runtime.run("probe", "Go.")
            for _ in script:
                result = await runtime.resume(result.run_id)
            assert result.status == "completed" or "max_iterations" in result.error

    asyncio.run(run())
    for request in model.requests:
        assert_valid(request["messages"])


ALLOWED = {"type", "description", "anyOf", "enum", "properties", "required", "additionalProperties", "items"}
ALLOWED |= {"pattern", "format", *inlining.BOUNDS}


def assert_strict(schema, level=3):
    """OpenAI's rules. A schema-guided step takes the first two of its ten levels."""
    assert schema.keys() <= ALLOWED and ("type" in schema) != ("anyOf" in schema), schema
    assert len(schema.get("enum", ())) <= 250 and schema.get("format") != "uri"
    for branch in schema.get("anyOf", ()):
        assert_strict(branch, level)
    if schema.get("type") == "object":
        assert level <= 10 and schema["additionalProperties"] is False
        assert schema["required"] == list(schema["properties"])
        for field in schema["properties"].values():
            assert_strict(field, level + 1)
    if schema.get("type") == "array":
        assert_strict(schema["items"], level + 1)


class Colour(enum.Enum):
    RED = "red"


class Tree(BaseModel):
    name: str
    children: list["Tree"] = []


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = 9


class Dog(BaseModel):
    kind: Literal["dog"]
    tricks: dict[str, int]


# A type, a value as a model writes it under the strict schema, and the value that the tool must get.
LEAVES = [
    (str, '{"a": 1}', '{"a": 1}'),
    (Annotated[int, Field(gt=0)], 3, 3),
    (Annotated[str, Field(max_length=5)], "null", "null"),
    (Colour, "red", Colour.RED),
    (Literal["1", 2], "1", "1"),
    (datetime.date, "2020-02-03", datetime.date(2020, 2, 3)),
    (HttpUrl, "http://a.example/", HttpUrl("http://a.example/")),
    (Any, '{"a": [1]}', {"a": [1]}),
    (dict, [{"key": "a", "value": "12"}], {"a": "12"}),
    (set[int], [1], {1}),
    (tuple[int, str], [1, "2"], (1, "2")),
    (dict[str, int] | list[str], [{"key": "a", "value": 1}], {"a": 1}),
    (Tree, {"name": "a", "children": ['{"name": "b"}']}, Tree(name="a", children=[Tree(name="b")])),
    (Annotated[Cat | Dog, Field(discriminator="kind")], {"kind": "cat", "lives": None}, Cat(kind="cat")),
    (Cat | Dog, {"kind": "dog", "tricks": [{"key": "sit", "value": 1}]}, Dog(kind="dog", tricks={"sit": 1})),
]


def nested(layer, kind, written, wanted):
    if layer == "model":
        box = create_model("Box", inner=(kind, ...), spare=(int, 5))
        return box, {"inner": written, "spare": None}, box(inner=wanted)
    return {
        "list": (list[kind], [written], [wanted]),
        "map": (dict[str, kind], [{"key": "k", "value": written}], {"k": wanted}),
        "optional": (kind | None, written, wanted),
    }[layer]


@settings(max_examples=150)
@given(st.sampled_from(LEAVES), st.lists(st.sampled_from(["list", "map", "optional", "model"]), max_size=2))
def test_a_value_written_to_the_strict_schema_reaches_the_tool(leaf, layers):
    for layer in layers:
        leaf = nested(layer, *leaf)
    kind, written, wanted = leaf
    tool = BoundTool(
        "t", create_model("T", __base__=BaseTool, __cls_kwargs__={"register": False}, value=(kind, ...))
    )
    strict = schemas.strict_schema(tool.schema)
    assert_strict(strict)
    jsonschema.validate({"value": written}, strict)
    assert tool.instance(schemas.restore_arguments({"value": written}, tool.schema)).value == wanted


SCHEMA_KEYS = (
    "type properties items required anyOf oneOf allOf enum const $ref additionalProperties prefixItems"
)
WORDS = st.sampled_from(
    ["object", "array", "string", "null", "#", "#/properties/a", "#/anyOf/0", "a", True, 1, None]
)


@settings(max_examples=300)
@given(values(st.sampled_from([*SCHEMA_KEYS.split(), "a", "default", "minimum"]), WORDS), JUNK)
def test_even_a_faulty_schema_becomes_a_strict_one(field, value):
    schema = inlining.parameters({"type": "object", "properties": {"a": field}})
    assert_strict(schemas.strict_schema(schema))
    assert schemas.signature(schema).startswith("a?: ")
    assert schemas.restore_arguments({"a": value}, schema).keys() <= {"a"}


def tower(levels):
    return (
        {"type": "object", "properties": {"a": {"type": "array", "items": tower(levels - 1)}}}
        if levels
        else {}
    )


WEB = {f"T{i}": {"properties": {f"f{j}": {"$ref": f"#/$defs/T{j}"} for j in range(20)}} for i in range(20)}


@pytest.mark.parametrize(
    ("schema", "fields"),
    [
        (Tree.model_json_schema(), ["name", "children"]),
        ({"type": "object", "additionalProperties": True}, []),
        ({"oneOf": [Cat.model_json_schema(), Dog.model_json_schema()]}, ["kind", "lives", "tricks"]),
        (
            {"allOf": [Cat.model_json_schema(), {"properties": {"age": {"type": "integer"}}}]},
            ["age", "kind", "lives"],
        ),
        ({"properties": {"zone": {"enum": [f"zone {n}" for n in range(2000)]}}}, ["zone"]),
        (tower(20), ["a"]),
        ({"$defs": WEB, "properties": {"a": {"$ref": "#/$defs/T0"}}}, ["a"]),
    ],
)
def test_the_top_is_always_an_object_within_the_caps(schema, fields):
    strict = schemas.strict_schema(inlining.parameters(schema))
    assert_strict(strict)
    assert list(strict["properties"]) == fields and json.dumps(strict).count('"type"') < 5000
