"""The responses that all routes share: JSON, errors and streams."""

import asyncio
import contextlib
import logging
import math
from collections.abc import AsyncGenerator, Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.types import Send

from sgr_core import events as ev
from sgr_core._text import Json, one_line, shorten, well_formed
from sgr_core.errors import Conflict, NotFound, SgrError, UsageError
from sgr_core.server.auth import Refused
from sgr_core.streaming.turn import error_json

SSE = "text/event-stream"
MAX_MESSAGE_CHARS = 5000  # an error may quote the request
_STATUS = ((NotFound, 404), (Conflict, 409), (UsageError, 400), (SgrError, 503))
_CODES = {413: "too_large", 422: "invalid_request"}  # Python's phrases for these differ by version
logger = logging.getLogger("sgr_core.server")


def json_reply(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(value, inf_nan_mode="null"), status, headers, "application/json")


def run_headers(run_id: str, name: str | None = None) -> dict[str, str]:
    headers = {"X-Run-ID": run_id, "X-Agent-ID": run_id} | ({"X-Agent-Model": name} if name else {})
    return {header: quote(text, safe=":=") for header, text in headers.items()}


def error_reply(error: Exception) -> Response:
    """Turn `error` into a response. OpenAI's clients read its `error` field, and FastAPI's read `detail`."""
    status, message, headers = 500, "the server had an internal error; its log says more", {}
    if isinstance(error, Refused):
        status, message = error.status, str(error)
    elif isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, dict(error.headers or {})
    elif isinstance(error, RequestValidationError):
        status, message = 422, _validation_message(error)
    elif isinstance(error, SgrError):
        status, message = next(code for kind, code in _STATUS if isinstance(error, kind)), str(error)
        if status == 503:
            logger.error("%s", error)
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    code = _CODES.get(status) or HTTPStatus(status).phrase.lower().replace(" ", "_")
    kind = "server_error" if status >= 500 else "invalid_request_error"
    details = {"message": shorten(message, MAX_MESSAGE_CHARS), "type": kind, "code": code}
    return failure_reply(status, details, headers, error.retry_after if isinstance(error, Refused) else 0)


def failure_reply(status: int, error: Json, headers: Mapping[str, str], retry_after: float = 0) -> Response:
    """Build an error response. Set `retry_after` only if nothing was started: clients then repeat the request."""
    advice = {"x-should-retry": "false"}
    if retry_after:
        advice = {"Retry-After": str(math.ceil(retry_after)), "x-should-retry": "true"}
    return json_reply(
        well_formed({"error": error, "detail": error["message"]}), status, {**headers, **advice}
    )


def run_failure_reply(stopped: ev.RunFailed | ev.RunCancelled, headers: Mapping[str, str]) -> Response:
    """Build the error response for a run that ended without an answer."""
    status = 409 if isinstance(stopped, ev.RunCancelled) else 422 if stopped.final else 502
    return failure_reply(status, error_json(stopped), headers)


def _validation_message(error: RequestValidationError) -> str:
    if isinstance(error.body, bytes):
        return "send the body as JSON, with the header `Content-Type: application/json`"
    problems = []
    for item in error.errors()[:10]:
        if item["type"] == "json_invalid":
            return f"the body is not valid JSON: {item['ctx']['error']}, at character {item['loc'][-1]}"
        where = ".".join(map(str, item["loc"][1:] or item["loc"]))
        problems.append(one_line(f"{where}: {item['msg'].removeprefix('Value error, ')}", 300))
    return "; ".join(problems)


class Stream(StreamingResponse):
    """Streams `pieces` as fast as the client reads, with a comment at least every `keep_alive` idle seconds."""

    def __init__(
        self,
        pieces: AsyncGenerator[str] | AsyncGenerator[bytes],
        keep_alive: float,
        headers: Mapping[str, str],
        media_type: str = SSE,
    ) -> None:
        super().__init__(
            pieces, 200, {"Cache-Control": "no-cache", "X-Accel-Buffering": "no", **headers}, media_type
        )
        self._pieces, self._keep_alive, self._silent = pieces, keep_alive, True

    async def stream_response(self, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        heartbeat = asyncio.create_task(self._send_keep_alives(send))
        try:
            async with contextlib.aclosing(self._pieces):
                async for piece in self.body_iterator:
                    if piece:
                        self._silent = False
                        await _write(send, piece if isinstance(piece, str) else bytes(piece))
        finally:
            heartbeat.cancel()
        await send({"type": "http.response.body"})

    async def _send_keep_alives(self, send: Send) -> None:
        with contextlib.suppress(OSError):  # the reader has gone
            while self.media_type == SSE:
                self._silent = True
                await asyncio.sleep(self._keep_alive / 2)
                if self._silent:
                    await _write(send, ": keep-alive\n\n")


async def _write(send: Send, piece: str | bytes) -> None:
    body = piece.encode(errors="replace") if isinstance(piece, str) else piece
    await send({"type": "http.response.body", "body": body, "more_body": True})
