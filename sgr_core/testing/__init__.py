"""A scripted model for tests: a real server on loopback, which needs no key.

    with ScriptedModel(call("calculator", expression="6 * 7"), say("42")) as model:
        config.llm = model.llm

`call` and `say` take the form that each request asks for, so one script serves every strategy and every API.
"""

import os
from collections.abc import Collection
from typing import TYPE_CHECKING

from sgr_core.testing.script import Reply, call, error, say, together
from sgr_core.testing.server import ScriptedModel

if TYPE_CHECKING:
    from sgr_core.config import Config

__all__ = ["Reply", "ScriptedModel", "assert_replays", "call", "error", "say", "together"]


def assert_replays(file: str | os.PathLike[str], config: "Config", *, ignore: Collection[str] = ()) -> None:
    """Fail, with each difference and its cause, unless the exported runs would go the same way today.

    Args:
        file: What `sgr replay --export` wrote.
        config: The config to check them against.
        ignore: The kinds of difference to allow: `prompt`, `schema` or `setting`.
    """
    from sgr_core._concurrency import wait_for
    from sgr_core.evals.recording import read_recordings
    from sgr_core.evals.replay import replay

    __tracebackhide__ = True  # pytest then points at the test
    results = wait_for(replay(config, read_recordings(file), ignore))
    if differing := [str(result) for result in results if not result.unchanged]:
        raise AssertionError(
            "\n".join([f"{len(differing)} of {len(results)} runs in {file} differ", *differing])
        )
