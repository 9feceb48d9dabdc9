"""Building what a model server sends, and judging what it is sent."""

import json

from sgr_core.testing import Reply, say

X, Y = '{"text": "x"}', '{"text": "y"}'
END = "data: [DONE]\n\n"
USAGE = {"prompt_tokens": 7, "completion_tokens": 3}


def event(value):
    return f"data: {json.dumps(value)}\n\n"


def frame(delta=None, finish=None, **top):
    return event({"id": "c", "choices": [{"index": 0, "delta": delta or {}, "finish_reason": finish}]} | top)


def entry(name="echo", arguments=X, **head):
    """One item of `tool_calls`. A value of `...` leaves its key out."""
    function = {
        key: value for key, value in {"name": name, "arguments": arguments}.items() if value is not ...
    }
    head = {"index": 0, "id": "call_a", "type": "function", "function": function} | head
    return {key: value for key, value in head.items() if value is not ...}


def piece(*args, **kwargs):
    return frame({"tool_calls": [entry(*args, **kwargs)]})


def more(arguments, **head):
    """A later piece of a call."""
    return piece(..., arguments, **{"id": ..., "type": ...} | head)


def stream(*frames, finish="tool_calls"):
    return [frame({"role": "assistant"}), *frames, frame(finish=finish), END]


def text(content, finish="stop"):
    return stream(*(frame({"content": content[i : i + 5]}) for i in range(0, len(content), 5)), finish=finish)


def completion(**message):
    return {"choices": [{"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}]}


def habit(frames, until):
    """A server that sends these frames however often it is asked, until it is told a result."""
    return lambda request: say("DONE") if until in json.dumps(request["messages"]) else Reply(frames=frames)


def define(config, strategy="ToolCallingAgent", **settings):
    """The agent `probe`, with the tools echo, ping and add. Gives the list of what they are called with."""
    calls = []

    async def echo(text: str):
        """Echo a text."""
        calls.append(text)
        if text == "boom":
            raise RuntimeError("it exploded")
        return f"echo:{text}"

    async def ping():
        calls.append("ping")
        return "pong"

    async def add(a: int, b: int = 1):
        calls.append((a, b))
        return f"sum:{a + b}"

    config.agents["probe"] = {"base_class": strategy, "tools": [echo, ping, add], **settings}
    return calls


def assert_valid(messages):
    """What the strictest providers ask of a history."""
    assert messages[-1]["role"] in ("user", "tool")
    assert all(message["role"] != "system" for message in messages[1:])
    waiting, used, previous = [], set(), None
    for message in messages:
        role = message["role"]
        assert message.get("content") or message.get("tool_calls"), message
        assert role == "tool" or role != previous, f"two {role} messages in a row"
        assert (previous, role) != ("tool", "user")
        if role == "tool":
            assert waiting and message["tool_call_id"] == waiting.pop(0), "a result without its call"
        else:
            assert not waiting, "a call without its result"
        for call in message.get("tool_calls", []):
            function = call["function"]
            assert call["id"].strip() and call["id"] not in used
            assert (
                function["name"].isascii() and function["name"].replace("_", "a").replace("-", "a").isalnum()
            )
            assert len(function["name"]) <= 64
            assert isinstance(json.loads(function["arguments"], parse_constant=int), dict)
            waiting.append(call["id"])
            used.add(call["id"])
        previous = role
    assert not waiting, "a call without its result"
