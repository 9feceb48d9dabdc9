"""Reading a tool's description, and those of its arguments, from a docstring."""

import re

_PARAMETER_LIST = re.compile(
    r"^\s*((\w+ )?(Args|Arguments|Parameters|Params):?\s*$|[:@]param )", re.MULTILINE
)
_MARKUP = "args arguments parameters params param type optional"


def split_docstring(docstring: str) -> tuple[str, dict[str, str]]:
    """Return a docstring without its list of parameters, and the description of each parameter.

    The list may be in Google's, NumPy's or Sphinx's style.
    """
    if not _PARAMETER_LIST.search(docstring):
        return docstring, {}
    import docstring_parser

    try:
        parsed = docstring_parser.parse(f"\n{docstring}")
    except docstring_parser.ParseError:
        return docstring, {}
    parameters = parsed.params
    parsed.meta = [section for section in parsed.meta if section not in parameters]
    rest = docstring_parser.compose(parsed).strip()
    listed = " ".join(f"{each.arg_name} {each.type_name} {each.description}" for each in parameters)
    if not _words(docstring) <= _words(f"{rest} {listed} {_MARKUP}"):
        rest = docstring  # the parser dropped a section that it does not know
    return rest, {
        each.arg_name: " ".join(each.description.split()) for each in parameters if each.description
    }


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
