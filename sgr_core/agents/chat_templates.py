"""The markup of chat templates, which reaches us as text when a server fails to parse it."""

import ast
import re
import warnings
from typing import Any

from sgr_core._text import Json
from sgr_core.llm import lenient_json
from sgr_core.messages import ToolCall
from sgr_core.tools.toolbox import Toolbox

CALL_MARK = re.compile(
    r"<(?:\w+:)?tool_calls?>|<\|tool_call|<\|python_(?:tag|start)\|>|\[TOOL_(?:CALLS|REQUEST)\]|<function[=_]"
    r"|<｜tool▁call|<(?:｜DSML｜)?invoke name=|\bto=functions\.|<TOOLCALL>|```tool_(?:code|call)"
)
_NAME = r"([\w.-]{1,128}+)"


def _element(opening: str, head: str, closing: str) -> re.Pattern[str]:
    """Build a pattern that captures a name and a body. A body ends at the next opening, to keep matching fast."""
    return re.compile(rf"{opening}{head}((?:(?!{opening}).)*?){closing}", re.DOTALL)


_CALLS = [
    # Qwen Coder, Llama 3.1
    _element("<function=", rf"{_NAME}>?+", "</function>"),
    # DeepSeek V4, MiniMax
    _element('invoke name="', f'{_NAME}">', "</(?:｜DSML｜)?invoke>"),
    # GLM
    _element("<tool_call>", rf"\s*{_NAME}\s*(?=<arg_key>|</tool_call>)", "</tool_call>"),
    # Mistral
    _element(r"\[TOOL_CALLS\]", rf"\s*{_NAME}\s*(?:\[ARGS\])?\s*(?=\{{)", r"(?=\[TOOL_CALLS\]|\Z)"),
    # Kimi
    _element(r"<\|tool_call_begin\|>", rf"\s*{_NAME}", r"<\|tool_call_end"),
    # DeepSeek V3
    _element("<｜tool▁call▁begin｜>", f"(?:function<｜tool▁sep｜>)?{_NAME}", "<｜tool▁call▁end"),
    # gpt-oss
    _element(r"\bto=functions\.", _NAME, r"(?=<\|(?:call|end|start)\|>|\Z)"),
    # Gemma
    _element(r"<\|tool_call>", f"call:{_NAME}", r"<tool_call\|>"),
]
ARGUMENTS = [
    _element("<parameter=", rf"{_NAME}>\n?+", r"\n?</parameter>"),
    _element('parameter name="', f'{_NAME}"[^<>]*>', "</(?:｜DSML｜)?parameter>"),
    _element("<arg_key>", rf"{_NAME}</arg_key>\s*<arg_value>", "</arg_value>"),
]
_REACT = re.compile(rf"^Action: *{_NAME}\s*\nAction Input:\s*(\{{.*)", re.DOTALL | re.MULTILINE)
_GEMMA_TEXT = re.compile(r'<\|"\|>(.*?)<\|"\|>', re.DOTALL)
_AROUND_CODE = re.compile(r"<\|\w+\|>|</?tool_call>|```\w*")
_THINKING = re.compile(
    r"\s*(?:<((?:\w+:)?think|thinking|thought|reasoning)>.*?(?:</\1>|\Z)|\[THINK\].*?(?:\[/THINK\]|\Z)"
    r"|◁think▷.*?(?:◁/think▷|\Z)|<\|channel>thought.*?(?:<channel\|>|\Z)"
    r"|<\|channel\|>analysis.*?(?:<\|end\|>|(?=<\|start\|>)|\Z)"
    r"|(?:<\|start\|>assistant)?<\|channel\|>final(?: ?<\|constrain\|>\w+)?<\|message\|>)\s*",
    re.DOTALL,
)
_END_TOKENS = (
    "<|im_end|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|end|>",
    "<|return|>",
    "<|endoftext|>",
    "<end_of_turn>",
)


def visible(text: str) -> str:
    """Return the text without the thinking that some models put before it, or an end token after it."""
    if "</think>" in text and not text.lstrip().startswith(("{", "`")):
        before, _, after = text.partition("</think>")
        text = text if "<think>" in before else after.lstrip()  # the template opened it, in the prompt
    while thinking := _THINKING.match(text):
        text = text[thinking.end() :]
    return text[: text.rindex("<")] if text.rstrip().endswith(_END_TOKENS) else text


def tagged_calls(text: str, is_marked: bool) -> list[ToolCall]:
    """Find the calls whose name is outside their JSON. Raises `ValueError` for arguments that cannot be read."""
    for pattern in _CALLS if is_marked else [_REACT]:
        if found := pattern.findall(text):
            return [ToolCall(name, _arguments(body)) for name, body in found]
    return []


def _arguments(body: str) -> Json:
    for pattern in ARGUMENTS:
        if tagged := pattern.findall(body):
            return dict(tagged)
    if re.match(r"\{\w", body):
        return dict(lenient_json.parse(_GEMMA_TEXT.sub(lambda text: repr(text[1]), body)))
    if (found := next(lenient_json.objects_in(body), None)) is None and body.strip():
        raise ValueError("its arguments cannot be read")
    return found or {}


def python_calls(text: str, tools: Toolbox | None) -> list[ToolCall]:
    """Parse a reply that is nothing but `[name(key=value)]`, as Llama and Gemini write calls. Nothing is run."""
    code = _AROUND_CODE.sub("", text).strip()
    if not (tools and code.endswith((")", ")]")) and len(code) < 100_000):
        return []
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(code, mode="eval").body
        return [_python_call(node, tools) for node in (body.elts if isinstance(body, ast.List) else [body])]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _python_call(node: Any, tools: Toolbox) -> ToolCall:
    match node:
        case ast.Call(func=ast.Name(id="print"), args=[inner]):
            return _python_call(inner, tools)
        case ast.Call(args=[]) if tools.find(name := ast.unparse(node.func)):
            return ToolCall(
                name, {str(k.arg): lenient_json.parse(ast.unparse(k.value)) for k in node.keywords}
            )
    raise ValueError("it is no call of a tool")
