"""Writes the sample journal of a new format version, with every kind of stored event. An old one is never replaced."""

import asyncio
import sys
from pathlib import Path

from sgr_core import Config, Runtime
from sgr_core.journal.migrations import MIGRATIONS
from sgr_core.testing import Reply, ScriptedModel, call, error, say

FILE = Path(__file__).with_name(f"journal-{len(MIGRATIONS)}.db")
STEPS = [
    {"id": "sum", "tool": "calculator", "args": {"expression": "6 * 7"}},
    {"id": "ok", "approval": "Add one to {{ steps.sum }}?"},
    {"id": "more", "tool": "calculator", "args": {"expression": "{{ steps.sum }} + 1"}},
]
CHAT = [  # with the thread's history, it uses every kind of blob
    {"role": "user", "content": "A long text. " * 100},
    {"role": "assistant", "content": "Noted."},
    {"role": "user", "content": "Again?"},
]


async def main(model):
    llm = model.llm | {"max_retries": 1, "fallbacks": ["spare"]}
    config = Config(llm=llm, storage={"url": f"sqlite:///{FILE}"}, execution={"logs_dir": None})
    config.agents.update(boss={"tools": ["calculator", "clarification"], "agents": ["clerk"]}, clerk={})
    config.workflows.update(sums={"steps": STEPS})
    model.script = [
        *(error(503), error(503), Reply(text="no JSON"), call("calculator", expression="6 * 7")),
        *(
            call("agent_clerk", task="Check it."),
            say("checked"),
            call("clarification", questions=["Which unit?"]),
        ),
        *(error(400, "maximum context length"), say("42 €"), error(401), error(401)),
    ]
    async with Runtime(config) as runtime:
        waiting = await runtime.run(
            "boss", "6 times 7?", run_id="completed", thread_id="talk", resource_id="acme"
        )
        await runtime.resume("completed", answers={waiting.pending[0].id: "in euros"})
        await runtime.run("boss", messages=CHAT, run_id="failed", thread_id="talk", resource_id="acme")
        for run_id in ("cancelled", "waiting"):
            await runtime.run_workflow("sums", run_id=run_id)
        await runtime.cancel("cancelled")


if __name__ == "__main__":
    if FILE.exists():
        sys.exit(f"{FILE} exists")
    with ScriptedModel() as scripted:
        asyncio.run(main(scripted))
    Path(f"{FILE}-lock").unlink()
    Path(f"{FILE}-owners").rmdir()
