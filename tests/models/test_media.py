"""Images and PDFs reach the model. A model without them gets a PDF's text, and is told what it cannot see."""

import json
from pathlib import Path

import pytest

from sgr_core import File, Image
from sgr_core.testing import call, error, say, together
from tests.tools.test_documents import write_pdf

PICTURE = Image("data:image/png;base64,iVBORw0KGgoAAAANSUhEUg==")


def sent(model):
    return json.dumps(model.requests[-1]["messages"])


@pytest.fixture(autouse=True)
def agent(folder, config):
    def look():
        return [PICTURE, File.from_path("paper.pdf")]

    write_pdf(Path("paper.pdf"), "First page", "Second page")
    config.agents["a"] = {"base_class": "ToolCallingAgent", "tools": [look]}
    return config.agents["a"]


@pytest.mark.parametrize("takes_pdf", [True, False])
async def test_a_pdf_goes_as_a_file_or_as_its_text(runtime, agent, model, takes_pdf):
    agent.llm = {"quirks": {"pdf": takes_pdf}}
    model.script += [call("look"), say("DONE")]
    await runtime.run("a", "Read.", files=["paper.pdf"])
    counts = sent(model).count("data:application/pdf"), sent(model).count("[Page 2]\\nSecond page")
    assert counts == ((2, 0) if takes_pdf else (0, 2))


async def test_on_chat_the_results_images_follow_all_the_results(runtime, model):
    model.script += [together(call("look"), call("look")), say("DONE")]
    await runtime.run("a", "Go.")
    *_, first, second, images = model.requests[-1]["messages"]
    assert [type(first["content"]), second["role"], images["role"]] == [str, "tool", "user"]
    assert json.dumps(images).count(PICTURE.url) == 2


@pytest.mark.parametrize(("pages", "why"), [([""], "as in a scan"), (None, "cannot be read")])
async def test_a_pdf_without_text_is_said_to_the_model_and_the_user(runtime, model, caplog, pages, why):
    if pages:
        write_pdf(Path("paper.pdf"), *pages)
    else:
        Path("paper.pdf").write_bytes(b"%PDF-1.4 \xff")
    model.script.append(say("DONE"))
    await runtime.run("a", "Read.", files=["paper.pdf"])
    assert "paper.pdf is attached, but you cannot see it" in sent(model) and why in sent(model)
    assert "paper.pdf was not sent to scripted" in caplog.text


async def test_a_model_that_refuses_images_gets_a_note(runtime, model, caplog):
    model.script.append(
        lambda body: (
            error(400, "This model does not support image input") if "image_url" in str(body) else say("DONE")
        )
    )
    assert (await runtime.run("a", "Look.", files=[PICTURE])).answer == "DONE"
    assert "An image is attached, but you cannot see it" in sent(model)
    assert "An image was not sent" in caplog.text and "images: false" in caplog.text


async def test_a_text_file_in_a_percent_encoded_url_is_read(runtime, model):
    model.script.append(say("DONE"))
    part = {"type": "file", "file": {"file_data": "data:text/plain,one%20two", "filename": "a.txt"}}
    await runtime.run("a", messages=[{"role": "user", "content": [part]}])
    assert "[Attached file: a.txt]\\none two" in sent(model)
