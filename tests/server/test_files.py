"""Attaching files through the HTTP APIs, and downloading them."""

import base64
import io
import json

import pypdf
import pytest

from sgr_core.testing import call, say
from tests.server.serving import key

RUN, CHAT, AG_UI = "/agents/shop/run", "/v1/chat/completions", "/agents/shop/ag-ui"
PNG, NOTES = b"\x89PNG\r\n\x1a\n picture", "Größe: 42\n".encode()


def encoded(data):
    return base64.b64encode(data).decode()


def chat(*parts, before=()):
    message = {"role": "user", "content": [{"type": "text", "text": "Read"}, *parts]}
    return {"model": "shop", "messages": [*before, message]}


async def test_files_reach_the_model_and_come_back_to_those_who_may_see_the_run(http, model, keys):
    model.script += [say("Seen.")]
    files = [{"name": "a photo.png", "data": encoded(PNG)}, {"name": "notes.txt", "data": encoded(NOTES)}]
    await http.post(RUN, json={"prompt": "Read", "files": files, "run_id": "r"}, headers=key("acme"))
    sent = json.dumps(model.requests[0]["messages"][-1], ensure_ascii=False)
    assert f"data:image/png;base64,{encoded(PNG)}" in sent and "Größe: 42" in sent

    listed = (await http.get("/runs/r/attachments", headers=key("acme"))).json()["data"]
    assert [(each["name"], each["size"]) for each in listed] == [("a photo.png", 16), ("notes.txt", 12)]
    for who in ("acme", "viewer"):
        got = [await http.get(f"/runs/acme:r/attachments/{index}", headers=key(who)) for index in range(3)]
        assert [got[0].content, got[1].content, got[2].status_code] == [PNG, NOTES, 404]
    assert got[0].headers["content-type"] == "image/png"
    assert got[0].headers["content-disposition"] == "attachment; filename*=UTF-8''a%20photo.png"
    assert (await http.get("/runs/acme:r/attachments/0", headers=key("zeta"))).status_code == 404


async def test_a_chats_text_file_is_given_as_text_and_a_web_address_is_passed_on(http, model):
    model.script += [say("Seen.")]
    notes = {"type": "file", "file": {"filename": "notes.txt", "file_data": encoded(NOTES)}}
    image = {"type": "image_url", "image_url": {"url": f"{model.url}/a.png"}}
    run_id = (await http.post(CHAT, json=chat(notes, image))).json()["id"]
    [request] = model.requests
    *_, text, address = request["messages"][-1]["content"]
    assert "Größe: 42" in text["text"] and address == image
    assert (await http.get(f"/runs/{run_id}/attachments/1")).status_code == 404


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (RUN, {"prompt": "Read", "files": ["own.txt"]}),
        (RUN, {"prompt": "Read", "files": [{"name": "own.txt", "data": "own.txt"}]}),
        (RUN, {"prompt": "Read", "files": [{"name": "a.zip", "data": encoded(b"PK\0\xff")}]}),
        (CHAT, chat({"type": "image_url", "image_url": {"url": "file:own.txt"}})),
        (CHAT, chat({"type": "image_url", "image_url": "own.txt"})),
        (CHAT, chat({"type": "file", "file": {"file_data": "own.txt"}})),
        (CHAT, chat({"type": "file", "file": {"file_id": "file-1"}})),
    ],
)
async def test_a_path_an_id_or_an_unknown_kind_of_file_is_refused(http, model, folder, path, body):
    (folder / "own.txt").write_text("the server's")
    assert (await http.post(path, json=body)).status_code in (400, 422) and not model.requests


async def test_a_file_in_reply_to_a_question_is_not_dropped(http, model):
    model.script += [call("clarification", questions=["A photo?"]), say("Seen.")]
    first = (await http.post(CHAT, json=chat())).json()
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{encoded(PNG)}"}}
    by_id = await http.post(CHAT, json=chat(image) | {"model": first["id"]})
    assert by_id.status_code == 400 and "only text" in by_id.text
    await http.post(CHAT, json=chat(image, before=[*chat()["messages"], first["choices"][0]["message"]]))
    assert image in model.requests[-1]["messages"][-1]["content"]


def in_responses(name, kind, data):
    url = f"data:{kind};base64,{encoded(data)}"
    if kind == "image/png":
        return {"type": "input_image", "image_url": url}
    return {"type": "input_file", "filename": name, "file_data": url}


def in_ag_ui(name, kind, data):
    source = {"type": "data", "value": encoded(data), "mimeType": kind}
    return {"type": "image" if kind == "image/png" else "document", "source": source}


@pytest.mark.parametrize(
    ("path", "field", "part"), [("/v1/responses", "input", in_responses), (AG_UI, "messages", in_ag_ui)]
)
async def test_responses_and_ag_ui_take_an_image_a_pdf_and_text(http, model, path, field, part):
    model.script += [say("Seen.")]
    pypdf.PdfWriter().write(pdf := io.BytesIO())
    files = [
        ("a.png", "image/png", PNG),
        ("a.pdf", "application/pdf", pdf.getvalue()),
        ("a.txt", "text/plain", NOTES),
    ]
    message = {"role": "user", "content": [part(*file) for file in files]}
    reply = await http.post(path, json={"model": "shop", "threadId": "t", "runId": "r", field: [message]})
    sent = json.dumps(model.requests[0]["messages"][-1], ensure_ascii=False)
    assert "Seen." in reply.text and encoded(PNG) in sent and "Größe: 42" in sent
    stored = await http.get(f"/runs/{reply.headers['x-run-id']}/attachments/1")
    assert stored.content == pdf.getvalue()
