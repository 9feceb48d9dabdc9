"""Seconds that the README's first command takes on a local model, here and at an earlier commit.

    uv run --extra local python benchmarks/small_model/start.py COMMIT [--runs 5]

Both start with empty caches, so the first run of each downloads its model. Then they take turns, and in each
turn the command is run twice. The second of the two finds the memory that the first has just freed, which is quicker to
use on some virtual machines.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COMMAND = ["-m", "sgr_core", "run", "assistant", "What is 347 times 29?", "--local"]
ANSWER = "10063"
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def install(commit, folder):
    """Return the Python of a virtual environment that has sgr-core as of this commit."""
    subprocess.run(["git", "clone", "-q", ROOT, folder], check=True)
    subprocess.run(["git", "checkout", "-q", commit], cwd=folder, check=True)
    environment = ENVIRONMENT | {"VIRTUAL_ENV": str(folder / ".venv")}
    sync = ["uv", "sync", "-q", "--extra", "local", "--compile-bytecode"]
    subprocess.run(sync, cwd=folder, env=environment, check=True)
    return folder / ".venv" / "bin" / "python"


def timed(python, folder):
    folder.mkdir(exist_ok=True)
    caches = {"HF_HOME": str(folder / "hub"), "XDG_CACHE_HOME": str(folder / "cache")}
    began = time.perf_counter()
    done = subprocess.run(
        [python, *COMMAND], cwd=folder, env=ENVIRONMENT | caches, input="", capture_output=True, text=True
    )
    seconds = time.perf_counter() - began
    if ANSWER not in done.stdout.replace(",", ""):
        sys.exit(f"{python} did not answer {ANSWER}:\n{done.stdout}{done.stderr}")
    print(f"{folder.name}: {seconds:.1f} s", file=sys.stderr)
    return seconds


def summary(times):
    return f"{statistics.median(times):.1f} ({min(times):.1f} to {max(times):.1f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("commit")
    parser.add_argument("--runs", type=int, default=5, help="how many turns follow the first run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        pythons = {"now": sys.executable, "earlier": install(options.commit, Path(scratch, "source"))}
        first = {name: timed(python, Path(scratch, name)) for name, python in pythons.items()}
        later, repeated = {name: [] for name in pythons}, {name: [] for name in pythons}
        for _ in range(options.runs):
            for name, python in pythons.items():
                later[name].append(timed(python, Path(scratch, name)))
                repeated[name].append(timed(python, Path(scratch, name)))
    print("| | First run | A later run | Repeated at once |\n|---|---:|---:|---:|")
    for name in pythons:
        print(f"| {name} | {first[name]:.0f} | {summary(later[name])} | {summary(repeated[name])} |")


if __name__ == "__main__":
    main()
