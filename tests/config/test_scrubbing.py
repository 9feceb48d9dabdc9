"""A secret is masked however a tool or a server has escaped or truncated it, and other text is left alone."""

import base64
import html
import json
import re
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sgr_core import Config, Runtime
from sgr_core.config.secrets import Scrubber
from sgr_core.config.tree import Node
from sgr_core.testing import call, error
from tests.support import last_message, stored_bytes

KEY = "sk-live-4fJ9xQ2mZ7pL0aVb8Rt5Kc3Yw6Nd1HsG"
JWT_HEADER = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9"


def scrub(secret, text, name="password"):
    return Scrubber(Node.of({name: secret})).result(text)


def in_json(text):
    return json.dumps(text)[1:-1]


ENCODINGS = {
    "plain": str,
    "quote": quote,
    "quote all": lambda text: quote(text, safe=""),
    "quote some": lambda text: quote(text, safe="=&+\\"),
    "quote_plus": quote_plus,
    "quote twice": lambda text: quote(quote_plus(text), safe=""),
    "lower-case hex": lambda text: re.sub("%..", lambda m: m[0].lower(), quote(text, safe="")),
    "json": in_json,
    "json as utf-8": lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    "json twice": lambda text: in_json(in_json(text)),
    "json with slashes": lambda text: in_json(text).replace("/", "\\/"),
    "json with slashes, twice": lambda text: in_json(in_json(text).replace("/", "\\/")),
    "json with \\u": lambda text: re.sub(r"[ -/:-@\\]", lambda m: f"\\u{ord(m[0]):04X}", text),
    "repr": lambda text: repr(text)[1:-1],
    "repr of bytes": lambda text: repr(text.encode())[2:-1],
    "repr in json": lambda text: in_json(repr(text)[1:-1]),
    "html": html.escape,
    "html by number": lambda text: re.sub(r"\W", lambda m: f"&#{ord(m[0])};", text),
    "html in json": lambda text: in_json(html.escape(text)),
}


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
@pytest.mark.parametrize("secret", ["Zm9v+a/b==", "/a\"b'c\\\\d <e>&f%41\\", "пароль-é-🔑-ключ"])
def test_an_encoded_secret_is_masked(secret, encode):
    assert scrub(secret, f"bad ({encode(secret)}), twice: {encode(secret)}") == "bad (***), twice: ***"


@pytest.mark.parametrize("user", ["", "a", "me", "someone"])
def test_a_secret_in_a_basic_header_is_masked(user):
    encoded = base64.b64encode(f"{user}:{KEY}".encode()).decode()
    before, after = scrub(KEY, f"Basic {encoded}").removeprefix("Basic ").split("***")
    assert len(before) <= (len(user) + 1) * 4 // 3 + 1 and len(after.rstrip("=")) <= 1


@pytest.mark.parametrize(
    ("secret", "text", "masked"),
    [
        (KEY, f"key {KEY[:16]}", "key ***"),
        (KEY, f"{KEY[-8:]} is wrong", "*** is wrong"),
        (KEY, f"'{KEY[:18]}...{KEY[-10:]}'", "'***...***'"),
        (KEY, f"…{KEY[10:30]}…", "…***…"),
        (KEY, f"{KEY[:20]}\n{KEY[20:]}", "***\n***"),
        ("Zm9vYmFy+a/bU0VDUkVU==", "?key=Zm9vYmFy%2Ba%2FbU0…", "?key=***…"),
        ("correct horse battery staple", "tried correct horse…", "tried ***…"),
    ],
)
def test_a_truncated_secret_is_masked(secret, text, masked):
    assert scrub(secret, text) == masked


@pytest.mark.parametrize(
    ("secret", "text"),
    [
        (KEY, "Keys start with sk-live- and 100% of them end in \\u0041 &amp; more."),
        ("sk-ant-api03-4fJ9xQ2mZ7pL0aVb8Rt5", "A key looks like sk-ant-api03-XXXX."),
        ("production-password", "The production-server has a password in production"),
        ("/home/me/project/credentials.json", "Read /home/me/project/notes.txt and /home/me/project/."),
        ("sk-1234567890abcdef", "Order 1234567890 is late."),
        (f"{JWT_HEADER}.eyJyb2xlIjoiYW5vbiJ9.Qm9ndXNTaWduYXR1cmU", f"{JWT_HEADER}.eyJzdWIiOiIxIn0.T3RoZXI"),
    ],
)
def test_text_that_only_resembles_a_secret_is_kept(secret, text):
    assert scrub(secret, text) == text


@pytest.mark.parametrize(
    ("name", "value", "is_masked"),
    [("app_key", "abcdefghij", True), ("shop_key", "a1B2c3D4e5", True), ("cache_key", "customers", False)],
)
def test_a_setting_that_ends_in_key_is_masked_if_it_is_a_credential(name, value, is_masked):
    assert scrub(value, value, name) == ("***" if is_masked else value)


@pytest.mark.parametrize(
    ("secret", "value", "masked"),
    [
        ("12345678", {"pin": 12345678, "n": 5}, {"pin": "***", "n": 5}),
        ("n0tS3cret", ["\n0tS3cret", "n0tS3cret"], ["\n***", "***"]),
        ('a1b2", "c3d4', ["a1b2", "c3d4"], ["***"]),
        ("s3cr3tw0rd\\", ['s3cr3tw0rd\\"', 1], ['***"', 1]),
    ],
)
def test_json_stays_valid(secret, value, masked):
    assert json.loads(scrub(secret, json.dumps(value))) == masked


TRICKY = st.text("an1u\"\\/%&;' \né", max_size=12)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(TRICKY, TRICKY, TRICKY, TRICKY)
def test_any_secret_leaves_json_valid_and_without_it(before, start, end, after):
    secret = f"{start}Q7x9Zk2{end}"
    value = json.loads(scrub(secret, json.dumps({"said": before + secret + after})))
    assert "Q7x9Zk2" not in str(value)


async def test_a_run_stores_and_sends_no_encoded_secret(model):
    def lookup(token: str) -> dict:
        return {"url": f"/find?t={quote_plus(token)}", "token": token}

    model.script += [call("lookup"), error(401, "x" * 570 + f" key {KEY}")]
    config = Config(llm=model.llm | {"api_key": KEY})
    config.agents["a"] = {"tools": [{"name": lookup, "token": 'Tr0ub4dor"horse/+'}]}
    async with Runtime(config) as runtime:
        result = await runtime.run("a", "Go")
    assert last_message(model).endswith('{"url":"/find?t=***","token":"***"}')
    assert "key ***" in result.error
    assert b"Tr0ub4dor" not in stored_bytes() and KEY[:16].encode() not in stored_bytes()
