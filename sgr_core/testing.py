"""A scripted model for tests: a real OpenAI-compatible server on loopback, which needs no key.

    with ScriptedModel(call("calculator", expression="6 * 7"), say("42")) as model:
        config.llm = model.llm

`call` and `say` take the form that each request asks for, so one script serves every strategy.
"""

import contextlib
import json
import os
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import TYPE_CHECKING, Any, Self

from sgr_core._text import Json, plain_name
from sgr_core.errors import describe

if TYPE_CHECKING:
    from sgr_core.config import Config

__all__ = ["Reply", "ScriptedModel", "assert_replays", "call", "error", "say", "together"]
_USAGE = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
_PIECE = 8  # characters in a chunk


@dataclass
class Reply:
    """One step of a script. `call`, `say`, `together` and `error` make the usual ones."""

    calls: Sequence[tuple[str, Json]] = ()
    text: str | None = None  # the content, exactly
    frames: Sequence[str] | None = None  # the whole body, exactly
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    delay: float = 0  # seconds before the first byte
    pace: float = 0  # seconds between chunks
    cut: bool = False  # drop the connection in place of ending the body


def call(tool: str, /, **arguments: Any) -> Reply:
    """Reply with a call of the tool named `tool`, with these `arguments`."""
    return Reply([(tool, arguments)])


def together(*calls: Reply) -> Reply:
    """Reply with several `calls` at once, each made by `call`."""
    return Reply([each for reply in calls for each in reply.calls])


def say(answer: Any) -> Reply:
    """Reply with the final `answer`: text, or data for an agent that has an `output` type."""
    return call("final_answer", answer=answer)


def error(status: int, message: str = "scripted error", headers: Mapping[str, str] | None = None) -> Reply:
    """Reply with an HTTP error that has this `status`, this `message` in its body, and these `headers`."""
    return Reply(frames=[json.dumps({"error": {"message": message}})], status=status, headers=headers or {})


def assert_replays(file: str | os.PathLike[str], config: "Config", *, ignore: Collection[str] = ()) -> None:
    """Fail, with each difference and its cause, unless the runs that `sgr replay --export` wrote are unchanged."""
    from sgr_core._concurrency import wait_for
    from sgr_core.evals.recording import read_recordings
    from sgr_core.evals.replay import replay

    __tracebackhide__ = True  # pytest then points at the test
    results = wait_for(replay(config, read_recordings(file), ignore))
    if differing := [str(result) for result in results if not result.unchanged]:
        raise AssertionError(
            "\n".join([f"{len(differing)} of {len(results)} runs in {file} differ", *differing])
        )


class ScriptedModel:
    """Each request takes the next step. A step that is a function of the request's body answers all the rest.

    A request for reasoning alone is answered without taking a step. Each reply counts 120 tokens.
    """

    def __init__(self, *script: Reply | Callable[[Json], Reply]) -> None:
        self.script = list(script)
        self.requests: list[Json] = []  # their bodies
        self.headers: list[dict[str, str]] = []  # their headers, with names in lower case
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def llm(self) -> Json:
        """The `llm` settings that point an agent here."""
        return {"base_url": self.url, "model": "scripted", "api_key": "none", "retry_delay": 0}

    def close(self) -> None:
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _next(self, request: Json, headers: dict[str, str]) -> Reply:
        with self._lock:
            self.requests.append(request)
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
        request = json.loads(body)
        reply = model._next(request, {name.lower(): value for name, value in self.headers.items()})
        model._closed.wait(reply.delay)
        streams = reply.status == 200 and request.get("stream")
        self.send_response(reply.status)
        kind = "text/event-stream" if streams else "application/json"
        for name, value in {"content-type": kind, "transfer-encoding": "chunked", **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for frame in _frames(reply, request) if reply.frames is None else reply.frames:
            if data := frame.encode():
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            model._closed.wait(reply.pace)
        self.close_connection = reply.cut or model._closed.is_set()
        self.wfile.write(b"" if reply.cut else b"0\r\n\r\n")

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _offered(request: Json) -> list[str]:
    return [tool["function"]["name"] for tool in request.get("tools", [])]


def _message(reply: Reply, request: Json) -> tuple[str, list[Json]]:
    """Return the reply's text and tool calls."""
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
    return "", [
        {"index": index, "id": f"call_{len(request['messages'])}_{index}", "type": "function"}
        | {"function": {"name": offered.get(plain_name(tool), tool), "arguments": json.dumps(arguments)}}
        for index, (tool, arguments) in enumerate(reply.calls)
    ]


def _frames(reply: Reply, request: Json) -> Iterator[str]:
    content, calls = _message(reply, request)
    head, finish = (
        {"id": "scripted", "created": 0, "model": request["model"]},
        "tool_calls" if calls else "stop",
    )
    if not request.get("stream"):
        message = {"role": "assistant", "content": content or None} | ({"tool_calls": calls} if calls else {})
        choice = {"index": 0, "message": message, "finish_reason": finish}
        yield json.dumps(head | {"object": "chat.completion", "choices": [choice], "usage": _USAGE})
        return
    deltas: list[Json] = [{"role": "assistant"}, *({"content": piece} for piece in _pieces(content))]
    for each in calls:
        deltas.append({"tool_calls": [each | {"function": each["function"] | {"arguments": ""}}]})
        pieces = _pieces(each["function"]["arguments"])
        deltas += [
            {"tool_calls": [{"index": each["index"], "function": {"arguments": piece}}]} for piece in pieces
        ]
    chunks: list[Json] = [
        {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas
    ]
    chunks += [
        {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        {"choices": [], "usage": _USAGE},
    ]
    yield from (
        f"data: {json.dumps(head | {'object': 'chat.completion.chunk'} | chunk)}\n\n" for chunk in chunks
    )
    yield "data: [DONE]\n\n"


def _pieces(text: str) -> list[str]:
    return [text[start : start + _PIECE] for start in range(0, len(text), _PIECE)]
