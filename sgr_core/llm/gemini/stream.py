"""Reading a reply of generateContent. Each event of a stream has the form of a whole reply, with new parts."""

import json
import re

from sgr_core._text import Json, one_line
from sgr_core.events import Usage
from sgr_core.llm.base import ModelDelta, ModelRequest, ModelResponse
from sgr_core.llm.errors import ModelError
from sgr_core.llm.fields import count, mapping, mappings, string
from sgr_core.llm.gemini.contents import function_name
from sgr_core.llm.native.reader import EventReader, refused, tool_call
from sgr_core.messages import ToolCall

_CUT_OFF = ("MAX_TOKENS", "CONTINUATION")
_REFUSED = re.compile("SAFETY|RECITATION|BLOCKLIST|PROHIBITED_CONTENT|SPII|LANGUAGE")
_BAD_OUTPUT = re.compile("MALFORMED|TOOL_CALL")


class GeminiReader(EventReader):
    api_name = "the Gemini API"

    def __init__(self, request: ModelRequest) -> None:
        super().__init__(request)
        self._text: list[str] = []
        self._thinking: list[str] = []
        self._calls: list[ToolCall] = []
        self._stored: list[Json] = []  # what has to be sent back of each part
        self._usage: Json = {}
        self._finish_message = ""
        self._is_blocked = False

    def add(self, event: Json) -> None:
        if event.keys().isdisjoint(("candidates", "promptFeedback", "usageMetadata")):
            return
        self.chunks += 1
        self.id = string(event.get("responseId")) or self.id
        self._usage |= mapping(event.get("usageMetadata"))  # running totals
        if reason := string(mapping(event.get("promptFeedback")).get("blockReason")):
            self.finish_reason, self._is_blocked = reason, True
        for candidate in mappings(event.get("candidates")):
            if candidate.get("index"):
                continue
            for part in mappings(mapping(candidate.get("content")).get("parts")):
                self._add_part(part)
            if (reason := string(candidate.get("finishReason"))) not in ("", "FINISH_REASON_UNSPECIFIED"):
                self.finish_reason, self._finish_message = reason, string(candidate.get("finishMessage"))

    def _add_part(self, part: Json) -> None:
        text = string(part.get("text"))
        signature = {"thoughtSignature": part["thoughtSignature"]} if part.get("thoughtSignature") else {}
        if "functionCall" in part:
            self._add_call(mapping(part["functionCall"]))
            self._stored.append({"type": "call"} | signature)
        elif part.get("thought"):
            self._thinking.append(text)
            self.new_deltas.append(ModelDelta("thinking", text))
            if signature:
                self._stored.append({"type": "thought", "text": text, "thought": True} | signature)
        elif "text" in part or signature:
            self._text.append(text)
            self.new_deltas.append(ModelDelta("text", text))
            if self._stored[-1:] == [{"type": "text"}]:  # the same text goes on
                self._stored[-1] |= signature
            elif text or signature:
                self._stored.append({"type": "text"} | signature)

    def _add_call(self, given: Json) -> None:
        call = tool_call(given.get("name"), given.get("args"), given.get("id"))
        names = [tool.name for tool in self.request.tools]
        if call.name not in names:
            call.name = next((name for name in names if function_name(name) == call.name), call.name)
        self.new_deltas.append(
            ModelDelta("tool_call", json.dumps(call.arguments), len(self._calls), call.name)
        )
        self._calls.append(call)

    @property
    def usage(self) -> Usage | None:
        if not count(self._usage, "promptTokenCount"):
            return None
        thoughts = count(self._usage, "thoughtsTokenCount")
        return Usage(
            prompt_tokens=count(self._usage, "promptTokenCount"),
            completion_tokens=count(self._usage, "candidatesTokenCount") + thoughts,
            total_tokens=count(self._usage, "totalTokenCount"),
            cached_tokens=count(self._usage, "cachedContentTokenCount"),
        )

    def response(self) -> ModelResponse:
        self._check_end()
        is_signed = any("thoughtSignature" in part for part in self._stored)
        return ModelResponse(
            "".join(self._text),
            self._calls,
            cut_off=self.finish_reason in _CUT_OFF,
            thinking="".join(self._thinking),
            provider_data={"gemini": self._stored} if is_signed else {},
        )

    def _check_end(self) -> None:
        reason = self.finish_reason
        detail = one_line(f"{reason}: {self._finish_message}" if self._finish_message else reason)
        if self._is_blocked or _REFUSED.search(reason):
            raise refused(detail)
        if _BAD_OUTPUT.search(reason):
            raise ModelError(f"the server could not use your reply ({reason}); write it again", "bad_output")
        if reason == "MISSING_THOUGHT_SIGNATURE":
            raise ModelError(f"the server refused the conversation ({detail})", "fatal")
        if reason not in ("STOP", *_CUT_OFF):
            raise ModelError(f"the server broke the reply off (finishReason: {detail})")
