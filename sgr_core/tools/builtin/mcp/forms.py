"""An MCP server's request for input (elicitation) as a question in words, and the user's words as its answer."""

import json
from typing import Any

from mcp import types

from sgr_core._text import Json, one_line
from sgr_core.tools.json_schema import schema_check

_YES = ("yes", "y", "true", "ok", "accept", "confirm", "done")
_NO = ("no", "n", "false")


def form_of(params: types.ElicitRequestParams) -> Json:
    """Return what a request asks, without the ids that differ each time that it is made."""
    if isinstance(params, types.ElicitRequestURLParams):
        return {"message": params.message, "url": params.url}
    return {"message": params.message, "schema": params.requested_schema}


def question_text(server: str, form: Json) -> str:
    lines, fields = [f"The MCP server {server!r} asks: {form['message']}"], _fields(form)
    required = form.get("schema", {}).get("required") or ()
    lines += [f"- {_describe(name, field, name in required)}" for name, field in fields.items()]
    if "url" in form:
        lines.append(f"If you trust this address, open it: {one_line(form['url'], 4000)}")
        lines.append("Answer `done` when you have finished there, or `decline`.")
    elif not fields:
        lines.append("Answer `yes` or `no`.")
    elif len(fields) == 1:
        lines.append("Answer with the value, or `decline`.")
    else:
        lines.append("Answer with a JSON object or one `name: value` on each line, or `decline`.")
    return "\n".join(lines)


def read_answer(form: Json, text: str) -> types.ElicitResult:
    """Read the user's answer. Raises `ValueError` if it does not plainly say what the form asks for."""
    text, fields = text.strip(), _fields(form)
    word = _word(text)
    if word in ("decline", "cancel"):
        return types.ElicitResult(action="decline" if word == "decline" else "cancel")
    if word in _NO and not (len(fields) == 1 and _has_value(next(iter(fields.values())), word)):
        return types.ElicitResult(action="decline")
    if not fields:
        if word not in _YES:
            raise ValueError("it is not one of the answers below")
        return types.ElicitResult(action="accept", content=None if "url" in form else {})
    content = _content(fields, text)
    if unknown := content.keys() - fields.keys():
        raise ValueError(f"there is no field {one_line(min(unknown))!r}")
    schema_check(form["schema"])(content)
    return types.ElicitResult(action="accept", content=content)


def _word(text: str) -> str:
    return text.lower().strip("`").rstrip(".!")


def _fields(form: Json) -> dict[str, Json]:
    fields = form.get("schema", {}).get("properties") or {}
    return {name: field if isinstance(field, dict) else {} for name, field in fields.items()}


def _choices(field: Json) -> dict[Any, str | None]:
    """Return the values that a field, or each item of it, may have, with their titles."""
    field = field.get("items") or field
    if titled := field.get("oneOf") or field.get("anyOf"):
        return {option["const"]: option.get("title") for option in titled if "const" in option}
    titles = dict(enumerate(field.get("enumNames") or ()))
    return {value: titles.get(position) for position, value in enumerate(field.get("enum") or ())}


def _has_value(field: Json, word: str) -> bool:
    """Whether a "no" is a value of the field, rather than a refusal to answer."""
    return field.get("type") == "boolean" or any(str(value).lower() == word for value in _choices(field))


def _describe(name: str, field: Json, is_required: bool) -> str:
    kind = {"boolean": "yes or no", "string": "text"}.get(str(field.get("type")), field.get("type"))
    if choices := _choices(field):
        listed = ", ".join(f"{value} = {title}" if title else str(value) for value, title in choices.items())
        kind = f"any of {listed}" if field.get("type") == "array" else f"one of {listed}"
    notes = [str(field.get("format") or kind or "text")]
    if not is_required:
        notes.append("optional")
    about = field.get("description") or field.get("title")
    return f"{name} ({'; '.join(notes)}): {about}" if about else f"{name} ({'; '.join(notes)})"


def _content(fields: dict[str, Json], text: str) -> Json:
    if not text:
        raise ValueError("it is empty")
    if text.startswith("{"):
        try:
            return dict(json.loads(text))
        except (ValueError, RecursionError):
            raise ValueError("it is not valid JSON") from None
    if len(fields) == 1 and not text.startswith(f"{next(iter(fields))}:"):
        return {name: _value(name, field, text) for name, field in fields.items()}
    content = {}
    for line in filter(str.strip, text.splitlines()):
        name, colon, value = (part.strip() for part in line.partition(":"))
        if not colon or name in content:
            raise ValueError("each line should name one field, as `name: value`")
        content[name] = _value(name, fields.get(name, {}), value)
    return content


def _value(name: str, field: Json, text: str) -> Any:
    match field.get("type"):
        case "boolean":
            if _word(text) not in (*_YES, *_NO):
                raise ValueError(f"{name} should be yes or no")
            return _word(text) in _YES
        case "integer" | "number":
            try:
                return json.loads(text, parse_constant=str)
            except (ValueError, RecursionError):
                raise ValueError(f"{name} should be a number") from None
        case "array":
            return [_choice(field, item.strip()) for item in text.split(",") if item.strip()]
    return _choice(field, text)


def _choice(field: Json, text: str) -> Any:
    """Return the one choice that the text names by its value or title, in any case; else the text itself."""
    choices = _choices(field)
    named = [
        value
        for value, title in choices.items()
        if text.lower() in (str(value).lower(), (title or "").lower())
    ]
    return named[0] if len(named) == 1 and text not in choices else text
