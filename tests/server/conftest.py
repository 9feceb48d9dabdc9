import asyncio

import httpx2
import openai
import pytest

from sgr_core import AgentDefinition
from sgr_core.server import create_app
from tests.server.serving import KEYS, serving
from tests.support import PATIENCE


class Shop:
    """Tools that note their effects. `slow` lasts until the test opens the gate."""

    def __init__(self):
        self.refunds, self.entered, self.gate = [], 0, asyncio.Event()

        def lookup(order: str) -> str:
            """Find an order."""
            return f"{order} has shipped"

        def refund(order: str) -> str:
            """Refund an order."""
            self.refunds.append(order)
            return f"refunded {order}"

        async def slow() -> str:
            """Take a long time."""
            self.entered += 1
            await self.gate.wait()
            return "at last"

        needs_approval = {"name": "refund", "base_class": refund, "policy": {"approval": "required"}}
        self.tools = [lookup, needs_approval, slow, "clarification_tool"]


@pytest.fixture
def shop(config):
    shop = Shop()
    config.agents["shop"] = AgentDefinition(
        "shop",
        description="Helps with orders.",
        tools=shop.tools,
        prompts={"system_prompt_str": "House rules."},
    )
    return shop


@pytest.fixture
def keys(config):
    config.server.api_keys = KEYS


@pytest.fixture
async def url(runtime, shop):
    async with serving(create_app(runtime)) as url:
        yield url


@pytest.fixture
async def http(url):
    async with httpx2.AsyncClient(base_url=url, timeout=PATIENCE, verify=False) as client:
        yield client


@pytest.fixture
def client(url, http):
    """The official client, with its own retries left on."""
    return openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="admin-key", http_client=http)
