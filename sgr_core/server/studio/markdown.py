"""Renders a model's Markdown with structure and emphasis, but with nothing that links, loads or runs."""

import re
from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

MAX_CHARS = 100_000  # a longer text is shown as it is
_CITATION = re.compile(r"\[(\d{1,4})\]")


def markdown(text: str, sources: Sequence[int] = ()) -> Markup:
    """Render `text` as HTML. `sources` has the numbers that it may cite, as in [1]."""
    if len(text) > MAX_CHARS:
        return Markup("<pre>{}</pre>").format(text)
    return Markup(_parser.render(text, {"sources": sources}))


def _text(_: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    def cited(found: re.Match[str]) -> str:
        return f'<span class="cite">{found[0]}</span>' if int(found[1]) in env["sources"] else found[0]

    return _CITATION.sub(cited, escape(tokens[at].content))


def _link_open(_: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    env["address"] = "" if tokens[at].markup == "autolink" else tokens[at].attrs["href"]
    return ""


def _link_close(_: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    return _address(env.pop("address", ""))


def _image(_: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    return f"[image: {escape(tokens[at].content)}]{_address(tokens[at].attrs['src'])}"


def _address(url: object) -> str:
    return f' <span class="address">({escape(url)})</span>' if url else ""


def _cell(_: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    """Render a table cell with its alignment as a class, since the page's policy allows no inline style."""
    side = str(tokens[at].attrs.get("style", "")).removeprefix("text-align:")
    return f'<{tokens[at].tag} class="{side}">' if side else f"<{tokens[at].tag}>"


_parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
_RULES = {"text": _text, "link_open": _link_open, "link_close": _link_close, "image": _image}
for _name, _rule in (_RULES | {"th_open": _cell, "td_open": _cell}).items():
    _parser.add_render_rule(_name, _rule)
