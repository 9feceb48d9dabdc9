"""Finds known secrets in text and masks them, even where they are escaped, encoded or truncated."""

import base64
import functools
import html
import json
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote

MASK = "***"
_MIN_PART = 8  # the shortest prefix or suffix of a secret that is masked
_MIN_BASE64_PART = 24  # longer, because base64 makes ordinary words look random
_MIN_LONG_PART = 16  # for a part from the middle of a secret, or one that reads as ordinary words
_MIN_PART_AT_A_CUT = 12  # for ordinary words next to a sign of truncation
_MAX_PROBES = 8  # places in a secret that are searched for, besides its end

_ALPHANUMERIC = re.compile(r"[A-Za-z0-9]+")
_WORD = re.compile(r"([a-z]{1,15}|[A-Z]{1,15})?([A-Z][a-z]{2,14})*\d{0,4}|\d{1,11}")
_ELLIPSES = ("…", "...")
_JSON_SCALAR = re.compile(r'"(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*')


class Redactor:
    """Masks a fixed set of secrets."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = sorted(secrets, key=len, reverse=True)
        self._finders = [finder for secret in self._secrets for finder in _finders_for(secret)]

    def __call__(self, text: str) -> str:
        """Return the text with each secret replaced by `***`. Valid JSON stays valid."""
        masked = self._mask(text)
        if masked == text or not _is_json(text) or _is_json(masked):
            return masked
        # A mask replaced a number or broke an escape, so mask each JSON value on its own.
        by_value = _JSON_SCALAR.sub(self._mask_json_scalar, text)
        if self._mask(by_value) == by_value:
            return by_value
        return json.dumps(masked)  # the secret spans several values

    def _mask_json_scalar(self, match: re.Match[str]) -> str:
        value = json.loads(match[0]) if match[0].startswith('"') else match[0]
        masked = self._mask(value)
        return match[0] if masked == value else json.dumps(masked)

    def _mask(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        pieces, position = list[str](), 0
        for start, end in sorted(span for finder in self._finders for span in finder.spans(text)):
            if start >= position:
                pieces += [text[position:start], MASK]
            position = max(position, end)
        return "".join(pieces) + text[position:]


class _Finder:
    """Finds one secret: it searches for a few short pieces ("probes"), and extends each hit both ways."""

    def __init__(self, secret: str, min_part: int) -> None:
        self.secret, self.min_part = secret, min(min_part, len(secret))
        last = len(secret) - self.min_part
        offsets = [*range(0, last, max(self.min_part, len(secret) // _MAX_PROBES)), last]
        probes = {offset: secret[offset : offset + self.min_part] for offset in offsets}
        # Encoders leave letters and digits alone, so a plain substring test rules out most texts.
        self.probes = [
            (offset, probe, max(_ALPHANUMERIC.findall(probe), key=len, default=""))
            for offset, probe in probes.items()
        ]

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        for offset, probe, literal in self.probes:
            if literal not in text:
                continue
            end = 0
            while hit := _pattern(probe).search(text, end):
                before, start = _match_backward(text, hit.start(), self.secret[:offset])
                after, end = _match_forward(text, hit.start(), self.secret[offset:])
                if self._is_leak(text, start, end, offset - before, offset + after):
                    yield start, end

    def _is_leak(self, text: str, start: int, end: int, first: int, last: int) -> bool:
        """Whether `text[start:end]`, which spells `secret[first:last]`, is more than a coincidence."""
        part, is_prefix, is_suffix = self.secret[first:last], first == 0, last == len(self.secret)
        if is_prefix and is_suffix:
            return True
        if not (is_prefix or is_suffix) and len(part) < _MIN_LONG_PART:
            return False
        if not is_suffix and text[end : end + 1].isalnum() and len(part) < len(self.secret) * 3 / 4:
            return False  # another value that starts in the same way, as all JSON web tokens do
        if looks_random(part) or (len(part) >= _MIN_LONG_PART and "/" not in part):
            return True
        cut_after = is_prefix and (end == len(text) or text.startswith((*_ELLIPSES, "\n["), end))
        cut_before = is_suffix and (start == 0 or text.endswith(_ELLIPSES, 0, start))
        return len(part) >= _MIN_PART_AT_A_CUT and (cut_after or cut_before)


def looks_random(text: str) -> bool:
    """Whether the text has anything other than words, short numbers and punctuation."""
    return not all(_WORD.fullmatch(run) for run in _ALPHANUMERIC.findall(text))


@functools.lru_cache(1024)
def _finders_for(secret: str) -> list[_Finder]:
    finders = [_Finder(secret, _MIN_PART)]
    # Base64 encodes three bytes at a time, so the result depends on the length of what comes before,
    # such as the user name in a Basic header. Characters that depend on the neighbours are left out.
    for shift, skipped in enumerate((0, 2, 3)):
        data = bytes(shift) + secret.encode(errors="replace")
        encoded = base64.b64encode(data).decode()[skipped : len(data) * 4 // 3]
        finders.append(_Finder(encoded, _MIN_BASE64_PART))
    return finders


@functools.lru_cache(4096)
def _pattern(probe: str) -> re.Pattern[str]:
    return re.compile("".join(f"(?:{'|'.join(map(re.escape, _spellings(char)))})" for char in probe))


def _match_forward(text: str, start: int, chars: str) -> tuple[int, int]:
    """Return how many of `chars` the text spells from `start` on, and where they end."""
    ends = {start}  # several, because one spelling can begin with another: `%` and `%25`
    for count, char in enumerate(chars):
        further = {end + len(form) for end in ends for form in _spellings(char) if text.startswith(form, end)}
        if not further:
            return count, max(ends)
        ends = further
    return len(chars), max(ends)


def _match_backward(text: str, end: int, chars: str) -> tuple[int, int]:
    """Return how many of the last of `chars` the text spells up to `end`, and where they start."""
    starts = {end}
    for count, char in enumerate(reversed(chars)):
        further = {at - len(form) for at in starts for form in _spellings(char) if text.endswith(form, 0, at)}
        if not further:
            return count, min(starts)
        starts = further
    return len(chars), min(starts)


@functools.lru_cache(1024)
def _spellings(char: str) -> tuple[str, ...]:
    """Return the ways in which a character may be written after being escaped up to three times."""
    if char.isascii() and char.isalnum():
        return (char,)
    utf8, utf16 = char.encode(errors="replace"), char.encode("utf-16-be", "replace")
    forms = {char, html.escape(char), f"&#{ord(char)};", f"&#{ord(char):03};", ascii(char)[1:-1]}
    for case in "xX":
        forms.add("".join(f"%{byte:02{case}}" for byte in utf8))
        forms.add("".join(f"\\x{byte:02{case}}" for byte in utf8))
        forms.add("".join(f"\\u{int(unit, 16):04{case}}" for unit in utf16.hex(" ", 2).split()))
        forms.add(f"&#x{ord(char):{case}};")
    forms.update({" ": ["+"], "'": ["\\'", "&apos;"], "/": ["\\/"], "\n": [" "]}.get(char, []))
    forms.add(_json_escape(char))
    for form in list(forms):
        quoted = quote(form, safe="", errors="replace")
        in_lower_case = re.sub("%..", lambda escape: escape[0].lower(), quoted)
        as_json = _json_escape(form)
        forms.update([quoted, in_lower_case, html.escape(form), as_json, as_json.replace("/", "\\/")])
        forms.update([as_json.replace("'", "\\'"), as_json.replace("&", "\\u0026")])
    return tuple(forms | {_json_escape(form) for form in forms})


def _json_escape(text: str) -> str:
    return json.dumps(text)[1:-1]


def _is_json(text: str) -> bool:
    try:
        json.loads(text, parse_int=str)  # `int` refuses very long numbers
    except (ValueError, RecursionError):
        return False
    return True
