"""Comparing texts by their words."""

import re

WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_a-zA-Z]+")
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
