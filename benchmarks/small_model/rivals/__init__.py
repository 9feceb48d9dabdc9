"""Each rival answers one question in a process of its own, at temperature 0.

python -m rivals.NAME BASE_URL DOMAIN QUESTION
"""

import importlib
import json
import sys

BASE_URL, DOMAIN, QUESTION = sys.argv[1:]
TOOLS = importlib.import_module(f"domains.{DOMAIN}").TOOLS


def report(answer):
    print("\n" + json.dumps(answer), flush=True)
