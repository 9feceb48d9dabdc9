"""Calls that a local model gets right on the Berkeley Function Calling Leaderboard, with sgr-core and without.

    uv run --extra local python benchmarks/small_model/bfcl.py

The data is from the `bfcl-eval` package (UC Berkeley's Gorilla project, Apache 2.0), which is installed into the cache.
The rival is the model with the function-calling prompt that its makers publish, and no framework. The table goes to
stdout, and each item to stderr.
"""

import argparse
import ast
import asyncio
import json
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

from huggingface_hub import hf_hub_download

from sgr_core import Config, Runtime, Stop
from sgr_core.llm.local import server
from sgr_core.tools.json_schema import from_schema

PACKAGE = "bfcl-eval==2026.3.23"
CACHE = Path.home() / ".cache" / "sgr-core" / "bfcl"
CATEGORIES = ["simple_python", "multiple", "live_simple", "irrelevance"]
FIRST_LINE = {"tuning": 0, "measuring": 2}  # each takes every fourth line, and odd lines are never read
JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array"}
REPLY_TOKENS = 300


def items(category, split, count):
    """Yield `count` items, evenly spread over the split, each with the calls that are right."""
    if not CACHE.exists():
        subprocess.run(["uv", "pip", "install", "-q", "--no-deps", "--target", CACHE, PACKAGE], check=True)
    data, name = CACHE / "bfcl_eval" / "data", f"BFCL_v4_{category}.json"
    lines = (data / name).read_text("utf-8").splitlines()
    answers = data / "possible_answer" / name
    answers = answers.read_text("utf-8").splitlines() if answers.exists() else None
    numbers = range(FIRST_LINE[split], len(lines), 4)
    for number in (numbers[i * len(numbers) // count] for i in range(min(count, len(numbers)))):
        right = json.loads(answers[number])["ground_truth"] if answers else []
        yield json.loads(lines[number]) | {"right": right}


def json_schema(value):
    """BFCL names types as Python does."""
    if not isinstance(value, dict):
        return value
    schema = {key: json_schema(item) for key, item in value.items() if (key, item) != ("type", "any")}
    if isinstance(kind := schema.get("type"), str):
        schema["type"] = JSON_TYPES.get(kind, kind)
    return schema


def is_right(calls, right):
    """Score by BFCL's rules: the one right call, or none where no function fits."""
    if not right or len(calls) != 1:
        return not right and not calls
    ((name, arguments),), ((right_name, allowed),) = calls, right[0].items()
    return name.replace(".", "_") == right_name.replace(".", "_") and matches(arguments, allowed)


def matches(value, right):
    """In a mapping, each key has a list of right values, in which "" means that it may be left out."""
    if isinstance(right, dict):
        if not isinstance(value, dict) or value.keys() - right.keys():
            return False
        return all(
            any(matches(value[key], each) for each in options) if key in value else "" in options
            for key, options in right.items()
        )
    if isinstance(right, list):
        return isinstance(value, list) and len(value) == len(right) and all(map(matches, value, right))
    if isinstance(right, str) and isinstance(value, str):
        return simplified(value) == simplified(right)
    return value == right and isinstance(value, bool) == isinstance(right, bool)


def simplified(text):
    return re.sub(r"[ ,./_*^-]", "", text).lower().replace("'", '"')


async def with_sgr_core(item, model):
    """Return the first call that reaches a tool."""
    calls = []

    def tool(function):
        def record(arguments):
            calls.append((function["name"], arguments))
            raise Stop("one call is enough")

        name, schema = function["name"].replace(".", "_"), json_schema(function["parameters"])
        return from_schema(name, function["description"], schema, record)

    llm = {"model": model, "max_tokens": REPLY_TOKENS}
    config = Config(llm=llm, execution={"logs_dir": None}, storage={"url": "memory"})
    config.agents["bfcl"] = {"tools": [tool(function) for function in item["function"]]}
    async with Runtime(config) as runtime:
        result = await runtime.run("bfcl", item["question"][0])
        replies = [event for event in await runtime.events(result.run_id) if event.type == "model_replied"]
    return calls, [reply.problem or reply.thought for reply in replies] + [result.answer or result.error]


async def with_bare_prompt(item, model):
    tools = [function | {"parameters": json_schema(function["parameters"])} for function in item["function"]]
    body = {"messages": item["question"][0]}
    if "SmolLM3" in model:  # its chat template has the prompt
        body["chat_template_kwargs"] = {"xml_tools": [json.dumps(tool, ensure_ascii=False) for tool in tools]}
    else:  # its model card has it
        card = Path(hf_hub_download(model.split(":")[1], "README.md")).read_text("utf-8")
        template = card.partition('system_prompt = Template("""')[2].partition('""")')[0]
        listed = json.dumps([{"type": "function", "function": tool} for tool in tools])
        system = {"role": "system", "content": template.replace("{{ tools }}", listed)}
        body["messages"] = [system, *body["messages"]]
    prompt = post(model, "/apply-template", body)["prompt"]
    text = post(model, "/completion", {"prompt": prompt, "temperature": 0, "n_predict": REPLY_TOKENS})[
        "content"
    ]
    return list(written_calls(text)), [text]


def post(model, path, body):
    local = server.start(model)
    headers = {"authorization": f"Bearer {local.key}"}
    with urllib.request.urlopen(
        urllib.request.Request(local.url + path, json.dumps(body).encode(), headers)
    ) as reply:
        return json.load(reply)


def written_calls(text):
    """Read calls generously: JSON or Python literals, alone or in a list, with or without their tags."""
    for written in re.findall(r"<tool_call>(.*?)(?:</tool_call>|$)", text, re.DOTALL) or [text]:
        for parse in (json.loads, ast.literal_eval):
            try:
                value = parse(written.strip())
                calls = value if isinstance(value, list) else [value]
                yield from [(call["name"], call["arguments"]) for call in calls]
                break
            except (ValueError, SyntaxError, KeyError, TypeError):
                continue


CONTENDERS = {"sgr-core": with_sgr_core, "bare-prompt": with_bare_prompt}


async def count_right(contender, category, options):
    right = []
    for item in items(category, options.split, options.items):
        calls, said = await CONTENDERS[contender](item, options.model)
        right.append(is_right(calls, item["right"]))
        record = {"id": item["id"], "right": right[-1], "calls": calls, "said": said}
        print(json.dumps(record, ensure_ascii=False), file=sys.stderr, flush=True)
    return sum(right), len(right)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    add("--categories", nargs="+", choices=CATEGORIES, default=CATEGORIES)
    add("--split", choices=FIRST_LINE, default="measuring")
    add("--items", type=int, default=15, help="of each category")
    add("--model", default=server.DEFAULT_MODEL)
    options = parser.parse_args()
    print("| Contender | " + " | ".join(options.categories) + " | All |")
    print("|---" + "|---:" * (len(options.categories) + 1) + "|")
    for contender in options.contenders:
        scores = [asyncio.run(count_right(contender, category, options)) for category in options.categories]
        scores.append(tuple(map(sum, zip(*scores, strict=True))))
        print(f"| {contender} | " + " | ".join(f"{right} of {n}" for right, n in scores) + " |", flush=True)


if __name__ == "__main__":
    main()
