"""Turns text into search terms, in one way for every language.

There is no stemmer and no dictionary. A word gives itself, its first letters and its character n-grams, so that
inflected forms and parts of compounds match. Scripts without spaces between words give only n-grams.
"""

import functools
import unicodedata

import regex

PREFIX_LETTERS = 5
NGRAM_LETTERS = 4

_SYLLABIC = r"[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}]"
_UNSPACED = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTER = r"[\p{L}\p{M}\p{N}]"
_WORD = regex.compile(
    rf"(?V1)[{_LETTER}--{_SYLLABIC}--{_UNSPACED}]+|[{_LETTER}&&{_SYLLABIC}]+|[{_LETTER}&&{_UNSPACED}]+"
)
_INVISIBLE = regex.compile(r"[\p{Cf}\N{ARABIC TATWEEL}]")  # such as a soft hyphen
# Marks that people often leave out when they type: accents, and the vowel signs of Hebrew and Arabic.
_OPTIONAL_MARK = regex.compile(r"[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670]")
# Turkish's dotless i, and Arabic and Persian letters that are typed for one another.
_SAME_LETTER = str.maketrans("\u0131\u0629\u0649\u06cc\u06a9", "i\u0647\u064a\u064a\u0643")


def terms(text: str) -> list[str]:
    """Return the terms of a passage or a query. Each has only letters, digits, marks and `_`."""
    plain = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).casefold()
    return [term for word in _WORD.findall(plain) for term in _terms_of_word(word)]


@functools.lru_cache(20_000)
def _terms_of_word(word: str) -> list[str]:
    if regex.match(_SYLLABIC, word):
        return [*word, *_ngrams(word, 2)]
    if regex.match(_UNSPACED, word):
        return [*_ngrams(word, 2), *_ngrams(word, 3)] or [word]
    bare = _OPTIONAL_MARK.sub("", unicodedata.normalize("NFD", word)).translate(_SAME_LETTER)
    return [f"_{word}_", f"_{bare[:PREFIX_LETTERS]}__", *_ngrams(f"_{bare}_", NGRAM_LETTERS)]


def _ngrams(text: str, size: int) -> list[str]:
    return [text[start : start + size] for start in range(len(text) - size + 1)]
