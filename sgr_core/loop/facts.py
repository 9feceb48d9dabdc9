"""Choosing which of an owner's facts a run's model is shown."""

import math
from collections import Counter

from sgr_core import events as ev
from sgr_core._text import text_of
from sgr_core.loop.run import Run
from sgr_core.tools.search import words_of


async def recall_facts(run: Run) -> None:
    """Record the facts for an agent that has `memory.facts`, once in a run."""
    started, settings, store = run.state.started, run.config.memory, run.services.facts
    if settings.facts and store and started.resource_id and run.state.facts is None:
        question = text_of(started.messages[-1].get("content"))
        saved = [fact.text for fact in await store.of(started.resource_id)]
        run.record(ev.FactsRecalled(facts=most_relevant(saved, question, settings.fact_chars)))


def most_relevant(facts: list[str], question: str, budget: int) -> list[str]:
    """Fill `budget` characters: first with the facts that share rare words with the question, then with the newest.

    `facts` come newest first, and are returned oldest first, so that a correction follows what it corrects.
    """
    asked = words_of(question[:10_000])
    shared = {fact: asked & words_of(fact) for fact in facts}
    frequency = Counter(word for words in shared.values() for word in words)

    def score(fact: str) -> float:
        return sum(math.log(len(facts) / frequency[word]) for word in shared[fact])

    chosen = set()
    for fact in sorted(facts, key=score, reverse=True):
        if len(fact) <= budget:
            budget -= len(fact)
            chosen.add(fact)
    return [fact for fact in reversed(facts) if fact in chosen]
