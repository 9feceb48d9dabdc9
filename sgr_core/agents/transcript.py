"""A run's state as the messages that its model sees."""

import re
from collections.abc import Callable
from typing import NamedTuple

from sgr_core._text import shorten
from sgr_core.events import Call, Compacted, ModelReplied
from sgr_core.llm.openai_chat.messages import from_chat_part
from sgr_core.messages import Message, Text, ToolResult
from sgr_core.state import State
from sgr_core.tools.toolbox import Toolbox

STUB_CHARS = 200  # kept of a result that compaction has shortened
MEDIA_CHARS = 4000  # what an image or a file counts as
_OWN_ID = re.compile(r"c\d{8}")  # a model may copy one that it has seen


class _RenderedTurn(NamedTuple):
    messages: list[Message]
    size: int


class Transcript:
    """Renders each turn once, and once more when it is shortened, so that a long run's steps stay cheap."""

    def __init__(self) -> None:
        self._made_for: tuple[int, Toolbox, bool] | None = None
        self._cut = Compacted()
        self._messages: list[Message] = []
        self._turns: list[_RenderedTurn] = []  # from the first that is not dropped
        self._call_ids: set[str | None] = set()
        self.opening_length = 0  # how many of the messages come before the first turn
        self.size = 0  # of the turns, in characters

    def messages(
        self,
        state: State,
        tools: Toolbox,
        opening: Callable[[], list[Message]],
        render: Callable[[ModelReplied, list[ToolResult]], list[Message]],
    ) -> list[Message]:
        """Return the opening messages and those of each finished turn."""
        cut, made_for = state.compacted, (state.model_index, tools, state.compacted.without_history)
        if self._made_for != made_for:
            self._start_again(state, opening(), [])
        elif self._cut is not cut:
            self._start_again(state, opening(), self._shortened_turns(cut.dropped))
        self._made_for, self._cut = made_for, cut
        finished = len(state.turns) - 1 if state.open_calls else len(state.turns)
        for position in range(cut.dropped + len(self._turns), finished):
            turn, results = state.turns[position], results_of(state, position, cut)
            messages = render(turn, results) if turn.calls else _sent_back(turn)
            self._add(_RenderedTurn(messages, turn_size(turn, results)))
        return list(self._messages)

    def _shortened_turns(self, start: int) -> list[_RenderedTurn]:
        """Return those from a position on. A later compaction cannot change them, but only drop them."""
        shortened = self._turns[: max(self._cut.shortened - self._cut.dropped, 0)]
        return shortened[start - self._cut.dropped :]

    def _start_again(self, state: State, opening: list[Message], kept: list[_RenderedTurn]) -> None:
        before = state.turns[: state.compacted.dropped + len(kept)]
        self._call_ids = {call.provider_id for turn in before for call in turn.calls}
        self._call_ids |= {p.call_id for m in opening for p in m.parts if isinstance(p, ToolResult)}
        self._messages, self.opening_length, self._turns, self.size = opening, len(opening), [], 0
        for turn in kept:
            self._add(turn)

    def _add(self, turn: _RenderedTurn) -> None:
        self._turns.append(turn)
        self._messages += turn.messages
        self.size += turn.size

    def call_id(self, call: Call, keep: bool) -> str:
        """Return the provider's id if it may be kept and is new in the run, else nine letters and digits."""
        given = call.provider_id or ""
        is_new = given not in self._call_ids and not _OWN_ID.fullmatch(given)
        self._call_ids.add(given)
        if keep and given.strip() and is_new:
            return given
        turn, index = call.id.split(".")
        return f"c{int(turn):05}{int(index):03}"


def _sent_back(turn: ModelReplied) -> list[Message]:
    reply = turn.text.strip() or "(no usable reply)"
    return [Message.of("assistant", reply), Message.of("user", f"Error: {turn.problem}")]


def results_of(state: State, position: int, cut: Compacted) -> list[ToolResult]:
    """Return the results of a turn's calls, as the model sees them after a compaction."""
    limit = STUB_CHARS if position < cut.shortened else cut.result_limit
    results = []
    for call in state.turns[position].calls:
        result = state.results[call.id]
        is_error = result.outcome != "ok"
        text = f"Error: {result.content}" if is_error else result.content or "(no output)"
        if limit:
            text = shorten(text, limit)
        media = tuple(map(from_chat_part, result.attachments))
        if media and (position < cut.shortened or result.seq <= cut.without_media):
            text, media = f"{text}\n[Its images and files are left out to save space.]", ()
        results.append(ToolResult(call.id, call.tool, (Text(text), *media), is_error))
    return results


def turn_size(turn: ModelReplied, results: list[ToolResult]) -> int:
    """Estimate the characters that a turn takes up in a request."""
    size = len(turn.thought) + len(turn.text)
    for call in turn.calls:
        size += len(str(call.arguments)) + 50
    for thinking in turn.echo.values():
        size += len(str(thinking))
    for result in results:
        size += len(result.text) + (len(result.content) - 1) * MEDIA_CHARS
    return size
