"""Write docs/reference.md and sgr.schema.json from the settings models: `python scripts/reference.py`."""

import json
from collections.abc import Iterator
from pathlib import Path

from sgr_core._text import Json
from sgr_core.config.schema import descriptions, schema_text, sections
from sgr_core.config.sections.agent import Inherited
from sgr_core.config.sections.document import Document

ROOT = Path(__file__).resolve().parents[1]
HEAD = """# Reference

Every key of the YAML files. [Configuration](configuration.md) says how they combine.
A built-in toolset's settings are on its own page:
[files and the shell](files-and-shell.md), [HTTP and SQL](apis-and-sql.md) or [documents](knowledge.md).
`python scripts/reference.py` writes this page from the settings models.
"""
TYPES = {"string": "text", "boolean": "true or false", "object": "mapping"}
TITLES = {"Policy": "policy"}  # a block that is used in several places
BOUNDS = {"exclusiveMinimum": ">", "minimum": "≥", "maximum": "≤"}


class Page:
    def __init__(self) -> None:
        self.schema = Document.model_json_schema()
        self.titles: dict[str, str] = {}  # by model: the path at which it is first met

    def text(self) -> str:
        return "\n".join([HEAD, *self.section("Document", "")])

    def section(self, name: str, path: str) -> Iterator[str]:
        block, model = self.schema["$defs"].get(name, self.schema), sections()[name]
        shared = Inherited.model_fields if path and issubclass(model, Inherited) else {}
        notes, known = descriptions(model), len(self.titles)
        yield from (f"## `{path}`" if path else "## Top level", "", block["description"], "")
        yield from ("| Key | Type | Default | Meaning |", "|---|---|---|---|")
        for key, field in block["properties"].items():
            kind = self.kind(field, f"{path}.{key}".lstrip("."))
            default = "required" if key in block.get("required", ()) else ""
            if field.get("default") not in (None, "", [], {}):
                default = f"`{json.dumps(field['default']).strip(chr(34))}`"
            inner = self.schema["$defs"].get(field.get("$ref", "").rpartition("/")[2], {})
            about = notes.get(key) or inner.get("description", "").partition(". ")[0].rstrip(".") + "."
            about = "Overrides the global section, key by key." if key in shared else about
            yield f"| `{key}` | {kind} | {default} | {about.replace('|', chr(92) + '|')} |"
        if aliases := getattr(model, "aliases", None):
            yield "\nOther spellings: " + ", ".join(f"`{a}` for `{key}`" for a, key in aliases.items()) + "."
        if passed_on := sorted(getattr(model, "passed_on", ())):
            yield "\nSent with no warning: " + ", ".join(f"`{key}`" for key in passed_on) + "."
        yield ""
        for child, title in list(self.titles.items())[known:]:
            yield from self.section(child, title)

    def kind(self, field: Json, path: str) -> str:
        if "anyOf" in field:
            return " or ".join(dict.fromkeys(self.kind(choice, path) for choice in field["anyOf"]))
        if name := field.get("$ref", "").rpartition("/")[2]:
            if name == "Dynamic":
                return "`{function: PATH}`"
            title = self.titles.setdefault(name, TITLES.get(name, path))
            return f"[{title}](#{''.join(c for c in title.lower() if c.isalnum() or c == '_')})"
        if "enum" in field or "const" in field:
            return ", ".join(f"`{word or chr(34) * 2}`" for word in field.get("enum", [field.get("const")]))
        if field.get("items"):
            item = self.kind(field["items"], f"{path}[]")
            return f"list of ({item})" if " or " in item else f"list of {item}"
        if isinstance(values := field.get("additionalProperties"), dict):
            return f"mapping of {self.kind(values, f'{path}.NAME')}"
        bounds = ", ".join(f"{sign} {field[rule]:.12g}" for rule, sign in BOUNDS.items() if rule in field)
        kind = field.get("type", "any")
        return f"{TYPES.get(kind, 'list' if kind == 'array' else kind)} {bounds}".strip()


def files() -> dict[Path, str]:
    return {ROOT / "docs/reference.md": Page().text(), ROOT / "sgr.schema.json": schema_text()}


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, "utf-8")
