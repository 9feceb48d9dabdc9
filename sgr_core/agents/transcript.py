"""A run's state as the messages that its model sees, and how to make those fewer."""

from collections import Counter

from sgr_core._text import Json, shorten
from sgr_core.agents.base import RunView, Strategy, with_note
from sgr_core.agents.prompts import DEFAULT_SYSTEM, fill
from sgr_core.events import Call, Compacted, ModelReplied, ToolFinished
from sgr_core.state import State

STUB_CHARS = 200
MIN_REPLY_TOKENS = 500


class Transcript:
    """Each turn is rendered once, so that a step costs the same however long the run is."""

    def __init__(self) -> None:
        self._made_for: tuple[int, Compacted] | None = None
        self._messages: list[Json] = []
        self._opening = 0  # how many of the messages come before the first turn
        self._turns = 0
        self._call_ids: set[str] = set()
        self.size = 0  # of the turns, in characters

    def messages(self, run: RunView, strategy: Strategy) -> list[Json]:
        state, cut = run.state, run.state.compacted
        if self._made_for != (state.model_index, cut):
            self._made_for, self._turns, self.size = (state.model_index, cut), cut.dropped, 0
            self._messages = _opening(run, strategy)
            self._opening = len(self._messages)
            self._call_ids = {message.get("tool_call_id", "") for message in self._messages}
        finished = len(state.turns) - bool(state.open_calls)
        for position in range(self._turns, finished):
            turn, results = state.turns[position], _results(state, position, cut)
            self.size += _size(turn, results)
            if turn.calls:
                self._messages += strategy.recall(run, turn, results)
            else:
                said = {"role": "assistant", "content": turn.text.strip() or "(no usable reply)"}
                self._messages += [said, {"role": "user", "content": f"Error: {turn.problem}"}]
        self._turns = finished
        return list(self._messages)

    def steps(self, run: RunView, strategy: Strategy) -> list[Json]:
        """The messages of the turns alone."""
        return self.messages(run, strategy)[self._opening :]

    def call_id(self, call: Call, keep: bool) -> str:
        """The provider's own id where that is usable, else nine letters and digits from the call's position."""
        given = call.provider_id or ""
        if not (keep and given.strip()) or given in self._call_ids:
            turn, index = call.id.split(".")
            given = f"c{int(turn):05}{int(index):03}"
        self._call_ids.add(given)
        return given


def _opening(run: RunView, strategy: Strategy) -> list[Json]:
    started, cut = run.state.started, run.state.compacted
    prompts = run.config.prompts
    template = prompts.system_prompt_str if isinstance(prompts.system_prompt_str, str) else DEFAULT_SYSTEM
    parts = [
        fill(template, started, run.tools).strip(),
        strategy.instructions(run, "{available_tools}" in template),
    ]
    task = list(started.messages)
    while (
        len(task) > 1
        and task[0]["role"] in ("system", "developer")
        and isinstance(task[0].get("content"), str)
    ):
        parts.insert(-1, task.pop(0)["content"])  # many chat templates allow one system message only
    system = "\n\n".join(filter(None, parts))
    messages = [{"role": "system", "content": system}] if system else []
    messages += [*strategy.example(run), *([] if cut.without_history else started.history), *task]
    if request := prompts.initial_user_request_str:
        messages = with_note(messages, fill(request, started, run.tools))
    if cut.dropped:
        made = Counter(call.tool for turn in run.state.turns[: cut.dropped] for call in turn.calls)
        calls = ", ".join(f"{tool} ({count} times)" for tool, count in made.items())
        messages = with_note(
            messages, f"[Your earliest steps are left out to save space. They called: {calls}.]"
        )
    return messages


def _results(state: State, position: int, cut: Compacted) -> list[str]:
    limit = STUB_CHARS if position < cut.shortened else cut.result_limit
    texts = [_result_text(state.results[call.id]) for call in state.turns[position].calls]
    return [shorten(text, limit) for text in texts] if limit else texts


def _result_text(result: ToolFinished) -> str:
    return result.content or "(no output)" if result.outcome == "ok" else f"Error: {result.content}"


def _size(turn: ModelReplied, results: list[str]) -> int:
    said = len(turn.thought) + len(turn.text) + sum(len(str(call.arguments)) + 50 for call in turn.calls)
    return said + sum(len(str(value)) for value in turn.echo.values()) + sum(map(len, results))


def cut_due(run: RunView) -> Compacted | None:
    """The cut that `max_context_chars` asks for, once the messages have been made."""
    return compact(run.state) if run.transcript.size > run.config.execution.max_context_chars else None


def compact(state: State) -> Compacted | None:
    """A cut that halves the turns, giving up what matters least first. None if there is nothing to gain."""
    if not state.turns:
        return None
    cut, last = state.compacted.model_copy(), len(state.turns) - 1

    def size_of(position: int) -> int:
        return _size(state.turns[position], _results(state, position, cut))

    size = before = sum(map(size_of, range(cut.dropped, last + 1)))
    while size > before / 2 and cut.shortened < last:
        size -= size_of(cut.shortened)
        cut.shortened += 1
        size += size_of(cut.shortened - 1)
    # Later results are held to this limit too, so it is only for a turn that is too large by itself.
    longest = max(map(len, _results(state, last, cut)), default=0)
    if size_of(last) > before * 2 / 3 and longest > 3 * STUB_CHARS:
        size -= size_of(last)
        cut.result_limit = longest // 3
        size += size_of(last)
    enough = max(before / 2, size_of(last) + before / 8, 10 * STUB_CHARS)
    while size > enough and cut.dropped < last:
        size -= size_of(cut.dropped)
        cut.dropped += 1
    return cut if size < before else None


def make_room(state: State, max_tokens: int | None) -> Compacted | None:
    """The next way out of an overflow: fewer turns, then no thread history, then less room for the reply."""
    if cut := compact(state):
        return cut
    if state.started.history and not state.compacted.without_history:
        return state.compacted.model_copy(update={"without_history": True})
    limit = (state.compacted.reply_limit or max_tokens or 0) // 4
    return state.compacted.model_copy(update={"reply_limit": limit}) if limit >= MIN_REPLY_TOKENS else None
