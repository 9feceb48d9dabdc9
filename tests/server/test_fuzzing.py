"""Requests made up from the OpenAPI schema get no server error. SGR_FUZZ_EXAMPLES makes the pass longer."""

import os
import subprocess
import sys
from pathlib import Path

import httpx2

from sgr_core.testing import call, say
from tests.server.serving import KEYS, Process, key

AGENTS = """
agents: {shop: {tools: [clarification_tool]}}
workflows: {shop: {steps: [{id: ask, agent: shop, prompt: "Task: {{ input }}"}]}}
"""
# Most made-up names would stop at a 404, so real ones are mixed in.
SETTINGS = """
[dictionaries]
names = { values = ["shop"] }
runs = { values = ["done", "waiting"] }
messages = { values = ["Go", "ask"] }

[parameters]
"path.name" = { dictionary = "names", probability = 0.9 }
"path.run_id" = { dictionary = "runs", probability = 0.8 }
"path.thread_id" = { dictionary = "runs", probability = 0.8 }
"body.model" = { dictionary = "names", probability = 0.8 }
"body.prompt" = { dictionary = "messages", probability = 0.5 }
"""


def test_schemathesis_finds_no_server_error(project, model):
    project(agents_yaml=AGENTS, schemathesis_toml=SETTINGS)
    Path("config.yaml").write_text(f"llm: {model.llm}\nserver: {{api_keys: {KEYS}}}\n")
    asks = call("clarification", questions=["Which?"])
    model.script += [
        lambda request: asks if request["messages"][-1].get("content") == "ask" else say("Done.")
    ]
    examples = os.environ.get("SGR_FUZZ_EXAMPLES")
    with Process("serve") as server:
        for name, prompt in (("done", "Go"), ("waiting", "ask")):
            body = {"prompt": prompt, "run_id": name, "thread_id": name}
            httpx2.post(f"{server.url}/agents/shop/run", json=body, headers=key("admin"), timeout=None)
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
        command += ["-H", "Authorization: Bearer admin-key", "--seed", "1", "--max-examples", examples or "6"]
        command += ["--checks", "not_a_server_error,response_schema_conformance,content_type_conformance"]
        command += ["--request-timeout", "120", "--suppress-health-check", "all"]
        command += [] if examples else ["--phases", "fuzzing", "--exclude-method", "DELETE"]
        done = subprocess.run(command, capture_output=True, encoding="utf-8")
        print(done.stdout, f"{len(model.requests)} model calls")
        assert done.returncode == 0, done.stderr
        assert "Traceback" not in server.log and len(model.requests) > 2
