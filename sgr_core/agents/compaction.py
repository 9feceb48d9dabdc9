"""Deciding how much less of a run's old steps the model sees."""

from sgr_core.agents.step import RunView
from sgr_core.agents.transcript import STUB_CHARS, results_of, turn_size
from sgr_core.events import Compacted
from sgr_core.state import State

MIN_REPLY_TOKENS = 500


def compaction_due(run: RunView) -> Compacted | None:
    """Return the compaction that `max_context_chars` calls for, once the messages have been rendered."""
    return compact(run.state) if run.transcript.size > run.config.execution.max_context_chars else None


def compact(state: State) -> Compacted | None:
    """Halve the size of the turns, giving up what matters least first. Returns None if nothing can be gained."""
    if not state.turns:
        return None
    cut, last = state.compacted.model_copy(), len(state.turns) - 1

    def size_of(position: int) -> int:
        return turn_size(state.turns[position], results_of(state, position, cut))

    size = before = sum(map(size_of, range(cut.dropped, last + 1)))
    while size > before / 2 and cut.shortened < last:
        size -= size_of(cut.shortened)
        cut.shortened += 1
        size += size_of(cut.shortened - 1)
    # Later results are held to this limit too, so it is only for a turn that is too large by itself.
    longest = max((len(result.text) for result in results_of(state, last, cut)), default=0)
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
    """Return the next remedy for an overflow: fewer turns, then no thread history, then less room for the reply."""
    if cut := compact(state):
        return cut
    if state.started.history and not state.compacted.without_history:
        return state.compacted.model_copy(update={"without_history": True})
    limit = (state.compacted.reply_limit or max_tokens or 0) // 4
    return state.compacted.model_copy(update={"reply_limit": limit}) if limit >= MIN_REPLY_TOKENS else None
