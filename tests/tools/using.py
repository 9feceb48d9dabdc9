"""Using one built-in toolset as a model would, through a real run."""

import subprocess
from pathlib import Path

import pytest

from sgr_core.testing import call, say
from sgr_core.tools.builtin.shell import bubblewrap
from tests.support import SGR, last_message


def require_sandbox():
    """Skip the test if bubblewrap is absent, or cannot work, as where user namespaces are denied."""
    if problem := bubblewrap.problem(Path.cwd()):
        pytest.skip(problem)


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


async def told(runtime, model, tool, /, **arguments):
    """Have the agent `a` make one call, and return what the model is told."""
    model.script += [call(tool, **arguments), say("done")]
    result = await runtime.run("a", "go")
    assert result.answer == "done", result
    return last_message(model)


def start_run(*options):
    """Start `sgr run` for the agent `a`, as the run `r`, in a process that the test may kill."""
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.Popen([*SGR, "run", "a", "go", "--run-id", "r", *options], **quiet)
