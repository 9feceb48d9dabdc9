"""Detects `api_key:value` without the space. YAML reads it as one word, which would expose the value."""

import re

from sgr_core.config.secrets import has_credential, names_a_secret

_PAIR = re.compile(r"""["']?([\w.-]{1,100})["']?([:=\uff1a ])(\S.*)""", re.DOTALL)  # \uff1a is a wide colon
_ALWAYS_A_SETTING = re.compile(r"\w{0,50}(api_key|password):\S")


def is_joined_key(key: str, has_value: bool, in_braces: bool) -> bool:
    """Whether a mapping's key is really a key and its value. Names such as `llama3:8b` are fine."""
    stands_alone = in_braces and not has_value
    if not (pair := _PAIR.fullmatch(key)):
        return stands_alone and has_credential(key)
    name, separator, value = pair.groups()
    if separator == " ":
        return stands_alone and names_a_secret((name,))
    return stands_alone or (names_a_secret((name,)) and (not has_value or len(value) > 12))


def is_joined_value(text: str, below_key: bool, is_multiline: bool) -> bool:
    """Whether unquoted text is really one or more lines of settings, of which one holds a secret."""
    if _ALWAYS_A_SETTING.match(text):
        return True
    if not (below_key or is_multiline):
        return False
    pairs = [_PAIR.fullmatch(word) for word in text.split()]
    if not (below_key and pairs and pairs[0]):
        pairs = pairs[-1:]  # prose, unless a setting was indented too far and joined its end
    return any(pair and names_a_secret((pair[1],)) for pair in pairs)
