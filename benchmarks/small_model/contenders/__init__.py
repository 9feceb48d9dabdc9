"""Each contender answers one question in a process of its own, with its default prompts, at temperature 0.

python -m contenders.NAME BASE_URL DOMAIN QUESTION [OPTION...]
"""

import importlib
import json
import sys

BASE_URL, DOMAIN, QUESTION, *OPTIONS = sys.argv[1:]
TOOLS = importlib.import_module(f"domains.{DOMAIN}").TOOLS


def report(answer):
    print("\n" + json.dumps(answer), flush=True)
