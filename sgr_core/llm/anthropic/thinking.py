"""From `llm.reasoning_effort` to the thinking settings of each generation of Claude."""

import re

from sgr_core._text import Json

MIN_BUDGET = 1024
# For a model that takes a budget: the share of `max_tokens` that it may think with.
_BUDGET_SHARE = {"minimal": 0.1, "low": 0.2, "medium": 0.5}
_LARGEST_SHARE = 0.8
# The minor version has one digit, unlike a date: claude-sonnet-4-20250514 is 4.0.
_VERSION = re.compile(r"claude-(?:[a-z]+-)?(\d+)(?:[-.](\d)(?!\d))?")


def version_of(model: str) -> tuple[int, int] | None:
    """Return (4, 5) for claude-haiku-4-5, also inside a cloud's longer id, and None for any other name."""
    found = _VERSION.search(model.lower())
    return (int(found[1]), int(found[2] or 0)) if found else None


def thinking_fields(model: str, effort: str | None, max_tokens: int) -> Json:
    """Return the request's `thinking` and `output_config`. An unknown model is taken to be a current one."""
    version = version_of(model)
    if version and version < (4, 6):
        if effort in (None, "none"):
            return {}
        budget = int(max_tokens * _BUDGET_SHARE.get(str(effort), _LARGEST_SHARE))
        return {"thinking": {"type": "enabled", "budget_tokens": max(budget, MIN_BUDGET)}}
    if effort == "none" and (off := _way_to_turn_off(model, version)):
        return {"thinking": {"type": off}}
    fields: Json = {}
    if effort:
        fields["output_config"] = {"effort": _level(effort, version)}
    # These models think by default, and refuse earlier thinking once the tools or a message before it changed.
    binds_thinking = version is not None and version > (5, 0)
    if effort or binds_thinking:
        fields["thinking"] = {"type": "adaptive", "display": "summarized"}
    if binds_thinking:
        fields["thinking"]["block_binding"] = {"prefix_mismatch_behavior": "drop_block"}
    return fields


def _level(effort: str, version: tuple[int, int] | None) -> str:
    if effort in ("none", "minimal"):
        return "low"
    return "max" if effort == "xhigh" and version == (4, 6) else effort


def _way_to_turn_off(model: str, version: tuple[int, int] | None) -> str | None:
    """Return the `thinking.type` that turns thinking off, or None for a model that always thinks."""
    is_recent = version is not None and version >= (5, 5)
    if "fable" in model or "mythos" in model or (is_recent and "opus" in model):
        return None
    return "between_tools" if is_recent and "sonnet" in model else "disabled"
