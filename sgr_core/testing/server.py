"""The server that plays a script."""

import contextlib
import json
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import urlsplit

from sgr_core._text import Json, plain_name
from sgr_core.config.sections.llm import Api
from sgr_core.errors import describe
from sgr_core.testing import anthropic, chat, gemini, responses
from sgr_core.testing.script import Reply, call, error
from sgr_core.testing.wire import Call, Turn, Wire


class ScriptedModel:
    """Each request takes the next step. A step that is a function of the request answers all the rest.

    A request for reasoning alone is answered without taking a step. Each reply counts 120 tokens.

    Args:
        script: The replies, in order.
        api: The API that `url` and `llm` are for. The server itself answers in whichever a request uses.
    """

    def __init__(self, *script: Reply | Callable[[Json], Reply], api: Api = "chat") -> None:
        self.script, self.api = list(script), api
        self.requests: list[Json] = []  # as chat completion requests, whichever API they used
        self.bodies: list[Json] = []  # as they were sent
        self.headers: list[dict[str, str]] = []  # their headers, with names in lower case
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def url(self) -> str:
        """The base URL, written as for the SDK of `api`."""
        return (
            f"http://127.0.0.1:{self._server.server_port}{'/v1' if self.api in ('chat', 'responses') else ''}"
        )

    @property
    def llm(self) -> Json:
        """The `llm` settings that point an agent here."""
        settings = {"base_url": self.url, "model": "scripted", "api_key": "none", "retry_delay": 0}
        return settings if self.api == "chat" else settings | {"api": self.api}

    def close(self) -> None:
        """Stop the server."""
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _next(self, request: Json, body: Json, headers: dict[str, str]) -> Reply:
        with self._lock:
            self.requests.append(request)
            self.bodies.append(body)
            self.headers.append(headers)
            if [plain_name(name) for name in _offered(request)] == ["reasoning"]:
                return call("reasoning", current_situation="Thinking.")
            if not self.script:
                return error(400, "the script has no step left")
            step = self.script[0] if callable(self.script[0]) else self.script.pop(0)
        try:
            reply = step(request) if callable(step) else step
        except Exception as raised:
            return error(400, f"the script's function raised {describe(raised)}")
        wrong = "a step of the script should be made by call, say, together, error or Reply"
        return reply if isinstance(reply, Reply) else error(400, f"{wrong}, not {reply!r}")


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024
    block_on_close = False
    model: ScriptedModel


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        model, size = self.server.model, int(self.headers["content-length"])
        if len(body := self.rfile.read(size)) < size:
            raise ConnectionError
        wire = _wire_for(self.path)
        request = wire.as_chat(json.loads(body), self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = model._next(request, json.loads(body), headers)
        model._closed.wait(reply.delay)
        streams = reply.status == 200 and request.get("stream")
        self.send_response(reply.status)
        kind = "text/event-stream" if streams else "application/json"
        for name, value in {"content-type": kind, "transfer-encoding": "chunked", **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for frame in (
            _frames(wire, _turn(reply, request), bool(streams)) if reply.frames is None else reply.frames
        ):
            if data := frame.encode():
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            model._closed.wait(reply.pace)
        self.close_connection = reply.cut or model._closed.is_set()
        self.wfile.write(b"" if reply.cut else b"0\r\n\r\n")

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _wire_for(url: str) -> Wire:
    path = urlsplit(url).path
    if path.endswith("/responses"):
        return responses
    if path.endswith("/messages"):
        return anthropic
    return gemini if path.lower().endswith("generatecontent") else chat


def _frames(wire: Wire, turn: Turn, streams: bool) -> Iterator[str]:
    return wire.stream(turn) if streams else iter([json.dumps(wire.whole(turn))])


def _offered(request: Json) -> list[str]:
    return [tool["function"]["name"] for tool in request.get("tools", [])]


def _turn(reply: Reply, request: Json) -> Turn:
    text, calls = _text_and_calls(reply, request)
    position = len(request["messages"])
    numbered = [Call(f"call_{position}_{index}", *each) for index, each in enumerate(calls)]
    return Turn(request["model"], position, text, numbered, reply.thinking, reply.stop, reply.usage)


def _text_and_calls(reply: Reply, request: Json) -> tuple[str, list[tuple[str, Json]]]:
    """Give the reply the form that the request asks for: tool calls, a step in JSON, or plain text."""
    offered = {plain_name(name): name for name in _offered(request)}
    if reply.text is not None or not reply.calls:
        return reply.text or "", []
    tool, arguments = reply.calls[0]
    in_json = "response_format" in request or '"action"' in str(request["messages"][0].get("content"))
    if tool == "final_answer" and not ("finalanswer" in offered or in_json):
        return str(arguments["answer"]), []
    if not offered:
        actions = [{"tool": tool, "args": arguments} for tool, arguments in reply.calls]
        return json.dumps({"reasoning": f"Use {tool}.", "action": actions if actions[1:] else actions[0]}), []
    names = _offered(request)
    return "", [
        (tool if tool in names else offered.get(plain_name(tool), tool), arguments)
        for tool, arguments in reply.calls
    ]
