"""What a server's error means: try again, shrink the context, correct the model, or give up."""

import email.utils
import json
import re
import time
from collections.abc import Mapping
from typing import Any, Literal

from sgr_core._text import one_line
from sgr_core.errors import SgrError
from sgr_core.events import Usage

Kind = Literal["retryable", "overflow", "bad_output", "fatal"]

_OVERFLOW = re.compile(
    "exceeds the context window|context_length_exceeded|maximum context length|prompt is too long"
    "|input token count|reduce the length|available context size|greater than the context length"
    "|exceed_context_size|context size has been exceeded|maximum prompt length|input is too long"
    "|exceeded model token limit|context window exceeds|exceeds? (the )?context (limit|length)"
    "|longer than the (model's context|maximum model) length|`inputs` tokens|context length of only"
    "|longer than the context length"
)
_OUT_OF_QUOTA = re.compile(
    "insufficient[_ ](quota|balance|credits)|credit balance|billing_hard_limit|exceeded_current_quota"
    "|credit_balance_exhausted|(spend|usage)_limit_(exceeded|reached)"
)
_BAD_KEY = re.compile("invalid_api_key|authentication_error|(incorrect|invalid) api key|api key not valid")
_BAD_OUTPUT = re.compile(
    "tool_use_failed|json_validate_failed|output_parse_failed|error parsing tool call|failed to parse tool call"
    "|tool call validation failed|failed to generate (a valid )?tool.call"
)
_ADVICE = {
    "v1/responses|responses api": "set llm.api: responses",
    "tool.choice.*requires --enable-auto": "start vLLM with those flags, or set base_class: SGRAgent",
    "max_completion_tokens.*instead|unsupported parameter: .?max_tokens": (
        "set llm.quirks.token_limit_field: max_completion_tokens"
    ),
    "max_completion_tokens": "lower llm.max_tokens, or set llm.quirks.token_limit_field: max_tokens",
    "max_tokens": "lower llm.max_tokens, or set llm.quirks.token_limit_field: max_completion_tokens",
    "reasoning_effort": "change llm.reasoning_effort (some models need `none` beside tools)",
    "temperature|top_p|_penalty": "remove that setting from llm, or set llm.quirks.sampling: false",
    "tool.?choice": "set llm.quirks.tool_choice to auto or omit",
    "stream_options|include_usage": "set llm.quirks.stream_usage: false",
    "strict|invalid schema": "set llm.quirks.strict: false",
    "response_format|json_schema": "set llm.quirks.response_format to json_object or omit",
    "tool.?call.?id": "set llm.quirks.short_call_ids: true",
    "support (tool|function)|tools? .*not supported|jinja": "set base_class: SGRAgent, which needs no tool calling",
    r"\bstream": "set llm.quirks.stream: false",
}


class ModelError(SgrError):
    """A call of a model failed.

    Args:
        message: What went wrong, for whoever can fix it.
        kind: `retryable` tries again, `overflow` compacts the context, `bad_output` tells the model to
            correct its reply, and `fatal` moves on to the next fallback.
        retry_after: The seconds that the server asked to wait.
        usage: The tokens that the server reported for the failed call. They count towards the run's.
    """

    refusal = ""  # the server's own words, where it refused the request itself

    def __init__(
        self,
        message: str,
        kind: Kind = "retryable",
        retry_after: float | None = None,
        usage: Usage | None = None,
    ) -> None:
        super().__init__(message)
        self.kind, self.retry_after, self.usage = kind, retry_after, usage


def from_error(body: Any, status: int | None = None, headers: Mapping[str, str] | None = None) -> ModelError:
    """Classify an error status, or an error that came inside a 200."""
    words, whole_body = one_line(_message_in(body), 600), json.dumps(body, default=str).lower()
    status = status or _inner_status(body)
    summary = f"HTTP {status}: {words}" if status else words
    if status == 402 or _OUT_OF_QUOTA.search(whole_body):
        return ModelError(f"{summary} (the account's quota is spent)", "fatal")
    if status == 407:
        return ModelError(f"{summary} (check the user and password in llm.proxy)", "fatal")
    if status in (401, 403) or _BAD_KEY.search(whole_body):
        return ModelError(f"{summary} (check llm.api_key)", "fatal")
    if status == 413 or (status != 429 and _OVERFLOW.search(whole_body)):
        return _refusal(summary, "overflow", words)
    if _BAD_OUTPUT.search(whole_body):
        return ModelError(words, "bad_output")
    retryable = status is None or status in (408, 409, 425, 429, 498, 499) or status >= 500
    if retryable and (headers or {}).get("x-should-retry") != "false":
        return ModelError(summary, "retryable", retry_after(headers or {}, whole_body))
    advice = next((advice for sign, advice in _ADVICE.items() if re.search(sign, words.lower())), None)
    if not advice and status == 404:
        advice = "check llm.model and llm.base_url, which usually ends in /v1"
    return _refusal(f"{summary} ({advice})" if advice else summary, "fatal", words)


def _refusal(message: str, kind: Kind, words: str) -> ModelError:
    error = ModelError(message, kind)
    error.refusal = words.lower()
    return error


def _message_in(body: Any) -> str:
    """Find the provider's message in an error body, whichever of the known formats it has."""
    if isinstance(body, list) and body:
        return _message_in(body[0])
    if isinstance(body, dict):
        if isinstance(more := body.get("metadata"), dict) and more.get("raw"):  # OpenRouter's upstream
            return f"{body.get('message')}: {_message_in(more['raw'])}"
        if "msg" in body and isinstance(body.get("loc"), list):  # a validation error names its field apart
            return f"{'.'.join(map(str, body['loc']))}: {body['msg']}"
        keys = ("message", "error", "detail", "msg", "error_message")
        inner = next((body[key] for key in keys if body.get(key)), None)
        return json.dumps(body, ensure_ascii=False) if inner is None else _message_in(inner)
    return str(body or "no explanation")


def _inner_status(body: Any) -> int | None:
    if isinstance(body, list) and body:
        return _inner_status(body[0])
    if not isinstance(body, dict):
        return None
    for key in ("code", "status", "status_code", "statusCode"):
        if re.fullmatch("[45][0-9][0-9]", code := str(body.get(key))):
            return int(code)
    return _inner_status(body.get("error"))


def retry_after(headers: Mapping[str, str], body: str = "") -> float | None:
    """Return the seconds that a server asks to wait, if it does."""
    if delay := re.search(r'retry_?delay\\?": *\\?"([0-9]{1,9}(\.[0-9]+)?)s', body):  # Gemini's RetryInfo
        return float(delay[1])
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    date = email.utils.parsedate_tz(headers.get("retry-after", ""))
    return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else None
