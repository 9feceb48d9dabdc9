"""The peak memory of `sgr batch` at 1,000 and 10,000 rows, on a first attempt and when all rows are done.

uv run python benchmarks/batch.py
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

from sgr_core.testing import ScriptedModel, say

# A small process in between, since a child's peak would otherwise include the memory of this one.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
"""
BATCH = ["batch", "a", "in.csv", "--prompt", "{{ row.text }}", "--out", "out.csv", "--concurrency", "16"]


def peak_megabytes(folder):
    command = [sys.executable, "-c", MEASURE, sys.executable, "-m", "sgr_core", *BATCH]
    return float(subprocess.check_output(command, cwd=folder))


def measure(rows):
    def echo(request):
        return say(request["messages"][1]["content"])

    with tempfile.TemporaryDirectory() as folder, ScriptedModel(echo) as model:
        Path(folder, "config.yaml").write_text(f"llm: {model.llm}\nagents: {{a: {{}}}}\n")
        Path(folder, "in.csv").write_text("text\n" + "".join(f"{n}{' word' * 200}\n" for n in range(rows)))
        first, again = peak_megabytes(folder), peak_megabytes(folder)
        with Path(folder, "out.csv").open(encoding="utf-8-sig", newline="") as file:
            answered = sum(row["answer"] == row["text"] for row in csv.DictReader(file))
        assert answered == len(model.requests) == rows
    print(f"{rows:,} rows: {first:.0f} MB, and {again:.0f} MB when run again", flush=True)
    return first


if __name__ == "__main__":
    small, large = measure(1_000), measure(10_000)
    print(f"10,000 against 1,000: {large / small:.2f}")
