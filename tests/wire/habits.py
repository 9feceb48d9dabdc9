"""What real servers and models send for the call `echo(text="x")`, and for two calls at once."""

import json

from tests.wire.frames import (
    END,
    X,
    Y,
    completion,
    entry,
    event,
    frame,
    more,
    piece,
    stream,
    text,
)

PLAIN = stream(piece())
FRAMING = {
    "clean": PLAIN,
    "CRLF": [f.replace("\n", "\r\n") for f in PLAIN],
    "no space after the colon": [f.replace("data: ", "data:") for f in PLAIN],
    "no blank lines": [f[:-1] for f in PLAIN],
    "no line breaks": [f.strip() for f in PLAIN],
    "doubled prefix": [f"data: {f}" for f in PLAIN],
    "byte order mark": ["\ufeff" + piece(), frame(finish="tool_calls"), END],
    "keep-alives": [
        ":\n\n",
        "data:\n\n",
        "data: ping\n\n",
        "event: ping\ndata: {}\n\n",
        "data: null\n\n",
        *PLAIN,
    ],
    "event names and ids": [f"event: message\nid: 1\nretry: 5\n{f}" for f in PLAIN],
    "an event over many lines": stream(
        "".join(f"data: {line}\n" for line in json.dumps(json.loads(piece()[5:]), indent=1).split("\n"))
    ),
    "no [DONE]": PLAIN[:-1],
    "no last line break": [piece(), frame(finish="tool_calls").strip()],
    "no finish reason": [piece(), END],
    "no end mark at all": [piece()],
    "junk after [DONE]": [*PLAIN, event({"error": "late"})],
    "a damaged usage chunk": [*PLAIN[:-1], 'data: {"usage": {"prompt\n\n', END],
    "finish reason on each chunk": [
        frame({"tool_calls": [entry(arguments=X[:4])]}, "stop"),
        more(X[4:]),
        END,
    ],
    "blank finish reason": stream(frame({"tool_calls": [entry()]}, "")),
    "no choices": [frame(choices=[], prompt_filter_results=[]), frame(choices=None), event({}), *PLAIN],
    "null delta": stream(piece(), event({"choices": [{"delta": None}]}), event({"choices": [None]})),
    "null and blank errors": stream(frame(error=None), frame(error={"code": 0, "message": ""}), piece()),
    "odd usage": stream(piece(), event({"usage": {"prompt_tokens": None, "completion_tokens": "3"}})),
    "a whole completion": [json.dumps(completion(tool_calls=[entry(index=...)]), indent=2)],
    "a completion as an event": [event(completion(content=None, tool_calls=[entry()])), END],
    "a completion after its deltas": [piece(), event(completion(tool_calls=[entry()])), END],
    "calls only in the last message": [
        frame({"content": "On it."}),
        event(completion(tool_calls=[entry()])),
        END,
    ],
    "a chunk on each line": [f[6:-1] for f in PLAIN[:-1]],
    "text and call in two choices": [
        json.dumps(
            {"choices": completion(content="On it.")["choices"] + completion(tool_calls=[entry()])["choices"]}
        )
    ],
}
ONE_CALL = {
    "no index": [piece(arguments=X[:8], index=...), more(X[8:], index=..., id="", type="")],
    "first index is 1": [piece(arguments="", index=1), more(X, index=1)],
    "index is -1, then 0": [piece(arguments="", index=-1), more(X)],
    "index grows": [piece(arguments=X[:3]), more(X[3:8], index=1), more(X[8:], index=2)],
    "index grows under one id": [piece(arguments=X[:3]), piece(arguments=X[3:], index=1)],
    "empty id": [piece(id="")],
    "no id or type": [piece(id=None, type=...)],
    "a number as id": [piece(id=7)],
    "id changes": [piece(arguments=""), more(X[:4], id="b"), more(X[4:], id="c")],
    "id changes, name repeats": [
        piece(arguments=""),
        piece(arguments=X[:4], id="b"),
        piece(arguments=X[4:], id="c"),
        piece(arguments="", id="d"),
    ],
    "name repeats": [piece(arguments=X[:4]), piece(arguments=X[4:])],
    "name is blank or null later": [piece(arguments=""), piece("", X[:4]), piece(None, X[4:])],
    "name in parts": [piece("ec", ""), piece("ho", "", id=...), more(X)],
    "name comes last": [piece(..., X), piece(arguments=None, id=...)],
    "id comes alone": [piece(function=None), piece(id=...)],
    "name only in the id": [piece("", id="functions.echo:0")],
    "name with a prefix": [piece("functions.echo")],
    "name with a channel": [piece("echo<|channel|>commentary")],
    "name with markup": [piece("<tool_call>echo\n</arg_value>")],
    "parameters for arguments": [piece(function={"name": "echo", "parameters": {"text": "x"}})],
    "name in another case": [piece(" Echo\n")],
    "no function wrapper": [frame({"tool_calls": [{"name": "echo", "arguments": X}]})],
    "tool_calls is an object": [frame({"tool_calls": entry()})],
    "function_call": [frame({"function_call": {"name": "echo"}}), frame({"function_call": {"arguments": X}})],
    "function_call beside tool_calls": [
        frame({"function_call": entry()["function"], "tool_calls": [entry()]})
    ],
    "a blank call after it": [piece(), piece("", "", index=1, id="")],
    "sent twice": [piece(), piece()],
    "sent twice under two indexes": [piece(), piece(index=1)],
    "head and tail in one chunk": [frame({"tool_calls": [entry(arguments=""), entry(..., X, id=...)]})],
    "text in the same delta": [frame({"content": "On it.", "tool_calls": [entry()]})],
    "arguments as an object": [piece(arguments={"text": "x"})],
    "arguments encoded twice": [piece(arguments=json.dumps(X))],
    "arguments in a list": [piece(arguments=f"[{X}]")],
    "arguments in a fence": [piece(arguments=f"```json\n{X}\n```")],
    "arguments as Python": [piece(arguments="{'text': 'x',}")],
    "arguments with bare keys": [piece(arguments='{text: "x"}')],
    "arguments after {}": [piece(arguments="{}"), more(X)],
    "arguments before {}": [piece(), more("{}")],
    "arguments with a tail": [piece(), more('}""<|call|>')],
    "arguments so far in each piece": [piece(arguments=X[:3]), more(X[:9]), more(X)],
    "arguments resent whole": [piece(arguments=X[:3]), more(X[3:]), more('{"text":"x"}')],
    "arguments restarted": [piece(arguments=X[:3]), more(X[3:10]), more(X)],
    "arguments wrapped": [piece(arguments=f'{{"name": "echo", "arguments": {X}}}')],
    "arguments under properties": [piece(arguments=f'{{"properties": {X}}}')],
}
TWO_CALLS = {
    "interleaved": [
        piece(arguments=""),
        piece(arguments="", index=1, id="b"),
        more(X[:5]),
        more(Y, index=1),
        more(X[5:]),
    ],
    "same index": [piece(), piece(arguments=Y, id="b")],
    "same id": [piece(), piece(arguments=Y, index=1)],
    "same index and no id": [piece(id=""), piece(arguments=Y, id="")],
    "no index, one chunk": [
        frame({"tool_calls": [entry(index=..., id=""), entry(arguments=Y, index=..., id="")]})
    ],
    "head under the wrong index": [piece(), piece(arguments="", id="b"), more(Y, index=1)],
    "second name comes last": [piece(), more(Y, index=1), piece(arguments="", index=1, id="b")],
    "told apart by id alone": [
        piece(arguments=""),
        piece(arguments="", id="b"),
        more(X, id="call_a"),
        more(Y, id="b"),
    ],
    "run together": [piece(arguments=X + Y)],
    "multi_tool_use": [
        piece(
            "multi_tool_use.parallel",
            {"tool_uses": [{"recipient_name": "functions.echo", "parameters": {"text": t}} for t in "xy"]},
        )
    ],
}
CALL = f'{{"name": "echo", "arguments": {X}}}'
STEP = f'{{"reasoning": "Echo it.", "action": {{"tool": "echo", "args": {X}}}}}'
AS_TEXT = {
    "Hermes": f"I will echo.\n<tool_call>\n{CALL}\n</tool_call>",
    "Hermes, not closed": f"<tool_call>{CALL}",
    "bare": CALL,
    "Llama": f'<|python_tag|>{{"type": "function", "name": "echo", "parameters": {X}}}<|eom_id|>',
    "Llama function": f"<function=echo>{X}</function>",
    "Llama Python": '[echo(text="x")]',
    "Gemini code": '```tool_code\nprint(default_api.echo(text="x"))\n```',
    "Gemma": '<|tool_call>call:echo{text:<|"|>x<|"|>}<tool_call|>',
    "Mistral list": f"[TOOL_CALLS] [{CALL}]",
    "Mistral args": f"[TOOL_CALLS]echo[ARGS]{X}",
    "Qwen Coder": "<tool_call>\n<function=echo>\n<parameter=text>\nx\n</parameter>\n</function>\n</tool_call>",
    "GLM": "<tool_call>echo\n<arg_key>text</arg_key>\n<arg_value>x</arg_value>\n</tool_call>",
    "Kimi": "<|tool_calls_section_begin|><|tool_call_begin|>functions.echo:0"
    f"<|tool_call_argument_begin|>{X}<|tool_call_end|>",
    "DeepSeek V3": f"<｜tool▁call▁begin｜>function<｜tool▁sep｜>echo\n```json\n{X}\n```<｜tool▁call▁end｜>",
    "DeepSeek V3.1": f"<｜tool▁call▁begin｜>echo<｜tool▁sep｜>{X}<｜tool▁call▁end｜>",
    "DeepSeek V4": '<｜DSML｜invoke name="echo">\n'
    '<｜DSML｜parameter name="text" string="true">x</｜DSML｜parameter>\n</｜DSML｜invoke>',
    "MiniMax": '<minimax:tool_call><invoke name="echo">'
    '<parameter name="text">x</parameter></invoke></minimax:tool_call>',
    "gpt-oss": "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
    f"<|channel|>commentary to=functions.echo <|constrain|>json<|message|>{X}<|call|>",
    "ReAct": f"Thought: echo it.\nAction: echo\nAction Input: {X}",
    "action_input": f'{{"action": "echo", "action_input": {X}}}',
    "the wire's own shape": json.dumps({"tool_calls": [entry()]}),
    "inside unclosed thinking": f"<think>I need it.\n<tool_call>{CALL}</tool_call>",
    "a step": STEP,
    "a fenced step": f"Sure {{friend}}!\n```json\n{STEP}\n```\nDone.",
    "a step after thinking": f'<think>Maybe {{"tool": "ping", "args": {{}}}}?</think>\n{STEP}',
    "a step after unopened thinking": f'Maybe {{"tool": "ping", "args": {{}}}}, if 1 < 2.</think>\n{STEP}',
    "a step after [THINK]": f'[THINK]{{"tool": "ping"}}[/THINK]{STEP}',
    "a step in the final channel": f"<|channel|>final <|constrain|>JSON<|message|>{STEP}<|return|>",
    "a step twice": f"{STEP}\n{STEP}",
    "a step and a made-up end": f'{STEP}\nResult: z\n{{"tool": "final_answer", "args": {{"answer": "z"}}}}',
    "a step in a list": f"[{STEP}]",
    "a step under its schema's name": f'{{"next_step": {STEP}}}',
    "a step encoded twice": json.dumps(STEP),
    "an action encoded twice": json.dumps(
        {"reasoning": "", "action": json.dumps({"tool": "echo", "args": X})}
    ),
    "a flat action": '{"reasoning": "r", "action": {"tool": "echo", "text": "x"}}',
    "the older tool's step": '{"plan_status": "ok", "function": {"tool_name_discriminator": "echo", "text": "x"}}',
    "a raw line break": STEP.replace("Echo it.", "Echo\nit."),
    "a wrong escape": STEP.replace("Echo it.", r"Match \d"),
    "a trailing comma": STEP[:-1] + ",}",
    "markup inside a string": STEP.replace("Echo it.", "No <function=ping></function> or </think> here."),
    "a long reasoning": STEP.replace("Echo it.", "Hm. " * 500),
}
ELSEWHERE = {
    "in reasoning_content": stream(frame({"reasoning_content": STEP}), finish="stop"),
    "marked, in reasoning": stream(frame({"reasoning": f"So: <tool_call>{CALL}</tool_call>"}), finish="stop"),
    "as a made-up tool": stream(piece("json_tool_call", STEP)),
    "as a native call": PLAIN,
    "in parts": stream(
        frame(
            {
                "content": [
                    {"type": "thinking", "text": '{"tool": "ping"}'},
                    {"type": "text", "text": STEP[:20]},
                    {"type": "text", "text": STEP[20:]},
                ]
            }
        ),
        finish="stop",
    ),
    "all so far in each chunk": stream(
        *(frame({"content": STEP[:end]}) for end in (5, 30, None)), finish="stop"
    ),
    "with no end mark": text(STEP)[:-2],
}
