"""What a large OpenAPI spec costs: the time of `sgr check`, and the size of the first request.

    uv run --with huggingface-hub --with 'tokenizers>=1' python benchmarks/many_tools.py

It exits with 1 if a target is missed. Tokens are counted with the tokenizer of SmolLM2, which it downloads.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from sgr_core import Config, Runtime
from sgr_core.testing import ScriptedModel, call, say

SIZES, ROUNDS = (100, 1000), 5
MAX_RATIO, MAX_TOKENS = 5, 4000
STRATEGIES = ("SGRAgent", "ToolCallingAgent", "SGRToolCallingAgent", "IronAgent")
AGENTS = """
tools: {api: {base_class: OpenApiTools, spec: spec.yaml, base_url: "https://api.example.org"}}
agents: {a: {tools: [api], permissions: [{tool: "api.update*", if: "args.field0 == 'x'", then: deny}]}}
"""


def make_spec(operations):
    """Five operations for each resource, whose schema has twelve fields and refers to another resource."""
    paths, schemas = {}, {}
    for n in range(operations // 5):
        fields = {
            f"field{i}": {"type": "string", "description": f"Detail {i} of record {n}."} for i in range(11)
        }
        fields["parent"] = {"$ref": f"#/components/schemas/Record{n // 2}"}
        schemas[f"Record{n}"] = {"type": "object", "required": ["field0"], "properties": fields}
        paths[f"/records{n}"] = {"get": operation("list", n), "post": operation("create", n, has_body=True)}
        paths[f"/records{n}/{{id}}"] = {
            "parameters": [{"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}],
            "get": operation("get", n),
            "put": operation("update", n, has_body=True),
            "delete": operation("delete", n),
        }
    return {"openapi": "3.0.3", "paths": paths, "components": {"schemas": schemas}}


def operation(verb, n, has_body=False):
    def content():
        return {"application/json": {"schema": {"$ref": f"#/components/schemas/Record{n}"}}}

    return {
        "operationId": f"{verb}Record{n}",
        "summary": f"{verb.title()} the records of kind {n}, as far as the caller's role allows.",
        "parameters": [
            {"name": name, "in": "query", "schema": {"type": "string"}} for name in ("expand", "locale")
        ],
        "responses": {"200": {"description": "Done.", "content": content()}},
    } | ({"requestBody": {"required": True, "content": content()}} if has_body else {})


def check_seconds(folder):
    """Return the CPU time of one `sgr check`, as a process of its own."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "sgr_core", "check"], cwd=folder, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def parse_seconds(folder):
    start = time.process_time()
    yaml.load((folder / "spec.yaml").read_bytes(), yaml.CSafeLoader)
    return time.process_time() - start


def requests_of(folder, strategy):
    """Return the bodies of a run's first request, and of its last, which follows one search."""
    with ScriptedModel(call("search_tools", query="update record 7"), say("done")) as model:
        config = Config(llm=model.llm, storage={"url": "memory"}, execution={"logs_dir": None})
        config.definitions_from_yaml(folder / "agents.yaml").agents["a"].base_class = strategy
        assert Runtime(config).run_sync("a", "Rename record 7.").answer == "done"
        assert "api_updateRecord7" in json.dumps(model.requests[-1])
        return json.dumps(model.requests[0]), json.dumps(model.requests[-1])


def main():
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer_file = hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json")
    tokenizer = Tokenizer.from_file(tokenizer_file).compile()
    with tempfile.TemporaryDirectory() as root:
        folders = [Path(root, str(size)) for size in SIZES]
        for size, folder in zip(SIZES, folders, strict=True):
            folder.mkdir()
            (folder / "spec.yaml").write_text(yaml.safe_dump(make_spec(size)))
            (folder / "agents.yaml").write_text(AGENTS)
        rounds = [(*map(check_seconds, folders), parse_seconds(folders[1])) for _ in range(ROUNDS)]
        small, large, parsing = map(min, zip(*rounds, strict=True))
        print(f"sgr check, CPU seconds: {small:.2f} for {SIZES[0]} operations, {large:.2f} for {SIZES[1]}")
        print(f"ratio {large / small:.1f}; parsing the larger YAML alone takes {parsing:.2f}")
        is_met = large < MAX_RATIO * small + parsing
        for strategy in STRATEGIES:
            first, last = (len(tokenizer.encode(body).ids) for body in requests_of(folders[1], strategy))
            print(f"{strategy}: {first} tokens in the first request, {last} after a search")
            is_met = is_met and first < MAX_TOKENS
    sys.exit(0 if is_met else 1)


if __name__ == "__main__":
    main()
