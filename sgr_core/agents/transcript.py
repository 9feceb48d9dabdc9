"""A run's state as the messages that its model sees."""

from collections.abc import Callable

from sgr_core._text import shorten
from sgr_core.events import Call, Compacted, ModelReplied
from sgr_core.llm.openai_chat.messages import from_chat_part
from sgr_core.messages import Message, Text, ToolResult
from sgr_core.state import State
from sgr_core.tools.toolbox import Toolbox

STUB_CHARS = 200  # kept of a result that compaction has shortened
MEDIA_CHARS = 4000  # what an image or a file counts as


class Transcript:
    """Renders each turn once, so that a step costs the same however long the run is."""

    def __init__(self) -> None:
        self._made_for: tuple[int, Compacted, Toolbox] | None = None
        self._messages: list[Message] = []
        self._turns = 0  # how many have been rendered
        self._call_ids: set[str] = set()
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
        cut = state.compacted
        if self._made_for != (state.model_index, cut, tools):
            self._made_for, self._turns, self.size = (state.model_index, cut, tools), cut.dropped, 0
            self._messages = opening()
            self.opening_length = len(self._messages)
            self._call_ids = {p.call_id for m in self._messages for p in m.parts if isinstance(p, ToolResult)}
        finished = len(state.turns) - 1 if state.open_calls else len(state.turns)
        for position in range(self._turns, finished):
            turn, results = state.turns[position], results_of(state, position, cut)
            self.size += turn_size(turn, results)
            if turn.calls:
                self._messages += render(turn, results)
            else:
                self._messages.append(Message.of("assistant", turn.text.strip() or "(no usable reply)"))
                self._messages.append(Message.of("user", f"Error: {turn.problem}"))
        self._turns = finished
        return list(self._messages)

    def call_id(self, call: Call, keep: bool) -> str:
        """Return the provider's id if it may be kept and is usable, else nine letters and digits."""
        given = call.provider_id or ""
        if not (keep and given.strip()) or given in self._call_ids:
            turn, index = call.id.split(".")
            given = f"c{int(turn):05}{int(index):03}"
        self._call_ids.add(given)
        return given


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
