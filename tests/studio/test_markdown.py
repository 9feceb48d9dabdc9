"""Rendering never alters an answer."""

import html
import re

import pytest

from sgr_core.server.studio.markdown import markdown


def shown(text):
    return html.unescape(re.sub(r"<[^>]*>", "", markdown(text))).split()


@pytest.mark.parametrize(
    "text",
    [
        "10063.",
        "1. a\n1. b\n7) c",
        "5*3*2 = 30, and 2 * 3 * 4",
        "x**2 + y**2",
        "f(*args, **kwargs)",
        "__init__.py and _private_",
        r"C:\Users\_x\*.txt and \\server\*",
        "**/*.py, src/*/a/*/b and *.txt or a*.md",
        "[Note]: important",
        "Sources:\n\n[1]: https://a.example\n[2]: https://b.example",
        "handlers[0](event)",
        "&amp; &lt; &#42;",
        "> 5",
        "> $100",
        ">>> print(1)\n1",
        "# of items: 5",
        "## Order #",
        "***",
        "Sign here:\n\n_____",
        "- old\n+ new",
        "Total\n=",
        "|a|\n|-|\n|1|2|",
        '[a](https://a.example "its title")',
    ],
)
def test_text_reads_as_written(text):
    assert shown(text) == text.split()


@pytest.mark.parametrize(
    ("text", "part"),
    [
        ("It is **bold**, (*slanted*).", "<strong>bold</strong>, (<em>slanted</em>)."),
        ("**Note:** read `a_b`", "<strong>Note:</strong> read <code>a_b</code>"),
        ("***Both***", "<em><strong>Both</strong></em>"),
        ("**A *b* c**", "<strong>A <em>b</em> c</strong>"),
        ("One\n\n---\nTwo\n# Office", "<hr />\n<p>Two</p>\n<h1>Office</h1>"),
        ("## Title\n> Quoted", "<h2>Title</h2>\n<blockquote>"),
        ("```python\nx = 1\n```", "x = 1\n</code></pre>"),
        ("See [it](https://a.example/é)", 'it <span class="address">(https://a.example/é)'),
    ],
)
def test_what_is_meant_as_markdown_is_rendered(text, part):
    assert part in markdown(text)
