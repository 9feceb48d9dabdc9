"""A small shop on disk, whose files a test edits as a user would."""

import sys
from pathlib import Path

import pytest

from sgr_core import Config, Runtime
from sgr_core.evals.replay import replay, stored

TOOLS = '''\
from pathlib import Path

from sgr_core import AgentContext, Stop


def note(what):
    with Path("effects.txt").open("a") as file:
        file.write(what + "\\n")


def get_order(order_id: str, detail: int = 1):
    """Look up an order."""
    note("get_order")
    return {"id": order_id, "status": "shipped", "note": "card 4111 " * 20}


def refund(order_id: str, amount: int):
    """Pay money back."""
    note("refund")
    return f"refunded {amount}"


def guard(tool, arguments):
    return ("deny", "too much") if arguments.get("amount", 0) > 100 else "allow"


def redact(text):
    return text.replace("4111", "****")
'''
AGENTS = """\
tools:
  get_order:
    base_class: shop.get_order
  refund:
    base_class: shop.refund
agents:
  support:
    description: Answers order questions.
    prompts:
      system_prompt_str: You help with orders. It is {current_date}.
    tools:
      - get_order
      - refund
"""


class Shop:
    def __init__(self, model):
        self.model = model
        Path("config.yaml").write_text(f"llm: {model.llm}\n", "utf-8")
        Path("agents.yaml").write_text(AGENTS, "utf-8")
        Path("shop.py").write_text(TOOLS, "utf-8")

    def config(self):
        sys.modules.pop("shop", None)
        return Config.from_yaml("config.yaml").definitions_from_yaml("agents.yaml")

    def runtime(self):
        return Runtime(self.config())

    def edit(self, old, new, file="agents.yaml"):
        """Gives the `file:line` where the edit ends."""
        before, found, after = Path(file).read_text("utf-8").partition(old)
        assert found, old
        Path(file).write_text(before + new + after, "utf-8")
        return f"{file}:{len((before + new).splitlines())}"

    def add(self, text, file="agents.yaml"):
        Path(file).write_text(whole := f"{Path(file).read_text('utf-8')}{text}\n", "utf-8")
        return f"{file}:{len(whole.splitlines())}"

    def line(self, text, file="agents.yaml"):
        lines = Path(file).read_text("utf-8").splitlines()
        return f"{file}:{next(number for number, line in enumerate(lines, 1) if text in line)}"

    async def run(self, *script, agent="support", prompt="Refund A17", **options):
        self.model.script += script
        async with self.runtime() as runtime:
            return await runtime.run(agent, prompt, **{"run_id": "r"} | options)

    async def workflow(self, *script, given="A17"):
        self.model.script += script
        async with self.runtime() as runtime:
            return await runtime.run_workflow("flow", given, run_id="r")

    async def resume(self, *script, **decisions):
        self.model.script += script
        async with self.runtime() as runtime:
            return await runtime.resume("r", **decisions)

    def traces(self):
        """All that a model or tool call, or a stored run, would change."""
        files = [Path("effects.txt"), *Path("logs").glob("*")]
        return len(self.model.requests), {file: file.read_bytes() for file in files if file.exists()}

    async def replay(self, run_id="r", ignore=()):
        """The differences. It checks that the replay itself did nothing."""
        async with self.runtime() as runtime:
            before = self.traces(), await runtime.list_runs(), await runtime.events(run_id)
            (result,) = await replay(runtime.config, await stored(runtime, [run_id]), ignore)
            assert before == (self.traces(), await runtime.list_runs(), await runtime.events(run_id))
        assert result.unchanged == (not result.differences)
        return result.differences

    async def difference(self, **options):
        """The only one, as (step, kind, where). Its message is left in `said`."""
        (found,) = await self.replay(**options)
        self.said, self.found = found.message, found
        return found.step, found.kind, found.where


@pytest.fixture
def shop(model, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # an edit within a second would go unseen
    yield Shop(model)
    sys.modules.pop("shop", None)
