"""What a model is told of the things that tools return."""

import asyncio
import dataclasses
import io
import itertools
import json
import re
import sqlite3
import types

import numpy as np
import pandas as pd
import pytest
from pydantic import BaseModel, ConfigDict

from sgr_core import Runtime
from sgr_core.testing import call, say
from tests.support import STRATEGIES, last_message


class Scan(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    values: np.ndarray
    raw: bytes = b""


@dataclasses.dataclass
class Holder:
    item: object


class Money:
    def __str__(self):
        return "5 EUR"


SALES = pd.DataFrame({"city": ["Oslo", "Oslo", "Rome"], "sum": [1, 2, 4]})
DAYS = pd.DataFrame({"day": pd.to_datetime(["2020-02-03", None]), "n": pd.array([1, None])})


@pytest.mark.parametrize(
    ("value", "data"),
    [
        (pd.DataFrame({"n": range(100)}), [{"n": n} for n in range(100)]),
        (SALES.groupby("city").sum(), [{"city": "Oslo", "sum": 3}, {"city": "Rome", "sum": 4}]),
        (SALES.groupby("city")["sum"].sum(), {"Oslo": 3, "Rome": 4}),
        (SALES.set_index("city")["sum"][:2], [{"city": "Oslo", "sum": 1}, {"city": "Oslo", "sum": 2}]),
        (DAYS, [{"day": "2020-02-03T00:00:00", "n": 1}, {"day": None, "n": None}]),
        (SALES[:2].groupby("city").agg(["max"]), [{"city": "Oslo", "sum, max": 2}]),
        (np.arange(2000), list(range(2000))),
        ({np.int64(1): np.float32(0.5), "ok": np.bool_(True)}, {"1": 0.5, "ok": True}),
        (np.array(["2020-02-03"], "datetime64[D]"), ["2020-02-03"]),
        (Scan(values=np.ones(1), raw=b"\xff\0"), {"values": [1], "raw": "[2 bytes of binary data]"}),
        (Holder(SALES[:1]), {"item": [{"city": "Oslo", "sum": 1}]}),
        ({"keys": {"a": 1}.keys(), "odd": range(1, 4, 2)}, {"keys": ["a"], "odd": [1, 3]}),
        (np.array([(1, 0.5)], [("id", "i4"), ("share", "f4")]), [{"id": 1, "share": 0.5}]),
        ({("Oslo", 2020): 1}, {"Oslo, 2020": 1}),
        ([io.StringIO("a\nb"), io.BytesIO(b"\xff\n\0")], ["a\nb", "[3 bytes of binary data]"]),
        (types.SimpleNamespace(price=Money()), {"price": "5 EUR"}),
    ],
)
async def test_tables_and_arrays_arrive_as_their_data(told, value, data):
    assert json.loads(await told({"name": "give", "base_class": lambda: value}, "give")) == data


@pytest.mark.parametrize("row_factory", [None, sqlite3.Row])
async def test_a_cursor_is_read_on_the_thread_that_made_it(told, row_factory):
    def rows():
        db = sqlite3.connect(":memory:")
        db.row_factory = row_factory
        return db.execute("SELECT 1 AS id, 'tea' AS name, 2 AS id")

    assert json.loads(await told(rows, "rows")) == [{"id": 1, "name": "tea", "id_3": 2}]


async def test_a_lazy_query_is_read_off_the_event_loop(told):
    class Query:
        def __iter__(self):
            with pytest.raises(RuntimeError):
                asyncio.get_running_loop()
            yield {"name": "tea"}

    async def products():
        return {"found": Query()}

    assert await told(products, "products") == '{"found":[{"name":"tea"}]}'


@pytest.mark.parametrize("value", [object(), {"a": [Holder(object())]}, print.__call__, itertools.count()])
async def test_what_has_no_data_form_is_an_error_for_the_author(told, caplog, value):
    said = await told({"name": "give", "base_class": lambda: value}, "give")
    assert said.startswith("Error: the tool ran, but it returned") and "0x" not in said
    assert "the tool give returned" in caplog.text


LONG = "".join(f"<{n}>" for n in range(100))


def long():
    return LONG


@pytest.mark.parametrize("strategy", STRATEGIES)
async def test_the_middle_of_a_long_result_is_read_in_pages(runtime, config, model, strategy):
    config.agents["a"] = {"base_class": strategy, "tools": [long], "execution": {"max_result_chars": 100}}
    model.script += [call("long"), say("DONE")]
    await runtime.run("a", "Go.")
    note = r'(<0>.*)\n\[290 characters were cut here; .*id="(.+)", page=1\)\]\n(.*<99>)'
    told = "\n".join(str(message.get("content")) for message in model.requests[-1]["messages"])
    start, call_id, end = re.search(note, told).groups()
    model.script += [
        call("long"),
        *(call("read_cut_result", id=call_id, page=n) for n in (1, 2, 3, 4)),
        say("DONE"),
    ]
    events = await runtime.events((await runtime.run("a", "Go.")).run_id)
    *pages, beyond = [e.content for e in events if e.type == "tool_finished" and e.tool == "read_cut_result"]
    assert start + "".join(page.partition("\n")[0] for page in pages) + end == LONG
    assert pages[-1].endswith("[Page 3 of 3.]") and beyond == "the last page is 3"


async def test_pages_are_processed_and_outlast_a_restart(config, model):
    config.execution.max_result_chars = 100
    config.agents["a"] = {
        "tools": [long, "clarification"],
        "processors": [lambda text: text.replace("<30>", "<..>")],
    }
    model.script += [call("long"), call("clarification", questions=["More?"])]
    model.script += [call("read_cut_result", id="1.1"), say("DONE")]
    async with Runtime(config) as runtime:
        (item,) = (await runtime.run("a", "Go.", run_id="r")).pending
    assert "read_cut_result" not in json.dumps(model.requests[0])
    async with Runtime(config) as runtime:
        await runtime.resume("r", answers={item.id: "Yes."})
    assert "<29><..><31>" in last_message(model)
