"""The model that the benchmarks talk to: an OpenAI-compatible server on loopback that costs little CPU.

    python benchmarks/stage.py        prints its URL without /v1, then serves

The model `bench-N-PACE_MS` calls the tool `lookup` N times and then answers, with a pause between chunks.
`bench` is `bench-10-0`. Call n must be answered with a text that holds `<<n>>`. A reply fits its request as
constrained decoding would: a native call where `tools` are offered, else an instance of the response schema.
"""

import asyncio
import contextlib
import functools
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]
CHARS_PER_CHUNK = 4
STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
BENCH_QUERY = (
    "figures, dates and named sources on the history of the printing press in early modern Europe " * 2
)


def plain(name: str) -> str:
    """`web_search_tool`, `WebSearchTool` and `websearchtool` are one name."""
    return re.sub(r"[^a-z0-9]", "", name.lower()).removesuffix("tool")


def constants(schema: Any) -> list[str]:
    if not isinstance(schema, dict):
        return []
    values = [schema["const"]] if "const" in schema else schema.get("enum", [])
    return [value for value in values if isinstance(value, str)]


class Filler:
    """Builds an instance of a JSON schema that takes the union branch of one tool, with given values."""

    def __init__(self, root: Json, tool: str = "", values: Json | None = None) -> None:
        self.root, self.tool, self.values = root, plain(tool), values or {}

    def resolve(self, schema: Json) -> Json:
        while "$ref" in schema:
            path, schema = schema["$ref"].split("/")[1:], self.root
            for part in path:
                schema = schema[part]
        return schema

    def is_tool(self, schema: Json) -> bool:
        fields = self.resolve(schema).get("properties", {}).values()
        return any([plain(c) for c in constants(self.resolve(f))] == [self.tool] for f in fields)

    def leads_to_tool(self, schema: Json, depth: int = 6) -> bool:
        schema = self.resolve(schema)
        inner = [*schema.get("anyOf", []), *schema.get("oneOf", []), *schema.get("properties", {}).values()]
        inner += [schema["items"]] if isinstance(schema.get("items"), dict) else []
        return self.is_tool(schema) or (depth > 0 and any(self.leads_to_tool(s, depth - 1) for s in inner))

    def fill(self, schema: Json, inside: bool = False) -> Any:
        schema = self.resolve(schema)
        if branches := schema.get("anyOf") or schema.get("oneOf"):
            wanted = [b for b in branches if self.leads_to_tool(b)]
            null = [b for b in branches if b.get("type") == "null"]
            return self.fill((wanted or null or branches)[0], inside)
        if "const" in schema or "enum" in schema:
            return schema["const"] if "const" in schema else schema["enum"][0]
        if schema.get("default") is not None:
            return schema["default"]
        kind = schema.get("type", "object")
        kind = ("null" if "null" in kind else kind[0]) if isinstance(kind, list) else kind
        if kind == "object":
            inside = inside or self.is_tool(schema)
            fields = schema.get("properties", {})
            return {
                k: self.values[k] if inside and k in self.values else self.fill(f, inside)
                for k, f in fields.items()
            }
        if kind == "array":
            return [self.fill(schema.get("items", {"type": "string"}), inside)] * max(
                1, schema.get("minItems", 1)
            )
        if kind == "string":
            return "ok".ljust(schema.get("minLength", 0), ".")
        return {"boolean": False, "null": None}.get(kind, schema.get("minimum", 1))


def reply_message(step: Json, request: Json) -> tuple[str | None, list[tuple[str, str]]]:
    """The step as (content, native tool calls), in the form that this request asks for."""
    offered = {plain(t["function"]["name"]): t["function"] for t in request.get("tools") or []}
    schema = (request.get("response_format") or {}).get("json_schema", {}).get("schema")
    if "say" in step:
        if not (Filler(schema, "final_answer").leads_to_tool(schema) if schema else "finalanswer" in offered):
            return step["say"], []
        calls = [("final_answer", {"answer": step["say"], "status": "completed"})]
    else:
        calls = [(step["call"], step.get("args", {}))]
    if schema and not offered:
        return json.dumps(Filler(schema, *calls[0]).fill(schema)), []
    if not offered:
        return json.dumps({"tool": calls[0][0], "args": calls[0][1]}), []
    native = []
    for name, args in calls:
        function = offered.get(plain(name), {"name": name})
        parameters = function.get("parameters") or {}
        native.append(
            (function["name"], json.dumps(Filler(parameters, name, args).fill(parameters, True) | args))
        )
    return None, native


def pieces(text: str) -> list[str]:
    return [text[i : i + CHARS_PER_CHUNK] for i in range(0, len(text), CHARS_PER_CHUNK)]


USAGE = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}


@functools.lru_cache(4096)
def frames(content: str | None, calls: tuple[tuple[str, str], ...], turn: int, usage: bool) -> list[bytes]:
    deltas: list[Json] = [
        {"role": "assistant", "content": ""},
        *({"content": p} for p in pieces(content or "")),
    ]
    for index, (name, arguments) in enumerate(calls):
        head = {"index": index, "id": f"call_{turn}_{index}", "type": "function"}
        deltas.append({"tool_calls": [head | {"function": {"name": name, "arguments": ""}}]})
        deltas += [
            {"tool_calls": [{"index": index, "function": {"arguments": p}}]} for p in pieces(arguments)
        ]
    base = {
        "id": f"chatcmpl-{turn}",
        "object": "chat.completion.chunk",
        "created": 1700000000,
        "model": "stage",
    }
    chunks = [base | {"choices": [{"index": 0, "delta": d, "finish_reason": None}]} for d in deltas]
    chunks.append(
        base | {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if calls else "stop"}]}
    )
    chunks += [base | {"choices": [], "usage": USAGE}] if usage else []
    return [f"data: {json.dumps(c)}\n\n".encode() for c in chunks] + [b"data: [DONE]\n\n"]


def completion(content: str | None, calls: list[tuple[str, str]], turn: int) -> Json:
    message: Json = {"role": "assistant", "content": content}
    if calls:
        message["tool_calls"] = [
            {"id": f"call_{turn}_{i}", "type": "function", "function": {"name": n, "arguments": a}}
            for i, (n, a) in enumerate(calls)
        ]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    return {
        "id": f"chatcmpl-{turn}",
        "object": "chat.completion",
        "created": 1700000000,
        "model": "stage",
        "choices": [choice],
        "usage": USAGE,
    }


def bench_step(name: str, messages: str) -> Json:
    """`bench[-N[-PACE_MS]]`: N calls of `lookup`, each of which must answer `<<n>>`, then the answer."""
    steps, pace = [*map(int, name.split("-")[1:]), *(10, 0)[name.count("-") :]]
    last = messages.rfind("<<")
    done = int(messages[last + 2 : messages.index(">>", last)]) if last >= 0 else 0
    step = (
        {"call": "lookup", "args": {"n": done + 1, "query": BENCH_QUERY}}
        if done < steps
        else {"say": "END " + BENCH_QUERY}
    )
    return step | {"pace": pace / 1000}


def next_step(request: Json, raw: bytes) -> Json:
    choice = request.get("tool_choice")
    allowed = [choice] if isinstance(choice, dict) else request.get("tools") or []
    if [plain(tool["function"]["name"]) for tool in allowed] == ["reasoning"]:
        return {"call": "reasoning", "pace": 0}
    return bench_step(request["model"], raw.decode())


async def answer(raw: bytes, writer: asyncio.StreamWriter) -> None:
    request = json.loads(raw)
    step, turn = next_step(request, raw), len(request["messages"])
    content, calls = reply_message(step, request)
    if not request.get("stream"):
        body = json.dumps(completion(content, calls, turn)).encode()
        writer.write(
            b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s"
            % (len(body), body)
        )
        return
    events = frames(
        content, tuple(calls), turn, bool((request.get("stream_options") or {}).get("include_usage"))
    )
    chunks = [b"%x\r\n%s\r\n" % (len(event), event) for event in events] + [b"0\r\n\r\n"]
    writer.write(STREAM_HEAD)
    for chunk in chunks if step["pace"] else [b"".join(chunks)]:
        await asyncio.sleep(step["pace"])
        writer.write(chunk)
        await writer.drain()


def other_api_reply(path: str, raw: bytes) -> bytes:
    """Reply in the Responses, Anthropic or Gemini API, as the scripted model would."""
    from sgr_core.testing import anthropic, gemini, responses, wire

    wire.PIECE_CHARS = CHARS_PER_CHUNK
    api = responses if path.endswith("/responses") else anthropic if path.endswith("/messages") else gemini
    request = api.as_chat(json.loads(raw), path)
    step, position = bench_step(request["model"], json.dumps(request["messages"])), len(request["messages"])
    calls = reply_message(step, request)[1]
    calls = [wire.Call(f"call_{position}", name, json.loads(arguments)) for name, arguments in calls]
    events = map(str.encode, api.stream(wire.Turn(request["model"], position, "", calls, "", "end", USAGE)))
    return STREAM_HEAD + b"".join(b"%x\r\n%s\r\n" % (len(event), event) for event in [*events, b""])


async def connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            size, path = re.search(rb"(?im)^content-length: *(\d+)", head), head.split()[1].decode()
            raw = await reader.readexactly(int(size[1]) if size else 0)
            if path.endswith("/chat/completions"):
                await answer(raw, writer)
            else:
                writer.write(other_api_reply(path, raw))


@contextlib.contextmanager
def running() -> Iterator[str]:
    """The URL of a stage in a process of its own, so that its CPU is not counted."""
    with subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip()
        finally:
            process.kill()


async def serve() -> None:
    server = await asyncio.start_server(connection, "127.0.0.1", 0, backlog=4096)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve())
