"""Runs one workload on sgr-core and on its rivals, and prints what each costs.

    uv run python benchmarks/overhead/compare.py [--only NAME ...] [--rounds 3] [--chart FILE.svg]

Each rival is installed with uv into a virtual environment of its own. Contenders take turns within a round,
so that a change in the machine's load falls on all of them. A figure is the median of the rounds.
"""

import argparse
import html
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))
import stage  # noqa: E402

VENVS = Path.home() / ".cache" / "sgr-core" / "overhead"
LANGGRAPH = "langchain langchain-openai langgraph-checkpoint-sqlite"
CONTENDERS = {  # name: (script, what to install, environment)
    "bare aiohttp loop": ("floor", "", {"CLIENT": "aiohttp"}),
    "bare openai loop": ("floor", "", {"CLIENT": "sdk-aiohttp"}),
    "sgr-core ToolCallingAgent": ("sgr_core", "", {"AGENT": "ToolCallingAgent"}),
    "sgr-core SGRAgent": ("sgr_core", "", {"AGENT": "SGRAgent"}),
    "sgr-core with a GC threshold": ("sgr_core", "", {"GC_THRESHOLD": "50000"}),
    "sgr-core on Responses": ("sgr_core", "", {"API": "responses"}),
    "sgr-core on Anthropic": ("sgr_core", "", {"API": "anthropic"}),
    "sgr-core on Gemini": ("sgr_core", "", {"API": "gemini"}),
    "Agno": ("agno", "agno openai", {}),
    "OpenAI Agents": ("openai_agents", "openai-agents", {}),
    "sgr-agent-core": ("sgr_agent_core", "sgr-agent-core", {}),
    "LangGraph": ("langgraph", LANGGRAPH, {}),
    "Pydantic AI": ("pydantic_ai", "pydantic-ai-slim[openai]", {}),
    "LangGraph + SQLite": ("langgraph", LANGGRAPH, {"CHECKPOINTS": "checkpoints.db"}),
}
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def python_for(name):
    script, packages, _ = CONTENDERS[name]
    if not packages:
        return sys.executable
    install = [
        "uv",
        "pip",
        "install",
        "-q",
        "--compile-bytecode",
        "--python",
        VENVS / script,
        *packages.split(),
    ]
    subprocess.run(
        ["uv", "venv", "-q", "--allow-existing", "--python", sys.executable, VENVS / script], check=True
    )
    subprocess.run(install, check=True, cwd=VENVS)
    return VENVS / script / "bin" / "python"


def timed(command, folder, environment=None):
    began = time.perf_counter()
    done = subprocess.run(
        command, cwd=folder, env=ENVIRONMENT | (environment or {}), capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - began, done.stdout


def contest(name, python, url, steps, runs):
    script, _, environment = CONTENDERS[name]
    with tempfile.TemporaryDirectory() as folder:
        command = [python, HERE / f"run_{script}.py", url, f"bench-{steps}", str(runs), "100"]
        seconds, printed = timed(command, folder, environment)
        stored = sum(file.stat().st_size for file in Path(folder).rglob("*.db*") if file.is_file())
    kilobytes = stored / 1000 / (runs + 1) / (steps + 1)
    return json.loads(printed.splitlines()[-1]) | {"seconds": seconds, "kb_per_step": kilobytes}


def measure(names, rounds):
    pythons, samples = {name: python_for(name) for name in names}, defaultdict(lambda: defaultdict(list))
    with stage.running() as url, tempfile.TemporaryDirectory() as project:
        timed([sys.executable, "-m", "sgr_core", "init"], project)
        for _ in range(rounds):
            for name, python in pythons.items():
                print(name, file=sys.stderr)
                short, row = contest(name, python, url, 10, 100), samples[name]
                row["cpu"].append(short["cpu_ms_per_step"])
                row["peak"].append(short["peak_mb"])
                row["stored"].append(short["kb_per_step"])
                row["start"] += [contest(name, python, url, 0, 0)["seconds"] for _ in range(3)]
                if name == "sgr-core ToolCallingAgent":
                    for steps in (200, 2000):
                        row[steps].append(contest(name, python, url, steps, 1)["cpu_ms_per_step"])
            for word in ("--help", "check") * 3:
                samples[f"sgr {word}"]["start"].append(
                    timed([sys.executable, "-m", "sgr_core", word], project)[0]
                )
    figures = {name: {key: statistics.median(row[key]) for key in row} for name, row in samples.items()}
    for name in names:
        figures[name]["spread"] = f"{min(samples[name]['cpu']):.2f} to {max(samples[name]['cpu']):.2f}"
    return figures


def table(figures):
    columns = {
        "cpu": ("CPU ms per step", ".2f"),
        "spread": ("Lowest to highest", "s"),
        200: ("Alone, 200 steps", ".2f"),
        2000: ("2,000 steps", ".2f"),
        "stored": ("KB stored per step", ".1f"),
        "start": ("Seconds to first answer", ".2f"),
        "peak": ("Peak MB", ".0f"),
    }
    rows = [["", *(title for title, _ in columns.values())], ["---", *["---:"] * len(columns)]]
    for name, row in figures.items():
        rows.append(
            [name, *(format(row[key], form) if row.get(key) else "" for key, (_, form) in columns.items())]
        )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def chart(figures):
    bars = sorted((row["cpu"], name) for name, row in figures.items() if "cpu" in row)
    parts = [
        '<rect width="100%" height="100%" fill="#fff"/><text x="12" y="22" font-weight="bold">CPU ms per step</text>'
    ]
    for position, (cpu, name) in enumerate(bars):
        top, width = 36 + 26 * position, 440 * cpu / bars[-1][0]
        colour = (
            "#2563eb" if name.startswith("sgr-core") else "#d4d4d8" if name.startswith("bare") else "#71717a"
        )
        parts.append(
            f'<text x="190" y="{top + 14}" text-anchor="end">{html.escape(name)}</text>'
            f'<rect x="200" y="{top}" width="{width:.0f}" height="18" fill="{colour}"/>'
            f'<text x="{206 + width:.0f}" y="{top + 14}">{cpu:.2f}</text>'
        )
    size = f'width="700" height="{44 + 26 * len(bars)}" font-family="sans-serif" font-size="13"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>\n' + "\n".join(parts) + "\n</svg>\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="contenders whose names hold one of these")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", type=Path)
    options = parser.parse_args()
    measured = measure(
        [name for name in CONTENDERS if any(part in name for part in options.only)], options.rounds
    )
    print(table(measured))
    if options.chart:
        options.chart.write_text(chart(measured))
