"""Comparing texts by their words."""

import re

WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_a-zA-Z]+")
_OR = "(?:or|или)"
_GIVING_UP = re.compile(
    r"\b(unknown|not (found|available|known|provided|specified)|n/a|no (such|information)|unable|"
    r"cannot|can't|could ?n[o']t|do(es)? ?n[o']t (know|have|exist))\b",
    re.IGNORECASE,
)
_FILLER = re.compile(
    "the|and|for|with|from|into|that|this|its|their|are|was|has|have|does|did|can|will|you|your|all|any|one|not|"
    "who|what|when|where|which|how|many|much|get|find|look|lookup|return|tell|say|give|show|list|read|use|"
    "about|please|given|info|information|detail|number|code|tool"
)


def stems(text: str) -> dict[str, str]:
    """The words that carry meaning, by their first letters, so that `manages` meets `manager`."""
    words = (word.lower() for word in WORD.findall(text))
    singular = ((word.removesuffix("s"), word) for word in words if not _FILLER.fullmatch(word))
    return {stem[:5]: word for stem, word in singular if len(stem) > 2 and not _FILLER.fullmatch(stem)}


def has_words(text: str, words: str) -> bool:
    return bool(re.search(rf"\b{re.escape(words)}\b", text, re.IGNORECASE))


def is_in_latin_script(text: str) -> bool:
    """Tell whether most letters are ASCII. If not, a tool's English words cannot be looked for in the text."""
    letters = [letter for letter in text if letter.isalpha()]
    return 2 * sum(map(str.isascii, letters)) >= len(letters)


def before_or(text: str) -> str:
    return re.split(rf" {_OR} ", text)[0]


def proper_name_in(text: str) -> str:
    """Return the text from its first capitalized word to its last, or to a last number. Of "X or Y", return only X."""
    words = [word for word in re.finditer(r"\w+", before_or(text)) if not word[0][0].islower()]
    name = text[words[0].start() : words[-1].end()] if words else ""
    return name if name[:1].isupper() else ""


def word_prefixes(text: str) -> set[str]:
    """Return the first letters of every word, filler too, and each number without zeros at its ends."""
    return {word.strip("0")[:4] for word in re.findall(r"[^\W\d_]{2,}|\d+", text.casefold())} - {""}


def gives_up(answer: str) -> bool:
    return bool(_GIVING_UP.search(answer))


def alternatives(text: str) -> list[tuple[str, str]]:
    """Return the words on either side of each "or", without a word that both follow, as in "to Rome or to Oslo"."""
    side = r"(\w{3,40}|\d[A-Z]|[A-Z]\d)"
    matches = re.finditer(rf"\b(?:(\w+ ))?{side} {_OR} (?:\1|the |an? )?{side}\b", text)
    return [(match[2], match[3]) for match in matches]
