"""Runs the crash benchmark, and prints its figures as JSON. It exits with 1 on a violation. Linux only."""

import argparse
import contextlib
import json
import math
import os
import random
import sys
import tempfile

from benchmarks.crash.faults import Benchmark
from benchmarks.crash.workload import configured, model_server
from tests.cluster.services import Postgres


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.crash", description=__doc__)
    parser.add_argument("faults", type=int, nargs="?", default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--postgres", action="store_true", help="use Postgres, and also crash it")
    parser.add_argument("--fail-fast", action="store_true", help="stop at the first violation")
    parser.add_argument("--minutes", type=float, default=math.inf, help="add no fault after this time")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        os.chdir(stack.enter_context(tempfile.TemporaryDirectory()))
        config = configured(stack.enter_context(model_server()))
        postgres = stack.enter_context(Postgres()) if options.postgres else None
        if postgres:
            config.storage.url = postgres.new_database()
        benchmark = Benchmark(config, random.Random(options.seed), postgres)
        benchmark.run(options.faults, options.fail_fast, options.minutes)
    print(json.dumps(benchmark.report(), indent=2))
    return int(bool(benchmark.violations))


if __name__ == "__main__":
    sys.exit(main())
