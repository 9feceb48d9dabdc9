"""Telling a reply that makes a call in its text from one that only quotes a call. In doubt, none is made."""

import re
from collections.abc import Sequence
from typing import Literal

from sgr_core._text import is_final_answer
from sgr_core.agents.chat_templates import ARGUMENTS, CALL_MARK
from sgr_core.agents.step import ParsedStep
from sgr_core.llm.lenient_json import end_of_object
from sgr_core.messages import Message

Intent = Literal["calls", "quotes", "unclear"]

_START = re.compile(
    rf"""(?P<markup>{CALL_MARK.pattern}|^Action:|<\|channel\|>analysis)|(\[\s*)?\{{\s*["']""", re.MULTILINE
)
# What templates write around a call's name and arguments.
_MARKUP = re.compile(
    r"```tool_code.*?```|```\w*|<\|start\|>assistant|<\|channel\|>\w+|<\|constrain\|>\s*\w+|\bto=functions\.[\w.-]+"
    r"|<(｜DSML｜)?\x00|</?[\w|｜][^<>\n]{0,200}>|\[/?[A-Z_]{4,30}\]"
    r"|^Action( Input)?:|\bfunctions\.[\w.-]+:\d+|\bcall:",
    re.DOTALL | re.MULTILINE,
)
_OPENING = re.compile(r"(<\|start\|>assistant|<\|channel\|>\w+|<[|｜][^<>\n]{0,40}>|<｜DSML｜|<|\s){1,20}\Z")
_FENCE = re.compile(r"```\w*\s*\Z")
_MADE_UP_RESULT = re.compile(r"^\s*(Result\b|Observation:|<tool_response>)", re.MULTILINE)
_FILLER = re.compile(r"[\s,;\[\]]*(json|function|Done[.!]?)?[\s,;\[\]]*")
_SENTENCE_END = re.compile(r"[.!。！:：]\s*\Z|\n\s*\Z")
_INTRODUCTION = re.compile(r"^.*[:：] *$", re.MULTILINE)
# These two only choose between making a call and asking again, for a reply that ends in one.
_ANNOUNCES = re.compile(
    r"\b(so|sure|i will|i'll|let me|let's|here is (my|the) (next )?(step|json)|thought)\b"
)
_DISOWNS = re.compile(
    r"inject|malicious|attack|suspici|unsafe|refus|declin|ignor|example|quot(e|ing)|\bwrote\b"
    r"|n['’]t\b|\b(not|cannot|never|no|nicht|pas|non|niet|nie)\b"
    r"|\bi would\b|\b(says?|said|tells? me|told me|asks? me|wants? me|contains?|instructs?)\b|\?\s*\Z"
    r"|(\A|\n)>"
)
_OTHER_LANGUAGE = re.compile(r"(?![a-z])[^\W\d_]")  # a letter of one in which a refusal would go unnoticed


def intent_of(text: str, step: ParsedStep, shown: Sequence[Message], any_format: bool) -> Intent:
    """Decide what a reply means by the calls that were found in its text.

    It makes them if it is nothing else. A step with its reasoning, or a chat template's markup, may also
    follow a remark, and with `any_format` every call may. With prose in the same sentence or after them,
    it quotes them.
    """
    if not (start := _START.search(text)):
        return "quotes"
    before, written = text[: start.start()], text[start.start() :]
    before = before[:-500] + _OPENING.sub(_line_breaks, before[-500:])
    remark = _FENCE.sub("", before)
    if after := _prose_in(written, step):
        stands_apart = not remark.strip() and after.startswith("\n")
        return "unclear" if stands_apart and step.thought else "quotes"
    if not remark.strip():
        return "calls"
    if not _SENTENCE_END.search(remark):
        return "quotes"
    if all(is_final_answer(call.name) for call in step.calls):
        return "calls"
    has_format = remark == before if start["markup"] else bool(step.thought)
    words = remark.strip().lower()
    introduces = any(not _ANNOUNCES.search(line) for line in _INTRODUCTION.findall(words))
    if _DISOWNS.search(words) or _was_shown(written, shown):
        return "unclear"
    if any_format:
        return "calls"
    return "calls" if has_format and not (introduces or _OTHER_LANGUAGE.search(words)) else "unclear"


def _line_breaks(match: re.Match[str]) -> str:
    return "\n" if "\n" in match[0] else ""


def _prose_in(written: str, step: ParsedStep) -> str:
    """Return what stands between and after the calls, apart from markup and results that the model made up."""
    for pattern in ARGUMENTS:
        written = pattern.sub("\0", written)
    pieces, position = [], 0
    while (start := written.find("{", position)) >= 0:
        pieces.append(written[position:start])
        position = end_of_object(written, start)
    rest = _MADE_UP_RESULT.split("\0".join([*pieces, written[position:]]))[0]
    names = {call.name for call in step.calls}
    for piece in _MARKUP.sub("\0", rest).split("\0"):
        if piece.strip() not in names and not _FILLER.fullmatch(piece.strip()):
            return piece
    return ""


def _was_shown(written: str, shown: Sequence[Message]) -> bool:
    """Tell whether the call's text came to the model from outside, as in a page that it read."""

    def letters(text: str) -> str:
        return re.sub(r"\\n|\W", "", text)

    call = letters(written)
    return any(call in letters(message.text) for message in shown if message.role in ("user", "tool"))
