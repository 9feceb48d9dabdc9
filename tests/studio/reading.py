"""Reading Studio's pages without a browser."""

import html
import re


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
