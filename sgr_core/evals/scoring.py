"""The checks of a case, on the run that it gave."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any

from sgr_core._text import one_line, plain_name
from sgr_core.errors import describe
from sgr_core.evals.cases import Case, as_list
from sgr_core.evals.report import Check
from sgr_core.events import Call
from sgr_core.hooks import Hook, call_hook, hook_name
from sgr_core.state import RunResult

PASS_MARK = 0.5  # for a scorer that gives a number


def built_in_checks(case: Case, result: RunResult, calls: list[Call]) -> Iterator[Check]:
    answer = _normal(result.answer or "")
    has_others = any((case.contains, case.regex, case.judge, case.scorers))
    if (exact := case.expected if case.exact == "" and not has_others else case.exact) not in ("", None):
        is_same = _normal(exact) == answer if isinstance(exact, str) else exact == _data(answer)
        yield _check("exact", is_same, f"the answer is not {_shown(exact)}")
    tests: list[tuple[str, Callable[[Any], bool], str]] = [
        ("contains", lambda text: _folded(text) in _folded(answer), "the answer lacks"),
        ("not_contains", lambda text: _folded(text) not in _folded(answer), "the answer has"),
        ("regex", lambda pattern: bool(re.search(pattern, answer)), "the answer does not match"),
        ("tools", lambda entry: _was_called(entry, calls), "there was no call of"),
        ("not_tools", lambda entry: not _was_called(entry, calls), "there was a call of"),
    ]
    for name, holds, complaint in tests:
        if wanted := as_list(getattr(case, name)):
            wrong = [item for item in wanted if not holds(item)]
            yield _check(name, not wrong, f"{complaint} {', '.join(map(_shown, wrong))}")


async def run_scorer(scorer: Hook, **offered: Any) -> Check:
    """Run a user's scorer, which returns a bool or a number, perhaps with a reason. If it raises, the check fails."""
    name = hook_name(scorer)
    try:
        said = await call_hook(scorer, **offered)
    except Exception as error:
        return _check(name, False, describe(error))
    value, why = said if isinstance(said, tuple) and len(said) == 2 else (said, "")
    if not hasattr(value, "__float__") or not math.isfinite(score := float(value)):
        return _check(name, False, f"it should return True, False or a number, not {one_line(repr(said))}")
    passed = score >= PASS_MARK
    return Check(
        name=name, passed=passed, score=score, reason=str(why) or ("" if passed else f"it gave {value}")
    )


def _check(name: str, passed: bool, complaint: str) -> Check:
    return Check(name=name, passed=passed, score=passed, reason="" if passed else complaint)


def _was_called(entry: str | dict[str, Any], calls: list[Call]) -> bool:
    """Tell whether a call matches the entry. It may have more arguments than the entry names."""
    ((name, arguments),) = (entry if isinstance(entry, dict) else {entry: {}}).items()
    return any(
        plain_name(call.tool) == plain_name(name)
        and all(
            key in call.arguments and _alike(call.arguments[key], want) for key, want in arguments.items()
        )
        for call in calls
    )


def _alike(given: Any, wanted: Any) -> bool:
    """Compare loosely, so that `order_id: 17` in YAML also matches "17"."""
    return bool(given == wanted or str(given) == str(wanted))


def _data(answer: str) -> Any:
    try:
        return json.loads(answer)
    except (ValueError, RecursionError):
        return None


def _normal(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def _folded(text: str) -> str:
    return re.sub(r"\s+", " ", unicodedata.normalize("NFC", text)).casefold()


def _shown(value: Any) -> str:
    return f'"{one_line(value, 80)}"' if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
