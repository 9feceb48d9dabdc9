"""Tasks solved on a local model, and what they cost.

    uv run --extra local python benchmarks/small_model/run.py

Each row is one domain's cases. A task is solved if its answer matches each `regex`, and it has exactly the `effects`
that it lists. The table goes to stdout, and each trial to stderr.
"""

import argparse
import asyncio
import importlib
import json
import re
import sys
from collections import Counter
from pathlib import Path
from statistics import mean

import yaml

from sgr_core import Config, Runtime
from sgr_core.llm.local import server

HERE = Path(__file__).resolve().parent
DOMAINS = sorted(file.stem for file in (HERE / "domains").glob("*.yaml"))
CONTENDERS = {
    "SGRAgent": {},
    "IronAgent": {"base_class": "IronAgent"},
    "SGRAgent-uncoached": {"execution": {"small_model": False}},
}


async def measure(contender, domain_name, model):
    domain = importlib.import_module(f"domains.{domain_name}")
    effects = getattr(domain, "EFFECTS", [])
    config = Config(
        llm={"model": model, "temperature": 0, "max_tokens": 300},
        execution={"logs_dir": None},
        storage={"url": "memory"},
    )
    config.agents["agent"] = CONTENDERS[contender] | {"tools": domain.TOOLS}
    records = []
    async with Runtime(config) as runtime:
        for case in yaml.safe_load((HERE / "domains" / f"{domain_name}.yaml").read_text("utf-8"))["cases"]:
            effects.clear()
            result = await runtime.run("agent", case["input"])
            patterns = [patterns] if isinstance(patterns := case.get("regex", []), str) else patterns
            is_right = result.answer and all(re.search(each, result.answer) for each in patterns)
            made, wanted = Counter(effects), Counter(case.get("effects", []))
            events = await runtime.events(result.run_id)
            replies = [event for event in events if event.type == "model_replied"]
            record = {
                "input": case["input"],
                "solved": bool(is_right) and made == wanted,
                "wrong_effects": list((made - wanted).elements()),
                "steps": [
                    r.problem or f"{r.thought} {r.calls[0].tool} {r.calls[0].arguments}" for r in replies
                ],
                "generated": result.usage.completion_tokens,
            }
            records.append(record)
            print(json.dumps(record, ensure_ascii=False), file=sys.stderr, flush=True)
    return records


def row(contender, domain, records):
    solved, wrong = sum(r["solved"] for r in records), sum(len(r["wrong_effects"]) for r in records)
    calls, generated = mean(len(r["steps"]) for r in records), mean(r["generated"] for r in records)
    return (
        f"| {contender} | {domain} | {solved} of {len(records)} | {wrong} | {calls:.1f} | {generated:.0f} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=["SGRAgent"])
    parser.add_argument("--domains", nargs="+", choices=DOMAINS, default=DOMAINS)
    parser.add_argument("--model", default=server.DEFAULT_MODEL)
    options = parser.parse_args()
    print("| Contender | Domain | Solved | Wrong effects | Model calls | Generated tokens |")
    print("|---|---|---:|---:|---:|---:|")
    for contender in options.contenders:
        for domain in options.domains:
            print(row(contender, domain, asyncio.run(measure(contender, domain, options.model))), flush=True)


if __name__ == "__main__":
    main()
