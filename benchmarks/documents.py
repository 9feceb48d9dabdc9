"""DocumentSearchTool beside bm25s: how often each finds the right paragraph, and what it costs.

    uv run --with bm25s --with pystemmer benchmarks/documents.py recall XQUAD_FILE LANGUAGE [EMBEDDINGS]
    uv run --with bm25s --with pystemmer benchmarks/documents.py scale XQUAD_FILE DOCUMENTS ENGINE

XQUAD_FILE is a file of XQuAD (github.com/google-deepmind/xquad), or a JSON list of {"text", "questions"} in its
order. LANGUAGE is the name of bm25s's Snowball stemmer, such as english, or none. ENGINE is bm25s, full-text, or a
value of `embeddings`. Settings were chosen on the questions of every second article, which are marked "tuning".
"""

import asyncio
import json
import random
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

PARAGRAPHS_PER_ARTICLE = 5


def load(file):
    data = json.loads(Path(file).read_bytes())
    if isinstance(data, list):
        return data
    paragraphs = [paragraph for article in data["data"] for paragraph in article["paragraphs"]]
    return [{"text": p["context"], "questions": [qa["question"] for qa in p["qas"]]} for p in paragraphs]


def write(texts, folder):
    """Write each text to a file whose name says nothing about it. Return each file's number by its name."""
    (folder / "docs").mkdir()
    names = {f"docs/d{number:06}.txt": number for number in range(len(texts))}
    for name, text in zip(names, texts, strict=True):
        (folder / name).write_text(text, "utf-8")
    return names


def ours(folder, names, embeddings=None, **settings):
    """Return a function from a question to the numbers of the files that the tool cites."""
    from sgr_core import AgentContext, Config
    from sgr_core.tools import DocumentSearchTool
    from sgr_core.tools.project_files import ProjectFiles

    settings |= {"paths": ["docs"], "index_dir": "index", "embeddings": embeddings}
    (tool,) = DocumentSearchTool(base_dir=folder, project_files=ProjectFiles(Config()), **settings).tools()

    def search(question):
        asyncio.run(tool(question, context := AgentContext()))
        return [names[url] for url in context.sources]

    return search


def rival(folder, names, language):
    import bm25s
    import Stemmer
    from bm25s import stopwords

    stemmer = None if language == "none" else Stemmer.Stemmer(language)
    ignored = getattr(
        stopwords, "STOPWORDS_EN" if language == "english" else f"STOPWORDS_{language.upper()}", []
    )

    def tokenize(texts):
        return bm25s.tokenize(texts, stopwords=list(ignored), stemmer=stemmer, show_progress=False)

    index = bm25s.BM25()
    index.index(tokenize([(folder / name).read_text("utf-8") for name in names]), show_progress=False)
    return lambda question: index.retrieve(tokenize([question]), k=5, show_progress=False)[0][0].tolist()


def recall(folder, file, language, embeddings=None):
    paragraphs = load(file)
    names = write([paragraph["text"] for paragraph in paragraphs], folder)
    engines = {"bm25s": rival(folder, names, language), "full-text": ours(folder, names)}
    if embeddings:
        engines["hybrid"] = ours(folder, names, embeddings)
    for engine, search in engines.items():
        hits = {"tuning": [], "held out": []}
        for number, paragraph in enumerate(paragraphs):
            part = "held out" if number // PARAGRAPHS_PER_ARTICLE % 2 else "tuning"
            for found in map(search, paragraph["questions"]):
                hits[part].append((number in found[:1], number in found[:5]))
        for part, rows in (hits | {"all": hits["tuning"] + hits["held out"]}).items():
            at_1, at_5 = (sum(column) / len(rows) for column in zip(*rows, strict=True))
            print(f"{engine:10}{part:9}{len(rows):5} questions   recall at 1: {at_1:.3f}   at 5: {at_5:.3f}")


def scale(folder, file, count, engine):
    """Each document is six sentences drawn from the whole file, about as long as one of its paragraphs."""
    paragraphs, chance = load(file), random.Random(0)
    sentences = [sentence for paragraph in paragraphs for sentence in paragraph["text"].split(". ")]
    names = write([". ".join(chance.sample(sentences, 6)) for _ in range(int(count))], folder)
    questions = chance.sample([question for p in paragraphs for question in p["questions"]], 100)
    embeddings = None if engine == "full-text" else engine
    if engine == "bm25s":
        import bm25s  # noqa: F401 (importing is not timed)
    else:
        import sgr_core.tools  # noqa: F401

    started, cpu = time.perf_counter(), time.process_time()
    search = rival(folder, names, "english") if engine == "bm25s" else ours(folder, names, embeddings)
    search(questions[0])
    figures = {"indexing s": time.perf_counter() - started, "indexing CPU s": time.process_time() - cpu}
    figures |= median_times(search, questions, "query")
    figures["peak MB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    if engine != "bm25s":
        figures |= median_times(ours(folder, names, embeddings, refresh_seconds=1e9), questions, "no refresh")
        figures["disk MB"] = sum(path.stat().st_size for path in (folder / "index").iterdir()) / 2**20
    print(engine, count, json.dumps({name: round(value, 2) for name, value in figures.items()}))


def median_times(search, questions, label):
    wall, cpu = [], []
    for question in questions:
        started = time.perf_counter(), time.process_time()
        search(question)
        wall.append(time.perf_counter() - started[0])
        cpu.append(time.process_time() - started[1])
    return {f"{label} ms": statistics.median(wall) * 1000, f"{label} CPU ms": statistics.median(cpu) * 1000}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"recall": recall, "scale": scale}[sys.argv[1]](Path(scratch), *sys.argv[2:])
