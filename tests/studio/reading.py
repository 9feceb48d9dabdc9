"""Reading Studio's pages without a browser."""

import base64
import html
import re

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def words(markup):
    """The text of a page or a part of one, with single spaces."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


async def page(http, path="", status=200, /, **query):
    response = await http.get(f"/studio{path}", params=query or None)
    assert response.status_code == status, words(response.text)
    return response.text


def rows(markup):
    """The headings of a timeline's rows."""
    return [words(found) for found in re.findall(r'<span class="what">(.*?</span>)\s*</span>', markup, re.S)]


def links(markup, text):
    return [html.unescape(found) for found in re.findall(rf'<a [^>]*?href="([^"]*)"[^>]*>{text}</a>', markup)]


def times(markup):
    """The time of each row of a timeline in seconds, or None where it has none."""
    cells = re.findall(r'<span class="time">(?:([\d.]+) (m?s))?</span>', markup)
    return [float(number) / (1000 if unit == "ms" else 1) if number else None for number, unit in cells]


def stats(markup):
    """The figures at the top of a page, in order."""
    return [
        (words(name), words(value)) for name, value in re.findall(r"<div><dt>(.*?)</dt>(.*?)</div>", markup)
    ]
