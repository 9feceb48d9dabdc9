"""Tasks solved, and what they cost, on the model of `--local`: for each strategy and for rival frameworks.

    uv run --extra local python benchmarks/small_model/run.py

Each row is an eval of one domain's cases. A rival is installed with uv into a virtual environment of its own, and is
evaluated as a workflow that starts it. The table goes to stdout, and each trial to stderr.
"""

import argparse
import asyncio
import importlib
import json
import subprocess
import sys
from pathlib import Path
from statistics import mean

from meter import Meter

from sgr_core import Config, Runtime
from sgr_core.evals import evaluate
from sgr_core.llm.local import server

HERE = Path(__file__).resolve().parent
VENVS = Path.home() / ".cache" / "sgr-core" / "rivals"
DOMAINS = ["shop", "office", "travel"]
STRATEGIES = ["SGRAgent", "IronAgent", "ToolCallingAgent", "SGRToolCallingAgent", "DialogAgent"]
OURS = {name: {"base_class": name} for name in STRATEGIES} | {
    "SGRAgent-uncoached": {"base_class": "SGRAgent", "execution": {"small_model": False}}
}
RIVALS = {"pydantic_ai": "pydantic-ai-slim[openai]==2.82.0", "sgr_agent_core": "sgr-agent-core==0.7.1"}


def rival(name, url, domain):
    venv = VENVS / name
    subprocess.run(["uv", "venv", "-q", "--allow-existing", "--python", sys.executable, venv], check=True)
    subprocess.run(["uv", "pip", "install", "-q", "--python", venv, RIVALS[name]], check=True, cwd=VENVS)

    def ask(question):
        command = [venv / "bin" / "python", "-m", f"rivals.{name}", url, domain, question]
        done = subprocess.run(command, cwd=HERE, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr[-300:])
        return json.loads(done.stdout.splitlines()[-1])

    async def workflow(flow, question):
        return await flow.step("ask", ask, question)

    return workflow


async def measure(name, domain, meter):
    records = []

    def settle(_done, _total, trial):
        if trial:
            bill = meter.settle()
            if not bill["generated"]:
                raise RuntimeError(f"{name} got nothing from the model: {trial.why}")
            record = {"contender": name, "domain": domain, "case": trial.case, "answer": trial.answer}
            records.append(record | {"solved": trial.passed and not bill["stopped"], "why": trial.why} | bill)
            print(json.dumps(records[-1], ensure_ascii=False), file=sys.stderr, flush=True)

    async with meter.listening() as url:
        # What a `local:` model implies. One cannot be named here, since the requests go through the meter.
        config = Config(
            llm={"base_url": url, "model": "local", "temperature": 0, "quirks": {"strict": False}},
            execution={"small_model": True, "logs_dir": None},
            storage={"url": "memory"},
        )
        if name in RIVALS:
            config.workflows[name] = rival(name, url, domain)
        else:
            config.agents[name] = OURS[name] | {"tools": importlib.import_module(f"domains.{domain}").TOOLS}
        target = {"workflows" if name in RIVALS else "agents": [name]}
        async with Runtime(config) as runtime:
            cases = HERE / "domains" / f"{domain}.yaml"
            await evaluate(runtime, cases, **target, concurrency=1, on_progress=settle)
    return records


def row(name, domain, records):
    solved, stopped = (sum(r[key] for r in records) for key in ("solved", "stopped"))
    calls, prompt, generated = (mean(r[key] for r in records) for key in ("calls", "prompt", "generated"))
    cost = f"{calls:.1f} | {prompt:,.0f} | {generated:.0f}"
    return f"| {name} | {domain} | {solved} of {len(records)} | {stopped} | {cost} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("--contenders", nargs="+", choices=[*OURS, *RIVALS], default=[*OURS, *RIVALS])
    add("--domains", nargs="+", choices=DOMAINS, default=DOMAINS)
    add("--tokens", type=int, default=500, help="stop a task after this many generated tokens")
    add("--model", default=server.DEFAULT_MODEL)
    options = parser.parse_args()
    meter = Meter(*server.serve(options.model), options.tokens)
    print("| Contender | Domain | Solved | Stopped | Model calls | Prompt tokens | Generated tokens |")
    print("|---|---|---:|---:|---:|---:|---:|")
    for name in options.contenders:
        for domain in options.domains:
            print(row(name, domain, asyncio.run(measure(name, domain, meter))), flush=True)


if __name__ == "__main__":
    main()
