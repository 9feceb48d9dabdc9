"""Estimating a request's tokens without the model's tokenizer. The estimate is meant to be on the high side."""

import functools
import re

from pydantic_core import to_json

from sgr_core.llm.base import ModelRequest, ToolSpec
from sgr_core.messages import Message, Part, Text, Thinking, ToolCall, ToolResult

MEDIA_TOKENS = 1000  # for an image or a file
_MESSAGE_TOKENS = 8  # for a chat template's markup
# Tokenizers join the letters of common words, but split digits, punctuation and most other scripts finely.
_TOKEN = re.compile(r"[A-Z]?[a-z]{1,5}|[A-Z]{1,2}|[\u0400-\u04ff]{1,2}|[!-/:-@\[-`{-~]{1,2}|\s{2,8}|[^ ]")


def estimate_tokens(request: ModelRequest) -> int:
    messages = sum(message.encoded(_message_tokens) for message in request.messages)
    return int(messages + sum(map(_tool_tokens, request.tools)))


def text_tokens(text: str) -> int:
    return _TOKEN.subn("", text)[1]


def _message_tokens(message: Message) -> int:
    return _MESSAGE_TOKENS + sum(map(_part_tokens, message.parts))


def _part_tokens(part: Part) -> int:
    match part:
        case Text():
            return text_tokens(part.text)
        case ToolResult():
            return sum(map(_part_tokens, part.content))
        case ToolCall():
            return _MESSAGE_TOKENS + text_tokens(f"{part.name} {part.raw or part.arguments}")
        case Thinking():  # much of it is signatures, which the model does not read
            return len(str(part.provider_data)) // 4
    return MEDIA_TOKENS


@functools.lru_cache(4096)
def _tool_tokens(tool: ToolSpec) -> int:
    return _MESSAGE_TOKENS + text_tokens(f"{tool.name} {tool.description} {to_json(tool.schema).decode()}")
