"""From a spec's paths to operations."""

import re
from collections.abc import Collection, Iterator
from typing import Any
from urllib.parse import urljoin

from sgr_core._text import Json, one_line
from sgr_core.tools.builtin.http.openapi.document import Document, SpecError
from sgr_core.tools.builtin.http.openapi.schemas import Schemas
from sgr_core.tools.builtin.http.operation import (
    FORM,
    JSON,
    MULTIPART,
    READ_METHODS,
    VARIABLE,
    Operation,
    Parameter,
    folded,
)
from sgr_core.tools.builtin.http.request import is_json
from sgr_core.tools.builtin.http.settings import HEADER_NAME

MAX_DESCRIPTION_CHARS = 1000
_METHODS = ("get", "put", "post", "delete", "options", "head", "patch")
_LOCATIONS = ("path", "query", "header", "cookie")


class OperationReader:
    """Reads the operations of `document`. `base_url` replaces its servers, and `fixed` names the fixed parameters."""

    def __init__(self, document: Document, base_url: str | None, fixed: Collection[str]) -> None:
        self._document, self._base_url, self._fixed = document, base_url, set(map(folded, fixed))
        self._schemas = Schemas(document)
        self._names: set[str] = set()

    def read(self) -> list[Operation]:
        paths, uri = self._document.resolve(self._document.root.get("paths") or {}, self._document.uri)
        operations = []
        for path, written in paths.items():
            try:
                if not path.startswith("x-"):
                    item, item_uri = self._document.resolve(written or {}, uri)
                    operations += [
                        self._operation(path, item, key, item_uri) for key in item if key in _METHODS
                    ]
            except SpecError as error:
                raise SpecError(f"in {one_line(path)}, {error}") from None
            except (AttributeError, LookupError, TypeError, RecursionError):
                raise SpecError(
                    f"{one_line(path)} does not have the form that OpenAPI 3 gives a path"
                ) from None
        if not operations:
            raise SpecError("it has no operations under `paths`")
        return operations

    def _operation(self, path: str, item: Json, method: str, uri: str) -> Operation:
        written, uri_of_operation = self._document.resolve(item[method], uri)
        given = [self._parameter(each, uri) for each in item.get("parameters") or ()]
        given += [self._parameter(each, uri_of_operation) for each in written.get("parameters") or ()]
        by_place = {(each.location, each.name): each for each in given}
        # Without the slash, a path such as `@other.example/` would become a part of the host.
        path = "/" + path.partition("#")[0].removeprefix("/")
        in_path = [
            by_place.get(("path", name)) or Parameter(name, "path", {"type": "string"}, required=True)
            for name in dict.fromkeys(VARIABLE.findall(path))
        ]
        parameters = [*in_path, *(each for each in by_place.values() if each.location != "path")]
        media_type, needs_body = JSON, False
        if written.get("requestBody") and method.upper() not in READ_METHODS:
            body, body_uri = self._document.resolve(written["requestBody"], uri_of_operation)
            if content := body.get("content"):
                chosen, needs_body = min(content, key=_preference), body.get("required") is True
                media_type = JSON if "*" in chosen else chosen.partition(";")[0].strip()
                parameters += self._body(body, content[chosen] or {}, media_type, body_uri)
        servers = written.get("servers") or item.get("servers") or self._document.root.get("servers")
        texts = dict.fromkeys(
            str(written.get(key) or item.get(key) or "") for key in ("summary", "description")
        )
        description = one_line(" ".join(texts), MAX_DESCRIPTION_CHARS) or f"{method.upper()} {path}"
        return Operation(
            self._name(written.get("operationId"), method, path),
            f"Deprecated. {description}" if written.get("deprecated") is True else description,
            method.upper(),
            (self._base_url or self._server(servers)).rstrip("/") + path,
            parameters,
            media_type,
            needs_body,
            self._schemas.definitions,
        )

    def _name(self, operation_id: Any, method: str, path: str) -> str:
        usual = re.sub(r"[^\w-]+", "_", str(operation_id or f"{method} {path}")).strip("_") or method
        name, number = usual, 1
        while name in self._names:
            number += 1
            name = f"{usual}_{number}"
        self._names.add(name)
        return name

    def _server(self, servers: Any) -> str:
        server: Json = servers[0] if servers else {"url": "/"}
        variables = server.get("variables") or {}
        url = VARIABLE.sub(
            lambda found: str(variables.get(found[1], {}).get("default", found[0])), server["url"]
        )
        url = urljoin(self._document.uri, url)
        if not re.match(r"https?://[^/]", url, re.IGNORECASE) or "{" in url:
            raise SpecError("no full server URL is given; set `base_url`")
        return url

    def _parameter(self, written: Any, uri: str) -> Parameter:
        written, uri = self._document.resolve(written, uri)
        name, location = str(written["name"]), written["in"]
        if location not in _LOCATIONS or (
            location in ("header", "cookie") and not HEADER_NAME.fullmatch(name)
        ):
            raise SpecError(f"the parameter {one_line(name)!r} cannot be in {one_line(str(location))!r}")
        schema = written.get("schema")
        style = written.get("style", "form" if location == "query" else "simple")
        for media_type, media in list((written.get("content") or {}).items())[:1]:
            schema, style = media.get("schema"), "json" if is_json(media_type) else style
        schema = _described(self._schemas.convert(schema or {"type": "string"}, uri), written)
        required = location == "path" or written.get("required") is True
        return Parameter(
            name, location, schema, required, style, written.get("explode", style == "form") is True
        )

    def _body(self, body: Json, media: Json, media_type: str, uri: str) -> Iterator[Parameter]:
        """Yield a parameter for each field of a body, or else one for all of it."""
        required = body.get("required") is True
        if _preference(media_type) > _preference(MULTIPART):
            schema: Json = {"type": "string", "description": f"The body, as {media_type}."}
            yield Parameter("body", "whole body", schema, required)
            return
        schema = self._schemas.convert(media.get("schema"), uri)
        fields, needed = self._schemas.fields(schema)
        for name, field in fields.items():
            encoding, target = (media.get("encoding") or {}).get(name) or {}, self._schemas.followed(field)
            style = encoding.get("style", "form")
            explode = encoding.get("explode", style == "form") is True
            if any(map(_is_file, (target, target.get("items")))):
                style = "file"
            yield Parameter(name, "body", field, name in needed, style, explode)
        if not fields:
            items = self._schemas.followed(schema).get("items")
            names = list(self._schemas.fields(items)[0]) if isinstance(items, dict) else []
            if fixed := {name for name in names if folded(name) in self._fixed}:
                assert isinstance(items, dict)
                schema = {"type": "array", "items": self._schemas.without_fields(items, fixed)}
            yield Parameter("body", "whole body", _described(schema, body), required, item_fields=names)


def _preference(media_type: str) -> int:
    """Rank the media types of a body. Those after multipart are sent as text that the model writes."""
    bare = media_type.partition(";")[0].strip()
    if bare == JSON:
        return 0
    if is_json(bare) or bare in ("*/*", "application/*"):
        return 1
    return {FORM: 2, MULTIPART: 3}.get(bare, 4)


def _is_file(schema: Any) -> bool:
    return isinstance(schema, dict) and (schema.get("format") == "binary" or "contentMediaType" in schema)


def _described(schema: Json, owner: Json) -> Json:
    description = owner.get("description")
    return schema | {"description": description} if isinstance(description, str) else schema
