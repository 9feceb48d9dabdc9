import threading

import httpx2
import pytest

from sgr_core import AgentContext, AgentDefinition, ToolError
from sgr_core.errors import OutcomeUnknown
from sgr_core.server import create_app
from tests.server.serving import KEYS, serving
from tests.support import PATIENCE


class Desk:
    """An agent's tools. They note their effects, and `slow` lasts until the test opens the gate."""

    def __init__(self):
        self.refunds, self.mails, self.gate = [], [], threading.Event()

        def lookup(order: str) -> str:
            """Find an order."""
            if order == "missing":
                raise ToolError("there is no such order")
            return f"{order} has shipped"

        def read(url: str, title: str, context: AgentContext) -> str:
            """Read a page."""
            return str(context.add_source(url, title=title))

        def refund(order: str) -> str:
            """Refund an order."""
            self.refunds.append(order)
            return f"refunded {order}"

        def mail(to: str) -> str:
            """Send a mail."""
            self.mails.append(to)
            if len(self.mails) == 1:
                raise OutcomeUnknown("the line went dead")
            return "sent"

        def slow() -> str:
            """Take a long time."""
            self.gate.wait(PATIENCE)
            return "at last"

        needs_approval = {"name": "refund", "base_class": refund, "policy": {"approval": "required"}}
        self.tools = [lookup, read, needs_approval, mail, slow, "clarification_tool"]


@pytest.fixture
def desk(config):
    desk = Desk()
    prompts = {"system_prompt_str": "House rules."}
    config.agents["desk"] = AgentDefinition("desk", tools=desk.tools, agents=["clerk"], prompts=prompts)
    config.agents["clerk"] = AgentDefinition("clerk", description="Does the filing.", tools=desk.tools)
    yield desk
    desk.gate.set()


@pytest.fixture
def keys(config):
    config.server.api_keys = KEYS


@pytest.fixture
async def http(runtime, desk):
    """A client of a real server. Like a browser, it keeps cookies and follows redirects."""
    async with (
        serving(create_app(runtime)) as url,
        httpx2.AsyncClient(base_url=url, timeout=PATIENCE, verify=False, follow_redirects=True) as client,
    ):
        yield client
