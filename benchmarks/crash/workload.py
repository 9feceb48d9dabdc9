"""The agents, workflow, tools and model of the benchmark. Each effect has a label, and goes into the ledger."""

import asyncio
import contextlib
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from benchmarks.crash import ledger
from sgr_core import NOT_DONE, AgentContext, Config, Stop
from sgr_core.testing import Reply, ScriptedModel, call, say, together

WORKFLOW = [
    {"id": "a", "tool": "pay", "args": {"label": "a"}},
    {
        "id": "both",
        "parallel": [
            {"id": "b", "agent": "clerk", "prompt": "b"},
            {"id": "c", "tool": "ship", "args": {"label": "c"}},
        ],
    },
    {"id": "ok", "approval": "Go on?"},
    {"id": "d", "foreach": [0, 1], "tool": "pay", "args": {"label": "d{{ item }}"}},
    {"id": "end", "agent": "clerk", "prompt": "end"},
]
# The effects of a run that completes, and those of them that need an approval first.
EFFECTS = {
    "boss": ["first", "2", "3", "4", "sub/x", "sub/y", "refund"],
    "stopper": ["1", "2", "3"],
    "flow": ["a", "b/x", "b/y", "c", "d0", "d1", "end/x", "end/y"],
}
NEED_APPROVAL = {"boss": ["refund"], "stopper": [], "flow": ["d0", "d1", "end/x", "end/y"]}
BEFORE_EFFECT, AFTER_EFFECT = 0.002, 0.005  # seconds that a tool takes
service_is_up = threading.Event()  # while it is not, this process's `ship` hangs before its effect
service_is_up.set()


async def pay(label: str, context: AgentContext) -> str:
    """Has an effect, and cannot tell afterwards whether it had."""
    await asyncio.sleep(BEFORE_EFFECT)
    ledger.note(context.run_id, "effect", label)
    await asyncio.sleep(AFTER_EFFECT)
    return "done"


async def book(label: str, context: AgentContext) -> str:
    """Has an effect, and can look it up."""
    return await pay(label, context)


def ship(label: str, context: AgentContext) -> str:
    """Has an effect on a thread, which cannot be cancelled, and can look it up."""
    time.sleep(BEFORE_EFFECT)
    service_is_up.wait()
    ledger.note(context.run_id, "effect", label)
    time.sleep(AFTER_EFFECT)
    return "done"


def look_up(label: str, context: AgentContext) -> Any:
    ledger.note(context.run_id, "recover", label)
    return "done" if ledger.has(context.run_id, "effect", label) else NOT_DONE


book.recover = ship.recover = look_up


async def check(context: AgentContext) -> str:
    """Raises `Stop`, but only once. So if that is lost, the run goes on."""
    if not ledger.has(context.run_id, "stop"):
        ledger.note(context.run_id, "stop")
        raise Stop("the check failed")
    return "passed"


def reply(request: dict[str, Any]) -> Reply:
    """The model. What it says depends only on the conversation, whose system prompt names the run."""
    messages = request["messages"]
    asked = max(position for position, message in enumerate(messages) if _is_prompt(message))
    run_id, task, steps = first_word(messages[0]), first_word(messages[asked]), messages[asked + 1 :]
    turn = sum(message["role"] == "assistant" for message in steps)
    ledger.note(run_id, "reply", f"{task}#{turn}")
    if task == "boss":
        second = [call("pay", label="2"), call("ship", label="3"), call("book", label="4")]
        if turn == 1 and steps[-1]["content"] != "done":  # as a model might, it has a sub-agent try again
            second.append(call("agent_clerk", task="again"))
        third = together(call("agent_clerk", task="sub"), call("refund", label="refund"))
        script = [call("pay", label="first"), together(*second), third]
    elif task == "stopper":
        script = [
            together(call("pay", label="1"), call("check"), call("ship", label="2")),
            call("pay", label="3"),
        ]
    elif task == "again":
        script = [call("pay", label="first")]
    else:
        script = [call("pay", label=f"{task}/x"), call("ship", label=f"{task}/y")]
    return [*script, say("done")][turn]


def first_word(message: dict[str, Any]) -> str:
    return message["content"].split()[0]


def _is_prompt(message: dict[str, Any]) -> bool:
    return message["role"] == "user" and first_word(message) in (
        "boss",
        "stopper",
        "again",
        "sub",
        "b",
        "end",
    )


def configured(model_url: str) -> Config:
    config = Config(
        llm={"base_url": model_url, "model": "scripted", "api_key": "none"},
        prompts={"system_prompt_str": "{context.run} is the run."},
        execution={"logs_dir": None},
        memory={"window": 4},
    )
    config.tools.update(
        pay=pay,
        book=book,
        ship=ship,
        refund={"base_class": pay, "policy": {"approval": "required"}},
        check={"base_class": check, "policy": {"idempotent": True}},
    )
    config.agents.update(
        boss={
            "base_class": "ToolCallingAgent",
            "tools": ["pay", "book", "ship", "refund"],
            "agents": ["clerk"],
        },
        stopper={"base_class": "ToolCallingAgent", "tools": ["pay", "ship", "check"]},
        clerk={"tools": ["pay", "ship"]},
    )
    config.workflows.update(flow={"steps": WORKFLOW})
    return config


def forked(work: Callable[[], object]) -> int:
    """Do `work` in a copy of this process, which has nothing left to import. Return its pid."""
    if pid := os.fork():
        return pid
    try:
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


@contextlib.contextmanager
def model_server() -> Iterator[str]:
    """Serve `reply` from a process of its own, and yield its URL."""
    receiving, sending = os.pipe()

    def serve() -> None:
        def forgetful_reply(request: dict[str, Any]) -> Reply:
            del model.requests[:], model.headers[:]
            return reply(request)

        model = ScriptedModel(forgetful_reply)
        os.write(sending, model.url.encode())
        signal.pause()

    pid = forked(serve)
    try:
        yield os.read(receiving, 100).decode()
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        os.close(receiving)
        os.close(sending)
