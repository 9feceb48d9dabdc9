"""Requests made up from the OpenAPI schema get no server error. SGR_FUZZ_EXAMPLES makes the pass longer."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import httpx2
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st

from sgr_core import Runtime
from sgr_core.server import create_app
from sgr_core.testing import call, say
from tests.server.serving import KEYS, Process, key

AGENTS = """
agents: {shop: {tools: [clarification_tool]}}
workflows: {shop: {steps: [{id: ask, agent: shop, prompt: "Task: {{ input }}"}]}}
"""
# Most made-up names would stop at a 404, so real ones are mixed in.
SETTINGS = """
[dictionaries]
names = { values = ["shop"] }
runs = { values = ["done", "waiting"] }
responses = { values = ["resp_0_done", "resp_0_waiting"] }
messages = { values = ["Go", "ask"] }

[parameters]
"path.name" = { dictionary = "names", probability = 0.9 }
"path.run_id" = { dictionary = "runs", probability = 0.8 }
"path.thread_id" = { dictionary = "runs", probability = 0.8 }
"path.response_id" = { dictionary = "responses", probability = 0.8 }
"body.previous_response_id" = { dictionary = "responses", probability = 0.8 }
"body.model" = { dictionary = "names", probability = 0.8 }
"body.prompt" = { dictionary = "messages", probability = 0.5 }
"""


def test_schemathesis_finds_no_server_error(project, model):
    project(agents_yaml=AGENTS, schemathesis_toml=SETTINGS)
    Path("config.yaml").write_text(f"llm: {model.llm}\nserver: {{api_keys: {KEYS}}}\n")
    asks = call("clarification", questions=["Which?"])
    model.script += [
        lambda request: asks if request["messages"][-1].get("content") == "ask" else say("Done.")
    ]
    examples = os.environ.get("SGR_FUZZ_EXAMPLES")
    with Process("serve") as server:
        for name, prompt in (("done", "Go"), ("waiting", "ask")):
            body = {"prompt": prompt, "run_id": name, "thread_id": name}
            httpx2.post(f"{server.url}/agents/shop/run", json=body, headers=key("admin"), timeout=None)
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
        command += ["-H", "Authorization: Bearer admin-key", "--seed", "1", "--max-examples", examples or "6"]
        command += ["--checks", "not_a_server_error,response_schema_conformance,content_type_conformance"]
        command += ["--request-timeout", "120", "--suppress-health-check", "all"]
        command += [] if examples else ["--phases", "fuzzing", "--exclude-method", "DELETE"]
        done = subprocess.run(command, capture_output=True, encoding="utf-8")
        print(done.stdout, f"{len(model.requests)} model calls")
        assert done.returncode == 0, done.stderr
        assert "Traceback" not in server.log and len(model.requests) > 2


TEXT = st.text(st.characters(), max_size=8) | st.sampled_from(
    [
        "\ud800",
        "### Task:<chat_history>",
        "yes",
        "0" * 20,
        "[//]: # (run waiting at 3)",
        "[//]: # (run %ff at 0)",
    ]
)
ANYTHING = st.recursive(
    st.none() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "type"]), inner),
    max_leaves=4,
)
MESSAGE = st.fixed_dictionaries(
    {"role": st.sampled_from(["user", "user", "assistant", "system", "tool", [], None])},
    optional={"content": TEXT | ANYTHING, "tool_calls": ANYTHING, "name": ANYTHING},
)


def test_odd_messages_get_an_answer_or_a_refusal(config, model, shop):
    """The schema says little about a message, so schemathesis seldom makes one that has a role."""
    model.script += [call("clarification", questions=["Which?"]), lambda _: say("Done.")]
    statuses = set()

    @settings(max_examples=int(os.environ.get("SGR_FUZZ_EXAMPLES", 15)) * 10)
    @given(st.lists(MESSAGE, min_size=1, max_size=3), st.booleans())
    def check(messages, streams):
        body = json.dumps({"model": "shop", "messages": messages, "stream": streams})
        reply = http.post("/v1/chat/completions", content=body, headers={"Content-Type": "application/json"})
        statuses.add(reply.status_code)
        assert reply.status_code == 400 or '"stop"' in reply.text, reply.text

    with TestClient(create_app(Runtime(config))) as http:
        http.post("/agents/shop/run", json={"prompt": "Go", "run_id": "waiting"})
        check()
    assert statuses == {200, 400}


KEYWORDS = [
    "type",
    "properties",
    "required",
    "items",
    "anyOf",
    "allOf",
    "$ref",
    "$defs",
    "enum",
    "description",
    "a",
]
SCHEMA = st.recursive(
    st.sampled_from([{}, True, None, 1, "object", "string", "a", "#", "#/$defs/a", {"type": "integer"}]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYWORDS), inner, max_size=3),
    max_leaves=5,
)
SCHEMAS = SCHEMA | SCHEMA.map(lambda inner: {"type": "object", "properties": {"a": inner}})


def test_odd_schemas_get_an_answer_or_a_refusal(config, model, shop):
    """To schemathesis a request's tools and format are any JSON, so it makes none that has a schema."""
    model.script += [lambda request: say("Done.") if "Invalid" in str(request) else call("odd", a=1)]
    config.execution.max_iterations = 2
    statuses = set()

    @settings(max_examples=int(os.environ.get("SGR_FUZZ_EXAMPLES", 6)) * 10)
    @given(SCHEMAS, st.booleans())
    def check(schema, is_tool):
        tools = {"tools": [{"type": "function", "name": "odd", "parameters": schema}]}
        text = {"text": {"format": {"type": "json_schema", "schema": schema}}}
        reply = http.post(
            "/v1/responses", json={"model": "shop", "input": "Go"} | (tools if is_tool else text)
        )
        statuses.add(reply.status_code)
        assert reply.status_code in (200, 400) or "x-run-id" in reply.headers, reply.text
        assert "Error" not in reply.text, reply.text

    with TestClient(create_app(Runtime(config))) as http:
        check()
    assert statuses >= {200, 400}


PART = st.fixed_dictionaries(
    {"type": st.sampled_from(["text", "input_text", "image", "input_image", "input_file", "binary"])},
    optional=dict.fromkeys(["text", "image_url", "file_data", "filename", "data", "mimeType"], ANYTHING),
)
CALL_ID = TEXT | st.sampled_from(["call_answer_waiting", "call_000000000000_waiting", "call_answer_-ff-00"])
ITEM = st.fixed_dictionaries(
    {
        "role": st.sampled_from(["user", "user", "assistant", "system"]),
        "content": TEXT | st.lists(PART, max_size=2),
    }
) | st.fixed_dictionaries(
    {
        "type": st.sampled_from(["function_call", "function_call_output", "item_reference"]),
        "role": st.just("tool"),
    },
    optional=dict.fromkeys(["id", "call_id", "toolCallId", "name", "output", "content"], CALL_ID),
)


def test_odd_items_get_an_answer_or_a_refusal_from_responses_and_ag_ui(config, model, shop):
    model.script += [call("clarification", questions=["Which?"]), lambda _: say("Done.")]
    statuses = set()

    @settings(max_examples=int(os.environ.get("SGR_FUZZ_EXAMPLES", 6)) * 10)
    @given(st.lists(ITEM, min_size=1, max_size=3))
    def check(items):
        without_roles = [item | {"role": None} if "type" in item else item for item in items]
        ids = {"threadId": "t", "runId": uuid.uuid4().hex}
        body = json.dumps({"model": "shop", "input": without_roles, "messages": items} | ids)
        for path in ("/v1/responses", "/agents/shop/ag-ui"):
            reply = http.post(path, content=body, headers={"Content-Type": "application/json"})
            statuses.add(reply.status_code)
            assert reply.status_code in (400, 404) or "Done." in reply.text, reply.text

    with TestClient(create_app(Runtime(config))) as http:
        http.post("/agents/shop/run", json={"prompt": "Go", "run_id": "waiting"})
        check()
    assert statuses >= {200, 400}
