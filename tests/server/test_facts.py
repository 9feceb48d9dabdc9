"""Listing and deleting an owner's facts over HTTP."""

import httpx2

from sgr_core.server import create_app
from sgr_core.testing import call, say
from tests.server.serving import serving

KEYS = [
    {"key": "admin-key", "role": "admin"},
    {"key": "viewer-key", "role": "viewer"},
    {"key": "ann-key", "role": "client", "resource_id": "ann"},
    {"key": "bob-key", "role": "client", "resource_id": "bob"},
]


async def test_a_client_reaches_only_its_own_facts(config, model, runtime):
    config.server.api_keys = KEYS
    config.agents["a"] = {"memory": {"facts": True}}
    model.script = [call("remember", fact="Likes tea."), say("Noted.")]
    async with serving(create_app(runtime)) as url, httpx2.AsyncClient(base_url=url) as http:

        async def ask(key, method, path, **options):
            return await http.request(method, path, headers={"authorization": f"Bearer {key}-key"}, **options)

        await ask("ann", "POST", "/agents/a/run", json={"prompt": "Note"})
        (fact,) = (await ask("ann", "GET", "/facts")).json()["data"]
        assert (await ask("admin", "GET", "/facts?resource_id=ann")).json()["data"] == [fact]
        assert (await ask("bob", "GET", "/facts")).json()["data"] == []
        path = f"/facts/{fact['id']}"
        for key, method, asked, status in [
            ("admin", "GET", "/facts", 400),
            ("bob", "GET", "/facts?resource_id=ann", 403),
            ("bob", "DELETE", path, 404),
            ("viewer", "DELETE", f"{path}?resource_id=ann", 403),
            ("ann", "DELETE", path, 200),
            ("ann", "DELETE", path, 404),
        ]:
            assert (await ask(key, method, asked)).status_code == status, (key, method, asked)
