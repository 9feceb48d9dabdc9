"""Tasks solved, and what they cost, on the model of `--local`: for each strategy and for rival frameworks.

    uv run --extra local python benchmarks/small_model/run.py

Each rival is installed with uv into a virtual environment of its own. The table goes to stdout, progress to stderr.
"""

import argparse
import asyncio
import importlib
import json
import re
import subprocess
import sys
from pathlib import Path
from statistics import mean

from meter import Meter

from sgr_core.llm import local

HERE = Path(__file__).resolve().parent
DOMAINS = ["shop", "office", "travel"]
# A name, the requirement if it is a rival, and the contender's module with its options.
CONTENDERS = {
    "SGRAgent": (None, "ours SGRAgent"),
    "SGRAgent-uncoached": (None, "ours SGRAgent uncoached"),
    "IronAgent": (None, "ours IronAgent"),
    "ToolCallingAgent": (None, "ours ToolCallingAgent"),
    "SGRToolCallingAgent": (None, "ours SGRToolCallingAgent"),
    "DialogAgent": (None, "ours DialogAgent"),
    "pydantic-ai": ("pydantic-ai-slim[openai]==2.82.0", "pydantic_ai"),
    "sgr-agent-core": ("sgr-agent-core==0.7.1", "sgr_agent_core"),
}


def python_with(requirement, venv):
    if requirement is None:
        return sys.executable
    subprocess.run(
        ["uv", "venv", "--quiet", "--allow-existing", "--python", sys.executable, venv], check=True
    )
    subprocess.run(["uv", "pip", "install", "--quiet", "--python", venv, requirement], check=True)
    return venv / "bin" / "python"


async def out_of_time(meter, seconds):
    """The clock starts at the first token, so that reading a long prompt costs nobody the task."""
    await meter.writing.wait()
    await asyncio.sleep(seconds)


async def attempt(python, contender, domain, question, meter, seconds):
    """The answer, or None, and how the attempt ended."""
    module, *options = contender.split()
    async with meter.listening() as url:
        command = [python, "-m", f"contenders.{module}", url, domain, question, *options]
        process = await asyncio.create_subprocess_exec(
            *command, cwd=HERE, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        ending = asyncio.create_task(process.communicate())
        bounds = [asyncio.create_task(meter.spent.wait()), asyncio.create_task(out_of_time(meter, seconds))]
        await asyncio.wait([ending, *bounds], return_when=asyncio.FIRST_COMPLETED)
        if was_stopped := process.returncode is None:
            process.kill()
        printed, errors = await ending
    if was_stopped:
        return None, "stopped"
    if not meter.writing.is_set():
        sys.exit(f"{contender} got nothing from the model:\n{errors.decode()[-2000:]}")
    answer = None if process.returncode else json.loads(printed.splitlines()[-1])
    return answer, "failed" if answer is None else "answered"


def measure(name, python, domain, server, options):
    tasks = importlib.import_module(f"domains.{domain}").TASKS
    for question, pattern in tasks[:: options.every]:
        meter = Meter(*server, options.tokens)
        answer, end = asyncio.run(
            attempt(python, CONTENDERS[name][1], domain, question, meter, options.seconds)
        )
        solved = bool(answer and re.search(pattern, answer, re.IGNORECASE))
        record = {"contender": name, "domain": domain, "question": question, "answer": answer, "end": end}
        record |= {"solved": solved, **meter.cost, "replies": meter.replies}
        print(json.dumps(record, ensure_ascii=False), file=sys.stderr, flush=True)
        yield record


def row(records):
    name, domain = records[0]["contender"], records[0]["domain"]
    solved, stopped = sum(r["solved"] for r in records), sum(r["end"] == "stopped" for r in records)
    calls, prompt, generated = (mean(r[key] for r in records) for key in ("calls", "prompt", "generated"))
    cost = f"{calls:.1f} | {prompt:.0f} | {generated:.0f}"
    return f"| {name} | {domain} | {solved} of {len(records)} | {stopped} | {cost} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    add("--domains", nargs="+", choices=DOMAINS, default=DOMAINS)
    add("--every", type=int, default=1, metavar="N", help="run only every Nth task")
    add("--tokens", type=int, default=500, help="stop a task after this many generated tokens")
    add("--seconds", type=float, default=240, help="stop a task this long after its first token")
    add("--model", default=local.DEFAULT_MODEL)
    add("--url", help="the base URL of a llama.cpp server that is already running, in place of --model")
    add("--venvs", type=Path, default=Path.home() / ".cache" / "sgr-core" / "rivals")
    options = parser.parse_args()
    server = (options.url, "none") if options.url else local.serve(options.model)
    print("| Contender | Domain | Solved | Stopped | Model calls | Prompt tokens | Generated tokens |")
    print("|---|---|---|---|---|---|---|")
    for name in options.contenders:
        python = python_with(CONTENDERS[name][0], options.venvs.resolve() / name)
        for domain in options.domains:
            print(row(list(measure(name, python, domain, server, options))), flush=True)


if __name__ == "__main__":
    main()
