"""The OpenAI-compatible routes, through the official client."""

import asyncio
import json
from dataclasses import replace

import openai
import pytest

from sgr_core import AgentContext, AgentDefinition, BaseStreamingGenerator, Stop
from sgr_core.server import create_app
from sgr_core.testing import Reply, call, error, say
from tests.server.serving import frames
from tests.support import STRATEGIES, eventually

ASK = [{"role": "user", "content": "Where is A17?"}]
ANSWER = 'It "has" shipped,\nвчера 📦, and should be with you by Friday.'
TITLE = "### Task:\nGenerate a title.\n<chat_history>\nUSER: refund A17, ann@example.com\n</chat_history>"


async def streamed(client, messages=ASK, **more):
    """The chunks, and what the client's accumulator makes of them."""
    async with client.chat.completions.stream(model="shop", messages=messages, **more) as stream:
        chunks = [event.chunk async for event in stream if event.type == "chunk"]
        return chunks, await stream.get_final_completion()


def contents(chunks):
    return [choice.delta.content for chunk in chunks for choice in chunk.choices if choice.delta.content]


async def test_agents_are_listed_as_models(client):
    assert [model.id async for model in client.models.list()] == ["shop"]
    assert (await client.models.retrieve("shop")).description == "Helps with orders."
    with pytest.raises(openai.NotFoundError, match="did you mean 'shop'"):
        await client.chat.completions.create(model="shopp", messages=ASK)


async def test_a_completion_has_the_answer_the_steps_and_the_true_usage(client, model, runtime):
    model.script += [call("lookup", order="A17"), say(ANSWER)]
    done = await client.chat.completions.create(model="shop", messages=ASK, temperature=0.9)
    (choice,) = done.choices
    assert (choice.message.content, choice.finish_reason, choice.message.tool_calls) == (ANSWER, "stop", None)
    assert 'call: lookup(order="A17")\nresult: lookup: A17 has shipped' in choice.message.reasoning_content
    assert (done.usage.prompt_tokens, done.usage.total_tokens, done.model) == (200, 240, "shop")
    assert model.requests[0]["temperature"] == 0.9
    assert (await runtime.result(done.id)).answer == ANSWER


@pytest.mark.parametrize("strategy", [name for name in STRATEGIES if "Research" not in name])
async def test_a_stream_has_the_answer_once_and_no_tool_call(client, model, config, strategy):
    config.agents["shop"].base_class = strategy
    model.script += [call("lookup", order="A17"), replace(say(ANSWER), pace=0.002)]
    chunks, done = await streamed(client, stream_options={"include_usage": True})
    assert done.choices[0].message.content == ANSWER
    assert "A17 has shipped" in done.choices[0].message.reasoning_content
    assert not any(choice.delta.tool_calls for chunk in chunks for choice in chunk.choices)
    assert [c.finish_reason for chunk in chunks for c in chunk.choices if c.finish_reason] == ["stop"]
    assert [(chunk.choices, chunk.usage.total_tokens) for chunk in chunks if chunk.usage] == [
        ([], 120 * len(model.requests))
    ]


def half_written(**more):
    """An SGR step whose JSON stops in the middle of the answer."""
    step = '{"reasoning": "Easy.", "action": {"tool": "final_answer", "args": {"answer": "It has shi'
    frame = "data: " + json.dumps({"choices": [{"index": 0, "delta": {"content": step}}]}) + "\n\n"
    return Reply(frames=[frame], **more)


async def test_the_answer_arrives_while_the_model_is_still_writing(client, model):
    model.script += [half_written(pace=600)]
    async with await client.chat.completions.create(model="shop", messages=ASK, stream=True) as stream:
        assert await anext(c.choices[0].delta.content async for c in stream if contents([c])) == "It has shi"


async def test_a_fault_after_the_first_token_ends_the_stream_but_not_the_run(client, model, runtime):
    model.script += [half_written(cut=True, pace=0.05), say("Tomorrow.")]
    with pytest.raises(openai.APIError, match="broke off") as raised:
        await streamed(client)
    assert (await runtime.resume(raised.value.body["run_id"])).answer == "Tomorrow."


async def test_a_stalled_reader_is_spared_the_backlog_and_still_gets_the_whole_answer(
    runtime, model, shop, monkeypatch
):
    monkeypatch.setattr("sgr_core.runtime.live_run.MAX_BACKLOG", 5)
    model.script += [replace(say(answer := "word " * 200), pace=0.002)]
    body, sent, reads = json.dumps({"model": "shop", "messages": ASK, "stream": True}), [], asyncio.Event()
    incoming = asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": body.encode()})

    async def send(message):  # it stands for a socket whose buffers are full
        sent.append(message.get("body", b"").decode())
        if '"content":"w' in sent[-1]:
            await reads.wait()

    headers = [(b"host", b"localhost"), (b"content-type", b"application/json"), (b"idempotency-key", b"r")]
    scope = {
        "type": "http",
        "method": "POST",
        "path": "/v1/chat/completions",
        "query_string": b"",
        "headers": headers,
    }
    async with (app := create_app(runtime)).router.lifespan_context(app):
        replying = asyncio.create_task(app(scope, incoming.get, send))
        await eventually(lambda: model.requests)
        assert (await runtime.resume("r")).answer == answer and not replying.done()
        reads.set()
        await replying
    pieces = [frame["data"]["choices"][0]["delta"].get("content") for frame in frames("".join(sent))[:-1]]
    assert "".join(filter(None, pieces)) == answer and len(list(filter(None, pieces))) <= 7


def hush(text):
    return text.replace("Friday", "***").replace("ann@example.com", "***")


async def test_with_processors_nothing_is_sent_before_they_have_seen_it(client, model, config):
    config.agents["shop"].processors = [hush]
    model.script += [half_written(cut=True, pace=0.05), replace(say(ANSWER), pace=0.002)]
    chunks, _ = await streamed(client)
    assert contents(chunks) == [hush(ANSWER)]
    assert "Friday" not in str(chunks)


async def test_a_typed_answer_is_held_back_until_it_is_valid(client, model, config):
    config.agents["shop"].output = {"type": "object", "properties": {"days": {"type": "integer"}}}
    model.script += [say({"days": "soon"}), say({"days": 2})]
    chunks, _ = await streamed(client)
    assert [json.loads(piece) for piece in contents(chunks)] == [{"days": 2}]


async def test_a_failed_run_is_an_error_that_the_client_does_not_retry(client, model, runtime):
    model.script += [call("lookup", order="A17"), error(401, "bad key")]
    with pytest.raises(openai.InternalServerError, match="bad key") as raised:
        await client.chat.completions.create(model="shop", messages=ASK)
    (run,) = await runtime.list_runs()
    assert raised.value.response.headers["x-should-retry"] == "false"
    assert raised.value.body["run_id"] == raised.value.response.headers["x-run-id"] == run.run_id


async def test_a_failed_stream_raises_with_the_run_id(client, model, runtime):
    model.script += [error(401, "bad key")]
    with pytest.raises(openai.APIError, match="bad key") as raised:
        await streamed(client)
    assert [run.run_id for run in await runtime.list_runs()] == [raised.value.body["run_id"]]


async def test_input_that_a_processor_stops_is_the_clients_error(client, config):
    def stop(text):
        raise Stop("not about orders")

    config.agents["shop"].processors = [stop]
    with pytest.raises(openai.UnprocessableEntityError, match="not about orders"):
        await client.chat.completions.create(model="shop", messages=ASK)
    with pytest.raises(openai.APIError, match="not about orders"):
        await streamed(client)


async def test_a_cancelled_run_is_an_error(client, model, shop, runtime):
    model.script += [call("slow")]
    asking = asyncio.create_task(client.chat.completions.create(model="shop", messages=ASK))
    await eventually(lambda: shop.entered)
    await runtime.cancel((await runtime.list_runs())[0].run_id)
    with pytest.raises(openai.ConflictError, match="cancelled"):
        await asking
    assert len(await runtime.list_runs()) == 1


async def test_a_missing_key_is_named_and_starts_nothing(client, config, runtime, folder):
    (folder / "agents.yaml").write_text("agents: {shop: {llm: {api_key: '${NO_SUCH_KEY}'}}}")
    config.definitions_from_yaml("agents.yaml")
    with pytest.raises(openai.InternalServerError, match="NO_SUCH"):
        await client.chat.completions.create(model="shop", messages=ASK)
    assert await runtime.list_runs() == []


async def test_a_long_tool_gets_keep_alives(http, model, shop, config):
    config.server.keep_alive_seconds = 0.02
    model.script += [call("slow"), say("Done.")]
    body, seen = {"model": "shop", "messages": ASK, "stream": True}, ""
    async with http.stream("POST", "/v1/chat/completions", json=body) as reply:
        async for text in reply.aiter_text():
            seen += text
            if seen.partition("call: slow")[2].count(": keep-alive\n\n") >= 2:
                shop.gate.set()
    assert [frame["data"] for frame in frames(seen)][-1] == "[DONE]" and "Done." in seen


async def test_content_parts_reach_the_model_as_they_were_sent(client, model):
    model.script += [say("A cat.")]
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA", "detail": "low"}}
    parts = [{"type": "text", "text": "What is this?"}, image]
    await client.chat.completions.create(model="shop", messages=[{"role": "user", "content": parts}])
    assert model.requests[0]["messages"][-1]["content"][:2] == parts


async def test_a_reply_can_be_sent_back_whole(client, model):
    model.script += [call("lookup", order="A17"), say("Shipped."), say("Friday.")]
    _, done = await streamed(client)
    history = [*ASK, done.choices[0].message.model_dump(), {"role": "user", "content": "When?"}]
    await client.chat.completions.create(model="shop", messages=history)
    assert "reasoning_content" not in str(model.requests[-1])
    assert "Shipped." in str(model.requests[-1])


async def test_an_idempotency_key_repeats_the_reply_and_not_the_run(client, model):
    model.script += [say("Once.")]
    named = {"extra_headers": {"Idempotency-Key": "job-1"}}
    first = await client.chat.completions.create(model="shop", messages=ASK, **named)
    _, again = await streamed(client, **named)
    assert (first.id, again.id, again.choices[0].message.content) == ("job-1", "job-1", "Once.")
    assert len(model.requests) == 1


async def test_sources_come_as_citations(client, model, config):
    def read(context: AgentContext) -> str:
        """Read the page."""
        return str(context.add_source("https://example.com/a", title="Tracking"))

    config.agents["shop"].tools = [read]
    model.script += [call("read"), say("Shipped [1].")] * 2
    for done in (
        await client.chat.completions.create(model="shop", messages=ASK),
        (await streamed(client))[1],
    ):
        (cited,) = (each.url_citation for each in done.choices[0].message.annotations)
        assert (cited.url, cited.title, cited.start_index) == ("https://example.com/a", "Tracking", 8)


async def test_open_webui_gets_blocks_that_the_model_never_sees_again(client, model, config):
    config.agents["shop"].execution.streaming_generator = "open_webui"
    model.script += [call("lookup", order="A17"), say("Shipped."), say("Friday.")]
    _, done = await streamed(client)
    shown = done.choices[0].message.content
    assert '<details type="tool_calls" done="true"' in shown and shown.endswith("</details>\n\nShipped.")
    await streamed(
        client, [*ASK, {"role": "assistant", "content": shown}, {"role": "user", "content": "When?"}]
    )
    assert "details" not in str(model.requests[-1]) and "Shipped." in str(model.requests[-1])


@pytest.mark.parametrize("generator", ["open_webui", "openai"])
async def test_a_title_request_is_one_plain_call(client, model, config, runtime, generator):
    config.agents["shop"].execution.streaming_generator = generator
    config.agents["shop"].processors = [hush]
    model.script += [Reply(text='{"title": "Refund"}')]
    done = await client.chat.completions.create(model="shop", messages=[{"role": "user", "content": TITLE}])
    assert (done.choices[0].message.content, done.usage.total_tokens) == ('{"title": "Refund"}', 120)
    (request,) = model.requests
    assert request["messages"] == [{"role": "user", "content": hush(TITLE)}]
    assert not {"tools", "response_format"} & request.keys()
    assert await runtime.list_runs() == []


async def test_an_edited_title_template_is_known_by_its_header_and_falls_back(client, model, config):
    config.agents["shop"].execution.streaming_generator = "open_webui"
    config.agents["shop"].llm.fallbacks = ["spare"]
    config.llm = {**model.llm, "max_retries": 1, "retry_delay": 0.01}
    model.script += [error(500), error(500), error(429), Reply(text="Orders")]
    task = {"X-OpenWebUI-Task": "title_generation"}
    done = await client.chat.completions.create(model="shop", messages=ASK, extra_headers=task)
    assert (done.choices[0].message.content, model.requests[-1]["model"]) == ("Orders", "spare")


async def test_a_question_about_documents_is_a_run(client, model, config, runtime):
    config.agents["shop"].execution.streaming_generator = "open_webui"
    model.script += [say("Page 3.")]
    asked = "### Task:\nRespond to the query.\n<context>A manual.</context>\nWhere?"
    await client.chat.completions.create(model="shop", messages=[{"role": "user", "content": asked}])
    assert len(await runtime.list_runs()) == 1


async def test_a_users_generator_is_sent_as_it_is(http, model, config, shop):
    class Lines(BaseStreamingGenerator):
        media_type = "application/x-ndjson"

        def render(self, event):
            if event.type in ("run_started", "tool_started", "run_completed"):
                yield json.dumps(event.type) + "\n"

    config.server.keep_alive_seconds = 0.002
    config.agents["other"] = AgentDefinition("other", execution={"streaming_generator": Lines})
    model.script += [replace(say("Hi."), delay=0.05)]
    reply = await http.post("/v1/chat/completions", json={"model": "other", "messages": ASK, "stream": True})
    assert reply.text == '"run_started"\n"tool_started"\n"run_completed"\n'
    assert reply.headers["content-type"] == "application/x-ndjson"
