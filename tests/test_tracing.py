"""Spans as an OTLP receiver on loopback gets them."""

import asyncio
import base64
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from sgr_core import Config, Runtime
from sgr_core.testing import Reply, call, error, say
from tests.studio.test_figures import PRICES, REPORTS
from tests.support import EVERY_API, PATIENCE, eventually, sgr

otlp = pytest.importorskip("opentelemetry.proto.collector.trace.v1.trace_service_pb2")
ADD = call("calculator", expression="1234 + 1")


def plain(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, seen = self.rfile.read(int(self.headers["content-length"])), self.server
        seen.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
        for batch in otlp.ExportTraceServiceRequest.FromString(body).resource_spans:
            seen.resource = plain(batch.resource.attributes)
            seen.spans += [span for scope in batch.scope_spans for span in scope.spans]
        self.send_response(seen.status)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.spans, server.requests, server.status = [], [], 200
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.url)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def config(config):
    config.agents["maths"] = {"tools": ["calculator"]}
    return config


def tree(spans, parent=b"", depth=0):
    """The names, indented under their parents. A span whose parent never came is left out."""
    children = sorted(
        (span for span in spans if span.parent_span_id == parent), key=lambda s: s.start_time_unix_nano
    )
    return [
        line
        for span in children
        for line in ["  " * depth + span.name, *tree(spans, span.span_id, depth + 1)]
    ]


def named(receiver, name):
    return [plain(span.attributes) for span in receiver.spans if span.name == name]


async def run(config, model, *script, agent="maths", **options):
    model.script += script
    async with Runtime(config) as runtime:
        return await runtime.run(agent, "A private question", **options)


async def test_a_run_its_model_calls_and_its_tools(receiver, config, model):
    await run(config, model, ADD, say("A private answer"), run_id="r", thread_id="t", resource_id="ann")
    assert tree(receiver.spans) == [
        "invoke_agent maths",
        "  chat scripted",
        "  execute_tool calculator",
        "  chat scripted",
        "  execute_tool final_answer",
    ]
    assert len({span.trace_id for span in receiver.spans}) == 1
    assert (receiver.requests[0].path, receiver.resource["service.name"]) == ("/v1/traces", "sgr-core")
    expected = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "scripted",
        "gen_ai.request.temperature": 0.4,
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 20,
        "gen_ai.conversation.id": "t",
        "server.address": "127.0.0.1",
        "user.id": "ann",
    }
    assert expected.items() <= named(receiver, "chat scripted")[0].items()
    assert named(receiver, "execute_tool calculator")[0]["gen_ai.tool.name"] == "calculator"
    assert named(receiver, "invoke_agent maths")[0]["sgr.run.status"] == "completed"
    *inner, outer = receiver.spans
    for span in inner:
        assert outer.start_time_unix_nano <= span.start_time_unix_nano <= span.end_time_unix_nano
        assert span.end_time_unix_nano <= outer.end_time_unix_nano


@EVERY_API
@pytest.mark.parametrize("report", REPORTS)
async def test_model_spans_add_up_to_the_figures_that_studio_shows(receiver, config, model, report):
    script, tokens, cost = REPORTS[report]
    config.llm.prices = PRICES
    await run(config, model, *script)
    spans = named(receiver, "chat scripted")
    assert (
        sum(span["gen_ai.usage.input_tokens"] + span["gen_ai.usage.output_tokens"] for span in spans)
        == tokens
    )
    assert sum(span["sgr.usage.cost"] for span in spans) == pytest.approx(cost)


async def test_a_model_span_has_the_responses_id_and_no_setting_that_was_not_sent(receiver, config, model):
    config.llm.quirks = {"default_temperature": False}
    await run(config, model, say("DONE"))
    span = named(receiver, "chat scripted")[0]
    assert "gen_ai.request.temperature" not in span and span["gen_ai.response.id"]
    assert "stop" in str(span["gen_ai.response.finish_reasons"])


async def test_errors_are_marked_and_content_is_off_even_in_them(receiver, config, model):
    config.llm.fallbacks = ["spare"]
    gives_up = call("final_answer", answer="private", status="failed")
    await run(
        config, model, error(500, "private"), error(401), call("calculator", expression="private"), gives_up
    )
    assert [(s.name, plain(s.attributes)["error.type"]) for s in receiver.spans if s.status.code == 2] == [
        ("chat scripted", "model_error"),
        ("chat scripted", "model_error"),
        ("execute_tool calculator", "tool_error"),
        ("invoke_agent maths", "failed"),
    ]
    assert len(named(receiver, "chat spare")) == 2
    assert not any(b"private" in request.body for request in receiver.requests)


async def test_a_fallbacks_span_names_its_own_provider_and_server(receiver, config, model, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", model.llm["base_url"])
    config.llm.fallbacks = ["spare", {"model": "ollama:small", "base_url": None, "quirks": {"ollama": False}}]
    await run(config, model, error(401), error(401), say("DONE"))
    assert named(receiver, "chat spare")[0]["server.address"] == "127.0.0.1"
    assert named(receiver, "chat small")[0]["gen_ai.provider.name"] == "ollama"


async def test_content_on_request_and_never_a_key(receiver, config, model, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    config.llm.api_key = "sk-very-secret"
    await run(config, model, ADD, error(500, "bad key sk-very-secret"), say("A private answer"))
    first, _, second = named(receiver, "chat scripted")
    assert json.loads(first["gen_ai.input.messages"]) == [
        {"role": "user", "parts": [{"type": "text", "content": "A private question"}]}
    ]
    assert json.loads(first["gen_ai.output.messages"])[0]["parts"][-1]["arguments"] == {
        "expression": "1234 + 1"
    }
    assert json.loads(second["gen_ai.input.messages"])[0]["parts"][0]["response"] == "1235"
    assert named(receiver, "execute_tool calculator")[0]["gen_ai.tool.call.result"] == "1235"
    sent = b"".join(request.body for request in receiver.requests)
    assert b"bad key" in sent and b"sk-very-secret" not in sent


async def test_a_workflow_that_waits_and_goes_on_in_another_runtime_is_one_trace(receiver, config, model):
    config.tools["calculator"] = {"policy": {"approval": "required"}}
    config.workflows["flow"] = {"steps": [{"id": "a", "agent": "maths"}]}
    model.script += [ADD, say("Done.")]
    async with Runtime(config) as runtime:
        (pending,) = (await runtime.run_workflow("flow", "Go", run_id="r")).pending
    async with Runtime(config) as runtime:
        await runtime.resume("r", approvals={pending.id: True})
    assert tree(receiver.spans) == [
        "invoke_workflow flow",
        "  execute_tool agent_maths",
        "    invoke_agent maths",
        "      chat scripted",
        "    invoke_agent maths",
        "      execute_tool calculator",
        "      chat scripted",
        "      execute_tool final_answer",
        "  invoke_workflow flow",
    ]
    assert len({span.trace_id for span in receiver.spans}) == 1


@pytest.mark.parametrize("then", ["resume", "cancel"])
async def test_a_run_that_lost_its_process_leaves_no_orphan(receiver, config, model, then):
    config.agents["boss"] = {"agents": ["maths"]}
    model.script += [call("agent_maths", task="Add"), ADD, Reply(delay=PATIENCE), say("a"), say("b")]
    async with Runtime(config) as runtime:
        running = asyncio.create_task(runtime.run("boss", "Go", run_id="r"))
        await eventually(lambda: len(model.requests) == 3)
        running.cancel()
    async with Runtime(config) as runtime:
        await getattr(runtime, then)("r")
    assert len(tree(receiver.spans)) == len({span.span_id for span in receiver.spans}) == len(receiver.spans)
    statuses = [span["sgr.run.status"] for span in named(receiver, "invoke_agent boss")]
    assert statuses == (["interrupted", "completed"] if then == "resume" else ["cancelled"])


@pytest.mark.parametrize(
    "variable",
    [
        "OTEL_SDK_DISABLED=true",
        "OTEL_TRACES_EXPORTER=none",
        "OTEL_TRACES_SAMPLER=always_off",
        "OTEL_EXPORTER_OTLP_PROTOCOL=grpc",
    ],
)
async def test_the_standard_ways_to_turn_it_off(receiver, config, model, monkeypatch, caplog, variable):
    monkeypatch.setenv(*variable.split("="))
    assert (await run(config, model, say("Hi."))).answer == "Hi."
    assert not receiver.requests and ("http/protobuf" in caplog.text) == ("grpc" in variable)


async def test_a_receiver_that_refuses_costs_no_run(receiver, config, model):
    receiver.status = 401
    assert (await run(config, model, say("Hi."))).answer == "Hi." and receiver.requests


def test_the_command_takes_the_variables_from_dotenv_and_sends_before_it_exits(
    receiver, project, model, monkeypatch
):
    monkeypatch.delenv("OTEL_EXPORTER_OTLP_ENDPOINT")
    project()
    Path(".env").write_text(
        f"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT={receiver.url}/in\nOTEL_EXPORTER_OTLP_HEADERS=x-key=a%20b\n"
        "OTEL_SERVICE_NAME=shop\n"
    )
    model.script += [say("Hi.")]
    assert sgr("run", "assistant", "Hello").returncode == 0
    (request,) = receiver.requests
    assert (request.path, request.headers["x-key"], receiver.resource["service.name"]) == (
        "/in",
        "a b",
        "shop",
    )
    assert sgr("replay").returncode == 0 and len(receiver.spans) == 3


@pytest.mark.parametrize("form", ["section", "true"])
async def test_the_langfuse_section_is_a_second_receiver(receiver, model, monkeypatch, form):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-key=for-the-other")
    section = {"enabled": True, "public_key": "pk", "secret_key": "sk?>", "host": f"{receiver.url}/"}
    for key in ("public_key", "secret_key", "host") if form == "true" else ():
        monkeypatch.setenv(f"LANGFUSE_{key.upper()}", section[key])
    Path("config.yaml").write_text(json.dumps({"llm": model.llm, "langfuse": form == "true" or section}))
    await run(Config.from_yaml("config.yaml"), model, say("Hi."), agent="assistant")
    headers = {request.path: request.headers for request in receiver.requests}
    langfuse, other = headers["/api/public/otel/v1/traces"], headers["/v1/traces"]
    assert langfuse["authorization"] == f"Basic {base64.b64encode(b'pk:sk?>').decode()}"
    assert not langfuse["x-key"] and (other["x-key"], other["authorization"]) == ("for-the-other", None)


async def test_langfuse_without_keys_warns_and_runs(receiver, config, model, caplog):
    config.langfuse = {"enabled": True, "host": receiver.url}
    assert (await run(config, model, say("Hi."))).answer == "Hi."
    assert "public_key" in caplog.text and [request.path for request in receiver.requests] == ["/v1/traces"]


def test_nothing_of_it_is_imported_while_off(model):
    model.script += [say("Hi.")]
    program = (
        f"import sys, sgr_core as s; s.Runtime(s.Config(llm={model.llm})).run_sync('assistant', 'Hi');"
        "print([name for name in sys.modules if 'opentelemetry' in name or 'sgr_core.tracing.' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True, timeout=PATIENCE) == "[]\n"


async def test_a_span_after_a_handoff_names_the_other_agent(receiver, config, model):
    config.agents["front"] = {"handoffs": ["maths"], "llm": {"model": "small"}}
    await run(config, model, call("handoff_maths"), ADD, say("1235"), agent="front")
    assert tree(receiver.spans)[:3] == ["invoke_agent front", "  chat small", "  execute_tool handoff_maths"]
    assert [span["gen_ai.agent.name"] for span in named(receiver, "chat scripted")] == ["maths", "maths"]
