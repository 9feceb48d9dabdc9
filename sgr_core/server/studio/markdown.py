"""Renders a model's Markdown with structure and emphasis, but with nothing that links, loads or runs.

Rendering must not alter an answer, so only what is clearly meant as Markdown is read as that. Underscores,
backslashes, entities, link definitions and the markers of lists all stay as they were written.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, blockquote, heading, hr
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token
from markupsafe import Markup, escape

MAX_CHARS = 100_000  # a longer text is shown as it is
_CITATION = re.compile(r"\[(\d{1,4})\]")
# Stars mark emphasis only at the edges of words, and so not in 5*3*2, x**2 or src/*/*.py.
_OPENS = re.compile(r"""(?<![^\s(\["'“‘—])\*++[^\s./\\,)]""")
_CLOSES = re.compile(r"""(?<=[^\s/\\(])\*++(?![^\s)\]"'”’—.,:;!?])(?!\.\w)""")
_NOT_A_QUOTE = re.compile(r">>|>\s*[-=$€£\d]")  # Python's prompt, a shell's redirection, or a comparison
_NOT_A_HEADING = re.compile(r"# +(of\b|[=<>])|#.* #++ *+$")  # "# of items", or "Order #"
_BLANK = re.compile("_")  # a line of underscores is there to be filled in
_ADDRESS = re.compile(r"https?://|mailto:|/", re.IGNORECASE)


def markdown(text: str, sources: Sequence[int] = ()) -> Markup:
    """Render `text` as HTML. `sources` has the numbers that it may cite, as in [1]."""
    if len(text) <= MAX_CHARS:
        tokens = _parser.parse(text)
        shown = iter(contents := "".join(_contents(tokens)))
        is_whole = all(char in shown for char in text if char.isalnum())  # a table drops surplus cells
        if contents and is_whole:  # an answer such as *** would be nothing but markup
            return Markup(_parser.renderer.render(tokens, _parser.options, {"sources": sources}))
    return Markup('<p class="text">{}</p>').format(text)


def _contents(tokens: Sequence[Token]) -> Iterator[str]:
    """Yield the text that the tokens hold, in the order in which it was written."""
    address = ""
    for token in tokens:
        if token.type == "link_open":
            address = str(token.attrs["href"])
        elif token.type == "link_close":
            yield address
        elif token.children:
            yield from _contents(token.children)
        else:
            yield token.info + token.content


def _emphasis(state: StateInline, silent: bool) -> bool:
    start, known = state.pos, len(state.delimiters)
    if state.src[start] != "*" or not emphasis.tokenize(state, silent):
        return False
    opens, closes = bool(_OPENS.match(state.src, start)), bool(_CLOSES.match(state.src, start))
    for delimiter in state.delimiters[known:]:
        delimiter.open, delimiter.close = opens, closes
    return True


def _blockquote(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    return not _starts_with(state, line, _NOT_A_QUOTE) and blockquote(state, line, end, silent)


def _heading(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    return not _starts_with(state, line, _NOT_A_HEADING) and heading(state, line, end, silent)


def _rule_line(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    return not _starts_with(state, line, _BLANK) and hr(state, line, end, silent)


def _starts_with(state: StateBlock, line: int, pattern: re.Pattern[str]) -> bool:
    return bool(pattern.match(state.src, state.bMarks[line] + state.tShift[line], state.eMarks[line]))


def _text(_: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    def cited(found: re.Match[str]) -> str:
        return f'<span class="cite">{found[0]}</span>' if int(found[1]) in env["sources"] else found[0]

    return _CITATION.sub(cited, escape(tokens[at].content))


def _link_open(_: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    env["address"] = "" if tokens[at].markup == "autolink" else tokens[at].attrs["href"]
    return ""


def _link_close(_: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    url = env.pop("address", "")
    return f' <span class="address">({escape(url)})</span>' if url else ""


def _item_open(_: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    """Render a list item with its own marker. A browser would renumber it, and clip a long number."""
    return f'<li><span class="marker">{escape(tokens[at].info + tokens[at].markup)}</span> <div>'


def _item_close(_: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    return "</div></li>\n"


def _cell(_: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    """Render a table cell with its alignment as a class, since the page's policy allows no inline style."""
    side = str(tokens[at].attrs.get("style", "")).removeprefix("text-align:")
    return f'<{tokens[at].tag} class="{side}">' if side else f"<{tokens[at].tag}>"


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Anything but an address is code, such as `handlers[0](event)`."""
        return bool(_ADDRESS.match(url))

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


_parser = _Parser("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
_parser.disable(["escape", "entity", "reference", "lheading", "image"])
_parser.inline.ruler.at("emphasis", _emphasis)
_parser.block.ruler.at("blockquote", _blockquote, {"alt": ["paragraph", "blockquote", "list"]})
_parser.block.ruler.at("heading", _heading, {"alt": ["paragraph", "blockquote"]})
_parser.block.ruler.at("hr", _rule_line, {"alt": ["paragraph", "blockquote", "list"]})
_RULES = {
    "text": _text,
    "link_open": _link_open,
    "link_close": _link_close,
    "list_item_open": _item_open,
    "list_item_close": _item_close,
    "th_open": _cell,
    "td_open": _cell,
}
for _name, _rule in _RULES.items():
    _parser.add_render_rule(_name, _rule)
