"""`DocumentSearchTool`: formats, languages, keeping its index current, and embeddings."""

import contextlib
import json
import logging
import os
import re
import sqlite3
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import docx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from sgr_core.testing import call, say
from sgr_core.tools.builtin.documents import readers
from tests.support import PATIENCE, SGR, last_message, sgr, wait_until
from tests.tools.using import told, write

OTHERS = {"docs/shipping.txt": "Parcels leave on Mondays.", "docs/hours.txt": "We open at nine."}
LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"


@pytest.fixture
def search(config, runtime, model, caplog):
    caplog.set_level(logging.INFO, "sgr_core.progress")

    async def use(query, **settings):
        caplog.clear()
        config.tools["docs"] = {"base_class": "DocumentSearchTool", "paths": ["docs/"]} | settings
        config.agents["a"] = {"base_class": "ToolCallingAgent", "tools": ["docs"]}
        return await told(runtime, model, "docs", query=query)

    return use


def cited(answer):
    return re.findall(r"^\[\d+\] .* - (.*)$", answer, re.MULTILINE)


def write_pdf(path, *pages):
    def names(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    pdf = PdfWriter()
    font = names(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page, content = pdf.add_blank_page(600, 800), StreamObject()
        content.set_data(f"BT /F 12 Tf 50 700 Td ({text}) Tj ET".encode())
        page.update(names(Resources=names(Font=names(F=font))))
        page.replace_contents(content)
    pdf.write(path)


@pytest.fixture
def embedder():
    """An `/embeddings` route on loopback. To it, a puppy is like a dog and like nothing else."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
            server.keys.add(self.headers["authorization"])
            server.batches.append(texts)
            if len(server.batches) == server.hangs_at:
                server.released.wait(PATIENCE)
                return
            vectors = [[1, 0] if re.search("dog|puppy", text) else [0, 3] for text in texts]
            body = {"data": [{"index": n, "embedding": vector} for n, vector in enumerate(vectors)]}
            self.send_response(server.status)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body if server.status == 200 else list(server.keys)).encode())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.batches, server.keys, server.status = [], set(), 200
        server.hangs_at, server.released = None, threading.Event()
        server.settings = {"model": "small", "base_url": f"http://127.0.0.1:{server.server_port}/v1"}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


async def test_each_format_gives_a_source_with_its_page_or_heading(search):
    page = """<meta charset="windows-1251"><title>Shop</title><script>zebra()</script><nav>zebra</nav>
        <h1>Care</h1><p>Dust it.</p><h2>Wood</h2><p>Oil the <a href="/w">walnut</a> &amp; дуб.</p>"""
    guide = (
        "---\ntitle: Guide\n---\n# Returns\n\nAsk us.\n\n## Late refunds\n```\n# no heading\n```\nVouchers.\n"
    )
    write(OTHERS | {"docs/a/guide.md": guide, "docs/care.HTML": page.encode("cp1251")})
    write_pdf("docs/manual.pdf", "Plug it in.", "Descale it with vinegar.")
    word = docx.Document()
    word.add_heading("Prices")
    for cell, text in zip(word.add_table(1, 2).rows[0].cells, ["Kettle", "30 EUR"], strict=True):
        cell.text = text
    word.save("docs/prices.docx")
    for query, expected in {
        "mondays": "shipping.txt - docs/shipping.txt\nParcels leave on Mondays.",
        "voucher": "Returns > Late refunds - docs/a/guide.md#returns/late-refunds\n```\n# no heading\n```\nVouchers.",
        "walnut": "Care > Wood - docs/care.HTML#care/wood\nOil the walnut & дуб.",
        "vinegar": "manual.pdf, page 2 - docs/manual.pdf#page=2\nDescale it with vinegar.",
        "kettle": "Prices - docs/prices.docx#prices\nKettle | 30 EUR",
    }.items():
        assert await search(query, max_results=1) == f"[1] {expected}"
    assert await search("zebra") == "Nothing was found."


async def test_a_source_keeps_its_number_and_reaches_the_result(search, runtime, model):
    write(OTHERS)
    await search("parcels")
    model.script += [call("docs", query=query) for query in ("parcels", "nine", "mondays")] + [say("[1]")]
    result = await runtime.run("a", "go")
    assert [source.url for source in result.sources] == list(OTHERS)
    assert last_message(model).startswith("[1] shipping.txt")


async def test_a_file_saved_on_windows_gives_the_same_passages(search):
    text = "# Returns\n\nOne\nline.\n"
    write({"docs/a.md": text})
    clean = await search("line")
    write({"docs/a.md": "\ufeff" + text.replace("\n", "\r\n")})
    assert await search("line") == clean == "[1] Returns - docs/a.md#returns\nOne\nline."


@given(st.lists(st.tuples(st.sampled_from(["word ", "字", "End. ", "\n\n", "a\n"]), st.integers(1, 2000))))
def test_passages_are_short_and_lose_nothing(runs):
    text = "".join(piece * count for piece, count in runs)
    pieces = list(readers._split(text))
    assert all(0 < len(piece) <= readers.PASSAGE_CHARS for piece in pieces)
    assert "".join("".join(pieces).split()) == "".join(text.split())


LANGUAGES = [  # a query, the text that it should find, and another text
    ("возврат товара", "Возвраты товаров оформляет склад.", "Доставка занимает неделю."),
    ("怎么退款", "退款将在七天内处理。", "我们每天九点开门。"),
    ("返品の方法", "商品の返品は無料です。", "配送は月曜日です。"),
    ("환불", "환불은 일주일 걸립니다.", "배송은 무료입니다."),
    ("คืนเงิน", "เราจะคืนเงินภายในเจ็ดวัน", "ร้านเปิดเก้าโมงเช้า"),
    ("ضمان", "مدة الضَّمَان سنتان.", "التوصيل مجاني."),
    ("किताब", "किताबें मुफ़्त भेजी जाती हैं।", "दुकान नौ बजे खुलती है।"),
    ("Versicherung", "Die Reisegepäckversicherung zahlt.", "Wir liefern montags."),
    ("ΕΓΓΥΗΣΗ", "Οι εγγυήσεις ισχύουν.", "Ανοίγουμε στις εννέα."),
    ("kitap", "KİTAPLARINIZI geri alıyoruz.", "Dokuzda açılır."),
    ("hoan tien", "Chúng tôi hoàn tiền ngay.", "Cửa hàng mở lúc chín giờ."),
]


async def test_any_language_is_found_in_other_forms_of_its_words(search):
    for number, (_, wanted, other) in enumerate(LANGUAGES):
        write({f"docs/{number}.txt": wanted, f"docs/other/{number}.txt": other})
    for number, (query, _, _) in enumerate(LANGUAGES):
        assert cited(await search(query))[:1] == [f"docs/{number}.txt"], query


async def test_a_query_is_only_text(search):
    write(OTHERS)
    for query in ('"parcels', "NOT parcels", "terms: parcels*) OR (", "parcels\0'; --"):
        assert cited(await search(query)) == ["docs/shipping.txt"]
    assert await search("?!") == "Nothing was found."
    assert "wrong arguments" in await search("a" * 3000)


async def test_only_changed_files_are_indexed_again(search, caplog):
    write(OTHERS | {"docs/pets.txt": "No cats."})
    await search("cats")
    assert caplog.messages[-1] == "docs: 3 of 3 files indexed"
    await search("cats")
    assert caplog.messages == []
    before = Path("docs/pets.txt").stat()
    write({"docs/pets.txt": "No dogs."})
    os.utime("docs/pets.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    Path("docs/hours.txt").unlink()
    assert cited(await search("dogs cats nine")) == ["docs/pets.txt"]
    assert caplog.messages[-1] == "docs: 1 of 1 files indexed"
    assert await search("cats nine") == "Nothing was found."


async def test_progress_reaches_those_who_follow_the_run(search, runtime, model):
    write(OTHERS)
    await search("cats")
    write({"docs/pets.txt": "No cats."})
    model.script += [call("docs", query="cats"), say("No.")]
    run = await runtime.start("a", "go")
    texts = [event.text async for event in run.events() if event.type == "tool_progress"]
    assert texts == ["docs: 0 of 1 files indexed", "docs: 1 of 1 files indexed"]


async def test_refresh_seconds_spares_the_look_for_changes(search, runtime, model):
    write(OTHERS)
    await search("cats", refresh_seconds=1000)
    write({"docs/pets.txt": "No cats."})
    assert await told(runtime, model, "docs", query="cats") == "Nothing was found."


async def test_each_file_that_cannot_be_read_is_named(search, caplog):
    write(OTHERS | {"docs/bad.pdf": "no", "docs/bad.docx": "no", "docs/old.doc": "no", "docs/logo.png": "no"})
    write({"docs/latin.txt": "é".encode("latin-1"), "docs/.env": "zebra", "outside.md": "zebra"})
    write_pdf("docs/scan.pdf", "")
    os.mkfifo("docs/pipe.txt")
    Path("docs/link.md").symlink_to("../outside.md")
    answer = await search("parcels zebra")
    assert cited(answer) == ["docs/shipping.txt"] and "could not be read: docs/bad.docx" in answer
    reasons = dict(re.findall("docs/(.*) could not be read: (.*)", caplog.text))
    assert " ".join(reasons) == "bad.docx bad.pdf latin.txt link.md old.doc pipe.txt scan.pdf"
    assert "UTF-8" in reasons["latin.txt"] and "OCR" in reasons["scan.pdf"]
    write({"docs/latin.txt": "zebra"})
    assert cited(await search("zebra")) == ["docs/latin.txt"]


async def test_a_missing_folder_or_a_damaged_index_is_an_error(search, project):
    assert "docs in `paths` does not exist" in await search("a")
    project(agents_yaml="agents:\n  a: {tools: [document_search: {paths: [docs]}]}\n")
    assert "agents.yaml:2: docs in `paths` does not exist" in sgr("check").stdout
    write(OTHERS)
    await search("a")
    (index,) = Path(".sgr/documents").glob("*.db")
    index.write_text("damaged" * 100)
    assert "delete it" in await search("a")
    index.unlink()
    assert cited(await search("nine")) == ["docs/hours.txt"]


def start_search(project, model, query, **settings):
    """Start `sgr run` in a process of its own, whose stderr can be read."""
    tool = json.dumps({"paths": ["docs"]} | settings)
    if not Path("agents.yaml").exists():
        project(
            agents_yaml=f"agents:\n  a: {{base_class: ToolCallingAgent, tools: [document_search: {tool}]}}\n"
        )

    def reply(request):
        last = request["messages"][-1]
        return say(last["content"]) if last["role"] == "tool" else call("document_search", query=query)

    model.script[:] = [reply]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    return subprocess.Popen([*SGR, "run", "a", "go"], text=True, **pipes)


def write_many(count):
    filler = " ".join(f"word{n}" for n in range(400))
    write({f"docs/{n:04}.md": f"{filler} item{n}" for n in range(count)})


def test_indexing_goes_on_after_a_kill(project, model):
    def stored_files():
        for index in Path(".sgr/documents").glob("*.db"):
            with (
                contextlib.closing(sqlite3.connect(index)) as db,
                contextlib.suppress(sqlite3.OperationalError),
            ):
                return db.execute("SELECT count(*) FROM files").fetchone()[0]
        return 0

    write_many(1500)
    with start_search(project, model, "item1499 item7") as process:
        wait_until(stored_files)
        process.kill()
    left = 1500 - stored_files()
    assert 0 < left < 1500
    answer, progress = start_search(project, model, "item1499 item7").communicate(timeout=PATIENCE)
    assert {"docs/1499.md", "docs/0007.md"} <= set(cited(answer))
    assert f"docs: {left} of {left} files indexed" in progress


def test_processes_share_an_index_and_its_work(project, model, embedder):
    write_many(100)
    processes = [start_search(project, model, "item42", embeddings=embedder.settings) for _ in range(3)]
    outputs = [process.communicate(timeout=PATIENCE) for process in processes]
    assert [cited(answer)[:1] for answer, _ in outputs] == [["docs/0042.md"]] * 3, outputs
    assert sum("100 of 100 files indexed" in progress for _, progress in outputs) == 1
    texts = [text for batch in embedder.batches for text in batch if text != "item42"]
    assert len(texts) == len(set(texts)) > 100


def test_embedding_goes_on_after_a_kill(project, model, embedder):
    write({f"docs/{n}.txt": f"Rule {n}." for n in range(50)} | {"docs/pets.txt": "No dogs."})
    embedder.hangs_at = 2
    with start_search(project, model, "puppy", embeddings=embedder.settings) as process:
        wait_until(lambda: len(embedder.batches) == 2)
        process.kill()
    answer, _ = start_search(project, model, "puppy").communicate(timeout=PATIENCE)
    assert cited(answer)[0] == "docs/pets.txt"
    assert [len(batch) for batch in embedder.batches] == [32, 19, 19, 1]


async def test_with_embeddings_both_meaning_and_words_count(search, embedder, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai-only")
    write(OTHERS | {"docs/pets.md": "# Pets\nNo dogs.\n# Fees\nNone."})
    assert await search("puppy") == "Nothing was found."
    assert cited(await search("puppy", embeddings=embedder.settings))[0] == "docs/pets.md#pets"
    assert cited(await search("nine", embeddings=embedder.settings))[0] == "docs/hours.txt"
    write({"docs/pets.md": "# Pets\nNo dogs.\n# Fees\nA dog costs 5."})
    found = cited(await search("puppy", embeddings=embedder.settings, max_results=2))
    assert sorted(found) == ["docs/pets.md#fees", "docs/pets.md#pets"]
    assert embedder.batches[-2:] == [["Fees\nA dog costs 5."], ["puppy"]]
    assert embedder.keys == {"Bearer none"}


async def test_a_failing_endpoint_is_an_error_without_the_key(search, embedder):
    write(OTHERS)
    settings, embedder.status = embedder.settings | {"api_key": "the-key"}, 401
    answer = await search("nine", embeddings=settings)
    assert answer.startswith("Error: the embedding model small failed") and "401" in answer
    assert "the-key" not in answer and embedder.keys == {"Bearer the-key"}
    embedder.status = 200
    assert cited(await search("nine", embeddings=settings))[0] == "docs/hours.txt"


async def test_a_local_model_finds_other_words(search):
    from huggingface_hub import hf_hub_download

    try:
        for file in ("onnx/model.onnx", "tokenizer.json"):
            folder = Path(hf_hub_download(LOCAL_MODEL, file)).parent
    except OSError:
        pytest.skip(f"{LOCAL_MODEL} cannot be downloaded from Hugging Face")
    write(OTHERS | {"docs/a.txt": "Dogs are welcome.", "docs/long.txt": "字" * 1500})
    for name in (LOCAL_MODEL, folder):
        assert cited(await search("bring my puppy?", embeddings=f"local:{name}"))[0] == "docs/a.txt"
    assert "could not be loaded" in await search("puppy", embeddings="local:docs")
