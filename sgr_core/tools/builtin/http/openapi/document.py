"""Reading a spec, and the files that it refers to."""

import functools
import json
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote, urljoin

import yaml

from sgr_core._text import Json, one_line

MAX_BYTES = 50_000_000
MAX_DEPTH = 100
_MAX_ALIASED_VALUES = 1_000_000
_Base: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_PLAIN_TAGS = tuple(f"tag:yaml.org,2002:{kind}" for kind in ("null", "bool", "int", "float", "merge"))


class SpecError(ValueError):
    """A spec cannot be read, or cannot be used as it is."""


class _Loader(_Base):  # type: ignore[misc]
    """OpenAPI is YAML 1.2, in which `no`, `on` and `2024-01-01` are text, and all keys are text."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag in _PLAIN_TAGS]
        for first, resolvers in _Base.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Json:
        self.flatten_mapping(node)
        return {str(key.value): self.construct_object(value, deep) for key, value in node.value}

    def construct_plain(self, node: yaml.ScalarNode) -> Any:
        try:
            return json.loads(node.value.lower())
        except ValueError:
            return node.value


for _tag in _PLAIN_TAGS[1:4]:
    _Loader.add_constructor(_tag, _Loader.construct_plain)


@functools.lru_cache(16)
def parse(data: bytes) -> Any:
    """Parse JSON or YAML. The result is shared, so callers do not change it."""
    if len(data) > MAX_BYTES:
        raise SpecError(f"it is over the limit of {MAX_BYTES:,} bytes")
    try:
        try:
            document = json.loads(data)
        except ValueError:
            document = yaml.load(data, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise SpecError(f"it is neither JSON nor YAML: on line {line}, {error.problem}") from None
    except yaml.YAMLError:
        raise SpecError("it is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise SpecError(f"it is nested deeper than {MAX_DEPTH} levels") from None
    _check_size(document, len(data) + _MAX_ALIASED_VALUES)
    return document


def _check_size(document: Any, budget: int) -> None:
    """YAML's aliases let a small file stand for a huge or endless value."""
    level = [document]
    for _ in range(MAX_DEPTH):
        containers = [value for value in level if isinstance(value, dict | list)]
        if (budget := budget - sum(map(len, containers))) < 0:
            raise SpecError("its aliases expand to too many values")
        level = [item for each in containers for item in (each.values() if isinstance(each, dict) else each)]
    if level:
        raise SpecError(f"it is nested deeper than {MAX_DEPTH} levels")


class Document:
    """A spec at `uri`. `read` returns the bytes at a URI, and raises `SpecError` for one that is off limits."""

    def __init__(self, uri: str, read: Callable[[str], bytes]) -> None:
        self.uri, self._read = uri, read
        self._files = {uri: (root := parse(read(uri)))}
        if isinstance(root, dict) and "swagger" in root:
            raise SpecError("it is Swagger 2.0; convert it to OpenAPI 3")
        if not (isinstance(root, dict) and str(root.get("openapi")).startswith("3")):
            raise SpecError("it is not an OpenAPI 3 spec, which starts with `openapi: 3.x`")
        self.root: Json = root

    def absolute(self, reference: str, uri: str) -> str:
        return uri + reference if reference.startswith("#") else urljoin(uri, reference)

    def look_up(self, address: str) -> tuple[Any, str]:
        """Return the value at an absolute reference, and the URI of its file."""
        uri, _, pointer = address.partition("#")
        shown = one_line(address.removeprefix(self.uri))
        if uri not in self._files:
            try:
                self._files[uri] = parse(self._read(uri))
            except SpecError as error:
                raise SpecError(f"the $ref {shown} cannot be followed: {error}") from None
        value = self._files[uri]
        try:
            for part in pointer.removeprefix("/").split("/") if pointer else ():
                key = unquote(part).replace("~1", "/").replace("~0", "~")
                value = value[int(key) if isinstance(value, list) else key]
        except (LookupError, TypeError, ValueError):
            raise SpecError(f"the $ref {shown} leads nowhere") from None
        return value, uri

    def resolve(self, value: Any, uri: str) -> tuple[Json, str]:
        """Follow the references of an object in the file `uri`. Return the object, and the URI of its own file."""
        for _ in range(MAX_DEPTH):
            if not isinstance(value, dict):
                raise SpecError(f"expected an object, and found {one_line(repr(value), 40)}")
            if not isinstance(reference := value.get("$ref"), str):
                return value, uri
            target, uri = self.look_up(self.absolute(reference, uri))
            beside = {key: item for key, item in value.items() if key != "$ref"}
            value = target | beside if isinstance(target, dict) else target
        raise SpecError(f"the $ref {reference} leads to itself")
