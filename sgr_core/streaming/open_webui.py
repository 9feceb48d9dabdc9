"""The OpenAI stream format, with each tool call and its result in a block that Open WebUI shows collapsed."""

import html
import json
import re
from collections.abc import Iterator

from sgr_core import events as ev
from sgr_core._text import shorten
from sgr_core.streaming.openai_chunks import OpenAIStreamingGenerator

PREVIEW_CHARS = 10_000
_BLOCK = re.compile(r'<details type="(?:tool_calls|reasoning)"(?:[^<]++|<(?!/?details))*+</details>\s*')


def without_blocks(text: str) -> str:
    """Remove the display-only blocks from the `text` of an assistant message that a client sent back as history."""
    return _BLOCK.sub("", text).strip() if "<details" in text else text


class OpenWebUIStreamingGenerator(OpenAIStreamingGenerator):
    """Sends a tool call's block only when the call has finished, because Open WebUI cannot update a block."""

    name = "open_webui"

    def steps(self, event: ev.Event) -> Iterator[str]:
        if isinstance(event, ev.ToolFinished) and self.is_shown(event):
            arguments = self.turn.arguments.pop((event.run_id, event.call_id), {})
            attributes = {
                "type": "tool_calls",
                "done": "true",
                "id": f"{event.run_id}.{event.call_id}",
                "name": event.tool,
                "arguments": json.dumps(arguments),
            } | ({} if event.outcome == "ok" else {"status": "failed"})
            tag = " ".join(
                f'{key}="{html.escape(" ".join(value.splitlines()))}"' for key, value in attributes.items()
            )
            body = html.escape(shorten(event.content, PREVIEW_CHARS))
            yield self.chunk(
                {"content": f"\n\n<details {tag}>\n<summary>Tool</summary>\n{body}\n</details>\n\n"}
            )
